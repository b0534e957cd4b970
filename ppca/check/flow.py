"""Control flow between the packets of a listing, and the data-flow solver that the static checks share.

A call is a step of its caller. A jump to a label of the file is followed, even into another routine,
unless the linker may send it elsewhere.
"""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property, lru_cache
from heapq import heappop, heappush
from typing import NamedTuple, TypeVar

from isa.assembly.program import Program
from isa.forms import Op
from isa.semantics import TRUE, Symbolic
from isa.values import Unit, is_virtual
from ppca.check.listing import Listing
from ppca.check.symbols import in_sections

State = TypeVar("State")


class Call(NamedTuple):
    op: Op
    position: int  # of its packet, which its delay slots follow
    label: str | None  # None through a pointer, and for a trap
    target: int | None  # the packet, if it is sure to be this file's


class Step(NamedTuple):
    """What may happen once a packet has run."""

    onward: tuple[int, ...]
    calls: tuple[Call, ...]  # and traps
    tail_calls: tuple[Call, ...]  # out of the file
    falls: bool  # to whatever comes next in its section
    returns: bool
    computed: Op | None  # a jump to an address in a register, other than a return


@lru_cache(maxsize=4)
def flow_of(program: Program) -> "Flow":
    return Flow(Listing(program))


class Flow:
    def __init__(self, listing: Listing) -> None:
        self.listing, self.machine = listing, listing.machine
        self.acting: dict[int, list[tuple[int, Op]]] = {}  # the jumps and traps that act after each packet
        for at in listing.packets:
            for op in listing.ops(at):
                last = listing.after(at, listing.slots(at))
                if op.form.transfers_control and not op.form.settings.closer and last is not None:
                    self.acting.setdefault(last, []).append((at, op))
        self.steps = {position: self._step(position) for position in listing.packets}
        self._positions = list(listing.packets)

    def _step(self, position: int) -> Step:
        listing = self.listing
        onward, calls, tail_calls = list[int](), list[Call](), list[Call]()
        falls, returns, computed = True, False, None
        for at, op in self.acting.get(position, ()):
            transfer = self._transfer(op, at)
            if op.jump is None or op.form.settings.call:
                calls.append(transfer)
                continue
            if transfer.target is not None:
                onward.append(transfer.target)
            elif listing.is_return(op):
                returns = True
            elif transfer.label is None:
                computed, targets = op, listing.computed_targets(position)
                onward += (listing.labels[name] for name in targets)
                tail_calls += [] if targets else [transfer]
            else:
                tail_calls.append(transfer)
            entered_late = any(slot in listing.names for slot in range(at + 1, position + 1))
            falls &= op.jump.guard != TRUE or entered_late
        for controller, _ in listing.closers(position):
            onward += listing.loop_starts(controller, position)
        hint = listing.exits.get(position)
        falls &= not (hint and hint.kind == "uexit")
        if falls and position in listing.following:
            onward.append(listing.following[position])
        returns |= hint is not None
        return Step(tuple(dict.fromkeys(onward)), tuple(calls), tuple(tail_calls), falls, returns, computed)

    def _transfer(self, op: Op, at: int) -> Call:
        if op.jump is None:
            return Call(op, at, None, None)
        named = op.jump.target.value if isinstance(op.jump.target, Symbolic) else None
        replaceable = named is not None and (named.symbol in self.listing.weak or named.through_stub)
        target = None if replaceable else self.listing.destination(op.jump.target, at)
        return Call(op, at, named.symbol if named else None, target)

    def ops(self, position: int) -> tuple[Op, ...]:
        """With the loop closers that are never written."""
        hidden = (op for controller, op in self.listing.closers(position) if controller.end)
        return (*self.listing.ops(position), *hidden)

    def next_packet(self, position: int) -> int | None:
        """The first one after a statement."""
        index = bisect_right(self._positions, position)
        return self._positions[index] if index < len(self._positions) else None

    @cached_property
    def routine_starts(self) -> Mapping[int, str]:
        """The packets with an exported or function-typed label."""
        listing = self.listing
        return {
            listing.labels[name]: name
            for name in sorted(listing.labels.keys() & (listing.functions | listing.exported))
        }

    def routine_of(self, position: int) -> str:
        """The name of the last of those in the section of a statement, or else of the section."""
        return self._routines[position]

    @cached_property
    def _routines(self) -> list[str]:
        found, current = [], dict[str, str]()
        for position, section, _ in in_sections(self.listing.program):
            current[section.name] = self.routine_starts.get(position) or current.get(section.name, section.name)
            found.append(current[section.name])
        return found

    @cached_property
    def predecessors(self) -> Mapping[int, list[int]]:
        found: dict[int, list[int]] = {position: [] for position in self.steps}
        for position, step in self.steps.items():
            for successor in step.onward:
                found[successor].append(position)
        return found

    @cached_property
    def loop_bounds(self) -> set[int]:
        """The packets that start or end a hardware loop."""
        listing = self.listing
        loops = [(end, controller) for end in listing.packets for controller, _ in listing.closers(end)]
        return {at for end, controller in loops for at in (end, *listing.loop_starts(controller, end))}

    @cached_property
    def loops(self) -> dict[int, set[int]]:
        """The natural loop of each edge that a depth-first search finds to go back, by its head."""
        latches: dict[int, list[int]] = {}
        seen: set[int] = set()
        for root in self.steps:
            path = {} if root in seen else {root: iter(self.steps[root].onward)}
            while path:
                position = next(reversed(path))
                seen.add(position)
                successor = next(path[position], None)
                if successor is None:
                    del path[position]
                elif successor in path:
                    latches.setdefault(successor, []).append(position)
                elif successor not in seen:
                    path[successor] = iter(self.steps[successor].onward)

        def body(head: int) -> set[int]:
            return closure(latches[head], lambda at: () if at == head else self.predecessors[at]) & self.reach([head])

        return {head: body(head) for head in latches}

    def reach(self, starts: Iterable[int], into_calls: bool = False) -> set[int]:
        def successors(position: int) -> Iterator[int]:
            step = self.steps[position]
            yield from step.onward
            yield from (call.target for call in step.calls if into_calls and call.target is not None)

        return closure(starts, successors)

    def propagate(
        self,
        starts: Mapping[int, State],
        run: Callable[[int, State], State],
        join: Callable[[State, State], State],
        into_subroutines: bool = False,
    ) -> dict[int, State]:
        """The state before each packet that `starts` reach, at the least fixed point."""
        states, pending = dict(starts), sorted(starts)
        further = self._subroutine_edges if into_subroutines else {}
        while pending:
            position = heappop(pending)
            after = run(position, states[position])
            for successor in (*self.steps[position].onward, *further.get(position, ())):
                joined = join(states[successor], after) if successor in states else after
                if successor not in states or joined != states[successor]:
                    states[successor] = joined
                    if successor not in pending:
                        heappush(pending, successor)
        return states

    @cached_property
    def _subroutine_edges(self) -> Mapping[int, list[int]]:
        """The calls and returns of the subroutines that are part of their caller."""
        listing, sites_of = self.listing, defaultdict[str, list[int]](list)
        for site, step in self.steps.items():
            for label in (call.label for call in step.calls if call.label and call.target is not None):
                sites_of[label].append(site)
        found = defaultdict[int, list[int]](list)
        for label, sites in sites_of.items():
            told = any(label in listing.jump_hints.get(site, ()) for site in sites)
            if label in listing.labels and (told or self._shares_variables(label, sites)):
                returns = [at for at in self.reach([listing.labels[label]]) if self.steps[at].returns]
                for site in sites:
                    found[site].append(listing.labels[label])
                    for last in returns:
                        found[last] += self.steps[site].onward
        return found

    def _shares_variables(self, label: str, sites: list[int]) -> bool:
        def variables(positions: set[int]) -> set[Unit]:
            ops = (op for at in positions for op in self.ops(at))
            return {unit for op in ops for unit in op.read_units | op.written_units if is_virtual(unit)}

        program = self.listing.program
        if not program.serial or label in self.listing.exported or label in program.parameters:
            return False
        callers = closure(sites, lambda at: (*self.steps[at].onward, *self.predecessors[at]))
        return not variables(self.reach([self.listing.labels[label]])).isdisjoint(variables(callers))

    def live_before(self, kills: Callable[[Op], frozenset[Unit]]) -> Mapping[int, frozenset[Unit]]:
        """By packet, the units that an operation goes on to read. Calls and exits read and write nothing here."""
        before: dict[int, frozenset[Unit]] = defaultdict(frozenset)
        pending = list(self.steps)
        while pending:
            position = pending.pop()
            ops, after = self.ops(position), self.live_after(position, before)
            live = after.difference(*map(kills, ops)).union(*(op.old_units for op in ops))
            if live != before[position]:
                before[position] = live
                pending += self.predecessors[position]
        return before

    def live_after(self, position: int, before: Mapping[int, frozenset[Unit]]) -> frozenset[Unit]:
        return frozenset[Unit]().union(*(before[successor] for successor in self.steps[position].onward))

    @cached_property
    def maybe_live(self) -> Mapping[int, frozenset[Unit]]:
        return self.live_before(lambda op: op.killed_units)

    @cached_property
    def surely_live(self) -> Mapping[int, frozenset[Unit]]:
        """Two conditional writes may cover every case between them, so here each ends a value."""
        return self.live_before(lambda op: op.written_units)


def closure(starts: Iterable[int], successors: Callable[[int], Iterable[int]]) -> set[int]:
    seen = set(starts)
    pending = list(seen)
    while pending:
        fresh = set(successors(pending.pop())) - seen
        seen |= fresh
        pending += fresh
    return seen
