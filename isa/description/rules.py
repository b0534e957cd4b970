"""Read rewrite rules. A rule file uses the `def` and `rule` entries of the description language."""

from dataclasses import dataclass
from pathlib import Path

from isa.description.functions import WidthError, condition, sized
from isa.description.grammar import parse
from isa.description.meaning import Evaluator, Globals, Names
from isa.description.tree import Definition, Node, fault
from isa.description.tree import Rule as Entry
from isa.diagnostics import Span
from isa.semantics import OPERATORS, TRUE, Apply, Expr, Load, Operand, walk

WORD = 32  # rules are stated, and proved, for values of this width


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    left: Apply
    right: Expr
    where: Expr  # on constants
    variables: tuple[str, ...]  # by the index of their Operand
    inexact: bool
    at: Span

    def is_constant(self, index: int) -> bool:
        return self.variables[index].startswith("k")


def read_rules(path: Path) -> tuple[Rule, ...]:
    try:
        entries = parse(path.read_text("utf-8-sig", "replace"), str(path))
    except OSError as error:
        raise fault(None, f"cannot read `{path}`: {error.strerror}") from None
    if stray := next((entry for entry in entries if not isinstance(entry, Definition | Entry)), None):
        raise fault(
            stray.at,
            "a rule file holds only `def` and `rule` entries",
            'write `rule "name": a + a == a << 1`',
        )
    known = Globals(WORD, {}, {e.name: e.body for e in entries if isinstance(e, Definition)}, frozenset())
    return tuple(_rule(entry, known) for entry in entries if isinstance(entry, Entry))


def _rule(entry: Entry, known: Globals) -> Rule:
    equation, at = entry.condition, entry.at
    if (equation.head, equation.word) != ("call", "=="):
        raise fault(at, "a rule is an equation: `LEFT == RIGHT`")
    if unknown := set(entry.attributes) - {"inexact"}:
        raise fault(at, f"a rule has no attribute `{min(unknown)}`", "it may be `[inexact]`")
    variables = tuple(name for name in dict.fromkeys(_names(equation.parts[0])) if name not in known.definitions)
    names: Names = {name: Operand(index, WORD) for index, name in enumerate(variables)}
    evaluator = Evaluator(known, {})
    try:
        left, right = (sized(evaluator.value(side, names), WORD) for side in equation.parts)
        where = condition(evaluator.value(entry.where, names)) if entry.where else TRUE
    except WidthError as error:
        raise fault(at, str(error)) from None
    nodes = list(walk(left, right, where))
    if evaluator.effects or any(isinstance(n, Load) or (isinstance(n, Apply) and n.op not in OPERATORS) for n in nodes):
        raise fault(at, "a rule speaks only of arithmetic")
    if not isinstance(left, Apply) or not _operands(right, where) <= _operands(left):
        raise fault(at, "the left side of a rule needs an operation, and every name that the rule uses")
    if not all(variables[index].startswith("k") for index in _operands(where)):
        raise fault(at, "`where` can test only constants, whose names start with k")
    return Rule(entry.message, left, right, where, variables, "inexact" in entry.attributes, at)


def _names(node: Node) -> list[str]:
    return [str(node.word)] if node.head == "name" else [name for part in node.parts for name in _names(part)]


def _operands(*trees: Expr) -> set[int]:
    return {node.index for node in walk(*trees) if isinstance(node, Operand)}
