"""Smallest-last colouring (Matula and Beck, 1983), with domains and relations inside the colouring.

Vertices leave the graph least pressed first, pressure being degree less open colours, and are coloured in
reverse. Pre-allocated vertices come before all others, and a vertex brings its relatives with it. Each takes
its first open colour that leaves every other vertex one. Nothing is undone, so a failure proves nothing: see
`exact`.
"""

from collections.abc import Iterator, Mapping, Sequence

from ppca.colouring.bitsets import removals
from ppca.colouring.partial import Partial, start
from ppca.colouring.problem import Problem
from ppca.colouring.sharing import Preferences, share_colours


def colour(problem: Problem, preferences: Preferences = ()) -> list[int] | None:
    """Each vertex's colour, or None if the heuristic finds no colouring. Preferences are never the reason."""
    return complete(*start(problem), preferences)


def complete(root: Partial, forced: Mapping[int, int], preferences: Preferences = ()) -> list[int] | None:
    """As `colour`, from the result of `partial.start`."""
    room = root.by_vertex(int.bit_count)
    order = list(removals(root.constraints.rows, root.uncoloured, room))[::-1]
    colouring = _colour_in_order(root, forced, order, preferences)
    if colouring is None and any(preferences):
        colouring = _colour_in_order(root, forced, order, ())
    return colouring and share_colours(root.constraints, colouring, preferences)


def _colour_in_order(
    partial: Partial, forced: Mapping[int, int], order: Sequence[int], preferences: Preferences
) -> list[int] | None:
    colours = dict(forced)
    for leader in order:
        if leader in colours:
            continue
        group = [vertex for vertex in partial.constraints.group(leader) if vertex not in colours]
        wishes = {vertex: list(_wishes(vertex, colours, preferences)) for vertex in group}
        # The first of a group to be placed decides for the rest, so let it be one that cares.
        for vertex in sorted(group, key=lambda member: not wishes[member]):
            placed = _place(partial, vertex, [*wishes[vertex], *partial.constraints.domains[vertex]])
            if placed is None:
                return None
            partial, colours[vertex] = placed
    return [colours[vertex] for vertex in range(len(colours))]


def _wishes(vertex: int, colours: Mapping[int, int], preferences: Preferences) -> Iterator[int]:
    """The colours of a vertex's partners, then those that its uncoloured partners will wish for."""
    partners = preferences[vertex] if preferences else ()
    yield from (colours[partner] for partner in partners if partner in colours)
    for partner in partners:
        if partner not in colours:
            yield from (colours[further] for further in preferences[partner] if further in colours)


def _place(partial: Partial, vertex: int, candidates: Sequence[int]) -> tuple[Partial, int] | None:
    bit = 1 << vertex
    for candidate in candidates:
        if partial.open[candidate] & bit:
            trial = partial.copy()
            trial.assign(vertex, candidate)
            if not trial.stranded():
                return trial, candidate
    return None
