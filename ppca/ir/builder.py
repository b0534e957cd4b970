"""Write straight-line code for a stated meaning, with as many operations and new variables as it takes.

An operand that no instruction accepts as it is goes into a variable first, of whichever class works.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import count, product

from isa.diagnostics import Span
from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import agree, flag_conditions, split_test, through
from isa.select.matching import plainest, select
from isa.semantics import (
    FALSE,
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Jump,
    Read,
    Symbolic,
    Write,
    apply,
    both,
    const,
    equal,
    negate,
    plus,
    substitute,
    walk,
)
from isa.values import Immediate, Register, Units
from ppca.ir.routine import Bundle, Routine

Meaning = Callable[..., Sequence[Effect]]  # of its operands
Code = list[Op]


class Inexpressible(Exception):
    """The machine has no instructions for what was asked, or none that spare the live flags."""


def address(label: str, machine: Machine) -> Expr:
    return Symbolic(Immediate.address_of(label), machine.word)


class Emitter:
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

    def variable(self, name: str, kind: str) -> Register:
        return self.machine.variable(name, kind, next(self._names))

    def assign(self, target: Register, value: Expr) -> None:
        self.add(self._assignment(target, value) or self._by_way_of_another_class(target, value))

    def hold(self, value: Expr, name: str = "count") -> Register:
        """A new variable with this value."""
        variables = [self.variable(name, kind) for kind in self._kinds(value.width)]
        ways = ((variable, self._assignment(variable, value)) for variable in variables)
        variable, code = next((way for way in ways if way[1]), (variables[0], None))
        self.add(code)
        return variable

    def perform(self, meaning: Meaning, *operands: Expr) -> None:
        """One operation with the effects `meaning(*operands)`, after those that prepare its operands."""
        self.add(self._cover(meaning, operands))

    def jump(self, label: str) -> None:
        self.perform(lambda: [Jump(address(label, self.machine))])

    def branch(self, test: Expr, label: str) -> None:
        """Jump if `test` holds. `isa.select.conditions` says what a test is."""
        self.when(test, Jump(address(label, self.machine)))

    def when(self, test: Expr, effect: Effect) -> None:
        """An effect of one operation, made only if `test` holds."""
        if test == TRUE:
            self.perform(lambda: [effect])
        elif test != FALSE:
            ways = (way for reading in _readings(test) for way in self._guarded(reading, effect))
            self.add(min(filter(None, ways), key=len, default=None))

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
            if fitting and (op := self._select(Write(truth, value))):
                self.add([op])
                return sensed
        raise Inexpressible

    def add(self, code: Code | None) -> None:
        if code is None or not all(self.dead.issuperset(op.form.disturbs) for op in code):
            raise Inexpressible
        self._code += code

    def _kinds(self, width: int) -> list[str]:
        return [name for name, each in self.machine.classes.items() if each.width == width]

    def _select(self, *effects: Effect) -> Op | None:
        return plainest(select(self.machine, effects, self.dead))

    def _cover(
        self, meaning: Meaning, operands: Sequence[Expr], accepts: Callable[[Op], bool] = lambda _: True
    ) -> Code | None:
        homes = product(*([None, *self._kinds(operand.width)] for operand in operands))
        for kinds in sorted(homes, key=lambda kinds: sum(map(bool, kinds))):
            held = [self.variable("count", kind) if kind else None for kind in kinds]
            pairs = list(zip(held, operands, strict=True))
            effects = meaning(*(Read(variable) if variable else operand for variable, operand in pairs))
            if op := plainest(filter(accepts, select(self.machine, effects, self.dead))):
                parts = [self._assignment(variable, operand) for variable, operand in pairs if variable]
                if all(parts):
                    return [*(each for part in parts for each in part or ()), op]
        return None

    def _assignment(self, target: Register, value: Expr) -> Code | None:
        if not isinstance(value, Apply):
            return self._cover(lambda: [Write(Read(target), value)], ())
        parts = list(_operands(value, value.width))
        return self._cover(lambda *args: [Write(Read(target), _with_operands(value, iter(args), value.width))], parts)

    def _by_way_of_another_class(self, target: Register, value: Expr) -> Code | None:
        return self._cover(lambda held: [Write(Read(target), held)], [value])

    def _guarded(self, test: Expr, effect: Effect) -> Iterator[Code | None]:
        comparison, holds = split_test(test)
        assert isinstance(comparison, Apply)

        def compared(left: Expr, right: Expr) -> Expr:
            return Apply(comparison.op, (left, right), 1)

        def sensed(condition: Expr) -> Expr:
            return condition if holds else negate(condition)

        yield self._cover(lambda *sides: [replace(effect, guard=sensed(compared(*sides)))], comparison.args)
        if self.machine.flags:
            yield self._through_flags(lambda *sides: sensed(compared(*sides)), comparison.args, effect)
            return
        for kind, extension in product(self.machine.classes, ("sext", "zext")):
            truth = Read(self.variable("test", kind))
            low_bit = apply("slice", (truth, const(0, self.machine.word)), 1)
            guards = (low_bit, negate(equal(truth, const(0, truth.width))))
            users = (self._select(replace(effect, guard=sensed(guard))) for guard in guards)
            if user := next(filter(None, users), None):
                setting = self._truth(truth, extension, compared, comparison.args)
                yield setting and [*setting, user]

    def _truth(self, truth: Read, extension: str, compared: Callable[..., Expr], sides: Sequence[Expr]) -> Code | None:
        return self._cover(lambda *s: [Write(truth, Apply(extension, (compared(*s),), truth.width))], sides)

    def _through_flags(self, test: Callable[..., Expr], sides: Sequence[Expr], effect: Effect) -> Code | None:
        """Subtract for the flags' sake, and use the condition that then means `test`."""
        machine, conditions = self.machine, flag_conditions(self.machine)
        discards = [register for register in machine.visible.values() if not register.units]
        result = Read(discards[-1] if discards else self.variable("test", self._kinds(machine.word)[0]))
        tried: list[Expr] = []

        def subtraction(*operands: Expr) -> list[Effect]:
            tried.append(test(*operands))
            return [Write(result, Apply("sub", operands, machine.word))]

        def condition(compare: Op) -> Expr | None:
            return next((each for each in conditions if agree(through(each, compare), tried[-1])), None)

        code = self._cover(subtraction, sides, lambda op: condition(op) is not None)
        guard = code and condition(code[-1])
        user = self._select(replace(effect, guard=guard)) if guard else None
        return [*code, user] if code and user else None


def _operands(tree: Apply, width: int) -> Iterator[Expr]:
    """A part that is wider than the result, as the product under a high half, belongs to the operation."""
    for arg in tree.args:
        yield from _operands(arg, width) if isinstance(arg, Apply) and arg.width > width else [arg]


def _with_operands(tree: Apply, operands: Iterator[Expr], width: int) -> Expr:
    args = (
        _with_operands(arg, operands, width) if isinstance(arg, Apply) and arg.width > width else next(operands)
        for arg in tree.args
    )
    return Apply(tree.op, tuple(args), tree.width)


def _readings(test: Expr) -> Iterator[Expr]:
    """`a < 5` is also `not 4 < a`, and a machine may have only one of them with an immediate."""
    yield test
    comparison, holds = split_test(test)
    match comparison:
        case Apply("ult" | "slt" as relation, (left, Const() as right)):
            turned = Apply(relation, (plus(right, -1), left), 1)
        case Apply("ult" | "slt" as relation, (Const() as left, right)):
            turned = Apply(relation, (right, plus(left, 1)), 1)
        case _:
            return
    if agree(negate(turned), comparison):  # not at the end of the range
        yield negate(turned) if holds else turned
