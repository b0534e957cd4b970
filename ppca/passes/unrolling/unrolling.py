"""Unroll loops of a few constant trips completely, innermost first, so that the loop round them can be pipelined."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from isa.assembly.program import Comment, Hint, Label
from isa.forms import Op
from isa.machine import Machine
from isa.select.covering import Inexpressible
from ppca.analysis.aliasing import without_passing_promises
from ppca.analysis.effects import moves_with_its_packet, work_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, loop_depths
from ppca.analysis.values import Values
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import has_plain_jump, joined, may_merge, runs_on, without
from ppca.ir.routine import Block, Routine
from ppca.passes.dead_code import sweep
from ppca.passes.if_conversion.conversion import convert_whole_loop
from ppca.passes.loops.costs import trip_cycles
from ppca.passes.loops.counting import CountedLoop, count_loop, open_loop
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.pipelining.bodies import replicated
from ppca.passes.unrolling.folding import folded
from ppca.regalloc.assignment import fitted
from ppca.regalloc.webs import split_live_ranges
from ppca.schedule.list.estimate import estimate

MOST_TRIPS = 16
MOST_OPERATIONS = 128  # of all trips together
SET_UP_CYCLES = 2


def unroll_loops(routine: Routine, context: Context) -> Routine:
    machine = context.machine

    def unroll(current: Routine, loop: Loop) -> Routine | None:
        label = current.blocks[loop.header].label
        # A loop whose inner ones are gone may now be converted whole.
        freed = (
            len(loop.blocks) > 1 and current.unrolled != routine.unrolled and convert_whole_loop(current, loop, context)
        )
        if freed:
            current, loop = freed, Loop(freed.position[label], frozenset({freed.position[label]}))
        counted = short_loop(current, loop, machine, MOST_OPERATIONS)
        flat = counted and unrolled(current, counted, machine)
        if not (counted and flat):
            return freed or None
        rest = estimate(current.blocks[loop.header].packets, Liveness(current).after_packets(loop.header), context)
        looping = (counted.constant or 0) * trip_cycles(current, loop, context) + rest + SET_UP_CYCLES
        merged = [block for block in current.blocks if block.label not in flat[0].position or block.label == flat[1]]
        looping += sum(_cycles(current, each, context) for each in merged if each.label != label)
        result = tidied(current, flat[0], [flat[1]], context)
        if _cycles(result, result.blocks[result.position[flat[1]]], context) > looping:
            return freed or None
        return (
            fitted(replace(result, unrolled=(*result.unrolled, label.partition("_ppca")[0])), machine) or freed or None
        )

    return rewrite_loops(routine, unroll)


def short_loop(routine: Routine, loop: Loop, machine: Machine, room: int) -> CountedLoop | None:
    """If all of its trips together have no more than `room` operations."""
    block = routine.blocks[loop.header]
    if (
        len(loop.blocks) > 1
        or block.call
        or block.marked
        or block.version
        or not all(map(_may_repeat, work := work_of(block, machine)))
    ):
        return None
    if not all(
        isinstance(each, Label | Comment) or (isinstance(each, Hint) and each.kind == "trip") for each in block.header
    ):
        return None
    counted = count_loop(routine, loop, machine)
    trips = counted and counted.constant
    return counted if trips and trips <= MOST_TRIPS and trips * len(work) <= room else None


def unrolled(routine: Routine, counted: CountedLoop, machine: Machine) -> tuple[Routine, str] | None:
    """With the label of the block that now holds the trips, and what came just before and after them."""
    if not (opened := open_loop(routine, counted, machine)):
        return None
    routine, counted = opened
    index, loop = counted.latch, routine.blocks[counted.latch]
    idle = [op for op in loop.ops if op.ends_block or op.form is machine.packing.nop.form]
    body = without_passing_promises(without(loop, idle), loop_depths(routine)[index])
    header, footer = (tuple(each for each in part if not isinstance(each, Hint)) for part in (body.header, body.footer))
    packets = replicated(body.packets, counted.constant or 0)
    flat = replace(body.with_packets(packets), header=header, footer=footer, targets=(), trip=None)
    routine = _without_first_test(routine.with_block(index, flat), index, machine)
    first = last = index
    while first and runs_on(routine.blocks[first - 1]) and _merges(routine, first):
        first -= 1
    while runs_on(routine.blocks[last]) and _merges(routine, last + 1):
        last += 1
    merged = joined(routine.blocks[first : last + 1])
    return routine.with_blocks((*routine.blocks[:first], merged, *routine.blocks[last + 1 :])), merged.label


def tidied(before: Routine, routine: Routine, labels: Sequence[str], context: Context) -> Routine:
    """Give each trip its own variables, and fold the blocks with `labels` where that makes them no longer."""
    machine = context.machine
    routine = split_live_ranges(sweep(before, routine, machine), context)
    for index in (routine.position[label] for label in labels):
        entering = Values(routine, machine).entering.get(index, {})
        constants = {unit: value.constant for unit, value in entering.items() if not value.terms}
        with suppress(Inexpressible):
            block = folded(Liveness(routine), index, constants, Builder(routine, machine, machine.flags))
            trial = split_live_ranges(sweep(routine, routine.with_block(index, block), machine), context)
            cost, old = (
                (_cycles(each, each.blocks[index], context), len([*each.blocks[index].ops]))
                for each in (trial, routine)
            )
            routine = trial if (cost <= old or cost[1] < old[1]) and fitted(trial, machine) else routine
    return routine


def _cycles(routine: Routine, block: Block, context: Context) -> int:
    return estimate(block.packets, Liveness(routine).after_packets(routine.position[block.label]), context)


def _may_repeat(op: Op) -> bool:
    return moves_with_its_packet(op) and not op.form.settings.defines


def _merges(routine: Routine, index: int) -> bool:
    earlier, block = routine.blocks[index - 1 : index + 1]
    return (
        not (earlier.frozen or earlier.marked or block.marked)
        and block.adjoins
        and may_merge(routine, index, [index - 1])
    )


def _without_first_test(routine: Routine, index: int, machine: Machine) -> Routine:
    """A loop that tested at its top is skipped by a branch, which its constant count never takes."""
    guard = next((n for n in reversed(range(index)) if not runs_on(routine.blocks[n])), None)
    if guard is None or not has_plain_jump(block := routine.blocks[guard]):
        return routine
    if routine.successors[guard] != (index + 1, guard + 1):
        return routine
    if not any(reading.verdict(machine.word) is False for reading in Values(routine, machine).readings(guard)):
        return routine
    footer = tuple(each for each in block.footer if not isinstance(each, Hint))
    return routine.with_block(guard, replace(without(replace(block, footer=footer), block.terminators), targets=()))
