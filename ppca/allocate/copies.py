"""Make copies, and delete those that have nothing left to do."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from isa.assembly.program import Comment
from isa.forms import Op
from isa.machine import Machine
from isa.selection import assign
from isa.semantics import Read
from isa.values import Register
from ppca.allocate.interference import moves
from ppca.flow.liveness import Liveness, Units
from ppca.flow.routine import Block, Routine


def make_copy(machine: Machine, to: Register, source: Register, live: Units) -> Op | None:
    """A copy that leaves alone the flags among `live`."""
    return assign(machine, to, Read(source), machine.flags - live)


def drop_idle_copies(routine: Routine) -> Routine:
    liveness = Liveness(routine)
    blocks = []
    for index, block in enumerate(routine.blocks):
        copies = (found for step, live in liveness.backwards(index) for found in moves(step, live))
        idle = [op for op, pairs in copies if all(to == source for to, source in pairs)]
        blocks.append(without(block, idle) if idle and not block.frozen else block)
    return routine.with_blocks(blocks)


def without(block: Block, deleted: Iterable[Op]) -> Block:
    """Delete operations. Their comments go to the next one that stays, or else after the block."""
    gone, packets = set(deleted), []
    orphans: Sequence[str] = ()
    for packet in block.packets:
        kept = []
        for op in packet:
            if op in gone:
                orphans = (*orphans, *op.comments)
            elif orphans and not op.form["suffix"]:
                kept.append(replace(op, comments=(*orphans, *op.comments)))
                orphans = ()
            else:
                kept.append(op)
        packets.append(tuple(kept))
    return replace(block.with_packets(packets), footer=(*block.footer, *map(Comment, orphans)))
