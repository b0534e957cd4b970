"""One trip of a loop as a graph of values, from the streams that it loads to those that it stores, and its sums."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import combinations
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.ranges import signed_range
from isa.semantics import OPERATORS, TRUE, Apply, Const, Expr, Load, Operand, Read, Store, Write, apply, const
from isa.values import Register, Unit, Units
from ppca.analysis.affine import Affine, Extent, Trace, are_apart
from ppca.ir.routine import Block
from ppca.passes.pipelining.obstacles import Obstacle

Range = tuple[int, int]
EXTENSIONS = ("sext", "zext")


class Stream(NamedTuple):
    """Memory of which each trip takes the next `size` bytes, by one access or by several that fill them."""

    address: Affine  # in the first trip
    size: int
    stores: bool
    ops: tuple[Op, ...]


@dataclass(frozen=True, eq=False)
class Value:
    """An operator on other values; or else a leaf: what a stream holds, or a tree that no trip changes."""

    op: str
    args: tuple["Value", ...]
    width: int
    leaf: Stream | Expr | None = None
    origin: Op | None = None
    known: Range | None = None

    @cached_property
    def range(self) -> Range:
        """Of its signed value."""
        return self.known or _range(self, {})

    @property
    def constant(self) -> Const | None:
        return self.leaf if isinstance(self.leaf, Const) else None


class Sum(NamedTuple):
    total: Register
    terms: tuple[tuple[Value, int], ...]  # each with its sign


@dataclass
class Trip:
    loads: list[Stream] = field(default_factory=list)
    stores: dict[Stream, Value] = field(default_factory=dict)
    sums: list[Sum] = field(default_factory=list)
    steps: dict[Register, int] = field(default_factory=dict)  # of its pointers and counters
    sticky: dict[Value, tuple[Register, Value]] = field(default_factory=dict)  # what saturates, and when it sets what

    @property
    def streams(self) -> list[Stream]:
        return [*self.stores, *self.loads]

    @property
    def roots(self) -> list[Value]:
        return [*self.stores.values(), *(term for each in self.sums for term, _ in each.terms)]


def under(*roots: Value) -> Iterator[Value]:
    seen, pending = set(roots), list(dict.fromkeys(roots))
    while pending:
        yield (value := pending.pop())
        pending += (new := [arg for arg in dict.fromkeys(value.args) if arg not in seen])
        seen.update(new)


def read_trip(body: Block, live: Units, known: Mapping[Unit, Expr], machine: Machine) -> Trip:
    """`live` is read after a trip. `known` has trees that show the ranges of some invariants. Raises `Obstacle`."""
    return _Reader(body, known, machine).read(live)


class _Reader:
    def __init__(self, body: Block, known: Mapping[Unit, Expr], machine: Machine) -> None:
        self.body, self.known, self.machine, self.trip = body, known, machine, Trip()
        self.trace, self.written = Trace(body.packets), body.written_units
        self.state: dict[Unit, Value] = {}
        self.carried: dict[Value, Register] = {}  # what it reads of the trip before
        self.interned: dict[object, Value] = {}
        self.streams = self._streams()
        self.pieces: dict[Stream, dict[int, Value]] = defaultdict(dict)

    def read(self, live: Units) -> Trip:
        trip = self.trip
        for packet in self.body.packets:
            changes: dict[Unit, Value] = {}
            for op in packet:
                self._run(op, changes)
            self.state |= changes
        for stream, pieces in self.pieces.items():
            parts = (pieces[offset] for offset in sorted(pieces, reverse=self.machine.endian != "little"))
            trip.stores[stream] = reduce(lambda a, b: self._make("cat", (a, b), a.width + b.width, b.origin), parts)
        trip.loads = list(dict.fromkeys(stream for stream in self.streams.values() if not stream.stores))
        for unit in sorted(live & self.written - self.machine.sticky):
            self._hand_on(unit)
        needed = set(under(*trip.roots))
        for value in needed & self.carried.keys():
            user = next(each for each in (*under(*trip.roots), value) if value in each.args or each is value)
            raise Obstacle(user.origin, f"computes with `{self.carried[value]}`, which an earlier trip has left")
        for value in trip.sticky.keys() - needed:
            raise Obstacle(value.origin, "saturates only for its sticky bit")
        if not trip.roots:
            raise Obstacle(None, "neither stores nor sums")
        return trip

    def _streams(self) -> dict[Op, Stream]:
        groups: dict[tuple[object, bool], list[tuple[Op, Extent]]] = defaultdict(list)
        for op in (op for op in self.body.ops if op.memory):
            (extent, *others), plain = self.trace.extents[op], all(effect.guard == TRUE for effect in op.effects)
            if others or not plain or op.observed:
                raise Obstacle(op, "makes an access that is conditional, in place or observed")
            groups[extent.address.terms, extent.stores].append((op, extent))
        found = {op: stream for group in groups.values() for stream in [self._stream(group)] for op in stream.ops}
        order = list(found)
        for a, b in combinations(sorted(order, key=list(self.body.ops).index), 2):
            in_place = found[a][:2] == found[b][:2] and not found[a].stores
            if (
                found[a] != found[b]
                and (found[a].stores or found[b].stores)
                and not (in_place or are_apart(a.region, b.region))
            ):
                raise Obstacle(
                    b, f"may touch what line {a.at.line if a.at else '?'} does; a `.restrict` would part them"
                )
        return found

    def _stream(self, group: Sequence[tuple[Op, Extent]]) -> Stream:
        (op, first), *_ = sorted(group, key=lambda each: each[1].address.constant)
        stride = self.trace.stride(first.address)
        if not stride or stride.terms or stride.constant not in (1, 2, 4) or not _is_on_registers(first.address):
            raise Obstacle(op, "does not step forwards by 1, 2 or 4 bytes")
        touched = Counter(
            extent.address.constant - first.address.constant + byte
            for _, extent in group
            for byte in range(extent.size)
        )
        if touched.keys() != set(range(stride.constant)) or (first.stores and max(touched.values()) > 1):
            raise Obstacle(group[-1][0], "leaves gaps between trips, or touches the bytes of another trip")
        return Stream(first.address, stride.constant, first.stores, tuple(op for op, _ in group))

    def _run(self, op: Op, changes: dict[Unit, Value]) -> None:
        results, sticky = [], []
        for effect in op.effects:
            if isinstance(effect, Store):
                self.pieces[self.streams[op]][self._offset(op)] = self._value(effect.value, op)
            elif not (isinstance(effect, Write) and isinstance(effect.target, Read)) or op.form.settings.volatile:
                raise Obstacle(op, "does more than compute")
            elif self.machine.sticky.intersection((register := effect.target.register).units):
                sticky.append((register, self._value(effect.guard, op)))
            elif register.units:
                value = self._value(apply("select", (effect.guard, effect.value, effect.target), register.width), op)
                results.append(value)
                for number, unit in enumerate(register.units):
                    width = register.width // len(register.units)
                    changes[unit] = self._slice(value, number * width, width, op)
        if sticky:
            saturating = results[0] if len(results) == len(sticky) == 1 else None
            while saturating and saturating.op in (*EXTENSIONS, "slice"):
                saturating = saturating.args[0]
            if (
                not saturating
                or saturating.op != "select"
                or self.trip.sticky.setdefault(saturating, sticky[0]) != sticky[0]
            ):
                raise Obstacle(op, "sets a sticky bit in a way that no lane could")

    def _offset(self, op: Op) -> int:
        return self.trace.extents[op][0].address.constant - self.streams[op].address.constant

    def _value(self, tree: Expr, op: Op) -> Value:
        if isinstance(tree, Load):
            stream, low = self.streams[op], 8 * self._offset(op)
            whole = self.interned.setdefault(stream, Value("", (), 8 * stream.size, stream, op))
            return self._slice(
                whole, low if self.machine.endian == "little" else whole.width - low - tree.width, tree.width, op
            )
        if isinstance(tree, Read) and not tree.new and tree.register.units:
            halves = self.machine.halves(tree.register) if len(tree.register.units) == 2 else [tree.register]
            return reduce(lambda a, b: self._make("cat", (a, b), tree.width, op), map(self._held, halves))
        if isinstance(tree, Apply) and tree.op in OPERATORS:
            return self._make(tree.op, tuple(self._value(arg, op) for arg in tree.args), tree.width, op)
        if isinstance(tree, Apply) or (isinstance(tree, Read) and tree.new):
            raise Obstacle(op, "computes what ppca cannot put in lanes")
        return self._invariant(const(0, tree.width) if isinstance(tree, Read) else tree)

    def _held(self, register: Register) -> Value:
        unit = register.units[0]
        if unit in self.state:
            return self.state[unit]
        if unit in self.written:
            self.state[unit] = Value("", (), register.width)
            self.carried[self.state[unit]] = register
            return self.state[unit]
        tree = self.known.get(unit, Read(register))
        return self._invariant(tree if isinstance(tree, Const) else Read(register), signed_range(tree))

    def _invariant(self, tree: Expr, known: Range | None = None) -> Value:
        return self.interned.setdefault(tree, Value("", (), tree.width, tree, known=known or signed_range(tree)))

    def _slice(self, value: Value, low: int, width: int, op: Op) -> Value:
        return self._make("slice", (value, self._invariant(const(low, 32))), width, op)

    def _make(self, name: str, args: tuple[Value, ...], width: int, op: Op | None) -> Value:
        first, made = args[0], Value(name, args, width, origin=op)
        if name in (*EXTENSIONS, "slice") and first.width == width:
            return first
        if name in EXTENSIONS and first.op in (name, "zext"):
            return self._make(first.op, first.args, width, op)
        if name == "slice" and first.op in EXTENSIONS and args[1].range[0] + width <= first.args[0].width:
            return self._make(name, (first.args[0], args[1]), width, op)
        trees = [arg.leaf for arg in args if isinstance(arg.leaf, Expr)]
        if len(trees) == len(args):
            return self._invariant(apply(name, tuple(trees), width), made.range)
        return self.interned.setdefault((name, args, width), made)

    def _hand_on(self, unit: Unit) -> None:
        """What is live after a trip must be a pointer, a counter or a sum."""
        value, step = self.state[unit], self.trace.stride(Affine.unknown(unit))
        old = next((each for each, register in self.carried.items() if register.units == (unit,)), None)
        terms = list(_terms(value, 1))
        if old and step and not step.terms:
            self.trip.steps[self.carried[old]] = step.constant
        elif old and terms.count((old, 1)) == 1 and value.width == self.machine.word:
            self.trip.sums.append(Sum(self.carried[old], tuple(term for term in terms if term[0] is not old)))
        else:
            writer = next(op for op in reversed(list(self.body.ops)) if unit in op.written_units)
            raise Obstacle(writer, "leaves a value for later that is no pointer, counter or sum")


def _is_on_registers(address: Affine) -> bool:
    return all(isinstance(name, str) for name, _ in address.terms)


def _terms(value: Value, sign: int) -> Iterator[tuple[Value, int]]:
    """Split only as far as it takes to find what the trip before has left."""
    if value.op in ("add", "sub") and any(not (each.op or each.leaf) for each in under(value)):
        yield from _terms(value.args[0], sign)
        yield from _terms(value.args[1], sign if value.op == "add" else -sign)
    else:
        yield value, sign


def _range(value: Value, assumed: Mapping[Value, Range]) -> Range:
    """An arm of a choice is taken where its comparison holds, which is how a clamp gets its bounds."""
    if value.op != "select":
        bounded = (
            Apply("select", (Operand(0, 1), *(const(end, arg.width) for end in arg.range)), arg.width)
            for arg in value.args
        )
        args = tuple(arg.constant or tree for arg, tree in zip(value.args, bounded, strict=True))
        return signed_range(Apply(value.op, args, value.width) if args else Operand(0, value.width))
    test, *arms = value.args
    if test.op == "not":
        test, arms = test.args[0], arms[::-1]
    cases: list[dict[Value, Range]] = [{}, {}]
    if test.op == "slt":
        (a, b), (low, high), (least, most) = test.args, *(assumed.get(each, each.range) for each in test.args)
        cases = [
            {a: (low, min(high, most)), b: (max(low, least), most)},
            {a: (max(low, least), high), b: (least, min(high, most))},
        ]
    ends = [
        end
        for arm, case in zip(arms, cases, strict=True)
        for known in [{**assumed, **case}]
        for end in known.get(arm) or (_range(arm, known) if arm.op == "select" and not assumed else arm.range)
    ]
    return min(ends), max(ends)
