"""The flow graph of what one entry reaches: an order of its packets, its loops, and its live registers.

All of this only guides the proof, which follows control for itself. If it is wrong, the proof fails to
go through; it does not pass wrongly, since a register dropped as dead reads as an unknown value.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import NamedTuple

from isa.forms import Op
from isa.machine import units_of
from isa.semantics import TRUE, Expr, Store, Trap, registers_read
from isa.values import Unit
from ppca.check.listing import Listing
from ppca.check.proof.calls import Calls, Effects, Units, label_of
from ppca.check.proof.state import EPOCH

Graph = Mapping[int, Sequence[int]]


@dataclass
class _Flow:
    """What follows one packet. Sets of units are masks."""

    successors: list[int] = field(default_factory=list)  # a followed call counts as falling through
    callees: list[int] = field(default_factory=list)
    returns: bool = False
    leaves: bool = False  # by a return or a tail call
    needs: int = 0  # read by a call or an exit
    clobbers: int = 0
    uses: int = 0  # of `needs`, those that are more than the convention's guess
    results: int = 0
    passes: int = 0  # the argument registers that a call may change


class Liveness(NamedTuple):
    """Masks of units, by packet."""

    before: dict[int, int]
    after: dict[int, int]
    beyond: dict[int, int]  # once any call that acts there has come back


def header_of(loop: int) -> int:
    """A loop goes by its first packet, or by the complement of that if an inner loop starts there too."""
    return max(loop, ~loop)


class Trips(NamedTuple):
    """A `.trip`."""

    least: int
    most: float = inf
    multiple: int = 1

    def allows(self, count: int) -> bool:
        return self.least <= count <= self.most and count % self.multiple == 0

    def may_pass(self, count: int) -> bool:
        return count < self.most


class Routine:
    def __init__(self, listing: Listing, calls: Calls, start: int, kept: Units, unchanged: Units = frozenset()) -> None:
        """`kept` are the units that matter at every exit, and `unchanged` the scratch registers among them."""
        self.unchanged = unchanged
        self.events: set[Effects] = set()  # of the calls that are not followed
        self.listing, self.calls, self.start, self.kept = listing, calls, start, kept
        self.bits: dict[Unit, int] = {}
        self.flows: dict[int, _Flow] = {}
        self._discover()
        self.graph = self._nested_graph()
        self.rank: dict[int, int] = {}  # a loop's packets come together, and before those that follow it
        self.loops: dict[int, tuple[int, ...]] = {}  # the headers of the loops round a packet, outermost first
        callees = [callee for flow in self.flows.values() for callee in flow.callees]
        self._order([~at if ~at in self.graph else at for at in (start, *callees)], set(self.graph), ())
        self.outer_loops = {header for loops in self.loops.values() for header in loops[:-1]}
        self.last_rank = {loop: self.rank[at] for at in self.rank for loop in self.loops[at]}
        self.endless = set(self.last_rank).difference(
            loop
            for position, flow in self.flows.items()
            for loop in self.loops[position]
            if flow.leaves or any(loop not in self.loops[successor] for successor in flow.successors)
        )
        hints = [
            (self.loops[at][-1], p.hint) for at in self.flows for p in listing.promises.get(at, ()) if self.loops[at]
        ]
        self.promises = {loop: Trips(*hint.numbers) for loop, hint in hints if hint.kind == "trip"}
        self.independent = {loop for loop, hint in hints if hint.kind == "independent"}

    def mask(self, units: Iterable[Unit]) -> int:
        mask = 0
        for unit in units:
            mask |= self.bits.get(unit) or self.bits.setdefault(unit, 1 << len(self.bits))
        return mask

    def name_of(self, loop: int) -> str:
        header = header_of(loop)
        label, at = self.listing.names.get(header), self.listing.packets[header].at
        return f"the loop at `{label}`" if label else f"the loop at line {at.line}" if at else "a loop"

    def turn(self, start: int | None, end: int | None) -> float:
        """When to go on from `end`. What has come round a loop waits for the rest of the loop's body."""
        if end is None or end not in self.rank:
            return 0
        depth = self.shared_depth(start, end)
        if start is None or not depth or self.rank[end] > self.rank[start]:
            return self.rank[end]
        return self.end_of(self.loops[end][depth - 1])

    def end_of(self, loop: int) -> float:
        """The turn after the loop's body, and before that of any loop round it."""
        return self.last_rank[loop] + 1 / (len(self.loops[loop]) + 1)

    def shared_depth(self, a: int | None, b: int | None) -> int:
        """How many loops hold both packets."""
        ours, theirs = (() if at is None else self.loops.get(at, ()) for at in (a, b))
        return sum(x == y for x, y in zip(ours, theirs, strict=False))

    def _discover(self) -> None:
        listing, pending = self.listing, [self.start]
        acting: dict[int, list[tuple[int, Op]]] = {}
        while pending:
            position = pending.pop()
            jumps = [op for op in listing.ops(position) if op.form.transfers_control and not op.form.settings.closer]
            last = listing.after(position, listing.slots(position))
            if jumps and last is not None and position not in self.flows:
                acting.setdefault(last, []).extend((position, op) for op in jumps)
                pending += [last] * (last in self.flows)  # a delay slot that was first reached by its label
            self.flows[position] = flow = self._flow(position, acting.get(position, []))
            pending += [at for at in (*flow.callees, *flow.successors) if at not in self.flows]

    def _flow(self, position: int, jumps: list[tuple[int, Op]]) -> _Flow:
        listing, flow = self.listing, _Flow()
        falls = True
        for at, op in jumps:
            always = all(e.guard == TRUE for e in op.effects if e is op.jump or isinstance(e, Trap))
            returning = self._transfer(flow, position, at, op, always and len(jumps) == 1)
            labelled_slot = any(p in listing.names for p in range(at + 1, position + 1))
            falls &= returning or not always or labelled_slot
        for controller, _ in listing.closers(position):
            flow.successors += listing.loop_starts(controller, position)
        hint = listing.exits.get(position)
        if hint or (falls and position not in listing.following):
            self._exit(flow, position)
        if falls and position in listing.following and not (hint and hint.kind == "uexit"):
            flow.successors.append(listing.following[position])
        flow.successors = list(dict.fromkeys(flow.successors))
        return flow

    def _transfer(self, flow: _Flow, position: int, at: int, op: Op, certain: bool) -> bool:
        """Add what a jump does, and say whether control comes back."""
        listing, jump, calls = self.listing, op.jump, bool(op.form.settings.call)
        if jump and listing.is_return(op):
            flow.returns = True
            self._exit(flow, position)
            return False
        label = label_of(listing, jump.target) if jump else None
        target = listing.destination(jump.target, at) if jump else None
        if jump and not calls and label is None:
            targets = [listing.labels[name] for name in listing.computed_targets(position)]
            flow.successors += targets
            flow.returns = True
            if targets and position not in listing.jump_hints and not self.may_tail_call(position):
                return False
        effects = self.calls.event(listing, label, calls) if jump else self.calls.trap
        if target is not None and (effects is None or (target == self.start and not calls)):
            (flow.callees if calls else flow.successors).append(target)
        elif effects:
            self.events.add(effects)
            flow.needs |= self.mask(effects.reads | effects.unusual_reads | self.calls.link)
            flow.uses |= self.mask(effects.unusual_reads)
            if effects.kind == "contract":
                flow.uses |= self.mask(effects.reads - self.calls.usual.reads - self.calls.link - self._passed_through)
            flow.results |= self.mask(effects.results | self.calls.link) if calls or not jump else 0
            flow.passes |= self.mask(effects.writes & self.calls.arguments)
            if jump and not calls:
                self._exit(flow, position)
            elif certain:
                flow.clobbers = self.mask(effects.writes)
        return calls or not jump

    def may_tail_call(self, position: int) -> bool:
        """Whether a computed jump that no table is seen to feed may leave, though its routine has a `switch`."""
        listing = self.listing
        return position not in listing.jump_hints and listing.cases.issuperset(listing.computed_targets(position))

    def _exit(self, flow: _Flow, position: int) -> None:
        flow.leaves = True
        flow.uses |= self.mask(self.unchanged)
        hint = self.listing.exits.get(position)
        listed = [item.register for item in hint.items] if hint else []
        flow.needs |= self.mask(self.kept | units_of([*listed, *self.listing.machine.convention.results]))

    def _nested_graph(self) -> Graph:
        """The successors, with a node before each hardware loop, to be the head of a loop round it."""
        latches: dict[int, int] = {}
        for position in sorted(self.flows):
            for controller, _ in self.listing.closers(position):
                latches = dict.fromkeys(self.listing.loop_starts(controller, position), position) | latches
        return {~start: [start] for start in latches} | {
            position: [~at if latches.get(at, position) != position else at for at in flow.successors]
            for position, flow in self.flows.items()
        }

    def _order(self, roots: Sequence[int], members: set[int], loops: tuple[int, ...]) -> None:
        """Bourdoncle's weak topological order: take each component's head away, and split it again."""
        for component in reversed(_components(self.graph, roots, members)):
            head = component[0]
            cyclic = len(component) > 1 or head in self.graph[head]
            self.rank[head] = len(self.rank)
            self.loops[head] = (*loops, head) if cyclic else loops
            if cyclic:
                self._order(self.graph[head], set(component[1:]), self.loops[head])

    # ---- Live registers

    @cached_property
    def live(self) -> Liveness:
        """What may matter: calls and exits need all that the convention says."""
        ends = units_of([controller.end for controller in self.listing.machine.controllers])
        always = self.mask(ends | self.calls.stack | {EPOCH})

        def across(position: int, flow: _Flow, live: int) -> int:
            clobbered = flow.clobbers and flow.clobbers & (flow.results | ~self._read.beyond[position])
            return live & ~clobbered | flow.needs | always

        return self._solve(self._uses, across)

    @cached_property
    def _read(self) -> Liveness:
        """What an operation is seen to read, however many calls come between. To save is not to read."""
        arguments = self.calls.arguments

        def uses(position: int) -> tuple[int, int]:
            ops = self.ops(position)
            reads = self.mask(unit for op in ops for unit in op.old_units - op.ignored_units - self.saves(op))
            # Conditional writes may cover every case between them, and an argument is compared in any case.
            kills = (unit for op in ops for unit in op.killed_units | (op.written_units & arguments))
            return reads, self.mask(kills)

        # A compiler may read the undefined half of a pair. That must not make an argument of it at earlier calls.
        return self._solve(uses, lambda _, flow, live: live & ~flow.results & ~flow.passes | flow.uses)

    def is_read(self, position: int, unit: Unit) -> bool:
        return bool(self._read.before[position] & self.bits.get(unit, 0))

    def read_after(self, position: int, units: Units) -> Units:
        """Those of `units` that the routine reads after the call at `position`, and does not write first."""
        read = self._read.beyond.get(position, 0)
        return frozenset(unit for unit in units if read & self.bits.get(unit, 0))

    def saves(self, op: Op) -> Units:
        """The callee-saved units that an operation stores in the frame."""
        stores = (effect for effect in op.effects if isinstance(effect, Store)) if op.form.settings.store else ()
        for store in stores:
            if (base := _units_in(store.address)) and base <= self._frame_pointers:
                return _units_in(store.value) & self._saved
        return frozenset()

    @cached_property
    def _saved(self) -> Units:
        return units_of(self.calls.convention.saved)

    @cached_property
    def _passed_through(self) -> Units:
        """A contract lists these as read where the callee only hands them back."""
        return self._saved | units_of(
            [each for controller in self.listing.machine.controllers for each in controller.cleared]
        )

    @cached_property
    def _frame_pointers(self) -> Units:
        ops = (op for at in self.flows for op in self.listing.ops(at) if self.calls.stack & op.read_units)
        return self.calls.stack.union(*(op.written_units & self._saved for op in ops if not op.form.settings.load))

    @cached_property
    def _onward(self) -> dict[int, list[int]]:
        onward = {at: [*flow.successors, *flow.callees] for at, flow in self.flows.items()}
        for flow in self.flows.values():
            for callee in flow.callees:
                for last in self._reached({callee}):
                    onward[last] += flow.successors if self.flows[last].returns else ()
        return onward

    def _solve(self, uses: Callable[[int], tuple[int, int]], across: Callable[[int, _Flow, int], int]) -> Liveness:
        steps = [(at, *uses(at), self.flows[at], self._onward[at]) for at in reversed(self.rank) if at >= 0]
        before, after, beyond = found = Liveness(dict.fromkeys(self.flows, 0), {}, {})
        changed = True
        while changed:
            changed = False
            for position, reads, kills, flow, successors in steps:
                live = 0
                for successor in successors:
                    live |= before[successor]
                beyond[position] = live | (self.mask(self.unchanged) if flow.leaves else 0)
                after[position] = live = across(position, flow, live)
                live = live & ~kills | reads
                changed |= live != before[position]
                before[position] = live
        return found

    def ops(self, position: int) -> tuple[Op, ...]:
        return (*self.listing.ops(position), *(closer for _, closer in self.listing.closers(position)))

    def _uses(self, position: int) -> tuple[int, int]:
        """The units that a packet reads, and those that it surely writes."""
        hints = [hint for hint, _ in self.listing.promises.get(position, ()) if hint.kind in ("restrict", "aligned")]
        reads, kills = self.mask(units_of([item.register for hint in hints for item in hint.items])), 0
        for op in self.ops(position):
            for access in op.reads:
                reads |= 0 if access.new else self.mask(access.register.units)
            for access in op.writes:
                kills |= self.mask(access.register.units) if access.guard == TRUE else 0
        return reads, kills

    @cached_property
    def in_callees(self) -> frozenset[int]:
        """The packets that may run while a followed call has yet to return."""
        return frozenset(self._reached({callee for flow in self.flows.values() for callee in flow.callees}))

    def _reached(self, starts: set[int]) -> Iterator[int]:
        pending, seen = list(starts), set(starts)
        while pending:
            yield (position := pending.pop())
            pending += [at for at in self.flows[position].successors if at not in seen]
            seen.update(self.flows[position].successors)


def _units_in(node: Expr) -> Units:
    return units_of(registers_read(node))


def _components(graph: Graph, roots: Sequence[int], members: set[int]) -> list[list[int]]:
    """Tarjan's strong components among `members`, each after those it leads to and with its head first."""
    found = []
    number: dict[int, int] = {}
    low: dict[int, int] = {}  # of the nodes whose component is still open
    stack: list[int] = []
    walk: list[tuple[int, Iterator[int]]] = [(-1, iter(roots))]
    while walk:
        node, successors = walk[-1]
        child = next((at for at in successors if at in members and (at not in number or at in low)), None)
        if child is None:
            walk.pop()
            if node in low and low[node] == number[node]:
                found.append(stack[number[node] :])
                for member in found[-1]:
                    del low[member]
                del stack[number[node] :]
            elif walk:
                low[walk[-1][0]] = min(low[walk[-1][0]], low[node])
        elif child in number:
            low[node] = min(low[node], number[child])
        else:
            number[child] = low[child] = len(stack)
            stack.append(child)
            walk.append((child, iter(graph[child])))
    return found
