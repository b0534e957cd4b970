"""One program's symbolic state on one path, and the ways in which it can stop."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from isa.forms import Op
from ppca.check.proof.calls import Effects
from ppca.check.symbolic.algebra import invert
from ppca.check.symbolic.terms import Term

Location = str  # a unit, or a private word of the stack: "[-8]"
EPOCH: Location = "the epoch"  # renewed at each join and call, so that loads after them are told from those before
PASSES: Location = "the passes"  # of a loop since its entry. Only the invariant at its head has them


class Undecided(Exception):
    """The proof cannot go on this way. The message says why."""


class ComputedTarget(Exception):
    """Control goes to a distance from the packet at `base`, so where it lands depends on the layout."""

    def __init__(self, base: int, in_source: bool) -> None:
        super().__init__("a jump's target is computed from a label")
        self.base, self.in_source = base, in_source


class StackEscapes(Exception):
    """A pointer into the stack got away, so terms that took the stack to be out of reach are void."""


class Branch(NamedTuple):
    condition: Term
    target: Term
    kind: Literal["jump", "call", "return", "trap", "case", "astray"]  # astray: past a jump table's end
    conditional: bool  # as written, even if the condition is constant here


class Access(NamedTuple):
    address: Term
    size: int
    guard: Term
    stores: bool


class Lap(NamedTuple):
    """Stands for one trip of a loop."""

    entry: object  # shared by the trips from one entry into the loop
    trip: object

    def follows(self, other: "Lap | None") -> bool:
        return other is not None and self.entry is other.entry and self.trip is not other.trip


class Event(NamedTuple):
    """An access or a barrier, in its place in a trace."""

    kind: Literal["load", "store", "barrier"]
    address: Term  # of a barrier: a symbol that says which
    size: int
    guard: Term
    values: tuple[Term, ...]  # what is loaded or stored, or a barrier's inputs
    op: Op
    position: int
    packet: object  # shared by the events of one issue of one packet
    memories: tuple[Term, ...] = ()  # at a barrier: before its packet, and after
    laps: Mapping[int, Lap] = {}  # of the source's loops that it is made in
    whole: Access | None = None  # the wide access that it is one lane of, with its alignment as its size

    @property
    def terms(self) -> tuple[Term, ...]:
        """All that the program decides of it."""
        return self.address, self.guard, *(() if self.kind == "load" else self.values)

    @property
    def access(self) -> Access:
        return Access(self.address, self.size, self.guard, self.kind == "store")


class Call(NamedTuple):
    target: Term
    effects: Effects
    resume: Branch | None  # how it comes back, unless to the next packet


class Exit(NamedTuple):
    target: Term


class Decision(NamedTuple):
    condition: Term
    truth: bool | None
    depth: int  # of the loop that it may leave, or 0
    loop: int = -1  # which one
    stays: bool = False  # the truth that keeps control in it
    closes: bool = False  # staying starts the next trip at once

    @property
    def to_stay(self) -> Term:
        return self.condition if self.stays else invert(self.condition)


class Head(NamedTuple):
    """A trip of a loop is about to start."""

    loop: int
    again: bool  # it is not the first


Stop = Call | Exit | Decision | Head | None  # None: the path goes nowhere


@dataclass
class State:
    position: int | None  # of the next packet, unless a branch is taken
    values: dict[Location, Term]
    memory: Term
    last: int  # the packet run last
    branches: tuple[Branch, ...] = ()  # that act now; the first taken wins
    delayed: tuple[tuple[int, tuple[Branch, ...]], ...] = ()  # each with the packets it still waits for
    stop: Call | Exit | Literal["nowhere"] | None = None
    accesses: dict[Access, bool] = field(default_factory=dict)  # since the last join, with whether each was plain
    trace: tuple[Event, ...] = ()  # since the last join or call
    returns: tuple["Return", ...] = ()  # from the calls since the last join
    trips: dict[int, int] = field(default_factory=dict)  # by loop, since its entry or the last join
    entered: frozenset[int] = frozenset()  # the loops whose `trips` count from their entry
    laps: dict[int, Lap] = field(default_factory=dict)  # the current one, by loop
    promised: tuple[Term, ...] = ()  # by the `.aligned` that it has passed, and not yet among the facts of its path
    heads: tuple[Head, ...] | None = None  # that it has yet to pass before the next packet; None if not yet known

    @property
    def settled(self) -> bool:
        """Whether it stands plainly before a packet."""
        return self.position is not None and not (self.branches or self.delayed or self.stop)

    def copy(self) -> "State":
        return replace(
            self, values=dict(self.values), accesses=dict(self.accesses), trips=dict(self.trips), laps=dict(self.laps)
        )

    def lap(self, loop: int) -> Lap:
        return self.laps.setdefault(loop, Lap(object(), object()))

    def rewrite(self, rewriter: Callable[[Term], Term]) -> None:
        self.values |= {location: rewriter(term) for location, term in self.values.items() if term.chooses}
        self.memory = rewriter(self.memory)
        if any(event.address.chooses for event in self.trace):
            self.trace = tuple(event._replace(address=rewriter(event.address)) for event in self.trace)
        self.branches = tuple(Branch(rewriter(b.condition), rewriter(b.target), *b[2:]) for b in self.branches)


class Return(NamedTuple):
    """One call on a path, with all that a replay needs to stand in for the callee."""

    call: Call
    last: int  # the packet after which it acts
    onward: int | None  # the packet that it comes back to
    values: dict[Location, Term]  # of the registers that it changes
    memory: Term
    trace: tuple[Event, ...]  # that led up to it


def is_slot(location: Location) -> bool:
    return location[0] == "["
