"""Passes that choose between rewrites of a routine by building each of them to the end."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

from ppca.driver.listing.loops import describe_loops
from ppca.driver.tables import PASSES, level_passes
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.passes.algebra.rewriting import balance_programs, rewrite_expressions, search_programs
from ppca.schedule.timing import block_cycles


def search_expressions(routine: Routine, context: Context) -> Routine:
    return _unless_it_packs_worse(routine, rewrite_expressions(routine, context, search_programs, _cycles), context)


def balance_expressions(routine: Routine, context: Context) -> Routine:
    return rewrite_expressions(routine, context, balance_programs, _cycles)


def _cycles(routine: Routine, context: Context) -> tuple[float, ...]:
    """After a quick -O2: a trip of each inner loop, then all the code once."""
    names = level_passes("2")
    routine = _quickly(routine, context, names)
    trips = sum(loop["cycles_per_iteration"] for loop in describe_loops(routine, context, names))
    return trips, sum(block_cycles(routine, context.machine))


def _unless_it_packs_worse(routine: Routine, rewritten: Routine, context: Context) -> Routine:
    """Packing is too slow to judge every candidate by, so only the winner is tried with it."""
    if rewritten is routine or not (before := _packed_trips(routine, context)):
        return rewritten
    after = _packed_trips(rewritten, context)
    return rewritten if len(after) >= len(before) and mean(after) <= mean(before) else routine


def _packed_trips(routine: Routine, context: Context) -> list[float]:
    """The cycles of a trip of each packed loop."""
    names = [name for name in level_passes("3") if name not in ("algebra", "search")]
    cut = names.index("vectorize") + 1
    routine = _quickly(routine, context, names[:cut])
    if all(block.packing.lanes == 1 for block in routine.blocks):
        return []
    loops = describe_loops(_quickly(routine, context, names[cut:]), context, names)
    return [loop["cycles_per_iteration"] for loop in loops if loop["lanes"] > 1]


def _quickly(routine: Routine, context: Context, names: Sequence[str]) -> Routine:
    context = replace(context, options=replace(context.options, fewest_registers=False, search_loops=False, effort=0))
    for name in names:
        if not PASSES[name].whole_file:
            routine = PASSES[name].load()(routine, context)
    return routine
