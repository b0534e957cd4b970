"""What a pass asks of an operation before it changes it: may it move, may it go, and what can replace it?"""

from collections.abc import Iterable

from isa.forms import Op
from isa.machine import Machine
from isa.values import Register, Units
from ppca.ir.lifting.markers import reads_position
from ppca.ir.routine import Block


def work_of(block: Block, machine: Machine) -> list[Op]:
    return [op for op in block.ops if not op.ends_block and op.form is not machine.packing.nop.form]


def is_movable(op: Op) -> bool:
    return moves_with_its_packet(op) and not op.form.settings.inseparable


def moves_with_its_packet(op: Op) -> bool:
    """Do its effects say all that it does, wherever it stands?"""
    special = op.ends_block or op.form.settings.volatile or op.form.settings.suffix
    return bool(op.form.effects) and not special and not reads_position(op)


def is_pure(op: Op, flags: Units) -> bool:
    """Does it only compute, into flags and registers that could be allocated?"""
    plain = (access.register.kind or flags.issuperset(access.register.units) for access in op.writes)
    return is_movable(op) and not op.memory and all(plain)


def in_place_of(op: Op, candidates: Iterable[Op]) -> Op | None:
    """The first that reads the same new values as `op`, and asks no more of the allocator or the flags."""
    for other in candidates:
        tied = any(isinstance(other.args[i], Register) for each in other.form.constraints for i in each.operands)
        alike = other.read_units - other.old_units == op.read_units - op.old_units
        if (
            alike
            and not tied
            and other.form.settings.new == op.form.settings.new
            and other.form.disturbs in ((), op.form.disturbs)
        ):
            return op.rewritten(other.form, other.args)
    return None
