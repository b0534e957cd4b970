"""Read the tables that tell the unwinder where to resume when a call throws.

After its header, such a table has four fields for each range of calls: its start, its length, its landing
pad and its action. Compilers write the first three as distances between labels.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from isa.assembly.program import Data, Program, Section, Verbatim
from isa.values import Immediate
from ppca.check.flow import Call, Flow
from ppca.check.symbols import definitions

OMITTED = 0xFF  # the encoding of a field of the header that is left out


class CallRange(NamedTuple):
    positions: range  # of its statements
    pad: str | None
    action: int


def call_ranges(flow: Flow) -> list[CallRange]:
    program = flow.listing.program
    directives = (s.text.replace(",", " ").split() for s in program.statements if isinstance(s, Verbatim))
    tables = [words[2] for words in directives if len(words) > 2 and words[0] == ".cfi_lsda"]
    where = definitions(program) if tables else {}
    return [each for name in tables if name in where for each in _ranges(where, _fields(program, where[name]))]


def range_of(call: Call, ranges: Sequence[CallRange]) -> CallRange | None:
    return next((each for each in ranges if call.position in each.positions), None)


def _ranges(where: dict[str, int], fields: Iterator[Immediate]) -> Iterator[CallRange]:
    for _ in ("the base of the pads", "the table of types"):
        if next(fields, Immediate(OMITTED)).constant != OMITTED:
            next(fields, None)
    fields = islice(fields, 2, None)  # the encoding and the size of the ranges
    for _, length, pad, action in zip(fields, fields, fields, fields, strict=False):
        start, end = _term(length, -1), _term(length, 1)
        if start is None or end is None or start not in where or end not in where:
            return
        yield CallRange(range(where[start], where[end]), _term(pad, 1), action.constant)


def _term(value: Immediate, sign: int) -> str | None:
    return next((name for name, times in value.symbols if times == sign), None)


def _fields(program: Program, position: int) -> Iterator[Immediate]:
    """A number of variable length counts as one field, and its bytes stand for its value."""

    for statement in islice(program.statements, position, None):
        if isinstance(statement, Section):
            return
        if isinstance(statement, Data):
            yield from statement.values or [Immediate(int.from_bytes(statement.content, "little"))]
