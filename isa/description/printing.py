"""Write register-transfer trees in the description language."""

from collections import Counter
from collections.abc import Callable, Mapping

from isa.semantics import Apply, Const, Expr, children, walk

_INFIX = {"add": "+", "sub": "-", "mul": "*", "and": "&", "or": "|", "xor": "^", "eq": "==", "slt": "<"}
_SHIFTS = {"shl": "<<", "lsr": ">>"}


def print_assignments(results: Mapping[str, Expr], leaves: Mapping[Expr, str]) -> str:
    """Statements that give each name its tree. A subtree that is used twice gets a `let`."""
    uses = Counter(id(child) for node in walk(*results.values()) for child in children(node))
    uses.update(map(id, results.values()))
    names: dict[int, str] = {}
    statements: list[str] = []

    def typed(node: Expr, otherwise: Callable[[Expr], str] | None = None) -> str:
        """For where a plain number would have nothing to take its width from."""
        if isinstance(node, Const):
            return f"zext({_number(node.value)}, {node.width})"
        return (otherwise or text)(node)

    def operand(node: Expr) -> str:
        written = text(node)
        infix = isinstance(node, Apply) and (node.op in _INFIX or node.op in (*_SHIFTS, "select", "not"))
        return f"({written})" if infix and id(node) not in names else written

    def text(node: Expr) -> str:
        if isinstance(node, Const):
            return _number(node.value)
        if not isinstance(node, Apply):
            return leaves[node]
        if id(node) not in names:
            written = spelled(node)
            if uses[id(node)] == 1:
                return written
            names[id(node)] = f"t{len(names)}"
            statements.append(f"let {names[id(node)]} = {written}")
        return names[id(node)]

    def spelled(node: Apply) -> str:
        match node.op, node.args:
            case op, (left, right) if op in _INFIX:
                return f"{operand(left)} {_INFIX[op]} {operand(right)}"
            case op, (left, right) if op in _SHIFTS:
                return f"{typed(left, operand)} {_SHIFTS[op]} {operand(right)}"
            case "asr" | "rotl", (left, right):
                return f"{node.op}({typed(left)}, {text(right)})"
            case "not", (inner,):
                return f"~{operand(inner)}"
            case "select", (test, then, otherwise):
                return f"{operand(test)} ? {typed(then, operand)} : {operand(otherwise)}"
            case "slice", (whole, Const(low)):
                return f"{operand(whole)}[{low + node.width - 1}:{low}]"
            case "sext" | "zext", (inner,):
                return f"{node.op}({text(inner)}, {node.width})"
            case "cat", (low_part, high_part):
                return f"cat({typed(high_part)}, {typed(low_part)})"
        return f"{node.op}({', '.join(map(typed, node.args))})"

    assignments = [f"{name} = {text(tree)}" for name, tree in results.items()]
    return "; ".join(statements + assignments)


def _number(value: int) -> str:
    return str(value) if value < 256 else hex(value)
