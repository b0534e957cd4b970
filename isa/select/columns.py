"""See a vector unit as many copies of a packed machine, side by side.

A column is one word of each vector. Most instructions do the same in every column, and stay within it, so they can be
learnt as if their registers were words and pairs of words. The few that carry bytes from one column to another are
looked up by the bytes that they move.
"""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from isa.forms import Form, Op
from isa.machine import Machine
from isa.select.normalising import normal
from isa.select.shuffles import on_stand_ins, with_registers
from isa.semantics import (
    SCALAR,
    TRUE,
    Apply,
    Const,
    Expr,
    Read,
    Write,
    apply,
    const,
    registers_read,
    substitute,
    transform,
    walk,
)
from isa.values import Register
from isa.vectors import bits, joined, scalar

MOST_VARIANTS = 8  # of a line of the description that moves bytes
Origin = tuple[int, int]  # which operand, and which of its bytes


def vector_width(machine: Machine) -> int:
    """Of the widest register that is no pair, or 0 if that is a scalar."""
    return max((each.width for each in machine.classes.values() if each.width > SCALAR and not each.halves), default=0)


def in_column(op: Op, results: Mapping[Register, Expr], machine: Machine) -> tuple[Op, dict[Register, Expr]] | None:
    """The operation and its results on registers of one column, if the first and the last column do the same."""
    count = vector_width(machine) // machine.word
    narrow = {r: r._replace(width=r.width // count) for r in op.args if isinstance(r, Register) and r.width > SCALAR}
    if op.form.settings.written or not results.keys() <= narrow.keys():
        return None

    def places(register: Register, column: int) -> list[range]:
        size = narrow[register].width // len(register.units)
        return [range(low, low + size) for low in range(column * size, register.width, count * size)]

    def narrowed(register: Register, column: int) -> Expr:
        def field(node: Expr) -> Expr:
            match node:
                case Apply("slice", (Read(whole), Const(low)), width) if whole in narrow:
                    own = [bit for each in places(whole, column) for bit in each]
                    if low in own and low + width - 1 in own:
                        return apply("slice", (Read(narrow[whole]), const(own.index(low), 32)), width)
            return node

        return transform(joined([bits(results[register], p.start, len(p)) for p in places(register, column)]), field)

    first, last = ({narrow[each]: narrowed(each, column) for each in results} for column in (0, count - 1))
    if first != last or any(node.width > 2 * SCALAR or node in [*map(Read, narrow)] for node in walk(*first.values())):
        return None
    return with_registers(op, narrow), first


def is_scalar(stand_in: Register, machine: Machine) -> bool:
    """That of a vector is as narrow as a column."""
    return machine.classes[stand_in.kind].width == stand_in.width


class Move(NamedTuple):
    op: Op  # on stand-ins
    result: Register
    operands: tuple[Register, ...]
    controls: Mapping[Register, int]  # the scalars that steer it


def splat(machine: Machine) -> Move | None:
    """A word to every column."""
    size, word = vector_width(machine) // 8, machine.word // 8
    return _move(machine, (machine.word,), tuple((0, n % word) for n in range(size)), ())


def extract(machine: Machine, column: int) -> Move | None:
    word = machine.word // 8
    wanted = tuple((0, column * word + n) for n in range(word))
    return _move(machine, (vector_width(machine),), wanted, (column * word, column))


def slide(machine: Machine, back: int) -> Move | None:
    """The vector that starts `back` bytes before the second of two that follow each other."""
    size = vector_width(machine) // 8
    wanted = tuple(divmod(size - back + n, size) for n in range(size))
    return _move(machine, (8 * size, 8 * size), wanted, (back, size - back))


def deal(machine: Machine, inverse: bool) -> Move | None:
    """From two vectors to a pair, of their even words and their odd words."""
    size, word = vector_width(machine) // 8, machine.word // 8
    order = [*range(0, 2 * size // word, 2), *range(1, 2 * size // word, 2)]
    order = [order.index(n) for n in range(len(order))] if inverse else order
    wanted = tuple(divmod(word * each + n, size) for each in order for n in range(word))
    return _move(machine, (8 * size, 8 * size), wanted, (word, -word))


@cache
def _move(machine: Machine, widths: tuple[int, ...], wanted: tuple[Origin, ...], amounts: Sequence[int]) -> Move | None:
    """`amounts` are tried for an immediate, and then for a scalar operand."""
    candidates = [(form, each) for each in (*amounts, None) for form in _moving_forms(machine)]
    for op, result, value in filter(None, (_only_result(machine, *each) for each in candidates)):
        read = list(dict.fromkeys(registers_read(value)))
        for operands in product(*([each for each in read if each.width == width] for width in widths)):
            others = [each for each in read if each not in operands]
            if result.width == 8 * len(wanted) and result not in read and len(others) < 2:
                for controls in [dict.fromkeys(others, amount) for amount in amounts] if others else [{}]:
                    steered = scalar(substitute(value, {Read(r): const(n, r.width) for r, n in controls.items()}))
                    if _moves(steered, operands, wanted):
                        return Move(op, result, operands, controls)
    return None


def _moves(value: Expr, operands: Sequence[Register], wanted: Iterable[Origin]) -> bool:
    def byte(tree: Expr, number: int) -> Expr:
        return normal(bits(tree, 8 * number, 8))

    return all(byte(value, n) == byte(Read(operands[which]), number) for n, (which, number) in enumerate(wanted))


@cache
def _moving_forms(machine: Machine) -> Sequence[Form]:
    def has_vectors(form: Form) -> bool:
        found = filter(None, (_only_result(machine, form, n) for n in (None, 1)))
        return any(op.has_vectors for op, *_ in found)

    return machine.instructions.variants(has_vectors, MOST_VARIANTS, None)


@cache
def _only_result(machine: Machine, form: Form, immediate: int | None) -> tuple[Op, Register, Expr] | None:
    op = on_stand_ins(machine, form, immediate)
    match op and op.effects:
        case [Write(Read(result), value, guard)] if op and guard == TRUE:
            return op, result, value
    return None
