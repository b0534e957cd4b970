"""Sets of unsigned numbers, as the ascending points at which membership changes.

`(3, 5, 9)` is 3, 4 and everything from 9 up. `()` is empty and `(0,)` is full, whatever the width.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator

Ranges = tuple[int, ...]
EMPTY: Ranges = ()
FULL: Ranges = (0,)


def contains(ranges: Ranges, value: int) -> bool:
    return bisect_right(ranges, value) % 2 == 1


def complement(ranges: Ranges) -> Ranges:
    return ranges[1:] if ranges[:1] == FULL else (0, *ranges)


def sampled(points: set[int], holds: Callable[[int], bool], width: int) -> Ranges:
    """The set on which `holds`, given that it changes only at `points`."""
    found: list[int] = []
    for point in sorted({0, *points}):
        if 0 <= point < 1 << width and holds(point) != len(found) % 2:
            found.append(point)
    return tuple(found)


def combine(a: Ranges, b: Ranges, operator: Callable[[bool, bool], bool], width: int) -> Ranges:
    return sampled({*a, *b}, lambda value: operator(contains(a, value), contains(b, value)), width)


def before_adding(ranges: Ranges, addend: int, width: int) -> Ranges:
    """The x for which x + addend is in the set."""
    size = 1 << width
    points = {(point - addend) % size for point in (0, *ranges)}
    return sampled(points, lambda value: contains(ranges, (value + addend) % size), width)


def negated(ranges: Ranges, width: int) -> Ranges:
    size = 1 << width
    points = {(1 - point) % size for point in (0, *ranges)}
    return sampled(points, lambda value: contains(ranges, -value % size), width)


def interval(low: int, count: int, width: int) -> Ranges:
    """`count` numbers from `low` upwards, wrapping round."""
    size = 1 << width
    return sampled({low % size, (low + count) % size}, lambda value: (value - low) % size < count, width)


def spans(ranges: Ranges, width: int) -> Iterator[range]:
    return map(range, ranges[::2], (*ranges[1::2], 1 << width))


def only_member(ranges: Ranges, width: int) -> int | None:
    first = next(spans(ranges, width), range(0))
    return first.start if len(ranges) <= 2 and first.stop - first.start == 1 else None
