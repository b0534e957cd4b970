"""Operations that use a register only as a pointer, so that its steps can move across them with a new offset."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa.forms import Op, per_op
from isa.semantics import (
    Effect,
    Expr,
    Load,
    Read,
    Store,
    Write,
    const,
    inputs,
    map_inputs,
    rounded,
    transform,
    units_read,
    unrounded,
)
from isa.values import Register, Unit
from ppca.analysis.affine import Affine, affine, results


class PointerUse(NamedTuple):
    offset: int | None  # of its access, if it makes one
    step: int


def _displacement(value: Affine | None, unit: Unit) -> int | None:
    return value.constant if value and value.terms == {(unit, 1)} else None


@per_op
def steps(op: Op) -> dict[Unit, int]:
    """The units to which `op` adds a constant."""
    moved = ((unit, _displacement(value, unit)) for unit, value in results(op, {}).items())
    return {unit: step for unit, step in moved if step is not None}


def pointer_use(op: Op, pointer: Register) -> PointerUse | None:
    """None if `op` does anything with `pointer` but add constants to it, for an address or for a step."""
    (unit,) = pointer.units
    step = steps(op).get(unit) if unit in op.written_units else 0
    offset, *others = {_displacement(affine(access.address, {}), unit) for access in op.memory} or [None]
    if step is None or others or (op.memory and offset is None):
        return None
    rest = accessing(op, pointer, const(0, pointer.width)) if op.memory else []
    return None if unit in units_read(*(tree for each in rest for tree in inputs(each))) else PointerUse(offset, step)


def accessing(op: Op, pointer: Register, address: Expr) -> list[Effect]:
    """The effects of an access at another address, less its step."""
    kept = (effect for effect in op.effects if not (isinstance(effect, Write) and effect.target == Read(pointer)))
    return [readdressed(effect, lambda _: address) for effect in kept]


def readdressed(effect: Effect, moved: Callable[[Expr], Expr]) -> Effect:
    def address(old: Expr, width: int) -> Expr:
        pointer = unrounded(old, width // 8)
        return moved(old) if pointer is old else rounded(moved(pointer), width // 8)

    def rule(node: Expr) -> Expr:
        return Load(address(node.address, node.width), node.width) if isinstance(node, Load) else node

    effect = map_inputs(effect, partial(transform, rule=rule))
    return replace(effect, address=address(effect.address, effect.value.width)) if isinstance(effect, Store) else effect
