"""Where things lie while two programs are compared.

Both get the same addresses for their data, their undefined symbols, their stack and their buffers. Only
code may lie differently, and constants that the output has rearranged.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from isa.assembly.layout import UNLOADED, Image, link
from isa.assembly.placement import FIRST_SECTION, weak_names
from isa.assembly.program import Comment, Data, Define, Label, Program, Section, Statement
from isa.values import Immediate
from ppca.check.symbols import in_sections
from sim.microcode import Words

REFERENCES = Section(".note.references", executable=False, writable=False, text="")
DISPLACEMENT = 0x1140  # keeps every usual alignment, and changes two bytes of an address
ROOM = 64  # bytes


@dataclass(frozen=True)
class AddressMap:
    """Places far above the image, at fractions of the address space that no usual constant comes near."""

    word: int

    def _at(self, sixteen_bits: int) -> int:
        return (sixteen_bits << self.word >> 16) & -64

    def buffer(self, number: int) -> int:
        return self._at(0x2100 + number % 16 * 0x400)

    @property
    def buffer_reach(self) -> int:
        return self._at(0x100)

    @property
    def heap(self) -> range:
        return range(self._at(0x6300), self._at(0x6300) + min(1 << 16, self._at(0x400)), 8)

    @property
    def stack(self) -> range:
        """What lies below the entry's stack pointer, and is the program's own."""
        return range(self._at(0x7200), self._at(0x7600))

    @property
    def frames(self) -> tuple[int, int]:
        """The bounds of the stack together with the arguments that the caller has put above it."""
        return self.stack.start, self.stack.stop + self.buffer_reach

    def return_address(self, depth: int) -> int:
        return self._at(0x6900) + 8 * depth


class _Padding(Data):
    """What makes a section as long as the other program's."""


def link_alike(source: Program, output: Program) -> tuple[Image, Image]:
    images = link([_overridden(source)]), link([_overridden(output)])
    ours, theirs = ({s.name: len(s.content) for s in image.segments if not s.executable} for image in images)
    if images[0].undefined == images[1].undefined and ours == theirs and not moved_sections(*images):
        return images
    # Give both the same data sections, in one order and of one size, and the same undefined symbols.
    extents = [extent for image in images for extent in image.placements[0].extents.values()]
    sections = {e.section.name: e.section for e in extents if _is_data(e.section)}
    sizes = {name: max(e.size for e in extents if e.section.name == name) for name in sections}
    names = sorted({*images[0].undefined, *images[1].undefined})

    def padded(image: Image) -> Image:
        own = image.placements[0].extents
        statements: list[Statement] = [*sections.values(), FIRST_SECTION, *image.programs[0].statements]
        for name, section in sections.items():
            statements += section, _Padding("", zeros=sizes[name] - (own[name].size if name in own else 0))
        statements += REFERENCES, Data("", values=tuple(map(Immediate.address_of, names)))
        return link([replace(image.programs[0], statements=tuple(statements))])

    return padded(images[0]), padded(images[1])


def padding(image: Image) -> list[range]:
    """The addresses past the end of a program's own data at which the other program has some."""
    placed = zip(image.programs[0].statements, image.addresses[0], strict=True)
    return [range(at, at + each.zeros) for each, at in placed if isinstance(each, _Padding) and each.zeros]


def _overridden(program: Program) -> Program:
    """As if another file defined its weak aliases and its weak data, so that nothing is known of them."""
    weak, statements = weak_names(program), list(program.statements)
    for position, section, statement in in_sections(program) if weak else ():
        is_alias = isinstance(statement, Define) and statement.name in weak
        if is_alias or (isinstance(statement, Label) and statement.name in weak and not section.executable):
            statements[position] = Comment(None)
    return replace(program, statements=tuple(statements)) if weak else program


def moved_sections(source: Image, output: Image) -> list[Section]:
    """The data sections of the source that hold a symbol which lies elsewhere in the output."""
    ours, theirs, placement = source.symbols[0], output.symbols[0], source.placements[0]
    moved = (at.section for name, at in placement.labels.items() if theirs.get(name, ours[name]) != ours[name])
    sections = (placement.extents[name].section for name in dict.fromkeys(moved))
    return [section for section in sections if _is_data(section)]


def data_sections(image: Image) -> list[Section]:
    return [extent.section for extent in image.placements[0].extents.values() if _is_data(extent.section)]


def displace(image: Image, moved: list[Section]) -> Image:
    """The same program, with its code and the sections `moved` at other addresses."""
    program = image.programs[0]
    code = [extent.section for extent in image.placements[0].extents.values() if extent.section.executable]
    # Naming every section first keeps them in their order.
    order = [extent.section for extent in image.placements[0].extents.values()]

    def gaps() -> Iterator[Statement]:
        for section in (*moved, *code):
            yield from (section, Data("", zeros=DISPLACEMENT if section.executable else DISPLACEMENT & 0xFF))

    return link([replace(program, statements=(*order, *gaps(), FIRST_SECTION, *program.statements))])


def widen_lost_tables(source: Image, output: Image) -> Image:
    """The source, with room after each table of addresses that the output has dropped."""
    statements, lost, last = list(source.programs[0].statements), False, {}
    for index, statement in enumerate(statements):
        if isinstance(statement, Label):
            label, lost = statement.name, statement.name not in output.symbols[0]
        elif lost and isinstance(statement, Data) and any(value.symbols for value in statement.values):
            last[label] = index, statement
    for index, data in last.values():
        statements[index] = replace(data, values=data.values + (Immediate(0),) * (ROOM // data.size))
    return link([replace(source.programs[0], statements=tuple(statements))])


def relocated(addresses: Words, before: Image, after: Image) -> Words:
    """Where the data at `addresses` lie in `after`, which ends in the same statements."""
    places = zip(*map(reversed, (before.programs[0].statements, before.addresses[0], after.addresses[0])), strict=False)
    moves = sorted((old, new) for statement, old, new in places if isinstance(statement, Data))
    old, new = np.array([(0, 0), *moves], np.uint64).T
    item = np.searchsorted(old, addresses, "right") - 1
    found: Words = addresses - old[item] + new[item]
    return found


def _is_data(section: Section) -> bool:
    return not (section.executable or section.name.startswith(UNLOADED))
