"""The flow graph of what one entry reaches: an order of its packets, its loops, and its live registers.

All of this only guides the proof, which follows control for itself. If it is wrong, the proof fails to
go through; it does not pass wrongly, since a register dropped as dead reads as an unknown value.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

from isa.forms import Op
from isa.machine import units_of
from isa.semantics import TRUE, Symbolic, Trap
from isa.values import Unit
from ppca.check.listing import Listing
from ppca.check.proof.calls import Calls

Graph = Mapping[int, Sequence[int]]


@dataclass
class _Flow:
    """What follows one packet. Sets of units are masks."""

    successors: list[int] = field(default_factory=list)  # a followed call counts as falling through
    callees: list[int] = field(default_factory=list)
    returns: bool = False
    needs: int = 0  # read by a call or an exit
    clobbers: int = 0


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
    def __init__(self, listing: Listing, calls: Calls, start: int, kept: frozenset[Unit]) -> None:
        """`kept` are the units that matter at every exit."""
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
        self.promises = {
            self.loops[position][-1]: Trips(*hint.numbers)
            for position in self.flows
            for hint, _ in listing.promises.get(position, ())
            if hint.kind == "trip" and self.loops[position]
        }
        self.live_in: dict[int, int] = {}
        self.live_out: dict[int, int] = {}
        self._find_live()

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
        return self.last_rank[self.loops[end][depth - 1]] + 1 / (depth + 1)

    def shared_depth(self, a: int | None, b: int | None) -> int:
        """How many loops hold both packets."""
        ours, theirs = (() if at is None else self.loops.get(at, ()) for at in (a, b))
        return sum(x == y for x, y in zip(ours, theirs, strict=False))

    def _discover(self) -> None:
        listing, pending = self.listing, [self.start]
        acting: dict[int, list[tuple[int, Op]]] = {}
        while pending:
            position = pending.pop()
            jumps = [op for op in listing.ops(position) if op.form.transfers_control and not op.form["closer"]]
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
        listing, jump, calls = self.listing, op.jump, bool(op.form["call"])
        if jump and listing.is_return(op):
            flow.returns = True
            self._exit(flow, position)
            return False
        label = jump.target.value.symbol if jump and isinstance(jump.target, Symbolic) else None
        target = listing.destination(jump.target, at) if jump else None
        if jump and not calls and label is None:
            targets = [listing.labels[name] for name in listing.computed_targets(position)]
            flow.successors += targets
            flow.returns = True
            if targets and position not in listing.jump_hints:
                return False
        effects = self.calls.event(listing, label, calls) if jump else self.calls.trap
        if target is not None and (effects is None or (target == self.start and not calls)):
            (flow.callees if calls else flow.successors).append(target)
        elif effects:
            flow.needs |= self.mask(effects.reads | self.calls.link)
            if jump and not calls:
                self._exit(flow, position)
            elif certain:
                flow.clobbers = self.mask(effects.writes)
        return calls or not jump

    def _exit(self, flow: _Flow, position: int) -> None:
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

    def _find_live(self) -> None:
        listing = self.listing
        ends = units_of([controller.end for controller in listing.machine.controllers])
        always = self.mask(ends | self.calls.stack)
        onward = {at: [*flow.successors, *flow.callees] for at, flow in self.flows.items()}
        for flow in self.flows.values():
            for callee in flow.callees:
                for last in self._returns_of(callee):
                    onward[last] += flow.successors
        steps = [(at, *self._uses(at), self.flows[at], onward[at]) for at in reversed(self.rank) if at >= 0]
        live_in = self.live_in = dict.fromkeys(self.flows, 0)
        changed = True
        while changed:
            changed = False
            for position, reads, kills, flow, successors in steps:
                live = 0
                for successor in successors:
                    live |= live_in[successor]
                self.live_out[position] = live = live & ~flow.clobbers | flow.needs | always
                live = live & ~kills | reads
                changed |= live != live_in[position]
                live_in[position] = live

    def _uses(self, position: int) -> tuple[int, int]:
        """The units that a packet reads, and those that it surely writes."""
        hints = [hint for hint, _ in self.listing.promises.get(position, ()) if hint.kind == "restrict"]
        reads, kills = self.mask(units_of([item.register for hint in hints for item in hint.items])), 0
        for op in (*self.listing.ops(position), *(closer for _, closer in self.listing.closers(position))):
            for access in op.reads:
                reads |= 0 if access.new else self.mask(access.register.units)
            for access in op.writes:
                kills |= self.mask(access.register.units) if access.guard == TRUE else 0
        return reads, kills

    def _returns_of(self, callee: int) -> Iterator[int]:
        pending, seen = [callee], {callee}
        while pending:
            position = pending.pop()
            if self.flows[position].returns:
                yield position
            pending += [at for at in self.flows[position].successors if at not in seen]
            seen.update(self.flows[position].successors)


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
