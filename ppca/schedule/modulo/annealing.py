"""Modulo scheduling with lifetimes in view, by simulated annealing. For loops that are short of registers or flags.

Dependences always hold: an operation that moves pushes its neighbours along. All else is a penalty, row by row:
operations that do not fit in the packet, values beyond a class's registers, and flags spoilt while they are live.
A schedule is found when the penalty reaches zero. A slight cost on every lifetime draws values towards their readers.
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, compress
from math import log
from operator import ne
from random import Random

from ppca.analysis.dependences import Edge
from ppca.schedule.modulo.graph import LoopGraph
from ppca.schedule.modulo.lifetimes import Lifetime, Registers, flag_use, register_use
from ppca.schedule.modulo.scheduling import ModuloSchedule, neighbours, schedule_at

HOTTEST, COLDEST = 0.25, 0.1  # in units of one operation too many
PER_REGISTER = 0.4  # too many, in one row
PER_WAIT = 0.015  # of one register for one cycle
MOST_PUSHED = 10
MOVES = 150  # for each operation, to find a schedule
TIGHTENING_MOVES = 25  # and to free one more register
ROOMY = 0.75  # of a class. Pairs and ties keep a colouring from using every register


@dataclass(eq=False, slots=True)
class _Span:
    """Some values that are written and read together, as they stand: from `start` until just before `stop`."""

    kind: str  # their class, or none for the flags
    weight: int
    writer: int
    readers: tuple[tuple[int, int], ...]  # each with the cycles by which its iteration is later
    start: int = 0
    stop: int = 0


def anneal(graph: LoopGraph, edges: Sequence[Edge], interval: int, registers: Registers) -> ModuloSchedule | None:
    """`edges` must allow the interval. Of the schedules that fit `registers`, the sparest that comes easily."""
    annealer, found = _Annealer(graph, edges, interval, registers), None
    while schedule := annealer.search((TIGHTENING_MOVES if found else MOVES) * len(graph.ops)):
        found = schedule
        if not annealer.tighten():
            break
    return found


class _Annealer:
    def __init__(self, graph: LoopGraph, edges: Sequence[Edge], interval: int, registers: Registers) -> None:
        self.graph, self.interval, self.random, size = graph, interval, Random(interval), len(graph.ops)
        self.before, self.after = neighbours(size, edges, interval)
        lifetimes, held = register_use(graph)
        # A class that the loop does not vary cannot be helped here.
        registers = {kind: count for kind, count in registers.items() if any(each.kind == kind for each in lifetimes)}
        self.registers, self.limits = registers, {kind: count - held[kind] for kind, count in registers.items()}
        # How many more values are live in each row than in the one before, so that moving an end is quick.
        self.held, self.rises = held, {kind: [0] * interval for kind in ("", *registers)}
        self.guarded, self.excess = [0] * interval, dict.fromkeys(registers, 0)
        self.spans = list(self._spans(lifetimes))
        self.spans_of = [[s for s in self.spans if node in (s.writer, *dict(s.readers))] for node in range(size)]
        self.rows: list[list[int]] = [[] for _ in range(interval)]
        self.crowding = [0] * interval
        self._surpluses: dict[tuple[int, ...], int] = {}
        self.faults = self.waiting = 0  # in the rows and flags; all lifetimes together
        self.times = self._in_source_order()
        for node, time in enumerate(self.times):
            self.rows[time % interval].append(node)
        self._recount(set(range(interval)), self.spans)

    def _spans(self, lifetimes: Sequence[Lifetime]) -> Iterator[_Span]:
        ranges = {each._replace(kind="") for each in flag_use(self.graph)} if self.graph.style.move_flags else set()
        for (kind, writer, readers, _), weight in Counter([*lifetimes, *sorted(ranges)]).items():
            if kind in self.rises and writer is not None:
                yield _Span(kind, weight, writer, tuple((node, lag * self.interval) for node, lag in readers))

    def _in_source_order(self) -> list[int]:
        """Spread over one interval, and then delayed as the edges ask."""
        times, changed = [node * self.interval // len(self.before) for node in range(len(self.before))], True
        while changed:
            changed = False
            for node, earlier in enumerate(self.before):
                if (time := max((times[other] + gap for other, gap in earlier), default=0)) > times[node]:
                    times[node], changed = time, True
        return times

    def search(self, moves: int) -> ModuloSchedule | None:
        random, times = self.random.random, self.times
        for move in range(moves):
            if not (self.faults or any(self.excess.values())):
                return schedule_at(self.graph, times, self.interval, [row for row, n in enumerate(self.guarded) if n])
            node = int(random() * len(times))
            for _ in range(3):  # those in a faulty row move more often
                row = times[node] % self.interval
                if not self.crowding[row]:
                    node = int(random() * len(times))
            reach = 1 if random() < 0.5 else 1 + int(random() ** 2 * self.interval)
            if moved := self._pushed(node, reach if random() < 0.5 else -reach):
                allowed = self._penalty() - (HOTTEST + (COLDEST - HOTTEST) * move / moves) * log(1 - random())
                back = self._move(moved)
                if self._penalty() > allowed:
                    self._move(back)
        return None

    def tighten(self) -> bool:
        """Take a register from the fullest class, unless all have room."""
        peaks = {kind: max(accumulate(self.rises[kind])) for kind in self.registers}
        shares = {kind: (peaks[kind] + self.held[kind]) / max(1, n) for kind, n in self.registers.items()}
        if max(shares.values(), default=0) <= ROOMY:
            return False
        kind = max(shares, key=shares.__getitem__)
        self.limits[kind] = peaks[kind] - 1
        self.excess[kind] = self._excess(kind)
        return self.limits[kind] > 0

    def _excess(self, kind: str) -> int:
        limit = self.limits[kind]
        return sum([live - limit for live in accumulate(self.rises[kind]) if live > limit])

    def _penalty(self) -> float:
        return self.faults + PER_REGISTER * sum(self.excess.values()) + PER_WAIT * self.waiting

    def _pushed(self, node: int, step: int) -> dict[int, int]:
        """The new times of it and of all that it pushes; nothing if they are too many."""
        times, sign, ahead = self.times, 1 if step > 0 else -1, self.after if step > 0 else self.before
        moved, pending = {node: times[node] + step}, [node]
        while pending:
            time = moved[pusher := pending.pop()]
            for other, gap in ahead[pusher]:
                if sign * (moved.get(other, times[other]) - time) < gap:
                    moved[other] = time + sign * gap
                    pending.append(other)
            if len(moved) > MOST_PUSHED:
                return {}
        return moved

    def _move(self, moved: dict[int, int]) -> dict[int, int]:
        """Returns the move that undoes it."""
        back = {node: self.times[node] for node in moved}
        for node, time in moved.items():
            self.rows[back[node] % self.interval].remove(node)
            self.rows[time % self.interval].append(node)
            self.times[node] = time
        rows = {time % self.interval for time in (*moved.values(), *back.values())}
        self._recount(rows, [span for node in moved for span in self.spans_of[node]])
        return back

    def _recount(self, rows: set[int], spans: Iterable[_Span]) -> None:
        times, kinds, changed = self.times, self.graph.kinds, set()
        for span in spans:
            # A flag may be spoilt in its writer's packet, where a second write is the packet's fault.
            start, stop = times[span.writer] + (not span.kind), times[span.writer] + 1
            for node, later in span.readers:
                if times[node] + later > stop:
                    stop = times[node] + later
            if start != span.start or stop != span.stop:
                self._stretch(span, start, stop)
                changed.add(span.kind)
        for kind in changed:
            if kind:
                self.excess[kind] = self._excess(kind)
            else:
                before, self.guarded = self.guarded, list(accumulate(self.rises[kind]))
                rows.update(compress(range(self.interval), map(ne, before, self.guarded)))
        for row in rows:
            key = self.guarded[row] > 0, *sorted([kinds[node] for node in self.rows[row]])
            if (surplus := self._surpluses.get(key)) is None:
                surplus = self._surpluses[key] = self._surplus(self.rows[row], self.guarded[row] > 0)
            self.faults += surplus - self.crowding[row]
            self.crowding[row] = surplus

    def _stretch(self, span: _Span, start: int, stop: int) -> None:
        rises, weight, interval = self.rises[span.kind], span.weight, self.interval
        rises[span.start % interval] -= weight
        rises[span.stop % interval] += weight
        rises[start % interval] += weight
        rises[stop % interval] -= weight
        # Each time that it runs past the last row, it is live in the first.
        rises[0] += weight * (stop // interval - start // interval - span.stop // interval + span.start // interval)
        self.waiting += weight * (stop - start - span.stop + span.start)
        span.start, span.stop = start, stop

    def _surplus(self, row: list[int], guarded: bool) -> int:
        if self.graph.may_share_a_row(row, guarded):
            return 0
        seated: list[int] = []
        for node in sorted(row, key=self.graph.kinds.__getitem__):
            seated += [node] * self.graph.may_share_a_row([*seated, node], guarded)
        return max(1, len(row) - len(seated))
