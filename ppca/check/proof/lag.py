"""Carry across a join the accesses that one program has made and the other has not.

At a pipelined kernel the source has finished every trip that the output has started, so the output still
owes some accesses. Their addresses, guards and stored values cross the join as locations of the source, and
the invariant speaks of them as of registers. Elsewhere the output may be early with a few loads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice, takewhile
from typing import NamedTuple

from isa.forms import Op
from ppca.check.certificates import Pace
from ppca.check.proof.boundary import Boundary
from ppca.check.proof.independence import with_independence
from ppca.check.proof.obligations import evidently_met, of_memory
from ppca.check.proof.path import Path
from ppca.check.proof.state import EPOCH, Event, Lap, State
from ppca.check.proof.walker import Walker
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.terms import Term

FORESEEN_TRIPS = 8


class _Owed(NamedTuple):
    """An event without its terms."""

    stores: bool
    size: int
    op: Op
    position: int
    packet: int  # the first of the owed events that shares it
    trip: int | None  # and the first that shares its trip, if that is an earlier one of the loop that is joined


class Lag(NamedTuple):
    early: tuple[Op, ...] = ()  # the source's next observed loads, which the output has made already
    owed: tuple[_Owed, ...] = ()


class Ledger:
    def __init__(self, boundary: Boundary, source: Walker, output: Walker) -> None:
        self.boundary, self.source, self.output = boundary, source, output
        self.traces, self.oracle, self.memory = boundary.traces, boundary.oracle, boundary.memory

    def close(self, path: Path, pace: Pace) -> Lag | None:
        """Match the two traces, and leave only live values. None, with the path as it was, if they do not match."""
        source, output = path.source, path.output
        path.facts = with_independence(path.facts, source.trace, self.source.routine.independent)
        owed = self._owed(path, pace.lead) if pace.lead else []
        if owed is None or not self._same_memory(source.memory, self._after(output.memory, owed), path.facts):
            return None
        if (loads := self._early_loads(path, owed, pace)) is None:
            return None
        early = tuple(event.op for event in loads)
        source.trace = output.trace = ()
        self.boundary.renew_epoch(source, output)
        if loads:  # they now belong to the new epoch
            pairs = zip(loads, self._next_events(source, early), strict=False)
            renewed = self.memory.substitution({old.values[0]: new.values[0] for old, new in pairs})
            output.values = {at: renewed(term) for at, term in output.values.items()}
        self.source.prune(source)
        self.output.prune(output)
        for number, event in enumerate(owed):
            source.values |= zip(_locations(number), self.terms_of(event), strict=False)
        self._renew(source, owed)
        return Lag(early, tuple(self._stripped(owed, source)))

    def terms_of(self, event: Event) -> tuple[Term, ...]:
        """What a store would write while its guard fails is often left over from other work, and does not count."""
        address, guard, *values = event.terms
        nothing = partial(self.memory.pool.const, 0)
        return address, guard, *(self.oracle.choices.choose(guard, each, nothing(each.width)) for each in values)

    def _stripped(self, owed: Sequence[Event], source: State) -> Iterator[_Owed]:
        packets, laps = [event.packet for event in owed], [event.laps.get(self._loop(source)) for event in owed]
        for event, lap in zip(owed, laps, strict=True):
            trip = laps.index(lap) if source.lap(self._loop(source)).follows(lap) else None
            yield _Owed(event.kind == "store", event.size, event.op, event.position, packets.index(event.packet), trip)

    def reopen(self, path: Path, lag: Lag) -> None:
        source, side, tokens = path.source, self.source.side, [object() for _ in lag.owed]
        for number, (stores, size, op, position, packet, trip) in enumerate(lag.owed):
            address, guard, *stored = (source.values.pop(at) for at in _locations(number)[: 2 + stores])
            values = tuple(side.under(guard, each) for each in stored) or (
                self.memory.pool.fresh("lost", "a load", 8 * size),
            )
            loop = self._loop(source)
            laps = {} if trip is None else {loop: Lap(source.lap(loop).entry, tokens[trip])}
            event = Event(
                "store" if stores else "load", address, size, guard, values, op, position, tokens[packet], laps=laps
            )
            side.note_region(replace(source, laps=dict(laps)), op, position, address)
            side.record(source, event)
            source.trace += (event,)
        source.memory = self._after(source.memory, source.trace)
        if lag.early:
            path.output.trace = self._next_events(source, lag.early)

    # ---- The output is late

    def _loop(self, source: State) -> int:
        """At whose head the source stands."""
        return self.source.routine.loops[source.position or 0][-1]

    def _owed(self, path: Path, lead: int) -> list[Event] | None:
        """The source's events that the output has no like of. This is a guess, which `close` verifies."""
        waiting = list(path.source.trace)
        for event in path.output.trace:
            if made := self._like(event, waiting, path.facts):
                waiting.remove(made)
        loop = self._loop(path.source)
        current = path.source.lap(loop)  # a rotated loop has begun it with its test
        started = [*dict.fromkeys(lap for event in path.source.trace if current.follows(lap := event.laps.get(loop)))]
        owed = [event for event in waiting if event.laps.get(loop) in (*started[-lead:], current)]
        older = [
            event for event in waiting if not any(event is each for each in owed)
        ]  # a load was hoisted, or is dead
        needed = any(event.kind != "load" or self.traces.watch.is_observed(event) for event in older)
        return None if needed or any(event.kind == "barrier" for event in owed) else owed

    def _like(self, event: Event, others: list[Event], facts: Facts) -> Event | None:
        rivals = [other for other in others if (other.kind, other.size) == (event.kind, event.size)]
        alike = [other for other in rivals if other.address is event.address]
        for spelt in (lambda address: address, facts.simplify):  # a guard may part an index from a store
            alike = alike or [other for other in rivals if self.oracle.same(spelt(other.address), spelt(event.address))]
        return max(
            alike, key=lambda other: sum(a is b for a, b in zip(other.terms, event.terms, strict=True)), default=None
        )

    def _after(self, memory: Term, events: Sequence[Event]) -> Term:
        for event in events:
            if event.kind == "store":
                memory = self.memory.store(memory, event.address, event.values[0], event.guard)
        return memory

    def _renew(self, source: State, owed: Sequence[Event]) -> None:
        """Let a device's answers to the owed loads be the first of the new epoch, as the output will get them."""
        noises: dict[Term, Term] = {}
        for number, event in enumerate(owed):
            if event.kind == "load" and event.values[0].op == "observed":
                time = self.source.side.time_of(event.address, source.values[EPOCH], owed[:number], event.guard)
                noises[event.values[0].args[1]] = self.memory.noise_at(event.address, time, event.values[0].width)
        if noises:
            renewed = self.memory.substitution(noises)
            source.values = {at: renewed(term) for at, term in source.values.items()}

    def _same_memory(self, source: Term, output: Term, facts: Facts) -> bool:
        if source is output or facts.simplify(source) is facts.simplify(output):
            return True
        return all(evidently_met(store, facts, self.oracle) for store in of_memory(self.memory, source, output))

    # ---- The output is early

    def _early_loads(self, path: Path, owed: Sequence[Event], pace: Pace) -> list[Event] | None:
        """The observed loads by which the output is ahead. None if the two differ in more than that."""
        source, traces, theirs = path.source, self.traces, (*path.output.trace, *owed)
        # A packed loop may hold its coefficients, or the start of a window, which the source loads in its first trips.
        coming = self.source.sure_trips(source, path.facts, partial(self.oracle.implies, path.facts))
        for state in chain([source], islice(coming, FORESEEN_TRIPS * pace.packed)):
            if not any(traces.obligations(source.trace, state.accesses, theirs, path.facts)):
                return []
        ahead = [] if owed else self.source.preview(source)
        if not ahead:
            return None
        observed = (event for event in ahead[-1].trace[len(source.trace) :] if traces.watch.is_observed(event))
        loads = list(takewhile(lambda event: event.kind == "load", observed))[: len(theirs)]
        for number in range(len(loads) + 1):
            trace = (*source.trace, *loads[:number])
            if not any(traces.obligations(trace, ahead[-1].accesses, theirs, path.facts)):
                return loads[:number]
        return None

    def _next_events(self, source: State, ops: tuple[Op, ...]) -> tuple[Event, ...]:
        events = self.source.preview(source)[-1].trace[len(source.trace) :]
        return tuple(event for event in events if event.op in ops)[: len(ops)]


def _locations(number: int) -> list[str]:
    """For `Event.terms`."""
    return [f"the {part} of owed access {number}" for part in ("address", "guard", "value")]
