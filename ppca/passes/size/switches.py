"""Merge the cases of a switch that are alike. The jump table becomes, wholly or partly, a look-up table.

The dispatch keeps its arithmetic, and takes the address of the table's entry where it took the entry. So
the index need not be understood. Rows of several words lie in parallel arrays with the table's own stride.
The way to each class of cases is told by the row's position, by a byte in it, or by an address in it.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import groupby
from typing import NamedTuple

from isa.machine import units_of
from isa.select.covering import Inexpressible
from isa.semantics import TRUE, Apply, Expr, Jump, Load, Read, Symbolic, Write, apply, below, const, equal, plus
from isa.values import NOTHING, Immediate, Units
from ppca.analysis.liveness import Liveness
from ppca.ir.builder import Builder
from ppca.ir.routine import Block
from ppca.ir.symbols import symbols_of
from ppca.passes.size.cases import Case, readings
from ppca.passes.size.editor import Edit, Editor, Proposal
from ppca.passes.size.estimates import cycles_lost
from ppca.passes.size.pairs import as_move
from ppca.passes.size.regions import Region, differences, similar
from ppca.passes.size.sharing import cheapest, reading_row
from ppca.passes.size.sizes import labels_of
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.splicing import aimed, beyond
from ppca.passes.size.steps import Line, Step, as_steps
from ppca.passes.size.tables import DIRECTIVES, Table, layouts

MOST_CLASSES = 8
MOST_TESTS = 6

Class = list[Case]
Entries = list[tuple[int, int, int, Immediate]]  # row, offset in it, size and value


class Dispatch(NamedTuple):
    snapshot: Snapshot
    line: Line
    table: str
    load: int  # the step that reads the table

    heads: list[str]  # the block of each row


class Choice(NamedTuple):
    """A way to get from a row to its code."""

    taken: int  # bytes of each row
    choose: Callable[["_Merger", list[str]], list[Step]]


def merge_cases(number: int, editor: Editor) -> None:
    for label in [block.label for block in editor.routines[number].blocks if len(block.targets) > 1]:
        if not any(name in editor.references.jump_tables for name in _symbols(label, number, editor)):
            continue
        snapshot = editor.snapshot(number)
        line = snapshot.lines[snapshot.routine.position[label]]
        if line and (dispatch := _dispatch(snapshot, line, editor)):
            _merge(dispatch, editor)


def _symbols(label: str, number: int, editor: Editor) -> Iterator[str]:
    routine = editor.routines[number]
    ops = routine.blocks[routine.position[label]].ops if label in routine.position else ()
    return (name for op in ops for name in symbols_of(op))


def _dispatch(snapshot: Snapshot, line: Line, editor: Editor) -> Dispatch | None:
    steps, tables = line.steps, editor.references.jump_tables
    named = [(i, name) for i, step in enumerate(steps) for op in step.ops for name in symbols_of(op) if name in tables]
    if (
        len(named) != 1
        or steps[-1].falls
        or steps[-1].exit
        or not (found := _table_load(steps, named[0][0], _used_after(line, snapshot)))
    ):
        return None
    blocks = (snapshot.routine.blocks[snapshot.routine.position[target]] for target in steps[-1].targets)
    block_of = {name: block.label for block in blocks for name in labels_of(block)}
    heads = [block_of.get(label, "") for label in tables[named[0][1]].labels]
    if set(heads) != set(steps[-1].targets) or found[1].width != editor.machine.word:
        return None
    return Dispatch(snapshot, line, named[0][1], found[0], heads)


def _used_after(line: Line, snapshot: Snapshot) -> Units:
    """What is live after a dispatch, other than merely because the calling convention might pass it on."""

    def told(block: Block) -> Block:
        call = block.call and (
            block.call if block.call.callee else replace(block.call, reads=block.call.reads - passed)
        )
        leaving = block.exit and replace(block.exit, implied=block.exit.implied - passed)
        return replace(block, call=call, exit=leaving)

    convention = snapshot.context.machine.convention
    passed = units_of([*convention.arguments, *convention.results])
    routine = snapshot.routine.with_blocks(map(told, snapshot.routine.blocks))
    return Liveness(routine).live_out[routine.position[line.block.label]]


def _table_load(steps: Sequence[Step], first: int, used: Units) -> tuple[int, Load] | None:
    """The one load from the table that step `first` names, if only the jump uses that table or its entry."""
    derived: Units = NOTHING
    found: tuple[int, Load] | None = None
    for index, step in enumerate(steps[first:], first):
        if index > first and derived.isdisjoint(step.reads):
            derived -= step.kills
            continue
        op = step.ops[0]
        effect = op.effects[-1] if op.effects else None
        if len(step.ops) > 1 or not isinstance(effect, Jump | Write) or effect.guard != TRUE:
            return None
        value = effect.target if isinstance(effect, Jump) else effect.value
        if isinstance(value, Load) and not found and len(op.effects) == 1 and not op.observed:
            found = index, value
        elif op.memory or (found and not (isinstance(effect, Jump) and value == _loaded(steps[found[0]]))):
            return None
        derived |= op.written_units
        if isinstance(effect, Jump):
            return found if derived.isdisjoint(used) else None
    return None


def _loaded(step: Step) -> Expr | None:
    move = as_move(step.ops[0])
    return move and Read(move[0])


def _classes(dispatch: Dispatch, editor: Editor) -> list[Class]:
    """Each case in at most one, the largest first."""
    snapshot, index = dispatch.snapshot, dispatch.snapshot.routine.position[dispatch.line.block.label]
    cases = [case for head in dict.fromkeys(dispatch.heads) for case in readings(head, index, snapshot, editor)]
    found: list[Class] = []
    while len(found) < MOST_CLASSES and (families := list(similar(cases, lambda case: case.region))):
        found.append(max(families, key=lambda family: (len(family), -len(family[0].region.steps))))
        merged = {case.head for case in found[-1]}
        cases = [case for case in cases if case.head not in merged]
    return sorted(found, key=lambda family: -(len(family) - 1) * len(family[0].region.steps))


def _merge(dispatch: Dispatch, editor: Editor) -> None:
    def priced(classes: Sequence[Class]) -> Proposal | None:
        ways = ((choice, packed) for choice in CHOICES for packed in (False, True))
        return cheapest((partial(_Merger(dispatch, editor).edit, classes, *way) for way in ways), editor)

    classes = [each for each in _classes(dispatch, editor) if _is_expressible(each, editor)]
    offers = ((priced(classes[:number]), classes[:number]) for number in range(1, len(classes) + 1))
    best, merged = max(offers, key=lambda offer: offer[0].saved if offer[0] else 0, default=(None, []))
    if best:
        families = [[case.region for case in each] for each in merged]
        old = Region((*dispatch.line.steps, *families[0][0].steps))
        cycles = cycles_lost(old, best.edit.path, editor)
        editor.accept(best, "switch cases", sum(map(len, merged)), max(len(differences(f)) for f in families), cycles)


def _is_expressible(cases: Class, editor: Editor) -> bool:
    regions = [case.region for case in cases]
    try:
        row = layouts(differences(regions), editor.machine)[0]
        reading_row(regions, row, partial(plus, Read(editor.selector.pointer())), editor)
    except Inexpressible:
        return False
    return True


class _Merger:
    """Makes one edit."""

    def __init__(self, dispatch: Dispatch, editor: Editor) -> None:
        self.dispatch, self.editor, self.machine = dispatch, editor, editor.machine
        self.label, self.pointer = editor.label("table"), editor.selector.pointer()
        self.stride, self.live = editor.references.word, dispatch.line.steps[-1].live
        self.entries: list[tuple[int, int, Immediate]] = []

    def edit(self, classes: Sequence[Class], choice: Choice, packed: bool) -> Edit:
        dispatch, editor = self.dispatch, self.editor
        rows = [layouts(differences([c.region for c in cases]), self.machine, choice.taken) for cases in classes]
        if packed and all(len(each) == 1 for each in rows):
            raise Inexpressible
        destinations, bodies = list(dispatch.heads), []
        for cases, options in zip(classes, rows, strict=True):
            row, label = options[-1 if packed else 0], editor.label("cases")
            numbers = {case.head: number for number, case in enumerate(cases)}
            for index, head in enumerate(dispatch.heads):
                if head in numbers:
                    destinations[index] = label
                    for entry in row.entries(numbers[head]):
                        self._put(index, *entry)
            bodies.append([Step(label=label), *reading_row([c.region for c in cases], row, self._at, editor)])
        way = [*self._finding(), *choice.choose(self, destinations)]
        if not self.entries:
            raise Inexpressible
        words = 1 + max(offset for offset, _, _ in self.entries) // (self.stride * len(dispatch.heads))
        table = Table(self.label, tuple(self.entries), words * self.stride * len(dispatch.heads))
        blocks = editor.rebuilt(dispatch.line.block, [*way, *(step for body in bodies for step in body)])
        return Edit(
            {dispatch.snapshot: blocks}, [*way, *bodies[0]], table, editor.references.jump_tables[dispatch.table]
        )

    def _offset(self, offset: int) -> int:
        word, byte = divmod(offset, self.stride)
        return word * self.stride * len(self.dispatch.heads) + byte

    def _at(self, offset: int) -> Expr:
        return plus(Read(self.pointer), self._offset(offset))

    def _put(self, row: int, offset: int, size: int, value: Immediate) -> None:
        self.entries.append((row * self.stride + self._offset(offset), size, value))

    def _finding(self) -> list[Step]:
        """The old dispatch up to its jump, leaving the address of the row in `pointer`."""
        dispatch, labels = self.dispatch, {self.dispatch.table: self.label}
        steps = [replace(s, ops=tuple(aimed(op, labels) for op in s.ops)) for s in dispatch.line.steps]
        load = steps[dispatch.load]
        entry, live = load.ops[0].memory[0].address, load.live_before(load.live)
        code = self.editor.selector.assign(self.pointer, entry, live)
        return [*steps[: dispatch.load], *as_steps(code), *steps[dispatch.load + 1 : -1]]

    def by_address(self, destinations: list[str]) -> list[Step]:
        for row, label in enumerate(destinations):
            self._put(row, 0, self.stride, Immediate.address_of(label))
        code = self.editor.selector.cover([Jump(Load(self._at(0), self.machine.word))], self.live, self.live)
        return as_steps(code, replace(self.dispatch.line.steps[-1], targets=tuple(dict.fromkeys(destinations))))

    def by_number(self, destinations: list[str]) -> list[Step]:
        labels = sorted(dict.fromkeys(destinations), key=destinations.count)
        for row, label in enumerate(destinations):
            self._put(row, 0, 1, Immediate(labels.index(label)))
        number, word = self.editor.selector.variable(), self.machine.word
        loading = self.editor.selector.assign(number, apply("zext", (Load(self._at(0), 8),), word), self.live)
        tests = [equal(Read(number), const(value, word)) for value in range(len(labels))]
        return [*as_steps(loading), *self._branches(tests, labels)]

    def by_position(self, destinations: list[str]) -> list[Step]:
        word, left = self.machine.word, self.stride * len(destinations)
        last = Symbolic(beyond(self.label, left - self.stride), word)
        distance = self.editor.selector.variable()  # from the row to the last one
        code = self.editor.selector.assign(distance, Apply("sub", (last, Read(self.pointer)), word), self.live)
        labels, tests = [], []
        for label, run in groupby(destinations):
            left -= self.stride * len(list(run))
            labels.append(label)
            tests.append(below(const(left - 1, word), Read(distance)))
        return [*as_steps(code if len(labels) > 1 else []), *self._branches(tests, labels)]

    def _branches(self, tests: Sequence[Expr], labels: Sequence[str]) -> list[Step]:
        """To the first label whose test holds. The last test is not made."""
        if len(labels) > MOST_TESTS:
            raise Inexpressible
        builder, steps = Builder(self.dispatch.snapshot.routine, self.machine, self.live), []
        for test, label in zip(tests[:-1], labels, strict=False):
            builder.branch(test, label)
            steps += as_steps([op for (op,) in builder.take()], Step(targets=(label,)))
        return [*steps, *self.editor.jump(labels[-1])]


CHOICES = (Choice(0, _Merger.by_position), Choice(1, _Merger.by_number), Choice(max(DIRECTIVES), _Merger.by_address))
