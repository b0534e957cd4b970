"""The two lower bounds on a loop's cycles per iteration: its busiest resource, and its slowest recurrence."""

from collections.abc import Sequence
from fractions import Fraction
from typing import NamedTuple

from ppca.modulo.graph import Edge, LoopGraph
from ppca.schedule.bounds import Load, busiest_resource


class Recurrence(NamedTuple):
    cycles: Fraction
    edges: tuple[Edge, ...] = ()


def resource_bound(graph: LoopGraph) -> Load:
    forms = [graph.context.equivalents.of(op, graph.machine.flags) for op in graph.ops]
    return busiest_resource(graph.machine.packing, forms)


def slowest_recurrence(size: int, edges: Sequence[Edge]) -> Recurrence:
    """Raise the interval to that of each cycle that it does not yet allow, until it allows all."""
    slowest = Recurrence(Fraction(0))
    while cycle := _too_slow(size, edges, slowest.cycles):
        distance = sum(edge.distance for edge in cycle)
        if distance <= 0:
            return Recurrence(Fraction(size * 1000), cycle)  # no interval allows it
        slowest = Recurrence(Fraction(sum(edge.latency for edge in cycle), distance), cycle)
    return slowest


def _too_slow(size: int, edges: Sequence[Edge], interval: Fraction) -> tuple[Edge, ...] | None:
    """Bellman and Ford's longest paths, which stop growing unless some cycle is too slow for `interval`."""
    weighted = [(e, e.latency * interval.denominator - e.distance * interval.numerator) for e in sorted(edges)]
    times, arrived_by = [0] * size, dict[int, Edge]()
    while True:
        grown = False
        for edge, weight in weighted:
            if times[edge.source] + weight > times[edge.target]:
                times[edge.target], arrived_by[edge.target], grown = times[edge.source] + weight, edge, True
        if not grown:
            return None
        if cycle := _cycle_among(arrived_by):
            return cycle


def _cycle_among(arrived_by: dict[int, Edge]) -> tuple[Edge, ...] | None:
    walked_from: dict[int, int] = {}
    for start in arrived_by:
        node = start
        while node in arrived_by and node not in walked_from:
            walked_from[node] = start
            node = arrived_by[node].source
        if walked_from.get(node) == start:
            cycle = [arrived_by[node]]
            while cycle[-1].source != node:
                cycle.append(arrived_by[cycle[-1].source])
            return tuple(reversed(cycle))
    return None
