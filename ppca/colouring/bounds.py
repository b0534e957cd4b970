"""What cliques prove about a problem with domains: that it has no colouring, or needs so many colours."""

from functools import reduce
from operator import or_

from ppca.colouring.bitsets import members, merge_overlapping
from ppca.colouring.cliques import clique_bound
from ppca.colouring.effort import Effort
from ppca.colouring.partial import PartialColouring


def has_uncolourable_clique(partial: PartialColouring, effort: Effort) -> bool:
    """Whether some clique is confined to fewer colours than it has vertices: the usual shortage."""
    palettes = partial.palettes()
    for colours in dict.fromkeys([*merge_overlapping(palettes), *palettes]):
        confined, room = _confined(palettes, colours), colours.bit_count()
        if confined.bit_count() > room:
            if clique_bound(partial.constraints.rows, confined, room + 1, effort, known=room) > room:
                return True
            if not effort.spend(confined.bit_count() // 4):
                break
    return False


def colours_needed(part: PartialColouring, priced: int, paid: int, known: int, effort: Effort) -> int:
    """A lower bound on the `priced` colours needed, where `paid` are in use anyway. `known` are one colouring's."""
    palettes = part.palettes()
    bound = 0
    for colours in merge_overlapping(palette for palette in palettes if not palette & ~(priced | paid)):
        confined, free = _confined(palettes, colours), colours & paid
        rows = _exclusions(part, palettes, free)
        among = confined | (1 << len(rows)) - (1 << len(part.constraints.rows))
        enough = (known & colours | free).bit_count()
        bound += clique_bound(rows, among, enough, effort) - free.bit_count()
    return bound


def _exclusions(part: PartialColouring, palettes: dict[int, int], paid: int) -> list[int]:
    """The graph of vertices that cannot share a colour, because they conflict or have none in common.

    It has a further vertex for each colour that is in use already, so that a clique counts those too.
    """
    rows, takers, palettes = list(part.constraints.rows), part.open.copy(), dict(palettes)
    for colour in members(paid):
        holder = 1 << len(rows)
        takers[colour] |= holder
        palettes[1 << colour] = palettes.get(1 << colour, 0) | holder
        rows.append(0)
    everyone = reduce(or_, palettes.values())
    for palette, vertices in palettes.items():
        if disjoint := everyone & ~reduce(or_, (takers[colour] for colour in members(palette))):
            for vertex in members(vertices):
                rows[vertex] |= disjoint
    return rows


def _confined(palettes: dict[int, int], colours: int) -> int:
    """The vertices that can take only these colours."""
    return sum(vertices for palette, vertices in palettes.items() if not palette & ~colours)
