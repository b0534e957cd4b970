"""Trees cut at every word, so that each step is one template applied to words."""

from collections.abc import Sequence
from typing import NamedTuple

from isa.description.rules import WORD
from isa.semantics import COMMUTATIVE, Apply, Const, Expr, Operand, apply


class Step(NamedTuple):
    """A template is a tree whose only word-wide nodes are its root and its operands."""

    template: Expr
    operands: tuple[Expr, ...]


def binary(op: str) -> Expr:
    return Apply(op, (Operand(0, WORD), Operand(1, WORD)), WORD)


ADD, SUB, MUL, SHL = map(binary, ("add", "sub", "mul", "shl"))
COMMUTING = frozenset(binary(op) for op in COMMUTATIVE)


def top_step(tree: Apply) -> Step:
    operands: list[Expr] = []

    def below(node: Expr, shared: bool) -> Expr:
        if node.width != WORD:
            return cut(node) if isinstance(node, Apply) else node
        if not (shared and node in operands):
            operands.append(node)
        return Operand(operands.index(node) if shared else len(operands) - 1, WORD)

    def cut(node: Apply) -> Apply:
        if node.op == "slice":
            return Apply(node.op, (below(node.args[0], True), node.args[1]), node.width)
        plain = node is tree and len(node.args) == 2 and node.op != "cat"
        return Apply(node.op, tuple(below(arg, not plain) for arg in node.args), node.width)

    return Step(cut(tree), tuple(operands))


def filled(template: Expr, operands: Sequence[Expr]) -> Expr:
    if isinstance(template, Operand):
        return operands[template.index]
    if isinstance(template, Apply):
        return apply(template.op, tuple(filled(arg, operands) for arg in template.args), template.width)
    return template


def evaluate(template: Expr, values: Sequence[int]) -> int:
    result = filled(template, [Const(value, WORD) for value in values])
    assert isinstance(result, Const)
    return result.value
