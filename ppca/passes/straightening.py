"""Remove the jumps that only lead on to other code, as macros, `break` and an unoptimizing compiler leave them.

`straighten` drops a jump to the next block, inverts a branch that only skips a jump, and sends a jump to a jump
straight on. The passes that shape loops then find fewer blocks. It spares a jump at which several ways meet, as they
need the join of an `if` and the one latch of a loop; `thread` takes those once they are done.
"""

from collections.abc import Container, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, starmap

from isa.assembly.program import Comment, Label, Statement
from isa.machine import Machine
from isa.select.covering import Inexpressible
from ppca.analysis.effects import work_of
from ppca.analysis.loops import find_loops
from ppca.ir.context import Context
from ppca.ir.editing import has_plain_jump, joined, may_merge, runs_on
from ppca.ir.graphs import reachable
from ppca.ir.routine import Block, Routine
from ppca.passes.jumps import falling_through, inverted, retargeted, without_jump


def straighten_jumps(routine: Routine, context: Context) -> Routine:
    machine, before = context.machine, None
    while routine is not before:
        before, routine = routine, _with_skips_inverted(_run_together(routine), machine)
        lone = {index for index in _passing(routine, machine) if len(routine.predecessors[index]) == 1}
        routine = _threaded(routine, lone, machine)
    return routine


def thread_jumps(routine: Routine, context: Context) -> Routine:
    machine = context.machine
    blocks = _threaded(routine, _passing(routine, machine), machine).blocks
    falling = routine.with_blocks([*starmap(falling_through, pairwise(blocks)), blocks[-1]])
    return _with_skips_inverted(falling, machine)


def _run_together(routine: Routine) -> Routine:
    jumped_to = {target for block in routine.blocks for target in block.targets}
    blocks, emptied = [routine.blocks[0]], set()
    for index, block in enumerate(routine.blocks[1:], 1):
        before = falling_through(blocks[-1], block)
        is_open = before is not blocks[-1] and runs_on(before)
        if is_open and not before.packets and before.label not in jumped_to and _is_bare(before):
            emptied.add(len(blocks) - 1)
        elif is_open and may_merge(routine, index, [index - 1]) and not block.pinned:
            blocks[-1] = joined([before, block])
            continue
        blocks[-1:] = before, block
    return routine.with_blocks(_without(blocks, emptied))


def _with_skips_inverted(routine: Routine, machine: Machine) -> Routine:
    """`go to next if done; jump elsewhere; next:` as `go elsewhere unless done`."""
    blocks, gone = list(routine.blocks), set()
    for index, (test, jump) in enumerate(pairwise(routine.blocks[:-1])):
        skips = routine.successors[index] == (index + 2, index + 1) and test.falls and blocks[index + 2].adjoins
        if not (skips and has_plain_jump(test) and not test.pinned and routine.predecessors[index + 1] == (index,)):
            continue
        if jump.falls or not _only_passes_on(jump, machine):
            continue
        if _may_go(routine, index, routine.position[jump.targets[0]], machine):
            with suppress(Inexpressible):
                blocks[index] = inverted(test, jump.targets[0], machine)
                gone.add(index + 1)
    return routine.with_blocks(_without(blocks, gone))


def _threaded(routine: Routine, passing: set[int], machine: Machine) -> Routine:
    """With jumps sent past the blocks of `passing`, and without those of them that nothing reaches then."""
    blocks = list(routine.blocks)
    for index in {before for each in passing for before in routine.predecessors[each]}:
        for target in map(routine.position.__getitem__, () if blocks[index].pinned else blocks[index].targets):
            if (end := _destination(routine, target, passing)) != target and _may_go(routine, index, end, machine):
                blocks[index] = retargeted(blocks[index], blocks[target], blocks[end].label) or blocks[index]
    used = reachable(routine.with_blocks(blocks).successors, set(range(len(blocks))) - passing)
    return routine.with_blocks(_without(blocks, passing - used))


def _without(blocks: Sequence[Block], gone: Container[int]) -> list[Block]:
    """Their labels and comments go to the next block that stays: debugging data measures between labels."""
    kept: list[Block] = []
    left: tuple[Statement, ...] = ()
    for index, block in enumerate(blocks):
        if index in gone:
            left += (*block.header, *without_jump(block).footer)
        else:
            kept.append(replace(block, header=(*left, *block.header)) if left else block)
            left = ()
    return [*kept[:-1], replace(kept[-1], footer=(*kept[-1].footer, *left))] if left else kept


def _passing(routine: Routine, machine: Machine) -> set[int]:
    """No loop's header is among them: past it, the jumps back would join those of the loop inside."""
    reached = (index for index in range(1, len(routine.blocks)) if routine.predecessors[index])
    found = {index for index in reached if _only_passes_on(routine.blocks[index], machine)}
    return found and found - {loop.header for loop in find_loops(routine)}


def _only_passes_on(block: Block, machine: Machine) -> bool:
    onward = runs_on(block) if block.falls else has_plain_jump(block) and len(block.targets) == 1
    return onward and _is_bare(block) and not work_of(block, machine)


def _is_bare(block: Block) -> bool:
    return not (block.entry or block.pinned) and all(isinstance(each, Label | Comment) for each in block.header)


def _destination(routine: Routine, index: int, passing: set[int]) -> int:
    """Where the last jump on the way leads."""
    end, seen = index, set()
    while index in passing and index not in seen:
        seen.add(index)
        falls, (index,) = routine.blocks[index].falls, routine.successors[index]
        end = end if falls else index
    return end


def _may_go(routine: Routine, start: int, end: int, machine: Machine) -> bool:
    """A jump on the way may be there to bridge a distance, to leave the section, or for the linker to redirect."""
    first, last = sorted((start, end))
    between, packing = routine.blocks[first : last + 1], machine.packing
    if not all(block.adjoins for block in between[1:]):
        return False
    if packing.extends_jumps:
        return not routine.blocks[end].entry
    distance = sum(packing.size(packet) for block in between for packet in block.packets)
    return all(distance < op.form.reach for op in routine.blocks[start].terminators)
