"""How many registers of each class a finished routine uses, and how few it could."""

from isa.machine import units_of
from ppca.allocate import exact
from ppca.allocate.colouring import SEARCH_STEPS
from ppca.allocate.interference import build_graph
from ppca.flow.ranges import release_registers
from ppca.flow.routine import Routine
from ppca.options import Context


def count_registers(routine: Routine, context: Context) -> dict[str, dict[str, int | None]]:
    named = units_of(routine.registers)
    graph = build_graph(release_registers(routine, context), context.machine)
    found = {}
    for name, each in context.machine.classes.items():
        if not each.halves:
            units = units_of(each.registers)
            colours = {colour for colour, unit in enumerate(graph.colours) if unit in units}
            solution = exact.minimise(graph.problem, SEARCH_STEPS, colours)
            found[name] = {
                "used": len(named & units),
                "minimum": solution.colours if solution.optimal else None,
            }
    return found
