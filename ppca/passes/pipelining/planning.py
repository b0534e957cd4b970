"""Search for the ways to pipeline a loop, and say which promises the fewest cycles.

The body may be replicated to reach a fractional interval, and the kernel unrolled so that values can live
longer than an interval. Both are powers of two, since the trip count is divided by their product.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from math import ceil

from isa.values import Units
from ppca.analysis.dependences import NO_SEPARATION, Edge, Separation
from ppca.ir.context import Context
from ppca.ir.routine import Bundle
from ppca.passes.pipelining.bodies import replicated, sparing_flags, stepping_once
from ppca.schedule.modulo.bounds import resource_bound, shortest_interval, slowest_recurrence
from ppca.schedule.modulo.forwarding import sparing_units, with_forwarding
from ppca.schedule.modulo.graph import LoopGraph, Style
from ppca.schedule.modulo.scheduling import ModuloSchedule, modulo_schedule

MOST_COPIES = 8  # of the body, in a kernel
MOST_TRIPS = 16  # of the source, in a packed kernel; more would leave short counts to the serial loop
LARGEST_KERNEL = 260  # operations, unless the body alone has more
MOST_INTERVALS = 6  # tried above the bound
MOST_TRIES = 6
ENOUGH = 2  # schedules at one interval
WORK = 700  # operations scheduled, for one interval and unrolling
CYCLES_PER_OPERATION = 0.04  # what code size is worth


@dataclass(frozen=True)
class Plan:
    graph: LoopGraph
    schedule: ModuloSchedule
    replicas: int
    unrolling: int

    @property
    def period(self) -> int:
        """Iterations of the source in one pass of the kernel."""
        return self.replicas * self.unrolling

    @property
    def filling(self) -> int:
        """Iterations of the source that the prologue starts."""
        return self.replicas * (self.schedule.stages - 1)

    @property
    def is_widest(self) -> bool:
        """Would twice the period be beyond the limits?"""
        return 2 * self.period > MOST_COPIES or 2 * self.unrolling * len(self.graph.ops) > LARGEST_KERNEL


@dataclass(frozen=True)
class Demand:
    """What is known of a loop as it stands."""

    packets: Sequence[Bundle]  # without what closes it
    live_out: Units
    locked: Units
    serial_cycles: int
    closing_cycles: int  # that a pass of the kernel pays for its branch
    trips: Sequence[int]  # typical counts
    separation: Separation = NO_SEPARATION
    testing_cycles: int = 0  # for the tests that `separation` needs
    lanes: int = 1


def may_unroll(graph: LoopGraph, unrolling: int) -> bool:
    """Do that many registers, taking turns, hold every value that an iteration hands on?"""
    return all(value.lag < unrolling for value in graph.values.final.values() if not value.family.fixed)


class Planner:
    def __init__(self, demand: Demand, context: Context) -> None:
        self.demand, self.context = demand, context
        self.most_copies = min(MOST_COPIES, max(2, MOST_TRIPS // demand.lanes))
        sparing = sparing_flags(demand.packets, demand.live_out, context)
        self._bodies = [demand.packets, sparing] if sparing else [demand.packets]
        # Why an interval, per iteration of the source, was not reached.
        self.failures: dict[Fraction, str] = {}

    def cycles(self, plan: Plan) -> Fraction:
        """Per iteration of the source, in the kernel."""
        return Fraction(plan.schedule.interval * plan.unrolling + self.demand.closing_cycles, plan.period)

    def cost(self, plan: Plan) -> float:
        """Of a typical run, with the iterations that are left over for the serial loop."""
        schedule, total = plan.schedule, 0.0
        ramps = (schedule.stages - 2) * schedule.interval + max(schedule.times) + 1 if plan.filling else 0
        for trips in self.demand.trips:
            passes, left = divmod(trips - plan.filling, plan.period)
            piped = ramps + passes * plan.period * self.cycles(plan) + left * self.demand.serial_cycles + bool(left)
            total += float(piped) if passes > 0 else trips * self.demand.serial_cycles + 1
        size = len(plan.graph.ops) * (plan.unrolling + schedule.stages - 1)
        return total / len(self.demand.trips) + CYCLES_PER_OPERATION * size + self.demand.testing_cycles

    def plans(self) -> list[Plan]:
        """Those that beat the serial loop, best first."""
        found: list[Plan] = []
        for replicas in (n for n in (1, 2, 4, 8)[: 3 + bool(self.demand.closing_cycles)] if n <= self.most_copies):
            graphs = list(self.graphs(replicas))
            for graph in (
                *graphs,
                *filter(None, (vary(each) for vary in (with_forwarding, sparing_units) for each in graphs)),
            ):
                best = min(map(self.cycles, found), default=Fraction(self.demand.serial_cycles))
                found += self._plans(graph, replicas, best if replicas > 1 else Fraction(self.demand.serial_cycles))
        for plan in found:  # another graph may have failed there
            self.failures.pop(self.cycles(plan), None)
        return sorted(found, key=self.cost)

    def graphs(self, replicas: int) -> Iterator[LoopGraph]:
        demand = self.demand
        # Replicas share a closing branch, so where there is one they are worth more room.
        room = LARGEST_KERNEL if demand.closing_cycles else LARGEST_KERNEL // 2
        if replicas > 1 and replicas * sum(map(len, demand.packets)) > room:
            return
        for body in self._bodies:
            plain, merged = replicated(body, replicas), self._merged(body, replicas)
            # Merged steps tie the replicas together, which costs registers. They must free a row, or a counter's slot.
            pays = replicas > 1 and (demand.closing_cycles or self._floor(merged) < self._floor(plain))
            yield from self._styled(merged if pays else plain)

    def freest_graph(self, replicas: int = 1) -> LoopGraph:
        """The one with the fewest dependences, of which bounds and proofs speak."""
        return self._free(self._merged(self._bodies[-1], replicas))

    def bound(self) -> Fraction:
        graph = self.freest_graph()
        load = resource_bound(graph)
        return max(Fraction(load.uses, load.capacity), slowest_recurrence(len(graph.ops), graph.lasting_edges).cycles)

    def _free(self, packets: Sequence[Bundle]) -> LoopGraph:
        demand = self.demand
        return LoopGraph(self.context, packets, demand.live_out, Style(move_offsets=True), separation=demand.separation)

    def _floor(self, packets: Sequence[Bundle]) -> int:
        graph = self._free(packets)
        return shortest_interval(graph, graph.lasting_edges)

    def _merged(self, body: Sequence[Bundle], replicas: int) -> Sequence[Bundle]:
        return stepping_once(replicated(body, replicas), self.demand.live_out, self.context) if replicas > 1 else body

    def _styled(self, packets: Sequence[Bundle]) -> Iterator[LoopGraph]:
        demand = self.demand
        for move_offsets in (False, True):
            for keep_copies in (False, True):
                style = Style(keep_copies, move_offsets)
                graph = LoopGraph(self.context, packets, demand.live_out, style, demand.locked, demand.separation)
                if move_offsets and not graph.pointers.units:
                    return
                if graph.ops and all(graph.forms):
                    yield graph
                if not graph.values.copies:
                    break

    def _plans(self, graph: LoopGraph, replicas: int, to_beat: Fraction) -> Iterator[Plan]:
        """For each unrolling, its shortest interval. Less unrolling only adds edges, so it starts where more ended."""
        size = len(graph.ops)
        floor = shortest_interval(graph, graph.lasting_edges)
        for unrolling in (4, 2, 1):
            too_large = unrolling > 1 and (replicas * unrolling > self.most_copies or unrolling * size > LARGEST_KERNEL)
            longest = ceil((to_beat * replicas * unrolling - self.demand.closing_cycles) / unrolling) - 1
            if too_large or floor > longest or not may_unroll(graph, unrolling):
                continue
            edges = graph.edges(unrolling)
            least = max(floor, ceil(slowest_recurrence(size, edges).cycles))
            for interval in range(floor, min(least, longest + 1)):
                self.failures.setdefault(Fraction(interval, replicas), "values would outlive their registers")
            for interval in range(least, longest + 1, 1 + least // 24)[:MOST_INTERVALS]:
                plans = [Plan(graph, each, replicas, unrolling) for each in self._schedules(graph, edges, interval)]
                floor = interval + (not plans)
                if plans:
                    yield from plans
                    break
                self.failures[Fraction(interval, replicas)] = "no schedule was found"

    def _schedules(self, graph: LoopGraph, edges: list[Edge], interval: int) -> list[ModuloSchedule]:
        """The first few that differ."""
        found: dict[tuple[int, ...], ModuloSchedule] = {}
        for seed in range(min(MOST_TRIES, max(2, WORK // len(graph.ops) // 4))):
            if len(found) < ENOUGH and (schedule := modulo_schedule(graph, edges, interval, seed)):
                found[schedule.times] = schedule
        return list(found.values())
