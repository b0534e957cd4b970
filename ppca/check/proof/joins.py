"""Where paths end and start again, so that work grows with the code and not with its paths.

A join is a pair of places with an invariant that covers all its arrivals. When every arrival is covered and
every invariant has been followed, the proof holds for runs of any length, by induction on the joins passed.
Joins are visited in the order of the source, and a loop settles before what follows it is begun.
"""

import heapq
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count
from math import ceil

from ppca.check.certificates import IN_STEP, Pace
from ppca.check.proof.guess import Evidence, Future, Guess
from ppca.check.proof.invariant import OUTPUT, SOURCE, Arrival, Invariant
from ppca.check.proof.lag import Lag, Ledger
from ppca.check.proof.lanes import LaneGuess
from ppca.check.proof.path import Path, Run
from ppca.check.proof.state import PASSES, Head, State, Undecided
from ppca.check.proof.walker import Walker
from ppca.check.symbolic.linear import displace
from ppca.check.symbolic.terms import Term, subterms

MOST_GUESSES = 24  # at one join
JUST_AFTER = 1e-6  # in the queue


@dataclass(eq=False)
class Join:
    place: object  # all that sets it apart, other than the ways in
    position: int | None  # in the source
    lag: Lag
    pace: Pace
    ways_in: Mapping[int, object]
    versioned: bool
    is_head: bool
    arrivals: list[tuple[Run | None, Arrival]] = field(default_factory=list)  # None: kept though void
    precedent: list[Arrival] = field(default_factory=list)
    invariant: Invariant | None = None
    run: Run | None = None
    guesses: int = 0
    queued: bool = False


class Joins:
    def __init__(self, source: Walker, output: Walker, ledger: Ledger) -> None:
        self.source, self.output, self.ledger, self.oracle = source, output, ledger, ledger.oracle
        self._joins: dict[object, Join] = {}
        self._queue: list[tuple[float, int, Join | Path]] = []
        self._tickets = count()
        self._founded: dict[Run, list[Join]] = {}  # the joins that each run came to first
        self._precedents: dict[object, list[Arrival]] = {}
        self._futures: dict[int, tuple[Arrival, Future]] = {}

    def paths(self) -> Iterator[Path]:
        """Those still to be followed. Following one may add more."""
        while self._queue:
            waiting = heapq.heappop(self._queue)[-1]
            path = self._visit(waiting) if isinstance(waiting, Join) else waiting
            if path and not path.run.void:
                yield path

    def postpone(self, path: Path, loop: int) -> None:
        """Until the invariant of a loop that the path leaves has settled."""
        turn = self.source.routine.end_of(loop) + JUST_AFTER
        heapq.heappush(self._queue, (turn, next(self._tickets), path))

    def arrive(self, path: Path, head: Head | None = None, pace: Pace = IN_STEP) -> bool:
        """End a path at a join, unless the two programs are out of step there. `head` is the output's."""
        source, output = path.source, path.output
        self.source.settle(source)
        self.output.settle(output)
        if not (source.settled and output.settled):
            return False
        heads = self.source.heads(source), self.output.heads(output)
        fetched = tuple(event.access for event in output.trace if event.kind == "load") if head else ()
        if (lag := self.ledger.close(path, pace)) is None:
            return False
        self._respell(path)
        if not pace.lead:
            self._unify(path, bool(head))
            self._settle_choices(path)
        pointers = self.source.code_pointers(source), self.output.code_pointers(output)
        place = source.position, output.position, heads, pointers, self._rows(path), lag, head and head.loop
        around = self.source.routine.loops.get(source.position or 0, ())
        ways_in = {loop: way for loop in around if (way := path.ways_in.get(loop))}
        if (key := (place, *ways_in.values())) not in self._joins:
            versioned = bool(head) and path.versioned
            self._joins[key] = Join(place, source.position, lag, pace, ways_in, versioned, bool(head))
        join = self._joins[key]
        if head and head.again and join.invariant:
            output.values[PASSES] = displace(join.invariant.state.output.values[PASSES], 1)
        elif head:
            output.values[PASSES] = self.source.pool.const(0, self.source.side.machine.word)
        ours, theirs = (State(s.position, s.values, output.memory, s.last, heads=s.heads) for s in (source, output))
        arrival = Arrival(ours, theirs, path.facts, path.tested, fetched, bool(head and head.again) and path.counted)
        join.arrivals.append((path.run, arrival))
        if not (join.invariant and (join.queued or join.invariant.covers(arrival, self.oracle))):
            self._enqueue(join, path.run.start)
        return True

    def _rows(self, path: Path) -> frozenset[Term]:
        """Of its own tables, that the output still points to. Cases that share a body stay apart until it ends."""
        table_at, own = self.output.side.addresses.table_at, self.output.side.own_data
        pointers = (term for term in path.output.values.values() if term.op == "sum" and table_at(term) in own)
        return frozenset(row for term in pointers if (row := path.facts.pin(term)) is not term)

    def _visit(self, join: Join) -> Path | None:
        join.queued = False
        join.arrivals = [(run, arrival) for run, arrival in join.arrivals if not (run and run.void)]
        if not join.arrivals:
            return None
        if join.run:
            self._void(join.run)
            join.arrivals = [(None if run and run.void else run, arrival) for run, arrival in join.arrivals]
        else:
            join.precedent = self._precedents.get(join.place, [])
            if founder := join.arrivals[0][0]:
                self._founded.setdefault(founder, []).append(join)
        join.guesses += 1
        arrivals = [arrival for _, arrival in join.arrivals]
        if join.is_head and join.run:
            self._precedents[join.place] = arrivals if len(arrivals) >= len(join.precedent) else join.precedent
        early = SOURCE if join.pace.lead or join.pace.packed else OUTPUT
        evidence = Evidence(arrivals, join.precedent, early, lambda arrival: self._future(arrival, join.pace))
        join.invariant = invariant = self._generalised(evidence, join.pace)
        if not invariant or join.guesses > MOST_GUESSES:
            raise Undecided("no invariant was found")
        source, output = (state.copy() for state in invariant.state.states)
        shared = set(source.values.values())
        join.run = Run(join.position, {at: term for at, term in output.values.items() if term not in shared})
        output.values.pop(PASSES, None)
        facts = invariant.facts.parting(self.oracle.implies if join.pace.tested else None)
        path = Path(source, output, facts, join.run, ways_in=join.ways_in, versioned=join.versioned)
        self.ledger.reopen(path, join.lag)
        return path

    def _generalised(self, evidence: Evidence, pace: Pace) -> Invariant | None:
        """One that covers the arrivals."""
        if len(evidence.arrivals) == 1 and not evidence.precedent:
            return Invariant(evidence.arrivals[0])
        ways = [(LaneGuess, True)] if pace.packed else [(Guess, True), (Guess, False)]
        guesses = (kind(evidence, self.source.side, self.oracle).invariant(look_ahead) for kind, look_ahead in ways)
        return next((each for each in guesses if all(each.covers(a, self.oracle) for a in evidence.arrivals)), None)

    def _future(self, arrival: Arrival, pace: Pace) -> Future:
        if id(arrival) not in self._futures:
            walker, start = (self.output, arrival.output) if pace.lead or pace.packed else (self.source, arrival.source)
            is_now = pace.packed and not pace.lead
            states = [] if is_now else walker.preview(start, arrival.facts, ceil(pace.lead / pace.period))
            states = walker.preview_after_loop(start) if pace.wide else states
            future: Future = {(-1, at): term for at, term in start.values.items()}
            for step, (before, after) in enumerate(zip([start, *states], states, strict=False)):
                written = walker.shapes.written_at(after.last)
                future |= {(step, at): term for at, term in after.values.items() if at in written}
                for number, event in enumerate(after.trace[len(before.trace) :] if pace.lead else ()):
                    future |= {(step, f"{number} {n}"): term for n, term in enumerate(self.ledger.terms_of(event))}
            self._futures[id(arrival)] = arrival, future
        return self._futures[id(arrival)][1]

    def _void(self, run: Run) -> None:
        """Let each join that a run led to start afresh, so that it keeps what an outer loop holds fixed."""
        pending = [run]
        while pending:
            run = pending.pop()
            run.void = True
            for join in self._founded.pop(run, ()):
                pending += [join.run] if join.run else []
                join.invariant, join.run, join.guesses = None, None, 0
                join.arrivals = [(by, arrival) for by, arrival in join.arrivals if by]
                self._enqueue(join, None)

    def _enqueue(self, join: Join, start: int | None) -> None:
        if not join.queued:
            join.queued = True
            turn = self.source.routine.turn(start, join.position)
            heapq.heappush(self._queue, (turn, next(self._tickets), join))

    def _respell(self, path: Path) -> None:
        """A selection that this path has resolved, as in a clamped count, must not seem to have changed."""
        values, ours = path.output.values, set(path.source.values.values())
        for at, term in path.run.held.items():
            resolved = term.chooses and values.get(at) is path.facts.chosen(term)
            if resolved and (at in self.output.counters or values[at] not in ours):
                values[at] = term

    def _settle_choices(self, path: Path) -> None:
        """A guard may decide the source's branch, as by making two pointers one, where the output has a choice."""
        values, ours = path.output.values, set(path.source.values.values())
        for at, term in values.items():
            if term.chooses and term not in ours and _loads(term) and (plain := path.facts.simplify(term)) in ours:
                values[at] = plain

    def _unify(self, path: Path, at_head: bool) -> None:
        """Give one spelling to what the two have computed in different ways."""
        ours, theirs = (dict.fromkeys(state.values.values()) for state in (path.source, path.output))
        unmatched = [term for term in ours if term.args and term not in theirs]
        strays = [term for term in theirs if term.args and term not in ours]
        if self.oracle.has_lanes:  # the count of what a jammed loop has left over must stay affine in its passes
            strays = [term for term in strays if _loads(term) or not (at_head or term in path.run.held.values())]
        if not (unmatched and strays):
            return

        def simplify(term: Term) -> Term:
            """A count that the facts happen to fix needs no common spelling, and would cost a question."""
            counts = path.versioned and not _loads(term)
            return path.facts.resolve(term) if counts else path.facts.simplify(term)

        fingerprint = self.oracle.fingerprint
        candidates = {fingerprint(simplify(term)): term for term in unmatched if simplify(term).op != "const"}
        twins = {
            term: twin
            for term in strays
            if (twin := candidates.get(fingerprint(simplify(term))))
            and self.oracle.same(simplify(twin), simplify(term))
        }
        # What the output has held all along keeps its spelling, or a loop round it would seem to change it.
        back = {twins.pop(term): term for term in list(twins) if term in path.run.held.values()}
        for state, spelling in (path.source, back), (path.output, twins):
            state.values = {at: spelling.get(term, term) for at, term in state.values.items()}


def _loads(term: Term) -> bool:
    return any(part.op == "load" for part in subterms(term))
