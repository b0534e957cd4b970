"""Give each live range of a variable a unit of its own, so that each can have a different register.

A live range, or web, is a set of writes and reads of one unit that reach each other. Named registers can
be split likewise. A range that an entry, an exit, a call or an instruction's implied operand touches stays
in its register.
"""

from collections import Counter
from dataclasses import replace

from isa.machine import Machine, units_of
from isa.values import Register, Unit, is_virtual
from ppca.analysis.liveness import Liveness, Step
from ppca.ir.context import Context
from ppca.ir.renaming import rename_op, rename_port
from ppca.ir.routine import Block, Routine


def split_live_ranges(routine: Routine, context: Context) -> Routine:
    return _split(routine, context.machine, frozenset()) if routine.symbolic else routine


def release_registers(routine: Routine, context: Context) -> Routine:
    """Also turn the live ranges of named registers into variables."""
    classes = context.machine.classes.values()
    return _split(routine, context.machine, units_of([r for each in classes for r in each.registers]))


Current = dict[Unit, int]


class _Webs:
    """Union-find over the writes, and the values live into blocks."""

    def __init__(self) -> None:
        self.parent: list[int] = []
        self.unit: list[Unit] = []
        self.pinned: set[int] = set()

    def new(self, unit: Unit) -> int:
        self.parent.append(len(self.parent))
        self.unit.append(unit)
        return len(self.parent) - 1

    def find(self, web: int) -> int:
        while self.parent[web] != web:
            self.parent[web] = self.parent[self.parent[web]]
            web = self.parent[web]
        return web

    def unite(self, a: int, b: int) -> None:
        a, b = self.find(a), self.find(b)
        self.parent[max(a, b)] = min(a, b)

    def names(self) -> list[Unit]:
        pinned = {self.find(web) for web in self.pinned}
        counts: Counter[str] = Counter()
        names: list[Unit] = []
        for web, unit in enumerate(self.unit):
            stem = unit.removeprefix("%").partition("~")[0]
            if self.find(web) != web:
                names.append(names[self.find(web)])
            elif web in pinned and not is_virtual(unit):
                names.append(unit)
            else:
                counts[stem] += 1
                names.append(f"%{stem}~{counts[stem]}")
        return names


def _split(routine: Routine, machine: Machine, released: frozenset[Unit]) -> Routine:
    liveness, webs = Liveness(routine), _Webs()
    released = released.union(unit for r in routine.registers for unit in r.units if is_virtual(unit))
    arriving = [
        {unit: webs.new(unit) for unit in sorted((live | (block.entry.units if block.entry else live)) & released)}
        for block, live in zip(routine.blocks, liveness.live_in, strict=True)
    ]
    seen: list[list[tuple[Current, Current]]] = []  # for each step, the webs that it reads and writes
    leaving: list[Current] = []
    for index, block in enumerate(routine.blocks):
        current = dict(arriving[index])
        if block.entry:
            webs.pinned.update(current.values())
        seen.append([_trace(step, after, block, current, released, webs) for step, after in liveness.forwards(index)])
        leaving.append(current)
        for successor in routine.successors[index]:
            for unit in liveness.live_in[successor] & current.keys():
                webs.unite(current[unit], arriving[successor][unit])
    names = webs.names()

    def named(current: Current) -> dict[Unit, Unit]:
        return {unit: names[web] for unit, web in current.items()}

    def renamed(index: int, block: Block) -> Block:
        maps = ((named(reads), named(writes)) for reads, writes in seen[index])
        packets = (
            tuple(rename_op(machine, op, *pair) for op in p) for p, pair in zip(block.packets, maps, strict=False)
        )
        return replace(
            block,
            packets=tuple(packets),
            entry=block.entry and rename_port(machine, block.entry, named(arriving[index])),
            exit=block.exit and rename_port(machine, block.exit, named(leaving[index])),
        )

    return routine.with_blocks(renamed(index, block) for index, block in enumerate(routine.blocks))


def _trace(
    step: Step,
    live_after: frozenset[Unit],
    block: Block,
    current: Current,
    released: frozenset[Unit],
    webs: _Webs,
) -> tuple[Current, Current]:
    for unit in sorted((step.reads & released) - current.keys()):
        current[unit] = webs.new(unit)  # the unwritten half of a pair
    reads = {unit: current[unit] for unit in step.reads & released}
    writes = {
        unit: webs.new(unit) for unit in sorted(step.writes & released & (step.writes if step.ops else live_after))
    }
    continued = (live_after - step.kills) & writes.keys()
    fixed_reads, fixed_writes = set[Unit](), set[Unit]()
    for op in step.ops:
        written = {access.operand for access in op.writes} - {None}
        for access in op.reads:
            if access.operand in written:
                continued |= set(access.register.units)
            if _is_fixed(access.operand, access.register, block):
                (fixed_writes if access.new else fixed_reads).update(access.register.units)
        fixed_writes.update(u for a in op.writes if _is_fixed(a.operand, a.register, block) for u in a.register.units)
    for unit in continued & current.keys() & writes.keys():
        webs.unite(current[unit], writes[unit])
    webs.pinned.update(web for unit, web in reads.items() if not step.ops or unit in fixed_reads)
    webs.pinned.update(web for unit, web in writes.items() if not step.ops or unit in fixed_writes)
    current |= writes
    return reads, writes


def _is_fixed(operand: int | None, register: Register, block: Block) -> bool:
    return operand is None or not register.kind or block.frozen or not block.locked.isdisjoint(register.units)
