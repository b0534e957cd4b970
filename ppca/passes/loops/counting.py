"""Recognise counted loops, whatever closes them, and open them up for a pass to rebuild.

A counted loop has one latch, which is also its only way out. That ends in a controller's closer, or in a
branch on an induction variable. `count_loop` only looks; `open_loop` also makes a preheader and takes the
old set-up away, so that `ppca.passes.loops.controllers.install` can write a new one.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import takewhile

from isa.assembly.program import Align
from isa.forms import Op
from isa.machine import Controller, Machine, units_of
from isa.select.covering import Inexpressible
from isa.semantics import Const, Expr, Read, Symbolic, below, const, plus, units_read
from ppca.analysis.affine import affine
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop
from ppca.analysis.trips import Count, bound_trips, count_trips
from ppca.analysis.values import Values, has_one_entry, written_in
from ppca.ir.builder import Builder
from ppca.ir.editing import without
from ppca.ir.routine import Routine
from ppca.ir.symbols import symbols_of
from ppca.passes.loops.controllers import (
    controller_of,
    count_loaded,
    disturbs,
    find_set_up,
    own_units,
    private_liveness,
    straight_way,
)
from ppca.passes.loops.preheaders import with_preheader


@dataclass(frozen=True)
class CountedLoop:
    """The trees speak of the end of the preheader; or, until a hardware loop is open, of its set-up."""

    loop: Loop
    latch: int
    closing: Op
    count: Count
    controller: Controller | None = None
    set_up: tuple[tuple[int, Op], ...] = ()  # with their blocks, last first

    @property
    def constant(self) -> int | None:
        """How often the body runs, if that is always the same."""
        value, extra, exceptions, *_, step = self.count
        return max(1, value.value + extra) if isinstance(value, Const) and not (exceptions or step) else None

    def trips(self, less: int = 0) -> Expr:
        """Right where no exception holds. A controller that runs once for a count of 0 gives 0 here."""
        return plus(self.count.value, self.count.extra - less)

    def fewer_than(self, trips: int) -> Expr:
        """The test that the body runs fewer than `trips` times, for 2 or more."""
        return below(self.count.value, const(trips - self.count.extra, self.count.value.width))


def count_loop(
    routine: Routine, loop: Loop, machine: Machine, values: Values | None = None, roughly: bool = False
) -> CountedLoop | None:
    """`roughly` asks for a count with a step, which tells only the least number of trips."""
    latch = only_latch(routine, loop)
    if latch is None:
        return None
    values = values or Values(routine, machine)
    (closing,) = routine.blocks[latch].terminators
    if controller := controller_of(routine.blocks[latch], machine):
        return _hardware_loop(values, loop, latch, controller)
    counting = bound_trips if roughly else count_trips
    count = counting(values, loop, latch) if closing.jump and isinstance(closing.jump.target, Symbolic) else None
    return count and CountedLoop(loop, latch, closing, count)


def only_latch(routine: Routine, loop: Loop) -> int | None:
    latch, *others = (index for index in routine.predecessors[loop.header] if index in loop.blocks)
    block, body = routine.blocks[latch], [routine.blocks[index] for index in loop.blocks]
    closed = all(loop.blocks.issuperset(routine.successors[index]) for index in loop.blocks - {latch})
    simple = len(block.terminators) == 1 and not block.call and routine.successors[latch] == (loop.header, latch + 1)
    if others or not closed or not simple or latch + 1 in loop.blocks or not has_one_entry(routine, loop):
        return None
    return None if any(each.exit or each.frozen for each in body) else latch


def _hardware_loop(values: Values, loop: Loop, latch: int, controller: Controller) -> CountedLoop | None:
    routine = values.routine
    set_up = find_set_up(routine, loop, controller)
    if not set_up or any(disturbs(routine.blocks[index], controller) for index in loop.blocks):
        return None
    index, op = _counting(set_up, controller)
    count = count_loaded(op, controller)
    number = next(number for number, packet in enumerate(routine.blocks[index].packets) if op in packet)
    known = affine(count, values.before(index, number).state)
    count = const(known.constant, count.width) if known and not known.terms else count
    (closing,) = routine.blocks[latch].terminators
    extra = controller.extra_passes
    return CountedLoop(loop, latch, closing, Count(count, extra, may_wrap=bool(extra)), controller, tuple(set_up))


def _counting(set_up: Sequence[tuple[int, Op]], controller: Controller) -> tuple[int, Op]:
    return next((index, op) for index, op in set_up if controller.count.units[0] in op.written_units)


def open_loop(routine: Routine, counted: CountedLoop, machine: Machine) -> tuple[Routine, CountedLoop] | None:
    """Make the block before the header a preheader, with no jump, call or set-up. The closing stays.

    None if there can be no preheader, or if something else needs what the set-up writes.
    """
    if counted.controller:
        bare = _without_set_up(routine, counted, counted.controller, machine)
        if bare is None:
            return None
        routine, counted = bare
    aligned = any(isinstance(statement, Align) for statement in routine.blocks[counted.loop.header].header)
    opened = with_preheader(routine, counted.loop)
    if opened is None or (aligned and any(controller.end for controller in machine.controllers)):
        return None
    routine, loop = opened
    latch = counted.latch + (loop != counted.loop and counted.latch >= counted.loop.header)
    return routine, replace(counted, loop=loop, latch=latch, closing=routine.blocks[latch].terminators[0])


def _without_set_up(
    routine: Routine, counted: CountedLoop, controller: Controller, machine: Machine
) -> tuple[Routine, CountedLoop] | None:
    blocks, count = list(routine.blocks), counted.count.value
    index, op = _counting(counted.set_up, controller)
    if not _survives(routine, counted.loop, index, op, count):
        number = next(number for number, packet in enumerate(blocks[index].packets) if op in packet)
        live = Liveness(routine).forwards(index)[number]
        builder = Builder(routine, machine, live[0].live_before(live[1]), op.at)
        try:
            count = Read(builder.hold(count))
        except Inexpressible:
            return None
        packets = blocks[index].packets
        blocks[index] = blocks[index].with_packets((*packets[:number], *builder.take(), *packets[number:]))
    for index, op in counted.set_up:
        blocks[index] = without(blocks[index], [op])
    named = {name for block in blocks for op in block.ops for name in symbols_of(op)}
    latch = blocks[counted.latch]
    blocks[counted.latch] = replace(latch, end_labels=tuple(name for name in latch.end_labels if name in named))
    bare = routine.with_blocks(blocks)
    if _is_shared(bare, counted, controller) or blocks[counted.latch].end_labels:
        return None
    return bare, replace(counted, count=counted.count._replace(value=count), set_up=())


def _survives(routine: Routine, loop: Loop, index: int, set_up: Op, count: Expr) -> bool:
    """Are the registers that a set-up takes its count from unchanged when the loop starts?"""
    block = routine.blocks[index]
    number = next(number for number, packet in enumerate(block.packets) if set_up in packet)
    changed = written_in(block.with_packets(block.packets[number:]))
    between = takewhile(index.__ne__, straight_way(routine, loop))
    return units_read(count).isdisjoint(changed.union(*(written_in(routine.blocks[each]) for each in between)))


def _is_shared(bare: Routine, counted: CountedLoop, controller: Controller) -> bool:
    """Does anything but this loop see what its set-up wrote? `bare` has lost that set-up."""
    blocks = list(bare.blocks)
    blocks[counted.latch] = without(blocks[counted.latch], [counted.closing])
    liveness = private_liveness(bare.with_blocks(blocks), controller)
    places = [counted.loop.header, *(index for index, _ in counted.set_up)]
    written = own_units(controller) | units_of(controller.cleared)
    return any(written & (liveness.live_in[i] | liveness.live_out[i]) for i in places)
