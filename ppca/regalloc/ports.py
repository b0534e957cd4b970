"""Keep the variables that are live while saves and restores run out of the borrowed registers.

Those are the ones that an entry or an exit lists, and the target of a jump that leaves. One that needs a
callee-saved register all the same, to outlive a call, is copied from or to a variable that lives only there.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import registers_read
from isa.values import Register, Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.ir.renaming import rename_op, rename_port, rename_register
from ppca.ir.routine import Block, Bundle, Port, Routine
from ppca.regalloc.copies import make_copy
from ppca.regalloc.saving import borrowed
from ppca.regalloc.wrapping import leaving_jumps, separate_entries


def barred_registers(routine: Routine, machine: Machine) -> Iterator[tuple[Unit, Units]]:
    """Each such variable, with the registers that it may not have."""
    owed = borrowed(routine, machine)
    for block in routine.blocks if owed else ():
        yield from ((unit, owed) for unit in units_of(_listed(block.entry) + _listed(block.exit)))
        for op in leaving_jumps(routine, block):
            assert block.exit
            yield from ((unit, owed | block.exit.implied) for unit in units_of(_target(op)))


def detach_ports(routine: Routine, machine: Machine) -> Routine:
    """The routine itself, if it has no such variable. Coalescing removes the copies that are not needed."""
    if not any(barred_registers(routine, machine)):
        return routine
    routine = separate_entries(routine, machine)
    liveness = Liveness(routine)
    return routine.with_blocks(
        _detach_entry(_detach_exit(index, liveness, machine), index, liveness.live_in[index], machine)
        for index in range(len(routine.blocks))
    )


def _detach_entry(block: Block, index: int, live: Units, machine: Machine) -> Block:
    variables = [register for register in _listed(block.entry) if live.intersection(register.units)]
    renaming = {unit: f"{unit}+in{index}" for unit in units_of(variables)}
    copies = [make_copy(machine, r, rename_register(machine, r, renaming), live) for r in variables]
    if not all(copies):
        return block
    block = block.with_packets((*_alone(copies, block), *block.packets))
    return replace(block, entry=rename_port(machine, block.entry, renaming))


def _detach_exit(index: int, liveness: Liveness, machine: Machine) -> Block:
    """The copies go before the jump, so a variable that is written from there on stays as it is."""
    block = liveness.routine.blocks[index]
    if block.exit is None or block.call:
        return block
    jumps = leaving_jumps(liveness.routine, block)
    end = block.ending
    step, after = liveness.forwards(index)[end]
    late = frozenset().union(*(op.written_units for packet in block.packets[end:] for op in packet))
    wanted = dict.fromkeys([*_listed(block.exit), *(register for op in jumps for register in _target(op))])
    variables = [register for register in wanted if late.isdisjoint(register.units)]
    renaming = {unit: f"{unit}+out{index}" for unit in units_of(variables)}
    live = step.live_before(after)
    copies = [make_copy(machine, rename_register(machine, r, renaming), r, live) for r in variables]
    if not all(copies):
        return block
    rest = (
        tuple(rename_op(machine, op, renaming, {}) if op in jumps else op for op in packet)
        for packet in block.packets[end:]
    )
    block = block.with_packets((*block.packets[:end], *_alone(copies, block), *rest))
    return replace(block, exit=rename_port(machine, block.exit, renaming))


def _alone(copies: Sequence[Op | None], block: Block) -> list[Bundle]:
    return [(replace(copy, at=block.at),) for copy in copies if copy]


def _listed(port: Port | None) -> list[Register]:
    return [item.register for item in (port.items if port else ()) if item.register.virtual]


def _target(op: Op) -> list[Register]:
    assert op.jump
    return [register for register in registers_read(op.jump.target) if register.virtual]
