"""Lower bounds on the packets that some operations need, whatever their order and registers."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from isa.forms import Op
from isa.packets import Always, Groups, Matrix, Packing
from ppca.ir.graphs import reachable
from ppca.ir.routine import Bound
from ppca.schedule.graph import BlockGraph


class Load(NamedTuple):
    """So many operations compete for something of which a packet has `capacity`."""

    uses: int
    capacity: int
    name: str

    @property
    def packets(self) -> int:
        return -(-self.uses // self.capacity)


def block_bound(graph: BlockGraph) -> Bound:
    heights = graph.heights(essential=True)
    chain = max(heights, default=0)
    ending = [] if graph.terminator is None or graph.delay else graph.groups[graph.terminator]
    if ending and all(_issues_alone(graph.machine.packing, choice.op) for choice in graph.choices[ending[0]]):
        # Everything else comes before it, so a chain that does not end in it is a packet longer.
        feeding = reachable([[edge.source for edge in node.edges if edge.essential] for node in graph.nodes], ending)
        apart = (height + 1 for group, height in zip(graph.groups, heights, strict=True) if group[0] not in feeding)
        chain = max([chain, *apart])
    if chain >= len(graph.groups):
        return Bound(chain, "dependences")
    busiest = busiest_resource(graph.machine.packing, [[c.op for c in choices] for choices in graph.choices])
    return Bound(chain, "dependences") if chain >= busiest.packets else Bound(busiest.packets, busiest.name)


def busiest_resource(packing: Packing, operations: Sequence[Sequence[Op]]) -> Load:
    """`operations` gives the forms that each may take."""
    issued = [forms for forms in operations if not forms[0].form.settings.suffix]
    loads = (*_loads(packing, issued), *_in_turn(packing, issued))
    return max(loads, key=_share, default=Load(0, 1, "nothing"))


def _share(load: Load) -> Fraction:
    return Fraction(load.uses, load.capacity)


def _in_turn(packing: Packing, operations: Sequence[Sequence[Op]]) -> Iterator[Load]:
    """Where the operations fall into sets that never meet in a packet, the sets' bounds add up."""
    kinds: dict[tuple[str, ...], list[Sequence[Op]]] = defaultdict(list)
    for forms in operations:
        kinds[tuple(op.form.signature for op in forms)].append(forms)
    left, sets = list(kinds.values()), []
    while left:
        joined = [left.pop()]
        for member in joined:
            joined += [kind for kind in left if not never_together(packing, member[0], kind[0])]
            left = [kind for kind in left if all(kind is not each for each in joined)]
        sets.append([forms for kind in joined for forms in kind])
    if len(sets) > 1:
        total = sum((max(map(_share, _loads(packing, each))) for each in sets), Fraction(0))
        yield Load(total.numerator, total.denominator, "operations that cannot share a packet")


def _loads(packing: Packing, operations: Sequence[Sequence[Op]]) -> Iterator[Load]:
    wishes = Counter(
        frozenset(slot for op in forms for slot in op.form.slots)
        for forms in operations
        if all(op.form.slots for op in forms)
        for _ in range(1 + min(op.form.settings.more_slots for op in forms))
    )
    for slots in dict.fromkeys([*wishes, *(a | b for a in wishes for b in wishes), frozenset().union(*wishes)]):
        if slots:
            confined = sum(count for wish, count in wishes.items() if wish <= slots)
            yield Load(confined, len(slots), " or ".join(sorted(slots)))
    for name, limit in packing.resources.items():
        yield Load(
            sum(min(op.form.settings.numbers.get(name, 0) for op in forms) for forms in operations), max(1, limit), name
        )
    if not isinstance(packing.model, Always):
        width = packing.model.width if isinstance(packing.model, Matrix) else _widest(packing.model)
        loners = sum(all(_issues_alone(packing, op) for op in forms) for forms in operations)
        yield Load(len(operations) + loners * (width - 1), width, "issue width")
    yield from _rivals(packing, operations)


def _widest(model: Groups) -> int:
    return max(map(len, model.groups), default=1)


def _issues_alone(packing: Packing, op: Op) -> bool:
    return not packing.matrix[packing.index[op.form.family]].any()


def never_together(packing: Packing, first: Sequence[Op], second: Sequence[Op]) -> bool:
    """A form that is illegal alone needs a partner, so a faulty pair says nothing about it."""
    fault = packing.form_fault
    return all(fault((x, y)) and not (fault((x,)) or fault((y,))) for x in first for y in second)


def _rivals(packing: Packing, operations: Sequence[Sequence[Op]]) -> Iterator[Load]:
    """Sets of operations of which no two share a packet, grown greedily from each kind."""
    kinds = {tuple(op.form.signature for op in forms): forms for forms in operations}
    counts = Counter(tuple(op.form.signature for op in forms) for forms in operations)

    @cache
    def apart(a: tuple[str, ...], b: tuple[str, ...]) -> bool:
        return never_together(packing, kinds[a], kinds[b])

    def weight(kind: tuple[str, ...]) -> int:
        return counts[kind] if apart(kind, kind) else 1

    order = sorted(kinds, key=weight, reverse=True)
    for seed in order:
        clique = [seed]
        for kind in order:
            if kind != seed and all(apart(kind, member) for member in clique):
                clique.append(kind)
        families = " and ".join(sorted({kinds[kind][0].form.family for kind in clique}))
        uses = sum(map(weight, clique))
        yield Load(uses, 1, f"{families} operations that cannot pair" if uses > 1 else f"one {families} operation")
