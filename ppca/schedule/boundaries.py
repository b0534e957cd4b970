"""Time a whole routine, given a way to schedule one block between its neighbours.

A result that is not ready at a block's end costs a cycle on one side of the edge or the other. The code
before a loop pays for entering it, and a routine for whatever it calls or returns to. Everywhere else the
reader waits, which may delay its own results in turn; so blocks are rescheduled until all edges agree.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from isa.machine import Machine
from isa.values import Unit
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.routine import Block
from ppca.schedule.timing import Boundary, Schedule, first_reads, in_flight, in_order

Scheduler = Callable[[int, Boundary], Schedule | None]


class Unschedulable(Exception):
    """More must follow a block's terminator than its delay slots hold."""

    def __init__(self, index: int) -> None:
        self.index = index


def time_routine(liveness: Liveness, machine: Machine, schedule: Scheduler) -> list[Schedule]:
    routine = liveness.routine
    depths = loop_depths(routine)
    boundaries = [Boundary() for _ in routine.blocks]
    schedules: list[Schedule] = [[] for _ in routine.blocks]
    external = _external_reads(liveness, machine)

    def reschedule(index: int) -> None:
        found = schedule(index, boundaries[index])
        if found is None and boundaries[index].expected != external[index]:
            boundaries[index] = replace(boundaries[index], expected=external[index])
            found = schedule(index, boundaries[index])
        if found is None:
            raise Unschedulable(index)
        schedules[index] = found

    for index in sorted(range(len(depths)), key=lambda index: -depths[index]):
        boundaries[index] = Boundary(expected=external[index])
        for successor in routine.successors[index]:
            if routine.blocks[successor].marked:  # no nop may come between its label and its operation
                boundaries[index] = boundaries[index].with_reads(
                    first_reads(machine, routine.blocks[successor].packets)
                )
            elif depths[successor] > depths[index]:
                boundaries[index] = boundaries[index].with_reads(first_reads(machine, schedules[successor]))
        reschedule(index)

    pending = deque(range(len(depths)))
    while pending:
        index = pending.popleft()
        flying = {} if routine.blocks[index].call else in_flight(machine, schedules[index], boundaries[index].arriving)
        for successor in routine.successors[index]:
            if (boundary := boundaries[successor].with_writes(flying)) != boundaries[successor]:
                boundaries[successor] = boundary
                if in_order(machine, schedules[successor], boundaries[successor]) != schedules[successor]:
                    reschedule(successor)
                pending.append(successor)
    return schedules


def _external_reads(liveness: Liveness, machine: Machine) -> list[dict[Unit, int]]:
    """A callee or a caller may read any live register at once, and nothing interlocks an exposed pipeline."""
    if not machine.timing.exposed:
        return [{} for _ in liveness.routine.blocks]
    earliest = machine.instructions.earliest_reads()
    for register in liveness.routine.registers:
        if register.virtual:
            stage = min(earliest.get(u, 0) for r in machine.classes[register.kind].registers for u in r.units)
            earliest |= dict.fromkeys(register.units, stage)

    def readers(index: int, block: Block) -> dict[Unit, int]:
        live = liveness.after_packets(index) if block.call else block.exit.units if block.exit else ()
        return {unit: earliest[unit] for unit in sorted(live) if unit in earliest}

    return [readers(index, block) for index, block in enumerate(liveness.routine.blocks)]
