"""Which `.restrict` pointer each access of a source goes through, by the flow of values in its text.

An access has a region only where that is sure, so the proof assumes no more than was promised.
"""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from isa.forms import Op
from isa.semantics import TRUE, Apply, Expr, Load, Read, Write, children
from isa.values import Unit
from ppca.check.flow import Flow
from ppca.check.listing import Promise

ELSEWHERE = ""  # the region of all that is computed from no restricted pointer
_UNKNOWN = "?"
Names = frozenset[str]
Held = Mapping[Unit, Names]  # the regions that each unit may point into
_NONE, _ANY = Names({ELSEWHERE}), Names({_UNKNOWN})


class Restrictions(NamedTuple):
    regions: Mapping[Op, str] = {}
    # A promise in an innermost loop speaks of one trip:
    passing: Mapping[str, int] = {}  # its regions, each with a packet of that loop and of no inner one
    repeated: frozenset[Promise] = frozenset()


def restrictions(flow: Flow, unrolled: Collection[int] = ()) -> Restrictions:
    """`unrolled` has a packet of each loop that the output lacks, so that the loop round it is innermost there."""
    listing = flow.listing
    promises = {
        at: own for at, each in listing.promises.items() if (own := [p for p in each if p.hint.kind == "restrict"])
    }
    if not promises:
        return Restrictions()
    loops = sorted(flow.loops.items(), key=lambda loop: len(loop[1]))
    gone = {next((head for head, body in loops if at in body), None) for at in unrolled}
    repeated: dict[tuple[int, Promise], int] = {}
    for at, promise in ((at, promise) for at, each in promises.items() for promise in each):
        body = next((body for head, body in loops if at in body and (promise.repeats or head != at)), set())
        inner = {head: other for head, other in loops if other < body}
        if body and gone.issuperset(inner):
            repeated[at, promise] = min(body.difference(*inner.values()))

    def named(position: int | None, before_label: bool) -> Held:
        """One that stands before a loop's label is passed only on the way in."""
        heeded = (
            p for p in promises.get(position or -1, ()) if before_label == (not p.repeats and position in flow.loops)
        )
        items = (item for promise in heeded for item in promise.hint.items)
        return {unit: Names({f"{item.name}@{position}"}) for item in items for unit in item.register.units}

    def run(position: int, arriving: Held) -> Held:
        held = {**arriving, **named(position, False)}
        after = dict(held)
        for write in (effect for op in listing.ops(position) for effect in op.effects if isinstance(effect, Write)):
            assert isinstance(write.target, Read)
            value = _names(write.value, held)
            for unit in write.target.register.units:
                after[unit] = value if write.guard == TRUE else value | after.get(unit, _NONE)
        if flow.steps[position].calls:
            after |= dict.fromkeys(flow.machine.caller_saved, _ANY)
        return {**after, **named(listing.following.get(position), True)}

    roots = {at: named(at, True) for at, earlier in flow.predecessors.items() if all(other >= at for other in earlier)}
    regions = {}
    for position, arriving in flow.propagate(roots, run, _either, into_subroutines=True).items():
        for op in listing.ops(position):
            names = Names().union(*(_names(each.address, {**arriving, **named(position, False)}) for each in op.memory))
            if len(names) == 1 and names != _ANY:
                (regions[op],) = names
    passing = {f"{item.name}@{at}": own for (at, promise), own in repeated.items() for item in promise.hint.items}
    return Restrictions(regions, passing, frozenset(promise for _, promise in repeated))


def _either(a: Held, b: Held) -> Held:
    return {unit: a.get(unit, _NONE) | b.get(unit, _NONE) for unit in a.keys() | b.keys()}


def _names(node: Expr, held: Held) -> Names:
    if isinstance(node, Read):
        return _ANY if node.new else Names().union(*(held.get(unit, _NONE) for unit in node.register.units)) or _NONE
    if isinstance(node, Load):
        return _ANY if node.width >= node.address.width else _NONE
    parts = [_names(child, held) for child in children(node)]
    if isinstance(node, Apply) and node.op == "select":
        return parts[1] | parts[2]
    if isinstance(node, Apply) and node.op in ("add", "sub"):
        pointers = [part for part in parts if not part <= _NONE | _ANY]
        if len(pointers) == 1 and (node.op == "add" or pointers[0] is parts[0]):
            return pointers[0]  # the rest is an index
    return _NONE if all(part == _NONE for part in parts) else _ANY
