"""Find the packed instructions whose lane computes a part of a trip.

A part is a cut of the graph: a value, as a function of up to three below it. Each of those ranges over the narrowest
type that holds it. Instructions are looked up by what they make of a few samples, and a match is then proved.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from random import Random
from typing import NamedTuple

from isa.machine import Machine
from isa.select.conditions import agree, evaluate
from isa.select.lanes import Packed, packed_instructions
from isa.select.normalising import WIDTHS, normal
from isa.semantics import FALSE, Apply, Expr, Operand, apply, const, substitute, walk
from ppca.passes.vectorizing.trips import Trip, Value, under

MOST_INPUTS = 3
LARGEST_PART = 16  # operators
MOST_CUTS = 48  # of one value
SAMPLES = 8


class Cut(NamedTuple):
    inputs: frozenset[Value]
    inside: frozenset[Value]


class Match(NamedTuple):
    instruction: Packed
    inputs: tuple[Value, ...]


class Matcher:
    def __init__(self, trip: Trip, machine: Machine) -> None:
        self.trip, self.machine, self.word = trip, machine, machine.word
        amounts = (each.constant.value for each in under(*trip.roots) if each.constant)
        self.instructions = packed_instructions(machine, frozenset(n for n in amounts if 0 < n < machine.word))
        self.neutral = [Value("", (), self.word, const(n, self.word), known=(n, n)) for n in (0, 1)]
        self.cuts, self._by_samples = cache(self._cuts), cache(self._sampled)
        self._order = {value: number for number, value in enumerate((*under(*trip.roots), *self.neutral))}

    def lane_wise(self, value: Value, width: int) -> Iterator[Match]:
        """For the low `width` bits of `value`."""
        for cut in self.cuts(value):
            for count in range(len(cut.inputs), MOST_INPUTS + 1)[: 1 + (len(cut.inputs) == 1)]:
                yield from self._matches(value, width, cut, self.in_order(cut.inputs), count, reducing=False)

    def reductions(self, value: Value) -> Iterator[Match]:
        """An input that the cut lacks may be a constant that changes nothing."""
        for cut in (cut for cut in self.cuts(value) if len(cut.inputs) <= 2):
            offered = [*self.in_order(cut.inputs), *self.neutral * (len(cut.inputs) == 1)]
            for count in (1, 2):
                yield from self._matches(value, self.word, cut, offered, count, reducing=True)

    def tree(self, value: Value, inputs: Mapping[Value, Expr]) -> Expr | None:
        """None if it needs more than `inputs` and constants."""
        if found := inputs.get(value) or value.constant:
            return found
        args = [self.tree(arg, inputs) for arg in value.args]
        return apply(value.op, tuple(filter(None, args)), value.width) if args and all(args) else None

    def in_order(self, values: frozenset[Value]) -> list[Value]:
        return sorted(values, key=self._order.__getitem__)

    def _cuts(self, value: Value) -> Sequence[Cut]:
        """The first is the value by itself, unless it is a truth value. Then come the smallest."""
        own = [Cut(frozenset([value]), frozenset())] * (value.width in (*WIDTHS, 2 * self.word))
        if value.constant:
            return [Cut(frozenset(), frozenset()), *own]
        ways = [Cut(frozenset(), frozenset([value]))] if value.args else []
        for arg in dict.fromkeys(value.args):
            below = self.cuts(arg)[: 1 if value.op == "slice" and arg.constant else None]
            joined = (Cut(a.inputs | b.inputs, a.inside | b.inside) for a, b in product(ways, below))
            fitting = (c for c in joined if len(c.inputs) <= MOST_INPUTS and len(c.inside) <= LARGEST_PART)
            ways = list(dict.fromkeys(each for each in fitting if each.inputs.isdisjoint(each.inside)))
        ways.sort(key=lambda cut: (len(cut.inputs), len(cut.inside)))
        return [*own, *ways[:MOST_CUTS]]

    def _matches(
        self, value: Value, width: int, cut: Cut, offered: Sequence[Value], count: int, reducing: bool
    ) -> Iterator[Match]:
        for inputs in (each for each in product(offered, repeat=count) if cut.inputs <= {*each} and cut.inputs):
            types = {each: self._typed(each, number, cut) for number, each in enumerate(dict.fromkeys(inputs))}
            guards = [self.trip.sticky[each] for each in self.in_order(cut.inside) if each in self.trip.sticky]
            whole, sticks = self.tree(value, types), [self.tree(guard, types) for _, guard in guards]
            if not whole or not all(sticks):
                continue
            wanted, arguments = _low(whole, width), tuple(types[each] for each in inputs)
            sticking = reduce(lambda a, b: apply("or", (a, b), 1), [FALSE, *filter(None, sticks)])
            for instruction in self._by_samples(arguments, width, reducing).get(_outcomes(wanted), ()):
                lane, saturates = (_applied(each, arguments) for each in (instruction.value, instruction.sticks))
                same_bit = all(register == instruction.sticky for register, _ in guards)
                if same_bit and agree(normal(wanted), normal(lane)) and agree(normal(sticking), normal(saturates)):
                    yield Match(instruction, inputs)

    def _typed(self, value: Value, number: int, cut: Cut) -> Expr:
        """An unknown that takes every value that it can."""
        if value not in cut.inputs and value.constant:
            return value.constant
        low, high = value.range
        for bits in (bits for bits in WIDTHS if bits < value.width):
            for extension, least in (("zext", 0), ("sext", -(1 << bits - 1))):
                if least <= low and high < least + (1 << bits):
                    return Apply(extension, (Operand(number, bits),), value.width)
        return Operand(number, value.width)

    def _sampled(
        self, arguments: tuple[Expr, ...], width: int, reducing: bool
    ) -> Mapping[tuple[int, ...], list[Packed]]:
        found = defaultdict(list)
        for each in self.instructions:
            suits = (each.value.width, bool(each.words), len(each.pitches)) == (width, reducing, len(arguments))
            if suits and all(pitch <= argument.width for pitch, argument in zip(each.pitches, arguments, strict=True)):
                found[_outcomes(_applied(each.value, arguments))].append(each)
        return found


def _low(tree: Expr, width: int) -> Expr:
    return apply("slice", (tree, const(0, 32)), width)


def _applied(lane: Expr, arguments: Sequence[Expr]) -> Expr:
    return substitute(
        lane, {node: _low(arguments[node.index], node.width) for node in walk(lane) if isinstance(node, Operand)}
    )


@cache
def _points(widths: tuple[int, ...]) -> list[list[int]]:
    """Small numbers and large ones, so that a clamp is seen on both sides."""
    points = []
    for sample in range(SAMPLES):
        noise = [Random(f"{sample} {number}").getrandbits(64) for number in range(len(widths))]
        points.append([each % (1 << min(width, 4 << sample % 4)) for each, width in zip(noise, widths, strict=True)])
    return points


def _outcomes(tree: Expr) -> tuple[int, ...]:
    widths = {node.index: node.width for node in walk(tree) if isinstance(node, Operand)}
    return tuple(evaluate(tree, point) for point in _points(tuple(widths.get(n, 1) for n in range(MOST_INPUTS))))
