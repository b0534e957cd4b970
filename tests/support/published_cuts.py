"""Two published ways to enumerate convex cuts, kept plain so that their convexity checks can be compared.

Both grow a group by one node at a time, always a node earlier than all of the group, and give up a group that
is not convex. Atasu, Pozzi and Ienne (2003) check every such node. Trouvé and Murakami (2012) check only the
group's inputs: any other node keeps it convex exactly if it has no path to the group, which its closure
tells.

Growing this way never turns an output back into an inner node, so groups with too many outputs may be
dropped. Atasu does that and Trouvé does not; `prune_outputs` sets it for either, so that like is compared
with like.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ppca.colouring.bitsets import bitset, members
from ppca.tools.suggest.cuts import UNLIMITED, Cut, Dag, Limits, Statistics


@dataclass(frozen=True, slots=True)
class _Group:
    nodes: int
    earliest: int
    inputs: int = 0
    outputs: int = 0  # a count


class _Graph:
    """A graph as bitsets, which counts the convexity checks made on it."""

    def __init__(self, dag: Dag) -> None:
        successors = dag.successors()
        self.sources = [bitset(sources) for sources in dag.predecessors]
        self.readers = [bitset(readers) for readers in successors]
        self.allowed = bitset(node for node in range(len(successors)) if node not in dag.forbidden)
        self.closures = [0] * len(successors)
        for node in reversed(range(len(successors))):
            for reader in successors[node]:
                self.closures[node] |= self.closures[reader] | 1 << reader
        self.checks = 0

    def earlier(self, group: _Group) -> int:
        return self.allowed & (1 << group.earliest) - 1

    def stays_convex(self, group: _Group, node: int) -> bool:
        self.checks += 1
        outside = self.readers[node] & ~group.nodes
        return not any(self.closures[reader] & group.nodes for reader in members(outside))

    def grown(self, group: _Group, node: int) -> _Group:
        inputs = group.inputs & ~(1 << node) | self.sources[node]
        outputs = group.outputs + bool(self.readers[node] & ~group.nodes)
        return _Group(group.nodes | 1 << node, node, inputs, outputs)


def atasu(
    dag: Dag, limits: Limits, effort: int = UNLIMITED, prune_outputs: bool = True
) -> tuple[list[Cut], Statistics]:
    """The cuts within the limits. `effort` is the most groups to visit."""
    return _grow(_Graph(dag), _check_every_node, limits, effort, prune_outputs)


def trouve(
    dag: Dag, limits: Limits, effort: int = UNLIMITED, prune_outputs: bool = False
) -> tuple[list[Cut], Statistics]:
    """The same cuts as `atasu`, by Algorithm 1 of Trouvé and Murakami."""
    return _grow(_Graph(dag), _check_only_inputs, limits, effort, prune_outputs)


def _check_every_node(graph: _Graph, group: _Group, candidates: int) -> Iterator[int]:
    return (node for node in members(candidates) if graph.stays_convex(group, node))


def _check_only_inputs(graph: _Graph, group: _Group, candidates: int) -> Iterator[int]:
    yield from _check_every_node(graph, group, candidates & group.inputs)
    yield from (node for node in members(candidates & ~group.inputs) if not graph.closures[node] & group.nodes)


def _grow(
    graph: _Graph,
    convex_additions: Callable[[_Graph, _Group, int], Iterator[int]],
    limits: Limits,
    effort: int,
    prune_outputs: bool,
) -> tuple[list[Cut], Statistics]:
    empty = _Group(0, len(graph.sources))
    pending = [graph.grown(empty, node) for node in members(graph.allowed)]
    cuts = []
    while pending and effort > 0:
        effort -= 1
        group = pending.pop()
        if group.inputs.bit_count() <= limits.inputs and group.outputs <= limits.outputs:
            cuts.append(tuple(members(group.nodes)))
        candidates = graph.earlier(group)
        if prune_outputs and group.outputs >= limits.outputs:
            candidates = bitset(node for node in members(candidates) if not graph.readers[node] & ~group.nodes)
        pending += [graph.grown(group, node) for node in convex_additions(graph, group, candidates)]
    return cuts, Statistics(len(cuts), graph.checks, complete=not pending)
