"""Cover trees with instructions: straight-line code for a meaning, in as many operations as it takes.

The method is maximal munch from the root. The fewest and smallest parts are held in new variables, of whichever
classes let one instruction do the rest, and each part is covered in turn. A root that no instruction has is expanded
into plainer operations. A part that occurs twice is computed once.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, islice, product

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import agree, as_tests, flag_conditions, is_test, readings, split_test, through
from isa.select.expansions import SHIFTS, Expander, NoExpansion, as_choice, of, other_signedness
from isa.select.matching import Accepts, in_some_classes, instruction, shift_within_word
from isa.select.ranges import unsigned_range
from isa.semantics import (
    FALSE,
    OPAQUE,
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Read,
    Store,
    Symbolic,
    Write,
    apply,
    children,
    const,
    equal,
    inputs,
    map_inputs,
    negate,
    signed,
    walk,
)
from isa.values import Register, Units

Code = list[Op]
Meaning = Callable[..., Sequence[Effect]]  # of its operands, which are all that may be computed beforehand
Holding = dict[Expr, str]  # parts, each with the class of its variable

MOST_PARTS = 3
MOST_TRIES = 150  # and then just the root's own operands are held
MOST_EXPANSIONS = 3  # of one root, since some undo others


class Inexpressible(Exception):
    """The machine has no instructions for what was asked, or none that spare the live flags.

    Its arguments are any trees that were to be computed, for `Coverer.lacking`.
    """


class Coverer:
    """For one statement, before which no register changes. The methods return None if they find no code."""

    def __init__(self, machine: Machine, variable: Callable[[str, str], Register], dead: Units) -> None:
        """`variable` makes a new one, given a name and a class. The code may write the flags that are `dead`."""
        self.machine, self.variable, self.dead = machine, variable, dead
        self.kinds, self.expander = machine.kinds(machine.word), Expander(machine.word)
        self._held: dict[tuple[Expr, str], tuple[Register, Code | None]] = {}
        self._failed: set[object] = set()

    def instruction(self, effects: Sequence[Effect], dead: Units, accepts: Accepts | None = None) -> Op | None:
        """Every operation is chosen here, so a subclass can refuse some."""
        return instruction(self.machine, effects, dead, accepts)

    def is_hopeless(self, effects: Sequence[Effect], dead: Units) -> bool:
        """Whether trying the parts in every class can be spared."""
        return len(self.kinds) > 1 and not in_some_classes(self.machine, effects, dead)

    def assign(self, target: Register, value: Expr) -> Code | None:
        """Computed in the target, or else in another class and moved; by expansions only if neither will do."""
        for compute in (self.munched, self._derived):
            if code := self._attempt(compute, target, value):
                return code
            for kind in (kind for kind in self.machine.kinds(value.width) if kind != target.kind):
                between = self.variable("part", kind)
                move = self.instruction(_setting(target, Read(between)), self.dead)
                if move and (code := self._attempt(compute, between, value)):
                    return [*code, move]
        return None

    def perform(self, effects: Sequence[Effect], dead_after: Units | None = None) -> Code | None:
        """One operation with these effects, after those that prepare its operands. It may write `dead_after`."""
        match effects:
            case [Write(Read(target), value, guard)] if guard == TRUE and dead_after in (None, self.dead):
                return self.assign(target, value)

        def meaning(*operands: Expr) -> list[Effect]:
            parts = iter(operands)
            return [map_inputs(effect, lambda _: next(parts)) for effect in effects]

        trees = [tree for effect in effects for tree in inputs(effect)]
        if code := self.cover(meaning, trees, dead_after=dead_after):
            return code
        with suppress(NoExpansion):
            match effects:
                case [Store(address, value, guard)] if value.width < self.machine.word:
                    narrow = Apply("slice", (self.expander.bits(value), const(0, 32)), value.width)
                    return self.cover(meaning, [address, narrow, guard], dead_after=dead_after)
        return None

    def cover(
        self,
        meaning: Meaning,
        operands: Sequence[Expr],
        accepts: Accepts | None = None,
        dead_after: Units | None = None,
        whole: Expr | None = None,
    ) -> Code | None:
        """`whole` is an operand that may not be held itself, only its parts."""

        dead, hopeless = self.dead if dead_after is None else dead_after, set[tuple[Expr, ...]]()

        def match(held: Holding) -> Op | None:
            if (parts := tuple(held)) in hopeless:
                return None
            stand_ins = self._stand_ins(held)
            effects = meaning(*(_holding(operand, stand_ins) for operand in operands))
            if held and self.is_hopeless(effects, dead):
                hopeless.add(parts)
                return None
            return self.instruction(effects, dead, accepts)

        ways = (self._with(op, held) for held in self._holdings(operands, whole, match) if (op := match(held)))
        return next(filter(None, ways), None)

    def when(self, condition: Expr, effect: Effect) -> Code | None:
        """An effect of one operation, made only if `condition` holds."""
        if isinstance(condition, Const):
            return [] if condition == FALSE else self.cover(lambda: [effect], ())
        for test in (test for test in self._tests(condition) if is_test(test, self.machine.word)):
            ways = (way for reading in readings(test) for way in self._guarded(reading, effect))
            if code := min(filter(None, ways), key=len, default=None):
                return code
        return None

    def lacking(self, *trees: Expr) -> str:
        """Name the first operation within `trees` that no code computes."""
        for tree in reversed(self._parts(trees)):
            if not any(self._hold(tree, kind)[1] for kind in self.kinds):
                return _named(tree)
        return ""

    def _stand_ins(self, held: Holding) -> dict[Expr, Register]:
        """Their names are fixed, so that the matcher can remember its answers."""
        return {part: self.machine.variable(f"?{n}", kind) for n, (part, kind) in enumerate(held.items())}

    def _with(self, op: Op, held: Holding) -> Code | None:
        stand_ins = self._stand_ins(held)
        code, variables = Code(), {}
        # The scarcest class is filled last, so that computing another part cannot need it.
        for part in sorted(held, key=lambda part: -len(self.machine.classes[held[part]].registers)):
            variables[stand_ins[part]], computing = self._hold(part, held[part])
            if computing is None:
                return None
            code += computing
        last = op.with_args(variables.get(arg, arg) if isinstance(arg, Register) else arg for arg in op.args)
        return _joined(code, [last])

    def _hold(self, part: Expr, kind: str) -> tuple[Register, Code | None]:
        if (part, kind) not in self._held:
            variable = self.variable("part", kind)
            if not (code := self.assign(variable, part)):
                return variable, None
            self._held[part, kind] = variable, code
        return self._held[part, kind]

    def _attempt(self, compute: Callable[[Register, Expr], Code | None], target: Register, value: Expr) -> Code | None:
        """What fails for one variable fails for all of its class, and is not tried again; nor while it is tried."""
        key = compute, target.kind if target.virtual else target, value
        if key in self._failed:
            return None
        self._failed.add(key)
        if code := compute(target, value):
            self._failed.remove(key)
        return code

    def _derived(self, target: Register, value: Expr, expansions: int = 0) -> Code | None:
        """For a root that no instruction has."""
        if value.width != self.machine.word or expansions == MOST_EXPANSIONS:
            return None
        code, zero = None, const(0, value.width)
        match value:
            case Apply("select", (test, *arms)):
                on_a_word = Apply("select", (negate(equal(self.expander.extended(test), zero)), *arms), value.width)
                code = self._moved_if(target, test, *arms) or self.munched(target, on_a_word)
            case Apply(_, (Apply(),)) if not expansions and (truth := as_choice(value)):
                code = self._moved_if(target, *truth)
            case Apply(op, (left, right)) if op in SHIFTS and right.width == value.width > unsigned_range(right)[1]:
                code = self.shifted(target, op, left, right)
        plainer = self._halves(target, value) if isinstance(value, Const) else self.expander.expansions(value)
        ways = (self.munched(target, each) or self._derived(target, each, expansions + 1) for each in plainer)
        return code or next(filter(None, ways), None)

    def munched(self, target: Register, value: Expr) -> Code | None:
        return self.cover(partial(_setting, target), [value], whole=value)

    def _halves(self, target: Register, value: Const) -> Iterator[Expr]:
        """A long constant as an upper part and an immediate: loaded whole if it can be, or else shifted up."""

        def has(tree: Expr) -> bool:
            return bool(self.instruction(_setting(target, tree), self.dead))

        splits, width = [], value.width
        for places in reversed(range(1, width)):
            kept = value.value % (1 << places)
            for op, low in (("add", const(signed(kept, places), width)), ("or", const(kept, width))):
                upper = const(value.value - low.value, width)
                if has(Apply(op, (Read(target), low), width)):
                    if has(upper):
                        yield Apply(op, (upper, low), width)
                    splits.append((op, signed(upper.value, width) >> places, places, low))
        for op, top, places, low in splits[:1]:
            yield of(op, Apply("shl", (const(top, width), const(places, width)), width), low)

    def shifted(self, target: Register, op: str, value: Expr, amount: Expr) -> Code | None:
        """By less than the width of a word. Some machines shift right only by a negated amount."""
        (shifted, first), (places, second) = (self._in_register(each, target.kind) for each in (value, amount))
        if first is None or second is None:
            return None
        if shift := shift_within_word(self.machine, target, op, shifted, places, self.dead):
            return _joined(first, second, [shift])
        zero, word = const(0, amount.width), value.width
        spelled = (Read(places), Apply("sub", (zero, Apply("sub", (zero, Read(places)), word)), word))
        ways = (self.munched(target, Apply(op, (Read(shifted), of("and", each, word - 1)), word)) for each in spelled)
        return next((_joined(first, second, code) for code in ways if code), None)

    def _in_register(self, tree: Expr, kind: str) -> tuple[Register, Code | None]:
        return (tree.register, []) if isinstance(tree, Read) else self._hold(tree, kind or self.kinds[0])

    def _moved_if(self, target: Register, condition: Expr, then: Expr, otherwise: Expr) -> Code | None:
        result = self.variable("choice", target.kind or self.kinds[0])
        other, holding = self._in_register(then, result.kind)
        if holding is None or not (choosing := self.when(condition, Write(Read(result), Read(other)))):
            return None
        first, last = self.assign(result, otherwise), self.munched(target, Read(result))
        return _joined(holding, first, choosing, last) if first and last else None

    def _parts(self, operands: Sequence[Expr]) -> list[Expr]:
        """What a register could hold, with each tree before its own parts."""
        found = [operand for operand in operands if operand.width == self.machine.word]
        inner = [child for operand in operands for child in _data(operand)]
        return list(dict.fromkeys(reversed([*found, *self._parts(inner)])))[::-1] if inner else found

    def _holdings(
        self, operands: Sequence[Expr], whole: Expr | None, match: Callable[[Holding], object]
    ) -> Iterator[Holding]:
        def choices(parts: Sequence[Expr], numbers: Iterable[int]) -> Iterator[Holding]:
            for chosen in chain.from_iterable(combinations(parts, n) for n in numbers):
                if len(set(_outermost(operands, chosen))) == len(chosen):  # none lies only within another
                    homes = (
                        [k for k in self.kinds if not (isinstance(p, Read) and p.register.kind == k)] for p in chosen
                    )
                    yield from (dict(zip(chosen, kinds, strict=True)) for kinds in product(*homes))

        yield {}
        parts = [part for part in reversed(self._parts(operands)) if part != whole]
        parts.sort(key=lambda part: not children(part))
        yield from choices(parts, [1])
        # Holding several inner parts is worth its many tries only if the root has an instruction at all.
        direct = list(choices(list(dict.fromkeys(_outermost(operands, parts))), range(1, MOST_PARTS + 1)))
        if any(map(match, direct)):
            yield from islice(choices(parts, range(2, MOST_PARTS + 1)), MOST_TRIES)
            yield from (held for held in direct if len(held) > 1)

    def _tests(self, condition: Expr) -> Iterator[Expr]:
        """Comparisons of two words that mean `condition`, the cheapest first."""
        word = self.machine.word
        tests = [condition] if is_test(condition, word) else []
        if not tests or any(node.width == 1 for node in walk(*children(split_test(condition)[0]))):
            tests += as_tests(condition, word)
        with suppress(NoExpansion):
            if not tests and is_test(widened := self.expander.on_words(condition), word):
                tests.append(widened)
        yield from sorted(tests, key=lambda test: sum(1 for _ in walk(test)))
        inner, holds = split_test(tests[0] if tests else condition)
        last: list[Expr] = [negate(equal(self.expander.extended(inner), const(0, word)))]
        if tests and isinstance(inner, Apply):
            last[:0] = [equal(of("xor", *inner.args), const(0, word)) if inner.op == "eq" else other_signedness(inner)]
        yield from last if holds else map(negate, last)

    def _guarded(self, test: Expr, effect: Effect) -> Iterator[Code | None]:
        """By the instruction's own comparison, through the flags, or through a truth value in a register."""
        comparison, holds = split_test(test)
        assert isinstance(comparison, Apply)

        def compared(*sides: Expr) -> Expr:
            return Apply(comparison.op, sides, 1)

        def sensed(condition: Expr) -> Expr:
            return condition if holds else negate(condition)

        yield self.cover(lambda *sides: [replace(effect, guard=sensed(compared(*sides)))], comparison.args)
        if self.machine.flags:
            yield self._through_flags(lambda *sides: sensed(compared(*sides)), comparison.args, effect)
            return
        for kind in self.machine.classes:
            truth = Read(self.variable("test", kind))
            guards = (apply("slice", (truth, const(0, 32)), 1), negate(equal(truth, const(0, truth.width))))
            users = (self.instruction([replace(effect, guard=sensed(guard))], self.dead) for guard in guards)
            if user := next(filter(None, users), None):
                for extension in ("sext", "zext"):
                    setting = self.cover(partial(_truth, truth, extension, comparison.op), comparison.args)
                    yield setting and [*setting, user]

    def _through_flags(self, test: Callable[..., Expr], sides: Sequence[Expr], effect: Effect) -> Code | None:
        """Subtract for the flags' sake, and use the condition that then means `test`."""
        machine, conditions = self.machine, flag_conditions(self.machine)
        discards = [register for register in machine.visible.values() if not register.units]
        result = Read(discards[-1] if discards else self.variable("test", self.kinds[0]))
        wanted: Expr = TRUE
        guard: Expr | None = None

        def subtraction(*operands: Expr) -> list[Effect]:
            nonlocal wanted
            wanted = test(*operands)
            return [Write(result, Apply("sub", operands, machine.word))]

        def tells(compare: Op) -> bool:
            nonlocal guard
            guard = next((each for each in conditions if agree(through(each, compare), wanted)), None)
            return guard is not None

        code = self.cover(subtraction, sides, tells)
        user = self.instruction([replace(effect, guard=guard)], self.dead) if code and guard else None
        return [*code, user] if code and user else None


def _setting(target: Register, value: Expr) -> list[Effect]:
    return [Write(Read(target), value)]


def _truth(truth: Read, extension: str, relation: str, *sides: Expr) -> list[Effect]:
    return [Write(truth, Apply(extension, (Apply(relation, sides, 1),), truth.width))]


def _joined(*pieces: Code) -> Code:
    """A part that several pieces need is computed by the same operations, which stay where they come first."""
    return list(dict.fromkeys(chain(*pieces)))


def _data(tree: Expr) -> tuple[Expr, ...]:
    """Its children, less a slice's position."""
    return tree.args[:1] if isinstance(tree, Apply) and tree.op == "slice" else children(tree)


def _outermost(trees: Iterable[Expr], parts: Sequence[Expr]) -> Iterator[Expr]:
    for tree in trees:
        yield from [tree] if tree in parts else _outermost(_data(tree), parts)


def _holding(tree: Expr, variables: dict[Expr, Register]) -> Expr:
    if not variables:
        return tree
    if tree in variables:
        return Read(variables[tree])
    data = [_holding(child, variables) for child in _data(tree)]
    if isinstance(tree, Apply):
        return Apply(tree.op, (*data, *tree.args[len(data) :]), tree.width)
    return Load(data[0], tree.width) if isinstance(tree, Load) else tree


def _named(tree: Expr) -> str:
    """A word's root may only cut or extend what is really lacking."""
    match tree:
        case Apply("slice" | "sext" | "zext", (Apply() | Load() as inner, *_)):
            return _named(inner)
        case Apply(op, (first, *_)):
            return f"`{op.removeprefix(OPAQUE)}` of {max(first.width, tree.width)} bits"
        case Load(_, width):
            return f"a load of {width} bits"
        case Const(value):
            return f"the constant {value:#x}"
    return "the address of a symbol" if isinstance(tree, Symbolic) else "a copy"
