"""Loops, found from the flow alone, whatever closes them."""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ppca.analysis.cache import cached
from ppca.ir.graphs import Edges, post_order, reachable
from ppca.ir.routine import Routine


class Loop(NamedTuple):
    header: int
    blocks: frozenset[int]


@cached
def find_loops(routine: Routine) -> Sequence[Loop]:
    entries = tuple(index for index, block in enumerate(routine.blocks) if block.entry)
    return _remembered_loops(routine.successors, routine.predecessors, entries)


def natural_loops(successors: Edges, predecessors: Edges, entries: Sequence[int]) -> Sequence[Loop]:
    """One loop for each block that a depth-first search comes back to, in the order of the file."""
    loops = []
    for header, latches in sorted(_back_edges(successors, entries).items()):
        body = {header} | reachable(predecessors, latches - {header}, fence=[header])
        loops.append(Loop(header, frozenset(body & reachable(successors, [header]))))
    return tuple(loops)


_remembered_loops = lru_cache(maxsize=16)(natural_loops)  # most changes to a routine leave its edges alone


def is_innermost(routine: Routine, loop: Loop) -> bool:
    return not any(other.blocks < loop.blocks for other in find_loops(routine))


def loop_depths(routine: Routine) -> list[int]:
    depths = [0] * len(routine.blocks)
    for loop in find_loops(routine):
        for index in loop.blocks:
            depths[index] += 1
    return depths


def weights(routine: Routine) -> list[int]:
    """A guess at how often each block runs."""
    return [16 ** min(depth, 6) for depth in loop_depths(routine)]


def _back_edges(successors: Edges, entries: Sequence[int]) -> dict[int, set[int]]:
    finished = {index: time for time, index in enumerate(post_order(successors, entries))}
    latches: dict[int, set[int]] = {}
    for index, time in finished.items():
        for successor in successors[index]:
            if finished[successor] >= time:
                latches.setdefault(successor, set()).add(index)
    return latches
