"""Give short inner counts a loop of their own, in a nest whose outer loop doubles or halves the count.

    for each stage:                        for each stage:
        for each group:           ->           if length is 2:  for each group: two butterflies
            `length` butterflies               else:            the loops as they were

Every stage does the same work, so the short counts matter as much as the long, and no pipeline fills in two trips.
In a copy the inner loop is unrolled, and it is the middle one that the pipeliner then takes.
"""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import NamedTuple

from isa.assembly.program import Comment, Label
from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.select.expansions import SHIFTS
from isa.semantics import Apply, Const, Read, Write, const, equal, negate, units_read
from isa.values import Register
from ppca.analysis.affine import Affine
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, find_loops
from ppca.analysis.values import Values, written_in
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import appended
from ppca.ir.routine import Block, Routine
from ppca.passes.jumps import retargeted
from ppca.passes.loops.controllers import install
from ppca.passes.loops.counting import CountedLoop, count_loop, open_loop
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.loops.preheaders import with_preheader
from ppca.passes.unrolling.unrolling import short_loop, tidied, unrolled
from ppca.regalloc.assignment import fitted

POWERS = (1, 2, 4, 8, 16)
MOST_TRIPS = 4
MOST_OPERATIONS = 64  # in one copy
LONGER = (2, 2, 2, 2, 4, 4, 8, 16)  # the counts that are left, over the last with a copy: each as often as it occurs


class _Copy(NamedTuple):
    value: int
    trips: int
    constants: Mapping[Register, int]
    loop: Block


def unswitch_short_counts(routine: Routine, context: Context) -> Routine:
    def unswitch(routine: Routine, middle: Loop) -> Routine | None:
        inner = [loop for loop in find_loops(routine) if loop.blocks < middle.blocks]
        around = [loop for loop in find_loops(routine) if middle.blocks < loop.blocks]
        if len(inner) != 1 or len(inner[0].blocks) > 1 or not around:
            return None
        outer = min(around, key=lambda loop: len(loop.blocks))
        for register in _scaled(routine, outer, middle):
            with suppress(Inexpressible):
                if result := _unswitched(routine, (inner[0], middle, outer), register, context):
                    return result
        return None

    return rewrite_loops(routine, unswitch)


def _scaled(routine: Routine, outer: Loop, middle: Loop) -> Iterator[Register]:
    """What the outer loop doubles or halves, and the middle one only reads."""
    changed = frozenset[str]().union(*(written_in(routine.blocks[index]) for index in middle.blocks))
    for op in (op for index in sorted(outer.blocks - middle.blocks) for op in routine.blocks[index].ops):
        for effect in op.effects:
            match effect:
                case Write(Read(target), Apply(operator, (Read(source), amount))) if source.units == target.units:
                    shifts = operator in SHIFTS and isinstance(amount, Const)
                    doubles = operator == "add" and units_read(amount) == {*target.units}
                    if (shifts or doubles) and len(target.units) == 1 and changed.isdisjoint(target.units):
                        yield target


def _unswitched(routine: Routine, nest: tuple[Loop, Loop, Loop], scaled: Register, context: Context) -> Routine | None:
    machine, (inner, middle, outer) = context.machine, nest
    labels = [routine.blocks[loop.header].label for loop in nest]
    values = [value for value in POWERS if _may_occur(Values(routine, machine), outer, scaled, value)]
    counted = count_loop(routine, middle, machine)
    controller = counted and counted.controller
    opened = open_loop(routine, counted, machine) if counted and controller else with_preheader(routine, middle)
    if not opened or short_loop(routine, inner, machine, MOST_OPERATIONS):
        return None
    bare, start = opened[0], opened[0].position[labels[1]]
    end = start + len(middle.blocks)
    if Loop(start, frozenset(range(start, end))) not in find_loops(bare) or not Liveness(bare).live_in[start] >= {
        *scaled.units
    }:
        return None
    copies = [copy for value in values if (copy := _copy(bare, start, labels[0], scaled, value, machine))]
    if not copies:
        return None
    trips = opened[1].trips() if isinstance(opened[1], CountedLoop) else None
    builder = Builder(bare, machine, Liveness(bare).live_in[start] | Liveness(bare).live_in[end], bare.blocks[start].at)
    stem, after, locked = bare.fresh_label(labels[1]), bare.blocks[end].label, bare.blocks[start].locked
    way = [bare.blocks[start - 1]]

    def add(label: str, targets: tuple[str, ...] = (), falls: bool = True) -> None:
        way[-1] = replace(appended(way[-1], builder.take()), targets=targets, falls=falls)
        way.append(Block(label, (), locked=locked))

    def add_loop(body: list[Block]) -> None:
        body = install(builder, controller, trips, body) if controller and trips else body
        way[-1] = appended(way[-1], builder.take())
        way.extend(body)

    for value, _, constants, loop in copies:
        label, other = f"{stem}_{value}", f"{stem}_not{value}"
        builder.branch(negate(equal(Read(scaled), const(value, scaled.width))), other)
        add(f"{label}_start", (other,))
        for register, known in constants.items():
            builder.assign(register, const(known, register.width))
        add_loop([_relabelled(loop, label)])
        way.append(Block(f"{label}_done", (), locked=locked))
        builder.jump(after)
        add(other, (after,), falls=False)
    usual = tuple(copies[-1].trips * each for each in LONGER)
    add_loop([replace(each, usual_trips=usual) if each.label == labels[0] else each for each in bare.blocks[start:end]])
    result = bare.with_blocks((*bare.blocks[: start - 1], *way, *bare.blocks[end:]))
    result = tidied(routine, result, [f"{stem}_{each.value}" for each in copies], context)
    return fitted(result, machine)


def _may_occur(values: Values, outer: Loop, scaled: Register, value: int) -> bool:
    """Unless it is not the first value, and the loop ends when it comes."""
    (unit,), number = scaled.units, Affine(constant=value)
    if values.arriving(outer).get(unit) == number:
        return True
    for latch in (index for index in values.routine.predecessors[outer.header] if index in outer.blocks):
        coming = values.leaving[latch][unit]
        for stay in values.readings(latch) if values.routine.successors[latch][0] == outer.header else ():
            left, right = (number if side == coming else side for side in (stay.left, stay.right))
            if stay._replace(left=left, right=right).verdict(values.word) is False:
                return False
    return True


def _copy(routine: Routine, start: int, inner: str, scaled: Register, value: int, machine: Machine) -> _Copy | None:
    """The loop at `start` as one block, where `scaled` has `value`."""
    leaving, live = Values(routine, machine).leaving[start - 1], Liveness(routine).live_in[start]
    whole = leaving.get(scaled.units[0], Affine.unknown(scaled.units[0]))
    constants = {scaled: value}
    for register in routine.registers if len(whole.terms) == 1 else ():
        held = leaving.get(register.units[0]) if len(register.units) == 1 and register.units[0] in live else None
        factor = held and next((n for n in (*POWERS, *(-n for n in POWERS)) if not held.plus(whole, -n).terms), None)
        if held and factor and register.units != scaled.units:
            constants[register] = held.plus(whole, -factor).constant + factor * value
    builder = Builder(routine, machine, live)
    for register, known in constants.items():
        builder.assign(register, const(known, register.width))
    trial = routine.with_block(start - 1, appended(routine.blocks[start - 1], builder.take()))
    index = trial.position[inner]
    counted = short_loop(trial, Loop(index, frozenset({index})), machine, MOST_OPERATIONS)
    flat = unrolled(trial, counted, machine) if counted and (counted.constant or 0) <= MOST_TRIPS else None
    if not (counted and flat and flat[1] == routine.blocks[start].label):
        return None
    loop = flat[0].blocks[flat[0].position[flat[1]]]
    plain = all(isinstance(each, Label | Comment) for each in loop.header) and not loop.end_labels
    return _Copy(value, counted.constant or 0, constants, loop) if plain and loop.targets == (loop.label,) else None


def _relabelled(loop: Block, label: str) -> Block:
    copied = loop.map_ops(lambda op: replace(op, comments=()))
    turned = (
        replace(copied, targets=(label,))
        if copied.terminators[0].form.settings.closer
        else retargeted(copied, loop, label)
    )
    if turned is None:
        raise Inexpressible
    return replace(turned, label=label, header=(), footer=(), trip=None, version=True)
