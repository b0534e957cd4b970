"""The dependence graph of a loop body, with edges that reach into later iterations.

The edges that keep one iteration's value from being overwritten by a later one depend on how many registers take
turns, so they are made for a given unrolling.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice, pairwise, product
from typing import NamedTuple

from isa.forms import Op
from isa.semantics import TRUE
from isa.values import NOTHING, Register, Unit, Units
from ppca.analysis.dependences import NO_SEPARATION, Dependences, Edge, Separation, Use, together
from ppca.ir.context import Context
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Bundle
from ppca.schedule.graph import Choice
from ppca.schedule.modulo.pointers import Pointers
from ppca.schedule.modulo.values import BodyValues, Family

MOST_RECHOICES = 32


class Style(NamedTuple):
    keep_copies: bool = False
    move_offsets: bool = False  # an access may cross its pointer's increments
    forwarded: tuple[Edge, ...] = ()  # whose values are read in the packet that makes them
    move_flags: bool = False  # their live ranges have no order, and the scheduler must keep them apart


class LoopGraph:
    def __init__(
        self,
        context: Context,
        packets: Sequence[Bundle],
        live_out: Units,
        style: Style,
        locked: Units = NOTHING,
        separation: Separation = NO_SEPARATION,
    ) -> None:
        """`live_out` is what the next iteration, or the code after the loop, reads."""
        self.context, self.machine, self.style = context, context.machine, style
        self._live_out, self._locked, self.separation = live_out, locked, separation
        machine, ops = self.machine, [op for packet in packets for op in packet]
        read = NOTHING.union(*(op.read_units for op in ops))
        self.idle_flags = NOTHING if machine.flags & (read | live_out) else machine.flags
        replaced = NOTHING.union(*(op.killed_units for op in ops))
        ignored = self.idle_flags | (machine.sticky - read - replaced)
        self.pointers = Pointers(machine, packets if style.move_offsets else ())
        self.values = BodyValues(packets, live_out, ignored, locked | self.pointers.units, style.keep_copies)
        self.ops = self.values.ops
        self._unread = self._unread_flags() if style.move_flags else {}
        new = {edge.target: frozenset([edge.unit]) for edge in style.forwarded}
        self.forms = [
            self.forms_of(op, new.get(node, NOTHING), self._passing(node)) for node, op in enumerate(self.ops)
        ]
        self.choices = [Choice.of((forms or [op])[0], NOTHING) for op, forms in zip(self.ops, self.forms, strict=True)]
        self.groups = _groups(packets, self.ops, style.forwarded)
        signatures = [
            [[(op.form.signature, self._spoils(op)) for op in self.forms[member]] for member in self.issued_with(node)]
            for node in range(len(self.ops))
        ]
        self.kinds = [signatures.index(each) for each in signatures]  # equal for operations that pack alike
        self._packable: dict[tuple[int, ...], bool] = {}  # by whether a row is guarded, and the kinds in it
        self._rules = Dependences(machine, packets, self.ops, repeats=True)

    def restyled(self, style: Style) -> "LoopGraph":
        return LoopGraph(self.context, self.values.packets, self._live_out, style, self._locked, self.separation)

    def issued_with(self, node: int) -> Sequence[int]:
        """The operations that `node` reserves slots for. Those that must share a packet are reserved by the first."""
        group = self.groups.get(node, (node,))
        return group if group[0] == node else ()

    def may_share_a_row(self, nodes: Sequence[int], guarded: bool = False) -> bool:
        key = guarded, *sorted([self.kinds[node] for node in nodes])
        if key not in self._packable:
            self._packable[key] = self.forms_in_a_row(nodes, guarded) is not None
        return self._packable[key]

    def forms_in_a_row(self, row: Iterable[int], guarded: bool = False) -> dict[int, Op] | None:
        """A form for each operation that issues with those of `row`, such that they make a packet.

        A row is `guarded` if flags are live across it.
        """
        nodes = [member for node in sorted(row, key=self.kinds.__getitem__) for member in self.issued_with(node)]
        allowed = ([n for n, op in enumerate(self.forms[node]) if not (guarded and self._spoils(op))] for node in nodes)
        for choice in islice(product(*allowed), MOST_RECHOICES):
            chosen = dict(zip(nodes, choice, strict=True))
            if not self.machine.packing.fault([self.probes[node][form] for node, form in chosen.items()]):
                return {node: self.forms[node][form] for node, form in chosen.items()}
        return None

    def readers(self, node: int, unit: Unit) -> list[Use] | None:
        """Of what `node` writes there. None if the value also leaves the iteration."""
        value = self.values.written[node][unit]
        handed_on = (held[:2] for name, held in self.values.final.items() if name in self._live_out)
        return None if value[:2] in handed_on else value.family.reads[value.version]

    def _passing(self, node: int) -> tuple[bool, bool]:
        """Whether its result must be bypassed; and whether it may then be transient."""
        edges = [edge for edge in self.style.forwarded if edge.source == node]
        if not (edges and self.context.equivalents.may_bypass(self.ops[node])):
            return False, False
        return True, {use.node for use in self.readers(node, edges[0].unit) or ()} == {edge.target for edge in edges}

    def forms_of(self, op: Op, new: Units, passing: tuple[bool, bool] = (False, False)) -> list[Op]:
        """Those with the timing of the first that reads just `new` from its packet. They differ in what they occupy."""
        spare, equivalents = self._unread.get(op, self.idle_flags), self.context.equivalents
        forms = [f for f in equivalents.of(op, spare) if (f.form.settings.bypass, f.is_chosen_transient) == passing]
        forms += [seen for unit in new for seen in equivalents.bypassing(forms, unit)]
        every = (Choice.of(each, NOTHING) for each in forms)
        choices = [each for each in every if each.new == new and new.isdisjoint(each.op.old_units)]

        def timing(choice: Choice) -> tuple[object, ...]:
            writes = {u: stage for u, stage in choice.write_stage.items() if u not in spare}
            return choice.read_stage, writes, () if self.idle_flags or self._unread else choice.op.form.disturbs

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
        found += self._rules.memory(self.separation)
        found += self._rules.observed(self.context.serial)
        found += () if self.style.move_flags else self._disturbances()
        return found + [edge for group in dict.fromkeys(self.groups.values()) for edge in together(group)]

    def edges(self, unrolling: int) -> list[Edge]:
        found = list(self.lasting_edges)
        for family in filter(self._keeps_order, self.values.families):
            first = family.writes[0]
            again = Use(first.node, first.lag + (1 if family.fixed else unrolling))
            reuse = self._rules.reuse(again, family.unit, family.writes[-1:], self._reads(family, -1))
            # A packet that bypasses a register cannot read its old value.
            bypasses = self.choices[first.node].op.form.settings.bypass and not family.fixed
            found += (edge._replace(latency=1) if bypasses else edge for edge in reuse)
        return found

    @cached_property
    def has_passing_flags(self) -> bool:
        """Whether it reads flags, and only ones that it has surely written in the same iteration."""
        flags, accesses = self.machine.flags, (access for op in self.ops for access in op.writes)
        conditional = any(access.guard != TRUE and not flags.isdisjoint(access.register.units) for access in accesses)
        return not (self.idle_flags or flags & self._live_out or conditional) and bool(flags)

    def _unread_flags(self) -> dict[Op, Units]:
        """Those that each operation may write or not, in a row that is not guarded."""
        unread = dict.fromkeys(self.ops, self.machine.flags)
        for family in self.values.families:
            for write in (write for write, reads in zip(family.writes, family.reads, strict=True) if reads):
                unread[self.ops[write.node]] -= {family.unit}
        return unread

    def _spoils(self, op: Op) -> bool:
        return self.style.move_flags and not self.machine.flags.isdisjoint(op.written_units.union(op.form.disturbs))

    def _keeps_order(self, family: Family) -> bool:
        return not (self.style.move_flags and family.unit in self.machine.flags)

    def _reads(self, family: Family, version: int) -> Iterator[Use]:
        return (use for use in family.reads[version] if not self.pointers.floats(self.ops[use.node], family.unit))

    def _within(self, family: Family) -> Iterator[Edge]:
        for version, write in enumerate(family.writes):
            for use in self._reads(family, version):
                edge = self._rules.flow(write, use, family.unit, self._may_share)
                yield self._timed(edge, family) if edge.unit else edge
        for version, (write, following) in enumerate(pairwise(family.writes)) if self._keeps_order(family) else ():
            yield from self._rules.reuse(following, family.unit, [write], self._reads(family, version))

    def _timed(self, edge: Edge, family: Family) -> Edge:
        if any(edge == each._replace(latency=0) for each in self.style.forwarded):
            return edge
        stage, read_stage = self.choices[edge.source].write_stage[family.unit], self.choices[edge.target].read_stage
        names = (unit for unit, value in self.values.read[edge.target].items() if value.family is family)
        return edge._replace(latency=self.machine.timing.distance(stage, min(read_stage.get(n, stage) for n in names)))

    def _may_share(self, first: Op, second: Op) -> bool:
        return not self.machine.packing.fault([(self.forms_of(op, NOTHING) or [op])[0] for op in (first, second)])

    def _disturbances(self) -> Iterator[Edge]:
        """What may disturb flags that are in use keeps its place among the operations that touch them."""
        flags = self.machine.flags - self.idle_flags
        touching = [n for n, op in enumerate(self.ops) if flags & (op.read_units | op.written_units)]
        for node in (node for node, op in enumerate(self.ops) if flags.intersection(op.form.disturbs)):
            for other in (other for other in touching if other != node):
                first, second = sorted((node, other))
                yield Edge(first, second, 0, 0, "reuse")
                yield Edge(second, first, 0, 1, "reuse")


def _groups(packets: Sequence[Bundle], ops: Sequence[Op], forwarded: Sequence[Edge]) -> dict[int, tuple[int, ...]]:
    """What each operation must issue with: all of an inseparable packet, and both ends of a forwarded value."""
    nodes = {op: node for node, op in enumerate(ops)}
    whole = (packet for packet in packets if any(op.form.settings.inseparable for op in packet))
    inseparable = [tuple(nodes[op] for op in packet if op in nodes) for packet in whole]
    groups: dict[int, tuple[int, ...]] = {}
    for group in (*inseparable, *((edge.source, edge.target) for edge in forwarded)):
        joined = tuple(sorted({member for node in group for member in groups.get(node, (node,))}))
        groups |= dict.fromkeys(joined, joined)
    return groups
