"""Decide whether two trees are equal by binary decision diagrams (Bryant, 1986), one for each bit.

Equal functions share one diagram. With the operands' bits interleaved and the highest on top, sums, comparisons and
logic have diagrams of linear size. That covers flags and predicates in about a millisecond, where loading z3 takes
a hundred. Other operators, and diagrams that grow, are left undecided.
"""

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
        self._numbers: dict[tuple[tuple[int, int], Node, Node], Node] = {}
        self._choices: dict[tuple[Node, Node, Node], Node] = {}
        self._trees: dict[Expr, Bits] = {}

    def node(self, variable: tuple[int, int], low: Node, high: Node) -> Node:
        number = self._numbers.setdefault(node := (variable, low, high), len(self.nodes))
        if number == len(self.nodes):
            self.nodes.append(node)
        return number

    def choose(self, test: Node, then: Node, otherwise: Node) -> Node:
        if test == 1 or then == otherwise:
            return then
        if test == 0:
            return otherwise
        if then == 1 and otherwise == 0:
            return test
        if (question := (test, then, otherwise)) not in self._choices:
            self._choices[question] = self._branch(test, then, otherwise)
        return self._choices[question]

    def _branch(self, test: Node, then: Node, otherwise: Node) -> Node:
        if len(self._choices) > MOST_STEPS:
            raise Undecided
        a, b, c = self.nodes[test], self.nodes[then], self.nodes[otherwise]
        top = max(a[0], b[0], c[0])
        a = a if a[0] == top else (top, test, test)
        b = b if b[0] == top else (top, then, then)
        c = c if c[0] == top else (top, otherwise, otherwise)
        low, high = self.choose(a[1], b[1], c[1]), self.choose(a[2], b[2], c[2])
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

    def bits(self, tree: Expr) -> Bits:
        if (known := self._trees.get(tree)) is None:
            known = self._trees[tree] = self._bits(tree)
        return known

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
