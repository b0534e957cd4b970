"""Decide which reads and writes the engine must time.

A write is marked with the moment its result is ready, and a read waits for that moment: an interlocked
machine stalls, and an exposed one faults. The test is made as the program runs, so it holds across
branches. Where a result can be late by one packet at most, pairs that cannot meet are left out, and
well-scheduled code pays next to nothing.
"""

from collections.abc import Iterable, Sequence

from isa.forms import Op
from isa.machine import Machine
from isa.values import Unit
from sim.linked import LinkedPacket

Stages = dict[Unit, int]


def read_stages(ops: Iterable[Op]) -> Stages:
    """The earliest stage at which each unit is read. A `new` read waits for nothing."""
    reads = ((u, read.stage) for op in ops for read in op.reads if not read.new for u in read.register.units)
    return dict(sorted(reads, key=lambda pair: -pair[1]))


def write_stages(ops: Iterable[Op]) -> Stages:
    """The latest stage at which each unit is written."""
    return dict(sorted((pair for op in ops for pair in op.write_stages.items()), key=lambda pair: pair[1]))


def is_timed(machine: Machine, packet: LinkedPacket) -> bool:
    """A serial program stalls like any other, but has no hazards."""
    return not (packet.serial and machine.timing.exposed)


def _may_jump(packet: LinkedPacket) -> bool:
    return any(op.form.transfers_control for op in packet.ops)


class Interlocks:
    def __init__(self, machine: Machine, packets: Sequence[LinkedPacket], closers: Sequence[Op]) -> None:
        """`packets` are in the order of the code, and the hardware tries `closers` by itself."""
        self._timing, self._packets = machine.timing, packets
        self._reads = [read_stages(p.ops) if is_timed(machine, p) else {} for p in packets]
        self._writes = [write_stages(p.ops) if is_timed(machine, p) else {} for p in packets]
        earliest = _merge([*self._reads, read_stages(closers)], latest=False)
        self._latest = _merge(self._writes, latest=True)
        distances = {u: self._timing.distance(s, earliest[u]) for u, s in self._latest.items() if u in earliest}
        self._timed = {unit for unit, distance in distances.items() if distance > 1}
        delays = any(packet.slots for packet in packets)
        self._time_all = bool(closers) or delays or machine.timing.exposed or max(distances.values(), default=1) > 2
        self._before_jumps = _merge((w for w, p in zip(self._writes, packets, strict=True) if _may_jump(p)), True)
        self._after_jumps = _merge((r for n, r in enumerate(self._reads) if self._may_land(n)), False)

    def _may_land(self, number: int) -> bool:
        return number == 0 or self._packets[number].labelled or _may_jump(self._packets[number - 1])

    def _late(self, unit: Unit, writes: Stages, reads: Stages) -> bool:
        return unit in writes and unit in reads and self._timing.distance(writes[unit], reads[unit]) > 1

    def timed_reads(self, reads: Stages) -> Stages:
        return {unit: stage for unit, stage in reads.items() if self._late(unit, self._latest, reads)}

    def waits(self, number: int) -> Stages:
        reads = self.timed_reads(self._reads[number])
        if self._time_all:
            return reads
        sources = [self._writes[number - 1], self._before_jumps if self._may_land(number) else {}]
        return {u: stage for u, stage in reads.items() if any(self._late(u, w, reads) for w in sources)}

    def marks(self, number: int) -> Stages:
        writes = {unit: stage for unit, stage in self._writes[number].items() if unit in self._timed}
        if self._time_all:
            return writes
        readers = [
            *self._reads[number + 1 : number + 2],
            self._after_jumps if _may_jump(self._packets[number]) else {},
        ]
        return {u: stage for u, stage in writes.items() if any(self._late(u, writes, r) for r in readers)}


def _merge(many: Iterable[Stages], latest: bool) -> Stages:
    pairs = {pair for stages in many for pair in stages.items()}
    return dict(sorted(pairs, key=lambda pair: pair[1], reverse=not latest))
