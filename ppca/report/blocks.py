"""What each block of a finished routine costs, and the least that it could."""

from typing import NamedTuple

from isa.machine import Machine
from ppca.flow.liveness import Liveness
from ppca.flow.routine import Routine
from ppca.options import Context
from ppca.schedule.bounds import Bound, block_bound
from ppca.schedule.graph import BlockGraph
from ppca.schedule.timing import Border, in_flight, in_order


class BlockFigures(NamedTuple):
    label: str
    packets: int
    stalls: int
    bound: int
    reason: str

    @property
    def cycles(self) -> int:
        return self.packets + self.stalls


def block_cycles(routine: Routine, machine: Machine) -> list[int]:
    """With the stalls of the worst way in; in a loop of one block, of the way round."""
    found = []
    for index, block in enumerate(routine.blocks):
        before = [index] if index in routine.predecessors[index] else routine.predecessors[index]
        ways = [
            in_flight(machine, routine.blocks[b].packets, {}) for b in before if not routine.blocks[b].call
        ]
        schedules = (in_order(machine, block.packets, Border(arriving)) for arriving in ways or [{}])
        found.append(max(len(schedule or block.packets) for schedule in schedules))
    return found


def measure_blocks(routine: Routine, context: Context) -> list[BlockFigures]:
    machine, liveness = context.machine, Liveness(routine)

    def bound(index: int) -> Bound:
        block = routine.blocks[index]
        if block.bound is not None:
            return Bound(block.bound, block.reason)
        packets = [
            tuple(op for op in packet if op.form is not machine.packing.nop.form) for packet in block.packets
        ]
        return block_bound(BlockGraph(context, packets, liveness.after_packets(index)))

    return [
        BlockFigures(block.label, len(block.packets), cycles - len(block.packets), *bound(index))
        for index, (block, cycles) in enumerate(
            zip(routine.blocks, block_cycles(routine, machine), strict=True)
        )
    ]
