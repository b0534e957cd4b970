"""Where a routine wants more registers than there are: counted at each point, and found by colouring."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from bitarray import bitarray

from isa.diagnostics import Span
from isa.machine import Machine
from isa.values import NOTHING, Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.colouring.problem import Problem, Relation
from ppca.regalloc.assignment import search
from ppca.regalloc.interference import Graph


class Point(NamedTuple):
    """The moment after a step, or the start of a block."""

    block: int
    step: int  # -1 at the start
    at: Span | None
    present: Units  # each needs a register, or is one that is taken
    in_use: Units  # just written or about to be read, so that the stack is no place for them
    clobbered: Units = NOTHING  # by a call


def find_points(liveness: Liveness) -> Iterator[Point]:
    for index, block in enumerate(liveness.routine.blocks):
        steps = liveness.forwards(index)
        read_next = [step.reads for step, _ in steps] + [NOTHING]
        at = block.entry.hint.at if block.entry and block.entry.hint else block.at
        yield Point(index, -1, at, liveness.live_in[index] | block.locked, read_next[0])
        for number, (step, live) in enumerate(steps):
            calls = block.call is not None and number == len(block.packets)
            at = next((op.at for op in (block.terminators if calls else step.ops) if op.at), at)
            present, in_use = live | step.writes | block.locked, step.writes | read_next[number + 1]
            yield Point(index, number, at, present, in_use, step.writes if calls else NOTHING)


def of_class(units: Units, kind: str, classes: Mapping[Unit, str]) -> Units:
    return frozenset(unit for unit in units if classes.get(unit) == kind)


def class_problem(graph: Graph, kind: str, classes: Mapping[Unit, str]) -> tuple[list[Unit], Problem]:
    """The part of a graph that is about one class, and its vertices' units."""
    whole = graph.problem
    vertices = [vertex for vertex, unit in enumerate(graph.units) if classes[unit] == kind]
    new = {vertex: number for number, vertex in enumerate(vertices)}
    rows = tuple(bitarray(whole.conflicts[row][column] for column in vertices) for row in vertices)
    within = (r for r in whole.relations if r.first in new and r.second in new)
    relations = tuple(Relation(new[r.first], new[r.second], r.allowed) for r in within)
    domains = tuple(whole.domains[vertex] for vertex in vertices)
    return [graph.units[vertex] for vertex in vertices], Problem(domains, rows, relations)


def short_classes(graph: Graph, classes: Mapping[Unit, str], machine: Machine, steps: int) -> dict[str, bool]:
    """The classes to blame for a graph that was not coloured, each with whether its shortage is proved."""
    kinds = [kind for kind in machine.classes if any(classes[unit] == kind for unit in graph.units)]
    outcomes = {kind: search(class_problem(graph, kind, classes)[1], steps) for kind in kinds}
    found = {kind: outcome.impossible for kind, outcome in outcomes.items() if outcome.colouring is None}
    return found or dict.fromkeys(kinds, False)
