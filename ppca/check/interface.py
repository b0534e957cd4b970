"""Where control enters and leaves a file, and what two files must agree on there.

`.entry`, `.uexit` and `.cexit` say what is live; where they are absent, the calling convention does.
Positions are indices into `Program.statements`.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from isa.assembly.program import Data, Hint, Item, Label, Packet, Program, Unmodelled
from isa.machine import Machine, units_of
from isa.values import Register
from ppca.check.flow import flow_of
from ppca.check.saves import saves_of
from ppca.check.symbols import in_sections, public_names, taken_addresses


class Pair(NamedTuple):
    """One live value, and where each program keeps it."""

    name: str
    source: Register
    output: Register


@dataclass(frozen=True)
class Entry:
    position: int  # of its first packet
    labels: tuple[str, ...]  # all that stand on that packet, the exported ones first
    hint: Hint | None  # its `.entry`
    unchanged: tuple[Register, ...] = ()  # `pair_entries` fills these in for the source

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else "the entry"


def entries(program: Program) -> list[Entry]:
    """Each `.entry` and public name; failing all, the first packet."""
    public = public_names(program)
    starts: list[Entry] = []
    waiting: dict[tuple[str, str], list[str]] = {}  # by section, since data of another may stand before their packet
    hint = None
    for position, section, statement in in_sections(program):
        labels = waiting.setdefault((section.name, section.group), [])
        if isinstance(statement, Label):
            labels.append(statement.name)
        elif isinstance(statement, Hint) and statement.kind == "entry":
            hint = statement
        elif isinstance(statement, Packet | Unmodelled):
            if labels or hint or not starts:
                starts.append(Entry(position, tuple(sorted(labels, key=lambda n: n not in public)), hint))
            labels.clear()
            hint = None
        elif isinstance(statement, Data):
            labels.clear()
    return [entry for entry in starts if entry.hint or public.intersection(entry.labels)] or starts[:1]


def callbacks(program: Program) -> list[Entry]:
    """The further routines that others may enter: by an alias, or by the address of a label with no type."""
    flow, known = flow_of(program), entries(program)
    exported, labels = flow.listing.exported, flow.listing.labels
    aliased = {value.symbol for name, value in flow.listing.definitions.items() if name in exported}
    inner = flow.reach((entry.position for entry in known), into_calls=True)
    inner |= {target for step in flow.steps.values() if step.computed for target in step.onward} | flow.loop_bounds
    called = {call.target for step in flow.steps.values() for call in step.calls}
    found: dict[int, list[str]] = {}
    for name in sorted(labels.keys() & (taken_addresses(program) | aliased), key=labels.__getitem__):
        position = labels[name]
        if position not in inner or position in called or position in found or name in aliased:
            found.setdefault(position, []).append(name)
            inner |= flow.reach([position], into_calls=True)
    starts = {entry.position for entry in known}
    return [Entry(position, tuple(names), None) for position, names in found.items() if position not in starts]


def pair_entries(source: Program, output: Program) -> list[tuple[Entry, Entry | None]]:
    """Each entry of `source` with the one of `output` that has its label; the rest pair in order.

    Callbacks come last, and pair only by their labels. Names that share an entry in the source alone each get a pair.
    """
    ours, theirs = entries(source), entries(output)
    named = {label: entry for entry in theirs for label in entry.labels}
    found = [next((named[label] for label in entry.labels if label in named), None) for entry in ours]
    spare = iter([entry for entry in theirs if entry not in found])
    pairs = [(entry, twin or next(spare, None)) for entry, twin in zip(ours, found, strict=True)]
    public, labels = public_names(source), flow_of(output).listing.labels
    for entry, twin in list(pairs):
        places = entries_at((name for name in entry.labels if name in public), labels)
        parted = (other for other in places if twin and other.position != twin.position)
        pairs += ((replace(entry, labels=other.labels), named.get(other.name, other)) for other in parted)
    for entry in callbacks(source):
        pairs += ((replace(entry, labels=twin.labels), twin) for twin in entries_at(entry.labels, labels))
    return [(replace(entry, unchanged=unchanged(source, entry)), twin) for entry, twin in pairs]


def entries_at(names: Iterable[str], labels: Mapping[str, int]) -> list[Entry]:
    """One for each packet that some of these names stand on."""
    places: dict[int, list[str]] = {}
    for name in names:
        if name in labels:
            places.setdefault(labels[name], []).append(name)
    return [Entry(position, tuple(each), None) for position, each in places.items()]


def unchanged(source: Program, entry: Entry) -> tuple[Register, ...]:
    """The scratch registers that an entry leaves as it found them, where a caller may be relying on that."""
    machine = source.machine
    if source.serial or source.ordinary or entry.hint:
        return ()
    exempt = machine.flags | units_of([machine.convention.link, *machine.convention.results])
    units = saves_of(flow_of(source)).unchanged(entry.position) - exempt
    return tuple(machine.by_units[(unit,)] for unit in machine.widths if unit in units)


def locked(program: Program) -> tuple[Register, ...]:
    """The registers that `.lock` withdraws and no `.free` offers again."""
    hints = [statement for statement in program.statements if isinstance(statement, Hint)]
    freed = {item.register for hint in hints if hint.kind == "free" for item in hint.items}
    items = (item for hint in hints if hint.kind == "lock" for item in hint.items)
    return tuple(dict.fromkeys(item.register for item in items if item.register not in freed))


def live_in(machine: Machine, source: Entry, output: Entry) -> list[Pair]:
    """The arguments. Every physical register that is not among them starts alike in both programs."""
    return _pair_lists(source.hint, output.hint, machine.convention.arguments)


def live_out(machine: Machine, source: Hint | None, output: Hint | None) -> list[Pair]:
    """The results, given the exit directive that each program left by."""
    return _pair_lists(source, output, machine.convention.results)


def preserved(machine: Machine, entry: Entry, locks: Sequence[Register], bound: Iterable[Pair] = ()) -> list[Pair]:
    """What must agree at every exit beside the results. `bound` are the arguments and the results."""
    convention = machine.convention
    saved = () if entry.hint and machine.properties.get("entry_frees_saved") else convention.saved
    given_to_variables = units_of([pair.output for pair in bound if pair.source != pair.output])
    registers = dict.fromkeys((convention.stack, *convention.control, *saved, *locks, *entry.unchanged))
    return [Pair(r.name, r, r) for r in registers if r and given_to_variables.isdisjoint(r.units)]


def _pair_lists(source: Hint | None, output: Hint | None, convention: Sequence[Register]) -> list[Pair]:
    """Pair two lists by name, then in order. The convention stands in for a missing list."""
    usual = [Item(register.name, register) for register in convention]
    if source is None and output is None:
        return [Pair(item.name, item.register, item.register) for item in usual]
    if source is None:
        return [Pair(name, theirs, ours) for name, ours, theirs in _pair_lists(output, None, convention)]
    offered = list(output.items) if output else [i for i in source.items if not i.register.virtual] + usual
    named = {item.name: item for item in offered}
    names = {item.name for item in source.items}
    spare = iter([item for item in offered if item.name not in names])
    pairs = []
    for item in source.items:
        twin = named.get(item.name) or next(spare, item)
        pairs.append(Pair(item.name, item.register, twin.register))
    return pairs
