"""Where values begin: reads that no write reaches, registers that hold nothing, and conditional writes."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

from isa.assembly.program import Hint
from isa.assembly.unwritten import unwritten_read
from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import TRUE, Const, Expr, Read, Trap, Write, bind, negate, rewrite, walk
from isa.values import NOTHING, Unit, Units, is_virtual
from ppca.analysis.cache import cached
from ppca.analysis.calls import knows_a_callee
from ppca.ir.graphs import propagate
from ppca.ir.routine import Block, Bundle, Routine

Promises = Sequence[Sequence[tuple[int, Hint]]]  # for each block, with the packet that each precedes


def _maybe_written(routine: Routine) -> dict[int, Units]:
    written = [block.written_units for block in routine.blocks]
    seeds = {index: block.entry.units for index, block in enumerate(routine.blocks) if block.entry}
    return propagate(routine.successors, seeds, lambda index, units: units | written[index], frozenset.union)


@cached
def constant_values(routine: Routine) -> Mapping[tuple[Unit, ...], Expr]:
    """The variables whose one write sets a constant, by their units."""
    given = (unit for block in routine.blocks if block.entry for unit in block.entry.units)
    writers = Counter(chain(given, (unit for op in routine.ops for unit in op.written_units)))
    writes = (effect for op in routine.ops for effect in op.effects if isinstance(effect, Write))
    return {
        write.target.register.units: write.value
        for write in writes
        if isinstance(write.target, Read) and isinstance(write.value, Const) and write.guard == TRUE
        if write.target.register.units
        and all(is_virtual(unit) and writers[unit] == 1 for unit in write.target.register.units)
    }


def unwritten_reads(routine: Routine) -> Iterator[Diagnostic]:
    if not routine.symbolic:
        return
    for index, written in sorted(_maybe_written(routine).items()):
        block = routine.blocks[index]
        reads = []
        for packet in block.packets:
            needed = ((a, op) for op in packet for a in op.reads if op.ignored_units.isdisjoint(a.register.units))
            reads += [(access.register, op.at, written) for access, op in needed if not access.new]
            written = written.union(*(op.written_units for op in packet))
        reads += [(item.register, item.at, written) for item in (block.exit.items if block.exit else ())]
        for register, at, known in reads:
            if register.virtual and known.isdisjoint(register.units):
                yield unwritten_read(register, at)


def drop_undefined(routine: Routine, machine: Machine, informed: bool) -> Routine:
    """The convention makes every argument and result live, but one that nothing has set needs no keeping.

    An `informed` routine may know that a callee in its file leaves an argument as it is, and pass it on to the next.
    So may any other, if it shows such knowledge by reading a scratch register after the call.
    """
    results = units_of(machine.convention.results)
    optional = results | units_of(machine.convention.arguments)
    written = [block.written_units & optional for block in routine.blocks]

    def after(index: int, defined: Units) -> Units:
        defined, call = defined | written[index], routine.blocks[index].call
        if call is None:
            return defined
        known = call.callee or (informed and call.home)
        return defined - call.clobbers | results if call.certain and not known else defined | call.clobbers & optional

    seeds = {index: block.entry.units & optional for index, block in enumerate(routine.blocks) if block.entry}
    arriving = propagate(routine.successors, seeds, after, frozenset.union)

    def trimmed(index: int, block: Block) -> Block:
        call, leaving = block.call, block.exit
        if call:
            call = replace(call, reads=call.reads - (optional - arriving[index] - written[index]))
        if leaving:
            leaving = replace(leaving, implied=leaving.implied - (optional - after(index, arriving[index])))
        return replace(block, call=call, exit=leaving)

    bare = routine.with_blocks(trimmed(index, block) for index, block in enumerate(routine.blocks))
    return drop_undefined(routine, machine, informed=True) if not informed and knows_a_callee(bare, machine) else bare


def mark_fresh_writes(routine: Routine, promises: Promises) -> Routine:
    """Mark each conditional write before which its destination need not be kept.

    That is so after `.live`, for a variable's first write, and where the opposite condition writes it too.
    """
    written = _maybe_written(routine)
    fresh = {op for index, block in enumerate(routine.blocks) for op in _fresh(block, written[index], promises[index])}
    return routine.map_ops(lambda op: replace(op, fresh=True) if op in fresh else op) if fresh else routine


def _fresh(block: Block, written: Units, promises: Sequence[tuple[int, Hint]]) -> Iterator[Op]:
    halves: dict[Units, tuple[Op, Condition]] = {}  # conditional writes whose result nothing has read yet
    for number, (packet, conditions) in enumerate(zip(block.packets, conditions_of(block.packets), strict=True)):
        for before, hint in promises:
            if before == number and hint.kind == "live":
                written -= units_of([item.register for item in hint.items])
        read = NOTHING.union(*(op.read_units for op in packet))
        halves = {units: half for units, half in halves.items() if units.isdisjoint(read)}
        for op, condition in conditions.items():
            units = units_of([access.register for access in op.writes if access.operand is not None])
            if all(map(is_virtual, units)) and units.isdisjoint(written):
                yield op
            elif units in halves and condition.excludes(halves[units][1]):
                yield halves.pop(units)[0]
            elif units.isdisjoint(read):
                halves[units] = op, condition
        written = written.union(*(op.written_units for op in packet))


class Condition(NamedTuple):
    test: Expr  # with new reads shown as plain ones
    versions: tuple[int, ...]  # how many writes had reached each unit that it tests

    def excludes(self, other: "Condition") -> bool:
        """Does exactly one of the two hold?"""
        return self.versions == other.versions and self.test == negate(other.test)


Conditions = dict[Op, Condition]


def conditions_of(packets: Sequence[Bundle]) -> Iterator[Conditions]:
    """For each packet, the condition of every operation that writes one operand, conditionally."""
    version: Counter[Unit] = Counter()
    for packet in packets:
        found = {}
        for op in packet:
            writes = [access for access in op.writes if access.operand is not None]
            if len(writes) == 1 and writes[0].guard != TRUE:
                bound = bind([Trap(writes[0].guard)], op.args)
                reads = [node for node in walk(bound[0].guard) if isinstance(node, Read)]
                (plain,) = rewrite(bound, lambda node: Read(node.register) if isinstance(node, Read) else node)
                found[op] = Condition(plain.guard, tuple(version[u] + r.new for r in reads for u in r.register.units))
        yield found
        version.update(NOTHING.union(*(op.written_units for op in packet)))


def conditions_by_op(packets: Sequence[Bundle]) -> Conditions:
    return {op: condition for each in conditions_of(packets) for op, condition in each.items()}


def are_exclusive(a: Op, b: Op, conditions: Conditions) -> bool:
    return a in conditions and b in conditions and conditions[a].excludes(conditions[b])


def never_sees(reader: Op, writer: Op, unit: Unit, conditions: Conditions, machine: Machine) -> bool:
    """Does `reader` do nothing whenever `writer` writes `unit`? Then it may share the writer's packet.

    Only a result that is ready in the next packet counts, since a reader there would wait for it all the same.
    """
    if not are_exclusive(reader, writer, conditions) or writer.fresh:
        return False
    read = min((access.stage for access in reader.reads if unit in access.register.units), default=None)
    return len({effect.guard for effect in reader.effects}) == 1 and all(
        write.operand is not None and (read is None or machine.timing.distance(write.stage, read) == 1)
        for write in writer.writes
        if unit in write.register.units
    )
