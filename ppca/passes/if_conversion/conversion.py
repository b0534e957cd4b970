"""If-conversion: turn `if` and `if`/`else` into straight-line code, and merge the blocks around them.

An inner loop is first converted whole, and kept so if that is faster than its average way round, since only a loop of
one block is pipelined. Any other `if` is judged by itself, and must be short.
"""

from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace

from isa.machine import Machine
from isa.select.covering import Inexpressible
from ppca.analysis.effects import work_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, find_loops, is_innermost, loop_depths
from ppca.ir.context import Context
from ppca.ir.editing import joined, may_merge
from ppca.ir.graphs import post_order
from ppca.ir.routine import Block, Routine
from ppca.passes.dead_code import sweep
from ppca.passes.if_conversion.choices import straightened
from ppca.passes.if_conversion.diamonds import Diamond, find_diamond, with_tests_joined
from ppca.passes.jumps import jump_to
from ppca.passes.loops.costs import trip_cycles
from ppca.passes.loops.nests import rewrite_loops
from ppca.regalloc.assignment import fits, fitted
from ppca.schedule.list.estimate import estimate

MOST_OPERATIONS = 10  # in the arms together, of an `if` that is judged by itself
LARGEST_LOOP = 150
LARGEST_NEIGHBOUR = 200


def convert_branches(routine: Routine, context: Context) -> Routine:
    routine = rewrite_loops(routine, lambda current, loop: convert_whole_loop(current, loop, context))
    return _convert(routine, routine.position, context, judged=True)


def convert_whole_loop(routine: Routine, loop: Loop, context: Context) -> Routine | None:
    blocks = [routine.blocks[index] for index in loop.blocks]
    ways_out = sum(
        bool(routine.blocks[i].exit) or not loop.blocks.issuperset(routine.successors[i]) for i in loop.blocks
    )
    if len(blocks) == 1 or ways_out > 1 or any(block.call for block in blocks) or not is_innermost(routine, loop):
        return None
    if sum(len(work_of(block, context.machine)) for block in blocks) > LARGEST_LOOP:
        return None
    converted = _convert(routine, [block.label for block in blocks], context, judged=False)
    header = converted.position[routine.blocks[loop.header].label]
    flat = Loop(header, frozenset({header}))
    if flat not in find_loops(converted) or trip_cycles(converted, flat, context) > _average_trip(
        routine, loop, context
    ):
        return None
    return fitted(converted, context.machine)


def _average_trip(routine: Routine, loop: Loop, context: Context) -> float:
    """Each way is taken half of the time."""
    onward = [[s for s in each if s in loop.blocks and s != loop.header] for each in routine.successors]
    liveness = Liveness(routine)
    ahead: dict[int, float] = {}
    for index in post_order(onward, [loop.header]):
        own = estimate(routine.blocks[index].packets, liveness.after_packets(index), context)
        ahead[index] = own + sum(ahead.get(each, 0) for each in onward[index]) / max(1, len(onward[index]))
    return ahead[loop.header]


def _convert(routine: Routine, labels: Collection[str], context: Context, judged: bool) -> Routine:
    """From the last block up, so that an inner `if` is gone before the one around it is seen."""
    for label in reversed([label for label in routine.position if label in labels]):
        while label in routine.position and (
            converted := _converted(routine, routine.position[label], context, judged)
        ):
            routine = converted
    return routine


def _converted(routine: Routine, head: int, context: Context, judged: bool) -> Routine | None:
    machine = context.machine
    with suppress(Inexpressible):
        found = next(_diamonds(routine, head, machine), None)
        if found is None:
            return None
        tested, diamond = found
        size = sum(len(work_of(tested.blocks[arm], machine)) for arm in diamond.arms)
        if judged and size > MOST_OPERATIONS:
            return None
        parts, leaves_dead = straightened(tested, diamond, machine)
        converted, joins = _merged(tested, diamond, parts, machine)
        converted = sweep(routine, converted, machine) if leaves_dead else converted
        if not judged or (_pays(tested, diamond, converted, joins, context) and fits(converted, machine)):
            return converted
    return None


def _diamonds(routine: Routine, head: int, machine: Machine) -> Iterator[tuple[Routine, Diamond]]:
    """An `if` on several tests is one on a single test, once they are joined."""
    tested: Routine | None = routine
    while tested:
        if diamond := find_diamond(tested, head):
            yield tested, diamond
        tested = with_tests_joined(tested, head, machine)


def _merged(routine: Routine, diamond: Diamond, parts: list[Block], machine: Machine) -> tuple[Routine, bool]:
    """With whether the join has become part of the head."""
    join = routine.blocks[diamond.join]
    after = (index for index in range(diamond.head + 1, len(routine.blocks)) if index not in diamond.arms)
    follows = diamond.join == next(after, None)
    follows = follows and all(block.adjoins for block in routine.blocks[diamond.head + 1 : diamond.join + 1])
    joins = follows and may_merge(routine, diamond.join, [diamond.head, *diamond.arms])
    joins = joins and len(join.packets) < LARGEST_NEIGHBOUR
    onward = Block(join.label, ()) if follows else jump_to(join.label, join.label, routine, machine)
    blocks = list(routine.blocks)
    # Debugging data measures between labels, so those of an arm that lies elsewhere stay there.
    if diamond.taken in diamond.arms and diamond.head + len(diamond.arms) < diamond.taken < len(blocks) - 1:
        parts[len(diamond.arms)] = replace(parts[len(diamond.arms)], header=())
        following = blocks[diamond.taken + 1]
        blocks[diamond.taken + 1] = replace(following, header=(*blocks[diamond.taken].header, *following.header))
    blocks[diamond.head] = joined([*parts, join if joins else onward])
    gone = {*diamond.arms, *[diamond.join] * joins}
    return routine.with_blocks(block for index, block in enumerate(blocks) if index not in gone), joins


def _pays(routine: Routine, diamond: Diamond, converted: Routine, joins: bool, context: Context) -> bool:
    """Each arm is taken to run half of the time. A loop may pay a cycle more, since it is rid of a branch."""
    liveness = Liveness(routine)

    def cycles(index: int) -> int:
        return estimate(routine.blocks[index].packets, liveness.after_packets(index), context)

    before = cycles(diamond.head) + (cycles(diamond.join) if joins else 0) + sum(map(cycles, diamond.arms)) / 2
    live = liveness.after_packets(diamond.join) if joins else liveness.live_in[diamond.join]
    merged = converted.blocks[converted.position[routine.blocks[diamond.head].label]]
    return estimate(merged.packets, live, context) <= before + (loop_depths(routine)[diamond.head] > 0)
