"""List scheduling: fill one packet after another with the most urgent operations that are ready.

The nodes are the graph's groups: operations that must share a packet. An operation's form (its encoding, and with it
its slot) is chosen as it joins a packet, and those already there may change theirs to make room. A terminator must
issue exactly `delay` packets before the end, which is not known yet; so whenever little is left the scheduler tries
to finish from here, on a copy of its state.
"""

from bisect import insort
from collections.abc import Sequence
from copy import copy

from ppca.schedule.blocks import ENTRY
from ppca.schedule.graph import BlockGraph, Choice
from ppca.schedule.list.flags import Waits
from ppca.schedule.list.pressure import Pressure
from ppca.schedule.timing import Boundary, Schedule

LOOKAHEAD = 64  # ready operations tried for one packet
UNSCHEDULED = -1


def list_schedule(
    graph: BlockGraph, priority: Sequence[float], boundary: Boundary, pressure: Pressure | None, waits: Waits
) -> Schedule | None:
    """`priority` has a number for each group, highest first. None if the terminator finds no place."""
    state, idle = _ListScheduler(graph, priority, boundary, pressure, waits), 0
    heights = graph.plain_heights
    while state.ready and idle <= 2 * graph.machine.longest_wait + 2:
        nearly_done = max(heights[group] for group in state.ready) <= 1 + graph.delay
        if graph.terminator is not None and nearly_done and (finished := state.fork().finish()):
            return finished
        idle = 0 if state.fill(closing=False) else idle + 1
        state.stuck = idle > graph.machine.longest_wait
    if state.ready:
        return None
    return state.packets + [()] * (state.earliest_end() - len(state.packets))


class _ListScheduler:
    def __init__(
        self, graph: BlockGraph, priority: Sequence[float], boundary: Boundary, pressure: Pressure | None, waits: Waits
    ):
        self.waits = waits
        self.graph, self.boundary, self.pressure = graph, boundary, pressure
        self.rank = [(group != graph.terminator, -each, group) for group, each in enumerate(priority)].__getitem__
        self.packing, self.distance = graph.machine.packing, graph.machine.timing.distance
        self.cycle_of = [UNSCHEDULED] * len(graph.nodes)
        self.chosen = [choices[0] for choices in graph.choices]
        self.in_degree = [0] * len(graph.groups)
        for followers in graph.followers:
            for follower in followers:
                self.in_degree[follower] += 1
        self.ready = sorted((group for group, count in enumerate(self.in_degree) if not count), key=self.rank)
        self.packets: Schedule = []
        self.members: dict[int, tuple[Choice, ...]] = {}  # of the packet being filled, with the forms open to each
        self.kinds: list[int] = []  # of those
        self.refused: set[int] = set()  # groups that cannot join this packet, whatever else does
        self.stuck = False  # no stall will free anything, so the pressure limit is waived

    def fork(self) -> "_ListScheduler":
        other = copy(self)
        other.cycle_of, other.chosen, other.in_degree = self.cycle_of.copy(), self.chosen.copy(), self.in_degree.copy()
        other.ready, other.packets = self.ready.copy(), self.packets.copy()
        return other

    def finish(self) -> Schedule | None:
        """Issue the terminator now, and everything else by the end of its delay slots."""
        assert self.graph.terminator is not None
        self.fill(closing=True)
        if self.cycle_of[self.graph.groups[self.graph.terminator][0]] == UNSCHEDULED:
            return None
        for _ in range(self.graph.delay):
            self.fill(closing=True)
        return None if self.ready or self.earliest_end() > len(self.packets) else self.packets

    def earliest_end(self) -> int:
        """The fewest packets after which the next block's reads do not stall."""
        ends = [0]
        for unit, stage in self.boundary.expected.items():
            for writer in self.graph.dependences.last_writers.get(unit, [ENTRY]):
                if writer != ENTRY and unit in self.chosen[writer].write_stage:
                    ends.append(self.cycle_of[writer] + self.distance(self.chosen[writer].write_stage[unit], stage))
                elif writer == ENTRY and unit in self.boundary.arriving:
                    ends.append(self.distance(self.boundary.arriving[unit], stage) - 1)
        return max(ends)

    def fill(self, closing: bool) -> bool:
        """Add a packet, in which the terminator may issue only if `closing`. False if it stays empty."""
        self.members, self.kinds = {}, []
        self.refused = set() if closing or self.graph.terminator is None else {self.graph.terminator}
        progress = True
        while progress:
            candidates = [group for group in self.ready if group not in self.refused]
            # The first in source order is the one that register pressure never holds back.
            window = candidates[:LOOKAHEAD] + ([min(candidates)] if len(candidates) > LOOKAHEAD else [])
            progress = any(map(self._place, window))
        self.packets.append(tuple([self.chosen[index].op for index in sorted(self.members)]))
        return bool(self.members)

    def _place(self, group: int) -> bool:
        graph, cycle_of, members = self.graph, self.cycle_of, self.graph.groups[group]
        if self.waits and any(cycle_of[other] == UNSCHEDULED for i in members for other in self.waits.get(i, ())):
            return False
        kinds = self.kinds.copy()
        for index in members:
            insort(kinds, graph.kinds[index])
        if not self.packing.may_hold(tuple(kinds)):
            self.refused.add(group)
            return False
        joining = {}
        for index in members:
            cycle_of[index] = len(self.packets)
        for index in members:
            joining[index] = tuple([choice for choice in graph.choices[index] if self._is_ready(index, choice)])
        if all(joining.values()) and (forms := self._choose_forms(joining)):
            pressure = self.pressure and self.pressure.after(group)
            if pressure or not self.pressure or self.stuck:
                self.members, self.kinds, self.pressure = self.members | joining, kinds, pressure
                self._commit(group, forms)
                return True
        elif not (graph.flag_ranges and any(choice.spoils for i in members for choice in graph.choices[i])):
            self.refused.add(group)
        for index in members:
            cycle_of[index] = UNSCHEDULED
        return False

    def _commit(self, group: int, forms: dict[int, Choice]) -> None:
        for index, choice in forms.items():
            self.chosen[index] = choice
        self.ready.remove(group)
        for follower in self.graph.followers[group]:
            self.in_degree[follower] -= 1
            if not self.in_degree[follower]:
                insort(self.ready, follower, key=self.rank)

    def _is_ready(self, index: int, choice: Choice) -> bool:
        node, now = self.graph.nodes[index], len(self.packets)
        for source, _, latency, _, _, unit in node.edges:
            gap = now - self.cycle_of[source]
            if unit in choice.new and unit not in choice.op.old_units:
                if gap:
                    return False
                continue
            if unit:
                write = self.chosen[source].write_stage.get(unit, 0)
                latency = self.distance(write, choice.read_stage.get(unit, write))
            if gap < latency:
                return False
        for spoiler in self.waits.get(index, ()):
            if self.cycle_of[spoiler] == now and self.chosen[spoiler].op.written_units & choice.op.written_units:
                return False
        for unit, stage in self.boundary.arriving.items():
            arrives = unit in node.from_entry and unit in choice.read_stage
            if arrives and now + 1 < self.distance(stage, choice.read_stage[unit]):
                return False
        return not choice.spoils or self._spares_flags(index, choice)

    def _spares_flags(self, index: int, choice: Choice) -> bool:
        """Dead writes of flags have no edges, so they must be kept out of the flags' live ranges here."""
        now = len(self.packets)
        for span in self.graph.flag_ranges:
            writes = span.flag in choice.op.written_units
            if span.flag not in choice.spoils or span.writer == index or (index in span.tolerated and not writes):
                continue
            opened = -1 if span.writer == ENTRY else self.cycle_of[span.writer]
            if span.writer != ENTRY and (opened == UNSCHEDULED or (opened == now and not writes)):
                continue
            if span.live_out or any(self.cycle_of[reader] == UNSCHEDULED for reader in span.readers):
                return False
        return True

    def _choose_forms(self, joining: dict[int, tuple[Choice, ...]]) -> dict[int, Choice] | None:
        """Forms for the whole packet: first as its members stand, then with theirs changed too."""
        members = self.members | joining
        order = sorted(members)
        forms = self.graph.first_legal(tuple([joining.get(index) or (self.chosen[index],) for index in order]))
        forms = forms or self.graph.first_legal(tuple([members[index] for index in order]))
        return dict(zip(order, forms, strict=True)) if forms else None
