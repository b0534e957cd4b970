"""Let a controller close each counted loop that ends in a branch, the innermost loops first.

The count is worked out before the loop. Where its formula has exceptions, a cold copy of the old loop takes
them. The counter goes unless something else needs it, or the flags that it sets.
"""

from dataclasses import replace
from itertools import takewhile

from isa.machine import Controller, Machine
from isa.select.covering import Inexpressible
from isa.semantics import TRUE, Expr, Read, Write, const, equal, plus
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import appended, without
from ppca.ir.lifting.markers import describes_frame
from ppca.ir.routine import Block, Routine
from ppca.passes.dead_code import sweep
from ppca.passes.jumps import retargeted
from ppca.passes.loops.controllers import controller_of, free_controllers, install
from ppca.passes.loops.counting import CountedLoop, count_loop, only_latch, open_loop
from ppca.passes.loops.nests import rewrite_loops
from ppca.regalloc.assignment import fits
from ppca.schedule.list.estimate import estimate

USUAL_TRIPS = 16


def use_hardware_loops(routine: Routine, context: Context) -> Routine:
    machine = context.machine

    def convert(routine: Routine, loop: Loop) -> Routine | None:
        body = [routine.blocks[index] for index in loop.blocks]
        latch = only_latch(routine, loop)
        if latch is None or any(block.call for block in body) or controller_of(routine.blocks[latch], machine):
            return None
        counted = count_loop(routine, loop, machine)
        controller = next(free_controllers(routine, loop, machine), None) if counted else None
        opened = open_loop(routine, counted, machine) if counted and controller else None
        try:
            return _if_it_wins(*opened, controller, context) if controller and opened else None
        except Inexpressible:
            return None

    return rewrite_loops(routine, convert) if machine.controllers else routine


def _if_it_wins(routine: Routine, counted: CountedLoop, controller: Controller, context: Context) -> Routine | None:
    converted = sweep(routine, _convert(routine, counted, controller, context.machine), context.machine)
    header, latch = routine.blocks[counted.loop.header], routine.blocks[counted.latch]
    added = converted.position[header.label] - counted.loop.header

    def cycles(each: Routine, *indices: int) -> int:
        liveness = Liveness(each)
        return sum(estimate(each.blocks[i].packets, liveness.after_packets(i), context) for i in indices)

    preheader = counted.loop.header - 1
    cost = cycles(converted, *range(preheader, preheader + added + 1)) - cycles(routine, preheader)
    gain: float = cycles(routine, counted.latch) - cycles(converted, converted.position[latch.label])
    if gain == 0 and len(counted.loop.blocks) == 1:
        gain = 0.5  # the pipeliner has fewer operations to place
    trips = counted.constant or (header.trip and header.trip.most) or USUAL_TRIPS
    return converted if gain * trips > max(cost, 0) and fits(converted, context.machine) else None


def _convert(routine: Routine, counted: CountedLoop, controller: Controller, machine: Machine) -> Routine:
    blocks, liveness, first = list(routine.blocks), Liveness(routine), counted.loop.header
    builder = Builder(routine, machine, liveness.live_in[first], counted.closing.at)
    cold = routine.fresh_label(f"{blocks[first].label}_plain")
    tests = _exceptions(counted, controller)
    way_in = [blocks[first - 1]]
    for number, test in enumerate(tests):
        builder.branch(test, cold)
        way_in[-1] = replace(appended(way_in[-1], builder.take()), targets=(cold,))
        way_in.append(Block(f"{cold}_not{number}", (), locked=blocks[first].locked))
    if tests:
        _add_cold_copy(blocks, counted, cold, Builder(routine, machine, liveness.live_in[counted.latch + 1]))
    passes = counted.trips() if tests else _clamped(counted, controller, builder)
    latch = routine.blocks[counted.latch]
    ends = [routine.blocks[first]] * (first != counted.latch) + [without(latch, [counted.closing])]
    closed = {block.label: block for block in install(builder, controller, passes, ends)}
    way_in[-1] = appended(way_in[-1], builder.take())
    blocks[first - 1 : first] = way_in
    return routine.with_blocks(closed.get(block.label, block) for block in blocks)


def _exceptions(counted: CountedLoop, controller: Controller) -> list[Expr]:
    """The tests under which the controller cannot take the loop."""
    count = counted.count
    if count.may_wrap and not controller.extra_passes:
        return [*count.exceptions, equal(counted.trips(), const(0, count.value.width))]
    return [] if count.once else list(count.exceptions)


def _clamped(counted: CountedLoop, controller: Controller, builder: Builder) -> Expr:
    """The passes, made 1 where the counter starts beyond its limit."""
    if not counted.count.exceptions:
        return counted.trips()
    extra = controller.extra_passes
    held = Read(builder.hold(counted.trips(extra)))
    builder.when(counted.count.exceptions[0], Write(held, const(1 - extra, held.width)))
    return plus(held, extra)


def _add_cold_copy(blocks: list[Block], counted: CountedLoop, label: str, builder: Builder) -> None:
    """It goes after the next jump that never falls through, and jumps back to what follows the loop."""
    body = blocks[counted.latch]
    copied = tuple(tuple(replace(op, comments=()) for op in packet) for packet in body.packets)
    loop = retargeted(Block(label, copied, targets=body.targets, locked=body.locked, cold=True), body, label)
    nearby = takewhile(lambda index: _is_alike(blocks[index]), range(counted.latch + 1, len(blocks)))
    gaps = (index for index in nearby if _always_jumps(blocks[index]))
    gap = next(gaps, None)
    if len(counted.loop.blocks) > 1 or loop is None or gap is None:
        raise Inexpressible
    after = blocks[counted.latch + 1].label
    builder.jump(after)
    back = Block(f"{label}_done", builder.take(), targets=(after,), falls=False, locked=body.locked, cold=True)
    blocks[gap + 1 : gap + 1] = [loop, back]


def _is_alike(block: Block) -> bool:
    """Is it in the section of the block before, with the same frame and landing pad?"""
    return block.adjoins and not block.marked and not any(map(describes_frame, block.header))


def _always_jumps(block: Block) -> bool:
    """A call to a subroutine is a jump too, but control comes back to what follows it."""
    jumps = any(op.jump and op.jump.guard == TRUE and not op.form.settings.call for op in block.terminators)
    return jumps and not (block.falls or block.call or block.frozen)
