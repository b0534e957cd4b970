"""Where control enters and leaves a file, and what two files must agree on there.

`.entry`, `.uexit` and `.cexit` say what is live; where they are absent, the calling convention does.
Positions are indices into `Program.statements`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isa.assembly.program import Data, Declare, Hint, Item, Label, Packet, Program, Section, Unmodelled
from isa.machine import Machine, units_of
from isa.values import Immediate, Register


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

    @property
    def name(self) -> str:
        return self.labels[0] if self.labels else "the entry"


def entries(program: Program) -> list[Entry]:
    """Each `.entry`, global label, and function whose address is taken; failing all, the first packet."""
    public = _declared(program, "global") | (_declared(program, "function") & taken_addresses(program))
    starts: list[Entry] = []
    labels: list[str] = []
    hint = None
    for position, statement in enumerate(program.statements):
        if isinstance(statement, Label):
            labels.append(statement.name)
        elif isinstance(statement, Hint) and statement.kind == "entry":
            hint = statement
        elif isinstance(statement, Packet | Unmodelled):
            if labels or hint or not starts:
                starts.append(Entry(position, tuple(sorted(labels, key=lambda n: n not in public)), hint))
            labels, hint = [], None
        elif isinstance(statement, Data | Section):
            labels = []
    return [entry for entry in starts if entry.hint or public.intersection(entry.labels)] or starts[:1]


def _declared(program: Program, what: str) -> set[str]:
    return {name for s in program.statements if isinstance(s, Declare) and s.what == what for name in s.names}


def taken_addresses(program: Program) -> set[str]:
    """The symbols that data holds, or that an operation other than a jump mentions."""
    values: list[Immediate] = []
    for statement in program.statements:
        if isinstance(statement, Data):
            values += statement.values
        elif isinstance(statement, Packet):
            plain = (op for op in statement.ops if not op.form.transfers_control)
            values += (arg for op in plain for arg in op.args if isinstance(arg, Immediate))
    return {name for value in values for name, _ in value.symbols}


def pair_entries(source: Program, output: Program) -> list[tuple[Entry, Entry | None]]:
    """Each entry of `source` with the one of `output` that has its label; the rest pair in order."""
    ours, theirs = entries(source), entries(output)
    named = {label: entry for entry in theirs for label in entry.labels}
    found = [next((named[label] for label in entry.labels if label in named), None) for entry in ours]
    spare = iter([entry for entry in theirs if entry not in found])
    return [(entry, twin or next(spare, None)) for entry, twin in zip(ours, found, strict=True)]


def exits(program: Program) -> dict[int, Hint]:
    """Each `.uexit` and `.cexit`, by the last packet before it: a return, or its last delay slot."""
    found = {}
    last = -1
    for position, statement in enumerate(program.statements):
        if isinstance(statement, Packet | Unmodelled):
            last = position
        elif isinstance(statement, Hint) and statement.kind in ("uexit", "cexit"):
            found[last] = statement
    return found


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
    registers = dict.fromkeys((convention.stack, *convention.control, *saved, *locks))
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
