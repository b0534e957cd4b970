"""Decide what the normal form leaves open: by samples where they suffice, and otherwise by z3."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import Literal

from isa.semantics import SCALAR, signed
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import bitwise, equal, extract, invert, within
from ppca.check.symbolic.choices import Choices
from ppca.check.symbolic.conjunctions import by_lane
from ppca.check.symbolic.counts import Counts
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.integers import ANYTHING, WIDE, Integers
from ppca.check.symbolic.linear import parts, subtract
from ppca.check.symbolic.memory import Memory, links, size_of
from ppca.check.symbolic.samples import Sample, random_sample, scramble, sparse_sample
from ppca.check.symbolic.terms import Term, subterms

Answer = Sample | Literal["impossible", "unknown"]
GUESSES = 12
EFFORT = 3_000_000  # of z3, on one question: about a second
STEPS_PER_QUESTION = 1000
MOST_UNANSWERED = 3  # after so many, z3 is asked no more
MOST_BYTE_PAIRS = 20_000  # in one question, of a loaded byte and a stored one that it may be
FEW_BITS = 3  # a constant factor with more is as hard for z3 as any product
MOST_PRODUCTS = 500  # each takes z3 about a megabyte


class Oracle:
    def __init__(self, memory: Memory) -> None:
        self.memory = memory
        self.samples = [random_sample(memory, seed) for seed in range(3)]
        self.settled: dict[tuple[Term, Term], bool] = {}
        self.counts, self.choices = Counts(memory.pool), Choices(memory)
        self.unanswered = 0
        self.integers, self.has_lanes = Integers(memory.pool), False
        self.has_vector_lanes = False  # that stand for scalars of the source
        self._shapes: dict[object, bool] = {}  # questions of equality, whatever their unknowns are called

    def fingerprint(self, term: Term) -> tuple[int, ...]:
        """Equal for equal values, and seldom otherwise."""
        return term.width, *(sample[term] for sample in self.samples)

    def resemble(self, a: Term, b: Term) -> bool:
        """Whether no sample tells two values of one width apart."""
        return all(sample[a] == sample[b] for sample in (*self.samples, *self._sparse))

    def values(self, term: Term) -> list[int]:
        """On all the samples."""
        return [sample[term] for sample in (*self.samples, *self._sparse)]

    def same(self, a: Term, b: Term) -> bool:
        """Whether two values are shown to be always equal."""
        if a is b:
            return True
        if self.has_vector_lanes and a.width > SCALAR:
            return all(self.same(extract(a, low, 8), extract(b, low, 8)) for low in range(0, a.width, 8))
        if (a, b) not in self.settled:
            self.settled[a, b] = self.fingerprint(a) == self.fingerprint(b) and (
                (self.has_lanes and a.width == 1 and self._same_in_each_lane(a, b))
                or (self.has_lanes and a.width <= SCALAR and self._same_integers(a, b))
                or self.congruent(a, b)
                or self._identical(a, b)
            )
        return self.settled[a, b]

    def congruent(self, a: Term, b: Term) -> bool:
        """Whether they are one operation on equal values. This keeps z3 away from all but the difference."""
        if a is b:
            return True
        if "sum" in (a.op, b.op):
            constant, atoms = parts(subtract(a, b))
            return not constant and (a.op == b.op or len(a.args) > 1) and self._cancel(dict(atoms), a.width)
        if (a.op, a.width, a.data, len(a.args)) != (b.op, b.width, b.data, len(b.args)) or not a.args:
            return False
        ours, theirs = a.args, b.args
        if a.op in ("mul", "and", "or", "xor"):
            ours, theirs = (tuple(sorted(args, key=self.fingerprint)) for args in (ours, theirs))
        pairs = list(zip(ours, theirs, strict=True))
        # A field is easier for z3 than the word that it is cut from.
        return all(self.fingerprint(x) == self.fingerprint(y) for x, y in pairs) and all(
            self.same(x, y) if x.width > 1 and a.op != "slice" else self.congruent(x, y) for x, y in pairs
        )

    def implies(self, facts: Facts, condition: Term) -> bool:
        """Whether a condition on counts is shown to hold."""
        truth = facts.look_up(condition)
        return self.counts.excludes(facts.conditions, invert(condition)) if truth is None else truth

    def is_evident(self, facts: Facts, condition: Term) -> bool:
        """Whether it is a fact, or follows from the ranges of lanes."""
        return bool(facts.look_up(condition)) or (
            self.has_lanes and self.integers.value(condition) is self.memory.pool.true
        )

    def allows(self, facts: Facts, condition: Term) -> bool:
        """False only if the condition is shown never to hold."""
        wanted = [*facts.about(condition).conditions, condition]
        if any(all(sample[each] for each in wanted) for sample in self._guesses(facts, ())):
            return True
        if self.implies(facts, invert(condition)):
            return False
        is_linear = all(map(self.counts.is_exact, wanted))
        return is_linear or self.example(facts.about(condition), [condition], roughly=True) != "impossible"

    def example(
        self, facts: Facts, conditions: Sequence[Term], pointers: Collection[Term] = (), roughly: bool = False
    ) -> Answer:
        """Values on which `facts` and `conditions` all hold. `pointers` are best given addresses.

        Asked `roughly`, z3 lets a load give anything. That is far quicker, and then only "impossible" is sure.
        """
        wanted = [*facts.conditions, *conditions]
        if self.memory.pool.false in wanted:
            return "impossible"
        for sample in self._guesses(facts, pointers):
            if all(sample[condition] for condition in wanted):
                return sample
        loads = (term for term in subterms(*wanted) if term.op in ("load", "observed"))
        return self._ask(wanted, set(loads) if roughly else ())

    def _cancel(self, atoms: dict[Term, int], width: int) -> bool:
        firsts: dict[tuple[int, ...], Term] = {}
        totals: Counter[Term] = Counter()
        for atom, times in atoms.items():
            totals[firsts.setdefault(self.fingerprint(atom), atom)] += times
        return not any(times % (1 << width) for times in totals.values()) and all(
            self.same(firsts[self.fingerprint(atom)], atom) for atom in atoms
        )

    def _same_in_each_lane(self, a: Term, b: Term) -> bool:
        ours, theirs = (by_lane(invert(each), self.memory, self.integers) for each in (a, b))
        true = self.memory.pool.true
        return all(
            self._same_integers(ours.get(key, true), theirs.get(key, true), closely=True) for key in ours | theirs
        )

    def _same_integers(self, a: Term, b: Term, closely: bool = False) -> bool:
        """Every lane asks the same question, once the atoms that the two share are taken as unknown."""
        integers, width = self.integers, a.width
        x, y = integers.residue(a), integers.residue(b)
        if x is y or not self.resemble(a, b):
            return x is y
        differ = bitwise("xor", (x, y)) if width == 1 else invert(within(extract(subtract(x, y), 0, width), (0, 1)))
        shared = set(subterms(x)).intersection(subterms(y), integers.ranges)
        shared = _independent(differ, shared, set(subterms(x)).intersection(subterms(y))) if closely else shared
        below = list(_down_to(differ, shared))
        unknown = {
            t: integers.range(t) if t.op == "sum" else integers.ranges.get(t)
            for t in below
            if t in shared or t.op in ("load", "var")
        }
        numbers = {term: number for number, term in enumerate(below)}
        shape = tuple(
            (t.width, unknown[t]) if t in unknown else (t.op, t.width, t.data, *map(numbers.get, t.args)) for t in below
        )
        if shape not in self._shapes:
            bounds = (  # not in normal form, which would drop one that the unknown's own terms imply
                t.pool.make("in", (t,), 1, ranges.interval(r[0], r[1] - r[0] + 1, t.width))
                for t, r in unknown.items()
                if r and r != ANYTHING
            )
            self._shapes[shape] = self._ask([differ, *bounds], unknown.keys()) == "impossible"
        return self._shapes[shape]

    def _identical(self, a: Term, b: Term) -> bool:
        """Try with what the two share taken as unknown, which is far quicker, and then in full."""
        if not self.resemble(a, b):
            return False
        differ = [invert(equal(a, b))]
        shared = {term for term in set(subterms(a)).intersection(subterms(b)) if _is_costly(term)}
        return (bool(shared) and self._ask(differ, shared) == "impossible") or self._ask(differ) == "impossible"

    def _guesses(self, facts: Facts, pointers: Collection[Term]) -> Iterator[Sample]:
        for seed in range(GUESSES):

            def variable(term: Term, seed: int = seed) -> int:
                noise = scramble(seed, term.serial)
                if term in facts.sets:
                    spans = list(ranges.spans(facts.sets[term], term.width))
                    span = spans[noise % len(spans)] if spans else range(1)
                    return span.start + (noise >> 8) % min(span.stop - span.start, 8 << 2 * seed)
                if term in pointers or term.is_variable("symbol") or term is self.memory.provenance.stack:
                    return (noise % 0xF00 + 0x100) << (term.width - 12)
                return noise % (8 << 6 * seed)

            def byte(root: Term, address: int, seed: int = seed) -> int:
                return 0 if root is self.memory.noise and seed % 3 != 1 else scramble(seed, root.serial, address)

            yield Sample(self.memory, variable, byte)

    @cached_property
    def _sparse(self) -> list[Sample]:
        return [sparse_sample(self.memory, seed) for seed in range(GUESSES)]

    def _ask(self, conditions: Sequence[Term], opaque: Collection[Term] = ()) -> Answer:
        from ppca.check.symbolic.solver import Query

        if self.unanswered >= MOST_UNANSWERED or _is_too_large(conditions, opaque):
            return "unknown"
        answer = Query(self.memory, self.counts.context, opaque).solve(conditions, EFFORT)
        self.memory.pool.steps += STEPS_PER_QUESTION
        self.unanswered += answer == "unknown"
        return answer


def _is_too_large(conditions: Sequence[Term], opaque: Collection[Term]) -> bool:
    """z3's limit on effort covers neither writing a question down nor turning it into gates."""
    terms = [term for term in subterms(*conditions, within=lambda term: term not in opaque) if term not in opaque]
    loads = (term for term in terms if term.op == "load")
    pairs = sum(size_of(load) * size_of(link.args[2]) for load in loads for link in links(load.args[0])[0])
    return pairs > MOST_BYTE_PAIRS or sum(term.op == "mul" for term in terms) > MOST_PRODUCTS


def _down_to(root: Term, unknown: Collection[Term]) -> Iterator[Term]:
    return subterms(root, within=lambda term: term not in unknown and term.op != "load")


def _independent(root: Term, atoms: set[Term], common: set[Term]) -> set[Term]:
    """Unknowns of which none is computed from another, as two fields of one sum of products would be."""
    unknown = atoms | {
        term for term in common if term.op == "sum" and term.width == WIDE and any(arg.op == "mul" for arg in term.args)
    }
    while True:
        met = {term for term in _down_to(root, unknown) if term in unknown or term.op in ("load", "var")}
        derived = {term for term in met if len(met.intersection(_down_to(term, ()))) > 1}
        if not derived:
            return unknown
        unknown -= derived


def _is_costly(term: Term) -> bool:
    if term.op == "sum" and any(abs(signed(times, term.width)).bit_count() > FEW_BITS for times in term.data[1]):
        return True
    return term.op in ("mul", "load", "observed", "table") or (term.op in ("sum", "xor") and len(term.args) > 2)
