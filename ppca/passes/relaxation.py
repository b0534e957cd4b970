"""Branch relaxation: make room in the packets whose jump turns out to be too far for its field.

The assembler extends such a jump by a word, which a full packet cannot take. Parting it moves other labels away,
so this repeats until nothing changes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from isa.assembly.placement import place
from isa.assembly.program import Packet
from isa.diagnostics import Error
from isa.forms import Op
from ppca.ir.context import Context
from ppca.ir.emission import emit_module
from ppca.ir.module import Module
from ppca.ir.routine import Routine
from ppca.schedule.hazards import pad_hazards


def relax_branches(module: Module, context: Context) -> Module:
    while context.machine.packing.longest and (routines := _relaxed(module, context)) != module.routines:
        module = module.with_routines(routines)
    return module


def _relaxed(module: Module, context: Context) -> tuple[Routine, ...]:
    packing, output = context.machine.packing, emit_module(module)
    far = place(output).far
    packets = (statement.ops for statement in output.statements if isinstance(statement, Packet))
    crowded = {
        op for ops in packets if not far.isdisjoint(ops) and packing.size(ops, far) > packing.longest for op in ops
    }
    marked = {op for op in crowded & far if not op.far}
    return tuple(_with_room(each, [op for op in each.ops if op in marked], context) for each in module.routines)


def _with_room(routine: Routine, jumps: Sequence[Op], context: Context) -> Routine:
    """A packet that cannot be parted stays full. The assembler then leaves its jump short, as in the source."""
    for far in (jumps, *([op] for op in jumps)) if jumps else ():
        with suppress(Error):
            return pad_hazards(routine.map_ops(partial(_marking, far)), context)
    return routine


def _marking(far: Sequence[Op], op: Op) -> Op:
    return replace(op, far=True) if op in far else op
