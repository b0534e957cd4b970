"""Build a program's statements from its groups and clauses, reporting every fault on the way."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from isa.assembly.clauses import IDENTIFIER, Clause, Field, Kind
from isa.assembly.data import Directives
from isa.assembly.expansion import EQUATES, equate_parts
from isa.assembly.faults import Faults, suggestion
from isa.assembly.grouping import Group, Unit
from isa.assembly.hints import HINT_KINDS, read_hint
from isa.assembly.names import Names
from isa.assembly.placement import size_of
from isa.assembly.printer import HINT_MARK, braced
from isa.assembly.program import (
    Align,
    Comment,
    Data,
    Define,
    Hint,
    Label,
    Packet,
    Reserve,
    Section,
    Statement,
    Unmodelled,
    Verbatim,
)
from isa.assembly.symbols import Anchor, Symbols
from isa.bypassing import bypassed_units, seeing
from isa.diagnostics import Diagnostic, Error, Span
from isa.forms import Op
from isa.machine import Machine


class Builder:
    def __init__(self, machine: Machine, symbols: Symbols, serial: bool, commands: Iterable[str], hasty: bool) -> None:
        self.machine = machine
        self.symbols = symbols
        self.serial = serial
        self.faults = Faults(hasty=hasty)
        self.statements: list[Statement] = []
        self.anchors: dict[str, Anchor] = {}
        self._names = Names(machine, symbols, serial)
        self._data = Directives(machine, symbols)
        self._sections = self._data.sections
        self._equates = EQUATES[machine.dialect]
        self._directives = [*commands, *self._equates, *HINT_KINDS, *self._data.handlers]
        self._defined: dict[str, Label | Reserve | Define] = {}
        self._holding_code: set[str] = set()
        self._loop_variants = {controller.start.units[0]: 0 for controller in machine.controllers}

    def build(self, units: Iterable[Unit]) -> None:
        for unit in units:
            if isinstance(unit, Group):
                self._packet(unit)
            elif isinstance(unit, Comment):
                self.statements.append(unit)
            else:
                self._clause(unit)
        self._mark_code_sections()

    def _clause(self, clause: Clause) -> None:
        try:
            self._add(self._label(clause) if clause.kind is Kind.LABEL else self._directive(clause))
        except Error as error:
            self.faults.add(error, clause.called_at)

    def _add(self, statement: Statement) -> None:
        if isinstance(statement, Label | Reserve | Define):
            first = self._defined.setdefault(statement.name, statement)
            if first is not statement and not (isinstance(first, Define) and isinstance(statement, Define)):
                what = "label" if isinstance(statement, Label) else "symbol"
                note = (first.at, "first defined here")
                raise Error(Diagnostic(f"duplicate {what} `{statement.name}`", statement.at, (note,)))
        if isinstance(statement, Data) and self.machine.dialect == "ti":
            self._align_naturally(statement)
        self._append(statement)

    def _append(self, statement: Statement) -> None:
        self.statements.append(statement)
        self._data.advance(statement)
        if isinstance(statement, Label):
            self.anchors[statement.name] = self._data.here

    def _align_naturally(self, data: Data) -> None:
        """TI's assembler aligns a number to its size, together with its label. The output says so."""
        if self._data.here.offset % data.size:
            leading: list[Statement] = []
            while isinstance(self.statements[-1], Label | Comment):
                leading.append(self.statements.pop())
            for statement in (Align(data.size, f".align {data.size}", data.at), *reversed(leading)):
                self._append(statement)

    def _mark_code_sections(self) -> None:
        """A section is executable if it holds packets, whatever its name. Distances in it may change."""
        self.anchors = {name: at for name, at in self.anchors.items() if at.section not in self._holding_code}
        for index, statement in enumerate(self.statements):
            if isinstance(statement, Section) and statement.name in self._holding_code:
                self.statements[index] = replace(statement, executable=True)

    def _label(self, clause: Clause) -> Label:
        if clause.lacks_colon and self._is_operation(clause.field):
            raise clause.error(f"in column 1 the instruction `{clause.text}` would be a label", "indent it")
        return Label(clause.field.symbol(), clause.at)

    def _is_operation(self, text: Field) -> bool:
        try:
            return bool(self._names.operations(text))
        except Error:
            return False

    def _directive(self, clause: Clause) -> Statement:
        if clause.kind is Kind.RETAINED:
            return Verbatim(clause.text, clause.at)
        if clause.word in HINT_KINDS:
            return self._hint(clause)
        if clause.word in self._equates:
            return self._equate(clause)
        statement = self._data.read(clause)
        if statement is None:
            word = clause.field.part(0, len(clause.word))
            raise word.error(f"unknown directive `{word.text}`", suggestion(word.text, self._directives))
        return statement

    def _hint(self, clause: Clause) -> Hint | Comment:
        if clause.word == ".target":
            return Hint("target", words=(clause.arguments(1, 1)[0].unquoted(),), at=clause.at)
        if self.serial or clause.word not in (".linear", ".nodelay"):
            return read_hint(clause, self._names, self.faults)
        if HINT_MARK in clause.at.text[: clause.at.column]:
            return Comment(clause.text)
        advice = "a .s file is read as the chip would run it: rename the file, or spell out the delay slots"
        raise clause.error(f"`{clause.word}` belongs in a .p file", advice)

    def _equate(self, clause: Clause) -> Define | Verbatim | Comment:
        parts = equate_parts(clause)
        if parts is None:
            form = f"{clause.word} NAME, VALUE" if self.machine.dialect == "gnu" else f"NAME {clause.word} VALUE"
            raise clause.error(f"`{clause.word}` needs a name and a value", f"write `{form}`")
        name, expression = parts
        text = f"{name.name()} {clause.word} {expression.text}" if self.machine.dialect == "ti" else clause.printed
        register = None if expression.text in self.symbols.outline.labels else self._names.register(expression.text)
        self._names.bind(name, register)
        if register:
            return Comment(text) if register.virtual else Verbatim(text, clause.at)
        value = self.symbols.value(expression)
        if (stand_in := self.symbols.assign(name.text, value)) != name.text:
            self._add(Define(stand_in, value, f".set {stand_in}, {expression.text}", clause.at))
        return Define(name.text, value, text, clause.at, reference=clause.word == ".weakref")

    def _enclosed(self, group: Group) -> list[int]:
        """Add what else stands in the braces. Returns where the data is that lands in the packet's section."""
        data: list[tuple[int, str]] = []
        for clause in group.enclosed:
            start = len(self.statements)
            self._clause(clause)
            for index, statement in enumerate(self.statements[start:], start):
                if self.serial and isinstance(statement, Section | Data | Align):
                    self.faults.add(clause.error(f"`{clause.word}` cannot stand inside a packet"), clause.called_at)
                elif isinstance(statement, Data):
                    data.append((index, self._sections.current.name))
        return [index for index, section in data if section == self._sections.current.name]

    def _packet(self, group: Group) -> None:
        raw = self._enclosed(group)
        self._holding_code.add(self._sections.current.name)
        members = [*group.operations, *group.suffixes]
        candidates: list[list[Op]] = []
        errors: list[tuple[Error, Span | None]] = []
        for clause in members:
            try:
                candidates.append(self._names.operations(clause.field, clause.comments))
            except Error as error:
                errors.append((error, clause.called_at))
        if (not self.faults.hasty if errors else raw) and self._may_pass_through(members):
            unread = self._with_raw_words(group, raw) if raw else self._unmodelled(group, errors[0][0].diagnostics[0])
            self.statements += (Comment(text) for clause in members for text in clause.comments)
            self.statements.append(unread)
        elif not errors and members:
            if units := bypassed_units(options[0] for options in candidates):
                candidates = [[seeing(op, units) for op in options] for options in candidates]
            ops = self.machine.packing.choose([self._as_set_up(options) for options in candidates])
            self._note_set_ups(ops)
            self.statements.append(Packet(ops, group.at))
            if fault := self.machine.packing.fault(ops):
                errors.append((Error(Diagnostic(f"illegal packet: {fault}", group.at)), members[0].called_at))
            self._report(errors)
        else:
            self._report(errors)

    def _as_set_up(self, options: list[Op]) -> list[Op]:
        """Of closers that are spelled alike, the one whose `variant` is that of its loop's latest set-up."""
        if not options[0].form.settings.closer:
            return options
        variant = max(self._loop_variants.get(unit, 0) for unit in options[0].read_units)
        return [op for op in options if op.form.settings.variant == variant] or options

    def _note_set_ups(self, ops: Iterable[Op]) -> None:
        for op in ops:
            for start in op.written_units & self._loop_variants.keys():
                self._loop_variants[start] = op.form.settings.variant

    def _report(self, errors: Iterable[tuple[Error, Span | None]]) -> None:
        for error, called_at in errors:
            self.faults.add(error, called_at)

    def _may_pass_through(self, members: Sequence[Clause]) -> bool:
        """Only where the assembler itself could take the text."""
        if self.serial or self.machine.dialect != "gnu":
            return False
        variables = self.symbols.outline.variables
        return not any(name in variables for clause in members for name in IDENTIFIER.findall(clause.text))

    def _with_raw_words(self, group: Group, raw: Sequence[int]) -> Unmodelled:
        """Take the words back into the packet, apart from any that a label or a directive follows."""
        first = self.statements[raw[0]]
        assert isinstance(first, Data)
        words: list[Data] = []
        while len(self.statements) - 1 in raw and isinstance(word := self.statements.pop(), Data):
            words.insert(0, word)
        return self._unmodelled(group, Diagnostic(f"`{first.text}` stands inside a packet", first.at), words)

    def _unmodelled(self, group: Group, why: Diagnostic, raw: Sequence[Data] = ()) -> Unmodelled:
        texts = [clause.text for clause in group.operations]
        # A directive runs to the end of its line, so the `}` may not follow one.
        members = [*(word.text for word in raw), *(texts or [""] * bool(raw))]
        lines = braced(members, "".join(clause.text for clause in group.suffixes))
        words = max(1, len(texts) + sum("##" in text for text in texts))
        size = words * self.machine.packing.size((self.machine.packing.nop,)) + sum(size_of(word, 0) for word in raw)
        return Unmodelled("\n".join(lines), why, size, group.at)
