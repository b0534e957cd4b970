"""Narrow the gap between a loop's cycles and its bound from both ends.

From above, bisect on the interval for a schedule that can really be built, by annealing or by CP-SAT.
From below, refute one whole interval after another, with the dependences that no renaming removes and the
registers that the loop has.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from fractions import Fraction
from itertools import product
from math import ceil

from isa.machine import Machine, units_of
from isa.values import NOTHING
from ppca.analysis.liveness import Liveness
from ppca.ir.routine import Routine
from ppca.passes.pipelining.planning import Plan, Planner, may_unroll
from ppca.regalloc.interference import unit_classes
from ppca.schedule.exact.loops import LARGEST_LOOP, is_impossible, search_interval
from ppca.schedule.exact.solving import Budget
from ppca.schedule.modulo.annealing import anneal
from ppca.schedule.modulo.bounds import shortest_interval
from ppca.schedule.modulo.feedback import essential_edges
from ppca.schedule.modulo.graph import LoopGraph
from ppca.schedule.modulo.lifetimes import Registers

SEARCH_SHARE = 3  # of the effort, for one loop
PROOF_SHARE = 1.5
TRY_SHARE = 0.6  # for one interval, graph and unrolling
LARGEST_ANNEALED = 200  # operations
FEWEST = 5  # registers in a class that can give one up
REFUTED = "a search proved that no schedule fits the units and the registers"


def spare_registers(routine: Routine, index: int, machine: Machine) -> Registers:
    """All but those that only pass through the loop, and cannot be saved elsewhere."""
    classes, block = unit_classes(routine, machine), routine.blocks[index]
    touched = NOTHING.union(*(op.read_units | op.written_units for op in block.ops))
    passing = Liveness(routine).live_in[index] - touched - units_of(machine.convention.saved)
    taken = Counter(classes[unit] for unit in passing if unit in classes)
    return {name: len(each.registers) - taken[name] for name, each in machine.classes.items() if not each.halves}


def anneal_plans(planner: Planner, to_beat: Fraction, registers: Registers, builds: Callable[[Plan], bool]) -> None:
    """Offer `builds` ever quicker plans, whose schedules are made with registers and flags in view."""
    closing = planner.demand.closing_cycles
    high = ceil(to_beat - closing)
    if high <= ceil(planner.bound()) or not planner.context.options.effort:
        return
    graphs = [graph for graph in planner.graphs(1) if len(graph.ops) <= LARGEST_ANNEALED]
    # A counter and its branch would need the flags at the kernel's end.
    graphs += [g.restyled(g.style._replace(move_flags=True)) for g in graphs if g.has_passing_flags and not closing]
    shapes = [(graph, unrolling) for unrolling in (1, 2) for graph in graphs if may_unroll(graph, unrolling)]
    floors = [shortest_interval(graph, graph.edges(unrolling)) for graph, unrolling in shapes]
    low = min(floors, default=high)
    while low < high:
        interval = (low + high - 1) // 2
        allowed = [shape for shape, floor in zip(shapes, floors, strict=True) if floor <= interval]
        graph, unrolling = max(
            allowed, key=lambda shape: (-shape[1], shape[0].style.move_flags, shape[0].style.move_offsets)
        )
        schedule = anneal(graph, graph.edges(unrolling), interval, registers)
        if schedule and builds(Plan(graph, schedule, 1, unrolling)):
            high = interval
        else:
            low = interval + 1


def search_plans(planner: Planner, to_beat: Fraction, registers: Registers, builds: Callable[[Plan], bool]) -> None:
    """Offer `builds` ever quicker plans."""
    graphs = [graph for graph in planner.graphs(1) if len(graph.ops) <= LARGEST_LOOP][::-1]
    if not graphs:
        return
    context = planner.context
    budget, step = Budget(SEARCH_SHARE * context.options.effort), TRY_SHARE * context.options.effort
    low = min(shortest_interval(graph, graph.lasting_edges) for graph in graphs)
    high = ceil(to_beat - planner.demand.closing_cycles)

    def succeeds(interval: int) -> bool:
        """Counting misses a little, as the set-up's own register, so a refusal is tried again with fewer."""
        for unrolling, graph in product((1, 2), graphs):
            if may_unroll(graph, unrolling) and shortest_interval(graph, edges := graph.edges(unrolling)) <= interval:
                for spare in (0, 1):
                    fewer = {kind: count - spare * (count > FEWEST) for kind, count in registers.items()}
                    with budget.part(step) as part:
                        schedule = search_interval(graph, edges, interval, fewer, part)
                    if schedule is None:
                        break
                    if builds(Plan(graph, schedule, 1, unrolling)):
                        return True
                if part.effort <= 0:
                    break  # the other graphs are no easier
        return False

    gap = high - low
    while low < high and budget.effort > 0:
        context.progress("searching a loop", gap - (high - low), gap)
        interval = (low + high) // 2
        if succeeds(interval):
            high = interval
        else:
            low = interval + 1


def prove_intervals(graph: LoopGraph, cycles: Fraction, registers: Registers) -> Iterator[int]:
    """The whole intervals that are refuted, from the bound up to `cycles` or the first that is not."""
    edges, budget = essential_edges(graph), Budget(PROOF_SHARE * graph.context.options.effort)
    for interval in range(shortest_interval(graph, edges), ceil(cycles)) if len(graph.ops) <= LARGEST_LOOP else ():
        if not is_impossible(graph, edges, interval, registers, budget):
            return
        yield interval


def least_interval(graph: LoopGraph, cycles: Fraction, registers: Registers) -> int:
    """The first whole interval that neither the bounds nor a search rule out, up to `cycles`."""
    return shortest_interval(graph, essential_edges(graph)) + len(list(prove_intervals(graph, cycles, registers)))
