"""The convex cuts of a data-flow graph: the candidates for custom instructions.

A cut is a non-empty set of allowed nodes, connected or not, such that no path leaves it and comes back. Its
inputs are the outside nodes with an edge into it, and its outputs are its nodes with an edge leaving it. So a
value from before the block is a forbidden node, a value needed after it has an edge to one, and an immediate
is no node at all.
"""

from dataclasses import dataclass

Cut = tuple[int, ...]  # in ascending order

UNLIMITED = 2**62


@dataclass(frozen=True)
class Dag:
    predecessors: tuple[tuple[int, ...], ...]  # in topological order: each is lower than its node
    forbidden: frozenset[int] = frozenset()

    def __post_init__(self) -> None:
        if any(not 0 <= source < node for node, sources in enumerate(self.predecessors) for source in sources):
            raise ValueError("the nodes are not numbered in topological order")

    def successors(self) -> list[list[int]]:
        found: list[list[int]] = [[] for _ in self.predecessors]
        for node, sources in enumerate(self.predecessors):
            for source in set(sources):
                found[source].append(node)
        return found

    def ancestors(self) -> list[int]:
        """For each node, the bitset of those with a path to it."""
        closures: list[int] = []
        for sources in self.predecessors:
            closure = 0
            for source in sources:
                closure |= closures[source] | 1 << source
            closures.append(closure)
        return closures


@dataclass(frozen=True)
class Limits:
    inputs: int
    outputs: int


@dataclass(frozen=True)
class Statistics:
    cuts: int
    convexity_checks: int
    complete: bool  # false if the effort ran out, and there may be more cuts
