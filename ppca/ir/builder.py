"""Write new code into a routine: the selector's operations, on variables that the routine does not have yet."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import reduce
from itertools import count, product

from isa.diagnostics import Span
from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import agree
from isa.select.covering import Code, Coverer, Inexpressible, Meaning
from isa.select.matching import assign
from isa.semantics import Apply, Effect, Expr, Jump, Read, Symbolic, apply, both, inputs, negate, substitute, walk
from isa.values import Immediate, Register, Units
from ppca.ir.routine import Bundle, Routine


def address(label: str, machine: Machine) -> Expr:
    return Symbolic(Immediate.address_of(label), machine.word)


class Builder:
    """Each method adds to the code or raises `Inexpressible`. Flags among `live` are left alone."""

    def __init__(self, routine: Routine, machine: Machine, live: Units, at: Span | None = None) -> None:
        self.machine, self.at = machine, at
        self.dead = machine.flags - live
        self._code: Code = []
        used = {unit for register in routine.registers for unit in register.units}
        self._names = (f"+{n}" for n in count() if used.isdisjoint((f"%+{n}", f"%+{n}.lo", f"%+{n}.hi")))

    def take(self) -> tuple[Bundle, ...]:
        """The code since the last time, one operation to a packet."""
        code, self._code = self._code, []
        return tuple((replace(op, at=self.at),) for op in code)

    @contextmanager
    def sparing(self, live: Units) -> Iterator[None]:
        """For code at a place where more flags are live."""
        dead, self.dead = self.dead, self.dead - live
        try:
            yield
        finally:
            self.dead = dead

    def variable(self, name: str, kind: str) -> Register:
        return self.machine.variable(name, kind, next(self._names))

    def append(self, op: Op) -> None:
        self._add([op])

    def assign(self, target: Register, value: Expr) -> None:
        self._add(self.coverer().assign(target, value), value)

    def hold(self, value: Expr, name: str = "count") -> Register:
        """A new variable with this value, of the class in which it takes the fewest operations."""
        variables = [self.variable(name, kind) for kind in self.machine.kinds(value.width)]
        ways = [(variable, self.coverer().assign(variable, value)) for variable in variables]
        variable, code = min(ways, key=lambda way: (way[1] is None, len(way[1] or ())))
        self._add(code, value)
        return variable

    def perform(self, meaning: Meaning, *operands: Expr) -> None:
        """One operation with the effects `meaning(*operands)`, after those that prepare its operands."""
        self._add(self.coverer().cover(meaning, operands), *operands)

    def store(self, store: Effect) -> None:
        self._add(self.coverer().perform([store]), *inputs(store))

    def jump(self, label: str) -> None:
        self.perform(lambda: [Jump(address(label, self.machine))])

    def branch(self, condition: Expr, label: str) -> None:
        self.when(condition, Jump(address(label, self.machine)))

    def branch_on_any(self, conditions: Sequence[Expr], label: str) -> None:
        """One jump, on a machine that has registers for truth values and logic on them."""
        guards = []
        for condition in conditions:
            self.branch(condition, label)
            guards.append(negate(self._code.pop().effects[0].guard))
        guard = negate(reduce(self.conjunction, guards))
        self.perform(lambda: [Jump(address(label, self.machine), guard)])

    def when(self, condition: Expr, effect: Effect) -> None:
        """An effect of one operation, made only if `condition` holds."""
        self._add(self.coverer().when(condition, effect), condition)

    def conjunction(self, first: Expr, second: Expr) -> Expr:
        """A guard that holds where two do, each of which tests one register. It takes one logical operation."""
        match [[node for node in walk(guard) if isinstance(node, Read)] for guard in (first, second)]:
            case [[a], [b]] if a.register.kind and a.register.kind == b.register.kind:
                truth = Read(self.variable("test", a.register.kind))
            case _:
                raise Inexpressible
        guard = substitute(first, {a: truth})
        sides = ((each, apply("not", (each,), each.width)) for each in (a, b))
        for operator, pair, sensed in product(("and", "or"), product(*sides), (guard, negate(guard))):
            value = Apply(operator, pair, truth.width)
            fitting = agree(substitute(sensed, {truth: value}), both(first, second))
            if fitting and (op := assign(self.machine, truth.register, value, self.dead)):
                self._add([op])
                return sensed
        raise Inexpressible

    def coverer(self) -> Coverer:
        return Coverer(self.machine, self.variable, self.dead)

    def _add(self, code: Code | None, *trees: Expr) -> None:
        if code is None or not all(self.dead.issuperset(op.form.disturbs) for op in code):
            raise Inexpressible(*trees)
        self._code += code
