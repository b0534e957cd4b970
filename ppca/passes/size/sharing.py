"""One body for a family of regions, and the ways of telling it which region it stands for."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa.forms import Op
from isa.select.covering import Inexpressible
from isa.semantics import Apply, Const, Expr, Load, Read, apply, const, plus, signed, walk
from isa.values import NOTHING, Register, Units
from ppca.ir.builder import address
from ppca.ir.routine import Call
from ppca.passes.size.editor import Edit, Editor, Proposal
from ppca.passes.size.regions import Column, Region, columns_of, differences
from ppca.passes.size.shapes import Constant
from ppca.passes.size.splicing import aimed
from ppca.passes.size.steps import Step, as_steps
from ppca.passes.size.tables import Row, Table, layouts

FEWEST_FOR_A_TABLE = 6  # differences times regions


class Sharing(NamedTuple):
    set_ups: list[list[Step]]  # for each region
    body: list[Step]
    table: Table | None = None


def live_before(regions: Sequence[Region], place: int = 0) -> Units:
    return NOTHING.union(*(region.lives[place] for region in regions))


def shared_body(regions: Sequence[Region], values: Mapping[Column, Expr], editor: Editor) -> list[Step]:
    """The first region's code, with `values` in place of its differences."""
    labels = {step.label: editor.label() for step in regions[0].steps if step.label}
    columns, body = iter(columns_of(regions)), []
    for place, twins in enumerate(zip(*(region.steps for region in regions), strict=True)):
        step = _standing_for(twins, labels)
        own = [next(columns) for _ in step.shape.constants]
        if values.keys().isdisjoint(own):
            body.append(step)
            continue
        filling = [cut(values[each], each[0].width) if each in values else each[0] for each in own]
        after = NOTHING.union(*(twin.live for twin in twins)) | live_before(regions, place + 1)
        code = editor.selector.cover(step.shape.filled(filling), live_before(regions, place), after)
        model = step.ops[0]
        if model.memory and not _accesses_as(code[-1], model, filling):
            raise Inexpressible
        code[-1] = replace(code[-1], comments=model.comments, fresh=model.fresh, observed=model.observed)
        body += as_steps([replace(op, at=model.at, line=model.line) for op in code], step)
    return body


def _accesses_as(op: Op, model: Op, filling: Sequence[Expr]) -> bool:
    """An access that came apart from its operation could lose its guard, or its place among the others."""
    tables = {node.address for node in walk(*filling) if isinstance(node, Load)}
    ours, theirs = ([(each.size, each.stores) for each in one.memory] for one in (op, model))
    return ours == theirs and tables.isdisjoint(each.address for each in op.memory)


def cut(value: Expr, width: int) -> Expr:
    return apply("slice", (value, const(0, value.width)), width)


def _standing_for(twins: Sequence[Step], labels: Mapping[str, str]) -> Step:
    """A copy of the first that assumes only what holds for all."""
    step = twins[0]
    alike = zip(*(twin.ops for twin in twins), strict=True)
    ops = tuple(
        replace(aimed(each[0], labels), region=frozenset(), far=False, observed=any(op.observed for op in each))
        for each in alike
    )
    step = replace(
        step,
        ops=ops,
        label=labels.get(step.label or ""),
        targets=tuple(labels.get(t, t) for t in step.targets),
    )
    if calls := [twin.call for twin in twins if twin.call]:
        reads, clobbers = (
            NOTHING.union(*(c.reads for c in calls)),
            NOTHING.union(*(c.clobbers for c in calls)),
        )
        certain = all(call.certain and call.clobbers == clobbers for call in calls)
        same = len({call.callee for call in calls}) == 1
        step = replace(step, call=Call(reads, clobbers, certain, calls[0].callee if same else None))
    if step.exit:
        step = replace(step, exit=replace(step.exit, implied=NOTHING.union(*(t.exit.implied for t in twins if t.exit))))
    return step


def reading_row(regions: Sequence[Region], row: Row, at: Callable[[int], Expr], editor: Editor) -> list[Step]:
    """A body that takes its differences from a table. `at` gives the address of each byte of its row."""
    words: list[Step] = []

    def hold(value: Expr) -> Expr:
        variable = editor.selector.variable()
        words.extend(as_steps(editor.selector.assign(variable, value, live_before(regions))))
        return Read(variable)

    values = dict(zip(differences(regions), row.unpack(at, hold), strict=True))
    return [*words, *shared_body(regions, values, editor)]


def sharings(regions: Sequence[Region], editor: Editor) -> Iterator[Callable[[], Sharing]]:
    """Ways to share regions that are entered one by one: with differences in registers, or in a table."""
    columns = differences(regions)
    if any(column[0].width > editor.machine.word for column in columns):
        return
    yield lambda: _through_registers(regions, editor)
    if len(columns) > 1 and len(columns) * len(regions) >= FEWEST_FOR_A_TABLE:
        for row in layouts(columns, editor.machine):
            yield partial(_through_table, regions, row, editor)


def _through_registers(regions: Sequence[Region], editor: Editor) -> Sharing:
    passed = {column: editor.selector.variable() for column in differences(regions)}
    set_ups = [
        _setting(
            [(variable, _widened(column[n], variable.width)) for column, variable in passed.items()],
            region,
            editor,
        )
        for n, region in enumerate(regions)
    ]
    return Sharing(set_ups, shared_body(regions, {column: Read(v) for column, v in passed.items()}, editor))


def _through_table(regions: Sequence[Region], row: Row, editor: Editor) -> Sharing:
    table, word = row.table(editor.label("table"), len(regions)), editor.machine.word
    offset = editor.selector.variable()
    start = Apply("add", (Read(offset), address(table.label, editor.machine)), word)
    pointer = editor.selector.pointer()
    finding = as_steps(editor.selector.assign(pointer, start, live_before(regions)))
    set_ups = [_setting([(offset, const(n * row.size, word))], each, editor) for n, each in enumerate(regions)]
    return Sharing(set_ups, finding + reading_row(regions, row, partial(plus, Read(pointer)), editor), table)


def _setting(values: Iterable[tuple[Register, Expr]], region: Region, editor: Editor) -> list[Step]:
    return as_steps([op for pair in values for op in editor.selector.assign(*pair, region.lives[0])])


def _widened(constant: Constant, width: int) -> Expr:
    if isinstance(constant, Const):
        return const(signed(constant.value, constant.width), width)
    return replace(constant, width=width)


def cheapest(makers: Iterable[Callable[[], Edit]], editor: Editor) -> Proposal | None:
    """Of the edits that can be made, the one that saves most, if any saves."""
    proposals = []
    for make in makers:
        with suppress(Inexpressible):
            proposals.append(editor.price(make()))
    return max((each for each in proposals if each.saved > 0), key=lambda each: each.saved, default=None)
