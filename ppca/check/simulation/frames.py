"""Tell whether a made-up index or count took a run of the source out of a frame.

As in C, an address with a variable part must stay in the frame where it started. What lies beyond may differ in the
output, which has slots of its own between the frames.
"""

from bisect import bisect_right

from ppca.check.simulation.observing import Observation
from ppca.check.simulation.origins import Held, Traced, flow_through, traced_accesses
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

    accesses = (access for access in traced_accesses(source, run, mark) if access.origins)
    return any(is_outside(access) and _varies(source, run, access, set(pointer.units)) for access in accesses)


def _varies(source: Subject, run: Observation, access: Traced, pointer: set[str]) -> bool:
    """Arguments are reached at a fixed distance from the stack pointer, if perhaps by way of other registers."""
    flow = flow_through(access.op)
    base, stepped = flow.address, not flow.address.isdisjoint(flow.writes.keys() - pointer)
    earlier = (op for number in run.path[: access.step][::-1] for op in source.executable.packets[number].ops)
    while len(base) == 1 and base != pointer and not stepped:
        (unit,) = base
        writer = next((op for op in earlier if unit in op.written_units), None)
        base, loaded = flow_through(writer).writes.get(unit, (set(), True)) if writer else (set(), True)
        stepped = loaded or unit in base
    return stepped or base != pointer
