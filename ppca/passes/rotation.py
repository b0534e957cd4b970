"""Move a loop's test from its top to its bottom, where it is the only branch of a trip.

    top:  leave if done              top:   leave if done
          body                 ->    again: body
          jump top                          go again unless done

A loop that is entered by a jump to its test comes out the same. Either way a jump gives place to a copy of
the test, so every path does what it did before.
"""

from dataclasses import replace

from isa.assembly.program import Hint, Label
from isa.forms import Op
from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.semantics import Jump, Symbolic, units_read
from ppca.analysis.aliasing import without_passing_promises
from ppca.analysis.effects import is_movable, is_pure, work_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, loop_depths
from ppca.analysis.values import has_one_entry, written_in
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import has_plain_jump, joined, may_merge, runs_on
from ppca.ir.routine import Block, Routine, Trip
from ppca.passes.jumps import inverted, retargeted, without_jump
from ppca.passes.loops.nests import rewrite_loops
from ppca.regalloc.assignment import fits

LONGEST_TEST = 8  # operations


def rotate_loops(routine: Routine, context: Context) -> Routine:
    def rotate(routine: Routine, loop: Loop) -> Routine | None:
        try:
            rotated = _rotated(routine, loop, context.machine)
        except Inexpressible:
            return None
        return rotated if rotated and fits(rotated, context.machine) else None

    return rewrite_loops(routine, rotate)


def _rotated(routine: Routine, loop: Loop, machine: Machine) -> Routine | None:
    top = loop.header
    *continuing, latch = (index for index in routine.predecessors[top] if index in loop.blocks)
    body, *other_ways = (index for index in routine.successors[top] if index in loop.blocks)
    if other_ways or body == top or routine.predecessors[body] != (top,):
        return None
    if not has_one_entry(routine, loop) or not _is_short_test(routine.blocks[top], machine):
        return None
    routine = _with_new_header(routine, top, body)
    blocks = list(routine.blocks)
    if _only_jumps(routine, latch, top):
        test, *way_out = _test_after(routine, latch, top, body, machine)
        for index in continuing:
            # Only a jump can be sent on to the copy.
            sent = retargeted(blocks[index], blocks[top], test.label)
            if sent is None or (index == top - 1 and sent.falls):
                return None
            blocks[index] = sent
        rest = without_jump(blocks[latch])
        blocks[latch : latch + 1] = [rest, test, *way_out] if continuing else [joined([rest, test]), *way_out]
    elif not continuing and _is_entered_at_its_end(routine, top, latch, body):
        test, *way_in = _test_after(routine, body - 1, top, top + 1, machine)
        blocks[latch : top + 1] = [
            joined([blocks[latch], without_passing_promises(blocks[top], loop_depths(routine)[top])])
        ]
        blocks[body - 1 : body] = [joined([without_jump(blocks[body - 1]), test]), *way_in]
    else:
        return None
    return routine.with_blocks(blocks)


def _is_short_test(block: Block, machine: Machine) -> bool:
    work = work_of(block, machine)
    plain = (
        is_movable(op) if op.memory else is_pure(op, machine.flags) and not op.form.settings.defines for op in work
    )
    if len(block.terminators) != 1 or block.call or block.end_labels or not block.falls:
        return False
    jump = block.terminators[0].jump
    leaves_or_branches = jump and (not block.targets if block.exit else isinstance(jump.target, Symbolic))
    return bool(leaves_or_branches) and len(work) <= LONGEST_TEST and all(plain)


def _only_jumps(routine: Routine, index: int, top: int) -> bool:
    block = routine.blocks[index]
    return has_plain_jump(block) and not block.falls and block.locked == routine.blocks[top].locked


def _is_entered_at_its_end(routine: Routine, top: int, latch: int, body: int) -> bool:
    falls_in = latch == top - 1 and runs_on(routine.blocks[latch])
    ways_in = [body - 1, latch]
    return falls_in and 0 < body < top and may_merge(routine, top, ways_in) and _only_jumps(routine, body - 1, top)


def _with_new_header(routine: Routine, top: int, body: int) -> Routine:
    """The body gets a name and the `.trip`. That may have counted the tests, which are one more."""
    blocks = list(routine.blocks)
    test, first = blocks[top], blocks[body]
    promise = test.trip or first.trip
    is_named = any(isinstance(statement, Label) for statement in first.header)
    blocks[body] = replace(
        first,
        label=first.label if is_named else routine.fresh_label(test.label),
        trip=promise and Trip(max(1, promise.least - 1), promise.most),
    )
    header = tuple(each for each in test.header if not (isinstance(each, Hint) and each.kind == "trip"))
    blocks[top] = replace(test, header=header, trip=None)
    return routine.with_blocks(blocks)


def _test_after(routine: Routine, index: int, top: int, aim: int, machine: Machine) -> list[Block]:
    """A copy of the test that branches to `aim`; and a jump the other way, unless that is what follows `index`."""
    test, label = routine.blocks[top], routine.blocks[aim].label
    (branch,) = test.terminators
    turned = test if label in test.targets else inverted(test, label, machine)
    copy = without_passing_promises(turned, loop_depths(routine)[top]).map_ops(lambda op: replace(op, comments=()))
    ending = Block(routine.fresh_label(f"{test.label}_test"), copy.packets, targets=(label,), locked=test.locked)
    onward = next((each for each in routine.successors[top] if each != aim), None)
    if onward == index + 1 and routine.blocks[index + 1].adjoins:
        return [ending]
    builder = Builder(routine, machine, Liveness(routine).after_packets(top), branch.at)
    way_out = Block(routine.fresh_label(f"{test.label}_done"), (), falls=False, locked=test.locked)
    if onward is not None:
        builder.jump(routine.blocks[onward].label)
        return [ending, replace(way_out, packets=builder.take(), targets=(routine.blocks[onward].label,))]
    assert test.exit
    builder.perform(lambda: [_unconditional(branch, test)])
    port = replace(test.exit, hint=test.exit.hint and replace(test.exit.hint, kind="uexit"))
    return [ending, replace(way_out, packets=builder.take(), exit=port)]


def _unconditional(branch: Op, test: Block) -> Jump:
    """The jump of an exit, to be made after the rest of its block."""
    assert branch.jump
    if len(branch.effects) > 1 or branch.memory or written_in(test) & units_read(branch.jump.target):
        raise Inexpressible
    return Jump(branch.jump.target)
