"""How long a block would be, for passes that keep a change only if it pays."""

from collections.abc import Sequence

from isa.values import Units
from ppca.ir.context import Context
from ppca.ir.routine import Bundle
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.restarts import best_schedule

NEVER = 10**6  # the cycles of packets that have no schedule


def estimate(packets: Sequence[Bundle], live_out: Units, context: Context) -> int:
    """The cycles of one list schedule, ignoring register pressure."""
    if not any(packets):
        return 0
    graph = BlockGraph(context, [packet for packet in packets if packet], live_out)
    found = best_schedule(graph)
    return NEVER if found is None else len(found)
