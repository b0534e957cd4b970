"""Recolour so that more copies have one colour at both ends, without bringing in a new colour.

A vertex that is to take its partner's colour drives out the neighbours that hold it, which take its own, and
so on: a Kempe chain, here extended along relations. A chain is swapped if that is valid and joins more copies
than it parts.
"""

from collections.abc import Sequence

from ppca.colouring.bitsets import members
from ppca.colouring.partial import Constraints
from ppca.colouring.symmetry import guess_exchange

Preferences = Sequence[Sequence[int]]  # for each vertex, those whose colour it would like to share

_LONGEST_CHAIN = 32  # longer ones nearly always reach a precoloured vertex or part more than they join


def share_colours(constraints: Constraints, colouring: Sequence[int], preferences: Preferences) -> list[int]:
    colours = list(colouring)
    if not any(preferences):
        return colours
    copies = [(vertex, partner) for vertex, partners in enumerate(preferences) for partner in partners]
    copies_at: list[list[tuple[int, int]]] = [[] for _ in colours]
    for copy in copies:
        for end in copy:
            copies_at[end].append(copy)
    holders = [0] * (max(colours) + 1)
    for vertex, colour in enumerate(colours):
        holders[colour] |= 1 << vertex
    for vertex, partner in dict.fromkeys(ends for a, b in copies for ends in ((a, b), (b, a))):
        if colours[vertex] == colours[partner]:
            continue
        moves = _chain(constraints, colours, holders, vertex, colours[partner])
        touched = {copy for moved in moves for copy in copies_at[moved]}
        after = sum(moves.get(a, colours[a]) == moves.get(b, colours[b]) for a, b in touched)
        if after > sum(colours[a] == colours[b] for a, b in touched):
            for moved, colour in moves.items():
                holders[colours[moved]] ^= 1 << moved
                holders[colour] |= 1 << moved
                colours[moved] = colour
    return colours


def _chain(constraints: Constraints, colours: list[int], holders: list[int], first: int, wanted: int) -> dict[int, int]:
    """The new colours of all that must move for `first` to take `wanted`; none if that cannot be."""
    tables = [link.forward for link in constraints.links.get(first, ())]
    exchange = guess_exchange(colours[first], wanted, tables)
    if not all(colour < len(holders) and holders[colour] for colour in exchange):
        return {}
    moves, chain = {first: wanted}, [first]
    for vertex in chain:
        colour = moves[vertex]
        if colour not in constraints.domains[vertex] or len(chain) > _LONGEST_CHAIN:
            return {}
        displaced = list(members(constraints.rows[vertex] & holders[colour]))
        displaced += _broken_relatives(constraints, colours, moves, vertex)
        for other in displaced:
            if other not in moves and colours[other] in exchange:
                moves[other] = exchange[colours[other]]
                chain.append(other)
    return {} if any(_broken_relatives(constraints, colours, moves, vertex) for vertex in chain) else moves


def _broken_relatives(constraints: Constraints, colours: list[int], moves: dict[int, int], vertex: int) -> list[int]:
    return [
        link.other
        for link in constraints.links.get(vertex, ())
        if moves.get(link.other, colours[link.other]) not in link.forward.get(moves[vertex], ())
    ]
