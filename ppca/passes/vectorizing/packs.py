"""Say what a register holds, byte by byte, in a pass that does several trips at once.

Extensions, fields and shifts by whole bytes dissolve here, so widening, narrowing, interleaving and sliding are all
one problem: to bring bytes to their places. A window is a pack in its natural order: consecutive bytes of a stream, or
one value in consecutive trips. Bytes of trips before the first are history, which the pass before has left.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from typing import NamedTuple, TypeVar

from isa.machine import Machine
from isa.select.normalising import WIDTHS
from isa.values import Register
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.trips import Trip
from ppca.passes.vectorizing.values import EXTENSIONS, Stream, Value

Member = TypeVar("Member")
TRUTH = -1  # in place of a byte's number: one bit of a mask


class Cell(NamedTuple):
    """A byte of a value in some trip, of a stream at some offset, or of a constant."""

    source: Value | Stream | None
    place: int  # the trip, the offset, or the constant
    byte: int = 0
    sign: bool = False  # copies of its top bit

    @property
    def varies(self) -> bool:
        return isinstance(self.source, Stream) or bool(self.source and not self.source.tree)

    @property
    def signs(self) -> "Cell":
        return self._replace(sign=True) if self.source else Cell(None, 0xFF * (self.place >> 7))


ZERO = Cell(None, 0)
Pack = tuple[Cell | None, ...]  # from the least significant. None may be anything


class Use(NamedTuple):
    pack: Pack
    half: int | None = None
    share: float = 1  # of it that is used
    straddles: bool = False  # it is a window that starts between those that are computed


def holds(pack: Sequence[Cell | None], wanted: Sequence[Cell | None]) -> bool:
    return all(want is None or want == cell for cell, want in zip(pack, wanted, strict=True))


def is_invariant(pack: Pack) -> bool:
    return not any(cell and cell.varies for cell in pack)


@lru_cache(maxsize=1 << 14)
def varying(pack: Pack) -> int:
    return sum(cell.varies and not cell.sign for cell in set(pack) if cell)


class Packs:
    def __init__(self, trip: Trip, lanes: int, machine: Machine, spread: bool = False) -> None:
        """If `spread`, neighbouring lanes hold trips that are half a pass apart."""
        self.order = [number // 2 + number % 2 * lanes // 2 if spread else number for number in range(lanes)]
        self.trip, self.graph, self.lanes = trip, trip.graph, lanes
        self.word, self.widest = machine.word // 8, machine.widest_scalar // 8
        self.forwards = machine.endian == "little"  # the order of memory is that of significance
        self.touched = {stream: stream.touched(lanes) for stream in trip.streams}
        self.cell, self.windows = cache(self._cell), cache(self._windows)
        self._all_through = cache(lambda *place: list(self._through(*place)))
        self.handed_on = dict(trip.recurrences)  # by a whole pass
        self.in_each_lane = {*trip.recurrences} if trip.is_jammed else set()  # the others are carried once
        self.first_values = self._first_values()
        self._delayed = {cell.source for cell in self.first_values}

    def of(self, value: Value, trip: int, size: int | None = None) -> Pack:
        return tuple(self.cell(value, trip, byte) for byte in range(size or value.width // 8))

    def order_at(self, pitch: int) -> Sequence[int]:
        """The trips that lanes of so many bytes hold, in turn."""
        return self.order

    def in_order(self, members: Sequence[Member]) -> Sequence[Member]:
        """From the order of addresses to that of significance, or back."""
        return members if self.forwards else members[::-1]

    def _cell(self, value: Value, trip: int, byte: int) -> Cell:
        size, first = value.width // 8, value.args[0] if value.args else value
        if value.constant is not None:
            return Cell(None, value.constant >> 8 * byte & 0xFF)
        if value.op == "later":
            return self.cell(first, trip + value.shifted[1], byte)
        if isinstance(value.detail, tuple) and isinstance(stream := value.detail[0], Stream):
            return Cell(stream, self.in_order(range(size))[byte] + int(value.detail[1]) + trip * stream.stride)
        if moved := self._moved(value, trip, byte):
            return moved
        if byte and value.fits(8 * byte, "zext"):
            return ZERO
        if byte and value.fits(8 * byte, "sext"):
            return self.cell(value, trip, byte - 1).signs
        return Cell(value, 0 if value.tree else trip, byte)

    def _moved(self, value: Value, trip: int, byte: int) -> Cell | None:
        """If the value's operator only moves the byte."""
        if not value.args or value.args[0].width % 8:
            return None
        (first, *_), amount, size = value.args, value.args[-1].constant, value.args[0].width // 8
        if value.op == "and" and amount is not None and (mask := amount >> 8 * byte & 0xFF) in (0, 0xFF):
            return self.cell(first, trip, byte) if mask else ZERO
        if value.op == "cat":
            return self.cell(first, trip, byte) if byte < size else self.cell(value.args[1], trip, byte - size)
        if value.op in ("slice", "lsr", "asr", "shl") and amount is not None and amount >= 0 and not amount % 8:
            byte += amount // 8 * (-1 if value.op == "shl" else 1)
        elif value.op not in EXTENSIONS:
            return None
        if 0 <= byte < size:
            return self.cell(first, trip, byte)
        return self.cell(first, trip, size - 1).signs if value.op in ("sext", "asr") else ZERO

    def truth(self, value: Value, trip: int) -> Cell:
        value, trips = value.shifted
        return Cell(value, trip + trips, TRUTH)

    def lane(self, cells: Pack) -> tuple[Value, int] | None:
        """The value of this pass that some bytes are, and its trip."""
        index, first = next(((n, cell) for n, cell in enumerate(cells) if cell and not cell.sign), (0, ZERO))
        value, graph, width = first.source, self.graph, 8 * len(cells)
        if not isinstance(value, Value) or not value.args or not 0 <= first.place < self.lanes - value.reach:
            return None
        if first.byte == TRUTH:
            return (graph.make("sext", (value,), len(cells)), first.place) if {*cells} <= {first, None} else None
        low = 8 * (first.byte - index)
        for bits in (bits for bits in range(width, 0, -8) if 0 <= low <= value.width - bits):
            for extension in EXTENSIONS:
                whole = graph.make(extension, (graph.slice(value, low, bits),), width)
                if holds(self.of(whole, first.place), cells):
                    return whole, first.place
        return None

    # ---- Windows

    def _windows(self, pack: Pack) -> Sequence[Use]:
        """Those that hold it, whole or in a half. Lanes that start above a value's lowest byte are a last resort."""
        index, first = next(((n, c) for n, c in enumerate(pack) if c and c.varies and not c.sign), (0, ZERO))
        found: dict[bool, list[Use]] = {False: [], True: []}
        for half in (None, 0, 1) if 2 * len(pack) == self.widest else (None,):
            size, start = (len(pack), 0) if half is None else (2 * len(pack), half * len(pack))
            for window, upper, straddles in self._all_through(first, start + index, size):
                part = window[start : start + len(pack)]
                if holds(part, pack) and (part == pack or not straddles):
                    found[upper].append(Use(window, half, varying(pack) / varying(window), straddles))
        return list(dict.fromkeys(found[False] or found[True]))

    def _through(self, cell: Cell, index: int, size: int) -> Iterator[tuple[Pack, bool, bool]]:
        """The windows with `cell` at `index`; whether each one's lanes omit low bytes, and whether it straddles."""
        source = cell.source
        if isinstance(source, Stream):
            start = cell.place - self.in_order(range(size))[index]
            yield (
                tuple(self._byte_of(source, offset) for offset in self.in_order(range(start, start + size))),
                False,
                False,
            )
        elif source and cell.byte != TRUTH:
            for pitch in (width // 8 for width in WIDTHS):
                low, lanes = cell.byte - index % pitch, size // pitch
                order = self.order_at(pitch)
                own = order.index(cell.place) if cell.place in order else cell.place
                start = own - self.in_order(range(lanes))[index // pitch]
                trips = self.in_order([order[n] if 0 <= n < self.lanes else n for n in range(start, start + lanes)])
                window = tuple(c for trip in trips for c in self._lane_of(source, trip, low, pitch)) if low >= 0 else ()
                if not low % pitch and window:
                    yield window, low > 0, start % lanes != 0

    def _lane_of(self, value: Value, trip: int, low: int, pitch: int) -> Pack:
        if value.op == "carried":
            exists = trip in range(self.lanes if value in self.in_each_lane else 1)
        else:
            is_total = value.op in ("add", "sub") and value.reach
            earliest = -self.lanes if value in self._delayed else 0
            exists = earliest <= trip < (1 if is_total else self.lanes - value.reach)
        return tuple(
            self.cell(value, trip, n) if exists and 8 * n < value.width else None for n in range(low, low + pitch)
        )

    def _byte_of(self, stream: Stream, offset: int) -> Cell | None:
        cell = Cell(stream, offset)
        return cell if offset in self.touched[stream] or cell in self.first_values else None

    # ---- From pass to pass

    def advance(self, stream: Stream) -> int:
        """0 if it is no constant."""
        return 0 if stream.step.terms else stream.step.constant * (1 if self.trip.is_jammed else self.lanes)

    def following(self, pack: Pack) -> Pack | None:
        """What the pass must leave, for the next one to start with `pack`. None if that is not all history."""
        found: list[Cell | None] = []
        for cell in pack:
            source = cell and cell.source
            if not (cell and source and cell.varies):
                found.append(cell)
                continue
            if isinstance(source, Stream):
                onward = self._byte_of(source, cell.place + self.advance(source)) if self.advance(source) else None
            elif source.op == "carried":
                onward = self.cell(self.handed_on[source], cell.place, cell.byte)
            else:
                onward = cell._replace(place=cell.place + self.lanes) if cell.place < 0 else None
            if onward is None:
                return None
            found.append(onward.signs if cell.sign else onward)
        return tuple(found)

    def _first_values(self) -> dict[Cell, tuple[Register, int]]:
        """The byte of a register that holds each cell of history when the loop starts."""
        found: dict[Cell, tuple[Register, int]] = {}
        for register, value in self.trip.delays.items():
            for byte, cell in enumerate(filter(None, self.of(value, 0))):
                loaded = isinstance(cell.source, Stream) and cell.place in self.touched[cell.source]
                if (
                    cell.varies
                    and not cell.sign
                    and (loaded or found.setdefault(cell, (register, byte)) != (register, byte))
                ):
                    raise Obstacle(None, f"has another way to the value that `{register}` delays")
            if any(c and c.source and (not c.varies or c._replace(sign=False) not in found) for c in self.of(value, 0)):
                raise Obstacle(None, f"delays `{register}`, of which a part never changes")
        return found
