"""What a run needs to know about each call beyond the convention: what it spares, and where it may land."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isa.forms import Op
from isa.machine import units_of
from isa.values import Unit
from ppca.check.call_ranges import call_ranges, range_of
from ppca.check.flow import Call, Flow
from ppca.check.interface import entries
from ppca.check.saves import saves_of


class Site(NamedTuple):
    kept: frozenset[Unit] = frozenset()  # scratch registers that the source reads afterwards
    unchanged: frozenset[Unit] = frozenset()  # by the source's callee, if that is in the file
    pad: str | None = None
    exact: bool = False  # the callee has an `.entry` and cannot be replaced, so it clobbers only what it writes


Sites = Mapping[tuple[Op, ...], Site]  # by the last packet before the callee's first


def call_sites(source: Flow, output: Flow) -> tuple[Sites, Sites]:
    """The output's calls may be merged or moved, so each spares what any of the source's to that callee does."""
    scratch = source.machine.caller_saved - units_of([source.machine.convention.link])
    scratch -= units_of(source.machine.convention.results)
    declared = {label for entry in entries(source.listing.program) if entry.hint for label in entry.labels}
    ours: dict[tuple[Op, ...], Site] = {}
    kept: dict[str | None, frozenset[Unit]] = defaultdict(frozenset)
    unchanged: dict[str | None, frozenset[Unit]] = defaultdict(frozenset)

    def site(call: Call, read: frozenset[Unit], pad: str | None) -> Site:
        return Site(read, unchanged[call.label], pad, call.target is not None and call.label in declared)

    for position, call, pad in _calls(source):
        read = scratch & source.live_after(position, source.surely_live)
        if call.target is not None and call.label in source.listing.exported:
            unchanged[call.label] = saves_of(source).unchanged(call.target)
        kept[call.label] |= read
        kept[None] |= read
        ours[source.listing.ops(position)] = site(call, read, pad)
    return ours, {output.listing.ops(at): site(call, kept[call.label], pad) for at, call, pad in _calls(output)}


def _calls(flow: Flow) -> Iterator[tuple[int, Call, str | None]]:
    ranges = call_ranges(flow)
    for position, step in flow.steps.items():
        yield from ((position, call, None) for call in step.tail_calls)
        for call in step.calls:
            within = range_of(call, ranges)
            yield position, call, within.pad if within else None
