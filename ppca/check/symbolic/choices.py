"""Selections whose arms are simplified under their condition, so that nested `if`s come out alike however written."""

from collections.abc import Callable, Sequence
from functools import reduce

from ppca.check.symbolic.algebra import both, invert, select
from ppca.check.symbolic.facts import given
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.terms import Term, bottom_up


class Choices:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self._rewriters: dict[Term, Callable[[Term], Term]] = {}
        self._rechosen: dict[Term, Term] = {}

    def under(self, condition: Term, term: Term) -> Term:
        """`term`, where `condition` holds."""
        if not term.chooses or condition.op == "const":
            return term
        if condition not in self._rewriters:
            self._rewriters[condition] = given(self.memory, condition)
        return self._rewriters[condition](term)

    def choose(self, condition: Term, a: Term, b: Term) -> Term:
        if condition.op == "not":
            condition, a, b = condition.args[0], b, a
        if condition.op == "and" and b.op == "select":
            # The nested `if` of an `else` arm, after the other arm has written `b`: put it back in its arm.
            earlier = b.args[0]
            opposed = (earlier, *map(invert, earlier.args if earlier.op == "and" else [earlier]))
            if outer := next((each for each in condition.args if each in opposed), None):
                rest = reduce(both, (each for each in condition.args if each is not outer))
                return self.choose(outer, self.choose(*(self.under(outer, each) for each in (rest, a, b))), b)
        return select(condition, self.under(condition, a), self.under(invert(condition), b))

    def rechosen(self, root: Term) -> Term:
        """After a substitution, which may have brought a condition into its own arms."""

        def children(term: Term) -> Sequence[Term]:
            return term.args if term.chooses else ()

        def compute(term: Term) -> Term:
            args = tuple([self._rechosen[arg] for arg in children(term)])
            if term.op == "select" and term.deciding is not None:
                return self.choose(*args)
            return self.memory.rebuild(term, args) if args else term

        return bottom_up(root, self._rechosen, compute, children)
