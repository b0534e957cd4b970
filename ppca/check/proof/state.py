"""One program's symbolic state on one path, and the ways in which it can stop."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal, NamedTuple

from ppca.check.contract import Contract
from ppca.check.symbolic.terms import Term

Location = str  # a unit, or a private word of the stack: "[-8]"


class Undecided(Exception):
    """The proof cannot go on this way. The message says why."""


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


class Call(NamedTuple):
    target: Term
    effects: Contract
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


Stop = Call | Exit | Decision | None  # None: the path goes nowhere


@dataclass
class State:
    position: int | None  # of the next packet, unless a branch is taken
    values: dict[Location, Term]
    memory: Term
    last: int  # the packet run last
    branches: tuple[Branch, ...] = ()  # that act now; the first taken wins
    delayed: tuple[tuple[int, tuple[Branch, ...]], ...] = ()  # each with the packets it still waits for
    stop: Call | Exit | Literal["nowhere"] | None = None
    accesses: dict[Access, None] = field(default_factory=dict)  # since the last join
    trips: dict[int, int] = field(default_factory=dict)  # by loop, since its entry or the last join
    entered: frozenset[int] = frozenset()  # the loops whose `trips` count from their entry

    @property
    def settled(self) -> bool:
        """Whether it stands plainly before a packet."""
        return self.position is not None and not (self.branches or self.delayed or self.stop)

    def copy(self) -> "State":
        return replace(self, values=dict(self.values), accesses=dict(self.accesses), trips=dict(self.trips))

    def rewrite(self, rewriter: Callable[[Term], Term]) -> None:
        self.values |= {location: rewriter(term) for location, term in self.values.items() if term.chooses}
        self.memory = rewriter(self.memory)
        self.branches = tuple(Branch(rewriter(b.condition), rewriter(b.target), *b[2:]) for b in self.branches)


def is_slot(location: Location) -> bool:
    return location[0] == "["
