"""Compare what two runs did in order: their observed accesses, and their passes through marked labels.

Nothing says which of the output's accesses stand for plain ones. So all that touch a byte which the source
reaches by a plain access are set aside in both runs, and the rest must match one for one.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isa.diagnostics import Diagnostic, Span
from ppca.check.flow import Flow
from ppca.check.obligations.markers import markers
from ppca.check.observed import plain_accesses
from ppca.check.simulation.differences import Difference, distance, unequal
from ppca.check.simulation.observing import Observation
from ppca.check.simulation.subject import Subject
from sim.microcode import Words
from sim.slots import mask

Rows = NDArray[np.intp]  # of a run's log of accesses


class _Access(NamedTuple):
    what: tuple[int, int, int, bool]  # the calls before it, its address, its size, and whether it stores
    step: int
    row: int


class _Log:
    """The accesses of one run."""

    def __init__(self, subject: Subject, run: Observation) -> None:
        self.subject, self.run = subject, run
        self.steps, self.instances, self.addresses = run.accesses.T
        self.sizes, self.stores = subject.executable.sizes[self.instances], subject.executable.stores[self.instances]

    def columns(self, rows: Rows) -> Sequence[NDArray[np.generic]]:
        return (
            np.array(self.run.renewals, np.intp).searchsorted(rows, "right"),
            self.addresses[rows],
            self.sizes[rows],
            self.stores[rows],
        )

    def listed(self, rows: Rows) -> list[_Access]:
        whats = zip(*(column.tolist() for column in self.columns(rows)), strict=True)
        return list(map(_Access, whats, self.steps[rows].tolist(), rows.tolist()))

    def describe(self, row: int) -> str:
        size, kind = int(self.sizes[row]), "store" if self.stores[row] else "load"
        return f"{kind} of {size} byte{'s' * (size > 1)} at {int(self.addresses[row]):#x}"

    def at(self, row: int) -> Span | None:
        return self.subject.executable.operation(int(self.instances[row])).at


class _Mismatch(Exception):
    """The rows of the source's and the output's access at which the sequences part. Either may be None."""


class Sequences:
    def __init__(self, flow: Flow, source: Subject, output: Subject) -> None:
        self._source, self._output = source, output
        plain = plain_accesses(flow.listing)
        self._plain = source.executable.instances_of(plain)
        self._all_plain = all(op in plain for op in source.executable.sites if op.memory)
        self._ordered_stores = bool(source.machine.properties.get("ordered_stores"))
        constant = [(r.address, r.end) for subject in (source, output) for r in subject.constant_regions]
        self._unobserved = _Spans(*np.array([*constant, source.map.frames], np.uint64).T)
        self._markers = {
            name: (source.packet_at(name), output.packet_at(name))
            for name, position in markers(flow).items()
            if name in output.label_positions and any(op.memory for op in flow.listing.ops(position))
        }

    def differences(self, ours: Observation, theirs: Observation) -> list[Difference]:
        """Of runs that made the same calls; any others differ already."""
        if theirs.fault or len(ours.events) != len(theirs.events):
            return []
        found = list(self._passes(ours, theirs))
        if len(ours.accesses) and not self._all_plain:
            found += self._accesses(_Log(self._source, ours), _Log(self._output, theirs))
        return found

    def _passes(self, ours: Observation, theirs: Observation) -> Iterator[Difference]:
        for name, (mine, other) in self._markers.items():
            counts = int(np.count_nonzero(ours.path == mine)), int(np.count_nonzero(theirs.path == other))
            if counts[0] != counts[1] and other is not None:
                yield _fixed(
                    unequal(f"the number of passes at `{name}`", counts, self._output.executable.packets[other].at)
                )

    def _accesses(self, ours: _Log, theirs: _Log) -> Iterator[Difference]:
        mine, other = ((~self._unobserved.meet(log.addresses, log.sizes)).nonzero()[0] for log in (ours, theirs))
        is_plain = self._plain[ours.instances[mine]]
        if (plain := np.count_nonzero(is_plain)) == len(mine):
            return
        try:
            if plain:
                mine, other = self._apart_from_plain(ours, theirs, mine[~is_plain], other, mine[is_plain])
            if any(a.tobytes() != b.tobytes() for a, b in zip(ours.columns(mine), theirs.columns(other), strict=True)):
                other = self._matched(ours.listed(mine), theirs.listed(other))
        except _Mismatch as mismatch:
            yield _parting(ours, theirs, *mismatch.args)
            return
        yield from self._sharing(ours, theirs, mine, other)
        for index in (ours.run.stored[mine] != theirs.run.stored[other]).nonzero()[0].tolist():
            yield from _values(ours, theirs, int(mine[index]), int(other[index]))

    def _apart_from_plain(self, ours: _Log, theirs: _Log, mine: Rows, other: Rows, plain: Rows) -> tuple[Rows, Rows]:
        """An observed access that is set aside must at least be made as often."""
        spans = _Spans(ours.addresses[plain], ours.addresses[plain] + ours.sizes[plain])
        aside = spans.meet(ours.addresses[mine], ours.sizes[mine])
        also_aside = spans.meet(theirs.addresses[other], theirs.sizes[other])
        if aside.any():
            made = Counter(access.what for access in theirs.listed(other[also_aside]))
            for access in ours.listed(mine[aside]):
                made[access.what] -= 1
                if made[access.what] < 0:
                    raise _Mismatch(access.row, None)
        return mine[~aside], other[~also_aside]

    def _matched(self, ours: list[_Access], theirs: list[_Access]) -> Rows:
        """The output's rows in the order of the source's."""
        rows, due = [], iter(ours)
        for group in self._groups(theirs):
            while group:
                access = next(due, None)
                twin = next((each for each in group if access and each.what == access.what), None)
                if twin is None:
                    raise _Mismatch(access.row if access else None, group[0].row)
                group.remove(twin)
                rows.append(twin.row)
        if access := next(due, None):
            raise _Mismatch(access.row, None)
        return np.array(rows, np.intp)

    def _groups(self, accesses: list[_Access]) -> Iterator[list[_Access]]:
        """The loads of a packet may stand in any order, and so may its stores unless the machine orders them."""

        def key(access: _Access) -> tuple[int, bool, int]:
            stores = access.what[-1]
            return access.step, stores, access.row if stores and self._ordered_stores else 0

        return (list(group) for _, group in groupby(accesses, key))

    def _sharing(self, ours: _Log, theirs: _Log, mine: Rows, other: Rows) -> Iterator[Difference]:
        """Accesses of two packets of the source may share one only where their order is kept."""
        before, now = ours.steps[mine], theirs.steps[other]
        for index in ((before[1:] != before[:-1]) & (now[1:] == now[:-1])).nonzero()[0].tolist():
            first, second = int(other[index]), int(other[index + 1])
            allowed = (
                self._ordered_stores if theirs.stores[second] else self._source.program.serial or theirs.stores[first]
            )
            if not allowed:
                both = f"the observed {theirs.describe(first)} and {theirs.describe(second)}"
                yield _fixed(Diagnostic(f"{both} share a packet, which does not keep their order", theirs.at(second)))
                return


class _Spans:
    """Ranges of addresses, which may overlap."""

    def __init__(self, starts: Words, ends: Words) -> None:
        order = starts.argsort()
        self._starts = starts[order]
        self._ends = np.concatenate((np.zeros(1, np.uint64), np.maximum.accumulate(ends[order])))

    def meet(self, addresses: Words, sizes: NDArray[np.uint32]) -> NDArray[np.bool_]:
        found: NDArray[np.bool_] = self._ends[self._starts.searchsorted(addresses + sizes)] > addresses
        return found


def _fixed(diagnostic: Diagnostic) -> Difference:
    return Difference(lambda: diagnostic)


def _parting(ours: _Log, theirs: _Log, mine: int | None, other: int | None) -> Difference:
    if mine is None:
        assert other is not None
        return _fixed(Diagnostic(f"only the output makes an observed {theirs.describe(other)}", theirs.at(other)))
    if other is None:
        return _fixed(Diagnostic(f"only the source makes an observed {ours.describe(mine)}", ours.at(mine)))
    message = (
        f"the source's next observed access is a {ours.describe(mine)}, and the output's a {theirs.describe(other)}"
    )
    return _fixed(Diagnostic(message, theirs.at(other), ((ours.at(mine), "the source's is here"),)))


def _values(ours: _Log, theirs: _Log, mine: int, other: int) -> Iterator[Difference]:
    """Word by word, since one may be an address that lies elsewhere in the output."""
    width = min(8 * int(ours.sizes[mine]), ours.subject.machine.word)

    def word(low: int) -> Difference:
        def read(run: Observation, row: int = mine) -> int:
            return int(run.stored[row]) >> low & mask(width)

        values = read(ours.run), read(theirs.run, other)
        what = f"the value of the observed {ours.describe(mine)}"
        return Difference(
            lambda: unequal(what, values, theirs.at(other)), values, read, lambda: distance(*values, width)
        )

    words = map(word, range(0, 8 * int(ours.sizes[mine]), width))
    return (each for each in words if each.values and each.values[0] != each.values[1])
