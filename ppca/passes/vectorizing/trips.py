"""Read the body of a loop into a graph of values: from the streams that it loads to those that it stores.

A register that one trip leaves to the next is a pointer or a counter, which only steps; a delay, which holds a value
of an earlier trip; or a recurrence, which depends on itself.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, reduce
from itertools import product
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import as_tests, through
from isa.semantics import OPERATORS, TRUE, Apply, Expr, Load, Read, Store, Write, const, units_read
from isa.values import NOTHING, Register, Unit, Units
from ppca.analysis.affine import Affine, Extent, State, Trace
from ppca.analysis.magnitudes import Known
from ppca.analysis.magnitudes import State as Magnitudes
from ppca.ir.routine import Block
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.values import VIEWS, Graph, Saturation, Stream, Value

LONGEST_STRIDE = 32


class Surroundings(NamedTuple):
    """Of a loop."""

    live: Units  # after a trip
    related: State  # pointers that lie a constant distance from others
    entering: Magnitudes
    always: Magnitudes  # at the start of any trip
    across: Mapping[Unit, int] | None = None  # where the lanes are trips of an outer loop: how that moves each pointer


@dataclass
class Trip:
    graph: Graph
    is_jammed: bool
    streams: list[Stream] = field(default_factory=list)
    stored: dict[Op, Value] = field(default_factory=dict)
    steps: dict[Register, Affine] = field(default_factory=dict)  # of its pointers and counters
    delays: dict[Register, Value] = field(default_factory=dict)  # what each holds as the trip starts
    recurrences: dict[Value, Value] = field(default_factory=dict)  # from what is carried in, to what is handed on


def read_trip(body: Block, around: Surroundings, machine: Machine) -> Trip:
    """Raises `Obstacle`."""
    return _Reader(body, around, machine, Graph(machine.word, around.entering)).read()


class _Reader:
    """Works back from what is needed. A position counts the packets that have run."""

    def __init__(self, body: Block, around: Surroundings, machine: Machine, graph: Graph) -> None:
        self.packets, self.around, self.machine, self.graph = body.packets, around, machine, graph
        self.trip, self.trace = Trip(graph, around.across is not None), Trace(body.packets, around.related)
        self.written, self.own_trace = body.written_units, Trace(body.packets)
        self.registers = {
            a.register.units[0]: a.register for op in body.ops for a in op.writes if len(a.register.units) == 1
        }
        self.streams = self._streams([op for op in body.ops if op.memory])
        self.recurrent = self._recurrent()
        self.held, self.result = cache(self._held), cache(self._result)

    def read(self) -> Trip:
        trip, machine = self.trip, self.machine
        trip.streams = list(dict.fromkeys(self.streams.values()))
        for position, packet in enumerate(self.packets):
            for op, effect in ((each, effect) for each in packet for effect in each.effects):
                if isinstance(effect, Store):
                    trip.stored[op] = self._value(effect.value, op, position)
                elif not (isinstance(effect, Write) and isinstance(effect.target, Read)) or op.form.settings.volatile:
                    raise Obstacle(op, "does more than compute")
                elif machine.sticky.intersection(effect.target.register.units):
                    self._note_saturation(op, position, effect.target.register, effect.guard)
        for unit in sorted(self.around.live & self.written - machine.sticky):
            if step := self._step(unit):
                trip.steps[self.registers[unit]] = step
            elif self._is_read_first(unit) or trip.is_jammed:
                self.held(unit, 0)
            else:
                raise Obstacle(self._writer(unit, len(self.packets))[0], "leaves a value of its last trip for later")
        while open_ends := [each for each, onward in trip.recurrences.items() if each is onward]:
            assert isinstance(open_ends[0].detail, Register)
            trip.recurrences[open_ends[0]] = onward = self.held(open_ends[0].detail.units[0], len(self.packets))
            if onward is open_ends[0]:
                raise Obstacle(None, f"copies `{onward.detail}` to itself")
        if not (trip.stored or trip.recurrences):
            raise Obstacle(None, "neither stores nor sums")
        return trip

    # ---- Memory

    def _streams(self, accesses: Sequence[Op]) -> dict[Op, Stream]:
        groups: dict[tuple[Affine, bool], dict[Op, Extent]] = defaultdict(dict)
        for op in accesses:
            (extent, *others), plain = self.trace.extents[op], all(effect.guard == TRUE for effect in op.effects)
            if others or not plain or op.observed:
                kind = "observed" if op.observed else "made in place" if others else "conditional"
                raise Obstacle(op, f"makes an access that is {kind}")
            groups[Affine(extent.address.terms), extent.stores][op] = extent
        for first, second in product(accesses, repeat=2):
            a, b = self.trace.extents[first][0], self.trace.extents[second][0]
            in_turn = accesses.index(first) < accesses.index(second) or (b.stores and first is not second)
            if a.stores and in_turn and a.conflicts(b):
                raise Obstacle(
                    second,
                    f"may touch what line {first.at.line if first.at else '?'} stores; a `.restrict` would part them",
                )
        return {op: stream for key, group in groups.items() for stream in [self._stream(*key, group)] for op in group}

    def _stream(self, base: Affine, stores: bool, group: Mapping[Op, Extent]) -> Stream:
        step, across, first = self.trace.stride(base), self.around.across, next(iter(group))
        names = [name for name, _ in base.terms if isinstance(name, str)]
        if step is None or (step.terms if across is None else not across.keys() >= set(names)):
            raise Obstacle(first, "has an address that does not step by a constant")
        stride = step.constant if across is None else sum(across.get(str(name), 0) * n for name, n in base.terms)
        if abs(stride) > LONGEST_STRIDE:
            raise Obstacle(first, f"steps by more than {LONGEST_STRIDE} bytes")
        spans = {op: range(each.address.constant, each.address.constant + each.size) for op, each in group.items()}
        stream = Stream(base, stores, spans, stride, step)
        if stores and len(stream.touched(LONGEST_STRIDE)) < LONGEST_STRIDE * sum(map(len, spans.values())):
            raise Obstacle(first, "stores to bytes that another trip stores to")
        return stream

    # ---- Registers

    def _step(self, unit: Unit) -> Affine | None:
        return self.own_trace.stride(Affine.unknown(unit)) if unit in self.registers else None

    def _writer(self, unit: Unit, position: int) -> tuple[Op | None, int]:
        earlier = ((op, n) for n in reversed(range(position)) for op in self.packets[n] if unit in op.written_units)
        return next(earlier, (None, 0))

    def _is_read_first(self, unit: Unit) -> bool:
        for packet in self.packets:
            if any(unit in op.old_units or unit in op.written_units - op.killed_units for op in packet):
                return True
            if any(unit in op.written_units for op in packet):
                return False
        return False

    def _recurrent(self) -> Units:
        """The units whose value after a trip depends, in the end, on their own before it."""
        sources = {unit: frozenset([unit]) for unit in self.written}
        for packet in self.packets:
            changes: dict[Unit, Units] = {}
            for op, effect in ((each, e) for each in packet for e in each.effects if isinstance(e, Write)):
                read = units_read(effect.value, effect.guard, *[effect.target] * (effect.guard != TRUE))
                read -= units_read(*(each.address for each in op.memory)) if op.form.settings.load else NOTHING
                found = NOTHING.union(*(sources.get(unit, NOTHING) for unit in read))
                changes |= dict.fromkeys(units_read(effect.target), found)
            sources |= changes
        for between, unit in product(sources, repeat=2):
            sources[unit] |= sources[between] if between in sources[unit] else NOTHING
        return frozenset(unit for unit, found in sources.items() if unit in found)

    def _held(self, unit: Unit, position: int) -> Value:
        op, written_at = self._writer(unit, position)
        if op is None:
            return self._carried(unit) if position == 0 else self.held(unit, 0)
        register = next(access.register for access in op.writes if unit in access.register.units)
        width = register.width // len(register.units)
        return self.graph.slice(self.result(op, written_at, register), register.units.index(unit) * width, width)

    def _carried(self, unit: Unit) -> Value:
        register, graph, (writer, _) = self.registers.get(unit), self.graph, self._writer(unit, len(self.packets))
        if not register or register.kind != self.machine.kinds(self.machine.word)[0] or self._step(unit):
            raise Obstacle(writer, "leaves a counter, an address, a test or a pair for the next trip to compute with")
        anything = Known.anything(register.width)
        if unit in self.recurrent or self.trip.is_jammed:
            known = anything if self.trip.is_jammed else self.around.always.get(unit, anything)
            value = graph.leaf("carried", register, register.width, known[:2])
            return self.trip.recurrences.setdefault(value, value)
        value, (low, high, *_) = (
            graph.later(self.held(unit, len(self.packets)), -1),
            self.around.entering.get(unit, anything),
        )
        if value.tree or low < value.range[0] or high > value.range[1]:
            raise Obstacle(writer, f"delays `{register}`, which may start with a value that no trip gives it")
        self.trip.delays[register] = value
        return value

    def _result(self, op: Op, position: int, register: Register) -> Value:
        write, *others = (e for e in op.effects if isinstance(e, Write) and e.target == Read(register))
        if others or sum(not each.written_units.isdisjoint(register.units) for each in self.packets[position]) > 1:
            raise Obstacle(op, "writes a register that its packet writes again")
        value = self._value(write.value, op, position)
        if write.guard != TRUE:
            old = value if op.fresh else self._value(write.target, op, position)
            return self.graph.make("select", (self._test(write.guard, op, position), value, old), register.width)
        if not op.memory and all(access.operand is not None for access in op.reads):
            operands = {
                a.operand: self._value(Read(a.register), op, position) for a in op.reads if a.operand is not None
            }
            self.graph.results.setdefault(value, (op, operands))
        return value

    def _test(self, guard: Expr, op: Op, position: int) -> Value:
        """Flags are read as the comparison that they stand for."""
        flags = units_read(guard) & self.machine.flags
        match list({self._writer(flag, position) for flag in flags}):
            case [(Op() as setter, int(set_at))] if test := next(
                as_tests(through(guard, setter), self.machine.word), None
            ):
                return self._value(test, setter, set_at)
        return self._value(guard, op, position)

    def _value(self, tree: Expr, op: Op, position: int) -> Value:
        graph = self.graph
        if isinstance(tree, Load):
            value = graph.leaf("load", (self.streams[op], self.streams[op].accesses[op].start), tree.width)
        elif isinstance(tree, Read) and self.written.intersection(tree.register.units):
            halves = self.machine.halves(tree.register) if len(tree.register.units) == 2 else [tree.register]
            parts = [
                self.held(h.units[0], position + tree.new) if h.units[0] in self.written else graph.invariant(Read(h))
                for h in halves
            ]
            value = reduce(lambda a, b: graph.make("cat", (a, b), tree.width), parts)
        elif isinstance(tree, Read):
            known = self.around.entering.get(tree.register.units[0]) if len(tree.register.units) == 1 else None
            fixed = not tree.register.units or (known and known.low == known.high)
            value = graph.invariant(const(known.low if known else 0, tree.width) if fixed else tree)
        elif not isinstance(tree, Apply):
            value = graph.invariant(tree)
        elif tree.op in OPERATORS:
            value = graph.make(tree.op, tuple(self._value(arg, op, position) for arg in tree.args), tree.width)
        else:
            raise Obstacle(op, "computes what its description leaves undefined")
        graph.lines.setdefault(value, op)
        return value

    def _note_saturation(self, op: Op, position: int, bit: Register, guard: Expr) -> None:
        condition = self._value(guard, op, position)
        if condition.constant == 0:
            return
        results = [access.register for access in op.writes if access.register != bit]
        value = self.result(op, position, results[0]) if len(results) == len(op.writes) - 1 == 1 else condition
        while value.op in VIEWS:
            value = value.args[0]
        saturation = Saturation(bit, condition)
        if value.op != "select" or self.graph.saturations.setdefault(value, saturation) != saturation:
            raise Obstacle(op, "sets a sticky bit in a way that no lane could")
