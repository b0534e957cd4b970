"""Give each statement of one program its section and offset, as the assembler would.

A branch whose label is out of reach grows, which may put others out of reach, so placing is repeated
until no further operation is found to be far. An operation never shrinks again, so this ends.
Data whose length depends on a distance is measured again each time too.
"""

from collections.abc import Container, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Literal, NamedTuple

from isa.assembly import limits
from isa.assembly.encodings import leb128
from isa.assembly.expressions import compute
from isa.assembly.program import (
    Align,
    Data,
    Declare,
    Define,
    Label,
    Packet,
    Program,
    Reserve,
    Section,
    Statement,
    Unmodelled,
)
from isa.diagnostics import Diagnostic, Error
from isa.forms import ImmediateOperand, Op
from isa.packets import Packing
from isa.values import Immediate

FIRST_SECTION = Section(".text", executable=True, writable=False, text=".text")
RESERVED_SECTION = Section(".bss", executable=False, writable=True, text=".bss")

# Where only the linker knows the distance, the assembler extends whatever reaches less than this.
LINKER_REACH = 1 << 20
_MOST_ROUNDS = 64


class Place(NamedTuple):
    section: str
    offset: int
    size: int


@dataclass
class Extent:
    """One section of one program."""

    section: Section
    size: int = 0
    boundary: int = 1


@dataclass(frozen=True)
class Placement:
    places: tuple[Place, ...]  # one for each statement
    labels: Mapping[str, Place]  # reserved symbols too
    extents: Mapping[str, Extent]
    far: frozenset[Op]

    @property
    def text_bytes(self) -> int:
        return sum(extent.size for extent in self.extents.values() if extent.section.executable)


def place(program: Program) -> Placement:
    packing = program.machine.packing
    packets = {index: s for index, s in enumerate(program.statements) if isinstance(s, Packet)}
    sizes = {index: packing.size(packet.ops) for index, packet in packets.items()}
    branches = [(index, op, *aim) for index, p in packets.items() for op in p.ops for aim in _aims(op, p, packing)]
    elastic = {i: s for i, s in enumerate(program.statements) if isinstance(s, Data) and (s.leb128 or s.count)}
    exported = exported_names(program) if packing.extends_jumps else set()
    unknown = LINKER_REACH - 1 if packing.extends_jumps else 0
    far: frozenset[Op] = frozenset()
    while True:
        placement = _place_data(program, sizes, far, elastic)
        grown = [
            (index, op)
            for index, op, target, reach in branches
            if op not in far and not -reach <= _distance(placement, index, target, exported, unknown) < reach
        ]
        if not grown:
            return placement
        far |= {op for _, op in grown}
        for index, _ in grown:
            sizes[index] = packing.size(packets[index].ops, far=far)


def exported_names(program: Program) -> set[str]:
    exports = (s for s in program.statements if isinstance(s, Declare) and s.what == "global")
    common = {s.name for s in program.statements if isinstance(s, Reserve) and s.exported}
    return common | {name for export in exports for name in export.names}


def weak_names(program: Program) -> set[str]:
    return {name for s in program.statements if isinstance(s, Declare) and s.weak for name in s.names}


def round_up(offset: int, boundary: int) -> int:
    return offset + -offset % boundary


def _aims(op: Op, packet: Packet, packing: Packing) -> Iterator[tuple[Immediate, int]]:
    """The code labels that `op` names, each with its reach, which the packet's encoding may shorten."""
    for kind, arg in zip(op.form.operands, op.args, strict=True):
        if isinstance(kind, ImmediateOperand) and kind.reach and isinstance(arg, Immediate) and arg.symbols:
            yield arg, packing.reach(packet.ops, op, kind.reach)


def _distance(placement: Placement, index: int, target: Immediate, exported: Container[str], unknown: int) -> int:
    source, label = placement.places[index], placement.labels.get(target.symbol or "")
    if label is None or label.section != source.section or target.symbol in exported:
        return unknown
    return label.offset + target.constant - source.offset


def _place_data(program: Program, sizes: dict[int, int], far: frozenset[Op], elastic: Mapping[int, Data]) -> Placement:
    """Place the program until the `sizes` of the `elastic` statements hold still."""
    for _ in range(_MOST_ROUNDS + 2 * len(elastic)):
        placement = _place_once(program, sizes, far)
        offsets = _offsets(program, placement) if elastic else {}
        for index, data in elastic.items():
            at = placement.places[index]
            sizes[index] = at.size
            with suppress(KeyError):  # it names another file's symbol
                if data.count:
                    size = max(0, compute(data.count, offsets, at.offset)) * len(data.content)
                    sizes[index] = min(size, limits.DATA_BYTES)
                else:
                    sizes[index] = len(content_of(data, offsets, at.offset, at.size, program.machine.endian))
            if sizes[index] != at.size and data.count:  # what follows has moved
                break
        moved = [data for index, data in elastic.items() if sizes.get(index) != placement.places[index].size]
        if not moved:
            return placement
    raise Error(Diagnostic("the size of this data depends on itself", moved[0].at))


def _offsets(program: Program, placement: Placement) -> dict[str, int]:
    offsets = {name: at.offset for name, at in placement.labels.items()}
    for statement, at in zip(program.statements, placement.places, strict=True):
        if isinstance(statement, Define):
            with suppress(KeyError):
                offsets[statement.name] = compute(statement.value, offsets, at.offset)
    return offsets


def _place_once(program: Program, sizes: Mapping[int, int], far: frozenset[Op]) -> Placement:
    current = Extent(FIRST_SECTION)
    extents = {FIRST_SECTION.name: current}
    places, labels = [], {}
    for index, statement in enumerate(program.statements):
        if isinstance(statement, Section):
            current = extents.setdefault(statement.name, Extent(statement))
        extent = current
        if isinstance(statement, Reserve):
            extent = extents.setdefault(RESERVED_SECTION.name, Extent(RESERVED_SECTION))
            extent.size = round_up(extent.size, statement.boundary)
        if isinstance(statement, Reserve | Align):
            extent.boundary = max(extent.boundary, statement.boundary)
        size = sizes[index] if index in sizes else size_of(statement, extent.size)
        places.append(Place(extent.section.name, extent.size, size))
        extent.size += size
        if isinstance(statement, Label | Reserve):
            labels[statement.name] = places[-1]
    return Placement(tuple(places), labels, extents, far)


def size_of(statement: Statement, offset: int) -> int:
    """The bytes that any statement but a packet takes at `offset`; an estimate, for elastic data."""
    match statement:
        case Data():
            return statement.size * len(statement.values) + len(statement.content) + statement.zeros
        case Align():
            skipped = -offset % statement.boundary
            return skipped if statement.most is None or skipped <= statement.most else 0
        case Reserve() | Unmodelled():
            return statement.size
    return 0


def content_of(
    statement: Data | Align, symbols: Mapping[str, int], address: int, size: int, endian: Literal["big", "little"]
) -> bytes:
    """The bytes of a statement that was given `size` of them. Zeros at the end may be left out."""
    if isinstance(statement, Align) or statement.count:
        pattern = statement.fill if isinstance(statement, Align) else statement.content
        return pattern * (size // max(1, len(pattern)))
    content, each = bytearray(), statement.size
    for index, value in enumerate(statement.values, 1):
        number = compute(value, symbols, address + len(content))
        if statement.leb128:  # it never shrinks, or the layout might not settle
            least = size - len(content) if index == len(statement.values) else 1
            content += leb128(number, statement.leb128 == "signed", least)
        else:
            content += (number % (1 << 8 * each)).to_bytes(each, endian)
    return bytes(content) + statement.content
