"""Multiply with what the machine has: a whole multiplier, one of half words, or only shifts and additions.

It is done after strength reduction, which needs to see the products.
"""

from functools import cache, reduce
from typing import Literal

from isa.semantics import Apply, Const, Expr, Read, signed
from ppca.frontend.llvm.selection import Selector, word
from ppca.frontend.llvm.syntax import WORD
from ppca.frontend.llvm.words import ZERO, Words, low_bits

HALF = WORD // 2
EXTENSIONS = ("sext", "zext")


def half_product(left: Expr, right: Expr, extension: str) -> Expr:
    return Apply("mul", tuple(Apply(extension, (low_bits(side, HALF),), WORD) for side in (left, right)), WORD)


def long_product(left: Expr, right: Expr, extension: str) -> Expr:
    return Apply("mul", tuple(Apply(extension, (side,), 2 * WORD) for side in (left, right)), 2 * WORD)


def high_product(left: Expr, right: Expr, extension: str) -> Expr:
    return Apply("slice", (long_product(left, right, extension), word(WORD)), WORD)


@cache
def multiplier(selector: Selector) -> Literal["whole", "halves", ""]:
    left, right = selector.sample("left"), selector.sample("right")
    if selector.computes(Apply("mul", (left, right), WORD)):
        return "whole"
    return "halves" if _half_extensions(selector) else ""


@cache
def _half_extensions(selector: Selector) -> list[str]:
    left, right = selector.sample("left"), selector.sample("right")
    return [each for each in EXTENSIONS if selector.computes(half_product(left, right, each))]


def expand_products(words: Words) -> None:
    if multiplier(words.selector) == "whole":
        return
    for block in words.graph.blocks:
        words.block, steps, block.steps, block.known = block, block.steps, [], {}
        for step in steps:
            match step.value if step.target else None:
                case Apply("mul", (left, right), width) if width == WORD and not isinstance(left, Apply):
                    words.at = step.at
                    words.rewrite(step, _product(words, left, right))
            block.steps.append(step)


def _product(words: Words, left: Expr, right: Expr) -> Expr:
    extensions = _half_extensions(words.selector)
    digits = _signed_digits(signed(right.value, WORD)) if isinstance(right, Const) else None

    def times(a: Expr, b: Expr, extension: str) -> Expr:
        return ZERO if ZERO in (a, b) else words.held(half_product(lower(a), lower(b), extension))

    def lower(value: Expr) -> Expr:
        """The multiplier extends the half itself."""
        match words.graph.defining(value):
            case Apply("sext" | "zext", (Apply("slice", (Read() as whole, Const(0)), bits),)) if bits == HALF:
                return whole if whole.width == WORD else value
        return words.held(value)

    def upper(value: Expr, extension: str) -> Expr:
        """What the value has beyond its extended lower half."""
        if words.fits(value, HALF, extension):
            return ZERO
        return words.op("lsr", words.op("add", value, (extension == "sext") << HALF - 1), HALF)

    fitting = {each: sum(words.fits(side, HALF, each) for side in (left, right)) for each in extensions}
    if digits is not None and (not extensions or len(digits) <= (1 if 2 in fitting.values() else 3)):
        terms = sorted(((sign, words.op("shl", left, places)) for places, sign in digits), key=lambda term: -term[0])
        return reduce(lambda total, term: words.op("add" if term[0] > 0 else "sub", total, term[1]), terms, ZERO)
    best = max(reversed(extensions), key=fitting.__getitem__)
    crossed = words.op("add", times(upper(left, best), right, best), times(left, upper(right, best), best))
    return words.op("add", times(left, right, best), words.op("shl", crossed, HALF))


def _signed_digits(number: int) -> list[tuple[int, int]]:
    """The fewest powers of two whose sum or difference is `number`, each as its exponent and its sign."""
    digits, places = [], 0
    while number and places < WORD:
        if number & 1:
            digits.append((places, sign := 2 - number % 4))
            number -= sign
        number, places = number >> 1, places + 1
    return digits


def narrow_product(words: Words, left: Expr, right: Expr) -> Expr:
    """Of which only the lower half is needed."""
    if multiplier(words.selector) != "halves" or not all(isinstance(side, Read) for side in (left, right)):
        return words.op("mul", left, right)
    return words.held(half_product(left, right, _half_extensions(words.selector)[0]))
