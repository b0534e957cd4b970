"""Legalisation: say in plain operations on words what a machine has no instruction for.

A narrow value is computed in the low bits of a word, and extended by shifts or a mask unless its range shows that it
is so already. A wide one is computed a word at a time. Each expansion rewrites only the top of a tree; the coverer
comes back for the parts that it cannot match either.
"""

from collections.abc import Iterator
from contextlib import suppress

from isa.select.ranges import survives, unsigned_range
from isa.semantics import RELATIONS, Apply, Const, Expr, Load, apply, below, both, const, equal, negate, signed

SHIFTS = ("shl", "lsr", "asr")


class NoExpansion(Exception):
    pass


def of(op: str, left: Expr, right: Expr | int) -> Expr:
    """A binary operation, less what an operand of zero leaves undone."""
    zero = const(0, left.width)
    right = const(right, left.width) if isinstance(right, int) else right
    if op in ("mul", "and") and zero in (left, right):
        return zero
    if left == zero and op in ("add", "or", "xor"):
        return right
    return left if isinstance(right, Const) and not right.value else apply(op, (left, right), left.width)


def magnitude(value: Expr) -> Expr:
    zero = const(0, value.width)
    return Apply(
        "select", (Apply("slt", (value, zero), 1), Apply("sub", (zero, value), value.width), value), value.width
    )


def other_signedness(less: Apply) -> Expr:
    """Flipping both signs turns a signed order into an unsigned one, and back."""
    sides = tuple(of("xor", side, 1 << side.width - 1) for side in less.args)
    return apply("slt" if less.op == "ult" else "ult", sides, 1)


def is_truth(value: Expr) -> bool:
    return isinstance(value, Apply) and value.op in ("zext", "sext") and value.args[0].width == 1


def as_choice(value: Expr) -> tuple[Expr, ...] | None:
    """The condition and the two values of a choice or of a truth value."""
    if isinstance(value, Apply) and is_truth(value):
        return value.args[0], const(1 if value.op == "zext" else -1, value.width), const(0, value.width)
    return value.args if isinstance(value, Apply) and value.op == "select" else None


class Expander:
    def __init__(self, word: int) -> None:
        self.word = word

    def expansions(self, tree: Expr) -> Iterator[Expr]:
        """Of a tree that is a word wide, the likeliest first."""
        with suppress(NoExpansion):
            yield from (each for each in self._expansions(tree) if each != tree)

    def _expansions(self, tree: Expr) -> Iterator[Expr]:
        word = self.word
        match tree:
            case Apply("sext", (Apply(width=1) as condition,)):
                yield of("sub", const(0, word), self.extended(condition))
            case Apply("zext", (Apply(op, width=1) as condition,)) if op != "slice":
                yield from self._truth_values(condition)
            case Apply("sext" | "zext" as extension, (narrow,)):
                yield from self._extensions(narrow, extension)
            case Apply("slice", (whole, Const(low))):
                yield self.bits(whole, low)
            case Apply("cat"):
                yield self._low_word(tree)
            case Apply("select", (condition, then, otherwise)):
                yield of("xor", otherwise, of("and", of("xor", then, otherwise), self.extended(condition, "sext")))
            case Apply("not", (value,)):
                yield of("xor", value, -1)
            case Apply("rotl", (value, places)):
                left = of("and", self.extended(places), word - 1)
                yield of(
                    "or", of("shl", value, left), of("lsr", value, of("and", of("sub", const(0, word), left), word - 1))
                )
            case Apply(op, (value, places)) if op in SHIFTS:
                yield self._shift(op, value, self.extended(places))

    def _shift(self, op: str, value: Expr, places: Expr) -> Expr:
        """By any amount, where the machine's shift may use only the amount's low bits."""
        if unsigned_range(places)[1] < self.word:
            return of(op, value, places)
        beyond = of("asr", value, self.word - 1) if op == "asr" else const(0, self.word)
        within = of(op, value, of("and", places, self.word - 1))
        return apply("select", (below(places, const(self.word, self.word)), within, beyond), self.word)

    def _extensions(self, narrow: Expr, extension: str) -> Iterator[Expr]:
        raw = self.extended(narrow, "sext" if extension == "zext" else "zext") if isinstance(narrow, Load) else None
        raw, spare = raw or self.bits(narrow), self.word - narrow.width
        if survives(raw, narrow.width, extension):
            yield raw
        short_mask = spare > self.word // 2  # a longer one is seldom an immediate
        if extension == "zext" and short_mask:
            yield of("and", raw, (1 << narrow.width) - 1)
        match raw:
            case Apply("lsr", (whole, Const(low))) if low <= spare:
                raised = of("shl", whole, spare - low)
            case _:
                raised = of("shl", raw, spare)
        yield of("asr" if extension == "sext" else "lsr", raised, spare)
        if extension == "zext" and not short_mask:
            yield of("and", raw, (1 << narrow.width) - 1)

    def _truth_values(self, condition: Apply) -> Iterator[Expr]:
        """1 where `condition` holds, and otherwise 0."""
        match condition.op, condition.args:
            case "not", (inner,):
                yield of("xor", self.extended(inner), 1)
            case "and" | "or" | "xor", (left, right):
                yield of(condition.op, self.extended(left), self.extended(right))
            case "select", (test, *arms):
                yield apply("select", (test, *map(self.extended, arms)), self.word)
            case relation, (left, _) if relation in RELATIONS and left.width != self.word:
                yield self.extended(self.on_words(condition))
            case "eq", (left, right):
                yield self.extended(below(of("xor", left, right), const(1, self.word)))
            case "ult" | "slt", _:
                yield self.extended(other_signedness(condition))

    def on_words(self, condition: Expr) -> Expr:
        """A comparison of narrow or wide values, or a single bit, in terms of comparisons of words."""
        word = self.word
        match condition:
            case Apply("not", (inner,)):
                return negate(self.on_words(inner))
            case Apply("slice", (whole, Const(low))):
                match self.bits(whole, low):
                    case Apply("lsr" | "asr", (value, Const(places))) if places < word:
                        return negate(equal(of("and", value, 1 << places), const(0, word)))
                    case value:
                        return negate(equal(of("and", value, 1), const(0, word)))
            case Apply(relation, (left, right) as sides) if relation in RELATIONS and left.width != word:
                if left.width < word:
                    return apply(
                        relation, tuple(self.extended(s, "sext" if relation == "slt" else "zext") for s in sides), 1
                    )
                lows = tuple(map(self.bits, sides))
                if survives(left, word, "sext") and survives(right, word, "sext"):
                    return apply(relation, lows, 1)
                highs = self.bits(left, word), self.bits(right, word)
                if relation == "eq":
                    return both(equal(*highs), equal(*lows))
                return apply("or", (apply(relation, highs, 1), both(equal(*highs), below(*lows))), 1)
        return condition

    def extended(self, narrow: Expr, extension: str = "zext") -> Expr:
        if narrow.width > self.word:
            raise NoExpansion
        return apply(extension, (narrow,), self.word)

    def bits(self, tree: Expr, low: int = 0) -> Expr:
        """A word that starts with the bits of `tree` from `low` up. Any that lie beyond `tree` are arbitrary."""
        word = self.word
        match tree:
            case _ if tree.width == word:
                return of("lsr", tree, low)
            case Const(value, width):
                return const(signed(value, width) >> low, word)
            case Apply("slice", (whole, Const(start))):
                return self.bits(whole, start + low)
            case _ if low and tree.width > word and survives(tree, word, "sext"):
                return of("asr", self.bits(tree), min(low, word - 1))
            case _ if low and tree.width > word and survives(tree, word, "zext"):
                return of("lsr", self.bits(tree), low) if low < word else const(0, word)
            case _ if low % word:
                lower = of("lsr", self.bits(tree, low - low % word), low % word)
                more = low < word < tree.width
                return of("or", lower, of("shl", self.bits(tree, word), word - low)) if more else lower
            case Apply("and" | "or" | "xor" | "not" as op, args):
                return apply(op, tuple(self.bits(arg, low) for arg in args), word)
            case Apply("select", (condition, *arms)):
                return apply("select", (condition, *(self.bits(arm, low) for arm in arms)), word)
            case Apply() if tree.width <= 2 * word:
                return self._high_word(tree) if low else self._low_word(tree)
            case Load(width=width) if width < word:
                return self.extended(tree)
        raise NoExpansion

    def _low_word(self, tree: Apply) -> Expr:
        match tree.op, tree.args:
            case "sext" | "zext" | "cat", (first, *_) if first.width >= self.word:
                return self.bits(first)
            case "sext" | "zext", (narrow,):
                return self.extended(narrow, tree.op)
            case "cat", (low, high):
                return of("or", self.extended(low), of("shl", self.bits(high), low.width))
            case "add" | "sub" | "mul", (left, right):
                return of(tree.op, self.bits(left), self.bits(right))
            case "shl", (value, places):
                return of("shl", self.bits(value), places)
            case "lsr" | "asr", (value, places):
                extension = "sext" if tree.op == "asr" else "zext"
                if value.width < self.word:
                    return of(tree.op, self.extended(value, extension), places)
                if survives(value, self.word, extension):
                    return of(tree.op, self.bits(value), places)
                if isinstance(places, Const) and places.value + self.word <= value.width:
                    return self.bits(value, places.value)
            case relation, _ if relation in RELATIONS:
                return self.extended(tree)
        raise NoExpansion

    def _high_word(self, tree: Apply) -> Expr:
        word = self.word
        match tree.op, tree.args:
            case "cat", (low, high) if low.width == word:
                return self.bits(high)
            case "shl", (value, Const(places)) if places <= word:
                return self.bits(value, word - places)
            case "add" | "sub", (left, right):
                carry = (
                    below(self.bits(tree), self.bits(left)) if tree.op == "add" else below(*map(self.bits, tree.args))
                )
                return of(tree.op, of(tree.op, self.bits(left, word), self.bits(right, word)), self.extended(carry))
            case "mul", (left, right):
                (a, a_high), (b, b_high) = ((self.bits(side), self.bits(side, word)) for side in tree.args)
                product = Apply("mul", (Apply("zext", (a,), 2 * word), Apply("zext", (b,), 2 * word)), 2 * word)
                unsigned = apply("slice", (product, const(word, 32)), word)
                return of("add", of("add", unsigned, of("mul", a_high, b)), of("mul", a, b_high))
        raise NoExpansion
