"""Faults in a user's input, as values. Whoever finds one reports it; only the command line renders it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from isa.records import record


@record()
class Span:
    file: str
    line: int
    column: int = 1
    text: str = ""  # the whole source line
    length: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"

    def within(self, offset: int, length: int = 1) -> "Span":
        return Span(self.file, self.line, self.column + offset, self.text, length)


@dataclass(frozen=True, slots=True)
class Diagnostic:
    message: str
    at: Span | None = None
    notes: tuple[tuple[Span | None, str], ...] = ()
    help: str = ""
    severity: Literal["error", "warning", "note"] = "error"
    verbatim: bool = False  # the message is all that another program said, with its own places

    def __str__(self) -> str:
        return self.message if self.verbatim else f"{self.at or 'ppca'}: {self.severity}: {self.message}"


class Error(Exception):
    """One or more faults in the input."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = diagnostics

    def __str__(self) -> str:
        return "\n".join(map(str, self.diagnostics))


def raise_errors(diagnostics: Iterable[Diagnostic]) -> None:
    """Raise every diagnostic at once, in the order of the file, if any is an error."""
    found = list(dict.fromkeys(diagnostics))
    if any(diagnostic.severity == "error" for diagnostic in found):
        raise Error(*sorted(found, key=lambda d: (d.at.file, d.at.line, d.at.column) if d.at else ("", 0, 0)))


def counted(number: float, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"
