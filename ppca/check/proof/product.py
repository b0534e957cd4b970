"""Run the source and the output side by side, over every path from one entry.

Where both come to the same decision, each outcome arrives at a join: a pair of places with an invariant
that covers all its arrivals. When every arrival is covered, the proof holds for runs of any length.
Where their decisions differ, as round a pipelined loop, the source goes on alone and its decisions
become facts that settle the output's. Such a loop is followed for a bounded number of trips.
"""

import heapq
from collections import Counter
from dataclasses import dataclass, field
from itertools import count, takewhile
from typing import Literal

from isa.forms import Op
from ppca.check.proof.boundary import Boundary, Mismatch
from ppca.check.proof.join import Arrival, Invariant, generalise
from ppca.check.proof.obligations import evidently_met, of_accesses, of_memory
from ppca.check.proof.state import Call, Decision, Event, State, Undecided
from ppca.check.proof.walker import Budget, Walker
from ppca.check.symbolic.algebra import as_test, equal, invert
from ppca.check.symbolic.facts import Facts, given
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term

Joining = Literal["everywhere", "outside inner loops", "nowhere"]
MOST_GUESSES = 24  # at one join
PATIENCE = 6000  # packets
CHOICES = 200  # how many of the paths that wait are looked at, to choose one
LONGEST_LAG = 8_000  # packets that the output may run while the source waits


@dataclass
class Path:
    source: State
    output: State
    facts: Facts
    alone: frozenset[int] = frozenset()  # the source's loops that are being followed trip by trip

    def copy(self) -> "Path":
        return Path(self.source.copy(), self.output.copy(), self.facts, self.alone)


@dataclass(eq=False)
class Run:
    """The paths from one invariant. When that is guessed again, what they led to is void."""

    start: int | None = None  # in the source
    void: bool = False
    founded: list["Join"] = field(default_factory=list)


@dataclass(eq=False)
class Join:
    position: int | None  # in the source
    early: tuple[Op, ...]  # the source's next observed loads, which the output has made already
    arrivals: list[tuple[Run | None, Arrival]] = field(default_factory=list)  # None: kept though void
    invariant: Invariant | None = None
    run: Run | None = None
    guesses: int = 0
    queued: bool = False


class Product:
    def __init__(self, boundary: Boundary, budget: Budget, joining: Joining, trips: int) -> None:
        self.boundary, self.budget, self.joining, self.trips = boundary, budget, joining, trips
        self.source, self.output = Walker(boundary.source, budget), Walker(boundary.output, budget)
        self.oracle, self.memory = boundary.oracle, boundary.memory
        self.joins: dict[object, Join] = {}
        self.queue: list[tuple[float, int, Join]] = []
        self.tickets = count()
        self.visits: Counter[tuple[int, int | None]] = Counter()  # of the source's edges, without joins
        self.bounded: dict[str, int] = {}  # the loops that were cut short, and after how many trips
        self.doubt: Mismatch | None = None  # the first that had no witness
        self.ends = 0  # paths followed to a call or an exit

    def explore(self) -> None:
        self._follow(Path(*self.boundary.start(), Facts(self.memory)), Run())
        while self.queue:
            join = heapq.heappop(self.queue)[-1]
            join.queued = False
            self._visit(join)

    # ---- Joins

    def _visit(self, join: Join) -> None:
        join.arrivals = [(run, arrival) for run, arrival in join.arrivals if not (run and run.void)]
        if not join.arrivals:
            return
        if join.invariant and self._hurried:
            news = [(run, arrival) for run, arrival in join.arrivals if not join.invariant.covers(arrival)]
            join.arrivals = [(None, join.invariant.state._replace(facts=Facts(self.memory))), *news]
        elif join.run:
            self._void(join.run)
            join.arrivals = [(None if run and run.void else run, arrival) for run, arrival in join.arrivals]
        elif founder := join.arrivals[0][0]:
            founder.founded.append(join)
        join.guesses += 1
        arrivals = [arrival for _, arrival in join.arrivals]
        join.invariant = invariant = generalise(arrivals, self.source)
        if not invariant or join.guesses > MOST_GUESSES:
            raise Undecided("no invariant was found")
        join.run = Run(join.position)
        source, output, facts = invariant.state
        path = Path(source.copy(), output.copy(), facts)
        if join.early:
            path.output.trace = self._next_events(source, join.early)
        self._follow(path, join.run)

    def _next_events(self, source: State, ops: tuple[Op, ...]) -> tuple[Event, ...]:
        events = self.source.preview(source)[-1].trace[len(source.trace) :]
        return tuple(event for event in events if event.op in ops)[: len(ops)]

    @property
    def _hurried(self) -> bool:
        """Starting joins afresh takes time exponential in the depth of loops. In the end they only widen."""
        return self.budget.packets > PATIENCE + 4 * len(self.source.routine.flows)

    def _void(self, run: Run) -> None:
        """Let each join that a run led to start afresh, so that it keeps what an outer loop holds fixed."""
        pending = [run]
        while pending:
            run = pending.pop()
            run.void = True
            for join in run.founded:
                pending += [join.run] if join.run else []
                join.invariant, join.run, join.guesses = None, None, 0
                join.arrivals = [(by, arrival) for by, arrival in join.arrivals if by]
                self._enqueue(join, None)

    def _enqueue(self, join: Join, start: int | None) -> None:
        if not join.queued:
            join.queued = True
            turn = self.source.routine.turn(start, join.position)
            heapq.heappush(self.queue, (turn, next(self.tickets), join))

    def _arrive(self, path: Path, run: Run) -> bool:
        """End a path at a join, unless the two programs are out of step there."""
        source, output = path.source, path.output
        self.source.settle(source)
        self.output.settle(output)
        if not (source.settled and output.settled and self._same_memory(path)):
            return False
        if (loads := self._early_loads(path)) is None:
            return False
        early = tuple(event.op for event in loads)
        source.trace = output.trace = ()
        self.boundary.renew_epoch(source, output)
        if loads:  # they now belong to the new epoch
            pairs = zip(loads, self._next_events(source, early), strict=False)
            renewed = self.memory.substitution({old.values[0]: new.values[0] for old, new in pairs})
            output.values = {at: renewed(term) for at, term in output.values.items()}
        self.source.prune(source)
        self.output.prune(output)
        self._unify(path)
        key = (
            source.position,
            output.position,
            self.source.code_pointers(source),
            self.output.code_pointers(output),
            early,
        )
        if key not in self.joins:
            self.joins[key] = Join(source.position, early)
        join = self.joins[key]
        ours, theirs = (State(state.position, state.values, source.memory, state.last) for state in (source, output))
        arrival = Arrival(ours, theirs, Facts(self.memory) if self._hurried else path.facts)
        join.arrivals.append((run, arrival))
        if not (join.invariant and (join.queued or join.invariant.covers(arrival))):
            self._enqueue(join, run.start)
        return True

    def _same_memory(self, path: Path) -> bool:
        source, output, facts = path.source.memory, path.output.memory, path.facts
        if source is output or facts.simplify(source) is facts.simplify(output):
            return True
        return all(evidently_met(store, facts, self.oracle) for store in of_memory(self.memory, source, output))

    def _early_loads(self, path: Path) -> list[Event] | None:
        """The observed loads by which the output is ahead. None if the two differ in more than that."""
        source, output, traces = path.source, path.output, self.boundary.traces
        if not any(traces.obligations(source.trace, source.accesses, output.trace, path.facts)):
            return []
        ahead = self.source.preview(source)
        if not ahead:
            return None
        coming = (event for event in ahead[-1].trace[len(source.trace) :] if traces.watch.is_observed(event))
        loads = list(takewhile(lambda event: event.kind == "load", coming))[: len(output.trace)]
        for number in range(len(loads) + 1):
            trace = (*source.trace, *loads[:number])
            if not any(traces.obligations(trace, ahead[-1].accesses, output.trace, path.facts)):
                return loads[:number]
        return None

    def _unify(self, path: Path) -> None:
        """Spell as the source does whatever the output has computed in another way."""
        ours, theirs = (dict.fromkeys(state.values.values()) for state in (path.source, path.output))
        unmatched = [term for term in ours if term.args and term not in theirs]
        strays = [term for term in theirs if term.args and term not in ours]
        if not (unmatched and strays):
            return
        simplify, fingerprint = path.facts.simplify, self.oracle.fingerprint
        candidates = {fingerprint(simplify(term)): term for term in unmatched if simplify(term).op != "const"}
        twins = {
            term: twin
            for term in strays
            if (twin := candidates.get(fingerprint(simplify(term))))
            and self.oracle.same(simplify(twin), simplify(term))
        }
        path.output.values = {at: twins.get(term, term) for at, term in path.output.values.items()}

    # ---- Paths

    def _follow(self, start: Path, run: Run) -> None:
        pending = [start]
        onward: list[Path] = []
        while pending:
            path = pending.pop(self._freshest(pending, len(onward) or CHOICES) if self.joining == "nowhere" else -1)
            onward = []
            try:
                onward = self._advance(path, run)
                pending += reversed(onward)
            except Mismatch as mismatch:
                if mismatch.refutation or self.joining != "nowhere":
                    raise
                self.doubt = self.doubt or mismatch

    def _freshest(self, pending: list[Path], choices: int) -> int:
        """The latest path among those on the edge tried least, so that all the code is soon reached."""
        edges = [(path.source.last, path.source.position) for path in pending[-choices:]]
        latest = min(range(1, len(edges) + 1), key=lambda back: self.visits[edges[-back]])
        self.visits[edges[-latest]] += 1
        return -latest

    def _advance(self, path: Path, run: Run) -> list[Path]:
        """Take a path to its next fork or its end, and return what goes on from there."""
        limit = self.budget.packets + LONGEST_LAG
        while True:
            ours = self.source.run(path.source, path.facts, stop_at_loops=True)
            if ours is None:
                return []
            if isinstance(ours, Decision) and ours.endless:
                return self._both_spin(path, run)
            if isinstance(ours, Decision) and self._goes_alone(path):
                return self._source_decides(path, ours)
            theirs = self.output.run(path.output, path.facts, stop_at_loops=True)
            if isinstance(ours, Decision):
                if not isinstance(theirs, Decision):
                    return self._source_decides(path, ours)
                if (onward := self._both_decide(path, ours, theirs, run)) is not None:
                    return onward
            elif not isinstance(theirs, Decision):
                return self._meet(path)
            elif theirs.truth is None:
                return self._output_decides(path, theirs)
            else:
                self.output.resolve(path.output, theirs.truth)
            self._check_overrun(path, limit)

    def _both_spin(self, path: Path, run: Run) -> list[Path]:
        """The source goes round a loop that has no exit, which only a join can cover."""
        theirs = self.output.run(path.output, path.facts, stop_at_loops=True)
        if isinstance(theirs, Decision) and theirs.truth is None:
            return self._output_decides(path, theirs)
        if isinstance(theirs, Decision) and theirs.truth is not None and not theirs.endless:
            self.output.resolve(path.output, theirs.truth)
            return [path]
        if isinstance(theirs, Decision) and self.joining != "nowhere":
            self.source.resolve(path.source, True)
            self.output.resolve(path.output, True)
            if self._arrive(path, run):
                return []
        raise Mismatch("could not match a loop that never ends")

    def _check_overrun(self, path: Path, limit: int) -> None:
        """An output that runs on past the source's end soon shows it by what it touches."""
        source, output = path.source, path.output
        if self.budget.packets > limit or (source.stop and len(output.accesses) > 2 * len(source.accesses) + 32):
            if source.stop:
                extra = of_accesses(path.facts, source.accesses, output.accesses)
                self.boundary.discharge(extra, source, output, path.facts)
            raise Mismatch("the output goes on far longer than the source")

    def _goes_alone(self, path: Path) -> bool:
        routine = self.source.routine
        loops = routine.loops.get(path.source.last, ())
        if self.joining == "outside inner loops" and loops and loops[-1] not in routine.outer_loops:
            return True
        path.alone = path.alone.intersection(loops)
        return self.joining == "nowhere" or bool(path.alone)

    def _meet(self, path: Path) -> list[Path]:
        self.ends += 1
        ours, theirs = path.source.stop, path.output.stop
        self.boundary.meet(path.source, path.output, path.facts)
        if not (isinstance(ours, Call) and isinstance(theirs, Call)):
            return []
        self.boundary.after_call(path.source, path.output, ours)
        self.source.come_back(path.source, ours)
        self.output.come_back(path.output, theirs)
        return [path]

    def _both_decide(self, path: Path, ours: Decision, theirs: Decision, run: Run) -> list[Path] | None:
        """The paths that go on; or None, if only the output has moved."""
        if theirs.truth is not None:
            # Two constant counts are in step only if the programs have done as much as each other.
            lag = len(path.source.accesses) - len(path.output.accesses)
            if ours.truth is None or theirs.depth > ours.depth or (theirs.depth == ours.depth and lag > 0):
                self.output.resolve(path.output, theirs.truth)
                return None
            if lag or theirs.depth < ours.depth or (ours.truth == ours.stays) != (theirs.truth == theirs.stays):
                return self._source_decides(path, ours)
            self.source.resolve(path.source, ours.truth)
            self.output.resolve(path.output, theirs.truth)
            return [] if self._arrive(path, run) else [path]
        if ours.truth is not None:
            return self._source_decides(path, ours)
        sense = self._sense(ours.condition, theirs.condition, path.facts)
        # The output may make a loop's first test before the loop, if the source makes it at the top.
        if sense is None or (ours.depth > theirs.depth and ours.closes):
            return self._one_decides(path, ours, theirs)
        onward = []
        for truth, fork in self._fork_source(path, ours):
            self.output.resolve(fork.output, truth == sense)
            self._assume(fork, theirs.condition, truth == sense)
            if not self._arrive(fork, run) and self._within_bound(path.source, ours, truth):
                onward.append(fork)
        return onward

    def _sense(self, ours: Term, theirs: Term, facts: Facts) -> bool | None:
        """True if two conditions are the same, and False if they are opposite."""
        if ours is theirs or ours is invert(theirs):
            return ours is theirs
        ours, theirs = facts.simplify(ours), facts.simplify(theirs)
        return next(
            (sense for sense in (True, False) if self.oracle.congruent(ours, theirs if sense else invert(theirs))),
            None,
        )

    def _one_decides(self, path: Path, ours: Decision, theirs: Decision) -> list[Path]:
        """The two are at different decisions. Choose which to get past first."""
        finished = theirs.depth > ours.depth and bool(path.source.trips)
        if merged := self.source.merge(path.source, path.facts):
            path.source = merged
            return [path]
        behind = len(path.output.accesses) < len(path.source.accesses) and bool(path.source.trips)
        outer = ours.loop in self.source.routine.outer_loops
        if finished or outer or (behind and not ours.depth):
            return self._output_decides(path, theirs)
        if merged := self.output.merge(path.output, path.facts):
            path.output = merged
            return [path]
        return self._source_decides(path, ours)

    def _source_decides(self, path: Path, decision: Decision) -> list[Path]:
        # The output may have made a loop's first test before the loop, and be in step again after it.
        first = decision.truth is not None and not decision.closes and path.source.trips.get(decision.loop) == 1
        if decision.depth and not (first and decision.loop in path.source.entered):
            path.alone |= {decision.loop}
        if decision.truth is not None:
            self.source.resolve(path.source, decision.truth)
        elif merged := self.source.merge(path.source, path.facts):
            path.source = merged
        else:
            forks = self._fork_source(path, decision)
            return [fork for truth, fork in forks if self._within_bound(path.source, decision, truth)]
        return [path]

    def _fork_source(self, path: Path, decision: Decision) -> list[tuple[bool, Path]]:
        forks = []
        for truth in (not decision.stays, decision.stays):
            if self._keeps_promise(path.source, decision, truth):
                fork = path.copy()
                self.source.resolve(fork.source, truth)
                self._assume(fork, decision.condition, truth)
                forks.append((truth, fork))
        return forks

    def _keeps_promise(self, state: State, decision: Decision, truth: bool) -> bool:
        """Whether `.trip` allows the source's loop to go on, or to end."""
        promise = self.source.routine.promises.get(decision.loop)
        if not promise or decision.loop not in state.entered:
            return True
        # Where the test is not the loop's last act, this pass may not count as a run of its body.
        done = state.trips[decision.loop]
        counts = (done,) if decision.closes else (done, done - 1)
        return any(map(promise.may_pass if truth == decision.stays else promise.allows, counts))

    def _within_bound(self, state: State, decision: Decision, truth: bool) -> bool:
        promise = self.source.routine.promises.get(decision.loop)
        bound = self.trips + (max(promise.least, promise.multiple) - 1 if promise else 0)
        if not decision.depth or truth != decision.stays or state.trips.get(decision.loop, 0) < bound:
            return True
        self.bounded[self.source.routine.name_of(decision.loop)] = bound
        return False

    def _output_decides(self, path: Path, decision: Decision) -> list[Path]:
        condition = decision.condition
        if path.source.trips:
            self._settle_count(path, as_test(condition)[0])
        if (truth := path.facts.look_up(condition)) is not None:
            self.output.resolve(path.output, truth)
            return [path]
        outcomes = [not decision.stays, decision.stays]
        if as_test(condition)[0].op != "var" or path.source.trips:
            outcomes = [t for t in outcomes if self._is_possible(condition if t else invert(condition), path.facts)]
        if len(outcomes) == 2 and (merged := self.output.merge(path.output, path.facts)):
            path.output = merged
            return [path]
        bound = max([self.trips, *path.source.trips.values()]) + 2
        if len(outcomes) == 2 and decision.depth and path.output.trips.get(decision.loop, 0) >= bound:
            self.bounded[self.output.routine.name_of(decision.loop)] = bound
            outcomes.remove(decision.stays)
        forks = []
        for truth in outcomes:
            forks.append(path.copy())
            self.output.resolve(forks[-1].output, truth)
            self._assume(forks[-1], condition, truth)
        return forks

    def _settle_count(self, path: Path, tested: Term) -> None:
        """The trips so far may fix a quotient. Knowing it spares a question for each later test of the count."""
        sample = self.oracle.example(path.facts.about(tested), [], roughly=True) if tested.op == "slice" else None
        if isinstance(sample, Sample):
            fixed = equal(tested, self.memory.pool.const(sample[tested], tested.width))
            if not self._is_possible(invert(fixed), path.facts):
                path.facts = path.facts.assuming(fixed)

    def _is_possible(self, condition: Term, facts: Facts) -> bool:
        return self.oracle.example(facts.about(condition), [condition], roughly=True) != "impossible"

    def _assume(self, path: Path, condition: Term, truth: bool) -> None:
        if path.facts.look_up(condition) is None:
            path.facts = path.facts.assuming(condition if truth else invert(condition))
            rewriter = given(self.memory, condition, truth)
            path.source.rewrite(rewriter)
            path.output.rewrite(rewriter)
