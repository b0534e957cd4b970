"""Look-up tables of differences: their layout, their data, and the expressions that unpack them.

Each difference is a field of as few bits as its values need. Addresses within one symbol are stored as
offsets from it. A row either gives each field a byte, halfword or word that one load fetches, or packs the
fields into words, which is smaller but takes code to undo. Callers try both and keep the smaller total.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

from isa.assembly.program import Align, Data, Label, Statement
from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.semantics import Apply, Const, Expr, Load, Symbolic, apply, const, signed
from isa.values import Immediate
from ppca.passes.size.regions import Column

DIRECTIVES = {1: ".byte", 2: ".half", 4: ".word"}


class Field(NamedTuple):
    values: tuple[Immediate, ...]
    bits: int
    signed: bool = False
    base: Expr | None = None  # to add to it


class Cell(NamedTuple):
    """Bytes of a row that are loaded together."""

    offset: int
    size: int
    fields: tuple[tuple[int, int], ...]  # each field's number and lowest bit


@dataclass(frozen=True)
class Table:
    label: str
    entries: tuple[tuple[int, int, Immediate], ...]  # offset, size and value
    size: int

    @property
    def alignment(self) -> int:
        return max(size for _, size, _ in self.entries)

    def statements(self, machine: Machine) -> Iterator[Statement]:
        if self.alignment > 1:
            yield alignment(self.alignment, machine)
        yield Label(self.label)
        filled: list[tuple[int, Immediate]] = []
        end = 0
        for offset, size, value in [*sorted(self.entries, key=lambda e: e[0]), (self.size, 0, Immediate(0))]:
            filled += [(1, Immediate(0))] * (offset - end) + [(size, value)] * bool(size)
            end = offset + size
        for size, run in groupby(filled, key=lambda each: each[0]):
            values = [value for _, value in run]
            for start in range(0, len(values), 8):
                line = tuple(values[start : start + 8])
                yield Data(f"{DIRECTIVES[size]} {', '.join(map(str, line))}", size, line)


def alignment(boundary: int, machine: Machine) -> Align:
    return Align(boundary, f"{'.balign' if machine.dialect == 'gnu' else '.align'} {boundary}")


def field_of(column: Column, word: int) -> Field:
    if column[0].width > word:
        raise Inexpressible
    values = tuple(
        Immediate(c.value) if isinstance(c, Const) else Immediate(c.value.constant, c.value.symbols) for c in column
    )
    if len({value.symbols for value in values}) > 1:
        return Field(values, word)
    base = Symbolic(Immediate(0, values[0].symbols), word) if values[0].symbols else None
    width = column[0].width
    plain = [value.constant % (1 << width) for value in values]
    either = [signed(number, width) for number in plain]
    unsigned_bits, signed_bits = max(plain).bit_length(), 1 + max(max(either), ~min(either)).bit_length()
    numbers = either if signed_bits < unsigned_bits else plain
    return Field(tuple(map(Immediate, numbers)), min(unsigned_bits, signed_bits), numbers is either, base)


def _bytes_for(bits: int) -> int:
    return next(size for size in DIRECTIVES if bits <= 8 * size)


@dataclass(frozen=True)
class Row:
    """The layout of every row of a table."""

    fields: tuple[Field, ...]
    cells: tuple[Cell, ...]
    word: int

    @property
    def size(self) -> int:
        end = max((cell.offset + cell.size for cell in self.cells), default=0)
        return end + -end % max((cell.size for cell in self.cells), default=1)

    def entries(self, number: int) -> Iterator[tuple[int, int, Immediate]]:
        for offset, size, placed in self.cells:
            if len(placed) == 1:
                yield offset, size, self.fields[placed[0][0]].values[number]
            else:
                parts = ((self.fields[field], low) for field, low in placed)
                bits = sum(f.values[number].constant % (1 << f.bits) << low for f, low in parts)
                yield offset, size, Immediate(bits, text=hex(bits))

    def table(self, label: str, rows: int) -> Table:
        entries = (
            (n * self.size + offset, size, value) for n in range(rows) for offset, size, value in self.entries(n)
        )
        return Table(label, tuple(entries), rows * self.size)

    def unpack(self, address: Callable[[int], Expr], hold: Callable[[Expr], Expr]) -> list[Expr]:
        """The value of each field. `hold` keeps a word that several fields come from."""
        found = {}
        for offset, size, placed in self.cells:
            extension = "sext" if len(placed) == 1 and self.fields[placed[0][0]].signed else "zext"
            loaded = apply(extension, (Load(address(offset), 8 * size),), self.word)
            if len(placed) == 1:
                found[placed[0][0]] = loaded
            else:
                held = hold(loaded)
                found |= {field: self._extracted(held, self.fields[field], low) for field, low in placed}
        return [
            Apply("add", (found[number], field.base), self.word) if field.base else found[number]
            for number, field in enumerate(self.fields)
        ]

    def _extracted(self, held: Expr, field: Field, low: int) -> Expr:
        def step(name: str, value: Expr, number: int) -> Expr:
            return Apply(name, (value, const(number, self.word)), self.word) if number else value

        above = self.word - field.bits - low
        if field.signed:
            return step("asr", step("shl", held, above), above + low)
        lowered = step("lsr", held, low)
        return step("and", lowered, (1 << field.bits) - 1) if above else lowered


def layouts(columns: Sequence[Column], machine: Machine, taken: int = 0) -> list[Row]:
    """Ways to lay out a row whose first `taken` bytes are another's: a load for each field, then packed."""
    fields = tuple(field_of(column, machine.word) for column in columns)
    widest_first = sorted(range(len(fields)), key=lambda number: -fields[number].bits)
    words: list[list[int]] = []
    for number in widest_first:
        roomy = (w for w in words if sum(fields[n].bits for n in [*w, number]) <= machine.word)
        if (word := next(roomy, None)) is None:
            words.append(word := [])
        word.append(number)
    loose, packed = (_row(fields, cells, taken, machine.word) for cells in ([[n] for n in widest_first], words))
    return [loose, packed] if packed.size < loose.size else [loose]


def _row(fields: tuple[Field, ...], groups: list[list[int]], taken: int, word: int) -> Row:
    used, cells = set(range(taken)), []
    for group in groups:
        lows = [sum(fields[number].bits for number in group[:place]) for place in range(len(group) + 1)]
        size = _bytes_for(lows[-1])
        offset = next(o for o in range(0, len(used) + 2 * word, size) if used.isdisjoint(range(o, o + size)))
        used.update(range(offset, offset + size))
        cells.append(Cell(offset, size, tuple(zip(group, lows, strict=False))))
    return Row(fields, tuple(cells), word)
