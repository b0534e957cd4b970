"""Pack every block of a routine for size, with pairs of registers written whole or by halves."""

from ppca.analysis.liveness import Liveness
from ppca.ir.routine import Block, Routine
from ppca.passes.size.editor import Editor
from ppca.passes.size.rewriting import pack_smallest
from ppca.passes.size.sizes import DISTANT


def repack(routine: Routine, editor: Editor) -> Routine:
    """`routine` itself, unless that makes it smaller."""
    liveness, (size, offsets) = Liveness(routine), editor.measure(routine)

    def packed(index: int, block: Block) -> Block:
        def distance(label: str) -> int:
            return abs(offsets.get(label, DISTANT) - offsets[block.label])

        if block.pinned:
            return block
        found = pack_smallest(block.packets, liveness.after_packets(index), distance, editor.context)
        return block.with_packets(found.packets) if found and found.packets != block.packets else block

    result = routine.with_blocks(packed(index, block) for index, block in enumerate(routine.blocks))
    return result if editor.measure(result).size < size else routine
