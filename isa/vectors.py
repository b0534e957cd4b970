"""Values that are wider than a scalar: one function of a lane's index, applied for every lane.

The function is part of the operator, and the node's arguments are just what it reads. So whatever does not know of
vectors sees a pure function of those, and two that are stated alike are the same operator.
"""

from collections.abc import Sequence
from functools import cache, lru_cache, reduce
from hashlib import blake2b

from isa.semantics import SCALAR, Apply, Const, Expr, Lanes, Operand, apply, const, walk

INDEX = Apply("index", (), 32)


def vector(lane: Expr, count: int) -> Apply:
    """`lane` is in terms of `INDEX`. Whatever is the same in every lane becomes an argument."""
    args: dict[Expr, Operand] = {}

    @cache
    def abstracted(node: Expr) -> Expr:
        if isinstance(node, Const) or node == INDEX:
            return node
        if isinstance(node, Apply) and INDEX in walk(node):
            return Apply(node.op, tuple(map(abstracted, node.args)), node.width)
        return args.setdefault(node, Operand(len(args), node.width))

    function = abstracted(lane)
    digest = blake2b(repr((function, count)).encode(), digest_size=8).hexdigest()
    return Apply(Lanes(f"lanes:{digest}", function, count), tuple(args), lane.width * count)


def field(whole: Expr, index: Expr, width: int) -> Expr:
    """Lane `index` of `whole`, counted round."""
    if isinstance(index, Const):
        return apply("slice", (whole, const(index.value % (whole.width // width) * width, 32)), width)
    return Apply("lane", (whole, index, const(width, 32)), width)


@lru_cache(maxsize=1 << 16)
def bits(tree: Expr, low: int, width: int) -> Expr:
    """Some bits of a vector, as a scalar tree on fields of what it reads. Only the lanes they need are followed."""
    match tree:
        case Apply("slice", (whole, Const(below))) if whole.width > SCALAR:
            return bits(whole, below + low, width)
        case _ if tree.width <= SCALAR:
            pass
        case Apply("and" | "or" | "xor" | "not" as op, args):
            return apply(op, tuple(bits(arg, low, width) for arg in args), width)
        case Apply("cat", (first, second)):
            return _across([(first, 0), (second, first.width)], low, width)
        case Apply(Lanes() as operator, args):
            size = tree.width // operator.size
            indices = range(low // size, (low + width - 1) // size + 1)
            return _across([(_lane(operator.lane, args, index), index * size) for index in indices], low, width)
    return apply("slice", (tree, const(low, 32)), width)


def _across(pieces: Sequence[tuple[Expr, int]], low: int, width: int) -> Expr:
    """Each piece comes with its lowest bit."""
    spans = ((piece, max(low - at, 0), min(low + width - at, piece.width)) for piece, at in pieces)
    return joined([bits(piece, start, stop - start) for piece, start, stop in spans if start < stop])


def joined(pieces: Sequence[Expr]) -> Expr:
    """The least significant first."""
    return reduce(lambda low, high: apply("cat", (low, high), low.width + high.width), pieces)


def _lane(function: Expr, args: Sequence[Expr], index: int) -> Expr:
    @cache
    def value(node: Expr) -> Expr:
        match node:
            case Operand():
                return args[node.index]
            case Apply("index"):
                return const(index, node.width)
            case Apply("select", (test, chosen, other)) if isinstance(truth := value(test), Const):
                return value(chosen if truth.value else other)
            case Apply("lane", (whole, number, _)) if isinstance(place := value(number), Const):
                return bits(field(value(whole), place, node.width), 0, node.width)
            case Apply():
                return apply(node.op, tuple(map(value, node.args)), node.width)
        return node

    return value(function)


def scalar(tree: Expr) -> Expr:
    """A scalar that is taken from a vector, with the lane that it takes worked out."""
    match tree:
        case Apply("lane", (whole, Const() as index, _)):
            return bits(field(whole, index, tree.width), 0, tree.width)
    return tree
