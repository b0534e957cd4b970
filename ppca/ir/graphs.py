"""The ways in which analyses walk a graph: to a fixed point, along its edges, and depth first."""

from collections.abc import Callable, Container, Iterable, Iterator, Mapping, Sequence
from heapq import heappop, heappush
from typing import TypeVar

State = TypeVar("State")
Edges = Sequence[Sequence[int]]


def propagate(
    edges: Edges,
    seeds: Mapping[int, State],
    transfer: Callable[[int, State], State],
    join: Callable[[State, State], State],
    backwards: bool = False,
) -> dict[int, State]:
    """What arrives at each block that `seeds` reach. To run `backwards`, give the predecessors as `edges`."""
    arriving, pending, direction = dict(seeds), set(seeds), -1 if backwards else 1
    while pending:
        # A sweep in the order of the file settles all that has no loop, and the next takes what came round.
        sweep = sorted(direction * index for index in pending)
        while sweep:
            pending.remove(index := direction * (place := heappop(sweep)))
            leaving = transfer(index, arriving[index])
            for following in edges[index]:
                joined = join(arriving[following], leaving) if following in arriving else leaving
                if following not in arriving or (joined is not arriving[following] and joined != arriving[following]):
                    arriving[following] = joined
                    if following not in pending and direction * following > place:
                        heappush(sweep, direction * following)
                    pending.add(following)
    return arriving


def transposed(edges: Edges) -> list[list[int]]:
    found: list[list[int]] = [[] for _ in edges]
    for node, targets in enumerate(edges):
        for target in targets:
            found[target].append(node)
    return found


def undirected(edges: Edges) -> list[list[int]]:
    return [[*after, *before] for after, before in zip(edges, transposed(edges), strict=True)]


def reachable(edges: Edges, starts: Iterable[int], fence: Container[int] = ()) -> set[int]:
    """`starts`, and the blocks that they reach without entering the `fence`."""
    pending = list(starts)
    found = set(pending)
    while pending:
        for following in edges[pending.pop()]:
            if following not in found and following not in fence:
                found.add(following)
                pending.append(following)
    return found


def post_order(edges: Edges, roots: Iterable[int]) -> Iterator[int]:
    """Everything that `roots` reach, each after what it leads to, cycles aside."""
    seen: set[int] = set()
    for root in (root for root in roots if root not in seen):
        seen.add(root)
        path = [(root, iter(edges[root]))]
        while path:
            following = next((each for each in path[-1][1] if each not in seen), None)
            if following is None:
                yield path.pop()[0]
            else:
                seen.add(following)
                path.append((following, iter(edges[following])))
