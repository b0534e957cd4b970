"""State a routine's register allocation as a colouring problem.

There is a vertex for each unit of each variable, and a pre-coloured one for each register that the code
names. A write conflicts with everything live after it, except the source of a copy. The halves of a pair,
companions and ties are relations between vertices.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache
from itertools import product

from bitarray.util import zeros

from isa.bypassing import bypassed_units
from isa.forms import Constraint, Op, RegisterOperand
from isa.machine import Machine
from isa.semantics import TRUE, Apply, Operand, Write
from isa.values import NOTHING, Register, Unit, Units, Value, is_virtual
from ppca.analysis.liveness import Liveness, Step
from ppca.colouring.problem import Problem, Relation
from ppca.ir.routine import Routine

Conflicts = dict[Unit, set[Unit]]


@dataclass(frozen=True)
class Graph:
    units: tuple[Unit, ...]  # by vertex
    colours: tuple[Unit, ...]  # the register of each colour
    problem: Problem
    preferences: tuple[tuple[int, ...], ...]  # the vertices that each is copied to or from
    sources: tuple[Op | None, ...]  # the operation that asks for each relation; None for a pair's own

    def assignment(self, colouring: Sequence[int]) -> dict[Unit, Unit]:
        return {u: self.colours[c] for u, c in zip(self.units, colouring, strict=True) if is_virtual(u)}


def unit_class(machine: Machine, register: Register) -> str:
    """The class from which each unit of `register` is allocated."""
    return machine.classes[register.kind].halves or register.kind


def unit_classes(routine: Routine, machine: Machine) -> dict[Unit, str]:
    """For the units of variables, and all of the machine's that could be allocated."""
    registers = [r for each in machine.classes.values() for r in each.registers] + list(routine.registers)
    return {unit: unit_class(machine, register) for register in registers if register.kind for unit in register.units}


def moves(step: Step, live_after: Units) -> Iterator[tuple[Op, list[tuple[Unit, Unit]]]]:
    """The operations of a packet that only copy, each with its (destination, source) units."""
    for op in step.ops:
        if not op.form.effects or not isinstance(write := op.form.effects[-1], Write) or write.guard != TRUE:
            continue
        parts = write.value.args if isinstance(write.value, Apply) and write.value.op == "cat" else (write.value,)
        if not all(isinstance(part, Operand) and not part.new for part in (write.target, *parts)):
            continue
        target, *sources = (op.args[part.index] for part in (write.target, *parts) if isinstance(part, Operand))
        registers = [source for source in sources if isinstance(source, Register)]
        copied = [unit for source in registers for unit in source.units]
        assert isinstance(target, Register)
        others = NOTHING.union(*(o.written_units | (o.read_units - o.old_units) for o in step.ops if o is not op))
        side_effects = op.memory or op.ends_block or (op.written_units - set(target.units)) & live_after
        whole = len(registers) == len(sources) and 0 < len(copied) == len(target.units)
        if whole and not side_effects and others.isdisjoint(target.units):
            yield op, list(zip(target.units, copied, strict=True))


def find_conflicts(liveness: Liveness, classes: Mapping[Unit, str]) -> tuple[Conflicts, list[tuple[int, Unit, Unit]]]:
    """What each variable's unit may not share a register with; and the copies, by block."""
    conflicts: Conflicts = defaultdict(set)
    copies = []
    variables = frozenset(filter(is_virtual, classes))
    for index, block in enumerate(liveness.routine.blocks):
        for step, live in liveness.backwards(index):
            copied = {to: source for _, pairs in moves(step, live) for to, source in pairs}
            copies += [(index, to, source) for to, source in copied.items()]
            present = live | step.writes | block.locked
            for unit in step.writes & variables:
                source = copied.get(unit)
                conflicts[unit] |= present if source is None or source in step.writes else present - {source}
            for unit in bypassed_units(step.ops):  # it would take the place of any old value in its register
                for variable in (step.reads | {unit}) & variables:
                    conflicts[variable] |= step.reads if variable == unit else {unit}
            if registers := step.writes - variables:
                exempt = {source: to for to, source in copied.items() if source not in step.writes}
                for unit in live & variables:
                    conflicts[unit] |= registers - {exempt[unit]} if unit in exempt else registers
        arriving = liveness.live_in[index] | block.locked
        if block.entry:
            arriving = arriving.union(*(item.register.units for item in block.entry.items))
        for unit in arriving & variables:
            conflicts[unit] |= arriving if block.entry else block.locked
    for unit, others in list(conflicts.items()):
        for other in others & variables:
            conflicts[other].add(unit)
    for unit, others in conflicts.items():
        others.discard(unit)
    return conflicts, copies


def build_graph(routine: Routine, machine: Machine) -> Graph:
    classes = unit_classes(routine, machine)
    conflicts, copies = find_conflicts(Liveness(routine), classes)
    colours = tuple(unit for unit in classes if not is_virtual(unit))
    colour = {unit: index for index, unit in enumerate(colours)}
    units = tuple(dict.fromkeys(u for register in routine.registers for u in register.units if u in classes))
    vertex = {unit: index for index, unit in enumerate(units)}

    domains = _domains(routine, machine, units, classes, conflicts)
    relations, sources = [], []
    for op, related, allowed in _relations(routine, machine):
        if len(related) == 1:
            domains[related[0]] = [unit for unit in domains[related[0]] if (unit,) in allowed]
        else:
            pairs = frozenset((colour[a], colour[b]) for a, b in allowed)
            relations.append(Relation(vertex[related[0]], vertex[related[1]], pairs))
            sources.append(op)
    rows = [zeros(len(units)) for _ in units]
    for unit, others in conflicts.items():
        for other in others & vertex.keys():
            if classes[other] == classes[unit]:
                rows[vertex[unit]][vertex[other]] = rows[vertex[other]][vertex[unit]] = 1
    preferences: list[list[int]] = [[] for _ in units]
    for _, to, source in copies:
        if to in vertex and source in vertex:
            preferences[vertex[to]].append(vertex[source])
            preferences[vertex[source]].append(vertex[to])
    problem = Problem(tuple(tuple(colour[c] for c in domains[u]) for u in units), tuple(rows), tuple(relations))
    return Graph(units, colours, problem, tuple(map(tuple, preferences)), tuple(sources))


def _domains(
    routine: Routine,
    machine: Machine,
    units: Sequence[Unit],
    classes: Mapping[Unit, str],
    conflicts: Conflicts,
) -> dict[Unit, list[Unit]]:
    saved = machine.convention.saved
    order = {
        name: [r.units[0] for r in sorted(each.registers, key=saved.__contains__)]
        for name, each in machine.classes.items()
    }
    domains = {}
    for unit in units:
        free = [r for r in order[classes[unit]] if r not in conflicts.get(unit, ())] if is_virtual(unit) else [unit]
        was = unit.removeprefix("%").partition("~")[0]  # a released register would like to stay where it was
        domains[unit] = sorted(free, key=was.__ne__) if was in free else free
    narrow = {
        (kind, arg): None
        for op in routine.ops
        for kind, arg in zip(op.form.operands, op.args, strict=True)
        if isinstance(kind, RegisterOperand) and isinstance(arg, Register) and arg.virtual
    }
    for kind, register in narrow:
        for position, unit in enumerate(register.units):
            taken = _units_taken(kind, register.kind, position)
            domains[unit] = [each for each in domains[unit] if each in taken]
    return domains


@cache
def _units_taken(operand: RegisterOperand, kind: str, position: int) -> Units:
    return frozenset(register.units[position] for register in operand.registers if register.kind == kind)


Allowed = frozenset[tuple[Unit, ...]]


def _relations(routine: Routine, machine: Machine) -> Iterator[tuple[Op | None, tuple[Unit, ...], Allowed]]:
    """One or two units, with the registers that they may have together."""
    pairs = {r.units: r.kind for r in routine.registers if r.virtual and len(r.units) == 2}
    for units, kind in pairs.items():
        yield None, units, frozenset(register.units for register in machine.classes[kind].registers)
    for op in routine.ops:
        for constraint in op.form.constraints:
            values = tuple(op.args[index] for index in constraint.operands)
            if variables := {v.units[0]: v.kind for v in values if isinstance(v, Register) and v.virtual}:
                yield op, tuple(variables), _allowed(machine, constraint, values, *variables.items())


@lru_cache(maxsize=1 << 12)
def _allowed(
    machine: Machine, constraint: Constraint, values: tuple[Value, ...], *variables: tuple[Unit, str]
) -> Allowed:
    """A pair is represented by its low half, which its own relation binds to the high one."""
    found, kinds = [], dict(variables)
    for choice in product(*(machine.classes[kind].registers for kind in kinds.values())):
        given = dict(zip(kinds, choice, strict=True))
        if constraint.holds(*(given[v.units[0]] if isinstance(v, Register) and v.virtual else v for v in values)):
            found.append(tuple(register.units[0] for register in choice))
    return frozenset(found)
