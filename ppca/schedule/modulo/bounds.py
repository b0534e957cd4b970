"""The two lower bounds on a loop's cycles per iteration: its busiest resource, and its slowest recurrence."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import cache, lru_cache
from itertools import product
from math import ceil
from typing import NamedTuple

from isa.bypassing import loaded_units
from isa.forms import Op
from ppca.analysis.dependences import Edge
from ppca.schedule.bounds import Load, busiest_resource, never_together
from ppca.schedule.modulo.graph import LoopGraph
from ppca.schedule.modulo.lifetimes import flag_use


class Recurrence(NamedTuple):
    cycles: Fraction
    edges: tuple[Edge, ...] = ()


def resource_bound(graph: LoopGraph) -> Load:
    forms = every_form(graph)
    busiest, flags = busiest_resource(graph.machine.packing, forms), _flag_load(graph, forms)
    return flags if flags.uses * busiest.capacity > busiest.uses else busiest


def _flag_load(graph: LoopGraph, forms: Sequence[Sequence[Op]]) -> Load:
    """A flag holds one value at a time. Each takes a packet, and another if its readers can join no test of it."""

    @cache
    def apart(first: int, second: int) -> bool:
        return never_together(graph.machine.packing, forms[first], forms[second])

    kinds = [[op.form.signature for op in each] for each in forms]
    alike, ranges, uses = list(map(kinds.index, kinds)), flag_use(graph), Counter[str]()
    for flag, _, readers, _ in ranges:
        writers = {alike[each.writer] for each in ranges if each.kind == flag and each.writer is not None}
        uses[flag] += 1 + all(apart(alike[reader], writer) for reader, _ in readers for writer in writers)
    return Load(max(uses.values(), default=0), 1, "the flags, which hold one test at a time")


def every_form(graph: LoopGraph) -> list[Sequence[Op]]:
    """For each operation, whatever it may do to the flags."""
    forms = [graph.context.equivalents.of(op, graph.machine.flags) for op in graph.ops]

    def is_possible(node: int, op: Op) -> bool:
        """A transient value needs all its readers in its packet."""
        values = (graph.values.written[node][unit] for unit in loaded_units(op) if op.is_chosen_transient)
        readers = {use.node for value in values for use in value.family.reads[value.version]}
        return not readers or not all(
            graph.machine.packing.form_fault([op, *each]) for each in product(*(forms[n] for n in readers))
        )

    return [[op for op in each if is_possible(node, op)] for node, each in enumerate(forms)]


def shortest_interval(graph: LoopGraph, edges: Sequence[Edge]) -> int:
    """Both bounds at once. An operation that can join none of a recurrence's needs a row that the chain leaves idle."""
    recurrence = slowest_recurrence(len(graph.ops), edges)
    least = max(1, resource_bound(graph).packets, ceil(recurrence.cycles))
    laps = sum(edge.distance for edge in recurrence.edges)
    if laps <= 0 or any(edge.latency < 0 for edge in recurrence.edges):
        return least
    forms, chain = every_form(graph), {edge.source for edge in recurrence.edges}
    others = (each for node, each in enumerate(forms) if node not in chain and not each[0].form.settings.suffix)
    shut_out = any(all(never_together(graph.machine.packing, each, forms[node]) for node in chain) for each in others)
    busy_rows = Fraction(sum(edge.latency > 0 for edge in recurrence.edges), laps)
    return max(least, ceil(busy_rows) + shut_out)


def slowest_recurrence(size: int, edges: Sequence[Edge]) -> Recurrence:
    """Raise the interval to that of each cycle that it does not yet allow, until it allows all."""
    return _slowest_recurrence(size, tuple(sorted(edges)))


@lru_cache(maxsize=32)
def _slowest_recurrence(size: int, edges: tuple[Edge, ...]) -> Recurrence:
    slowest = Recurrence(Fraction(0))
    while cycle := _too_slow(size, edges, *slowest.cycles.as_integer_ratio()):
        distance = sum(edge.distance for edge in cycle)
        if distance <= 0:
            return Recurrence(Fraction(size * 1000), cycle)  # no interval allows it
        slowest = Recurrence(Fraction(sum(edge.latency for edge in cycle), distance), cycle)
    return slowest


def _too_slow(size: int, edges: Sequence[Edge], cycles: int, trips: int) -> tuple[Edge, ...] | None:
    """Bellman and Ford's longest paths, which stop growing unless some cycle takes over `cycles` for `trips`."""
    weighted = [(e.source, e.target, e.latency * trips - e.distance * cycles, e) for e in edges]
    times, arrived_by = [0] * size, dict[int, Edge]()
    while True:
        grown = False
        for source, target, weight, edge in weighted:
            if times[source] + weight > times[target]:
                times[target], arrived_by[target], grown = times[source] + weight, edge, True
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
