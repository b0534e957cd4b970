"""Make the operations of an arm conditional.

A pure operation whose result is dead on the other path is speculated. Any other is predicated on the branch's
condition, combined with its own if it has one. Lacking such a form, it is computed on the side, up to a last step that
has one, if only a copy. So no access, and no write of a sticky or control register, happens unless the source makes it.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa.forms import Op
from isa.select.covering import Inexpressible
from isa.select.matching import plainest, select
from isa.semantics import (
    TRUE,
    Const,
    Effect,
    Expr,
    Read,
    Write,
    apply,
    both,
    inputs,
    map_inputs,
    negate,
    rewrite,
    substitute,
    units_read,
    walk,
)
from isa.values import NOTHING, Units
from ppca.analysis.effects import is_movable, is_pure
from ppca.analysis.liveness import packet_step
from ppca.ir.builder import Builder
from ppca.ir.editing import without
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Block, Bundle


def guard_after(head: Block) -> Expr:
    """The branch's condition, as it can be read after the block."""
    (branch,) = head.terminators
    number = next(number for number, packet in enumerate(head.packets) if branch in packet)
    later = NOTHING.union(*(packet_step(packet).writes for packet in head.packets[number + 1 :]))
    if later & branch.read_units or packet_step(head.packets[number]).writes & branch.old_units:
        raise Inexpressible
    (plain,) = rewrite(branch.effects, lambda node: Read(node.register) if isinstance(node, Read) else node)
    return plain.guard


def predicated(arm: Block, guard: Expr, preserved: Units, after: Units, kept: Units, builder: Builder) -> Block:
    """`arm` without its jump, to run whatever `guard` says.

    `preserved` is live on the other way, `after` when this one ends, and `kept` on either.
    """
    machine, live, tested = builder.machine, after, units_read(guard)
    for step in map(packet_step, reversed(arm.packets)):
        if step.writes & ((live & machine.flags) | (tested - machine.flags)):
            raise Inexpressible
        live = step.live_before(live)
    writer = _Arm(builder, guard, preserved | arm.locked, machine.flags - kept - tested, {})
    bare = without(arm, [op for op in arm.ops if op.ends_block or op.form is machine.packing.nop.form])
    return bare.with_packets(each for packet in bare.packets for each in writer.packets(packet))


class _Arm(NamedTuple):
    builder: Builder
    guard: Expr
    preserved: Units  # must keep their values where the guard is false
    dead: Units  # flags that may be clobbered
    combined: dict[Expr, Expr]  # for an inner guard, the one that says that `guard` holds too

    def packets(self, packet: Bundle) -> list[Bundle]:
        converted, written = self._converted(packet), packet_step(packet).writes
        for stale in [own for own in self.combined if written & units_read(own)]:
            del self.combined[stale]
        return converted

    def _converted(self, packet: Bundle) -> list[Bundle]:
        if not all(is_movable(op) and not op.form.settings.new for op in packet):
            raise Inexpressible
        ops = tuple(filter(None, (self._speculated(op) or self._predicated(op) for op in packet)))
        if len(ops) == len(packet) and not self.builder.machine.packing.fault(ops):
            return [ops]
        if len(packet) > 1:
            raise Inexpressible
        for way in (self._nested, self._prepared):
            with suppress(Inexpressible):
                return way(packet[0])
        return self._through_copy(packet[0])

    def _effects(self, op: Op) -> list[Effect]:
        flags = self.builder.machine.flags
        return [e for e in op.effects if not (isinstance(e, Write) and _is_among(e.target, flags))]

    def _reselected(self, op: Op, effects: Sequence[Effect]) -> Op | None:
        machine = self.builder.machine
        options = (o for o in select(machine, effects, self.dead) if self.dead.issuperset(o.form.disturbs))
        found = plainest(option for option in options if not machine.packing.fault([option]))
        return found and op.rewritten(found.form, found.args)

    def _speculated(self, op: Op) -> Op | None:
        flags = self.builder.machine.flags
        if not is_pure(op, flags) or (op.written_units - flags) & self.preserved:
            return None
        harmless = self.dead >= (op.written_units & flags).union(op.form.disturbs)
        return op if harmless else self._reselected(op, self._effects(op))

    def _predicated(self, op: Op) -> Op | None:
        found = self._reselected(op, [replace(e, guard=both(self.guard, e.guard)) for e in self._effects(op)])
        return found and replace(found, fresh=self.preserved.isdisjoint(found.written_units))

    def _nested(self, op: Op) -> list[Bundle]:
        """An operation that an inner `if` has made conditional already."""
        effects = self._effects(op)
        if len({effect.guard for effect in effects}) != 1:
            raise Inexpressible
        own = effects[0].guard
        guard = self.combined.get(own) or self.builder.conjunction(self.guard, own)
        combining = self.builder.take()
        found = self._reselected(op, [replace(effect, guard=guard) for effect in effects])
        if found is None:
            raise Inexpressible
        self.combined[own] = guard
        return [*combining, (replace(found, fresh=op.fresh and self.preserved.isdisjoint(found.written_units)),)]

    def _prepared(self, op: Op) -> list[Bundle]:
        """A conditional operation on parts that are computed before it, such as an address or a product."""
        effects, flags = self._effects(op), self.builder.machine.flags
        if len(effects) != 1 or effects[0].guard != TRUE or not (op.memory or is_pure(op, flags)):
            raise Inexpressible
        *parts, last = self._covered(replace(effects[0], guard=self.guard), op) or [op]
        if len(parts) != 1 or not is_pure(parts[0], flags) or parts[0].form.disturbs or last.form.disturbs:
            raise Inexpressible
        fresh = self.preserved.isdisjoint(last.written_units)
        return [
            (replace(parts[0], at=op.at, line=op.line),),
            (replace(op.rewritten(last.form, last.args), fresh=fresh),),
        ]

    def _covered(self, effect: Effect, op: Op) -> list[Op] | None:
        """The part to prefer is a constant, which can leave a loop."""
        coverer, machine = self.builder.coverer(), self.builder.machine
        for constant in (
            node for node in walk(*inputs(effect)[:-1]) if isinstance(node, Const) and node.width == machine.word
        ):
            held = self.builder.variable("constant", machine.kinds(machine.word)[0])
            last = self._reselected(op, [map_inputs(effect, partial(substitute, replacements={constant: Read(held)}))])
            if last and held in last.args and (setting := coverer.assign(held, constant)):
                return [*setting, last]
        return coverer.perform([effect])

    def _through_copy(self, op: Op) -> list[Bundle]:
        match self._effects(op):
            case [Write(Read(register) as target, value, guard)] if register.kind:
                held = Read(self.builder.variable(register.name, register.kind))
            case _:
                raise Inexpressible
        choices = (
            apply("select", (self.guard, held, target), target.width),
            apply("select", (negate(self.guard), target, held), target.width),
        )
        meanings = (Write(target, held, self.guard), *(Write(target, choice) for choice in choices))
        plain = replace(op, comments=(), fresh=False)
        code = [self._reselected(plain, [Write(held, target)])] if guard != TRUE and not op.fresh else []
        direct = None if op.memory else self._reselected(op, [Write(held, value, guard)])
        if not direct and is_pure(op, NOTHING) and op.written_units == {*register.units}:  # it works in place
            renaming = dict(zip(register.units, held.register.units, strict=True))
            code, direct = (
                [self._reselected(plain, [Write(held, target)])],
                rename_op(self.builder.machine, op, renaming, renaming),
            )
        code.append(direct)
        code.append(next(filter(None, (self._reselected(plain, [meaning]) for meaning in meanings)), None))
        if not all(code):
            raise Inexpressible
        return [(each,) for each in code if each]


def _is_among(target: Expr, units: Units) -> bool:
    return isinstance(target, Read) and len(target.register.units) == 1 and target.register.units[0] in units
