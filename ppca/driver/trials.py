"""Passes that choose between rewrites of a routine by building each of them to the end."""

from dataclasses import replace

from ppca.driver.listing.loops import describe_loops
from ppca.driver.tables import PASSES, level_passes
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.passes.algebra.rewriting import balance_programs, rewrite_expressions, search_programs
from ppca.schedule.timing import block_cycles


def search_expressions(routine: Routine, context: Context) -> Routine:
    return rewrite_expressions(routine, context, search_programs, _cycles)


def balance_expressions(routine: Routine, context: Context) -> Routine:
    return rewrite_expressions(routine, context, balance_programs, _cycles)


def _cycles(routine: Routine, context: Context) -> tuple[float, ...]:
    """After a quick -O2: a trip of each inner loop, then all the code once."""
    context = replace(context, options=replace(context.options, fewest_registers=False, search_loops=False, effort=0))
    names = level_passes("2")
    for name in names:
        if not PASSES[name].whole_file:
            routine = PASSES[name].load()(routine, context)
    trips = sum(loop["cycles_per_iteration"] for loop in describe_loops(routine, context, names))
    return trips, sum(block_cycles(routine, context.machine))
