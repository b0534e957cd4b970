"""Which units hold a value that may still be read.

A conditional write kills nothing. A variable is not live where no write can have reached it, or one that
is set on one path only would occupy a register all the way from the entry.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isa.values import NOTHING, Units, is_virtual
from ppca.ir.graphs import propagate
from ppca.ir.routine import Block, Bundle, Routine


class Step(NamedTuple):
    """A packet, or what follows a block's last one: its call, then its exit."""

    reads: Units
    writes: Units = NOTHING
    kills: Units = NOTHING
    ops: Bundle = ()

    def live_before(self, after: Units) -> Units:
        return (after - self.kills) | self.reads


def packet_step(packet: Bundle) -> Step:
    if len(packet) == 1:
        return Step(packet[0].old_units, packet[0].written_units, packet[0].killed_units, packet)
    return Step(
        NOTHING.union(*(op.old_units for op in packet)),
        NOTHING.union(*(op.written_units for op in packet)),
        NOTHING.union(*(op.killed_units for op in packet)),
        packet,
    )


def closing_steps(block: Block) -> list[Step]:
    found = []
    if call := block.call:
        found.append(Step(call.reads, call.clobbers, call.clobbers if call.certain else NOTHING))
    if block.exit or block.locked:
        found.append(Step(block.locked | (block.exit.units if block.exit else NOTHING)))
    return found


class Liveness:
    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.steps = [[*map(packet_step, block.packets), *closing_steps(block)] for block in routine.blocks]
        summaries = [
            _summary([Step(block.watched), *steps]) for block, steps in zip(routine.blocks, self.steps, strict=True)
        ]
        leaving = propagate(
            routine.predecessors,
            dict.fromkeys(reversed(range(len(summaries))), NOTHING),
            lambda index, live: summaries[index].live_before(live),
            frozenset.union,
        )
        self.live_out = [leaving[index] for index in range(len(summaries))]
        self.live_in = [summary.live_before(live) for summary, live in zip(summaries, self.live_out, strict=True)]
        self._forget_unwritten([summary.writes for summary in summaries])

    def backwards(self, index: int) -> Iterator[tuple[Step, Units]]:
        """A block's steps from last to first, each with what is live after it."""
        live = self.live_out[index]
        for step in reversed(self.steps[index]):
            yield step, live
            live = step.live_before(live)

    def forwards(self, index: int) -> list[tuple[Step, Units]]:
        return list(self.backwards(index))[::-1]

    def after_packets(self, index: int) -> Units:
        """What is live after a block's last packet, before its call or exit."""
        live = self.live_out[index]
        for step in reversed(self.steps[index][len(self.routine.blocks[index].packets) :]):
            live = step.live_before(live)
        return live

    def _forget_unwritten(self, writes: Sequence[Units]) -> None:
        entries = {index: block.entry for index, block in enumerate(self.routine.blocks) if block.entry}
        suspects = frozenset(
            unit for index, entry in entries.items() for unit in self.live_in[index] - entry.units if is_virtual(unit)
        )
        if not suspects:
            return
        unwritten = propagate(
            self.routine.successors,
            {index: suspects - entry.units for index, entry in entries.items()},
            lambda index, units: units - writes[index],
            frozenset.intersection,
        )
        for index, units in unwritten.items():
            self.live_in[index] -= units
            self.live_out[index] -= units - writes[index]


def _summary(steps: Sequence[Step]) -> Step:
    reads = NOTHING
    for step in reversed(steps):
        reads = step.live_before(reads)
    return Step(reads, NOTHING.union(*(s.writes for s in steps)), NOTHING.union(*(s.kills for s in steps)))
