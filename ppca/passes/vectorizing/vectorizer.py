"""Pack each counted inner loop whose trips may run at once, and keep the loop as it was for the edges.

    guard:    accesses too close?  go to `rest`
              an invariant too wide for its lanes?  go to the source's loop
    peel:     the source's loop, until one stream is aligned
    test:     any stream misaligned?  go to `other`
    aligned:  several trips to a pass, by wide accesses
              nothing left over?  go to `after`, and otherwise to `rest`
    other:    the same for any alignment if that pays, and otherwise the source's loop for all trips
    rest:     the source's loop, for the trips that are left

No byte is touched that the source leaves alone, and a sticky bit is set just where the source sets it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import TypeVar

from isa.machine import units_of
from isa.select.covering import Inexpressible
from isa.select.expansions import of
from isa.semantics import FALSE, TRUE, Const, Expr, Read, below, const, equal, negate, plus
from ppca.analysis.affine import Affine
from ppca.analysis.loops import Loop, is_innermost
from ppca.analysis.magnitudes import Known, known_at, known_of
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Block, Bundle, Packing, Routine
from ppca.passes.loops.costs import trip_cycles
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.loops.ways import Way, without_promises
from ppca.passes.pipelining.obstacles import Obstacle, opened
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.vectorizing.assembling import Assembler
from ppca.passes.vectorizing.jamming import jammed
from ppca.passes.vectorizing.loops import finished, hoisted, misalignments, surroundings, write_loop
from ppca.passes.vectorizing.planning import WORTH_PACKING, Plan, Planner
from ppca.passes.vectorizing.trips import read_trip
from ppca.passes.vectorizing.values import under

SomePlanner = TypeVar("SomePlanner", bound=Planner)
WORTH_PEELING = 8  # passes
LARGEST_BODY = 96  # operations


def vectorize_loops(routine: Routine, context: Context) -> Routine:
    def vectorize(current: Routine, loop: Loop) -> Routine | None:
        block = current.blocks[loop.header]
        if not is_innermost(current, loop) or block.version:
            return None
        with suppress(Inexpressible):
            if nest := jammed(current, loop, context):
                return nest
        try:
            return _vectorized(current, loop, context)
        except Obstacle as obstacle:
            return current.with_block(
                loop.header, replace(block, packing=block.packing._replace(obstacle=str(obstacle)))
            )

    return rewrite_loops(routine, vectorize)


def _may_pack(loop: Rebuilder) -> bool:
    """By a look at its accesses and its recurrences alone, which costs far less than to learn the instructions."""
    machine = loop.machine
    widest = machine.widest_scalar
    is_narrow = any(8 * access.size < widest for op in loop.body.ops for access in op.memory)
    if not is_narrow or (widest == machine.word and not machine.modes.register):
        return False
    try:
        check_loop(loop)
        trip = read_trip(loop.body, surroundings(loop), machine)
    except Obstacle:
        return False
    return trip.recurrences.keys().isdisjoint(under(*trip.stored.values()))


def check_loop(loop: Rebuilder) -> None:
    count = loop.counted.count
    if count.step or count.exceptions or len(loop.body.packets) > LARGEST_BODY:
        raise Obstacle(loop.counted.closing, "closes it, and its count or its size does not suit lanes")
    if wide := next((op for op in loop.body.ops if op.has_vectors), None):
        raise Obstacle(wide, "works on vectors already")
    if hazard := loop.versioning.stubborn():
        line = hazard.later.op.at.line if hazard.later.op.at else "?"
        raise Obstacle(hazard.earlier.op, f"may touch what line {line} does in an earlier trip")


def note_packable_loops(routine: Routine, context: Context) -> Routine:
    """For the feedback of a level that keeps the programmer's operations."""

    def noted(current: Routine, loop: Loop) -> Routine | None:
        with suppress(Obstacle):
            if is_innermost(current, loop) and _may_pack(Rebuilder(*opened(current, loop, context.machine), context)):
                return current.with_block(
                    loop.header, replace(current.blocks[loop.header], packing=Packing(possible=True))
                )
        return None

    return rewrite_loops(routine, noted) if context.serial else routine


def _vectorized(routine: Routine, inner: Loop, context: Context) -> Routine:
    loop = Rebuilder(*opened(routine, inner, context.machine), context)
    check_loop(loop)
    serial, planners = trip_cycles(routine, inner, context), list(planners_for(loop, Planner))
    obstacle, full = Obstacle(loop.counted.closing, "closes it after too few trips"), planners[0][0].full_lanes
    for lanes in (n for n in (full, full // 2) if 0 < n <= (loop.trip.most or n)):
        offers = [(plans, tests) for each, tests in planners if (plans := _plans(each, lanes, serial, loop))]
        if not offers:
            raise planners[-1][0].obstacle if lanes == full else obstacle
        plans, tests = min(offers, key=lambda offer: offer[0][0].cycles / (WORTH_PACKING if offer[1] else 1))
        for first, thrifty in dict.fromkeys(product((0, len(plans) - 1), (False, not tests))):
            try:
                return Versions(loop, plans[first:], tests).build(serial, thrifty)
            except Obstacle as fault:
                obstacle = fault
            except Inexpressible:
                obstacle = Obstacle(None, "needs a test or a move that the machine lacks")
    raise obstacle


def planners_for(loop: Rebuilder, kind: type[SomePlanner]) -> Iterator[tuple[SomePlanner, list[Expr]]]:
    """One for any invariants, and one for narrow ones. Each comes with the tests of which none may hold."""
    around, reloads = surroundings(loop), bool(loop.versioning.guesses)
    general = kind(loop.body, around, loop.machine, reloads)
    yield general, []
    if narrowed := dict(general.wide_invariants()):
        assumed = {each.units[0]: known for each, known in narrowed.items()}
        tests = [_outside(Read(each), known) for each, known in narrowed.items()]
        yield kind(loop.body, around._replace(entering={**around.entering, **assumed}), loop.machine, reloads), tests


def _plans(planner: Planner, lanes: int, serial: float, loop: Rebuilder) -> list[Plan]:
    """A sum may take two registers at once, so twice the lanes are tried too."""
    plans = list(planner.versions(lanes, serial))
    is_sum = any(each.op in ("add", "sub") for each in planner.trip.recurrences.values()) and not planner.trip.stored
    is_long = lanes == planner.full_lanes and WORTH_PEELING * lanes <= min(loop.usual_trips)
    if plans and is_sum and is_long and plans[0].cover.cycles > 1:
        doubled = list(planner.versions(2 * lanes, serial))
        return doubled if doubled and doubled[0].cycles <= WORTH_PACKING * plans[0].cycles else plans
    return plans


def _outside(value: Expr, known: Known) -> Expr:
    return negate(below(plus(value, -known.low), const(known.high - known.low + 1, value.width)))


class Versions:
    def __init__(self, loop: Rebuilder, plans: Sequence[Plan], too_wide: Sequence[Expr]) -> None:
        self.too_wide = too_wide
        self.loop, self.plans, self.lanes, self.word = loop, plans, plans[0].lanes, loop.machine.word
        self.builder = Builder(loop.routine, loop.machine, loop.live_in | loop.live_after, loop.counted.closing.at)
        self.way = Way(self.builder, loop.routine.fresh_label(loop.block.label), loop.routine.blocks[loop.index - 1])
        self.assembler = Assembler(self.builder, plans[0].matcher.repertoire.shuffles)
        self.known = known_at(loop.routine, loop.counted.loop)
        self.source = replace(without_promises(loop.bare), version=True, header=(), footer=())
        self.rest, self.after = f"{self.way.stem}_rest", loop.routine.blocks[loop.index + 1].label
        self.other, self.least, self.multiple = f"{self.way.stem}_other", loop.trip.least, loop.trip.multiple

    def build(self, serial: float, thrifty: bool) -> Routine:
        """If `thrifty`, the source's loop takes its invariants back from the packs, which frees their registers."""
        loop, way, (first, *others) = self.loop, self.way, self.plans
        tests = misalignments(first, loop, self.known)
        self.assembler.hold((pack for plan in self.plans for pack in plan.invariants), self.known)
        way.add(invariants := self.builder.take())
        left = Read(self.builder.hold(loop.counted.trips(), "left"))
        if TRUE in (guards := loop.versioning.tests_for_lanes(self.lanes, loop.trip)):
            raise Obstacle(None, "stores to what its next few trips load")
        way.branch_on_any([each for each in guards if each != FALSE], self.rest, loop.is_nested)
        scalar = f"{way.stem}_scalar" if others else self.other
        way.branch_on_any(self.too_wide, scalar, loop.is_nested)
        if tests and self._peel(first, left):
            tests = misalignments(first, loop, {})
        if self._by_alignment(tests, left):
            way.loop(
                replace(self._source(thrifty), label=f"{way.stem}_serial", cold=True), loop.counted.controller, left
            )
        if self.too_wide or (tests and not others):
            way.branch(TRUE, self.after)
            way.start(scalar)
            way.loop(
                replace(uncommented(self._source(thrifty)), label=f"{way.stem}_source"), loop.counted.controller, left
            )
        result, cycles = self._finished(way.blocks[0].label, invariants)
        if cycles > WORTH_PACKING * serial * self.lanes and serial * self.lanes > 1:
            raise Obstacle(None, "would be no faster in lanes")
        return result

    def _by_alignment(self, tests: Sequence[Expr], left: Read) -> bool:
        """Write the loop of each plan. If trips may be left for the source's loop, start the block for that."""
        way, (first, *others) = self.way, self.plans
        way.branch_on_any(tests, self.other, at_once=True)
        model = replace(without_promises(self.loop.block), targets=())
        goes_on = self._packed(first, model, left)
        if tests and others:
            way.branch(TRUE, self.rest if goes_on else self.after)
            way.start(self.other)
            goes_on = self._packed(others[0], replace(model, label=f"{way.stem}_any", header=(), footer=()), left)
        if has_rest := goes_on or any(self.rest in block.targets for block in way.blocks):
            way.branch(FALSE if goes_on else TRUE, self.after)
            way.start(self.rest)
        return has_rest

    def _finished(self, label: str, invariants: Sequence[Bundle]) -> tuple[Routine, float]:
        """With the cycles of a pass of the first plan. The `invariants` are in the block `label`."""
        loop, blocks = self.loop, self.loop.routine.blocks
        result = loop.routine.with_blocks((*blocks[: loop.index - 1], *self.way.finish(), *blocks[loop.index + 1 :]))
        result = finished(loop.routine, hoisted(result, label, invariants, loop.machine), loop.context)
        index = result.position[loop.block.label]
        return result, trip_cycles(result, Loop(index, frozenset({index})), loop.context)

    def _source(self, thrifty: bool) -> Block:
        copies = self.assembler.recovered(self.plans[0].packs) if thrifty else ()
        renaming = {register.units[0]: copy.units[0] for register, copy in copies}
        return self.source.map_ops(lambda op: rename_op(self.loop.machine, op, renaming, renaming))

    def _peel(self, plan: Plan, left: Read) -> bool:
        """Only a long loop repays it. Other streams come right too if they lie alike.

        Behind tests for overlap there is none, since each way into the loop would need all their proofs again.
        """
        loop, way, word = self.loop, self.way, self.word
        streams = [s for s, (size, _) in plan.alignments.items() if s.stride.bit_count() == 1 and 0 < s.stride < size]
        if not streams or loop.versioning.guesses or min(loop.usual_trips) < WORTH_PEELING * self.lanes:
            return False
        stream = max(streams, key=lambda each: plan.alignments[each].modulus // each.stride)
        size, offset = plan.alignments[stream]
        address, test = loop.versioning.tree(stream.base.plus(Affine(constant=offset))), f"{way.stem}_test"
        if known_of(address, self.known).is_multiple(size):
            return False
        short = of("and", of("sub", const(0, word), address), size - 1)
        trips = Read(self.builder.hold(of("lsr", short, stream.stride.bit_length() - 1), "peeled"))
        way.branch(equal(trips, const(0, word)), test)
        way.branch(below(left, const(2 * self.lanes, word)) if self.least < 2 * self.lanes else FALSE, test)
        self.builder.assign(left.register, of("sub", left, trips))
        way.loop(replace(uncommented(self.source), label=f"{way.stem}_peel", cold=True), loop.counted.controller, trips)
        way.start(test)
        self.least, self.multiple = self.lanes if self.least >= 2 * self.lanes else 1, 1
        return True

    def _packed(self, plan: Plan, model: Block, left: Read) -> bool:
        """Whether trips may be left over. If none is, it goes on to what follows the loop."""
        way, builder, constant = self.way, self.builder, self.loop.counted.constant
        self._turn_away_few(left)
        trips: Expr = const(constant, self.word) if constant and self.multiple == constant else left
        passes = of("lsr", trips, self.lanes.bit_length() - 1)
        passes = passes if isinstance(passes, Const) else Read(builder.hold(passes, "passes"))
        builder.assign(left.register, of("and", trips, self.lanes - 1))
        delays, leaves_some = (
            self._write_loop(plan, model, passes),
            bool(self.multiple % self.lanes),
        )
        outlast = not self.loop.live_after.isdisjoint(units_of(list(plan.packs.trip.delays)))
        way.add(delays if outlast else ())
        way.branch(equal(left, const(0, self.word)) if leaves_some else FALSE, self.after)
        way.add(delays if leaves_some and not outlast else ())
        return leaves_some

    def _turn_away_few(self, left: Read) -> None:
        self.way.branch(below(left, const(self.lanes, self.word)) if self.least < self.lanes else FALSE, self.rest)

    def _write_loop(self, plan: Plan, model: Block, passes: Expr) -> Sequence[Bundle]:
        return write_loop(self.way, self.assembler, plan, self.loop, model, passes)


def uncommented(block: Block) -> Block:
    return block.map_ops(lambda op: replace(op, comments=()))
