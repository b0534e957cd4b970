"""Cliques, which bound from below the number of colours that a graph needs.

Kim and Short colour the complement by largest-last and take the largest colour class. That is quick and
nearly always tight; where it is not, branch and bound looks for a larger clique.
"""

from collections.abc import Iterator, Sequence

from ppca.colouring.bitsets import Rows, SlicedCounts, degeneracy_order, lowest, members
from ppca.colouring.effort import Effort

_VERTICES_A_STEP = 32  # sorting these into independent sets takes about as long as a step of enumeration


def complement_classes(rows: Rows, removed: Sequence[int]) -> Iterator[int]:
    """Colour the complement first-fit, last removed first, and yield each class: a clique of the graph."""
    positions, left = [0] * len(rows), 0
    for position, vertex in enumerate(removed):
        positions[vertex] = position
        left |= 1 << vertex
    order = SlicedCounts.of(positions)
    while left:
        clique, candidates = 0, left
        while candidates:
            vertex = lowest(order.greatest(candidates))
            clique |= 1 << vertex
            candidates &= rows[vertex]
        yield clique
        left ^= clique


def clique_bound(rows: Rows, among: int, enough: int, effort: Effort, known: int = 0) -> int:
    """The size of the largest clique found, or `known` if that is more. Stops at `enough`."""
    # The largest degree in the complement is the least in the graph, so this order is largest-last there.
    removed = list(degeneracy_order(rows, among))
    best = known
    for clique in complement_classes(rows, removed):
        best = max(best, clique.bit_count())
        if best >= enough:
            return best
    later = 0
    for vertex in reversed(removed):
        best = _grow(rows, rows[vertex] & later, best, effort)
        if best >= enough:
            break
        later |= 1 << vertex
    return best


def _grow(rows: Rows, neighbours: int, best: int, effort: Effort) -> int:
    """The largest clique of one vertex and some of its neighbours, if it beats `best`."""
    stack = [(1, neighbours)]
    while stack:
        size, candidates = stack.pop()
        best = max(best, size)
        if size + candidates.bit_count() <= best:
            continue
        if not effort.spend(1 + candidates.bit_count() // _VERTICES_A_STEP):
            break
        # A clique has at most one vertex of each independent set, so a better one has one of the rest.
        rest = _without_independent_sets(rows, candidates, best - size)
        candidates ^= rest
        for vertex in members(rest):
            stack.append((size + 1, candidates & rows[vertex]))
            candidates |= 1 << vertex
    return best


def _without_independent_sets(rows: Rows, vertices: int, count: int) -> int:
    for _ in range(count):
        candidates = vertices
        while candidates:
            vertex = lowest(candidates)
            vertices ^= 1 << vertex
            candidates &= vertices & ~rows[vertex]
    return vertices
