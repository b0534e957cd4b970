"""Time a whole routine, given a way to schedule one block between its neighbours.

A result that is not ready at a block's end costs a cycle on one side of the edge or the other. The code
before a loop pays for entering it, and a routine for whatever it calls or returns to. Everywhere else the
reader waits, which may delay its own results in turn; so blocks are rescheduled until all edges agree.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from isa.machine import Machine
from isa.semantics import Symbolic
from isa.values import NOTHING, Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.routine import Block, Routine
from ppca.schedule.timing import Boundary, Schedule, Stages, first_reads, in_flight, in_order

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
    earliest = _earliest_reads(routine, machine)
    external = [_reads(_read_outside(liveness, index), earliest) for index in range(len(routine.blocks))]
    strays = reads_of_other_cases(liveness, machine)

    def reschedule(index: int) -> None:
        found = schedule(index, boundaries[index])
        if found is None and boundaries[index].expected != external[index]:
            boundaries[index] = replace(boundaries[index], expected=external[index])
            found = schedule(index, boundaries[index])
        if found is None:
            raise Unschedulable(index)
        schedules[index] = found

    for index in sorted(range(len(depths)), key=lambda index: -depths[index]):
        boundaries[index] = Boundary(expected=external[index]).with_reads(strays.get(index, {}))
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


def _earliest_reads(routine: Routine, machine: Machine) -> dict[Unit, int]:
    """Of unknown code, which may read any register at once. None matter where the pipeline is interlocked."""
    if not machine.timing.exposed:
        return {}
    earliest = machine.instructions.earliest_reads()
    for register in routine.registers:
        if register.virtual:
            stage = min(earliest.get(u, 0) for r in machine.classes[register.kind].registers for u in r.units)
            earliest |= dict.fromkeys(register.units, stage)
    return earliest


def _reads(units: Units, earliest: Stages) -> dict[Unit, int]:
    return {unit: earliest[unit] for unit in sorted(units & earliest.keys())}


def _read_outside(liveness: Liveness, index: int) -> Units:
    """By a callee or a caller."""
    block = liveness.routine.blocks[index]
    return liveness.after_packets(index) if block.call else block.exit.units if block.exit else NOTHING


def reads_of_other_cases(liveness: Liveness, machine: Machine) -> dict[int, Stages]:
    """For each jump through a table. The check of timing lets it go to the cases of every other table too."""
    routine = liveness.routine
    cases = {index: set(routine.successors[index]) for index, block in enumerate(routine.blocks) if _dispatches(block)}
    every = set[int]().union(*cases.values())
    live = {index: NOTHING.union(*(liveness.live_in[case] for case in every - own)) for index, own in cases.items()}
    earliest = _earliest_reads(routine, machine) if any(live.values()) else {}
    return {index: _reads(units, earliest) for index, units in live.items() if units}


def _dispatches(block: Block) -> bool:
    jumps = (op.jump for op in block.terminators if op.jump and not (op.form.settings.closer or op.form.settings.call))
    return bool(block.targets) and any(not isinstance(jump.target, Symbolic) for jump in jumps)
