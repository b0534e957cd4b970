"""Give a set-up of its own to a hardware loop that was set up once, register by register, before its whole nest.

Such a loop counts on its controller to reload the count whenever it runs out, and often shares its first packet
with the loop round it. A loop that is pipelined needs a prologue, and another count, on every entry.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import NamedTuple

from isa.assembly.program import Hint
from isa.forms import Op
from isa.machine import Controller, Machine, units_of
from isa.select.covering import Inexpressible
from isa.semantics import FALSE, TRUE, Const, Expr, Read, Write, const, plus, substitute
from ppca.analysis.aliasing import without_passing_promises
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, find_loops, loop_depths
from ppca.ir.builder import Builder
from ppca.ir.editing import without
from ppca.ir.routine import Block, Routine
from ppca.ir.symbols import symbols_of
from ppca.passes.loops.controllers import (
    controller_of,
    count_loaded,
    install,
    measured_set_ups,
    own_units,
    straight_way,
)


class _SetUp(NamedTuple):
    block: int
    ops: list[Op]  # that write the controller's own registers
    counting: Op
    enabling: Op
    disabled: Const  # what that must write instead, until the new set-up enables the loop


def with_own_set_up(routine: Routine, index: int, machine: Machine) -> Routine | None:
    """The loop that is block `index` becomes the next block, behind a preheader that takes over its label."""
    block = routine.blocks[index]
    controller = controller_of(block, machine)
    if not controller or block.targets != (block.label,) or block.entry or block.marked:
        return None
    nest = max((loop for loop in find_loops(routine) if index in loop.blocks), key=lambda loop: len(loop.blocks))
    if not (set_up := _find(routine, nest, controller, machine)):
        return None
    first, liveness = routine.blocks[set_up.block], Liveness(routine)
    live = liveness.live_in[set_up.block].union(*(after for _, after in liveness.forwards(set_up.block)))
    builder = Builder(routine, machine, live | liveness.live_in[index], set_up.counting.at)
    count, packets = count_loaded(set_up.counting, controller), []
    promises = tuple(each for each in block.header if isinstance(each, Hint) and each.kind == "trip")
    # Where the two loops were one, a promise for one trip would now be taken for all those of the inner.
    body = without_passing_promises(block, loop_depths(routine)[index])
    body = replace(body, label=routine.fresh_label(block.label), header=promises, end_labels=(), adjoins=True)
    try:
        for packet in first.packets:
            if set_up.counting in packet and not isinstance(count, Const):
                count = Read(builder.hold(count))
            if set_up.enabling in packet:
                builder.assign(set_up.enabling.writes[0].register, set_up.disabled)
            packets += [*builder.take(), packet]
        loop = install(builder, controller, plus(count, controller.extra_passes), [body])
    except Inexpressible:
        return None
    header = tuple(each for each in block.header if each not in promises)
    blocks = list(routine.blocks)
    blocks[set_up.block] = without(first.with_packets(packets), [*set_up.ops, set_up.enabling])
    preheader = Block(block.label, builder.take(), header, locked=block.locked, adjoins=block.adjoins)
    blocks[index : index + 1] = [preheader, *loop]
    result = routine.with_blocks(blocks)
    return None if any(name in block.end_labels for op in result.ops for name in symbols_of(op)) else result


def _find(routine: Routine, nest: Loop, controller: Controller, machine: Machine) -> _SetUp | None:
    """It must stand just before the nest, and nothing else in the routine may touch what it writes."""
    first, own = next(straight_way(routine, nest), None), own_units(controller)
    usual = measured_set_ups(machine, controller).get(False)
    if first is None or not usual or any(routine.blocks[each].call for each in (first, *nest.blocks)):
        return None
    block, starts = routine.blocks[first], units_of([each.start for each in machine.controllers])
    ops = [op for op in block.ops if own & op.written_units and not op.form.settings.closer]
    written = [unit for op in ops for unit in op.written_units]
    shared = usual.written_units.difference(written)  # what enables it
    enabling = [op for op in block.ops if op.written_units == shared]
    if block.frozen or block.terminators or len(enabling) != 1 or sorted(written) != sorted({*written, *own}):
        return None
    if not all(isinstance(e, Write) and e.guard == TRUE and not op.memory for op in ops for e in op.effects):
        return None
    for op in (op for op in routine.ops if op not in (*ops, *enabling) and not op.form.settings.closer):
        touched = op.read_units | op.written_units
        if not touched.isdisjoint(written) or (touched & shared and not op.written_units & starts):
            return None
    ends = (other for other in routine.blocks if any(op.form is controller.closer.form for op in other.ops))
    if len(list(ends)) > 1 or any(each.exit and each.exit.units & {*written, *shared} for each in routine.blocks):
        return None
    counting = next(op for op in ops if controller.count.units[0] in op.written_units)
    match enabling[0].effects:
        case [Write(Read() as switch, Const() as setting, guard)] if guard == TRUE:
            disabled = _disabled(usual, switch, setting)
            if disabled and _reloads(counting, controller, {switch: setting}, machine):
                return _SetUp(first, ops, counting, enabling[0], disabled)
    return None


def _disabled(usual: Op, switch: Read, setting: Const) -> Const | None:
    """`setting` without the field that the `usual` set-up writes. None if that would write it otherwise."""
    value = next(effect.value for effect in usual.effects if isinstance(effect, Write) and effect.target == switch)
    zeros, ones = (substitute(value, {switch: const(each, switch.width)}) for each in (0, -1))
    if not (isinstance(zeros, Const) and isinstance(ones, Const)) or substitute(value, {switch: setting}) != setting:
        return None
    return const(setting.value & (zeros.value ^ ones.value), switch.width)


def _reloads(counting: Op, controller: Controller, known: Mapping[Expr, Expr], machine: Machine) -> bool:
    """Whether only this controller steps the count, and starts it again with the value that it had at first."""
    count = Read(controller.count)
    steps = [
        (each, substitute(effect.value, {**known, count: const(0, count.width)}))
        for each in machine.controllers
        for effect in each.closer.effects
        if isinstance(effect, Write) and effect.target == count and substitute(effect.guard, known) != FALSE
    ]
    first = count_loaded(counting, controller)
    copies = [e.target for e in counting.effects if isinstance(e, Write) and e.value == first and e.target != count]
    return any(steps == [(controller, each)] for each in copies)
