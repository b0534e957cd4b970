"""Visit a routine's loops from the inside out, while a pass adds and removes blocks."""

from collections.abc import Callable

from ppca.analysis.loops import Loop, find_loops
from ppca.ir.routine import Routine


def rewrite_loops(routine: Routine, change: Callable[[Routine, Loop], Routine | None]) -> Routine:
    """`change` gives None to leave a loop alone. Cold and frozen loops are not offered."""

    def by_label() -> dict[str, Loop]:
        return {routine.blocks[loop.header].label: loop for loop in find_loops(routine)}

    loops = by_label()
    for label in sorted(loops, key=lambda label: len(loops[label].blocks)):
        loop = loops.get(label)
        if loop is None or routine.blocks[loop.header].cold or any(routine.blocks[i].frozen for i in loop.blocks):
            continue
        if changed := change(routine, loop):
            routine = changed
            loops = by_label()
    return routine
