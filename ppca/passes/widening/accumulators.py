"""What a loop gathers over its trips, as partial results in lanes that are folded together after it.

A sum has one in each column, so that an instruction may add several terms at once. Any other recurrence has one in each
lane. Vector instructions set no sticky bit, so there the lanes gather the bits that saturation has changed.
"""

from collections.abc import Iterator
from itertools import product
from typing import NamedTuple

from isa.forms import Op
from isa.select.conditions import agree
from isa.select.normalising import WIDTHS
from isa.semantics import Apply, Expr, Operand, apply, const, equal, negate, substitute
from isa.values import Register
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.matching import Matcher
from ppca.passes.vectorizing.reductions import check_stores, operator_of
from ppca.passes.vectorizing.trips import Trip
from ppca.passes.vectorizing.values import EXTENSIONS, Graph, Value, under


class Accumulator(NamedTuple):
    target: Register | Op  # what the source gathers in, or its operation that saturates
    partial: Value
    onward: Value  # after a trip; or for a sum, after all those of a column
    fold: Expr  # of two words
    width: int  # of a lane
    extension: str = "zext"
    identity: int = 0
    is_sum: bool = False


def accumulators(trip: Trip, matcher: Matcher, lanes: int) -> list[Accumulator]:
    """Raises `Obstacle`."""
    check_stores(trip)
    return [_of_recurrence(trip, each, matcher, lanes) for each in trip.recurrences]


def _partial(graph: Graph, name: str, width: int, extension: str) -> Value:
    least = -(1 << width - 1) if extension == "sext" or width == graph.word else 0
    return graph.leaf("carried", Register(name, graph.word, ()), graph.word, (least, least + (1 << width) - 1))


def _of_recurrence(trip: Trip, carried: Value, matcher: Matcher, lanes: int) -> Accumulator:
    graph, onward, register = trip.graph, trip.recurrences[carried], carried.detail
    assert isinstance(register, Register)
    (a, b), terms = (Operand(n, graph.word) for n in range(2)), dict(graph.terms(onward))
    if terms.pop(carried, 0) == 1 and trip.recurrences.keys().isdisjoint(under(*terms)):
        partial, steps = _partial(graph, register.units[0], graph.word, "sext"), {graph.one: 0}
        for (term, factor), lane in product(terms.items(), range(lanes)):
            steps[graph.later(term, lane)] = steps.get(graph.later(term, lane), 0) + factor
        total = graph.total({partial: 1} | {term: factor for term, factor in steps.items() if factor})
        return Accumulator(register, partial, total, Apply("add", (a, b), graph.word), graph.word, is_sum=True)
    fold, term = operator_of(carried, onward, matcher)
    for width, extension in product(WIDTHS, EXTENSIONS):
        fits = width == graph.word or (carried.fits(width, extension) and term.fits(width, extension))
        for identity in _identities(fold, width, extension) if fits else ():
            partial = _partial(graph, register.units[0], width, extension)
            return Accumulator(
                register, partial, graph.rebuilt(onward, {carried: partial}), fold, width, extension, identity
            )
    raise Obstacle(graph.lines.get(onward), f"gathers `{register}` in a way that cannot start afresh in each lane")


def _identities(fold: Expr, width: int, extension: str) -> Iterator[int]:
    """Of an operator whose results fit the lanes where its operands do."""

    def extended(narrow: Expr) -> Expr:
        return apply(extension, (narrow,), fold.width)

    def folded(*operands: Expr) -> Expr:
        return substitute(fold, {Operand(n, fold.width): extended(each) for n, each in enumerate(operands)})

    x, y = Operand(0, width), Operand(1, width)
    if agree(extended(apply("slice", (folded(x, y), const(0, 32)), width)), folded(x, y)):
        ends = 0, -1, 1 << width - 1, (1 << width - 1) - 1
        yield from (end for end in ends if agree(folded(const(end, width), x), extended(x)))


def for_saturations(trip: Trip, matcher: Matcher) -> list[Accumulator]:
    """Takes the sticky bits out of the graph. Raises `Obstacle`."""
    graph, found = trip.graph, list[Accumulator]()
    for clamped, (_, condition) in graph.saturations.items():
        raw, op = clamped, graph.lines[clamped]
        while raw.op == "select" and len(arms := [arm for arm in raw.args[1:] if arm.constant is None]) == 1:
            raw = arms[0]
        types = {raw: matcher.typed(raw, 0)}
        before, after, sticks = (matcher.tree(each, types) for each in (raw, clamped, condition))
        widths = (w for w in WIDTHS if before and after and sticks and agree(sticks, _differ(before, after, w)))
        if not (width := next((each for each in widths if each <= raw.width), 0)):
            raise Obstacle(op, "sets a sticky bit in a way that no lane could")
        change = graph.make("xor", tuple(graph.slice(each, 0, width) for each in (raw, clamped)), width)
        partial = _partial(graph, f"saturated {len(found)}", width, "zext")
        onward = graph.make("or", (graph.slice(partial, 0, width), change), width)
        graph.lines |= dict.fromkeys((change, onward), op)
        fold = Apply("or", (Operand(0, graph.word), Operand(1, graph.word)), graph.word)
        found.append(Accumulator(op, partial, graph.make("zext", (onward,), graph.word), fold, width))
    graph.saturations.clear()
    return found


def _differ(first: Expr, second: Expr, width: int) -> Expr:
    low = (apply("slice", (each, const(0, 32)), min(width, each.width)) for each in (first, second))
    return negate(equal(*low))
