"""Instructions for effects in which a constant has become a computed value.

Parts of the trees go into variables, as few as possible, until one instruction does the rest.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from itertools import combinations, count, islice, product

from isa.diagnostics import Error, Span
from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import assign, plainest, select
from isa.semantics import (
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Read,
    Symbolic,
    Write,
    children,
    const,
    inputs,
    rewrite,
    substitute,
    walk,
)
from isa.values import Immediate, Register, Scope, Units, Value
from ppca.ir.builder import Inexpressible
from ppca.passes.size.linkage import Linkage, from_here, takes_absolute_address

SHIFTS = ("shl", "lsr", "asr")
MOST_PARTS = 3
MOST_TRIES = 150


class Coverer:
    """Makes variables that are distinct from each other, for code that has none of its own."""

    def __init__(self, machine: Machine, linkage: Linkage) -> None:
        self.machine, self.linkage = machine, linkage
        self.kinds = [name for name, each in machine.classes.items() if each.width == machine.word]
        self._numbers = count()

    def variable(self, kind: str | None = None) -> Register:
        return self.machine.variable("shared", kind or self.kinds[0], f"shared{next(self._numbers)}")

    def pointer(self) -> Register:
        """A variable that a load can take its address from."""
        target = Read(self.variable())
        variables = [self.variable(kind) for kind in self.kinds]
        loads = ((v, (Write(target, Load(Read(v), v.width)),)) for v in variables)
        return next((v for v, load in loads if instruction(load, self.machine.flags, self.machine)), variables[0])

    def assign(self, target: Register, value: Expr, live: Units) -> list[Op]:
        return self.cover([Write(Read(target), value)], live, live)

    def cover(self, effects: Sequence[Effect], before: Units, after: Units) -> list[Op]:
        """`before` and `after` are live around the code, which spares the flags among them."""
        flags = self.machine.flags
        if code := self._cover(tuple(effects), flags - before, flags - after):
            return code
        raise Inexpressible

    def _cover(self, effects: tuple[Effect, ...], early: Units, late: Units) -> list[Op] | None:
        if op := self._instruction(effects, late):
            return [op]
        for held in islice(self._holdings(effects), MOST_TRIES):
            stand_ins = {
                part: Read(self.machine.variable("part", kind, f"part{n}")) for n, (part, kind) in enumerate(held)
            }
            if not (op := self._instruction(_changed(effects, partial(substitute, replacements=stand_ins)), late)):
                continue
            variables = {stand_ins[part].register: self.variable(kind) for part, kind in held}
            parts = [
                self._cover((Write(Read(variable), part),), early, early)
                for variable, (part, _) in zip(variables.values(), held, strict=True)
            ]
            if all(parts):
                last = op.with_args(variables.get(a, a) if isinstance(a, Register) else a for a in op.args)
                return [*(each for part in parts for each in part or ()), last]
        return None

    def _instruction(self, effects: tuple[Effect, ...], dead: Units) -> Op | None:
        match effects:
            case [Write(Read(target), Symbolic(value), Const(1))] if self.linkage.position_independent:
                op = from_here(target, value, self.machine) if self.linkage.may_point_to(value.symbol or "") else None
                return op and replace(op)
        op = instruction(effects, dead, self.machine)
        if op is None or (self.linkage.position_independent and takes_absolute_address(op)):
            return None
        # What is remembered may have been spelled otherwise, as with `@PLT`.
        leaves = walk(*(root for effect in effects for root in inputs(effect)))
        spelled: dict[Value, Value] = {leaf.value: leaf.value for leaf in leaves if isinstance(leaf, Symbolic)}
        return op.with_args(spelled.get(arg, arg) for arg in op.args)

    def _holdings(self, effects: Sequence[Effect]) -> Iterator[list[tuple[Expr, str]]]:
        """Parts to compute first, each with a class of register. Small parts come first."""
        roots = [root for effect in effects for root in inputs(effect)]
        whole = roots[0] if len(effects) == 1 and isinstance(effects[0], Write) else None
        nodes = dict.fromkeys(node for node in walk(*roots) if node.width == self.machine.word and node != whole)
        computed = [node for node in nodes if any(isinstance(n, Read) and n.register.virtual for n in walk(node))]
        parts = [
            *reversed(computed),
            *(node for node in nodes if node not in computed and not isinstance(node, Read)),
        ]
        if len(self.kinds) == 1:
            parts = [part for part in parts if not isinstance(part, Read)]
        for number in range(1, MOST_PARTS + 1):
            for chosen in combinations(parts, number):
                if not any(a is not b and a in walk(*children(b)) for a, b in product(chosen, chosen)):
                    for kinds in product(self.kinds, repeat=number):
                        yield list(zip(chosen, kinds, strict=True))


def _changed(effects: Sequence[Effect], change: Callable[[Expr], Expr]) -> tuple[Effect, ...]:
    def changed(effect: Effect) -> Effect:
        parts = map(change, inputs(effect))
        return Write(effect.target, *parts) if isinstance(effect, Write) else type(effect)(*parts)

    return tuple(map(changed, effects))


def _respelled(effects: Sequence[Effect], rule: Callable[[Apply], Expr]) -> tuple[Effect, ...]:
    """An instruction with an immediate may hold a simpler operation, which folding would hide again."""

    def visit(node: Expr) -> Expr:
        if isinstance(node, Apply):
            return rule(Apply(node.op, tuple(map(visit, node.args)), node.width))
        return Load(visit(node.address), node.width) if isinstance(node, Load) else node

    return _changed(effects, visit)


def _unscaled(node: Apply) -> Expr:
    match node:
        case Apply("add", (Read() | Symbolic() as base, Read() as index), width) | Apply(
            "add", (Read() as index, Symbolic() as base), width
        ):
            return Apply("add", (base, Apply("shl", (index, const(0, width)), width)), width)
    return node


def _mask(node: Apply) -> Expr:
    match node:
        case Apply("and", (value, Const(ones)), width) if ones & (ones + 1) == 0:
            above = Apply("shl", (const(-1, width), const(ones.bit_length(), width)), width)
            return Apply("and", (value, Apply("not", (above,), width)), width)
    return node


def _product(node: Apply) -> Expr:
    match node:
        case Apply("shl", (value, Const(places)), width) if places < width:
            return Apply("mul", (value, const(1 << places, width)), width)
    return node


@lru_cache(maxsize=1 << 14)
def instruction(effects: tuple[Effect, ...], dead: Units, machine: Machine) -> Op | None:
    spellings = dict.fromkeys([effects, *(_respelled(effects, rule) for rule in (_unscaled, _mask, _product))])
    if op := next(filter(None, (plainest(select(machine, each, dead)) for each in spellings)), None):
        return op
    match effects:
        case [Write(Read(target), Apply(name, (Read() as value, Read(amount))), Const(1))] if name in SHIFTS:
            return _shift(target, name, value, amount, dead, machine) if amount.virtual else None
    return None


def _shift(target: Register, name: str, value: Read, amount: Register, dead: Units, machine: Machine) -> Op | None:
    """A shift by a register that holds what was an immediate amount.

    Machines differ in what large amounts do, so no one tree finds the instruction. It is looked up by the
    spelling of the shift by a constant, and taken if it folds to that shift for every amount within a word.
    """

    def by(number: int) -> Apply:
        return Apply(name, (value, const(number, machine.word)), machine.word)

    if not (model := assign(machine, target, by(1), dead)):
        return None
    registers = [amount if isinstance(arg, Immediate) else arg for arg in model.args]
    text = "".join(p.rstrip("#") if isinstance(p, str) else f"v{p}" for p in model.form.syntax)
    names = {f"v{number}": register for number, register in enumerate(registers)}
    try:
        found = machine.instructions.read(text, Span("", 1, text=text), Scope(names.get, lambda _: None))
    except Error:
        return None

    def agrees(op: Op, number: int) -> bool:
        known = rewrite(op.effects, lambda leaf: const(number, leaf.width) if leaf == Read(amount) else leaf)
        match [effect.value for effect in known if isinstance(effect, Write) and effect.target == Read(target)]:
            case [Apply(actual, (shifted, Const(places)))]:
                return (actual, shifted, places) == (name, value, number)
        return False

    spared = (op for op in found if op.written_units.union(op.form.disturbs) <= dead.union(target.units))
    return plainest(Op(op.form, op.args) for op in spared if all(agrees(op, n) for n in range(machine.word)))
