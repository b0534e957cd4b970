"""Affine values: what a register or an address holds, as a constant plus multiples of unknowns.

An unknown is a register's value where the code starts, a symbol, or a `Definition`: a result that is not affine.
Arithmetic wraps round. Dependences, trip counts, pointer steps and stack offsets are all read from these values.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from isa.assembly.layout import HERE
from isa.forms import Op, Region
from isa.semantics import TRUE, Apply, Const, Expr, Read, Symbolic, Write, signed
from isa.values import Unit
from ppca.ir.routine import Bundle

FURTHEST_DISTANCE = 32  # accesses that meet more iterations apart than this are taken to meet then


class Affine(NamedTuple):
    terms: frozenset[tuple[Hashable, int]] = frozenset()  # each unknown with its factor
    constant: int = 0

    @staticmethod
    def unknown(name: Hashable) -> "Affine":
        return Affine(frozenset({(name, 1)}))

    def plus(self, other: "Affine", times: int = 1) -> "Affine":
        terms = dict(self.terms)
        for name, factor in other.terms:
            terms[name] = terms.get(name, 0) + times * factor
        return Affine(frozenset(term for term in terms.items() if term[1]), self.constant + times * other.constant)

    def wrapped(self, width: int) -> "Affine":
        return Affine(self.terms, signed(self.constant % (1 << width), width))


class Definition(NamedTuple):
    block: int
    packet: int
    unit: Unit


class Symbol(NamedTuple):
    name: str


State = Mapping[Unit, Affine]  # a unit that is missing has its first value


def affine(tree: Expr, state: State) -> Affine | None:
    match tree:
        case Const(value, width):
            return Affine(constant=signed(value, width))
        case Symbolic(value) if all(name != HERE for name, _ in value.symbols):
            return Affine(frozenset((Symbol(name), times) for name, times in value.symbols), value.constant)
        case Read(register, False) if len(register.units) <= 1:
            return next((state.get(unit) or Affine.unknown(unit) for unit in register.units), Affine())
        case Apply("add" | "sub" as op, (left, right), width):
            a, b = affine(left, state), affine(right, state)
            return a and b and a.plus(b, 1 if op == "add" else -1).wrapped(width)
        case Apply("shl" | "mul" as op, (left, Const(amount)), width):
            a, factor = affine(left, state), 1 << min(amount, width) if op == "shl" else signed(amount, width)
            return a and Affine().plus(a, factor).wrapped(width)
    return None


def results(op: Op, state: State) -> dict[Unit, Affine | None]:
    """What `op` surely leaves in each unit that it writes."""
    found: dict[Unit, Affine | None] = {}
    for effect in op.effects:
        if isinstance(effect, Write) and isinstance(effect.target, Read):
            units = effect.target.register.units
            plain = len(units) == 1 and effect.guard == TRUE and units[0] not in found
            found |= dict.fromkeys(units, affine(effect.value, state) if plain else None)
    return found


def are_apart(first: Region, second: Region) -> bool:
    parts = dict(first)
    return any(parts.get(promise, part) != part for promise, part in second)


class Extent(NamedTuple):
    """The bytes that one access touches."""

    address: Affine
    size: int
    stores: bool
    region: Region
    width: int  # of the address
    rounds: bool = False  # the low bits of `address` are ignored

    def conflicts(self, other: "Extent") -> bool:
        return self.first_conflict(other, 0, Affine()) == 0

    def rounds_like(self, other: "Extent", *distances: int) -> bool:
        """Whether rounding moves the two alike, if they are these distances apart."""
        both = self.rounds and other.rounds and self.size == other.size and not any(n % self.size for n in distances)
        return both or not (self.rounds or other.rounds)

    def first_conflict(self, later: "Extent", soonest: int, stride: Affine | None) -> int | None:
        """The fewest iterations, from `soonest` on, after which `later` may touch these bytes while either stores.

        `stride` is that of this address. None if they never meet.
        """
        if not (self.stores or later.stores):
            return None
        if self.address.terms != later.address.terms:
            return None if are_apart(self.region, later.region) else soonest
        if not self.rounds_like(
            later, later.address.constant - self.address.constant, stride.constant if stride else 0
        ):
            return soonest
        lead, span = later.address.constant - self.address.constant + later.size - 1, self.size + later.size - 1
        if stride is None or stride.terms:  # it might be anything, so only the same iteration is known
            return 0 if not soonest and lead % (1 << self.width) < span else max(soonest, 1)
        distances = range(soonest, FURTHEST_DISTANCE if stride.constant else soonest + 1)
        meetings = (each for each in distances if (lead + each * stride.constant) % (1 << self.width) < span)
        return next(meetings, FURTHEST_DISTANCE if stride.constant else None)


class Trace:
    """The values through straight-line code: the extents of its accesses, and the state after it."""

    def __init__(self, packets: Sequence[Bundle], start: State | None = None, block: int = 0) -> None:
        self.state = dict(start or {})
        self.extents: dict[Op, list[Extent]] = {}
        for number, packet in enumerate(packets):
            changes: dict[Unit, Affine] = {}
            for op in packet:
                for each in op.memory:
                    address = affine(each.address, self.state) or Affine.unknown((op, each))
                    extent = Extent(address, each.size, each.stores, op.region, each.address.width, each.rounds)
                    self.extents.setdefault(op, []).append(extent)
                for unit, value in results(op, self.state).items():
                    sure = value if unit not in changes else None
                    changes[unit] = sure or Affine.unknown(Definition(block, number, unit))
            self.state |= changes

    def stride(self, value: Affine) -> Affine | None:
        """How far `value` moves each time that the code repeats, in terms of what the code leaves alone."""
        if not all(isinstance(name, str | Symbol) for name, _ in value.terms):
            return None
        total = Affine()
        for name, factor in value.terms:
            if isinstance(name, str) and name in self.state:
                total = total.plus(self.state[name].plus(Affine.unknown(name), -1), factor)
        steady = all(isinstance(name, str | Symbol) and name not in self.state for name, _ in total.terms)
        return total if steady else None
