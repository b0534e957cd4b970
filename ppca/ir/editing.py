"""Make one block of several that run in turn."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from isa.assembly.program import Comment, Hint, Label
from isa.forms import Op
from isa.semantics import (
    Jump,
    Symbolic,
)
from ppca.ir.routine import Block, Bundle, Routine


def has_plain_jump(block: Block) -> bool:
    match [op.effects for op in block.terminators]:
        case [(Jump(Symbolic()),)]:
            return not (block.call or block.exit or block.frozen or block.end_labels)
    return False


def runs_on(block: Block) -> bool:
    """Does nothing happen at its end, so that more code could follow its last packet?"""
    return not (block.terminators or block.call or block.exit or block.end_labels)


def may_merge(routine: Routine, index: int, earlier: Sequence[int]) -> bool:
    block = routine.blocks[index]
    unmarked = all(isinstance(statement, Label | Comment) for statement in block.header)
    alike = block.locked == routine.blocks[earlier[0]].locked and not (block.entry or block.frozen)
    return unmarked and alike and set(routine.predecessors[index]) <= set(earlier)


def joined(blocks: Sequence[Block]) -> Block:
    first, last = blocks[0], blocks[-1]
    remarks = (s for block in blocks[:-1] for s in block.footer if not isinstance(s, Hint))
    return replace(
        last.with_packets(packet for block in blocks for packet in block.packets),
        label=first.label,
        header=tuple(statement for block in blocks for statement in block.header),
        footer=(*last.footer, *remarks),
        entry=first.entry,
        trip=first.trip,
        locked=first.locked,
        adjoins=first.adjoins,
    )


def without(block: Block, deleted: Iterable[Op]) -> Block:
    """Delete operations. Their comments go to the next one that stays, or else after the block."""
    gone, packets = set(deleted), []
    orphans: Sequence[str] = ()
    for packet in block.packets:
        kept = []
        for op in packet:
            if op in gone:
                orphans = (*orphans, *op.comments)
            elif orphans and not op.form.settings.suffix:
                kept.append(replace(op, comments=(*orphans, *op.comments)))
                orphans = ()
            else:
                kept.append(op)
        packets.append(tuple(kept))
    return replace(block.with_packets(packets), footer=(*block.footer, *map(Comment, orphans)))


def appended(block: Block, packets: Sequence[Bundle]) -> Block:
    return block.with_packets((*block.packets, *packets))
