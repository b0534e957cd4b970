"""Tell whether a run of the source kept the promises of its `.trip`, `.restrict` and `.independent` directives.

The output owes nothing on a run that broke one. In doubt a promise counts as broken, which loses a run
and never raises a false alarm.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from isa.assembly.program import Hint
from isa.values import Unit
from ppca.check.simulation.observing import Observation
from ppca.check.simulation.origins import Held, Origins, traced_accesses
from ppca.check.simulation.subject import Subject
from sim.microcode import Indices


class Trip(NamedTuple):
    least: int
    most: int | None = None
    multiple: int = 1

    def allows(self, count: int) -> bool:
        return self.least <= count <= (self.most or count) and count % self.multiple == 0

    def examples(self) -> list[int]:
        first = self.least + -self.least % self.multiple
        counts = [first + n * self.multiple for n in (0, 0, 1, 2, 3, 4, 5, 8)] + [self.most or first]
        return [count for count in counts if self.allows(count)]


class Promises:
    def __init__(self, source: Subject) -> None:
        self._source, self._executable = source, source.executable
        self.trips: dict[int, Trip] = {}  # by the number of the packet that follows, as is the next
        self._restricted: dict[int, list[Unit]] = defaultdict(list)
        numbers = {p.position: n for n, p in enumerate(source.executable.packets) if not p.padding}
        self._independent: dict[int, set[int]] = {}  # the packets of each such loop, by its first
        following = None
        for position, statement in reversed(list(enumerate(source.program.statements))):
            following = numbers.get(position, following)
            if isinstance(statement, Hint) and following is not None:
                if statement.kind == "trip":
                    self.trips[following] = Trip(*statement.numbers)
                elif statement.kind == "restrict":
                    self._restricted[following] += (u for item in statement.items for u in item.register.units)
                elif statement.kind == "independent":
                    at = source.executable.packets[following].position
                    around = (loop for loop in source.flow.loops.items() if at in loop[1])
                    head, body = min(around, key=lambda loop: len(loop[1]), default=(at, {at}))
                    self._independent[numbers[head]] = {numbers[each] for each in body if each in numbers}

    def keeps_trips(self, path: Indices) -> bool:
        return all(trip.allows(n) for head, trip in self.trips.items() for n in _trip_counts(path, head))

    def keeps_apart(self, run: Observation) -> bool:
        return self._keeps_restrictions(run) and all(self._is_independent(run, head) for head in self._independent)

    def _is_independent(self, run: Observation, head: int) -> bool:
        """Whether no trip from one entry into the loop touched a byte that another wrote."""
        inside, starts = np.isin(run.path, list(self._independent[head])), run.path == head
        trips, entries = np.cumsum(starts), np.cumsum(starts & ~np.append(False, inside[:-1]))
        touching: dict[tuple[int, int], set[int]] = defaultdict(set)
        stored = set()
        for step, instance, address in (access for access in run.accesses.tolist() if inside[access[0]]):
            for byte in range(address, address + int(self._executable.sizes[instance])):
                touching[entries[step], byte].add(trips[step])
                if self._executable.stores[instance]:
                    stored.add((entries[step], byte))
        return all(len(touching[place]) == 1 for place in stored)

    def _keeps_restrictions(self, run: Observation) -> bool:
        """Whether every byte that was written was always reached from the same restricted pointers."""
        if not self._restricted:
            return True

        def mark(step: int, held: Held) -> None:
            for unit in self._restricted.get(run.path.item(step), ()):
                held[unit] |= {unit}

        reached: dict[int, Origins] = {}
        written_bytes: set[int] = set()
        shared: set[int] = set()
        for *_, span, stores, origins in traced_accesses(self._source, run, mark):
            shared.update(byte for byte in span if reached.setdefault(byte, origins) != origins)
            if stores:
                written_bytes.update(span)
            if any(byte in shared and byte in written_bytes for byte in span):
                return False
        return True


def _trip_counts(path: Indices, head: int) -> list[int]:
    """The trips of each pass through the loop at `head`, which is entered from above."""
    arrivals = np.flatnonzero(path == head)
    if not len(arrivals):
        return []
    passed_above = np.cumsum(path == head - 1)[arrivals] if head else np.zeros(len(arrivals))
    enters = (path[arrivals[1:] - 1] < head) | (np.diff(passed_above) > 0)
    counts: list[int] = np.diff([0, *(np.flatnonzero(enters) + 1), len(arrivals)]).tolist()
    return counts
