"""The two memories that the engine runs on.

`FlatMemory` holds a program's sections, its stack and its buffers, and any other access is a fault.
`SparseMemory` has every address: a line is made when it is first touched, and remembers how it was used.
"""

from collections.abc import Iterable
from functools import cached_property
from mmap import ACCESS_COPY, mmap
from typing import NamedTuple

import numpy as np

from isa.assembly.layout import Image, Segment
from isa.assembly.placement import round_up
from isa.diagnostics import Diagnostic, Error
from isa.machine import Machine
from sim.microcode import ADDRESS, CONTENTS, LINE_BYTES, LINE_WORDS, SEED, TOUCHED, Words
from sim.slots import mask

NO_WORDS = np.zeros(0, np.uint64)
NO_ROWS = np.zeros((0, 3), np.uint64)
NO_DIRECTORY = np.zeros(0, np.uint16)


def page_bits(machine: Machine) -> int:
    """Small enough that no page holds the end of one linked section and the start of another."""
    return min(12, machine.word // 4 + 2)


def word_type(machine: Machine) -> str:
    return ">u8" if machine.endian == "big" else "<u8"


class Region(NamedTuple):
    name: str  # as a message would call it
    address: int
    size: int
    writable: bool = True

    @property
    def end(self) -> int:
        return self.address + self.size


class FlatMemory:
    def __init__(self, image: Image, sizes: Iterable[tuple[str, int]] = ()) -> None:
        """Load `image`, and above it make a zeroed region of each name and size, well apart."""
        self._machine = machine = image.programs[0].machine
        self._page = 1 << page_bits(machine)
        self.added: list[Region] = []
        gap = max(self._page, 1 << machine.word // 2)
        top = round_up(image.end, gap) + gap
        for name, size in sizes:
            self.added.append(Region(name, top, size))
            top = round_up(top + size, gap) + gap
        if top > 1 << machine.word:
            raise Error(Diagnostic(f"the program and its buffers do not fit {machine.word}-bit addresses"))
        self.top = top
        self.regions = [*map(_region, image.segments), *self.added]
        self.words = _untouched(top // 8)
        self.limits = self.limits_of(self.regions)
        for segment in image.segments:
            self.write(segment.address, segment.content)

    def limits_of(self, regions: Iterable[Region]) -> Words:
        limits = np.zeros((self.top // self._page, 2), np.uint64)
        for region in regions:
            pages = slice(region.address // self._page, round_up(region.end, self._page) // self._page)
            limits[pages] = region.end, region.end * region.writable
        return limits

    @cached_property
    def all_limits(self) -> Words:
        """For every page that an address can name. Those above `top` take no room, since nothing writes them."""
        limits = _untouched(2 * (1 << self._machine.word) // self._page).reshape(-1, 2)
        limits[: len(self.limits)] = self.limits
        return limits

    def holds(self, address: int, size: int) -> bool:
        return any(region.address <= address and address + size <= region.end for region in self.regions)

    def read(self, address: int, size: int) -> bytes:
        words = self.words[address // 8 : (address + size + 7) // 8]
        return words.astype(word_type(self._machine)).tobytes()[address % 8 :][:size]

    def write(self, address: int, content: bytes) -> None:
        end = address + len(content)
        whole = self.read(address - address % 8, address % 8) + content + self.read(end, -end % 8)
        words = np.frombuffer(whole, word_type(self._machine))
        self.words[address // 8 : address // 8 + len(words)] = words

    def arrays(self) -> tuple[object, ...]:
        return self.words, self.limits, NO_DIRECTORY, NO_WORDS, NO_WORDS, NO_ROWS, NO_ROWS


def _untouched(words: int) -> Words:
    """Zeros that cost nothing until they are used. NumPy would clear them all, where it reuses memory."""
    return np.frombuffer(mmap(-1, 8 * words, access=ACCESS_COPY), np.uint64)


def _region(segment: Segment) -> Region:
    return Region(f"the section `{segment.name}`", segment.address, len(segment.content), segment.writable)


def patch(machine: Machine, address: int, size: int, value: int) -> list[int]:
    """A row of `SparseMemory.patches` that puts `value` at an aligned address; of a vector, in its first word."""
    address, size = (address & -8, 8) if size > 8 else (address, size)
    low = 8 * (8 - size - address % 8 if machine.endian == "big" else address % 8)
    return [address & -8, mask(8 * size) << low, (value & mask(8 * size)) << low]


class Line(NamedTuple):
    touched: int  # a bit for each byte
    contents: bytes
    original: bytes


class SparseMemory:
    """A new line has the image's bytes within `limits`, elsewhere words from `pool`, and then `patches`."""

    def __init__(self, image: FlatMemory, machine: Machine, lines: int, accesses: int) -> None:
        self._image, self._word_type = image.words, word_type(machine)
        self._lines = np.zeros(lines * LINE_WORDS, np.uint64)
        self._directory = np.zeros(1 << (2 * lines - 1).bit_length(), np.uint16)
        self.accesses = np.zeros((accesses, 4), np.uint64)
        self.limits, self.pool, self.patches = image.limits, np.zeros(1, np.uint64), NO_ROWS

    def clear(self) -> None:
        self._directory.fill(0)

    def lines(self, count: int, seed: int) -> dict[int, Line]:
        """Of the first `count` lines, those that were filled from `seed`, by address."""
        rows = self._lines[: count * LINE_WORDS].reshape(count, LINE_WORDS)
        raw = rows[:, CONTENTS:].astype(self._word_type).tobytes()
        starts = range(0, len(raw), 2 * LINE_BYTES)
        return {
            head[ADDRESS]: Line(head[TOUCHED], raw[at : at + LINE_BYTES], raw[at + LINE_BYTES : at + 2 * LINE_BYTES])
            for head, at in zip(rows[:, :CONTENTS].tolist(), starts, strict=True)
            if head[SEED] == seed
        }

    def arrays(self) -> tuple[object, ...]:
        return self._lines, self.limits, self._directory, self._image, self.pool, self.patches, self.accesses
