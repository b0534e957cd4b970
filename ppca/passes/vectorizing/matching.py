"""Find the instructions whose lane computes a value.

A cut is a value as a function of up to three below it, each of which ranges over the narrowest type that holds it.
Instructions are looked up by what they make of a few samples, and a match is then proved.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from random import Random
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import agree, evaluate
from isa.select.lanes import Packed, Repertoire, abstracted
from isa.select.matching import assign
from isa.select.normalising import WIDTHS, normal
from isa.semantics import (
    COMMUTATIVE,
    FALSE,
    Apply,
    Expr,
    Operand,
    Read,
    Write,
    apply,
    const,
    substitute,
    transform,
    walk,
)
from isa.values import Register
from ppca.passes.vectorizing.values import VIEWS, Graph, Value

MOST_INPUTS = 3
LARGEST_CUT = 16  # operators
MOST_CUTS = 48  # of one value
SAMPLES = 8


class Cut(NamedTuple):
    inputs: frozenset[Value]
    inside: frozenset[Value]


class Match(NamedTuple):
    instruction: Packed
    inputs: tuple[Value | None, ...]  # for the fields of a lane. None may be anything
    saturated: frozenset[Value] = frozenset()


class Matcher:
    def __init__(self, graph: Graph, repertoire: Repertoire, machine: Machine) -> None:
        self.graph, self.repertoire, self.machine = graph, repertoire, machine
        self.cuts, self.scalar, self.lane_wise = cache(self._cuts), cache(self._scalar), cache(self._lane_wise)
        self._proved, self._by_sample = cache(self._candidates), cache(self._sampled)

    def _lane_wise(self, value: Value) -> Sequence[Match]:
        """For lanes as wide as the value."""
        cuts = (cut for cut in self.cuts(value) if not all(each.is_view for each in cut.inside) or self._is_mask(cut))
        found = [match for cut in cuts for match in self.matches(value, cut, reducing=False)]
        return [match for match in found if not any(_outdoes(other, match) for other in found)]

    def _is_mask(self, cut: Cut) -> bool:
        """A truth value that is spread over a byte."""
        return [each.width for each in cut.inputs] == [1] and max((each.width for each in cut.inside), default=0) >= 8

    def matches(self, value: Value, cut: Cut, reducing: bool) -> Iterator[Match]:
        """With `reducing`, for one term of a reduction."""
        offered = sorted(cut.inputs, key=lambda each: (bool(each.tree), each.serial))
        saturated = frozenset(cut.inside & self.graph.saturations.keys())
        saturations = [self.graph.saturations[each] for each in sorted(saturated, key=lambda each: each.serial)]
        types = {each: self.typed(each, number) for number, each in enumerate(offered)}
        whole, guards = self.tree(value, types), [self.tree(condition, types) for _, condition in saturations]
        if not whole or not all(guards) or all(each.tree for each in offered):
            return
        sticks = reduce(lambda a, b: apply("or", (a, b), 1), filter(None, guards)) if guards else FALSE
        for inputs in self._orders(offered):
            arguments = tuple(types.get(each) or apply("not", (types[self._opposite(each)],), 1) for each in inputs)
            for instruction in self._proved(whole, sticks, arguments, reducing):
                if all(bit == instruction.sticky for bit, _ in saturations):
                    yield Match(instruction, inputs, saturated)

    def _orders(self, offered: Sequence[Value]) -> Iterator[tuple[Value, ...]]:
        """One input may be used twice, and a truth value either way round."""
        for count in range(len(offered), max(len(offered), 2) + 1):
            for order in (each for each in product(offered, repeat=count) if len({*each}) == len(offered)):
                yield from product(*([each, self._opposite(each)] if each.width == 1 else [each] for each in order))

    def _opposite(self, truth: Value) -> Value:
        return self.graph.make("not", (truth,), 1)

    def tree(self, value: Value, inputs: Mapping[Value, Expr]) -> Expr | None:
        """None if it needs more than `inputs` and constants."""
        if value in inputs or value.constant is not None:
            return inputs.get(value) or value.tree
        args = [self.tree(arg, inputs) for arg in value.args if value.op != "later"]
        return apply(value.op, tuple(filter(None, args)), value.width) if args and all(args) else None

    def _cuts(self, value: Value) -> Sequence[Cut]:
        """The value by itself, and then the smallest."""
        own = [Cut(frozenset([value]), frozenset())] * (value.width in (1, *WIDTHS))
        if value.constant is not None:
            return [Cut(frozenset(), frozenset()), *own]
        if value.is_view and not value.args[0].args and own:
            return own
        found = [Cut(frozenset(), frozenset([value]))] if value.args and value.op != "later" else []
        for arg in dict.fromkeys(value.args[:1] if value.op == "slice" else value.args):
            joined = (Cut(a.inputs | b.inputs, a.inside | b.inside) for a, b in product(found, self.cuts(arg)))
            fitting = (c for c in joined if len(c.inputs) <= MOST_INPUTS and len(c.inside) <= LARGEST_CUT)
            found = list(dict.fromkeys(each for each in fitting if each.inputs.isdisjoint(each.inside)))
        found.sort(
            key=lambda cut: (
                sum(each.width == 1 or each.constant is not None for each in cut.inputs),
                len(cut.inputs),
                len(cut.inside),
            )
        )
        return [*own, *found[:MOST_CUTS]]

    def typed(self, value: Value, number: int) -> Expr:
        """An unknown that takes every value that it can."""
        if value.constant is not None and value.tree:
            return value.tree
        for bits, extension in product(range(1, value.width), ("zext", "sext")):
            if value.fits(bits, extension):
                return Apply(extension, (Operand(number, bits),), value.width)
        return Operand(number, value.width)

    def _candidates(self, tree: Expr, sticks: Expr, arguments: tuple[Expr, ...], reducing: bool) -> list[Packed]:
        def computes(instruction: Packed) -> bool:
            lane = _applied(instruction.value, arguments)
            if any(evaluate(lane, point) != evaluate(tree, point) for point in points):
                return False
            return _same(tree, lane) and _same(sticks, _applied(instruction.sticks, arguments))

        points = _points(arguments)
        return list(
            filter(computes, self._by_sample(arguments, tree.width, reducing).get(evaluate(tree, points[0]), ()))
        )

    def _sampled(self, arguments: tuple[Expr, ...], width: int, reducing: bool) -> Mapping[int, list[Packed]]:
        found, point = defaultdict(list), _points(arguments)[0]
        values = [evaluate(each, point) for each in arguments]
        for each in self.repertoire.reductions if reducing else self.repertoire.lane_wise:
            fields = each.lanes[0][-len(arguments) :] if reducing else each.lanes[0]
            count = (len(each.lanes[0]) - each.accumulates) // len(each.signs) if reducing else len(fields)
            if each.width == width and count == len(arguments):
                pairs = list(zip(fields, arguments, values, strict=True))
                if all(f.width < WIDTHS[0] if a.width == 1 else WIDTHS[0] <= f.width <= a.width for f, a, _ in pairs):
                    cut_down = [(-v if a.width == 1 else v) % (1 << f.width) for f, a, v in pairs]
                    found[evaluate(each.value, cut_down)].append(each)
        return found

    # ---- One lane

    def _scalar(self, value: Value) -> Sequence[Match]:
        """For a word: by the source's own operation, or else by one for its operator."""
        machine, graph = self.machine, self.graph
        kind, views = machine.kinds(machine.word)[0], (each for each in graph.results if each.op in VIEWS)
        for same in (
            value,
            *(each for each in views if value.op in VIEWS and each.args[0] is value.args[0] and each.op == value.op),
        ):
            if same in graph.results and same.args == value.args:
                op, operands = graph.results[same]
                registers = [n for n, arg in enumerate(op.args) if isinstance(arg, Register)]
                if all(isinstance(arg := op.args[n], Register) and arg.kind == kind for n in registers):
                    names = {n: machine.variable(f"?{n}", kind) for n in registers}
                    op = op.with_args(names.get(n, arg) for n, arg in enumerate(op.args))
                    if op.form.accepts(op.args) and not (op.form.constraints or op.form.settings.new):
                        return self._by(op, {names[n]: each for n, each in operands.items()}, value)
        cuts = (cut for cut in self.cuts(value) if _is_small(cut) and cut.inside.isdisjoint(graph.saturations))
        return [match for cut in cuts for match in self._selected(value, cut)]

    def _selected(self, value: Value, cut: Cut) -> Sequence[Match]:
        machine, inputs = self.machine, sorted(cut.inputs, key=lambda each: each.serial)
        result, *names = (machine.variable(f"?{n}", machine.kinds(machine.word)[0]) for n in range(len(inputs) + 1))
        tree = self.tree(value, {each: Read(name) for each, name in zip(inputs, names, strict=True)})
        if not tree or any(each.width != machine.word for each in inputs):
            return ()
        op = assign(machine, result, tree, machine.flags)
        return self._by(op, dict(zip(names, inputs, strict=True)), value) if op else ()

    def _by(self, op: Op, operands: Mapping[Register, Value], value: Value) -> Sequence[Match]:
        writes = [e for e in op.effects if isinstance(e, Write) and isinstance(e.target, Read)]
        results = [
            (e.target.register, e.value) for e in writes if isinstance(e.target, Read) and e.target.register.virtual
        ]
        if len(results) != 1 or results[0][0].width != self.machine.word:
            return ()
        fields, (tree,) = abstracted(normal(results[0][1]))
        inputs = tuple(self.graph.slice(operands[each.register], each.low, each.width) for each in fields)
        saturating = value
        while saturating.op in VIEWS:
            saturating = saturating.args[0]
        sticks = not self.machine.sticky.isdisjoint(op.written_units)
        saturated = frozenset([saturating] * sticks) & self.graph.saturations.keys()
        if {each.register for each in fields} != operands.keys() or (
            saturating in self.graph.saturations and not sticks
        ):
            return ()
        return [Match(Packed(op, results[0][0], self.machine.word, (fields,), tree), inputs, frozenset(saturated))]


def _outdoes(first: Match, second: Match) -> bool:
    """Whether the first is as wide, and needs only some of what the second does or is plainer."""
    ours, theirs = (
        {(v, f.width) for v, f in zip(m.inputs, m.instruction.lanes[0], strict=True)} for m in (first, second)
    )
    as_wide = first.instruction.result.width == second.instruction.result.width
    in_place = any(field.register == first.instruction.result for field in first.instruction.lanes[0])
    is_plainer = ours == theirs and _is_composite(second.instruction) and not _is_composite(first.instruction)
    is_plainer &= len(first.instruction.op.form.slots) >= len(second.instruction.op.form.slots)
    return (
        as_wide
        and (ours < theirs or is_plainer)
        and not in_place
        and bool(first.instruction.sticky) <= bool(second.instruction.sticky)
    )


def _is_composite(instruction: Packed) -> bool:
    """Its lane is several of its own, as where a maximum of halves serves for words. That is harder to prove."""
    return isinstance(instruction.value, Apply) and instruction.value.op == "cat"


def _is_small(cut: Cut) -> bool:
    """One operator, or a product that is added."""
    names = sorted(each.op for each in cut.inside if each.op not in VIEWS)
    return bool(cut.inside) and (len(names) < 2 or names in (["add", "mul"], ["mul", "sub"]))


def _same(first: Expr, second: Expr) -> bool:
    """Products are far quicker to compare if their factors are in one order."""

    def ordered(node: Expr) -> Expr:
        swaps = isinstance(node, Apply) and node.op in COMMUTATIVE
        return (
            Apply(node.op, tuple(sorted(node.args, key=repr)), node.width)
            if isinstance(node, Apply) and swaps
            else node
        )

    return first == second or agree(transform(normal(first), ordered), transform(normal(second), ordered))


def _applied(lane: Expr, arguments: Sequence[Expr]) -> Expr:
    def fitted(node: Operand) -> Expr:
        given = arguments[node.index]
        return (
            apply("sext", (given,), node.width)
            if given.width == 1
            else apply("slice", (given, const(0, 32)), node.width)
        )

    return substitute(lane, {node: fitted(node) for node in walk(lane) if isinstance(node, Operand)})


def _points(arguments: Sequence[Expr]) -> list[list[int]]:
    widths = {node.index: node.width for node in walk(*arguments) if isinstance(node, Operand)}
    return _points_within(tuple(widths.get(n, 1) for n in range(MOST_INPUTS)))


@cache
def _points_within(widths: tuple[int, ...]) -> list[list[int]]:
    """Small numbers and large ones, so that a clamp is seen on both sides."""
    points = []
    for sample in range(SAMPLES):
        noise = [Random(f"{sample} {number}").getrandbits(64) for number in range(len(widths))]
        points.append(
            [each % (1 << min(width, 4 << (sample + 1) % 4)) for each, width in zip(noise, widths, strict=True)]
        )
    return points
