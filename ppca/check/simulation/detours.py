"""What a run needs to know beyond the convention: what a call spares, and where a throw or a fault resumes."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from isa.forms import Op
from isa.machine import units_of
from isa.values import Unit
from ppca.check.call_ranges import call_ranges, range_of
from ppca.check.flow import Call, Flow
from ppca.check.interface import entries
from ppca.check.obligations.markers import handlers
from ppca.check.saves import saves_of


class Site(NamedTuple):
    kept: frozenset[Unit] = frozenset()  # scratch registers that the source reads afterwards
    unchanged: frozenset[Unit] = frozenset()  # by the source's callee, if that is in the file
    pad: str | None = None
    exact: bool = False  # the callee has an `.entry` and cannot be replaced, so it clobbers only what it writes


Sites = Mapping[tuple[Op, ...], Site]  # by the last packet before the callee's first


class Detours(NamedTuple):
    """Where control leaves one program's own flow."""

    sites: Sites
    handlers: Sequence[tuple[str, str]]  # the label of a marked access, and that at which its fault resumes


def detours(source: Flow, output: Flow) -> tuple[Detours, Detours]:
    """A handler is promised no variables, and no values that are still in the pipeline."""
    settled = not (source.listing.program.serial or source.machine.timing.exposed)
    pairs = [pair for pair in handlers(source).items() if settled and output.listing.labels.keys() >= set(pair)]
    ours, theirs = _call_sites(source, output)
    return Detours(ours, pairs), Detours(theirs, pairs)


def _call_sites(source: Flow, output: Flow) -> tuple[Sites, Sites]:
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
