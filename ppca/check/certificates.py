"""What a build tells the check, as comments in its listing. The check trusts none of it.

    ppca: pace lead=2 period=4 [tested] [packed] [jam=4]  before the first packet of a kernel; also [wide]
    ppca: unrolled .Lcolumn                               anywhere
    ppca: helpers inlined                                 anywhere
    ppca: contract f reads=r0,r1 results=r0 writes=r0,r2  anywhere

A certificate only says which proof to try. One that is false, damaged or missing can make a proof fall
short, and never makes it pass.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from isa.assembly.helpers import with_helpers_inlined
from isa.assembly.printer import HINT_MARK, PACE_MARK
from isa.assembly.program import Comment, Packet, Program, Statement
from isa.values import Unit

_PACE = re.compile(
    rf"\s*{PACE_MARK} lead=(\d{{1,3}}) period=([1-9]\d{{0,2}})( tested)?( packed)?(?: jam=([1-9]\d?))?( wide)?\s*"
)
_UNROLLED = re.compile(rf"\s*{HINT_MARK} unrolled (\S+)\s*")
INLINED = Comment(f"{HINT_MARK} helpers inlined")
_INLINED = re.compile(rf"\s*{INLINED.text}\s*")
_CONTRACT = re.compile(rf"\s*{HINT_MARK} contract (\S+) reads=(\S*) results=(\S*) writes=(\S*)\s*")


class Pace(NamedTuple):
    """How a loop of the output keeps up with the source's."""

    lead: int = 0  # trips of the source that are started before the loop
    period: int = 1  # and by each pass of it
    tested: bool = False  # the guards before it show that the accesses which it reorders do not meet
    packed: bool = False  # an access of the output may stand for several of the source
    jam: int = 1  # trips of the loop round it, which it does at once
    wide: bool = False  # its vectors stand for scalars of the source

    @property
    def comment(self) -> Comment:
        extras = " tested" * self.tested + " packed" * self.packed + f" jam={self.jam}" * (self.jam > 1)
        extras += " wide" * self.wide
        return Comment(f"{PACE_MARK} lead={self.lead} period={self.period}{extras}")


IN_STEP = Pace()


@dataclass(frozen=True)
class Contract:
    """The actual effects of a routine that is called within its file, in physical units.

    Given equal memory and equal `reads`, source and output return with equal memory and equal `results`.
    Neither changes a unit outside `writes`.
    """

    label: str
    reads: frozenset[Unit]
    results: frozenset[Unit]
    writes: frozenset[Unit]

    @property
    def comment(self) -> Comment:
        reads, results, writes = (",".join(sorted(units)) for units in (self.reads, self.results, self.writes))
        return Comment(f"{HINT_MARK} contract {self.label} reads={reads} results={results} writes={writes}")


def paces_of(program: Program) -> dict[int, Pace]:
    """By the position of the packet that follows each."""
    found, pace = {}, None
    for position, statement in enumerate(program.statements):
        if match := _match(_PACE, statement):
            pace = Pace(
                int(match[1]), int(match[2]), bool(match[3]), bool(match[4]), int(match[5] or 1), bool(match[6])
            )
        elif pace and isinstance(statement, Packet):
            found[position], pace = pace, None
    return found


def unrolled_comment(label: str) -> Comment:
    return Comment(f"{HINT_MARK} unrolled {label}")


def unrolled_in(program: Program) -> set[str]:
    """Labels in the loops of the source that the output has as straight-line code."""
    return {match[1] for statement in program.statements if (match := _match(_UNROLLED, statement))}


def as_compared(source: Program, output: Program) -> tuple[Program, Program]:
    """A helper is otherwise an event of which only the registers are known, and which both must make."""
    if any(_match(_INLINED, statement) for statement in output.statements):
        return with_helpers_inlined(source), with_helpers_inlined(output)
    return source, output


def contracts_of(program: Program) -> Iterator[Contract]:
    for match in filter(None, (_match(_CONTRACT, statement) for statement in program.statements)):
        label, *lists = match.groups()
        yield Contract(label, *(frozenset(each.split(",")).intersection(program.machine.widths) for each in lists))


def without_certificates(program: Program) -> Program:
    """Those of an earlier build say nothing of the next."""
    kept = tuple(
        s for s in program.statements if not any(_match(each, s) for each in (_PACE, _UNROLLED, _INLINED, _CONTRACT))
    )
    return program if len(kept) == len(program.statements) else replace(program, statements=kept)


def _match(pattern: re.Pattern[str], statement: Statement) -> re.Match[str] | None:
    return pattern.fullmatch(statement.text or "") if isinstance(statement, Comment) else None
