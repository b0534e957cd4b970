"""The rule for unroll and jam: the output's inner loop does the work of several entries into the source's.

When the source enters its loop, the registers with which it will enter the next few times are guessed. Those copies
then run in step with it, and must take the same branches. When the source does come back, the guess is verified, and
the loop is replaced by what its copy came to. That is right if the copy loaded only what nothing has stored to since.

The copies are locations of the source's state, so invariants speak of them as of registers.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence

from ppca.check.proof.issue import Issue
from ppca.check.proof.routine import header_of
from ppca.check.proof.side import Side
from ppca.check.proof.state import Event, Location, State, Undecided
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.origins import Origins
from ppca.check.symbolic.terms import Term

_LOOP, _LEFT = "[the jammed loop]", "[the jammed loop has ended]"


def is_jamming(state: State) -> bool:
    """Whether trips of the source have been run ahead, and are yet to be reached."""
    return _LOOP in state.values


class Jams:
    def __init__(self, side: Side) -> None:
        self.side, self.routine, self.pool = side, side.routine, side.pool
        self._loops: dict[Term, int] = {}
        self._exits: dict[int, tuple[int, int]] = {}  # of each loop: its last packet, and the one after
        self._loaded: dict[int, Origins] = defaultdict(frozenset)

    def start(self, state: State, loop: int, entries: Sequence[State]) -> None:
        """`entries` are guesses at the state's next arrivals at `loop`."""
        marker = state.values[_LOOP] = self.pool.const(loop, self.side.machine.word)
        self._loops[marker], used = loop, self._used(loop)
        for number, entry in enumerate(entries):
            for unit in sorted(used & entry.values.keys()):
                if self.routine.live.before[header_of(loop)] & self.routine.bits.get(unit, 0):
                    state.values[_first(number, unit)] = state.values[_now(number, unit)] = entry.values[unit]

    def issue(self, state: State, position: int, facts: Facts, path: Term) -> None:
        """Run a packet of the source, and in the loop its copies too."""
        loop, traced = self._loop(state), len(state.trace)
        if position not in self.side.shapes.members[loop]:
            self._leave(state, loop, position)
            Issue(self.side, state, position, facts, path).run()
            return self._check_stores(state.trace[traced:], loop)
        if _LEFT in state.values or path is not self.pool.true:
            raise Undecided("could not match the trips that are jammed")
        copies = {number: self._copy(state, number) for number in self._numbers(state)}
        for each in (state, *copies.values()):
            Issue(self.side, each, position, facts, path).run()
        live = self.routine.live.after[position]
        for number, copy in copies.items():
            if (copy.branches, copy.delayed) != (state.branches, state.delayed):
                raise Undecided("the loops that are jammed do not end together")
            state.trace += copy.trace
            state.values = {at: term for at, term in state.values.items() if not at.startswith(_now(number, ""))}
            state.values |= {_now(number, u): t for u, t in copy.values.items() if live & self.routine.bits.get(u, 0)}
        for event in state.trace[traced:]:
            if event.kind != "load" or event.op not in self.side.watch.plain:
                raise Undecided("a loop that is jammed does more than load")
            self._loaded[loop] |= self.side.memory.provenance.of(event.address)
        return None

    def skip(self, state: State, same: Callable[[Term, Term], bool]) -> bool:
        """If the state stands at the jammed loop again, take it to where the next copy ended."""
        if _LEFT not in state.values or state.position != header_of(loop := self._loop(state)):
            return False
        number, values = min(self._numbers(state)), state.values
        first, last = (dict(_own(state, name(number, ""))) for name in (_first, _now))
        if not all(unit in values and same(values[unit], term) for unit, term in first.items()):
            raise Undecided("could not match the start of a loop that is jammed")
        stale = {
            *self.side.shapes.written_in(loop),
            *(name(number, u) for name in (_first, _now) for u in first | last),
        }
        state.values = {at: term for at, term in values.items() if at not in stale}
        state.values |= {unit: term for unit, term in last.items() if unit in stale}
        (state.last, state.position), state.heads = self._exits[loop], None
        if not self._numbers(state):
            del state.values[_LOOP], state.values[_LEFT]
        return True

    def _loop(self, state: State) -> int:
        if state.values[_LOOP] not in self._loops:
            raise Undecided("could not tell which loop is jammed")
        return self._loops[state.values[_LOOP]]

    def _used(self, loop: int) -> frozenset[str]:
        ops = (op for position in self.side.shapes.members[loop] for op in self.routine.ops(position))
        return frozenset[str]().union(*(op.read_units | op.written_units for op in ops))

    def _numbers(self, state: State) -> list[int]:
        return sorted({int(at.split()[1]) for at in state.values if at.startswith("[copy ")})

    def _copy(self, state: State, number: int) -> State:
        values = dict(_own(state, _now(number, "")))
        return State(
            state.position,
            values,
            state.memory,
            state.last,
            delayed=state.delayed,
            accesses=state.accesses,
            laps=state.laps,
        )

    def _leave(self, state: State, loop: int, position: int) -> None:
        if _LEFT not in state.values:
            state.values[_LEFT] = self.pool.true
            if state.delayed or self._exits.setdefault(loop, (state.last, position)) != (state.last, position):
                raise Undecided("a loop that is jammed has several ways out")

    def _check_stores(self, events: Sequence[Event], loop: int) -> None:
        provenance = self.side.memory.provenance
        for event in (each for each in events if each.kind != "load"):
            if event.kind == "barrier" or not provenance.apart(provenance.of(event.address), self._loaded[loop]):
                raise Undecided("a store may change what a loop that is jammed has loaded")


def _first(number: int, unit: str) -> Location:
    return f"[copy {number} at first] {unit}"


def _now(number: int, unit: str) -> Location:
    return f"[copy {number} now] {unit}"


def _own(state: State, prefix: str) -> Iterator[tuple[str, Term]]:
    return ((at.removeprefix(prefix), term) for at, term in state.values.items() if at.startswith(prefix))
