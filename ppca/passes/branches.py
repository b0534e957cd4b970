"""Shorten blocks at their branches, in code that is already packed and has its registers.

Three rewrites are tried. Each is kept only if, once the block is rescheduled, no path is longer and one is
shorter: the next block's first packet moves up into free slots or delay slots; a block that is only a jump
joins the branch before it; and a comparison merges into the jump that tests it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.assembly.program import Comment, Label
from isa.forms import Op
from isa.machine import units_of
from isa.select.matching import select
from isa.semantics import TRUE, Expr, Read, Write, rewrite
from isa.values import NOTHING, Units
from ppca.analysis.liveness import Liveness, closing_steps, packet_step
from ppca.ir.context import Context
from ppca.ir.editing import without
from ppca.ir.lifting.markers import reads_position
from ppca.ir.routine import Block, Bundle, Routine
from ppca.schedule.list.peephole import Rescheduler


def shorten_branches(routine: Routine, context: Context) -> Routine:
    if routine.symbolic:
        return routine
    for rewrite_blocks in (_fuse_comparisons, _hoist_packets, _join_jumps):
        routine = routine.with_blocks(rewrite_blocks(Rescheduler(Liveness(routine), context)))
    return routine


def _hoist_packets(rescheduler: Rescheduler) -> list[Block]:
    """Speculate: a successor's first packet may run before the branch if the other successors cannot tell."""
    routine, blocks, live_in = rescheduler.routine, rescheduler.blocks, list(rescheduler.liveness.live_in)

    def needed(index: int, packets: Sequence[Bundle]) -> Units:
        live = NOTHING.union(*(live_in[after] for after in routine.successors[index]))
        for step in reversed([*map(packet_step, packets), *closing_steps(blocks[index])]):
            live = step.live_before(live)
        return live

    for index, successors in enumerate(routine.successors):
        jumps = blocks[index].terminators
        if (
            not jumps
            or not rescheduler.may_rewrite(index)
            or any(not op.jump or op.form.settings.closer for op in jumps)
        ):
            continue
        for after in (after for after in successors if rescheduler.only_follows(after, index)):
            elsewhere = blocks[index].locked.union(*(live_in[other] for other in successors if other != after))
            elsewhere |= units_of([rescheduler.machine.convention.stack])
            while len(blocks[after].packets) > 1 and _may_speculate(blocks[after].packets[0], elsewhere):
                whole = blocks[after]
                blocks[after] = whole.with_packets(whole.packets[1:])
                live = needed(after, whole.packets[1:])
                boundary, packets = rescheduler.boundary(index, successors), (*blocks[index].packets, whole.packets[0])
                if not (found := rescheduler.pack(packets, live | elsewhere, boundary, rescheduler.cycles(index))):
                    blocks[after] = whole
                    break
                blocks[index], live_in[after] = blocks[index].with_packets(found), live
    return blocks


def _may_speculate(packet: Bundle, live: Units) -> bool:
    return all(
        op.form.effects
        and not (op.memory or op.ends_block or op.form.settings.volatile)
        and live.isdisjoint(op.written_units.union(op.form.disturbs))
        and all(access.register.kind or access.operand is None for access in op.writes)
        and not reads_position(op)
        for op in packet
    )


def _join_jumps(rescheduler: Rescheduler) -> list[Block]:
    blocks, absorbed = rescheduler.blocks, set()
    for index in range(len(blocks) - 1):
        first, second = blocks[index : index + 2]
        if index in absorbed or not (
            first.falls and rescheduler.may_rewrite(index) and rescheduler.may_rewrite(index + 1)
        ):
            continue
        jumps = [*first.terminators, *second.ops]
        if len(jumps) != 2 or len(second.terminators) != 1 or not rescheduler.only_follows(index + 1, index):
            continue
        plain = all(isinstance(s, Label | Comment) for s in (*first.footer, *second.header))
        special = any(op.form.settings.closer or op.form.settings.delay for op in jumps)
        if not plain or special or second.label in first.targets:
            continue
        live = rescheduler.liveness.live_out[index] | rescheduler.liveness.live_out[index + 1] | first.locked
        boundary = rescheduler.boundary(
            index, rescheduler.routine.successors[index] + rescheduler.routine.successors[index + 1]
        )
        if found := rescheduler.pack(first.packets + second.packets, live, boundary, rescheduler.cycles(index)):
            targets = tuple(dict.fromkeys(first.targets + second.targets))
            header, footer = first.header + second.header, first.footer + second.footer
            blocks[index] = replace(
                first.with_packets(found), targets=targets, falls=second.falls, header=header, footer=footer
            )
            absorbed.add(index + 1)
    return [block for index, block in enumerate(blocks) if index not in absorbed]


def _fuse_comparisons(rescheduler: Rescheduler) -> list[Block]:
    blocks = rescheduler.blocks
    for index, block in enumerate(blocks):
        if rescheduler.may_rewrite(index) and len(block.packets) > 1 and len(block.terminators) == 1:
            live = rescheduler.liveness.after_packets(index)
            boundary = rescheduler.boundary(index, rescheduler.routine.successors[index])
            for fused in _fusions(block, live, rescheduler.context):
                if found := rescheduler.pack(fused.packets, live, boundary, rescheduler.cycles(index) - 1):
                    blocks[index] = fused.with_packets(found)
                    break
    return blocks


def _fusions(block: Block, live_out: Units, context: Context) -> Iterator[Block]:
    """The block with one instruction in place of its jump and the operation that only feeds that jump."""
    (jump,) = block.terminators
    tested, ops = jump.read_units, list(block.ops)
    writers = [op for op in ops if not tested.isdisjoint(op.written_units)]
    if len(tested) != 1 or not writers or jump.written_units or not tested.isdisjoint(live_out):
        return
    test = writers[-1]
    number = next(number for number, packet in enumerate(block.packets) if test in packet)
    later = [op for packet in block.packets[number:] for op in packet if op not in (test, jump)]
    write = test.effects[0]
    if len(test.effects) != 1 or not isinstance(write, Write) or write.guard != TRUE:
        return
    if test.memory or test.form.settings.new:
        return
    if test.written_units != tested or any(tested & (op.read_units | op.written_units) for op in later):
        return
    if jump in block.packets[number] and not jump.form.settings.new:
        return

    def substituted(node: Expr) -> Expr:
        return write.value if isinstance(node, Read) else node

    for op in select(context.machine, rewrite(jump.effects, substituted)):
        if op.form.settings.flow == jump.form.settings.flow:
            yield from _placed(block, test, jump, jump.rewritten(op.form, op.args), number)


def _placed(block: Block, test: Op, jump: Op, fused: Op, number: int) -> Iterator[Block]:
    """Put the fused jump in the comparison's packet; or, if it reads a new value, in its producer's."""
    new, place = fused.read_units - fused.old_units, number
    if fused.form.settings.new:
        place = max((n for n in range(number) if new & packet_step(block.packets[n]).writes), default=-1)
        passed = NOTHING.union(*(packet_step(packet).writes for packet in block.packets[place:number]))
        if place < 0 or passed & fused.old_units:
            return
    packets = [(*packet, fused) if n == place else packet for n, packet in enumerate(block.packets)]
    yield without(block.with_packets(tuple(op for op in packet if op is not jump) for packet in packets), [test])
