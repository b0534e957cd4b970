"""The code for the steps of a function.

A program repeats a few shapes on ever new variables, so each is covered once, on stand-ins.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import count
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.covering import Code
from isa.select.matching import select
from isa.semantics import Apply, Const, Effect, Expr, Read, Symbolic, Write, const, map_inputs, transform
from isa.values import Immediate, Register, Value
from ppca.frontend.llvm.covering import StepCoverer, price
from ppca.frontend.llvm.syntax import WORD

Kinds = Mapping[Register, str]


class Shape(NamedTuple):
    effects: tuple[Effect, ...]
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
        self._covered = cache(lambda effects: self._single(effects) or self._coverer().anyhow(effects))
        self._single = cache(lambda effects: self._coverer().single(effects))
        self._moved = cache(lambda effects: self._single(effects) or self._coverer().after_one_move(effects))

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
        return price(self._covered(self._shape([effect], kinds).effects))

    def is_single(self, effects: Sequence[Effect], kinds: Kinds, moving: bool = False) -> bool:
        """Does one instruction do it, if need be after `moving` an operand? That is far quicker to tell than a cost."""
        return (self._moved if moving else self._single)(self._shape(effects, kinds).effects) is not None

    def computes(self, tree: Expr) -> bool:
        return self._covered(self._shape([self._setting(tree)], {}).effects) is not None

    def has(self, tree: Expr) -> bool:
        return self.is_single([self._setting(tree)], {})

    def likely(self, jump: Op) -> Op:
        """The same with a hint that it is taken, if the machine has one."""
        hinted = (op for op in select(self.machine, jump.effects, self._dead) if op.form.settings.hint)
        return next((jump.rewritten(op.form, op.args) for op in hinted if not op.form.settings.new), jump)

    def lacking(self, *trees: Expr) -> str:
        return self._coverer().lacking(*trees)

    def sample(self, name: str, width: int = WORD) -> Read:
        """A variable for asking what the machine has."""
        return Read(self.machine.variable(name, self.kind if width == WORD else self.pair_kind))

    def _setting(self, tree: Expr) -> Write:
        return Write(self.sample("result", tree.width), tree)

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
            if isinstance(effect, Write) and isinstance(target := stand_in(effect.target), Read):
                effect = replace(effect, target=target)
            shaped.append(effect)
        return Shape(tuple(shaped), {v: k for k, v in variables.items()}, {v: k for k, v in symbols.items()})

    def _coverer(self) -> StepCoverer:
        numbers = count()
        return StepCoverer(self.machine, lambda _, kind: self.machine.variable(f"+{next(numbers)}", kind), self._dead)


selector_for = cache(Selector)


def word(value: int) -> Const:
    return const(value, WORD)
