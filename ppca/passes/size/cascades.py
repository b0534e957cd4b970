"""Roll a cascade, in which similar regions follow each other, into a loop over a table of their differences.

Blocks that fall into each other are read as one list of steps. Periods are guessed from the distance between
steps of one shape, and the longest runs of each period are tested for similarity. A region may hold calls,
leave for a label outside the cascade, and branch within itself.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

from isa.semantics import Read, equal, expression, negate, plus
from isa.values import Immediate
from ppca.ir.builder import Builder
from ppca.passes.size.cases import may_copy, with_plain_labels
from ppca.passes.size.editor import Edit, Editor
from ppca.passes.size.estimates import cycles_lost
from ppca.passes.size.regions import Region, differences
from ppca.passes.size.sharing import cheapest, live_before, reading_row
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.splicing import beyond, is_fenced
from ppca.passes.size.steps import Line, Step, as_steps
from ppca.passes.size.tables import Row, layouts

LONGEST_PERIOD = 64
MOST_PERIODS = 12
FEWEST_STEPS = 8  # that a loop must replace, beyond its own body
MOST_ROUNDS = 8


class Place(NamedTuple):
    line: Line
    number: int  # in its steps; -1 for its label
    step: Step


class Cascade(NamedTuple):
    snapshot: Snapshot
    places: Sequence[Place]
    regions: list[Region]


def roll_cascades(number: int, editor: Editor) -> None:
    for _ in range(MOST_ROUNDS):
        snapshot = editor.snapshot(number)
        chains = (c for lines in (snapshot.lines, snapshot.lines_as_written) for c in _chains(snapshot, lines))
        found = [cascade for chain in chains for cascade in _cascades(snapshot, chain)]
        for cascade in sorted(found, key=lambda each: len(each.regions[0].steps) - len(each.places)):
            if all(editor.is_current(place.line.block) for place in cascade.places):
                _roll(cascade, editor)
        if editor.routines[number] is snapshot.routine:
            break


def _chains(snapshot: Snapshot, lines: Sequence[Line | None]) -> Iterator[list[Place]]:
    routine, chain = snapshot.routine, list[Place]()
    for index, line in enumerate(lines):
        block = routine.blocks[index]
        crosses = chain and snapshot.scope(chain[0].line.block.label) != snapshot.scope(block.label)
        if line is None or not may_copy(line) or crosses or is_fenced(block):
            yield chain
            chain = []
        if line is None or not may_copy(line):
            continue
        if any(block.label in routine.blocks[before].targets for before in routine.predecessors[index]):
            chain.append(Place(line, -1, Step(live=snapshot.live_at(block.label), label=block.label)))
        chain += (Place(line, n, with_plain_labels(step, routine)) for n, step in enumerate(line.steps))
        if not block.falls:
            yield chain
            chain = []


def _cascades(snapshot: Snapshot, chain: Sequence[Place]) -> Iterator[Cascade]:
    keys = [place.step.shape.key for place in chain]
    for period in _periods(keys):
        start = 0
        for repeats, run in groupby(a == b for a, b in zip(keys, keys[period:], strict=False)):
            length = len(list(run))
            if repeats and length >= max(period, FEWEST_STEPS):
                phases = range(start, start + min(period, length - period + 1))
                options = [
                    c
                    for first in phases
                    for c in _similar_runs(snapshot, chain[first : start + length + period], period)
                ]
                yield from sorted(options, key=lambda each: -len(each.places))[:3]
            start += length


def _periods(keys: Sequence[str]) -> list[int]:
    seen: dict[str, list[int]] = {}
    gaps: Counter[int] = Counter()
    for index, key in enumerate(keys):
        earlier = seen.setdefault(key, [])
        gaps.update(index - other for other in earlier[-4:] if index - other <= LONGEST_PERIOD)
        earlier.append(index)
    return [gap for gap, _ in gaps.most_common(MOST_PERIODS)]


def _similar_runs(snapshot: Snapshot, places: Sequence[Place], period: int) -> Iterator[Cascade]:
    starts = range(0, len(places) - period + 1, period)
    regions = [Region(tuple(place.step for place in places[start : start + period])) for start in starts]
    first = 0
    for end in range(1, len(regions) + 1):
        model = regions[first]
        if end < len(regions) and model.signature == regions[end].signature and model.stands_for(regions[end]):
            continue
        cascade = Cascade(snapshot, places[first * period : end * period], regions[first:end])
        if (end - first - 1) * period >= FEWEST_STEPS and _is_entered_once(cascade):
            yield cascade
        first = end


def _is_entered_once(cascade: Cascade) -> bool:
    """Each label is reached only from its own region, and none stands first."""
    routine = cascade.snapshot.routine
    for region in cascade.regions:
        jumps = Counter(target for step in region.steps for target in step.targets)
        for label in filter(None, (step.label for step in region.steps)):
            before = (routine.blocks[index] for index in routine.predecessors[routine.position[label]])
            if jumps[label] != sum(label in block.targets for block in before):
                return False
    return cascade.places[0].number >= 0 and cascade.places[-1].step.falls


def _roll(cascade: Cascade, editor: Editor) -> None:
    columns = differences(cascade.regions)
    if all(column[0].width <= editor.machine.word for column in columns):
        makers = (partial(_edit, cascade, row, editor) for row in layouts(columns, editor.machine))
        if proposal := cheapest(makers, editor):
            cycles = cycles_lost(cascade.regions[0], proposal.edit.path, editor)
            editor.accept(proposal, "cascade", len(cascade.regions), len(columns), cycles)


def _edit(cascade: Cascade, row: Row, editor: Editor) -> Edit:
    """Without differences there is no table, and the pointer merely counts."""
    (snapshot, places, regions), machine = cascade, editor.machine
    table = row.table(editor.label("table"), len(regions)) if row.size else None
    stride = row.size or 1
    offsets = (0, len(regions) * stride)
    start, end = (expression(beyond(table.label, n) if table else Immediate(n), machine.word) for n in offsets)
    pointer, label, live = (
        editor.selector.pointer(),
        editor.label("next"),
        live_before(regions, -1) | live_before(regions),
    )
    closing = editor.selector.assign(pointer, plus(Read(pointer), stride), live)
    if table and editor.linkage.position_independent:
        limit = editor.selector.variable()
        closing, end = closing + editor.selector.assign(limit, end, live), Read(limit)
    builder = Builder(snapshot.routine, machine, live)
    builder.branch(negate(equal(Read(pointer), end)), label)
    closing += (op for (op,) in builder.take())
    loop = [
        *reading_row(regions, row, partial(plus, Read(pointer)), editor),
        *as_steps(closing, Step(targets=(label,))),
    ]
    first, last = places[0], places[-1]
    steps = [
        *first.line.steps[: first.number],
        *as_steps(editor.selector.assign(pointer, start, live)),
        Step(label=label),
        *loop,
        *last.line.steps[last.number + 1 :],
        *editor.jump(snapshot.onward(last.line)),
    ]
    return Edit({snapshot: editor.rebuilt(first.line.block, steps)}, loop, table, may_borrow=True)
