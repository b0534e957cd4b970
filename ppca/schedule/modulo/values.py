"""The values of a loop body of one block: who makes each, and how many iterations later each is read.

A family is the writes that must share a register: one that starts afresh, and those that then modify it in
place. Each iteration may have a register of its own for a family. A unit that is only ever modified in place,
such as a pointer or an accumulator, or that is not allocated, is one fixed family.

A copy need not run: its destination can be read from the source's family instead, some iterations back.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa.forms import Op
from isa.semantics import TRUE
from isa.values import Unit, Units
from ppca.analysis.dependences import Use
from ppca.analysis.liveness import packet_step
from ppca.ir.routine import Bundle
from ppca.regalloc.interference import moves


@dataclass(eq=False)
class Family:
    unit: Unit
    fixed: bool
    writes: list[Use] = field(default_factory=list)
    reads: list[list[Use]] = field(default_factory=list)  # of what each write leaves


class Value(NamedTuple):
    family: Family
    version: int  # which of its writes
    lag: int


class BodyValues:
    def __init__(self, packets: Sequence[Bundle], live_out: Units, ignored: Units, pinned: Units, keep_copies: bool):
        """`ignored` units are left out, and `pinned` ones keep their register."""
        self.packets, self.ignored = packets, ignored
        self.fixed = pinned | _never_fresh(packets)
        self.copies = {} if keep_copies else self._removable_copies(live_out)
        self.ops = [op for packet in packets for op in packet if op not in self.copies]
        self.families: list[Family] = []
        self.read: list[dict[Unit, Value]] = [{} for _ in self.ops]
        self.written: list[dict[Unit, Value]] = [{} for _ in self.ops]
        self.final = self._trace()  # what each written unit holds after an iteration

    def _removable_copies(self, live_out: Units) -> dict[Op, list[tuple[Unit, Unit]]]:
        """Those of a finished value to units that nothing modifies, and that do not only go round among themselves."""
        ops = [op for packet in self.packets for op in packet]
        modified = self.fixed.union(*map(_modified, ops))
        named = {a.register.units for op in ops for a in op.reads + op.writes if len(a.register.units) > 1}

        def is_finished(unit: Unit, number: int) -> bool:
            """Whether its next write, from packet `number` on, starts afresh."""
            later = (op for packet in (*self.packets[number:], *self.packets[:number]) for op in packet)
            return unit not in self.fixed and unit not in next(
                (_modified(op) for op in later if unit in op.written_units), ()
            )

        def is_removable(number: int, pairs: list[tuple[Unit, Unit]]) -> bool:
            """Where the destination is read as a pair, the source must be one."""
            targets, sources = zip(*pairs, strict=True)
            paired = all(each == targets and sources in named for each in named if {*each} & {*targets})
            return paired and modified.isdisjoint(targets) and all(is_finished(each, number) for each in sources)

        copies = {
            op: pairs
            for number, packet in enumerate(self.packets)
            for op, pairs in moves(packet_step(packet), (live_out | self.fixed) - self.ignored)
            if is_removable(number, pairs)
        }
        computed = {unit for op in ops if op not in copies for unit in op.written_units}
        grounded: dict[Op, list[tuple[Unit, Unit]]] = {}
        copies = {op: pairs for op, pairs in copies.items() if computed.isdisjoint(dict(pairs))}
        while more := {
            op: pairs for op, pairs in copies.items() if op not in grounded and computed >= {*dict(pairs).values()}
        }:
            grounded |= more
            computed |= {to for pairs in more.values() for to, _ in pairs}
        return grounded

    def _trace(self) -> dict[Unit, Value]:
        """Go round until what the body starts with is known; only the last round is recorded."""
        index = {op: number for number, op in enumerate(self.ops)}
        starts: dict[tuple[int, Unit], Family] = {}
        current: dict[Unit, Value] = {}
        for op in self.ops:
            for unit in sorted(op.written_units - self.ignored):
                if unit in self.fixed and unit not in current:
                    self.families.append(Family(unit, fixed=True))
                    current[unit] = Value(self.families[-1], -1, -1)
                elif unit not in self.fixed and unit not in _modified(op):
                    self.families.append(starts.setdefault((index[op], unit), Family(unit, fixed=False)))
        for _ in range(2 + len(self.copies)):
            current = {unit: value._replace(lag=value.lag + 1) for unit, value in current.items()}
            current = self._round(current, index, starts)
        self._collect()
        return current

    def _round(
        self, current: dict[Unit, Value], index: dict[Op, int], starts: dict[tuple[int, Unit], Family]
    ) -> dict[Unit, Value]:
        begun: set[Unit] = set()
        for packet in self.packets:
            changes: dict[Unit, Value] = {}
            for op in packet:
                if op in self.copies:
                    changes |= {to: current[source] for to, source in self.copies[op] if source in current}
                    continue
                node = index[op]
                kept = (op.old_units | _modified(op).difference(changes)) - self.ignored
                self.read[node] = {unit: current[unit] for unit in sorted(kept & current.keys())}
                for unit in sorted(op.written_units - self.ignored):
                    if (node, unit) in starts:
                        changes[unit] = Value(starts[node, unit], 0, 0)
                    elif unit in self.fixed and unit not in begun:
                        changes[unit] = Value(current[unit].family, 0, 0)
                        begun.add(unit)
                    elif latest := changes.get(unit) or current.get(unit):  # a packet may write a unit twice
                        changes[unit] = latest._replace(version=latest.version + 1)
                self.written[node] = {unit: changes[unit] for unit in op.written_units & changes.keys()}
            current = current | changes
            for op in (op for op in packet if op.form.settings.new):
                self.read[index[op]] |= {u: current[u] for u in sorted((op.read_units - op.old_units) & current.keys())}
        return current

    def _collect(self) -> None:
        writes = ((value, node) for node, each in enumerate(self.written) for value in each.values())
        for value, node in sorted(writes, key=lambda pair: pair[0].version):
            value.family.writes.append(Use(node, value.lag))
            value.family.reads.append([])
        for node, each in enumerate(self.read):
            for value in each.values():
                value.family.reads[value.version].append(Use(node, value.lag))


def _modified(op: Op) -> Units:
    """What it writes in place: through an operand that it also reads, or only under a condition."""
    read = {access.operand for access in op.reads} - {None}
    in_place = (
        a for a in op.writes if a.operand in read or (a.guard != TRUE and not (op.fresh and a.operand is not None))
    )
    return frozenset(unit for access in in_place for unit in access.register.units)


def _never_fresh(packets: Sequence[Bundle]) -> Units:
    ops = [op for packet in packets for op in packet]
    written = frozenset().union(*(op.written_units for op in ops))
    accesses = (access for op in ops for access in op.reads + op.writes)
    implied = {u for a in accesses if a.operand is None or not a.register.kind for u in a.register.units}
    return written.difference(*(op.written_units - _modified(op) for op in ops)) | (written & implied)
