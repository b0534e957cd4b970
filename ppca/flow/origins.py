"""Turn `.restrict` into facts on operations: which region of memory each access belongs to.

Every value carries the set of things it may be computed from: restricted pointers, the other values at the
entry, and loaded words, which could be anything. An access computed from exactly one restricted pointer,
on every path, is in that pointer's region. One that no restricted pointer can have a part in is elsewhere.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from isa.assembly.program import Item
from isa.forms import Op
from isa.semantics import TRUE, Apply, Expr, Load, Read, Symbolic, Write, children
from isa.values import Register, Unit
from ppca.flow.dataflow import propagate
from ppca.flow.definitions import Promises
from ppca.flow.loops import find_loops
from ppca.flow.routine import Block, Routine

ELSEWHERE = "elsewhere"
ONE_TRIP = "*"  # ends the name of a region whose promise stands in an inner loop, and speaks of one trip
_UNKNOWN = "?"


class Origin(NamedTuple):
    may: frozenset[str] = frozenset()  # restricted pointers that may have a part in it
    must: frozenset[str] = frozenset()  # those that have on every path
    roots: frozenset[str] = frozenset()  # entry values and symbols that may have
    copy_of: Register | None = None  # the entry value that it is exactly

    def join(self, other: "Origin") -> "Origin":
        same = self.copy_of if self.copy_of == other.copy_of else None
        return Origin(self.may | other.may, self.must & other.must, self.roots | other.roots, same)

    def combine(self, other: "Origin") -> "Origin":
        return Origin(self.may | other.may, self.must | other.must, self.roots | other.roots)


State = Mapping[Unit, Origin]
_ANYTHING = Origin(roots=frozenset({_UNKNOWN}))


def without_passing_promises(block: Block) -> Block:
    """For operations that are to share a block with another trip's."""
    return block.with_packets(
        tuple(replace(op, region="") if op.region.endswith(ONE_TRIP) else op for op in packet)
        for packet in block.packets
    )


def mark_regions(routine: Routine, promises: Promises) -> Routine:
    if not any(hint.kind == "restrict" for block in promises for _, hint in block):
        return routine
    tracer = _Tracer(routine, promises)
    at_entry = {u: Origin(roots=frozenset({u}), copy_of=r) for r in routine.registers for u in r.units}
    seeds: dict[int, State] = {index: at_entry for index, block in enumerate(routine.blocks) if block.entry}
    for index, state in propagate(routine.successors, seeds, tracer.run, _join).items():
        tracer.run(index, state)
    routine = routine.map_ops(lambda op: replace(op, region=tracer.region(op)) if op.memory else op)
    if len(seeds) > 1:
        return routine
    restricted = tuple(dict.fromkeys(tracer.at_entry()))
    return routine.with_blocks(
        replace(block, entry=block.entry and replace(block.entry, restricted=restricted)) for block in routine.blocks
    )


def _join(a: State, b: State) -> State:
    return {unit: a.get(unit, _ANYTHING).join(b.get(unit, _ANYTHING)) for unit in a.keys() | b.keys()}


class _Tracer:
    def __init__(self, routine: Routine, promises: Promises) -> None:
        self.routine, self.promises = routine, promises
        loops = [loop.blocks for loop in find_loops(routine)]
        self.repeated = {index for loop in loops if not any(other < loop for other in loops) for index in loop}
        self.addresses: dict[Op, Origin] = {}
        self.pointers: dict[str, tuple[Item, Origin]] = {}  # each with what it was when it was restricted

    def run(self, index: int, arriving: State) -> State:
        block, state = self.routine.blocks[index], dict(arriving)
        for number, packet in enumerate((*block.packets, ())):
            for before, hint in self.promises[index]:
                if before == number and hint.kind == "restrict":
                    for item in hint.items:
                        name = f"{item.name}@{index}.{number}" + ONE_TRIP * (index in self.repeated)
                        self._restrict(name, item, state)
            changes: dict[Unit, Origin] = {}
            for op in packet:
                if op.memory:
                    first, *others = (_origin(access.address, state) for access in op.memory)
                    self.addresses[op] = reduce(Origin.join, others, first)
                for effect in op.effects:
                    if isinstance(effect, Write) and isinstance(effect.target, Read):
                        value = _origin(effect.value, state)
                        for unit in effect.target.register.units:
                            sure = effect.guard == TRUE and unit not in changes
                            changes[unit] = (
                                value if sure else value.join(changes.get(unit) or state.get(unit, _ANYTHING))
                            )
            state |= changes
        return state | dict.fromkeys(block.call.clobbers if block.call else (), _ANYTHING)

    def _restrict(self, name: str, item: Item, state: dict[Unit, Origin]) -> None:
        for unit in item.register.units:
            was = state.get(unit, _ANYTHING)
            self.pointers[name] = item, was
            state[unit] = was._replace(may=frozenset({name}), must=frozenset({name}), roots=frozenset())

    def region(self, op: Op) -> str:
        origin = self.addresses[op]
        if len(origin.may) == 1 and origin.must == origin.may:
            (name,) = origin.may
            # A pointer computed from another restricted one stays within that one's memory.
            return "" if self.pointers[name][1].may - {name} else name
        tainted = {_UNKNOWN}.union(*(was.roots for _, was in self.pointers.values()))
        return ELSEWHERE if not origin.may and tainted.isdisjoint(origin.roots) else ""

    def at_entry(self) -> Iterator[Item]:
        return (Item(item.name, was.copy_of) for item, was in self.pointers.values() if was.copy_of)


def _origin(node: Expr, state: State) -> Origin:
    if isinstance(node, Read):
        origins = [_ANYTHING if node.new else state.get(unit, _ANYTHING) for unit in node.register.units]
        return reduce(Origin.join, origins) if origins else Origin()
    if isinstance(node, Load):
        return _ANYTHING if node.width >= node.address.width else Origin()
    if isinstance(node, Symbolic):
        return Origin(roots=frozenset(name for name, _ in node.value.symbols))
    parts = [_origin(child, state) for child in children(node)]
    if isinstance(node, Apply) and node.op == "select":
        return parts[1].join(parts[2])
    combined = reduce(Origin.combine, parts, Origin())
    offsets = isinstance(node, Apply) and (node.op == "add" or (node.op == "sub" and not parts[1].may))
    return combined if offsets else combined._replace(must=frozenset())
