"""What every register holds throughout a routine, as an affine value, and what its branches establish.

One sweep in reverse post-order numbers the values. An unknown is a `Definition`: a result that is not affine,
or a meeting of different values. Whatever a loop writes is a new unknown at its header, so an induction
variable is a unit that comes round as that unknown plus a constant.
"""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.conditions import as_tests, split_test, through
from isa.semantics import OPERATORS, Apply, Expr, Read, walk
from isa.values import NOTHING, Unit, Units
from ppca.analysis.affine import Affine, Definition, State, Trace, affine
from ppca.analysis.cache import cached
from ppca.analysis.loops import Loop, find_loops
from ppca.ir.graphs import post_order
from ppca.ir.routine import Block, Routine

ON_ARRIVAL = -1


class Comparison(NamedTuple):
    relation: str
    left: Affine
    right: Affine
    holds: bool = True

    def negated(self) -> "Comparison":
        return self._replace(holds=not self.holds)

    def verdict(self, word: int) -> bool | None:
        """Whether it is true, where that does not depend on the unknowns."""
        if self.left != self.right and (self.left.terms or self.right.terms):
            return None
        sides = (side.constant % (1 << word) for side in (self.left, self.right))
        return bool(OPERATORS[self.relation](word, *sides)) == self.holds


@lru_cache(maxsize=1 << 16)
def _defined(block: int, packet: int, unit: Unit) -> Affine:
    return Affine.unknown(Definition(block, packet, unit))


def written_in(block: Block) -> Units:
    return block.written_units | (block.call.clobbers if block.call else NOTHING)


@cached
def _inputs(block: Block) -> tuple[Unit, ...]:
    return tuple(NOTHING.union(*(op.read_units for op in block.ops)))


@cached
def _changes(block: Block, index: int, *inputs: Affine | None) -> State:
    """What it writes, given its `_inputs`. A pass that changes one loop leaves most blocks with the same."""
    state = Trace(block.packets, {u: v for u, v in zip(_inputs(block), inputs, strict=True) if v}, index).state
    clobbered = {
        unit: _defined(index, len(block.packets), unit) for unit in (block.call.clobbers if block.call else ())
    }
    return {unit: value for unit, value in state.items() if unit in block.written_units} | clobbered


def has_one_entry(routine: Routine, loop: Loop) -> bool:
    return all(
        loop.blocks.issuperset(routine.predecessors[index]) and not routine.blocks[index].entry
        for index in loop.blocks - {loop.header}
    )


class Values:
    def __init__(self, routine: Routine, machine: Machine) -> None:
        self.routine, self.word, self.nop = routine, machine.word, machine.packing.nop
        self.entering: dict[int, State] = {}
        self.leaving: dict[int, State] = {}
        self._passed: dict[int, frozenset[tuple[int, int]]] = {}  # the edges on every path to a block
        self._loops = {loop.header: loop for loop in find_loops(routine)}
        entries = [index for index, block in enumerate(routine.blocks) if block.entry]
        for index in reversed(list(post_order(routine.successors, entries))):
            self._arrive(index)
            block, state = routine.blocks[index], self.entering[index]
            self.leaving[index] = {**state, **_changes(block, index, *map(state.get, _inputs(block)))}

    def before(self, index: int, packet: int) -> Trace:
        return Trace(self.routine.blocks[index].packets[:packet], self.entering[index], index)

    def arriving(self, loop: Loop) -> State:
        """The values with which `loop` starts. Where its ways in differ, they are those of its header."""
        outside = (index for index in self.routine.predecessors[loop.header] if index not in loop.blocks)
        return self._meet(loop.header, [each for each in outside if each in self.leaving])

    def _arrive(self, index: int) -> None:
        routine, loop = self.routine, self._loops.get(index)
        earlier = [before for before in routine.predecessors[index] if before in self.leaving]
        state = self._meet(index, earlier)
        ways = [self._passed[before] | {(before, index)} for before in earlier]
        orderly = loop is None or has_one_entry(routine, loop)
        if loop:
            scope = loop.blocks if orderly else range(len(routine.blocks))
            changing = NOTHING.union(*(written_in(routine.blocks[each]) for each in scope))
            state |= {unit: _defined(index, ON_ARRIVAL, unit) for unit in changing}
        self.entering[index] = state
        sure = orderly and not self._is_open(index)
        self._passed[index] = frozenset.intersection(*ways) if sure else frozenset()

    def _is_open(self, index: int) -> bool:
        """Can control come there by a way that the routine does not show?"""
        return bool(self.routine.blocks[index].entry) or self.routine.blocks[index].marked

    def _meet(self, index: int, sources: list[int]) -> dict[Unit, Affine]:
        states = [self.leaving[source] for source in sources]
        first, *others = [*states, {}] if self._is_open(index) or not states else states
        differing = {u for other in others for u, _ in first.items() ^ other.items()}
        return {**first, **{unit: _defined(index, ON_ARRIVAL, unit) for unit in differing}}

    def facts(self, index: int) -> Iterator[Comparison]:
        """What the branches on every way into a block have established."""
        for source, target in sorted(self._passed[index]):
            if self.routine.blocks[source].falls and len(self.routine.successors[source]) == 2:
                for taken in self.readings(source):
                    yield taken.negated() if target == source + 1 else taken

    def readings(self, index: int) -> Iterator[Comparison]:
        """When a block's only jump is taken: in terms of what it reads, then of what that came from."""
        block = self.routine.blocks[index]
        branch, *others = block.terminators or [self.nop]
        if branch.jump is None or others or block.call or block.exit:
            return
        guard = branch.jump.guard
        number = next(number for number, packet in enumerate(block.packets) if branch in packet)
        yield from self._comparison(guard, index, number)
        if found := setter_of(guard, block, number):
            yield from self._comparison(through(guard, found[0]), index, found[1])

    def _comparison(self, guard: Expr, index: int, packet: int) -> Iterator[Comparison]:
        state = self.before(index, packet).state
        for comparison, holds in map(split_test, as_tests(guard, self.word)):
            assert isinstance(comparison, Apply)
            left, right = (affine(side, state) for side in comparison.args)
            if left and right:
                yield Comparison(comparison.op, left, right, holds)


def setter_of(guard: Expr, block: Block, packet: int) -> tuple[Op, int] | None:
    """The one operation of `block` that surely writes all that a guard in `packet` reads, and its packet."""
    reads = [node for node in walk(guard) if isinstance(node, Read)]
    units = NOTHING.union(*(read.register.units for read in reads))
    if len({read.new for read in reads}) != 1:
        return None
    for number in reversed(range(packet + reads[0].new)):
        if writers := [op for op in block.packets[number] if op.written_units & units]:
            setter = writers[0]
            sure = len(writers) == 1 and not setter.form.settings.conditional and units <= setter.killed_units
            whole = {read.register for read in reads} <= {access.register for access in setter.writes}
            return (setter, number) if sure and whole else None
    return None
