"""Make a routine fit the registers, in its serial order, by the mildest means that work.

Every later pass keeps it fitting, so that whatever builds at -O0 builds at every level.
"""

from isa.diagnostics import Error
from ppca.allocate.colouring import find_assignment, steps_for
from ppca.allocate.saving import borrow_saved
from ppca.allocate.shortage import explain_shortage
from ppca.allocate.ties import loosen_constraints
from ppca.flow.ranges import release_registers
from ppca.flow.routine import Routine
from ppca.options import Context


def fit_registers(routine: Routine, context: Context) -> Routine:
    machine = context.machine
    if not routine.symbolic:
        return routine
    released = release_registers(routine, context)
    for attempts in ((routine, released), (borrow_saved(r, machine) for r in (routine, released))):
        attempts = tuple(attempts)
        for attempt in attempts:
            if find_assignment(attempt, machine, steps_for(context)) is not None:
                return attempt
        for attempt in attempts:
            if loosened := loosen_constraints(attempt, machine):
                return loosened
    raise Error(explain_shortage(attempt, machine))
