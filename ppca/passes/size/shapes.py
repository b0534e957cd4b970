"""What an operation does, apart from its registers and constants.

The shape is taken from the folded effects, not from the instruction. So `x | 16` and "set bit 4" are
alike, and two field extractions differ in a mask.
"""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import NamedTuple

from isa.forms import Form, Op
from isa.select.matching import is_dead
from isa.semantics import (
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Operand,
    Read,
    Store,
    Symbolic,
    Write,
    inputs,
    map_inputs,
    negate,
    rewrite,
)
from isa.values import Immediate, Register, Units, Value

LARGEST_TREE = 64
Constant = Const | Symbolic


class Shape(NamedTuple):
    key: str  # equal for operations that are alike
    reads: tuple[Register, ...]
    writes: tuple[Register, ...]
    constants: tuple[Constant, ...] = ()
    template: tuple[Effect, ...] = ()  # the effects, with an `Operand` in place of each constant

    def filled(self, values: Sequence[Expr]) -> tuple[Effect, ...]:
        return rewrite(self.template, lambda leaf: values[leaf.index] if isinstance(leaf, Operand) else leaf)


def literal_shape(ops: Sequence[Op]) -> Shape:
    """For code that is alike only where it is the same."""
    reads = tuple(access.register for op in ops for access in op.reads)
    return Shape(repr(ops), reads, tuple(access.register for op in ops for access in op.writes))


def is_relocated(value: Immediate) -> bool:
    """Does the linker do more for it than fill in an address? It then suits only the operation that has it."""
    return value.through_stub or any("@" in name or name == "." for name, _ in value.symbols)


def shape_of(op: Op, dead_flags: Units) -> Shape:
    symbolic = [arg for arg in op.args if isinstance(arg, Immediate) and arg.symbols]
    relocated = symbolic and (op.form.settings.written or any(map(is_relocated, symbolic)))
    if relocated or len(op.form.nodes) > LARGEST_TREE or op.form.settings.volatile or not op.form.effects:
        return literal_shape([op])
    return _shape(op.form, op.args, dead_flags)


@lru_cache(maxsize=1 << 14)
def _shape(form: Form, args: tuple[Value, ...], dead_flags: Units) -> Shape:
    constants: list[Constant] = []
    reads: list[Register] = []

    def placeholder(leaf: Expr) -> Expr:
        if not isinstance(leaf, Constant) or leaf.width == 1:
            return leaf
        constants.append(leaf)
        return Operand(len(constants) - 1, leaf.width)

    def nameless(leaf: Expr) -> Expr:
        if not isinstance(leaf, Read):
            return leaf
        reads.append(leaf.register)
        return Operand(-1, leaf.width)

    effects = [effect for effect in Op(form, args).effects if not is_dead(effect, dead_flags)]
    template = tuple(with_leaves(effect, placeholder) for effect in effects)
    key = repr([(type(each).__name__, inputs(with_leaves(each, nameless))) for each in template])
    targets = (effect.target for effect in effects if isinstance(effect, Write))
    writes = tuple(target.register for target in targets if isinstance(target, Read))
    return Shape(key, tuple(reads), writes, tuple(constants), template)


def bit_as_mask(node: Expr) -> Expr | None:
    match node:
        case Apply("slice", (Apply("lsr", (whole, Const(bit))), Const(0)), 1) if bit < whole.width:
            masked = Apply("and", (whole, Const(1 << bit, whole.width)), whole.width)
            return negate(Apply("eq", (masked, Const(0, whole.width)), 1))
    return None


def with_leaves(effect: Effect, change: Callable[[Expr], Expr]) -> Effect:
    """Change each occurrence of a leaf. A bare address gets the offset 0, and a tested bit becomes a mask."""

    def address(node: Expr) -> Expr:
        bare = isinstance(node, Read)
        return visit(Apply("add", (node, Const(0, node.width)), node.width) if bare else node)

    def visit(node: Expr) -> Expr:
        match node:
            case Load():
                return Load(address(node.address), node.width)
            case Apply("slice") if masked := bit_as_mask(node):
                return visit(masked)
            case Apply("not", (inner,), 1):
                return negate(visit(inner))
            case Apply("slice", (whole, low)):
                return Apply("slice", (visit(whole), low), node.width)
            case Apply():
                return Apply(node.op, tuple(map(visit, node.args)), node.width)
        return change(node)

    if isinstance(effect, Store):
        return Store(address(effect.address), visit(effect.value), visit(effect.guard))
    return map_inputs(effect, visit)
