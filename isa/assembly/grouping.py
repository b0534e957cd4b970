"""Group clauses into packets, and give each comment to the operation that it is about.

This is syntax alone: a `Group` holds the text of its operations. The labels and directives inside a
packet's braces are set apart, since the assembler acts on them before it writes the packet.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field

from isa.assembly import limits
from isa.assembly.clauses import Clause, Field, Kind
from isa.assembly.faults import Faults
from isa.assembly.printer import BLOCK_MARK, PACE_MARK
from isa.assembly.program import Comment
from isa.diagnostics import Diagnostic, Span

_SUFFIX = re.compile(r":\s*(\w*?[^\W\d])(\d{0,4})\b|:\s*\w+")


@dataclass
class Group:
    at: Span
    operations: list[Clause] = field(default_factory=list)
    suffixes: list[Clause] = field(default_factory=list)
    enclosed: list[Clause] = field(default_factory=list)


Unit = Group | Comment | Clause


def group(clauses: Iterable[Clause], dialect: str, faults: Faults) -> list[Unit]:
    grouper = _Grouper(dialect == "gnu", faults)
    for clause in clauses:
        grouper.take(clause)
    return grouper.finish()


class _Grouper:
    def __init__(self, braces: bool, faults: Faults) -> None:
        self.braces = braces
        self.faults = faults
        self.units: list[Unit] = []
        self.waiting: list[str | None] = []  # comments and blank lines that have no place yet
        self.open: Group | None = None  # in braces
        self.join: Clause | None = None  # a `||` that waits for its operation
        self.in_code = False

    def take(self, clause: Clause) -> None:
        if clause.kind is Kind.COMMENT:
            self.waiting += clause.comments or [None]
        elif clause.kind is Kind.OPERATION and self.braces and clause.text.startswith(":"):
            self._late_suffix(clause)
        elif clause.kind is Kind.OPERATION:
            self._operation(clause)
        elif clause.kind is Kind.OPEN:
            self._open(clause)
        elif clause.kind is Kind.CLOSE:
            self._close(clause)
        elif clause.kind is Kind.JOIN:
            self._drop_join()
            self.join = clause
            self.waiting += clause.comments
        else:
            self._other(clause)

    def finish(self) -> list[Unit]:
        self._drop_join()
        self._drop_open()
        while self.waiting and self.waiting[-1] is None:
            self.waiting.pop()
        self._release(len(self.waiting))
        return self.units

    def _operation(self, clause: Clause) -> None:
        current = self.open or self._joined()
        if current is None:
            current = self._start(clause.at)
            self.units.append(current)
        if len(current.operations) == limits.PACKET_OPERATIONS:
            message = f"this packet has more than the limit of {limits.PACKET_OPERATIONS} operations"
            raise limits.Fatal(Diagnostic(message, current.at, help="is its `}` missing?" * self.braces))
        current.operations.append(self._commented(clause, clause.comments) if self.waiting else clause)

    def _joined(self) -> Group | None:
        join, self.join = self.join, None
        if join and self.units and isinstance(self.units[-1], Group):
            return self.units[-1]
        if join:
            advice = "no label or directive may stand between the operations of a packet"
            self.faults.add(join.error("`||` follows no operation", advice), join.called_at)
        return None

    def _start(self, at: Span) -> Group:
        """Only the comments directly above a packet are its own, and not those that head the file."""
        above = len(self.waiting)
        while self.in_code and above and _may_be_a_remark(self.waiting[above - 1]):
            above -= 1
        self._release(above)
        self.in_code = True
        return Group(at)

    def _open(self, clause: Clause) -> None:
        self._drop_open()
        self.open = self._start(clause.at)
        self.waiting += clause.comments

    def _close(self, clause: Clause) -> None:
        current, self.open = self.open, None
        if current is None:
            self.faults.add(clause.error("this `}` closes no packet"), clause.called_at)
            return
        current.suffixes = list(_suffixes(clause))
        self.waiting += clause.comments
        if members := current.operations or current.suffixes:
            members[-1] = self._commented(members[-1], before=members[-1].comments)
            self.units.append(current)
        else:
            self.units += current.enclosed

    def _late_suffix(self, clause: Clause) -> None:
        last = self.units[-1] if self.units and not self.open else None
        if isinstance(last, Group) and not _SUFFIX.sub("", clause.text).strip():
            last.suffixes += _suffixes(clause)
            self.waiting += clause.comments
        else:
            self.faults.add(clause.error("a suffix belongs after a packet's `}`"), clause.called_at)

    def _other(self, clause: Clause) -> None:
        self._drop_join()
        self.waiting += clause.comments
        self.in_code |= clause.kind is Kind.LABEL
        if self.open:
            self.open.enclosed.append(clause)
        else:
            self._release(len(self.waiting))
            self.units.append(clause)

    def _commented(self, clause: Clause, after: tuple[str, ...] = (), before: tuple[str, ...] = ()) -> Clause:
        waiting, self.waiting = self.waiting, []
        return clause._replace(comments=(*before, *(text for text in waiting if text is not None), *after))

    def _release(self, count: int) -> None:
        """Make statements of the first comments that wait. Blank lines in a row become one."""
        for text in self.waiting[:count]:
            if text is not None or (self.units and self.units[-1] != Comment(None)):
                self.units.append(Comment(text))
        del self.waiting[:count]

    def _drop_join(self) -> None:
        if self.join:
            self.faults.add(self.join.error("no operation follows `||`"), self.join.called_at)
        self.join = None

    def _drop_open(self) -> None:
        if self.open:
            self.faults.add(Field("{", self.open.at).error("this packet is never closed"))
            self.units.append(self.open)
        self.open = None


def _may_be_a_remark(comment: str | None) -> bool:
    return comment is not None and not comment.startswith((BLOCK_MARK, PACE_MARK))


def _suffixes(clause: Clause) -> Iterable[Clause]:
    """A suffix with several digits is short for one suffix with each."""
    for found in _SUFFIX.finditer(clause.text):
        at = clause.field.part(*found.span()).at
        texts = [f":{found[1]}{digit}" for digit in found[2] or [""]] if found[1] else [found[0]]
        yield from (Clause(Kind.OPERATION, text, at, called_at=clause.called_at) for text in texts)
