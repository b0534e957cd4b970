"""What a case of a switch does, with the compiler's choices taken out: a tree of events on expression trees.

Like cases come out of a compiler unalike. It picks other registers and other instructions for other constants, turns
branches round, hoists operands into the dispatch and shares the tails of some. So each case is run symbolically, along
every path. Only its accesses, branches, calls and exits remain, in their order, and cases are compared by those.
"""

from collections.abc import Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import count
from typing import NamedTuple

from isa.forms import Op
from isa.machine import units_of
from isa.select.covering import Inexpressible
from isa.select.matching import instruction
from isa.semantics import (
    OPERATORS,
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Jump,
    Load,
    Operand,
    Read,
    Symbolic,
    Write,
    apply,
    const,
    inputs,
    map_inputs,
    negate,
    transform,
    walk,
)
from isa.values import NOTHING, Register, Unit
from ppca.analysis.affine import Affine
from ppca.analysis.values import Values
from ppca.passes.size.cases import may_join, with_plain_labels
from ppca.passes.size.editor import Editor
from ppca.passes.size.shapes import Constant, bit_as_mask, is_relocated, literal_shape, with_leaves
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.steps import Step

MOST_STEPS = 200  # on all paths together
LARGEST_TREE = 48
COMMUTATIVE = ("and", "or", "xor", "mul", "eq")


class Access(NamedTuple):
    effect: Effect  # a store, or a load into a value of its own
    step: Step
    otherwise: Expr | None = None  # what a conditional load leaves


class Branch(NamedTuple):
    condition: Expr
    taken: tuple["Event", ...]


class Barrier(NamedTuple):
    """A step that stays as it is, such as a call or an exit, and so needs its operands in their registers."""

    step: Step
    settings: tuple[tuple[Register, Expr], ...]
    results: tuple[tuple[Register, Register], ...] = ()  # each new value, and where it is left


Event = Access | Branch | Barrier


@dataclass(frozen=True, eq=False)
class Script:
    """Its trees have holes, numbered as in `constants`. Their leaves are values, each of which is set once."""

    events: tuple[Event, ...]
    constants: tuple[Constant, ...]
    given: Mapping[Register, Register]  # the values that it starts with, and where each is

    @cached_property
    def signature(self) -> Hashable:
        return _signature(self.events)

    @cached_property
    def steps(self) -> list[Step]:
        return [event.step for event in every_event(self.events) if not isinstance(event, Branch)]


def every_event(events: Sequence[Event]) -> Iterator[Event]:
    for event in events:
        yield event
        yield from every_event(event.taken) if isinstance(event, Branch) else ()


def trees_of(event: Event) -> tuple[Expr, ...]:
    if isinstance(event, Access):
        return *inputs(event.effect), *filter(None, [event.otherwise])
    return (event.condition,) if isinstance(event, Branch) else tuple(value for _, value in event.settings)


def _signature(events: Sequence[Event]) -> Hashable:
    def own(event: Event) -> Hashable:
        if isinstance(event, Barrier):
            shape = event.step.shape
            return shape.key, shape.reads, shape.writes, event.step.targets, event.settings, event.results
        return (
            (event.condition, _signature(event.taken)) if isinstance(event, Branch) else (event.effect, event.otherwise)
        )

    return tuple(map(own, events))


class _State(NamedTuple):
    values: dict[Unit, Expr]  # what each unit should hold
    held: dict[Unit, Expr]  # and what it does hold, as only barriers write registers

    def copy(self) -> "_State":
        return _State(dict(self.values), dict(self.held))


class ScriptReader:
    """For the cases of one dispatch."""

    def __init__(self, snapshot: Snapshot, dispatch: int, editor: Editor) -> None:
        self.snapshot, self.dispatch, self.editor = snapshot, dispatch, editor
        self.routine, self.machine = snapshot.routine, editor.machine
        kinds = (each for each in self.machine.classes.values() if not each.halves)
        self.renamable = {register.units[0] for each in kinds for register in each.registers}
        self.given: dict[Register, Register] = {}
        self.start = self._at_dispatch()

    def read(self, head: str, stops: Container[str]) -> Script | None:
        """Up to the exits, or to the blocks with the labels `stops`."""
        self.stops, self.constants, self.steps = stops, list[Constant](), count()
        self.names = count()  # of values. They follow the events, so that like cases agree on them
        try:
            events = self._from(head, _State(dict(self.start), dict(self.start)), ())
        except Inexpressible:
            return None
        return Script(tuple(events), tuple(self.constants), self.given)

    def _at_dispatch(self) -> dict[Unit, Expr]:
        """Constants that were hoisted are put back, and registers that differ by a constant are one value."""
        known, live = (
            Values(self.routine, self.machine).leaving[self.dispatch],
            self.snapshot.liveness.live_out[self.dispatch],
        )
        saved, start = units_of(self.machine.convention.saved), dict[Unit, Expr]()
        bases: dict[Hashable, tuple[Expr, int]] = {}
        for unit in sorted(self.machine.widths, key=lambda unit: (unit not in saved, unit)):
            value, width = self._value("start", unit), self.machine.widths[unit]
            self.given[value], start[unit] = self.machine.by_units.get((unit,), value), Read(value)
            if unit in live and unit in self.renamable and width == self.machine.word:
                terms, offset = known.get(unit) or Affine.unknown(unit)
                base, there = bases.setdefault(terms, (Read(value), offset))
                start[unit] = (
                    apply("add", (base, const(offset - there, width)), width) if terms else const(offset, width)
                )
        return start

    def _value(self, event: object, unit: Unit) -> Register:
        register = self.machine.by_units.get((unit,))
        kind = register.kind if register and unit in self.renamable else ""
        return Register(unit, self.machine.widths[unit], (f"%{event}.{unit}",), kind)

    def _from(self, label: str | None, state: _State, passed: tuple[str, ...]) -> list[Event]:
        events: list[Event] = []
        while label:
            index = self.routine.position[label]
            line = self.snapshot.lines[index]
            if label in self.stops or label in passed or not (line and may_join(index, self.dispatch, self.snapshot)):
                if label in passed or not passed:
                    raise Inexpressible
                jump = replace(self.editor.jump(label)[-1], live=self.snapshot.live_at(label))
                return [*events, self._barrier(replace(jump, shape=literal_shape(jump.ops)), state)]
            passed, label = (*passed, label), self.snapshot.onward(line)
            for step in line.steps:
                if (step.reads | step.writes) & (line.block.locked | self.machine.flags & step.live):
                    raise Inexpressible
                condition = self._run(step, state, events)
                if condition is not None:
                    return [
                        *events,
                        *self._fork(condition, with_plain_labels(step, self.routine), label, state, passed),
                    ]
        return events

    def _fork(
        self, condition: Expr, step: Step, onward: str | None, state: _State, passed: tuple[str, ...]
    ) -> list[Event]:
        def taken(state: _State) -> list[Event]:
            return (
                self._from(step.targets[0], state, passed)
                if step.targets
                else [self._barrier(self._surely(step), state)]
            )

        def other(state: _State) -> list[Event]:
            return self._from(onward, state, passed)

        if isinstance(condition, Const):
            return taken(state) if condition.value else other(state)
        if isinstance(condition, Apply) and condition.op == "not":
            condition, taken, other = negate(condition), other, taken
        return [Branch(self._with_holes(condition), tuple(taken(state.copy()))), *other(state)]

    def _surely(self, step: Step) -> Step:
        """A conditional exit, where it is taken."""
        op = instruction(self.machine, [replace(effect, guard=TRUE) for effect in step.ops[0].effects], NOTHING)
        if op is None or len(step.ops) > 1 or step.hints or not step.exit:
            raise Inexpressible
        ops = (step.ops[0].rewritten(op.form, op.args),)
        shape = literal_shape(ops)
        leaving = step.exit.tail, [item.register for item in step.exit.items], False
        return replace(
            step, ops=ops, falls=False, live=step.exit.units, shape=shape._replace(key=f"{shape.key} {leaving}")
        )

    def _run(self, step: Step, state: _State, events: list[Event]) -> Expr | None:
        """Returns the condition, if it branches."""
        if next(self.steps) > MOST_STEPS or (step.call and (step.targets or step.exit)):
            raise Inexpressible
        before, jumps = dict(state.values), [op.jump for op in step.ops if op.jump]
        if step.exit and len(jumps) == 1 and jumps[0].guard != TRUE and not step.targets:
            return self._tree(jumps[0].guard, before, before)
        if step.call or step.exit or not all(map(self._is_understood, step.ops)):
            if step.targets or (step.exit and step.falls):
                raise Inexpressible
            events.append(self._barrier(step, state))
            return None
        condition = None
        for op in step.ops:
            for effect in op.effects:
                effect = map_inputs(effect, lambda tree: self._tree(tree, before, state.values))
                if isinstance(effect, Jump):
                    condition = effect.guard
                elif op.memory:
                    events.append(self._access(effect, Step((op,)), state))
                elif isinstance(effect, Write) and isinstance(effect.target, Read):
                    (unit,) = effect.target.register.units
                    state.values[unit] = _normal(
                        apply("select", (effect.guard, effect.value, state.values[unit]), effect.value.width)
                    )
        return condition

    def _is_understood(self, op: Op) -> bool:
        """Whether it only computes into registers that any other could stand for, or makes one plain access."""
        registers = [access.register for access in op.reads + op.writes]
        nodes = list(walk(*(tree for effect in op.effects for tree in inputs(effect))))
        symbols = [node.value for node in nodes if isinstance(node, Symbolic)] if not op.jump else []
        return (
            bool(op.effects)
            and all(len(register.units) == 1 for register in registers)
            and op.written_units <= self.renamable
            and self.machine.flags.isdisjoint(op.read_units)
            and not (op.form.settings.volatile or op.form.disturbs)
            and (not op.memory or len(op.effects) == 1)
            and all(node.op in OPERATORS for node in nodes if isinstance(node, Apply))
            and not (symbols and (self.editor.linkage.position_independent or any(map(is_relocated, symbols))))
        )

    def _access(self, effect: Effect, step: Step, state: _State) -> Access:
        otherwise = None
        if isinstance(effect, Write) and isinstance(effect.target, Read):
            (unit,) = effect.target.register.units
            value = self._value("", unit)._replace(name="loaded", units=(f"%{next(self.names)}",))
            otherwise = None if effect.guard == TRUE else self._with_holes(state.values[unit])
            effect, state.values[unit] = replace(effect, target=Read(value)), Read(value)
        return Access(with_leaves(effect, self._hole), step, otherwise)

    def _barrier(self, step: Step, state: _State) -> Barrier:
        self.constants += step.shape.constants
        call, changed = step.call, step.writes | (step.call.clobbers if step.call else NOTHING)
        after = step.live if step.targets or step.exit else step.live & ((call.reads | changed) if call else changed)
        stale = (unit for unit in sorted(step.live_before(after)) if state.values[unit] != state.held[unit])
        settings = tuple((self.machine.by_units[unit,], self._with_holes(state.values[unit])) for unit in stale)
        state.held.update({register.units[0]: state.values[register.units[0]] for register, _ in settings})
        name = next(self.names)
        results = {unit: self._value(name, unit) for unit in sorted(changed)}
        for each in state:
            each.update({unit: Read(value) for unit, value in results.items()})
        return Barrier(
            step, settings, tuple((value, self.machine.by_units.get((u,), value)) for u, value in results.items())
        )

    def _tree(self, tree: Expr, old: Mapping[Unit, Expr], new: Mapping[Unit, Expr]) -> Expr:
        def visit(node: Expr) -> Expr:
            if isinstance(node, Read):
                return (new if node.new else old)[node.register.units[0]]
            if isinstance(node, Load):
                return Load(visit(node.address), node.width)
            return (
                _normal(apply(node.op, tuple(map(visit, node.args)), node.width)) if isinstance(node, Apply) else node
            )

        if len(list(walk(result := visit(tree)))) > LARGEST_TREE:
            raise Inexpressible
        return result

    def _with_holes(self, tree: Expr) -> Expr:
        effect = with_leaves(Jump(tree), self._hole)
        return inputs(effect)[0]

    def _hole(self, leaf: Expr) -> Expr:
        if not isinstance(leaf, Constant) or leaf.width == 1:
            return leaf
        self.constants.append(leaf)
        return Operand(len(self.constants) - 1, leaf.width)


def _normal(node: Expr) -> Expr:
    """Sums flat, operands in an order that constants have no say in, and conditions plain."""
    match node:
        case Apply("slice", (Apply("sext" | "zext", (narrow,)), Const(0)), width) if width < narrow.width:
            return apply("slice", (narrow, const(0, 32)), width)
        case Apply("slice") if masked := bit_as_mask(node):
            return masked
        case Apply("select", (Apply("not", (condition,)), a, b), width):
            return Apply("select", (condition, b, a), width)
        case Apply("sub", (left, Const(value)), width):
            return _normal(apply("add", (left, const(-value, width)), width))
        case Apply("add", _, width):
            terms = list(_terms(node))
            offset = sum(term.value for term in terms if isinstance(term, Const))
            rest = sorted((term for term in terms if not isinstance(term, Const)), key=_order)
            return reduce(lambda a, b: apply("add", (a, b), width), (*rest, const(offset, width)))
        case Apply(op, args, width) if op in COMMUTATIVE:
            return Apply(op, tuple(sorted(args, key=_order)), width)
    return node


def _terms(node: Expr) -> Iterator[Expr]:
    if isinstance(node, Apply) and node.op == "add":
        for arg in node.args:
            yield from _terms(arg)
    else:
        yield node


def _order(node: Expr) -> tuple[int, str]:
    """A load comes first, where an operation on memory has it, and a constant last."""
    blank = transform(node, lambda leaf: Operand(0, leaf.width) if isinstance(leaf, Constant) else leaf)
    return isinstance(node, Constant) - isinstance(node, Load), repr(blank)
