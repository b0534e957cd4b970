"""Each call lies in a range with the landing pad and the action that it had.

That a pad finds the registers it reads is for the simulation to see, whose calls sometimes throw.
"""

from collections.abc import Iterator
from typing import NamedTuple

from isa.diagnostics import Diagnostic
from ppca.check.call_ranges import call_ranges, range_of
from ppca.check.flow import Call, Flow


class Landing(NamedTuple):
    routine: str
    callee: str | None
    pad: str | None
    action: int | None  # None outside every range, where a throw ends the program


def keeps_landing_pads(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    ours, theirs = _landings(source), _landings(output)
    throwing = {(landing.routine, landing.callee) for landing in ours}
    for landing, call in ours.items():
        if landing.pad and landing not in theirs:
            yield Diagnostic(f"this call lands at `{landing.pad}`, and no such call of the output does", call.op.at)
    for landing, call in theirs.items():
        if landing not in ours and (landing.routine, landing.callee) in throwing:
            place = f"lands at `{landing.pad}`" if landing.pad else "has no landing pad"
            yield Diagnostic(f"this call {place}, and lies in no such range in the source", call.op.at)


def _landings(flow: Flow) -> dict[Landing, Call]:
    ranges, found = call_ranges(flow), dict[Landing, Call]()
    covered = {flow.routine_of(each.positions.stop - 1) for each in ranges}
    for call in (call for step in flow.steps.values() for call in step.calls if call.op.jump):
        if (routine := flow.routine_of(call.position)) in covered:
            within = range_of(call, ranges)
            found.setdefault(Landing(routine, call.label, *(within[1:] if within else (None, None))), call)
    return found
