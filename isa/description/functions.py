"""The operators and functions of a description's expressions, with their width rules.

A plain number has no width until it meets a value that has one.
"""

import operator
from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from isa.semantics import SCALAR, Const, Expr, apply, const, negate
from isa.vectors import field

Term = int | Expr
WIDEST = 1 << 14
_ON_VECTORS = ("and", "or", "xor")


class WidthError(Exception):
    """The caller knows where in the description it happened."""


class Function(NamedTuple):
    build: Callable[..., Term]
    arity: int | None
    operator: str = ""  # what it is called in the trees, where selection tells instructions apart by it


def sized(term: Term, width: int) -> Expr:
    if isinstance(term, int):
        if not -(1 << width) < term < 1 << width:
            raise WidthError(f"{term} does not fit in {width} bits")
        return const(term, width)
    if term.width != width:
        raise WidthError(f"width mismatch: a {term.width}-bit value where {width} bits are needed")
    return term


def typed(term: Term) -> Expr:
    if isinstance(term, int):
        raise WidthError(f"the number {term} has no width here; give it one, as in `zext({term}, 32)`")
    return term


def number(term: Term) -> int:
    if isinstance(term, Const):
        return term.value
    if not isinstance(term, int):
        raise WidthError("a constant is needed here")
    return term


def width_from(term: Term) -> int:
    if not 1 <= (width := number(term)) <= WIDEST:
        raise WidthError(f"a width is from 1 to {WIDEST} bits, not {width}")
    if width > SCALAR and width % SCALAR:
        raise WidthError(f"a vector's width is a multiple of {SCALAR} bits, and {width} is none")
    return width


def scalar(term: Term) -> Expr:
    if typed(term).width > SCALAR:
        raise WidthError(f"arithmetic has at most {SCALAR} bits; do it in `lanes`")
    return typed(term)


def alike(a: Term, b: Term) -> tuple[Expr, Expr]:
    width = typed(b if isinstance(a, int) else a).width
    return sized(a, width), sized(b, width)


def _binary(op: str, fold: Callable[[int, int], int], compares: bool = False) -> Function:
    def build(a: Term, b: Term) -> Term:
        if isinstance(a, int) and isinstance(b, int):
            return int(fold(a, b))
        args = alike(a, b) if op in _ON_VECTORS else tuple(map(scalar, alike(a, b)))
        return apply(op, args, 1 if compares else args[0].width)

    return Function(build, 2, op)


def _shift(op: str, fold: Callable[[int, int], int] | None) -> Function:
    def build(a: Term, amount: Term) -> Term:
        if isinstance(amount, int) and not 0 <= amount <= 64:
            raise WidthError(f"cannot shift by {amount}")
        if fold and isinstance(a, int) and isinstance(amount, int):
            return fold(a, amount)
        return apply(op, (scalar(a), const(amount, 32) if isinstance(amount, int) else scalar(amount)), typed(a).width)

    return Function(build, 2, op)


def _unary(op: str) -> Function:
    return Function(lambda a: apply(op, (scalar(a),), a.width), 1, op)


def _extension(op: str) -> Function:
    def build(a: Term, to: Term) -> Term:
        width = width_from(to)
        if isinstance(a, int):
            return sized(a, width)
        if a.width > width:
            raise WidthError(f"cannot extend {a.width} bits to {width}")
        return scalar(apply(op, (a,), width))

    return Function(build, 2)


def _logical(op: str, fold: Callable[[bool, bool], bool]) -> Function:
    def build(a: Term, b: Term) -> Term:
        if isinstance(a, int) and isinstance(b, int):
            return int(fold(bool(a), bool(b)))
        return apply(op, (condition(a), condition(b)), 1)

    return Function(build, 2, op)


def _variant(base: Function, swapped: bool, negated: bool) -> Function:
    def build(a: Term, b: Term) -> Term:
        result = base.build(b, a) if swapped else base.build(a, b)
        return _not(result) if negated else result

    return base._replace(build=build)


def condition(term: Term) -> Expr:
    return sized(int(bool(term)) if isinstance(term, int) else term, 1)


def _not(a: Term) -> Term:
    return int(not a) if isinstance(a, int) else negate(condition(a))


def _bits(whole: Term, first: Term, last: Term) -> Term:
    high, low = number(first), number(last)
    if not 0 <= low <= high < (64 if isinstance(whole, int) else whole.width):
        raise WidthError(f"there are no bits {high}:{low} in this value")
    if isinstance(whole, int):
        return const(whole >> low, high - low + 1)
    return apply("slice", (whole, const(low, 32)), width_from(high - low + 1))


def _lane(whole: Term, index: Term, size: Term) -> Term:
    if typed(whole).width % (width := width_from(size)):
        raise WidthError(f"a value of {typed(whole).width} bits has no lanes of {width}")
    return scalar(field(typed(whole), const(index, 32) if isinstance(index, int) else scalar(index), width))


def concatenate(*high_first: Term) -> Expr:
    def join(low: Expr, high: Expr) -> Expr:
        return apply("cat", (low, high), width_from(low.width + high.width))

    return reduce(join, map(typed, reversed(high_first)))


_EQ = _binary("eq", operator.eq, compares=True)
_SLT = _binary("slt", operator.lt, compares=True)
_ULT = _binary("ult", operator.lt, compares=True)
_SUB = _binary("sub", operator.sub)

FUNCTIONS: dict[str, Function] = {
    "+": _binary("add", operator.add),
    "-": _SUB,
    "negate": _SUB._replace(build=lambda a: _SUB.build(0, a), arity=1),
    "*": _binary("mul", operator.mul),
    "&": _binary("and", operator.and_),
    "|": _binary("or", operator.or_),
    "^": _binary("xor", operator.xor),
    "~": Function(lambda a: ~a if isinstance(a, int) else apply("not", (a,), a.width), 1),
    "and": _logical("and", operator.and_),
    "or": _logical("or", operator.or_),
    "not": Function(_not, 1),
    "<<": _shift("shl", operator.lshift),
    ">>": _shift("lsr", operator.rshift),
    "asr": _shift("asr", operator.rshift),
    "rotl": _shift("rotl", None),
    "==": _EQ,
    "!=": _variant(_EQ, swapped=False, negated=True),
    "<": _SLT,
    ">": _variant(_SLT, swapped=True, negated=False),
    "<=": _variant(_SLT, swapped=True, negated=True),
    ">=": _variant(_SLT, swapped=False, negated=True),
    "ult": _ULT,
    "ule": _variant(_ULT, swapped=True, negated=True),
    "zext": _extension("zext"),
    "sext": _extension("sext"),
    "bits": Function(_bits, 3),
    "lane": Function(_lane, 3),
    "cat": Function(concatenate, None),
    "clz": _unary("clz"),
    "popcount": _unary("popcount"),
    "reverse": _unary("reverse"),
    "width": Function(lambda a: typed(a).width, 1),
}
