"""Turn values on which an obligation is broken into a failure, if the difference is a true one.

The terms leave some things open that the machine does not, so values that tell them apart may be no
counter-example. An output is failed only if the simulator, given those values, comes the same way and shows
the difference; or if only a device could show it, by answering two loads differently.
"""

from collections.abc import Callable, Iterator
from itertools import combinations

from isa.diagnostics import Diagnostic, Span
from ppca.check.proof.calls import STUB
from ppca.check.proof.obligations import Obligation, breach, describe, inputs_of
from ppca.check.proof.side import Side
from ppca.check.proof.state import Call, Event, State
from ppca.check.symbolic.algebra import both, equal, invert
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term, subterms
from ppca.check.verdict import Verdict, failed

MOST_REPLAYS = 8  # in one attempt


class Refuter:
    def __init__(self, name: str, sides: tuple[Side, Side], oracle: Oracle) -> None:
        self.name, self.sides, self.oracle = name, sides, oracle
        self.pool = oracle.memory.pool
        self.replays = 0

    def is_witness(self, obligation: Obligation, found: Sample, ours: State, theirs: State, facts: Facts) -> bool:
        """Whether the difference is more than one of layout or of what is left undefined."""
        sample, source = found.afresh(), obligation.source
        if source:
            sample[source]
            if any(term.is_variable("undefined") for term in sample.values):
                return False
        if not _breaks(obligation, sample, facts) or not sample.meaningful:
            return False
        if any(map(self._is_arbitrary, sample.values)):
            return False
        inlined = any(
            isinstance(state.stop, Call) and side.addresses.locate(state.stop.target) is not None
            for side, state in zip(self.sides, (ours, theirs), strict=True)
        ) and getattr(ours.stop, "target", None) is not getattr(theirs.stop, "target", None)
        replaceable = any(self._is_replaceable(state.stop) for state in (ours, theirs))
        frames_differ = isinstance(ours.stop, Call) and any(
            ours.values[unit] is not theirs.values[unit] for unit in self.sides[0].routine.calls.stack
        )
        return replaceable or not (inlined or frames_differ)

    def _is_replaceable(self, stop: object) -> bool:
        """Whether it is a call that the linker may send elsewhere, so that no other code can stand for it."""
        name = stop.target.data.name if isinstance(stop, Call) and stop.target.is_variable("symbol") else ""
        return name.endswith(STUB) or name in self.sides[0].listing.weak

    def _is_arbitrary(self, term: Term) -> bool:
        """Whether it is a value that was dropped as dead, or an address that one program alone has."""
        if any(term in side.addresses.code for side in self.sides):
            return not all(term.data.name in side.listing.labels for side in self.sides)
        return term.is_variable("lost") or term.is_variable("parameter")

    def confirm(
        self,
        obligation: Obligation,
        found: Sample,
        ours: State,
        theirs: State,
        facts: Facts,
        start: Callable[[], tuple[State, State]],
    ) -> Verdict | None:
        from ppca.check.proof.replay import Replay  # few proofs need the simulator

        self.replays += 1
        if self.replays > MOST_REPLAYS:
            return None
        terms = filter(None, (obligation.source, obligation.output, obligation.when, *facts.conditions))
        noises = [term.args[1] for term in subterms(*terms) if term.op == "observed"]
        steady = [equal(noise, self.pool.const(0, noise.width)) for noise in noises]
        replay, accesses, placed = Replay(self.sides), list(ours.accesses), facts
        for symbol, address in replay.addresses():
            placed = placed.assuming(equal(symbol, self.pool.const(address, symbol.width)))
        sample = breach(obligation, placed, accesses, self.oracle, steady)
        if isinstance(sample, Sample) and self.is_witness(obligation, sample, ours, theirs, facts):
            confirmed = replay.confirms(obligation, sample.afresh(), placed, start(), (ours, theirs))
            return self._failure(obligation, sample, ours, theirs, facts) if confirmed else None
        if not steady or breach(obligation, facts, accesses, self.oracle, steady) != "impossible":
            return None
        apart = [condition for trace in _traces(ours, theirs) for condition in _counted_truly(trace)]
        serves = all(found[condition] for condition in apart)
        sample = found if serves else breach(obligation, facts, accesses, self.oracle, apart)
        if isinstance(sample, Sample) and self.is_witness(obligation, sample, ours, theirs, facts):
            return self._failure(obligation, sample, ours, theirs, facts, ", if a device answers its loads")
        return None

    def _failure(
        self, obligation: Obligation, found: Sample, ours: State, theirs: State, facts: Facts, proviso: str = ""
    ) -> Verdict:
        sample = found.afresh()
        _breaks(obligation, sample, facts)
        message = f"in `{self.name}`, {describe(obligation, sample)}{proviso}"
        note = (_line(self.sides[0], ours), "the source is here")
        return failed(Diagnostic(message, _line(self.sides[1], theirs), (note,)), inputs_of(sample))


def _breaks(obligation: Obligation, sample: Sample, facts: Facts) -> bool:
    source, output = obligation.source, obligation.output
    differs = sample[source] != sample[output] if source else sample[output]
    return bool(differs) and all(sample[each] for each in (*facts.conditions, obligation.when) if each)


def _counted_truly(trace: tuple[Event, ...]) -> Iterator[Term]:
    """Loads are counted by the terms of their addresses, so two terms must not name one address.

    A load's value holds its address as it was counted. The event's may have been simplified since.
    """
    loads = (event for event in trace if event.kind == "load" and event.values[0].op == "observed")
    reads = dict.fromkeys((event.values[0].args[2], event.guard) for event in loads)
    for (a, a_guard), (b, b_guard) in combinations(reads, 2):
        if a is not b:
            yield invert(both(both(a_guard, b_guard), equal(a, b)))


def _traces(*states: State) -> Iterator[tuple[Event, ...]]:
    for state in states:
        yield from (state.trace, *(each.trace for each in state.returns))


def _line(side: Side, state: State) -> Span | None:
    packet = side.listing.packets.get(state.last)
    return packet.at if packet else None
