"""Pack each block's operations into as few packets as dependences, the machine and the registers allow.

Before allocation the result must stay colourable. Blocks are first scheduled with the pressure limit at the size of
each register class, then with lower limits. If none colours, schedules are adopted one block at a time, innermost
first, and the other blocks keep their order until the pass runs again after allocation.
"""

from collections.abc import Callable
from itertools import product

from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.context import Context
from ppca.ir.editing import without
from ppca.ir.routine import Block, Bound, Routine
from ppca.regalloc.assignment import fits
from ppca.regalloc.interference import unit_classes
from ppca.schedule.boundaries import Unschedulable, time_routine
from ppca.schedule.bounds import block_bound
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.pressure import Pressure
from ppca.schedule.list.restarts import best_schedule
from ppca.schedule.timing import Boundary, Schedule, as_written, in_order

WORK_PER_ROUTINE = 3_000  # operations placed in extra tries; a loop's blocks get more than their share
ALLOWANCE = 100  # operations added to a routine's, so that a small one gets less work in all
MOST_SINGLE_TRIALS = 24


def compact_blocks(routine: Routine, context: Context, work: int = WORK_PER_ROUTINE) -> Routine:
    routine = routine.with_blocks(_without_nops(block, context) for block in routine.blocks)
    compactor = Compactor(Liveness(routine), context, work)
    candidates = []
    for spare in range(3):
        try:
            candidates.append(compactor.pack_all(spare))
        except Unschedulable:
            return routine  # `pad_hazards` will move its delay slots to its successors
        if fits(candidates[-1], context.machine):
            break
    else:
        candidates.append(routine)
    return _mix(candidates, compactor.depths, context)


def share_of(work: int, operations: int, depth: int, routine_size: int) -> int:
    """Of a routine's work, for one of its blocks."""
    return work * operations * (4 if depth else 1) // (routine_size + ALLOWANCE)


def _mix(candidates: list[Routine], depths: list[int], context: Context) -> Routine:
    """Start from the last candidate, which fits, and take from the others each shorter block that still does."""
    *tighter, best = candidates
    trials = min(MOST_SINGLE_TRIALS, 2 + 2 * WORK_PER_ROUTINE // (1 + sum(1 for _ in best.ops)))
    for index, candidate in product(sorted(range(len(depths)), key=lambda i: -depths[i]), tighter):
        block = candidate.blocks[index]
        if len(block.packets) < len(best.blocks[index].packets) and trials:
            trials -= 1
            trial = best.with_blocks((*best.blocks[:index], block, *best.blocks[index + 1 :]))
            best = trial if fits(trial, context.machine) else best
    return best


def _without_nops(block: Block, context: Context) -> Block:
    nops = [op for op in block.ops if op.form is context.machine.packing.nop.form]
    return without(block, nops) if nops and not block.frozen else block


class Compactor:
    """Schedules the blocks of one routine, and keeps their graphs for the next time."""

    def __init__(self, liveness: Liveness, context: Context, work: int = WORK_PER_ROUTINE) -> None:
        self.liveness, self.context, self.machine, self.work = liveness, context, context.machine, work
        self.routine = liveness.routine
        self.depths = loop_depths(self.routine)
        self.size = max(1, sum(1 for _ in self.routine.ops))
        self._graphs: dict[int, BlockGraph] = {}
        self._bounds: dict[int, Bound] = {}

    def graph(self, index: int) -> BlockGraph:
        if index not in self._graphs:
            packets = self.routine.blocks[index].packets
            self._graphs[index] = BlockGraph(self.context, packets, self.liveness.after_packets(index))
        return self._graphs[index]

    def bound(self, index: int) -> Bound:
        if index not in self._bounds:
            self._bounds[index] = self._bound(index)
        return self._bounds[index]

    def _bound(self, index: int) -> Bound:
        block = self.routine.blocks[index]
        if len(block.packets) == 1 and not any(op.form.settings.delay for op in block.ops):
            return Bound(1, "dependences")
        return block.bound or block_bound(self.graph(index))

    def pack_all(self, spare: int) -> Routine:
        """`spare` registers of each class are held back for pairs and ties, which pressure does not count."""
        limits = {name: len(each.registers) - spare for name, each in self.machine.classes.items()}
        classes = unit_classes(self.routine, self.machine) if self.routine.symbolic else {}

        def schedule(index: int, boundary: Boundary) -> Schedule | None:
            def pressure() -> Pressure | None:
                live = self.liveness.live_in[index]
                return Pressure.of(self.graph(index), live, classes, limits) if classes else None

            if self.routine.blocks[index].frozen:
                return in_order(self.machine, self.routine.blocks[index].packets, boundary)
            return self.pack(index, boundary, pressure)

        schedules = time_routine(self.liveness, self.machine, schedule)
        return self.routine.with_blocks(self._packed(index, each) for index, each in enumerate(schedules))

    def pack(
        self, index: int, boundary: Boundary, pressure: Callable[[], Pressure | None] = lambda: None
    ) -> Schedule | None:
        known = as_written(self.machine, self.routine.blocks[index].packets, boundary, self.routine.symbolic)
        if known is not None and len(known) <= self.bound(index).packets:
            return known
        graph, bound = self.graph(index), self.bound(index)
        # Restarts are wasted on a cold block, and on one that already had them before allocation.
        searched = self.routine.blocks[index].cold or (self.routine.allocation and not self.routine.symbolic)
        share = (
            2 * len(graph.nodes) if searched else share_of(self.work, len(graph.nodes), self.depths[index], self.size)
        )
        return best_schedule(graph, min(share, WORK_PER_ROUTINE // 2), known, bound.packets, boundary, pressure)

    def _packed(self, index: int, schedule: Schedule) -> Block:
        block = self.routine.blocks[index]
        if block.frozen:
            return block
        return block.with_packets(schedule).with_bound(self.bound(index))
