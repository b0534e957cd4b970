"""`--spill`: take values out of the registers until the rest fit.

Each round relieves every point that holds more values than there are registers, the fullest first. The value
to go is the one that relieves most points for the fewest accesses, weighed by loop depth, so what an inner
loop uses goes last. Where the counts fit and colouring still fails, one more goes from the fullest point.
At the end `caching` gives back the stretches for which there is room.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isa.diagnostics import Diagnostic, Error
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import SCALAR, TRUE, Const, Expr, Read, Symbolic, Write
from isa.values import NOTHING, Register, Unit, Units, is_virtual
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import weights
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.regalloc.assignment import SEARCH_STEPS, allocation_graph, assign_registers
from ppca.regalloc.coalescing import coalesce_copies
from ppca.regalloc.eviction import BRIEF, evict, stack_depths
from ppca.regalloc.frames import aligned, has_rounded_slot
from ppca.regalloc.homes import Constant, Home, Slot, can_stay, find_carrier
from ppca.regalloc.interference import unit_classes
from ppca.regalloc.pressure import find_points, of_class, short_classes
from ppca.regalloc.saving import save_borrowed, why_no_frame
from ppca.regalloc.shortage import explain_shortage, unit_names
from ppca.regalloc.ties import loosen_constraints
from ppca.regalloc.wrapping import separate_entries

SPARE = (0, 1, 2)  # registers that caching leaves free, as they are tried: pairs and ties need some


class Candidate(NamedTuple):
    """A live range; with the other half, if it is part of a pair."""

    units: tuple[Unit, ...]
    cost: int
    constant: Expr | None


def spill_values(routine: Routine, context: Context) -> Routine:
    """With stack slots the result is coloured, since the frame that holds them is made only once."""
    machine = context.machine
    has_stack = why_no_frame(routine, machine) is None
    routine = separate_entries(routine, machine) if has_stack else routine
    original, whole, slot_bytes, gone = routine, routine, 0, frozenset[Unit]()
    homes: dict[Register, Home] = {}  # of the values of `whole`
    while (fitted := loosen_constraints(routine, machine)) is None:
        liveness = Liveness(routine)
        candidates = [c for c in _candidates(liveness, machine, has_stack) if gone.isdisjoint(c.units)]
        victims = _choose(liveness, machine, candidates)
        if not victims:
            raise Error(*explain_shortage(original, context))
        more, slot_bytes = _find_homes(routine, machine, victims, slot_bytes)
        gone |= units_of(list(more))
        if not units_of(list(more)) <= units_of(list(whole.registers)):  # a carrier, which the last round made
            whole, homes = routine, {}
        whole, homes = whole.noting(*dict.fromkeys(_notes(routine, more))), homes | more
        routine = evict(whole, machine, homes, None)
    roomier = (loosen_constraints(evict(whole, machine, homes, spare), machine) for spare in SPARE if homes)
    fitted = next(filter(None, roomier), fitted)
    if not slot_bytes:
        return fitted
    return save_borrowed(assign_registers(coalesce_copies(fitted, context), context), machine, slot_bytes)


def _candidates(liveness: Liveness, machine: Machine, has_stack: bool) -> Iterator[Candidate]:
    routine, weight, depths = (
        liveness.routine,
        weights(liveness.routine),
        stack_depths(liveness.routine, machine),
    )
    costs, stranded = Counter[Unit](), set[Unit]()  # named where no slot can be reached
    for index, steps in enumerate(liveness.steps):
        for number, step in enumerate(steps):
            costs.update(dict.fromkeys(step.reads, weight[index]))
            costs.update(dict.fromkeys(step.writes, weight[index]))
            before, after = (depths[index][min(n, len(depths[index]) - 1)] for n in (number, number + 1))
            stranded |= step.reads | step.writes if before is None else set()
            stranded |= step.writes if after is None else set()
    constants, classes = _constants(liveness, machine), unit_classes(routine, machine)
    samples = {kind: machine.variable("sample", kind) for kind in dict.fromkeys(classes.values())}
    storable = {kind for kind, sample in samples.items() if has_stack and can_stay(Slot(0), sample, machine)}
    carried = {
        k for k, sample in samples.items() if k not in storable and has_stack and find_carrier(sample, machine, "c")
    }
    # Nothing may be fetched between a marked label and its operation.
    held = NOTHING.union(*(op.read_units | op.written_units for b in routine.blocks if b.marked for op in b.ops))
    for units in filter(held.isdisjoint, _ranges(routine)):
        cost, kind = max(costs[unit] for unit in units), classes[units[0]]
        if len(units) == 1 and units[0] in constants:
            yield Candidate(units, cost // 2, constants[units[0]])
        elif kind in carried or (kind in storable and stranded.isdisjoint(units)):
            yield Candidate(units, cost, None)


def _ranges(routine: Routine) -> list[tuple[Unit, ...]]:
    groups: dict[Unit, tuple[Unit, ...]] = {}
    for register in sorted(routine.registers, key=lambda register: -len(register.units)):
        units = [unit for unit in register.units if is_virtual(unit) and BRIEF not in unit]
        joined = tuple(dict.fromkeys(member for unit in units for member in groups.get(unit, (unit,))))
        groups |= dict.fromkeys(joined, joined)
    return list(dict.fromkeys(groups.values()))


def _constants(liveness: Liveness, machine: Machine) -> dict[Unit, Expr]:
    """The variables whose one write sets a constant, and is needed for nothing else."""
    routine = liveness.routine
    writers: dict[Unit, list[Expr | None]] = defaultdict(list)
    for index, block in enumerate(routine.blocks):
        for unit in block.entry.units if block.entry else ():
            writers[unit].append(None)
        for step, live in liveness.backwards(index):
            forwarded = any(op.form.settings.new for op in step.ops)
            for op in step.ops:
                value = None if forwarded else _constant(op, live, machine)
                for unit in op.written_units:
                    writers[unit].append(value)
    return {unit: values[0] for unit, values in writers.items() if len(values) == 1 and values[0]}


def _constant(op: Op, live: Units, machine: Machine) -> Expr | None:
    dead = machine.flags - live
    unwanted = [Read(access.register) for access in op.writes if dead.issuperset(access.register.units)]
    match [effect for effect in op.effects if not (isinstance(effect, Write) and effect.target in unwanted)]:
        case [Write(Read(register), Const() | Symbolic() as value, guard)] if guard == TRUE:
            relative = isinstance(value, Symbolic) and any(name == "." for name, _ in value.value.symbols)
            again = not relative and Constant(value).fetch(machine, register, 0, machine.flags)
            return value if again and len(register.units) == 1 else None
    return None


def _choose(liveness: Liveness, machine: Machine, candidates: list[Candidate]) -> list[Candidate]:
    routine = liveness.routine
    classes, points = unit_classes(routine, machine), list(find_points(liveness))
    victims = []
    for kind in short_classes(allocation_graph(routine, machine), classes, machine, SEARCH_STEPS):
        present = [of_class(point.present, kind, classes) for point in points]
        idle = [units - point.in_use for units, point in zip(present, points, strict=True)]
        reliefs = {
            candidate: {
                n: relief for n, units in enumerate(idle) if (relief := len(units.intersection(candidate.units)))
            }
            for candidate in candidates
            if classes[candidate.units[0]] == kind
        }
        room = len(machine.classes[kind].registers)
        victims += _relieve({n: len(units) - room for n, units in enumerate(present)}, reliefs)
    return victims


def _relieve(excess: dict[int, int], reliefs: dict[Candidate, dict[int, int]]) -> list[Candidate]:
    """`reliefs` has the registers that each candidate would free, and `excess` those lacking, by point."""
    victims: list[Candidate] = []

    def price(candidate: Candidate) -> float:
        gain = sum(min(relief, max(excess[point], 0)) for point, relief in reliefs[candidate].items())
        return candidate.cost / (gain + 1)

    while relievable := {point for relief in reliefs.values() for point in relief}:
        fullest = max(sorted(relievable), key=excess.__getitem__)
        if excess[fullest] <= 0 and victims:
            break
        victims.append(min((candidate for candidate in reliefs if fullest in reliefs[candidate]), key=price))
        for point, relief in reliefs.pop(victims[-1]).items():
            excess[point] -= relief
    return victims


def _find_homes(
    routine: Routine, machine: Machine, victims: list[Candidate], slot_bytes: int
) -> tuple[dict[Register, Home], int]:
    classes, names = unit_classes(routine, machine), unit_names(routine)
    homes: dict[Register, Home] = {}
    spare_below = 0  # where the last rounded slot ends, since the next shares the room that it has to move in
    for victim in sorted(victims, key=lambda each: machine.classes[classes[each.units[0]]].width > SCALAR):
        kind = classes[victim.units[0]]
        width = machine.classes[kind].width
        for unit in victim.units if machine.endian == "little" else victim.units[::-1]:
            register = Register(names[unit], width, (unit,), kind)
            if victim.constant:
                homes[register] = Constant(victim.constant)
            elif can_stay(Slot(0), register, machine):
                opens_pair = len(victim.units) > 1 and not units_of(list(homes)).intersection(victim.units)
                if not has_rounded_slot(register, machine):
                    slot_bytes = aligned(slot_bytes, width // 8 * (2 if opens_pair else 1))
                elif not 0 < spare_below == slot_bytes:
                    slot_bytes = aligned(slot_bytes + width // 8 - machine.convention.stack_alignment, width // 8)
                homes[register] = Slot(slot_bytes)
                slot_bytes += width // 8
                spare_below = slot_bytes * has_rounded_slot(register, machine)
            else:
                carrier = find_carrier(register, machine, f"{unit[1:]}+carried")
                assert carrier
                homes[register] = carrier
    return homes, slot_bytes


def _notes(routine: Routine, homes: Mapping[Register, Home]) -> Iterator[Diagnostic]:
    for register, home in homes.items():
        at = next((op.at for op in routine.ops if register.units[0] in op.written_units), routine.blocks[0].at)
        if isinstance(home, Constant):
            fate = "is made again wherever it is used"
        elif isinstance(home, Slot):
            fate = "is spilled to the stack"
        else:
            fate = f"is spilled to a register of class {home.variable.kind}"
        yield Diagnostic(f"`{register}` {fate}", at, severity="note")
