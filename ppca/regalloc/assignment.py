"""Give every variable a register.

Any colouring will do for asking whether a routine fits. The final one takes as few borrowed callee-saved
registers as a bounded search can find and, under `fewest_registers`, as few registers of all.
"""

from collections.abc import Collection
from dataclasses import replace

from isa.machine import Machine
from isa.values import Unit
from ppca.colouring import exact
from ppca.colouring.problem import Problem
from ppca.colouring.sharing import Preferences
from ppca.ir.context import Context
from ppca.ir.renaming import rename_routine
from ppca.ir.routine import Routine
from ppca.regalloc.copies import drop_idle_copies
from ppca.regalloc.interference import Graph, build_graph
from ppca.regalloc.ports import barred_registers
from ppca.regalloc.saving import borrow_saved, borrowed, save_borrowed

SEARCH_STEPS = 2_000  # what a pass spends on asking whether its result still fits
SMALL_GRAPH = 100  # vertices; a larger graph gets a shorter search for its minimum
LARGE_GRAPH = 500  # and a larger one than this gets none


def allocation_graph(routine: Routine, machine: Machine) -> Graph:
    """The interference graph, with room left for saving and restoring what the routine has borrowed."""
    graph = build_graph(routine, machine)
    domains = dict(zip(graph.units, graph.problem.domains, strict=True))
    for unit, barred in barred_registers(routine, machine):
        domains[unit] = tuple(colour for colour in domains[unit] if graph.colours[colour] not in barred)
    return replace(graph, problem=replace(graph.problem, domains=tuple(domains.values())))


def search(problem: Problem, steps: int, preferences: Preferences = ()) -> exact.Outcome:
    if not all(problem.domains):
        return exact.Outcome(None, impossible=True)
    return exact.solve(problem, steps, preferences)


def find_assignment(routine: Routine, machine: Machine, steps: int = SEARCH_STEPS) -> dict[Unit, Unit] | None:
    graph = allocation_graph(routine, machine)
    colouring = search(graph.problem, steps, graph.preferences).colouring
    return None if colouring is None else graph.assignment(colouring)


def fits(routine: Routine, machine: Machine) -> bool:
    return not routine.symbolic or find_assignment(routine, machine) is not None


def fitted(routine: Routine, machine: Machine) -> Routine | None:
    """For a change that is worth saving the callee-saved registers, if it must."""
    if fits(routine, machine):
        return routine
    lent = borrow_saved(routine, machine)
    return lent if lent is not routine and fits(lent, machine) else None


def colour_registers(routine: Routine, context: Context) -> Routine:
    """Needs a routine that fits. Also saves and restores the callee-saved registers that it comes to use."""
    return save_borrowed(assign_registers(routine, context), context.machine)


def assign_registers(routine: Routine, context: Context) -> Routine:
    """The same search, given more steps, finds again what `fits` found."""
    if not routine.symbolic:
        return routine
    graph = allocation_graph(routine, context.machine)
    colouring = search(graph.problem, steps_for(context), graph.preferences).colouring
    assert colouring is not None
    owed = borrowed(routine, context.machine)
    dear = {colour for colour, unit in enumerate(graph.colours) if unit in owed}
    if not dear.isdisjoint(colouring):
        colouring = _fewer(graph, colouring, dear, steps_for(context) // 20)
    if context.options.fewest_registers:
        everything, steps = range(len(graph.colours)), minimising_steps(graph, context)
        colouring = _fewer(_without(graph, dear - set(colouring)), colouring, everything, steps)
    return drop_idle_copies(rename_routine(context.machine, routine, graph.assignment(colouring)))


def _fewer(graph: Graph, colouring: list[int], counted: Collection[int], steps: int) -> list[int]:
    """`colouring`, or one with fewer of the `counted` colours."""
    if len(graph.units) > LARGE_GRAPH:
        return colouring
    found = exact.minimise(graph.problem, steps, counted, graph.preferences)
    better = found.colours < len(set(colouring).intersection(counted))
    return found.colouring if found.colouring and better else colouring


def _without(graph: Graph, colours: Collection[int]) -> Graph:
    domains = tuple(tuple(c for c in domain if c not in colours) for domain in graph.problem.domains)
    return replace(graph, problem=replace(graph.problem, domains=domains))


def steps_for(context: Context) -> int:
    return max(SEARCH_STEPS, 200 * context.options.effort)


def minimising_steps(graph: Graph, context: Context) -> int:
    return steps_for(context) // (4 if len(graph.units) <= SMALL_GRAPH else 10)
