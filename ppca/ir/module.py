"""A whole file as the passes see it: its routines, and what lies between and around them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from isa.assembly.program import Program, Statement
from isa.diagnostics import Diagnostic, Span
from isa.values import NOTHING, Units
from ppca.ir.routine import Routine


@dataclass(frozen=True)
class Summary:
    """The actual effects of a routine that is called within its file."""

    routine: int  # its place in the file
    writes: Units  # in the source
    reads: Units = NOTHING
    wanted: Units = NOTHING  # by some caller, after the call
    results: Units = NOTHING


class Change(NamedTuple):
    """What one transformation for size gained and cost, for the report."""

    kind: str
    routine: str
    at: Span | None
    regions: int
    differences: int
    bytes_saved: int  # text plus tables
    table_bytes: int  # added
    cycles_lost: int  # in one pass through one region; for packing, through every block once


@dataclass(frozen=True)
class Module:
    source: Program
    routines: tuple[Routine, ...]
    untouched: Mapping[int, tuple[Statement, ...]]  # the source of each routine that ppca cannot model
    trailer: tuple[Statement, ...]  # what follows the last routine
    summaries: Mapping[str, Summary]  # by the callee's first block
    diagnostics: tuple[Diagnostic, ...]
    passes: tuple[str, ...] = ()  # that have run on it, in this build or in the one that printed its source
    clobbers: Mapping[str, Units] = field(default_factory=dict)  # of the summarised callees, as they are now built
    changes: tuple[Change, ...] = ()

    @property
    def symbolic(self) -> bool:
        return any(routine.symbolic for routine in self.routines)

    def with_routines(self, routines: Iterable[Routine]) -> "Module":
        return replace(self, routines=tuple(routines))
