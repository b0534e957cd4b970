"""Decide which accesses a device or another thread may observe, and what order that asks of them.

Assembly does not say what was `volatile` or atomic, so an access is observed unless something shows that it is plain.
"""

from collections.abc import Iterator, Sequence

from isa.assembly.program import Hint, Program, Statement
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import Apply, Expr, Load, Read, Write, walk
from isa.values import NOTHING, Unit, Units, is_virtual
from ppca.analysis.loops import Loop
from ppca.ir.routine import Routine


def volatile_units(own: Sequence[Statement], program: Program) -> Units:
    """For the routine made of `own`. A variable is volatile in the whole file, and a register in its routine."""

    def named(statements: Sequence[Statement]) -> Units:
        hints = (each for each in statements if isinstance(each, Hint) and each.kind == "volatile")
        return units_of([item.register for hint in hints for item in hint.items])

    return named(own).union(filter(is_virtual, named(program.statements) if program.serial else ()))


def stepping_units(routine: Routine, loop: Loop) -> Units:
    """The registers that `loop` changes only by stepping them."""
    blocks = [routine.blocks[index] for index in loop.blocks]
    if any(op.form.settings.call for block in blocks if not block.call for op in block.terminators):
        return NOTHING  # the calls and returns of a subroutine in the flow only seem to make a loop
    stepped: set[Unit] = set()
    changed = set(NOTHING.union(*(block.call.clobbers for block in blocks if block.call)))
    for op in (op for block in blocks for op in block.ops):
        for effect in op.effects:
            if isinstance(effect, Write) and isinstance(effect.target, Read):
                (stepped if _is_step(op, effect.target, effect.value) else changed).update(effect.target.register.units)
    return frozenset(stepped - changed)


def _is_step(op: Op, pointer: Read, value: Expr) -> bool:
    """An addition to itself, or whatever an access does to its own base, such as wrapping it round a buffer."""
    if isinstance(value, Apply) and value.op in ("add", "sub") and pointer in value.args[: 1 + (value.op == "add")]:
        return True
    nodes, bases = list(walk(value)), walk(*(access.address for access in op.memory))
    return pointer in nodes and pointer in bases and not any(isinstance(node, Load) for node in nodes)


def in_program_order(packets: Sequence[Sequence[Op]]) -> list[tuple[Op, int]]:
    """The observed accesses, each with its packet. A packet's loads come before its stores."""
    ordered = (sorted(packet, key=lambda op: not op.form.settings.load) for packet in packets)
    return [(op, number) for number, packet in enumerate(ordered) for op in packet if op.observed]


def packets_apart(first: Op, second: Op, machine: Machine, serial: bool) -> int:
    """Between two observed accesses of different packets: 0 where one packet would keep their order."""
    if serial and not (first.form.settings.store or second.form.settings.store):
        return 0
    return int(bool(second.form.settings.load) or not machine.properties.get("ordered_stores"))


def orderings(packets: Sequence[Sequence[Op]], machine: Machine, serial: bool) -> Iterator[tuple[Op, Op, int]]:
    """Pairs of accesses with their least distance in packets. The rest of the order follows from them."""
    accesses = in_program_order(packets)
    for index, (second, later) in enumerate(accesses):
        for first, earlier in reversed(accesses[:index]):
            distance = 0 if earlier == later else packets_apart(first, second, machine, serial)
            yield first, second, distance
            if earlier == later and first.form.settings.store and second.form.settings.load:
                yield second, first, 0  # the first also loads, and its store must wait for the second's load
            if distance or later - earlier > 1:
                break
