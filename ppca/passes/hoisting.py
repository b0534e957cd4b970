"""Move work that is the same on every trip out of its loop, while the registers last.

Only operations that every trip runs are moved. A load must also be plain, stand in a counted loop, which polls
nothing, and be safe from all of the loop's stores. A constant whose extra bits crowd a packet moves into a
register.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

from isa.assembly.layout import HERE
from isa.forms import ImmediateOperand, Op
from isa.machine import Machine, units_of
from isa.select.covering import Inexpressible
from isa.select.matching import select
from isa.semantics import bind, expression
from isa.values import Immediate, Register, Units
from ppca.analysis.effects import in_place_of, is_movable, is_pure
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop
from ppca.analysis.values import Values
from ppca.ir.builder import Builder
from ppca.ir.context import Context
from ppca.ir.editing import without
from ppca.ir.graphs import reachable
from ppca.ir.routine import Routine
from ppca.passes.loops.counting import count_loop
from ppca.passes.loops.nests import rewrite_loops
from ppca.passes.loops.preheaders import before_loop
from ppca.regalloc.assignment import fits
from ppca.regalloc.interference import unit_classes

ROOM = 2  # registers of a class
Attempt = Callable[[int], Routine | None]  # with so many of the candidates


def hoist_invariants(routine: Routine, context: Context) -> Routine:
    return rewrite_loops(routine, lambda routine, loop: _hoist_operations(routine, loop, context.machine))


def hoist_constants(routine: Routine, context: Context) -> Routine:
    return rewrite_loops(routine, lambda routine, loop: _hoist_constants(routine, loop, context.machine))


def _as_many_as_fit(attempt: Attempt, candidates: int, routine: Routine, machine: Machine) -> Routine | None:
    """All of them, or else the most that bisection finds."""
    best, low, high, size = None, 0, candidates, candidates
    while low < high:
        trial = attempt(size)
        if trial and _leaves_room(routine, trial, machine) and fits(trial, machine):
            best, low = trial, size
        else:
            high = size - 1
        size = (low + high + 1) // 2
    return best


def _leaves_room(routine: Routine, trial: Routine, machine: Machine) -> bool:
    """A loop that has yet to be pipelined gains more from its last few registers than from any hoisting."""
    before, after = _pressures(routine, machine), _pressures(trial, machine)
    sizes = {name: len(each.registers) for name, each in machine.classes.items()}
    return all(
        count <= max(before[label, kind], sizes[kind] - min(ROOM, sizes[kind] // 4))
        for (label, kind), count in after.items()
    )


def _pressures(routine: Routine, machine: Machine) -> Counter[tuple[str, str]]:
    """The most values of each class that are alive at once, in each such loop."""
    liveness, classes = Liveness(routine), unit_classes(routine, machine)
    counted = classes.keys() - units_of(machine.convention.saved)
    most: Counter[tuple[str, str]] = Counter()
    for index, block in enumerate(routine.blocks):
        if index in routine.successors[index] and not (block.facts or block.cold):
            for _, live in liveness.backwards(index):
                most |= Counter((block.label, classes[unit]) for unit in counted & live)
    return most


def _on_every_trip(routine: Routine, loop: Loop) -> list[int]:
    """The blocks that no way round or out of `loop` avoids. None, if a call makes registers dear."""
    if any(routine.blocks[index].call for index in loop.blocks):
        return []
    inner = loop.blocks - {loop.header}
    ends = {i for i in loop.blocks if routine.blocks[i].exit or not inner.issuperset(routine.successors[i])}
    return [
        index
        for index in sorted(loop.blocks)
        if index == loop.header or ends.isdisjoint(reachable(routine.successors, [loop.header], fence=[index]))
    ]


def _hoist_operations(routine: Routine, loop: Loop, machine: Machine) -> Routine | None:
    found = list(_invariant_operations(routine, loop, machine))

    def attempt(size: int) -> Routine | None:
        moved = found[:size]
        rest = (without(b, moved) if index in loop.blocks else b for index, b in enumerate(routine.blocks))
        return before_loop(routine.with_blocks(rest), loop, [(op,) for op in moved])

    return _as_many_as_fit(attempt, len(found), routine, machine)


def _invariant_operations(routine: Routine, loop: Loop, machine: Machine) -> Iterator[Op]:
    """Each after those that it depends on."""
    writers = Counter(u for index in loop.blocks for op in routine.blocks[index].ops for u in op.written_units)
    ends = units_of([controller.end for controller in machine.controllers])
    liveness = Liveness(routine)
    carried = liveness.live_in[loop.header].union(*(routine.blocks[index].locked for index in loop.blocks))
    for index in _on_every_trip(routine, loop):
        for step, live in liveness.forwards(index):
            joined = any(s.new or s.forwards or s.inseparable for s in (op.form.settings for op in step.ops))
            for op in () if joined else step.ops:
                results = op.written_units - machine.flags
                if (
                    results
                    and not any(writers[unit] for unit in op.read_units)
                    and all(writers[unit] == 1 for unit in results)
                    and results <= op.killed_units
                    and carried.isdisjoint(op.written_units.union(op.form.disturbs))
                    and live.isdisjoint(op.written_units & machine.flags)
                    and (is_pure(op, machine.flags | ends) or _is_steady_load(op, routine, loop, machine))
                ):
                    writers.subtract(results)
                    yield op


def _is_steady_load(load: Op, routine: Routine, loop: Loop, machine: Machine) -> bool:
    ops = [op for index in loop.blocks for op in routine.blocks[index].ops]
    if not load.memory or load.form.settings.store or load.observed or not is_movable(load):
        return False
    if not all(access.register.kind for access in load.writes):
        return False
    values = Values(routine, machine)
    stack = units_of([machine.convention.stack])
    if any(op.form.settings.volatile or stack & op.written_units for op in ops) or not count_loop(
        routine, loop, machine, values
    ):
        return False
    traces = (values.before(index, len(routine.blocks[index].packets)) for index in loop.blocks)
    extents = {op: found for trace in traces for op, found in trace.extents.items()}
    return not any(other.conflicts(read) for found in extents.values() for other in found for read in extents[load])


def _hoist_constants(routine: Routine, loop: Loop, machine: Machine) -> Routine | None:
    liveness = Liveness(routine)
    builder = Builder(routine, machine, liveness.live_in[loop.header])
    held: dict[tuple[Immediate, str], Register] = {}
    users: dict[tuple[Immediate, Register], dict[Op, Op]] = {}

    def holder(value: Immediate, kind: str) -> Register:
        return held.setdefault((value, kind), builder.variable("constant", kind))

    for index in _on_every_trip(routine, loop):
        company = list({op.form.signature: op for op in routine.blocks[index].ops}.values())
        for step, live in liveness.forwards(index):
            for op in step.ops:
                for value, variable, other in _with_a_register(op, machine.flags - live, holder, machine):
                    if _packs_better(other, op, company, machine):
                        users.setdefault((value, variable), {})[op] = other
                        break
    ranked = sorted(users, key=lambda key: -len(users[key]))

    def attempt(size: int) -> Routine | None:
        changes = {op: other for key in ranked[:size] for op, other in users[key].items()}
        try:
            for value, variable in ranked[:size]:
                builder.assign(variable, expression(value, variable.width))
        except Inexpressible:
            builder.take()
            return None
        return before_loop(routine.map_ops(lambda op: changes.get(op, op)), loop, builder.take())

    return _as_many_as_fit(attempt, len(ranked), routine, machine)


def _with_a_register(
    op: Op, dead: Units, holder: Callable[[Immediate, str], Register], machine: Machine
) -> Iterator[tuple[Immediate, Register, Op]]:
    """`op` with a variable in place of an immediate that takes a whole word."""
    if not is_movable(op) or not all(access.register.kind or access.operand is None for access in op.writes):
        return
    for position, (kind, value) in enumerate(zip(op.form.operands, op.args, strict=True)):
        wide = isinstance(kind, ImmediateOperand) and kind.high - kind.low >= (1 << machine.word) - 1
        if not wide or not isinstance(value, Immediate) or any(name == HERE for name, _ in value.symbols):
            continue
        for name in machine.kinds(kind.width):
            variable = holder(value, name)
            effects = bind(op.form.effects, (*op.args[:position], variable, *op.args[position + 1 :]))
            if other := in_place_of(op, select(machine, effects, dead)):
                yield value, variable, other


def _packs_better(other: Op, op: Op, company: Sequence[Op], machine: Machine) -> bool:
    packing = machine.packing

    def rivals(each: Op) -> int:
        return sum(bool(packing.form_fault([each, partner])) for partner in company)

    return (packing.size([other]), rivals(other)) < (packing.size([op]), rivals(op))
