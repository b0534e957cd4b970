"""Make room in the packets whose jump turns out to be too far for its field."""

from collections.abc import Sequence
from dataclasses import replace

from isa.assembly.placement import place
from isa.assembly.program import Packet, Program
from ppca.flow.routine import Routine
from ppca.options import Context
from ppca.schedule.padding import pad_hazards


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
    if not marked:
        return None
    return [
        routine
        if marked.isdisjoint(routine.ops)
        else pad_hazards(routine.map_ops(lambda op: replace(op, far=True) if op in marked else op), context)
        for routine in routines
    ]
