"""Which units hold a value that may still be read.

A conditional write kills nothing. A variable is not live where no write can have reached it, or one that
is set on one path only would occupy a register all the way from the entry.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from isa.values import NOTHING, Units, is_virtual
from ppca.analysis.cache import cached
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
    """A view of the solution that is cached on the routine."""

    def __init__(self, routine: Routine) -> None:
        self.routine = routine
        self.steps, self.live_in, self.live_out = _solve(routine)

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


# A pass that changes one loop has the routine solved again, and all but a few blocks then meet the same sets.
_live_before = lru_cache(maxsize=1 << 13)(Step.live_before)


@lru_cache(maxsize=1 << 13)
def _joined(known: Units, more: Units) -> Units:
    return more if known < more else known if more <= known else known | more


@cached
def _solve(routine: Routine) -> tuple[Sequence[Sequence[Step]], Sequence[Units], Sequence[Units]]:
    summaries = list(map(_summary, routine.blocks))
    leaving = propagate(
        routine.predecessors,
        dict.fromkeys(reversed(range(len(summaries))), NOTHING),
        lambda index, live: _live_before(summaries[index], live),
        _joined,
        backwards=True,
    )
    live_out = [leaving[index] for index in range(len(summaries))]
    live_in = list(map(_live_before, summaries, live_out))
    entries = {index: block.entry.units for index, block in enumerate(routine.blocks) if block.entry}
    if suspects := frozenset(u for index, given in entries.items() for u in live_in[index] - given if is_virtual(u)):
        unwritten = propagate(
            routine.successors,
            {index: suspects - given for index, given in entries.items()},
            lambda index, units: units - summaries[index].writes,
            frozenset.intersection,
        )
        for index, units in unwritten.items():
            live_in[index] -= units
            live_out[index] -= units - summaries[index].writes
    return tuple(map(_steps, routine.blocks)), tuple(live_in), tuple(live_out)


@cached
def _steps(block: Block) -> Sequence[Step]:
    return (*map(packet_step, block.packets), *closing_steps(block))


@cached
def _summary(block: Block) -> Step:
    steps, reads = _steps(block), NOTHING
    for step in reversed(steps):
        reads = step.live_before(reads)
    writes, kills = NOTHING.union(*(s.writes for s in steps)), NOTHING.union(*(s.kills for s in steps))
    return Step(reads | block.watched, writes, kills)
