"""The two programs at the edges of a routine: how they start, and what must agree at calls and exits."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, islice

from isa.diagnostics import Diagnostic, Span
from isa.machine import Machine, units_of
from isa.values import Register, Unit
from ppca.check.contract import Contract
from ppca.check.interface import Entry, Pair, live_in, live_out, preserved
from ppca.check.proof.issue import Side
from ppca.check.proof.obligations import (
    Obligation,
    breach,
    describe,
    evidently_met,
    inputs_of,
    of_accesses,
    of_memory,
)
from ppca.check.proof.state import Call, Exit, State, Undecided, is_slot
from ppca.check.proof.walker import Budget
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import displace
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.origins import LOADED
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term
from ppca.check.verdict import Verdict, failed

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
    """The programs were not shown to agree. `refutation` holds only if no join came before it."""

    def __init__(self, why: str, refutation: Verdict | None = None) -> None:
        super().__init__(why)
        self.refutation = refutation


class Boundary:
    def __init__(self, goal: Goal, source: Side, output: Side, oracle: Oracle, budget: Budget) -> None:
        self.budget = budget
        self.goal, self.source, self.output, self.oracle = goal, source, output, oracle
        self.machine, self.memory, self.pool = source.machine, source.memory, source.pool
        self.calls = source.routine.calls
        self.arguments = [] if goal.contract else live_in(self.machine, goal.source, goal.output)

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
            for unit, _, width in self.source.layout(own):
                label = name if own.virtual and len(own.units) == 1 else unit.lstrip("%")
                ours.values[unit] = self.pool.named("input", label, width)
            self.output.write(theirs, other, self.source.read(ours, own))
        if convention.stack:
            self.source.write(ours, convention.stack, displace(stack, -self.source.shift))
            self.output.write(theirs, convention.stack, stack)
        return ours, theirs

    def meet(self, ours: State, theirs: State, facts: Facts) -> None:
        """Compare two states that have stopped at a call or an exit."""
        a, b = ours.stop, theirs.stop
        if isinstance(a, Call) and isinstance(b, Call) and a.effects == b.effects:
            obligations = self._at_call(ours, theirs, a, b)
        elif isinstance(a, Exit) and isinstance(b, Exit):
            obligations = self._at_exit(ours, theirs, a, b)
        else:
            what = f"the source {_action(a)} where the output {_action(b)}"
            obligations = iter([Obligation(what, None, self.pool.true)])
        touches = of_accesses(facts, ours.accesses, theirs.accesses)
        self.discharge(chain(obligations, touches), ours, theirs, facts)

    def discharge(self, obligations: Iterable[Obligation], ours: State, theirs: State, facts: Facts) -> None:
        """One that is unmet but has no witness may hide another that has."""
        unmet = (each for each in obligations if not self._is_met(each, facts))
        answers = ((each, breach(each, facts, list(ours.accesses), self.oracle)) for each in unmet)
        doubts = []
        for obligation, answer in islice((pair for pair in answers if pair[1] != "impossible"), MOST_DOUBTS):
            what = obligation.what.replace(" at {}", "")
            doubts.append(f"could not match {what}" if obligation.source else f"could not rule out that {what}")
            if isinstance(answer, Sample) and (sample := self._witness(obligation, answer, ours, theirs, facts)):
                raise Mismatch(doubts[-1], self._refutation(obligation, sample, ours, theirs))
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
        callee, effects, widths = _callee(call), call.effects, self.machine.widths
        if effects is self.calls.usual or effects.label in self.calls.contracts:
            for unit in effects.reads - self.calls.stack:
                if unit in ours.values:
                    self.source.note_escape(ours.values[unit])
        elif effects.results & self.calls.link and any(map(is_slot, ours.values)):
            raise Undecided(f"{callee} returns from a routine that was followed")
        ours.memory = theirs.memory = self.pool.fresh("result", f"memory after {callee}", 0)
        for unit in sorted(effects.writes | self.calls.control):
            is_result = unit in effects.results
            value = self.pool.fresh("result" if is_result else "undefined", f"{unit} after {callee}", widths[unit])
            ours.values[unit] = theirs.values[unit] = value
        self.source.written |= effects.writes
        self.output.written |= effects.writes

    def _at_call(self, ours: State, theirs: State, call: Call, other: Call) -> Iterator[Obligation]:
        place = f"at the call of {_callee(call)}"
        yield Obligation(f"the target {place}", call.target, other.target)
        for unit in sorted(call.effects.reads - self.calls.stack - self.calls.link):
            yield self._unit(unit, place, ours, theirs)
        for unit in self.calls.stack:
            same_place = self._unit(unit, place, ours, theirs)
            # A tail call comes after the output has given its own slots back.
            yield (
                self._stack(unit, place, ours, theirs)
                if call.resume and same_place[1] is not same_place[2]
                else same_place
            )
        yield from self._memories(ours.memory, theirs.memory, place)

    def _at_exit(self, ours: State, theirs: State, leave: Exit, other: Exit) -> Iterator[Obligation]:
        goal, place, provenance = self.goal, "at the exit", self.memory.provenance
        hints = self.source.listing.exits.get(ours.last), self.output.listing.exits.get(theirs.last)
        results: list[Pair] = [] if goal.contract else live_out(self.machine, *hints)
        for name, own, twin in (
            *results,
            *preserved(self.machine, goal.source, goal.locks, [*self.arguments, *results]),
        ):
            if own != self.machine.convention.stack and not (goal.contract and self._is_scratch(own)):
                yield Obligation(f"`{name}` {place}", self.source.read(ours, own), self.output.read(theirs, twin))
        for unit in sorted(goal.contract.results - self.calls.stack) if goal.contract else ():
            yield self._unit(unit, place, ours, theirs)
        for unit in self.calls.stack:
            yield self._stack(unit, place, ours, theirs)
        yield Obligation("the return address", leave.target, other.target)

        def in_frame(address: Term) -> bool:
            return (provenance.stack_offset(address) or 0) < 0

        source, output = (self.memory.without(state.memory, in_frame) for state in (ours, theirs))
        yield from self._memories(source, output, place)
        if goal.contract:
            self._check_unchanged(goal.contract, ours, theirs)

    def _is_scratch(self, register: Register) -> bool:
        contract = self.goal.contract
        scratch = contract.writes - contract.results - self.calls.control if contract else frozenset()
        return not scratch.isdisjoint(register.units)

    def _check_unchanged(self, contract: Contract, *states: State) -> None:
        """A saved register that comes back from memory is taken to come back as it was."""
        provenance = self.memory.provenance
        for side, state, start in zip((self.source, self.output), states, self.start(), strict=True):
            claimed = side.written - contract.writes - self.calls.control | self.calls.stack
            for unit in sorted(claimed.intersection(self.machine.widths)):
                value, initial = state.values.get(unit), start.values[unit]
                if value is not initial and not (value and provenance.of(value) >= LOADED):
                    raise Mismatch(f"could not show that it leaves `{unit}` unchanged")

    def _unit(self, unit: Unit, place: str, ours: State, theirs: State) -> Obligation:
        width = self.machine.widths[unit]
        return Obligation(
            f"`{unit}` {place}", self.source.unit(ours, unit, width), self.output.unit(theirs, unit, width)
        )

    def _stack(self, unit: Unit, place: str, ours: State, theirs: State) -> Obligation:
        what, source, output, _ = self._unit(unit, place, ours, theirs)
        assert source
        return Obligation(what, displace(source, self.source.shift), output)

    def _memories(self, source: Term, output: Term, place: str) -> Iterator[Obligation]:
        if source is not output:
            for obligation in of_memory(self.memory, source, output):
                yield obligation._replace(what=f"{obligation.what} {place.replace('{', '{{').replace('}', '}}')}")

    def _witness(
        self, obligation: Obligation, found: Sample, ours: State, theirs: State, facts: Facts
    ) -> Sample | None:
        """The sample, if the difference is more than one of layout or of what is left undefined."""
        sample, compared = found.afresh(), [term for term in obligation[1:3] if isinstance(term, Term)]
        if obligation.source:
            sample[obligation.source]
            if any(term.is_variable("undefined") for term in sample.values):
                return None
        if len({sample[term] for term in compared}) < len(compared) or not (
            obligation.source or sample[obligation.output]
        ):
            return None
        if not all(sample[condition] for condition in facts.conditions):
            return None
        if not sample.meaningful or any(map(self._is_arbitrary, sample.values)):
            return None
        inlined = any(
            isinstance(stop, Call) and side.addresses.locate(stop.target) is not None
            for side, stop in ((self.source, ours.stop), (self.output, theirs.stop))
        ) and getattr(ours.stop, "target", None) is not getattr(theirs.stop, "target", None)
        frames_differ = isinstance(ours.stop, Call) and any(
            ours.values[unit] is not theirs.values[unit] for unit in self.calls.stack
        )
        return None if inlined or frames_differ else sample

    def _is_arbitrary(self, term: Term) -> bool:
        """Whether it is a value that was dropped as dead, or an address that one program alone has."""
        ours, theirs = self.source.addresses, self.output.addresses
        if term in ours.code or term in theirs.code:
            return not all(term.data.name in side.listing.labels for side in (ours, theirs))
        return term.is_variable("lost") or term.is_variable("parameter")

    def _refutation(self, obligation: Obligation, sample: Sample, ours: State, theirs: State) -> Verdict:
        message = f"in `{self.goal.source.name}`, {describe(obligation, sample)}"
        note = (_line(self.source, ours), "the source is here")
        return failed(Diagnostic(message, _line(self.output, theirs), (note,)), inputs_of(sample))


def _line(side: Side, state: State) -> Span | None:
    packet = side.listing.packets.get(state.last)
    return packet.at if packet else None


def _callee(call: Call) -> str:
    return f"`{call.target.data.name}`" if call.target.is_variable("symbol") else "a pointer"


def _action(stop: object) -> str:
    if isinstance(stop, Call):
        return f"calls {_callee(stop)}"
    return "returns" if isinstance(stop, Exit) else "goes astray"
