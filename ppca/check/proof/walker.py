"""Take one program along a path until it meets a decision, a loop's head, a call or an exit."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import reduce
from itertools import pairwise
from math import inf
from operator import is_
from typing import NamedTuple

from isa.assembly.program import Hint, Unmodelled
from isa.machine import units_of
from ppca.check.proof.calls import Effects
from ppca.check.proof.issue import Issue
from ppca.check.proof.jams import Jams, is_jamming
from ppca.check.proof.routine import header_of
from ppca.check.proof.side import Side
from ppca.check.proof.state import (
    Branch,
    Call,
    ComputedTarget,
    Decision,
    Exit,
    Head,
    Lap,
    State,
    Stop,
    Undecided,
    is_slot,
)
from ppca.check.symbolic.algebra import both, either, equal, extract, invert, within
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import parts
from ppca.check.symbolic.origins import TABLE
from ppca.check.symbolic.terms import Pool, Term

MERGED_PACKETS = 80  # the most that the arms of one decision may run before they meet
PREVIEWED_PACKETS = 200
STEPS_PER_PACKET = 25  # about what it costs to run one


class Budget:
    """Work, counted in packets and in steps on terms, so that a verdict does not depend on the computer."""

    def __init__(self, pool: Pool, packets: int) -> None:
        self.pool, self.packets = pool, 0
        self.limit = pool.steps + packets * STEPS_PER_PACKET

    def spend(self) -> None:
        self.packets += 1
        self.pool.steps += STEPS_PER_PACKET
        self.check()

    def check(self) -> None:
        if self.pool.steps > self.limit:
            raise Undecided("it has too many paths, or too long a one")


class _Arm(NamedTuple):
    state: State
    path: tuple[Term, ...]  # the conditions that lead to it


def _fork(arm: _Arm, walker: "Walker") -> list[_Arm]:
    condition = arm.state.branches[0].condition
    forks = [_Arm(arm.state.copy(), (*arm.path, each)) for each in (condition, invert(condition))]
    for fork, truth in zip(forks, (True, False), strict=True):
        walker.resolve(fork.state, truth)
    return forks


def _shared(a: _Arm, b: _Arm) -> int:
    return next(
        (n for n, (x, y) in enumerate(zip(a.path, b.path, strict=False)) if x is not y),
        min(len(a.path), len(b.path)) - 1,
    )


class Walker:
    def __init__(self, side: Side, budget: Budget, same: Callable[[Term, Term], bool] = is_) -> None:
        self.side, self.budget, self.same, self.jams = side, budget, same, Jams(side)
        self.routine, self.shapes, self.listing, self.pool = side.routine, side.shapes, side.listing, side.pool
        self.locate = side.addresses.locate
        self.counters = units_of([each.count for each in side.machine.controllers])
        self._bounds = units_of([register for each in side.machine.controllers for register in (each.start, each.end)])

    def run(self, state: State, facts: Facts, to_merge: bool = False) -> Stop:
        """Go on to a stop. A decision that `facts` settle is one only for a loop.

        With `to_merge`, it also gives None where several ways lead to the next packet.
        """
        while not state.stop:
            if not state.branches:
                if is_jamming(state) and self.jams.skip(state, self.same):
                    continue
                if heads := self.heads(state):
                    if self.is_at_head(state):
                        return heads[0]
                    self._pass_rotated(state, heads[0])
                    continue
                if to_merge and state.settled and state.position in self.shapes.merges:
                    return None
                self._issue(state, facts, self.pool.true)
                continue
            branch = state.branches[0]
            truth = facts.decide(branch.condition)
            if branch.conditional:
                decision = self._describe(state, truth)
                if truth is None or (decision.depth and decision.loop not in self.shapes.unrolled):
                    return decision
            self.resolve(state, bool(truth))
        return None if state.stop == "nowhere" else state.stop

    def heads(self, state: State) -> tuple[Head, ...]:
        """Come to the next packet: count the trips that start there, and heed the directives before it."""
        if state.heads is None:
            assert state.position is not None
            position, rotated = state.position, self.shapes.rotated
            heads = self._count_trips(state, position)
            for head in heads:
                state.laps[head.loop] = Lap(state.lap(head.loop).entry if head.again else object(), object())
            for promise in self.listing.promises.get(position, ()) if self.side.is_source else ():
                passed = promise.repeats or not (heads and heads[0].again)
                if passed and promise not in self.side.watch.restrictions.repeated:
                    self._heed(promise.hint, state)
            if (loop := rotated.get(position)) is not None and not (heads and heads[0].again):
                heads.insert(0, Head(loop, again=loop not in state.entered or state.trips[loop] > 1))
            state.heads = tuple(head for head in heads if head.loop not in self.shapes.unrolled)
        return state.heads

    def is_at_head(self, state: State) -> bool:
        rotated, heads = self.shapes.rotated, self.heads(state)
        return bool(heads) and (
            heads[0].loop not in rotated.values() or rotated.get(state.position or 0) == heads[0].loop
        )

    def _pass_rotated(self, state: State, head: Head) -> None:
        """It counts only at the body. A join here has forgotten whether this is the first trip."""
        self.pass_head(state)
        if not head.again:
            state.trips[head.loop], state.entered = 1, state.entered | {head.loop}

    def pass_head(self, state: State) -> None:
        state.heads = self.heads(state)[1:]

    def resolve(self, state: State, truth: bool) -> None:
        """Take the first branch, or pass it by."""
        branch, state.branches = state.branches[0], () if truth else state.branches[1:]
        if truth:
            self._transfer(state, branch)
        elif not state.branches:
            self._fall(state)

    def settle(self, state: State) -> None:
        """Take a jump that shared its packet with a decision."""
        if state.branches and not state.branches[0].conditional:
            self.resolve(state, True)

    def come_back(self, state: State, call: Call) -> None:
        state.stop = None
        if call.resume:
            state.branches = (call.resume,)
        elif self._is_exit(state):
            self._fall(state)
        elif state.position is None or self.listing.names.get(state.position) in self.listing.functions:
            state.stop = "nowhere"  # the callee never returns

    def prune(self, state: State) -> None:
        """Forget the dead registers of a settled state."""
        live, bits = self.routine.live.before.get(state.position or 0, -1), self.routine.bits
        if live != -1:
            state.values = {at: term for at, term in state.values.items() if live & bits.get(at, 0) or is_slot(at)}

    def code_pointers(self, state: State) -> tuple[tuple[str, int], ...]:
        """The code addresses that it holds. They steer control, so states that differ in them never join.

        A controller's differ only when they are left over from the versions of a loop. Outside all callees, a return
        address is left over too.
        """
        addresses = self.side.addresses
        spent = () if state.position in self.routine.in_callees else addresses.return_addresses
        held = ((at, term) for at, term in state.values.items() if at not in self._bounds and term not in spent)
        found = ((at, self.locate(term)) for at, term in held if term in addresses.code or term.op == "sum")
        return tuple(sorted((at, position) for at, position in found if position is not None))

    def preview(self, start: State, facts: Facts | None = None, passes: int = 0) -> list[State]:
        """The state after each packet that must run next, whatever the values; or in so many passes of a loop."""
        state, facts, limit = start.copy(), facts or Facts(self.side.memory), inf if passes else PREVIEWED_PACKETS
        states: list[State] = []
        while not state.stop and len(states) < limit:
            if not state.branches:
                self._issue(state, facts, self.pool.true)
                states.append(state.copy())
            elif not state.branches[0].conditional:
                self.resolve(state, True)
            elif (passes := passes - 1) > 0:
                self.resolve(state, self._describe(state, None).stays)
            else:
                break
        return states

    def sure_trips(self, head: State, facts: Facts, holds: Callable[[Term], bool]) -> Iterator[State]:
        """The state after each trip of a loop, for as long as every branch on the way is known."""
        state, loop = head.copy(), self.routine.loops[head.position or 0][-1]
        while isinstance(stop := self.run(state, facts), Head | Decision):
            if isinstance(stop, Head):
                self.pass_head(state)
                continue
            if stop.loop == loop:
                yield state.copy()
            if stop.truth is None and not (stop.depth and holds(stop.to_stay)):
                return
            self.resolve(state, stop.stays if stop.truth is None else stop.truth)

    def preview_after_loop(self, head: State) -> list[State]:
        """As if the loop were left at once, and trips were left over. That code gives the scalars their values back."""
        last, onward = self.shapes.way_out(self.routine.loops[head.position or 0][-1])
        return self.preview(replace(head.copy(), position=onward, last=last, heads=None), passes=2)

    def lowest_stack(self, start: State) -> int:
        """How low the stack pointer goes in the first few packets, from where it was at the entry."""
        provenance, stack = self.side.memory.provenance, self.side.machine.convention.stack
        if not stack or not any(
            stack.units[0] in op.written_units for at in self.routine.flows for op in self.listing.ops(at)
        ):
            return 0
        return min(
            [
                0,
                *(provenance.stack_offset(self.side.read(state, stack)) or 0 for state in self.preview(start)),
            ]
        )

    def merge(self, state: State, facts: Facts) -> State | None:
        """Run both arms of a decision as conditional operations, if they meet again soon."""
        if not self._may_merge(state):
            return None
        arms, limit = _fork(_Arm(state, ()), self), self.budget.packets + MERGED_PACKETS
        memory, trace = state.memory, state.trace  # the arms exclude each other, so they may share these
        while len(arms) > 1:
            if any(arm.state.stop for arm in arms) or self.budget.packets > limit:
                return None
            first = min(arms, key=lambda arm: (arm.state.settled, self.routine.turn(state.last, arm.state.position)))
            current, met = (
                first.state,
                [arm for arm in arms if arm.state.settled and arm.state.position == first.state.position],
            )
            current.memory, current.trace = memory, trace
            if current.settled and len(met) > 1:
                a, b = max(pairwise(met), key=lambda pair: _shared(*pair))
                if not (blended := self._blended(a, b)):
                    return None
                arms = [blended if arm is a else arm for arm in arms if arm is not b]
            elif not current.branches:
                if current.position in self.routine.loops.get(current.position or 0, ()):
                    return None
                self._issue(current, facts, reduce(both, first.path, self.pool.true))
                memory, trace = current.memory, current.trace
            elif (truth := facts.decide(current.branches[0].condition)) is not None:
                self.resolve(current, truth)
            elif self._may_merge(current):
                arms = [each for arm in arms for each in (_fork(arm, self) if arm is first else [arm])]
            else:
                return None
        arms[0].state.memory, arms[0].state.trace = memory, trace
        return arms[0].state

    def _may_merge(self, state: State) -> bool:
        return state.branches[0].kind in ("jump", "return") and not self._describe(state, None).depth

    def _blended(self, a: "_Arm", b: "_Arm") -> "_Arm | None":
        """Two tests in turn may lead to one arm, which is then run once, on either."""
        shared = _shared(a, b)
        if len(a.path) > len(b.path):
            a, b = b, a
        ours, theirs = (reduce(both, arm.path[shared:]) for arm in (a, b))
        if not (state := self._blend(ours, a.state, b.state)):
            return None
        if ours is invert(theirs):
            return _Arm(state, a.path[:shared])
        rest = (each for each in b.path[shared:] if each is not invert(ours))
        return _Arm(state, (*a.path[:shared], either(ours, reduce(both, rest, self.pool.true))))

    def _blend(self, condition: Term, taken: State, other: State) -> State | None:
        self.prune(taken)
        self.prune(other)
        if self.code_pointers(taken) != self.code_pointers(other):
            return None
        for at, term in (other.values | taken.values).items():
            a, b = (self.side.unit(arm, at, term.width) for arm in (taken, other))
            taken.values[at] = a if a is b else self.side.choose(condition, a, b)
        taken.promised = tuple(each for each in taken.promised if each in other.promised)
        taken.accesses |= {
            access: plain or taken.accesses.get(access, False) for access, plain in other.accesses.items()
        }
        return taken

    def _issue(self, state: State, facts: Facts, path: Term) -> None:
        position = state.position
        assert position is not None
        self.budget.spend()
        if isinstance(self.listing.packets[position], Unmodelled):
            raise Undecided("it reaches an instruction that is not modelled")
        self.heads(state)
        if is_jamming(state):
            self.jams.issue(state, position, facts, path)
        else:
            Issue(self.side, state, position, facts, path).run()
        state.last, state.position, state.heads = position, self.listing.following.get(position), None
        if not state.branches:
            self._fall(state)

    def _count_trips(self, state: State, position: int) -> list[Head]:
        """Note the loops that start at a packet, and return them, the outermost first."""
        heads: list[Head] = []
        for loop in reversed(self.routine.loops.get(position, ())):
            if header_of(loop) != position:
                break
            heads.insert(0, Head(loop, again=loop in self.routine.loops.get(state.last, ())))
            if heads[0].again:
                state.trips[loop] = state.trips.get(loop, 0) + 1
                break
            state.trips[loop] = 1
            state.entered |= {loop}
        return heads

    def _heed(self, hint: Hint, state: State) -> None:
        for name, register, _ in hint.items:
            if hint.kind == "restrict":
                self.side.memory.provenance.restrict(self.side.read(state, register))
            elif hint.kind == "aligned":
                pointer, bits = self.side.read(state, register), hint.numbers[0].bit_length() - 1
                state.promised += (within(extract(pointer, 0, bits), (0, 1)),) if 0 < bits < pointer.width else ()
            else:
                state.values |= {
                    unit: self.pool.fresh("undefined", name, width)
                    for unit, _, width in self.side.machine.parts(register)
                }

    def _is_exit(self, state: State) -> bool:
        hint = self.listing.exits.get(state.last)
        return bool(hint and hint.kind == "uexit")

    def _fall(self, state: State) -> None:
        if state.position is None or self._is_exit(state):
            state.stop = Exit(self.pool.const(0, self.side.machine.word))

    def _describe(self, state: State, truth: bool | None) -> Decision:
        first, *others = state.branches
        loops = self.routine.loops.get(state.last)
        if not loops or first.kind not in ("jump", "return"):
            return Decision(first.condition, truth, 0)
        onward = [state.position if b.kind == "call" else self.locate(b.target) for b in others]
        onward += [state.position] * all(branch.conditional for branch in others)
        taken = self.routine.shared_depth(state.last, self.locate(first.target))
        passed = max(self.routine.shared_depth(state.last, position) for position in onward)
        if taken == passed:
            return Decision(first.condition, truth, 0)
        loop = loops[max(taken, passed) - 1]
        closes = header_of(loop) in (self.locate(first.target), *onward)
        return Decision(first.condition, truth, max(taken, passed), loop, taken > passed, closes)

    def _transfer(self, state: State, branch: Branch) -> None:
        side, target, calls = self.side, branch.target, self.routine.calls
        position = self.locate(target)
        label = target.data.name if target.is_variable("symbol") else None
        if branch.kind == "astray" and not self._may_tail_call(state, target):
            state.stop = "nowhere"
        elif branch.kind == "trap":
            state.stop = Call(target, calls.trap, None)
        elif position is not None:
            named = label in self.listing.labels and (branch.kind == "call" or position != self.routine.start)
            effects = calls.event(self.listing, label, branch.kind == "call") if named else None
            if effects:
                state.stop = Call(target, effects, self._resumption(state, branch, effects))
            else:
                state.position = position
        elif branch.kind not in ("call", "astray") and (cases := self._cases(state, branch)):
            state.branches = cases
        elif target in side.addresses.return_addresses:
            state.stop = "nowhere"
        elif branch.kind != "call" and self._leaves(state, branch):
            state.stop = Exit(target)
        else:
            self._check_arithmetic(state, target)
            effects = calls.event(self.listing, label, True)
            assert effects
            state.stop = Call(target, effects, self._resumption(state, branch, effects))

    def _check_arithmetic(self, state: State, target: Term) -> None:
        """A target that is a label plus an unknown distance need not be a label, nor even a packet."""
        origins, code = self.side.memory.provenance.of(target), self.side.addresses.code
        if origins >= TABLE or state.last in self.listing.jump_hints:
            return
        for atom, times in parts(target)[1]:
            if times == 1 and atom in code:
                raise ComputedTarget(code[atom], self.side.is_source)
        inner = self.listing.computed_targets(state.last)
        if target.op != "select" and any(isinstance(r, Term) and r in code and r.data.name in inner for r in origins):
            raise Undecided("a jump's target may be computed from a label")

    def _may_tail_call(self, state: State, target: Term) -> bool:
        """Whether a computed jump that goes to none of its routine's labels is a call through a pointer."""
        side, stack = self.side, self.side.machine.convention.stack
        if side.memory.provenance.of(target) >= TABLE or target.op == "sum" or state.last in self.listing.exits:
            return False
        offset = side.memory.provenance.stack_offset(side.read(state, stack)) if stack else None
        return self.routine.may_tail_call(state.last) and offset == (-side.shift if side.is_source else 0)

    def _leaves(self, state: State, branch: Branch) -> bool:
        return branch.kind == "return" or branch.target is self.side.entry_link or state.last in self.listing.exits

    def _cases(self, state: State, branch: Branch) -> tuple[Branch, ...]:
        """A computed jump as a list of plain ones."""
        target, addresses, true = branch.target, self.side.addresses, self.pool.true
        if target.op == "select":
            condition, a, b = target.args
            return Branch(condition, a, branch.kind, True), Branch(true, b, branch.kind, False)
        cases = addresses.cases(target)
        if not (cases or self._leaves(state, branch) or target.is_variable("symbol")):
            self._check_arithmetic(state, target)
            labels = map(addresses.of_symbol, self.listing.computed_targets(state.last))
            cases = [(equal(target, label), label) for label in labels]
        if not cases:
            return ()
        return *(Branch(*case, "case", True) for case in cases), Branch(true, target, "astray", False)

    def _resumption(self, state: State, branch: Branch, effects: Effects) -> Branch | None:
        """A callee returns through the link register, whether it was called or jumped to."""
        link = self.side.machine.convention.link
        back = self.side.read(state, link) if link else self.side.entry_link
        if link and branch.kind != "call" and effects.kind == "helper" and effects.results.issuperset(link.units):
            back = self.side.entry_link  # it takes the return address out of the frame
        fresh = back in self.side.addresses.return_addresses and self.locate(back) == state.position
        return None if branch.kind == "call" and (fresh or not link) else Branch(self.pool.true, back, "return", False)
