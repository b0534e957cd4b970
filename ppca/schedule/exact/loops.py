"""Search for a modulo schedule at one interval, and prove that shorter intervals have none."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import chain

from isa.forms import Op
from isa.semantics import TRUE
from isa.values import NOTHING
from ppca.analysis.dependences import Edge
from ppca.regalloc.interference import unit_class
from ppca.schedule.exact.problem import Lifetime, Link, Problem
from ppca.schedule.exact.solving import Budget, solve
from ppca.schedule.graph import Choice
from ppca.schedule.modulo.bounds import every_form
from ppca.schedule.modulo.graph import LoopGraph
from ppca.schedule.modulo.scheduling import ModuloSchedule, modulo_schedule

LARGEST_LOOP = 130  # operations
MOST_STAGES = 8  # of a schedule worth having; a proof allows any number
Registers = Mapping[str, int]  # of each class, that the code around the loop leaves to it


def search_interval(
    graph: LoopGraph, edges: Sequence[Edge], interval: int, registers: Registers, budget: Budget
) -> ModuloSchedule | None:
    """The hint is the heuristic's schedule, which does not count registers."""
    problem = _problem(graph, graph.probes, edges, interval, registers)
    problem = replace(problem, stages=min(problem.stages, MOST_STAGES))
    if hint := modulo_schedule(graph, edges, interval, 0):
        problem = replace(problem, hint=[time - hint.times[0] for time in hint.times])
    placement = solve(problem, graph.machine, budget, economical=True).placement
    if placement is None:
        return None
    start = min(cycle for cycle, _ in placement)
    forms = (graph.forms[node][problem.choices[node].index(each.choice)] for node, each in enumerate(placement))
    return ModuloSchedule(interval, tuple(cycle - start for cycle, _ in placement), tuple(forms))


def is_impossible(graph: LoopGraph, edges: Sequence[Edge], interval: int, registers: Registers, budget: Budget) -> bool:
    """Whatever the forms, and however often the kernel is unrolled. False if the budget runs out."""
    machine = graph.machine
    problem, flags = _problem(graph, every_form(graph), edges, interval, registers), _flag_use(graph)
    problem = replace(
        problem,
        lifetimes=[*problem.lifetimes, *flags],
        registers={**problem.registers, **{flag.kind: 1 for flag in flags}},
    )
    return solve(problem, machine, budget, machine.packing.form_fault).impossible


def _problem(
    graph: LoopGraph,
    forms: Sequence[Sequence[Op]],
    edges: Sequence[Edge],
    interval: int,
    registers: Registers,
) -> Problem:
    # No operation need lie more than an edge and an interval beyond all the others.
    reach = 2 + max((edge.latency // interval for edge in edges), default=0)
    lifetimes, held = _register_use(graph)
    return Problem(
        [[Choice.of(op, NOTHING) for op in each] for each in forms],
        [Link(edge.source, edge.target, edge.latency, iterations=edge.distance) for edge in edges],
        interval,
        stages=1 + reach * len(graph.ops),
        pinned={0: 0},  # a kernel can be turned to start at any row
        lifetimes=lifetimes,
        registers={kind: count - held[kind] for kind, count in registers.items()},
    )


def _flag_use(graph: LoopGraph) -> list[Lifetime]:
    """Each flag is a class of one register. Conditional writes may share it, so their flags are not counted."""
    conditional = {u for op in graph.ops for a in op.writes if a.guard != TRUE for u in a.register.units}
    return [
        Lifetime(f"flag {family.unit}", write.node, tuple((node, lag - write.lag) for node, lag in reads))
        for family in graph.values.families
        if family.unit in graph.machine.flags - conditional
        for write, reads in zip(family.writes, family.reads, strict=True)
        if reads
    ]


def _register_use(graph: LoopGraph) -> tuple[list[Lifetime], Counter[str]]:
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
