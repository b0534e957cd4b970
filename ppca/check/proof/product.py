"""Run the source and the output side by side, over every path from one entry.

Where both come to the same decision, or to the heads of loops, the path ends at a join. Two loops that count
differently are kept together by `counting`. A guard that only the output has parts the versions of a loop, and
each is proved under its own facts. Where all that fails the source goes on alone, its decisions become facts
that settle the output's, and its loop is followed for a bounded number of trips.
"""

from collections import Counter
from collections.abc import Mapping
from typing import Literal

from ppca.check.certificates import Pace
from ppca.check.proof.boundary import Boundary, Mismatch
from ppca.check.proof.counting import CountedLoops
from ppca.check.proof.independence import with_independence
from ppca.check.proof.jams import is_jamming
from ppca.check.proof.joins import Joins
from ppca.check.proof.lag import Ledger
from ppca.check.proof.obligations import of_accesses
from ppca.check.proof.path import Onward, Path
from ppca.check.proof.state import Call, Decision, Head, State, Stop
from ppca.check.proof.walker import Budget, Walker
from ppca.check.symbolic.algebra import as_test, equal, invert
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term

Joining = Literal["everywhere", "outside inner loops", "nowhere"]
CHOICES = 200  # how many of the paths that wait are looked at, to choose one
LONGEST_LAG = 8_000  # packets that the output may run while the source waits


class Product:
    def __init__(
        self, boundary: Boundary, budget: Budget, joining: Joining, trips: int, paces: Mapping[int, Pace]
    ) -> None:
        """`paces` are by the loops of the output."""
        self.boundary, self.budget, self.joining, self.trips = boundary, budget, joining, trips
        self.source, self.output = (
            Walker(boundary.source, budget, boundary.oracle.same),
            Walker(boundary.output, budget),
        )
        self.oracle, self.memory = boundary.oracle, boundary.memory
        self.joins = Joins(self.source, self.output, Ledger(boundary, self.source, self.output))
        self.loops = CountedLoops(self.source, self.output, self.joins, paces)
        self.oracle.has_lanes = any(pace.packed for pace in paces.values())
        self.output.side.spreads = self.oracle.has_vector_lanes = any(pace.wide for pace in paces.values())
        self.source.side.watch.lanes = self.oracle.integers if self.oracle.has_lanes else None
        self.visits: Counter[tuple[int, int | None]] = Counter()  # of the source's edges, without joins
        self.bounded: dict[str, int] = {}  # the loops that were cut short, and after how many trips
        self.doubt: Mismatch | None = None  # the first that had no witness
        self.ends = 0  # paths followed to a call or an exit

    def explore(self) -> None:
        tested = self.joining != "everywhere" and any(pace.tested for pace in self.loops.paces.values())
        self._follow(Path(*self.boundary.start(), Facts(self.memory, prover=self.oracle.implies if tested else None)))
        for path in self.joins.paths():
            self._follow(path)

    def _follow(self, start: Path) -> None:
        pending = [start]
        onward: list[Path] = []
        while pending:
            path = pending.pop(self._freshest(pending, len(onward) or CHOICES) if self.joining == "nowhere" else -1)
            onward = []
            try:
                onward = self._advance(path)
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

    def _advance(self, path: Path) -> list[Path]:
        """Take a path to its next fork or its end, and return what goes on from there."""
        limit = self.budget.packets + LONGEST_LAG
        while (onward := self.loops.rejoin(path) if path.rejoining else self._step(path)) is None:
            self._check_overrun(path, limit)
        return onward

    def _step(self, path: Path) -> Onward:
        ours = self.source.run(path.source, path.facts)
        if path.source.promised:
            path.facts, path.source.promised = path.facts.assuming(*path.source.promised), ()
        if ours is None:
            return []
        if isinstance(ours, Head):
            return self._at_head(path, ours)
        known = isinstance(ours, Decision) and ours.depth and ours.truth is not None
        if isinstance(ours, Decision) and known and self.loops.is_flattened(path, ours.loop):
            self.source.resolve(path.source, bool(ours.truth))
            return [path]
        if isinstance(ours, Decision) and self._goes_alone(path, path.source.last):
            return self._source_decides(path, ours)
        theirs = self.output.run(path.output, path.facts)
        if isinstance(theirs, Head):
            return self._before_head(path, ours)
        if isinstance(ours, Decision):
            if isinstance(theirs, Decision):
                return self._both_decide(path, ours, theirs)
            return self._source_decides(path, ours)
        if not isinstance(theirs, Decision):
            return self._meet(path)
        if theirs.truth is None:
            return self._output_decides(path, theirs)
        self.output.resolve(path.output, theirs.truth)
        return None

    def _check_overrun(self, path: Path, limit: int) -> None:
        """An output that runs on past the source's end soon shows it by what it touches."""
        source, output = path.source, path.output
        if self.budget.packets > limit or (source.stop and len(output.accesses) > 2 * len(source.accesses) + 32):
            if source.stop:
                extra = of_accesses(path.facts, source.accesses, output.accesses, self.oracle)
                self.boundary.discharge(extra, source, output, path.facts)
            raise Mismatch("the output goes on far longer than the source")

    def _goes_alone(self, path: Path, position: int) -> bool:
        routine = self.source.routine
        loops = routine.loops.get(position, ())
        if self.joining == "outside inner loops" and loops and loops[-1] not in routine.outer_loops | routine.endless:
            return True
        path.alone = path.alone.intersection(loops)
        return self.joining == "nowhere" or bool(path.alone)

    def _meet(self, path: Path) -> list[Path]:
        if is_jamming(path.source):
            raise Mismatch("the output starts trips that the source does not")
        self.ends += 1
        ours, theirs = path.source.stop, path.output.stop
        path.facts = with_independence(path.facts, path.source.trace, self.source.routine.independent)
        self.boundary.meet(path.source, path.output, path.facts)
        if not (isinstance(ours, Call) and isinstance(theirs, Call)):
            return []
        self.boundary.after_call(path.source, path.output, ours)
        self.source.come_back(path.source, ours)
        self.output.come_back(path.output, theirs)
        return [path]

    # ---- Loops

    def _at_head(self, path: Path, ours: Head) -> list[Path]:
        """Bring the output to a head too, past its guards, and join the two."""
        source, routine = path.source, self.source.routine
        if ours.loop in routine.endless and source.trips.get(ours.loop, 0) > self.trips:
            raise Mismatch("could not match a loop that never ends")
        if not (self._goes_alone(path, source.position or 0) or self.loops.is_flattened(path, ours.loop)):
            if not (ours.again or path.versioned):
                self.loops.heed_promise(path, ours.loop)
            if self.oracle.has_lanes and not ours.again:
                self.source.preview(source, path.facts)  # which shows the sizes of its elements
            theirs = self.output.run(path.output, path.facts)
            if isinstance(theirs, Head):
                return [] if self.loops.join_heads(path, ours, theirs) else [path]
            if isinstance(theirs, Decision) and theirs.truth is not None and not ours.again:
                self.output.resolve(path.output, theirs.truth)
                return [path]
            if isinstance(theirs, Decision) and not theirs.depth and ours.loop in self.source.shapes.counted:
                path.versioned = True
                return self._output_decides(path, theirs)
        self.source.pass_head(source)
        return [path]

    def _before_head(self, path: Path, ours: Stop) -> Onward:
        """The output is at a head. The source may come to one, once past what the output has no branch for."""
        if isinstance(ours, Decision) and self._is_first_test(path, ours):
            return self._source_decides(path, ours)
        if isinstance(ours, Decision) and (merged := self.source.merge(path.source, path.facts)):
            path.source = merged
        else:
            self.output.pass_head(path.output)
        return None

    # ---- Decisions

    def _both_decide(self, path: Path, ours: Decision, theirs: Decision) -> Onward:
        around = self.source.routine.loops.get(path.source.last, ())
        if theirs.depth and not ours.depth and any((each, theirs.loop) in self.loops.partners for each in around):
            return self._source_decides(path, ours)  # the output has no branch for it
        both_open = ours.truth is None and theirs.truth is None
        sense = self._sense(ours.condition, theirs.condition, path.facts) if both_open else None
        partnered = ours.depth and theirs.depth and (ours.loop, theirs.loop) in self.loops.partners
        if partnered and (sense is None or theirs.loop in self.loops.paces or path.versioned):
            path.counted = sense is None
            return self.loops.close_pass(path, ours.loop, theirs)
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
            return [] if self._arrive(path) else [path]
        if ours.truth is not None:
            return self._source_decides(path, ours)
        # The output may make a loop's first test before the loop, if the source makes it at the top.
        if sense is None or (ours.depth > theirs.depth and ours.closes):
            return self._one_decides(path, ours, theirs)
        onward = []
        for truth, fork in self._fork_source(path, ours):
            self.output.resolve(fork.output, truth == sense)
            fork.assume(theirs.condition, truth == sense)
            goes_round = partnered and truth == ours.stays
            if (goes_round or not self._arrive(fork)) and self._within_bound(path.source, ours, truth):
                onward.append(fork)
        return onward

    def _arrive(self, path: Path) -> bool:
        """After a decision that both have made. Heads make their own join."""
        sides = (self.source, path.source), (self.output, path.output)
        for walker, state in sides:
            walker.settle(state)
        at_heads = all(state.settled and walker.is_at_head(state) for walker, state in sides)
        return not at_heads and self.joins.arrive(path)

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
        counts = decision.truth is None or decision.loop in self.source.shapes.counted
        if decision.depth and counts and not self._is_first_test(path, decision):
            path.alone |= {decision.loop}
        if decision.truth is not None:
            self.source.resolve(path.source, decision.truth)
        elif merged := self.source.merge(path.source, path.facts):
            path.source = merged
        else:
            forks = self._fork_source(path, decision)
            return [fork for truth, fork in forks if self._within_bound(path.source, decision, truth)]
        return [path]

    def _is_first_test(self, path: Path, decision: Decision) -> bool:
        """Of a loop that the output has rotated. The two may be in step again after it."""
        state, loop = path.source, decision.loop
        return loop in self.source.shapes.rotated.values() and loop in state.entered and state.trips[loop] == 1

    def _fork_source(self, path: Path, decision: Decision) -> list[tuple[bool, Path]]:
        forks = []
        for truth in (not decision.stays, decision.stays):
            if self._keeps_promise(path.source, decision, truth):
                fork = path.copy()
                self.source.resolve(fork.source, truth)
                fork.assume(decision.condition, truth)
                fork.tested = decision.condition if truth else invert(decision.condition)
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
        if path.alone:
            self._settle_count(path, as_test(condition)[0])
        if (truth := path.facts.look_up(condition)) is not None:
            self.output.resolve(path.output, truth)
            return [path]
        outcomes = [not decision.stays, decision.stays]
        if as_test(condition)[0].op != "var" or path.source.trips or path.versioned:
            for outcome in list(outcomes):
                if len(outcomes) > 1 and not self.oracle.allows(
                    path.facts, condition if outcome else invert(condition)
                ):
                    outcomes.remove(outcome)
        if len(outcomes) == 2 and not path.versioned and (merged := self.output.merge(path.output, path.facts)):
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
            forks[-1].assume(condition, truth)
        return forks

    def _settle_count(self, path: Path, tested: Term) -> None:
        """The trips so far may fix a quotient. Knowing it spares a question for each later test of the count."""
        sample = self.oracle.example(path.facts.about(tested), [], roughly=True) if tested.op == "slice" else None
        if isinstance(sample, Sample):
            fixed = equal(tested, self.memory.pool.const(sample[tested], tested.width))
            if not self.oracle.allows(path.facts, invert(fixed)):
                path.facts = path.facts.assuming(fixed)
