"""Hexagon's encoder: sizes as llvm-mc gives them, and the packet rules that depend on registers or on order.

`fault` runs after the description's slots and rules have passed. The scheduler calls it very often, so
each check runs only if the packet has the setting that makes it necessary.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from itertools import permutations
from typing import NamedTuple

from isa.forms import Access, Form, Op
from isa.semantics import SCALAR, Apply, Operand, walk
from isa.targets.hexagon_words import has_duplex, instructions, seated
from isa.values import Immediate, Register, Unit, Value

WORD = 4
MOST_WORDS = 4
COMPOUND_REACH = 0x400
LOOP_END_WORDS = {"lc0": 2, "lc1": 3}  # the mark of a loop's end lies in the words before the last
STICKY = frozenset({"usr_overflow", "usr_raised"})


class Condition(NamedTuple):
    predicate: Value
    negated: bool
    new: bool


def size(ops: Sequence[Op], far: frozenset[Op]) -> int:
    """Over four words if a far branch finds no room for its extender. A `rigid` branch never gets one."""
    padded = (LOOP_END_WORDS.get(unit, 1) for op in ops if op.form.settings.closer for unit in op.written_units)
    return WORD * (max(1, _words(ops), *padded) + sum(op in far and not op.form.settings.own("rigid") for op in ops))


def reach(ops: Sequence[Op], op: Op) -> int | None:
    """How far the label of `op` may lie, if its packet makes that less than its operand says."""
    fused = len(ops) > 1 and any(each.op is op and each.feeder for each in instructions(ops))
    return COMPOUND_REACH if fused else None


def fault(ops: Sequence[Op]) -> str | None:
    present = set[str]().union(*[op.form.settings.numbers for op in ops])
    for setting, check in _CHECKS:
        if setting in present and (why := check(ops)):
            return why
    return None


def _words(ops: Sequence[Op]) -> int:
    extenders = sum(op.form.settings.own("extended") for op in ops)
    if len(ops) == 1:
        return 1 + extenders
    packet = instructions(ops)
    return len(packet) + extenders - has_duplex(packet, any(op.form.settings.forwards for op in ops))


def _too_many_words(ops: Sequence[Op]) -> str | None:
    unshared = sum(op.form.settings.size // WORD + op.form.settings.own("extended") for op in ops)
    crowded = unshared > MOST_WORDS and _words(ops) > MOST_WORDS
    return "a packet holds four words, extenders included" if crowded else None


def _unfused(ops: Sequence[Op]) -> str | None:
    packet = instructions(ops)
    if not seated(packet) or any(each.op.form.settings.fused and not each.feeder for each in packet):
        return "a jump needs a slot, unless it forms a compound"
    return None


def _slot_1_taken(ops: Sequence[Op]) -> str | None:
    return None if seated(instructions(ops)) else "beside a cache operation, slot 1 is only for the 32-bit ALU"


def _fused_with_stub(ops: Sequence[Op]) -> str | None:
    """The assembler forms the compound unasked, and then has no relocation for it."""
    stubbed = [op for op in ops if any(isinstance(arg, Immediate) and arg.through_stub for arg in op.args)]
    if stubbed and any(each.feeder and each.op in stubbed for each in instructions(ops)):
        return "a jump through the linker's stub cannot form a compound"
    return None


def _branches_out_of_order(ops: Sequence[Op]) -> str | None:
    branches = [op for op in ops if op.form.settings.branch and not op.form.settings.closer]
    if len(branches) < 2:
        return None
    if not branches[0].form.settings.conditional:
        return "the first of two branches must be conditional"
    return None if seated(instructions(ops)) else "the first of two branches needs the higher slot"


def _accesses_out_of_order(ops: Sequence[Op]) -> str | None:
    accesses = [op for op in ops if op.form.settings.load or op.form.settings.store or op.form.family == "vload"]
    if any(op.form.settings.load and op.form.settings.store for op in accesses):
        return "`:mem_noshuf` allows no operation that both loads and stores"
    if len(accesses) == 2 and accesses[1].form.settings.load and "s1" not in accesses[0].form.slots:
        return "under `:mem_noshuf` the access before a load needs slot 1"
    if len(accesses) == 2 and accesses[0].form.settings.store and accesses[1].form.family == "vload":
        return "under `:mem_noshuf` no vector access may follow a store"
    return None


def _loop_register_written(ops: Sequence[Op]) -> str | None:
    for closer in (op for op in ops if op.form.settings.closer):
        if any(not op.form.settings.closer and not op.written_units.isdisjoint(closer.read_units) for op in ops):
            return "the last packet of a loop cannot write that loop's registers"
    return None


def _base_loaded(ops: Sequence[Op]) -> str | None:
    for op in ops:
        several = op.form.settings.load or "in_place" in op.form.settings.numbers
        if several and len(op.written_units) < sum(len(write.register.units) for write in op.writes):
            return f"`{op.writes[0].register}` is written twice"
    return None


def _shared_with_exclusive(ops: Sequence[Op]) -> str | None:
    """Predicates and the flags of `usr` may be written twice, but not by a late result or a transfer."""
    for op, other in permutations(ops, 2):
        shared = op.written_units & other.written_units
        if op.form.settings.own("exclusive") and shared - (frozenset() if op.form.family == "control" else STICKY):
            return f"`{op}` and `{other}` write the same register"
    return None


def _same_condition(ops: Sequence[Op]) -> str | None:
    """The assembler does not tell a predicate from its new value, and allows no third write beside a pair."""
    writers: dict[Unit, list[Condition]] = defaultdict(list)
    for op in ops:
        if condition := _condition(op):
            for unit in op.written_units:
                writers[unit].append(condition._replace(new=False))
    for unit, conditions in writers.items():
        if len({condition.predicate for condition in conditions}) < len(conditions):
            opposite = len(conditions) == len(set(conditions)) == 2
            if not opposite:
                return f"`{unit.lstrip('%')}` is written twice"
    return None


def _condition(op: Op) -> Condition | None:
    if not (tested := _tested(op.form)):
        return None
    operand, negated = tested
    return Condition(op.args[operand.index], negated, operand.new)


@cache
def _tested(form: Form) -> tuple[Operand, bool] | None:
    """The operand that a conditional form tests, and whether the test is negated."""
    if not form.settings.conditional:
        return None
    guard = form.effects[0].guard
    operand = next((node for node in walk(guard) if isinstance(node, Operand)), None)
    return (operand, isinstance(guard, Apply) and guard.op == "not") if operand else None


def _bad_producer(ops: Sequence[Op]) -> str | None:
    for op in ops:
        for read in op.reads if op.form.settings.new else ():
            if read.new and not _has_producer(op, read.register, ops):
                return f"nothing in this packet can give `{op}` the new value of `{read.register}`"
    return None


def _has_producer(consumer: Op, register: Register, ops: Sequence[Op]) -> bool:
    (unit,) = register.units
    if register.width > SCALAR:
        return bool(consumer.form.plain) or _forwards_vector(consumer, unit, ops)
    if register.kind == "p":
        return not any(op.form.settings.own("exclusive") and unit in op.written_units for op in ops)
    writes = [(op, write) for op in ops for write in op.writes if unit in write.register.units]
    return any(_produces(op, write, consumer) for op, write in writes)


def _forwards_vector(consumer: Op, unit: Unit, ops: Sequence[Op]) -> bool:
    """To a store. Half of a pair will do, but not the second result of an operation on two registers."""
    producer, *others = (op for op in ops if unit in op.written_units and op is not consumer)
    if unit == "vtmp":
        return producer.form.settings.transient != consumer.form.settings.store
    unnamed = producer.form.family == "vsystem" or "in_place" in producer.form.settings.numbers
    return not (unnamed or others or producer.form.settings.transient) and _condition(producer) in (
        None,
        _condition(consumer),
    )


def _produces(op: Op, write: Access, consumer: Op) -> bool:
    """Only a single register on the left of the `=` is forwarded, and only if it is surely written."""
    if write.operand is None or len(write.register.units) > 1 or op.form.settings.store:
        return False
    if op.form.settings.load and write is not op.writes[-1]:
        return False
    if consumer.form.settings.branch:
        return not op.form.settings.conditional and op.form.family != "float"
    return _condition(op) in (None, _condition(consumer))


_CHECKS: tuple[tuple[str, Callable[[Sequence[Op]], str | None]], ...] = (
    ("fused", _unfused),
    ("alu32_above", _slot_1_taken),
    ("extended", _too_many_words),
    ("new", _bad_producer),
    ("branch", _branches_out_of_order),
    ("branch", _fused_with_stub),
    ("closer", _loop_register_written),
    ("load", _base_loaded),
    ("in_place", _base_loaded),
    ("conditional", _same_condition),
    ("exclusive", _shared_with_exclusive),
    ("forwards", _accesses_out_of_order),
)
