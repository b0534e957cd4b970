"""Give every register unit, constant and temporary its place in the engine's array of values."""

from collections.abc import Hashable
from functools import cached_property

from isa.machine import Machine
from isa.semantics import SCALAR
from isa.values import Unit

ZERO, ONE = 0, 1  # the slots of those constants


def mask(width: int) -> int:
    return (1 << width) - 1


def slots_for(width: int) -> int:
    return -(-width // SCALAR)


class Slots:
    def __init__(self, machine: Machine) -> None:
        self.initial = [0, 1]
        self._constants = {0: ZERO, 1: ONE}
        self._named: dict[Hashable, int] = {}
        self.roundings: dict[int, int] = {}  # by site: gathers the low bits that a vector access has ignored
        self.units: dict[Unit, int] = {}
        for unit, width in machine.widths.items():  # first and in order, so that they agree between programs
            self.unit(unit, width)

    def _take(self, *values: int) -> int:
        self.initial += values
        return len(self.initial) - len(values)

    def constant(self, value: int) -> int:
        if value not in self._constants:
            self._constants[value] = self._take(value)
        return self._constants[value]

    @cached_property
    def constant_values(self) -> dict[int, int]:
        """By slot. This and the next are for a program that has been lowered whole."""
        return {slot: value for value, slot in self._constants.items()}

    @cached_property
    def temporaries(self) -> set[int]:
        """Those that no packet leaves a value in."""
        return {slot for name, slot in self._named.items() if isinstance(name, int)}

    def table(self, values: tuple[int, ...]) -> int:
        """The first of adjacent constants."""
        if values not in self._named:
            self._named[values] = self._take(*values)
        return self._named[values]

    def unit(self, unit: Unit, width: int = SCALAR) -> int:
        if unit not in self.units:
            self.units[unit] = self._take(*[0] * slots_for(width))
        return self.units[unit]

    def scratch(self, name: Hashable, size: int = 1) -> int:
        """The first of `size` adjacent slots that the program cannot see."""
        if name not in self._named:
            self._named[name] = self._take(*[0] * size)
        return self._named[name]
