"""Choose registers again where the present ones hold a block back.

Each reuse of a register orders two operations, and code that names its registers, such as a compiler's,
is full of them. A block that is above its bound is taken as a routine of its own: the values that live
only inside it become variables, and it is packed and coloured anew.
"""

from dataclasses import replace

from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.renaming import rename_routine
from ppca.ir.routine import Block, Bundle, Port, Routine
from ppca.regalloc.assignment import find_assignment
from ppca.regalloc.webs import release_registers
from ppca.schedule.list.compaction import compact_blocks
from ppca.schedule.list.peephole import Offers


def reallocate(routine: Routine, context: Context) -> Routine:
    # Variables were packed before they had registers, and the listing says which they got.
    if routine.symbolic or routine.allocation:
        return routine
    offers = Offers(Liveness(routine), context)
    for index, block in enumerate(routine.blocks):
        cycles = offers.cycles(index)
        if block.frozen or not block.bound or cycles <= block.bound.packets:
            continue
        live = offers.liveness.after_packets(index)
        alone = Block(block.label, block.packets, falls=False, locked=block.locked, measured=block.measured)
        alone = replace(alone, entry=Port(implied=offers.liveness.live_in[index]), exit=Port(implied=live))
        packets = _recoloured(Routine(routine.name, (alone,)), context)
        border = offers.border(index, routine.successors[index])
        if packets and (found := offers.pack(packets, live, border, cycles - 1)):
            offers.blocks[index] = block.with_packets(found).with_bound(block.bound)
    return routine.with_blocks(offers.blocks)


def _recoloured(routine: Routine, context: Context) -> tuple[Bundle, ...] | None:
    packed = compact_blocks(release_registers(routine, context), context)
    if len(packed.blocks[0].packets) >= len(routine.blocks[0].packets):
        return None
    assignment = find_assignment(packed, context.machine)
    return None if assignment is None else rename_routine(context.machine, packed, assignment).blocks[0].packets
