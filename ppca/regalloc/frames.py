"""Give a routine stack slots of ppca's own, and keep callee-saved registers in some of them.

The stack pointer is lowered once, before the source makes a frame of its own, and raised at every exit:

    incoming arguments | saved registers | spilled values | the source's frame        (addresses fall)

So only accesses to incoming arguments change. Needs a routine whose variables all have registers.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

from isa.forms import Op
from isa.machine import Machine, units_of
from isa.select.covering import Inexpressible
from isa.select.matching import plainest, select
from isa.semantics import SCALAR, Effect, Expr, Load, Read, Store, Write, plus, rounded
from isa.values import Register, Units
from ppca.analysis.pointers import readdressed
from ppca.analysis.stack import NO_SLOT, SLOTS, NoFrame, StackMap
from ppca.ir.builder import Builder
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Bundle, Routine
from ppca.regalloc.copies import make_copy
from ppca.regalloc.unwinding import Stage, describe_frame, frame_rules
from ppca.regalloc.wrapping import separate_entries, with_epilogue, with_prologue


def add_frame(routine: Routine, machine: Machine, saved: Units, spilled_bytes: int = 0) -> Routine:
    """Raises `NoFrame`. Spill code is already there, with offsets from the bottom of the new frame."""
    stack = StackMap(routine, machine)
    _check_room(routine, stack)
    slots, size = [], spilled_bytes
    for register in _fewest_covering(saved, machine):
        size = aligned(size, register.width // 8)
        slots.append((register, size))
        size += register.width // 8
    size = aligned(size, machine.convention.stack_alignment)
    moved = {op: _displaced(op, addresses, size, machine) for op, addresses in stack.argument_accesses()}
    routine = _apart_from_slots(routine.map_ops(lambda op: moved.get(op, op)))

    def transfers(make: Callable[[Machine, Register, int, Units], Op | None], live: Units) -> list[Bundle]:
        ops = [make(machine, register, offset, live) for register, offset in slots]
        if not all(ops):
            raise NoFrame("the machine cannot store and load its callee-saved registers", None)
        return [(op,) for op in ops if op]

    stages: dict[Op, Stage] = {}

    def staged(code: list[Bundle], stage: Stage, moved: Stage) -> list[Bundle]:
        for (op,) in code:
            stages[op] = stage
            stage = moved if op.written_units.issuperset(stack.pointer.units) else stage
        return code

    def prologue(live: Units) -> list[Bundle]:
        code = _move_stack(machine, stack.pointer, -size, live) + transfers(store_slot, live)
        return staged(code, Stage.ABSENT, Stage.EMPTY)

    def epilogue(live: Units) -> list[Bundle]:
        code = transfers(load_slot, live) + _move_stack(machine, stack.pointer, size, live)
        return staged(code, Stage.FILLED, Stage.LEFT)

    described = any(frame_rules(routine, machine))
    routine = separate_entries(routine, machine) if described else routine
    framed = with_prologue(with_epilogue(routine, machine, epilogue), machine, prologue)
    return describe_frame(routine, framed, machine, size, slots, stages) if described else framed


def _check_room(routine: Routine, stack: StackMap) -> None:
    for index, block in enumerate(routine.blocks):
        if block.marked and (block.entry or block.exit):
            raise NoFrame("a table names a place in it, where the registers must be as in the source", block.at)
        if any((stack.depth(places) or 0) < 0 for places in stack.through(index)):
            raise NoFrame("it raises the stack pointer above the entry's, which would expose the slots", block.at)


def aligned(offset: int, alignment: int) -> int:
    return offset + -offset % alignment


def store_slot(
    machine: Machine, register: Register, offset: int, live: Units, base: Register | None = None
) -> Op | None:
    """`offset` is from `base`, or else from the stack pointer. Flags among `live` are left alone."""
    return _slot_access(machine, Store(_slot(machine, register, offset, base), Read(register)), live)


def load_slot(
    machine: Machine, register: Register, offset: int, live: Units, base: Register | None = None
) -> Op | None:
    return _slot_access(
        machine, Write(Read(register), Load(_slot(machine, register, offset, base), register.width)), live
    )


def _slot(machine: Machine, register: Register, offset: int, base: Register | None) -> Expr:
    base = base or machine.convention.stack
    assert base
    address = plus(Read(base), offset)
    return rounded(address, register.width // 8) if has_rounded_slot(register, machine) else address


@cache
def _rounds(machine: Machine, kind: str) -> bool:
    vector, pointer = machine.variable("vector", kind), machine.variable("pointer", machine.kinds(machine.word)[0])
    return bool(select(machine, [Store(rounded(Read(pointer), vector.width // 8), Read(vector))], machine.flags))


def has_rounded_slot(register: Register, machine: Machine) -> bool:
    """Its access aligns the address, so the stack pointer need not be. The slot needs that much room below."""
    return register.width > SCALAR and _rounds(machine, register.kind)


def operation_for(machine: Machine, effect: Effect, live: Units) -> Op | None:
    """One that can issue alone, and spares the flags among `live`."""
    ops = select(machine, [effect], machine.flags - live)
    return plainest(op for op in ops if not machine.packing.fault([op]))


def _slot_access(machine: Machine, effect: Effect, live: Units) -> Op | None:
    op = operation_for(machine, effect, live)
    return op and replace(op, region=SLOTS)


def has_one_slot(pair: Register, machine: Machine) -> bool:
    """Can both halves be stored, and loaded, in one access?"""
    accesses = (make(machine, pair, 0, machine.flags) for make in (store_slot, load_slot))
    return pair.width // 8 <= machine.convention.stack_alignment and all(accesses)


def _fewest_covering(units: Units, machine: Machine) -> list[Register]:
    registers = (register for each in machine.classes.values() for register in each.registers)
    found = []
    for register in sorted(registers, key=lambda register: -register.width):
        if units.issuperset(register.units) and (len(register.units) == 1 or has_one_slot(register, machine)):
            found.append(register)
            units -= set(register.units)
    return found


def _apart_from_slots(routine: Routine) -> Routine:
    """No access of the source's touches a slot."""
    return routine.map_ops(
        lambda op: replace(op, region=op.region | NO_SLOT) if op.memory and op.region != SLOTS else op
    )


def _displaced(op: Op, addresses: Sequence[Expr], size: int, machine: Machine) -> Op:
    """The same operation, with each of `addresses` higher by `size`."""

    def moved(address: Expr) -> Expr:
        return plus(address, size) if address in addresses else address

    others = select(machine, [readdressed(effect, moved) for effect in op.effects])
    found = next((other for other in others if other.old_units == op.old_units), None)
    if found is None:
        raise NoFrame(f"the machine cannot do `{op}` at another offset", op.at)
    return op.rewritten(found.form, found.args)


def _move_stack(machine: Machine, pointer: Register, amount: int, live: Units) -> list[Bundle]:
    if direct := operation_for(machine, Write(Read(pointer), plus(Read(pointer), amount)), live):
        return [(direct,)]
    builder = Builder(Routine("", ()), machine, live)
    try:
        builder.assign(pointer, plus(Read(pointer), amount))
    except Inexpressible:
        raise NoFrame("the machine cannot add to its stack pointer", None) from None
    ops = [op for (op,) in builder.take()]
    live |= units_of(machine.convention.saved)
    for variable in dict.fromkeys(a.register for op in ops for a in op.writes if a.register.virtual):
        ops, taken = _with_scratch(machine, ops, variable, live)
        live |= taken
    return [(op,) for op in ops]


def _with_scratch(machine: Machine, ops: list[Op], variable: Register, live: Units) -> tuple[list[Op], Units]:
    """Give `variable` a free register, or else one whose value waits meanwhile in another class."""
    free = [r for each in machine.classes.values() for r in each.registers if live.isdisjoint(r.units)]
    chosen = next((r for r in free if r.kind == variable.kind), machine.classes[variable.kind].registers[0])
    renaming = dict(zip(variable.units, chosen.units, strict=True))
    ops = [rename_op(machine, op, renaming, renaming) for op in ops]
    if chosen in free:
        return ops, units_of([chosen])
    for refuge in free:
        away, back = make_copy(machine, refuge, chosen, live), make_copy(machine, chosen, refuge, live)
        if away and back:
            return [away, *ops, back], units_of([refuge])
    raise NoFrame("no register is free for moving the stack pointer", None)
