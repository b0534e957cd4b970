"""Data keeps its contents, size and alignment.

An object runs from a label, or from the start of its section, to the next label. Private constants may come
and go, since `-Os` makes and drops tables, and where a jump table leads is for the proof to follow.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

from isa.assembly.placement import RESERVED_SECTION
from isa.assembly.program import Align, Data, Label, Packet, Reserve, Section, Unmodelled, Verbatim
from isa.diagnostics import Diagnostic, Span
from ppca.check.flow import Flow
from ppca.check.symbols import in_sections, is_loaded, references


@dataclass
class Object:
    name: str  # as a message would call it
    label: str | None
    section: Section
    boundary: int  # that is asked for just before it
    at: Span | None
    parts: list[Data | Align] = field(default_factory=list)
    stated_size: str = ""  # by `.size`

    @property
    def size(self) -> int:
        data = (part for part in self.parts if isinstance(part, Data))
        return sum(part.size * len(part.values) + len(part.content) + part.zeros for part in data)


def keeps_data(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    ours, theirs = _objects(source), _objects(output)
    followed, after_a_gap = private_jump_tables(source), False
    for name, mine in ours.items():
        if other := theirs.get(name):
            for what, was, now in _differences(mine, other, after_a_gap):
                yield Diagnostic(f"the {what} of {name} is {was} in the source and {now} in the output", other.at)
            if mine.label not in followed and not _same_contents(mine, other, source):
                yield Diagnostic(f"the contents of {name} differ in the output", other.at)
        after_a_gap = other is None or (after_a_gap and not mine.parts)
    for which, here, there in (("source", ours, theirs), ("output", theirs, ours)):
        for each in (here[name] for name in here if name not in there and here[name].label is None):
            yield Diagnostic(f"only the {which} has {each.name}", each.at)


def keeps_data_in_place(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """An access may run from one object into the next, and a section may be read as a whole."""
    ours, theirs = _objects(source), _objects(output)
    named = {name for reference in references(source.listing.program) for name in reference.names}
    for name, mine in ours.items():
        if name not in theirs and (mine.section.writable or (mine.parts and mine.label not in named)):
            yield Diagnostic(f"only the source has {name}", mine.at)
    for name, other in theirs.items():
        if name not in ours and other.section.writable:
            yield Diagnostic(f"only the output has {name}", other.at)

    def order(objects: dict[str, Object]) -> list[tuple[str, str]]:
        common = ((each.section.name, name) for name, each in objects.items() if name in ours and name in theirs)
        return sorted(common, key=lambda place: place[0])

    for (_, name), _ in ((a, b) for a, b in zip(order(ours), order(theirs), strict=True) if a != b):
        yield Diagnostic(f"{name} lies elsewhere in the output", theirs[name].at)
        return


def private_jump_tables(flow: Flow) -> set[str]:
    """Those that the file's own computed jumps go through, and that nothing can change."""
    listing = flow.listing
    targets = {target for step in flow.steps.values() if step.computed for target in step.onward}
    named = {name for each in references(listing.program) if each.op for name in each.names}

    def is_followed(label: str) -> bool:
        names = {name for data in listing.data[label] for value in data.values for name, n in value.symbols if n > 0}
        return all(listing.labels.get(name) in targets for name in names)

    return set(filter(is_followed, listing.jump_tables & listing.constants & named - listing.exported))


def _differences(ours: Object, theirs: Object, after_a_gap: bool) -> Iterator[tuple[str, object, object]]:
    """A dropped table may leave its alignment to the next object."""
    if ours.size != theirs.size:
        yield "size", ours.size, theirs.size
    if ours.stated_size and theirs.stated_size and ours.stated_size != theirs.stated_size:
        yield "`.size`", ours.stated_size, theirs.stated_size
    if ours.boundary != theirs.boundary and not (after_a_gap and ours.boundary < theirs.boundary):
        yield "alignment", ours.boundary, theirs.boundary
    if ours.section.writable != theirs.section.writable:
        was, now = ("writable" if each.section.writable else "read-only" for each in (ours, theirs))
        yield "section", was, now


def _same_contents(ours: Object, theirs: Object, flow: Flow) -> bool:
    def image(parts: list[Data | Align]) -> tuple[bytes, list[object]]:
        """The bytes, and the places of what only the linker or the layout can fill in."""
        content, rest = bytearray(), list[object]()
        for part in parts:
            if isinstance(part, Align):
                rest.append((len(content), part.boundary, part.fill, part.most))
                continue
            rest += [(len(content), part.leb128, part.count)] if part.leb128 or part.count else []
            for value in part.values:
                rest += [(len(content), part.size, sorted(value.symbols))] if value.symbols else []
                content += (value.constant % (1 << 8 * part.size)).to_bytes(part.size, flow.machine.endian)
            content += part.content + bytes(part.zeros)
        return bytes(content), rest

    return image(ours.parts) == image(theirs.parts)


def _objects(flow: Flow) -> dict[str, Object]:
    found: dict[str, Object] = {}
    current: dict[str, Object | None] = {}  # by section; None in code
    aligns: dict[str, list[Align]] = {}  # since the last datum or label

    def begin(label: str | None, section: Section, boundary: int, at: Span | None) -> Object:
        name = f"`{label}`" if label else f"the data at the start of `{section.name}`"
        found[name] = Object(name, label, section, boundary, at)
        return found[name]

    for _, section, statement in in_sections(flow.listing.program):
        pending = aligns.setdefault(section.name, [])
        boundary = max((each.boundary for each in pending), default=1)
        match statement:
            case Reserve():
                reserved = begin(statement.name, RESERVED_SECTION, statement.boundary, statement.at)
                reserved.parts.append(Data("", zeros=statement.size))
            case Align():
                pending.append(statement)
            case Packet() | Unmodelled():
                current[section.name], pending[:] = None, []
            case Label() if is_loaded(section):
                is_data = (
                    not section.executable
                    or flow.listing.aliases.get(statement.name, statement.name) in flow.listing.data
                )
                current[section.name] = begin(statement.name, section, boundary, statement.at) if is_data else None
                pending.clear()
            case Data() if is_loaded(section):
                if section.name not in current and not section.executable:
                    current[section.name], pending[:] = begin(None, section, boundary, statement.at), []
                if holder := current.get(section.name):
                    holder.parts += *pending, statement
                pending.clear()
            case Verbatim() if len(words := statement.text.replace(",", " ").split()) == 3 and words[0] == ".size":
                if words[2].isdigit() and (sized := found.get(f"`{words[1]}`")):
                    sized.stated_size = words[2]
    return found
