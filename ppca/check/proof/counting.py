"""The rule for two loops that count differently: pipelined, unrolled, or closed by a controller.

The source runs the trips that the output starts: `lead` of them before the kernel, and `period` for each pass.
That it does stay for them, and whether it stays when the output does, are questions of arithmetic on the
counters, for all their values. The invariant supplies the range that the output's counter is in.
"""

from functools import reduce

from ppca.check.proof.boundary import Mismatch
from ppca.check.proof.path import Path
from ppca.check.proof.state import Decision, Head
from ppca.check.proof.walker import Walker
from ppca.check.symbolic.algebra import both, invert
from ppca.check.symbolic.oracle import Oracle


class Counting:
    def __init__(self, source: Walker, output: Walker, oracle: Oracle) -> None:
        self.source, self.output, self.oracle = source, output, oracle

    def lead(self, path: Path, loop: int, trips: int) -> None:
        """Take the source from its head round to there again."""
        self._stay(path, loop, trips)
        if self.source.run(path.source, path.facts) != Head(loop, again=True):
            raise Mismatch(f"could not match the trips of {self.source.routine.name_of(loop)}")

    def close(self, path: Path, loop: int, theirs: Decision, period: int) -> list[tuple[bool, bool, Path]]:
        """Take both past the end of a pass. Gives the paths that go on, with whether source and output stay."""
        self._stay(path, loop, period - 1)
        ours, onward = self._to_test(path, loop), []
        for stays in (True, False):
            if theirs.truth in (None, stays == theirs.stays):
                fork = path.copy()
                self.output.resolve(fork.output, stays == theirs.stays)
                fork.assume(theirs.to_stay, stays)
                onward += [(own, stays, each) for own, each in self._follow_suit(fork, ours, stays)]
        return onward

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
            path.assume(test.to_stay)
        if needed and not self.oracle.implies(facts, reduce(both, needed)):
            name = self.source.routine.name_of(loop)
            raise Mismatch(f"could not show that {name} runs all the trips that the output starts")

    def _to_test(self, path: Path, loop: int) -> Decision:
        """Run the source's body, whose branches the output has as conditional operations."""
        while True:
            stop = self.source.run(path.source, path.facts)
            if isinstance(stop, Head) and stop.loop == loop:
                self.source.pass_head(path.source)
            elif isinstance(stop, Decision) and stop.depth and stop.loop == loop:
                return stop
            elif isinstance(stop, Decision) and (merged := self.source.merge(path.source, path.facts)):
                path.source = merged
            else:
                raise Mismatch(f"could not match the body of {self.source.routine.name_of(loop)}")
