"""The rule for two loops that count differently: pipelined, unrolled, or closed by a controller.

The source runs the trips that the output starts: `lead` of them before the kernel, and `period` for each pass.
That it does stay for them, and whether it stays when the output does, are questions of arithmetic on the
counters, for all their values. The invariant supplies the range that the output's counter is in.
Trips that the kernel leaves over pair the same loop of the source with another of the output, by the same rule.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial, reduce

from ppca.check.certificates import IN_STEP, Pace
from ppca.check.proof.boundary import Mismatch
from ppca.check.proof.calls import Units
from ppca.check.proof.jams import is_jamming
from ppca.check.proof.joins import Joins
from ppca.check.proof.path import Onward, Path
from ppca.check.proof.promises import promised
from ppca.check.proof.state import Decision, Head, State
from ppca.check.proof.walker import Walker
from ppca.check.symbolic.algebra import both, invert
from ppca.check.symbolic.facts import Facts, given
from ppca.check.symbolic.terms import Term

MANY_TRIPS = 31  # in a pass. Only the controllers then learn of each test, or the work would grow as the square


class CountedLoops:
    def __init__(self, source: Walker, output: Walker, joins: Joins, paces: Mapping[int, Pace]) -> None:
        self.source, self.output, self.joins, self.paces, self.oracle = source, output, joins, paces, joins.oracle
        self.partners: set[tuple[int, int]] = set()  # the loops whose heads have met, if each has one exit
        self._closing = Units().union(*(each.closer.written_units for each in source.side.machine.controllers))
        self._widened: dict[Term, Term] = {}

    def heed_promise(self, path: Path, loop: int) -> None:
        foresight = max(pace.lead + pace.period for pace in (IN_STEP, *self.paces.values())) + 1
        for fact in promised(self.source, path.source, loop, foresight):
            path.assume(fact)

    def join_heads(self, path: Path, ours: Head, theirs: Head) -> bool:
        """Whether the path ends here. Both heads are passed in any case."""
        source, output, pace = self.source.shapes, self.output.shapes, IN_STEP
        if ours.loop in source.counted and theirs.loop in output.counted:
            self.partners.add((ours.loop, theirs.loop))
            pace = self.paces.get(theirs.loop, IN_STEP)
        if pace.packed and not theirs.again:
            self._narrow(path, ours.loop)
        if pace.jam > 1 and not is_jamming(path.source) and not ours.again:
            self.source.jams.start(path.source, ours.loop, list(self._next_entries(path, ours.loop, pace.jam - 1)))
        elif is_jamming(path.source) and pace.jam == 1:
            raise Mismatch("could not match the trips that are jammed")
        if pace.tested:
            path.facts = path.facts.parting(self.oracle.implies)
        if not theirs.again and ours.loop in source.nesting and theirs.loop not in output.nesting:
            for state in path.source, path.output:  # a guard has fixed the inner count of this version
                state.values = {at: path.facts.pin(term) for at, term in state.values.items()}
        alike = source.has_closer(ours.loop) == output.has_closer(theirs.loop) and pace == IN_STEP
        path.counted |= not alike
        path.ways_in = {loop: way for loop, way in path.ways_in.items() if loop in source.loops[ours.loop]}
        if not theirs.again:
            # Merged ways in would lose how the output's count follows from the source's.
            path.ways_in = {**path.ways_in, ours.loop: None if alike and not path.versioned else object()}
        if pace.lead and not theirs.again:
            self._stay(path, ours.loop, pace.lead)
            if self.source.run(path.source, path.facts) != Head(ours.loop, again=True):
                raise Mismatch(f"could not match the trips of {self.source.routine.name_of(ours.loop)}")
        self.source.pass_head(path.source)
        self.output.pass_head(path.output)
        if self.joins.arrive(path, theirs, pace):
            return True
        if pace != IN_STEP:
            raise Mismatch(f"could not match the accesses of {self.source.routine.name_of(ours.loop)}")
        if ours.again:  # one trip may be needed to get in step, as for a load that was hoisted
            self.partners.discard((ours.loop, theirs.loop))
        return False

    def _narrow(self, path: Path, loop: int) -> None:
        """Spell as narrow each invariant that a guard has shown to be: the output's lanes have only its low bits."""
        shapes = self.source.shapes
        ops = (op for position in shapes.members[loop] for op in shapes.routine.ops(position) if not op.memory)
        fixed = Units().union(*(op.read_units for op in ops)) - shapes.written_in(loop)
        for unit in sorted(fixed & path.source.values.keys()):
            if (term := path.source.values[unit]) is not (narrow := path.facts.narrowest(term)):
                path.source.values[unit], self._widened[narrow] = narrow, term

    def _widen(self, path: Path) -> None:
        """As they were, or a loop round this one would seem to change them."""
        for at, term in path.source.values.items():
            if term in self._widened and path.facts.narrowest(self._widened[term]) is term:
                path.source.values[at] = self._widened[term]

    def _next_entries(self, path: Path, loop: int, count: int) -> Iterator[State]:
        """A guess at how the source will come to `loop` again, where that does not depend on what the loop computes."""
        walker, state = self.source, path.source
        written, (last, onward) = walker.shapes.written_in(loop), walker.shapes.way_out(loop)
        for _ in range(count):
            state = replace(state.copy(), position=onward, last=last, heads=None)
            state.values = {at: term for at, term in state.values.items() if at not in written}
            while (stop := walker.run(state, path.facts)) != Head(loop, again=False):
                if isinstance(stop, Head):
                    walker.pass_head(state)
                elif isinstance(stop, Decision) and stop.depth:
                    walker.resolve(state, stop.stays)
                else:
                    raise Mismatch(f"could not find the next entry into {walker.routine.name_of(loop)}")
            yield state

    def is_flattened(self, path: Path, loop: int) -> bool:
        """Whether a loop of the source is straight-line code in the version of its nest that the output is in."""
        ours, theirs = self.source.routine.loops[loop], self.output.routine.loops.get(path.output.last, ())
        if path.output.settled:
            theirs = self.output.routine.loops.get(path.output.position or 0, ())
        if len(ours) < 2 or not theirs or theirs[-1] in self.output.shapes.nesting:
            return False
        return (ours[-2], theirs[-1]) in self.partners and len(theirs) < len(ours)

    def close_pass(self, path: Path, loop: int, theirs: Decision) -> list[Path]:
        """Take both past the end of a pass. The paths that leave the output's loop wait for its invariant."""
        self._stay(path, loop, self.paces.get(theirs.loop, IN_STEP).period - 1)
        ours, onward = self._to_test(path, loop), list[Path]()
        theirs = theirs._replace(condition=path.output.branches[0].condition)  # as those trips have simplified it
        for stays in (each for each in (True, False) if theirs.truth in (None, each == theirs.stays)):
            decided = path.copy()
            self.output.resolve(decided.output, stays == theirs.stays)
            decided.assume(theirs.to_stay, stays)
            for source_stays, fork in self._follow_suit(decided, ours, stays):
                if stays:
                    onward.append(fork)
                else:
                    self._widen(fork)
                    fork.versioned |= theirs.loop in self.paces and source_stays
                    fork.rejoining = fork.versioned and not source_stays
                    self.joins.postpone(fork, loop)
        return onward

    def rejoin(self, path: Path) -> Onward:
        """Join the versions of a loop where they meet, or each later loop would multiply them."""
        theirs = self.output.run(path.output, path.facts, to_merge=True)
        if isinstance(theirs, Decision) and self._settle(path, path.output, theirs):
            return None
        if theirs is None and self.oracle.has_lanes:  # a test for trips left over may follow the merge
            following = self.output.run(ahead := path.output.copy(), Facts(path.facts.memory))
            is_next = len(ahead.trace) == len(path.output.trace)
            guard = following if isinstance(following, Decision) and is_next else None
            if guard and self._skips_a_loop(ahead, path) and self._settle(path, ahead, guard):
                return None
        path.rejoining = path.versioned = False
        return [] if not isinstance(theirs, Decision) and self.joins.arrive(path) else None

    def _skips_a_loop(self, output: State, path: Path) -> bool:
        """Whether the decision at which `output` stands only enters a loop or passes it, unlike a later one's guard."""
        ways, nothing = (output.copy(), output.copy()), Facts(path.facts.memory)
        for truth, way in zip((True, False), ways, strict=True):
            self.output.resolve(way, truth)
        stops = [self.output.run(way.copy(), nothing, to_merge=True) for way in ways]
        enters = [isinstance(self.output.run(way, nothing), Head) for way in ways]
        return (stops[0] is None and enters[1]) or (stops[1] is None and enters[0])

    def _settle(self, path: Path, output: State, guard: Decision) -> bool:
        """If the facts decide a guard at which `output` stands, the path goes on from there."""
        for truth in () if guard.depth else (True, False):
            if self.oracle.implies(path.facts, guard.condition if truth else invert(guard.condition)):
                path.output = output
                self.output.resolve(output, truth)
                return True
        return False

    def _follow_suit(self, path: Path, ours: Decision, stays: bool) -> list[tuple[bool, Path]]:
        """The source does as the output does, unless trips are left over."""
        alike = ours.to_stay if stays else invert(ours.to_stay)
        if self.oracle.implies(path.facts, alike):
            outcomes = [stays]
        else:
            outcomes = [not stays] if self.oracle.implies(path.facts, invert(alike)) else [stays, not stays]
        forks = [(outcome, path.copy()) for outcome in outcomes]
        for outcome, fork in forks:
            self.source.resolve(fork.source, outcome == ours.stays)
            fork.assume(ours.to_stay, outcome)
            fork.tested = ours.to_stay if outcome else invert(ours.to_stay)
            fork.versioned |= len(outcomes) > 1
        return forks

    def _stay(self, path: Path, loop: int, trips: int) -> None:
        facts, needed = path.facts, []
        for _ in range(trips):
            test = self._to_test(path, loop)
            needed += [test.to_stay] * (test.truth != test.stays)
            self.source.resolve(path.source, test.stays)
            if trips < MANY_TRIPS:
                path.assume(test.to_stay)
            elif path.facts.look_up(test.to_stay) is None:
                path.facts, values = path.facts.assuming(test.to_stay), path.source.values
                rewriter = given(path.facts.memory, test.to_stay)
                values |= {at: rewriter(values[at]) for at in values.keys() & self._closing}
        follows = partial(self.oracle.implies, facts)
        # All at once is quickest, but may be too much for z3.
        if needed and not (follows(reduce(both, needed)) or all(map(follows, needed))):
            name = self.source.routine.name_of(loop)
            raise Mismatch(f"could not show that {name} runs all the trips that the output starts")

    def _to_test(self, path: Path, loop: int) -> Decision:
        """Run the source's body, whose branches the output has as conditional operations."""
        while True:
            stop = self.source.run(path.source, path.facts)
            if isinstance(stop, Head) and loop in self.source.routine.loops[stop.loop]:
                self.source.pass_head(path.source)
            elif isinstance(stop, Decision) and stop.depth and stop.loop == loop:
                return stop
            elif isinstance(stop, Decision) and stop.truth is not None:  # an inner count that a guard has fixed
                self.source.resolve(path.source, stop.truth)
            elif isinstance(stop, Decision) and (merged := self.source.merge(path.source, path.facts)):
                path.source = merged
            else:
                raise Mismatch(f"could not match the body of {self.source.routine.name_of(loop)}")
