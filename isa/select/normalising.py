"""One spelling for trees that differ only in their widths, so that the matcher can compare them by shape.

A description may add two halfwords as 64-bit numbers and keep 16 bits of the sum, where a pass asks for a sum of 16
bits. Both become the second: every operator is narrowed as far as its users and its operands' ranges allow.
"""

from isa.select.ranges import survives
from isa.semantics import RELATIONS, Apply, Const, Expr, apply, const, transform

WIDTHS = (8, 16, 32)


def normal(tree: Expr) -> Expr:
    return transform(tree, _narrowed)


def _narrowed(node: Expr) -> Expr:
    """For a node whose arguments are normal."""
    match node:
        case Apply("slice", (whole, Const(low)), width):
            return bits_of(whole, low, width)
        case Apply("sext" | "zext" as outer, (Apply("sext" | "zext" as inner, args),), width):
            return Apply(inner, args, width) if inner in (outer, "zext") else node
        case Apply("cat", (low, Apply("cat", (middle, high))), width):
            return Apply("cat", (_narrowed(Apply("cat", (low, middle), low.width + middle.width)), high), width)
        case Apply(relation, (left, right)) if relation in RELATIONS:
            for width in (width for width in WIDTHS if width < left.width):
                for extension in ("sext", "zext"):
                    if survives(left, width, extension) and survives(right, width, extension):
                        unsigned = extension == "zext" and relation == "slt"
                        sides = bits_of(left, 0, width), bits_of(right, 0, width)
                        return Apply("ult" if unsigned else relation, sides, 1)
    return node


def bits_of(tree: Expr, low: int, width: int) -> Expr:
    """`width` bits of a normal tree, from bit `low` up."""

    def of(part: Expr) -> Expr:
        return bits_of(part, low, width)

    top = low + width
    match tree:
        case _ if width == tree.width:
            return tree
        case Apply("slice", (whole, Const(below))):
            return bits_of(whole, below + low, width)
        case Apply("sext" | "zext" | "cat", (first, *_)) if top <= first.width:
            return of(first)
        case Apply("cat", (first, second)) if low >= first.width:
            return bits_of(second, low - first.width, width)
        case Apply("cat", (first, second)):
            lower = bits_of(first, low, first.width - low)
            return _narrowed(Apply("cat", (lower, bits_of(second, 0, width - lower.width)), width))
        case Apply("and" | "or" | "xor" | "not" as op, args):
            return Apply(op, tuple(map(of, args)), width)
        case Apply("select", (condition, *arms)):
            return Apply("select", (condition, *map(of, arms)), width)
        case Apply("sext" | "zext" as op, args) if not low:
            return Apply(op, args, width)
        case Apply("add" | "sub" | "mul" as op, args) if not low:  # carries only run upwards
            return Apply(op, tuple(map(of, args)), width)
        case Apply("shl", (value, places)) if not low:
            return Apply("shl", (of(value), places), width)
        case Apply():
            tree = next(filter(None, (_narrower(tree, each) for each in WIDTHS if top <= each < tree.width)), tree)
    return apply("slice", (tree, const(low, 32)), width)


def _narrower(tree: Apply, width: int) -> Expr | None:
    """The low `width` bits of `tree`, if its own operator can be done at that width."""
    match tree.op, tree.args:
        case "add" | "sub" | "mul" | "shl" | "sext" | "zext", _:
            return bits_of(tree, 0, width)
        case "asr" | "lsr", (value, places) if survives(value, width, "sext" if tree.op == "asr" else "zext"):
            return Apply(tree.op, (bits_of(value, 0, width), places), width)
    return None
