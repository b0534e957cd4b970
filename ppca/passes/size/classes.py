"""Sort the cases of a switch into classes, each of which one body can stand for."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import NamedTuple

from isa.semantics import Expr
from ppca.ir.graphs import reachable
from ppca.passes.size.cases import readings
from ppca.passes.size.editor import Editor
from ppca.passes.size.regeneration import scripted_body
from ppca.passes.size.regions import Column, Region, differences, similar
from ppca.passes.size.scripts import Script, ScriptReader
from ppca.passes.size.sharing import reading_row
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.steps import Step
from ppca.passes.size.tables import Row

MOST_CLASSES = 8


class Class(NamedTuple):
    heads: list[str]
    columns: list[Column]
    steps: Sequence[Step]  # of its first case
    body: Callable[[Row, Callable[[int], Expr]], list[Step]]  # given the row's layout, and the address of each byte


def classifications(heads: Sequence[str], dispatch: int, snapshot: Snapshot, editor: Editor) -> Iterator[list[Class]]:
    """Several ways, each with the classes that would save most first."""
    heads = list(dict.fromkeys(heads))
    ways = [_by_regions(heads, dispatch, snapshot, editor)]
    reader = ScriptReader(snapshot, dispatch, editor)
    ways += (_by_scripts(heads, stops, reader) for stops in dict.fromkeys((_shared(heads, snapshot), frozenset[str]())))
    for classes in ways:
        yield sorted(classes, key=lambda each: -(len(each.heads) - 1) * len(each.steps))[:MOST_CLASSES]


def _by_regions(heads: Sequence[str], dispatch: int, snapshot: Snapshot, editor: Editor) -> Iterator[Class]:
    """As the code stands, which suits any code. Each case is in the largest class that it can join."""

    def as_class(heads: list[str], regions: list[Region]) -> Class:
        return Class(
            heads, differences(regions), regions[0].steps, lambda row, at: reading_row(regions, row, at, editor)
        )

    cases = [case for head in heads for case in readings(head, dispatch, snapshot, editor)]
    for _ in range(MOST_CLASSES):
        if not (families := list(similar(cases, lambda case: case.region))):
            break
        family = max(families, key=lambda family: (len(family), -len(family[0].region.steps)))
        yield (found := as_class([case.head for case in family], [case.region for case in family]))
        cases = [case for case in cases if case.head not in found.heads]


def _by_scripts(heads: Sequence[str], stops: frozenset[str], reader: ScriptReader) -> Iterator[Class]:
    def as_class(heads: list[str], scripts: list[Script]) -> Class:
        live = reader.snapshot.liveness.live_out[reader.dispatch]
        return Class(
            heads,
            differences(scripts),
            scripts[0].steps,
            lambda row, at: scripted_body(scripts, row, at, live, reader.editor),
        )

    families: dict[Hashable, dict[str, Script]] = defaultdict(dict)
    for head in heads:
        if script := reader.read(head, stops):
            families[script.signature][head] = script
    return (as_class(list(family), list(family.values())) for family in families.values() if len(family) > 1)


def _shared(heads: Sequence[str], snapshot: Snapshot) -> frozenset[str]:
    """The blocks that most cases come to."""
    routine = snapshot.routine
    reached = Counter(index for head in heads for index in reachable(routine.successors, [routine.position[head]]))
    return frozenset(routine.blocks[index].label for index, cases in reached.items() if 4 * cases > 3 * len(heads))
