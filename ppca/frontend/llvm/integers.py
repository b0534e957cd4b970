"""LLVM's integer operations of any width, as steps on words.

A value of up to 32 bits is an atom, whose upper bits are arbitrary until an operation needs them extended. A wider one
is a constant, an extended atom, joined atoms, or a variable of a class of pairs, where the machine computes in those.
Beyond 64 bits there is only what LLVM makes of plain C: no quotient, and no shift by a variable.
"""

from collections.abc import Callable, Sequence
from functools import partial, reduce
from itertools import count, pairwise

from isa.select.expansions import magnitude
from isa.semantics import Apply, Const, Expr, Read, Symbolic, apply, const, equal, negate, signed, walk
from ppca.frontend.llvm.products import HALF, high_product, long_product, multiplier, narrow_product
from ppca.frontend.llvm.selection import word
from ppca.frontend.llvm.syntax import WORD, refusal
from ppca.frontend.llvm.words import ONE, ZERO, Words
from ppca.regalloc.frames import aligned

LONG = 2 * WORD
LARGEST_TEST = 24  # nodes in a condition that a branch may take apart
Library = Callable[[str, list[Expr]], Expr]  # calls a routine of runtime.ll


def held_in(bits: int) -> int:
    return aligned(bits, WORD)


def joined(parts: Sequence[Expr]) -> Expr:
    """Of words, the least significant first."""
    if len(parts) > 2 or any(isinstance(part, Symbolic) for part in parts[:-1]):
        return Apply("cat", tuple(parts), WORD * len(parts))
    if len(parts) == 1:
        return parts[0]
    return apply("zext", (parts[0],), LONG) if parts[1] == ZERO else apply("cat", tuple(parts), LONG)


class Integers:
    def __init__(self, words: Words, library: Library) -> None:
        self.words, self.selector, self.library = words, words.selector, library

    def parts(self, value: Expr) -> Sequence[Expr]:
        """Its words, the least significant first."""
        match value:
            case _ if value.width == WORD:
                return [value]
            case Apply("cat", parts):
                return parts
            case Apply("sext" | "zext" as extension, (low,)):
                return [low, self._filling(low, extension)]
        return [self.words.value(apply("slice", (value, word(low)), WORD)) for low in range(0, value.width, WORD)]

    def _filling(self, top: Expr, extension: str) -> Expr:
        return ZERO if extension == "zext" else self.words.op("asr", top, WORD - 1)

    def low(self, value: Expr) -> Expr:
        return self.parts(value)[0]

    def pair(self, value: Expr) -> Expr:
        """A wide value in one variable."""
        if isinstance(value, Read) or self.selector.has(value):
            return self.words.held(value)
        made = self.words.held(Apply("cat", tuple(map(self.words.held, self.parts(value))), LONG))
        return self.words.within(made, self.words.range(value)) if isinstance(made, Read) else made

    def extended(self, value: Expr, bits: int, extension: str) -> Expr:
        """With the bits above its own filled."""
        if bits == value.width:
            return value
        *lower, top = self.parts(value)
        return joined([*lower, self.words.extension(top, bits % WORD, extension)])

    def resized(self, value: Expr, bits: int, wanted: int, extension: str) -> Expr:
        value = self.extended(value, bits, extension) if wanted > bits else value
        if (value.width, held_in(wanted)) == (WORD, LONG):
            return apply(extension, (value,), LONG)
        if value.width != held_in(wanted):
            parts, number = self.parts(value), held_in(wanted) // WORD
            value = joined([*parts, *[self._filling(parts[-1], extension)] * number][:number])
        return self.words.op("and", value, 1) if wanted == 1 else value

    def op(self, name: str, left: Expr, right: Expr | int) -> Expr:
        """An operator of the semantics, on all the bits of its operands."""
        right = const(right, left.width) if isinstance(right, int) else right
        if isinstance(left, Const) and isinstance(right, Const):
            return apply(name, (left, right), left.width)
        if name in ("shl", "lsr", "asr"):
            places = self.low(right)
            return self._shift_by(name, left, places) if isinstance(places, Const) else self._shift(name, left, places)
        if name == "mul":
            return self._product(left, right) if left.width <= LONG else self._product_by_words(left, right)
        pairs = any(isinstance(side, Read) for side in (left, right)) or name in ("add", "sub")
        if pairs and left.width == LONG and self._in_pairs(name):
            return self.words.held(Apply(name, (self.pair(left), self.pair(right)), LONG))
        words, results, carry = self.words, [], ZERO
        for a, b in zip(self.parts(left), self.parts(right), strict=True):
            plain = words.op(name, a, b)
            results.append(plain if carry == ZERO else words.op(name, plain, carry))
            if name in ("add", "sub") and len(results) < left.width // WORD:
                carry = words.op("or", self._carry(name, a, b, plain), self._carry(name, plain, carry, results[-1]))
        return joined(results)

    def _carry(self, name: str, left: Expr, right: Expr, result: Expr) -> Expr:
        sides = (result, left) if name == "add" else (left, right)
        return ZERO if right == ZERO else self.words.truth(self.words.less("ult", *sides))

    def _scalar(self, value: Expr) -> Expr:
        if value.width > LONG:
            raise refusal(f"this operation on more than {LONG} bits", self.words.at)
        return value

    def _in_pairs(self, name: str, right: Expr | None = None) -> bool:
        selector = self.selector
        if not selector.pair_kind:
            return False
        return selector.has(Apply(name, (selector.sample("a", LONG), right or selector.sample("b", LONG)), LONG))

    def _shift_by(self, name: str, value: Expr, places: Const) -> Expr:
        words, (whole, rest) = self.words, divmod(min(places.value, value.width), WORD)
        if value.width == WORD or places == ZERO:
            return words.op(name, value, places) if places.value else value
        if isinstance(value, Read) and not whole and self._in_pairs(name, places):
            return words.held(Apply(name, (value, places), LONG))
        parts, back = list(self.parts(value))[:: -1 if name == "shl" else 1], "lsr" if name == "shl" else "shl"
        results = [
            words.op(name, parts[-1], rest),
            *[self._filling(parts[-1], "sext" if name == "asr" else "zext")] * whole,
        ]
        results[:0] = (
            words.op("or", words.op("shl" if name == "shl" else "lsr", own, rest), words.op(back, beyond, WORD - rest))
            for own, beyond in pairwise(parts)
        )
        return joined(results[whole:][:: -1 if name == "shl" else 1])

    def _shift(self, name: str, value: Expr, places: Expr) -> Expr:
        words, places = self.words, self.words.held(places)
        if value.width == WORD:
            if self.selector.computes(Apply(name, (self.selector.sample("value"), places), WORD)):
                return words.op(name, value, places)
            for distance in (1 << power for power in range(5)):
                value = words.choice(
                    equal(words.op("and", places, distance), ZERO), value, words.op(name, value, distance)
                )
            return value
        low, high = self.parts(self._scalar(value))
        # Bits move from `giver` to `taker`. The move is in two steps, since no shift is by a whole word.
        taker, giver, towards, back = (high, low, "shl", "lsr") if name == "shl" else (low, high, "lsr", "shl")
        within = words.op("and", places, WORD - 1)
        moved = self.op(back, words.op(back, giver, 1), words.op("xor", within, WORD - 1))
        taken, given = words.op("or", self.op(towards, taker, within), moved), self.op(name, giver, within)
        near = equal(words.op("and", places, WORD), ZERO)
        beyond = self._filling(giver, "sext" if name == "asr" else "zext")
        taken, given = words.choice(near, taken, given), words.choice(near, given, beyond)
        return joined([given, taken] if name == "shl" else [taken, given])

    def _product(self, left: Expr, right: Expr) -> Expr:
        words = self.words
        if isinstance(right, Const) and right.value.bit_count() == 1:
            return self.op("shl", left, right.value.bit_length() - 1)
        if left.width == WORD:
            by_hand = not (multiplier(self.selector) or isinstance(left, Const) or isinstance(right, Const))
            return self.library("multiply", [left, right]) if by_hand else words.op("mul", left, right)
        for extension in ("sext", "zext"):
            if words.fits(left, WORD, extension) and words.fits(right, WORD, extension):
                a, b = self.low(left), self.low(right)
                if words.fits(Apply("mul", (left, right), LONG), WORD, "sext"):
                    return apply("sext", (self.op("mul", a, b),), LONG)
                if self.selector.pair_kind and self.selector.has(whole := long_product(*self._held(a, b), extension)):
                    return words.held(whole)
                if extension == "sext" and multiplier(self.selector) == "halves":
                    for long, short in (a, b), (b, a):
                        if words.fits(short, HALF, "sext"):
                            return self._product_with_half(long, short)
                return joined([self.op("mul", a, b), self.high_product(a, b, extension)])
        (a, a_high), (b, b_high) = self.parts(left), self.parts(right)
        crossed = words.op("add", self.op("mul", a_high, b), self.op("mul", a, b_high))
        return joined([self.op("mul", a, b), words.op("add", self.high_product(a, b, "zext"), crossed)])

    def _product_with_half(self, long: Expr, short: Expr) -> Expr:
        """Of a word and a half, as of a sample and its gain, in two signed products of halves."""
        op, bias = self.op, 1 << HALF - 1
        centred = self.words.extension(op("xor", long, bias), HALF, "sext")  # its lower half, less `bias`
        lower = op("add", op("mul", centred, short), op("mul", short, bias))
        upper = op("add", op("mul", op("asr", long, HALF), short), op("asr", lower, HALF))
        low = op("or", self.words.extension(lower, HALF, "zext"), op("shl", upper, HALF))
        return joined([low, op("asr", upper, HALF)])

    def _product_by_words(self, left: Expr, right: Expr) -> Expr:
        """LLVM recognises the usual C for the upper half of a product of double words, and makes it one of 128 bits."""
        total: list[Expr] = [ZERO] * (left.width // WORD)
        factors = self.parts(right)
        for row, a in enumerate(self.parts(left)):
            carry: Expr = ZERO
            for column, b in zip(range(row, len(total)), factors, strict=False):
                terms = [] if ZERO in (a, b) else [self.op("mul", joined([a, ZERO]), joined([b, ZERO]))]
                terms += (joined([each, ZERO]) for each in (total[column], carry) if each != ZERO)
                total[column], carry = self.parts(reduce(partial(self.op, "add"), terms)) if terms else (ZERO, ZERO)
        return joined(total)

    def _held(self, left: Expr, right: Expr) -> tuple[Expr, Expr]:
        return self.words.held(left), self.words.held(right)

    def high_product(self, left: Expr, right: Expr, extension: str) -> Expr:
        words, op = self.words, self.op
        if self.selector.has(high := high_product(*self._held(left, right), extension)):
            return words.held(high)
        if extension == "sext":
            excess = (op("and", op("asr", a, WORD - 1), b) for a, b in ((left, right), (right, left)))
            return op("sub", self.high_product(left, right, "zext"), op("add", *excess))
        (a, a_high), (b, b_high) = ((words.extension(x, HALF, "zext"), op("lsr", x, HALF)) for x in (left, right))
        first = op("add", self._half_product(a_high, b), op("lsr", self._half_product(a, b), HALF))
        second = op("add", self._half_product(a, b_high), words.extension(first, HALF, "zext"))
        return op("add", op("add", self._half_product(a_high, b_high), op("lsr", first, HALF)), op("lsr", second, HALF))

    def _half_product(self, left: Expr, right: Expr) -> Expr:
        return ZERO if ZERO in (left, right) else self.op("mul", left, right)

    def binary(self, opcode: str, left: Expr, right: Expr, bits: int) -> Expr:
        match opcode:
            case "and" | "or" | "xor" if bits == 1:
                return self._logic(opcode, left, right)
            case "shl" | "lshr" | "ashr":
                name, extension = {"shl": ("shl", ""), "lshr": ("lsr", "zext"), "ashr": ("asr", "sext")}[opcode]
                shifted = self.extended(left, bits, extension) if extension else left
                return self.op(name, shifted, self.extended(right, bits, "zext"))
            case "udiv" | "urem" | "sdiv" | "srem":
                left, right = (self.extended(self._scalar(each), bits, extension_for(opcode)) for each in (left, right))
                quotient = self._quotient(left, right) if opcode[0] == "u" else self._signed_quotient(left, right)
                return quotient if opcode.endswith("div") else self.op("sub", left, self.op("mul", quotient, right))
            case "mul" if bits <= HALF and multiplier(self.selector):
                return narrow_product(self.words, left, right)
        result = self.op(opcode, left, right)
        return self.words.op("and", result, 1) if bits == 1 else result

    def _logic(self, name: str, left: Expr, right: Expr) -> Expr:
        """On truth values, whose conditions are kept for the branches that test them."""
        words = self.words
        if name == "xor" and right == ONE and words.test(left) == words.test(left, compound=True):
            return words.truth(negate(words.test(left)))
        result = words.op(name, left, right)
        condition = Apply(name, (words.test(left, compound=True), words.test(right, compound=True)), 1)
        fresh = isinstance(result, Read) and result not in (left, right)
        if fresh and isinstance(result, Read) and name != "xor" and len(list(walk(condition))) <= LARGEST_TEST:
            words.graph.tests[result.register] = condition
        return result

    def _signed_quotient(self, left: Expr, right: Expr) -> Expr:
        top = left.width - 1
        if isinstance(right, Const) and right.value.bit_count() == 1 and right.value >> top == 0:
            bias = self.op("and", self.op("asr", left, top), right.value - 1)  # so that it rounds towards zero
            return self.op("asr", self.op("add", left, bias), right.value.bit_length() - 1)
        divisor = signed(right.value, WORD) if isinstance(right, Const) and right.width == WORD else 0
        if divisor.bit_count() > 1 and self.words.range(left)[0] < 0:
            quotient = self._signed_quotient_by(left, abs(divisor))
            return self.op("sub", ZERO, quotient) if divisor < 0 else quotient
        sign = self.op("xor", self.op("asr", left, top), self.op("asr", right, top))
        return self.op("sub", self.op("xor", self._quotient(self.magnitude(left), self.magnitude(right)), sign), sign)

    def _signed_quotient_by(self, left: Expr, divisor: int) -> Expr:
        """The product with the reciprocal rounds down, so for a negative dividend it is one too few."""
        least, most = self.words.range(left)
        factor, places = _reciprocal(divisor, least, most)
        if factor * max(-least, most) >> WORD - 1 == 0:
            floor = self.op("asr", self.op("mul", left, factor), places)
        else:
            factor, places = _reciprocal(divisor, least, most, WORD)
            high = self.high_product(left, word(factor), "sext")  # which takes a factor of 32 bits as negative
            floor = self.op("asr", self.op("add", high, left) if factor >> WORD - 1 else high, places - WORD)
        return self.op("add", floor, self.op("lsr", left, WORD - 1))

    def _quotient(self, left: Expr, right: Expr) -> Expr:
        """By a constant, it is a product with the reciprocal (Granlund and Montgomery, 1994)."""
        if isinstance(right, Const) and right.value.bit_count() == 1:
            return self.op("lsr", left, right.value.bit_length() - 1)
        if left.width == LONG:
            if self.words.fits(left, WORD, "zext") and self.words.fits(right, WORD, "zext"):
                return joined([self._quotient(self.low(left), self.low(right)), ZERO])
            return self.library("divide_long", [left, right])
        if not (isinstance(right, Const) and right.value):
            return self.library("divide", [left, right])
        least, most = self.words.range(left)
        most = most if least >= 0 else (1 << WORD) - 1
        factor, places = _reciprocal(right.value, 0, most)
        if factor * most >> WORD == 0:
            return self.op("lsr", self.op("mul", left, factor), places)
        factor, places = _reciprocal(right.value, 0, most, WORD)
        high = self.high_product(left, word(factor), "zext")
        if factor >> WORD == 0:
            return self.op("lsr", high, places - WORD)
        # Its 33rd bit adds `left`, and the sum is halved in a way that cannot overflow.
        return self.op("lsr", self.op("add", self.op("lsr", self.op("sub", left, high), 1), high), places - WORD - 1)

    def magnitude(self, value: Expr) -> Expr:
        least, most = self.words.range(value)
        if least >= 0:
            return value
        if value.width == LONG:
            sign = self.op("asr", value, LONG - 1)
            return self.op("sub", self.op("xor", value, sign), sign)
        made = self.words.value(magnitude(value))
        return self.words.within(made, (0, max(-least, most))) if isinstance(made, Read) and -least >> 31 == 0 else made

    def compare(self, predicate: str, left: Expr, right: Expr, bits: int) -> Expr:
        """A truth value."""
        words, extension = self.words, extension_for(predicate)
        if predicate in ("eq", "ne") and all(words.fits(each, bits, "sext") for each in (left, right)):
            extension = "sext"
        left, right = (self.extended(each, bits, extension) for each in (left, right))
        if predicate[1:] in ("gt", "le") or (isinstance(left, Const) and predicate in ("eq", "ne")):
            left, right = right, left
        condition = self._relation("eq" if predicate in ("eq", "ne") else f"{predicate[0]}lt", left, right)
        return words.truth(negate(condition) if predicate.endswith("e") else condition)

    def _relation(self, relation: str, left: Expr, right: Expr) -> Expr:
        words = self.words
        if left.width == WORD:
            return equal(left, right) if relation == "eq" else words.less(relation, left, right)
        if words.fits(left, WORD, "sext") and words.fits(right, WORD, "sext"):
            return self._relation(relation, self.low(left), self.low(right))
        (*a, a_top), (*b, b_top) = self.parts(left), self.parts(right)
        if relation == "eq":
            differences = (words.op("xor", x, y) for x, y in zip([*a, a_top], [*b, b_top], strict=True))
            return equal(reduce(partial(words.op, "or"), differences), ZERO)
        by_top = words.less(relation, a_top, b_top)
        if set(b) == {ZERO}:
            return by_top
        by_rest = self._relation("ult", joined(a), joined(b))
        return words.test(words.choice(equal(a_top, b_top), words.truth(by_rest), words.truth(by_top)))

    def select(self, truth: Expr, then: Expr, otherwise: Expr, bits: int) -> Expr:
        words = self.words
        if bits == 1 and (otherwise == ZERO or then == ONE):
            return self._logic("and", truth, then) if otherwise == ZERO else self._logic("or", truth, otherwise)
        arms = zip(self.parts(then), self.parts(otherwise), strict=True)
        return joined([words.choice(words.test(truth), a, b) for a, b in arms])


def _reciprocal(divisor: int, least: int, most: int, fewest_places: int = 0) -> tuple[int, int]:
    """The smallest factor, and its binary places, whose excess over `1 / divisor` spoils no quotient in a range."""
    for places in count(fewest_places):
        factor = (1 << places) // divisor + 1
        excess = factor * divisor - (1 << places)
        if excess * most < 1 << places and excess * -least <= 1 << places:
            break
    return factor, places


def extension_for(operation: str) -> str:
    """LLVM names most operations on signed numbers with an `s`."""
    return "sext" if operation.startswith(("s", "ashr", "abs.")) else "zext"
