"""One routine at one moment: its liveness, its blocks as steps, and what their places say about them."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from isa.assembly.program import Section, Statement
from isa.machine import units_of
from isa.values import Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.stack import NoFrame
from ppca.ir.context import Context
from ppca.ir.routine import Block, Routine
from ppca.passes.size.linkage import Linkage
from ppca.passes.size.steps import Line, read_line
from ppca.regalloc.unwinding import directive, frame_rules

KnownLines = dict[tuple[Block, Units, bool], Line | None]


class Scope(NamedTuple):
    """Where code stands. It may change places only with code of the same scope.

    The linker keeps or drops a section, and replaces a weak routine. An unwinder looks up the address of a
    call, among `.cfi_*` directives and in ranges between marked labels.
    """

    section: str
    stretch: int  # counts the entries, marks and frame directives above it


def scopes_of(routine: Routine, section: str) -> list[Scope]:
    """Of each block, and then of what follows the routine. `section` is the one before its first header."""
    found, stretch = [], 0
    between: Sequence[Statement] = ()
    for block in (*routine.blocks, Block("", ())):
        stretch += bool(block.entry or block.marked)
        for statement in (*between, *block.header):
            section = statement.name if isinstance(statement, Section) else section
            stretch += directive(statement) is not None
        found.append(Scope(section, stretch))
        between = block.footer
    return found


class Snapshot:
    def __init__(
        self, number: int, routine: Routine, section: str, context: Context, linkage: Linkage, known: KnownLines
    ) -> None:
        self.number, self.routine, self.context = number, routine, context
        self.liveness = Liveness(routine)
        self._scopes = scopes_of(routine, section)
        self._linkage, self._known = linkage, known

    @cached_property
    def lines(self) -> Sequence[Line | None]:
        """Each in its canonical order."""
        return [line and line.canonical for line in self.lines_as_written]

    @cached_property
    def lines_as_written(self) -> Sequence[Line | None]:
        blocks = enumerate(self.routine.blocks)
        keys = [(block, self.liveness.after_packets(i), self._knows_callee(i)) for i, block in blocks]
        for key in keys:
            if key not in self._known:
                self._known[key] = read_line(*key, self.context, self._linkage)
        return [None if self._leads_to_export(index) else self._known[key] for index, key in enumerate(keys)]

    def _knows_callee(self, index: int) -> bool:
        """Does the routine count on more than the convention says of the block's callee?"""
        block, machine = self.routine.blocks[index], self.context.machine
        scratch = machine.caller_saved - units_of([*machine.convention.results, machine.convention.link])
        if block.exit and block.exit.homes:
            return not units_of(machine.convention.arguments).issuperset(block.exit.implied & scratch)
        return bool(block.call and block.call.certain and self.liveness.live_out[index] & scratch)

    def _leads_to_export(self, index: int) -> bool:
        """A new jump there would go by a name that the linker may give to another file's routine."""
        return any(self.routine.blocks[each].label in self._linkage.exported for each in self.routine.successors[index])

    def scope(self, label: str) -> Scope:
        return self._scopes[self.routine.position[label]]

    @cached_property
    def link_saved(self) -> dict[str, bool]:
        """For each block that `.cfi_*` directives describe, whether they say that the return address is saved."""
        labels, machine = self.routine.position, self.context.machine
        try:
            described = zip(labels, frame_rules(self.routine, machine), strict=True)
        except NoFrame:
            return dict.fromkeys(labels, False)
        return {label: str(machine.convention.link) in rules.registers for label, rules in described if rules}

    def live_at(self, label: str) -> Units:
        return self.liveness.live_in[self.routine.position[label]]

    def onward(self, line: Line) -> str | None:
        """The block that runs after the steps of `line`, if they do not branch."""
        if line.block.falls:
            return self.routine.blocks[self.routine.position[line.block.label] + 1].label
        return line.jumps_to

    def destination(self, label: str | None) -> str | None:
        """Where control gets to from `label`, past blocks that do nothing."""
        seen = set()
        while label and label not in seen and (line := self.lines[self.routine.position[label]]):
            if line.steps:
                break
            seen.add(label)
            label = self.onward(line)
        return label
