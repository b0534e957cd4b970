"""Make copies, and delete those that have nothing left to do."""

from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import assign
from isa.semantics import Read
from isa.values import Register, Units
from ppca.analysis.liveness import Liveness
from ppca.ir.editing import without
from ppca.ir.routine import Routine
from ppca.regalloc.interference import moves


def make_copy(machine: Machine, to: Register, source: Register, live: Units) -> Op | None:
    """A copy that leaves alone the flags among `live`."""
    return assign(machine, to, Read(source), machine.flags - live)


def drop_idle_copies(routine: Routine) -> Routine:
    liveness = Liveness(routine)
    blocks = []
    for index, block in enumerate(routine.blocks):
        copies = (found for step, live in liveness.backwards(index) for found in moves(step, live))
        idle = [op for op, pairs in copies if all(to == source for to, source in pairs)]
        blocks.append(without(block, idle) if idle and not block.frozen else block)
    return routine.with_blocks(blocks)
