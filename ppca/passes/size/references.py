"""What the whole file says about its labels: who else mentions them, and which tables may be replaced."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from re import findall
from typing import NamedTuple

from isa.assembly.placement import FIRST_SECTION, Place, exported_names, place
from isa.assembly.program import (
    Comment,
    Data,
    Define,
    Hint,
    Label,
    Packet,
    Program,
    Section,
    Statement,
    Unmodelled,
    Verbatim,
)
from isa.values import HERE, Immediate
from ppca.ir.sections import is_directive, with_sections
from ppca.ir.symbols import Symbols


class JumpTable(NamedTuple):
    labels: tuple[str, ...]
    statements: tuple[Statement, ...]
    relative: bool  # its entries are distances from its own start


class References:
    def __init__(self, source: Program) -> None:
        self.source, self.word = source, source.machine.word // 8
        self.names = {s.name for s in source.statements if isinstance(s, Label)}
        self.names.update(item.name for s in source.statements if isinstance(s, Hint) for item in s.items)
        self.sections = {FIRST_SECTION.name: FIRST_SECTION}  # as they were first opened
        self.in_code: Counter[str] = Counter()
        self.in_directives: Counter[str] = Counter()
        for statement in source.statements:
            if isinstance(statement, Packet):
                self.in_code.update(name for value in _values(statement) for name in _names(value))
            elif isinstance(statement, Data):
                self.in_directives.update(name for value in _values(statement) for name in _names(value))
            elif not isinstance(statement, Label | Comment | Hint):
                self.in_directives.update(_words(statement.text))
            if isinstance(statement, Section):
                self.sections.setdefault(statement.name, statement)
        self.jump_tables = dict(self._jump_tables())
        self.taken = Symbols(source).taken  # the program may come to use these addresses
        self.mentioned = self.taken | self.in_directives
        self.names.update(self.in_code, self.in_directives)

    def _jump_tables(self) -> Iterator[tuple[str, JumpTable]]:
        """Lists of labels that only one operation can reach."""
        solid = [statement for statement in self.source.statements if not isinstance(statement, Comment)]
        for index, label in enumerate(solid):
            if not isinstance(label, Label) or self.in_code[label.name] != 1:
                continue
            if index and isinstance(solid[index - 1], Label):
                continue
            data: list[Data] = []
            while index + len(data) + 1 < len(solid) and isinstance(each := solid[index + len(data) + 1], Data):
                data.append(each)
            values = [value for each in data for value in each.values]
            words = all(each.size == self.word and each.values for each in data)
            relative = bool(self.in_directives[label.name])
            labels = [_entry(value, label.name if relative else None) for value in values]
            if not (values and words and all(labels)) or self.in_directives[label.name] != relative * len(values):
                continue
            following = islice(solid, index + len(data) + 1, None)
            if not (_starts_with_end_label(following) or self._is_spanned(label.name, len(values))):
                yield label.name, JumpTable(tuple(labels), (label, *data), relative)

    def _is_spanned(self, table: str, rows: int) -> bool:
        """Does arithmetic on labels reach into the table, or across it?"""
        section, start, _ = self._places[table]
        end = start + rows * self.word
        for value in (
            value for value in self._arithmetic if not (self._is_entry(value, table) or _entry(value, HERE) == table)
        ):
            named = (self._places.get(name) for name in _names(value))
            offsets = [each.offset for each in named if each and each.section == section]
            offsets += [offsets[0] + value.constant] if offsets and value.symbol else []
            if offsets and min(offsets) < end and max(offsets) >= start:
                return True
        return False

    def _is_entry(self, value: Immediate, table: str) -> bool:
        """Of a relative table, this one or another: a distance into another section, which the linker works out."""
        bases = [name for name, times in value.symbols if times == -1]
        entry = _entry(value, bases[0]) if bases else ""
        places = [self._places.get(name) for name in (entry, table)]
        return bool(entry) and all(places) and len({each.section for each in places if each}) == 2

    @cached_property
    def _places(self) -> dict[str, Place]:
        return dict(place(self.source).labels)

    @cached_property
    def _arithmetic(self) -> list[Immediate]:
        values = (value for statement in self.source.statements for value in _values(statement))
        return [value for value in values if len(_names(value)) > 1 or (value.symbols and value.constant)]

    @cached_property
    def bounded(self) -> set[str]:
        """Sections whose code ends at a label that the program may use, as to copy that code elsewhere."""
        used = exported_names(self.source) | self.in_code.keys()
        ended: dict[str, bool] = {}
        for statement, section in with_sections(self.source.statements):
            if isinstance(statement, Data) and not section.startswith(".debug"):
                used.update(value.symbol for value in statement.values if value.symbol)
        for statement, section in with_sections(self.source.statements):
            if isinstance(statement, Packet | Unmodelled | Data):
                ended[section] = False
            elif isinstance(statement, Label | Define) and statement.name in used and _is_here(statement):
                ended[section] = True
        return {name for name, is_ended in ended.items() if is_ended}

    @cached_property
    def loads_frames(self) -> bool:
        """Whether `.cfi_*` directives make a section of the program, and not only one for debuggers."""
        directives = (s for s in self.source.statements if isinstance(s, Verbatim))
        return all(".eh_frame" in each.text for each in directives if is_directive(each, ".cfi_sections"))


def _entry(value: Immediate, base: str | None) -> str:
    """The label that a jump table's entry stands for, if any."""
    rest = replace(value, symbols=tuple(term for term in value.symbols if term != (base, -1)))
    return (rest.symbol or "") if not value.constant and (base is None or rest != value) else ""


def _values(statement: Statement) -> Sequence[Immediate]:
    if isinstance(statement, Packet):
        return [arg for op in statement.ops for arg in op.args if isinstance(arg, Immediate)]
    if isinstance(statement, Define):
        return [replace(statement.value, text=statement.text.partition(statement.name)[2])]
    if isinstance(statement, Data) and statement.values:
        texts = statement.text.split(None, 1)[-1].split(",")
        return [replace(value, text=text) for value, text in zip(statement.values, texts, strict=False)]
    return ()


def _words(text: str) -> list[str]:
    return findall(r"(?<![\w.$@])[A-Za-z_.$][\w.$]*", text)


def _names(value: Immediate) -> set[str]:
    """A distance that the reader has folded to a number still names its labels when it is printed."""
    return {*(name for name, _ in value.symbols), *_words(value.text)}


def _is_here(statement: Label | Define) -> bool:
    return isinstance(statement, Label) or "." in _words(statement.text)


def _starts_with_end_label(statements: Iterable[Statement]) -> bool:
    """A label with no data of its own marks the end of what is before it."""
    solid = (each for each in statements if isinstance(each, Label | Data | Packet | Section))
    if not isinstance(next(solid, None), Label):
        return False
    return not isinstance(next((each for each in solid if not isinstance(each, Label)), None), Data | Packet)
