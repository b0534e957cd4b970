"""Open a loop for the pipeliner, or name the line that stops it."""

from itertools import combinations

from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import TRUE
from ppca.analysis.effects import moves_with_its_packet, work_of
from ppca.analysis.loops import Loop
from ppca.ir.routine import Block, Routine
from ppca.passes.loops.counting import CountedLoop, count_loop, open_loop

LARGEST_BODY = 400  # operations; the ends of a longer one are too small a part of it to repay the search


class Obstacle(Exception):
    def __init__(self, op: Op | None, reason: str) -> None:
        super().__init__(f"line {op.at.line} {reason}" if op and op.at else f"it {reason}")


def opened(routine: Routine, loop: Loop, machine: Machine, roughly: bool = False) -> tuple[Routine, CountedLoop]:
    """`roughly` is for a loop whose exact count the machine cannot work out."""
    blocks = [routine.blocks[index] for index in sorted(loop.blocks)]
    first, closing = next(blocks[0].ops, None), next(reversed(blocks[-1].terminators), None)
    if calling := next((block for block in blocks if block.call), None):
        raise Obstacle(next(iter(calling.terminators), first), "makes a call")
    if len(blocks) > 1:
        raise _branching(routine, loop)
    if not 0 < len(work_of(blocks[0], machine)) <= LARGEST_BODY:
        raise Obstacle(closing, f"closes a body that is empty, or has over {LARGEST_BODY} operations")
    _check_operations(blocks[0], machine)
    counted = None if roughly else count_loop(routine, loop, machine)
    if not (counted := counted or count_loop(routine, loop, machine, roughly=True)):
        raise Obstacle(closing, "closes it, and no count of its trips is known when it starts")
    if not (found := open_loop(routine, counted, machine)):
        raise Obstacle(first, "starts it, and has several ways in, an alignment, or a set-up that other code shares")
    return found


def _branching(routine: Routine, loop: Loop) -> Obstacle:
    for index in sorted(loop.blocks):
        block, onward = routine.blocks[index], routine.successors[index]
        branch = next((op for op in block.terminators if op.jump and op.jump.guard != TRUE), None)
        if branch and loop.header not in onward:
            leaves = block.exit or not loop.blocks.issuperset(onward)
            return Obstacle(branch, "may leave it" if leaves else "branches round code that was not made conditional")
    second = routine.blocks[min(loop.blocks - {loop.header})]
    return Obstacle(next(second.ops, None), "follows a jump, a label or a directive that divides the body")


def _check_operations(block: Block, machine: Machine) -> None:
    """Each must be able to move by itself, or with those that must share its packet."""
    stack = units_of([machine.convention.stack])
    for packet in block.packets:
        ops = [op for op in packet if not op.ends_block and op.form is not machine.packing.nop.form]
        written = [unit for op in ops for unit in op.written_units - machine.sticky]
        for op in ops:
            if stack & op.written_units:  # an access that crossed it could leave a value below the stack pointer
                raise Obstacle(op, "moves the stack pointer")
            if not moves_with_its_packet(op) or (op.form.settings.bypass and op.form.settings.written):
                raise Obstacle(op, "must stay in its place")
        # A load that is written after a store in its packet still sees the memory from before.
        reversed_order = any(a.form.settings.store and b.form.settings.load for a, b in combinations(ops, 2))
        if reversed_order or len(set(written)) < len(written):
            raise Obstacle(ops[0], "is in a packet whose operations cannot be parted")
