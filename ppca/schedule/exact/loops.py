"""Search for a modulo schedule at one interval, and prove that shorter intervals have none."""

from collections.abc import Sequence
from dataclasses import replace

from isa.forms import Op
from isa.values import NOTHING
from ppca.analysis.dependences import Edge
from ppca.schedule.exact.problem import Link, Problem
from ppca.schedule.exact.solving import Budget, solve
from ppca.schedule.graph import Choice
from ppca.schedule.modulo.bounds import every_form
from ppca.schedule.modulo.graph import LoopGraph
from ppca.schedule.modulo.lifetimes import Registers, flag_use, register_use
from ppca.schedule.modulo.scheduling import ModuloSchedule, modulo_schedule

LARGEST_LOOP = 130  # operations
MOST_STAGES = 8  # of a schedule worth having; a proof allows any number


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
    problem, flags = _problem(graph, every_form(graph), edges, interval, registers), flag_use(graph)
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
    lifetimes, held = register_use(graph)
    return Problem(
        [[Choice.of(op, NOTHING) for op in each] for each in forms],
        [Link(edge.source, edge.target, edge.latency, iterations=edge.distance) for edge in edges],
        interval,
        stages=1 + reach * len(graph.ops),
        pinned={0: 0},  # a kernel can be turned to start at any row
        lifetimes=lifetimes,
        registers={kind: count - held[kind] for kind, count in registers.items()},
    )
