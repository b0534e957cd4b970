"""Instruction selection by meaning: which operations have these effects?

A pass states what it needs as register-transfer trees over registers and constants, and never names an
instruction. Each form that `InstructionSet.mentioning` offers is normalised like those trees and unified with
them, up to commutativity, signs of constants, zero offsets, and whether a read is of a new value.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache

from isa.bypassing import seeing, unbypassed
from isa.description.vocabulary import register_word
from isa.forms import Access, Form, Op, RegisterOperand
from isa.machine import Machine
from isa.select.normalising import normal
from isa.select.spellings import spellings
from isa.semantics import (
    COMMUTATIVE,
    RELATIONS,
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Operand,
    Read,
    Symbolic,
    Write,
    apply,
    const,
    inputs,
    map_inputs,
    rewrite,
    signed,
    transform,
    walk,
)
from isa.values import Immediate, Register, Unit, Units, Value, is_virtual

Binding = dict[int, Value]
Accepts = Callable[[Op], bool]


def select(machine: Machine, effects: Sequence[Effect], dead: frozenset[Unit] = frozenset()) -> list[Op]:
    """The operations that do exactly `effects`, smallest first, apart from writing units that are `dead`.

    A variable may have to meet a form's constraints; `op.form.constraints` tells.
    """
    found = _selected(machine, tuple(effects), dead)
    # Equal symbols may be written differently, as with `@PLT`.
    leaves = walk(*(root for effect in effects for root in inputs(effect))) if found else ()
    written: dict[Value, Value] = {leaf.value: leaf.value for leaf in leaves if isinstance(leaf, Symbolic)}
    return [op.with_args(map(written.get, op.args, op.args) if written else op.args) for op in found]


@lru_cache(maxsize=1 << 14)
def _selected(machine: Machine, effects: tuple[Effect, ...], dead: Units) -> list[Op]:
    wanted = [effect for effect in effects if not is_dead(effect, dead)]
    forms = machine.instructions.all_mentioning(wanted, _scratch(machine, dead))
    found, trees = {}, [map_inputs(effect, normal) for effect in wanted] if forms else []
    telling = (pair for pair in zip(wanted, trees, strict=False) if not is_dead(pair[0], machine.flags))
    first, is_normal = next(telling, None), trees == wanted
    for form in _resembling(forms, first, machine.flags) if first else forms:
        offered = list(range(len(form.effects)))
        bindings = _Unifier(form, dead, _normal_inputs).effects(offered, trees, {})
        if not is_normal:  # a constant may have let them narrow further than the form's immediate operand does
            bindings += _Unifier(form, dead, _written_inputs).effects(offered, wanted, {})
        for binding in bindings:
            if len(binding) == len(form.operands):
                args = tuple([binding[index] for index in range(len(binding))])
                if form.accepts(args) and not machine.packing.form_fault([op := Op(form, args)]):
                    found[form, args] = op
    return sorted(found.values(), key=lambda op: (machine.packing.size([op]), len(op.form.constraints), op.form.rank))


def in_some_classes(machine: Machine, effects: Sequence[Effect], dead: Units) -> bool:
    """False if no instruction has these operators, in any spelling and whatever classes the registers are of."""
    spelt = spellings(tuple(effects))
    wanted = ([effect for effect in each if not is_dead(effect, dead)] for each in spelt)
    return any(machine.instructions.mentions(each, _scratch(machine, dead)) for each in wanted)


@lru_cache(maxsize=256)
def _scratch(machine: Machine, dead: Units) -> frozenset[str]:
    """The words that a form may have because of what is dead."""
    spoilable = dead - machine.flags
    words = frozenset(register_word(machine.by_units[unit,]) for unit in spoilable if not is_virtual(unit))
    return words | {"or"} if spoilable & machine.sticky else words  # of the tests under which a sticky bit is set


def _resembling(forms: tuple[Form, ...], effect: tuple[Effect, Effect], flags: Units) -> list[Form]:
    """A quick sieve by one effect, as written and normalised. Many forms share an outline, which is compared once."""
    spelt, found = set(map(inputs, effect)), set[int]()
    for trees, members in _outlines(forms, type(effect[0]).__name__, flags):
        for each in spelt:
            if all(map(_has_outline, trees, each)):
                found |= members
    return [forms[index] for index in sorted(found)]


def assign(machine: Machine, target: Register, value: Expr, dead: frozenset[Unit] = frozenset()) -> Op | None:
    """The plainest operation for `target = value`."""
    return instruction(machine, [Write(Read(target), value)], dead)


def instruction(
    machine: Machine, effects: Sequence[Effect], dead: frozenset[Unit], accepts: Accepts | None = None
) -> Op | None:
    """The plainest operation with these effects, in the first of their spellings that the machine has."""
    return plainest(filter(accepts, _in_any_spelling(machine, tuple(effects), dead)))


def _in_any_spelling(machine: Machine, effects: tuple[Effect, ...], dead: frozenset[Unit]) -> Iterator[Op]:
    for spelling in spellings(effects):
        ops = select(machine, spelling, dead)
        # Of two copies by `add`, passes recognise the one whose immediate zero folds away.
        yield from ops if spelling is effects else sorted(ops, key=lambda op: op.effects != effects)


def shift_within_word(
    machine: Machine, target: Register, name: str, value: Register, places: Register, dead: frozenset[Unit]
) -> Op | None:
    """A shift by a register that is known to hold less than the width of a word.

    Machines differ in what larger amounts do, so no one tree finds the instruction. Most mask the amount. Any other
    is taken if it folds to the wanted shift for every amount in the range.
    """
    if places in (value, target):  # the amount must be told from the other operands
        other = machine.variable("?places", places.kind)
        found = shift_within_word(machine, target, name, value, other, dead)
        return found and found.with_args(places if arg == other else arg for arg in found.args)
    word, shifted = machine.word, Read(value)
    for amount in (Read(places), Apply("and", (Read(places), const(word - 1, word)), word)):
        if op := assign(machine, target, Apply(name, (shifted, amount), word), dead):
            return op

    def agrees(op: Op, number: int) -> bool:
        match rewrite(op.effects, lambda leaf: const(number, word) if leaf == Read(places) else leaf):
            case [Write(Read(written), Apply(actual, (source, Const(count))), Const(1))]:
                return (written, actual, source, count) == (target, name, shifted, number)
        return False

    wanted, args = Write(Read(target), Apply(name, (shifted, Read(places)), word)), (target, value, places)
    forms = machine.instructions.mentioning([wanted], frozenset({"add", "shl", "lsr", "asr"}))
    ops = (Op(form, args) for form in forms if len(form.operands) == len(args) and form.accepts(args))
    return plainest(op for op in ops if all(agrees(op, number) for number in range(word)))


def plainest(ops: Iterable[Op]) -> Op | None:
    """The first operation that can stand alone with any registers."""
    alone = (op for op in ops if not (op.form.settings.new or op.form.settings.bypass))
    return next((op for op in alone if not _constrains_registers(op)), None)


def _constrains_registers(op: Op) -> bool:
    return any(isinstance(op.args[i], Register) for each in op.form.constraints for i in each.operands)


class Equivalents:
    """Other ways to write an operation: on another unit, with a shorter immediate, reading a new value."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self._known: dict[tuple[Form, tuple[Value, ...], frozenset[Unit]], list[Op]] = {}

    def of(self, op: Op, dead: frozenset[Unit] = frozenset()) -> list[Op]:
        """`op` first. None adds a constraint on variables, or changes when control moves."""
        if op.form.plain:
            return [op, *self.of(unbypassed(op), dead)]
        stand_ins = self._stand_ins(op)
        args = tuple(map(stand_ins.get, op.args, op.args))
        if (known := self._known.get((op.form, args, dead))) is None:
            known = self._known[op.form, args, dead] = self._search(Op(op.form, args), dead)
        if not known:
            return [op]
        actual = {stand_in: arg for arg, stand_in in stand_ins.items()}
        actual |= {arg: arg for arg in op.args if isinstance(arg, Immediate) and not arg.symbols and arg.text.isalnum()}
        others = (op.rewritten(o.form, map(actual.get, o.args, o.args)) for o in known)
        return [op, *(other for other in others if other.form.accepts(other.args))]

    def may_bypass(self, op: Op) -> bool:
        """Whether it has a form whose result the rest of its packet sees."""
        return op.form.settings.load and any(each.form.settings.bypass for each in self.of(op))

    def bypassing(self, forms: Sequence[Op], unit: Unit) -> list[Op]:
        """Those of an operation's `forms` that can see `unit` bypassed, as they then are."""
        return [seen for op in forms if not op.form.settings.new and (seen := seeing(op, frozenset({unit}))) is not op]

    def _stand_ins(self, op: Op) -> dict[Value, Value]:
        """Operations that differ only in registers of a class, or in symbols, share one search."""
        implied = {access.register for access in op.reads + op.writes if access.operand is None}
        stand_ins: dict[Value, Value] = {}
        for arg in op.args:
            name = f"%{len(stand_ins)}"
            if isinstance(arg, Register) and arg.kind and arg not in implied:
                stand_ins.setdefault(arg, self.machine.variable(name, arg.kind))
            elif isinstance(arg, Immediate) and arg.symbols:
                stand_ins.setdefault(arg, Immediate.address_of(name))
        return stand_ins

    def _search(self, op: Op, dead: frozenset[Unit]) -> list[Op]:
        if not op.effects or op.form.settings.written or op.form.settings.closer:
            return []
        found = [op]
        for other in select(self.machine, op.effects, dead):
            same_flow = other.form.settings.flow == op.form.settings.flow
            if same_flow and not _constrains_registers(other) and not any(_covers(f, other) for f in found):
                found.append(other)
        return found[1:]


def _covers(op: Op, other: Op) -> bool:
    """Does `op` fit wherever `other` does?"""

    def timing(accesses: Iterable[Access]) -> set[tuple[Register, int, bool]]:
        return {(access.register, access.stage, access.new) for access in accesses if access.register.units}

    return (
        op.form.family == other.form.family
        and op.form.settings.bypass == other.form.settings.bypass
        and set(op.form.slots) >= set(other.form.slots)
        and op.form.settings.numbers.items() <= other.form.settings.numbers.items()
        and timing(op.reads) == timing(other.reads)
        and timing(op.writes) == timing(other.writes)
    )


def is_dead(effect: Effect, dead: frozenset[Unit]) -> bool:
    if not isinstance(effect, Write) or not isinstance(effect.target, Read):
        return False
    units = effect.target.register.units
    return bool(units) and dead.issuperset(units)


class _Unifier:
    """Each method gives every extension of `binding` under which the form's tree equals the wanted one."""

    def __init__(self, form: Form, dead: frozenset[Unit], trees_of: Callable[[Form, int], tuple[Expr, ...]]) -> None:
        self.form, self.dead, self.trees_of = form, dead, trees_of

    def effects(self, offered: list[int], wanted: list[Effect], binding: Binding) -> list[Binding]:
        if not wanted:
            return [binding] if all(is_dead(self.form.effects[index], self.dead) for index in offered) else []
        found = []
        for index in offered:
            if type(effect := self.form.effects[index]) is type(wanted[0]):
                for aimed in self._all(_target(effect), _target(wanted[0]), binding):
                    for bound in self._all(self.trees_of(self.form, index), inputs(wanted[0]), aimed):
                        found += self.effects([other for other in offered if other != index], wanted[1:], bound)
        return found

    def _all(self, patterns: Sequence[Expr], trees: Sequence[Expr], binding: Binding) -> list[Binding]:
        found = [binding]
        for index, pattern in enumerate(patterns):
            earlier, found = found, []
            for each in earlier:
                found += self._tree(pattern, trees[index], each)
        return found

    def _tree(self, pattern: Expr, tree: Expr, binding: Binding) -> list[Binding]:
        if pattern.width != tree.width:
            return []
        if isinstance(pattern, Operand):
            value, index = self._operand(pattern.index, tree), pattern.index
            if value is None or (index in binding and binding[index] != value):
                return []
            return [{**binding, index: value}]
        if isinstance(pattern, Apply):
            found = []
            for args in _readings(pattern, tree):
                for bound in self._all(pattern.args, args, binding):
                    if bound not in found:  # or commutative lanes that bind nothing would each double the work
                        found.append(bound)
            return found
        if isinstance(pattern, Load):
            return self._tree(pattern.address, tree.address, binding) if isinstance(tree, Load) else []
        return [binding] if _is_same_leaf(pattern, tree) else []

    def _operand(self, index: int, tree: Expr) -> Value | None:
        kind = self.form.operands[index]
        if isinstance(kind, RegisterOperand):
            if isinstance(tree, Read):
                return tree.register if kind.accepts(tree.register) else None
            return kind.zero if isinstance(tree, Const) and not tree.value else None
        if isinstance(tree, Const):
            return Immediate(signed(tree.value, tree.width) if kind.low < 0 else tree.value)
        return tree.value if isinstance(tree, Symbolic) else None


def _is_same_leaf(pattern: Expr, tree: Expr) -> bool:
    if not isinstance(pattern, Read):
        return isinstance(pattern, Const) and pattern == tree
    if isinstance(tree, Read):
        return pattern.register == tree.register
    return isinstance(tree, Const) and not (tree.value or pattern.register.units)


@cache
def _outlines(forms: tuple[Form, ...], kind: str, flags: Units) -> list[tuple[tuple[Expr, ...], set[int]]]:
    """The inputs of their effects of one kind, whatever the operands are. Each comes with the forms that have it."""
    found: dict[tuple[Expr, ...], set[int]] = {}
    for number, form in enumerate(forms):
        for index, effect in enumerate(form.effects):
            if type(effect).__name__ == kind and not is_dead(effect, flags):
                for outline in _outlines_of(form, index):
                    found.setdefault(outline, set()).add(number)
    return list(found.items())


@cache
def _outlines_of(form: Form, effect: int) -> list[tuple[Expr, ...]]:
    def nameless(node: Expr) -> Expr:
        return Operand(0, node.width) if isinstance(node, Operand) else node

    written, narrowed = _written_inputs(form, effect), _normal_inputs(form, effect)
    spelt = [written] if narrowed == written else [written, narrowed]
    return [tuple(transform(tree, nameless) for tree in trees) for trees in spelt]


def _has_outline(pattern: Expr, tree: Expr) -> bool:
    """False only where `_Unifier` finds no binding."""
    if isinstance(pattern, Apply):
        for args in _readings(pattern, tree) if pattern.width == tree.width else ():
            if all(map(_has_outline, pattern.args, args)):
                return True
        return False
    if isinstance(pattern, Load):
        return isinstance(tree, Load) and _has_outline(pattern.address, tree.address)
    return pattern == tree if isinstance(pattern, Const) else not isinstance(tree, (Apply, Load))


def _target(effect: Effect) -> tuple[Expr, ...]:
    return (effect.target,) if isinstance(effect, Write) else ()


def _written_inputs(form: Form, effect: int) -> tuple[Expr, ...]:
    return inputs(form.effects[effect])


@cache
def _normal_inputs(form: Form, effect: int) -> tuple[Expr, ...]:
    """One effect at a time, since those on flags are large and seldom compared."""
    return tuple(map(normal, inputs(form.effects[effect])))


def _is_field(pattern: Expr) -> bool:
    whole = pattern.args[0] if isinstance(pattern, Apply) and pattern.op == "slice" else pattern
    return isinstance(whole, Operand)


def _readings(pattern: Apply, tree: Expr) -> Iterator[tuple[Expr, ...]]:
    """The arguments with which `pattern`'s operator gives `tree`."""
    width = tree.width
    if isinstance(tree, Apply) and tree.op == pattern.op and len(tree.args) == len(pattern.args):
        yield tree.args
        if tree.op in COMMUTATIVE:
            yield tree.args[::-1]
    match pattern.op, tree:
        case ("add", Apply("sub", (left, Const(value)))) | ("sub", Apply("add", (left, Const(value)))):
            yield left, const(-value, width)
        case "add" | "sub", Read():
            yield tree, const(0, width)
        case "add", Const() | Symbolic():
            yield const(0, width), tree
        case "shl", Const(value) if isinstance(places := pattern.args[1], Const):
            if value % (1 << places.value) == 0:  # an upper part, whose field may be signed or not
                for upper in dict.fromkeys((value, signed(value, width))):
                    yield const(upper >> places.value, width), places
        case "cat", Const(value) if isinstance(low := pattern.args[0], Const):
            yield const(value, low.width), const(value >> low.width, width - low.width)
        case relation, Apply(_, (left, _) as sides) if relation in RELATIONS and left.width < pattern.args[0].width:
            # The range of an immediate operand is unknown, so its comparison was not narrowed.
            for extension in ("sext", "zext"):
                args = tuple(apply(extension, (side,), pattern.args[0].width) for side in sides)
                if normal(Apply(relation, args, 1)) == tree:
                    yield tuple(map(normal, args))
        case "shl", Const(value) if value.bit_count() == 1:
            yield const(1, width), const(value.bit_length() - 1, pattern.args[1].width)
        case "slice" | "zext" | "sext", Const(value) if _is_field(pattern.args[0]):
            # A constant that was folded when its operation was bound, such as a stored byte.
            for whole in dict.fromkeys((value, signed(value, width))):
                args = (const(whole, pattern.args[0].width), *pattern.args[1:])
                if apply(pattern.op, args, width) == tree:
                    yield args
