"""LLVM's intrinsics that compute on integers: by the machine's instruction if it has one, and else spelled out."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

from isa.semantics import Apply, Const, Expr, Read, apply, const
from ppca.frontend.llvm.integers import LONG, Integers, extension_for, joined
from ppca.frontend.llvm.selection import word
from ppca.frontend.llvm.syntax import WORD
from ppca.frontend.llvm.words import ZERO, low_bits

Result = Expr | tuple[Expr, Expr]  # an operation that may overflow also gives whether it did


def _extreme(name: str, integers: Integers, bits: int, left: Expr, right: Expr) -> Expr:
    words, greater = integers.words, name.endswith("max")
    left, right = (integers.extended(each, bits, extension_for(name)) for each in (left, right))
    ranges = words.range(left), words.range(right)
    is_signed = name[0] == "s" or min(least for least, _ in ranges) >= 0
    predicate = ("s" if is_signed else "u") + ("gt" if greater else "lt")
    made = _extreme_of_pairs(predicate, integers, left, right) or integers.select(
        integers.compare(predicate, left, right, left.width), left, right, left.width
    )
    if not (is_signed and isinstance(made, Read)) or made in (left, right):
        return made
    least, most = ((max if greater else min)(ends) for ends in zip(*ranges, strict=True))
    match words.graph.defining(left):
        case Apply("select", (Apply("slt", sides), value, bound)) if {*sides} == {value, bound}:
            ends = [words.range(each) for each in ((right, bound) if greater else (bound, right))]
            if sides[0] == (value if greater else bound) and ends == [(least, least), (most, most)]:
                made = _saturated(integers, value, least, most) or made
    return words.within(made, (least, most)) if isinstance(made, Read) else made


def _extreme_of_pairs(predicate: str, integers: Integers, left: Expr, right: Expr) -> Expr | None:
    def chosen(a: Expr, b: Expr) -> Expr:
        test = Apply(f"{predicate[0]}lt", (b, a) if predicate.endswith("gt") else (a, b), 1)
        return Apply("select", (test, a, b), LONG)

    selector = integers.selector
    if not (selector.pair_kind and isinstance(left, Read) and left.width == LONG):
        return None
    if not selector.has(chosen(left, selector.sample("other", LONG))):
        return None
    return integers.words.held(chosen(left, integers.pair(right)))


def _saturated(integers: Integers, value: Expr, least: int, most: int) -> Expr | None:
    """If one instruction saturates to that range, and gives a word."""
    width = value.width
    low, high = const(least, width), const(most, width)
    inner = Apply("select", (Apply("slt", (high, value), 1), high, value), width)
    clamp = low_bits(Apply("select", (Apply("slt", (value, low), 1), low, inner), width), WORD)
    if not (_limits(WORD, True)[0] <= least <= most <= _limits(WORD, True)[1] and integers.selector.has(clamp)):
        return None
    return apply("sext", (integers.words.within(integers.words.define(clamp), (least, most)),), width)


def _limits(bits: int, is_signed: bool) -> tuple[int, int]:
    return (-(1 << bits - 1), (1 << bits - 1) - 1) if is_signed else (0, (1 << bits) - 1)


def _overflowing(name: str, integers: Integers, bits: int, left: Expr, right: Expr) -> tuple[Expr, Expr]:
    op, operator, extension = integers.op, name[1:], extension_for(name)
    result = op(operator, left, right)
    if operator == "mul" and bits <= WORD:
        exact = op("mul", *(integers.resized(each, bits, LONG, extension) for each in (left, right)))
        return result, integers.compare("ne", exact, integers.resized(result, bits, LONG, extension), LONG)
    if operator == "mul":  # a product is right if dividing it gives the factor back
        back = integers.binary(f"{name[0]}div", result, left, bits)
        wrong = integers.compare("ne", back, right, bits)
        if extension == "sext":  # which -1 times the least number also does
            negative = integers.compare("slt", op("and", op("and", left, right), result), const(0, LONG), bits)
            wrong = integers.binary("or", wrong, negative, 1)
        return result, integers.binary("and", wrong, integers.compare("ne", left, const(0, LONG), bits), 1)
    if extension == "zext":
        return result, integers.compare("ult", *((result, left) if operator == "add" else (left, right)), bits)
    signs = op("and", op("xor", left, result), op("xor", right, result if operator == "add" else left))
    return result, integers.compare("slt", signs, const(0, signs.width), bits)


def _saturating(name: str, integers: Integers, bits: int, left: Expr, right: Expr) -> Expr:
    least, most = _limits(bits, name[0] == "s")
    if bits < WORD:
        exact = integers.op(name[1:], *(integers.extended(each, bits, extension_for(name)) for each in (left, right)))
        return _extreme("smin", integers, WORD, _extreme("smax", integers, WORD, exact, word(least)), word(most))
    if bits == WORD and name[0] == "s":
        sides = tuple(Apply("sext", (integers.words.held(each),), LONG) for each in (left, right))
        if made := _saturated(integers, Apply(name[1:], sides, LONG), least, most):
            return integers.low(made)
    result, overflows = _overflowing(name, integers, bits, left, right)
    limit: Expr = const(most if name[1:] == "add" else least, left.width)
    if name[0] == "s":
        limit = integers.op("xor", integers.binary("ashr", left, const(bits - 1, left.width), bits), most)
    return integers.select(overflows, limit, result, bits)


def _funnel(leftwards: bool, integers: Integers, bits: int, high: Expr, low: Expr, places: Expr) -> Expr:
    op, selector = integers.op, integers.selector
    places = integers.extended(places, bits, "zext")
    places = integers.low(op("and", places, bits - 1) if bits.bit_count() == 1 else _modulo(integers, places, bits))
    if high == low and bits == WORD:
        turn = places if leftwards else op("and", op("sub", ZERO, places), WORD - 1)
        if isinstance(turn, Const) or selector.computes(Apply("rotl", (high, turn), WORD)):
            return integers.words.op("rotl", high, turn)
    low, rest = integers.extended(low, bits, "zext"), op("sub", word(bits - 1), places)
    if isinstance(places, Const) and places.value:
        up = places.value if leftwards else bits - places.value
        return op("or", op("shl", high, up), op("lsr", low, bits - up))
    if leftwards:
        return op("or", op("shl", high, places), op("lsr", op("lsr", low, 1), rest))
    return op("or", op("shl", op("shl", high, 1), rest), op("lsr", low, places))


def _modulo(integers: Integers, value: Expr, divisor: int) -> Expr:
    return integers.binary("urem", value, const(divisor, value.width), value.width)


def _alternate(size: int) -> int:
    """Ones in every other field of `size` bits, from the lowest."""
    return sum(((1 << size) - 1) << start for start in range(0, WORD, 2 * size))


def _swapped(value: Expr) -> Expr:
    """The bytes of a word in the other order."""
    fields = (apply("slice", (value, word(low)), 8) for low in reversed(range(0, WORD, 8)))
    return reduce(lambda low, high: apply("cat", (low, high), low.width + 8), fields)


def _reverse(smallest: int, integers: Integers, bits: int, value: Expr) -> Expr:
    """The order of the fields of `smallest` bits."""
    op = integers.op
    if value.width == LONG:
        high, low = (_reverse(smallest, integers, WORD, half) for half in integers.parts(value))
        return op("lsr", joined([low, high]), LONG - bits)
    if integers.selector.has(whole := Apply("reverse", (value,), WORD) if smallest == 1 else _swapped(value)):
        return op("lsr", integers.words.value(whole), WORD - bits)
    sizes = [size for size in (1, 2, 4, 8, 16) if smallest <= size < bits]
    for size in sizes:
        mask = _alternate(size)
        value = op("or", op("shl", op("and", value, mask), size), op("and", op("lsr", value, size), mask))
    span = 2 * sizes[-1] if sizes else bits
    return integers.binary("lshr", value, word(span - bits), span)


def _ones(integers: Integers, bits: int, value: Expr) -> Expr:
    op, value = integers.op, integers.extended(value, bits, "zext")
    selector = integers.selector
    if value.width == WORD and selector.has(whole := Apply("popcount", (value,), WORD)):
        return integers.words.value(whole)
    if selector.pair_kind and selector.has(low_bits(Apply("popcount", (selector.sample("a", LONG),), LONG), WORD)):
        pair = integers.pair(apply("zext", (value,), LONG))
        return apply("zext", (integers.words.held(low_bits(Apply("popcount", (pair,), LONG), WORD)),), value.width)
    if value.width == LONG:
        return joined([op("add", *(_ones(integers, WORD, half) for half in integers.parts(value))), ZERO])
    for size in (1, 2, 4):
        value = op("add", op("and", value, _alternate(size)), op("and", op("lsr", value, size), _alternate(size)))
    return op("and", reduce(lambda total, size: op("add", total, op("lsr", total, size)), (8, 16), value), 63)


def _leading_zeros(integers: Integers, bits: int, value: Expr, _: Expr = ZERO) -> Expr:
    op, value = integers.op, integers.extended(value, bits, "zext")
    if value.width == LONG:
        low, high = integers.parts(value)
        below, above = (_leading_zeros(integers, WORD, half) for half in (low, high))
        count = integers.select(integers.compare("eq", high, ZERO, WORD), op("add", below, WORD), above, WORD)
        return joined([op("sub", count, LONG - bits), ZERO])
    if integers.selector.has(whole := Apply("clz", (value,), WORD)):
        return op("sub", integers.words.value(whole), WORD - bits)
    filled = reduce(lambda total, size: op("or", total, op("lsr", total, size)), (1, 2, 4, 8, 16), value)
    return op("sub", word(bits), _ones(integers, WORD, filled))


def _trailing_zeros(integers: Integers, bits: int, value: Expr, _: Expr) -> Expr:
    if bits == WORD and integers.selector.has(whole := Apply("clz", (Apply("reverse", (value,), WORD),), WORD)):
        return integers.words.held(whole)
    below = integers.op("and", integers.op("xor", value, -1), integers.op("add", value, -1))
    return integers.op("sub", const(bits, value.width), _leading_zeros(integers, bits, below))


def _order(sign: str, integers: Integers, bits: int, left: Expr, right: Expr) -> Expr:
    return integers.op("sub", *(integers.compare(sign + each, left, right, bits) for each in ("gt", "lt")))


_SUMS = ("sadd", "uadd", "ssub", "usub")
_INTRINSICS: dict[str, Callable[..., Result]] = {
    **{name: partial(_extreme, name) for name in ("smin", "smax", "umin", "umax")},
    **{f"{name}.sat": partial(_saturating, name) for name in _SUMS},
    **{f"{name}.with.overflow": partial(_overflowing, name) for name in (*_SUMS, "smul", "umul")},
    **dict.fromkeys(("expect", "expect.with.probability", "annotation"), lambda _, __, value, *___: value),
    "abs": lambda integers, bits, value, _: integers.magnitude(integers.extended(value, bits, "sext")),
    "ptrmask": lambda integers, _, pointer, mask: integers.op("and", pointer, mask),
    "fshl": partial(_funnel, True),
    "fshr": partial(_funnel, False),
    "bswap": partial(_reverse, 8),
    "bitreverse": partial(_reverse, 1),
    "ctpop": _ones,
    "ctlz": _leading_zeros,
    "cttz": _trailing_zeros,
    "scmp": partial(_order, "s"),
    "ucmp": partial(_order, "u"),
}


def computed(name: str, integers: Integers, bits: int, arguments: Sequence[Expr]) -> Result | None:
    """`bits` are those of the first argument. None for an intrinsic that is not one of these."""
    return _INTRINSICS[name](integers, bits, *arguments) if name in _INTRINSICS else None
