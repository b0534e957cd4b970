"""Addresses in straight-line code as sums of unknowns, to tell accesses through one pointer apart."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from isa.forms import Op
from isa.semantics import TRUE, Apply, Const, Expr, Read, Symbolic, Write, signed
from isa.values import Unit
from ppca.ir.routine import Bundle


class Sum(NamedTuple):
    """A constant plus multiples of unknowns. A unit stands for its value where the code starts."""

    terms: frozenset[tuple[Hashable, int]] = frozenset()
    constant: int = 0

    @staticmethod
    def unknown(name: Hashable) -> "Sum":
        return Sum(frozenset({(name, 1)}))

    def plus(self, other: "Sum", times: int = 1) -> "Sum":
        terms = dict(self.terms)
        for name, factor in other.terms:
            terms[name] = terms.get(name, 0) + times * factor
        return Sum(frozenset(term for term in terms.items() if term[1]), self.constant + times * other.constant)


class Reach(NamedTuple):
    """The bytes that one access touches."""

    address: Sum
    size: int
    stores: bool
    region: str
    width: int  # of the address, which wraps

    def may_overlap(self, other: "Reach") -> bool:
        if self.address.terms == other.address.terms:
            gap = signed((other.address.constant - self.address.constant) % (1 << self.width), self.width)
            return -other.size < gap < self.size
        return not (self.region and other.region and self.region != other.region)


class Addresses:
    """Follows the registers that hold addresses through a list of packets."""

    def __init__(self, packets: Sequence[Bundle]) -> None:
        self.values: dict[Unit, Sum] = {}  # after the last packet
        self.reaches: dict[Op, tuple[Reach, ...]] = {}
        wanted = _feeding_addresses(packets)
        for number, packet in enumerate(packets):
            changes: dict[Unit, Sum] = {}
            for op in packet:
                if op.memory:
                    self.reaches[op] = tuple(
                        Reach(
                            self.sum_of(a.address) or Sum.unknown((op, a)),
                            a.size,
                            a.stores,
                            op.region,
                            a.address.width,
                        )
                        for a in op.memory
                    )
                if not wanted.isdisjoint(op.written_units):
                    known = self.results(op)
                    for unit in op.written_units:
                        value = known.get(unit) if unit not in changes else None
                        changes[unit] = value or Sum.unknown((number, unit))
            self.values |= changes

    def results(self, op: Op) -> dict[Unit, Sum | None]:
        found: dict[Unit, Sum | None] = {}
        for effect in op.effects:
            if isinstance(effect, Write) and isinstance(effect.target, Read):
                units = effect.target.register.units
                plain = len(units) == 1 and effect.guard == TRUE and units[0] not in found
                found |= dict.fromkeys(units, self.sum_of(effect.value) if plain else None)
        return found

    def sum_of(self, node: Expr) -> Sum | None:
        match node:
            case Const(value, width):
                return Sum(constant=signed(value, width))
            case Symbolic(value) if all(name != "." for name, _ in value.symbols):
                return Sum(frozenset((("symbol", name), times) for name, times in value.symbols), value.constant)
            case Read(register, False) if len(register.units) <= 1:
                return next((self.values.get(unit) or Sum.unknown(unit) for unit in register.units), Sum())
            case Apply("add" | "sub" as op, (left, right)):
                a, b = self.sum_of(left), self.sum_of(right)
                return a and b and a.plus(b, 1 if op == "add" else -1)
            case Apply("shl" | "mul" as op, (left, Const(amount)), width):
                a = self.sum_of(left)
                return a and Sum().plus(a, 1 << min(amount, width) if op == "shl" else signed(amount, width))
        return None


def _feeding_addresses(packets: Sequence[Bundle]) -> set[Unit]:
    wanted: set[Unit] = set()
    for packet in reversed(packets):
        feeding = [op for op in packet if op.memory or not wanted.isdisjoint(op.written_units)]
        wanted.update(*(op.read_units for op in feeding))
    return wanted
