"""What the shaping passes ask before they keep a change: may this move, and how long would the block be?"""

from collections.abc import Iterable, Sequence

from isa.forms import Op
from isa.machine import Machine
from isa.values import Register
from ppca.flow.liveness import Units
from ppca.flow.markers import reads_position
from ppca.flow.routine import Block, Bundle
from ppca.options import Context
from ppca.schedule.blocks import best_schedule
from ppca.schedule.graph import BlockGraph
from ppca.schedule.timing import Border

NEVER = 10**6  # the cycles of packets that have no schedule


def estimate(packets: Sequence[Bundle], live_out: Units, context: Context) -> int:
    """The cycles of a quick schedule, with registers to spare."""
    if not any(packets):
        return 0
    graph = BlockGraph(context, [packet for packet in packets if packet], live_out)
    found = best_schedule(graph, None, 0, Border(), lambda: None, len(graph.nodes))
    return NEVER if found is None else len(found)


def work_of(block: Block, machine: Machine) -> list[Op]:
    return [op for op in block.ops if not op.ends_block and op.form is not machine.packing.nop.form]


def is_movable(op: Op) -> bool:
    return moves_with_its_packet(op) and not op.form["inseparable"]


def moves_with_its_packet(op: Op) -> bool:
    """Do its effects say all that it does, wherever it stands?"""
    special = op.ends_block or any(op.form[setting] for setting in ("volatile", "suffix"))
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
        if alike and not tied and other.form["new"] == op.form["new"] and other.form.disturbs in ((), op.form.disturbs):
            return op.rewritten(other.form, other.args)
    return None
