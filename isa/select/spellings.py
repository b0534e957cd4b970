"""Other spellings of a meaning, for a machine that has it only as a special case of some instruction.

A copy may be an addition of zero, and a shift a multiplication. Each rule is an identity. The results are not
folded, which would undo them.
"""

from collections.abc import Iterator
from functools import partial

from isa.semantics import Apply, Const, Effect, Expr, Read, Symbolic, Write, const, inputs, map_inputs, transform, walk

Effects = tuple[Effect, ...]


def spellings(effects: Effects) -> Iterator[Effects]:
    """`effects` first."""
    yield effects
    nodes = [node for node in walk(*(root for effect in effects for root in inputs(effect))) if isinstance(node, Apply)]
    for rule in (_unscaled_index, _mask_by_shift, _mask_as_field, _field_as_mask, _shift_as_product):
        if any(rule(node) is not node for node in nodes):
            yield tuple(map_inputs(effect, partial(transform, rule=rule)) for effect in effects)
    match effects:
        case [Write(target, Read() as source, guard)]:
            zero = const(0, source.width)
            for op, other in (("add", zero), ("or", zero), ("or", source), ("xor", zero), ("shl", zero)):
                yield (Write(target, Apply(op, (source, other), source.width), guard),)
        case [Write(target, Const(_, width) as value, guard)]:
            yield (Write(target, Apply("or", (const(0, width), value), width), guard),)


def _unscaled_index(node: Expr) -> Expr:
    match node:
        case Apply("add", (Read() | Symbolic() as base, Read() as index) | (Read() as index, Symbolic() as base)):
            return Apply("add", (base, Apply("shl", (index, const(0, node.width)), node.width)), node.width)
    return node


def _masked(node: Expr) -> tuple[Expr, int] | None:
    """The value, and how many of its low bits an `and` keeps."""
    match node:
        case Apply("and", (value, Const(ones))) if ones and ones & (ones + 1) == 0:
            return value, ones.bit_length()
    return None


def _mask_by_shift(node: Expr) -> Expr:
    if not (found := _masked(node)):
        return node
    above = Apply("shl", (const(-1, node.width), const(found[1], node.width)), node.width)
    return Apply("and", (found[0], Apply("not", (above,), node.width)), node.width)


def _mask_as_field(node: Expr) -> Expr:
    if not (found := _masked(node)) or found[1] not in (8, 16):
        return node
    return Apply("zext", (Apply("slice", (found[0], const(0, 32)), found[1]),), node.width)


def _field_as_mask(node: Expr) -> Expr:
    match node:
        case Apply("zext", (Apply("slice", (whole, Const(0)), kept),), width) if whole.width == width:
            return Apply("and", (whole, const((1 << kept) - 1, width)), width)
    return node


def _shift_as_product(node: Expr) -> Expr:
    match node:
        case Apply("shl", (value, Const(places)), width) if places < width:
            return Apply("mul", (value, const(1 << places, width)), width)
    return node
