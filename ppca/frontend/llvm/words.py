"""Write steps into a graph: one for each operator on words, folded, simplified by ranges, and made once a block."""

from dataclasses import replace

from isa.diagnostics import Span
from isa.select.expansions import of
from isa.select.ranges import bounded, possible_ones, signed_range, survives
from isa.semantics import (
    COMMUTATIVE,
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Read,
    Symbolic,
    Write,
    apply,
    equal,
    negate,
    signed,
    transform,
)
from isa.values import Immediate, Register
from ppca.frontend.llvm.selection import Selector, word
from ppca.frontend.llvm.ssa import Block, Graph, Range, Step
from ppca.frontend.llvm.syntax import WORD

ZERO: Expr = word(0)
ONE: Expr = word(1)


def is_atom(tree: Expr) -> bool:
    return isinstance(tree, Const | Symbolic | Read)


def low_bits(value: Expr, bits: int) -> Expr:
    return apply("slice", (value, ZERO), bits)


class Words:
    """Each method takes atoms and returns one. The steps go to the end of `block`."""

    def __init__(self, graph: Graph, selector: Selector) -> None:
        self.graph, self.selector = graph, selector
        self.block: Block = graph.blocks[0]
        self.at: Span | None = None

    def variable(self, width: int = WORD, name: str = "") -> Register:
        return self.graph.variable(self.selector.kind if width == WORD else self.selector.pair_kind, name)

    def perform(self, effect: Effect, pinned: bool = False, observed: bool = False) -> Step:
        self.block.steps.append(step := Step(effect, self.at, pinned, observed))
        return step

    def define(self, tree: Expr, pinned: bool = False, observed: bool = False) -> Read:
        """A new variable with just this tree."""
        made = Read(self.variable(tree.width))
        self.graph.definitions[made.register] = self.perform(Write(made, tree), pinned, observed)
        return self.within(made, signed_range(self._ranged(tree), 2 * WORD))

    def held(self, tree: Expr) -> Expr:
        """A pure tree in a variable, even if it is a constant."""
        if not isinstance(tree, Read) and tree not in self.block.known:
            self.block.known[tree] = self.define(tree)
        return self.block.known.get(tree, tree)

    def within(self, variable: Read, ends: Range) -> Read:
        least, most = self.range(variable)
        self.graph.ranges[variable.register] = max(least, ends[0]), min(most, ends[1])
        return variable

    def range(self, tree: Expr) -> Range:
        return signed_range(self._ranged(tree))

    def fits(self, tree: Expr, bits: int, extension: str) -> bool:
        return survives(self._ranged(tree), bits, extension)

    def _ranged(self, tree: Expr) -> Expr:
        def leaf(node: Expr) -> Expr:
            ends = self.graph.ranges.get(node.register) if isinstance(node, Read) else None
            return bounded(ends, node.width) if ends else node

        return transform(tree, leaf)

    def value(self, tree: Expr) -> Expr:
        """Of a tree that is a word wide."""
        tree = self._simplified(self._flattened(tree))
        if is_atom(tree):
            return tree
        least, most = self.range(tree)
        return word(least) if least == most else self.held(tree)

    def op(self, name: str, left: Expr, right: Expr | int) -> Expr:
        return self.value(Apply(name, (left, word(right) if isinstance(right, int) else right), WORD))

    def _flattened(self, tree: Expr) -> Expr:
        if not isinstance(tree, Apply):
            return tree
        args = (self.value(arg) if arg.width == WORD else self._flattened(arg) for arg in tree.args)
        return apply(tree.op, tuple(args), tree.width)

    def _simplified(self, tree: Expr) -> Expr:
        match tree:
            case Apply(op, (Const() | Symbolic() as left, right)) if op in COMMUTATIVE and not isinstance(right, Const):
                if not isinstance(right, Symbolic):
                    return self._simplified(Apply(op, (right, left), WORD))
            case Apply("sub", (left, Const(amount))):
                return self._simplified(Apply("add", (left, word(-amount)), WORD))
            case Apply("add", (Symbolic(address), Const(amount))):
                return Symbolic(
                    Immediate(signed((address.constant + amount) % (1 << WORD), WORD), address.symbols), WORD
                )
            case Apply("xor", (left, right)) if right == word(-1) and self.selector.has(Apply("not", (left,), WORD)):
                return Apply("not", (left,), WORD)
            case Apply("mul", (left, Const(factor))) if factor.bit_count() == 1:
                return of("shl", left, factor.bit_length() - 1)
            case Apply("and", (left, Const(mask))) if not possible_ones(self._ranged(left)) & ~mask:
                return left
            case Apply("shl" | "lsr" | "asr" as op, (left, Const(places))) if places >= WORD:
                return of("asr", left, WORD - 1) if op == "asr" else ZERO
            case Apply("asr", (left, Const(places))) if 0 < places < WORD - 1:
                match self.graph.defining(left):  # LLVM spells a cast to a narrower type as two shifts
                    case Apply("shl", (Read() as whole, Const(up))) if up == places:
                        return self.extension(whole, WORD - places, "sext")
            case Apply("sext" | "zext" as extension, (Apply("slice", (whole, Const(0)), bits),)):
                return whole if whole.width == WORD and self.fits(whole, bits, extension) else tree
            case Apply("select", (_, then, otherwise)) if then == otherwise:
                return then
            case Apply("add" | "or" | "xor" | "and" | "mul" | "shl" | "lsr" | "asr" as op, (left, right)):
                return of(op, left, right)
        return tree

    def extension(self, value: Expr, bits: int, extension: str) -> Expr:
        """Of the low bits of a word."""
        if bits == 1:
            bit = self.op("and", value, 1)
            return bit if extension == "zext" else self.op("sub", ZERO, bit)
        return self.value(Apply(extension, (low_bits(value, bits),), WORD)) if bits < WORD else value

    def truth(self, condition: Expr) -> Expr:
        """1 where a comparison of atoms holds, and otherwise 0."""
        made = self.value(apply("zext", (condition,), WORD))
        if isinstance(made, Read):
            self.graph.tests[made.register] = condition
        return made

    def less(self, relation: str, left: Expr, right: Expr) -> Expr:
        """A comparison, which is signed where both would do: more machines have that."""
        (least, most), (low, high) = self.range(left), self.range(right)
        if relation == "ult" and min(least, low) < 0:
            return apply(relation, (left, right), 1)
        return Const(most < low, 1) if most < low or least >= high else apply("slt", (left, right), 1)

    def test(self, truth: Expr, compound: bool = False) -> Expr:
        """Where a truth value is 1: one comparison, unless it may be `compound`."""
        known = self.graph.tests.get(truth.register) if isinstance(truth, Read) else None
        if known and (compound or not (isinstance(known, Apply) and known.op in ("and", "or"))):
            return known
        return negate(equal(truth, ZERO))

    def choice(self, condition: Expr, then: Expr, otherwise: Expr) -> Expr:
        return self.value(apply("select", (condition, then, otherwise), WORD))

    def load(self, address: Expr, bits: int, extension: str = "zext", observed: bool = False) -> Read:
        return self.define(apply(extension, (Load(address, bits),), max(bits, WORD)), observed=observed)

    def rewrite(self, step: Step, value: Expr) -> None:
        assert isinstance(step.effect, Write)
        step.effect = replace(step.effect, value=value)
