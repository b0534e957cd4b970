"""Ranges and known bits: what a tree's operators say about its value, whatever its registers hold.

Each serves the other: a mask bounds a value, and a value that is not negative has zeros at the top.
"""

from isa.semantics import FALSE, TRUE, Apply, Const, Expr, Operand, apply, const, signed, transform

DEEPEST = 6  # trees share subtrees, so following them without limit could take exponential time


def signed_range(tree: Expr, depth: int = DEEPEST) -> tuple[int, int]:
    """The least and the greatest value that `tree` can have."""
    half = 1 << tree.width - 1
    if isinstance(tree, Const):
        return (signed(tree.value, tree.width),) * 2
    ends = _extremes(tree, depth - 1) if isinstance(tree, Apply) and depth else []
    if ends and -half <= min(ends) and max(ends) < half:  # or else it may wrap round
        return min(ends), max(ends)
    return -half, half - 1


def unsigned_range(tree: Expr, depth: int = DEEPEST) -> tuple[int, int]:
    low, high = signed_range(tree, depth)
    whole = 1 << tree.width
    return (0, whole - 1) if low < 0 <= high else (low % whole, high % whole)


def possible_ones(tree: Expr, depth: int = DEEPEST) -> int:
    """A mask of the bits that are not known to be zero."""
    match tree if depth or isinstance(tree, Const) else None:
        case Const(value):
            return value
        case Apply("and", (left, right)):
            return possible_ones(left, depth - 1) & possible_ones(right, depth - 1)
        case Apply("or" | "xor", (left, right)):
            return possible_ones(left, depth - 1) | possible_ones(right, depth - 1)
        case Apply("shl", (value, Const(places)), width):
            return possible_ones(value, depth - 1) << min(places, width) & (1 << width) - 1
    return (1 << unsigned_range(tree, depth)[1].bit_length()) - 1


def survives(tree: Expr, width: int, extension: str) -> bool:
    """Is `tree` unchanged if it is cut to `width` bits and extended again by `sext` or `zext`?"""
    low, high = signed_range(tree)
    least = -(1 << width - 1) if extension == "sext" else 0
    return least <= low and high < least + (1 << width)


def bounded(ends: tuple[int, int], width: int) -> Expr:
    """Stands for any value between two signed ends, as far as ranges go."""
    low, high = (const(end, width) for end in ends)
    return low if low == high else Apply("select", (Operand(0, 1), low, high), width)


def decided(tree: Expr) -> Expr:
    """Without the comparisons that ranges settle, as in a saturation that cannot happen."""

    def fold(node: Expr) -> Expr:
        match node:
            case Apply("slt", (left, right)):
                (least, most), (low, high) = signed_range(left, 2 * DEEPEST), signed_range(right, 2 * DEEPEST)
                return TRUE if most < low else FALSE if least >= high else node
            case Apply(op, args, width) if args:
                return apply(op, args, width)
        return node

    return transform(tree, fold)


def _extremes(tree: Apply, depth: int) -> list[int]:
    """Numbers between which the result lies, before it is cut to its width."""
    match tree.op, tree.args:
        case "sext", (value,):
            return [*signed_range(value, depth)]
        case "zext", (value,):
            return [*unsigned_range(value, depth)]
        case "slice" | "asr", (value, Const(places)):
            return [end >> places for end in signed_range(value, depth)]
        case "lsr", (value, Const(places)):
            return [end >> places for end in unsigned_range(value, depth)]
        case "shl", (value, Const(places)):
            return [end << min(places, tree.width) for end in signed_range(value, depth)]
        case "add" | "sub" | "mul", (left, right):
            corners = [(a, b) for a in signed_range(left, depth) for b in signed_range(right, depth)]
            return [a * b if tree.op == "mul" else a + b if tree.op == "add" else a - b for a, b in corners]
        case "select", (_, then, otherwise):
            return [*signed_range(then, depth), *signed_range(otherwise, depth)]
        case "and" | "or" | "xor", _:
            return [0, possible_ones(tree, depth + 1)]
        case "clz" | "popcount", (value,):
            return [0, value.width]
    return []
