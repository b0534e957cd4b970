"""Pack every block of a routine for size, with pairs of registers written whole or by halves."""

from ppca.flow.liveness import Liveness
from ppca.flow.routine import Block, Routine
from ppca.shrink.rewriting import pack_smallest
from ppca.shrink.sizes import DISTANT
from ppca.shrink.steps import is_pinned
from ppca.shrink.workshop import Workshop


def repack(routine: Routine, shop: Workshop) -> Routine:
    """`routine` itself, unless that makes it smaller."""
    liveness, (size, offsets) = Liveness(routine), shop.measure(routine)

    def packed(index: int, block: Block) -> Block:
        def distance(label: str) -> int:
            return abs(offsets.get(label, DISTANT) - offsets[block.label])

        if is_pinned(block):
            return block
        found = pack_smallest(block.packets, liveness.after_packets(index), distance, shop.context)
        return block.with_packets(found.packets) if found and found.packets != block.packets else block

    result = routine.with_blocks(packed(index, block) for index, block in enumerate(routine.blocks))
    return result if shop.measure(result).size < size else routine
