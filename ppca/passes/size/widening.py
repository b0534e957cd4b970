"""Free one more callee-saved register in a routine, for a table's pointer that must outlive calls."""

from dataclasses import replace

from isa.assembly.helpers import helper_code
from isa.machine import Machine, units_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.stack import NoFrame, StackMap
from ppca.ir.context import Context
from ppca.ir.editing import appended, without
from ppca.ir.routine import Block, Routine
from ppca.passes.size.splicing import finish
from ppca.regalloc.frames import add_frame
from ppca.regalloc.saving import spare_saved


def widened(routine: Routine, context: Context) -> Routine | None:
    """A helper that ends the frame would leave without the new slot, so its code takes its place."""
    machine = context.machine
    inlined = routine.with_blocks(_with_helper_inlined(block, machine) for block in routine.blocks)
    inlined = replace(inlined, inlines_helpers=routine.inlines_helpers or inlined.blocks != routine.blocks)
    try:
        if not (spare := spare_saved(inlined, machine)) or StackMap(inlined, machine).trusts_callees:
            return None
        framed = add_frame(inlined, machine, frozenset(spare[:1]))
    except NoFrame:
        return None
    old, live = (
        {block.packets for block in routine.blocks},
        dict(zip(framed.position, Liveness(framed).live_in, strict=True)),
    )
    new = {block.label for block in framed.blocks if block.packets not in old}
    return framed.with_blocks(finish(framed.blocks, new, live.__getitem__, lambda _: 0, context))


def _with_helper_inlined(block: Block, machine: Machine) -> Block:
    code = helper_code(block.terminators[0], machine) if len(block.terminators) == 1 and not block.pinned else []
    if not code:
        return block
    inlined = replace(appended(without(block, block.terminators), [(op,) for op in code]), call=None)
    if block.exit and not block.call:
        restored = units_of(machine.convention.saved)
        return replace(inlined, exit=replace(block.exit, implied=block.exit.implied | restored, tail=False))
    return inlined
