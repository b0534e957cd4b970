"""Search for a modulo schedule at one interval, or prove that the loop's graph has none."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from isa.forms import Op
from ppca.allocate.interference import unit_class
from ppca.flow.liveness import NOTHING
from ppca.modulo.graph import Edge, LoopGraph
from ppca.modulo.scheduling import ModuloSchedule
from ppca.schedule.graph import Choice
from ppca.search.problem import Lifetime, Link, Problem
from ppca.search.solving import Budget, solve

LARGEST_LOOP = 130  # operations


class Finding(NamedTuple):
    """With no schedule and no proof, the budget ran out."""

    schedule: ModuloSchedule | None = None
    impossible: bool = False


def search_interval(
    graph: LoopGraph, edges: Sequence[Edge], interval: int, budget: Budget, hint: ModuloSchedule | None = None
) -> Finding:
    """`hint` is a schedule at a longer interval. What is found keeps its values briefly."""
    if len(graph.ops) > LARGEST_LOOP:
        return Finding()
    packing, (lifetimes, registers) = graph.machine.packing, _register_use(graph)
    # No operation need lie more than an edge and an interval beyond all the others.
    reach = 1 + max((abs(edge.latency) // interval + 1 for edge in edges), default=0)
    problem = Problem(
        [[Choice.of(op, NOTHING) for op in forms] for forms in graph.forms],
        [Link(edge.source, edge.target, edge.latency, iterations=edge.distance) for edge in edges],
        interval,
        stages=1 + reach * len(graph.ops),
        pinned={0: 0},  # a kernel can be turned to start at any row
        lifetimes=lifetimes,
        registers=registers,
        hint=[(time - hint.times[0]) * interval // hint.interval for time in hint.times] if hint else (),
    )

    def fault(ops: Sequence[Op]) -> str | None:
        return packing.form_fault(ops) or (None if packing.holds_forms(ops) else "too large")

    placement, impossible = solve(problem, graph.machine, budget, fault)
    if placement is None:
        return Finding(None, impossible)
    start = min(cycle for cycle, _ in placement)
    times = tuple(cycle - start for cycle, _ in placement)
    return Finding(ModuloSchedule(interval, times, tuple(choice.op for _, choice in placement)))


def _register_use(graph: LoopGraph) -> tuple[list[Lifetime], dict[str, int]]:
    """The values that come and go, and the registers that pointers, sums and invariants leave for them."""
    machine = graph.machine
    accessed = (access.register for op in graph.ops for access in op.reads + op.writes)
    classes = {unit: unit_class(machine, each) for each in accessed if each.kind for unit in each.units}
    passing = [family for family in graph.values.families if not family.fixed and family.unit in classes]
    lifetimes = [
        Lifetime(
            classes[family.unit],
            family.writes[0].node,
            tuple((use.node, use.lag - family.writes[0].lag) for reads in family.reads for use in reads),
        )
        for family in passing
    ]
    renamed = {family.unit for family in passing}
    renamed |= {unit for read in graph.values.read for unit, value in read.items() if not value.family.fixed}
    held = Counter(kind for unit, kind in classes.items() if unit not in renamed)
    kinds = dict.fromkeys(lifetime.kind for lifetime in lifetimes)
    return lifetimes, {kind: len(machine.classes[kind].registers) - held[kind] for kind in kinds}
