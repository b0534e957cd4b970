"""Choose registers again where the present ones hold a schedule back.

Code that names its registers, such as a compiler's, reuses them, and each reuse orders two operations.
Where a block is above its bound, the routine is released into variables, packed and coloured anew. The
result is kept if no block is slower and one is faster.
"""

from ppca.allocate.colouring import colour_registers, fits
from ppca.flow.ranges import release_registers
from ppca.flow.routine import Routine
from ppca.options import Context
from ppca.schedule.compaction import compact_blocks
from ppca.schedule.timing import block_cycles


def reallocate(routine: Routine, context: Context) -> Routine:
    machine = context.machine
    before = block_cycles(routine, machine)
    slack = any(
        block.bound and cycles > block.bound.packets
        for block, cycles in zip(routine.blocks, before, strict=True)
    )
    if routine.symbolic or routine.allocation or not slack:
        return routine
    released = release_registers(routine, context)
    if not fits(released, machine):
        return routine
    trial = compact_blocks(colour_registers(compact_blocks(released, context), context), context)
    after = block_cycles(trial, machine)
    legal = not any(machine.packing.fault(packet) for block in trial.blocks for packet in block.packets)
    return trial if legal and after != before and all(map(int.__le__, after, before)) else routine
