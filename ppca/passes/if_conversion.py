"""If-conversion: turn short `if` and `if`/`else` bodies into predicated operations, and merge the blocks around them.

A pure operation whose result is dead on the other path is speculated. Any other is predicated on the branch's
condition, combined with its own if it has one; or, lacking such a form, writes a new variable that is then copied
conditionally. So no access, and no write of a sticky or control register, happens unless the source makes it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import opposite
from isa.select.covering import Inexpressible
from isa.select.matching import plainest, select
from isa.semantics import TRUE, Effect, Expr, Read, Write, apply, both, negate, rewrite, units_read
from isa.values import NOTHING, Units
from ppca.analysis.effects import is_movable, is_pure
from ppca.analysis.liveness import Liveness, packet_step
from ppca.analysis.loops import loop_depths
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import has_plain_jump, joined, may_merge, runs_on, without
from ppca.ir.routine import Block, Bundle, Routine
from ppca.regalloc.assignment import fits
from ppca.schedule.list.estimate import estimate

MOST_OPERATIONS = 10  # in the arms together
LARGEST_NEIGHBOUR = 200


class Diamond(NamedTuple):
    """Both successors of `head` lead to `join`. In a triangle, one of them is `join`."""

    head: int
    taken: int
    join: int

    @property
    def arms(self) -> list[int]:
        return [way for way in (self.head + 1, self.taken) if way != self.join]


def convert_branches(routine: Routine, context: Context) -> Routine:
    """From the last block up, so that an inner `if` is gone before the one around it is seen."""
    liveness, depths = Liveness(routine), loop_depths(routine)
    for label in reversed(list(routine.position)):
        if label in routine.position and (diamond := _diamond(routine, routine.position[label])):
            try:
                converted = _converted(liveness, diamond, depths[diamond.head] > 0, context)
            except Inexpressible:
                continue
            if converted and fits(converted, context.machine):
                routine, liveness, depths = converted, Liveness(converted), loop_depths(converted)
    return routine


def _diamond(routine: Routine, head: int) -> Diamond | None:
    block = routine.blocks[head]
    if len(routine.successors[head]) != 2 or not block.falls or not has_plain_jump(block):
        return None
    ways = routine.successors[head]
    ends = {routine.successors[way][0] if _is_arm(routine, way, head) else way for way in ways}
    if len(ends) != 1:
        return None
    diamond = Diamond(head, ways[0], ends.pop())
    size = sum(1 for arm in diamond.arms for op in routine.blocks[arm].ops if not op.ends_block)
    return diamond if size <= MOST_OPERATIONS else None


def _is_arm(routine: Routine, index: int, head: int) -> bool:
    block = routine.blocks[index]
    onward = runs_on(block) if block.falls else has_plain_jump(block)
    return onward and len(routine.successors[index]) == 1 and may_merge(routine, index, [head])


def _converted(liveness: Liveness, diamond: Diamond, in_loop: bool, context: Context) -> Routine | None:
    routine = liveness.routine
    head, join = routine.blocks[diamond.head], routine.blocks[diamond.join]
    guard = _guard_after(head)
    parts = [without(head, head.terminators), *_predicated_arms(liveness, diamond, guard, context.machine)]
    follows = diamond.join == next(
        (i for i in range(diamond.head + 1, len(routine.blocks)) if i not in diamond.arms), None
    )
    follows = follows and all(block.adjoins for block in routine.blocks[diamond.head + 1 : diamond.join + 1])
    joins = (
        follows
        and may_merge(routine, diamond.join, [diamond.head, *diamond.arms])
        and len(join.packets) < LARGEST_NEIGHBOUR
    )
    onward = Block(join.label, ()) if follows else _jump_to(join, routine, context.machine)
    # Debugging data measures between labels, so those of an arm that lies elsewhere stay there.
    distant = (
        diamond.taken in diamond.arms
        and diamond.taken > diamond.head + len(diamond.arms)
        and diamond.taken + 1 < len(routine.blocks)
    )
    if distant:
        parts[-1] = replace(parts[-1], header=())
    merged = joined([*parts, join if joins else onward])

    def cycles(index: int) -> int:
        return estimate(routine.blocks[index].packets, liveness.after_packets(index), context)

    shared = cycles(diamond.head) + (cycles(diamond.join) if joins else 0)
    live = liveness.after_packets(diamond.join) if joins else liveness.live_in[diamond.join]
    # Each arm is taken to run half of the time. A loop may pay a cycle more, since one block can be pipelined.
    if estimate(merged.packets, live, context) > shared + sum(map(cycles, diamond.arms)) / 2 + in_loop:
        return None
    gone = {*diamond.arms, *[diamond.join] * joins}
    blocks = [merged if block is head else block for block in routine.blocks]
    if distant:
        following = blocks[diamond.taken + 1]
        blocks[diamond.taken + 1] = replace(following, header=(*blocks[diamond.taken].header, *following.header))
    return routine.with_blocks(block for index, block in enumerate(blocks) if index not in gone)


def _jump_to(block: Block, routine: Routine, machine: Machine) -> Block:
    builder = Builder(routine, machine, machine.flags)
    builder.jump(block.label)
    return Block(block.label, builder.take(), targets=(block.label,), falls=False)


def _guard_after(head: Block) -> Expr:
    """The branch's condition, as it can be read after the block."""
    (branch,) = head.terminators
    number = next(number for number, packet in enumerate(head.packets) if branch in packet)
    later = NOTHING.union(*(packet_step(packet).writes for packet in head.packets[number + 1 :]))
    if later & branch.read_units or packet_step(head.packets[number]).writes & branch.old_units:
        raise Inexpressible
    (plain,) = rewrite(branch.effects, lambda node: Read(node.register) if isinstance(node, Read) else node)
    return plain.guard


def _predicated_arms(liveness: Liveness, diamond: Diamond, taken: Expr, machine: Machine) -> Iterator[Block]:
    routine = liveness.routine
    tested = routine.blocks[diamond.head].terminators[0].read_units
    builder = Builder(routine, machine, machine.flags)
    kept = liveness.live_out[diamond.head] | liveness.live_in[diamond.join] | tested
    for arm in diamond.arms:
        block = routine.blocks[arm]
        other = diamond.arms[-1] if arm != diamond.arms[-1] else diamond.join
        guard = taken if arm == diamond.taken else opposite(machine, taken)
        writer = _Arm(builder, guard, liveness.live_in[other] | block.locked, machine.flags - kept, {})
        nops = [op for op in block.ops if op.form is machine.packing.nop.form]
        for step, live in liveness.backwards(arm):
            if step.writes & ((live & machine.flags) | (tested - machine.flags)):
                raise Inexpressible
        block = without(block, [*block.terminators, *nops])
        yield block.with_packets(each for packet in block.packets for each in writer.packets(packet))


class _Arm(NamedTuple):
    builder: Builder
    guard: Expr
    preserved: Units  # must keep their values where the guard is false
    dead: Units  # flags that may be clobbered
    combined: dict[Expr, Expr]  # for an inner guard, the one that says that `guard` holds too

    def packets(self, packet: Bundle) -> list[Bundle]:
        converted, written = self._converted(packet), packet_step(packet).writes
        for stale in [own for own in self.combined if written & units_read(own)]:
            del self.combined[stale]
        return converted

    def _converted(self, packet: Bundle) -> list[Bundle]:
        if not all(is_movable(op) and not op.form.settings.new for op in packet):
            raise Inexpressible
        ops = tuple(filter(None, (self._speculated(op) or self._predicated(op) for op in packet)))
        if len(ops) == len(packet) and not self.builder.machine.packing.fault(ops):
            return [ops]
        if len(packet) > 1:
            raise Inexpressible
        try:
            return self._nested(packet[0])
        except Inexpressible:
            return self._through_copy(packet[0])

    def _effects(self, op: Op) -> list[Effect]:
        flags = self.builder.machine.flags
        return [e for e in op.effects if not (isinstance(e, Write) and _is_among(e.target, flags))]

    def _reselected(self, op: Op, effects: Sequence[Effect]) -> Op | None:
        machine = self.builder.machine
        options = (o for o in select(machine, effects, self.dead) if self.dead.issuperset(o.form.disturbs))
        found = plainest(option for option in options if not machine.packing.fault([option]))
        return found and op.rewritten(found.form, found.args)

    def _speculated(self, op: Op) -> Op | None:
        flags = self.builder.machine.flags
        if not is_pure(op, flags) or (op.written_units - flags) & self.preserved:
            return None
        harmless = self.dead >= (op.written_units & flags).union(op.form.disturbs)
        return op if harmless else self._reselected(op, self._effects(op))

    def _predicated(self, op: Op) -> Op | None:
        found = self._reselected(op, [replace(e, guard=both(self.guard, e.guard)) for e in self._effects(op)])
        return found and replace(found, fresh=self.preserved.isdisjoint(found.written_units))

    def _nested(self, op: Op) -> list[Bundle]:
        """An operation that an inner `if` has made conditional already."""
        effects = self._effects(op)
        if len({effect.guard for effect in effects}) != 1:
            raise Inexpressible
        own = effects[0].guard
        guard = self.combined.get(own) or self.builder.conjunction(self.guard, own)
        combining = self.builder.take()
        found = self._reselected(op, [replace(effect, guard=guard) for effect in effects])
        if found is None:
            raise Inexpressible
        self.combined[own] = guard
        return [*combining, (replace(found, fresh=op.fresh and self.preserved.isdisjoint(found.written_units)),)]

    def _through_copy(self, op: Op) -> list[Bundle]:
        match self._effects(op):
            case [Write(Read(register) as target, value, guard)] if register.kind:
                held = Read(self.builder.variable(register.name, register.kind))
            case _:
                raise Inexpressible
        choices = (
            apply("select", (self.guard, held, target), target.width),
            apply("select", (negate(self.guard), target, held), target.width),
        )
        meanings = (Write(target, held, self.guard), *(Write(target, choice) for choice in choices))
        plain = replace(op, comments=(), fresh=False)
        code = [self._reselected(plain, [Write(held, target)])] if guard != TRUE and not op.fresh else []
        code.append(None if op.memory else self._reselected(op, [Write(held, value, guard)]))
        code.append(next(filter(None, (self._reselected(plain, [meaning]) for meaning in meanings)), None))
        if not all(code):
            raise Inexpressible
        return [(each,) for each in code if each]


def _is_among(target: Expr, units: Units) -> bool:
    return isinstance(target, Read) and len(target.register.units) == 1 and target.register.units[0] in units
