"""Lend a routine the callee-saved registers, and afterwards save those that it took.

A callee-saved register is live from entry to exit, so no variable can have it. `borrow_saved` takes it out
of what the exits need. The routine then owes it, until `save_borrowed` has run on the coloured code.
"""

from dataclasses import replace

from isa.diagnostics import Diagnostic, Error
from isa.machine import Machine, units_of
from isa.values import NOTHING, Unit, Units
from ppca.analysis.calls import written_by
from ppca.analysis.stack import NoFrame
from ppca.ir.routine import Routine
from ppca.regalloc.frames import add_frame


def borrow_saved(routine: Routine, machine: Machine, most: int | None = None) -> Routine:
    """Free `most` callee-saved registers, or all. The routine itself, if it can take no frame or has none."""
    units = frozenset(spare_saved(routine, machine)[:most])
    if not units or why_no_frame(routine, machine):
        return routine
    return _with_exits(routine, owing=units)


def why_no_frame(routine: Routine, machine: Machine) -> NoFrame | None:
    try:
        add_frame(routine, machine, NOTHING, machine.convention.stack_alignment)
    except NoFrame as obstacle:
        return obstacle
    return None


def borrowed(routine: Routine, machine: Machine) -> Units:
    if not _keeps_saved(routine, machine):
        return NOTHING
    saved = units_of(machine.convention.saved)
    return NOTHING.union(*(saved - block.exit.implied for block in routine.blocks if block.exit))


def save_borrowed(routine: Routine, machine: Machine, spilled_bytes: int = 0) -> Routine:
    """Needs a routine without variables. It gets a frame only if it needs one."""
    owed = borrowed(routine, machine)
    taken = owed & written_by(routine)
    routine = _with_exits(routine, repaid=owed) if owed else routine
    try:
        return add_frame(routine, machine, taken, spilled_bytes) if taken or spilled_bytes else routine
    except NoFrame as obstacle:
        message = f"`{routine.name}` needs room on the stack, but {obstacle.reason}"
        raise Error(Diagnostic(message, obstacle.at or routine.blocks[0].at)) from None


def restored_units(routine: Routine, machine: Machine) -> Units:
    """What a caller finds unchanged, unless the source itself writes it."""
    saved = machine.convention.saved if _keeps_saved(routine, machine) else ()
    return units_of([machine.convention.stack, *saved])


def _keeps_saved(routine: Routine, machine: Machine) -> bool:
    declared = any(block.entry and block.entry.hint for block in routine.blocks)
    return not (declared and machine.properties.get("entry_frees_saved"))


def spare_saved(routine: Routine, machine: Machine) -> list[Unit]:
    """The callee-saved registers that the source neither names nor locks, nor shares with a callee."""
    if not _keeps_saved(routine, machine):
        return []
    taken = units_of(routine.registers).union(*(op.read_units | op.written_units for op in routine.ops))
    for block in routine.blocks:
        taken |= block.locked | (block.call.clobbers if block.call else NOTHING)
    return [r.units[0] for r in machine.convention.saved if r.kind and taken.isdisjoint(r.units)]


def _with_exits(routine: Routine, owing: Units = NOTHING, repaid: Units = NOTHING) -> Routine:
    return routine.with_blocks(
        replace(block, exit=replace(block.exit, implied=(block.exit.implied - owing) | repaid)) if block.exit else block
        for block in routine.blocks
    )
