"""The file that is being shrunk. Transformations propose edits, and only those that save bytes are made.

Routines here have their registers, and no nops: those are counted, and written at the end. Edits keep what
is live at every old label, so one snapshot serves for many, as long as they touch different blocks.
"""

from collections import Counter
from collections.abc import Callable, Container, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import count, pairwise
from typing import NamedTuple

from isa.assembly.placement import FIRST_SECTION
from isa.assembly.program import Statement
from isa.diagnostics import Error
from isa.select.covering import Inexpressible
from isa.semantics import Jump
from ppca.ir.builder import address
from ppca.ir.context import Context
from ppca.ir.module import Change
from ppca.ir.routine import Block, Routine
from ppca.passes.jumps import falling_through
from ppca.passes.size.linkage import Linkage
from ppca.passes.size.references import JumpTable, References
from ppca.passes.size.selection import Selector
from ppca.passes.size.sizes import DISTANT, Layout, SizeModel
from ppca.passes.size.snapshots import KnownLines, Snapshot, scopes_of
from ppca.passes.size.splicing import OutOfRegisters, assemble, finish, finish_borrowing, pruned
from ppca.passes.size.steps import Step, as_steps
from ppca.passes.size.tables import Table
from ppca.schedule.hazards import pad_hazards
from ppca.schedule.timing import block_cycles

Replacements = dict[str, list[Block]]  # by the label of the block that they replace


@dataclass
class Edit:
    blocks: dict[Snapshot, Replacements]
    path: Sequence[Step] = ()  # what runs in place of the first region
    table: Table | None = None
    dropped: JumpTable | None = None
    subroutine: Routine | None = None  # finished
    may_borrow: bool = False  # a callee-saved register, for a value that must outlive calls
    overhead: int = 0  # bytes in other sections

    @property
    def first(self) -> tuple[Snapshot, str]:
        """The first block that it replaces."""
        snapshot, replacements = next(iter(self.blocks.items()))
        return snapshot, next(iter(replacements))


class Proposal(NamedTuple):
    saved: int
    edit: Edit
    routines: Mapping[int, Routine]


class Done(NamedTuple):
    """What edits have added to the file, beside their routines."""

    tables: list[tuple[Table, str]]
    dropped: list[Statement]
    changes: list[Change]


class Editor:
    def __init__(
        self,
        routines: Sequence[Routine],
        closed: Container[int],
        linkage: Linkage,
        references: References,
        context: Context,
    ) -> None:
        """`closed` routines stay as they are, like new ones."""
        self.routines, self.count, self.linkage = list(routines), len(routines), linkage
        self.open = [number for number in range(len(routines)) if number not in closed]
        self.references, self.context, self.machine = references, context, context.machine
        self.sections: list[str] = []  # before each routine's first header
        section = FIRST_SECTION.name
        for routine in routines:
            self.sections.append(section)
            section = scopes_of(routine, section)[-1].section
        self.tables: list[tuple[Table, str]] = []  # each with the section of its code
        self.dropped: list[Statement] = []
        self.changes: list[Change] = []
        self.selector = Selector(self.machine, linkage)
        self.size_model = SizeModel(self.machine.packing)
        self._has_delays = any(op.form.settings.delay for routine in routines for op in routine.ops)
        self._numbers = count(1)
        self._lines: KnownLines = {}
        self._snapshots: dict[int, Snapshot] = {}
        self._current = {block for routine in routines for block in routine.blocks}
        self._layouts: dict[int, Layout] = {}

    def snapshot(self, number: int) -> Snapshot:
        routine = self.routines[number]
        if number not in self._snapshots or self._snapshots[number].routine is not routine:
            section = self.sections[number]
            self._snapshots[number] = Snapshot(number, routine, section, self.context, self.linkage, self._lines)
        return self._snapshots[number]

    def subroutines(self) -> dict[str, list[Routine]]:
        """The new ones, by their section."""
        found: dict[str, list[Routine]] = {}
        for routine, section in zip(self.routines[self.count :], self.sections[self.count :], strict=True):
            found.setdefault(section, []).append(routine)
        return found

    def is_current(self, block: Block) -> bool:
        return block in self._current

    def label(self, stem: str = "part") -> str:
        prefix = ".L" if self.machine.dialect == "gnu" else ""
        names = (f"{prefix}{stem}_{number}" for number in self._numbers)
        return next(n for n in names if n not in self.references.names)

    def jump(self, label: str | None) -> list[Step]:
        """Nothing, where there is nowhere to go."""
        if label is None:
            return []
        flags = self.machine.flags
        code = self.selector.cover([Jump(address(label, self.machine))], flags, flags)
        return as_steps(code, Step(targets=(label,), falls=False))

    def rebuilt(self, block: Block, steps: Iterable[Step]) -> Replacements:
        return {block.label: assemble(block, list(steps), self.label)}

    def layout(self, number: int) -> Layout:
        if number not in self._layouts:
            self._layouts[number] = self.measure(self.routines[number])
        return self._layouts[number]

    def measure(self, routine: Routine) -> Layout:
        waits = self.machine.timing.exposed or self._has_delays
        return self.size_model.layout((pad_hazards(routine, self.context) if waits else routine).blocks)

    def price(self, edit: Edit) -> Proposal:
        """Raises `Inexpressible` if the edit cannot be made."""
        routines = {snapshot.number: self._spliced(snapshot, each, edit) for snapshot, each in edit.blocks.items()}
        added = [*routines.values(), *filter(None, [edit.subroutine])]
        try:
            saved = sum(self.layout(number).size for number in routines) - sum(self.measure(r).size for r in added)
        except Error:
            raise Inexpressible from None
        padding = edit.table.alignment - 1 if edit.table else 0
        return Proposal(saved - self._table_bytes(edit) - padding - edit.overhead, edit, routines)

    def _table_bytes(self, edit: Edit) -> int:
        freed = len(edit.dropped.labels) * self.references.word if edit.dropped else 0
        return (edit.table.size if edit.table else 0) - freed

    def _spliced(self, snapshot: Snapshot, replacements: Replacements, edit: Edit) -> Routine:
        routine, offsets = self.routines[snapshot.number], self.layout(snapshot.number).offsets
        blocks = [each for block in routine.blocks for each in replacements.get(block.label, [block])]
        taken, mentioned = self.references.taken, self.references.mentioned
        if edit.dropped:
            taken, mentioned = (each - Counter(edit.dropped.labels) for each in (taken, mentioned))
        blocks = pruned(blocks, taken, mentioned)
        blocks = [*(falling_through(*pair) for pair in pairwise(blocks)), blocks[-1]]
        new = {block.label for run in replacements.values() for block in run}
        places = [offsets.get(label, 0) for label in replacements]

        def distance(label: str) -> int:
            return 0 if label in new else min(abs(offsets.get(label, DISTANT) - place) for place in places)

        try:
            return routine.with_blocks(finish(blocks, new, snapshot.live_at, distance, self.context))
        except OutOfRegisters:
            if not edit.may_borrow:
                raise
            return finish_borrowing(routine.with_blocks(blocks), self.context)

    def accept(self, proposal: Proposal, kind: str, regions: int, differences: int = 0, cycles: int = 0) -> None:
        edit = proposal.edit
        snapshot, label = edit.first
        at, section = snapshot.routine.blocks[snapshot.routine.position[label]].at, snapshot.scope(label).section
        saved = proposal.saved + edit.overhead + (edit.table.alignment - 1 if edit.table else 0)
        self.changes.append(
            Change(kind, snapshot.routine.name, at, regions, differences, saved, self._table_bytes(edit), cycles)
        )
        for number, routine in proposal.routines.items():
            self.install(number, routine)
        self.tables += [(edit.table, section)] if edit.table else []
        self.dropped += edit.dropped.statements if edit.dropped else ()
        if edit.subroutine:
            self.routines.append(edit.subroutine)
            self.sections.append(section)

    def install(self, number: int, routine: Routine) -> None:
        self._current -= set(self.routines[number].blocks)
        self._current |= set(routine.blocks)
        self.routines[number] = routine
        self._layouts.pop(number, None)

    def improve(self, number: int, kind: str, change: Callable[[Routine, "Editor"], Routine]) -> None:
        """Change a whole routine, if that makes it smaller."""
        old = self.routines[number]
        new = change(old, self)
        if new is not old and (saved := self.layout(number).size - self.measure(new).size) > 0:
            cycles = sum(block_cycles(new, self.machine)) - sum(block_cycles(old, self.machine))
            blocks = len(set(new.blocks) - set(old.blocks))
            self.changes.append(Change(kind, old.name, old.blocks[0].at, blocks, 0, saved, 0, cycles))
            self.install(number, new)

    def mark(self) -> tuple[int, int, int]:
        return len(self.tables), len(self.dropped), len(self.changes)

    def since(self, mark: tuple[int, int, int]) -> Done:
        return Done(self.tables[mark[0] :], self.dropped[mark[1] :], self.changes[mark[2] :])

    def redo(self, done: Done) -> None:
        self.tables += done.tables
        self.dropped += done.dropped
        self.changes += done.changes

    def undo(self, mark: tuple[int, int, int]) -> None:
        """Forget the tables and changes since `mark`. The caller installs their routine anew."""
        del self.tables[mark[0] :], self.dropped[mark[1] :], self.changes[mark[2] :]
