"""Where a value stays while it has no register, and the code that takes it there and back.

A constant is made again. Anything else has a stack slot, unless the machine cannot store its class: then it
waits in a variable of a class that can hold it, which may be spilled in its turn.
"""

from dataclasses import dataclass

from isa.forms import Op
from isa.machine import Machine
from isa.semantics import SCALAR, Expr, Read, Write, apply, const, plus
from isa.values import Register, Units
from ppca.regalloc.frames import load_slot, operation_for, store_slot


@dataclass(frozen=True)
class Constant:
    value: Expr

    def fetch(self, machine: Machine, register: Register, depth: int, live: Units) -> Op | None:
        return operation_for(machine, Write(Read(register), self.value), live)


@dataclass(frozen=True)
class Slot:
    offset: int  # from the bottom of ppca's frame, which lies `depth` bytes above the stack pointer

    def fetch(self, machine: Machine, register: Register, depth: int, live: Units) -> Op | None:
        return load_slot(machine, register, self.offset + depth, live)

    def keep(self, machine: Machine, register: Register, depth: int, live: Units) -> Op | None:
        return store_slot(machine, register, self.offset + depth, live)

    def locate(self, machine: Machine, pointer: Register, depth: int, live: Units) -> Op:
        assert machine.convention.stack
        op = operation_for(
            machine, Write(Read(pointer), plus(Read(machine.convention.stack), self.offset + depth)), live
        )
        assert op is not None
        return op


@dataclass(frozen=True)
class Carrier:
    variable: Register

    def fetch(self, machine: Machine, register: Register, depth: int, live: Units) -> Op | None:
        low_bits = apply("slice", (Read(self.variable), const(0, machine.word)), register.width)
        return operation_for(machine, Write(Read(register), low_bits), live)

    def keep(self, machine: Machine, register: Register, depth: int, live: Units) -> Op | None:
        widened = (apply(extension, (Read(register),), self.variable.width) for extension in ("zext", "sext"))
        ops = (operation_for(machine, Write(Read(self.variable), value), live) for value in widened)
        return next(filter(None, ops), None)


Home = Constant | Slot | Carrier


def can_stay(home: Slot | Carrier, register: Register, machine: Machine) -> bool:
    """Whatever flags are live."""
    return all(move(machine, register, 0, machine.flags) for move in (home.fetch, home.keep))


def find_carrier(register: Register, machine: Machine, unique: str) -> Carrier | None:
    kinds = (
        name for name, each in machine.classes.items() if register.width <= each.width <= SCALAR and not each.halves
    )
    variables = (machine.variable(register.name, kind, unique) for kind in kinds)
    storable = (Carrier(variable) for variable in variables if can_stay(Slot(0), variable, machine))
    return next((carrier for carrier in storable if can_stay(carrier, register, machine)), None)
