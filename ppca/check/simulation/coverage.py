"""Track which packets of a program the agreeing runs have reached, and roughly how often."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isa.semantics import TRUE
from sim.linked import LinkedPacket
from sim.microcode import Indices

# A bit for each range of counts, so that a loop which runs a new number of times is news too.
COUNT_BITS = np.array([0, 1, 2, 4, 8, 16, 16, 16, *[32] * 8, *[64] * 48, 128], np.uint8)


class Coverage:
    def __init__(self, packets: Sequence[LinkedPacket]) -> None:
        self._packets = packets
        self._seen = np.zeros(len(packets), np.uint8)

    @property
    def reached(self) -> int:
        return int(np.count_nonzero(self._seen))

    @property
    def seen(self) -> NDArray[np.bool_]:
        return self._seen.astype(np.bool_)

    def unseen(self, path: Indices) -> list[int]:
        """The packets on `path` that no run has reached."""
        seen = self._seen.take(path)
        return [] if np.count_nonzero(seen) == len(seen) else np.unique(path[seen == 0]).tolist()

    def add(self, path: Indices) -> bool:
        """Returns whether there was anything new."""
        bits = COUNT_BITS.take(np.bincount(path, minlength=len(self._seen)), mode="clip")
        news = bool(np.count_nonzero(bits & ~self._seen))
        self._seen |= bits
        return news

    def merge(self, other: "Coverage") -> None:
        self._seen |= other._seen

    def missed_blocks(self) -> list[LinkedPacket]:
        """The first packet of each block that was never reached, though it does something and could be."""
        missed, previous = [], -2
        for number in self._wanted[self._seen[self._wanted] == 0].tolist():
            if number != previous + 1 or self._packets[number].labelled:
                missed.append(self._packets[number])
            previous = number
        return missed

    @cached_property
    def _wanted(self) -> NDArray[np.intp]:
        acting = (n for n in _reachable(self._packets) if any(op.effects for op in self._packets[n].ops))
        return np.fromiter(acting, np.intp)


def _reachable(packets: Sequence[LinkedPacket]) -> Iterator[int]:
    """Leave out what follows a jump that is always taken, up to the next label."""
    last: float = len(packets)
    for number, packet in enumerate(packets):
        if packet.labelled:
            last = len(packets)
        if number <= last:
            yield number
        if any(op.jump and op.jump.guard == TRUE and not op.form.settings.call for op in packet.ops):
            last = min(last, number + packet.slots)
        if packet.exit and packet.exit.kind == "uexit":
            last = min(last, number)
