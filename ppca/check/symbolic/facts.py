"""What the decisions along a path say: for each value tested, the set that it lies in."""

import operator
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from functools import cache, cached_property, reduce
from itertools import islice

from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import (
    as_test,
    both,
    concat,
    equivalent_tests,
    extract,
    invert,
    sign_extend,
    within,
)
from ppca.check.symbolic.linear import from_parts, parts
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.ranges import Ranges
from ppca.check.symbolic.terms import Term, bottom_up, subterms

NEIGHBOURS = 16  # bytes
MOST_VAIN_WINDOWS = 2
Prover = Callable[["Facts", Term], bool]  # whether the facts imply a condition


class Facts:
    """Immutable."""

    def __init__(self, memory: Memory, sets: Mapping[Term, Ranges] | None = None, prover: Prover | None = None) -> None:
        """With a `prover`, they are also asked whether two accesses meet."""
        self.memory, self.prover = memory, prover
        self.sets = sets or {}
        self._excluded: dict[Term, Ranges] = {}  # by the distance between two accesses
        self._vain_windows: dict[Term, int] = defaultdict(int)  # less those that have paid
        memory.pool.steps += len(self.sets) // 4

    def assuming(self, *conditions: Term) -> "Facts":
        sets = dict(self.sets)
        conjuncts = (part for each in conditions for part in (each, *(each.args if each.op == "and" else ())))
        for base, members in map(as_test, (part for each in conjuncts for part in (each, *_clear_bits(each)))):
            sets[base] = ranges.combine(sets.get(base, ranges.FULL), members, operator.and_, base.width)
        return Facts(self.memory, sets, self.prover)

    def parting(self, prover: Prover | None) -> "Facts":
        return self if prover == self.prover else Facts(self.memory, self.sets, prover)

    def shows(self, condition: Term) -> bool:
        return self.look_up(condition) is True

    def shared_with(self, others: Iterable["Facts"]) -> "Facts":
        """What holds wherever one of these or the others do."""
        sets = dict(self.sets)
        for other in others:
            for base, members in list(sets.items()):
                if (theirs := other.sets.get(base, ranges.FULL)) != members:
                    sets[base] = ranges.combine(members, theirs, operator.or_, base.width)
                if sets[base] == ranges.FULL:
                    del sets[base]
        return Facts(self.memory, sets)

    def include(self, other: "Facts") -> bool:
        for base, members in other.sets.items():
            own = self.sets.get(base, ranges.FULL)
            if own != members and ranges.combine(own, members, operator.and_, base.width) != own:
                return False
        return True

    def about(self, term: Term) -> "Facts":
        """The facts that share a variable with `term`."""
        variables = {part for part in subterms(term) if part.op == "var"}
        related = (item for item in self.sets.items() if not variables.isdisjoint(subterms(item[0])))
        return Facts(self.memory, dict(related))

    @property
    def conditions(self) -> list[Term]:
        return [within(base, members) for base, members in self.sets.items()]

    def look_up(self, condition: Term) -> bool | None:
        """The truth of a condition, where the sets give it at once."""
        if condition.op == "const":
            return bool(condition.data)
        if condition.op == "not":
            truth = self.look_up(condition.args[0])
            return None if truth is None else not truth
        base, members = as_test(condition)
        known = self.sets.get(base)
        if known is not None:
            common = ranges.combine(known, members, operator.and_, base.width)
            return False if not common else True if common == known else None
        if condition.op == "and":
            truths = [self.look_up(arg) for arg in condition.args]
            return False if False in truths else None if None in truths else True
        return None

    def narrowest(self, term: Term) -> Term:
        """As an extension of its low byte or halfword, if it is known to be one."""
        for width in (8, 16) if term.op != "const" and term.width > 16 else ():
            low = extract(term, 0, width)
            extensions = {
                0: concat((low, term.pool.const(0, term.width - width))),
                -1 << width - 1: sign_extend(low, term.width),
            }
            for least, extended in extensions.items():
                if self.shows(within(term, ranges.interval(least, 1 << width, term.width))):
                    return extended
        return term

    def decide(self, condition: Term) -> bool | None:
        truth = self.look_up(condition)
        if truth is not None:
            return truth
        return self.look_up(self.pin(condition))

    def choose_arms(self, oldest: int = 0) -> Callable[[Term], Term]:
        """A rewriter that resolves the selections and guards decided here, in terms newer than `oldest`.

        A condition held as data stays: it may be an invariant that another path decides otherwise.
        """
        done: dict[Term, Term] = {}
        pool = self.memory.pool

        def children(term: Term) -> Sequence[Term]:
            return term.args if term.chooses and term.serial > oldest else ()

        def compute(term: Term) -> Term:
            if not children(term):
                return term
            args = [done[arg] for arg in term.args]
            if (index := term.deciding) is not None:
                tests = equivalent_tests(*term.args) if term.op == "select" else ()
                truths = map(self.look_up, (term.args[index], *tests))
                truth = next((each for each in truths if each is not None), None)
                args[index] = self._narrowed(args[index]) if truth is None else pool.const(truth, 1)
            return self.memory.rebuild(term, tuple(args))

        return lambda term: bottom_up(term, done, compute, children) if term.chooses else term

    def _narrowed(self, condition: Term) -> Term:
        """A condition without the parts that are decided here."""
        if (truth := self.look_up(condition)) is not None:
            return self.memory.pool.const(truth, 1)
        if condition.op == "not":
            return invert(self._narrowed(condition.args[0]))
        return reduce(both, map(self._narrowed, condition.args)) if condition.op == "and" else condition

    @cached_property
    def pin(self) -> Callable[[Term], Term]:
        """A rewriter that puts in the values which these facts fix, as a finished count does."""
        fixed: dict[Term, Term] = {}
        pool = self.memory.pool
        pool.steps += len(self.sets)
        for fact in self.sets.items():
            if fact not in pool.solved:
                pool.solved[fact] = _solve(*fact)
            if solution := pool.solved[fact]:
                fixed.setdefault(*solution)
        return self.memory.substitution(fixed)

    @cached_property
    def chosen(self) -> Callable[[Term], Term]:
        return copy(self).choose_arms()  # a rewriter that held its owner would make a cycle, and outlive its path

    @cached_property
    def resolve(self) -> Callable[[Term], Term]:
        view = self.memory.where(cache(copy(self)._never)) if self.prover else self.memory
        refresh, chosen = view.refresher(), self.chosen
        return lambda term: refresh(chosen(term))

    def _never(self, meeting: Term) -> bool:
        """The lanes of a pass ask about many like distances, so a wider window is tried first, and remembered."""
        assert self.prover
        base, members = as_test(meeting)
        known = self._excluded.get(base, ranges.EMPTY)
        if base.width == 1 or ranges.combine(known, members, operator.or_, base.width) == known:
            return base.width > 1 or self.prover(self, invert(meeting))
        windows = [members]
        if known and self._vain_windows[base] < MOST_VAIN_WINDOWS:
            shifted = (ranges.before_adding(members, by, base.width) for by in range(-NEIGHBOURS, NEIGHBOURS + 1))
            below, above = [*islice(shifted, NEIGHBOURS + 1)], [members, *shifted]
            windows[:0] = (
                reduce(lambda a, b: ranges.combine(a, b, operator.or_, base.width), each) for each in (below, above)
            )
        for window in windows:
            is_excluded = self.prover(self, invert(within(base, window)))
            self._vain_windows[base] += 0 if window is members else -2 if is_excluded else 1
            if is_excluded:
                known = self._excluded[base] = ranges.combine(known, window, operator.or_, base.width)
            if ranges.combine(known, members, operator.or_, base.width) == known and window is not windows[0]:
                break
        return ranges.combine(known, members, operator.or_, base.width) == known

    def simplify(self, term: Term) -> Term:
        return self.pin(self.resolve(term))


def given(memory: Memory, condition: Term, truth: bool = True) -> Callable[[Term], Term]:
    """A rewriter that resolves what selects on `condition`."""
    facts = Facts(memory).assuming(condition if truth else invert(condition))
    return facts.choose_arms(min(base.serial for base in facts.sets))


def _clear_bits(condition: Term) -> list[Term]:
    """A test that some bits of an `or` are clear, as of several pointers at once, speaks of each operand."""
    base, members = as_test(condition)
    if base.op != "slice" or base.args[0].op != "or" or members != (0, 1):
        return []
    return [within(extract(each, base.data, base.width), members) for each in base.args[0].args]


def _solve(base: Term, members: Ranges) -> tuple[Term, Term] | None:
    """If `base` has only one value, a term and what may replace it: the newest atom that has an inverse."""
    if len(members) > 2 or (value := ranges.only_member(members, base.width)) is None:
        return None
    atoms = dict(parts(base)[1])
    atom = next((atom for atom in reversed(atoms) if atoms[atom] % 2), None)
    if atom is None:
        return base, base.pool.const(value, base.width)
    inverse = pow(atoms.pop(atom), -1, 1 << base.width)
    rest = {other: -times * inverse for other, times in atoms.items()}
    return atom, from_parts(base.pool, value * inverse, rest, base.width)
