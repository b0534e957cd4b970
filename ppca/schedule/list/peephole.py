"""Reschedule a block of packed code after a small rewrite, for passes that keep the rewrite only if it pays."""

from collections.abc import Sequence

from isa.values import Units
from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.lifting.markers import describes_frame
from ppca.ir.routine import Bundle
from ppca.schedule.boundaries import reads_of_other_cases
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.restarts import best_schedule
from ppca.schedule.timing import (
    Boundary,
    Schedule,
    as_written,
    boundary_between,
    cycles_in_order,
)

WORK = 120  # operations placed for one rewrite
LARGEST_BLOCK = 200


class Rescheduler:
    """`blocks` starts as the routine's, and the pass puts each block that it has improved there."""

    def __init__(self, liveness: Liveness, context: Context) -> None:
        self.liveness, self.context, self.machine = liveness, context, context.machine
        self.routine = liveness.routine
        self.blocks = list(self.routine.blocks)
        self._strays = reads_of_other_cases(liveness, self.machine)

    def may_rewrite(self, index: int) -> bool:
        block = self.blocks[index]
        return not (block.frozen or block.call or block.exit) and len(block.packets) < LARGEST_BLOCK

    def only_follows(self, index: int, earlier: int) -> bool:
        """Is `earlier` the only way into the block, so that code may move from the one up into the other?"""
        block = self.blocks[index]
        apart = block.entry or block.frozen or any(map(describes_frame, block.header))
        return self.routine.predecessors[index] == (earlier,) != (index,) and not apart

    def boundary(self, index: int, successors: Sequence[int]) -> Boundary:
        before = (self.blocks[each] for each in self.routine.predecessors[index])
        boundary = boundary_between(self.machine, before, (self.blocks[each] for each in successors))
        return boundary.with_reads(self._strays.get(index, {}))

    def cycles(self, index: int) -> int:
        return cycles_in_order(self.machine, self.blocks[index].packets)

    def pack(self, packets: Sequence[Bundle], live_out: Units, boundary: Boundary, most: int) -> Schedule | None:
        """A schedule of at most `most` cycles, if one is found."""
        graph = BlockGraph(self.context, packets, live_out)
        if max(graph.plain_heights, default=0) > most:
            return None
        found = best_schedule(graph, WORK, as_written(self.machine, packets, boundary), most, boundary)
        return found if found is not None and len(found) <= most else None
