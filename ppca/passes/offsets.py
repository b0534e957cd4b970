"""Step a pointer once for a run of accesses, and rewrite their offsets to suit.

A run is a stretch of a block in which a pointer is only stepped by constants and used as a base. Stepping it
at the run's start or end frees the accesses from waiting for each other, and an access that takes the step
saves an operation. Each style is tried on all of a block's runs, and kept if the block gets shorter, or
loses an operation at no cost.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import plainest, select
from isa.semantics import Apply, Const, Effect, Read, Write, plus, walk
from isa.values import Register, Units
from ppca.analysis.effects import in_place_of, is_movable
from ppca.analysis.liveness import Liveness
from ppca.analysis.pointers import accessing, pointer_use, steps
from ppca.ir.context import Context
from ppca.ir.editing import without
from ppca.ir.routine import Block, Routine
from ppca.regalloc.assignment import fits
from ppca.regalloc.coalescing import merge_units, rename_if_possible
from ppca.regalloc.interference import find_conflicts, unit_classes
from ppca.regalloc.webs import split_live_ranges
from ppca.schedule.list.estimate import estimate

LARGEST_BLOCK = 120


class Use(NamedTuple):
    op: Op
    packet: int
    offset: int | None  # of its access; in a run, from where the pointer started
    step: int
    dead: Units  # flags


Run = Sequence[Use]
Changes = dict[Op, tuple[Op, ...]]
Style = Callable[[Block, Register, Run, Machine], Changes | None]


def rewrite_offsets(routine: Routine, context: Context) -> Routine:
    """The blocks are rewritten with each pointer in one variable, which is split again afterwards."""
    tied = best = _tie_steps(routine, context.machine)
    before, liveness = Liveness(routine), Liveness(tied)
    for index, block in enumerate(routine.blocks):
        if block.frozen or block.cold or len(block.packets) > LARGEST_BLOCK:
            continue
        forms = _forms(liveness, index, context.machine)
        costs = [_cost(form, liveness.after_packets(index), context) for form in forms]
        if forms and min(costs) < _cost(block, before.after_packets(index), context):
            form = forms[costs.index(min(costs))]
            best = best.with_blocks((*best.blocks[:index], form, *best.blocks[index + 1 :]))
    if best is tied:
        return routine
    best = split_live_ranges(best, context)
    return best if fits(best, context.machine) else routine


def _cost(block: Block, live_out: Units, context: Context) -> tuple[int, int]:
    return estimate(block.packets, live_out, context), sum(map(len, block.packets))


def _tie_steps(routine: Routine, machine: Machine) -> Routine:
    """Give `q` and `p` one name in `q = p + 4`, where one of them is a base and they do not conflict."""
    addresses = walk(*(access.address for op in routine.ops for access in op.memory))
    bases = {node.register.units for node in addresses if isinstance(node, Read)}
    ties = []
    for op in routine.ops if routine.symbolic else ():
        for effect in op.effects:
            match effect:
                case Write(Read(to), Apply("add" | "sub", (Read(source), Const()))):
                    alike = to.virtual and source.virtual and to.kind == source.kind and to != source
                    if alike and len(to.units) == 1 and bases & {to.units, source.units}:
                        ties.append((to.units[0], source.units[0]))
    if not ties:
        return routine
    conflicts, _ = find_conflicts(Liveness(routine), unit_classes(routine, machine))
    return rename_if_possible(machine, routine, merge_units(ties, conflicts)) or routine


def with_steps_merged(liveness: Liveness, index: int, machine: Machine) -> Block:
    """Of the operations in a run that do nothing but step, only the last is left. A counter has runs too."""
    block = liveness.routine.blocks[index]
    return _restyled(block, _all_runs(liveness, index, machine), _merged, machine) or block


def _forms(liveness: Liveness, index: int, machine: Machine) -> list[Block]:
    block, runs = liveness.routine.blocks[index], _all_runs(liveness, index, machine)
    runs = [(pointer, run) for pointer, run in runs if any(use.offset is not None for use in run)]
    forms = (_restyled(block, runs, style, machine) for style in (_folded, _stepped_last, _stepped_first))
    distinct: dict[object, Block] = {}
    for form in filter(None, forms):
        distinct.setdefault(tuple(tuple((op.form, op.args) for op in packet) for packet in form.packets), form)
    return list(distinct.values())


def _all_runs(liveness: Liveness, index: int, machine: Machine) -> list[tuple[Register, Run]]:
    stepping = ((op, steps(op)) for op in liveness.routine.blocks[index].ops)
    stepped = (a.register for op, moved in stepping for a in op.writes if any(map(moved.get, a.register.units)))
    pointers = dict.fromkeys(stepped)
    return [
        (pointer, run)
        for pointer in pointers
        if pointer.kind and len(pointer.units) == 1
        for run in _runs(liveness, index, pointer, machine)
    ]


def _restyled(block: Block, runs: Iterable[tuple[Register, Run]], style: Style, machine: Machine) -> Block | None:
    changes: Changes = {}
    for pointer, run in runs:
        if changes.keys().isdisjoint(use.op for use in run):
            changes |= style(block, pointer, run, machine) or {}
    return _changed(block, changes) if changes else None


def _changed(block: Block, changes: Changes) -> Block:
    packets = (tuple(new for op in p for new in changes.get(op) or (op,)) for p in block.packets)
    return without(block.with_packets(packets), [op for op, new in changes.items() if not new])


def _use(op: Op, number: int, pointer: Register, live: Units, machine: Machine) -> Use | None:
    use, dead = pointer_use(op, pointer) if is_movable(op) else None, machine.flags - live
    if use and (op.memory or (use.step and op.written_units - dead == {*pointer.units})):
        return Use(op, number, *use, dead)
    return None


def _runs(liveness: Liveness, index: int, pointer: Register, machine: Machine) -> Iterator[Run]:
    packets = []
    for number, (step, live) in enumerate(liveness.forwards(index)):
        touching = (op for op in step.ops if pointer.units[0] in op.read_units | op.written_units)
        found = [_use(op, number, pointer, live | (step.writes - op.written_units), machine) for op in touching]
        uses = [use for use in found if use]
        if found:
            packets.append(uses if len(uses) == len(found) and sum(bool(u.step) for u in uses) < 2 else [])
    for _, stretch in groupby(packets, key=bool):
        run, moved = [], 0
        for uses in stretch:
            run += [use if use.offset is None else use._replace(offset=use.offset + moved) for use in uses]
            moved += sum(use.step for use in uses)
        if len(run) > 1 and any(use.step for use in run):
            yield run


def _carried_by(carrier: Use, pointer: Register, run: Run, machine: Machine) -> Changes | None:
    """The run with all its stepping done by one of its operations."""
    base, total = Read(pointer), sum(use.step for use in run)
    changes: Changes = {}
    for use in run:
        effects: list[Effect] = [Write(base, plus(base, total))] * (use is carrier and total != 0)
        if use.offset is not None:
            effects += accessing(use.op, pointer, plus(base, use.offset - total * (use.packet > carrier.packet)))
        new = in_place_of(use.op, select(machine, effects, use.dead)) if effects else None
        if effects and (new is None or machine.packing.size([new]) > machine.packing.size([use.op])):
            return None
        changes[use.op] = (new,) if new else ()
    return changes


def _first_possible(carriers: Iterable[Use], pointer: Register, run: Run, machine: Machine) -> Changes | None:
    return next(filter(None, (_carried_by(carrier, pointer, run, machine) for carrier in carriers)), None)


def _folded(block: Block, pointer: Register, run: Run, machine: Machine) -> Changes | None:
    """An access at either end of the whole step takes it."""
    ends = (0, sum(use.step for use in run))
    return _first_possible((use for use in reversed(run) if use.offset in ends), pointer, run, machine)


def _merged(block: Block, pointer: Register, run: Run, machine: Machine) -> Changes | None:
    bare = [use for use in run if use.offset is None]
    return _first_possible((bare[-1], bare[0]), pointer, run, machine) if len(bare) > 1 else None


def _stepped_first(block: Block, pointer: Register, run: Run, machine: Machine) -> Changes | None:
    return _carried_by(run[0], pointer, run, machine) or _beside(run[0], block, pointer, run, machine)


def _stepped_last(block: Block, pointer: Register, run: Run, machine: Machine) -> Changes | None:
    return _carried_by(run[-1], pointer, run, machine) or _beside(run[-1], block, pointer, run, machine)


def _beside(use: Use, block: Block, pointer: Register, run: Run, machine: Machine) -> Changes | None:
    """An operation of its own does the stepping, in the packet of `use`."""
    changes = _carried_by(use._replace(), pointer, run, machine)  # a stranger to the run, so none of it steps
    if changes is None:
        return None
    base, total = Read(pointer), sum(each.step for each in run)
    packet = [new for op in block.packets[use.packet] for new in changes.get(op, (op,))]
    forms = select(machine, [Write(base, plus(base, total))], use.dead - use.op.written_units)
    step = plainest(each for each in forms if not machine.packing.fault([each, *packet]))
    return changes | {use.op: (*changes[use.op], replace(step, at=use.op.at))} if step else None
