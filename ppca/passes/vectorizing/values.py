"""What one trip of a loop computes, as a graph of values. A value may also stand for that of another trip."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from math import gcd
from typing import NamedTuple

from isa.forms import Op
from isa.select.ranges import bounded, signed_range
from isa.semantics import Apply, Const, Expr, Operand, apply, const, signed
from isa.values import Register
from ppca.analysis.affine import Affine
from ppca.analysis.magnitudes import State, known_of

Range = tuple[int, int]
EXTENSIONS = ("sext", "zext")
VIEWS = (*EXTENSIONS, "slice")
DEEPEST = 3  # how far a comparison is followed into the arms that it chooses


@dataclass(frozen=True, eq=False)
class Stream:
    """The loads, or else the stores, that go through one pointer."""

    base: Affine
    stores: bool
    accesses: Mapping[Op, range]  # the bytes of each in the first trip, from `base`
    stride: int  # from one lane to the next
    step: Affine  # from one trip of the loop to the next. The same, unless the lanes are trips of a loop round it

    def touched(self, lanes: int) -> set[int]:
        return {byte + lane * self.stride for each in self.accesses.values() for byte in each for lane in range(lanes)}


@dataclass(frozen=True, eq=False)
class Value:
    """An operator of `isa.semantics` on other values, or one of these:

    invariant  `detail` is its tree          load     `detail` is the stream and the offset
    carried    from the pass before, in the register `detail`
    later      its argument, as it is `detail` trips on
    """

    op: str
    args: tuple["Value", ...]
    width: int
    serial: int
    detail: Expr | tuple[Stream, int] | Register | int | None = None
    known: Range | None = None

    @cached_property
    def range(self) -> Range:
        """Of its signed value."""
        return self.known or _range(self, {}, DEEPEST)

    @cached_property
    def tree(self) -> Expr | None:
        return self.detail if isinstance(self.detail, Expr) else None

    @cached_property
    def constant(self) -> int | None:
        return signed(self.tree.value, self.width) if isinstance(self.tree, Const) else None

    @cached_property
    def reach(self) -> int:
        """How many trips ahead it looks."""
        return max((arg.reach for arg in self.args), default=0) + max(0, self.shifted[1])

    @property
    def shifted(self) -> tuple["Value", int]:
        return (self.args[0], self.detail) if isinstance(self.detail, int) else (self, 0)

    @property
    def is_view(self) -> bool:
        """It only extends, or picks whole bytes."""
        return self.op in EXTENSIONS or (self.op == "slice" and self.args[1].range[0] % 8 == 0)

    def fits(self, bits: int, extension: str) -> bool:
        least = -(1 << bits - 1) if extension == "sext" else 0
        return least <= self.range[0] and self.range[1] < least + (1 << bits)


class Saturation(NamedTuple):
    bit: Register
    condition: Value


Terms = Mapping[Value, int]  # each with its factor. A constant is the factor of the value 1


def under(*roots: Value, stops: Collection[Value] = ()) -> Iterator[Value]:
    seen, pending = set(roots), list(dict.fromkeys(roots))
    while pending:
        yield (value := pending.pop())
        pending += (new := [arg for arg in dict.fromkeys(value.args) if arg not in seen and value not in stops])
        seen.update(new)


class Graph:
    """Makes each value once."""

    def __init__(self, word: int, known: State) -> None:
        self.word, self.known = word, known
        self.lines: dict[Value, Op] = {}  # the first operation of the source to compute each
        self.results: dict[Value, tuple[Op, Mapping[int, Value]]] = {}  # of those operations, with their operands
        self.saturations: dict[Value, Saturation] = {}
        self._values: dict[object, Value] = {}
        self._terms: dict[Value, Terms] = {}
        self.one = self.number(1)

    def leaf(
        self, op: str, detail: Expr | tuple[Stream, int] | Register, width: int, known: Range | None = None
    ) -> Value:
        return self._values.setdefault((op, detail, width), Value(op, (), width, len(self._values), detail, known))

    def invariant(self, tree: Expr) -> Value:
        found = self._values.get(("invariant", tree, tree.width))
        return found or self.leaf("invariant", tree, tree.width, known_of(tree, self.known)[:2])

    def number(self, value: int, width: int | None = None) -> Value:
        return self.invariant(const(value, width or self.word))

    def later(self, value: Value, trips: int) -> Value:
        value, earlier = value.shifted
        if value.tree or not (trips := trips + earlier):
            return value
        made = Value("later", (value,), value.width, len(self._values), trips, value.range)
        return self._values.setdefault((value, trips), made)

    def slice(self, value: Value, low: int, width: int) -> Value:
        return self.make("slice", (value, self.number(low, 32)), width)

    def make(self, name: str, args: tuple[Value, ...], width: int) -> Value:
        if (name, args, width) not in self._values:
            made = self._simplified(name, args, width)
            self._values[name, args, width] = made or Value(name, args, width, len(self._values))
        return self._values[name, args, width]

    def _simplified(self, name: str, args: tuple[Value, ...], width: int) -> Value | None:
        first, last = args[0], args[-1]
        if all(arg.tree for arg in args):
            return self.invariant(apply(name, tuple(filter(None, (arg.tree for arg in args))), width))
        match name, first.op:
            case "sext" | "zext" | "slice", _ if first.width == width:
                return first
            case "sext" | "zext", "sext" | "zext" if first.op in (name, "zext"):
                return self.make(first.op, first.args, width)
            case "sext" | "zext", "slice" if not first.args[1].constant and first.args[0].fits(first.width, name):
                whole = first.args[0]
                return self.slice(whole, 0, width) if width <= whole.width else self.make(name, (whole,), width)
            case "slice", "slice":
                return self.slice(first.args[0], first.args[1].range[0] + last.range[0], width)
            case "slice", "sext" | "zext" if last.range[0] + width <= first.args[0].width:
                return self.make(name, (first.args[0], last), width)
            case "slice", "sext" | "zext" if not last.constant:
                return self.make(first.op, first.args, width)
            case "not", "not":
                return first.args[0]
            case "slt", _ if first.range[1] < last.range[0] or first.range[0] >= last.range[1]:
                return self.number(first.range[1] < last.range[0], 1)
            case "select", _ if first.constant is not None:
                return args[1 if first.constant else 2]
            case "and" | "or", _ if width == 1 and (fixed := [arg for arg in args if arg.constant is not None]):
                return fixed[0] if bool(fixed[0].constant) == (name == "or") else args[fixed[0] is first]
            case "slice" | "asr", "add" | "sub" if first.width == self.word and (last.constant or 0) > 0:
                return self._unscaled(name, first, last.range[0], width)
        return None

    def of_tree(self, tree: Expr, operands: Sequence[Value]) -> Value:
        if isinstance(tree, Apply):
            return self.make(tree.op, tuple(self.of_tree(arg, operands) for arg in tree.args), tree.width)
        return operands[tree.index] if isinstance(tree, Operand) else self.invariant(tree)

    def rebuilt(self, value: Value, replacements: Mapping[Value, Value]) -> Value:
        """With other values in the place of some below it."""
        if value in replacements or not value.args or value.op == "later":
            return replacements.get(value, value)
        made = self.make(value.op, tuple(self.rebuilt(arg, replacements) for arg in value.args), value.width)
        if value in self.results:
            op, operands = self.results[value]
            within = set(under(value, stops=operands.values())).difference(operands.values())
            if within.isdisjoint(replacements):  # or the operation no longer computes it
                self.results.setdefault(made, (op, {n: self.rebuilt(v, replacements) for n, v in operands.items()}))
            self.lines.setdefault(made, op)
        return made

    # ---- Sums

    def terms(self, value: Value) -> Terms:
        """Of a word, as a sum of multiples."""
        if value not in self._terms:
            found = Counter[Value]()
            for part, factor in self._parts(value):
                found.update(
                    {term: n * factor for term, n in self.terms(part).items()} if part is not value else {value: 1}
                )
            if value.op == "later":
                found = Counter(
                    {self.later(term, value.shifted[1]): n for term, n in self.terms(value.args[0]).items()}
                )
            wrapped = ((term, signed(n % (1 << self.word), self.word)) for term, n in found.items())
            self._terms[value] = {term: n for term, n in wrapped if n}
        return self._terms[value]

    def _parts(self, value: Value) -> list[tuple[Value, int]]:
        match value.op, value.args:
            case "invariant", _ if value.constant is not None:
                return [(self.one, value.constant)]
            case "add" | "sub", (left, right):
                return [(left, 1), (right, 1 if value.op == "add" else -1)]
            case "shl", (left, Value(constant=int(places))) if 0 <= places < self.word:
                return [(left, 1 << places)]
            case "mul", (other, Value(constant=int(factor))) | (Value(constant=int(factor)), other):
                return [(other, factor)]
        return [(value, 1)]

    def times(self, value: Value, factor: int) -> Value:
        """An invariant factor takes the constant in."""
        inner, trips = value.shifted
        if factor != 1 and inner.op == "mul" and (fixed := [arg for arg in inner.args if arg.tree]):
            return self.later(self.rebuilt(inner, {fixed[0]: self.times(fixed[0], factor)}), trips)
        return value if factor == 1 else self.later(self.make("mul", (inner, self.number(factor)), self.word), trips)

    def total(self, terms: Terms) -> Value:
        def added(total: Value, term: Value) -> Value:
            return self.make(
                "add" if terms[term] > 0 else "sub", (total, self.times(term, abs(terms[term]))), self.word
            )

        first, *rest = sorted(terms, key=lambda term: (terms[term] < 0, term.op != "carried")) or [self.number(0)]
        return reduce(added, rest, self.times(first, terms.get(first, 1)))

    def _unscaled(self, name: str, whole: Value, places: int, width: int) -> Value | None:
        """A sum that is scaled up only to be shifted down loses its scale, since smaller factors fit narrower lanes."""
        terms, scales = self.terms(whole), dict[Value, tuple[Value, int]]()
        for term in (each for each in terms if each.op == "mul"):
            for factor in (arg for arg in term.args if arg.tree):
                scales[term] = factor, gcd(*known_of(factor.tree or const(1, 1), self.known)[2:])
        scale = gcd(1 << places, *(n * scales.get(term, (term, 1))[1] for term, n in terms.items()))
        exact = whole.range[1] - whole.range[0] < (1 << self.word) - 1  # the sum cannot wrap round
        if scale == 1 or len(terms) < 2 or (name == "asr" and not exact):
            return None
        smaller = {}
        for term, n in terms.items():
            factor, own = scales.get(term, (term, 1))
            own, down = gcd(own, scale), self.number(gcd(own, scale).bit_length() - 1)
            lesser = self.rebuilt(term, {factor: self.make("asr", (factor, down), self.word)}) if own > 1 else term
            smaller[lesser] = n * own // scale
        total, places = self.total(smaller), places - scale.bit_length() + 1
        if name == "slice" and not (exact and places + width + scale.bit_length() > self.word):
            return self.slice(total, places, width)
        return self.slice(self.make("asr", (total, self.number(places)), self.word) if places else total, 0, width)


def _range(value: Value, assumed: Mapping[Value, Range], depth: int) -> Range:
    """An arm of a choice is taken where its comparison holds, which is how a clamp gets its bounds."""

    def of(arg: Value, known: Mapping[Value, Range]) -> Range:
        deeper = known and depth and arg.args and arg.op != "later"
        return known.get(arg) or (_range(arg, known, depth - 1) if deeper else arg.range)

    if value.op != "select":
        args = tuple(bounded(of(arg, assumed), arg.width) for arg in value.args)
        low, high = signed_range(Apply(value.op, args, value.width) if args else Operand(0, value.width))
        return low, high
    test, *arms = value.args
    if test.op == "not":
        test, arms = test.args[0], arms[::-1]
    cases: list[dict[Value, Range]] = [{}, {}]
    if test.op == "slt" or (test.op == "ult" and min(arg.range[0] for arg in test.args) >= 0):
        (a, b), (low, high), (least, most) = test.args, *(assumed.get(each, each.range) for each in test.args)
        cases = [
            {a: (low, min(high, most)), b: (max(low, least), most)},
            {a: (max(low, least), high), b: (least, min(high, most))},
        ]
        for arm, case, order in zip(arms, cases, ((b, a), (a, b)), strict=True):
            if arm.op == "sub" and arm.args == order and arm.fits(arm.width - 1, "sext"):  # a distance
                case[arm] = 0, max(0, arm.range[1])
    ends = [end for arm, case in zip(arms, cases, strict=True) for end in of(arm, {**assumed, **case})]
    return min(ends), max(ends)
