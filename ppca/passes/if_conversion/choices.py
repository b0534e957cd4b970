"""Compute a result of both arms on the side, and choose afterwards.

That is done where one instruction makes the choice and needs no test: the lesser, the greater or the magnitude. It is
also done for all results, where the arms only compute and cannot be made conditional.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count, product
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import agree, as_tests, opposite
from isa.select.covering import Inexpressible
from isa.select.expansions import magnitude
from isa.select.matching import assign
from isa.semantics import Apply, Const, Expr, Read, Symbolic, Write, apply, negate, substitute, units_read, walk
from isa.values import NOTHING, Immediate, Register, Unit, Units
from ppca.analysis.definitions import constant_values
from ppca.analysis.effects import is_pure, work_of
from ppca.analysis.liveness import Liveness
from ppca.analysis.values import setter_of
from ppca.ir.builder import Builder
from ppca.ir.editing import without
from ppca.ir.renaming import rename_op
from ppca.ir.routine import Block, Bundle, Routine
from ppca.passes.if_conversion.arms import guard_after, predicated
from ppca.passes.if_conversion.diamonds import Diamond

LARGEST_TREE = 30  # nodes
Trees = Mapping[tuple[Unit, ...], Expr]  # what registers hold, in terms of what they held before the test


class _Aside(NamedTuple):
    block: Block
    results: dict[Register, Register]  # where it now leaves each

    def result(self, register: Register) -> Read:
        return Read(self.results.get(register, register))


def straightened(routine: Routine, diamond: Diamond, machine: Machine) -> tuple[list[Block], bool]:
    """The head without its branch, each arm, and the choices. Also whether they may leave work that nothing needs."""
    chooser = _Chooser(routine, diamond, machine)
    for extremes in dict.fromkeys([tuple(chooser.extremes()), ()]):
        with suppress(Inexpressible):
            return chooser.predicating(dict(extremes)), bool(extremes)
    return chooser.computing_aside(), True


class _Chooser:
    def __init__(self, routine: Routine, diamond: Diamond, machine: Machine) -> None:
        self.routine, self.diamond, self.machine, self.liveness = routine, diamond, machine, Liveness(routine)
        self.head, self.live = routine.blocks[diamond.head], self.liveness.live_in[diamond.join]
        self.guard, self._numbers = guard_after(self.head), count()
        (self.branch,) = self.head.terminators
        self.arms = {index: routine.blocks[index] for index in diamond.arms}
        writes = (access.register for arm in self.arms.values() for op in arm.ops for access in op.writes)
        self.results = _distinct(register for register in writes if self.live.intersection(register.units))

    def extremes(self) -> Iterator[tuple[Register, int]]:
        """The results that are one of `_extremes` of the two arms' values, each with which."""
        results = [each for each in self.results if each.kind and each.width == self.machine.word]
        test, start = self._test() if results else (self.guard, {})
        ways = [self.diamond.taken, self.diamond.head + 1]
        ends = [self._after(self.arms[way].packets, start) if way in self.arms else start for way in ways]
        for result in results:
            taken, passed = (self._known(Read(result), each) for each in ends)
            chosen = Apply("select", (test, taken, passed), result.width)
            if sum(1 for _ in walk(chosen)) > LARGEST_TREE:
                continue
            probes = _extremes(*(Read(self.machine.variable(name, result.kind)) for name in ("?0", "?1")))
            for number, (tree, probe) in enumerate(zip(_extremes(taken, passed), probes, strict=True)):
                if agree(chosen, tree) and assign(self.machine, result, probe):
                    yield result, number
                    break

    def predicating(self, extremes: Mapping[Register, int]) -> list[Block]:
        builder = Builder(self.routine, self.machine, self.machine.flags, self.branch.at)
        asides = {index: _set_aside(arm, list(extremes), builder) for index, arm in self.arms.items()}
        sides = [asides.get(way, _Aside(self.head, {})) for way in (self.diamond.taken, self.diamond.head + 1)]
        kept = self.liveness.live_out[self.diamond.head] | self.live
        parts = [without(self.head, self.head.terminators)]
        for index, aside in asides.items():
            other = self.diamond.arms[-1] if index != self.diamond.arms[-1] else self.diamond.join
            guard = self.guard if index == self.diamond.taken else opposite(self.machine, self.guard)
            parts.append(predicated(aside.block, guard, self.liveness.live_in[other], self.live, kept, builder))
        for result, number in extremes.items():
            builder.assign(result, _extremes(*(side.result(result) for side in sides))[number])
        return [*parts, Block("", builder.take())]

    def computing_aside(self) -> list[Block]:
        """The arms may overwrite the flags, since the test is made again for each choice."""
        machine, live_in = self.machine, self.liveness.live_in
        ops = [op for arm in self.arms.values() for op in work_of(arm, machine)]
        needed = self.live.union(*(live_in[index] for index in self.arms), *(arm.locked for arm in self.arms.values()))
        if not all(is_pure(op, machine.flags) for op in ops) or needed & machine.flags:
            raise Inexpressible
        test = next(as_tests(self._repeatable_test(), machine.word), None) if machine.flags else self.guard
        if test is None:
            raise Inexpressible
        builder = Builder(self.routine, machine, NOTHING, self.branch.at)
        writes = (access.register for op in ops for access in op.writes if access.register.kind)
        spared = _distinct(register for register in writes if (needed | units_read(test)) & {*register.units})
        asides = {index: _set_aside(arm, spared, builder) for index, arm in self.arms.items()}
        sides = [asides.get(way, _Aside(self.head, {})) for way in (self.diamond.taken, self.diamond.head + 1)]
        results = sorted(self.results, key=lambda result: bool(units_read(test) & {*result.units}))
        if any(units_read(test) & {*result.units} for result in results[:-1]):
            raise Inexpressible
        for result in results:
            builder.assign(result, _choice(test, *(side.result(result) for side in sides)))
        arms = (without(each.block, each.block.terminators) for each in asides.values())
        return [without(self.head, self.head.terminators), *arms, Block("", builder.take())]

    def _setting(self) -> Sequence[Bundle]:
        """The head from the operation that makes its test, if one does."""
        found = setter_of(self.guard, self.head, len(self.head.packets))
        return self.head.packets[found[1] :] if found else ()

    def _test(self) -> tuple[Expr, Trees]:
        trees = self._after(self._setting(), {})
        return self._known(self.guard, trees), trees

    def _repeatable_test(self) -> Expr:
        """In terms of the registers at the head's end."""
        test, written = self._test()[0], NOTHING.union(*(op.written_units for p in self._setting() for op in p))
        if units_read(test).isdisjoint(written) and not any(isinstance(node, Symbolic) for node in walk(test)):
            return test
        raise Inexpressible

    def _known(self, tree: Expr, trees: Trees) -> Expr:
        constants = constant_values(self.routine)

        def leaf(node: Read) -> Expr:
            if node.register.units in trees and not node.new:
                return trees[node.register.units]
            overlaps = node.new or any({*node.register.units} & {*other} for other in trees)
            return self._unknown(node) if overlaps else constants.get(node.register.units, node)

        return substitute(tree, {node: leaf(node) for node in walk(tree) if isinstance(node, Read)})

    def _unknown(self, like: Expr) -> Expr:
        return Symbolic(Immediate.address_of(f"?{next(self._numbers)}"), like.width)

    def _after(self, packets: Sequence[Bundle], before: Trees) -> Trees:
        trees = dict(before)
        for packet in packets:
            changes: dict[tuple[Unit, ...], Expr] = {}
            for op, effect in [(each, effect) for each in packet for effect in each.effects]:
                if isinstance(effect, Write) and isinstance(target := effect.target, Read):
                    value = apply("select", (effect.guard, effect.value, target), target.width)
                    sure = not (op.memory or op.form.settings.volatile or target.register.units in changes)
                    changes[target.register.units] = self._known(value, trees) if sure else self._unknown(target)
            written = {unit for units in changes for unit in units}
            trees = {
                units: self._unknown(tree) if written & {*units} else tree for units, tree in trees.items()
            } | changes
        return trees


def _distinct(registers: Iterable[Register]) -> list[Register]:
    """Variables that were coalesced keep their own names."""
    return list({register.units: register for register in registers}.values())


def _extremes(first: Expr, second: Expr) -> list[Expr]:
    """Each in the ways that a description may spell it."""
    found = [magnitude(first), magnitude(second)]
    for relation, (a, b) in product(("slt", "ult"), ((first, second), (second, first))):
        less = Apply(relation, (a, b), 1)
        found += (Apply("select", (test, *arms), a.width) for test in (less, negate(less)) for arms in ((a, b), (b, a)))
    return found


def _choice(test: Expr, taken: Expr, passed: Expr) -> Expr:
    if isinstance(test, Apply) and test.op == "not":
        return _choice(test.args[0], passed, taken)
    return Apply("select", (test, taken, passed), taken.width)


def _set_aside(arm: Block, registers: Sequence[Register], builder: Builder) -> _Aside:
    """The arm with new variables in place of `registers`, from its first write of each."""
    results: dict[Register, Register] = {}
    packets: list[Bundle] = []
    units = NOTHING.union(*(register.units for register in registers))
    for packet in arm.packets:
        before = _renaming(results)
        if units.isdisjoint(unit for op in packet for unit in op.written_units):
            packets.append(tuple(rename_op(builder.machine, op, before, {}) for op in packet))
            continue
        (op, *others), flags = packet, builder.machine.flags
        written = [each for each in registers if op.written_units & units == {*each.units}]
        if others or not is_pure(op, flags) or not written:
            raise Inexpressible
        old = results.get(written[0], written[0])
        results[written[0]] = new = builder.variable(old.name, old.kind)
        if _modifies(op, written[0]):
            with builder.sparing(flags):  # an inner `if` may have left its test in them
                builder.assign(new, Read(old))
            before = _renaming(results)
        packets += (*builder.take(), (rename_op(builder.machine, op, before, _renaming({written[0]: new})),))
    block = arm.with_packets(packets)
    return _Aside(block, {result: _source(held, block, units) for result, held in results.items()})


def _modifies(op: Op, register: Register) -> bool:
    operands = {access.operand for access in op.writes if access.register.units == register.units}
    return not op.killed_units.issuperset(register.units) or any(access.operand in operands for access in op.reads)


def _source(held: Register, arm: Block, changing: Units) -> Register:
    """What `held` is a mere copy of, if that keeps its value."""
    match [op.effects for op in arm.ops if op.written_units.intersection(held.units)]:
        case [(Write(_, Read(source), Const(1)),)] if source.kind == held.kind and (
            changing | arm.written_units
        ).isdisjoint(source.units):
            return source
    return held


def _renaming(results: Mapping[Register, Register]) -> dict[Unit, Unit]:
    return {old: new for first, second in results.items() for old, new in zip(first.units, second.units, strict=True)}
