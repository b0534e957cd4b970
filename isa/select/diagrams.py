"""Decide whether two trees are equal by binary decision diagrams (Bryant, 1986), one for each bit.

Equal functions share one diagram. With the operands' bits interleaved and the highest on top, sums, comparisons and
logic have diagrams of linear size. That covers flags and predicates in about a millisecond, where loading z3 takes
a hundred. Other operators, and diagrams that grow, are left undecided.
"""

from functools import cache

from isa.semantics import Apply, Const, Expr, Operand

Node = int  # 0 and 1 are false and true
Bits = list[Node]  # lowest first
MOST_STEPS = 20_000
MOST_VARIABLES = 320  # bounds the depth of recursion


class Undecided(Exception):
    pass


def same_diagrams(first: Expr, second: Expr) -> bool:
    """The trees' leaves are constants and operands. Raises `Undecided`."""
    diagrams = _Diagrams()
    return diagrams.bits(first) == diagrams.bits(second)


class _Diagrams:
    def __init__(self) -> None:
        # A node is its variable (a bit's position, then the operand), and its diagrams where that is 0 and 1.
        self.nodes: list[tuple[tuple[int, int], Node, Node]] = [((-1, 0), 0, 0), ((-1, 0), 1, 1)]
        self.variables = 0
        self.node, self.branch, self.bits = cache(self._node), cache(self._branch), cache(self._bits)

    def _node(self, variable: tuple[int, int], low: Node, high: Node) -> Node:
        self.nodes.append((variable, low, high))
        return len(self.nodes) - 1

    def choose(self, test: Node, then: Node, otherwise: Node) -> Node:
        if test == 1 or then == otherwise:
            return then
        return otherwise if test == 0 else test if (then, otherwise) == (1, 0) else self.branch(test, then, otherwise)

    def _branch(self, *arguments: Node) -> Node:
        if self.branch.cache_info().misses > MOST_STEPS:
            raise Undecided
        top = max(self.nodes[each][0] for each in arguments)
        cofactors = [self.nodes[each][1:] if self.nodes[each][0] == top else (each, each) for each in arguments]
        low, high = map(self.choose, *cofactors)
        return low if low == high else self.node(top, low, high)

    def invert(self, bit: Node) -> Node:
        return self.choose(bit, 0, 1)

    def xor(self, a: Node, b: Node) -> Node:
        return self.choose(a, self.invert(b), b)

    def ripple(self, left: Bits, right: Bits, subtract: bool) -> Bits:
        """The sum or difference, and then the carry or borrow."""
        result, carry = [], 0
        for a, b in zip(left, right, strict=True):
            differ = self.xor(a, b)
            result.append(self.xor(differ, carry))
            carry = self.choose(differ, b, carry) if subtract else self.choose(differ, carry, b)
        return [*result, carry]

    def _bits(self, tree: Expr) -> Bits:
        if isinstance(tree, Const):
            return [tree.value >> n & 1 for n in range(tree.width)]
        if isinstance(tree, Operand) and self.variables + tree.width <= MOST_VARIABLES:
            self.variables += tree.width
            return [self.node((n, tree.index), 0, 1) for n in range(tree.width)]
        if not isinstance(tree, Apply):
            raise Undecided
        return (self._applied(tree) + [0] * tree.width)[: tree.width]

    def _applied(self, tree: Apply) -> Bits:
        a, b = self.bits(tree.args[0]), self.bits(tree.args[-1])
        match tree.op, tree.args[-1]:
            case "add" | "sub", _:
                return self.ripple(a, b, tree.op == "sub")
            case "ult", _:
                return self.ripple(a, b, True)[-1:]
            case "slt", _:  # as unsigned, with the signs exchanged
                return self.ripple(a[:-1] + b[-1:], b[:-1] + a[-1:], True)[-1:]
            case "eq", _:
                same = 1
                for differ in map(self.xor, a, b):
                    same = self.choose(differ, 0, same)
                return [same]
            case "and", _:
                return [self.choose(x, y, 0) for x, y in zip(a, b, strict=True)]
            case "or", _:
                return [self.choose(x, 1, y) for x, y in zip(a, b, strict=True)]
            case "xor", _:
                return list(map(self.xor, a, b))
            case "not", _:
                return list(map(self.invert, a))
            case "select", _:
                return [self.choose(a[0], x, y) for x, y in zip(self.bits(tree.args[1]), b, strict=True)]
            case "zext", _:
                return a
            case "sext", _:
                return a + a[-1:] * tree.width
            case "cat", _:
                return a + b
            case "slice" | "lsr", Const(amount):
                return a[amount:]
            case "asr", Const(amount):
                return a[amount:] + a[-1:] * tree.width
            case "shl", Const(amount):
                return [0] * min(amount, tree.width) + a
        raise Undecided
