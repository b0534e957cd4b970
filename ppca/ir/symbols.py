"""How a program uses its labels: which are exported, jumped to, held in tables or taken as values."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from isa.assembly.clauses import IDENTIFIER
from isa.assembly.hints import FLOW_KINDS
from isa.assembly.layout import HERE
from isa.assembly.placement import weak_names
from isa.assembly.program import (
    Data,
    Declare,
    Define,
    Hint,
    Label,
    Packet,
    Program,
    Section,
    Statement,
    Unmodelled,
)
from isa.forms import Op
from isa.values import Immediate
from ppca.ir.sections import with_sections


class Table(NamedTuple):
    """A run of data, from one label to the next."""

    labels: list[str]
    values: list[Immediate]

    @property
    def names(self) -> list[str]:
        return [name for value in self.values for name, _ in value.symbols]


class Symbols:
    def __init__(self, program: Program) -> None:
        self.program = program

    def _declared(self, what: str) -> set[str]:
        declarations = (s for s in self.program.statements if isinstance(s, Declare) and s.what == what)
        return {name for declaration in declarations for name in declaration.names}

    @cached_property
    def exported(self) -> set[str]:
        return self._declared("global")

    @cached_property
    def weak(self) -> set[str]:
        return weak_names(self.program)

    @cached_property
    def functions(self) -> set[str]:
        declared = self.exported | self._declared("function") | self.program.parameters.keys()
        return declared | {self.aliases[name] for name in declared & self.aliases.keys()}

    @cached_property
    def defined(self) -> set[str]:
        return {s.name for s in self.program.statements if isinstance(s, Label | Define)}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """The symbols that are set to another."""
        definitions = (s for s in self.program.statements if isinstance(s, Define) and not s.value.constant)
        return {s.name: s.value.symbol for s in definitions if s.value.symbol and s.value.symbol != HERE}

    @cached_property
    def constants(self) -> set[str]:
        """The labels of data that nothing writes or replaces."""
        writable = {s.name for s in self.program.statements if isinstance(s, Section) and s.writable}
        placed = with_sections(self.program.statements)
        return {s.name for s, section in placed if isinstance(s, Label) and section not in writable} - self.weak

    @cached_property
    def runs(self) -> list[Table]:
        found: list[Table] = []
        current: dict[str, Table] = {}  # by section
        for statement, section in self._loaded():
            if isinstance(statement, Packet | Unmodelled):
                current.pop(section, None)
            elif isinstance(statement, Label | Data):
                if section not in current or (isinstance(statement, Label) and current[section].values):
                    found.append(Table([], []))
                    current[section] = found[-1]
                if isinstance(statement, Label):
                    current[section].labels.append(statement.name)
                else:
                    current[section].values.extend(statement.values or [Immediate(0)])
        return [table for table in found if table.values]

    @cached_property
    def tables(self) -> dict[str, list[str]]:
        """The symbols in the data that follows each label."""
        return {label: table.names for table in self.runs for label in table.labels}

    @cached_property
    def mentioned(self) -> set[str]:
        """The labels in packets that ppca cannot read, which may do anything with them."""
        unread = (s for s in self.program.statements if isinstance(s, Unmodelled))
        return {name for packet in unread for name in IDENTIFIER.findall(packet.text)} & self.defined

    @cached_property
    def taken(self) -> Counter[str]:
        """How often each symbol's address becomes a value."""
        found = Counter(self.mentioned)
        for statement, _ in self._loaded():
            if isinstance(statement, Packet):
                found.update(n for op in statement.ops if not op.form.transfers_control for n in symbols_of(op))
            elif isinstance(statement, Data | Define):
                values = statement.values if isinstance(statement, Data) else (statement.value,)
                found.update(name for value in values for name, _ in value.symbols)
        return found

    @cached_property
    def targeted(self) -> set[str]:
        found = set(self.functions)
        for statement in self.program.statements:
            if isinstance(statement, Packet):
                found.update(name for op in statement.ops if op.form.transfers_control for name in symbols_of(op))
            elif isinstance(statement, Hint) and statement.kind in FLOW_KINDS:
                found.update(statement.words)
        return found

    @cached_property
    def called(self) -> set[str]:
        ops = (op for statement in self.program.statements if isinstance(statement, Packet) for op in statement.ops)
        return {name for op in ops if op.form.settings.call for name in symbols_of(op)}

    def _loaded(self) -> Iterator[tuple[Statement, str]]:
        """Debugging data names every line, and no jump reads it."""
        placed = with_sections(self.program.statements)
        return ((statement, section) for statement, section in placed if not section.startswith(".debug"))


def symbols_of(op: Op) -> Iterator[str]:
    return (name for arg in op.args if isinstance(arg, Immediate) for name, _ in arg.symbols)
