"""Hash-consed terms: two that are built alike are one object, so `is` compares them.

    const   data: the value                  var     data: a `Variable`
    sum     data: (constant, coefficients)   mul, and, or, xor: flattened, with sorted arguments
    slice   data: the lowest bit             cat     least significant part first
    in      data: a set of `ranges`          table   data: its bytes, as terms; the argument is an offset
    load    (memory, address)                store   (memory, address, value, guard)
    observed  (value, noise, address): a load that a device may answer, whose value is `value ^ noise`

Any other operator is one of `isa.semantics`. A memory has width 0. Build terms through `algebra` and
`memory`, which keep them in normal form.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import Any, Literal, NamedTuple, TypeVar

Result = TypeVar("Result")
Kind = Literal["input", "symbol", "result", "parameter", "undefined", "lost"]


class Variable(NamedTuple):
    """An entry value, a symbol's address, a call's result, or what varies at a join.

    An undefined value is one that the source may not rely on; a lost one was thought dead.
    """

    kind: Kind
    name: str
    instance: int = 0


_chooses, _serial = attrgetter("chooses"), attrgetter("serial")


class Term:
    __slots__ = ("args", "chooses", "data", "op", "pool", "serial", "width")

    def __init__(self, pool: "Pool", op: str, args: tuple["Term", ...], width: int, data: Any) -> None:
        self.pool, self.op, self.args, self.width, self.data = pool, op, args, width, data
        self.serial = len(pool.terms)  # above those of its arguments
        self.chooses: bool = any(map(_chooses, args)) or self.deciding is not None

    @property
    def deciding(self) -> int | None:
        """Which argument is a condition that picks a value or allows a store. Two constants are just data."""
        if self.op == "select":
            return None if self.args[1].op == self.args[2].op == "const" else 0
        return 3 if self.op == "store" and self.args[3].op != "const" else None

    def __repr__(self) -> str:
        return self.spell(4)

    def spell(self, depth: int) -> str:
        if self.op in ("const", "var"):
            return hex(self.data) if self.op == "const" else f"{self.data.name}#{self.serial}"
        detail = f"{self.data}" if self.op in ("sum", "slice", "in") else ""
        return f"{self.op}{detail}({', '.join(arg.spell(depth - 1) for arg in self.args) if depth else '..'})"

    def is_variable(self, kind: Kind) -> bool:
        return self.op == "var" and self.data.kind == kind


class Pool:
    """The terms of one proof."""

    def __init__(self) -> None:
        self.terms: dict[tuple[Any, ...], Term] = {}
        self.computed: dict[tuple[Any, ...], Term] = {}  # results of `algebra`, by operator and arguments
        self.solved: dict[tuple[Term, Any], tuple[Term, Term] | None] = {}  # what each of `facts` fixes
        self.steps = 0  # work done on them, for the proof's budget
        self.false, self.true = self.const(0, 1), self.const(1, 1)

    def make(self, op: str, args: tuple[Term, ...], width: int, data: Any = None) -> Term:
        key = op, args, width, data
        term = self.terms.get(key)
        if term is None:
            term = self.terms[key] = Term(self, op, args, width, data)
            self.steps += 1 + len(args)
        return term

    def const(self, value: int, width: int) -> Term:
        return self.make("const", (), width, value & ((1 << width) - 1))

    def named(self, kind: Kind, name: str, width: int) -> Term:
        return self.make("var", (), width, Variable(kind, name))

    def fresh(self, kind: Kind, name: str, width: int) -> Term:
        return self.make("var", (), width, Variable(kind, name, len(self.terms)))


def by_age(terms: Iterable[Term]) -> tuple[Term, ...]:
    return tuple(sorted(terms, key=_serial))


def arguments(term: Term) -> Sequence[Term]:
    return term.args


def bottom_up(
    root: Term,
    done: dict[Term, Result],
    compute: Callable[[Term], Result],
    children: Callable[[Term], Sequence[Term]] = arguments,
) -> Result:
    """Fill in `done` for `root`, after its children. Terms grow too deep for recursion."""
    if root in done:
        return done[root]
    pending, before = [root], len(done)
    while pending:
        term = pending[-1]
        if term in done:
            pending.pop()
            continue
        for child in children(term):
            if child not in done:
                pending.append(child)
        if pending[-1] is term:
            done[pending.pop()] = compute(term)
    root.pool.steps += len(done) - before
    return done[root]


def subterms(*roots: Term, within: Callable[[Term], bool] | None = None) -> Iterator[Term]:
    """With `within`, only the arguments of those that it accepts."""
    pending, seen = list(roots), set(roots)
    while pending:
        term = pending.pop()
        yield term
        for arg in term.args if within is None or within(term) else ():
            if arg not in seen:
                seen.add(arg)
                pending.append(arg)
