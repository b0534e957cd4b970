"""Register allocation as a graph to colour, with nothing of any machine left in it."""

from dataclasses import dataclass

from bitarray import bitarray


@dataclass(frozen=True)
class Relation:
    """Two vertices whose colours go together: companions, the halves of a pair, a tie."""

    first: int
    second: int
    allowed: frozenset[tuple[int, int]]


@dataclass(frozen=True)
class Problem:
    domains: tuple[tuple[int, ...], ...]  # each vertex's colours, best first; one, if it is precoloured
    conflicts: tuple[bitarray, ...]  # the symmetric interference matrix, a row for each vertex
    relations: tuple[Relation, ...] = ()
