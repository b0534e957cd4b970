"""A description as it was written, before any name is looked up."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from isa.diagnostics import Diagnostic, Error, Span

Word = str | int
Attributes = Mapping[str, tuple[Word, ...]]


class Node(NamedTuple):
    """An expression or a statement. `head` is an operator or a keyword, or "name", "number" or "call"."""

    head: str
    parts: tuple["Node", ...]
    at: Span
    word: Word = ""  # the name, the number, or what is called
    height: int = 1


class Hole(NamedTuple):
    name: str
    kind: str


Template = tuple[str | Hole, ...]


@dataclass(frozen=True, eq=False)
class Alternative:
    """An instruction, one way of writing a mode, or (with no spelling) a definition."""

    at: Span
    spellings: tuple[Template, ...] = ()  # the first is printed, and all are read
    attributes: Attributes = field(default_factory=dict)
    value: Node | None = None
    action: Node | None = None
    where: Node | None = None
    parameters: tuple[str, ...] = ()
    family: str = ""  # of an instruction

    @cached_property
    def holes(self) -> tuple[Hole, ...]:
        """An operand that is spelled twice counts once."""
        pieces = self.spellings[0] if self.spellings else ()
        return tuple(dict.fromkeys(piece for piece in pieces if isinstance(piece, Hole)))


class Mode(NamedTuple):
    name: str
    alternatives: tuple[Alternative, ...]
    at: Span


class Definition(NamedTuple):
    name: str
    body: Alternative
    at: Span


class Rule(NamedTuple):
    message: str
    condition: Node
    at: Span
    attributes: Attributes  # these two are for rewrite rules
    where: Node | None


class Declaration(NamedTuple):
    """`keyword [name =] words [attributes]`: every line that has no expression in it."""

    keyword: str
    name: str
    words: tuple[Word, ...]
    attributes: Attributes
    at: Span


Entry = Declaration | Mode | Definition | Rule | Alternative


def fault(at: Span | None, message: str, help: str = "") -> Error:
    return Error(Diagnostic(message, at, help=help))
