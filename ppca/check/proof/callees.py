"""How the global routines that a file calls depart from the calling convention.

A caller in the same file may know better than the convention: it may pass more registers, or keep some.
What a callee leaves unchanged is proved at its own entry. The rest is read off its text, and may say too
much, so a call at which it matters is followed instead.
"""

from collections import defaultdict
from collections.abc import Iterable

from isa.machine import units_of
from ppca.check.interface import Entry
from ppca.check.proof.calls import Calls, Effects
from ppca.check.proof.routine import Routine
from ppca.check.symbols import references


def survey_callees(calls: Calls, entries: Iterable[Entry]) -> None:
    """Fill in `calls.globals`. What a callee reads, its callers may read too."""
    source = calls.source
    named = {name for reference in references(source.program) for name in reference.names}
    named &= calls.public - source.weak
    callees = {e.position: e for e in entries if named.intersection(e.labels) and e.position not in calls.contracts}
    calls.declared = frozenset(start for start, entry in callees.items() if entry.hint)
    callees = {start: entry for start, entry in callees.items() if not entry.hint}
    calls.globals = {start: calls.usual._replace(start=start) for start in callees}
    callers: dict[int | None, set[int]] = defaultdict(set)
    pending = set(callees)
    while pending:
        start = min(pending)
        pending.remove(start)
        routine = Routine(source, calls, start, frozenset())
        for effects in routine.events:
            callers[effects.start].add(start)
        before, effects = calls.globals[start], _effects(routine, callees[start])
        effects = effects._replace(unusual_reads=effects.unusual_reads | before.unusual_reads)
        calls.globals[start] = effects
        if (effects.unusual_reads, effects.unsaved) != (before.unusual_reads, before.unsaved):
            pending |= callers[start]


def _effects(routine: Routine, entry: Entry) -> Effects:
    calls, usual = routine.calls, routine.calls.outside(entry.name)
    ops = [op for position in routine.flows for op in routine.listing.ops(position)]
    written = frozenset().union(*(op.written_units for op in ops), *(each.unsaved for each in routine.events))
    saved = frozenset().union(*map(routine.saves, ops), *(e.reads for e in routine.events if e.kind == "helper"))
    read = frozenset(unit for unit in routine.listing.machine.widths if routine.is_read(entry.position, unit))
    return usual._replace(
        kind="global",
        start=entry.position,
        writes=usual.writes - units_of(entry.unchanged),
        unusual_reads=read - usual.reads - calls.stack - calls.link,
        unsaved=units_of(calls.convention.saved) & written - saved,
        unwritten=usual.results.difference(usual.reads, written, *(each.writes for each in routine.events)),
    )
