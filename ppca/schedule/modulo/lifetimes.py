"""What a loop body keeps in registers and flags, and from which operation to which."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import NamedTuple

from isa.semantics import TRUE
from ppca.regalloc.interference import unit_class
from ppca.schedule.modulo.graph import LoopGraph

Registers = Mapping[str, int]  # of each class, that the code around the loop leaves to it


class Lifetime(NamedTuple):
    """A value that takes one register of a class."""

    kind: str
    writer: int | None
    readers: tuple[tuple[int, int], ...]  # each with how many iterations after the writer's it belongs to
    live_out: bool = False


def flag_use(graph: LoopGraph) -> list[Lifetime]:
    """Each flag is a class of one register. Conditional writes may share it, so their flags are not counted."""
    conditional = {u for op in graph.ops for a in op.writes if a.guard != TRUE for u in a.register.units}
    return [
        Lifetime(f"flag {family.unit}", write.node, tuple((node, lag - write.lag) for node, lag in reads))
        for family in graph.values.families
        if family.unit in graph.machine.flags - conditional
        for write, reads in zip(family.writes, family.reads, strict=True)
        if reads
    ]


def register_use(graph: LoopGraph) -> tuple[list[Lifetime], Counter[str]]:
    """The values that come and go; and by class, the pointers, sums and invariants that stay."""
    accessed = (access.register for op in graph.ops for access in op.reads + op.writes)
    classes = {unit: unit_class(graph.machine, each) for each in accessed if each.kind for unit in each.units}
    passing = [family for family in graph.values.families if not family.fixed and family.unit in classes]
    lifetimes = []
    for family in passing:
        first, *uses = chain(family.writes, *family.reads)
        lifetimes.append(Lifetime(classes[family.unit], first.node, tuple((n, lag - first.lag) for n, lag in uses)))
    renamed = {family.unit for family in passing}
    renamed |= {unit for read in graph.values.read for unit, value in read.items() if not value.family.fixed}
    return lifetimes, Counter(kind for unit, kind in classes.items() if unit not in renamed)


def overfull(graph: LoopGraph, times: Sequence[int], interval: int, registers: Registers) -> list[str]:
    """The classes of which a schedule keeps more values at once than there are registers."""
    lifetimes, held = register_use(graph)
    live = Counter(
        (kind, cycle % interval)
        for kind, writer, readers, _ in lifetimes
        if writer is not None and readers
        for cycle in range(times[writer], max(times[node] + lag * interval for node, lag in readers))
    )
    return sorted({kind for (kind, _), n in live.items() if kind in registers and n + held[kind] > registers[kind]})
