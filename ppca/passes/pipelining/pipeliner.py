"""Pipeline each counted inner loop with the cheapest plan that can be built and still fits the registers."""

from dataclasses import replace
from fractions import Fraction
from itertools import combinations

from isa.machine import Machine, units_of
from isa.select.covering import Inexpressible
from isa.values import NOTHING
from ppca.analysis.aliasing import without_passing_promises
from ppca.analysis.effects import moves_with_its_packet, work_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.routine import Block, LoopFacts, Routine
from ppca.passes.loops.counting import count_loop, open_loop
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.pipelining.planning import Plan, Planner
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.pipelining.search import REFUTED, least_interval, prove_intervals, search_plans, spare_registers
from ppca.regalloc.assignment import fits
from ppca.regalloc.saving import borrow_saved
from ppca.schedule.exact.loops import Registers
from ppca.schedule.modulo.graph import LoopGraph, Style

LARGEST_BODY = 400  # operations; the ends of a longer one are too small a part of it to repay the search
MOST_ATTEMPTS = 8


def pipeline_loops(routine: Routine, context: Context) -> Routine:
    return rewrite_loops(routine, lambda current, loop: _pipeline(current, loop, context))


def _pipeline(routine: Routine, loop: Loop, context: Context) -> Routine | None:
    machine, block, thorough = context.machine, routine.blocks[loop.header], context.options.search_loops
    size = len(work_of(block, machine))
    if len(loop.blocks) > 1 or block.facts or not 0 < size <= LARGEST_BODY or not _is_plain(block, machine):
        return None
    # Iterations are about to share a block, where a promise for one trip would be taken for more.
    wary = without_passing_promises(block)
    doubting = routine.with_blocks(wary if each is block else each for each in routine.blocks)
    counted = count_loop(doubting, loop, machine)
    opened = counted and open_loop(doubting, counted, machine)
    if not opened:
        return None
    rebuilder = Rebuilder(*opened, context)
    best = _Incumbent(rebuilder, Planner(rebuilder.demand(), context))
    for plan in best.planner.plans()[:MOST_ATTEMPTS]:
        if best.offer(plan):
            break
    registers = spare_registers(routine, loop.header, machine) if thorough else {}
    proved = _search(best, registers) if thorough else Fraction(0)
    chosen = best.plan
    facts = replace(rebuilder.facts(best.planner, chosen.replicas if chosen else 1), proved=proved)
    if chosen is None:
        return _with_facts(routine, loop.header, facts)
    built = best.routine
    kernel = next(index for index, each in enumerate(built.blocks) if each.facts and each.facts.label == block.label)
    facts = replace(facts, stages=chosen.schedule.stages, filling=chosen.filling, iterations=chosen.period)
    if thorough and best.planner.demand.closing_cycles and chosen.is_widest:
        # No unrolling is rid of a closing branch, so the kernel is also judged whole, with its counter and branch.
        packets, live_out = built.blocks[kernel].packets, Liveness(built).live_out[kernel]
        graph = LoopGraph(context, packets, live_out, Style(move_offsets=True))
        with_counter = best.cycles * chosen.period + 1
        facts = replace(facts, shortest_pass=least_interval(graph, with_counter, registers))
    return _with_facts(built, kernel, facts)


def _with_facts(routine: Routine, index: int, facts: LoopFacts) -> Routine:
    blocks = routine.blocks
    return routine.with_blocks((*blocks[:index], replace(blocks[index], facts=facts), *blocks[index + 1 :]))


class _Incumbent:
    """The cheapest plan so far that can be built. At first there is only the serial loop."""

    def __init__(self, rebuilder: Rebuilder, planner: Planner) -> None:
        self.rebuilder, self.planner, self.routine = rebuilder, planner, rebuilder.routine
        self.plan: Plan | None = None
        self.cycles = Fraction(planner.demand.serial_cycles)
        self.cost = planner.demand.serial_cycles * sum(planner.demand.trips) / len(planner.demand.trips)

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
            return None
        for attempt in (rebuilt, borrow_saved(rebuilt, machine)):
            if fits(attempt, machine):
                return attempt
        failures[cycles] = "the registers run out"
        return None


def _search(best: _Incumbent, registers: Registers) -> Fraction:
    """Add CP-SAT's schedules to the candidates. Returns the least whole interval that it could not refute, or 0."""
    planner = best.planner
    search_plans(planner, best.cycles, registers, best.offer)
    refuted = list(prove_intervals(planner.freest_graph(), best.cycles, registers))
    planner.failures |= {Fraction(interval): REFUTED for interval in refuted}
    return Fraction(refuted[-1] + 1 if refuted else 0)


def _is_plain(block: Block, machine: Machine) -> bool:
    """Can each operation be moved by itself, or with those that must share its packet?"""
    for packet in block.packets:
        ops = [op for op in packet if not op.ends_block and op.form is not machine.packing.nop.form]
        written = [unit for op in ops for unit in op.written_units - machine.sticky]
        # A load that is written after a store in its packet still sees the memory from before.
        reversed_order = any(a.form.settings.store and b.form.settings.load for a, b in combinations(ops, 2))
        if units_of([machine.convention.stack]).intersection(written):
            return False  # an access that crossed it could leave a value below the stack pointer
        if reversed_order or len(set(written)) < len(written) or not all(map(moves_with_its_packet, ops)):
            return False
    return True
