"""Remove copies by giving both sides one register.

Every copy whose sides do not conflict is merged, those in loops first. If the result no longer fits the
registers, halves of the list are tried, so that one harmful merge does not cost the rest.
"""

from collections.abc import Mapping, Sequence

from isa.machine import Machine
from isa.values import Unit, is_virtual
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.context import Context
from ppca.ir.renaming import rename_routine
from ppca.ir.routine import Routine
from ppca.regalloc.assignment import fits
from ppca.regalloc.copies import drop_idle_copies
from ppca.regalloc.interference import Conflicts, find_conflicts, unit_classes

MOST_WORK = 20_000  # operations coloured, over all trials
Copy = tuple[Unit, Unit]


def coalesce_copies(routine: Routine, context: Context) -> Routine:
    if not routine.symbolic:
        return routine
    machine, depths = context.machine, loop_depths(routine)
    classes = unit_classes(routine, machine)
    conflicts, found = find_conflicts(Liveness(routine), classes)
    copies = [
        (to, source)
        for _, to, source in sorted(found, key=lambda copy: -depths[copy[0]])
        if to in classes and classes[to] == classes.get(source) and (is_virtual(to) or is_virtual(source))
    ]
    best, accepted, groups = routine, list[Copy](), [copies] if copies else []
    for _ in range(max(3, MOST_WORK // max(1, sum(1 for _ in routine.ops)))):
        if not groups:
            break
        group = groups.pop()
        merged = rename_if_possible(machine, routine, merge_units(accepted + group, conflicts))
        if merged and fits(merged, machine):
            best, accepted = merged, accepted + group
        elif len(group) > 1:
            groups += [group[len(group) // 2 :], group[: len(group) // 2]]
    return best


def merge_units(copies: Sequence[Copy], conflicts: Conflicts) -> dict[Unit, Unit]:
    """Map units to the one that stands for their group: its register, if it has one."""
    groups: dict[Unit, list[Unit]] = {}
    for to, source in copies:
        a, b = (groups.setdefault(unit, [unit]) for unit in (source, to))
        clash = any(y in conflicts.get(x, ()) or x in conflicts.get(y, ()) for x in a for y in b)
        if a is not b and not clash and (is_virtual(a[0]) or is_virtual(b[0])):
            joined = a + b if is_virtual(b[0]) else b + a
            groups |= dict.fromkeys(joined, joined)
    return {unit: group[0] for unit, group in groups.items() if unit != group[0]}


def rename_if_possible(machine: Machine, routine: Routine, renaming: Mapping[Unit, Unit]) -> Routine | None:
    """None where the merge would make a pair or an operand that the machine does not have."""
    for register in routine.registers:
        units = tuple(renaming.get(unit, unit) for unit in register.units)
        if len(set(units)) < len(units) or not (any(map(is_virtual, units)) or units in machine.by_units):
            return None
    renamed = rename_routine(machine, routine, renaming)
    return drop_idle_copies(renamed) if all(op.form.accepts(op.args) for op in renamed.ops) else None
