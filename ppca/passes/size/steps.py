"""Packed blocks as steps that run one after another, which is the form in which code is compared.

A step is one operation, or the few that only make sense in one packet. A block's jump, call or exit is its
last step. An unconditional jump is no step: it only says where the block leads.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import combinations

from isa.assembly.program import Hint, Statement
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.select.matching import assign
from isa.values import NOTHING, Immediate, Units
from ppca.analysis.affine import Trace
from ppca.analysis.liveness import packet_step
from ppca.ir.context import Context
from ppca.ir.graphs import post_order
from ppca.ir.lifting.markers import reads_position
from ppca.ir.routine import Block, Bundle, Call, Port
from ppca.ir.symbols import symbols_of
from ppca.passes.jumps import direct_jump
from ppca.passes.size import pairs
from ppca.passes.size.linkage import Linkage, found_from_here
from ppca.passes.size.shapes import Shape, literal_shape, shape_of

LONGEST_BLOCK = 1500  # operations
RETURNS_TWICE = ("setjmp", "sigsetjmp", "savectx", "vfork", "getcontext")  # as compilers know them
NO_SHAPE = literal_shape(())
NEARBY = 48  # steps further apart keep their order


@dataclass(frozen=True, eq=False)
class Step:
    ops: Bundle = ()
    live: Units = NOTHING  # after its operations, and before the effects of its call
    shape: Shape = NO_SHAPE
    label: str | None = None  # of a step without operations, to which control may jump
    targets: tuple[str, ...] = ()
    call: Call | None = None
    exit: Port | None = None
    falls: bool = True
    hints: tuple[Statement, ...] = ()  # the directives that go with its jump

    @property
    def is_plain(self) -> bool:
        return not (self.label or self.targets or self.call or self.exit)

    @cached_property
    def reads(self) -> Units:
        return packet_step(self.ops).reads

    @cached_property
    def writes(self) -> Units:
        return _spoiled(self.ops)

    @cached_property
    def kills(self) -> Units:
        return packet_step(self.ops).kills

    @cached_property
    def spelling(self) -> str:
        """Equal for steps that are the same."""
        return repr((self.shape.key, self.shape.reads, self.shape.writes, self.shape.constants))

    def live_before(self, after: Units) -> Units:
        return (after - self.kills) | self.reads


_PLAIN = Step()


@dataclass(frozen=True, eq=False)
class Line:
    """A block as steps."""

    block: Block
    steps: tuple[Step, ...]
    jumps_to: str | None  # unconditionally, after them
    stack: Units  # the stack pointer

    @cached_property
    def followers(self) -> list[int]:
        """For each step, a mask of later ones that it cannot change places with."""
        extents = Trace([step.ops for step in self.steps]).extents
        touched = [[each for op in step.ops if op.memory for each in extents[op]] for step in self.steps]

        observed = [any(op.observed for op in step.ops) for step in self.steps]
        moves_stack = [not self.stack.isdisjoint(step.writes) for step in self.steps]

        def conflict(first: int, second: int) -> bool:
            a, b = self.steps[first], self.steps[second]
            if not b.is_plain or a.writes & (b.reads | b.writes) or a.reads & b.writes:
                return True
            if observed[first] and observed[second]:
                return True
            if (moves_stack[first] and touched[second]) or (touched[first] and moves_stack[second]):
                return True  # an interrupt may overwrite what lies outside the frame
            overlaps = (x.conflicts(y) for x in touched[first] for y in touched[second])
            return any(overlaps) or any(map(_is_barrier, a.ops + b.ops))

        count = len(self.steps)
        return [
            sum(1 << j for j in range(i + 1, min(count, i + NEARBY)) if conflict(i, j))
            | (1 << count) - (1 << min(count, i + NEARBY))
            for i in range(count)
        ]

    @cached_property
    def canonical(self) -> "Line":
        """In an order that depends little on the schedule: each result just after all that it needs."""
        steps, followers = self.steps, self.followers

        def rank(index: int) -> tuple[int, str, list[str]]:
            stores = any(op.form.settings.store for op in steps[index].ops)
            return index if stores else len(steps), steps[index].shape.key, sorted(steps[index].writes)

        order = sorted(range(len(steps)), key=rank)
        sources = [[i for i in order if followers[i] >> j & 1] for j in range(len(steps))]
        ordered = [steps[index] for index in post_order(sources, order)]
        return replace(self, steps=with_liveness(ordered, steps[-1].live)) if len(steps) > 1 else self


def with_liveness(steps: Sequence[Step], live: Units) -> tuple[Step, ...]:
    found = []
    for step in reversed(steps):
        found.append(replace(step, live=live if step.is_plain else step.live))
        live = step.live_before(found[-1].live)
    return tuple(reversed(found))


def as_steps(ops: Sequence[Op], last: Step = _PLAIN) -> list[Step]:
    """New code, whose final operation passes control on as `last` does."""
    return [*(Step((op,)) for op in ops[:-1]), *(replace(last, ops=(op,)) for op in ops[-1:])]


def read_line(block: Block, live: Units, knows_callee: bool, context: Context, linkage: Linkage) -> Line | None:
    """None if the block cannot be taken apart. If the routine `knows_callee`, that one is called by its name."""
    machine, ops, jump = context.machine, list(block.ops), direct_jump(block)
    ending = [op for op in block.terminators if op is not jump]
    if block.pinned or block.end_labels or len(ops) > LONGEST_BLOCK or any(map(_is_placed, ops)):
        return None
    if len(ending) > 1 or (not ending and (block.call or block.exit)) or (block.call and block.exit):
        return None
    if any(op.form.settings.call for op in ending) and (block.targets or not block.call):
        return None
    if block.call and any(name.lstrip("_") in RETURNS_TWICE for op in ending for name in symbols_of(op)):
        return None
    packets = ([op for op in packet if op is not jump] for packet in block.packets)
    groups = [group for packet in packets if packet for group in _in_turn(packet, context)]
    if ending and not _sink_terminator(groups, live):
        return None
    steps = []
    for group in reversed(groups):
        shape = _shape(group[0], live, machine, linkage) if len(group) == 1 else literal_shape(group)
        steps.append(Step(group, live, shape))
        live = packet_step(group).live_before(live)
    if ending:
        targets = block.targets[:1] if jump else block.targets
        hints = tuple(statement for statement in block.footer if isinstance(statement, Hint))
        falls = block.falls or jump is not None
        steps[0] = replace(steps[0], targets=targets, call=block.call, exit=block.exit, falls=falls, hints=hints)
        any_callee = not knows_callee and _is_conventional(steps[0], machine, linkage)
        steps[0] = replace(steps[0], shape=_ending_shape(steps[0], any_callee))
    return Line(
        block, tuple(reversed(steps)), block.targets[-1] if jump else None, units_of([machine.convention.stack])
    )


def _shape(op: Op, live: Units, machine: Machine, linkage: Linkage) -> Shape:
    """An address that is found from the code's own is compared as if it were a constant."""
    if linkage.position_independent and not op.ends_block and any(symbols_of(op)):
        found = found_from_here(op)
        if not (plain := found and assign(machine, *found)):
            return literal_shape([op])
        op = plain
    return shape_of(op, machine.flags - live)


def _is_placed(op: Op) -> bool:
    """Does it depend on its own address, or belong to a hardware loop?"""
    measures = op.ends_block and not op.form.transfers_control
    here = "." in symbols_of(op) or reads_position(op)
    return bool(op.form.settings.closer or measures or (here and not found_from_here(op)))


def _is_barrier(op: Op) -> bool:
    return bool(op.form.settings.volatile or not op.form.effects)


def _spoiled(ops: Sequence[Op]) -> Units:
    return NOTHING.union(*(op.written_units.union(op.form.disturbs) for op in ops))


def _ending_shape(step: Step, any_callee: bool) -> Shape:
    """A branch's label is compared apart. A callee is a difference like any other, if `any_callee` would do."""
    shape = step.shape
    if step.targets and shape.template:
        others = [c for c in shape.constants if not any(op.jump and op.jump.target == c for op in step.ops)]
        return shape._replace(key=f"{shape.key} {others} {step.falls}", constants=())
    if not any_callee:
        shape = literal_shape(step.ops)
    leaving = step.exit and (step.exit.tail, [item.register for item in step.exit.items], step.falls)
    return shape._replace(key=f"{shape.key} {leaving}")


def _is_conventional(step: Step, machine: Machine, linkage: Linkage) -> bool:
    convention = machine.convention
    names = [name for op in step.ops for name in symbols_of(op)]
    if any(fnmatchcase(name, helper.pattern) for name in names for helper in convention.helpers):
        return False
    callees = (arg for op in step.ops for arg in op.args if isinstance(arg, Immediate) and arg.symbols)
    if not all(map(linkage.may_call_through_pointer, callees)):
        return False
    if step.call is None or step.call.callee is None:
        return not (step.exit and step.exit.callees)
    passed = units_of([*convention.arguments, convention.link])
    return step.call.callee in linkage.subroutines and step.live & machine.caller_saved <= passed & step.call.reads


def _sink_terminator(groups: list[Bundle], live: Units) -> bool:
    """Move it below its delay slots, if they let it."""
    place = next(index for index, group in enumerate(groups) if any(op.ends_block for op in group))
    ending, slots = groups[place], [op for group in groups[place + 1 :] for op in group]
    needed = (live & _spoiled(slots)).union(*(op.read_units for op in slots))
    groups.append(groups.pop(place))
    blocked = packet_step(ending).reads & _spoiled(slots) or _spoiled(ending) & needed
    return not slots or not (blocked or len(ending) > 1 or ending[0].memory)


def _in_turn(packet: Sequence[Op], context: Context) -> list[Bundle]:
    """A packet's operations in an order in which they do the same; failing that, the packet."""
    if not any(op.form.settings.inseparable for op in packet):
        forwards = any(op.form.settings.forwards for op in packet)
        ops = [op for op in packet if not op.form.settings.forwards]
        halves = [half for op in ops for half in pairs.split(op, context.machine)]
        for attempt in (halves, ops):
            if (found := _ordered(attempt, forwards, context)) is not None:
                return found
    return [tuple(packet)]


def _ordered(ops: Sequence[Op], forwards: bool, context: Context) -> list[Bundle] | None:
    plain = {
        op: next((o for o in context.equivalents.of(op) if not o.form.settings.new), op) if op.form.settings.new else op
        for op in ops
    }
    groups, stack = {op: [op] for op in ops}, units_of([context.machine.convention.stack])
    for a, b in combinations(ops, 2):
        tied = a.written_units & b.written_units or _feeds(a, plain[b]) or _feeds(b, plain[a])
        if (tied or _fills_frame(a, b, stack) or _fills_frame(b, a, stack)) and groups[a] is not groups[b]:
            joined = [op for op in ops if op in groups[a] + groups[b]]
            groups |= dict.fromkeys(joined, joined)
    before = list(_precedences(ops, forwards, stack))
    if any(
        groups[a] is groups[b] and ((plain[b] is not b and _feeds(a, b)) or (forwards and a.memory and b.memory))
        for a, b in before
    ):
        return None
    found, waiting = [], list(ops)
    while waiting:
        held = {op for a, b in before if a in waiting and groups[a] is not groups[b] for op in groups[b]}
        if (first := next((op for op in waiting if op not in held), None)) is None:
            return None
        found.append(tuple(plain[op] for op in groups[first]))
        waiting = [op for op in waiting if op not in groups[first]]
    return found


def _feeds(producer: Op, consumer: Op) -> bool:
    new = (access.register for access in consumer.reads if access.new)
    return any(not producer.written_units.isdisjoint(register.units) for register in new)


def _fills_frame(store: Op, other: Op, stack: Units) -> bool:
    """A store beside a move of the stack pointer may go to room that only this move makes."""
    return bool(store.form.settings.store and stack & other.written_units)


def _precedences(ops: Sequence[Op], forwards: bool, stack: Units) -> Iterator[tuple[Op, Op]]:
    for first, second in combinations(ops, 2):
        for a, b in ((first, second), (second, first)):
            if a.old_units & _spoiled([b]) or _feeds(a, b) or b.ends_block:
                yield a, b
            elif a.written_units.intersection(b.form.disturbs):
                yield b, a
            if a.form.settings.load and ((b.form.settings.store and not forwards) or stack & b.written_units):
                yield a, b
        stores = [bool(op.form.settings.store) for op in (first, second)]
        observed_loads = first.observed and second.observed and not any(stores)
        if first.memory and second.memory and (forwards or all(stores) or observed_loads):
            yield first, second
