"""Smallest-last colouring (Matula and Beck, 1983), with domains and relations inside the colouring.

Vertices leave the graph in order of degree minus open colours, and are coloured in reverse.
Precoloured vertices come before all others, and vertices that relations join are coloured together. Each takes
its first open colour that leaves every other vertex one. Nothing is undone, so a failure proves nothing: see
`exact`.
"""

from collections.abc import Iterator, Mapping, Sequence

from ppca.colouring.bitsets import degeneracy_order
from ppca.colouring.partial import PartialColouring
from ppca.colouring.sharing import Preferences, share_colours


def complete(root: PartialColouring, forced: Mapping[int, int], preferences: Preferences = ()) -> list[int] | None:
    """Colour what `partial.start` left, or give None. Preferences are dropped rather than fail."""
    room = root.by_vertex(int.bit_count)
    order = list(degeneracy_order(root.constraints.rows, root.uncoloured, room))[::-1]
    colouring = _colour_in_order(root, forced, order, preferences)
    if colouring is None and any(preferences):
        colouring = _colour_in_order(root, forced, order, ())
    return colouring and share_colours(root.constraints, colouring, preferences)


def _colour_in_order(
    partial: PartialColouring, forced: Mapping[int, int], order: Sequence[int], preferences: Preferences
) -> list[int] | None:
    colours = dict(forced)
    for leader in order:
        if leader in colours:
            continue
        group = [vertex for vertex in partial.constraints.group(leader) if vertex not in colours]
        hints = {vertex: list(_hints(vertex, colours, preferences)) for vertex in group}
        # The first of a group to be placed decides for the rest, so let it be one that has a hint.
        for vertex in sorted(group, key=lambda member: not hints[member]):
            placed = _place(partial, vertex, [*hints[vertex], *partial.constraints.domains[vertex]])
            if placed is None:
                return None
            partial, colours[vertex] = placed
    return [colours[vertex] for vertex in range(len(colours))]


def _hints(vertex: int, colours: Mapping[int, int], preferences: Preferences) -> Iterator[int]:
    """The colours of a vertex's partners, then those of its uncoloured partners' partners."""
    partners = preferences[vertex] if preferences else ()
    yield from (colours[partner] for partner in partners if partner in colours)
    for partner in partners:
        if partner not in colours:
            yield from (colours[further] for further in preferences[partner] if further in colours)


def _place(partial: PartialColouring, vertex: int, candidates: Sequence[int]) -> tuple[PartialColouring, int] | None:
    bit = 1 << vertex
    for candidate in candidates:
        if partial.open[candidate] & bit:
            trial = partial.copy()
            trial.assign(vertex, candidate)
            if not trial.stranded():
                return trial, candidate
    return None
