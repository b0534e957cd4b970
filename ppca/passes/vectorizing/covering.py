"""Cover several trips at once with wide accesses and packed instructions, at the least cost in operations.

A vector is the low bits of one value for each of the trips, in their order, in as many registers as that takes. A
value may be wanted at several widths, since lanes widen for a product and narrow again for a store.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, reduce
from math import inf
from typing import NamedTuple

from isa.select.covering import Inexpressible
from isa.select.lanes import Packed
from isa.select.matching import assign
from isa.select.normalising import WIDTHS
from isa.semantics import Apply, Const, Expr, Load, Read, Store, apply, const, plus
from isa.values import Register
from ppca.ir.builder import Builder
from ppca.ir.routine import Bundle
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.matching import Match, Matcher
from ppca.passes.vectorizing.trips import EXTENSIONS, Stream, Trip, Value, under

INVARIANT = 0.2  # what a register is worth, in operations
LARGEST_SCALAR = 4  # operators that one instruction may do for one lane
Key = tuple[Value, int]


class Way(NamedTuple):
    """To make a vector: from its leaf, as another vector, by a packed instruction, or a word at a time."""

    cost: float
    inputs: tuple[Key, ...] = ()
    instruction: Packed | None = None
    by_words: bool = False


class Cover:
    def __init__(self, trip: Trip, matcher: Matcher, lanes: int, builder: Builder) -> None:
        self.trip, self.matcher, self.lanes, self.builder, self.machine = trip, matcher, lanes, builder, builder.machine
        self.widest = max(each.width for each in self.machine.classes.values())
        self.ways, self.vector = cache(self._ways), cache(self._vector)
        self.before: list[Bundle] = []  # the loop
        self.body: list[Bundle] = []
        self.pointers: Mapping[Stream, Expr] = {}
        self.packed: list[Packed] = []

    def access_bytes(self, stream: Stream) -> int:
        return min(self.widest // 8, self.lanes * stream.size)

    def write(self, pointers: Mapping[Stream, Expr]) -> None:
        """`pointers` has each stream's address at the start of a pass. All loads come before all stores."""
        self.pointers = pointers
        for total, terms in self.trip.sums:
            for term, sign in terms:
                words = self._summed(term)
                for pair in zip(words[::2], [*words[1::2], None], strict=False):
                    added = Apply("add", (pair[0], pair[1]), total.width) if pair[1] else pair[0]
                    self.builder.assign(total, Apply("add" if sign > 0 else "sub", (Read(total), added), total.width))
                self._flush(term)
        stored = {stream: self.vector(value, value.width) for stream, value in self.trip.stores.items()}
        for stream, registers in stored.items():
            for number, register in enumerate(registers):
                self.builder.store(Store(plus(pointers[stream], number * register.width // 8), Read(register)))
            self._flush(self.trip.stores[stream], stream)

    # ---- Choosing

    def cost(self, value: Value, width: int) -> float:
        return self.ways(value).get(width, Way(inf)).cost

    def _ways(self, value: Value) -> dict[int, Way]:
        """The cheapest for each width. One width may then be made from another."""
        widths = [w for w in WIDTHS if w <= min(value.width, self.machine.word) and self.lanes * w >= self.machine.word]
        found = {width: min(self._direct(value, width), key=_cost, default=Way(inf)) for width in widths}
        if not isinstance(value.leaf, Expr):
            conversions = [each for w in widths for each in self.matcher.lane_wise(value, w) if value in each.inputs]
            for instruction, inputs in conversions * 2:
                if {*inputs} == {value} and len({*instruction.pitches}) == 1 and instruction.lanes <= self.lanes:
                    source, width = instruction.pitches[0], instruction.value.width
                    cost = found.get(source, Way(inf)).cost + self._issues(instruction)
                    way = Way(cost, ((value, source),) * len(inputs), instruction)
                    found[width] = min(found[width], way, key=_cost)
        return found

    def _direct(self, value: Value, width: int) -> Iterator[Way]:
        if isinstance(value.leaf, Stream):
            yield from [Way(self.lanes * value.leaf.size / self.access_bytes(value.leaf))] * (width == value.width)
        elif value.leaf:
            yield Way(INVARIANT)
        elif value.op in EXTENSIONS or (value.op == "slice" and value.args[1].range == (0, 0)):
            yield Way(self.cost(value.args[0], width), ((value.args[0], width),))
        if value.args:
            yield from map(self._priced, (m for m in self.matcher.lane_wise(value, width) if value not in m.inputs))
            yield from self._by_words(value) if width == value.width == self.machine.word else ()

    def _priced(self, match: Match) -> Way:
        keys = tuple(zip(match.inputs, match.instruction.pitches, strict=True))
        return Way(
            self._issues(match.instruction) + sum(self.cost(*key) for key in dict.fromkeys(keys)),
            keys,
            match.instruction,
        )

    def _issues(self, instruction: Packed) -> float:
        """One that works in place may need a copy."""
        in_place = any(feed.operand == instruction.result for feed in instruction.feeds)
        return self.lanes / instruction.lanes * (1 + in_place / 4) if instruction.lanes <= self.lanes else inf

    def _by_words(self, value: Value) -> Iterator[Way]:
        word, kind = self.machine.word, self.machine.kinds(self.machine.word)[0]
        for cut in self.matcher.cuts(value)[1:]:
            inputs = self.matcher.in_order(cut.inputs)
            if (
                len(cut.inside) > LARGEST_SCALAR
                or cut.inside & self.trip.sticky.keys()
                or any(each.width != word for each in inputs)
            ):
                continue
            keys = tuple((each, word) for each in inputs)
            tree = self.matcher.tree(
                value, {each: Read(self.machine.variable(f"?{n}", kind)) for n, each in enumerate(inputs)}
            )
            if (
                (cost := sum(self.cost(*key) for key in keys)) < inf
                and tree
                and assign(self.machine, self.machine.variable("?", kind), tree, self.builder.dead)
            ):
                yield Way(self.lanes + cost, keys, by_words=True)

    # ---- Writing

    def _vector(self, value: Value, width: int) -> Sequence[Register]:
        if self.cost(value, width) == inf:
            raise self._obstacle(value)
        way = self.ways(value)[width]
        inputs = [self.vector(*key) for key in way.inputs]
        if isinstance(value.leaf, Expr):
            return self._splat(value.leaf, width)
        if inputs and not (way.instruction or way.by_words):
            return inputs[0]
        bits = min(self.widest, self.lanes * width)
        name = value.origin.writes[0].register.name if value.origin and value.origin.writes else "lanes"
        result = [self._variable(name, bits) for _ in range(self.lanes * width // bits)]
        if way.instruction:
            for first in range(0, self.lanes, way.instruction.lanes):
                self._issue(
                    way.instruction, self._part(result, first * width, way.instruction.lanes * width), inputs, first
                )
        elif way.by_words:
            for low in range(0, self.lanes * width, width):
                words = {
                    each: Read(self._part(held, low, width)) for (each, _), held in zip(way.inputs, inputs, strict=True)
                }
                self.builder.assign(self._part(result, low, width), self.matcher.tree(value, words) or const(0, width))
        elif isinstance(value.leaf, Stream):
            for number, register in enumerate(result):
                self.builder.assign(register, Load(plus(self.pointers[value.leaf], number * bits // 8), bits))
        self._flush(value, value.leaf if isinstance(value.leaf, Stream) else None)
        return result

    def _issue(self, instruction: Packed, result: Register, inputs: Sequence[Sequence[Register]], first: int) -> None:
        args = {instruction.result: result}
        for operand, which, start, lanes in instruction.feeds:
            pitch = instruction.pitches[which]
            held = self._part(inputs[which], (first + start) * pitch, lanes * pitch)
            if operand == instruction.result:
                self.builder.assign(result, Read(held))
            args.setdefault(operand, held)
        op = instruction.op.with_args(args.get(number, arg) for number, arg in enumerate(instruction.op.args))
        if not op.form.accepts(op.args):
            raise Inexpressible
        self.builder.append(op)
        self.packed.append(instruction)

    def _summed(self, value: Value) -> list[Expr]:
        """Words that add up to the sum of `value` over the trips."""
        word = self.machine.word

        def cost(way: Way) -> float:
            return way.cost + (self.lanes / way.instruction.lanes if way.instruction else self.lanes / 2)

        way = min([Way(self.cost(value, word)), *map(self._priced, self.matcher.reductions(value))], key=cost)
        if not (instruction := way.instruction):
            vector = self.vector(value, word)
            return [Read(self._part(vector, lane * word, word)) for lane in range(self.lanes)]
        inputs, words = [self.vector(*key) for key in way.inputs], list[Expr]()
        for first in range(0, self.lanes, instruction.lanes):
            stand_in = instruction.op.args[instruction.result]
            assert isinstance(stand_in, Register)
            self._issue(instruction, result := self._variable("part", stand_in.width), inputs, first)
            words += (Read(self._part([result], number * word, word)) for number in range(instruction.words))
        return words

    def _splat(self, tree: Expr, width: int) -> Sequence[Register]:
        word, lane = self.machine.word, apply("slice", (tree, const(0, 32)), width)
        ones = const(sum(1 << low for low in range(0, word, width)), word)
        repeated = apply("mul", (apply("zext", (lane,), word), ones), word) if width < word else lane
        register = self._variable("each", min(self.widest, self.lanes * width))
        first, *others = (self._part([register], low, word) for low in range(0, register.width, word))
        self.builder.assign(first, repeated)
        for other in others:
            self.builder.assign(other, repeated if isinstance(repeated, Const) else Read(first))
        self.before += self.builder.take()
        return [register] * (self.lanes * width // register.width)

    def _variable(self, name: str, bits: int) -> Register:
        return self.builder.variable(name.partition(".")[0], self.machine.kinds(bits)[0])

    def _part(self, vector: Sequence[Register], low: int, bits: int) -> Register:
        number, within = divmod(low, vector[0].width)
        return vector[number] if bits == vector[0].width else self.machine.halves(vector[number])[within // bits]

    def _flush(self, value: Value, stream: Stream | None = None) -> None:
        """The new operations stand for the source's line, and an access keeps the promises of its own."""
        model = stream.ops[0] if stream else value.origin
        region = reduce(frozenset.intersection, (op.region for op in stream.ops)) if stream else frozenset()
        for (op,) in self.builder.take():
            placed = replace(op, at=model.at, line=model.line) if model else op
            self.body.append((replace(placed, region=region) if op.memory else placed,))

    def _obstacle(self, root: Value) -> Obstacle:
        """The first value that cannot be made at any width, though all that it is made of can."""

        def is_made(value: Value) -> bool:
            return any(way.cost < inf for way in self.ways(value).values())

        stuck = [each for each in under(root) if each.width in WIDTHS and not is_made(each) and each.origin]
        op = min((each.origin for each in stuck), key=lambda op: op.at.line if op and op.at else 0, default=root.origin)
        return Obstacle(op, "has no packed form, on lanes that hold its operands")


def _cost(way: Way) -> float:
    return way.cost
