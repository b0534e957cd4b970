"""Change a trial's inputs so that a branch goes the way that no run has taken.

The branch's condition is traced back along one run to the arguments and the loads that it came from. Addresses are
taken as they were, which keeps the trace short. One input at a time is then solved for, with the rest as they are.
Where no input decides it, as when a callee has returned a constant, one of the branches before it is turned.
This is only a guess at a good trial: the earlier branches may no longer go as they did.
"""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from isa.forms import Op
from isa.semantics import TRUE, Apply, Const, Expr, Load, Read, Store, Write
from isa.values import Register, Unit
from ppca.check.simulation.observing import Observation, Trial
from ppca.check.simulation.subject import Subject
from ppca.check.symbolic.algebra import concat, equal, extract, invert, operate, select
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.oracle import Answer, Oracle
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term, subterms
from sim.memory import patch
from sim.microcode import LINE_BYTES

MOST_ATTEMPTS = 16  # at one branch
LOOK_BACK = 12  # branches
CHOICES = 3  # of the input to solve for
LONGEST_TRACE = 80  # values that a condition is computed from
STEPS_PER_TRIAL = 200  # on terms
ROOM = 1 << 12  # bytes from a pointer to the end that it is compared with


class _Branch(NamedTuple):
    op: Op
    onward: list[int]  # the packets that may follow


class _Place(NamedTuple):
    address: int
    size: int


class _Untraceable(Exception):
    pass


class Steering:
    def __init__(self, source: Subject) -> None:
        self.source, self.packets = source, source.executable.packets
        self._attempts: Counter[int] = Counter()
        self.turns = 0  # tried so far
        self._examples: dict[Term, Answer] = {}

    def trials(
        self, trial: Trial, run: Observation, arguments: Sequence[Register], reached: NDArray[np.bool_]
    ) -> Iterator[Trial]:
        """One for each branch of the run that leads to a packet which is not `reached`."""
        trace, path = _Trace(self, trial, run, arguments), run.path
        steps = np.flatnonzero(self._is_branch[path])
        numbers, firsts = np.unique(path[steps], return_index=True)
        for first, number in sorted(zip(firsts.tolist(), numbers.tolist(), strict=True)):
            attempt = self._attempts[number]
            if attempt < MOST_ATTEMPTS and not all(reached[each.onward].all() for each in self._branches[number]):
                self._attempts[number] += 1
                earlier = steps[max(0, first - LOOK_BACK) : first + 1].tolist()[::-1]
                turns = (
                    trace.turned(s, b.op, attempt, s != earlier[0]) for s in earlier for b in self._branches[path[s]]
                )
                yield from islice(filter(None, turns), 1)

    @cached_property
    def _is_branch(self) -> NDArray[np.bool_]:
        return np.isin(np.arange(len(self.packets)), list(self._branches))

    @cached_property
    def oracle(self) -> Oracle:
        return Oracle(Memory(self.source.machine))

    @property
    def work(self) -> float:
        """In trials of a small routine."""
        return self.turns + self.oracle.memory.pool.steps / STEPS_PER_TRIAL

    def example(self, condition: Term) -> Answer:
        """Runs that differ elsewhere ask the same of a branch."""
        if condition not in self._examples:
            self.oracle.unanswered = 0
            self._examples[condition] = self.oracle.example(Facts(self.oracle.memory).assuming(condition), [])
        return self._examples[condition]

    @cached_property
    def writers(self) -> Mapping[Unit, NDArray[np.bool_]]:
        """For each unit, which packets write it."""
        found: dict[Unit, NDArray[np.bool_]] = defaultdict(np.zeros(len(self.packets), np.bool_).copy)
        for number, packet in enumerate(self.packets):
            for unit in (unit for op in packet.ops for unit in op.written_units):
                found[unit][number] = True
        return found

    @cached_property
    def _branches(self) -> dict[int, list[_Branch]]:
        numbers = {packet.address: number for number, packet in enumerate(self.packets)}
        flow, packets = self.source.flow, self.packets
        by_position = {packet.position: number for number, packet in enumerate(packets)}
        found: dict[int, list[_Branch]] = {}
        for number, packet in enumerate(self.packets):
            passed = min(number + packet.slots + 1, len(self.packets) - 1)
            for op, jump in ((op, op.jump) for op in packet.ops if op.jump):
                if jump.guard != TRUE:
                    taken = numbers.get(jump.target.value, number) if isinstance(jump.target, Const) else number
                    found.setdefault(number, []).append(_Branch(op, [taken, passed]))
                elif (
                    step := flow.steps.get(packets[min(number + packet.slots, len(packets) - 1)].position)
                ) and step.computed:
                    found[number] = [_Branch(op, [by_position[at] for at in step.onward if at in by_position])]
        return found


class _Trace:
    """The values of one run, as terms in its inputs."""

    def __init__(self, steering: Steering, trial: Trial, run: Observation, arguments: Sequence[Register]) -> None:
        self.steering, self.source, self.trial, self.run = steering, steering.source, trial, run
        self.machine, self.oracle, self.pool = self.source.machine, steering.oracle, steering.oracle.memory.pool
        self.arguments = {register.units: number for number, register in enumerate(arguments)}
        self.inputs: dict[Term, tuple[int | _Place, int]] = {}  # an argument's number or a place, with its value
        self._units: dict[tuple[int, Unit], Term] = {}
        self._writes: dict[Unit, list[int]] = {}
        self._allowance = 0
        self._look_up: tuple[Expr, _Place, int, Op] | None = None  # the latest load of constant data, with its step

    def turned(self, step: int, branch: Op, attempt: int, keep_patches: bool) -> Trial | None:
        """A trial on which the branch should go the other way. To `keep_patches` is not to undo an earlier turn."""
        self._allowance, self.steering.turns = LONGEST_TRACE, self.steering.turns + 1
        try:
            condition = self._condition(branch, step, attempt)
        except (_Untraceable, RecursionError):  # a few dozen operations on lanes are that deep
            return None
        inputs = sorted((term for term in subterms(condition) if term in self.inputs), key=lambda term: -term.serial)
        if Sample(self.oracle.memory, lambda term: self.inputs[term][1], lambda *_: 0)[condition]:
            condition = invert(condition)
        loose = [term for term in inputs if not (keep_patches and self._is_patched(self.inputs[term][0]))]
        narrow = [term for term in loose if term.width < self.machine.word]
        choices = [narrow] * (len(narrow) > 1) + [[term] for term in loose]
        first = attempt % len(choices) if choices else 0
        for free in (choices[first:] + choices[:first])[:CHOICES]:
            if values := self._solve(condition, free, inputs):
                return self._with(values)
        return None

    def _condition(self, branch: Op, step: int, attempt: int) -> Term:
        """Of a jump through a table: that it takes another entry, a different one at each attempt."""
        assert branch.jump
        if branch.jump.guard != TRUE:
            return self._term(branch.jump.guard, step, branch)
        self._term(branch.jump.target, step, branch)
        if self._look_up is None:
            raise _Untraceable
        address, place, at, load = self._look_up
        entries = (attempt // 2 + 1) * (-1) ** attempt
        return equal(
            self._term(address, at, load), self.pool.const(place.address + entries * place.size, address.width)
        )

    def _is_patched(self, place: int | _Place) -> bool:
        rows = self.trial.patches[:, :2].tolist()
        return isinstance(place, _Place) and patch(self.machine, *place, 0)[:2] in rows

    def _solve(self, condition: Term, free: list[Term], inputs: list[Term]) -> dict[Term, int] | None:
        memory = self.oracle.memory
        fixed = {term: self.pool.const(self.inputs[term][1], term.width) for term in inputs if term not in free}
        condition = memory.substitution(fixed)(condition)
        if condition.op == "const":
            return None
        if free[0].width == self.machine.word:  # it may be a pointer, which a solver's value would spoil
            for value in (*(each.data + ROOM for each in fixed.values()), self.source.map.heap[0]):
                if memory.substitution({free[0]: self.pool.const(value, free[0].width)})(condition) is self.pool.true:
                    return {free[0]: value}
        sample = self.steering.example(condition)
        return {term: sample[term] for term in free} if isinstance(sample, Sample) else None

    def _with(self, values: dict[Term, int]) -> Trial:
        arguments, rows = list(self.trial.arguments), self.trial.patches.tolist()
        for term, value in values.items():
            place = self.inputs[term][0]
            if isinstance(place, _Place):
                rows.append(patch(self.machine, *place, value))
            else:
                arguments[place] = value % (1 << term.width)
        return replace(self.trial, arguments=tuple(arguments), patches=np.array(rows, np.uint64).reshape(-1, 3))

    def _input(self, place: int | _Place, value: int, width: int) -> Term:
        term = self.pool.named("input", f"{place}", width)
        self.inputs[term] = place, value
        return term

    def _term(self, node: Expr, step: int, op: Op) -> Term:
        match node:
            case Const(value, width):
                return self.pool.const(value, width)
            case Read(register, new):
                return self._read(register, step + new)
            case Load(address, width):
                return self._load(address, width, step, op)
            case Apply(name, args, width) if args:
                return operate(name, tuple(self._term(arg, step, op) for arg in args), width)
        raise _Untraceable

    def _read(self, register: Register, step: int) -> Term:
        pieces = [self._unit(unit, width, step) for unit, _, width in self.machine.parts(register)]
        return concat(pieces) if pieces else self.pool.const(0, register.width)

    def _unit(self, unit: Unit, width: int, before: int) -> Term:
        if unit not in self._writes:
            self._writes[unit] = np.flatnonzero(self.steering.writers[unit][self.run.path]).tolist()
        if not (count := bisect_left(self._writes[unit], before)):
            if (number := self.arguments.get((unit,))) is None:
                return self.pool.const(0, width)
            return self._input(number, self.trial.arguments[number], width)
        step = self._writes[unit][count - 1]
        if (step, unit) not in self._units:
            self._spend()
            self._units[step, unit] = self.pool.const(0, width)
            try:
                self._units[step, unit] = self._written(unit, width, step)
            except (_Untraceable, RecursionError):
                del self._units[step, unit]
                raise
        return self._units[step, unit]

    def _spend(self) -> None:
        if not self._allowance:
            raise _Untraceable
        self._allowance -= 1

    def _written(self, unit: Unit, width: int, step: int) -> Term:
        result = None
        for op in self.steering.packets[self.run.path[step]].ops:
            for effect in op.effects if unit in op.written_units else ():
                if isinstance(effect, Write) and isinstance(effect.target, Read):
                    for low in (low for own, low, _ in self.machine.parts(effect.target.register) if own == unit):
                        guard = self._term(effect.guard, step, op)
                        if guard is not self.pool.false:
                            value = extract(self._term(effect.value, step, op), low, width)
                            always = guard is self.pool.true
                            result = value if always else select(guard, value, result or self._unit(unit, width, step))
        return result or self._unit(unit, width, step)

    def _load(self, address: Expr, width: int, step: int, op: Op) -> Term:
        executable, (steps, instances, addresses) = self.source.executable, self.run.accesses.T
        rows = range(*steps.searchsorted([step, step + 1]))
        made = (
            r for r in rows if executable.operation(int(instances[r])) is op and not executable.stores[instances[r]]
        )
        if (row := next(made, None)) is None:
            return self.pool.const(0, width)
        place, epoch = _Place(int(addresses[row]), width // 8), bisect_left(self.run.renewals, row + 1)
        in_stack = place.address in self.source.map.stack
        first = self.run.renewals[epoch - 1] if epoch and not in_stack else 0
        starts, earlier = addresses[first:row], instances[first:row]
        meeting = (starts < place.address + place.size) & (place.address < starts + executable.sizes[earlier])
        if len(stores := np.flatnonzero(meeting & executable.stores[earlier])):
            return self._stored(first + int(stores[-1]), place)
        if self.source.is_constant(place.address):
            self._look_up = address, place, step, op
            return self.pool.const(int.from_bytes(self.source.flat.read(*place), self.machine.endian), width)
        line = self.run.memories[epoch].get(place.address & -LINE_BYTES) if epoch < len(self.run.memories) else None
        if line is None:
            return self.pool.const(0, width)
        content = line.original[place.address % LINE_BYTES :][: place.size]
        return self._input(place, int.from_bytes(content, self.machine.endian), width)

    def _stored(self, row: int, place: _Place) -> Term:
        step, instance, address = self.run.accesses[row].tolist()
        op = self.source.executable.operation(instance)
        store = next(effect for effect in op.effects if isinstance(effect, Store))
        low, width = 8 * (place.address - address), 8 * place.size
        if low < 0 or low + width > store.value.width:
            raise _Untraceable
        try:
            self._spend()
            value = self._term(store.value, step, op)
        except _Untraceable:
            value = self.pool.const(int(self.run.stored[row]), store.value.width)
        return extract(value, low if self.machine.endian == "little" else value.width - low - width, width)
