"""Read a branch's condition as a comparison, whether it comes through flags, a predicate or a register.

A test is a tree: `eq`, `ult` or `slt` of two words, perhaps negated. Flags spell one in many ways, so a
guard is not matched by its shape. Each likely test is proved equal to it, or dropped.
"""

from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from itertools import islice, product

from isa.description.vocabulary import register_word
from isa.forms import ImmediateOperand, Op
from isa.machine import Machine
from isa.select.diagrams import Undecided, same_diagrams
from isa.semantics import (
    OPERATORS,
    RELATIONS,
    TRUE,
    Apply,
    Const,
    Expr,
    Jump,
    Operand,
    Read,
    Symbolic,
    Write,
    apply,
    compute,
    const,
    negate,
    plus,
    substitute,
    walk,
)
from isa.values import Immediate

MOST_SAMPLES = 125


def split_test(test: Expr) -> tuple[Expr, bool]:
    """A test without its negation, and whether it had none."""
    return (test.args[0], False) if isinstance(test, Apply) and test.op == "not" else (test, True)


def is_test(condition: Expr, word: int) -> bool:
    comparison, _ = split_test(condition)
    return isinstance(comparison, Apply) and comparison.op in RELATIONS and comparison.args[0].width == word


def readings(test: Expr) -> Iterator[Expr]:
    """`a < 5` is also `not 4 < a`, and a machine may have only one of them with an immediate."""
    yield test
    comparison, holds = split_test(test)
    match comparison:
        case Apply("ult" | "slt" as relation, (left, Const() as right)):
            turned, step, bound = Apply(relation, (plus(right, -1), left), 1), -1, right
        case Apply("ult" | "slt" as relation, (Const() as left, right)):
            turned, step, bound = Apply(relation, (right, plus(left, 1)), 1), 1, left
        case _:
            return
    if apply(relation, (bound, plus(bound, step))[::step], 1) == TRUE:  # or the bound has wrapped round
        yield negate(turned) if holds else turned


def through(guard: Expr, setter: Op) -> Expr:
    """`guard` in terms of the inputs of the operation that sets what it reads."""
    writes = (effect for effect in setter.effects if isinstance(effect, Write) and effect.guard == TRUE)
    results = {w.target.register: w.value for w in writes if isinstance(w.target, Read)}
    reads = (node for node in walk(guard) if isinstance(node, Read) and node.register in results)
    return substitute(guard, {read: results[read.register] for read in reads})


def as_tests(guard: Expr, word: int) -> Iterator[Expr]:
    for left, right in _likely_sides(guard, word):
        sides = (side for side in (left, right) if not isinstance(side, Const))
        names: dict[Expr, Expr] = {s: Symbolic(Immediate.address_of(str(n)), word) for n, s in enumerate(sides)}
        pattern = substitute(guard, names)
        if set(_unknowns(pattern)) <= set(names.values()):
            for relation, pair in product(RELATIONS, ((left, right), (right, left))):
                test = apply(relation, pair, 1)
                for reading in (test, negate(test)):
                    if agree(pattern, substitute(reading, names)):
                        yield reading


def _likely_sides(guard: Expr, word: int) -> Iterator[tuple[Expr, Expr]]:
    for node in walk(guard):
        match node:
            case Apply("sub" | "eq" | "ult" | "slt", (left, right)) if left.width == word:
                yield left, right
            case Apply("add", (left, Const(value))) if left.width == word:
                yield left, const(-value, word)
        if node.width == word and not isinstance(node, Const):
            yield node, const(0, word)


def agree(first: Expr, second: Expr) -> bool:
    """Are two trees equal whatever they read? True is a proof; False may also mean that none was found."""
    if first == second:
        return True
    names: dict[Expr, Expr] = {each: Operand(n, each.width) for n, each in enumerate(_unknowns(first, second))}
    widths = tuple(each.width for each in names)
    return first.width == second.width and _equal(substitute(first, names), substitute(second, names), widths)


@lru_cache(maxsize=1 << 14)
def _equal(first: Expr, second: Expr, widths: tuple[int, ...]) -> bool:
    """Cheapest first: most candidates already differ at the edges of the operands' ranges."""
    edges = product(*(sorted({0, 1, (1 << width - 1) - 1, 1 << width - 1, (1 << width) - 1}) for width in widths))
    if any(evaluate(first, point) != evaluate(second, point) for point in islice(edges, MOST_SAMPLES)):
        return False
    try:
        return same_diagrams(first, second)
    except Undecided:
        from isa.select.bitvectors import proved_equal

        return proved_equal(first, second, widths)


def _unknowns(*roots: Expr) -> list[Expr]:
    """What no operator defines: registers, loads, symbols and opaque functions."""
    found = (n for n in walk(*roots) if not (isinstance(n, Const) or (isinstance(n, Apply) and n.op in OPERATORS)))
    return list(dict.fromkeys(found))


def evaluate(tree: Expr, operands: Sequence[int]) -> int:
    if isinstance(tree, Apply):
        return compute(tree, [evaluate(arg, operands) for arg in tree.args])
    assert isinstance(tree, Operand | Const)
    return operands[tree.index] if isinstance(tree, Operand) else tree.value


@cache
def flag_conditions(machine: Machine) -> Sequence[Expr]:
    """The conditions on flags that a jump can have."""
    label = Immediate.address_of("label")
    words = {register_word(machine.by_units[flag,]) for flag in machine.flags} | {"not", "and", "or", "xor"}
    forms = machine.instructions.mentioning([Jump(Symbolic(label, machine.word))], frozenset(words))
    direct = (form for form in forms if [type(kind) for kind in form.operands] == [ImmediateOperand])
    jumps = (Op(form, (label,)).jump for form in direct)
    return list(dict.fromkeys(jump.guard for jump in jumps if jump and jump.guard != TRUE))


def opposite(machine: Machine, guard: Expr) -> Expr:
    """`not guard`, spelled as the machine's instructions spell it if they do."""
    on_flags = any(isinstance(n, Read) and machine.flags.issuperset(n.register.units) for n in walk(guard))
    spellings = flag_conditions(machine) if on_flags else []
    return next((each for each in spellings if agree(each, negate(guard))), negate(guard))
