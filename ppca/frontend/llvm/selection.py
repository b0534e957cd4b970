"""The coverer's code for the steps of a function.

A program repeats a few shapes on ever new variables, so each is covered once, on stand-ins. Beyond the coverer's own
ways, a sum may be made in place, and an access may be one that steps a copy of its pointer.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.covering import Code, Coverer
from isa.select.expansions import SHIFTS
from isa.select.matching import select
from isa.semantics import (
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Jump,
    Load,
    Read,
    Store,
    Symbolic,
    Write,
    const,
    inputs,
    map_inputs,
    plus,
    transform,
    walk,
)
from isa.values import Immediate, Register, Value
from ppca.analysis.pointers import readdressed
from ppca.frontend.llvm.ssa import replaced, variables_in
from ppca.frontend.llvm.syntax import WORD

Effects = tuple[Effect, ...]
Kinds = Mapping[Register, str]


class Shape(NamedTuple):
    effects: Effects
    variables: dict[Register, Register]  # by stand-in
    symbols: dict[str, str]


class Selector:
    def __init__(self, machine: Machine) -> None:
        self.machine = machine.roomiest_first
        self.kind = self.machine.kinds(WORD)[0]
        pairs = (each.name for each in machine.classes.values() if each.halves == self.kind)
        self.pair_kind = next(pairs, "")
        # C has no sticky bits, so it may saturate with an instruction that sets one.
        self._dead = machine.flags | machine.sticky
        self._covered = cache(self._cover)
        self._single = cache(self._one_operation)

    def code(self, effects: Sequence[Effect], kinds: Kinds, variable: Callable[[str], Register]) -> Code | None:
        """`variable` makes a new one of a class. Those that `kinds` lists come back in that class."""
        shape = self._shape(effects, kinds)
        if (code := self._covered(shape.effects)) is None:
            return None
        actual = {stand_in: each._replace(kind=stand_in.kind) for stand_in, each in shape.variables.items()}
        for pair in [each for each in actual if len(each.units) == 2]:
            actual |= zip(self.machine.halves(pair), self.machine.halves(actual[pair]), strict=True)

        def bound(arg: Value) -> Value:
            if isinstance(arg, Immediate):
                symbols = tuple((shape.symbols.get(name, name), times) for name, times in arg.symbols)
                return Immediate(arg.constant, symbols)
            if arg.virtual and arg not in actual:
                actual[arg] = variable(arg.kind)
            return actual.get(arg, arg)

        return [op.with_args(map(bound, op.args)) for op in code]

    def cost(self, effect: Effect, kinds: Kinds) -> float:
        """In operations. A copy within a class is seldom left after coalescing."""
        code = self._covered(self._shape([effect], kinds).effects)
        return float("inf") if code is None else sum(0.1 if self.is_copy(op) else 1 for op in code)

    def is_single(self, effects: Sequence[Effect], kinds: Kinds) -> bool:
        """Does one instruction do it, as it stands or in place? That is far quicker to tell than a cost."""
        return self._single(self._shape(effects, kinds).effects) is not None

    def computes(self, tree: Expr) -> bool:
        return self.cost(Write(self._result(tree), tree), {}) < float("inf")

    def has(self, tree: Expr) -> bool:
        return self.is_single([Write(self._result(tree), tree)], {})

    def likely(self, jump: Op) -> Op:
        """The same with a hint that it is taken, if the machine has one."""
        hinted = (op for op in select(self.machine, jump.effects, self._dead) if op.form.settings.hint)
        return next((jump.rewritten(op.form, op.args) for op in hinted if not op.form.settings.new), jump)

    def lacking(self, *trees: Expr) -> str:
        return self._coverer().lacking(*trees)

    def sample(self, name: str, width: int = WORD) -> Read:
        """A variable for asking what the machine has."""
        return Read(self.machine.variable(name, self.kind if width == WORD else self.pair_kind))

    def _result(self, tree: Expr) -> Read:
        return self.sample("result", tree.width)

    @staticmethod
    def is_copy(op: Op) -> bool:
        match op.effects:
            case [*_, Write(Read(target), Read(source), Const(1))]:
                return target.kind == source.kind
        return False

    def _shape(self, effects: Sequence[Effect], kinds: Kinds) -> Shape:
        variables: dict[Register, Register] = {}
        symbols: dict[str, str] = {}

        def stand_in(node: Expr) -> Expr:
            match node:
                case Read(register) if register.virtual:
                    made = self.machine.variable(f"${len(variables)}", kinds.get(register, register.kind))
                    return Read(variables.setdefault(register, made))
                case Symbolic(Immediate(offset, ((name, 1),)), width):
                    return Symbolic(Immediate(offset, ((symbols.setdefault(name, f"${len(symbols)}"), 1),)), width)
                case Apply("slice", (Read(pair), Const(low)), width) if 2 * width == pair.width and low % width == 0:
                    return Read(self.machine.halves(pair)[bool(low)]) if len(pair.units) == 2 else node
            return node

        shaped = []
        for effect in (map_inputs(effect, lambda tree: transform(tree, stand_in)) for effect in effects):
            shaped.append(replace(effect, target=stand_in(effect.target)) if isinstance(effect, Write) else effect)
        return Shape(tuple(shaped), {v: k for k, v in variables.items()}, {v: k for k, v in symbols.items()})

    def _coverer(self) -> Coverer:
        numbers = count()
        return Coverer(self.machine, lambda _, kind: self.machine.variable(f"+{next(numbers)}", kind), self._dead)

    def _one_operation(self, effects: Effects) -> Code | None:
        coverer = self._coverer()

        def alone(*wanted: Effect) -> Code | None:
            return [op] if (op := coverer.instruction(wanted, self._dead)) else None

        in_place = self._in_place(coverer, effects, lambda target, value: alone(Write(Read(target), value)))
        return alone(*effects) or next(in_place, None)

    def _cover(self, effects: Effects) -> Code | None:
        coverer = self._coverer()
        match effects:
            case [Jump(target, guard)] if guard != TRUE:
                return coverer.when(guard, Jump(target))
            case [Write(Read(target), Apply(op, (value, Read() as places), width))] if op in (*SHIFTS, "rotl"):
                return coverer.shifted(target, op, value, places) if width == WORD else None
        if code := self._single(effects):
            return code
        ways = [coverer.perform(effects), *self._in_place(coverer, effects, coverer.munched)]
        return min(filter(None, ways), key=len, default=None) or self._stepping(coverer, effects)

    def _in_place(self, coverer: Coverer, effects: Effects, cover: Callable[[Register, Expr], Code | None]) -> Iterator[Code]:
        """As in `x += a * b`, where the instruction's result must be one of its operands."""
        match effects:
            case [Write(Read(target), Apply("add" | "sub" | "and" | "or" | "xor", args) as value)]:
                if not any(isinstance(arg, Apply) for arg in args):
                    return
                for tied in (arg for arg in args if isinstance(arg, Read) and arg.register != target):
                    free = target.virtual and target not in variables_in(value)
                    place = target if free else coverer.variable("sum", tied.register.kind or self.kind)
                    if code := cover(place, replaced(value, {tied.register: Read(place)})):
                        before = coverer.assign(place, tied)
                        after = [] if free else coverer.assign(target, Read(place))
                        if before and after is not None:
                            yield [*before, *code, *after]

    def _stepping(self, coverer: Coverer, effects: Effects) -> Code | None:
        """For a machine whose accesses all step their pointers."""
        loads = (node for node in walk(*inputs(effects[0])) if isinstance(node, Load))
        access = effects[0] if isinstance(effects[0], Store) else next(loads, None)
        if access is None or len(effects) > 1:
            return None
        size = (access.value if isinstance(access, Store) else access).width // 8
        pointer = Read(coverer.variable("pointer", self.kind))
        before = coverer.assign(pointer.register, access.address)
        code = coverer.perform([readdressed(effects[0], lambda _: pointer), Write(pointer, plus(pointer, size))])
        return [*before, *code] if before and code else None


selector_for = cache(Selector)


def word(value: int) -> Const:
    return const(value, WORD)
