"""Rename registers to break the anti- and output dependences that lengthen a block.

Each reuse of a register orders two operations, and code that names its registers, such as a compiler's,
is full of them. A block longer than its lower bound is taken as a routine of its own: the values that live
only inside it become variables, and it is packed and coloured anew.
"""

from dataclasses import replace

from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.context import Context
from ppca.ir.renaming import rename_routine
from ppca.ir.routine import Block, Bundle, Port, Routine
from ppca.regalloc.assignment import find_assignment
from ppca.regalloc.webs import release_registers
from ppca.schedule.list.compaction import ALLOWANCE, WORK_PER_ROUTINE, compact_blocks, share_of
from ppca.schedule.list.peephole import Rescheduler


def reallocate(routine: Routine, context: Context) -> Routine:
    # Variables were packed before they had registers, and the listing says which they got.
    if routine.symbolic or routine.allocation:
        return routine
    rescheduler = Rescheduler(Liveness(routine), context)
    depths, size = loop_depths(routine), sum(1 for _ in routine.ops)
    for index, block in enumerate(routine.blocks):
        cycles = rescheduler.cycles(index)
        if block.frozen or not block.bound or cycles <= block.bound.packets:
            continue
        live = rescheduler.liveness.after_packets(index)
        alone = Block(block.label, block.packets, falls=False, locked=block.locked, measured=block.measured)
        alone = replace(alone, entry=Port(implied=rescheduler.liveness.live_in[index]), exit=Port(implied=live))
        work = share_of(WORK_PER_ROUTINE, sum(map(len, block.packets)) + ALLOWANCE, depths[index], size)
        packets = _recoloured(Routine(routine.name, (alone,)), context, min(work, WORK_PER_ROUTINE))
        boundary = rescheduler.boundary(index, routine.successors[index])
        if packets and (found := rescheduler.pack(packets, live, boundary, cycles - 1)):
            rescheduler.blocks[index] = block.with_packets(found).with_bound(block.bound)
    return routine.with_blocks(rescheduler.blocks)


def _recoloured(routine: Routine, context: Context, work: int) -> tuple[Bundle, ...] | None:
    packed = compact_blocks(release_registers(routine, context), context, work)
    if len(packed.blocks[0].packets) >= len(routine.blocks[0].packets):
        return None
    assignment = find_assignment(packed, context.machine)
    return None if assignment is None else rename_routine(context.machine, packed, assignment).blocks[0].packets
