"""What a trip of a loop of one block will cost, for passes that run before the pipeliner."""

from ppca.analysis.effects import moves_with_its_packet, work_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.passes.loops.counting import count_loop
from ppca.schedule.list.estimate import estimate
from ppca.schedule.modulo.bounds import resource_bound, slowest_recurrence
from ppca.schedule.modulo.graph import LoopGraph, Style

# Where nothing says how often a loop runs: short inside another loop, and otherwise long. Round counts are
# the likeliest, and the others keep a plan from leaning on that.
NESTED_TRIPS = (16, 32, 32, 64, 23, 30)
OUTERMOST_TRIPS = (256, 1024, 251, 254)


def trip_cycles(routine: Routine, loop: Loop, context: Context) -> float:
    """Its bound if it can be pipelined, with memory taken to be no obstacle; and otherwise its packed length."""
    machine, block, live = context.machine, routine.blocks[loop.header], Liveness(routine).after_packets(loop.header)
    work = work_of(block, machine)
    counted = any(count_loop(routine, loop, machine, roughly=roughly) for roughly in (False, True))
    if not (work and counted and all(map(moves_with_its_packet, work))):
        return estimate(block.packets, live, context)
    graph = LoopGraph(context, [tuple(op for op in packet if op in work) for packet in block.packets], live, Style())
    load, edges = resource_bound(graph), [edge for edge in graph.lasting_edges if edge.kind == "value"]
    return max(1, load.uses / load.capacity, float(slowest_recurrence(len(graph.ops), edges).cycles))
