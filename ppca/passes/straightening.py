"""Remove the jumps that only lead on to other code, as macros, `break` and an unoptimizing compiler leave them.

`straighten` drops a jump to the next block, inverts a branch that only skips a jump, and sends a jump to a jump
straight on. The passes that shape loops then find fewer blocks. It spares a jump at which several ways meet, as they
need the join of an `if` and the one latch of a loop; `thread` takes those once they are done.
"""

from contextlib import suppress
from dataclasses import replace
from itertools import pairwise, starmap

from isa.assembly.program import Comment, Label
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
    blocks = _threaded(routine, _passing(routine, context.machine), context.machine).blocks
    return routine.with_blocks([*starmap(falling_through, pairwise(blocks)), blocks[-1]])


def _run_together(routine: Routine) -> Routine:
    jumped_to = {target for block in routine.blocks for target in block.targets}
    blocks = [routine.blocks[0]]
    for index, block in enumerate(routine.blocks[1:], 1):
        before = falling_through(blocks[-1], block)
        if before is blocks[-1] or not runs_on(before) or block.pinned or not may_merge(routine, index, [index - 1]):
            blocks[-1:] = before, block
        else:
            # Reports call a block by its label, which should be one of the programmer's.
            is_named = before.entry or before.label in jumped_to or len(before.labels) > 1
            blocks[-1] = replace(joined([before, block]), label=before.label if is_named else block.label)
    return routine.with_blocks(blocks)


def _with_skips_inverted(routine: Routine, machine: Machine) -> Routine:
    """`go to next if done; jump elsewhere; next:` as `go elsewhere unless done`."""
    blocks, gone = list(routine.blocks), set()
    for index, (test, jump) in enumerate(pairwise(routine.blocks[:-1])):
        skips = routine.successors[index] == (index + 2, index + 1) and test.falls and blocks[index + 2].adjoins
        if not (skips and has_plain_jump(test) and not test.pinned and may_merge(routine, index + 1, [index])):
            continue
        if jump.falls or not _only_passes_on(jump, machine):
            continue
        if _may_go(routine, index, routine.position[jump.targets[0]], machine):
            with suppress(Inexpressible):
                closing = replace(without_jump(jump), targets=jump.targets)
                blocks[index] = joined([inverted(test, jump.targets[0], machine), closing])
                gone.add(index + 1)
    return routine.with_blocks(block for index, block in enumerate(blocks) if index not in gone)


def _threaded(routine: Routine, passing: set[int], machine: Machine) -> Routine:
    """With jumps sent past the blocks of `passing`, and without those of them that nothing reaches then."""
    blocks = list(routine.blocks)
    for index in {before for each in passing for before in routine.predecessors[each]}:
        for target in map(routine.position.__getitem__, () if blocks[index].pinned else blocks[index].targets):
            if (end := _destination(routine, target, passing)) != target and _may_go(routine, index, end, machine):
                blocks[index] = retargeted(blocks[index], blocks[target], blocks[end].label) or blocks[index]
    used = reachable(routine.with_blocks(blocks).successors, set(range(len(blocks))) - passing | {0})
    kept: list[Block] = []
    for index, block in enumerate(blocks):
        if index in used:
            kept.append(block)
        else:  # debugging data measures between labels, so they stay
            kept[-1] = replace(kept[-1], footer=(*kept[-1].footer, *block.header, *without_jump(block).footer))
    return routine.with_blocks(kept)


def _passing(routine: Routine, machine: Machine) -> set[int]:
    """No loop's header is among them: past it, the jumps back would join those of the loop inside."""
    found = {i for i, block in enumerate(routine.blocks) if routine.predecessors[i] and _only_passes_on(block, machine)}
    return found and found - {loop.header for loop in find_loops(routine)}


def _only_passes_on(block: Block, machine: Machine) -> bool:
    onward = runs_on(block) if block.falls else has_plain_jump(block) and len(block.targets) == 1
    bare = all(isinstance(statement, Label | Comment) for statement in block.header)
    return onward and bare and not (block.entry or block.pinned or work_of(block, machine))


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
