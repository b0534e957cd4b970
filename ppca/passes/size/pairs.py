"""A write of a register pair as two moves, and two moves as one write. Either may be the smaller."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from isa.forms import Form, Op
from isa.machine import Machine
from isa.select.matching import assign
from isa.semantics import TRUE, Apply, Const, Expr, Read, Symbolic, Write, apply, const
from isa.values import Register, Value
from ppca.passes.size.shapes import is_relocated


def as_move(op: Op) -> tuple[Register, Expr] | None:
    """The destination and value of an operation that only writes one register."""
    match op.effects:
        case [Write(Read(register), value, guard)] if guard == TRUE and not op.form.settings.new:
            return register, value
    return None


def split(op: Op, machine: Machine) -> Sequence[Op]:
    """Two moves that do the same when they share a packet; or else `op`."""
    halves = _halves(op.form, op.args, machine) if len(op.written_units) == 2 else ()
    if not halves:
        return [op]
    return [op.rewritten(halves[0].form, halves[0].args), replace(halves[1], at=op.at, line=op.line)]


def fused(first: Op, second: Op, machine: Machine) -> Op | None:
    """One operation that does what the two do when they share a packet."""
    for low, high in ((first, second), (second, first)):
        pair = machine.by_units.get((*low.written_units, *high.written_units))
        if pair and pair.kind and (a := as_move(low)) and (b := as_move(high)):
            plain = _is_leaf(a[1]) and _is_leaf(b[1])
            if plain and (op := _assignment(pair, a[1], b[1], machine)):
                return replace(op, at=first.at, line=first.line, comments=first.comments + second.comments)
    return None


def _is_leaf(value: Expr) -> bool:
    return isinstance(value, Read | Const) or (isinstance(value, Symbolic) and not is_relocated(value.value))


@lru_cache(maxsize=1 << 12)
def _assignment(pair: Register, low: Expr, high: Expr, machine: Machine) -> Op | None:
    folded, whole = apply("cat", (low, high), pair.width), Apply("cat", (low, high), pair.width)
    return assign(machine, pair, whole) or assign(machine, pair, folded)


@lru_cache(maxsize=1 << 12)
def _halves(form: Form, args: tuple[Value, ...], machine: Machine) -> tuple[Op, ...]:
    if not (move := as_move(Op(form, args))) or not move[0].kind:
        return ()
    pair, width = move[0], move[0].width // 2
    match move[1]:
        case Const(value):
            parts: Sequence[Expr] = (const(value, width), const(value >> width, width))
        case Read(source) if source.kind and len(source.units) == 2:
            parts = [Read(machine.by_units[unit,]) for unit in source.units]
        case Apply("cat", parts) if all(_is_leaf(part) and part.width == width for part in parts):
            pass
        case _:
            return ()
    ops = [assign(machine, machine.by_units[unit,], part) for unit, part in zip(pair.units, parts, strict=True)]
    return tuple(filter(None, ops)) if all(ops) else ()
