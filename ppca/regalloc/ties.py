"""Insert the copies without which an instruction cannot have the registers that it insists on.

It may want companions, a pair, a tie, or only some registers of a class. The operation to blame is the first
whose wishes make the graph uncolourable. It gets a private copy of one or more such operands. If that is
not enough, an earlier operation's value has the register that it needs, and that one gets copies too.
"""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.diagnostics import Diagnostic
from isa.forms import Op, OperandKind, RegisterOperand
from isa.machine import Machine, units_of
from isa.values import Register, Units, Value
from ppca.analysis.liveness import Liveness, Step, packet_step
from ppca.ir.renaming import new_variable, rename_op
from ppca.ir.routine import Bundle, Routine
from ppca.regalloc.assignment import fits
from ppca.regalloc.copies import make_copy

Operand = tuple[int, Register]


def loosen_constraints(routine: Routine, machine: Machine) -> Routine | None:
    """The routine with the copies that make it fit, or None if copies are not what it lacks."""
    settled = 0  # so many of the constrained operations have what they want
    if not _fits_with(routine, machine, settled):
        return None
    while not fits(routine, machine):
        count = len(_constrained_ops(routine, machine))
        failing = bisect_left(range(count), True, settled + 1, key=lambda n: not _fits_with(routine, machine, n))
        if failing > count:
            return None
        remedies = _remedies(routine, machine, failing - 1)
        mended = next((each for each in remedies if _fits_with(each, machine, failing)), None)
        if mended is None:
            return None
        routine, settled = mended, failing
    return routine


def constrained_operands(op: Op, machine: Machine) -> list[Operand]:
    related = {index for constraint in op.form.constraints for index in constraint.operands}
    return [
        (index, arg)
        for index, (kind, arg) in enumerate(zip(op.form.operands, op.args, strict=True))
        if isinstance(arg, Register) and arg.kind and (index in related or _choices(kind, arg, machine))
    ]


def requirement(op: Op, machine: Machine) -> str:
    needs = [constraint.text for constraint in op.form.constraints]
    for kind, arg in zip(op.form.operands, op.args, strict=True):
        if choices := _choices(kind, arg, machine):
            needs.append(f"`{arg}` in {' or '.join(map(str, choices))}")
    return "; ".join(needs)


def _choices(kind: OperandKind, arg: Value, machine: Machine) -> list[Register]:
    """The registers that a variable may have as this operand, if those are not all of its class."""
    if not (isinstance(kind, RegisterOperand) and isinstance(arg, Register) and arg.virtual):
        return []
    registers = machine.classes[arg.kind].registers
    return [] if kind.registers.issuperset(registers) else [r for r in registers if r in kind.registers]


def _constrained_ops(routine: Routine, machine: Machine) -> list[Op]:
    return [op for op in routine.ops if constrained_operands(op, machine)]


def _fits_with(routine: Routine, machine: Machine, count: int) -> bool:
    """Would it fit, if only the first `count` constrained operations had their way?"""
    everything = frozenset(register for each in machine.classes.values() for register in each.registers)

    def relaxed(op: Op) -> Op:
        operands = tuple(
            replace(kind, registers=everything) if isinstance(kind, RegisterOperand) else kind
            for kind in op.form.operands
        )
        return op.rewritten(replace(op.form, operands=operands, constraints=()), op.args)

    excused = set(_constrained_ops(routine, machine)[count:])
    return fits(routine.map_ops(lambda op: relaxed(op) if op in excused else op), machine)


def _remedies(routine: Routine, machine: Machine, position: int) -> Iterator[Routine]:
    """Copies at the constrained operation `position`; then also at an earlier one that is in its way."""
    ops = _constrained_ops(routine, machine)
    own = []
    for isolated in _isolations(routine, machine, ops[position]):
        own.append(isolated)
        yield isolated
    _, _, step, live = _locate(routine, ops[position])
    for earlier in reversed(range(position)):
        if (live | step.reads) & units_of([r for _, r in constrained_operands(ops[earlier], machine)]):
            for base in (routine, *own):
                yield from _isolations(base, machine, _constrained_ops(base, machine)[earlier])


def _locate(routine: Routine, op: Op) -> tuple[int, int, Step, Units]:
    """Its block, and its packet's number and step, with what is live after that."""
    index, block = next((i, block) for i, block in enumerate(routine.blocks) if op in block.ops)
    number = next(number for number, packet in enumerate(block.packets) if op in packet)
    return index, number, *Liveness(routine).forwards(index)[number]


def _isolations(routine: Routine, machine: Machine, op: Op) -> Iterator[Routine]:
    """Fewest copies first. A value that is read in its own packet is not there to be copied before it."""
    written, new = {a.operand for a in op.writes}, {a.operand for a in op.reads if a.new}
    operands = [each for each in constrained_operands(op, machine) if each[0] not in new]
    sources = tuple(each for each in operands if each[0] not in written)
    choices = [*((each,) for each in (*sources, *operands)), sources, tuple(operands)]
    for chosen in filter(None, dict.fromkeys(choices)):
        if isolated := _isolate(routine, machine, op, chosen):
            yield isolated


def _isolate(routine: Routine, machine: Machine, op: Op, operands: Sequence[Operand]) -> Routine | None:
    index, number, step, live_after = _locate(routine, op)
    block = routine.blocks[index]
    live_before, written = step.live_before(live_after), {access.operand for access in op.writes}
    privates = [
        (operand, register, new_variable(routine, machine, f"{register}_copy{operand}", register.kind))
        for operand, register in operands
    ]
    sources = {operand: private for operand, _, private in privates if operand not in written}
    results = [(register, private) for operand, register, private in privates if operand in written]
    # Whatever else in the packet writes a result, or reads its new value, goes along.
    renaming = {old: new for r, private in results for old, new in zip(r.units, private.units, strict=True)}
    rewritten = op.with_args(sources.get(operand, arg) for operand, arg in enumerate(op.args))
    packet = tuple(rename_op(machine, rewritten if o is op else o, {}, renaming) for o in step.ops)
    needed = packet_step(packet).live_before(frozenset(renaming.values()))
    before = [make_copy(machine, p, r, live_before) for _, r, p in privates if needed.intersection(p.units)]
    after = [make_copy(machine, register, private, live_after) for register, private in results]
    if None in before + after:
        return None

    def alone(copies: list[Op | None]) -> list[Bundle]:
        return [(replace(copy, at=op.at),) for copy in copies if copy]

    packets = (*block.packets[:number], *alone(before), packet, *alone(after), *block.packets[number + 1 :])
    blocks = (*routine.blocks[:index], block.with_packets(packets), *routine.blocks[index + 1 :])
    why = f"`{op}` needs {requirement(op, machine)}"
    notes = (Diagnostic(f"inserted a copy of `{r}`: {why}", op.at, severity="note") for _, r in operands)
    return routine.with_blocks(blocks).noting(*notes)
