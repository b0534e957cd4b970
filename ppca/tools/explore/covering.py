"""Compute any tree of word operations on any machine, moving values between register files as needed.

An operation is selected with as many of its operands in place as it accepts. The others are computed first,
into variables of the classes that it wants. A tree for which the machine has no instruction is tried again in
plainer terms, such as two shifts for a sign extension.
"""

from collections.abc import Callable, Iterator, Sequence
from itertools import product

from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import plainest, select
from isa.semantics import (
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Read,
    Store,
    Write,
    apply,
    children,
    const,
    inputs,
    substitute,
)
from isa.values import Register

Code = list[Op]
NewVariable = Callable[[str], Register]  # of a class


class Coverer:
    def __init__(self, machine: Machine, new_variable: NewVariable) -> None:
        self.machine, self.new_variable = machine, new_variable
        self.kinds = [name for name, each in machine.classes.items() if each.width == machine.word]

    def assign(self, target: Register, value: Expr) -> Code | None:
        for reading in (value, *self._plainer(value)):
            if code := self._cover(Write(Read(target), reading)) or self._by_another_class(target, reading):
                return code
        return None

    def store(self, store: Store) -> Code | None:
        return self._cover(store)

    def _by_another_class(self, target: Register, value: Expr) -> Code | None:
        for kind in (kind for kind in self.kinds if kind != target.kind):
            between = self.new_variable(kind)
            move = self._select(Write(Read(target), Read(between)))
            if move and (code := self._cover(Write(Read(between), value))):
                return [*code, move]
        return None

    def _select(self, effect: Effect) -> Op | None:
        return plainest(select(self.machine, [effect], self.machine.flags))

    def _cover(self, effect: Write | Store) -> Code | None:
        roots = children(effect.value) if isinstance(effect, Write) else inputs(effect)[:2]
        operands = list(dict.fromkeys(operand for root in roots for operand in self._words(root)))
        homes = product([None, *self.kinds], repeat=len(operands))
        for kinds in sorted(homes, key=lambda kinds: sum(map(bool, kinds))):
            held = {tree: self.new_variable(kind) for tree, kind in zip(operands, kinds, strict=True) if kind}
            if op := self._select(_with_operands(effect, {tree: Read(v) for tree, v in held.items()})):
                # The scarcest file is filled last, so that computing another operand cannot need it.
                order = sorted(held.items(), key=lambda pair: -len(self.machine.classes[pair[1].kind].registers))
                parts = [self.assign(variable, tree) for tree, variable in order]
                if all(parts):
                    return [*(each for part in parts for each in part or ()), op]
        return None

    def _words(self, tree: Expr) -> Iterator[Expr]:
        """The largest subtrees that fit a register."""
        if tree.width == self.machine.word:
            yield tree
        elif isinstance(tree, Apply | Load):
            yield from (word for child in _data_children(tree) for word in self._words(child))

    def _plainer(self, tree: Expr) -> Iterator[Expr]:
        word = self.machine.word

        def of(op: str, left: Expr, right: Expr | int) -> Expr:
            return apply(op, (left, const(right, word) if isinstance(right, int) else right), word)

        match tree:
            case Apply("sext" | "zext" as extension, (Apply("slice", (whole, Const(low)), width),)) if (
                whole.width == word
            ):
                if extension == "zext":
                    yield of("and", of("lsr", whole, low) if low else whole, (1 << width) - 1)
                raised = of("shl", whole, word - width - low) if word - width - low else whole
                yield of("asr" if extension == "sext" else "lsr", raised, word - width)
            case Apply("not", (inner,)):
                yield of("xor", inner, -1)
            case Apply("rotl", (inner, Const(amount))):
                yield of("or", of("shl", inner, amount % word), of("lsr", inner, -amount % word))


def _data_children(tree: Apply | Load) -> Sequence[Expr]:
    return tree.args[:1] if isinstance(tree, Apply) and tree.op == "slice" else children(tree)


def _with_operands(effect: Write | Store, replacements: dict[Expr, Expr]) -> Effect:
    def replaced(tree: Expr) -> Expr:
        if isinstance(tree, Apply) and tree.op == "slice" and tree not in replacements:
            return Apply("slice", (replaced(tree.args[0]), tree.args[1]), tree.width)
        if isinstance(tree, Apply) and tree not in replacements:
            return Apply(tree.op, tuple(map(replaced, tree.args)), tree.width)
        return substitute(tree, replacements)

    if isinstance(effect, Write):
        return Write(effect.target, replaced(effect.value))
    return Store(replaced(effect.address), replaced(effect.value))
