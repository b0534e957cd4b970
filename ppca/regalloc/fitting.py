"""Make a routine fit the registers, in its serial order, by the mildest means that work.

Every later pass keeps it fitting, so that whatever builds at -O0 builds at every level.
"""

from collections.abc import Iterator

from isa.diagnostics import Error
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.regalloc.assignment import find_assignment, steps_for
from ppca.regalloc.dummies import hide_dummies
from ppca.regalloc.ports import detach_ports
from ppca.regalloc.saving import borrow_saved
from ppca.regalloc.shortage import explain_shortage
from ppca.regalloc.spilling import spill_values
from ppca.regalloc.subroutines import cut_false_lives
from ppca.regalloc.ties import loosen_constraints
from ppca.regalloc.webs import release_registers, split_live_ranges


def fit_registers(routine: Routine, context: Context) -> Routine:
    if not routine.symbolic:
        return routine
    try:
        return _fit(routine, context)
    except Error:
        cut = cut_false_lives(routine, context.machine)
        if list(cut.ops) == list(routine.ops):
            raise
    return _fit(split_live_ranges(cut, context), context)


def _fit(routine: Routine, context: Context) -> Routine:
    machine = context.machine
    # Hiding a dummy saves a register, but binds two operations to one packet.
    hidden = hide_dummies(routine, machine)
    plain = list(dict.fromkeys((hidden, routine) if context.options.fewest_registers else (routine, hidden)))
    if fitted := _fit_any(plain, context):
        return fitted
    lent = [borrow_saved(each, machine) for each in plain]
    detached = detach_ports(lent[plain.index(hidden)], machine)
    if lent != plain and (fitted := _fit_any(list(dict.fromkeys([*lent, detached])), context)):
        return fitted
    freest = release_registers(detached, context)
    # The source may have counted on registers that its callee leaves alone, and that the linker does not.
    if context.options.spill or any(block.call and block.call.interposed for block in routine.blocks):
        return spill_values(freest, context)
    raise Error(*explain_shortage(freest, context))


def _fit_any(routines: list[Routine], context: Context) -> Routine | None:
    tried = []
    for attempt in _variants(routines, context):
        if find_assignment(attempt, context.machine, steps_for(context)) is not None:
            return attempt
        tried.append(attempt)
    return next(filter(None, (loosen_constraints(attempt, context.machine) for attempt in tried)), None)


def _variants(routines: list[Routine], context: Context) -> Iterator[Routine]:
    """The registers that the source names are renamed only if nothing fits around them."""
    yield from routines
    yield from (release_registers(routine, context) for routine in routines)
