"""Pipeline each counted inner loop with the cheapest plan that can be built and still fits the registers."""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from itertools import islice
from math import ceil

from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.values import NOTHING
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, is_innermost
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.routine import LoopFacts, Promised, Routine
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.loops.reloading import with_own_set_up
from ppca.passes.pipelining.obstacles import Obstacle, opened
from ppca.passes.pipelining.planning import Plan, Planner
from ppca.passes.pipelining.promises import likely_promises
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.pipelining.search import (
    REFUTED,
    anneal_plans,
    least_interval,
    prove_intervals,
    search_plans,
    spare_registers,
)
from ppca.regalloc.assignment import allocation_graph, fitted
from ppca.regalloc.interference import unit_classes
from ppca.regalloc.pressure import short_classes
from ppca.regalloc.saving import borrow_saved
from ppca.schedule.modulo.graph import LoopGraph, Style
from ppca.schedule.modulo.lifetimes import overfull

MOST_ATTEMPTS = 8
TESTING_CYCLES = 4
PACKED_VERSIONS = 5  # that share a loop's effort: two packed ones with their short paths, and the source's
WORTH_TESTING = Fraction(9, 10)  # of the bound without tests at run time


def pipeline_loops(routine: Routine, context: Context) -> Routine:
    return rewrite_loops(
        routine, lambda current, loop: _pipeline_apart(current, loop, context) or _pipeline(current, loop, context)
    )


def _pipeline_apart(routine: Routine, loop: Loop, context: Context) -> Routine | None:
    """For a loop that is set up with its whole nest. A set-up of its own is kept only if it is then pipelined."""
    index, label = loop.header + 1, routine.blocks[loop.header].label
    apart = with_own_set_up(routine, loop.header, context.machine)
    if not (apart and (built := _pipeline(apart, Loop(index, frozenset({index})), context))):
        return None
    for kernel, block in enumerate(built.blocks):
        if (facts := block.facts) and facts.label == apart.blocks[index].label and facts.stages * facts.iterations > 1:
            return _with_facts(built, kernel, replace(facts, label=label))
    return None


def _pipeline(routine: Routine, loop: Loop, context: Context) -> Routine | None:
    machine, block, thorough = context.machine, routine.blocks[loop.header], context.options.search_loops
    if block.facts or not is_innermost(routine, loop):
        return None
    if block.packing.lanes > 1:
        share = ceil(context.options.effort / PACKED_VERSIONS)
        context = replace(context, options=replace(context.options, effort=share))
    try:
        best = _best_plan(Rebuilder(*opened(routine, loop, machine), context))
    except Obstacle as obstacle:
        return routine.with_block(loop.header, replace(block, obstacle=str(obstacle)))
    if best.lacks_count:
        with suppress(Obstacle):
            best = _best_plan(Rebuilder(*opened(routine, loop, machine, roughly=True), context))
    proved = _search(best) if thorough else Fraction(0)
    chosen = best.plan
    facts = replace(best.rebuilder.facts(best.planner, chosen.replicas if chosen else 1), proved=proved)
    if context.serial and facts.recurrence > facts.resource:
        facts = _with_promise(facts, best)
    if chosen is None:
        return _with_facts(routine, loop.header, facts)
    built = best.routine
    kernel = next(index for index, each in enumerate(built.blocks) if each.facts and each.facts.label == block.label)
    tested = best.rebuilder.guards(chosen).relied_on
    facts = replace(
        facts, stages=chosen.schedule.stages, filling=chosen.filling, iterations=chosen.period, tested=tested
    )
    if thorough and best.planner.demand.closing_cycles and chosen.is_widest:
        # No unrolling is rid of a closing branch, so the kernel is also judged whole, with its counter and branch.
        packets, live_out = built.blocks[kernel].packets, Liveness(built).live_out[kernel]
        graph = LoopGraph(context, packets, live_out, Style(move_offsets=True))
        with_counter = best.cycles * chosen.period + 1
        if not chosen.graph.separation.parted:  # which the kernel no longer shows
            facts = replace(facts, shortest_pass=least_interval(graph, with_counter, best.registers))
    return _with_facts(built, kernel, facts)


def _best_plan(rebuilder: Rebuilder) -> "_Incumbent":
    """Behind tests at run time if a plan is found that repays them. Those come first if they lower the bound."""
    demand, context = rebuilder.demand(), rebuilder.context
    planners = [Planner(demand, context)]
    if (separation := rebuilder.versioning.separation(tested=True)) != demand.separation:
        bold = Planner(replace(demand, separation=separation, testing_cycles=TESTING_CYCLES), context)
        planners.insert(bold.bound() > WORTH_TESTING * planners[0].bound(), bold)
    best = _Incumbent(rebuilder, planners[0])
    for planner in planners:
        if best.lacks_count or (best.plan and planner.bound() > WORTH_TESTING * best.cycles):
            break
        best.try_plans(planner)
    return best


def _with_promise(facts: LoopFacts, best: "_Incumbent") -> LoopFacts:
    for directive, pointers, body in likely_promises(best.rebuilder):
        if (cycles := _best_plan(best.rebuilder.with_body(body)).cycles) < best.cycles:
            return replace(facts, promise=Promised(directive, pointers, cycles))
    return facts


def _with_facts(routine: Routine, index: int, facts: LoopFacts) -> Routine:
    return routine.with_block(index, replace(routine.blocks[index], facts=facts))


class _Incumbent:
    """The cheapest plan so far that can be built. At first there is only the serial loop."""

    def __init__(self, rebuilder: Rebuilder, planner: Planner) -> None:
        self.rebuilder, self.planner, self.routine = rebuilder, planner, rebuilder.routine
        self.registers = spare_registers(self.routine, rebuilder.index, rebuilder.machine)
        self.plan: Plan | None = None
        self.lacks_count = False  # the machine cannot compute it
        self.cycles = Fraction(planner.demand.serial_cycles)
        self.cost = planner.demand.serial_cycles * sum(planner.demand.trips) / len(planner.demand.trips)

    def try_plans(self, planner: Planner) -> None:
        earlier, plan, planner.failures = self.planner, self.plan, self.planner.failures
        self.planner = planner
        for each in islice(filter(self._has_room, planner.plans()), MOST_ATTEMPTS):
            if self.offer(each) or self.lacks_count:
                break
        if not self.lacks_count:
            anneal_plans(planner, self.cycles, self.registers, self.offer)
        if self.plan is plan and (plan or planner.demand.testing_cycles):
            self.planner = earlier

    def _has_room(self, plan: Plan) -> bool:
        """Counting costs far less than a colouring that fails."""
        if short := overfull(plan.graph, plan.schedule.times, plan.schedule.interval, self.registers):
            self.planner.failures[self.planner.cycles(plan)] = _shortage(short)
        return not short

    def offer(self, plan: Plan) -> bool:
        if self.planner.cost(plan) >= self.cost or (built := self._built(plan)) is None:
            return False
        self.routine = built
        self.plan, self.cycles, self.cost = plan, self.planner.cycles(plan), self.planner.cost(plan)
        return True

    def _built(self, plan: Plan) -> Routine | None:
        machine, failures, cycles = self.rebuilder.machine, self.planner.failures, self.planner.cycles(plan)
        try:
            rebuilt = self.rebuilder.build(plan)
        except Inexpressible as fault:
            lacking = Builder(self.routine, machine, NOTHING).coverer().lacking(*fault.args)
            failures[cycles] = f"the machine has no instruction for {lacking or 'an offset, a copy or a test'}"
            self.lacks_count |= bool(lacking)
            return None
        if fitting := fitted(rebuilt, machine):
            return fitting
        failures[cycles] = _shortage(_scarce(borrow_saved(rebuilt, machine), machine))
        return None


def _search(best: _Incumbent) -> Fraction:
    """Add CP-SAT's schedules to the candidates. Returns the least whole interval that it could not refute, or 0."""
    planner, registers = best.planner, best.registers
    search_plans(planner, best.cycles, registers, best.offer)
    refuted = list(prove_intervals(planner.freest_graph(), best.cycles, registers))
    planner.failures |= {Fraction(interval): REFUTED for interval in refuted}
    return Fraction(refuted[-1] + 1 if refuted else 0)


def _scarce(routine: Routine, machine: Machine) -> Iterable[str]:
    return short_classes(allocation_graph(routine, machine), unit_classes(routine, machine), machine, 200)


def _shortage(classes: Iterable[str]) -> str:
    return f"the registers of class {' and '.join(classes)} run out"
