"""Turn expression trees into micro-operations that leave each value in a temporary.

Equal computations are emitted once. Dispatch is what a micro-operation costs, so common shapes become
one: a load with its offset and extension, a multiply with its add, a comparison with the choice it makes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple
from zlib import crc32

from isa.machine import Machine
from isa.semantics import (
    HERE,
    OPAQUE,
    RETURN_ADDRESS,
    SCALAR,
    Apply,
    Const,
    Expr,
    Half,
    Load,
    Operand,
    Read,
    Symbolic,
    unrounded,
)
from isa.values import Immediate, Unit
from sim.microcode import Code
from sim.slots import ONE, ZERO, Slots, mask, slots_for

BITWISE = {"and": Code.AND, "or": Code.OR, "xor": Code.XOR}
COUNTING = {"clz": Code.LEADING_ZEROS, "popcount": Code.COUNT_ONES, "reverse": Code.REVERSE}

MicroOp = list[int]  # in the order of `microcode.FIELDS`


@dataclass(frozen=True)
class Position:
    """Where a packet was linked."""

    here: int
    return_address: int
    resolve: Callable[[Immediate], int]

    def constant(self, node: Expr) -> int | None:
        """The value of `node`, if linking settles it."""
        match node:
            case Const(value):
                return value
            case Symbolic(immediate, width):
                return self.resolve(immediate) & mask(width)
            case Apply(op, ()) if op in (HERE, RETURN_ADDRESS):
                return self.here if op == HERE else self.return_address
        return None


class Test(NamedTuple):
    """A condition that holds if `slot & bit == expected`, all three being slots."""

    slot: int
    bit: int
    expected: int


def _involves_vector(node: Expr) -> bool:
    if isinstance(node, Apply):
        return node.op == "lane" or any(each.width > SCALAR for each in (node, *node.args))
    return node.width > SCALAR


class Emitter:
    def __init__(self, machine: Machine, slots: Slots, position: Position, newest: Callable[[Unit], int]) -> None:
        self.machine, self.slots, self.position = machine, slots, position
        self.newest = newest  # the slot of what the packet leaves in a unit
        self.code: list[MicroOp] = []
        self.site = 0
        self.guard = ONE  # of the effect being lowered, and so of its loads
        self._rooms = 0
        self._values: dict[tuple[int, int], tuple[int, Expr]] = {}  # by identity, which holding the tree keeps unique
        self._results: dict[tuple[int, ...], int] = {}

    def emit(self, code: Code, d: int = 0, a: int = 0, b: int = 0, c: int = 0, e: int = 0, g: int = 0) -> None:
        self.code.append([code, d, a, b, c, e, g, self.site])

    def compute(self, code: Code, a: int, b: int = 0, c: int = 0, e: int = 0, g: int = 0) -> int:
        # Loads at different sites stay apart: a store may lie between them.
        key = (code, a, b, c, e, g, self.site if code == Code.LOAD else 0)
        if key not in self._results:
            self._results[key] = result = self.slots.scratch(len(self._results))
            self.emit(code, result, a, b, c, e, g)
        return self._results[key]

    def mask(self, width: int) -> int:
        return self.slots.constant(mask(width))

    def value(self, node: Expr) -> int:
        key = (id(node), self.guard)
        if key not in self._values:
            self._values[key] = self._lower(node), node
        return self._values[key][0]

    def _lower(self, node: Expr) -> int:
        if _involves_vector(node):
            return self._vector(node)
        if isinstance(node, Read):
            return self.field(node, 0, node.width)
        if isinstance(node, Load):
            return self._load(node, node.width)
        if isinstance(node, Apply) and node.args:
            return self._scramble(node) if node.op.startswith(OPAQUE) else self._apply(node)
        known = self.position.constant(node)
        if known is None:
            assert isinstance(node, Apply)
            return self._scramble(node)
        return self.slots.constant(known)

    def _apply(self, node: Apply) -> int:
        value, constant, width = self.value, self.slots.constant, node.width
        match node.op, node.args:
            case "add", (Apply("mul", (a, b)), addend) | (addend, Apply("mul", (a, b))):
                return self.compute(Code.MULTIPLY_ADD, value(a), value(b), value(addend), self.mask(width))
            case "add", (Apply("shl", (a, Const(n))), addend) | (addend, Apply("shl", (a, Const(n)))):
                scale = constant(1 << n if n < width else 0)
                return self.compute(Code.MULTIPLY_ADD, value(a), scale, value(addend), self.mask(width))
            case "add" | "sub", (a, b):
                code = Code.ADD if node.op == "add" else Code.SUB
                return self.compute(code, value(a), value(b), e=self.mask(width))
            case "mul", (a, b):
                return self.compute(Code.MULTIPLY_ADD, value(a), value(b), ZERO, self.mask(width))
            case "and" | "or" | "xor", (a, b):
                return self.compute(BITWISE[node.op], value(a), value(b))
            case "eq" | "ult" | "slt", _:
                return self.choose(node, ONE, ZERO)
            case "not", (a,) if width == 1:
                return self.choose(a, ZERO, ONE)
            case "not", (a,):
                return self.compute(Code.XOR, value(a), self.mask(width))
            case "select", (condition, a, b):
                return self.choose(condition, value(a), value(b))
            case "zext", (a,):
                return value(a)
            case "sext", (a,):
                return self._extend(a, width)
            case "slice", (a, Const(low)):
                return self.field(a, low, width)
            case "cat", (low_part, high_part):
                return self._join(value(low_part), value(high_part), low_part.width)
            case "shl", (a, amount):
                return self.compute(Code.SHIFT_LEFT, value(a), value(amount), e=self.mask(width))
            case "lsr", (a, amount):
                return self.compute(Code.SHIFT_RIGHT, value(a), value(amount))
            case "asr", (a, Const(n)):
                return self._signed_field(value(a), min(n, width - 1), width, width)
            case "asr", (a, amount):
                return self.compute(Code.SHIFT_SIGNED, self._extend(a, 64), value(amount), e=self.mask(width))
            case "rotl", (a, amount):
                return self.compute(Code.ROTATE, value(a), value(amount), width, self.mask(width))
        return self.compute(COUNTING[node.op], value(node.args[0]), node.args[0].width)

    def _scramble(self, node: Apply) -> int:
        result = self.slots.constant(crc32(node.op.encode()))
        for slot in [self.value(arg) + n for arg in node.args for n in range(slots_for(arg.width))] or [ZERO]:
            result = self.compute(Code.SCRAMBLE, result, slot, e=self.mask(min(node.width, SCALAR)))
        if node.width <= SCALAR:
            return result
        room = self.room(node.width)
        for word in range(slots_for(node.width)):  # each, or it would hold what an earlier packet left there
            self.copy(result, SCALAR, room + word)
        return room

    def room(self, width: int) -> int:
        """Slots of its own, which no other value of this packet shares or is renamed to."""
        self._rooms += 1
        return self.slots.scratch(("room", self._rooms, width), slots_for(width))

    def copy(self, source: int, width: int, target: int | None = None, guard: int = ONE) -> int:
        target = self.room(width) if target is None else target
        self.emit(Code.COPY, target, source, c=slots_for(width), g=guard)
        return target

    def _vector(self, node: Expr) -> int:
        match node:
            case Read(register, new) if len(register.units) == 1:
                return self.newest(register.units[0]) if new else self.slots.unit(register.units[0], node.width)
            case Load(address, width):
                self.code.append(access := self.vector_access(Code.LOAD_VECTOR, self.room(width), address, width))
                return access[1]
            case Apply(op) if op.startswith(OPAQUE):
                return self._scramble(node)
        leaves: dict[Expr, Operand] = {}
        function = self._abstracted(node, leaves)
        places = [self.value(leaf) if leaf.width > SCALAR else self._pinned(self.value(leaf)) for leaf in leaves]
        from sim.native import address_of  # LLVM is loaded only for vectors

        result = self.room(node.width)
        self.emit(Code.NATIVE, a=self.slots.table((address_of(function), result, *places)))
        return result

    def _abstracted(self, node: Expr, leaves: dict[Expr, Operand]) -> Expr:
        """The part of a tree that native code computes. The engine gives it the rest."""
        if isinstance(node, Read) and node.width > SCALAR and len(node.register.units) > 1:
            halves = (replace(node, register=Half(n, "").of(node.register)) for n in (0, 1))
            node = Apply("cat", tuple(halves), node.width)
        if not isinstance(node, Apply) or node.op.startswith(OPAQUE) or not _involves_vector(node):
            return (
                node
                if isinstance(node, Const) and node.width > SCALAR
                else leaves.setdefault(node, Operand(len(leaves), node.width))
            )
        fixed = node.args[-1:] if node.op in ("slice", "lane") else ()
        args = (self._abstracted(arg, leaves) for arg in node.args[: len(node.args) - len(fixed)])
        return Apply(node.op, (*args, *fixed), node.width)

    def _pinned(self, slot: int) -> int:
        """A table names it, so it may not be renamed."""
        return self.copy(slot, SCALAR)

    def vector_access(self, code: Code, value: int, address: Expr, width: int) -> MicroOp:
        pointer, note = unrounded(address, width // 8), 0
        if pointer is not address:
            note = self.slots.roundings.setdefault(self.site, self.slots.scratch(("rounded", self.site)))
        return [code, value, *self.address(pointer), width // 8, note, self.guard, self.site]

    def _join(self, low: int, high: int, low_width: int) -> int:
        return self.compute(Code.MULTIPLY_ADD, high, self.slots.constant(1 << low_width), low, self.mask(64))

    def _signed_field(self, slot: int, low: int, top: int, width: int) -> int:
        """Bits `low` up to `top` of a slot, with their sign repeated out to `width`."""
        return self.compute(Code.FIELD, slot, 64 - top, 64 - top + low, self.mask(width))

    def _extend(self, node: Expr, width: int) -> int:
        if node.width == 1:
            return self.choose(node, self.mask(width), ZERO)
        if isinstance(node, Load):
            return self._load(node, width)
        slot, low, _ = self._locate(node, 0, node.width)
        return self._signed_field(slot, low, low + node.width, width)

    def field(self, node: Expr, low: int, width: int) -> int:
        slot, low, whole = self._locate(node, low, width)
        if low == 0 and width >= whole:
            return slot
        return self.compute(Code.FIELD, slot, 0, low, self.mask(min(width, whole - low)))

    def _locate(self, node: Expr, low: int, width: int) -> tuple[int, int, int]:
        """A slot that holds some bits of `node`, where in it they begin, and the width of its value."""
        match node:
            case Apply() if _involves_vector(node):
                pass
            case Const(number):
                return self.slots.constant(number >> low & mask(width)), 0, width
            case Read():
                return self._locate_units(node, low, width)
            case Apply("slice", (whole, Const(start))) if start + low + width <= whole.width:
                return self._locate(whole, start + low, width)
            case Apply("cat" | "zext" | "sext", (part, *_)) if low + width <= part.width:
                return self._locate(part, low, width)
            case Apply("cat", (part, rest)) if low >= part.width:
                return self._locate(rest, low - part.width, width)
        return self.value(node), low, node.width

    def _locate_units(self, node: Read, low: int, width: int) -> tuple[int, int, int]:
        slot_of = self.newest if node.new else self.slots.unit
        needed = [part for part in self.machine.parts(node.register) if low - part[2] < part[1] < low + width]
        if not needed:
            return ZERO, 0, width
        (unit, start, whole), *rest = needed
        slot = slot_of(unit)
        for unit, _, size in rest:
            slot, whole = self._join(slot, slot_of(unit), whole), whole + size
        return slot, low - start, whole

    def address(self, node: Expr) -> tuple[int, int]:
        """Two slots whose sum is `node`."""
        if isinstance(node, Apply) and node.op == "add" and node.width == self.machine.word:
            return self.value(node.args[0]), self.value(node.args[1])
        return self.value(node), ZERO

    def _load(self, node: Load, width: int) -> int:
        return self.compute(Code.LOAD, *self.address(node.address), node.width // 8, self.mask(width), self.guard)

    def choose(self, condition: Expr, then: int, otherwise: int) -> int:
        match condition:
            case Const(truth):
                return then if truth else otherwise
            case Apply("not", (opposite,)):
                return self.choose(opposite, otherwise, then)
            case Apply("eq", (a, b)):
                return self.compute(Code.EQUAL, self.value(a), self.value(b), then, otherwise)
            case Apply("ult" | "slt", (a, b)):
                sign = self.slots.constant(1 << a.width - 1) if condition.op == "slt" else ZERO
                return self.compute(Code.LESS, self.value(a), self.value(b), then, otherwise, sign)
        slot, low, _ = self._locate(condition, 0, 1)
        return self.compute(Code.SELECT, slot, self.slots.constant(1 << low), then, otherwise)

    def test(self, condition: Expr, holds: bool = True) -> Test:
        if isinstance(condition, Apply) and condition.op == "not":
            return self.test(condition.args[0], not holds)
        slot, low, _ = self._locate(condition, 0, 1)
        bit = self.slots.constant(1 << low)
        return Test(slot, bit, bit if holds else ZERO)
