"""Merge the cases of a switch that are alike. The jump table becomes, wholly or partly, a look-up table.

The dispatch keeps its arithmetic, and takes the address of the table's entry where it took the entry. So
the index need not be understood. Rows of several words lie in parallel arrays with the table's own stride.
The way to each class of cases is told by the row's position, by a byte in it, or by an address in it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import groupby, product
from typing import NamedTuple

from isa.forms import Op
from isa.machine import units_of
from isa.select.covering import Inexpressible
from isa.semantics import TRUE, Apply, Expr, Jump, Load, Read, Symbolic, Write, apply, below, const, equal, plus
from isa.values import NOTHING, Immediate, Units
from ppca.analysis.liveness import Liveness
from ppca.ir.builder import Builder, address
from ppca.ir.routine import Block, Routine
from ppca.ir.symbols import symbols_of
from ppca.passes.size.classes import Class, classifications
from ppca.passes.size.editor import Done, Edit, Editor, Proposal
from ppca.passes.size.estimates import cycles_lost
from ppca.passes.size.linkage import found_from_here, from_here
from ppca.passes.size.pairs import as_move
from ppca.passes.size.regions import Region
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.splicing import aimed, beyond
from ppca.passes.size.steps import Line, Step, as_steps
from ppca.passes.size.tables import DIRECTIVES, Table, layouts
from ppca.passes.size.widening import widened

MOST_TESTS = 6

Entries = list[tuple[int, int, int, Immediate]]  # row, offset in it, size and value


class Dispatch(NamedTuple):
    snapshot: Snapshot
    line: Line
    table: str
    load: int  # the step that reads the table
    idle: frozenset[int]  # later ones, that only turn its entry into the jump
    heads: list[str]  # the block of each row


class _Offer(NamedTuple):
    proposal: Proposal
    classes: Sequence[Class]


class _Outcome(NamedTuple):
    size: int  # with the tables that it gained
    routine: Routine
    done: Done


class Choice(NamedTuple):
    """A way to get from a row to its code."""

    taken: int  # bytes of each row
    choose: Callable[["_Merger", list[str]], list[Step]]


def merge_cases(number: int, editor: Editor) -> None:
    """Where cases make calls, a second try has a callee-saved register for the pointer to their row."""
    routine, start = editor.routines[number], editor.mark()
    dispatches = [block.label for block in routine.blocks if len(block.targets) > 1]
    labels = [each for each in dispatches if editor.references.jump_tables.keys() & {*_symbols(each, number, editor)}]

    def merged(model: Routine) -> _Outcome:
        editor.undo(start)
        editor.install(number, model)
        for label in (label for label in labels if label in editor.routines[number].position):
            snapshot = editor.snapshot(number)
            line = snapshot.lines[snapshot.routine.position[label]]
            if line and (dispatch := _dispatch(snapshot, line, editor)):
                _merge(dispatch, editor)
        done = editor.since(start)
        size = editor.layout(number).size + sum(change.table_bytes for change in done.changes)
        return _Outcome(size, editor.routines[number], done)

    best = merged(routine)
    if labels and any(block.call for block in routine.blocks) and (roomier := widened(routine, editor.context)):
        price = editor.measure(roomier).size - editor.measure(routine).size
        other = merged(roomier)
        if other.size < best.size and other.done.changes:
            first = other.done.changes[0]
            other.done.changes[0] = first._replace(bytes_saved=first.bytes_saved - price)
            best = other
        editor.undo(start)
        editor.install(number, best.routine)
        editor.redo(best.done)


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
        or not (found := _table_load(steps, named[0][0], _used_after(line, snapshot), tables[named[0][1]].relative))
    ):
        return None
    blocks = (snapshot.routine.blocks[snapshot.routine.position[target]] for target in steps[-1].targets)
    block_of = {name: block.label for block in blocks for name in block.labels}
    heads = [block_of.get(label, "") for label in tables[named[0][1]].labels]
    if set(heads) != set(steps[-1].targets) or found[1].width != editor.machine.word:
        return None
    return Dispatch(snapshot, line, named[0][1], found[0], found[2], heads)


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


def _table_load(
    steps: Sequence[Step], first: int, used: Units, relative: bool
) -> tuple[int, Load, frozenset[int]] | None:
    """The one load from the table that step `first` names, if only the jump uses that table or its entry."""
    derived: Units = NOTHING
    found: tuple[int, Load] | None = None
    idle: set[int] = set()
    word: Read | None = None  # that holds the entry
    base = Read(steps[first].ops[0].writes[0].register) if relative and _only_names(steps[first].ops[0]) else None
    for index, step in enumerate(steps[first:], first):
        if index > first and derived.isdisjoint(step.reads):
            derived -= step.kills
            base, word = (
                each if each and step.writes.isdisjoint(each.register.units) else None for each in (base, word)
            )
            continue
        op = step.ops[0]
        effect = op.effects[-1] if op.effects else None
        if len(step.ops) > 1 or not isinstance(effect, Jump | Write) or effect.guard != TRUE:
            return None
        if isinstance(effect, Jump):
            found = found or ((index, effect.target) if isinstance(effect.target, Load) and not op.observed else None)
            aims = found and len(op.effects) == 1 and not relative and effect.target in (found[1], word)
            return (*found, frozenset({*idle, index})) if found and aims and derived.isdisjoint(used) else None
        if isinstance(effect.value, Load) and not found and len(op.effects) == 1 and not op.observed:
            found, word = (index, effect.value), Read(op.writes[0].register)
        elif relative and isinstance(effect.value, Apply) and _adds(effect.value, base, word) and len(op.writes) == 1:
            relative, word = False, Read(op.writes[0].register)
            idle.add(index)
        elif op.memory or found:
            return None
        if index > first and base and not step.writes.isdisjoint(base.register.units):
            base = None
        derived |= op.written_units
    return None


def _only_names(op: Op) -> bool:
    """Does it put the address of a label in a register?"""
    _, value = found_from_here(op) or as_move(op) or (None, None)
    return isinstance(value, Symbolic) and not value.value.constant


def _adds(value: Apply, base: Read | None, entry: Read | None) -> bool:
    return value.op == "add" and {*value.args} == {base, entry}


def _merge(dispatch: Dispatch, editor: Editor) -> None:
    def priced(classes: Sequence[Class], ways: Iterable[tuple[Choice, bool]]) -> Iterator[_Offer]:
        for way in ways:
            with suppress(Inexpressible):
                yield _Offer(editor.price(_Merger(dispatch, editor).edit(classes, *way)), classes)

    def best_of(offers: Iterable[_Offer]) -> _Offer | None:
        return max(offers, key=lambda offer: offer.proposal.saved, default=None)

    def grown(classes: Sequence[Class]) -> _Offer | None:
        """Each class joins if it can be written and pays. Any number of them can be told apart by address."""
        best: _Offer | None = None
        for each in classes:
            offer = best_of(priced([*(best.classes if best else ()), each], [(CHOICES[-1], False)]))
            best = best_of(filter(None, (best, offer)))
        return best

    snapshot = dispatch.snapshot
    ways = classifications(dispatch.heads, snapshot.routine.position[dispatch.line.block.label], snapshot, editor)
    rough = best_of(filter(None, map(grown, ways)))
    best = rough and best_of(priced(rough.classes, product(CHOICES, (False, True))))
    if best and best.proposal.saved > 0:
        (proposal, classes), old = best, Region((*dispatch.line.steps, *best.classes[0].steps))
        cases, columns = sum(len(each.heads) for each in classes), max(len(each.columns) for each in classes)
        editor.accept(proposal, "switch cases", cases, columns, cycles_lost(old, proposal.edit.path, editor))


class _Merger:
    """Makes one edit."""

    def __init__(self, dispatch: Dispatch, editor: Editor) -> None:
        self.dispatch, self.editor, self.machine = dispatch, editor, editor.machine
        self.label, self.pointer = editor.label("table"), editor.selector.pointer()
        self.stride, self.live = editor.references.word, dispatch.line.steps[-1].live
        self.entries: list[tuple[int, int, Immediate]] = []

    def edit(self, classes: Sequence[Class], choice: Choice, packed: bool) -> Edit:
        dispatch, editor = self.dispatch, self.editor
        rows = [layouts(each.columns, self.machine, choice.taken) for each in classes]
        if packed and all(len(each) == 1 for each in rows):
            raise Inexpressible
        destinations, bodies = list(dispatch.heads), []
        for cases, options in zip(classes, rows, strict=True):
            row, label = options[-1 if packed else 0], editor.label("cases")
            numbers = {head: number for number, head in enumerate(cases.heads)}
            for index, head in enumerate(dispatch.heads):
                if head in numbers:
                    destinations[index] = label
                    for entry in row.entries(numbers[head]):
                        self._put(index, *entry)
            bodies.append([Step(label=label), *cases.body(row, self._at)])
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
        steps = [replace(s, ops=tuple(self._aimed(op, labels) for op in s.ops)) for s in dispatch.line.steps]
        load = steps[dispatch.load]
        entry, live = load.ops[0].memory[0].address, load.live_before(load.live)
        code = self.editor.selector.assign(self.pointer, entry, live)
        return [
            *steps[: dispatch.load],
            *as_steps(code),
            *(step for n, step in enumerate(steps) if n > dispatch.load and n not in dispatch.idle),
        ]

    def _aimed(self, op: Op, labels: Mapping[str, str]) -> Op:
        if (found := found_from_here(op)) and (label := labels.get(found[1].value.symbol or "")):
            turned = from_here(found[0], beyond(label, found[1].value.constant), self.machine)
            assert turned
            return op.rewritten(turned.form, turned.args)
        return aimed(op, labels)

    def by_address(self, destinations: list[str]) -> list[Step]:
        word, relative = self.machine.word, self.editor.references.jump_tables[self.dispatch.table].relative
        for row, label in enumerate(destinations):
            self._put(row, 0, self.stride, Immediate(0, ((label, 1), *[(self.label, -1)] * relative)))
        entry = Load(self._at(0), word)
        target = Apply("add", (entry, address(self.label, self.machine)), word) if relative else entry
        code = self.editor.selector.cover([Jump(target)], self.live, self.live)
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
