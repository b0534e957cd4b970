"""Give operations other registers or variables, unit by unit."""

from collections.abc import Mapping
from dataclasses import replace

from isa.assembly.program import Item
from isa.forms import Op
from isa.machine import Machine
from isa.values import Register, Unit, is_virtual
from ppca.ir.routine import Port, Routine

Renaming = Mapping[Unit, Unit]


def rename_register(machine: Machine, register: Register, renaming: Renaming) -> Register:
    """A variable keeps its name, whatever units it is given, until all of them are the machine's."""
    units = tuple(renaming.get(unit, unit) for unit in register.units)
    if units == register.units:
        return register
    return register._replace(units=units) if any(map(is_virtual, units)) else machine.by_units[units]


def rename_op(machine: Machine, op: Op, reads: Renaming, writes: Renaming) -> Op:
    """`reads` is for values from before the packet; `writes` for results, and for reads of new values."""
    later = {access.operand for access in op.writes}
    if op.form.plain:  # one half of a pair may be new, and the other old
        new = op.read_units - op.old_units
        reads = {unit: (writes if unit in new else reads).get(unit, unit) for unit in op.read_units}
    else:
        later.update(access.operand for access in op.reads if access.new)
    args = tuple(
        rename_register(machine, arg, writes if index in later else reads) if isinstance(arg, Register) else arg
        for index, arg in enumerate(op.args)
    )
    return op if args == op.args else op.with_args(args)


def rename_port(machine: Machine, port: Port | None, renaming: Renaming) -> Port | None:
    def renamed(items: tuple[Item, ...]) -> tuple[Item, ...]:
        return tuple(item._replace(register=rename_register(machine, item.register, renaming)) for item in items)

    return port and replace(
        port, items=renamed(port.items), restricted=renamed(port.restricted), aligned=renamed(port.aligned)
    )


def rename_routine(machine: Machine, routine: Routine, renaming: Renaming) -> Routine:
    """Rename throughout, and record the variables that this gives a register."""
    given = ((old, rename_register(machine, old, renaming)) for old in routine.registers if old.virtual)
    placed = tuple((old.name, new) for old, new in given if not new.virtual and old.name not in machine.registers)
    touched = frozenset(renaming)

    def renamed(op: Op) -> Op:
        untouched = touched.isdisjoint(op.read_units) and touched.isdisjoint(op.written_units)
        return op if untouched else rename_op(machine, op, renaming, renaming)

    blocks = (
        replace(b, entry=rename_port(machine, b.entry, renaming), exit=rename_port(machine, b.exit, renaming))
        for b in routine.map_ops(renamed).blocks
    )
    return replace(routine, blocks=tuple(blocks), allocation=tuple(dict.fromkeys(routine.allocation + placed)))


def new_variable(routine: Routine, machine: Machine, name: str, kind: str) -> Register:
    """A variable that `routine` does not use yet."""
    used = {unit for register in routine.registers for unit in register.units}
    candidates = (machine.variable(name, kind, f"{name}+{number}") for number in range(len(used) + 1))
    return next(variable for variable in candidates if used.isdisjoint(variable.units))
