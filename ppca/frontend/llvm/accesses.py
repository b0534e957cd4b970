"""Loads, stores and block moves, in pieces as wide as their alignment and the machine allow."""

from collections.abc import Iterator
from functools import reduce
from typing import NamedTuple

from isa.semantics import Const, Expr, Load, Store
from ppca.frontend.llvm.integers import LONG, Integers, held_in, joined
from ppca.frontend.llvm.syntax import WORD_BYTES
from ppca.frontend.llvm.words import low_bits

MOST_PIECES = 16  # of a block move without a loop


class Place(NamedTuple):
    address: Expr
    alignment: int
    observed: bool = False


class Accesses:
    def __init__(self, integers: Integers) -> None:
        self.integers, self.words, selector = integers, integers.words, integers.selector
        in_pairs = selector.pair_kind and selector.has(Load(selector.sample("pointer"), LONG))
        self.widest = 2 * WORD_BYTES if in_pairs else WORD_BYTES

    def _pieces(self, size: int, alignment: int) -> Iterator[tuple[int, int]]:
        """Each with its offset and its size."""
        offset = 0
        while offset < size:
            yield offset, (piece := min(alignment, self.widest, 1 << (size - offset).bit_length() - 1))
            offset += piece

    def _fields(self, place: Place, bits: int) -> Iterator[tuple[Expr, int, int]]:
        """The pieces of a value, each with its address, its bits, and their position in the value."""
        size, little = (bits + 7) // 8, self.words.graph.machine.endian == "little"
        for offset, piece in self._pieces(size, place.alignment):
            yield (
                self.words.op("add", place.address, offset),
                8 * piece,
                8 * (offset if little else size - offset - piece),
            )

    def load(self, place: Place, bits: int, extension: str = "zext") -> Expr:
        op, fields = self.integers.op, list(self._fields(place, bits))
        if len(fields) == 1:
            return self.words.load(place.address, fields[0][1], extension, place.observed)
        parts = ((self.words.load(at, size, "zext", place.observed), position) for at, size, position in fields)
        widened = ((self.integers.resized(part, part.width, held_in(bits), "zext"), at) for part, at in parts)
        shifted = (op("shl", part, position) for part, position in widened)
        return reduce(lambda total, part: op("or", total, part), shifted)

    def store(self, place: Place, value: Expr, bits: int) -> None:
        integers = self.integers
        value = integers.extended(value, bits, "zext") if bits % 8 else value
        for address, size, position in self._fields(place, bits):
            if size == LONG:
                stored = integers.pair(integers.resized(integers.op("lsr", value, position), value.width, LONG, "zext"))
            else:
                part = integers.low(integers.op("lsr", value, position))
                stored = low_bits(part, size)
            self.words.perform(Store(address, stored), observed=place.observed)

    def copy(self, to: Place, source: Place, size: int, overlapping: bool = False) -> None:
        """Without a loop."""
        alignment, waiting = min(to.alignment, source.alignment), []
        for offset, piece in self._pieces(size, alignment):
            into, out_of = (each._replace(address=self.words.op("add", each.address, offset)) for each in (to, source))
            waiting.append((into, self.load(out_of, 8 * piece), 8 * piece))
            if not overlapping:
                self.store(*waiting.pop())
        for each in waiting:
            self.store(*each)

    def _is_short(self, size: Expr, *places: Place) -> bool:
        """A loop would not keep the accesses of a volatile object observed."""
        most = MOST_PIECES * min(self.widest, *(place.alignment for place in places))
        return isinstance(size, Const) and (size.value <= most or any(place.observed for place in places))

    def _in_words(self, size: Expr, *places: Place) -> bool:
        return isinstance(size, Const) and all(
            n % WORD_BYTES == 0 for n in (size.value, *(p.alignment for p in places))
        )

    def move(self, to: Place, source: Place, size: Expr, overlapping: bool) -> None:
        if self._is_short(size, to, source) and isinstance(size, Const):
            self.copy(to, source, size.value, overlapping)
        elif self._in_words(size, to, source) and not overlapping:
            self.integers.library("copy_words", [to.address, source.address, self.words.op("lsr", size, 2)])
        else:
            self.integers.library("move_bytes" if overlapping else "copy_bytes", [to.address, source.address, size])

    def fill(self, to: Place, byte: Expr, size: Expr) -> None:
        op, pattern = self.words.op, self.words.extension(byte, 8, "zext")
        for places in (8, 16):
            pattern = op("or", pattern, op("shl", pattern, places))
        if self._is_short(size, to) and isinstance(size, Const):
            for offset, piece in self._pieces(size.value, to.alignment):
                value = joined([pattern, pattern]) if 8 * piece == LONG else pattern
                self.store(to._replace(address=op("add", to.address, offset)), value, 8 * piece)
        elif self._in_words(size, to):
            self.integers.library("fill_words", [to.address, pattern, op("lsr", size, 2)])
        else:
            self.integers.library("fill_bytes", [to.address, byte, size])
