"""Follow the values that a routine was entered with, through copies and stack slots, to each of its packets.

This finds the registers that it leaves unchanged, and where it has saved the others. It takes a slot to
be written only by stores that evidently reach it.
"""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase
from functools import cache, cached_property, lru_cache
from typing import NamedTuple

from isa.assembly.program import Unmodelled
from isa.forms import Op
from isa.machine import Helper, Machine, units_of
from isa.semantics import TRUE, Apply, Const, Expr, Load, Read, Store, Write, signed
from isa.values import Unit
from ppca.check.flow import Call, Flow

DEEPEST_CALLS = 40  # a callee below these is taken to change all that the convention allows


class Piece(NamedTuple):
    """So many bits of a value: what `unit` held at the entry plus `offset`, or without a unit, anything."""

    width: int
    unit: Unit | None = None
    offset: int = 0


Value = tuple[Piece, ...]  # least significant first; empty if nothing is known
Holdings = Mapping[Unit | int, Value]  # of units, and of the words at offsets from the entry's stack pointer


def helper_named(machine: Machine, label: str | None) -> Helper | None:
    return next((each for each in machine.convention.helpers if label and fnmatchcase(label, each.pattern)), None)


@lru_cache(maxsize=4)
def saves_of(flow: Flow) -> "Saves":
    return Saves(flow)


class Saves:
    def __init__(self, flow: Flow) -> None:
        self.flow, self.machine = flow, flow.machine
        self.at_entry: Holdings = {unit: (Piece(width, unit),) for unit, width in self.machine.widths.items()}
        self.before = cache(self._before)
        self._stack = units_of([self.machine.convention.stack])
        self._unchanged: dict[int, frozenset[Unit]] = {}
        self._depth = 0

    def unchanged(self, start: int) -> frozenset[Unit]:
        """Of the units that a routine may change, those that this one never writes or evidently restores."""
        if start not in self._unchanged and self._depth < DEEPEST_CALLS:
            self._unchanged[start] = frozenset()  # for a recursive call
            self._depth += 1
            self._unchanged[start] = self._find_unchanged(start)
            self._depth -= 1
        return self._unchanged.get(start, frozenset())

    def _find_unchanged(self, start: int) -> frozenset[Unit]:
        flow, kept = self.flow, set(self.machine.caller_saved)
        written, restored = set[Unit](), set[Unit]()
        for position, arriving in self.before(start).items():
            step, after = flow.steps[position], self.after(position, arriving)
            own = {unit for op in flow.ops(position) for unit in op.written_units}
            written.update(own, *map(self._changed_by, step.calls))
            if fetched := {unit for unit in own if self.is_intact(unit, after)}:
                restored |= fetched
                # A value that is fetched to be used only happens to be in its first register again.
                kept -= fetched & flow.live_after(position, flow.maybe_live)
            if step.returns or not after:
                kept = {unit for unit in kept if self.is_intact(unit, after)}
            kept.difference_update(*map(self._changed_by, step.tail_calls))
        return frozenset(kept - (written - restored))

    def is_intact(self, unit: Unit, held: Holdings) -> bool:
        return unit in held and held[unit] == self.at_entry.get(unit)

    def stack_offset(self, value: Value) -> int | None:
        return value[0].offset if len(value) == 1 and value[0].unit in self._stack else None

    def lowest_stack(self, start: int) -> int:
        """As far as it is known, from where the stack pointer was at `start`."""
        pointers = (held.get(unit, ()) for held in self.before(start).values() for unit in self._stack)
        return min((self.stack_offset(value) or 0 for value in pointers), default=0)

    def has_fixed_place(self, position: int, op: Op) -> bool:
        """Whether an operation accesses one place in the stack by whichever way it is reached, as for an argument."""
        held = self._from_any_start.get(position, {})
        return all(self.stack_offset(self._value(access.address, held)) is not None for access in op.memory)

    @cached_property
    def _from_any_start(self) -> Mapping[int, Holdings]:
        flow = self.flow
        starts = {*flow.routine_starts, *(position for position, earlier in flow.predecessors.items() if not earlier)}
        starts |= {call.target for step in flow.steps.values() for call in step.calls if call.target is not None}
        return flow.propagate(dict.fromkeys(starts, self.at_entry), self.after, _common)

    def _before(self, start: int) -> Mapping[int, Holdings]:
        return self.flow.propagate({start: self.at_entry}, self.after, _common)

    def after(self, position: int, held: Holdings) -> Holdings:
        """Once a packet has run, and any call that it makes has returned."""
        if isinstance(self.flow.listing.packets[position], Unmodelled):
            return {}
        return _without(self.issued(position, held), map(self._changed_by, self.flow.steps[position].calls))

    def _changed_by(self, call: Call) -> frozenset[Unit]:
        if call.target is not None:
            return self.machine.caller_saved - self.unchanged(call.target)
        helper = helper_named(self.machine, call.label)
        return self.machine.caller_saved | units_of(helper.writes if helper else ())

    def issued(self, position: int, held: Holdings) -> Holdings:
        """Once the operations of a packet have had their effects."""
        after = dict(held)
        for op in self.flow.ops(position):
            for unit in op.form.disturbs:
                after.pop(unit, None)
            for effect in op.effects:
                if isinstance(effect, Write | Store):
                    for place, value in self._changes(effect, held):
                        if value and (effect.guard == TRUE or value == held.get(place)):
                            after[place] = value
                        else:
                            after.pop(place, None)
        return after

    def _changes(self, effect: Write | Store, held: Holdings) -> Iterable[tuple[Unit | int, Value]]:
        value = self._value(effect.value, held)
        if isinstance(effect, Store):
            words = self._words(effect.address, effect.value.width, held)
            return [(word, _cut(value, low, self.machine.word)) for word, low in words]
        assert isinstance(effect.target, Read)
        return [(unit, _cut(value, low, width)) for unit, low, width in self.machine.parts(effect.target.register)]

    def _words(self, address: Expr, width: int, held: Holdings) -> list[tuple[int, int]]:
        """The words of the stack that an access touches, each with the bit of the value that it starts at."""
        offset, size = self.stack_offset(self._value(address, held)), self.machine.word // 8
        if offset is None:
            return []
        words = range(offset - offset % size, offset + width // 8, size)
        return [(word, 8 * size * n) for n, word in enumerate(words[:: 1 if self.machine.endian == "little" else -1])]

    def _value(self, node: Expr, held: Holdings) -> Value:
        word = self.machine.word
        match node:
            case Read(register, False):
                return _joined((held.get(unit, ()), width) for unit, _, width in self.machine.parts(register))
            case Load(address, width) if width >= word:
                return _joined((held.get(at, ()), word) for at, _ in self._words(address, width, held))
            case Apply("add" | "sub" as sign, (base, Const(amount, width))):
                if len(value := self._value(base, held)) == 1:
                    moved = value[0].offset + (amount if sign == "add" else -amount)
                    return (value[0]._replace(offset=signed(moved % (1 << width), width)),)
            case Apply("cat", joined):
                return _joined((self._value(part, held), part.width) for part in joined)
            case Apply("zext" | "sext", (narrow,), width):
                return _joined([(self._value(narrow, held), narrow.width), ((), width - narrow.width)])
            case Apply("slice", (whole, Const(low)), width):
                return _cut(self._value(whole, held), low, width)
        return ()


def _joined(values: Iterable[tuple[Value, int]]) -> Value:
    pieces = tuple(piece for value, width in values for piece in value or (Piece(width),))
    return pieces if any(piece.unit for piece in pieces) else ()


def _cut(value: Value, low: int, width: int) -> Value:
    """A piece that is cut through is lost."""
    values, start = list[tuple[Value, int]](), 0
    for piece in value:
        inside = min(start + piece.width, low + width) - max(start, low)
        if inside > 0:
            values.append(((piece,) if inside == piece.width else (), inside))
        start += piece.width
    return _joined(values) if start >= low + width else ()


def _without(held: Holdings, groups: Iterable[frozenset[Unit]]) -> Holdings:
    lost = frozenset[Unit]().union(*groups)
    return {place: value for place, value in held.items() if place not in lost} if lost else held


def _common(a: Holdings, b: Holdings) -> Holdings:
    return {place: value for place, value in a.items() if b.get(place) == value}
