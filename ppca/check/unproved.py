"""The code that others can reach and that the proof, which starts at the entries, does not go through."""

from collections.abc import Iterator

from isa.assembly.program import Program
from ppca.check.call_ranges import call_ranges
from ppca.check.flow import Flow, flow_of
from ppca.check.interface import callbacks, entries
from ppca.check.obligations.data import private_jump_tables
from ppca.check.obligations.layout import rewritten
from ppca.check.symbols import taken_addresses


def unproved(source: Program, output: Program) -> list[str]:
    return [*_pads(source, output), *_labels(source, output)]


def _pads(source: Program, output: Program) -> Iterator[str]:
    """A routine with the same text on both sides needs no proof."""
    ours, theirs = flow_of(source), flow_of(output)
    labels, ranges = ours.listing.labels, call_ranges(ours)
    pads = [labels[each.pad] for each in ranges if each.pad in labels]
    calls = [at for each in ranges if each.pad for at in each.positions if at in ours.steps]
    for routine in dict.fromkeys(ours.routine_of(at) for at, _ in rewritten(ours, theirs, [*pads, *calls])):
        yield f"the landing pads of `{routine}` are only simulated"


def _labels(source: Program, output: Program) -> Iterator[str]:
    """Those whose address is taken, though they are no entries: whoever has it may still jump there."""
    ours, theirs = flow_of(source), flow_of(output)
    labels = ours.listing.labels
    proved = {entry.position for entry in entries(source)} | ours.loop_bounds | _followed(ours)
    proved |= {entry.position for entry in callbacks(source) if entry.name in theirs.listing.labels}
    for name in sorted(labels.keys() & taken_addresses(source)):
        if labels[name] not in proved and any(rewritten(ours, theirs, [labels[name]])):
            yield f"the address of `{name}` is taken, and nothing is proved from there"


def _followed(flow: Flow) -> set[int]:
    """The targets of computed jumps that a directive or a jump table gives."""
    listing = flow.listing
    values = (value for table in private_jump_tables(flow) for data in listing.data[table] for value in data.values)
    names = {name for value in values for name, _ in value.symbols}.union(*listing.jump_hints.values())
    return {listing.labels[name] for name in names if name in listing.labels}
