"""List scheduling: fill one packet after another with the most urgent operations that are ready.

A form is chosen for each operation as it joins a packet, and those already there may change theirs to
make room. A terminator must issue exactly `delay` packets before the end, which is not known yet; so
whenever little is left the scheduler tries to finish from here, on a copy of its state.
"""

from collections.abc import Sequence
from copy import copy
from itertools import islice, product

from isa.forms import Op
from ppca.analysis.dependences import ENTRY
from ppca.schedule.graph import BlockGraph, Choice
from ppca.schedule.list.pressure import Pressure
from ppca.schedule.timing import Border, Schedule

MOST_RECHOICES = 48
WIDEST_LOOK = 64  # ready operations tried for one packet
WAITING = -1


def list_schedule(
    graph: BlockGraph, priority: Sequence[float], border: Border, pressure: Pressure | None
) -> Schedule | None:
    """`priority` has a number for each group, highest first. None if the terminator finds no place."""
    packer, idle = _Packer(graph, priority, border, pressure), 0
    heights = graph.plain_heights
    while packer.ready and idle <= 2 * graph.machine.longest_wait + 2:
        nearly_done = max(heights[group] for group in packer.ready) <= 1 + graph.delay
        if graph.terminator is not None and nearly_done and (finished := packer.fork().finish()):
            return finished
        idle = 0 if packer.fill(closing=False) else idle + 1
        packer.stuck = idle > graph.machine.longest_wait
    if packer.ready:
        return None
    return packer.packets + [()] * (packer.earliest_end() - len(packer.packets))


class _Packer:
    def __init__(self, graph: BlockGraph, priority: Sequence[float], border: Border, pressure: Pressure | None):
        self.graph, self.priority, self.border, self.pressure = graph, priority, border, pressure
        self.packing, self.distance = graph.machine.packing, graph.machine.timing.distance
        self.cycle_of = [WAITING] * len(graph.nodes)
        self.chosen = [choices[0] for choices in graph.choices]
        self.unmet = [0] * len(graph.groups)
        for followers in graph.followers:
            for follower in followers:
                self.unmet[follower] += 1
        self.ready = [group for group, count in enumerate(self.unmet) if not count]
        self.packets: Schedule = []
        self.members: dict[int, list[Choice]] = {}  # of the packet being filled, with the forms open to each
        self.refused: set[int] = set()  # by the packet being filled, whatever else joins it
        self.stuck = False

    def fork(self) -> "_Packer":
        twin = copy(self)
        twin.cycle_of, twin.chosen, twin.unmet = self.cycle_of.copy(), self.chosen.copy(), self.unmet.copy()
        twin.ready, twin.packets = self.ready.copy(), self.packets.copy()
        return twin

    def finish(self) -> Schedule | None:
        """Issue the terminator now, and everything else by the end of its delay slots."""
        assert self.graph.terminator is not None
        self.fill(closing=True)
        if self.cycle_of[self.graph.groups[self.graph.terminator][0]] == WAITING:
            return None
        for _ in range(self.graph.delay):
            self.fill(closing=True)
        return None if self.ready or self.earliest_end() > len(self.packets) else self.packets

    def earliest_end(self) -> int:
        ends = [0]
        for unit, stage in self.border.expected.items():
            for writer in self.graph.dependences.last_writers.get(unit, [ENTRY]):
                if writer != ENTRY and unit in self.chosen[writer].write_stage:
                    ends.append(self.cycle_of[writer] + self.distance(self.chosen[writer].write_stage[unit], stage))
                elif writer == ENTRY and unit in self.border.arriving:
                    ends.append(self.distance(self.border.arriving[unit], stage) - 1)
        return max(ends)

    def fill(self, closing: bool) -> bool:
        self.members, self.refused = {}, set()
        terminator = self.graph.terminator
        progress = True
        while progress:
            self.ready.sort(key=lambda group: (group != terminator, -self.priority[group], group))
            candidates = [
                group for group in self.ready if (closing or group != terminator) and group not in self.refused
            ]
            # The first in source order is the one that register pressure never holds back.
            looked_at = candidates[:WIDEST_LOOK] + ([min(candidates)] if len(candidates) > WIDEST_LOOK else [])
            progress = any(self._place(group) for group in looked_at)
        self.packets.append(tuple(self.chosen[index].op for index in sorted(self.members)))
        return bool(self.members)

    def _place(self, group: int) -> bool:
        members = self.graph.groups[group]
        present = [self.chosen[index].op for index in self.members]
        for index in members:
            if not any(self._may_join(choice, present) for choice in self.graph.choices[index]):
                self.refused.add(group)
                return False
        for index in members:
            self.cycle_of[index] = len(self.packets)
        joining = {i: [c for c in self.graph.choices[i] if self._is_ready(i, c)] for i in members}
        pressure = self.pressure
        if all(joining.values()) and (forms := self._choose_forms(joining)):
            pressure = pressure and pressure.after(group)
            if pressure or not self.pressure or self.stuck:
                self._commit(group, joining, forms, pressure)
                return True
        elif not (self.graph.flag_ranges and any(choice.spoils for i in members for choice in self.graph.choices[i])):
            self.refused.add(group)
        for index in members:
            self.cycle_of[index] = WAITING
        return False

    def _may_join(self, choice: Choice, present: list[Op]) -> bool:
        """The parallelism matrix, unless a member could still change its class."""
        flexible = (len(options) > 1 for options in self.members.values())
        return all(loose or self.packing.may_pair(choice.op, op) for op, loose in zip(present, flexible, strict=True))

    def _commit(
        self,
        group: int,
        joining: dict[int, list[Choice]],
        forms: dict[int, Choice],
        pressure: Pressure | None,
    ) -> None:
        self.members = self.members | joining
        self.pressure = pressure
        for index, choice in forms.items():
            self.chosen[index] = choice
        self.ready.remove(group)
        for follower in self.graph.followers[group]:
            self.unmet[follower] -= 1
            if not self.unmet[follower]:
                self.ready.append(follower)

    def _is_ready(self, index: int, choice: Choice) -> bool:
        node, now = self.graph.nodes[index], len(self.packets)
        for source, distance, unit, _ in node.edges:
            gap = now - self.cycle_of[source]
            if unit in choice.new and unit not in choice.op.old_units:
                if gap:
                    return False
                continue
            if unit is not None:
                write = self.chosen[source].write_stage.get(unit, 0)
                distance = self.distance(write, choice.read_stage.get(unit, write))
            if gap < distance:
                return False
        for unit in node.from_entry & self.border.arriving.keys() & choice.read_stage.keys():
            if now + 1 < self.distance(self.border.arriving[unit], choice.read_stage[unit]):
                return False
        return not choice.spoils or self._spares_flags(index, choice)

    def _spares_flags(self, index: int, choice: Choice) -> bool:
        now = len(self.packets)
        for span in self.graph.flag_ranges:
            writes = span.flag in choice.op.written_units
            if span.flag not in choice.spoils or span.writer == index or (index in span.tolerated and not writes):
                continue
            opened = -1 if span.writer == ENTRY else self.cycle_of[span.writer]
            if span.writer != ENTRY and (opened == WAITING or (opened == now and not writes)):
                continue
            if span.live_out or any(self.cycle_of[reader] == WAITING for reader in span.readers):
                return False
        return True

    def _choose_forms(self, joining: dict[int, list[Choice]]) -> dict[int, Choice] | None:
        """Forms for the whole packet: first as its members stand, then with theirs changed too."""
        order = sorted(self.members | joining)
        fixed = [joining.get(index) or [self.chosen[index]] for index in order]
        free = [joining.get(index) or self.members[index] for index in order]
        for options in (fixed, free) if fixed != free else (fixed,):
            for forms in islice(product(*options), MOST_RECHOICES):
                if not self.packing.fault([choice.op for choice in forms]):
                    return dict(zip(order, forms, strict=True))
        return None
