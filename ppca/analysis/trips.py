"""How often a loop runs that steps a counter and compares it with a limit.

A formula for the count is wrong where the counter starts beyond the limit, steps over it, or wraps round.
Each such case that constants, earlier branches and `.trip` do not exclude is stated as a test, so that
whoever relies on the formula can send it another way. Where there is no formula, as for a step in a register,
the distance to the limit still tells how many trips are sure to come.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

from isa.semantics import TRUE, Apply, Const, Expr, Read, apply, below, const, equal, negate, plus, signed
from isa.values import Unit
from ppca.analysis.affine import Affine, Definition, affine
from ppca.analysis.loops import Loop
from ppca.analysis.values import ON_ARRIVAL, Comparison, Values, written_in
from ppca.ir.routine import Trip

LONGEST_STEP = 1 << 24  # so that a few steps together cannot wrap round


class Count(NamedTuple):
    """The body runs `value + extra` times. The trees speak of the registers just before the loop."""

    value: Expr
    extra: int = 0
    exceptions: tuple[Expr, ...] = ()  # where one of these tests holds, the formula does not
    may_wrap: bool = False  # `value + extra` may be one more than a word holds
    once: bool = False  # where the exception holds, the body runs just once
    step: Expr | None = (
        None  # if there is one, `value` is a distance: the body runs `n + 2` times if `n * step` is less
    )


class _Quantity(NamedTuple):
    known: Affine
    tree: Expr


class _Induction(NamedTuple):
    """The loop goes on while `stay` holds, which has the counter on one side."""

    stay: Comparison
    on_left: bool
    start: _Quantity  # a step before the first value that is compared
    step: int
    limit: _Quantity


def count_trips(values: Values, loop: Loop, latch: int) -> Count | None:
    trip = values.routine.blocks[loop.header].trip or Trip()
    for stay in values.readings(latch):
        for on_left in (True, False):
            if induction := _induction(values, loop, latch, stay, on_left):
                facts = list(values.facts(loop.header))
                if stay.relation != "eq":
                    return _until_past(induction, facts, values.word)
                return None if stay.holds else _until_equal(induction, facts, trip, values.word)
    return None


def bound_trips(values: Values, loop: Loop, latch: int) -> Count | None:
    """A `Count` with a step. It needs no division, so the step may be any value that the loop leaves alone."""
    for stay, on_left in product(values.readings(latch), (True, False)):
        counter, limit = (stay.left, stay.right) if on_left else (stay.right, stay.left)
        unit, end = _counter(counter, loop), _invariant(values, loop, limit)
        register = next((r for r in values.routine.registers if r.units == (unit,)), None)
        if not (unit and register and end) or (stay.relation == "eq" and stay.holds):
            continue
        arrived = values.entering[loop.header][unit]
        step, lead = (each.plus(arrived, -1) for each in (values.leaving[latch][unit], counter))
        falls = all(factor < 0 for _, factor in step.terms) and (bool(step.terms) or step.constant < 0)
        rising = not falls if stay.relation == "eq" else on_left == stay.holds
        pace = _invariant(values, loop, Affine().plus(step, 1 if rising else -1))
        if pace is None or (lead.terms and lead != step) or not (step.terms or 0 < pace.known.constant < LONGEST_STEP):
            continue
        moved = apply("add" if rising else "sub", (Read(register), pace.tree), values.word)
        first = moved if lead.terms else plus(Read(register), lead.constant)
        near, far = (first, end.tree) if rising else (end.tree, first)
        exceptions = [] if stay.relation == "eq" else [negate(apply(stay.relation, (near, far), 1))]
        exceptions += [negate(below(plus(pace.tree, -1), const(LONGEST_STEP, values.word)))] * bool(step.terms)
        return Count(apply("sub", (far, near), values.word), exceptions=tuple(exceptions), step=pace.tree)
    return None


def _counter(compared: Affine, loop: Loop) -> Unit | None:
    """The one register that a compared value carries from trip to trip."""
    own = [
        (name, factor) for name, factor in compared.terms if isinstance(name, Definition) and name.block == loop.header
    ]
    match own:
        case [(Definition(_, packet, unit), 1)] if packet == ON_ARRIVAL:
            return unit
    return None


def _induction(values: Values, loop: Loop, latch: int, stay: Comparison, on_left: bool) -> _Induction | None:
    counter, limit = (stay.left, stay.right) if on_left else (stay.right, stay.left)
    match list(counter.terms):
        case [(Definition(loop.header, packet, unit), 1)] if packet == ON_ARRIVAL:
            again, arriving = values.leaving[latch][unit], values.arriving(loop)
        case _:
            return None
    register = next((r for r in values.routine.registers if r.units == (unit,)), None)
    end = _invariant(values, loop, limit)
    if again.terms != counter.terms or not again.constant or register is None or end is None:
        return None
    offset = counter.constant - again.constant
    start = _quantity(
        arriving.get(unit, Affine.unknown(unit)).plus(Affine(constant=offset)), plus(Read(register), offset)
    )
    return _Induction(stay, on_left, start, again.constant, end)


def _invariant(values: Values, loop: Loop, wanted: Affine) -> _Quantity | None:
    """`wanted` from a register that the loop starts with, unless the loop itself defines it."""
    if not wanted.terms:
        return _Quantity(wanted, const(wanted.constant, values.word))
    if any(isinstance(name, Definition) and _within(values, name, loop) for name, _ in wanted.terms):
        return None
    for register in values.routine.registers:
        held = affine(Read(register), values.entering[loop.header]) if register.width == values.word else None
        if held and held.terms == wanted.terms and _is_read(values, loop, register.units[0]):
            return _Quantity(wanted, plus(Read(register), wanted.constant - held.constant))
    return None


def _within(values: Values, name: Definition, loop: Loop) -> bool:
    """At the header, it may be just the ways in that differ."""
    if name[:2] == (loop.header, ON_ARRIVAL):
        return any(name.unit in written_in(values.routine.blocks[index]) for index in loop.blocks)
    return name.block in loop.blocks


def _is_read(values: Values, loop: Loop, unit: str) -> bool:
    return any(unit in op.read_units for index in loop.blocks for op in values.routine.blocks[index].ops)


def _quantity(known: Affine, tree: Expr) -> _Quantity:
    return _Quantity(known.wrapped(tree.width), tree if known.terms else const(known.constant, tree.width))


def _distance(induction: _Induction) -> _Quantity:
    """From the start to the limit, in the counter's direction."""
    near, far = (induction.start, induction.limit) if induction.step > 0 else (induction.limit, induction.start)
    if isinstance(near.tree, Const):
        tree = plus(far.tree, -near.tree.value)
    else:
        tree = apply("sub", (far.tree, near.tree), far.tree.width)
    return _quantity(far.known.plus(near.known, -1), tree)


def _shifted(value: Expr, places: int) -> Expr:
    return apply("lsr", (value, const(places, value.width)), value.width) if places else value


def _divided(value: Expr, stride: int) -> Expr | None:
    """Rounded down. By a reciprocal where one of a word's width is exact (Granlund and Montgomery, 1994)."""
    word, places = value.width, stride.bit_length() - 1
    if isinstance(value, Const):
        return const(value.value // stride, word)
    if stride.bit_count() == 1:
        return _shifted(value, places)
    reciprocal = (1 << word + places) // stride + 1
    if reciprocal * stride - (1 << word + places) > 1 << places:
        return None
    factors = tuple(Apply("zext", (each,), 2 * word) for each in (value, const(reciprocal, word)))
    return _shifted(Apply("slice", (Apply("mul", factors, 2 * word), const(word, word)), word), places)


def _steps_to(value: Expr, stride: int) -> Expr:
    """The fewest strides that make `value`, wrapping round if need be, provided that some do."""
    word, places = value.width, (stride & -stride).bit_length() - 1
    inverse = const(pow(stride >> places, -1, 1 << word), word)
    return _shifted(apply("mul", (value, inverse), word) if stride >> places > 1 else value, places)


def _until_equal(induction: _Induction, facts: Sequence[Comparison], trip: Trip, word: int) -> Count | None:
    distance, stride = _distance(induction), abs(induction.step)
    repeats, grain = _steps_to(plus(distance.tree, -stride), stride), stride & -stride
    if isinstance(distance.tree, Const):
        hits = distance.tree.value % stride == 0 and distance.tree.value > 0
        return Count(repeats, 1) if hits else None
    ends = trip.most is not None and trip.most < 1 << word
    if grain == 1:
        return Count(repeats, 1, may_wrap=not ends and not _is_nonzero(distance.known, facts, word))
    factors = (distance.known.constant, *(factor for _, factor in distance.known.terms))
    if ends or all(factor % grain == 0 for factor in factors):
        return Count(repeats, 1)
    remainder = apply("and", (distance.tree, const(grain - 1, word)), word)
    return Count(repeats, 1, (negate(equal(remainder, const(0, word))),))


def _until_past(induction: _Induction, facts: Sequence[Comparison], word: int) -> Count | None:
    stay, on_left, start, step, limit = induction
    strict, stride = stay.holds, abs(step)
    repeats = _divided(plus(_distance(induction).tree, -strict), stride)
    if repeats is None or (step > 0) != (on_left == strict):
        return None  # or it moves away from the limit

    def unless(left: _Quantity, right: _Quantity, holds: bool) -> list[Expr]:
        need = Comparison(stay.relation, left.known, right.known, holds)
        if need.verdict(word) or not set(_spellings(need, word)).isdisjoint(facts):
            return []
        test = apply(stay.relation, (left.tree, right.tree), 1)
        return [negate(test) if holds else test]

    def within(counter: _Quantity, end: _Quantity) -> list[Expr]:
        return unless(end, counter, False) if step > 0 else unless(counter, end, False)

    def short_of_the_edge(margin: int) -> _Quantity:
        lowest = -(1 << (word - 1)) if stay.relation == "slt" else 0
        edge = const(lowest - 1 - margin if step > 0 else lowest + margin, word)
        return _Quantity(Affine(constant=signed(edge.value, word)), edge)

    exceptions = unless(start, limit, strict) if on_left else unless(limit, start, strict)
    if margin := stride - strict:  # the last step must not wrap round
        exceptions += within(limit, short_of_the_edge(margin))
        return None if TRUE in exceptions else Count(repeats, 1, tuple(exceptions))
    if not exceptions:
        return Count(repeats, 1)
    first = _quantity(start.known.plus(Affine(constant=step)), plus(start.tree, step))
    extreme = short_of_the_edge(0).known
    may_wrap = all(side.known.terms or side.known == extreme for side in (start, limit))
    exceptions = within(first, limit)
    return None if TRUE in exceptions else Count(repeats, 1, tuple(exceptions), may_wrap, once=True)


def _spellings(need: Comparison, word: int) -> Iterator[Comparison]:
    """Facts that would each establish `need`."""
    relation, left, right, holds = need
    yield need
    if not holds:
        yield Comparison(relation, right, left)
    if relation == "ult" and holds and left == Affine():
        yield from (Comparison("eq", left, right, False), Comparison("eq", right, left, False))
    for side, step in ((left, 1), (right, -1)):
        moved = side.plus(Affine(constant=step)).wrapped(word)
        ordered = Comparison(relation, *((side, moved) if step > 0 else (moved, side)))
        if not side.terms and ordered.verdict(word):
            yield Comparison(relation, *((right, moved) if step > 0 else (moved, left)), not holds)


def _is_nonzero(value: Affine, facts: Sequence[Comparison], word: int) -> bool:
    """Would some fact be false if `value` were zero? Then adding it to a side changes nothing."""
    for fact in facts:
        for sign in (1, -1):
            left, right = (side.plus(value, sign).wrapped(word) for side in (fact.left, fact.right))
            if False in (fact._replace(left=left).verdict(word), fact._replace(right=right).verdict(word)):
                return True
    return False
