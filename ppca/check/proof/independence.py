"""What `.independent` says of the accesses that the source has made: those of different trips do not meet.

It holds only for trips that do run, so it becomes facts of one path, and not a property of the terms.
"""

from collections.abc import Sequence, Set

from ppca.check.proof.state import Event
from ppca.check.symbolic.algebra import both, invert
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.memory import overlap

MOST_EARLIER = 200  # accesses that one is held apart from; no pipeline has more in flight


def with_independence(facts: Facts, trace: Sequence[Event], loops: Set[int]) -> Facts:
    """An address may come from a load that only the facts so far let past a store, so they are added in order."""
    earlier: list[Event] = []
    for event in (event for event in trace if loops & event.laps.keys()):
        facts = facts.parting(facts.prover or Facts.shows)
        event = event._replace(address=facts.resolve(event.address), guard=facts.resolve(event.guard))
        meetings = [
            both(both(other.guard, event.guard), overlap(other.address, other.size, event.address, event.size))
            for other in earlier[-MOST_EARLIER:]
            if "store" in (other.kind, event.kind)
            and any(event.laps[loop].follows(other.laps.get(loop)) for loop in loops & event.laps.keys())
        ]
        facts = facts.assuming(*(invert(each) for each in meetings if each.op != "const"))
        earlier.append(event)
    return facts
