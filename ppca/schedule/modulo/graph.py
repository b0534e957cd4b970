"""The dependence graph of a loop body, with edges that reach into later iterations.

An edge asks that `time[target] + distance * interval >= time[source] + latency`. The edges that keep one
iteration's value from being overwritten by a later one depend on how many registers take turns, so they are
made for a given unrolling.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import combinations_with_replacement, pairwise
from typing import Literal, NamedTuple

from isa.forms import Op
from isa.values import NOTHING, Register, Unit, Units
from ppca.analysis.addresses import Addresses, Reach, Sum
from ppca.analysis.definitions import conditions_by_op, never_sees
from ppca.analysis.observed import orderings
from ppca.ir.context import Context
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Bundle
from ppca.schedule.graph import Choice
from ppca.schedule.modulo.pointers import Pointers
from ppca.schedule.modulo.values import BodyValues, Family, Use

FURTHEST_DISTANCE = 32  # accesses that meet later than this are taken to meet then


class Edge(NamedTuple):
    source: int
    target: int
    latency: int
    distance: int
    kind: Literal["value", "memory", "order", "reuse", "bond"]
    unit: Unit = ""


class Style(NamedTuple):
    keep_copies: bool = False
    move_offsets: bool = False  # an access may cross its pointer's increments
    forwarded: tuple[Edge, ...] = ()  # whose values are read in the packet that makes them


class LoopGraph:
    def __init__(
        self,
        context: Context,
        packets: Sequence[Bundle],
        live_out: Units,
        style: Style,
        locked: Units = NOTHING,
    ) -> None:
        """`live_out` is what the next iteration, or the code after the loop, reads."""
        self.context, self.machine, self.style = context, context.machine, style
        self._live_out, self._locked = live_out, locked
        machine, ops = self.machine, [op for packet in packets for op in packet]
        read = NOTHING.union(*(op.read_units for op in ops))
        self.idle_flags = NOTHING if machine.flags & (read | live_out) else machine.flags
        replaced = NOTHING.union(*(op.killed_units for op in ops))
        ignored = self.idle_flags | (machine.sticky - read - replaced)
        self.pointers = Pointers(machine, packets if style.move_offsets else ())
        self.values = BodyValues(packets, live_out, ignored, locked | self.pointers.units, style.keep_copies)
        self.ops = self.values.ops
        new = {edge.target: frozenset([edge.unit]) for edge in style.forwarded}
        self.forms = [self.forms_of(op, new.get(node, NOTHING)) for node, op in enumerate(self.ops)]
        self.choices = [Choice.of((forms or [op])[0], NOTHING) for op, forms in zip(self.ops, self.forms, strict=True)]
        self.bonds = _bonds(packets, self.ops, style.forwarded)
        signatures = [
            [[op.form.signature for op in self.forms[member]] for member in self.issued_with(node)]
            for node in range(len(self.ops))
        ]
        self.kinds = [signatures.index(each) for each in signatures]  # equal for operations that pack alike
        self.packable: dict[tuple[int, ...], bool] = {}  # by the kinds in a row
        self._addresses, self._conditions = Addresses(packets), conditions_by_op(packets)

    def restyled(self, style: Style) -> "LoopGraph":
        return LoopGraph(self.context, self.values.packets, self._live_out, style, self._locked)

    def issued_with(self, node: int) -> Sequence[int]:
        """What takes room in a row because of `node`. The first of a bond stands for all of it."""
        bond = self.bonds.get(node, (node,))
        return bond if bond[0] == node else ()

    def forms_of(self, op: Op, new: Units) -> list[Op]:
        """Those with the timing of the first that reads just `new` from its packet. They differ in what they occupy."""
        every = (Choice.of(each, NOTHING) for each in self.context.equivalents.of(op, self.idle_flags))
        choices = [each for each in every if each.new == new and new.isdisjoint(each.op.old_units)]

        def timing(choice: Choice) -> tuple[object, ...]:
            writes = {u: stage for u, stage in choice.write_stage.items() if u not in self.idle_flags}
            return choice.read_stage, writes, choice.op.form.disturbs if not self.idle_flags else ()

        return [choice.op for choice in choices if timing(choice) == timing(choices[0])]

    @cached_property
    def probes(self) -> list[list[Op]]:
        """The forms on registers of their own, as those of different iterations are."""
        found, makers = [], {(edge.target, edge.unit): edge.source for edge in self.style.forwarded}
        for node, forms in enumerate(self.forms):
            named = (arg for arg in self.ops[node].args if isinstance(arg, Register) and arg.kind)
            private = {u: f"%{makers.get((node, u), node)}:{u}" for register in named for u in register.units}
            found.append([rename_op(self.machine, op, private, private) for op in forms])
        return found

    @cached_property
    def lasting_edges(self) -> list[Edge]:
        """Those that hold however many registers there are."""
        found = [edge for family in self.values.families for edge in self._within(family)]
        return [*found, *self._memory_edges(), *self._order_edges(), *self._disturbances(), *self._bond_edges()]

    def edges(self, unrolling: int) -> list[Edge]:
        found = list(self.lasting_edges)
        for family in self.values.families:
            first = family.writes[0]
            found += self._overwriting(family, -1, Use(first.node, first.lag + (1 if family.fixed else unrolling)))
        return found

    def _reads(self, family: Family, version: int) -> Iterator[Use]:
        return (use for use in family.reads[version] if not self.pointers.floats(self.ops[use.node], family.unit))

    def _within(self, family: Family) -> Iterator[Edge]:
        for version, write in enumerate(family.writes):
            for use in self._reads(family, version):
                yield Edge(
                    write.node,
                    use.node,
                    self._latency(family, write, use),
                    use.lag - write.lag,
                    "value",
                    family.unit,
                )
        for version, (_, following) in enumerate(pairwise(family.writes)):
            yield from self._overwriting(family, version, following)

    def _latency(self, family: Family, write: Use, use: Use) -> int:
        producer, consumer = self.choices[write.node], self.choices[use.node]
        link = write.node, use.node, use.lag - write.lag, family.unit
        forwarded = any((e.source, e.target, e.distance, e.unit) == link for e in self.style.forwarded)
        if forwarded or self._are_alternatives(family, write, use):
            return 0
        stage = producer.write_stage[family.unit]
        names = (u for u, value in self.values.read[use.node].items() if value.family is family)
        return self.machine.timing.distance(stage, min(consumer.read_stage.get(name, stage) for name in names))

    def _are_alternatives(self, family: Family, write: Use, later: Use) -> bool:
        """Are they from the two arms of an `if`, and can they share a packet?"""
        first, second = self.ops[write.node], self.ops[later.node]
        if write.node >= later.node or write.lag != later.lag:
            return False
        if not never_sees(second, first, family.unit, self._conditions, self.machine):
            return False
        return not self.machine.packing.fault([(self.forms_of(op, NOTHING) or [op])[0] for op in (first, second)])

    def _overwriting(self, family: Family, version: int, writer: Use) -> Iterator[Edge]:
        """`writer` follows one of a family's writes, and every read of that."""
        earlier, overwriter = family.writes[version], self.choices[writer.node]
        gap = int(not self._are_alternatives(family, earlier, writer))
        yield Edge(earlier.node, writer.node, gap, writer.lag - earlier.lag, "reuse", family.unit)
        for use in self._reads(family, version):
            reader = self.choices[use.node]
            lands_early = overwriter.write_stage[family.unit] <= reader.read_stage.get(family.unit, 0)
            wait = self.machine.timing.exposed and lands_early and use.node != writer.node
            yield Edge(use.node, writer.node, int(wait), writer.lag - use.lag, "reuse", family.unit)

    def _disturbances(self) -> Iterator[Edge]:
        """What may disturb flags that are in use keeps its place among the operations that touch them."""
        flags = self.machine.flags - self.idle_flags
        touching = [n for n, op in enumerate(self.ops) if flags & (op.read_units | op.written_units)]
        for node in (node for node, op in enumerate(self.ops) if flags.intersection(op.form.disturbs)):
            for other in (other for other in touching if other != node):
                first, second = sorted((node, other))
                yield Edge(first, second, 0, 0, "reuse")
                yield Edge(second, first, 0, 1, "reuse")

    def _bond_edges(self) -> Iterator[Edge]:
        for node, (first, *_) in self.bonds.items():
            if node != first:
                yield from (Edge(first, node, 0, 0, "bond"), Edge(node, first, 0, 0, "bond"))

    def _memory_edges(self) -> Iterator[Edge]:
        reaches = self._addresses.reaches
        accesses = [node for node, op in enumerate(self.ops) if op.memory]
        for first, second in combinations_with_replacement(accesses, 2):
            pairs = [
                (a, b) for a in reaches[self.ops[first]] for b in reaches[self.ops[second]] if a.stores or b.stores
            ]
            onward = [self._first_meeting(a, b, int(first == second)) for a, b in pairs]
            back = [self._first_meeting(b, a, 1) for a, b in pairs if first != second]
            for source, target, distances in ((first, second, onward), (second, first, back)):
                if known := [distance for distance in distances if distance is not None]:
                    yield Edge(source, target, 1, min(known), "memory")

    def _order_edges(self) -> Iterator[Edge]:
        """Observed accesses keep their order within an iteration, and into the next."""
        packets = [[op for op in packet if op.observed] for packet in self.values.packets]
        nodes = {op: (node, 0) for node, op in enumerate(self.ops)}
        later = {op: replace(op) for packet in packets for op in packet}
        nodes |= {twin: (nodes[op][0], 1) for op, twin in later.items()}
        twice = [*packets, *([later[op] for op in packet] for packet in packets)]
        for first, second, latency in orderings(twice, self.machine, self.context.serial):
            (source, iteration), (target, distance) = nodes[first], nodes[second]
            if not iteration and source != target:
                yield Edge(source, target, latency, distance, "order")

    def _first_meeting(self, a: Reach, b: Reach, soonest: int) -> int | None:
        """The fewest iterations after which `b` may touch what `a` did; None if it never does."""
        if a.region and b.region and a.region != b.region:
            return None
        stride = self._stride(a.address) if a.address.terms == b.address.terms else None
        if stride is None:
            return 1 if soonest == 0 and not a.may_overlap(b) else soonest
        lead, span = b.address.constant - a.address.constant + b.size - 1, a.size + b.size - 1
        for distance in range(soonest, FURTHEST_DISTANCE if stride else soonest + 1):
            if (lead + distance * stride) % (1 << a.width) < span:
                return distance
        return FURTHEST_DISTANCE if stride else None

    def _stride(self, address: Sum) -> int | None:
        """By how much an address moves in each iteration, if that is always the same."""
        stride = 0
        for name, times in address.terms:
            if isinstance(name, str) and name in self.values.final:
                after = self._addresses.values.get(name)
                if after is None or after.terms != Sum.unknown(name).terms:
                    return None
                stride += times * after.constant
            elif not (isinstance(name, str) or (isinstance(name, tuple) and name[0] == "symbol")):
                return None
        return stride


def _bonds(packets: Sequence[Bundle], ops: Sequence[Op], forwarded: Sequence[Edge]) -> dict[int, tuple[int, ...]]:
    """What each operation must issue with: all of an inseparable packet, and both ends of a forwarded value."""
    nodes = {op: node for node, op in enumerate(ops)}
    whole = (packet for packet in packets if any(op.form.settings.inseparable for op in packet))
    groups = [tuple(nodes[op] for op in packet if op in nodes) for packet in whole]
    bonds: dict[int, tuple[int, ...]] = {}
    for group in (*groups, *((edge.source, edge.target) for edge in forwarded)):
        joined = tuple(sorted({member for node in group for member in bonds.get(node, (node,))}))
        bonds |= dict.fromkeys(joined, joined)
    return bonds
