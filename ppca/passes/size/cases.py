"""The code of a switch's case as a region: the blocks that only it reaches, and then some that it shares."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from isa.semantics import Symbolic
from ppca.ir.routine import Routine
from ppca.passes.size.editor import Editor
from ppca.passes.size.regions import Region
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.splicing import aimed
from ppca.passes.size.steps import Line, Step

MOST_BLOCKS = 24
MOST_SHARED = 3  # a compiler merges the tails of some cases, which hides that they are like the others


class Case(NamedTuple):
    head: str
    region: Region


def readings(head: str, dispatch: int, snapshot: Snapshot, editor: Editor) -> Iterator[Case]:
    """The case with ever more of the code that follows it."""
    private = _private(snapshot.routine.position[head], dispatch, snapshot)
    lengths = set()
    for shared in range(MOST_SHARED + 1):
        steps = _Tracer(snapshot, dispatch, private, editor).trace(head, shared)
        if len(steps) > 1 and len(steps) not in lengths:
            lengths.add(len(steps))
            yield Case(head, Region(tuple(steps)))


def _private(head: int, dispatch: int, snapshot: Snapshot) -> list[str]:
    """Blocks that can be copied, and are reached only from `head` or from others of them."""
    routine, found = snapshot.routine, [head]
    for index in found:
        for after in routine.successors[index]:
            inside = set(routine.predecessors[after]) <= {*found, after}
            if inside and after not in found and after != dispatch and len(found) < MOST_BLOCKS:
                found.append(after)
    return [routine.blocks[index].label for index in found if may_join(index, dispatch, snapshot)]


def may_join(index: int, dispatch: int, snapshot: Snapshot) -> bool:
    """Merged cases stand behind their dispatch."""
    ours, theirs = (snapshot.scope(snapshot.routine.blocks[each].label) for each in (index, dispatch))
    return ours == theirs and may_copy(snapshot.lines[index])


def may_copy(line: Line | None) -> bool:
    """A computed jump cannot be sent to copies of its targets."""
    if line is None:
        return False
    jumps = (op.jump for step in line.steps if step.targets for op in step.ops if op.jump)
    return all(isinstance(jump.target, Symbolic) for jump in jumps)


class _Tracer:
    def __init__(self, snapshot: Snapshot, dispatch: int, private: list[str], editor: Editor) -> None:
        self.dispatch = dispatch
        self.snapshot, self.routine, self.private, self.editor = snapshot, snapshot.routine, private, editor
        self.steps: list[Step] = []
        self.done: set[str] = set()

    def trace(self, head: str, shared: int) -> list[Step]:
        if head not in self.private:
            return []
        self._follow(head, shared)
        for step in self.steps:
            for target in step.targets:
                if target in self.private and target not in self.done:
                    self._follow(target, 0)
        wanted = {target for step in self.steps for target in step.targets}
        return [step for step in self.steps if not step.label or step.label in wanted]

    def _follow(self, start: str, shared: int) -> None:
        label: str | None = start
        while label and label not in self.done:
            index = self.routine.position[label]
            line = self.snapshot.lines[index]
            if label not in self.private:
                shared -= bool(line and line.steps)
                if shared < 0 or not may_join(index, self.dispatch, self.snapshot):
                    break
            assert line
            self.done.add(label)
            self.steps += [
                Step(live=self.snapshot.live_at(label), label=label),
                *(with_plain_labels(s, self.routine) for s in line.steps),
            ]
            label = self.snapshot.onward(line)
        if label:
            jump = self.editor.jump(label)[-1]
            self.steps.append(replace(jump, live=self.snapshot.live_at(label)))


def with_plain_labels(step: Step, routine: Routine) -> Step:
    """Naming its target by the first of that block's labels."""
    blocks = (routine.blocks[routine.position[target]] for target in step.targets)
    labels = {name: block.label for block in blocks for name in block.labels}
    return replace(step, ops=tuple(aimed(op, labels) for op in step.ops)) if labels else step
