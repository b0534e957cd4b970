"""Unroll and jam: run several trips of an outer loop at once, in the lanes of the loop within it.

    guard:   too few trips?  go to `rest`
    jammed:  what comes before the inner loop, once for each lane
             the inner loop, packed
             what comes after it, once for each lane
             nothing left over?  go to `after`
    rest:    the source's nest, for the trips that are left

It suits a filter or a matrix product: the inner loop only loads, and the outer loop moves its pointers by a few bytes.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product

from isa.select.expansions import of
from isa.semantics import FALSE, TRUE, Read, below, const, equal, plus, units_read
from isa.values import NOTHING, Register, Unit, Units
from ppca.analysis.affine import Affine, Definition, are_apart
from ppca.analysis.aliasing import without_passing_promises
from ppca.analysis.effects import moves_with_its_packet
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, find_loops, loop_depths
from ppca.analysis.magnitudes import known_at
from ppca.analysis.values import Values
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import runs_on, without
from ppca.ir.routine import Block, Bundle, Packing, Routine
from ppca.passes.loops.costs import trip_cycles
from ppca.passes.loops.counting import CountedLoop, count_loop, open_loop
from ppca.passes.loops.ways import Way, without_promises
from ppca.passes.pipelining.bodies import stepping_once
from ppca.passes.pipelining.obstacles import Obstacle, opened
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.vectorizing.assembling import Assembler
from ppca.passes.vectorizing.loops import finished, misalignments, surroundings, write_loop
from ppca.passes.vectorizing.planning import Plan, Planner

LARGEST_ENDS = 24  # packets before and after the inner loop, which are copied for each lane
MOST_LANES = 8


def jammed(routine: Routine, inner: Loop, context: Context) -> Routine | None:
    """None where the nest does not suit it."""
    machine, label = context.machine, routine.blocks[inner.header].label
    around = sorted(
        (each for each in find_loops(routine) if inner.blocks < each.blocks), key=lambda each: len(each.blocks)
    )
    if not around or len(inner.blocks) > 1 or any(op.form.settings.store for op in routine.blocks[inner.header].ops):
        return None
    counted = count_loop(routine, around[0], machine)
    if not (counted and not counted.count.exceptions and (found := open_loop(routine, counted, machine))):
        return None
    with suppress(Obstacle):
        index = found[0].position[label]
        nest = _Nest(*found, Rebuilder(*opened(found[0], Loop(index, frozenset({index})), machine), context))
        planner = Planner(nest.body, surroundings(nest.inner)._replace(across=nest.across), machine)
        most = min(MOST_LANES, counted.constant or MOST_LANES)
        for lanes in (n for n in (2 * planner.full_lanes, planner.full_lanes) if 1 < n <= most):
            with suppress(Obstacle):
                if plans := list(planner.versions(lanes, trip_cycles(routine, inner, context))):
                    return nest.build(plans)
    return None


class _Nest:
    """Raises `Obstacle` unless the trips of the outer loop are independent, and differ only in their pointers."""

    def __init__(self, routine: Routine, outer: CountedLoop, inner: Rebuilder) -> None:
        """Only the outer loop of `routine` is open. The routine of `inner` has both open."""
        self.routine, self.outer, self.inner, self.machine = routine, outer, inner, inner.machine
        both, depth = inner.routine, loop_depths(routine)[outer.loop.header]
        first, last = (both.position[routine.blocks[each].label] for each in (outer.loop.header, outer.latch))
        ends = [*both.blocks[first : inner.index], *both.blocks[inner.index + 1 : last]]
        ends.append(without(both.blocks[last], both.blocks[last].terminators))
        if (
            outer.loop.blocks != {*range(outer.loop.header, outer.latch + 1)}
            or last == inner.index
            or not all(map(runs_on, ends))
        ):
            raise Obstacle(None, "is not the only way through the loop round it")
        ends = [without_passing_promises(each, depth) for each in ends]
        self.before, self.after = (_joined(part) for part in (ends[: inner.index - first], ends[inner.index - first :]))
        self.body, self.live = without_passing_promises(inner.body, depth), Liveness(both).live_in[first]
        self.live_after = Liveness(both).live_out[last]
        self.registers, values = inner.versioning.registers, Values(both, self.machine)
        self.across = dict(self._moves(values, first, last))
        self._check_memory()
        self._check_registers()

    def _moves(self, values: Values, first: int, last: int) -> Iterator[tuple[Unit, int]]:
        """By how much a register grows from one entry into the inner loop to the next, if that is a constant."""
        entering, leaving = values.entering[first], values.leaving[last]
        steps = {value: leaving[unit].plus(value, -1) for unit, value in entering.items() if unit in leaving}
        for unit in self.registers:
            total = Affine()
            for name, factor in self.inner.versioning.at_entry(Affine.unknown(unit)).terms:
                if isinstance(name, Definition) and first <= name.block <= last:
                    total = total.plus(steps.get(Affine.unknown(name), Affine.unknown(name)), factor)
            if not total.terms:
                yield unit, total.constant

    def _check_memory(self) -> None:
        early, late = [*self.before.ops, *self.body.ops], list(self.after.ops)
        stores = [op for op in late if op.form.settings.store]
        is_free = all(
            moves_with_its_packet(op) and not (op.observed or op.form.settings.volatile) for op in (*early, *late)
        )
        is_apart = all(are_apart(a.region, b.region) for a, b in product(early, stores) if a.memory)
        is_short = len(self.before.packets) + len(self.after.packets) <= LARGEST_ENDS
        if not (is_free and is_apart and is_short) or any(op.form.settings.store for op in early):
            raise Obstacle(None, "has accesses that must stay in their order")

    def _check_registers(self) -> None:
        inner, sticky = self.inner, self.machine.sticky
        before, within, after = (each.written_units - sticky for each in (self.before, self.body, self.after))
        data = (tree for op in self.body.ops if not op.memory for tree in op.read_units)
        steps = (str(name) for each in inner.versioning.streams if each.stride for name, _ in each.stride.terms)
        fixed = {*data, *steps, *units_read(inner.counted.trips())} - within
        self.stepped = after & self.live & NOTHING.union(*(op.read_units for op in (*self.before.ops, *self.body.ops)))
        self.own = (before & inner.live_in) | (within & inner.live_after)
        is_plain = all(unit in self.registers and self.registers[unit].kind for unit in self.own | self.stepped)
        is_alike = all(self.across.get(unit) == 0 for unit in fixed) and self.stepped <= self.across.keys()
        if (
            not (is_plain and is_alike)
            or self.live & (within | (before & after))
            or inner.counted.count.exceptions
            or inner.counted.count.step
        ):
            raise Obstacle(None, "depends on the trip before of the loop round it")

    def build(self, plans: Sequence[Plan]) -> Routine:
        routine, outer, lanes, word = self.routine, self.outer, plans[0].lanes, self.machine.word
        if not self.inner.live_after.isdisjoint(each.units[0] for each in plans[0].packs.trip.steps):
            raise Obstacle(None, "leaves its pointers for later")
        head, blocks = outer.loop.header, routine.blocks
        builder = Builder(
            self.inner.routine, self.machine, self.live | self.inner.live_in | self.inner.live_after, outer.closing.at
        )
        way = Way(builder, routine.fresh_label(blocks[head].label), blocks[head - 1])
        jam, rest, after = (
            self._jam(builder, f"{way.stem}_jammed", plans),
            f"{way.stem}_rest",
            blocks[outer.latch + 1].label,
        )
        left = Read(builder.hold(outer.trips(), "left"))
        way.branch(FALSE if outer.constant else below(left, const(lanes, word)), rest)
        trips = const(outer.constant, word) if outer.constant else left
        passes = Read(builder.hold(of("lsr", trips, lanes.bit_length() - 1), "passes"))
        builder.assign(left.register, of("and", trips, lanes - 1))
        way.nest(jam, outer.controller, passes)
        if not outer.constant or outer.constant % lanes:
            way.branch(FALSE if outer.constant else equal(left, const(0, word)), after)
            way.start(rest)
            first, *middle, last = blocks[head : outer.latch + 1]
            source = [without_promises(first), *middle, without(last, last.terminators)]
            way.nest([replace(each, version=True) for each in source], outer.controller, left)
        result = routine.with_blocks((*blocks[: head - 1], *way.finish(), *blocks[outer.latch + 1 :]))
        return finished(self.inner.routine, result, self.inner.context)

    def _jam(self, builder: Builder, label: str, plans: Sequence[Plan]) -> list[Block]:
        inner, lanes = self.inner, range(plans[0].lanes)
        way = Way(
            builder, label, Block(label, (), locked=inner.block.locked, version=True, packing=Packing(len(lanes)))
        )
        copies = {
            (unit, lane): builder.variable(self.registers[unit].name, self.registers[unit].kind)
            for unit, lane in product(sorted(self.own), lanes)
        }
        starts = {
            unit: builder.hold(Read(self.registers[unit]), self.registers[unit].name) for unit in sorted(self.stepped)
        }

        def restore(units: Units, lane: int) -> None:
            for unit in sorted(units):
                builder.assign(self.registers[unit], Read(copies[unit, lane]))

        prepared = self.own & self.before.written_units
        for lane in lanes:
            way.add(_copied(self.before.packets))
            for unit in sorted(prepared):
                builder.assign(copies[unit, lane], Read(self.registers[unit]))
            for unit, start in starts.items():
                builder.assign(self.registers[unit], plus(Read(start), (lane + 1) % len(lanes) * self.across[unit]))
        restore(prepared, 0)
        self._inner_loops(way, plans, copies)
        endings: list[Bundle] = []
        for lane in lanes:
            restore(self.own & inner.live_after, lane)
            endings += (*builder.take(), *_copied(self.after.packets))
        way.add(stepping_once(endings, self.live | self.live_after, inner.context))
        return way.finish()

    def _inner_loops(self, way: Way, plans: Sequence[Plan], copies: Mapping[tuple[Unit, int], Register]) -> None:
        inner, known = self.inner, known_at(self.inner.routine, self.inner.counted.loop)
        assembler = Assembler(way.builder, plans[0].matcher.repertoire.shuffles)
        assembler.hold((pack for plan in plans for pack in plan.invariants), known)
        tests = misalignments(plans[0], inner, known)
        if tests and len(plans) == 1:
            raise Obstacle(None, "has no way to run misaligned")

        def holder(register: Register, lane: int) -> Register:
            return copies.get((register.units[0], lane), register)

        way.branch_on_any(tests, f"{way.stem}_other", at_once=True)
        for name, plan in zip(("lanes", "any")[: 1 + bool(tests)], plans, strict=False):
            if name == "any":
                way.branch(TRUE, f"{way.stem}_done")
                way.start(f"{way.stem}_other")
            model = Block(f"{way.stem}_{name}", (), locked=inner.block.locked)
            write_loop(way, assembler, plan, inner, model, inner.counted.trips(), holder)
        way.start(f"{way.stem}_done")


def _joined(blocks: Sequence[Block]) -> Block:
    return Block("", tuple(packet for block in blocks for packet in block.packets))


def _copied(packets: Sequence[Bundle]) -> list[Bundle]:
    return [tuple(replace(op, comments=()) for op in packet) for packet in packets]
