"""Cut a file's text into lines of code with their comments set apart.

Columns are preserved, so that a span made from a line points into the file. A comment that holds one of
ppca's directives, as in `; ppca: .entry a0`, comes out as that directive.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, get_args

from isa.assembly import limits
from isa.assembly.printer import HINT_MARK, RULE_CHARACTERS
from isa.assembly.program import HintKind
from isa.diagnostics import Diagnostic, Error, Span

HINT_COMMENT = re.compile(rf"\s*{HINT_MARK}\s*(\.(?:{'|'.join(get_args(HintKind))})\b.*?)(?:;|\s//|$)", re.I)
QUOTED = r""""(?:\\.|[^"\\])*+"|'\\?.'"""

_NEWLINE = re.compile(r"\r\n?|\n")
_TI_MARK = re.compile(rf"{QUOTED}|(;|^\*)")
_GNU_MARK = re.compile(rf"{QUOTED}|(;|//|/\*|^\s*#)")
_LINE_MARKER = re.compile(r'\s*#\s*(?:line\s+)?([0-9]{1,9})\s+"(.*)"[\s\d]*$')
_PREPROCESSOR = re.compile(r"\s*#(include|define|undef|if|ifdef|ifndef)\b")


class Line(NamedTuple):
    """A line of the file or, in the gnu dialect, a part of one between semicolons."""

    code: str
    at: Span  # of the first character of `code`
    comments: tuple[str, ...] = ()

    def rewritten(self, code: str) -> "Line":
        """The line after a substitution. Diagnostics show it as it now reads."""
        if code == self.code:
            return self
        at = self.at
        return Line(code, Span(at.file, at.line, at.column, at.text[: at.column - 1] + code), self.comments)


def load(path: Path, at: Span | None = None) -> str:
    try:
        with path.open("rb") as file:
            content = file.read(limits.FILE_BYTES + 1)
    except OSError as error:
        raise Error(Diagnostic(f"cannot read `{path}`: {error.strerror}", at)) from None
    _check_size(len(content), str(path))
    return content.decode("utf-8", "surrogateescape")


def scan(text: str, file: str, dialect: str) -> list[Line]:
    _check_size(len(text), file)
    rows = _NEWLINE.split(text.removeprefix("\ufeff"))
    lines = list(_scan_gnu(rows, file) if dialect == "gnu" else _scan_ti(rows, file))
    if "\0" in text and (line := next((line for line in lines if "\0" in line.code), None)):
        advice = "ppca reads assembly saved as UTF-8 or in an 8-bit encoding, not UTF-16 or object code"
        at = Span(file, line.at.line)
        raise limits.Fatal(Diagnostic("this is not a text file: it holds a zero byte", at, help=advice))
    return lines


def _check_size(size: int, file: str) -> None:
    if size > limits.FILE_BYTES:
        message = f"the file is larger than the limit of {limits.FILE_BYTES >> 20} MB"
        raise limits.Fatal(Diagnostic(message, Span(file, 1)))


def _scan_ti(rows: list[str], file: str) -> Iterator[Line]:
    for number, row in enumerate(rows, 1):
        at = Span(file, number, 1, row)
        mark = next((found for found in _TI_MARK.finditer(row) if found[1]), None)
        code = row[: mark.start()] if mark else row
        if code.lstrip().startswith("{"):
            advice = "name the machine that the file is written for, with `--target` or `.target`"
            brace = at.within(code.index("{"))
            raise limits.Fatal(Diagnostic("this machine's assembly has no `{ }` packets", brace, help=advice))
        yield from _lines(at, [(0, code)], [(mark.end(), row[mark.end() :])] if mark else [])


def _scan_gnu(rows: list[str], file: str) -> Iterator[Line]:
    preprocessed = file.endswith(".s")  # to the assembler, `#if` is a comment
    number = 0
    opened: Span | None = None
    for row in rows:
        number += 1
        at = Span(file, number, 1, row)
        if opened is None and (marker := _LINE_MARKER.match(row)):
            number, file = int(marker[1]) - 1, marker[2]
            continue
        if opened is None and not preprocessed and (command := _PREPROCESSOR.match(row)):
            advice = "pass the file through `cpp` first"
            raise limits.Fatal(Diagnostic(f"`#{command[1]}` needs the C preprocessor", at, help=advice))
        pieces, comments, opened = _cut_gnu(at, opened)
        yield from _lines(at, pieces, comments)
    if opened:
        raise limits.Fatal(Diagnostic("this comment is never closed", opened))


_Parts = list[tuple[int, str]]  # each with its offset in the row


def _cut_gnu(at: Span, opened: Span | None) -> tuple[_Parts, _Parts, Span | None]:
    """The statements and the comments of a row, and the start of the block comment that is open after it."""
    row = at.text
    pieces: _Parts = []
    comments: _Parts = []
    start, position, code = 0, 0, ""
    while True:
        if opened:
            end = row.find("*/", position)
            inside = row[position:] if end < 0 else row[position:end]
            comments += [(position, inside)] if inside.strip() else []
            if end < 0:
                break
            opened, position = None, end + 2
            code = code.ljust(position - start)
        mark = _GNU_MARK.search(row, position)
        if mark is None:
            code += row[position:]
            break
        code += row[position : mark.start() if mark[1] else mark.end()]
        position = mark.end()
        if mark[1] == ";":
            pieces.append((start, code))
            start, code = position, ""
        elif mark[1] == "/*":
            opened = at.within(mark.start(), 2)
        elif mark[1]:
            comments.append((position, row[position:]))
            break
    return [*pieces, (start, code)], comments, opened


def _lines(at: Span, pieces: _Parts, comments: _Parts) -> list[Line]:
    lines = [Line(code, at.within(start) if start else at) for start, code in pieces if code.strip()]
    remarks, hints = [], []
    for start, text in comments:
        if hint := HINT_COMMENT.match(text):
            hints.append(Line(hint[1], at.within(start + hint.start(1))))
        else:
            remarks.append(_bare(text.rstrip()))
    if remarks or not (lines or hints):
        last = lines.pop() if lines else Line("", at)
        lines.append(Line(last.code, last.at, tuple(remarks)))
    return lines + hints


def _bare(comment: str) -> str:
    """A comment without the space that the printer puts back."""
    return comment[1:] if comment.startswith(" ") and comment[1:2] not in RULE_CHARACTERS else comment
