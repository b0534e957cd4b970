"""Pack each counted inner loop whose trips may run at once, and keep the loop as it was for the edges.

    guard:    accesses too close?  go to `rest`
    peel:     the source's loop, until one stream is aligned
    test:     any stream misaligned?  go to `other`
    aligned:  several trips to a pass, by wide accesses; then go to `tail`
    other:    packed for any alignment if that pays, and otherwise the source's loop
    tail:     nothing left over?  go to `after`
    rest:     the source's loop, for the trips that are left

No byte is touched that the source leaves alone, and a sticky bit is set just where the source sets it.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from math import gcd

from isa.select.covering import Inexpressible
from isa.select.expansions import of
from isa.semantics import FALSE, TRUE, Const, Expr, Read, below, const, equal
from ppca.analysis.affine import Affine
from ppca.analysis.loops import Loop, is_innermost
from ppca.analysis.magnitudes import known_at, known_of
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.routine import Block, Packing, Routine
from ppca.passes.loops.costs import trip_cycles
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.loops.ways import Way, without_promises
from ppca.passes.pipelining.obstacles import Obstacle, opened
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.vectorizing.jamming import jammed
from ppca.passes.vectorizing.loops import finished, misalignments, surroundings, write_loop
from ppca.passes.vectorizing.planning import Plan, Planner

WORTH_PACKING = 0.8  # of the cycles of the next best loop
WORTH_PEELING = 8  # passes
LARGEST_BODY = 96  # operations


def vectorize_loops(routine: Routine, context: Context) -> Routine:
    def vectorize(current: Routine, loop: Loop) -> Routine | None:
        block = current.blocks[loop.header]
        if not is_innermost(current, loop) or block.version:
            return None
        with suppress(Obstacle, Inexpressible):
            return jammed(current, loop, context)
        try:
            return _vectorized(current, loop, context)
        except Obstacle as obstacle:
            return current.with_block(loop.header, replace(block, packing=Packing(obstacle=str(obstacle))))

    return rewrite_loops(routine, vectorize)


def _vectorized(routine: Routine, inner: Loop, context: Context) -> Routine:
    loop = Rebuilder(*opened(routine, inner, context.machine), context)
    counted = loop.counted
    if counted.count.step or len(loop.body.packets) > LARGEST_BODY:
        raise Obstacle(counted.closing, "closes it, and its count or its size does not suit lanes")
    if hazard := loop.versioning.stubborn():
        line = hazard.later.op.at.line if hazard.later.op.at else "?"
        raise Obstacle(hazard.earlier.op, f"may touch what line {line} does in an earlier trip")
    planner = Planner(loop.body, surroundings(loop), context.machine, reloads=bool(loop.versioning.hazards))
    serial, obstacle = trip_cycles(routine, inner, context), Obstacle(counted.closing, "closes it after too few trips")
    for lanes in (n for n in (planner.full_lanes, planner.full_lanes // 2) if 0 < n <= (loop.trip.most or n)):
        plans = list(_plans(planner, lanes, serial))
        try:
            if plans:
                return _Versions(loop, plans).build(serial)
            obstacle = planner.obstacle
            break
        except Obstacle as fault:
            obstacle = fault
        except Inexpressible:
            obstacle = Obstacle(None, "needs a test or a move that the machine lacks")
    raise obstacle


def _plans(planner: Planner, lanes: int, serial: float) -> Iterator[Plan]:
    """One for aligned streams, and one for any, of which each must repay its size."""
    aligned = planner.plan(lanes, aligned=True)
    if aligned and aligned.cycles > WORTH_PACKING * serial:
        planner.obstacle = Obstacle(None, "would be no faster in lanes")
    elif aligned:
        other = planner.plan(lanes, aligned=False) if aligned.alignments else None
        other = other if other and other.cycles <= WORTH_PACKING * serial else None
        yield from [aligned] * (not other or aligned.cycles <= WORTH_PACKING * other.cycles)
        yield from [other] if other else ()


class _Versions:
    def __init__(self, loop: Rebuilder, plans: Sequence[Plan]) -> None:
        self.loop, self.plans, self.lanes, self.word = loop, plans, plans[0].lanes, loop.machine.word
        self.builder = Builder(loop.routine, loop.machine, loop.live_in | loop.live_after, loop.counted.closing.at)
        self.way = Way(self.builder, loop.routine.fresh_label(loop.block.label), loop.routine.blocks[loop.index - 1])
        self.known = known_at(loop.routine, loop.counted.loop)
        self.source = replace(without_promises(loop.bare), version=True, header=(), footer=())
        self.least, self.multiple = loop.trip.least, loop.trip.multiple

    def build(self, serial: float) -> Routine:
        loop, way, (first, *others) = self.loop, self.way, self.plans
        blocks, tests = loop.routine.blocks, misalignments(first, loop, self.known)
        after, rest, other, tail = (
            blocks[loop.index + 1].label,
            *(f"{way.stem}_{each}" for each in ("rest", "other", "tail")),
        )
        left = Read(self.builder.hold(loop.counted.trips(), "left"))
        guards = [*loop.counted.count.exceptions, *loop.versioning.tests_for_lanes(self.lanes, loop.trip)]
        if TRUE in guards or loop.counted.count.exceptions:
            raise Obstacle(loop.counted.closing, "closes it, and its count is not exact")
        way.branch_on_any([each for each in guards if each != FALSE], rest, loop.is_nested)
        if tests and self._peel(first, left):
            tests = misalignments(first, loop, {})
        way.branch_on_any(tests, other, at_once=True)
        model = replace(without_promises(loop.block), targets=())
        self._packed(first, model, left, rest)
        if tests and others:
            way.branch(TRUE, tail)
            way.start(other)
            self._packed(others[0], replace(model, label=f"{way.stem}_any", header=(), footer=()), left, rest)
        way.start(tail)
        targets = {target for block in way.blocks for target in block.targets}
        if self.multiple % self.lanes or rest in targets:
            way.branch(equal(left, const(0, self.word)) if self.multiple % self.lanes else TRUE, after)
            way.start(rest)
            way.loop(replace(self.source, label=f"{way.stem}_serial", cold=True), loop.counted.controller, left)
        if tests and not others:
            way.branch(TRUE, after)
            way.start(other)
            way.loop(replace(_uncommented(self.source), label=f"{way.stem}_scalar"), loop.counted.controller, left)
        result = finished(
            loop.routine, (*blocks[: loop.index - 1], *way.finish(), *blocks[loop.index + 1 :]), loop.context
        )
        index = result.position[model.label]
        if (
            trip_cycles(result, Loop(index, frozenset({index})), loop.context) > WORTH_PACKING * serial * self.lanes
            and serial * self.lanes > 1
        ):
            raise Obstacle(None, "would be no faster in lanes")
        return result

    def _peel(self, plan: Plan, left: Read) -> bool:
        """Only a long loop repays it. Other streams come right too if they lie alike."""
        loop, way, word = self.loop, self.way, self.word
        streams = [s for s, (size, _) in plan.alignments.items() if s.stride.bit_count() == 1 and 0 < s.stride < size]
        if not streams or min(loop.usual_trips) < WORTH_PEELING * self.lanes:
            return False
        stream = max(streams, key=lambda each: plan.alignments[each].modulus // each.stride)
        size, offset = plan.alignments[stream]
        address, test = loop.versioning.tree(stream.base.plus(Affine(constant=offset))), f"{way.stem}_test"
        if gcd(*known_of(address, self.known)[2:]) >= size:
            return False
        short = of("and", of("sub", const(0, word), address), size - 1)
        trips = Read(self.builder.hold(of("lsr", short, stream.stride.bit_length() - 1), "peeled"))
        way.branch(equal(trips, const(0, word)), test)
        way.branch(below(left, const(2 * self.lanes, word)) if self.least < 2 * self.lanes else FALSE, test)
        self.builder.assign(left.register, of("sub", left, trips))
        way.loop(
            replace(_uncommented(self.source), label=f"{way.stem}_peel", cold=True), loop.counted.controller, trips
        )
        way.start(test)
        self.least, self.multiple = self.lanes if self.least >= 2 * self.lanes else 1, 1
        return True

    def _packed(self, plan: Plan, model: Block, left: Read, rest: str) -> None:
        way, builder, constant = self.way, self.builder, self.loop.counted.constant
        way.branch(below(left, const(self.lanes, self.word)) if self.least < self.lanes else FALSE, rest)
        trips: Expr = const(constant, self.word) if constant and self.multiple == constant else left
        passes = of("lsr", trips, self.lanes.bit_length() - 1)
        passes = passes if isinstance(passes, Const) else Read(builder.hold(passes, "passes"))
        builder.assign(left.register, of("and", trips, self.lanes - 1))
        write_loop(way, plan, self.loop, model, passes)


def _uncommented(block: Block) -> Block:
    return block.map_ops(lambda op: replace(op, comments=()))
