"""Delete what a change has left without a purpose, such as a counter that only feeds itself."""

from isa.forms import Op
from isa.machine import Machine
from isa.values import NOTHING, Units
from ppca.analysis.effects import is_pure
from ppca.analysis.liveness import closing_steps, packet_step
from ppca.ir.editing import without
from ppca.ir.graphs import propagate
from ppca.ir.routine import Routine


def sweep(before: Routine, after: Routine, machine: Machine) -> Routine:
    """What was already useless `before` is the programmer's, and stays."""
    useless = _useless(after, machine, kept=_useless(before, machine, kept=set()))
    return after.with_blocks(without(b, useless) if useless.intersection(b.ops) else b for b in after.blocks)


def _may_go(op: Op, machine: Machine) -> bool:
    return is_pure(op, machine.flags) and not op.form.settings.defines


def _useless(routine: Routine, machine: Machine, kept: set[Op]) -> set[Op]:
    """Liveness in which only a useful operation makes its operands live."""
    useful: set[Op] = set()

    def live_before(index: int, live: Units) -> Units:
        block = routine.blocks[index]
        for step in reversed(closing_steps(block)):
            live = step.live_before(live)
        for packet in reversed(block.packets):
            wanted = live.union(block.locked, *(op.read_units - op.old_units for op in packet))
            whole = block.frozen or any(op.form.settings.inseparable for op in packet)
            needed = tuple(
                op for op in packet if whole or wanted & op.written_units or op in kept or not _may_go(op, machine)
            )
            useful.update(needed)
            live = packet_step(needed).live_before(live)
        return live | block.watched

    seeds = dict.fromkeys(reversed(range(len(routine.blocks))), NOTHING)
    propagate(routine.predecessors, seeds, live_before, frozenset.union, backwards=True)
    return set(routine.ops) - useful
