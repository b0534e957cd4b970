"""Pointers that only ever step by constants, and the accesses that can cross those steps with a new offset."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import select
from isa.semantics import (
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Load,
    Read,
    Store,
    Write,
    inputs,
    plus,
    signed,
    substitute,
    walk,
)
from isa.values import Unit
from ppca.ir.routine import Bundle


class Pointers:
    def __init__(self, machine: Machine, packets: Sequence[Bundle]) -> None:
        self.machine = machine
        ops = [op for packet in packets for op in packet]
        self.steps = {op: _steps(op) for op in ops}
        irregular = {unit for op in ops for unit in op.written_units - self.steps[op].keys()}
        self.strides: dict[Unit, int] = {}  # in one iteration
        self.bases: dict[Op, tuple[Read, int]] = {}  # of each access that floats, with how far that had stepped
        for packet in packets:
            for op in packet:
                if base := _sole_base(op):
                    self.bases[op] = base, self.strides.get(base.register.units[0], 0)
            for unit, step in (pair for op in packet for pair in self.steps[op].items()):
                self.strides[unit] = self.strides.get(unit, 0) + step
        # Without edges, nothing would keep an access from coming too soon after a slow step.
        earliest = min((access.stage for op in self.bases for access in op.reads), default=0)
        slow = (a for op in ops for a in op.writes if machine.timing.distance(a.stage, earliest) > 1)
        regular = self.strides.keys() - irregular - {unit for access in slow for unit in access.register.units}
        self.bases = {op: pair for op, pair in self.bases.items() if pair[0].register.units[0] in regular}
        self.units = frozenset(base.register.units[0] for base, _ in self.bases.values())

    def floats(self, op: Op, unit: Unit) -> bool:
        return op in self.bases and self.bases[op][0].register.units == (unit,)

    def adjusted(self, op: Op, iteration: int, stepped: Mapping[Unit, int]) -> list[Op]:
        """The forms of `op` for one iteration, once the pointers have moved by `stepped` since the first."""
        base, within = self.bases[op]
        (unit,) = base.register.units
        error = iteration * self.strides[unit] + within - stepped.get(unit, 0)
        moved = {access.address: plus(access.address, error) for access in op.memory}
        found = select(
            self.machine,
            [_readdressed(effect, moved) for effect in op.effects],
            self.machine.flags - op.written_units,
        )
        return [
            op.rewritten(each.form, each.args)
            for each in found
            if not each.form.settings.new and each.written_units == op.written_units
        ]


def _steps(op: Op) -> dict[Unit, int]:
    found = {}
    for effect in op.effects:
        match effect:
            case Write(Read(register) as target, Apply("add" | "sub" as way, (source, Const(step, width))), guard):
                if (
                    guard == TRUE
                    and source == target
                    and sum(register.units[0] in a.register.units for a in op.writes) == 1
                ):
                    found[register.units[0]] = signed(step, width) * (1 if way == "add" else -1)
    return found


def _sole_base(op: Op) -> Read | None:
    """The register that an access adds a constant to, if it does nothing else with it."""
    if len({access.address for access in op.memory}) != 1 or op.form.settings.new:
        return None
    match op.memory[0].address:
        case (Read() as base) | Apply("add" | "sub", (Read() as base, Const())) if len(base.register.units) == 1:
            elsewhere = (_readdressed(effect, {op.memory[0].address: Const(0, base.width)}) for effect in op.effects)
            others = {
                u
                for n in walk(*(part for e in elsewhere for part in inputs(e)))
                if isinstance(n, Read)
                for u in n.register.units
            }
            return base if base.register.units[0] not in others | op.written_units else None
    return None


def _readdressed(effect: Effect, moved: Mapping[Expr, Expr]) -> Effect:
    def inside(tree: Expr) -> Expr:
        return substitute(tree, {n: replace(n, address=moved[n.address]) for n in walk(tree) if isinstance(n, Load)})

    if isinstance(effect, Store):
        return Store(moved[effect.address], inside(effect.value), effect.guard)
    return replace(effect, value=inside(effect.value)) if isinstance(effect, Write) else effect
