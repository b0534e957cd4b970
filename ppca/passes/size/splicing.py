"""Put new blocks into a routine: drop what they make unreachable, give them registers, and pack them."""

from collections.abc import Callable, Container, Mapping, Sequence
from dataclasses import replace

from isa.assembly.program import Comment, Hint, Label, Statement
from isa.diagnostics import Error
from isa.forms import Op
from isa.select.covering import Inexpressible
from isa.values import NOTHING, Immediate, Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.stack import StackMap
from ppca.ir.context import Context
from ppca.ir.graphs import reachable
from ppca.ir.renaming import rename_routine
from ppca.ir.routine import Block, Port, Routine
from ppca.passes.size.rewriting import pack_smallest
from ppca.passes.size.steps import Step
from ppca.regalloc.assignment import colour_registers, find_assignment, fits
from ppca.regalloc.copies import drop_idle_copies
from ppca.regalloc.saving import borrow_saved


class OutOfRegisters(Inexpressible):
    """The new code needs more registers than are free."""


def assemble(original: Block, steps: Sequence[Step], fresh_label: Callable[[], str]) -> list[Block]:
    """The blocks that take the place of `original`. The last of `steps` does not fall through."""
    start = Block(
        original.label, (), original.header, entry=original.entry, trip=original.trip, adjoins=original.adjoins
    )
    blocks = [start]
    is_open = True
    for step in steps:
        if step.label:
            blocks.append(Block(step.label, (), (Label(step.label),)))
        elif not is_open:
            blocks.append(Block(fresh_label(), ()))
        is_open = step.is_plain or step.label is not None
        blocks[-1] = replace(
            blocks[-1].with_packets((*blocks[-1].packets, step.ops)),
            targets=step.targets,
            falls=step.falls,
            call=step.call,
            exit=step.exit,
            footer=step.hints,
        )
    remarks = tuple(statement for statement in original.footer if not isinstance(statement, Hint))
    blocks[-1] = replace(blocks[-1], footer=blocks[-1].footer + remarks)
    return [replace(block, locked=original.locked, cold=original.cold) for block in blocks]


def beyond(label: str, offset: int) -> Immediate:
    """Bracketed, as it may come to stand inside an expression."""
    return Immediate(offset, ((label, 1),), f"({label}{offset:+})" if offset else "")


def aimed(op: Op, labels: Mapping[str, str]) -> Op:
    """With other labels, where it names those."""
    return op.with_args(
        beyond(labels[arg.symbol], arg.constant)
        if isinstance(arg, Immediate) and arg.symbol and arg.symbol in labels
        else arg
        for arg in op.args
    )


def pruned(blocks: Sequence[Block], taken: Container[str], mentioned: Container[str]) -> list[Block]:
    """Without code that is unreachable, unless its address is `taken`. Directives and `mentioned` labels stay."""

    def is_root(block: Block) -> bool:
        return bool(block.entry) or block.pinned or is_fenced(block) or any(n in taken for n in block.labels)

    position = {block.label: index for index, block in enumerate(blocks)}
    if any(target not in position for block in blocks for target in block.targets):
        raise Inexpressible
    edges = [[*map(position.__getitem__, b.targets), *[i + 1] * b.falls] for i, b in enumerate(blocks)]
    alive = reachable(edges, [0, *(i for i, b in enumerate(blocks) if is_root(b))])
    kept: list[Block] = []
    for index, block in enumerate(blocks):
        if index in alive:
            kept.append(block)
        elif remains := tuple(s for s in block.header + block.footer if _outlives_code(s, mentioned)):
            kept[-1] = replace(kept[-1], footer=kept[-1].footer + remains)
    return kept


def is_fenced(block: Block) -> bool:
    """Does it start with a directive that governs the code after it?"""
    return any(isinstance(s, Hint) and s.kind != "trip" for s in block.header)


def _outlives_code(statement: Statement, mentioned: Container[str]) -> bool:
    if isinstance(statement, Label):
        return statement.name in mentioned
    return not isinstance(statement, Hint | Comment)


def finish(
    blocks: Sequence[Block],
    new: Container[str],
    live_at: Callable[[str], Units],
    distance: Callable[[str], int],
    context: Context,
) -> list[Block]:
    """Colour and pack the blocks whose labels are `new`. The others only stand in by what is live there."""
    part = _fragment(blocks, new, live_at)
    if part.symbolic:
        if (assignment := find_assignment(part, context.machine)) is None:
            raise OutOfRegisters
        part = drop_idle_copies(rename_routine(context.machine, part, assignment))
    liveness, done = Liveness(part), {}
    for index, block in enumerate(part.blocks):
        if block.label in new and not block.pinned:
            packed = pack_smallest(block.packets, liveness.after_packets(index), distance, context)
            if packed is None:
                raise Inexpressible
            block = block.with_packets(packed.packets)
        if block.label in new:
            done[block.label] = block
    return [done.get(block.label, block) for block in blocks]


def finish_borrowing(routine: Routine, context: Context) -> Routine:
    """Colour with one more register, which the routine then saves and restores."""
    roomier = borrow_saved(routine, context.machine, 1)
    if roomier is routine or StackMap(routine, context.machine).trusts_callees or not fits(roomier, context.machine):
        raise OutOfRegisters
    try:
        framed = colour_registers(roomier, context)
    except Error:
        raise OutOfRegisters from None
    packed = finish(framed.blocks, framed.position, lambda _: NOTHING, lambda _: 0, context)
    return routine.with_blocks(packed)


def _fragment(blocks: Sequence[Block], new: Container[str], live_at: Callable[[str], Units]) -> Routine:
    def stub(label: str) -> Block:
        return Block(label, (), falls=False, exit=Port(implied=live_at(label)))

    found: dict[str, Block] = {}
    for index, block in enumerate(blocks):
        if block.label in new:
            found[block.label] = block
            if block.falls and (following := blocks[index + 1].label) not in new:
                found[following] = stub(following)
    outside = [target for block in found.values() for target in block.targets if target not in found]
    return Routine("", (*found.values(), *map(stub, dict.fromkeys(outside))))
