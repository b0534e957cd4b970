"""Link programs into one image: an address for every statement and symbol, and the bytes of the data.

Data comes first, then a page for each undefined symbol, then code, so that a program and its optimized
twin agree on every address outside the code. Sections lie a page apart, which lets a stray access fault.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from isa.assembly.expressions import compute
from isa.assembly.placement import Extent, Placement, content_of, exported_names, place, round_up, weak_names
from isa.assembly.program import Align, Data, Define, Label, Packet, Program, Reserve
from isa.diagnostics import Diagnostic, raise_errors
from isa.forms import Op
from isa.values import HERE as HERE
from isa.values import Immediate, is_formula

UNLOADED = (".debug", ".note", ".comment", ".llvm")  # prefixes of the sections that only tools read
ZEROED = (".bss", ".sbss", ".pbss", ".tbss")


@dataclass(frozen=True)
class Segment:
    """One section of one program, loaded. Packets are not encoded: their bytes are zero."""

    name: str
    address: int
    content: bytes
    executable: bool
    writable: bool


@dataclass(frozen=True)
class Image:
    """The tuples `placements`, `addresses` and `symbols` have one member for each program."""

    programs: tuple[Program, ...]
    placements: tuple[Placement, ...]
    addresses: tuple[tuple[int, ...], ...]  # of each statement
    symbols: tuple[Mapping[str, int], ...]  # all that the program can name, apart from `HERE`
    exported: Mapping[str, int]
    undefined: Mapping[str, int]  # with addresses at which nothing is loaded
    segments: tuple[Segment, ...]  # in order of address
    end: int  # above every address in use

    @property
    def far(self) -> frozenset[Op]:
        """The operations that the assembler extends, because their labels are out of reach."""
        return frozenset(op for placement in self.placements for op in placement.far)

    @property
    def text_bytes(self) -> int:
        return sum(placement.text_bytes for placement in self.placements)

    @property
    def data_bytes(self) -> int:
        """Constants and initialized data; zeroed sections take no room in an object file."""
        return sum(len(s.content) for s in self.segments if not (s.executable or s.name.startswith(ZEROED)))

    def packets(self) -> Iterator[tuple[int, int, int, Packet]]:
        """Every packet, after its program's number, its address and its size."""
        for number, program in enumerate(self.programs):
            places = self.placements[number].places
            for statement, address, at in zip(program.statements, self.addresses[number], places, strict=True):
                if isinstance(statement, Packet):
                    yield number, address, at.size, statement


def resolve(value: Immediate, symbols: Mapping[str, int], here: int) -> int:
    """The number that `value` stands for in a statement at the address `here`."""
    return compute(value, symbols, here)


class _AddressSpace:
    def __init__(self, word: int) -> None:
        self.page = 1 << min(12, word // 4 + 2)
        self.end = 16 * self.page

    def take(self, size: int, boundary: int = 1) -> int:
        address = round_up(self.end, boundary)
        self.end = round_up(address + size, self.page) + self.page
        return address


def link(programs: Sequence[Program]) -> Image:
    placements = tuple(map(place, programs))
    owners = _owners(programs)
    missing = {name for program in programs for name in _used(program) - _definitions(program).keys()}

    space = _AddressSpace(programs[0].machine.word)
    extents = [(n, extent) for n, placement in enumerate(placements) for extent in placement.extents.values()]
    bases = {(n, e.section.name): space.take(e.size, e.boundary) for n, e in extents if _is_data(e)}
    undefined = {name: space.take(0) for name in sorted(missing - owners.keys() - {HERE}) if not is_formula(name)}
    bases |= {(n, e.section.name): space.take(e.size, e.boundary) for n, e in extents if not _is_data(e)}

    addresses = tuple(
        tuple(bases[number, at.section] + at.offset for at in placement.places)
        for number, placement in enumerate(placements)
    )
    symbols = _symbol_tables(programs, addresses, owners, undefined)
    for program, table in zip(programs, symbols, strict=True):
        table |= {name: resolve(Immediate.address_of(name), table, 0) for name in _used(program) if is_formula(name)}
    segments = [
        segment
        for n, program in enumerate(programs)
        for segment in _load(program, placements[n], symbols[n], addresses[n])
    ]
    segments.sort(key=lambda segment: segment.address)
    exported = {name: symbols[number][name] for name, number in owners.items()}
    return Image(tuple(programs), placements, addresses, symbols, exported, undefined, tuple(segments), space.end)


def _is_data(extent: Extent) -> bool:
    return not (extent.section.executable or extent.section.name.startswith(UNLOADED))


def _definitions(program: Program) -> dict[str, Label | Reserve | Define]:
    return {s.name: s for s in program.statements if isinstance(s, Label | Reserve | Define)}


def _used(program: Program) -> set[str]:
    values: list[Immediate] = []
    for statement in program.statements:
        match statement:
            case Packet():
                values += (arg for op in statement.ops for arg in op.args if isinstance(arg, Immediate))
            case Data():
                values += (*statement.values, statement.count or Immediate(0))
            case Define():
                values.append(statement.value)
    return {name for value in values for name, _ in value.symbols}


def _owners(programs: Sequence[Program]) -> dict[str, int]:
    """Which program supplies each global symbol. A weak or common definition yields to any other."""
    firm: dict[str, tuple[int, Label | Reserve | Define]] = {}
    yielding: dict[str, int] = {}
    faults = []
    for number, program in enumerate(programs):
        names = exported_names(program)
        weak = weak_names(program)
        for name, definition in _definitions(program).items():
            if name in weak or (isinstance(definition, Reserve) and definition.exported):
                yielding.setdefault(name, number)
            elif name in names and name in firm:
                note = (firm[name][1].at, "first defined here")
                faults.append(Diagnostic(f"the global symbol `{name}` is defined twice", definition.at, (note,)))
            elif name in names:
                firm[name] = number, definition
    raise_errors(faults)
    return yielding | {name: number for name, (number, _) in firm.items()}


def _symbol_tables(
    programs: Sequence[Program],
    addresses: Sequence[Sequence[int]],
    owners: Mapping[str, int],
    undefined: Mapping[str, int],
) -> tuple[dict[str, int], ...]:
    tables = tuple(dict(undefined) for _ in programs)
    waiting: list[tuple[int, int, Define]] = []
    exported = [exported_names(program) for program in programs]
    own: list[dict[str, int]] = [{} for _ in programs]  # even those that another program replaces

    def define(number: int, name: str, value: int, absolute: bool = False) -> None:
        own[number][name] = value
        if owners.get(name) == number:
            for table in tables:
                table.setdefault(name, value)
        if owners.get(name) == number or name not in exported[number] or absolute:
            tables[number][name] = value

    for number, program in enumerate(programs):
        for statement, address in zip(program.statements, addresses[number], strict=True):
            if isinstance(statement, Label | Reserve):
                define(number, statement.name, address)
            elif isinstance(statement, Define):
                waiting.append((number, address, statement))
    defined = [_definitions(program) for program in programs]
    while waiting:
        blocked = []
        for number, address, equate in waiting:
            # The assembler works an alias out, from this file's definitions. It also fills in a weak number.
            names = {name for name, _ in equate.value.symbols if not is_formula(name)} - {HERE}
            scopes = {n: own if n in defined[number] and not equate.reference else tables for n in names}
            if all(name in scope[number] for name, scope in scopes.items()):
                known = {name: scope[number][name] for name, scope in scopes.items()}
                define(number, equate.name, resolve(equate.value, known, address), absolute=not equate.value.symbols)
            else:
                blocked.append((number, address, equate))
        if len(blocked) == len(waiting):
            raise_errors(Diagnostic(f"`{s.name}` is defined in terms of itself", s.at) for _, _, s in blocked)
        waiting = blocked
    return tables


def _load(
    program: Program, placement: Placement, symbols: Mapping[str, int], addresses: Sequence[int]
) -> Iterator[Segment]:
    loaded = {name: e for name, e in placement.extents.items() if e.size and not name.startswith(UNLOADED)}
    contents = {name: bytearray(extent.size) for name, extent in loaded.items()}
    bases = {}
    for statement, at, address in zip(program.statements, placement.places, addresses, strict=True):
        bases[at.section] = address - at.offset
        if isinstance(statement, Data | Align) and at.section in loaded:
            content = content_of(statement, symbols, address, at.size, program.machine.endian)
            content = content[: at.size]
            contents[at.section][at.offset : at.offset + len(content)] = content
    for name, extent in loaded.items():
        section = extent.section
        yield Segment(name, bases[name], bytes(contents[name]), section.executable, section.writable)
