"""Write out a modulo schedule: prologue, kernel and epilogue, with a variable for each iteration in flight.

Operation `n` of iteration `i` issues at `times[n] + i * interval`. The code is that of the fewest iterations
that run the kernel once; since variables repeat with the kernel's period, it is right for any number of periods.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from isa.forms import Op
from isa.select.covering import Inexpressible
from isa.semantics import Read
from isa.values import Register, Unit, Units
from ppca.ir.renaming import rename_op, rename_register
from ppca.ir.routine import Bundle
from ppca.regalloc.copies import make_copy
from ppca.schedule.modulo.graph import LoopGraph
from ppca.schedule.modulo.scheduling import ModuloSchedule
from ppca.schedule.modulo.values import Value


class Expanded(NamedTuple):
    prologue: tuple[Bundle, ...]
    kernel: tuple[Bundle, ...]
    epilogue: tuple[Bundle, ...]


class Expansion:
    def __init__(self, graph: LoopGraph, schedule: ModuloSchedule, unrolling: int, tag: str) -> None:
        """`tag` sets this loop's new variables apart from all others."""
        self.graph, self.schedule, self.unrolling, self.tag = graph, schedule, unrolling, tag
        self.machine, self.values = graph.machine, graph.values
        self.iterations = schedule.stages - 1 + unrolling
        self._numbers = {family: number for number, family in enumerate(self.values.families)}
        self._rows: list[list[int]] = [[] for _ in range(schedule.interval)]
        for node, time in enumerate(schedule.times):
            self._rows[time % schedule.interval].append(node)
        self._stepped: Counter[Unit] = Counter()
        registers = (a.register for p in self.values.packets for op in p for a in op.reads + op.writes)
        self._registers = {unit: self._part(r, n) for r in registers if r.kind for n, unit in enumerate(r.units)}

    def _part(self, register: Register, number: int) -> Register:
        if len(register.units) == 1:
            return register
        half = self.machine.halves(register)[number]
        return half if half.virtual else self.machine.by_units[half.units]

    def code(self, live_in: Units, live_after: Units) -> Expanded:
        """Raises `Inexpressible` if an offset or a packet turns out not to exist."""
        interval = self.schedule.interval
        start = (self.schedule.stages - 1) * interval
        end = start + self.unrolling * interval
        packets = [self._packet(cycle, start <= cycle < start + interval) for cycle in range(end + start)]
        entering = [(value._replace(lag=value.lag + 1), 0, unit) for unit, value in self._carried(live_in)]
        leaving = [(value, self.iterations - 1, unit) for unit, value in self._carried(live_after)]
        held = [self._unit(value, 0) for value, _, _ in entering]
        if len(set(held)) < len(held) or any(value.lag > self.unrolling for value, _, _ in entering):
            raise Inexpressible
        if any(value.lag >= self.unrolling for value, _, _ in leaving):
            raise Inexpressible
        copies_in = [self._copy(*each, inwards=True, live=live_in) for each in entering]
        copies_out = [self._copy(*each, inwards=False, live=live_after) for each in leaving]
        return Expanded((*copies_in, *packets[:start]), tuple(packets[start:end]), (*packets[end:], *copies_out))

    def _carried(self, live: Units) -> Iterator[tuple[Unit, Value]]:
        return ((u, value) for u, value in self.values.final.items() if u in live and not value.family.fixed)

    def _unit(self, value: Value, iteration: int) -> Unit:
        if value.family.fixed:
            return value.family.unit
        return f"%{self.tag}.{self._numbers[value.family]}.{(iteration - value.lag) % self.unrolling}"

    def _copy(self, value: Value, iteration: int, unit: Unit, inwards: bool, live: Units) -> Bundle:
        outer = self._registers[unit]
        inner = rename_register(self.machine, outer, {unit: self._unit(value, iteration)})
        copy = make_copy(self.machine, *((inner, outer) if inwards else (outer, inner)), live)
        if copy is None:
            raise Inexpressible(Read(outer))
        return (copy,)

    def _packet(self, cycle: int, commented: bool) -> Bundle:
        interval, pointers = self.schedule.interval, self.graph.pointers
        due = [((cycle - self.schedule.times[node]) // interval, node) for node in self._rows[cycle % interval]]
        issued = sorted((iteration, node) for iteration, node in due if 0 <= iteration < self.iterations)
        options = [
            [self._instance(op, node, iteration, commented) for op in self._forms(node, iteration)]
            for iteration, node in issued
        ]
        packet = self.machine.packing.choose(options) if all(options) else None
        if packet is None or (packet and self.machine.packing.fault(packet)):
            raise Inexpressible
        for _, node in issued:
            self._stepped.update(pointers.steps.get(self.graph.ops[node], {}))
        return packet

    def _forms(self, node: int, iteration: int) -> list[Op]:
        op = self.graph.ops[node]
        if op in self.graph.pointers.bases:
            return self.graph.pointers.adjusted(op, iteration, self._stepped, self.schedule.forms[node].form.settings)
        return [self.schedule.forms[node]]

    def _instance(self, op: Op, node: int, iteration: int, commented: bool) -> Op:
        reads, writes = (
            {unit: self._unit(value, iteration) for unit, value in each[node].items()}
            for each in (self.values.read, self.values.written)
        )
        forwarded = {unit: reads[unit] for unit in self.graph.choices[node].new}
        renamed = rename_op(self.machine, op, reads, writes | forwarded)
        return replace(renamed, comments=op.comments if commented else (), iteration=iteration, rank=None)
