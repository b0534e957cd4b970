"""One way through both programs, and what its decisions have established."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

from ppca.check.proof.state import Location, State
from ppca.check.symbolic.algebra import invert
from ppca.check.symbolic.facts import Facts, given
from ppca.check.symbolic.terms import Term


@dataclass(eq=False)
class Run:
    """The paths from one invariant. When that is guessed again, what they led to is void."""

    start: int | None = None  # in the source
    held: Mapping[Location, Term] = field(default_factory=dict)  # there, by the output and not by the source
    void: bool = False


@dataclass
class Path:
    source: State
    output: State
    facts: Facts
    run: Run = field(default_factory=Run)
    alone: frozenset[int] = frozenset()  # the source's loops that are being followed trip by trip
    # By the source's loops, what stands for the path that entered each, where each has a proof of its own.
    ways_in: Mapping[int, object] = field(default_factory=dict)
    versioned: bool = False  # the output has chosen among several versions of the source's loop
    rejoining: bool = False  # the source has left that loop, and waits for the output to leave its last version
    tested: Term | None = None  # see `Arrival`
    counted: bool = False

    def copy(self) -> "Path":
        return replace(self, source=self.source.copy(), output=self.output.copy())

    def assume(self, condition: Term, truth: bool = True) -> None:
        if self.facts.look_up(condition) is None:
            self.facts = self.facts.assuming(condition if truth else invert(condition))
            rewriter = given(self.facts.memory, condition, truth)
            self.source.rewrite(rewriter)
            self.output.rewrite(rewriter)


Onward = list[Path] | None  # the paths that go on; or None, if the same one does at once
