"""Where a pointer comes from, and which two accesses therefore cannot overlap.

A root is the entry's stack pointer, a symbol's address, or a value under `.restrict`. A pointer's
origins are the roots that it may be computed from, and `PLAIN` or `LOADED` if it may be from none.
"""

from collections.abc import Sequence
from functools import cache
from typing import Literal

from ppca.check.symbolic.algebra import rounded_value
from ppca.check.symbolic.linear import parts, split
from ppca.check.symbolic.regions import Regions
from ppca.check.symbolic.terms import Term, bottom_up

Origin = Term | Literal["plain", "loaded", "table"]
Origins = frozenset[Origin]
PLAIN: Origins = frozenset({"plain"})  # an argument or a number
LOADED: Origins = frozenset({"loaded"})  # from memory or a call: any pointer that has escaped
TABLE: Origins = frozenset({"table"})  # from a constant table of addresses


class Provenance:
    def __init__(self, stack: Term) -> None:
        self.stack = stack
        self.stack_escapes = False
        self.restricted: set[Term] = set()
        self.parameters: dict[Term, Origins] = {}
        self.aliases: dict[Term, Term] = {}  # symbols that may name the object of another
        self.places: dict[Term, tuple[str, int]] = {}  # the section and offset of each label of the source's variables
        self.regions = Regions()
        self.known: dict[Term, Origins] = {}
        # Each access is held against every store before it.
        self._split, self._apart = cache(split), dict[tuple[Origins, Origins, bool], bool]()

    def restrict(self, pointer: Term) -> None:
        """Make a root of a value, unless it is computed from another."""
        if pointer.is_variable("undefined") or self._is_root(pointer):
            return
        if self.of(pointer) in (PLAIN, LOADED) and pointer.op in ("var", "load", "observed", "slice"):
            self.restricted.add(pointer)
            self.known.clear()
            self._apart.clear()

    def of(self, term: Term) -> Origins:
        return self.known.get(term) or bottom_up(term, self.known, self._derive, self._carriers)

    def stack_offset(self, address: Term) -> int | None:
        base, offset = split(address)
        return offset - (offset >> (base.width - 1) << base.width) if base is self.stack else None

    def disjoint(self, a: Term, a_size: int, b: Term, b_size: int) -> bool:
        (a_base, a_offset), (b_base, b_offset) = self._split(a), self._split(b)
        if a_base is b_base:
            return a_size <= (b_offset - a_offset) % (1 << a.width) <= (1 << a.width) - b_size
        if (distance := self.distance(a_base, b_base)) is not None:  # one access may span two labels
            return a_size <= (distance + b_offset - a_offset) % (1 << a.width) <= (1 << a.width) - b_size
        return self.apart(self.of(a_base), self.of(b_base)) or self.regions.apart(a, b)

    def distance(self, a: Term, b: Term) -> int | None:
        """From one label to another of its section."""
        here, there = self.places.get(a), self.places.get(b)
        return there[1] - here[1] if here and there and here[0] == there[0] else None

    def apart(self, these: Origins, those: Origins) -> bool:
        question = these, those, self.stack_escapes
        if question not in self._apart:
            self._apart[question] = all(self._excludes(a, b) or self._excludes(b, a) for a in these for b in those)
        return self._apart[question]

    def _excludes(self, root: Origin, other: Origin) -> bool:
        if isinstance(root, str) or root is other:
            return False
        if other == "loaded":
            return root is self.stack and not self.stack_escapes
        return other != "plain" or root is self.stack or root in self.restricted

    def _is_root(self, term: Term) -> bool:
        return term is self.stack or term in self.restricted or term.is_variable("symbol")

    def _carriers(self, term: Term) -> Sequence[Term]:
        if term.width < self.stack.width or term.op in ("load", "observed", "table") or self._is_root(term):
            return ()
        if term.op in ("sum", "select"):
            return term.args
        if pointer := rounded_value(term):
            return (pointer,)
        # A pointer that is cut up, as by an alignment mask, still points where it did.
        return [arg.args[0] if arg.op == "slice" else arg for arg in term.args]

    def _derive(self, term: Term) -> Origins:
        if self._is_root(term):
            return frozenset({term, self.aliases.get(term, term)})
        if term.width < self.stack.width or term.op == "const" or term.is_variable("input"):
            return PLAIN
        if term.op == "table" and any(cell.op != "const" for cell in term.data):
            return LOADED | TABLE
        if term.op in ("var", "load", "observed", "table"):
            return self.parameters.get(term, LOADED)
        if term.op == "sum":
            return self._of_sum(term)
        if term.op == "select":
            return self.known[term.args[1]] | self.known[term.args[2]]
        if pointer := rounded_value(term):
            return self.known[pointer]
        return PLAIN.union(*(self.known[whole] for whole in self._carriers(term)))

    def _of_sum(self, term: Term) -> Origins:
        """A root, or a choice of roots, that is added once makes the rest an index. One that cancels is a distance."""
        rooted = [(self.known[atom], times) for atom, times in parts(term)[1] if self.known[atom] - PLAIN - LOADED]
        match rooted:
            case [(origins, 1)] if origins.isdisjoint(PLAIN | LOADED):
                return origins
        size = 1 << term.width
        weights: dict[Origins, int] = {}
        others = PLAIN
        for atom, times in parts(term)[1]:
            origins = self.known[atom]
            if len(origins) == 1 and origins not in (PLAIN, LOADED):
                weights[origins] = (weights.get(origins, 0) + times) % size
            else:
                others |= origins if times in (1, size - 1) else origins - LOADED
        roots = [root for root, weight in weights.items() if weight]
        if len(roots) == 1 and weights[roots[0]] == 1:
            return roots[0] | (others - PLAIN - LOADED)
        return others.union(*roots)
