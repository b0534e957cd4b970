"""Operators whose result does not depend on what they read, as in the zeroing idiom `xor(x, x)`."""

from collections.abc import Sequence

from isa.semantics import Apply, Effect, Expr, Lanes, Operand, const, inputs, transform, units_read
from isa.values import Units


def units_needed(effects: Sequence[Effect]) -> Units:
    """Those that the effects read, less any that only cancel themselves out."""
    return units_read(*(transform(root, _cancelled) for effect in effects for root in inputs(effect)))


def _cancelled(node: Expr) -> Expr:
    """A vector comes back as one of its lanes, which reads the same."""
    match node:
        case Apply("xor" | "sub" | "eq" | "ult" | "slt" as op, (a, b)) if a == b:
            return const(op == "eq", node.width)
        case Apply("and" | "or" as op, (a, Apply("not", (b,))) | (Apply("not", (a,)), b)) if a == b:
            return const(-(op == "or"), node.width)
        case Apply(Lanes() as operator, args):
            return transform(operator.lane, lambda n: args[n.index] if isinstance(n, Operand) else _cancelled(n))
    return node
