"""Ways to cover a step that passes have no use for, since they lean on copies that only later coalescing removes."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import agree, flag_conditions, split_test, through
from isa.select.covering import Code, Coverer
from isa.select.expansions import SHIFTS, as_choice
from isa.select.matching import instruction, is_dead, select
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
    Write,
    inputs,
    map_inputs,
    negate,
    plus,
    units_read,
    walk,
)
from isa.values import Register
from ppca.analysis.pointers import readdressed
from ppca.frontend.llvm.ssa import replaced, variables_in

Effects = Sequence[Effect]
COPY = 0.1  # the price of a copy within a class, which is seldom left
CONSTANT = 0.9  # it waits for nothing, and can leave a loop


def price(code: Code | None) -> float:
    """In operations."""

    def of_one(op: Op) -> float:
        match op.effects:
            case [*_, Write(Read(target), Read(source), Const(1))] if target.kind == source.kind:
                return COPY
            case [Write(_, Const(), Const(1))]:
                return CONSTANT
        return 1

    return float("inf") if code is None else sum(map(of_one, code))


class StepCoverer(Coverer):
    def single(self, effects: Effects) -> Code | None:
        """One instruction, as it stands or in place."""
        if op := self.instruction(effects, self.dead):
            return [op]
        return next(self._in_place(effects, self._tied), None)

    def anyhow(self, effects: Effects) -> Code | None:
        """For what is not `single`."""
        match effects:
            case [Jump(target, guard)] if guard != TRUE:
                return self.when(guard, Jump(target))
            case [Write(Read(target), Apply(op, (value, Read() as places)))] if op in (*SHIFTS, "rotl"):
                return self.shifted(target, op, value, places)
        ways = [self.after_one_move(effects) if len(effects) > 1 or _access(effects[0]) else None]
        if not ways[0]:
            ways = [*self._choices(effects), self.perform(effects), *self._in_place(effects, self.munched)]
        return min(ways, key=price) or self._stepping(effects)

    def after_one_move(self, effects: Effects) -> Code | None:
        """Of an operand to another class, as of an index to its own registers."""
        written = [effect.target for effect in effects if isinstance(effect, Write)]
        for source in reversed(variables_in(*(tree for effect in effects for tree in inputs(effect)))):
            for kind in self.machine.kinds(source.width) if Read(source) not in written[1:] else ():
                if kind != source.kind:
                    moved = partial(replaced, values={source: Read(held := self.variable("moved", kind))})
                    op = self.instruction([map_inputs(effect, moved) for effect in effects], self.dead)
                    if op and (move := self.assign(held, Read(source))):
                        return [*move, op]
        return None

    def _tied(self, target: Register, value: Expr) -> Code | None:
        """One instruction, which may insist on a relation between its registers that holds where they are the same."""
        registers = self.machine.classes[target.kind].registers
        for op in select(self.machine, [Write(Read(target), value)], self.dead):
            named = {op.args[index] for each in op.form.constraints for index in each.operands}
            same = (op.form.unmet(tuple(each if arg == target else arg for arg in op.args)) for each in registers)
            only_target = {arg for arg in named if isinstance(arg, Register)} <= {target}
            if only_target and not (any(same) or op.form.settings.new):
                return [op]
        return None

    def _in_place(self, effects: Effects, cover: Callable[[Register, Expr], Code | None]) -> Iterator[Code]:
        """As in `x += a * b`, where the instruction's result must be one of its operands."""
        match effects:
            case [Write(Read(target), Apply("add" | "sub" | "and" | "or" | "xor", args) as value)]:
                for tied in (arg for arg in args if isinstance(arg, Read) and any(isinstance(a, Apply) for a in args)):
                    place = self._place(target, tied, value)
                    if code := cover(place, replaced(value, {tied.register: Read(place)})):
                        yield from self._framed(target, place, tied, code)

    def _place(self, target: Register, first: Expr, *trees: Expr) -> Register:
        """Where a result can be made that starts as `first`."""
        if target.virtual and (first == Read(target) or target not in variables_in(*trees)):
            return target
        return self.variable("place", target.kind if target.virtual else self.machine.kinds(target.width)[0])

    def _framed(self, target: Register, place: Register, first: Expr, code: Code) -> Iterator[Code]:
        before = [] if first == Read(place) else self.assign(place, first)
        after = [] if place == target else self.assign(target, Read(place))
        if before is not None and after is not None:
            yield [*before, *code, *after]

    def _choices(self, effects: Effects) -> Iterator[Code]:
        """One value, and then the other under its condition; or both at once, by a truth value in a register."""
        match effects:
            case [Write(Read(target), value)] if choice := as_choice(value):
                test, then, otherwise = choice
                match test:  # the greater of `x` and a constant, by a test that the flags of `x` may have made already
                    case Apply("slt", (Const() as bound, other)) if (other, bound) == (then, otherwise):
                        test, then, otherwise = Apply("slt", (other, bound), 1), bound, other
                for condition, first, second in ((test, otherwise, then), (negate(test), then, otherwise)):
                    place = self._place(target, first, condition, second)
                    if code := self.when(condition, Write(Read(place), second)):
                        guard, holds = split_test(code[-1].effects[-1].guard)
                        arms = (second, first) if holds else (first, second)
                        chosen = not self.machine.flags and self.munched(
                            target, Apply("select", (guard, *arms), value.width)
                        )
                        yield from [[*code[:-1], *chosen]] if chosen and len(chosen) == 1 else ()
                        yield from self._framed(target, place, first, code)

    def _stepping(self, effects: Effects) -> Code | None:
        """For a machine whose accesses all step their pointers."""
        if len(effects) > 1 or (access := _access(effects[0])) is None:
            return None
        size = (access.value if isinstance(access, Store) else access).width // 8
        pointer = Read(self.variable("pointer", self.kinds[0]))
        before = self.assign(pointer.register, access.address)
        code = self.perform([readdressed(effects[0], lambda _: pointer), Write(pointer, plus(pointer, size))])
        return [*before, *code] if before and code else None


def _access(effect: Effect) -> Store | Load | None:
    loads = (node for node in walk(*inputs(effect)) if isinstance(node, Load))
    return effect if isinstance(effect, Store) else next(loads, None)


def without_comparison(machine: Machine, setter: Op, comparison: Op, user: Op) -> Op | None:
    """`user` on the flags that `setter` leaves, if they tell what the comparison between the two does."""
    if not (comparison.written_units and comparison.written_units <= machine.flags and user.read_units & machine.flags):
        return None
    effect, *others = (each for each in user.effects if not is_dead(each, machine.flags))
    if (
        others
        or setter.memory
        or not setter.killed_units & machine.flags
        or comparison.read_units.isdisjoint(setter.killed_units)
    ):
        return None
    wanted = through(through(effect.guard, comparison), setter)
    for condition in flag_conditions(machine):
        if units_read(condition) <= setter.killed_units and agree(through(condition, setter), wanted):
            return instruction(machine, [replace(effect, guard=condition)], machine.flags)
    return None
