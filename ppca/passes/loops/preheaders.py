"""Give a loop a block of its own for what must run once before it."""

from collections.abc import Sequence
from dataclasses import replace

from isa.assembly.program import Data, Hint, Section, Statement
from ppca.analysis.liveness import packet_step
from ppca.analysis.loops import Loop
from ppca.analysis.values import has_one_entry
from ppca.ir.editing import runs_on
from ppca.ir.lifting.markers import describes_frame
from ppca.ir.routine import Block, Bundle, Routine
from ppca.passes.jumps import retargeted


def with_preheader(routine: Routine, loop: Loop) -> tuple[Routine, Loop] | None:
    """Afterwards the only way in is from the block before the header, which has no jump and no call.

    None if the loop has several entries, falls into its own header, or is entered by a computed jump.
    """
    index, header = loop.header, routine.blocks[loop.header]
    outside = [before for before in routine.predecessors[index] if before not in loop.blocks]
    if not has_one_entry(routine, loop) or (index - 1 in loop.blocks and routine.blocks[index - 1].falls):
        return None
    if index and any(not op.form.transfers_control for op in routine.blocks[index - 1].terminators):
        return None  # a set-up that counts on its distance from the header
    if outside == [index - 1] and not header.entry and _is_plain(routine.blocks[index - 1]):
        return routine, loop
    label = routine.fresh_label(header.label)
    blocks = list(routine.blocks)
    # An entry keeps its label, so then it is the loop that takes the new one.
    for before in sorted(loop.blocks) if header.entry else outside:
        if header.label in blocks[before].targets:
            if (turned := retargeted(blocks[before], header, label)) is None:
                return None
            blocks[before] = turned
    blocks[index : index + 1] = _split(blocks[index], label)
    moved = frozenset(each + (each >= index) for each in loop.blocks)
    return routine.with_blocks(blocks), Loop(index + 1, moved)


def before_loop(routine: Routine, loop: Loop, packets: Sequence[Bundle]) -> Routine | None:
    """Run `packets` once, just before `loop`. They must leave alone whatever is live there."""
    opened = with_preheader(routine, loop)
    routine, loop = opened or (routine, loop)
    index = loop.header - 1
    outside = [before for before in routine.predecessors[loop.header] if before not in loop.blocks]
    if outside != [index] or routine.blocks[loop.header].entry or not has_one_entry(routine, loop):
        return None
    block = routine.blocks[index]
    grown = block.with_packets((*block.packets, *packets)) if opened else _before_set_up(block, packets)
    return routine.with_blocks((*routine.blocks[:index], grown, *routine.blocks[index + 1 :])) if grown else None


def _before_set_up(block: Block, packets: Sequence[Bundle]) -> Block | None:
    """A set-up that ends its block moves down, unless that changes what it reads or what reads it."""
    if len(block.terminators) != 1 or block.terminators[0].form.transfers_control or block.frozen:
        return None
    (set_up,) = block.terminators
    number = next(number for number, packet in enumerate(block.packets) if set_up in packet)
    passed = packet_step(tuple(op for p in (*block.packets[number:], *packets) for op in p if op is not set_up))
    if (
        set_up.memory
        or passed.writes & (set_up.read_units | set_up.written_units)
        or passed.reads & set_up.written_units
    ):
        return None
    rest = (tuple(op for op in packet if op is not set_up) for packet in block.packets)
    return block.with_packets((*rest, *packets, (set_up,)))


def _is_plain(block: Block) -> bool:
    return runs_on(block) and not block.frozen


def _split(header: Block, label: str) -> Sequence[Block]:
    if not header.entry:
        # The new block goes after the directives that say where the loop lies and what its frame is.
        ahead = [each for each in header.header if describes_frame(each)] if header.adjoins else _leading(header)
        rest = tuple(each for each in header.header if not any(each is other for other in ahead))
        way_in = Block(label, (), tuple(ahead), locked=header.locked, adjoins=header.adjoins)
        return way_in, replace(header, header=rest, adjoins=True)
    promises = tuple(each for each in header.header if isinstance(each, Hint) and each.kind == "trip")
    rest = tuple(each for each in header.header if each not in promises)
    return (
        Block(header.label, (), rest, entry=header.entry, locked=header.locked, adjoins=header.adjoins),
        replace(header, label=label, header=promises, entry=None, adjoins=True),
    )


def _leading(block: Block) -> list[Statement]:
    """Its header up to the last data or change of section, and what it says of the frame."""
    last = max(number for number, each in enumerate(block.header) if isinstance(each, Data | Section))
    return [each for number, each in enumerate(block.header) if number <= last or describes_frame(each)]
