"""Judge small rewrites of packed code, a block at a time, with its neighbours' timing in view."""

from collections.abc import Sequence

from isa.values import Units
from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.lifting.markers import describes_frame
from ppca.ir.routine import Bundle
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.restarts import best_schedule
from ppca.schedule.timing import Border, Schedule, first_reads, in_flight, in_order

WORK = 120  # operations placed for one offer
LARGEST_BLOCK = 200


class Offers:
    def __init__(self, liveness: Liveness, context: Context) -> None:
        self.liveness, self.context, self.machine = liveness, context, context.machine
        self.routine = liveness.routine
        self.blocks = list(self.routine.blocks)

    def is_open(self, index: int) -> bool:
        block = self.blocks[index]
        return not (block.frozen or block.call or block.exit) and len(block.packets) < LARGEST_BLOCK

    def only_follows(self, index: int, earlier: int) -> bool:
        block = self.blocks[index]
        apart = block.entry or block.frozen or any(map(describes_frame, block.header))
        return self.routine.predecessors[index] == (earlier,) != (index,) and not apart

    def border(self, index: int, successors: Sequence[int]) -> Border:
        """The worst that its neighbours ask, so that a change cannot move a stall into one of them."""
        border = Border()
        for before in self.routine.predecessors[index]:
            border = border.receiving(in_flight(self.machine, self.blocks[before].packets, {}))
        for after in successors:
            border = border.serving(first_reads(self.machine, self.blocks[after].packets))
        return border

    def cycles(self, index: int) -> int:
        packets = self.blocks[index].packets
        return len(in_order(self.machine, packets, Border()) or packets)

    def pack(self, packets: Sequence[Bundle], live_out: Units, border: Border, most: int) -> Schedule | None:
        graph = BlockGraph(self.context, packets, live_out)
        if max(graph.plain_heights, default=0) > most:
            return None
        legal = not any(map(self.machine.packing.fault, packets))
        known = in_order(self.machine, packets, border) if legal else None
        found = best_schedule(graph, known, most, border, lambda: None, WORK)
        return found if found is not None and len(found) <= most else None
