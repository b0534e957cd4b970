"""Track register pressure during list scheduling, and hold back operations that would exceed the limit.

An operation may move ahead only if what is left, run in source order, would still fit. So the first
operation that is left can always go, and a schedule never needs more registers than the source or the limit.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate
from typing import NamedTuple

from isa.values import Unit, Units
from ppca.schedule.graph import BlockGraph


@dataclass(eq=False)
class _Value:
    kind: str
    defined: int  # positions count groups from 1; 0 is before all that are left
    users: list[int] = field(default_factory=list)


class _Position(NamedTuple):
    used: list[_Value]
    defined: list[_Value]


class Pressure(NamedTuple):
    positions: Mapping[int, _Position]  # but for those that touch no class which could run out
    limits: Mapping[str, int]
    counts: Mapping[str, list[int]]  # how many values of each class are live after each position
    placed: int = 0  # a bit for each position

    @staticmethod
    def of(graph: BlockGraph, live_in: Units, classes: Mapping[Unit, str], limits: Mapping[str, int]) -> "Pressure":
        values = _find_values(graph, live_in, classes)
        totals = Counter(value.kind for value in values)
        end, positions = len(graph.groups) + 1, defaultdict[int, _Position](lambda: _Position([], []))
        changes = {kind: [0] * (end + 1) for kind, total in totals.items() if total > limits[kind]}
        for value in (value for value in values if value.kind in changes):
            positions[value.defined].defined.append(value)
            for user in value.users:
                positions[user].used.append(value)
            changes[value.kind][value.defined] += 1
            changes[value.kind][value.users[-1] if value.users else value.defined] -= 1
        counts = {kind: list(accumulate(each[:end])) for kind, each in changes.items()}
        return Pressure(positions, {kind: max(limits[kind], *each) for kind, each in counts.items()}, counts)

    def after(self, group: int) -> "Pressure | None":
        """The state once `group` has issued, or None if it must wait."""
        position = group + 1
        if position not in self.positions:
            return self
        (used, defined), counts, placed = self.positions[position], dict(self.counts), self.placed | 1 << position
        for value in used:
            start = max(0 if placed >> value.defined & 1 else value.defined, _last_use(value, placed))
            counts[value.kind] = _added(counts[value.kind], start, _last_use(value, self.placed), -1)
        for value in defined:
            if value.users:
                counts[value.kind] = _added(counts[value.kind], 0, position, 1)
        for value in defined:
            if max(counts[value.kind][:position]) > self.limits[value.kind]:
                return None
        return Pressure(self.positions, self.limits, counts, placed)


def _find_values(graph: BlockGraph, live_in: Units, classes: Mapping[Unit, str]) -> list[_Value]:
    current = {unit: _Value(classes[unit], 0) for unit in live_in & classes.keys()}
    values = list(current.values())
    for position, group in enumerate(graph.groups, 1):
        ops = [graph.nodes[index].op for index in group]
        kept = (op.read_units | (op.written_units - op.killed_units) for op in ops)
        for unit in frozenset().union(*kept) & current.keys():
            current[unit].users.append(position)
        for unit in {unit for op in ops for unit in op.written_units} & classes.keys():
            current[unit] = _Value(classes[unit], position)
            values.append(current[unit])
    for unit in graph.dependences.live_out & current.keys():
        current[unit].users.append(len(graph.groups) + 1)
    return values


def _last_use(value: _Value, placed: int) -> int:
    for user in reversed(value.users):
        if not placed >> user & 1:
            return user
    return 0


def _added(row: list[int], start: int, stop: int, change: int) -> list[int]:
    return row if start >= stop else [*row[:start], *[count + change for count in row[start:stop]], *row[stop:]]
