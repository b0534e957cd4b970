"""What the whole file says about its labels: who else mentions them, and which tables may be replaced."""

from collections import Counter
from collections.abc import Iterator, Sequence
from re import findall
from typing import NamedTuple

from isa.assembly.placement import FIRST_SECTION
from isa.assembly.program import Comment, Data, Hint, Label, Packet, Program, Section, Statement
from ppca.flow.routine import Routine
from ppca.flow.splitting import Symbols, symbols_of


class JumpTable(NamedTuple):
    labels: tuple[str, ...]
    statements: tuple[Statement, ...]


class Inventory:
    def __init__(self, source: Program) -> None:
        self.word = source.machine.word // 8
        self.names = {s.name for s in source.statements if isinstance(s, Label)}
        self.names.update(item.name for s in source.statements if isinstance(s, Hint) for item in s.items)
        self.in_code: Counter[str] = Counter()
        self.in_directives: Counter[str] = Counter()
        for statement in source.statements:
            if isinstance(statement, Packet):
                self.in_code.update(name for op in statement.ops for name in symbols_of(op))
            elif isinstance(statement, Data):
                self.in_directives.update(name for value in statement.values for name, _ in value.symbols)
            elif not isinstance(statement, Label | Comment | Hint):
                self.in_directives.update(findall(r"[\w.$]+", statement.text))
        self.jump_tables = dict(self._jump_tables(source.statements))
        taken = Symbols(source).taken
        self.mentioned = Counter(taken) | self.in_directives
        self.names.update(self.in_code, self.in_directives)

    def _jump_tables(self, statements: Sequence[Statement]) -> Iterator[tuple[str, JumpTable]]:
        """Lists of labels whose own label only one operation names."""
        solid = [statement for statement in statements if not isinstance(statement, Comment)]
        for index, label in enumerate(solid):
            if not isinstance(label, Label) or (self.in_code[label.name], self.in_directives[label.name]) != (
                1,
                0,
            ):
                continue
            if index and isinstance(solid[index - 1], Label):
                continue
            data: list[Data] = []
            while index + len(data) + 1 < len(solid) and isinstance(each := solid[index + len(data) + 1], Data):
                data.append(each)
            values = [value for each in data for value in each.values]
            words = all(each.size == self.word and each.values for each in data)
            if values and words and all(value.symbol and not value.constant for value in values):
                yield label.name, JumpTable(tuple(value.symbol or "" for value in values), (label, *data))


def sections_of(routines: Sequence[Routine]) -> list[Section | None]:
    """The section that each routine lies in, if it is one."""
    current, found = FIRST_SECTION, []
    opening = {current.name: current}  # a later directive may only say "the previous one"
    for routine in routines:
        seen = {}
        for block in routine.blocks:
            for section in (statement for statement in block.header if isinstance(statement, Section)):
                current = opening.setdefault(section.name, section)
            seen[current.name] = current
        found.append(current if len(seen) == 1 else None)
    return found
