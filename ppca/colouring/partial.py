"""A colouring under way, shared by the heuristic and the exact search.

For each colour it keeps the set of vertices that may still take it. Colouring a vertex closes that colour to
its neighbours, and relations are kept arc consistent: a colour is closed as soon as a related vertex has
nothing left to go with it. A dead end raises nothing; it shows as a vertex with no open colour. A palette is a
bitset of the colours open to a vertex.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, reduce
from operator import or_

from ppca.colouring.bitsets import Rows, SlicedCounts, as_bitset, members
from ppca.colouring.problem import Problem

Pairs = frozenset[tuple[int, int]]
Partners = Mapping[int, tuple[int, ...]]


@dataclass(frozen=True, slots=True)
class Link:
    """A relation as seen from one of its ends."""

    other: int
    forward: Partners  # for a colour here, the colours that go with it there
    backward: Partners


@dataclass(frozen=True, slots=True)
class Constraints:
    domains: tuple[tuple[int, ...], ...]
    rows: Rows  # only conflicts that can matter: those whose ends have a colour in common
    pairs: Mapping[tuple[int, int], Pairs]  # at most one relation for two vertices, the lower first
    links: Mapping[int, list[Link]]
    related: int  # the vertices that have links

    def group(self, vertex: int) -> list[int]:
        """The vertex and all that relations join it to, nearest first."""
        found, seen = [vertex], {vertex}
        for member in found:
            for link in self.links.get(member, ()):
                if link.other not in seen:
                    seen.add(link.other)
                    found.append(link.other)
        return found


@dataclass(slots=True)
class PartialColouring:
    constraints: Constraints
    open: list[int]  # for each colour, the vertices that may take it; stale for a coloured vertex without relations
    uncoloured: int

    def copy(self) -> "PartialColouring":
        return PartialColouring(self.constraints, self.open.copy(), self.uncoloured)

    def options(self, vertex: int) -> list[int]:
        """The colours still open to a vertex, best first."""
        bit = 1 << vertex
        return [colour for colour in self.constraints.domains[vertex] if self.open[colour] & bit]

    def palettes(self) -> dict[int, int]:
        """The uncoloured vertices, grouped by their set of open colours."""
        groups = {0: self.uncoloured}
        for colour, takers in enumerate(self.open):
            halves = (
                half
                for palette, vertices in groups.items()
                for half in ((palette | 1 << colour, vertices & takers), (palette, vertices & ~takers))
            )
            groups = {palette: vertices for palette, vertices in halves if vertices}
        return groups

    def by_vertex(self, measure: Callable[[int], int]) -> list[int]:
        """A measure of each vertex's set of open colours; 0 for those already coloured."""
        measures = [0] * len(self.constraints.rows)
        for palette, vertices in self.palettes().items():
            value = measure(palette)
            for vertex in members(vertices):
                measures[vertex] = value
        return measures

    def fewest_options(self) -> int:
        """The uncoloured vertices with the fewest open colours."""
        counts = SlicedCounts([0] * len(self.open).bit_length())
        for takers in self.open:
            counts.increment(takers)
        return counts.least(self.uncoloured)

    def stranded(self) -> int:
        """The uncoloured vertices with no colour left."""
        return self.uncoloured & ~reduce(or_, self.open, 0)

    def assign(self, vertex: int, colour: int) -> None:
        self.uncoloured ^= 1 << vertex
        if vertex in self.constraints.links:
            for other in self.options(vertex):
                if other != colour:
                    self.close(other, 1 << vertex)
        self.close(colour, self.constraints.rows[vertex])

    def close(self, colour: int, vertices: int) -> None:
        """Take a colour from these vertices, and propagate that along their relations."""
        vertices &= self.open[colour]
        self.open[colour] ^= vertices
        if related := vertices & self.constraints.related:
            self._follow_relations([(vertex, colour) for vertex in members(related)])

    def _follow_relations(self, closed: list[tuple[int, int]]) -> None:
        open_to = self.open
        for vertex, colour in closed:
            here = 1 << vertex
            for link in self.constraints.links[vertex]:
                there = 1 << link.other
                for partner in link.forward.get(colour, ()):
                    if open_to[partner] & there and not any(open_to[own] & here for own in link.backward[partner]):
                        open_to[partner] ^= there
                        closed.append((link.other, partner))


def start(problem: Problem) -> tuple[PartialColouring, dict[int, int]]:
    """The state from which every colouring grows, and the colours of the vertices that never had a choice."""
    constraints = _constraints(problem)
    everyone = (1 << len(problem.domains)) - 1
    partial = PartialColouring(constraints, _open_sets(constraints), everyone)
    for vertex, links in constraints.links.items():
        for link in links:
            for colour in partial.options(vertex):
                if not any(partial.open[partner] >> link.other & 1 for partner in link.forward.get(colour, ())):
                    partial.close(colour, 1 << vertex)
    forced = {}
    while single := _single_option(partial):
        for vertex in members(single):
            for colour in partial.options(vertex):
                partial.assign(vertex, colour)
                forced[vertex] = colour
    return partial, forced


def _single_option(partial: PartialColouring) -> int:
    once = twice = 0
    for vertices in partial.open:
        twice |= once & vertices
        once |= vertices
    return once & ~twice & partial.uncoloured


def _constraints(problem: Problem) -> Constraints:
    sharing = _sharing_a_colour(problem.domains)
    rows = [
        as_bitset(row) & sharing[domain] & ~(1 << vertex)
        for vertex, (row, domain) in enumerate(zip(problem.conflicts, problem.domains, strict=True))
    ]
    domains, pairs = _merge_relations(problem, rows)
    tables = cache(partner_tables)  # thousands of relations share a few sets of pairs
    links: dict[int, list[Link]] = {}
    for (first, second), allowed in pairs.items():
        forward, backward = tables(allowed)
        links.setdefault(first, []).append(Link(second, forward, backward))
        links.setdefault(second, []).append(Link(first, backward, forward))
    return Constraints(domains, rows, pairs, links, sum(1 << vertex for vertex in links))


def _merge_relations(problem: Problem, rows: Rows) -> tuple[tuple[tuple[int, ...], ...], dict[tuple[int, int], Pairs]]:
    """Fold two vertices' relations into one, and a vertex's relation to itself into its domain."""
    domains = list(problem.domains)
    pairs: dict[tuple[int, int], Pairs] = {}
    oriented = cache(_oriented)
    for relation in problem.relations:
        first, second = sorted((relation.first, relation.second))
        allowed = oriented(relation.allowed, first != relation.first, bool(rows[first] >> second & 1))
        if first == second:
            domains[first] = tuple(colour for colour in domains[first] if (colour, colour) in allowed)
        else:
            pairs[first, second] = pairs[first, second] & allowed if (first, second) in pairs else allowed
    return tuple(domains), pairs


def _oriented(allowed: Pairs, reverse: bool, conflicting: bool) -> Pairs:
    return frozenset((b, a) if reverse else (a, b) for a, b in allowed if a != b or not conflicting)


def partner_tables(allowed: Pairs) -> tuple[Partners, Partners]:
    forward: dict[int, tuple[int, ...]] = {}
    backward: dict[int, tuple[int, ...]] = {}
    for first, second in sorted(allowed):
        forward[first] = (*forward.get(first, ()), second)
        backward[second] = (*backward.get(second, ()), first)
    return forward, backward


def _by_domain(domains: Iterable[tuple[int, ...]]) -> dict[tuple[int, ...], int]:
    holders: dict[tuple[int, ...], int] = {}
    for vertex, domain in enumerate(domains):
        holders[domain] = holders.get(domain, 0) | 1 << vertex
    return holders


def _by_colour(holders: Mapping[tuple[int, ...], int]) -> dict[int, int]:
    takers: dict[int, int] = {}
    for domain, vertices in holders.items():
        for colour in domain:
            takers[colour] = takers.get(colour, 0) | vertices
    return takers


def _sharing_a_colour(domains: Iterable[tuple[int, ...]]) -> dict[tuple[int, ...], int]:
    """For each domain, the vertices that could take one of its colours."""
    holders = _by_domain(domains)
    takers = _by_colour(holders)
    return {domain: reduce(or_, (takers[colour] for colour in domain), 0) for domain in holders}


def _open_sets(constraints: Constraints) -> list[int]:
    takers = _by_colour(_by_domain(constraints.domains))
    named = [colour for allowed in set(constraints.pairs.values()) for pair in allowed for colour in pair]
    return [takers.get(colour, 0) for colour in range(max([*takers, *named], default=-1) + 1)]
