"""What each block of a finished routine costs, and the least that it could."""

from functools import cache
from typing import NamedTuple

from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.routine import Bound, Routine
from ppca.schedule.bounds import block_bound
from ppca.schedule.graph import BlockGraph
from ppca.schedule.timing import block_cycles


class BlockFigures(NamedTuple):
    label: str
    packets: int
    stalls: int
    bound: int
    reason: str

    @property
    def cycles(self) -> int:
        return self.packets + self.stalls


def measure_blocks(routine: Routine, context: Context) -> list[BlockFigures]:
    machine, nop = context.machine, context.machine.packing.nop.form
    bare = routine.with_blocks(
        b.with_packets(tuple(o for o in p if o.form is not nop) for p in b.packets) for b in routine.blocks
    )
    liveness = cache(lambda: Liveness(bare))

    def bound(index: int) -> Bound:
        block = bare.blocks[index]
        return block.bound or block_bound(BlockGraph(context, block.packets, liveness().after_packets(index)))

    return [
        BlockFigures(block.label, len(block.packets), cycles - len(block.packets), *bound(index))
        for index, (block, cycles) in enumerate(zip(routine.blocks, block_cycles(routine, machine), strict=True))
    ]
