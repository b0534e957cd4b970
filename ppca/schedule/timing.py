"""Time packets in their given order: where an exposed pipeline needs a nop, or an interlocked one stalls.

A schedule has an empty packet for every such cycle. Latencies cross the edges of blocks as maps from register
units to pipeline stages: a write in flight is counted as if it had issued in the packet just before the edge, and a
read as if it issued in the packet just after.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from isa.forms import Op
from isa.machine import Machine
from isa.values import Unit
from ppca.ir.routine import Block, Bundle, Routine

Stages = Mapping[Unit, int]
Schedule = list[Bundle]


@dataclass(frozen=True)
class Boundary:
    """The latencies that cross a block's start and end."""

    arriving: Stages = field(default_factory=dict)  # writes in flight when it starts
    expected: Stages = field(default_factory=dict)  # reads in the packet after its last

    def with_writes(self, flying: Stages) -> "Boundary":
        later = {unit: max(stage, self.arriving.get(unit, stage)) for unit, stage in flying.items()}
        return Boundary({**self.arriving, **later}, self.expected)

    def with_reads(self, reads: Stages) -> "Boundary":
        earlier = {unit: min(stage, self.expected.get(unit, stage)) for unit, stage in reads.items()}
        return Boundary(self.arriving, {**self.expected, **earlier})


ISOLATED = Boundary()


def boundary_between(machine: Machine, predecessors: Iterable[Block], successors: Iterable[Block]) -> Boundary:
    """The worst case over these neighbours, so that a new schedule cannot move a stall into one of them."""
    boundary = ISOLATED
    for block in predecessors:
        boundary = boundary.with_writes(in_flight(machine, block.packets, {}))
    for block in successors:
        boundary = boundary.with_reads(first_reads(machine, block.packets))
    return boundary


def as_written(
    machine: Machine, packets: Sequence[Bundle], boundary: Boundary = ISOLATED, symbolic: bool = False
) -> Schedule | None:
    """As `in_order`, but None if a packet is illegal. Packets of variables are taken on trust."""
    return in_order(machine, packets, boundary) if symbolic or not any(map(machine.packing.fault, packets)) else None


def cycles_in_order(machine: Machine, packets: Sequence[Bundle], boundary: Boundary = ISOLATED) -> int:
    return len(in_order(machine, packets, boundary) or packets)


def in_order(machine: Machine, packets: Sequence[Bundle], boundary: Boundary) -> Schedule | None:
    """The packets with their idle cycles, or None if more follows the terminator than its delay slots hold."""
    timing = machine.timing
    written = {unit: (-1, stage) for unit, stage in boundary.arriving.items()}
    schedule: Schedule = []
    ending = None  # the terminator's cycle and delay

    def ready(reads: Iterable[tuple[Unit, int]]) -> int:
        waits = (written[u][0] + timing.distance(written[u][1], stage) for u, stage in reads if u in written)
        return max(waits, default=0)

    for packet in packets:
        reads = ((u, a.stage) for op in packet for a in op.reads if not a.new for u in a.register.units)
        schedule += [()] * (ready(reads) - len(schedule))
        for op in packet:
            if op.ends_block:
                ending = len(schedule), op.form.settings.delay
            for access in op.writes:
                for unit in access.register.units:
                    cycle, stage = written.get(unit, (0, access.stage))
                    earlier = stage - (len(schedule) - cycle) * timing.stages_per_cycle  # results land in order
                    written[unit] = len(schedule), max(access.stage, earlier)
        schedule.append(packet)
    length = max(len(schedule), ready(boundary.expected.items()))
    if ending is None:
        return schedule + [()] * (length - len(schedule))
    issued, delay = ending
    if length <= issued + 1 + delay:
        return schedule + [()] * (issued + 1 + delay - len(schedule))
    if not timing.exposed and sum(map(bool, schedule[issued + 1 :])) <= delay:
        return schedule + [()] * (length - len(schedule))  # it only stalls
    return None


def in_flight(machine: Machine, packets: Sequence[Bundle], arriving: Stages) -> dict[Unit, int]:
    """The results that may still be on their way after `packets`."""
    step, earliest = machine.timing.stages_per_cycle, machine.earliest_read
    flying = dict(arriving)
    for packet in packets:
        flying = {unit: stage - step for unit, stage in flying.items() if stage - 2 * step > earliest}
        for op in packet:
            for access in op.writes:
                for unit in access.register.units if access.stage - step > earliest else ():
                    flying[unit] = max(access.stage, flying.get(unit, access.stage))
    return flying


def first_reads(machine: Machine, packets: Sequence[Bundle]) -> dict[Unit, int]:
    """The earliest stage, counted from their first packet, at which `packets` read each live-in unit."""
    found: dict[Unit, int] = {}
    replaced: set[Unit] = set()
    for cycle, packet in enumerate(packets):
        for access in (access for op in packet for access in op.reads if not access.new):
            stage = access.stage + cycle * machine.timing.stages_per_cycle
            found |= {u: min(stage, found.get(u, stage)) for u in access.register.units if u not in replaced}
        replaced.update(*(op.killed_units for op in packet))
    return found


def block_cycles(routine: Routine, machine: Machine) -> list[int]:
    """Each block's cycles, with the stalls of its worst predecessor; in a loop of one block, of the back edge."""
    found = []
    for index, block in enumerate(routine.blocks):
        before = [index] if index in routine.predecessors[index] else routine.predecessors[index]
        ways = [in_flight(machine, routine.blocks[b].packets, {}) for b in before if not routine.blocks[b].call]
        found.append(max(cycles_in_order(machine, block.packets, Boundary(arriving)) for arriving in ways or [{}]))
    return found


def spell_out(machine: Machine, schedule: Schedule) -> list[Bundle]:
    """Write the nops that the machine needs: for every empty cycle, or only for empty delay slots."""
    nop = machine.packing.nop
    packets = [packet for packet in schedule if packet or machine.timing.exposed]
    for number, packet in enumerate(packets):
        if delay := max((op.form.settings.delay for op in packet), default=0):
            packets += [()] * (number + 1 + delay - len(packets))
    return [
        packet if any(not op.form.settings.suffix for op in packet) else (Op(nop.form), *packet) for packet in packets
    ]
