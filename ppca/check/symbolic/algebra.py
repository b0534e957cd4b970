"""The operators of `isa.semantics` on terms, each giving a normal form.

Arithmetic becomes polynomials. Shifts, masks and extensions become slices and concatenations. Every
comparison with a constant becomes `in`, a set of ranges, and logic on tests of one value merges their
sets: so a test of flags, of a counter before its decrement, and of one after it can be one term.
Equal terms are equal values; unequal terms may still be, and are then left to the `oracle`.
"""

import operator
from collections.abc import Iterator, Sequence
from functools import reduce
from itertools import groupby, islice

from isa.semantics import OPERATORS, SCALAR, signed
from ppca.check.symbolic import ranges
from ppca.check.symbolic.linear import from_parts, multiply, parts, split, subtract, total
from ppca.check.symbolic.ranges import Ranges
from ppca.check.symbolic.terms import Term, by_age, subterms

BITWISE = {"and": operator.and_, "or": operator.or_, "xor": operator.xor}
MOST_GATES = 100  # of logic that a field is taken through


def operate(op: str, args: tuple[Term, ...], width: int) -> Term:
    key, computed = (op, args, width), args[0].pool.computed
    result = computed.get(key)
    if result is None:
        result = computed[key] = _operate(op, args, width)
    return result


def _operate(op: str, args: tuple[Term, ...], width: int) -> Term:
    a, b, pool = args[0], args[-1], args[0].pool
    if op in OPERATORS and all(arg.op == "const" for arg in args):
        return pool.const(OPERATORS[op](a.width, *(arg.data for arg in args)), width)
    match op:
        case "add" | "sub" if width == 1:
            return bitwise("xor", args)
        case "add":
            return total(((a, 1), (b, 1)))
        case "sub":
            return subtract(a, b)
        case "mul":
            return bitwise("and", args) if width == 1 else multiply(a, b)
        case "and" | "or" | "xor":
            return bitwise(op, args)
        case "not":
            return invert(a)
        case "shl" | "lsr" | "asr" | "rotl" if b.op == "const":
            return _shift(op, a, b.data)
        case "eq":
            return equal(a, b)
        case "ult" | "slt":
            return _less(op, a, b)
        case "select":
            return select(*args)
        case "zext":
            return concat((a, pool.const(0, width - a.width))) if width > a.width else a
        case "sext":
            return sign_extend(a, width)
        case "slice":
            return extract(a, b.data, width)
        case "cat":
            return concat(args)
    return pool.make(op, args, width)


# ---- Logic


def invert(term: Term) -> Term:
    if term.width > 1:
        return total(((term, -1),), -1)
    if term.op == "const":
        return term.pool.const(~term.data, 1)
    return term.args[0] if term.op == "not" else term.pool.make("not", (term,), 1)


def both(a: Term, b: Term) -> Term:
    true = a.pool.true
    return b if a is true else a if b is true else operate("and", (a, b), 1)


def either(a: Term, b: Term) -> Term:
    return operate("or", (a, b), 1)


def bitwise(op: str, args: Sequence[Term]) -> Term:
    pool, width = args[0].pool, args[0].width
    if op == "or" and width == 1:
        return invert(bitwise("and", [invert(arg) for arg in args]))
    ones = (1 << width) - 1
    neutral = constant = ones if op == "and" else 0
    atoms: dict[Term, None] = {}
    pending = list(args)
    while pending:
        term = pending.pop()
        if term.op == op:
            pending += term.args
        elif term.op == "const":
            constant = BITWISE[op](constant, term.data)
        elif op == "xor" and _is_inverted(term):
            constant ^= ones
            pending.append(invert(term))
        elif op == "xor" and term in atoms:
            del atoms[term]
        else:
            atoms[term] = None
    if not atoms or (op != "xor" and constant == ones - neutral):
        return pool.const(constant, width)
    if width == 1 and (merged := _merge_tests(op, list(atoms))):
        return bitwise(op, [*merged, pool.const(constant, 1)])
    rest = by_age(atoms)
    whole = rest[0] if len(rest) == 1 else _logic_on_words(op, rest) or pool.make(op, rest, width)
    if constant == neutral:
        return whole
    if op == "xor" and constant == ones:
        return invert(whole)
    if whole.op == "const":
        return pool.const(BITWISE[op](whole.data, constant), width)
    if is_choice_of_constants(whole):
        condition, *arms = whole.args
        return select(condition, *(pool.const(BITWISE[op](arm.data, constant), width) for arm in arms))
    masked = _mask(whole, constant) if op == "and" else None
    return masked or pool.make(op, (*rest, pool.const(constant, width)), width)


def _is_inverted(term: Term) -> bool:
    ones = (1 << term.width) - 1
    return term.op == "not" or (term.op == "sum" and term.data == (ones, (ones,)))


def _merge_tests(op: str, conditions: list[Term]) -> list[Term] | None:
    """The conditions with the tests of each value made one, if that leaves fewer."""
    sets: dict[Term, Ranges] = {}
    for base, members in map(as_test, conditions):
        known = sets.get(base)
        sets[base] = members if known is None else ranges.combine(known, members, BITWISE[op], base.width)
    return [within(base, members) for base, members in sets.items()] if len(sets) < len(conditions) else None


def _logic_on_words(op: str, words: Sequence[Term]) -> Term | None:
    """A machine without flags holds each truth as a word, which is zero or else one constant for all."""
    arms = {arm for word in words for arm in word.args[1:]} if all(map(is_choice_of_constants, words)) else set()
    if len(arms) != 2 or (zero := words[0].pool.const(0, words[0].width)) not in arms:
        return None
    truths = [word.args[0] if word.args[2] is zero else invert(word.args[0]) for word in words]
    return select(bitwise(op, truths), (arms - {zero}).pop(), zero)


def _mask(term: Term, mask: int) -> Term | None:
    """A mask that keeps or clears one field, as slices."""
    runs = [(bit, len(list(run))) for bit, run in groupby(reversed(f"{mask:0{term.width}b}"))]
    if len(runs) > 3:
        return None
    pieces, low = [], 0
    for bit, size in runs:
        pieces.append(extract(term, low, size) if bit == "1" else term.pool.const(0, size))
        low += size
    return concat(pieces)


def is_choice_of_constants(term: Term) -> bool:
    return term.op == "select" and term.args[1].op == term.args[2].op == "const"


def select(condition: Term, a: Term, b: Term) -> Term:
    if condition.op == "const":
        return a if condition.data else b
    if condition.op == "not":
        condition, a, b = condition.args[0], b, a
    if a.op == "select" and a.args[0] is condition:
        a = a.args[1]
    if b.op == "select" and b.args[0] is condition:
        b = b.args[2]
    if a is b:
        return a
    for holds, inner, other in ((condition, a, b), (invert(condition), b, a)):
        if inner.op == "select" and other in inner.args[1:]:  # an `if` within an `if`
            test, taken, passed = inner.args
            nested, value = (test, taken) if passed is other else (invert(test), passed)
            return select(both(holds, nested), value, other)
    if a.width == 1 and "const" in (a.op, b.op):
        if a.op == "const":
            return either(condition, b) if a.data else both(invert(condition), b)
        return either(invert(condition), a) if b.data else both(condition, a)
    condition = next(equivalent_tests(condition, a, b))
    if condition.op in ("not", "const"):
        return (
            select(condition, a, b)
            if condition.op == "const"
            else a.pool.make("select", (condition.args[0], b, a), a.width)
        )
    return a.pool.make("select", (condition, a, b), a.width)


def equivalent_tests(condition: Term, a: Term, b: Term) -> Iterator[Term]:
    """The conditions that choose between `a` and `b` as this one does, the normal one first.

    Where the two are equal a test may go either way, so a minimum, a clamp or a magnitude has several.
    """
    if condition.op in ("slt", "ult") and {a, b} == {*condition.args}:
        turned = invert(a.pool.make(condition.op, condition.args[::-1], 1))
        yield from (condition, turned) if condition.args[0].serial < condition.args[1].serial else (turned, condition)
        return
    base, members = as_test(condition)
    edges = (
        {(point - back) % (1 << base.width) for point in members for back in (0, 1)}
        if base.width == a.width > 1
        else set()
    )
    ties = [
        at
        for at in edges | {0}
        if edges and (value := _value_at(a, base, at)) is not None and value == _value_at(b, base, at)
    ]
    if not ties:
        yield condition
        return
    least = most = members
    for tie in (ranges.interval(at, 1, base.width) for at in ties):
        least = ranges.combine(least, ranges.complement(tie), operator.and_, base.width)
        most = ranges.combine(most, tie, operator.or_, base.width)
    yield from (within(base, each) for each in ((least, most) if a.serial < b.serial else (most, least)))


def _value_at(term: Term, base: Term, value: int) -> int | None:
    """Of a term that depends on `base` alone, by sign, offset and choice."""
    if term.op == "const" or term is base:
        return int(term.data) if term is not base else value
    if term.op == "select":
        tested, members = as_test(term.args[0])
        taken = term.args[1 if ranges.contains(members, value) else 2]
        return _value_at(taken, base, value) if tested is base else None
    if term.width != base.width or "sum" not in (term.op, base.op):
        return None
    (constant, atoms), own, size = parts(term), dict(parts(base)[1]), 1 << term.width
    theirs = dict(atoms)
    signs = (sign for sign in (1, -1) if theirs == {atom: sign * times % size for atom, times in own.items()})
    return next(((constant + sign * value) % size for sign in signs), None)


# ---- Comparisons


def as_test(condition: Term) -> tuple[Term, Ranges]:
    """The value that a condition tests, and the set on which it holds."""
    if condition.op == "not":
        base, members = as_test(condition.args[0])
        return base, ranges.complement(members)
    return (condition.args[0], condition.data) if condition.op == "in" else (condition, (1,))


def within(term: Term, members: Ranges) -> Term:
    pool, width = term.pool, term.width
    if term.op == "const" or members in (ranges.EMPTY, ranges.FULL):
        return pool.const(ranges.contains(members, term.data if term.op == "const" else 0), 1)
    if width == 1:
        return term if ranges.contains(members, 1) else invert(term)
    base, offset = split(term)
    if offset:
        return within(base, ranges.before_adding(members, offset, width))
    if term.op == "sum" and term.data[1][0] > 1 << (width - 1):
        return within(total(((term, -1),)), ranges.negated(members, width))
    if is_choice_of_constants(term) or _is_clamp(term):
        return select(term.args[0], within(term.args[1], members), within(term.args[2], members))
    if term.op == "cat" and sum(piece.op != "const" for piece in term.args) == 1:
        return _field_within(term, members)
    if ranges.contains(members, 0):
        return invert(pool.make("in", (term,), 1, ranges.complement(members)))
    return pool.make("in", (term,), 1, members)


def _is_clamp(term: Term) -> bool:
    """A choice between a constant and the value that it tests."""
    if term.op != "select" or "const" not in (term.args[1].op, term.args[2].op):
        return False
    return _value_at(term.args[1 + (term.args[1].op == "const")], as_test(term.args[0])[0], 0) is not None


def _field_within(term: Term, members: Ranges) -> Term:
    """Test the one piece of a concatenation that is not constant."""
    fixed = position = 0
    for piece in term.args:
        if piece.op == "const":
            fixed |= piece.data << position
        else:
            field, low = piece, position
        position += piece.width
    points = {-((fixed - point) >> low) for point in members}
    return within(
        field,
        ranges.sampled(points, lambda value: ranges.contains(members, fixed | value << low), field.width),
    )


def equal(a: Term, b: Term) -> Term:
    if a.width == 1:
        return invert(bitwise("xor", (a, b)))
    return within(subtract(a, b), (0, 1))


def _less(op: str, a: Term, b: Term) -> Term:
    width = a.width
    least = 0 if op == "ult" else -1 << (width - 1)

    def rank(term: Term) -> int:
        return int(term.data) if op == "ult" else signed(term.data, width) - least

    if b.op == "const":
        return within(a, ranges.interval(least, rank(b), width))
    if a.op == "const":
        return invert(within(b, ranges.interval(least, rank(a) + 1, width)))
    (base, offset), (other, limit) = split(a), split(b)
    if base is other:  # a test of a carry: `b - gap < b` unless the subtraction wraps round
        gap = (limit - offset) % (1 << width)
        return invert(within(b, ranges.interval(least, gap, width))) if gap else a.pool.false
    return a.pool.make(op, (a, b), 1)


# ---- Bits


def _shift(op: str, term: Term, amount: int) -> Term:
    pool, width = term.pool, term.width
    amount = amount % width if op == "rotl" else min(amount, width - (op == "asr"))
    if amount in (0, width):
        return pool.const(0, width) if amount else term
    if op == "shl":
        return total(((term, 1 << amount),))
    if op == "rotl":
        return concat((extract(term, width - amount, amount), extract(term, 0, width - amount)))
    kept = extract(term, amount, width - amount)
    return sign_extend(kept, width) if op == "asr" else concat((kept, pool.const(0, amount)))


def sign_extend(term: Term, width: int) -> Term:
    pool = term.pool
    if term.width == width:
        return term
    if term.op == "const":
        return pool.const(signed(term.data, term.width), width)
    if term.width == 1:
        return select(term, pool.const(-1, width), pool.const(0, width))
    if term.op == "cat" and term.args[-1].op == "const":
        top = term.args[-1]
        return concat((*term.args[:-1], sign_extend(top, top.width + width - term.width)))
    return pool.make("sext", (term.args[0] if term.op == "sext" else term,), width)


def extract(term: Term, low: int, width: int) -> Term:
    if width == term.width:
        return term
    key, computed = ("extract", term, low, width), term.pool.computed
    result = computed.get(key)
    if result is None:
        result = computed[key] = _extract(term, low, width)
    return result


def _extract(term: Term, low: int, width: int) -> Term:
    op, args = term.op, term.args
    if op == "const":
        return term.pool.const(term.data >> low, width)
    if op == "slice":
        return extract(args[0], term.data + low, width)
    if op == "cat":
        pieces = []
        for piece in args:
            start, stop = max(low, 0), min(low + width, piece.width)
            if start < stop:
                pieces.append(extract(piece, start, stop - start))
            low -= piece.width
        return concat(pieces)
    if op == "sext":
        start = min(low, args[0].width - 1)
        return sign_extend(extract(args[0], start, min(width, args[0].width - start)), width)
    if op in BITWISE and (width == 1 or args[-1].op == "const") and _has_few_gates(term):
        return bitwise(op, [extract(arg, low, width) for arg in args])
    if op == "select" and (width == 1 or is_choice_of_constants(term)):
        return select(args[0], extract(args[1], low, width), extract(args[2], low, width))
    if _is_inverted(term):
        return invert(extract(args[0], low, width))
    if low == term.width - 1:
        return within(term, (1 << low,))
    if op == "sum" and low + width <= _zero_bits(term):
        return term.pool.const(term.data[0] >> low, width)
    return term.pool.make("slice", (term,), width, low)


def _has_few_gates(term: Term) -> bool:
    """A cipher that rotates by one would otherwise be taken apart bit by bit, back to its first round."""
    gates = subterms(term, within=lambda each: each.op in (*BITWISE, "cat", "slice") or _is_inverted(each))
    return not any(islice(gates, MOST_GATES, None))


def as_quotient(term: Term) -> tuple[Term, int] | None:
    """For high bits of a product with a reciprocal: the dividend and the divisor, if the quotient is always exact."""
    if term.op != "slice" or term.args[0].op != "sum":
        return None
    constant, ((widened, reciprocal), *others) = parts(term.args[0])
    if constant or others or widened.op != "cat" or widened.args[1:] != (term.pool.const(0, widened.width // 2),):
        return None
    dividend, scale = widened.args[0], 1 << term.data
    divisor = -(-scale // reciprocal)
    fits = term.width <= dividend.width and max(reciprocal, divisor) < 1 << dividend.width
    return (dividend, divisor) if fits and (reciprocal * divisor - scale) << dividend.width <= scale else None


def _zero_bits(term: Term) -> int:
    """How many low bits of a sum its atoms cannot reach."""
    return min((times & -times).bit_length() - 1 for _, times in parts(term)[1])


def concat(terms: Sequence[Term]) -> Term:
    pool, width = terms[0].pool, sum(term.width for term in terms)
    pieces: list[Term] = []
    for piece in (piece for term in terms for piece in (term.args if term.op == "cat" else (term,))):
        if pieces and (joined := _join(pieces[-1], piece)):
            pieces[-1] = joined
        else:
            pieces.append(piece)
    if len(pieces) == 1:
        return pieces[0]
    varying = [piece for piece in pieces if piece.op != "const"]
    if len(varying) == 1 and varying[0].width == 1:
        arms = ([bit if piece.op != "const" else piece for piece in pieces] for bit in (pool.true, pool.false))
        return select(varying[0], *map(concat, arms))
    whole = pool.make("cat", tuple(pieces), width)
    return _without_whole_steps(whole) if rounded_value(whole) else whole


def rounded_value(term: Term) -> Term | None:
    """What `term` rounds down to a multiple of a vector's size."""
    if term.op != "cat" or len(term.args) != 2:
        return None
    zeros, high = term.args
    fits = high.op == "slice" and high.data == zeros.width and high.args[0].width == term.width
    return high.args[0] if fits and zeros.op == "const" and not zeros.data and 8 << zeros.width > SCALAR else None


def _without_whole_steps(rounded: Term) -> Term:
    """Multiples of the size are added after the rounding, so that a stepping pointer keeps one base."""
    (zeros, high), pool = rounded.args, rounded.pool
    (constant, atoms), size = parts(high.args[0]), 1 << zeros.width
    rest = from_parts(pool, constant % size, {atom: times for atom, times in atoms if times % size}, rounded.width)
    if rest is high.args[0]:
        return rounded
    return total(((concat((zeros, extract(rest, zeros.width, high.width))), 1), (high.args[0], 1), (rest, -1)))


def _join(low: Term, high: Term) -> Term | None:
    width = low.width + high.width
    if low.op == high.op == "const":
        return low.pool.const(low.data | high.data << low.width, width)
    if low.op == high.op == "slice" and low.args == high.args and low.data + low.width == high.data:
        return extract(low.args[0], low.data, width)
    return None


def rebuild(term: Term, args: tuple[Term, ...]) -> Term:
    """`term` with other arguments, in normal form again. Those that involve memory are not for here."""
    match term.op:
        case "sum":
            return total(zip(args, term.data[1], strict=True), term.data[0])
        case "mul":
            return reduce(multiply, args)
        case "slice":
            return extract(args[0], term.data, term.width)
        case "in":
            return within(args[0], term.data)
        case "cat":
            return concat(args)
        case "and" | "or" | "xor":
            return bitwise(term.op, args)
    return operate(term.op, args, term.width)
