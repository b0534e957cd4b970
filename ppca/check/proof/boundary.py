"""The two programs at the edges of a routine: how they start, and what must agree at calls and exits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice
from math import inf

from isa.machine import Machine, units_of
from isa.values import Register, Unit
from ppca.check.certificates import Contract
from ppca.check.interface import Entry, Pair, live_in, live_out, preserved
from ppca.check.proof.calls import Effects
from ppca.check.proof.obligations import Obligation, breach, evidently_met, of_memory
from ppca.check.proof.refutation import Refuter
from ppca.check.proof.side import Side
from ppca.check.proof.state import EPOCH, Call, Exit, Return, State, Undecided, is_slot
from ppca.check.proof.traces import Traces
from ppca.check.proof.walker import Budget
from ppca.check.symbolic.algebra import bitwise
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import displace
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.origins import LOADED
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term
from ppca.check.verdict import Verdict

MOST_DOUBTS = 4


@dataclass(frozen=True)
class Goal:
    """One thing to prove: that two entries agree, by their interface or else by a claimed contract."""

    source: Entry
    output: Entry
    locks: tuple[Register, ...]
    contract: Contract | None = None

    def kept(self, machine: Machine) -> frozenset[Unit]:
        """The units that may be compared at any exit, beside those that it lists."""
        registers = [pair.source for pair in preserved(machine, self.source, self.locks)]
        return units_of(registers) | (self.contract.results if self.contract else frozenset())


class Mismatch(Undecided):
    """The programs were not shown to agree."""

    def __init__(self, why: str, refutation: Verdict | None = None) -> None:
        super().__init__(why)
        self.refutation = refutation


class Boundary:
    def __init__(self, goal: Goal, source: Side, output: Side, oracle: Oracle, budget: Budget, joined: bool) -> None:
        """With `joined`, a path may start at a join, so that its values refute nothing."""
        self.budget, self.joined = budget, joined
        self.goal, self.source, self.output, self.oracle = goal, source, output, oracle
        self.machine, self.memory, self.pool = source.machine, source.memory, source.pool
        self.calls = source.routine.calls
        self.arguments = [] if goal.contract else live_in(self.machine, goal.source, goal.output)
        self.traces = Traces(source.watch, oracle, budget)
        self.refuter = Refuter(goal.source.name, (source, output), oracle)
        self.suspects: set[int] = set()  # callees in the file that might have to be followed

    def start(self) -> tuple[State, State]:
        goal, convention, stack = self.goal, self.machine.convention, self.memory.provenance.stack
        ours, theirs = (State(e.position, {}, self.memory.initial, -1) for e in (goal.source, goal.output))
        given = goal.kept(self.machine) | self.calls.link
        if goal.contract:
            given = given - goal.contract.results | goal.contract.reads | self.calls.control
            given |= units_of(convention.saved)
        for unit, width in self.machine.widths.items():
            unlisted = goal.source.hint and unit not in given and not goal.contract
            ours.values[unit] = self.pool.named("undefined" if unlisted else "input", unit, width)
            unrelated = goal.contract and unit not in given
            theirs.values[unit] = (
                self.pool.named("input", f"{unit} of the output", width) if unrelated else ours.values[unit]
            )
        for name, own, other in self.arguments:
            for unit, _, width in self.machine.parts(own):
                label = name if own.virtual and len(own.units) == 1 else unit.lstrip("%")
                ours.values[unit] = self.pool.named("input", label, width)
            self.output.write(theirs, other, self.source.read(ours, own))
        if convention.stack:
            self.source.write(ours, convention.stack, displace(stack, -self.source.shift))
            self.output.write(theirs, convention.stack, stack)
        if self.source.watch.keeps_time:
            ours.values[EPOCH] = theirs.values[EPOCH] = self.pool.named("input", EPOCH, self.machine.word)
        return ours, theirs

    def renew_epoch(self, ours: State, theirs: State) -> None:
        if EPOCH in ours.values:
            ours.values[EPOCH] = theirs.values[EPOCH] = self.pool.fresh("result", EPOCH, self.machine.word)

    def meet(self, ours: State, theirs: State, facts: Facts) -> None:
        """Compare two states that have stopped at a call or an exit."""
        a, b = ours.stop, theirs.stop
        accesses = self.traces.obligations(ours.trace, ours.accesses, theirs.trace, facts)
        if isinstance(a, Call) and isinstance(b, Call) and a.effects == b.effects:
            obligations = chain(accesses, self._at_call(ours, theirs, a, b, facts))
        elif isinstance(a, Exit) and isinstance(b, Exit):
            obligations = chain(accesses, self._at_exit(ours, theirs, a, b))
        else:
            what = f"the source {_action(a)} where the output {_action(b)}"
            obligations = chain([Obligation(what, None, self.pool.true)], accesses)
        self.discharge(obligations, ours, theirs, facts)

    def discharge(self, obligations: Iterable[Obligation], ours: State, theirs: State, facts: Facts) -> None:
        """One that is unmet but has no witness may hide another that has."""
        unmet = (each for each in obligations if not self._is_met(each, facts))
        answers = ((each, breach(each, facts, list(ours.accesses), self.oracle)) for each in unmet)
        doubts = []
        for obligation, answer in islice((pair for pair in answers if pair[1] != "impossible"), MOST_DOUBTS):
            what = obligation.what.replace(" at {}", "")
            doubts.append(f"could not match {what}" if obligation.source else f"could not rule out that {what}")
            if self.joined:
                break
            if isinstance(answer, Sample) and self.refuter.is_witness(obligation, answer, ours, theirs, facts):
                if refutation := self.refuter.confirm(obligation, answer, ours, theirs, facts, self.start):
                    raise Mismatch(doubts[-1], refutation)
                doubts[-1] += ", though the simulator shows no difference"
        if doubts:
            raise Mismatch(doubts[0])

    def _is_met(self, obligation: Obligation, facts: Facts) -> bool:
        if evidently_met(obligation, facts, self.oracle):
            return True
        self.budget.check()  # each of a long run's stores may take z3 seconds
        in_register = obligation.address is None and obligation.source
        return bool(in_register and self.source.addresses.is_dispatch(in_register))

    def after_call(self, ours: State, theirs: State, call: Call) -> None:
        """Give both the same results, the same undefined registers and the same new memory."""
        callee, effects = _callee(call), call.effects
        if effects.kind not in ("helper", "trap"):
            for unit in (effects.reads | effects.unusual_reads) - self.calls.stack:
                if unit in ours.values:
                    self.source.note_escape(ours.values[unit], ours.last if unit in self.calls.arguments else None)
        elif effects.results & self.calls.link and any(map(is_slot, ours.values)):
            raise Undecided(f"{callee} returns from a routine that was followed")
        changed = effects.writes | self.calls.control | effects.unsaved
        kept = self.source.routine.read_after(ours.last, changed - self.calls.link) | effects.unsaved
        values = {unit: self._after(unit, unit in kept, call, ours, theirs) for unit in sorted(changed)}
        memory = self.pool.fresh("result", f"memory after {callee}", 0)
        for index, (side, state) in enumerate(((self.source, ours), (self.output, theirs))):
            assert isinstance(state.stop, Call)
            own, resume = {unit: pair[index] for unit, pair in values.items() if pair}, state.stop.resume
            onward = side.addresses.locate(resume.target) if resume else state.position
            state.returns += (Return(state.stop, state.last, onward, own, memory, state.trace),)
            for unit in () if resume else self.calls.link:
                if side.addresses.locate(state.values.get(unit, memory)) == onward:
                    state.values.pop(unit, None)  # a spent return address would only keep paths from joining
            state.values |= own
            state.memory, state.trace = memory, ()
            side.written |= effects.writes
        self.renew_epoch(ours, theirs)

    def _after(self, unit: Unit, kept: bool, call: Call, ours: State, theirs: State) -> tuple[Term, Term] | None:
        """What a unit that a callee may change holds in each program, or None if it holds what it did.

        A caller that reads it all the same knows more than the convention. If the callee is in the file,
        it must be followed to see what comes back. If not, that may depend on what the register held.
        """
        effects, width, name = call.effects, self.machine.widths[unit], f"{unit} after {_callee(call)}"
        if effects.kind == "contract" and unit in effects.results and self._is_frame_pointer(unit, ours, theirs):
            return None  # a claim counts what is restored among the results
        is_result = unit in effects.results and not (kept and unit in effects.unwritten)
        # What a contract leaves out is not undefined in the source, so it may not be passed on or returned.
        kept |= effects.kind == "contract" and unit in self.calls.usual.reads | self.calls.usual.results
        if is_result or not kept or effects.kind in ("helper", "trap"):
            value = self.pool.fresh("result" if is_result else "undefined", name, width)
            return value, value
        if effects.start is not None:
            self.suspects.add(effects.start)
            return self.pool.fresh("lost", name, width), self.pool.fresh("lost", name, width)
        if any(unit in controller.closer.read_units for controller in self.machine.controllers):
            return None
        before = self.source.unit(ours, unit, width), self.output.unit(theirs, unit, width)
        change = self.pool.fresh("result", f"the change to {name}", width)
        if before[0].is_variable("undefined"):
            return change, change
        return bitwise("xor", (before[0], change)), bitwise("xor", (before[1], change))

    def _is_frame_pointer(self, unit: Unit, ours: State, theirs: State) -> bool:
        value = ours.values.get(unit)
        if value is None or value is not theirs.values.get(unit) or unit not in units_of(self.machine.convention.saved):
            return False
        return self.memory.provenance.stack_offset(value) is not None

    def _at_call(self, ours: State, theirs: State, call: Call, other: Call, facts: Facts) -> Iterator[Obligation]:
        place = f"at the call of {_callee(call)}"
        yield Obligation(
            f"the target {place}", call.target, other.target, seen="target" if _callee(call) == "a pointer" else None
        )
        for unit in sorted(call.effects.reads - self.calls.stack - self.calls.link):
            yield self._unit(unit, place, ours, theirs)
        self._check_unusual_reads(call.effects, place, ours, theirs, facts)
        for unit in self.calls.stack:
            same_place = self._unit(unit, place, ours, theirs)
            # A tail call comes after the output has given its own slots back.
            yield (
                self._stack(unit, place, ours, theirs)
                if call.resume and same_place.source is not same_place.output
                else same_place
            )
        # A callee that was followed may have left its frame below the stack pointer.
        pointers = (state.values[unit] for state in (ours, theirs) for unit in self.calls.stack & state.values.keys())
        offsets = map(self.memory.provenance.stack_offset, pointers)
        floor = min((-inf if offset is None else offset for offset in offsets), default=-inf)
        yield from self._memories(ours, theirs, floor, place)

    def _check_unusual_reads(self, effects: Effects, place: str, ours: State, theirs: State, facts: Facts) -> None:
        """A difference in one refutes nothing, since the callee may only seem to read it."""
        for unit in sorted(effects.unusual_reads):
            obligation = self._unit(unit, place, ours, theirs)
            if effects.start is not None and not self._is_met(obligation, facts):
                self.suspects.add(effects.start)
                raise Mismatch(f"could not match {obligation.what}")

    def _at_exit(self, ours: State, theirs: State, leave: Exit, other: Exit) -> Iterator[Obligation]:
        goal, place = self.goal, "at the exit"
        hints = self.source.listing.exits.get(ours.last), self.output.listing.exits.get(theirs.last)
        results: list[Pair] = [] if goal.contract else live_out(self.machine, *hints)
        for name, own, twin in (
            *results,
            *preserved(self.machine, goal.source, goal.locks, [*self.arguments, *results]),
        ):
            if own != self.machine.convention.stack and not (goal.contract and self._is_scratch(own)):
                values = self.source.read(ours, own), self.output.read(theirs, twin)
                yield Obligation(f"`{name}` {place}", *values, seen=(own, twin))
        for unit in sorted(goal.contract.results - self.calls.stack) if goal.contract else ():
            yield self._unit(unit, place, ours, theirs)
        for unit in self.calls.stack:
            yield self._stack(unit, place, ours, theirs)
        yield Obligation("the return address", leave.target, other.target, seen="target")
        yield from self._memories(ours, theirs, 0, place)
        if goal.contract:
            self._check_unchanged(goal.contract, ours, theirs)

    def _is_scratch(self, register: Register) -> bool:
        contract = self.goal.contract
        scratch = contract.writes - contract.results - self.calls.control if contract else frozenset()
        return not scratch.isdisjoint(register.units)

    def _check_unchanged(self, contract: Contract, *states: State) -> None:
        """A saved register that comes back from memory is taken to come back as it was."""
        provenance = self.memory.provenance
        framed = units_of(self.machine.convention.saved) | self.calls.link | self.calls.stack
        for side, state, start in zip((self.source, self.output), states, self.start(), strict=True):
            claimed = side.written - contract.writes - self.calls.control | self.calls.stack
            for unit in sorted(claimed.intersection(self.machine.widths)):
                value, initial = state.values.get(unit), start.values[unit]
                restored = unit in framed or (value and value.op == "load" and self.memory.is_private(value.args[1]))
                if value is not initial and not (value and restored and provenance.of(value) >= LOADED):
                    raise Mismatch(f"could not show that it leaves `{unit}` unchanged")

    def _unit(self, unit: Unit, place: str, ours: State, theirs: State) -> Obligation:
        register = Register(unit, self.machine.widths[unit], (unit,))
        values = self.source.read(ours, register), self.output.read(theirs, register)
        return Obligation(f"`{unit}` {place}", *values, seen=(register, register))

    def _stack(self, unit: Unit, place: str, ours: State, theirs: State) -> Obligation:
        what, source, output, *_ = self._unit(unit, place, ours, theirs)
        assert source
        return Obligation(what, displace(source, self.source.shift), output)

    def _memories(self, ours: State, theirs: State, floor: float, place: str) -> Iterator[Obligation]:
        """The stack below the offset `floor` is dead."""

        def is_dead(address: Term) -> bool:
            return (offset := self.memory.provenance.stack_offset(address)) is not None and offset < floor

        source, output = (self.memory.without(state.memory, is_dead) for state in (ours, theirs))
        if source is not output:
            for obligation in of_memory(self.memory, source, output):
                yield obligation._replace(what=f"{obligation.what} {place.replace('{', '{{').replace('}', '}}')}")


def _callee(call: Call) -> str:
    return f"`{call.target.data.name}`" if call.target.is_variable("symbol") else "a pointer"


def _action(stop: object) -> str:
    if isinstance(stop, Call):
        return f"calls {_callee(stop)}"
    return "returns" if isinstance(stop, Exit) else "goes astray"
