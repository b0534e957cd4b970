"""Put a loop on vectors before each counted inner loop whose trips may run at once.

    guard:    too few trips, accesses too close, or an invariant too wide for its lanes?  go to `rest`
    test:     any stream misaligned?  go to `other`
    aligned:  a vector's worth of trips to a pass; then fold the accumulators
              nothing left over?  go to `after`, and otherwise to `rest`
    other:    the same for any alignment
    rest:     the source's loop, for the trips that are left. It is packed like any other

Where alignment gains little there is only the loop for any alignment.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from isa.machine import Machine
from isa.select.columns import is_scalar, vector_width
from isa.select.covering import Inexpressible
from isa.select.lanes import View, learn
from isa.semantics import FALSE, TRUE, Expr, Read
from isa.values import Register
from ppca.analysis.loops import Loop, is_innermost
from ppca.ir.context import Context
from ppca.ir.routine import Block, Bundle, Routine
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.pipelining.obstacles import Obstacle, opened
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.vectorizing.assembling import Assembler
from ppca.passes.vectorizing.loops import misalignments, write_loop
from ppca.passes.vectorizing.packs import Pack
from ppca.passes.vectorizing.planning import WORTH_PACKING, Plan
from ppca.passes.vectorizing.vectorizer import Versions, check_loop, planners_for, uncommented
from ppca.passes.widening.accumulators import Accumulator
from ppca.passes.widening.planning import ColumnPlanner
from ppca.passes.widening.writing import ColumnWriter, Mover

SHORT_PASS = 4  # cycles. In a nest the time of a longer one goes into its ends, so alignment gains little


def widen_loops(routine: Routine, context: Context) -> Routine:
    def widen(current: Routine, loop: Loop) -> Routine | None:
        block = current.blocks[loop.header]
        if not is_innermost(current, loop) or block.version:
            return None
        try:
            return _widened(Rebuilder(*opened(current, loop, context.machine), context))
        except Obstacle as obstacle:
            packing = block.packing._replace(not_wide=str(obstacle))
            return current.with_block(loop.header, replace(block, packing=packing))

    is_scalar_code = context.serial and not any(op.has_vectors for op in routine.ops)
    return rewrite_loops(routine, widen) if is_scalar_code and _offers_vectors(context.machine) else routine


def _offers_vectors(machine: Machine) -> bool:
    """One that was extended only to read a file does not: its user has not said that the chip has them."""
    return bool(vector_width(machine)) and not machine.base and machine.endian == "little"


def _widened(loop: Rebuilder) -> Routine:
    check_loop(loop)
    offers, obstacle = [], Obstacle(None, "has no form in vectors")
    for planner, tests in planners_for(loop, ColumnPlanner):
        if loop.is_nested and not planner.trip.stored and loop.trip.least < planner.vector_lanes:
            raise Obstacle(loop.counted.closing, "closes a sum in a nest, which is short unless `.trip` says otherwise")
        if (loop.trip.most or planner.vector_lanes) < planner.vector_lanes:
            raise Obstacle(loop.counted.closing, "closes it after too few trips")
        try:
            offers.append((*planner.in_columns(thrifty=loop.is_nested), tests))
        except Obstacle as fault:
            obstacle = fault
    if not offers:
        raise obstacle
    plan, gathered, tests = min(offers, key=lambda offer: offer[0].cycles / (WORTH_PACKING if offer[2] else 1))
    anywhere, built = plan._replace(alignments={}), []
    for plans in [plan, anywhere], [anywhere]:
        with suppress(Inexpressible):
            built.append(_WideVersions(loop, plans, tests, gathered).widened())
    if not built:
        raise Obstacle(None, "needs a test or a move that the machine lacks")
    (both, cycles), (one, slower) = built[0], built[-1]
    repaid = cycles <= WORTH_PACKING * slower and (cycles <= SHORT_PASS or not loop.is_nested)
    return both if repaid or len(both.blocks) <= len(one.blocks) else one


class _WideVersions(Versions):
    def __init__(
        self, loop: Rebuilder, plans: Sequence[Plan], too_wide: Sequence[Expr], gathered: Sequence[Accumulator]
    ) -> None:
        super().__init__(loop, plans, too_wide)
        self.gathered, self.splats = gathered, dict[Pack, Register]()
        self.assembler = Assembler(self.builder, learn(loop.machine, frozenset(), View()).shuffles)  # on scalars

    def widened(self) -> tuple[Routine, float]:
        """With the cycles of a pass of its first loop."""
        loop, way = self.loop, self.way
        left = Read(self.builder.hold(loop.counted.trips(), "left"))
        if TRUE in (guards := loop.versioning.tests_for_lanes(self.lanes, loop.trip)):
            raise Obstacle(None, "stores to what its next few trips load")
        way.branch_on_any([each for each in (*guards, *self.too_wide) if each != FALSE], self.rest, loop.is_nested)
        self._turn_away_few(left)
        self.least = max(self.least, self.lanes)
        self._hold_invariants(self.plans[0])
        way.add(invariants := self.builder.take())
        start = way.blocks[-1].label
        if self._by_alignment(misalignments(self.plans[0], loop, self.known), left):
            rest = replace(uncommented(self.source), label=f"{way.stem}_narrow", version=False)
            way.loop(rest, loop.counted.controller, left)
        return self._finished(start, invariants)

    def _hold_invariants(self, plan: Plan) -> None:
        """Each is put together in a scalar, and copied to every column if a vector operand needs it."""
        machine, cover, mover = self.loop.machine, plan.cover, Mover(self.assembler)
        self.assembler.hold(plan.invariants, self.known)
        for _, recipe in cover.chosen:
            scalars = [is_scalar(each, machine) and recipe.kind != "store" for each in recipe.operands]
            for use, as_scalar in zip(recipe.uses, scalars or [False] * len(recipe.uses), strict=True):
                held = self.assembler.invariants.get(use.pack)
                if held and not as_scalar and use.pack not in self.splats:
                    self.splats[use.pack] = mover.splat(*machine.halves(held) if len(held.units) > 1 else [held])

    def _write_loop(self, plan: Plan, model: Block, passes: Expr) -> Sequence[Bundle]:
        writer = partial(ColumnWriter, self.gathered, self.splats)
        return write_loop(self.way, self.assembler, plan, self.loop, model, passes, writer_for=writer)
