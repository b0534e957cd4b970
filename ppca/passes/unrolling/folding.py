"""Clean up unrolled code: counters become constants, steps become offsets, and a plain load is made once.

An operation that only sets a constant, copies, or adds a constant is put off. Later ones take its value in place of its
register where the machine has a form for that, and it is written out only when one does not, or at the block's end.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from isa.forms import Op
from isa.select.matching import is_dead, select
from isa.semantics import (
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Read,
    Write,
    apply,
    const,
    map_inputs,
    plus,
    transform,
    units_read,
)
from isa.values import NOTHING, Register, Unit, Units
from ppca.analysis.affine import Extent, Trace, affine
from ppca.analysis.effects import in_place_of, is_movable, is_pure
from ppca.analysis.liveness import Liveness, packet_step
from ppca.analysis.pointers import steps
from ppca.ir.builder import Builder
from ppca.ir.routine import Block, Bundle


class _Owed(NamedTuple):
    """A constant, perhaps added to what another register, or this one, really holds."""

    root: Unit | None
    offset: int
    op: Op


class _Loaded(NamedTuple):
    value: Expr
    unit: Unit
    extent: Extent


def folded(liveness: Liveness, index: int, constants: Mapping[Unit, int], builder: Builder) -> Block:
    """`constants` are in their registers when the block starts. Raises `Inexpressible`."""
    block, word = liveness.routine.blocks[index], builder.machine.word
    words = (each for each in liveness.routine.registers if each.kind and len(each.units) == 1 and each.width == word)
    folder = _Folder({each.units[0]: each for each in words if each.units[0] not in block.locked}, constants, builder)
    for packet, (step, live) in zip(block.packets, liveness.forwards(index), strict=False):
        folder.live = step.live_before(live) | live
        folder.add(packet, builder.machine.flags - live)
    folder.live = liveness.after_packets(index)
    folder.settle(folder.live)
    return block.with_packets(folder.packets)


class _Folder:
    def __init__(self, registers: Mapping[Unit, Register], constants: Mapping[Unit, int], builder: Builder) -> None:
        self.registers, self.builder, self.machine, self.word = (
            registers,
            builder,
            builder.machine,
            builder.machine.word,
        )
        self.constants = {unit: value for unit, value in constants.items() if unit in registers}
        self.owed: dict[Unit, _Owed] = {}
        self.loaded: list[_Loaded] = []
        self.packets: list[Bundle] = []
        self.live: Units = NOTHING  # before or after the packet at hand
        self.ended = False  # nothing may be added after a jump

    def add(self, packet: Bundle, dead: Units) -> None:
        op, *others = packet
        self.ended |= any(each.ends_block for each in packet)
        if self.ended or not all(map(is_movable, packet)):
            self.settle(self.live)
            self.loaded = []
        elif not (others or op.form.settings.new or op.form.settings.defines) and self._fold(op, dead):
            return
        step = packet_step(packet)
        self.settle(step.reads | (step.writes - step.kills))
        self._spare(step.writes)
        self._emit(packet)

    def settle(self, units: Units) -> None:
        for unit in sorted(units):
            if unit in self.owed:
                self._spare(frozenset({unit}))
                owed = self.owed.pop(unit)
                if (owed.root, owed.offset) != (unit, 0):
                    self.builder.at, self.builder.dead = owed.op.at, self.machine.flags - self.live
                    self.builder.assign(self.registers[unit], self._tree(owed.root, owed.offset))
                    for packet in self.builder.take():
                        self._emit(tuple(replace(op, line=owed.op.line, comments=owed.op.comments) for op in packet))
                    self.constants |= {} if owed.root else {unit: owed.offset}

    def _spare(self, units: Units) -> None:
        """Write out what counts on registers that are about to change."""
        dependents = frozenset(unit for unit, owed in self.owed.items() if owed.root in units - {unit})
        self.owed = {unit: owed for unit, owed in self.owed.items() if unit in self.live or unit not in dependents}
        self.settle(dependents)

    def _emit(self, packet: Bundle) -> None:
        written, stores = packet_step(packet).writes, [e for each in Trace([packet]).extents.values() for e in each]
        self.loaded = [
            each
            for each in self.loaded
            if written.isdisjoint(units_read(each.value) | {each.unit}) and not any(map(each.extent.conflicts, stores))
        ]
        for unit in written:
            self.owed.pop(unit, None)
            self.constants.pop(unit, None)
        self.packets.append(packet)

    def _fold(self, op: Op, dead: Units) -> bool:
        effects = [each for each in op.effects if not is_dead(each, dead)]
        match effects:
            case [Write(Read(target), value, guard)] if guard == TRUE and is_pure(op, self.machine.flags):
                if self._put_off(target, self._known(value, constants=True), op):
                    return True
        moved = {unit: step for unit, step in steps(op).items() if op.memory and unit in self.registers}
        targets = [Read(self.registers[unit]) for unit in moved]
        rest = [each for each in effects if not (isinstance(each, Write) and each.target in targets)]
        self.settle(op.written_units - op.killed_units)
        self.settle(NOTHING.union(*(a.register.units for a in op.reads if len(a.register.units) > 1)))
        if not self._reselect(op, rest, dead, constants=True):
            bases = units_read(*(access.address for access in op.memory))
            self.settle(op.read_units - bases)
            if not (op.memory and self._reselect(op, rest, dead, constants=False)):
                return False
        for pointer, step in zip(targets, moved.values(), strict=True):
            stepped = self._put_off(
                pointer.register, plus(self._known(pointer, constants=False), step), replace(op, comments=())
            )
            assert stepped
        return True

    def _reselect(self, op: Op, effects: Sequence[Effect], dead: Units, constants: bool) -> bool:
        wanted = [map_inputs(effect, partial(self._known, constants=constants)) for effect in effects]
        loading = wanted[0] if len(wanted) == 1 and op.form.settings.load and not op.observed else None
        if not (isinstance(loading, Write) and isinstance(loading.target, Read) and loading.guard == TRUE):
            loading = None
        for earlier in (each for each in self.loaded if loading and each.value == loading.value):
            assert loading and isinstance(loading.target, Read)
            if self._put_off(loading.target.register, Read(self.registers[earlier.unit]), op):
                return True
        new = (
            op
            if wanted == list(op.effects)
            else in_place_of(op, select(self.machine, wanted, dead))
            if wanted
            else None
        )
        if new is None or self.machine.packing.size([new]) > self.machine.packing.size([op]):
            return False
        self._spare(new.written_units)
        self._emit((new,))
        for unit in (
            new.written_units & self.registers.keys()
            if loading and new.written_units.isdisjoint(new.read_units)
            else ()
        ):
            if loading and loading.target == Read(self.registers[unit]):
                self.loaded.append(_Loaded(loading.value, unit, Trace([(new,)]).extents[new][0]))
        return True

    def _put_off(self, target: Register, value: Expr, op: Op) -> bool:
        """Unless `value` is more than a constant added to a register of the same class."""
        found, (unit, *_) = affine(value, {}), target.units or ("",)
        if found is None or target.units != (unit,) or unit not in self.registers or len(found.terms) > 1:
            return False
        root, factor = next(iter(found.terms), (None, 1))
        if root is not None and not (
            factor == 1
            and isinstance(root, str)
            and root in self.registers
            and self.registers[root].kind == target.kind
        ):
            return False
        if root != unit:
            self._spare(frozenset({unit}))  # or two registers could come to wait for each other
        self.loaded = [each for each in self.loaded if each.unit != unit]
        self.owed[unit] = _Owed(root, found.constant, op)
        return True

    def _known(self, tree: Expr, constants: bool) -> Expr:
        """In terms of what the registers really hold; and of the `constants` in them, if so asked."""

        def rule(node: Expr) -> Expr:
            match node:
                case Read(Register(units=(unit,))) if unit in self.registers:
                    root, offset = self.owed[unit][:2] if unit in self.owed else (unit, 0)
                    if constants and root and root in self.constants:
                        return const(offset + self.constants[root], self.word)
                    return node if (root, offset) == (unit, 0) else self._tree(root, offset)
                case Apply("add", (other, Const(value)) | (Const(value), other)) if node.width == self.word:
                    return plus(other, value)
                case Apply("shl", (other, Const(0))):
                    return other
            return apply(node.op, node.args, node.width) if isinstance(node, Apply) and node.args else node

        affected = self.owed.keys() | (self.constants.keys() if constants else ())
        return tree if affected.isdisjoint(units_read(tree)) else transform(tree, rule)

    def _tree(self, root: Unit | None, offset: int) -> Expr:
        return plus(Read(self.registers[root]), offset) if root else const(offset, self.word)
