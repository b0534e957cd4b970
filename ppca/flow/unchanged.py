"""Keep what the callers of assembled code may rely on beyond the calling convention.

A compiler that sees a callee, the author of a helper, and the code that an interrupt stops all count on registers
that the convention would let go. So at the exits of a routine these are live too:

- a register that the routine and its callees never write;
- one that it may have saved and restored;
- one that it writes and never reads, which can only be meant for the caller. Before a call, it is for the callee.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from isa.forms import Op
from isa.machine import Machine
from isa.semantics import TRUE, Apply, Expr, Load, Read, Store, Write
from isa.values import Unit
from ppca.flow.dataflow import propagate, reachable
from ppca.flow.liveness import NOTHING, Liveness, Units, packet_step
from ppca.flow.routine import Block, Routine

MEMORY = "memory"
_REVERSIBLE = ("cat", "slice", "zext", "sext", "select", "add", "sub", "xor", "or", "not", "shl", "lsr", "rotl")
Holders = frozenset[tuple[Unit, Unit]]  # a register or MEMORY, and the register whose entry value it may hold


def keep_unchanged(routines: Sequence[Routine], machine: Machine) -> list[Routine]:
    changes = _changes(routines, machine)
    return [_with_unread_writes(_with_unchanged(routine, changes, machine), machine) for routine in routines]


def _changes(routines: Sequence[Routine], machine: Machine) -> dict[str, Units]:
    """What running from each entry may write, with what its callees in the file write."""
    bodies = {
        block.label: [routine.blocks[each] for each in reachable(routine.successors, [index])]
        for routine in routines
        for index, block in enumerate(routine.blocks)
        if block.entry
    }
    changes = {label: NOTHING.union(*(_own(block, machine) for block in body)) for label, body in bodies.items()}
    callees = {label: {name for block in body for name in block.callees} for label, body in bodies.items()}
    while changes != (grown := {k: own.union(*(changes[c] for c in callees[k])) for k, own in changes.items()}):
        changes = grown
    return changes


def _own(block: Block, machine: Machine) -> Units:
    written = NOTHING.union(*(op.written_units for op in block.ops))
    if block.call and not (block.call.callee or block.call.home):
        written |= block.call.clobbers
    if block.exit and block.exit.tail and not (block.exit.callees or block.exit.homes):
        written |= machine.caller_saved
    return written


def _with_unchanged(routine: Routine, changes: Mapping[str, Units], machine: Machine) -> Routine:
    registers, liveness = machine.caller_saved - machine.flags, Liveness(routine)
    kept = [NOTHING] * len(routine.blocks)
    for start, block in enumerate(routine.blocks):
        if block.entry and not block.entry.hint:
            changed = registers & changes[block.label]
            restored = _restored(routine, start, changed & liveness.live_in[start], changes)
            for index in reachable(routine.successors, [start]):
                kept[index] |= (registers - changed) | restored.get(index, NOTHING)
    return routine.with_blocks(block.leaving(units) for block, units in zip(routine.blocks, kept, strict=True))


def _restored(routine: Routine, start: int, read: Units, changes: Mapping[str, Units]) -> dict[int, Units]:
    """At each exit, the registers among `read` that may have been given their entry values back."""
    rewritten: set[Unit] = set()

    def run(index: int, holders: Holders) -> Holders:
        block = routine.blocks[index]
        for packet in block.packets:
            gained = {pair for op in packet for pair in _carried(op, holders)}
            rewritten.update(place for place, unit in gained if place == unit)
            killed = packet_step(packet).kills
            holders = frozenset(pair for pair in holders if pair[0] not in killed) | gained
        if not (block.call and block.call.certain):
            return holders
        lost = changes.get(block.call.callee or block.call.home or "", block.call.clobbers) & block.call.clobbers
        return frozenset(pair for pair in holders if pair[0] not in lost)

    arriving = propagate(routine.successors, {start: frozenset((unit, unit) for unit in read)}, run, frozenset.union)
    leaving = {index: run(index, holders) for index, holders in arriving.items() if routine.blocks[index].exit}
    return {index: frozenset(u for u in rewritten if (u, u) in holders) for index, holders in leaving.items()}


def _carried(op: Op, holders: Holders) -> Iterator[tuple[Unit, Unit]]:
    if not any(place in op.read_units or (place == MEMORY and op.memory) for place, _ in holders):
        return
    for effect in op.effects:
        if isinstance(effect, Store | Write):
            sources = set(_sources(effect.value))
            target = effect.target if isinstance(effect, Write) else None
            places = target.register.units if isinstance(target, Read) else (MEMORY,)
            yield from ((to, unit) for place, unit in holders if place in sources for to in places)


def _sources(node: Expr) -> Iterator[Unit]:
    match node:
        case Read(register):
            yield from register.units
        case Load():
            yield MEMORY
        case Apply(op, args) if op in _REVERSIBLE:
            yield from (unit for arg in args for unit in _sources(arg))


def _with_unread_writes(routine: Routine, machine: Machine) -> Routine:
    liveness, registers = Liveness(routine), machine.caller_saved - machine.flags
    unread, replaced = [], []
    for index, block in enumerate(routine.blocks):
        found = NOTHING
        for step, live in liveness.forwards(index)[: len(block.packets)]:
            forwarded = (op.read_units - op.old_units for op in step.ops)
            surely = (a.register.units for op in step.ops for a in op.writes if a.guard == TRUE or not op.ends_block)
            found = (found - step.kills) | (registers & NOTHING.union(*surely)).difference(live, *forwarded)
        unread.append(found)
        replaced.append(NOTHING.union(*(op.killed_units for op in block.ops)))

    def before_call(index: int, units: Units) -> Units:
        return (units - replaced[index]) | unread[index]

    def after(index: int, units: Units) -> Units:
        call = routine.blocks[index].call
        return before_call(index, units) - (call.clobbers if call and call.certain else NOTHING)

    arriving = propagate(routine.successors, dict.fromkeys(range(len(unread)), NOTHING), after, frozenset.union)

    def informed(index: int, block: Block) -> Block:
        if block.call and not block.call.callee:
            block = replace(block, call=block.call.reading(before_call(index, arriving[index]) & block.call.clobbers))
        return block if block.exit and block.exit.hint else block.leaving(after(index, arriving[index]))

    return routine.with_blocks(informed(index, block) for index, block in enumerate(routine.blocks))
