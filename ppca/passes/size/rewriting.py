"""Other operations and registers for a block, which may pack into fewer bytes than its own.

Nothing here knows what makes code short on a machine. Each rewrite is only a guess, which the packer judges.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import assign, instruction, select
from isa.semantics import Apply, Expr, Read, Symbolic, const
from isa.values import NOTHING, Register, Units
from ppca.analysis.liveness import packet_step
from ppca.ir.context import Context
from ppca.ir.renaming import rename_op
from ppca.passes.size import pairs
from ppca.passes.size.packing import Distance, Packed, Packets, pack_tightly
from ppca.passes.size.shapes import Constant, shape_of
from ppca.passes.size.sizes import DISTANT, fixups

NEARBY = 4  # packets
MOST_TRIALS = 12
LONGEST_BLOCK = 64  # packets


def pack_smallest(packets: Packets, live_out: Units, distance: Distance, context: Context) -> Packed | None:
    """Try rewrites one at a time, and go on from each that saves bytes."""

    def rewrites(current: Packets) -> Iterator[Packets]:
        machine = context.machine
        if not machine.packing.fixed_size and len(current) <= LONGEST_BLOCK:
            yield from _short_jumps(current, distance, machine)
            yield from _shared_constants(current, live_out, machine)
            yield from _fusions(current, machine)
            yield from _splits(current, machine)
            yield from _renamings(current, live_out, machine)

    best = pack_tightly(packets, live_out, distance, context)
    trials, pending = 0, rewrites(packets)
    while best and trials < MOST_TRIALS and (rewritten := next(pending, None)):
        trials += 1
        found = pack_tightly(rewritten, live_out, distance, context)
        if found and found.size < best.size:
            best, trials, pending = found, 0, rewrites(rewritten)
    return best


def _ops(packets: Packets) -> list[Op]:
    return [op for packet in packets for op in packet]


def _replaced(packets: Packets, changes: Mapping[Op, Sequence[Op]]) -> Packets:
    changed = (tuple(each for op in packet for each in changes.get(op, [op])) for packet in packets)
    return tuple(filter(None, changed))


def _free(packets: Packets, live_out: Units, kind: str, machine: Machine) -> Register | None:
    """The most preferred register that the block has no use for."""
    busy = live_out.union(*(op.read_units | op.written_units for op in _ops(packets)))
    return next((r for r in machine.classes[kind].registers if busy.isdisjoint(r.units)), None)


def _short_jumps(packets: Packets, distance: Distance, machine: Machine) -> Iterator[Packets]:
    """A compiler asks for a long jump wherever it cannot be sure of the distance."""
    for op in _ops(packets):
        if (
            op.form.settings.written
            and op.jump
            and any(distance(a.label) < DISTANT // 2 for a in fixups([op], machine.packing))
        ):
            for other in select(machine, op.effects):
                if other.form.settings.hint == op.form.settings.hint and other.old_units == op.old_units:
                    yield _replaced(packets, {op: [op.rewritten(other.form, other.args)]})
                    break


def _shared_constants(packets: Packets, live_out: Units, machine: Machine) -> Iterator[Packets]:
    """One register for a long constant, or for a symbol, that several operations hold."""
    users: dict[Constant, list[Op]] = defaultdict(list)
    for op in _ops(packets):
        if machine.packing.size([op]) > machine.packing.size([machine.packing.nop]) and not op.ends_block:
            for constant in dict.fromkeys(map(_base, shape_of(op, NOTHING).constants)):
                users[constant] += [op] * (constant.width == machine.word and not op.form.settings.new)
    for constant, ops in users.items():
        holder = _free(packets, live_out, machine.kinds(machine.word)[0], machine) if len(ops) > 1 else None
        if holder and (setting := assign(machine, holder, constant)):
            changes = {op: [other] for op in ops if (other := _using(op, constant, holder, machine))}
            yield ((replace(setting, at=ops[0].at, line=ops[0].line),), *_replaced(packets, changes))


def _base(constant: Constant) -> Constant:
    if isinstance(constant, Symbolic):
        return replace(constant, value=replace(constant.value, constant=0, text=""))
    return constant


def _using(op: Op, base: Constant, holder: Register, machine: Machine) -> Op | None:
    def held(constant: Constant) -> Expr:
        if _base(constant) != base:
            return constant
        offset = constant.value.constant if isinstance(constant, Symbolic) else 0
        return Apply("add", (Read(holder), const(offset, base.width)), base.width) if offset else Read(holder)

    shape = shape_of(op, NOTHING)
    other = instruction(machine, shape.filled(list(map(held, shape.constants))), NOTHING)
    return other and op.rewritten(other.form, other.args)


def _splits(packets: Packets, machine: Machine) -> Iterator[Packets]:
    for op in _ops(packets):
        if len(halves := pairs.split(op, machine)) > 1:
            yield _replaced(packets, {op: halves})


def _fusions(packets: Packets, machine: Machine) -> Iterator[Packets]:
    """Two moves as one, in the packet of either."""
    placed = ((number, op) for number, packet in enumerate(packets) for op in packet)
    moves = [(number, op) for number, op in placed if len(op.written_units) == 1 and not op.memory]
    for place, (first, a) in enumerate(moves):
        for second, b in moves[place + 1 : place + 4 * NEARBY]:
            if second - first > NEARBY or not (both := pairs.fused(a, b, machine)):
                continue
            around = [op for op in _ops(packets[first : second + 1]) if op not in (a, b)]
            if any(
                (op.read_units if op.form.settings.new else NOTHING) & both.written_units
                or op.written_units & both.written_units
                for op in around
            ):
                continue
            for moved, stays in ((a, b), (b, a)):
                if first == second or not any(_depend(op, moved) for op in (*around, stays)):
                    yield _replaced(packets, {moved: [], stays: [both]})
                    break


def _depend(a: Op, b: Op) -> bool:
    return bool(a.written_units & (b.read_units | b.written_units) or a.read_units & b.written_units)


def _renamings(packets: Packets, live_out: Units, machine: Machine) -> Iterator[Packets]:
    """Short encodings reach only some registers, which a description lists first."""
    ops, live_in = _ops(packets), live_out
    for packet in reversed(packets):
        live_in = packet_step(packet).live_before(live_in)
    accesses = [access for op in ops for access in op.reads + op.writes]
    fixed = (live_in | live_out).union(
        *(a.register.units for a in accesses if a.operand is None or len(a.register.units) > 1)
    )
    for register in dict.fromkeys(
        a.register for a in accesses if a.register.kind and fixed.isdisjoint(a.register.units)
    ):
        order = machine.classes[register.kind].registers
        other = _free(packets, live_out, register.kind, machine)
        if other and order.index(other) < len(order) // 4 + 1 <= order.index(register):
            names = dict(zip(register.units, other.units, strict=True))
            changes = {op: [rename_op(machine, op, names, names)] for op in ops}
            if all(op.form.accepts(op.args) for (op,) in changes.values()):
                yield _replaced(packets, changes)
