"""Split a line into clauses: labels, directives, operations and the marks that group them into packets."""

import re
from collections.abc import Container, Iterator
from enum import Enum, auto
from typing import NamedTuple

from isa.assembly.source import QUOTED, Line
from isa.diagnostics import Diagnostic, Error, Span

NAME = r"(?:[^\W\d]|[.$])[\w.$]*+"
SYMBOL = rf'(?:{NAME}|"[^"\\]+")'  # compilers quote a name that is not plain ASCII
IDENTIFIER = re.compile(rf"(?<![\w.$@]){NAME}")

_GNU_LABEL = re.compile(rf"\s*({SYMBOL}|[0-9]+)\s*:(?=(\w*)(:?))")
_GNU_SUBJECT = re.compile(rf"\s*({NAME})\s+(?=\.(?:reg|dummy)\b)", re.I)
_GNU_OPERATION = re.compile(rf"(?:{QUOTED}|[^{{}};])+")
_GNU_CLOSE = re.compile(r"\}(?:\s*:\s*\w+)*")
_TI_LABEL = re.compile(rf"({NAME})(?::|(?=\s|$)(?!\s*[-+]?=))|\s+({NAME}):(?=\s|$)")
_TI_SUBJECT = re.compile(
    rf"\s*({NAME})(?::\s*|\s+)(?=\.(?:set|equ|reg|dummy|macro|usect|struct|endstruct|tag)(?![\w.$]))", re.I
)
_DIRECTIVE = re.compile(r"\s*(\.[\w.$]*)")
_LIST_MARK = re.compile(rf"{QUOTED}|[(),]")
_ESCAPE = re.compile(rb"\\(?:([0-7]{1,3})|[xX]([0-9a-fA-F]+)|(.))", re.S)
_ESCAPED = {b"n": b"\n", b"t": b"\t", b"r": b"\r", b"b": b"\b", b"f": b"\f"}


class Kind(Enum):
    LABEL = auto()
    DIRECTIVE = auto()
    OPERATION = auto()
    OPEN = auto()
    CLOSE = auto()  # with the packet's suffixes
    JOIN = auto()
    RETAINED = auto()  # a directive that expansion has dealt with, and that the output still needs
    COMMENT = auto()  # a line without code; a blank one if it has no comments either


class Field(NamedTuple):
    """A piece of text that knows where it stands."""

    text: str
    at: Span

    def part(self, start: int, end: int | None = None) -> "Field":
        """A slice, without the white space around it."""
        piece = self.text[start:end]
        text = piece.strip()
        return Field(text, self.at.within(start + (piece.find(text) if text else 0), max(1, len(text))))

    def members(self) -> list["Field"]:
        """The members of a list. Commas inside quotes and parentheses do not separate."""
        members, start, depth = [], 0, 0
        for mark in _LIST_MARK.finditer(self.text):
            depth += (mark[0] == "(") - (mark[0] == ")")
            if mark[0] == "," and depth <= 0:
                members.append(self.part(start, mark.start()))
                start = mark.end()
        return [*members, self.part(start)] if self.text else []

    def error(self, message: str, help: str = "") -> Error:
        return Error(Diagnostic(message, self.at, help=help))

    def name(self) -> str:
        if not IDENTIFIER.fullmatch(self.text) or self.text == ".":
            raise self.error(f"`{self.text}` is not a name" if self.text else "a name is missing here")
        return self.text

    def symbol(self) -> str:
        return self.text if self.text.startswith('"') and re.fullmatch(SYMBOL, self.text) else self.name()

    def unquoted(self) -> str:
        quoted = len(self.text) > 1 and self.text[0] == self.text[-1] == '"'
        return self.text[1:-1] if quoted else self.text

    def string(self) -> bytes:
        if not (self.text.startswith('"') and re.fullmatch(QUOTED, self.text)):
            raise self.error("expected a string in double quotes")
        return unescape(self.text[1:-1])


class Clause(NamedTuple):
    kind: Kind
    text: str  # of a directive: from its dot on
    at: Span
    word: str = ""  # of a directive: its name in lower case
    subject: Field | None = None  # the name before a directive, as in `size .set 4`
    comments: tuple[str, ...] = ()
    called_at: Span | None = None  # of the macro that it comes from

    @property
    def field(self) -> Field:
        return Field(self.text, self.at)

    @property
    def operands(self) -> Field:
        return self.field.part(len(self.word))

    @property
    def printed(self) -> str:
        """A directive as the output gives it."""
        return " ".join(filter(None, (self.subject and self.subject.text, self.word, self.operands.text)))

    @property
    def lacks_colon(self) -> bool:
        """Whether only its place in column 1 makes this word a label."""
        return self.at.column == 1 and self.at.text[: len(self.text) + 1].rstrip(" \t;") == self.text

    def error(self, message: str, help: str = "") -> Error:
        return self.field.error(message, help)

    def arguments(self, fewest: int, most: int | None = None) -> list[Field]:
        members = self.operands.members()
        if len(members) < fewest:
            raise self.error(f"`{self.word}` needs {fewest} operand{'s' * (fewest > 1)}")
        if most is not None and len(members) > most:
            raise members[most].error(f"too many operands for `{self.word}`")
        return members

    def named(self) -> Field:
        if self.subject is None:
            raise self.error(f"`{self.word}` needs a name before it")
        return self.subject


def unescape(text: str) -> bytes:
    def meaning(escape: re.Match[bytes]) -> bytes:
        if escape[3]:
            return _ESCAPED.get(escape[3], escape[3])
        return bytes([(int(escape[1], 8) if escape[1] else int(escape[2], 16)) & 0xFF])

    return _ESCAPE.sub(meaning, text.encode("utf-8", "surrogateescape"))


def split(line: Line, dialect: str, registers: Container[str]) -> list[Clause]:
    """The clauses of a line, of which there is at least one. Its comments go to the last."""
    code = Field(line.code.rstrip(), line.at)
    clauses = list(_split_gnu(code, registers) if dialect == "gnu" else _split_ti(code))
    if not clauses:
        return [Clause(Kind.COMMENT, "", line.at, comments=line.comments)]
    if line.comments:
        clauses[-1] = clauses[-1]._replace(comments=line.comments)
    return clauses


def _split_gnu(code: Field, registers: Container[str]) -> Iterator[Clause]:
    text, position = code.text, 0
    while position < len(text):
        if (label := _GNU_LABEL.match(text, position)) and not _is_pair(label, registers):
            yield Clause(Kind.LABEL, *code.part(*label.span(1)))
            position = label.end()
        elif directive := _directive(code, position, _GNU_SUBJECT):
            yield directive
            return
        elif found := _GNU_OPERATION.match(text, position):
            if not found[0].isspace():
                yield Clause(Kind.OPERATION, *code.part(*found.span()))
            position = found.end()
        elif found := _GNU_CLOSE.match(text, position):
            yield Clause(Kind.CLOSE, *code.part(*found.span()))
            position = found.end()
        else:
            if text[position] == "{":
                yield Clause(Kind.OPEN, "{", code.at.within(position))
            position += 1


def _is_pair(label: re.Match[str], registers: Container[str]) -> bool:
    """Whether what looks like a label is the start of a register pair, known to the machine or not."""
    high, low, colon = label.groups()
    return f"{high}:{low}".lower() in registers or (low.isdigit() and not colon)


def _split_ti(code: Field) -> Iterator[Clause]:
    position = 0
    label = _TI_LABEL.match(code.text) if code.at.column == 1 else None
    if label and not _TI_SUBJECT.match(code.text) and (":" in label[0] or label[0][0] != "."):
        yield Clause(Kind.LABEL, *code.part(*label.span(1 if label[1] else 2)))
        position = label.end()
    if directive := _directive(code, position, _TI_SUBJECT):
        yield directive
        return
    for number, piece in enumerate(code.text[position:].split("||")):
        if number:
            yield Clause(Kind.JOIN, "||", code.at.within(position - 2, 2))
        if piece.strip():
            yield Clause(Kind.OPERATION, *code.part(position, position + len(piece)))
        position += len(piece) + 2


def _directive(code: Field, position: int, subjects: re.Pattern[str]) -> Clause | None:
    subject = subjects.match(code.text, position)
    found = _DIRECTIVE.match(code.text, subject.end() if subject else position)
    if found is None:
        return None
    name = code.part(*subject.span(1)) if subject else None
    return Clause(Kind.DIRECTIVE, *code.part(found.start(1)), found[1].lower(), name)
