"""Which registers point into the stack, and where, counted from the stack pointer at the entry.

Offsets below 0 are the routine's own frame, and the rest is its caller's. Room that ppca makes between the
two moves the frame away from the incoming arguments, so every way of reaching those must be known. As in C,
an address with a variable part is taken to stay on the side where it started, and a callee to leave the
stack as it found it.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isa.diagnostics import Span
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import TRUE, Apply, Expr, Read, Store, Write
from isa.values import Unit
from ppca.analysis.affine import Affine, affine
from ppca.ir.graphs import propagate
from ppca.ir.routine import Block, Bundle, Routine

SLOTS, NO_SLOT = (frozenset({("frame", part)}) for part in ("ppca's slots", "the rest"))  # regions of memory


class NoFrame(Exception):
    """ppca cannot keep anything on this routine's stack."""

    def __init__(self, reason: str, at: Span | None) -> None:
        super().__init__(reason)
        self.reason, self.at = reason, at


class Place(NamedTuple):
    offset: int
    exact: bool = True  # or else something unknown has been added


Places = Mapping[Unit, Place]
ENTRY = Place(0)


class StackMap:
    def __init__(self, routine: Routine, machine: Machine) -> None:
        if machine.convention.stack is None:
            raise NoFrame("the machine has no stack pointer", None)
        self.routine, self.machine, self.pointer = routine, machine, machine.convention.stack
        seeds: dict[int, Places] = {
            index: {self.pointer.units[0]: ENTRY} for index, block in enumerate(routine.blocks) if block.entry
        }
        self._arriving = propagate(routine.successors, seeds, self._leaving, _join)

    def through(self, index: int) -> list[Places]:
        """Before each of a block's packets, and after the last."""
        found = [self._arriving.get(index, {})]
        for packet in self.routine.blocks[index].packets:
            found.append(self.after(packet, found[-1]))
        return found

    def depth(self, places: Places) -> int | None:
        """How far the stack pointer has been lowered, if that is known."""
        place = places.get(self.pointer.units[0])
        return -place.offset if place and place.exact else None

    def after(self, packet: Bundle, places: Places) -> Places:
        changed = dict(places)
        for op in packet:
            if places.keys().isdisjoint(op.read_units) and places.keys().isdisjoint(op.written_units):
                continue
            for effect in op.effects:
                if isinstance(effect, Write) and isinstance(effect.target, Read):
                    self._write(effect, effect.target.register.units, places, changed, op)
        return changed

    def _write(self, write: Write, units: tuple[Unit, ...], places: Places, changed: dict[Unit, Place], op: Op) -> None:
        if write.guard != TRUE and op.jump and write.guard == op.jump.guard:
            return  # part of a conditional return, which code that runs on never sees
        place = place_of(write.value, places) if write.value.width >= self.machine.word else None
        for unit in units:
            old = changed.pop(unit, None)
            if new := place if write.guard == TRUE else _either(old, place):
                changed[unit] = new if len(units) == 1 else new._replace(exact=False)

    def _leaving(self, index: int, places: Places) -> Places:
        block = self.routine.blocks[index]
        for packet in block.packets:
            places = self.after(packet, places)
        if block.call is None:
            return places
        convention = self.machine.convention
        kept = units_of([self.pointer, *convention.saved]) if block.call.callee else frozenset()
        return {unit: place for unit, place in places.items() if unit not in block.call.clobbers - kept}

    @property
    def trusts_callees(self) -> bool:
        """Does a frame pointer cross a call of a subroutine that writes it, and is only assumed to restore it?"""
        saved = units_of(self.machine.convention.saved)
        return any(
            block.call and block.call.callee and saved & block.call.clobbers & self.through(index)[-1].keys()
            for index, block in enumerate(self.routine.blocks)
        )

    def argument_accesses(self) -> Iterator[tuple[Op, list[Expr]]]:
        """The operations that reach the caller's part of the stack, each with those addresses."""
        find = _fixed_argument_addresses if self.routine.declared else _argument_addresses
        for index, block in enumerate(self.routine.blocks):
            *before, last = self.through(index)
            for packet, places in zip(block.packets, before, strict=True):
                for op in packet:
                    if op.region != SLOTS and (addresses := list(find(op, places))):
                        yield op, addresses
            self._check_passed(block, last)

    def _check_passed(self, block: Block, places: Places) -> None:
        leaving = block.exit.units if block.exit and not block.call else frozenset()
        passed = (block.call.reads if block.call else leaving) - set(self.pointer.units)
        if not self.routine.declared and any(places[unit].offset >= 0 for unit in passed & places.keys()):
            raise NoFrame("it passes on the address of its arguments on the stack", block.at)


def place_of(node: Expr, places: Places) -> Place | None:
    """None for a value that is not computed from the stack pointer."""
    value = affine(node, {}) or Affine()
    match [(places[unit], factor) for unit, factor in value.terms if isinstance(unit, str) and unit in places]:
        case [(place, 1)]:
            return Place(place.offset + value.constant, place.exact and len(value.terms) == 1)
    if isinstance(node, Read):
        parts = [places.get(unit) for unit in node.register.units]
    else:
        parts = [place_of(arg, places) for arg in node.args] if isinstance(node, Apply) else []
    return max((part._replace(exact=False) for part in parts if part), default=None)


def _argument_addresses(op: Op, places: Places) -> Iterator[Expr]:
    for access in op.memory:
        place = place_of(access.address, places)
        if place and place.offset + access.size > 0:
            if place.offset < 0 or not place.exact:
                raise NoFrame("it reaches its arguments on the stack by an address that varies", op.at)
            yield access.address
    stored = (place_of(effect.value, places) for effect in op.effects if isinstance(effect, Store))
    if op.memory and any(place and place.offset >= 0 for place in stored):
        raise NoFrame("it stores the address of its arguments on the stack", op.at)


def _fixed_argument_addresses(op: Op, places: Places) -> Iterator[Expr]:
    found = ((access.address, place_of(access.address, places)) for access in op.memory)
    return (address for address, place in found if place and place.exact and place.offset >= 0)


def _either(a: Place | None, b: Place | None) -> Place | None:
    """Keeps `a`'s offset where it can, so that a pointer which a loop steps comes to rest."""
    if a == b:
        return a
    first, *others = (place for place in (a, b) if place)
    crosses = any(first.offset < 0 <= other.offset for other in others)
    return Place(0 if crosses else first.offset, exact=False)


def _join(a: Places, b: Places) -> Places:
    return {unit: place for unit in {**a, **b} if (place := _either(a.get(unit), b.get(unit)))}
