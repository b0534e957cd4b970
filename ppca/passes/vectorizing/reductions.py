"""Sums, and other recurrences that may be taken in any order.

A sum is taken apart into terms, and those that suit an instruction are gathered for it, in the order of their
addresses. What is left is a smaller sum. A recurrence over a whole pass is such a sum, or else a tree of its operator.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import permutations

from isa.select.conditions import agree
from isa.select.lanes import Packed
from isa.semantics import Expr, Operand, const, substitute, walk
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.matching import Match, Matcher
from ppca.passes.vectorizing.trips import Trip
from ppca.passes.vectorizing.values import VIEWS, Terms, Value, under

Inputs = tuple[Value | None, ...]


class Reductions:
    def __init__(self, matcher: Matcher) -> None:
        self.matcher, self.graph = matcher, matcher.graph
        self.of, self._as_term = cache(self._of), cache(self._term_matches)

    def _of(self, value: Value) -> Sequence[Match]:
        if value.width != self.graph.word or value.op not in ("add", "sub"):
            return ()
        terms = self.graph.terms(value)
        found = [gathered for each in self.matcher.repertoire.reductions for gathered in self._gathered(terms, each)]
        most = {match.instruction.value: taken for taken, match in sorted(found, key=lambda each: each[0])}
        return [match for taken, match in found if taken == most[match.instruction.value]]

    def _gathered(self, terms: Terms, instruction: Packed) -> Iterator[tuple[int, Match]]:
        """With the number of terms that each takes."""
        signs, suited = instruction.signs, defaultdict[Value, dict[int, Inputs]](dict)
        for term, factor in terms.items():
            for sign in set(signs):
                if inputs := self._inputs(term, factor * sign, instruction):
                    suited[term][sign] = inputs
        group = self._last_group(
            sorted(suited, key=lambda term: _place(next(iter(suited[term].values())))), suited, len(signs)
        )
        rest = {term: factor for term, factor in terms.items() if term not in group}
        if 2 * len(group) <= len(signs) or bool(rest) != instruction.accumulates:
            return
        nothing = self._nothing(instruction, next(iter(suited[group[0]].values())))
        idle = [None] * (len(signs) - len(group))
        orders = permutations(group) if len(signs) == 2 else dict.fromkeys([(*idle, *group), (*group, *idle)])
        for order in orders:
            slots = [suited[term].get(sign) if term else nothing for term, sign in zip(order, signs, strict=True)]
            if all(slots):
                carried = [self.graph.total(rest)] * bool(rest)
                yield len(group), Match(instruction, (*carried, *(each for slot in slots for each in slot or ())))

    def _last_group(
        self, ordered: Sequence[Value], suited: Mapping[Value, Mapping[int, Inputs]], size: int
    ) -> Sequence[Value]:
        """Of one stream, if to keep the streams apart takes no more instructions."""
        streams = [_place(next(iter(suited[term].values())))[0] for term in ordered]
        if sum(-(-count // size) for count in Counter(streams).values()) == -(-len(ordered) // size) and streams:
            ordered = [term for term, stream in zip(ordered, streams, strict=True) if stream == streams[-1]]
        return ordered[-size:]

    def _inputs(self, term: Value, factor: int, instruction: Packed) -> Inputs | None:
        graph, (inner, trips) = self.graph, term.shifted
        if term.tree or term.op == "carried":
            return None
        for scaled in (graph.times(inner, factor), graph.make("mul", (inner, graph.number(factor)), graph.word)):
            if inputs := self._as_term(scaled).get(instruction):
                return tuple(each and graph.later(each, trips) for each in inputs)
        return None

    def _term_matches(self, term: Value) -> Mapping[Packed, Inputs]:
        cuts = (
            cut
            for cut in self.matcher.cuts(term)
            if len(cut.inputs) <= 2 and cut.inside.isdisjoint(self.graph.saturations)
        )
        found = [match for cut in cuts for match in self.matcher.matches(term, cut, reducing=True)]
        # Of a product's two orders, that which keeps each stream in one operand.
        found.sort(
            key=lambda match: [(1, 0, 0) if each.tree else (0, *_place([each])) for each in match.inputs if each]
        )
        return {match.instruction: match.inputs for match in reversed(found)}

    def _nothing(self, instruction: Packed, like: Inputs) -> Inputs | None:
        """Inputs for a term that adds nothing. Beside a weight of zero, anything will do."""
        operands = sorted((n for n in set(walk(instruction.value)) if isinstance(n, Operand)), key=lambda n: n.index)
        weights = tuple(operand for operand, given in zip(operands, like, strict=True) if given and given.tree)
        zeros = next((each for each in (weights, tuple(operands)) if each and _vanishes(instruction.value, each)), ())
        return tuple(self.graph.number(0) if each in zeros else None for each in operands) if zeros else None

    def halves(self, value: Value) -> tuple[Value, Value, Value | None] | None:
        """A long sum as two of like size, which may lie side by side, and the rest."""
        graph = self.graph
        terms = graph.terms(value) if value.width == graph.word and value.op in ("add", "sub") else {}
        parts = sorted((term for term in terms if not term.tree and term.op != "carried"), key=lambda t: t.shifted[1])
        if len({term.shifted[1] for term in parts}) < 2 or len(parts) % 2 or len(parts) == len(terms):
            return None
        first, second = (
            graph.total({term: terms[term] for term in half})
            for half in (parts[: len(parts) // 2], parts[len(parts) // 2 :])
        )
        rest = {term: factor for term, factor in terms.items() if term not in parts}
        return first, second, graph.total(rest) if rest else None


@cache
def _vanishes(tree: Expr, zeros: tuple[Operand, ...]) -> bool:
    return agree(substitute(tree, {each: const(0, each.width) for each in zeros}), const(0, tree.width))


def _place(inputs: Sequence[Value | None]) -> tuple[int, int]:
    """Of the first input that varies: which stream or value it is from, and how far along."""
    value, trips = next(each for each in inputs if each and not each.tree).shifted
    while value.op in (*VIEWS, "later"):
        value, trips = value.args[0], trips + value.shifted[1]
    if value.op == "load" and isinstance(value.detail, tuple) and not isinstance(stream := value.detail[0], str):
        return -min(op.rank or 0 for op in stream.accesses) - 1, int(value.detail[1]) + trips * stream.stride
    return value.serial, trips


def check_stores(trip: Trip) -> None:
    for op in (op for op, value in trip.stored.items() if not trip.recurrences.keys().isdisjoint(under(value))):
        raise Obstacle(op, "stores what depends on the trip before")


def over_a_pass(trip: Trip, matcher: Matcher, lanes: int) -> dict[Value, Value]:
    """What each recurrence comes to after so many trips, from what it was before them. Raises `Obstacle`."""
    graph, carried = trip.graph, trip.recurrences.keys()

    def depends(value: Value) -> bool:
        return not carried.isdisjoint(under(value))

    check_stores(trip)
    sums = {each: graph.terms(onward) for each, onward in trip.recurrences.items()}
    sums = {each: terms for each, terms in sums.items() if not any(depends(t) for t in terms.keys() - carried)}
    found = {
        each: _as_tree(each, onward, matcher, lanes) for each, onward in trip.recurrences.items() if each not in sums
    }
    state: dict[Value, Terms] = {each: {each: 1} for each in sums}
    for number in range(lanes):
        following = {each: Counter[Value]() for each in sums}
        for each, terms in sums.items():
            for term, factor in terms.items():
                if term in found:
                    raise Obstacle(graph.lines.get(trip.recurrences[each]), "adds up what depends on the trip before")
                following[each].update(
                    {t: n * factor for t, n in (state.get(term) or {graph.later(term, number): 1}).items()}
                )
        state = {each: {term: n for term, n in terms.items() if n} for each, terms in following.items()}
    return found | {each: graph.total(terms) for each, terms in state.items()}


def _as_tree(carried: Value, onward: Value, matcher: Matcher, lanes: int) -> Value:
    """For an operator such as a maximum. Each level halves the lanes."""
    graph, (_, other) = matcher.graph, operator_of(carried, onward, matcher)
    level = other
    while lanes := lanes // 2:
        level = graph.rebuilt(onward, {carried: level, other: graph.later(level, lanes)})
    return graph.rebuilt(onward, {other: level})


def operator_of(carried: Value, onward: Value, matcher: Matcher) -> tuple[Expr, Value]:
    """A commutative and associative tree on two `Operand`s, and what it takes in each trip. Raises `Obstacle`."""
    graph, (a, b, c) = matcher.graph, (Operand(n, carried.width) for n in range(3))
    for cut in (cut for cut in matcher.cuts(onward) if len(cut.inputs) == 2 and carried in cut.inputs):
        (other,) = cut.inputs - {carried}
        if (
            other.width != carried.width
            or any(each.op == "carried" for each in under(other))
            or cut.inside & graph.saturations.keys()
        ):
            continue
        if any(each.op == "mul" for each in cut.inside) or not (tree := matcher.tree(onward, {carried: a, other: b})):
            continue
        swapped, rightwards = substitute(tree, {a: b, b: a}), substitute(tree, {b: substitute(tree, {a: b, b: c})})
        if agree(tree, swapped) and agree(substitute(tree, {a: tree, b: c}), rightwards):
            return tree, other
    raise Obstacle(
        graph.lines.get(onward),
        f"computes `{carried.detail}` from its value in the trip before, in an order that matters",
    )
