"""Tell whether a made-up index or count took a run of the source out of a frame.

As in C, an address with a variable part must stay in the frame where it started. What lies beyond may differ in the
output, which has slots of its own between the frames.
"""

from bisect import bisect_right

from ppca.check.saves import saves_of
from ppca.check.simulation.observing import Observation
from ppca.check.simulation.origins import Held, Traced, traced_accesses
from ppca.check.simulation.subject import Subject


def leaves_a_frame(source: Subject, run: Observation) -> bool:
    """`source` must follow its local calls. An address's origin is the depth of the call whose frame it points into."""
    if not (pointer := source.machine.convention.stack):
        return False
    steps = list(run.nesting)

    def mark(step: int, held: Held) -> None:
        if step in run.nesting:
            held[pointer.units[0]] = frozenset({len(run.nesting[step]) - 1})

    def is_outside(access: Traced) -> bool:
        tops = run.nesting[steps[bisect_right(steps, access.step) - 1]]
        frames = enumerate(zip((*tops[1:], source.map.stack.start), tops, strict=True))
        homes = (frame for depth, frame in frames if depth in access.origins)
        return not any(bottom <= access.span.start and access.span.stop <= top for bottom, top in homes)

    def varies(access: Traced) -> bool:
        position = source.executable.packets[run.path[access.step]].position
        return not saves_of(source.flow).has_fixed_place(position, access.op)

    return any(each.origins and is_outside(each) and varies(each) for each in traced_accesses(source, run, mark))
