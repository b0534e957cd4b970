"""Addresses that are apart because the source reaches them through different `.restrict` pointers.

`origins` sees a promise in the term itself, and so only where the pointer is one value, such as an argument.
A computed pointer is lost in the sums made from it. Here the source's accesses say which region their addresses
are in: for good, and then with any constant added; or exactly, and for one trip.
"""

from collections import defaultdict
from itertools import product

from ppca.check.symbolic.linear import split
from ppca.check.symbolic.terms import Term

Scope = object  # stands for one trip; None for all


class Confused(Exception):
    """One base is in two regions after all, so terms that held them apart are void."""


class Regions:
    def __init__(self) -> None:
        self._names: dict[Term, dict[Scope, set[str]]] = defaultdict(dict)
        self._parted: dict[tuple[Term, Scope], set[str]] = defaultdict(set)  # the regions that each was held apart from
        self._confused: set[frozenset[str]] = set()

    @property
    def used(self) -> bool:
        return bool(self._parted)

    def note(self, address: Term, name: str, scope: Scope) -> None:
        key = address if scope else split(address)[0]
        names = self._names[key].setdefault(scope, set())
        if name not in names and name in self._parted.get((key, scope), ()):
            self._confused.update(frozenset({name, other}) for other in names)
            names.add(name)
            raise Confused
        names.add(name)

    def apart(self, a: Term, b: Term) -> bool:
        if not self._names:
            return False
        trips = (scope for scope in self._names.get(a, ()) if scope)
        return self._apart(split(a)[0], split(b)[0], None) or any(self._apart(a, b, scope) for scope in trips)

    def _apart(self, a: Term, b: Term, scope: Scope) -> bool:
        ours, theirs = (self._names.get(each, {}).get(scope) for each in (a, b))
        if not (ours and theirs and ours.isdisjoint(theirs)):
            return False
        if any(frozenset(pair) in self._confused for pair in product(ours, theirs)):
            return False
        self._parted[a, scope] |= theirs
        self._parted[b, scope] |= ours
        return True
