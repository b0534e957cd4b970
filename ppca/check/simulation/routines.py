"""The routines to compare: where each begins in both programs, what it is given, and what it must leave."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice

from isa.assembly.program import Hint, Label, Packet
from isa.machine import Machine, units_of
from isa.values import Register, Unit
from ppca.check.certificates import Contract
from ppca.check.interface import Entry, Pair, live_in, live_out, locked, pair_entries, preserved
from ppca.check.simulation.observing import Start
from ppca.check.simulation.subject import Subject


@dataclass(frozen=True)
class Routine:
    machine: Machine
    entry: Entry
    inputs: Sequence[Pair]
    unread: frozenset[str]  # the inputs that the routine does not itself read
    starts: tuple[Start, Start]
    locks: Sequence[Register]
    contract: Contract | None = None
    _results: dict[tuple[Hint | None, Hint | None], list[Pair]] = field(default_factory=dict)

    def results(self, ours: Hint | None, theirs: Hint | None) -> list[Pair]:
        """What must agree once the two programs have left by these exits."""
        if (ours, theirs) not in self._results:
            if self.contract:
                found = _pairs(self.machine, self.contract.results | units_of([self.machine.convention.stack]))
            else:
                found = live_out(self.machine, ours, theirs)
                found += preserved(self.machine, self.entry, self.locks, [*self.inputs, *found])
            self._results[ours, theirs] = found
        return self._results[ours, theirs]


def routines(source: Subject, output: Subject, contracts: Mapping[str, Contract]) -> Iterator[Routine | Entry]:
    """An entry that the output lacks comes as it is."""
    locks = locked(source.program)
    entered, handlers = set[str](), {handler for _, handler in source.detours.handlers}
    for entry, twin in pair_entries(source.program, output.program):
        entered.update(entry.labels)
        if handlers.isdisjoint(entry.labels):  # a run comes to a handler by a fault, with the frame that it expects
            yield entry if twin is None else _public(source, output, entry, twin, locks)
    for label, contract in contracts.items():
        if label not in entered and all(label in s.label_positions for s in (source, output)):
            yield _local(source, output, contract)


def _public(source: Subject, output: Subject, entry: Entry, twin: Entry, locks: Sequence[Register]) -> Routine:
    machine, convention = source.machine, source.machine.convention
    inputs = live_in(machine, entry, twin)
    given = units_of([register for pair in inputs for register in (pair.source, pair.output)])
    read = _read_first(source, entry.position) | _read_first(output, twin.position)
    read -= units_of([convention.stack, convention.link])
    if entry.hint or twin.hint:
        defined = given | units_of([convention.link, *(p.source for p in preserved(machine, entry, locks, inputs))])
        inputs += _pairs(machine, (read - given) & units_of(convention.control))
    else:
        defined = frozenset(machine.widths)
        inputs += _pairs(machine, (read - given) & defined)
    unread = frozenset(pair.name for pair in inputs if read.isdisjoint(pair.source.units) and not entry.hint)
    # A register that the output gives to a variable holds nothing in the source.
    defined -= given - units_of([pair.source for pair in inputs])
    positions = entry.position, twin.position
    starts = _starts(source, output, positions, inputs, defined, units_of(entry.unchanged))
    return Routine(machine, entry, inputs, unread, starts, locks)


def _local(source: Subject, output: Subject, contract: Contract) -> Routine:
    machine, convention = source.machine, source.machine.convention
    fixed = units_of([convention.stack, convention.link])
    inputs = _pairs(machine, contract.reads - fixed - units_of(convention.saved))
    positions = source.label_positions[contract.label], output.label_positions[contract.label]
    starts = _starts(source, output, positions, inputs, contract.reads | fixed)
    return Routine(machine, Entry(positions[0], (contract.label,), None), inputs, frozenset(), starts, (), contract)


def _starts(
    source: Subject,
    output: Subject,
    positions: tuple[int, int],
    inputs: Sequence[Pair],
    defined: frozenset[Unit],
    unchanged: frozenset[Unit] = frozenset(),
) -> tuple[Start, Start]:
    return (
        Start(
            positions[0] - len(source.program.statements),
            tuple(pair.source for pair in inputs),
            source.units - defined,
            unchanged,
        ),
        Start(
            positions[1] - len(output.program.statements),
            tuple(pair.output for pair in inputs),
            output.units - defined,
            unchanged,
        ),
    )


def _pairs(machine: Machine, units: frozenset[Unit]) -> list[Pair]:
    registers = (machine.by_units[(unit,)] for unit in machine.widths if unit in units)
    return [Pair(register.name, register, register) for register in registers]


def _read_first(source: Subject, position: int) -> frozenset[Unit]:
    """The units that a routine reads before it writes them, in the order of its text.

    This is only a guess at which registers deserve well-chosen values. Saving a register is not reading it.
    """
    saved = units_of(source.machine.convention.saved)
    read: set[Unit] = set()
    written: set[Unit] = set()
    for statement in islice(source.program.statements, position, None):
        if isinstance(statement, Label) and statement.name in source.routines:
            break
        for op in statement.ops if isinstance(statement, Packet) else ():
            units = {unit for access in op.reads if not access.new for unit in access.register.units}
            read |= units - written - (saved if op.form.settings.store else frozenset())
        for op in statement.ops if isinstance(statement, Packet) else ():
            written |= op.written_units
    return frozenset(read)
