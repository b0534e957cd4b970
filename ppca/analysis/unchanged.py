"""Keep what the callers of assembled code may rely on beyond the calling convention.

A compiler that sees a callee, the author of a helper, and the code that an interrupt stops all count on registers
that the convention would let go. So at the exits of a routine these are live too:

- a register that the routine and its callees never write;
- one that it may have saved and restored;
- one that it writes and never reads, which can only be meant for the caller. Before a call, it is for the callee;
- in code that no compiler has signed, the last value of every register, since a helper may return a remainder anywhere.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import product
from typing import NamedTuple

from isa.assembly.program import Program
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import Apply, Expr, Load, Read, Store, Write
from isa.values import NOTHING, Unit, Units
from ppca.analysis.calls import written_by
from ppca.analysis.liveness import Liveness, packet_step
from ppca.ir.graphs import post_order, propagate, reachable
from ppca.ir.routine import Block, Routine
from ppca.ir.sections import is_directive

MEMORY = "memory"
_REVERSIBLE = ("cat", "slice", "zext", "sext", "select", "add", "sub", "xor", "or", "not", "shl", "lsr", "rotl")
Holders = dict[Unit, Units]  # for a register or MEMORY, the registers whose entry values it may hold


class _Way(NamedTuple):
    """What control reaches from one entry."""

    routine: int
    blocks: set[int]
    written: Units  # by its own operations, and by its calls out of the file
    callees: set[str]
    restored: Units


def keep_unchanged(routines: Sequence[Routine], program: Program) -> list[Routine]:
    machine = program.machine
    livenesses = [Liveness(routine) for routine in routines]
    ways = {
        block.label: _way(number, start, livenesses[number], machine)
        for number, routine in enumerate(routines)
        for start, block in enumerate(routine.blocks)
        if block.entry
    }
    kept = [[NOTHING] * len(routine.blocks) for routine in routines]
    for label, changed in _changes(ways).items():
        way, routine = ways[label], routines[ways[label].routine]
        entry = routine.blocks[routine.position[label]].entry
        for index in way.blocks if entry and not entry.hint else ():
            kept[way.routine][index] |= machine.caller_saved - machine.flags - changed
    routines = [r.with_blocks(map(Block.leaving, r.blocks, each)) for r, each in zip(routines, kept, strict=True)]
    routines = _with_unread_writes(routines, machine)
    compiled = any(is_directive(statement, ".ident") for statement in program.statements)
    return routines if compiled else [_with_last_values(routine, machine) for routine in routines]


def _way(number: int, start: int, liveness: Liveness, machine: Machine) -> _Way:
    routine = liveness.routine
    blocks = reachable(routine.successors, [start])
    written = NOTHING.union(*(_own(routine.blocks[index], machine) for index in blocks))
    callees = {name for index in blocks for name in routine.blocks[index].callees}
    return _Way(
        number, blocks, written, callees, _restored(routine, start, machine.caller_saved & liveness.live_in[start])
    )


def _changes(ways: Mapping[str, _Way]) -> dict[str, Units]:
    """What running from each entry may leave changed, its callees in the file included."""
    changes = dict.fromkeys(ways, NOTHING)
    while True:
        grown = {k: way.written.union(*(changes[c] for c in way.callees)) - way.restored for k, way in ways.items()}
        if grown == changes:
            return changes
        changes = grown


def _own(block: Block, machine: Machine) -> Units:
    written = block.written_units
    if block.call and not (block.call.callee or block.call.home):
        written |= block.call.clobbers
    if block.exit and block.exit.tail and not (block.exit.callees or block.exit.homes):
        written |= machine.caller_saved
    return written


def _lost(block: Block) -> Units:
    """To its call, if that leaves the file."""
    return block.call.clobbers if block.call and block.call.certain and not block.callees else NOTHING


def _restored(routine: Routine, start: int, read: Units) -> Units:
    """The registers among `read` that may have been given their entry values back at an exit."""
    rewritten: set[Unit] = set()

    @cache
    def transfers(index: int) -> list[tuple[list[tuple[Unit, Unit]], Units]]:
        block = routine.blocks[index]
        steps = [([move for op in p for move in _moves(op)], packet_step(p).kills) for p in block.packets]
        return [*steps, ([], _lost(block))]

    def run(index: int, arriving: Holders) -> Holders:
        holders = dict(arriving)
        for moves, killed in transfers(index):
            gained = [(to, holders[source]) for source, to in moves if source in holders]
            for place in killed:
                holders.pop(place, None)
            for place, units in gained:
                holders[place] = holders.get(place, NOTHING) | units
                if place in units:
                    rewritten.add(place)
        return holders

    def join(a: Holders, b: Holders) -> Holders:
        return {**a, **{place: units | a.get(place, NOTHING) for place, units in b.items() - a.items()}}

    arriving = propagate(routine.successors, {start: {unit: frozenset({unit}) for unit in read}}, run, join)
    leaving = [run(index, holders) for index, holders in arriving.items() if routine.blocks[index].exit]
    return frozenset(unit for unit in rewritten if any(unit in holders.get(unit, ()) for holders in leaving))


def _moves(op: Op) -> Iterator[tuple[Unit, Unit]]:
    """From where to where it may carry a value that can be had back."""
    for effect in op.effects:
        if isinstance(effect, Store | Write):
            target = effect.target if isinstance(effect, Write) else None
            places = target.register.units if isinstance(target, Read) else (MEMORY,)
            yield from product(set(_sources(effect.value)), places)


def _sources(node: Expr) -> Iterator[Unit]:
    match node:
        case Read(register):
            yield from register.units
        case Load():
            yield MEMORY
        case Apply(op, args) if op in _REVERSIBLE:
            yield from (unit for arg in args for unit in _sources(arg))


def _with_last_values(routine: Routine, machine: Machine) -> Routine:
    registers = units_of([r for each in machine.classes.values() for r in each.registers]) & machine.caller_saved

    def after(index: int, units: Units) -> Units:
        block = routine.blocks[index]
        return units.union(*(op.written_units & registers for op in block.ops)) - _lost(block)

    seeds = {index: NOTHING for index, block in enumerate(routine.blocks) if block.entry and not block.entry.hint}
    arriving = propagate(routine.successors, seeds, after, frozenset.union)
    return routine.with_blocks(
        block.leaving(after(index, arriving[index]))
        if index in arriving and block.exit and not block.exit.hint
        else block
        for index, block in enumerate(routine.blocks)
    )


def _with_unread_writes(routines: Sequence[Routine], machine: Machine) -> list[Routine]:
    """Callees first: what one leaves unread, as a helper that restores registers does, its caller may pass on."""
    home = {block.label: number for number, routine in enumerate(routines) for block in routine.blocks}
    calls = [[home[name] for block in routine.blocks for name in block.callees] for routine in routines]
    finished, left = list(routines), dict[str, Units]()
    for number in post_order(calls, range(len(routines))):
        finished[number], unread = _keeping_unread(routines[number], left, machine)
        left |= dict.fromkeys(routines[number].position, unread)
    return finished


def global_variables(routine: Routine, machine: Machine) -> Units:
    """A callee-saved register that the routine writes and does not save is a variable that its callees may read."""
    stored = (op.read_units for op in routine.ops if op.form.settings.store)
    calls = (block.call.reads for block in routine.blocks if block.call)
    return (units_of(machine.convention.saved) & written_by(routine)).difference(*stored, *calls)


def _keeping_unread(routine: Routine, left: Mapping[str, Units], machine: Machine) -> tuple[Routine, Units]:
    """With what it leaves unread at its exits."""
    liveness, registers = Liveness(routine), frozenset(machine.widths) - machine.flags
    unread, replaced = [], []
    for index, block in enumerate(routine.blocks):
        found = NOTHING
        for step, live in liveness.forwards(index)[: len(block.packets)]:
            forwarded = (op.read_units - op.old_units for op in step.ops)
            # What a conditional return writes, the code that runs on never sees.
            written = (op.written_units for op in step.ops if not (op.ends_block and op.form.settings.conditional))
            found = (found - step.kills) | (registers & NOTHING.union(*written)).difference(live, *forwarded)
        unread.append(found)
        replaced.append(NOTHING.union(*(op.killed_units for op in block.ops)))

    def before_call(index: int, units: Units) -> Units:
        return (units - replaced[index]) | unread[index]

    def after(index: int, units: Units) -> Units:
        block = routine.blocks[index]
        passed_on = NOTHING.union(*(left.get(name, NOTHING) for name in block.callees)) - liveness.live_out[index]
        lost = block.call.clobbers if block.call and block.call.certain else NOTHING
        return (before_call(index, units) - lost) | (passed_on if block.call else NOTHING)

    arriving = propagate(routine.successors, dict.fromkeys(range(len(unread)), NOTHING), after, frozenset.union)
    blocks, at_exits, shared = [], NOTHING, global_variables(routine, machine)
    for index, block in enumerate(routine.blocks):
        if block.call and not block.call.callee:
            block = block.with_call(block.call.reading(before_call(index, arriving[index]) | shared))
        if block.exit and not block.exit.hint:
            leaving = after(index, arriving[index]) & machine.caller_saved
            block, at_exits = block.leaving(leaving), at_exits | leaving
        blocks.append(block)
    return routine.with_blocks(blocks), at_exits - units_of([machine.convention.link])
