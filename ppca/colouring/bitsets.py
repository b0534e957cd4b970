"""Sets of vertices as Python integers, and counters that work on a whole set at once.

A graph is a list of rows: row v is the set of v's neighbours. Updating the degrees of all of a vertex's
neighbours, or finding the least degree, then costs a few integer operations however dense the graph is.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

from bitarray import bitarray

Rows = Sequence[int]


def bitset(items: Iterable[int]) -> int:
    bits = 0
    for item in items:
        bits |= 1 << item
    return bits


def as_bitset(bits: bitarray) -> int:
    return int.from_bytes(bitarray(bits, endian="little").tobytes(), "little")


def lowest(bits: int) -> int:
    return (bits & -bits).bit_length() - 1


def members(bits: int) -> Iterator[int]:
    while bits:
        bit = bits & -bits
        yield bit.bit_length() - 1
        bits ^= bit


def merge_overlapping(sets: Iterable[int]) -> list[int]:
    """The unions of sets that overlap."""
    classes: list[int] = []
    for items in filter(None, sets):
        merged = reduce(or_, (other for other in classes if other & items), items)
        classes = [other for other in classes if not other & items] + [merged]
    return classes


@dataclass(slots=True)
class SlicedCounts:
    """A count for each vertex, sliced by bit: plane i is the set of vertices whose count has bit i."""

    planes: list[int]

    @staticmethod
    def of(counts: Sequence[int]) -> "SlicedCounts":
        holders: dict[int, int] = {}
        for vertex, count in enumerate(counts):
            holders[count] = holders.get(count, 0) | 1 << vertex
        planes = [0] * max(counts, default=0).bit_length()
        for count, vertices in holders.items():
            for plane in members(count):
                planes[plane] |= vertices
        return SlicedCounts(planes)

    def increment(self, vertices: int) -> None:
        """The caller provides planes enough."""
        planes, index = self.planes, 0
        while vertices:
            planes[index], vertices = planes[index] ^ vertices, planes[index] & vertices
            index += 1

    def decrement(self, vertices: int) -> None:
        planes, index = self.planes, 0
        while vertices:
            planes[index] ^= vertices
            vertices &= planes[index]
            index += 1

    def least(self, among: int) -> int:
        for plane in reversed(self.planes):
            among = among & ~plane or among
        return among

    def greatest(self, among: int) -> int:
        for plane in reversed(self.planes):
            among = among & plane or among
        return among


def degeneracy_order(rows: Rows, among: int, room: Sequence[int] = ()) -> Iterator[int]:
    """Take a graph apart, least remaining degree first, with ties to the lowest index.

    Where vertices differ in how many neighbours they can bear, `room` gives that number, and it offsets the
    degree.
    """
    room = room or [0] * len(rows)
    most = max(room, default=0)
    degrees = SlicedCounts.of([(row & among).bit_count() + most - own for row, own in zip(rows, room, strict=True)])
    while among:
        vertex = lowest(degrees.least(among))
        yield vertex
        among ^= 1 << vertex
        degrees.decrement(rows[vertex] & among)
