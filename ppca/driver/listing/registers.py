"""How many registers of each class a finished routine uses, how few it could, and the graphs behind that."""

from itertools import permutations

from isa.machine import Machine, units_of
from ppca.colouring import dimacs, exact
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.regalloc.assignment import allocation_graph, minimising_steps
from ppca.regalloc.interference import unit_classes
from ppca.regalloc.pressure import class_problem
from ppca.regalloc.shortage import unit_names
from ppca.regalloc.webs import release_registers, split_live_ranges


def count_registers(routine: Routine, context: Context) -> dict[str, dict[str, int | None]]:
    """Pairs count as their halves. The routine itself shows that `used` is enough."""
    machine, named = context.machine, units_of(routine.registers)
    released = release_registers(routine, context)
    graph, classes = allocation_graph(released, machine), unit_classes(released, machine)
    found = {}
    for kind in _plain_classes(machine):
        used = len(named & units_of(machine.classes[kind].registers))
        units, problem = class_problem(graph, kind, classes)
        colours = {colour for colour, unit in enumerate(graph.colours) if classes[unit] == kind}
        is_apart = len(problem.relations) == sum(
            graph.units[r.first] in units or graph.units[r.second] in units for r in graph.problem.relations
        )
        best = exact.minimise(problem if is_apart else graph.problem, minimising_steps(graph, context), colours)
        proved = best.optimal or (best.lower_bound == used and not routine.symbolic)
        found[kind] = {"used": used, "minimum": best.lower_bound if proved else None}
    return found


def dimacs_graphs(routine: Routine, context: Context) -> dict[str, str]:
    """By class, the interference graph of a routine as it was lifted. Constraints are left out."""
    machine, split = context.machine, split_live_ranges(routine, context)
    split = split if split.symbolic else release_registers(split, context)
    graph, classes, names = allocation_graph(split, machine), unit_classes(split, machine), unit_names(split)
    found = {}
    for kind in _plain_classes(machine):
        units, problem = class_problem(graph, kind, classes)
        rows = [row.copy() for row in problem.conflicts]
        fixed = [vertex for vertex, unit in enumerate(units) if unit not in names]
        for a, b in permutations(fixed, 2):
            rows[a][b] = 1
        key = [f"vertex {number} is {names.get(unit, unit)}" for number, unit in enumerate(units, 1)]
        if units:
            found[kind] = dimacs.write(rows, [f"{routine.name}, class {kind} of {machine.name}", *key])
    return found


def _plain_classes(machine: Machine) -> list[str]:
    return [name for name, each in machine.classes.items() if not each.halves]
