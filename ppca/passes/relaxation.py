"""Branch relaxation: see to the jumps whose labels turn out to be too far for their fields.

Where the assembler extends such a jump by a word, a full packet is parted to make room. Elsewhere the jump takes a
longer form, or becomes a branch round a jump that has one. Each moves other labels away, so this repeats until nothing
changes.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from isa.assembly.placement import LINKER_REACH, place
from isa.assembly.program import Packet
from isa.diagnostics import Diagnostic, Error
from isa.forms import Op
from isa.select.covering import Inexpressible
from ppca.ir.context import Context
from ppca.ir.editing import has_plain_jump
from ppca.ir.emission import emit_module
from ppca.ir.module import Module
from ppca.ir.routine import Routine
from ppca.passes.jumps import inverted, jump_to
from ppca.schedule.hazards import pad_hazards


def relax_branches(module: Module, context: Context) -> Module:
    relaxed = _parted if context.machine.packing.extends_jumps else _lengthened
    while (routines := relaxed(module, context)) != module.routines:
        module = module.with_routines(routines)
    return module


def _parted(module: Module, context: Context) -> tuple[Routine, ...]:
    packing, output = context.machine.packing, emit_module(module)
    far = place(output).far
    packets = (statement.ops for statement in output.statements if isinstance(statement, Packet))
    crowded = {
        op for ops in packets if not far.isdisjoint(ops) and packing.size(ops, far) > packing.longest for op in ops
    }
    marked = {op for op in crowded & far if not op.far}
    return tuple(_with_room(each, [op for op in each.ops if op in marked], context) for each in module.routines)


def _with_room(routine: Routine, jumps: Sequence[Op], context: Context) -> Routine:
    """A packet that cannot be parted stays full. The assembler then leaves its jump short, as in the source."""
    for far in (jumps, *([op] for op in jumps)) if jumps else ():
        with suppress(Error):
            return pad_hazards(routine.map_ops(partial(_marking, far)), context)
    return routine


def _marking(far: Sequence[Op], op: Op) -> Op:
    return replace(op, far=True) if op in far else op


def _lengthened(module: Module, context: Context) -> tuple[Routine, ...]:
    ops = (op for routine in module.routines for op in routine.ops)
    # Placing takes time, and no routine outgrows a reach that the linker would trust.
    if module.symbolic or not any(0 < op.form.reach < LINKER_REACH for op in ops):
        return module.routines
    far, routines = place(emit_module(module)).far, list(module.routines)
    for number, routine in enumerate(routines):
        if number not in module.untouched and not far.isdisjoint(routine.ops):
            for index in reversed(range(len(routine.blocks))):
                for op in filter(far.__contains__, routine.blocks[index].ops):
                    routine = _reaching(routine, index, op, context)
            routines[number] = routine if routine is routines[number] else pad_hazards(routine, context)
    # A source that is out of reach itself is meant for an assembler that relaxes.
    if far and tuple(routines) == module.routines and not place(module.source).far:
        jump = min(far, key=str)
        advice = "build it at a lower level, or with `-Os`"
        raise Error(Diagnostic(f"the code has grown, and `{jump}` no longer reaches its label", jump.at, help=advice))
    return tuple(routines)


def _reaching(routine: Routine, index: int, jump: Op, context: Context) -> Routine:
    machine, block = context.machine, routine.blocks[index]
    longest = max(context.equivalents.of(jump), key=lambda op: op.form.reach)
    if longest is not jump and not block.pinned:
        return routine.with_block(index, block.map_ops(lambda op: longest if op is jump else op))
    if block.falls and has_plain_jump(block) and block.terminators == [jump]:
        with suppress(Inexpressible):
            skip = inverted(block, routine.blocks[index + 1].label, machine)
            bridge = jump_to(block.targets[0], routine.fresh_label(block.label), routine, machine)
            bridge = bridge.map_ops(lambda op: replace(op, at=jump.at, line=jump.line))
            return routine.with_blocks((*routine.blocks[:index], skip, bridge, *routine.blocks[index + 1 :]))
    return routine
