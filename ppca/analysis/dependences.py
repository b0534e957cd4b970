"""Dependences between the operations of straight-line code that may repeat. A block is a loop of one trip.

An edge asks that `time[target] + distance * interval >= time[source] + latency`. Operations that must share a packet
have edges both ways. Which accesses share a register is the scheduler's to say, since it may rename them; the order
that follows from that, and all order in memory, is stated here.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations_with_replacement, pairwise
from typing import Literal, NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.values import Unit
from ppca.analysis.affine import Affine, State, Trace
from ppca.analysis.definitions import are_exclusive, conditions_by_op, never_sees
from ppca.analysis.observed import orderings
from ppca.ir.routine import Bundle

Kind = Literal["value", "memory", "order", "reuse", "exclusive", "packet"]


class Edge(NamedTuple):
    source: int
    target: int
    latency: int  # of a value, 0 until the forms at both ends are chosen
    distance: int  # in iterations
    kind: Kind
    unit: Unit = ""  # that carries a value

    @property
    def essential(self) -> bool:
        """Would it remain if every value had a register of its own?"""
        return self.kind in ("value", "memory", "order")


class Use(NamedTuple):
    """An operation's access to a register, as it was `lag` iterations ago."""

    node: int
    lag: int = 0


class Separation(NamedTuple):
    """What is known of a loop's accesses that its body does not show."""

    related: State  # registers that start at a known distance from others, and keep it
    parted: frozenset[tuple[int | None, int | None]]  # ranks: the first never meets a later trip's second


NO_SEPARATION = Separation({}, frozenset())


def together(members: Sequence[int]) -> Iterator[Edge]:
    for first, second in pairwise(members):
        yield from (Edge(first, second, 0, 0, "packet"), Edge(second, first, 0, 0, "packet"))


class Dependences:
    def __init__(self, machine: Machine, packets: Sequence[Bundle], ops: Sequence[Op], repeats: bool) -> None:
        """Edges number the operations as `ops` does, which may leave out copies."""
        self.machine, self.packets, self.ops, self.repeats = machine, packets, ops, repeats
        self.packet_of = {op: number for number, packet in enumerate(packets) for op in packet}
        self._conditions = conditions_by_op(packets)

    def are_exclusive(self, first: Use, second: Use) -> bool:
        """Are they from the two arms of an `if`?"""
        return first.lag == second.lag and are_exclusive(self.ops[first.node], self.ops[second.node], self._conditions)

    def flow(self, writer: Use, reader: Use, unit: Unit, may_share: Callable[[Op, Op], bool] | None = None) -> Edge:
        """A reader that does nothing whenever the writer acts may join its packet, if `may_share` agrees."""
        first, second = self.ops[writer.node], self.ops[reader.node]
        unseen = writer.lag == reader.lag and never_sees(second, first, unit, self._conditions, self.machine)
        if unseen and (may_share is None or may_share(first, second)):
            return Edge(writer.node, reader.node, 0, 0, "exclusive")
        return Edge(writer.node, reader.node, 0, reader.lag - writer.lag, "value", unit)

    def reuse(self, writer: Use, unit: Unit, writers: Iterable[Use], readers: Iterable[Use]) -> Iterator[Edge]:
        """Anti- and output dependences: `writer` replaces what `writers` left and `readers` saw."""
        op = self.ops[writer.node]
        for reader in (reader for reader in readers if reader != writer):
            wait = self.machine.timing.exposed and self._lands_before_read(op, self.ops[reader.node], unit)
            yield Edge(reader.node, writer.node, int(wait), writer.lag - reader.lag, "reuse")
        for earlier in writers:
            wait = not self.are_exclusive(earlier, writer)
            yield Edge(earlier.node, writer.node, int(wait), writer.lag - earlier.lag, "reuse")

    def _lands_before_read(self, writer: Op, reader: Op, unit: Unit) -> bool:
        """An exposed pipeline may land an early write before a late read of the same packet."""
        if reader is writer or self._share_a_packet(reader, writer):
            return False
        read = max((access.stage for access in reader.reads if unit in access.register.units), default=0)
        return any(access.stage <= read for access in writer.writes if unit in access.register.units)

    def _share_a_packet(self, first: Op, second: Op) -> bool:
        return not self.repeats and self.packet_of[first] == self.packet_of[second]

    def memory(self, known: Separation = NO_SEPARATION) -> Iterator[Edge]:
        accesses = [node for node, op in enumerate(self.ops) if op.memory]
        if not (stores := {node for node in accesses if self.ops[node].form.settings.store}):
            return
        trace = Trace(self.packets, known.related)
        extents = {node: trace.extents[self.ops[node]] for node in accesses}
        strides = {n: [trace.stride(e.address) if self.repeats else Affine() for e in extents[n]] for n in accesses}

        def soonest(source: int, target: int) -> int | None:
            a, b, found = self.ops[source], self.ops[target], None
            if (a.rank, b.rank) in known.parted:
                return None
            for extent, stride in zip(extents[source], strides[source], strict=True):
                for later in extents[target]:
                    distance = extent.first_conflict(later, int(not self._precedes(source, target)), stride)
                    if distance is not None and (found is None or distance < found):
                        found = distance
            return found

        for first, second in combinations_with_replacement(accesses, 2):
            if first not in stores and second not in stores:
                continue
            if self.repeats:
                for source, target in dict.fromkeys([(first, second), (second, first)]):
                    if (distance := soonest(source, target)) is not None:
                        shared = not distance and self.packet_of[self.ops[source]] == self.packet_of[self.ops[target]]
                        yield Edge(source, target, int(not shared), distance, "memory")
            elif first != second and soonest(first, second) is not None:
                yield self._within_a_block(first, second)

    def _precedes(self, first: int, second: int) -> bool:
        """In one trip. A packet's loads come before its stores."""
        a, b = self.ops[first], self.ops[second]
        swapped = (
            self.repeats and self.packet_of[a] == self.packet_of[b] and a.form.settings.load != b.form.settings.load
        )
        return bool(a.form.settings.load) if swapped else first < second

    def _within_a_block(self, first: int, second: int) -> Edge:
        """A block's packets keep the source's order within them, so two accesses may be able to share one."""
        a, b = self.ops[first], self.ops[second]
        if not self._share_a_packet(a, b):
            only_stores = not (a.form.settings.load or b.form.settings.load)
            ordered = only_stores and self.machine.properties.get("ordered_stores")
            return Edge(first, second, int(not ordered), 0, "memory")
        loads_first = b.form.settings.load and not a.form.settings.load
        return Edge(*((second, first) if loads_first else (first, second)), 0, 0, "memory")

    def observed(self, serial: bool) -> Iterator[Edge]:
        """Observed accesses keep their order, within an iteration and into the next."""
        packets = [[op for op in packet if op.observed] for packet in self.packets]
        uses = {op: Use(node) for node, op in enumerate(self.ops)}
        if self.repeats:
            twins = {op: replace(op) for packet in packets for op in packet}
            uses |= {twin: Use(uses[op].node, 1) for op, twin in twins.items()}
            packets += [[twins[op] for op in packet] for packet in packets]
        for first, second, latency in orderings(packets, self.machine, serial):
            source, target = uses[first], uses[second]
            if not source.lag and source.node != target.node:
                yield Edge(source.node, target.node, latency, target.lag, "order")
