"""Search for a shorter schedule of each block that is above its bound, or prove that there is none.

On variables, the search counts the registers that a schedule needs and keeps only one that colours. On
registers it also tries for a proof, from what holds whatever the registers: true dependences, memory order,
and the forms that may share a packet. A proof becomes the block's bound.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby

from isa.machine import Machine
from isa.values import Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.context import Context
from ppca.ir.routine import Block, Bound, Routine
from ppca.regalloc.assignment import colour_registers, fits
from ppca.regalloc.interference import unit_classes
from ppca.schedule.blocks import ENTRY
from ppca.schedule.bounds import block_bound
from ppca.schedule.exact.problem import Link, Placed, Problem, Window
from ppca.schedule.exact.solving import Budget, solve
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.compaction import compact_blocks
from ppca.schedule.modulo.lifetimes import Lifetime
from ppca.schedule.timing import (
    Boundary,
    block_cycles,
    boundary_between,
    cycles_in_order,
)

LARGEST_BLOCK = 160  # operations
STRAIGHT_SHARE = 0.1  # of the effort, for a block that is in no loop
ROUTINE_SHARE = 2


def search_blocks(routine: Routine, context: Context) -> Routine:
    machine, depths, effort = context.machine, loop_depths(routine), context.options.effort
    order = sorted((i for i, b in enumerate(routine.blocks) if _is_open(b)), key=lambda i: -depths[i])
    best, whole, liveness = routine, Budget(ROUTINE_SHARE * effort), Liveness(routine)
    for done, index in enumerate(order):
        context.progress(f"searching {routine.name}", done, len(order))
        with whole.part(effort * (1 if depths[index] else STRAIGHT_SHARE)) as budget:
            best = _search_block(best, liveness, index, budget, context)
    context.progress(f"searching {routine.name}", len(order), len(order))
    if routine.symbolic and best is not routine:
        before, after = (compact_blocks(colour_registers(each, context), context) for each in (routine, best))
        return best if _is_no_slower(after, before, machine) else routine
    return best


def _is_open(block: Block) -> bool:
    return not (block.frozen or block.cold) and 1 < sum(map(len, block.packets)) <= LARGEST_BLOCK


def _is_no_slower(trial: Routine, routine: Routine, machine: Machine) -> bool:
    after, before = block_cycles(trial, machine), block_cycles(routine, machine)
    return len(after) == len(before) and all(map(int.__le__, after, before))


def _search_block(routine: Routine, liveness: Liveness, index: int, budget: Budget, context: Context) -> Routine:
    machine, block = context.machine, routine.blocks[index]
    boundary = _boundary(routine, index, machine)
    cycles = cycles_in_order(machine, block.packets)
    if block.bound and cycles <= block.bound.packets:
        return routine
    graph = BlockGraph(context, block.packets, liveness.after_packets(index))
    bound, best = block.bound or block_bound(graph), routine
    lifetimes = list(_lifetimes(graph, liveness.live_in[index], routine)) if routine.symbolic else []

    def rescheduled(placement: Sequence[Placed]) -> Routine:
        cycles = range(1 + max(cycle for cycle, _ in placement))
        packed = block.with_packets(tuple(c.op for at, c in placement if at == cycle) for cycle in cycles)
        return routine.with_blocks((*routine.blocks[:index], packed, *routine.blocks[index + 1 :]))

    def accepts(placement: Sequence[Placed]) -> bool:
        trial = rescheduled(placement)
        return _is_no_slower(trial, best, machine) and fits(trial, machine)

    while cycles > bound.packets:
        problem = _problem(graph, cycles - 1, boundary, lifetimes)
        if not (placement := solve(problem, machine, budget, accepts=accepts).placement):
            break
        best, cycles = rescheduled(placement), cycles - 1
    if cycles > bound.packets and not routine.symbolic:
        relaxed = replace(_problem(graph, cycles - 1, Boundary(), []), links=_links(graph, True), windows=())
        if solve(relaxed, machine, budget, machine.packing.form_fault).impossible:
            bound = Bound(cycles, "exact search")
    if best is routine and routine.symbolic:
        return routine
    return best.with_blocks(b.with_bound(bound) if i == index else b for i, b in enumerate(best.blocks))


def _boundary(routine: Routine, index: int, machine: Machine) -> Boundary:
    """A loop's back edge is left out, and is tested on the result."""
    before = () if index in routine.predecessors[index] else routine.predecessors[index]
    after = (routine.blocks[each] for each in routine.successors[index] if each != index)
    return boundary_between(machine, (routine.blocks[each] for each in before), after)


def _links(graph: BlockGraph, essential: bool = False) -> list[Link]:
    return [
        Link(edge.source, index, edge.latency, edge.unit or None)
        for index, node in enumerate(graph.nodes)
        for edge in node.edges
        if edge.essential or not essential
    ]


def _problem(graph: BlockGraph, length: int, boundary: Boundary, lifetimes: Sequence[Lifetime]) -> Problem:
    machine = graph.machine
    return Problem(
        graph.choices,
        _links(graph),
        length,
        pinned={i: length - 1 - graph.delay for i, node in enumerate(graph.nodes) if node.op.ends_block},
        windows=[
            Window(
                span.flag,
                None if span.writer == ENTRY else span.writer,
                tuple(span.readers),
                span.live_out,
                frozenset(span.tolerated),
            )
            for span in graph.dependences.ranges
            if span.readers or span.live_out
        ],
        lifetimes=lifetimes,
        registers={name: len(each.registers) for name, each in machine.classes.items()},
        spans=dict(_spans(graph, length, boundary)),
        hint=[node.packet for node in graph.nodes],
    )


def _spans(graph: BlockGraph, length: int, boundary: Boundary) -> Iterator[tuple[tuple[int, int], range]]:
    """A form waits for results that are on their way, and delivers its own in time for the next block."""
    distance, last_writers = graph.machine.timing.distance, graph.dependences.last_writers
    for index, node in enumerate(graph.nodes):
        for form, choice in enumerate(graph.choices[index]):
            awaited = node.from_entry & boundary.arriving.keys() & choice.read_stage.keys()
            owed = (u for u in choice.write_stage.keys() & boundary.expected.keys() if index in last_writers[u])
            wait = max((distance(boundary.arriving[u], choice.read_stage[u]) for u in awaited), default=1)
            lead = max((distance(choice.write_stage[u], boundary.expected[u]) for u in owed), default=1)
            yield (index, form), range(wait - 1, length - lead + 1)


def _lifetimes(graph: BlockGraph, live_in: Units, routine: Routine) -> Iterator[Lifetime]:
    """A conditional write continues the value that it may replace."""
    classes = unit_classes(routine, graph.machine)
    current: dict[Unit, tuple[int | None, list[int]]] = {u: (None, []) for u in sorted(live_in & classes.keys())}

    def lifetime(unit: Unit, live_out: bool = False) -> Lifetime:
        writer, readers = current[unit]
        return Lifetime(classes[unit], writer, tuple((reader, 0) for reader in readers), live_out)

    for _, members in groupby(enumerate(graph.nodes), key=lambda each: each[1].packet):
        ops = [(index, node.op) for index, node in members]
        for index, op in ops:
            for unit in op.old_units & current.keys():
                current[unit][1].append(index)
        for index, op in ops:
            for unit in sorted(op.written_units & classes.keys()):
                if unit in op.killed_units and unit in current:
                    yield lifetime(unit)
                if unit in op.killed_units or unit not in current:
                    current[unit] = index, []
    yield from (lifetime(unit, unit in graph.dependences.live_out) for unit in current)
