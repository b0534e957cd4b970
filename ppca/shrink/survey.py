"""One routine at one moment: its liveness, and its blocks as steps."""

from collections.abc import Container, Sequence
from functools import cached_property

from isa.values import Unit
from ppca.flow.liveness import Liveness, Units
from ppca.flow.routine import Block, Routine
from ppca.options import Context
from ppca.shrink.steps import Line, read_line

KnownLines = dict[tuple[Block, frozenset[Unit]], Line | None]


class Survey:
    def __init__(
        self, number: int, routine: Routine, context: Context, local: Container[str], known: KnownLines
    ) -> None:
        self.number, self.routine, self.context = number, routine, context
        self.liveness = Liveness(routine)
        self._local, self._known = local, known

    @cached_property
    def lines(self) -> Sequence[Line | None]:
        """Each in its canonical order."""
        return [line and line.canonical for line in self.lines_as_written]

    @cached_property
    def lines_as_written(self) -> Sequence[Line | None]:
        keys = [(block, self.liveness.after_packets(i)) for i, block in enumerate(self.routine.blocks)]
        for key in keys:
            if key not in self._known:
                self._known[key] = read_line(*key, self.context, self._local)
        return [self._known[key] for key in keys]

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
