"""Put a plan in the place of a counted loop, with the loop as it was for the trips that the plan leaves.

    guard:     too few trips, or accesses too close?  go to `serial`
    prologue, kernel (once for each whole period), epilogue
               nothing left over?                   go to `after`
    serial:    the source's loop, for all trips or for those left over

So no operation ever runs that the source would not run. What constants or `.trip` rule out is left out. A loop that is
only roughly counted runs its kernel while the distance to its limit lasts, and always ends in the serial loop.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from functools import reduce
from itertools import count
from typing import NamedTuple

from isa.assembly.program import Comment, Item
from isa.select.covering import Inexpressible
from isa.select.expansions import of
from isa.semantics import FALSE, TRUE, Apply, Const, Expr, Read, apply, below, const, equal, negate
from isa.values import NOTHING, Units
from ppca.analysis.aliasing import independence, without_passing_promises
from ppca.analysis.liveness import Liveness, packet_step
from ppca.analysis.loops import loop_depths
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.routine import Block, Bundle, LoopFacts, Port, Routine, Trip
from ppca.passes.loops.costs import NESTED_TRIPS, OUTERMOST_TRIPS
from ppca.passes.loops.counting import CountedLoop
from ppca.passes.loops.ways import Way, bare_body, without_promises
from ppca.passes.pipelining.expansion import Expansion
from ppca.passes.pipelining.planning import Demand, Plan, Planner
from ppca.passes.pipelining.versioning import Guards, Versioning, times
from ppca.schedule.hazards import pad_hazards
from ppca.schedule.list.compaction import compact_blocks
from ppca.schedule.modulo.feedback import facts_of
from ppca.schedule.timing import block_cycles


class Rebuilder:
    def __init__(self, routine: Routine, counted: CountedLoop, context: Context) -> None:
        self.routine, self.counted, self.context, self.machine = routine, counted, context, context.machine
        self.index = counted.latch
        self.block, liveness = routine.blocks[self.index], Liveness(routine)
        self.live_in, self.live_after = liveness.live_in[self.index], liveness.live_in[self.index + 1]
        constant, self.is_nested = counted.constant, loop_depths(routine)[self.index] > 1
        self.trip = Trip(constant, constant, constant) if constant else self.block.trip or Trip()
        self.bare = bare_body(routine, counted, self.machine)
        self._take_body(self.bare)

    @property
    def usual_trips(self) -> list[int]:
        usual, (least, most, multiple) = (
            self.block.usual_trips or (NESTED_TRIPS if self.is_nested else OUTERMOST_TRIPS),
            self.trip,
        )
        return [max(least, min(n, most or n) // multiple * multiple) for n in usual]

    def with_body(self, body: Block) -> "Rebuilder":
        other = copy(self)
        other._take_body(body)
        return other

    def _take_body(self, body: Block) -> None:
        ranks, depth = count(), loop_depths(self.routine)[self.index]
        ranked = body.map_ops(lambda op: replace(op, rank=next(ranks)) if op.memory else op)
        # Iterations are about to share a block, where a promise for one trip would be taken for more.
        self.body = without_passing_promises(ranked, depth)
        # The proof could not follow a conditional load past a store by this promise, which holds only if it runs.
        sure = (op for op in ranked.ops if not (op.form.settings.load and any(e.guard != TRUE for e in op.effects)))
        independent = {op.rank for op in sure if independence(depth) <= op.region}
        self.versioning = Versioning(self.routine, self.counted, self.body, self.machine, independent)

    def demand(self) -> Demand:
        held = (r for r in self.routine.registers if r.virtual and self.live_in.issuperset(r.units))
        entry = Port(tuple(Item(register.name, register) for register in held), self.live_in)
        alone = replace(self.block, entry=entry, exit=None, header=())
        after = Block("", (), falls=False, exit=Port(implied=self.live_after))
        serial = pad_hazards(compact_blocks(Routine("", (alone, after)), self.context), self.context)
        closing = 0 if self.counted.controller else 1 + self.counted.closing.form.settings.delay
        live_out = self.live_in | self.live_after
        return Demand(
            self.body.packets,
            live_out,
            self.block.locked,
            block_cycles(serial, self.machine)[0],
            closing,
            self.usual_trips,
            self.versioning.separation(tested=False),
            lanes=1 if self.block.packing.jammed else self.block.packing.lanes,
        )

    def facts(self, planner: Planner, replicas: int = 1) -> LoopFacts:
        """Replicas share their steps, which lowers the bounds."""
        return facts_of(planner.freest_graph(replicas), self.block.label, planner.failures, replicas)

    def _left_over(self, plan: Plan) -> int | None:
        """How many trips the serial loop gets after the kernel, if that is always the same."""
        least, most, multiple = self.trip
        known = (least == most or multiple % plan.period == 0) and not self.counted.count.step
        return ((least if least == most else 0) - plan.filling) % plan.period if known else None

    def guards(self, plan: Plan) -> Guards:
        return self.versioning.guards(plan, self.trip)

    def _too_few(self, plan: Plan) -> Expr:
        """A count of a word's whole range is held as 0. It cannot be divided, unless a prologue has taken some off."""
        if self.counted.count.may_wrap and not plan.filling:
            return below(self.counted.trips(), const(plan.period, self.machine.word))
        return self.counted.fewer_than(plan.filling + plan.period)

    def build(self, plan: Plan) -> Routine:
        """The kernel is the block whose facts bear the loop's label. The rest of them is the caller's to fill in."""
        counted, block, word = self.counted, self.block, self.machine.word
        left_over, stem = self._left_over(plan), self.routine.fresh_label(block.label)
        builder = Builder(self.routine, self.machine, self.live_in | self.live_after, counted.closing.at)
        way = Way(builder, stem, self.routine.blocks[self.index - 1])
        apart = self.guards(plan)
        counting = self._count_roughly(plan, builder) if counted.count.step else self._count(plan, apart, builder)
        guards = [test for test in (*counted.count.exceptions, *counting.guards, *apart.tests) if test != FALSE]
        if TRUE in guards:
            raise Inexpressible
        has_serial, remainder = bool(guards) or left_over != 0, counting.remainder
        serial_trips = Read(builder.hold(counted.trips(), "trips")) if guards and counted.controller else remainder
        way.branch_on_any(guards, f"{stem}_rest" if counted.controller else block.label, self.is_nested)
        if isinstance(serial_trips, Read) and serial_trips != remainder and left_over != 0:
            builder.assign(serial_trips.register, remainder)

        needed_after = self.live_after if left_over == 0 else self.live_in | self.live_after
        code = Expansion(plan.graph, plan.schedule, plan.unrolling, stem).code(self.live_in, needed_after)
        kernel = replace(self._loop_block(code.kernel), facts=LoopFacts(block.label))
        if has_serial and not counted.controller:
            kernel = replace(kernel, label=f"{stem}_kernel", header=())
        elif not has_serial:
            dropped = (comment for op in plan.graph.values.copies for comment in op.comments)
            kernel = replace(kernel, header=(*kernel.header, *map(Comment, dropped)))
        way.add(code.prologue)
        with builder.sparing(_live_before((*code.kernel, *code.epilogue))):
            way.loop(kernel, counted.controller, counting.passes, counting.step)
        way.add(code.epilogue)
        if has_serial:
            way.branch(equal(remainder, const(0, word)), self.routine.blocks[self.index + 1].label)
            self._add_serial(way, serial_trips)
        blocks = self.routine.blocks
        return self.routine.with_blocks((*blocks[: self.index - 1], *way.finish(), *blocks[self.index + 1 :]))

    def _count(self, plan: Plan, apart: Guards, builder: Builder) -> "_Counting":
        left_over, word, fewest = self._left_over(plan), self.machine.word, plan.filling + plan.period
        piped = self.counted.trips(less=plan.filling)
        if plan.period > 1 and not isinstance(piped, Const) and left_over is None:
            piped = Read(builder.hold(piped, "trips"))
        shift = const(plan.period.bit_length() - 1, word)
        passes = _held(builder, apply("lsr", (piped, shift), word) if plan.period > 1 else piped, "passes")
        rest = (
            apply("and", (piped, const(plan.period - 1, word)), word) if left_over is None else const(left_over, word)
        )
        if apart.bounds_count:
            guards = [negate(below(self.counted.trips(less=fewest), const(self.versioning.trusted - fewest, word)))]
        else:
            guards = [self._too_few(plan)] * (self.trip.least < fewest)
        return _Counting(guards, passes, _held(builder, rest, "rest"))

    def _count_roughly(self, plan: Plan, builder: Builder) -> "_Counting":
        distance, step, word = self.counted.count.value, self.counted.count.step, self.machine.word
        assert step
        spare = Read(builder.hold(of("sub", distance, times(step, plan.filling + plan.period - 1)), "room"))
        guard = negate(Apply("slt", (const(0, word), spare), 1))
        return _Counting([guard], spare, const(1, word), _held(builder, times(step, plan.period), "pace"))

    def _loop_block(self, packets: Sequence[Bundle]) -> Block:
        return without_promises(self.block.with_packets(packets))

    def _add_serial(self, way: Way, trips: Expr) -> None:
        serial = replace(self._loop_block(self.block.packets), cold=True)
        if self.counted.controller:
            way.start(f"{way.stem}_rest")
            serial = replace(serial, label=f"{way.stem}_serial", header=(), footer=())
            way.loop(serial, self.counted.controller, trips)
        else:
            way.blocks.append(serial)


class _Counting(NamedTuple):
    guards: list[Expr]
    passes: Expr  # of the kernel; or, with a `step`, a distance that each pass takes so much from
    remainder: Expr
    step: Expr | None = None


def _live_before(packets: Sequence[Bundle]) -> Units:
    return reduce(lambda live, packet: packet_step(packet).live_before(live), reversed(packets), NOTHING)


def _held(builder: Builder, value: Expr, name: str) -> Expr:
    return value if isinstance(value, Const) else Read(builder.hold(value, name))
