"""Give every variable a register."""

from isa.machine import Machine
from isa.values import Unit
from ppca.allocate import exact
from ppca.allocate.copies import drop_idle_copies
from ppca.allocate.interference import Graph, build_graph
from ppca.allocate.problem import Problem
from ppca.flow.renaming import rename_routine
from ppca.flow.routine import Routine
from ppca.options import Context

SEARCH_STEPS = 2_000  # what a pass spends on asking whether its result still fits


def find_colouring(
    graph: Graph, problem: Problem | None = None, steps: int = SEARCH_STEPS
) -> list[int] | None:
    problem = problem or graph.problem
    return exact.solve(problem, steps, graph.preferences).colouring if all(problem.domains) else None


def find_assignment(routine: Routine, machine: Machine, steps: int = SEARCH_STEPS) -> dict[Unit, Unit] | None:
    graph = build_graph(routine, machine)
    colouring = find_colouring(graph, steps=steps)
    return None if colouring is None else graph.assignment(colouring)


def fits(routine: Routine, machine: Machine) -> bool:
    return not routine.symbolic or find_assignment(routine, machine) is not None


def colour_registers(routine: Routine, context: Context) -> Routine:
    """Needs a routine that fits. The same search, given more steps, finds again what `fits` found."""
    if not routine.symbolic:
        return routine
    assignment = find_assignment(routine, context.machine, steps_for(context))
    assert assignment is not None
    return drop_idle_copies(rename_routine(context.machine, routine, assignment))


def steps_for(context: Context) -> int:
    return max(SEARCH_STEPS, 200 * context.options.effort)
