"""The last pass of every level: write the nops that hazards and delay slots need.

Packets keep their order wherever they can. Where a nop would push an operation out of a delay slot, or
break a loop's set-up, the block is rescheduled, and failing that rewritten.
"""

from collections.abc import Sequence
from dataclasses import replace

from isa.diagnostics import Diagnostic, Error
from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import opposite
from isa.select.matching import assign, plainest, select
from isa.semantics import TRUE, Expr, Jump, Read, Symbolic, Write
from isa.values import NOTHING, Immediate
from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.routine import Block, Bundle, Routine
from ppca.schedule.boundaries import Unschedulable, time_routine
from ppca.schedule.list.compaction import Compactor
from ppca.schedule.timing import Boundary, Schedule, as_written, spell_out


def pad_hazards(routine: Routine, context: Context) -> Routine:
    machine = context.machine
    liveness = Liveness(routine)
    compactor = Compactor(liveness, context)

    def schedule(index: int, boundary: Boundary) -> Schedule | None:
        kept = as_written(machine, routine.blocks[index].packets, boundary, routine.symbolic)
        return compactor.pack(index, boundary) if kept is None else kept

    try:
        schedules = time_routine(liveness, machine, schedule)
    except Unschedulable as failure:
        index, block = failure.index, routine.blocks[failure.index]
        if emptied := _terminator_last(block) or _set_up_last(block, machine):
            return pad_hazards(routine.with_block(index, emptied), context)
        return pad_hazards(_slots_to_edges(routine, index, machine), context)
    for index, block in enumerate(routine.blocks):
        measured = next((op for op in block.terminators if _measures_end(op, machine)), None)
        if measured and len(schedules[index + 1]) != 1:
            return pad_hazards(_name_loop_end(routine, index, measured, liveness, machine), context)
    return routine.with_blocks(
        block.with_packets(spell_out(machine, each or [()] * bool(block.end_labels)))
        for block, each in zip(routine.blocks, schedules, strict=True)
    )


def _measures_end(op: Op, machine: Machine) -> bool:
    """Is this the set-up of a loop that is one packet long by definition?"""
    ends = {controller.end for controller in machine.controllers}
    return not op.form.transfers_control and any(access.register in ends for access in op.writes)


def _name_loop_end(routine: Routine, index: int, set_up: Op, liveness: Liveness, machine: Machine) -> Routine:
    """Split such a set-up in two, of which one gives the end by a label."""
    block, body = routine.blocks[index : index + 2]
    end = next(c.end for c in machine.controllers if c.end and c.end.units[0] in set_up.written_units)
    label = Immediate.address_of(f"{body.label}_ppca_end")
    rest = [effect for effect in set_up.effects if not (isinstance(effect, Write) and effect.target == Read(end))]
    start, naming = plainest(select(machine, rest)), assign(machine, end, Symbolic(label, machine.word))
    if start is None or naming is None:
        raise Error(Diagnostic("this loop's body does not fit in the one packet that its set-up allows", set_up.at))
    packets: list[tuple[Op, ...]] = []
    for packet in block.packets:
        if set_up in packet:
            packets.append((replace(naming, at=set_up.at),))
        packets.append(tuple(set_up.rewritten(start.form, start.args) if op is set_up else op for op in packet))
    body = replace(body, end_labels=(*body.end_labels, str(label)))
    return routine.with_blocks(
        (*routine.blocks[:index], block.with_packets(packets), body, *routine.blocks[index + 2 :])
    )


def _terminator_last(block: Block) -> Block | None:
    """Empty the delay slots, where only a live flag that the terminator disturbs kept it ahead of them."""
    slots = block.packets[block.ending + 1 :]
    if len(block.terminators) != 1 or block.terminators[0].memory or not any(slots):
        return None
    (terminator,) = block.terminators
    passed = (tuple(op for op in block.packets[block.ending] if op is not terminator), *slots)
    if not _may_follow(terminator, passed):
        return None
    return block.with_packets((*block.packets[: block.ending], *filter(None, passed), (terminator,)))


def _may_follow(branch: Op, packets: Sequence[Bundle]) -> bool:
    return not any(
        op.written_units & branch.read_units or branch.written_units & (op.read_units | op.written_units)
        for packet in packets
        for op in packet
    )


def _set_up_last(block: Block, machine: Machine) -> Block | None:
    """Empty the delay slots of a loop's set-up, by putting it after them. Its count waits in the loop's counter."""
    set_up, *others = block.terminators or [machine.packing.nop]
    counters = [Read(controller.count) for controller in machine.controllers]
    count = next((each for each in set_up.effects if isinstance(each, Write) and each.target in counters), None)
    slots = block.packets[block.ending + 1 :]
    if others or set_up.form.transfers_control or count is None or count.guard != TRUE or not any(slots):
        return None
    effects = [
        replace(each, value=count.target) if isinstance(each, Write) and each.value == count.value else each
        for each in set_up.effects
    ]
    holding, later = plainest(select(machine, [count])), plainest(select(machine, effects))
    touched = NOTHING.union(*(op.read_units | op.written_units for packet in slots for op in packet))
    if holding is None or later is None or touched & (later.read_units | later.written_units):
        return None
    head = (
        tuple(set_up.rewritten(holding.form, holding.args) if op is set_up else op for op in packet)
        for packet in block.packets[: block.ending + 1]
    )
    return block.with_packets((*head, *slots, (replace(later, at=set_up.at),)))


def _slots_to_edges(routine: Routine, index: int, machine: Machine) -> Routine:
    """Empty the delay slots of a conditional jump, call or return, and run them at the start of both ways instead."""
    block, skip = routine.blocks[index], routine.fresh_label(routine.blocks[index].label)
    branch, *others = block.terminators or [machine.packing.nop]
    slots = block.packets[block.ending + 1 :]
    advice = "move what overwrites its operands out of its delay slots, or use `.linear`"
    refusal = Error(
        Diagnostic("ppca cannot place this branch and keep its delay slots", branch.at or block.at, help=advice)
    )
    certain = plainest(select(machine, [replace(effect, guard=TRUE) for effect in branch.effects]))
    if others or not (branch.jump and certain and slots) or not _may_follow(certain, slots):
        raise refusal

    def jump_to(label: str, guard: Expr = TRUE) -> Op | None:
        return plainest(select(machine, [Jump(Symbolic(Immediate.address_of(label), machine.word), guard)]))

    def rejoining(label: str, packets: Sequence[Bundle]) -> Block:
        if not (block.falls and (onward := jump_to(following := routine.blocks[index + 1].label))):
            raise refusal
        return Block(label, (*packets, (replace(onward, at=branch.at),)), targets=(following,), falls=False)

    copies = (tuple(replace(op) for op in packet) for packet in slots)
    taken = [_always_taken(block, f"{skip}_taken", (*copies, (replace(certain, at=branch.at),)))]
    taken += [rejoining(f"{skip}_back", ())] if block.call else []
    if test := jump_to(skip, opposite(machine, branch.jump.guard)):
        target, ways = skip, [*taken, Block(skip, slots)]
    elif test := jump_to(taken[0].label, branch.jump.guard):  # the condition has no opposite
        target, ways = taken[0].label, [rejoining(skip, slots), *taken]
    else:
        raise refusal
    packets = (
        tuple(branch.rewritten(test.form, test.args) if op is branch else op for op in packet)
        for packet in block.packets[: block.ending + 1]
    )
    head = replace(block.with_packets(packets), targets=(target,), footer=(), call=None, exit=None)
    parts = head, *(replace(way, locked=block.locked) for way in ways)
    return routine.with_blocks((*routine.blocks[:index], *parts, *routine.blocks[index + 1 :]))


def _always_taken(block: Block, label: str, packets: tuple[Bundle, ...]) -> Block:
    """One that ends as `block` does where its branch is taken."""
    port = block.exit
    if port and port.hint:
        port = replace(port, hint=replace(port.hint, kind="uexit"))
    ending = Block(label, packets, footer=block.footer, targets=block.targets, call=block.call, exit=port)
    return replace(ending, falls=bool(block.call))
