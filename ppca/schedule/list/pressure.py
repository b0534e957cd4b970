"""Track register pressure during list scheduling, and hold back operations that would exceed the limit.

An operation may move ahead only if what is left, run in source order, would still fit. So the first
operation that is left can always go, and a schedule never needs more registers than the source or the limit.
"""

from collections import defaultdict
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, field

from isa.values import Unit, Units
from ppca.schedule.graph import BlockGraph


@dataclass(eq=False)
class _Value:
    kind: str
    defined: int  # positions count groups from 1; 0 is before all that are left
    users: list[int] = field(default_factory=list)


class Pressure:
    def __init__(self, graph: BlockGraph, live_in: Units, classes: Mapping[Unit, str], limits: Mapping[str, int]):
        self.end = len(graph.groups) + 1
        self.defined: dict[int, list[_Value]] = defaultdict(list)
        self.used: dict[int, list[_Value]] = defaultdict(list)
        self.placed: frozenset[int] = frozenset()
        values = self._find_values(graph, live_in, classes)
        # How many values of each class are live after each position.
        self.counts = {kind: [0] * self.end for kind in limits}
        for value in values:
            self._add(self.counts, value.kind, value.defined, self._last_use(value, self.placed), 1)
        self.limits = {kind: max(limit, *self.counts[kind]) for kind, limit in limits.items()}

    def _find_values(self, graph: BlockGraph, live_in: Units, classes: Mapping[Unit, str]) -> list[_Value]:
        current = {unit: _Value(classes[unit], 0) for unit in sorted(live_in & classes.keys())}
        values = list(current.values())
        for position, group in enumerate(graph.groups, 1):
            ops = [graph.nodes[index].op for index in group]
            kept = (op.read_units | (op.written_units - op.killed_units) for op in ops)
            for unit in sorted(frozenset().union(*kept) & current.keys()):
                current[unit].users.append(position)
                self.used[position].append(current[unit])
            for unit in sorted({unit for op in ops for unit in op.written_units} & classes.keys()):
                current[unit] = _Value(classes[unit], position)
                self.defined[position].append(current[unit])
                values.append(current[unit])
        for unit in graph.dependences.live_out & current.keys():
            current[unit].users.append(self.end)
        return values

    def _last_use(self, value: _Value, placed: frozenset[int]) -> int:
        return next((user for user in reversed(value.users) if user not in placed), 0)

    @staticmethod
    def _add(counts: dict[str, list[int]], kind: str, start: int, stop: int, change: int) -> None:
        counts[kind] = row = counts[kind].copy()
        row[start:stop] = [count + change for count in row[start:stop]]

    def after(self, group: int) -> "Pressure | None":
        """The state once `group` has issued, or None if it must wait."""
        position, counts = group + 1, dict(self.counts)
        placed = self.placed | {position}
        for value in self.used[position]:
            defined = 0 if value.defined in placed else value.defined
            self._add(
                counts, value.kind, max(defined, self._last_use(value, placed)), self._last_use(value, self.placed), -1
            )
        for value in self.defined[position]:
            if value.users:
                self._add(counts, value.kind, 0, position, 1)
        if any(max(counts[value.kind][:position]) > self.limits[value.kind] for value in self.defined[position]):
            return None
        following = copy(self)
        following.counts, following.placed = counts, placed
        return following
