"""Keep a spilled value in its register from one use to the next, within a block, wherever there is room.

The nearest next use goes first, as in Belady's rule. A value that the very next packet names always stays.
"""

from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from isa.machine import Machine
from isa.values import Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.regalloc.interference import unit_classes
from ppca.regalloc.pressure import find_points


class Stay(NamedTuple):
    """A value is in its register between two packets that name it."""

    block: int
    unit: Unit
    start: int
    stop: int


def find_stays(liveness: Liveness, machine: Machine, evicted: Units, remade: Units, spare: int | None) -> set[Stay]:
    """`spare` registers of each class are left free; with None, all are. The writes of `remade` values will go."""
    classes = unit_classes(liveness.routine, machine)
    points = {(point.block, point.step): point for point in find_points(liveness)}
    taken = {
        place: Counter(classes.get(unit) for unit in point.present - (evicted - point.in_use))
        for place, point in points.items()
    }
    stays = set()
    for gap in sorted(_gaps(liveness, evicted, remade), key=lambda gap: (gap.stop - gap.start, gap)):
        kind = classes[gap.unit]
        places = [(gap.block, step) for step in range(gap.start, gap.stop)]
        idle = [taken[place] for place in places if gap.unit not in points[place].in_use]
        room = 0 if spare is None else len(machine.classes[kind].registers) - spare
        if gap.stop == gap.start + 1 or all(each[kind] < room for each in idle):
            stays.add(gap)
            for each in idle:
                each[kind] += 1
    return stays


def _gaps(liveness: Liveness, evicted: Units, remade: Units) -> Iterator[Stay]:
    for index, block in enumerate(liveness.routine.blocks):
        last = dict.fromkeys(block.entry.units & evicted - remade if block.entry else (), -1)
        for number, (step, after) in enumerate(liveness.forwards(index)[: len(block.packets)]):
            named = (step.reads | step.writes) & evicted
            yield from (Stay(index, u, last[u], number) for u in named & step.live_before(after) & last.keys())
            last |= dict.fromkeys(named - (step.writes & remade), number)
        leaving = block.exit.units & last.keys() - remade if block.exit and not block.call else ()
        yield from (Stay(index, unit, last[unit], len(block.packets)) for unit in leaving)
