"""Make room in the packets whose jump turns out to be too far for its field."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from isa.assembly.placement import place
from isa.assembly.program import Packet, Program
from isa.diagnostics import Error
from isa.forms import Op
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.schedule.hazards import pad_hazards


def make_room(routines: Sequence[Routine], output: Program, context: Context) -> list[Routine] | None:
    """The routines of `output` with such packets scheduled again, or None if there is none."""
    packing = context.machine.packing
    if not packing.longest:
        return None
    far = place(output).far
    packets = (statement.ops for statement in output.statements if isinstance(statement, Packet))
    crowded = {
        op for ops in packets if not far.isdisjoint(ops) and packing.size(ops, far) > packing.longest for op in ops
    }
    marked = {op for op in crowded & far if not op.far}
    roomier = [_with_room(routine, [op for op in routine.ops if op in marked], context) for routine in routines]
    return None if roomier == list(routines) else roomier


def _with_room(routine: Routine, jumps: Sequence[Op], context: Context) -> Routine:
    """A packet that cannot be parted stays full. The assembler then leaves its jump short, as in the source."""
    for far in (jumps, *([op] for op in jumps)) if jumps else ():
        with suppress(Error):
            return pad_hazards(routine.map_ops(partial(_marking, far)), context)
    return routine


def _marking(far: Sequence[Op], op: Op) -> Op:
    return replace(op, far=True) if op in far else op
