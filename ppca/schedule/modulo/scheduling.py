"""Iterative modulo scheduling (Rau, 1994).

Each operation takes the first cycle, from the earliest that its placed neighbours allow, at which its row of the
kernel has room. If no row has, it evicts others, which are placed again. Afterwards operations sink towards
their readers, so that values wait in registers as little as they can.
"""

import heapq
from collections.abc import Container, Sequence
from random import Random
from typing import NamedTuple

from isa.forms import Op
from ppca.analysis.dependences import Edge
from ppca.schedule.modulo.graph import LoopGraph

PLACEMENTS_PER_OPERATION = 6
Gaps = list[list[tuple[int, int]]]  # for each operation, its neighbours and the least gap to each


class ModuloSchedule(NamedTuple):
    interval: int
    times: tuple[int, ...]
    forms: tuple[Op, ...]

    @property
    def stages(self) -> int:
        return max(self.times) // self.interval + 1


def schedule_at(graph: LoopGraph, times: Sequence[int], interval: int, guarded: Container[int] = ()) -> ModuloSchedule:
    """The operations of each row must fit in a packet."""
    start, forms = min(times), dict[int, Op]()
    for row in range(interval):
        forms |= (
            graph.forms_in_a_row([n for n, time in enumerate(times) if time % interval == row], row in guarded) or {}
        )
    return ModuloSchedule(interval, tuple(time - start for time in times), tuple(forms[n] for n in range(len(times))))


def neighbours(size: int, edges: Sequence[Edge], interval: int) -> tuple[Gaps, Gaps]:
    """Those before each operation, and those after it."""
    gaps: dict[tuple[int, int], int] = {}
    for edge in (edge for edge in edges if edge.source != edge.target):
        gap = edge.latency - edge.distance * interval
        gaps[edge.source, edge.target] = max(gap, gaps.get((edge.source, edge.target), gap))
    before: Gaps = [[] for _ in range(size)]
    after: Gaps = [[] for _ in range(size)]
    for (source, target), gap in gaps.items():
        before[target].append((source, gap))
        after[source].append((target, gap))
    return before, after


def modulo_schedule(graph: LoopGraph, edges: Sequence[Edge], interval: int, seed: int) -> ModuloSchedule | None:
    """`edges` must allow the interval. Seed 0 goes by height, and others vary that."""
    scheduler = _Scheduler(graph, edges, interval)
    random = Random(seed)
    heights = scheduler.heights()
    if seed == 1:
        heights = [-float(node) for node in range(len(heights))]
    elif seed:
        heights = [height + random.random() * (2 + seed % 3 * interval) for height in heights]
    if not scheduler.place_all(heights, random):
        return None
    scheduler.sink()
    return schedule_at(graph, [scheduler.times[node] for node in range(len(heights))], interval)


class _Scheduler:
    def __init__(self, graph: LoopGraph, edges: Sequence[Edge], interval: int) -> None:
        self.graph, self.interval = graph, interval
        self.before, self.after = neighbours(len(graph.ops), edges, interval)
        self.times: dict[int, int] = {}
        self.rows: list[list[int]] = [[] for _ in range(interval)]
        self._room: list[dict[int, bool]] = [{} for _ in range(interval)]  # for each kind, in each row as it stands
        self._kind, self._holds = graph.kinds, graph.may_share_a_row

    def heights(self) -> list[float]:
        heights, changed = [0.0] * len(self.after), True
        while changed:
            changed = False
            for node in reversed(range(len(heights))):
                needed = max((heights[other] + gap for other, gap in self.after[node]), default=0)
                changed |= needed > heights[node]
                heights[node] = max(needed, heights[node])
        return heights

    def _has_room(self, node: int, time: int) -> bool:
        row, kind = time % self.interval, self._kind[node]
        if kind not in self._room[row]:
            self._room[row][kind] = self._holds([*self.rows[row], node])
        return self._room[row][kind]

    def _put(self, node: int, time: int) -> None:
        self.times[node] = time
        self.rows[time % self.interval].append(node)
        self._room[time % self.interval] = {}

    def _lift(self, node: int) -> int:
        self.rows[self.times[node] % self.interval].remove(node)
        self._room[self.times[node] % self.interval] = {}
        return self.times.pop(node)

    def place_all(self, heights: Sequence[float], random: Random) -> bool:
        waiting = [(-height, node) for node, height in enumerate(heights)]
        heapq.heapify(waiting)
        tried: dict[int, int] = {}
        for _ in range(PLACEMENTS_PER_OPERATION * len(heights)):
            if not waiting:
                break
            _, node = heapq.heappop(waiting)
            earliest = max([0, *(self.times[n] + gap for n, gap in self.before[node] if n in self.times)])
            free = (time for time in range(earliest, earliest + self.interval) if self._has_room(node, time))
            tried[node] = time = next(free, max(earliest, tried.get(node, -1) + 1))
            evicted = [n for n, gap in self.after[node] if n in self.times and self.times[n] < time + gap]
            for other in (evicted := list(dict.fromkeys(evicted))):
                self._lift(other)
            row = self.rows[time % self.interval]
            while row and not self._has_room(node, time):
                rivals = [n for n in row if self._holds([node, *(each for each in row if each != n)])]
                evicted.append(random.choice(rivals or row))
                self._lift(evicted[-1])
            self._put(node, time)
            for other in evicted:
                heapq.heappush(waiting, (-heights[other], other))
        return not waiting

    def sink(self) -> None:
        """Delay whatever starts more values than it ends."""
        values, last = self.graph.values, max(self.times.values())
        for node in sorted(self.times, key=lambda node: -self.times[node]):
            made, used = (
                sum(not v.family.fixed for v in each[node].values()) for each in (values.written, values.read)
            )
            if made > used:
                time = self._lift(node)
                latest = min([last, *(self.times[other] - gap for other, gap in self.after[node])])
                later = range(latest, max(time, latest - self.interval), -1)
                self._put(node, next((each for each in later if self._has_room(node, each)), time))
