"""Find where each address comes from: that tells its region of memory, and whether its access is observed.

Every value carries the set of things it may be computed from: restricted pointers, the other values at the
entry, and loaded words, which could be anything. Each `.restrict` divides memory into a part for each of its
pointers, and the rest. An access computed from exactly one of them, on every path, is in that one's part. A pointer
from which they were computed is in no part, so a promise may refine an earlier one. One in a loop speaks of one trip.

An access is plain if its pointer is not volatile and surely leads to the routine's own unescaped frame, to constant
data, through a restricted pointer, or along a serial source's loop. Any other is observed.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import lru_cache, reduce
from typing import NamedTuple

from isa.assembly.layout import HERE
from isa.assembly.program import Item
from isa.diagnostics import Diagnostic, Error
from isa.forms import Op, Region
from isa.machine import units_of
from isa.semantics import TRUE, Apply, Expr, Load, Read, Store, Symbolic, Write
from isa.values import NOTHING, Register, Unit
from ppca.analysis.definitions import Promises
from ppca.analysis.loops import find_loops, loop_depths
from ppca.analysis.observed import stepping_units
from ppca.ir.graphs import propagate
from ppca.ir.routine import Block, Bundle, Routine
from ppca.ir.symbols import Symbols

ELSEWHERE = "elsewhere"
_DEPTH = "*"  # in the name of a promise, before the number of loops that it stands in
_INDEPENDENT = "independent"
_UNKNOWN = "?"
_FRAME, _CONSTANT, _VOLATILE = "frame", "constant", "volatile"
_SCALINGS = ("add", "sub", "shl", "mul", "zext", "sext", "slice")


class Origin(NamedTuple):
    may: Region = frozenset()  # restricted pointers that may have a part in it, each with its promise
    must: Region = frozenset()  # those that have on every path
    roots: frozenset[str] = frozenset()  # entry values and symbols that may have
    copy_of: Register | None = None  # the entry value that it is exactly

    maybe: frozenset[str] = frozenset()  # _FRAME or _VOLATILE, on some path
    surely: frozenset[str] = frozenset()  # _FRAME or _CONSTANT, on every path
    steps: frozenset[int] = frozenset()  # the headers of the loops in which it moves from trip to trip

    def join(self, other: "Origin") -> "Origin":
        if self == other:
            return self
        same = self.copy_of if self.copy_of == other.copy_of else None
        pointers = self.may | other.may, self.must & other.must, self.roots | other.roots
        return Origin(*pointers, same, self.maybe | other.maybe, self.surely & other.surely, self.steps & other.steps)

    def combine(self, other: "Origin") -> "Origin":
        pointers = self.may | other.may, self.must | other.must, self.roots | other.roots
        return Origin(*pointers, None, self.maybe | other.maybe, self.surely | other.surely, self.steps | other.steps)


State = Mapping[Unit, Origin]
_ANYTHING, _NUMBER = Origin(roots=frozenset({_UNKNOWN})), Origin()


@lru_cache(maxsize=1 << 12)
def _computed(operator: str, is_truth: bool, *parts: Origin) -> Origin:
    if operator == "select":
        return parts[1].join(parts[2])
    combined = reduce(Origin.combine, parts, _NUMBER)
    if is_truth:
        combined = combined._replace(maybe=frozenset())  # a comparison gives no address away
    if operator == "add":
        return combined
    offsets = operator == "sub" and not (parts[1].may or parts[1].surely or _FRAME in parts[1].maybe)
    steps = combined.steps if operator in _SCALINGS else frozenset()
    return combined if offsets else combined._replace(must=frozenset(), surely=frozenset(), steps=steps)


def without_passing_promises(block: Block, depth: int) -> Block:
    """For operations that are to share a block with those of another trip of a loop at `depth`."""

    def lasting(op: Op) -> Op:
        kept = frozenset(each for each in op.region if int(each[0].partition(_DEPTH)[2] or 0) < depth)
        return op if kept == op.region else replace(op, region=kept)

    return block.map_ops(lasting)


def independence(depth: int) -> Region:
    """What an access has in its region if the loop round it at `depth` is `.independent`."""
    return frozenset({(f"{_INDEPENDENT}{_DEPTH}{depth}", "")})


def mark_accesses(routine: Routine, promises: Promises, symbols: Symbols) -> Routine:
    restricts = any(hint.kind != "live" for block in promises for _, hint in block)
    if symbols.program.ordinary and not (restricts or routine.volatile):
        return routine
    tracer = _Tracer(routine, promises, symbols)
    at_entry = {u: Origin(roots=frozenset({u}), copy_of=r) for r in routine.registers for u in r.units}
    at_entry |= dict.fromkeys(
        tracer.stack, Origin(roots=tracer.stack, maybe=frozenset({_FRAME}), surely=frozenset({_FRAME}))
    )
    seeds: dict[int, State] = {index: at_entry for index, block in enumerate(routine.blocks) if block.entry}
    for index, state in propagate(routine.successors, seeds, tracer.run, _join).items():
        tracer.run(index, state)

    def marked(op: Op) -> Op:
        return replace(op, region=tracer.region(op), observed=tracer.is_observed(op))

    routine = routine.map_ops(lambda op: marked(op) if op.memory else op)
    if len(seeds) > 1 or not restricts:
        return routine
    restricted, aligned, sizes = (
        tuple(dict.fromkeys(tracer.at_entry())),
        tuple(tracer.aligned),
        tuple(tracer.aligned.values()),
    )
    return routine.with_blocks(
        replace(
            block, entry=block.entry and replace(block.entry, restricted=restricted, aligned=aligned, alignments=sizes)
        )
        for block in routine.blocks
    )


def _pointers(region: Region) -> Region:
    return frozenset(each for each in region if each[1] != ELSEWHERE)


def _join(a: State, b: State) -> State:
    differing = [unit for unit in a.keys() | b.keys() if a.get(unit) is not b.get(unit)]
    return {**a, **{unit: a.get(unit, _ANYTHING).join(b.get(unit, _ANYTHING)) for unit in differing}}


class _Tracer:
    def __init__(self, routine: Routine, promises: Promises, symbols: Symbols) -> None:
        self.routine, self.promises, self.symbols = routine, promises, symbols
        convention = symbols.program.machine.convention
        self.stack, self.saved = units_of([convention.stack]), units_of(convention.saved)
        loops = sorted(find_loops(routine), key=lambda loop: -len(loop.blocks))
        self.depths = loop_depths(routine)
        self.innermost = {index: loop for loop in loops for index in loop.blocks}
        self.scopes: dict[str, set[Op]] = {}  # of the promises that stand in loops
        self.independent = list(self._independent_loops())
        self.stepping = {loop.header: stepping_units(routine, loop) for loop in loops if symbols.program.serial}
        self.loop_of = {op: loop.header for loop in loops for i in loop.blocks for op in routine.blocks[i].ops}
        self.addresses: dict[Op, Origin] = {}
        self.pointers: dict[str, dict[Item, Origin]] = {}  # of each promise, with what they were before it
        self.aligned: dict[Item, int] = {}  # values at the entry
        self.escapes = False  # an address in the frame is stored or passed on

    def _independent_loops(self) -> Iterator[tuple[set[Op], Region]]:
        for index, promises in enumerate(self.promises):
            for hint in (hint for _, hint in promises if hint.kind == _INDEPENDENT):
                if index not in self.innermost:
                    raise Error(
                        Diagnostic("`.independent` stands in no loop", hint.at, help="put it after the loop's label")
                    )
                yield self._ops_around(index), independence(self.depths[index])

    def _ops_around(self, index: int) -> set[Op]:
        return {op for each in self.innermost[index].blocks for op in self.routine.blocks[each].ops}

    def run(self, index: int, arriving: State) -> State:
        block, state = self.routine.blocks[index], dict(arriving)
        if index in self.stepping:
            for unit, was in arriving.items():
                state[unit] = was._replace(
                    steps=was.steps | {index} if unit in self.stepping[index] else was.steps - {index}
                )
        for number, packet in enumerate((*block.packets, ())):
            hints = (hint for before, hint in self.promises[index] if before == number and hint.kind == "restrict")
            if items := [item for hint in hints for item in hint.items]:
                self._restrict(index, number, items, state)
            for hint in (hint for before, hint in self.promises[index] if before == number and hint.kind == "aligned"):
                for item in (each for each in hint.items if block.entry and not self.routine.predecessors[index]):
                    if item.register.units and (given := state.get(item.register.units[0], _ANYTHING).copy_of):
                        self.aligned[Item(item.name, given)] = hint.numbers[0]
            state |= self._changes(packet, state)
        passed = (block.call.reads if block.call else NOTHING) | (block.exit.units if block.exit else NOTHING)
        self.escapes |= any(_FRAME in state[u].maybe for u in (passed - self.stack - self.saved) & state.keys())
        return state | dict.fromkeys(block.call.clobbers - self.stack if block.call else (), _ANYTHING)

    def _changes(self, packet: Bundle, state: State) -> dict[Unit, Origin]:
        changes: dict[Unit, Origin] = {}
        for op in packet:
            if op.memory:
                self.addresses[op] = reduce(Origin.join, (self._origin(each.address, state) for each in op.memory))
            for effect in op.effects:
                if isinstance(effect, Store):
                    self.escapes |= _FRAME in self._origin(effect.value, state).maybe
                elif isinstance(effect, Write) and isinstance(effect.target, Read):
                    if op.jump and effect.guard == op.jump.guard != TRUE and op.memory:
                        continue  # part of a conditional return, which code that runs on never sees
                    value = self._origin(effect.value, state)
                    for unit in effect.target.register.units:
                        sure = effect.guard == TRUE and unit not in changes
                        changes[unit] = value if sure else value.join(changes.get(unit) or state.get(unit, _ANYTHING))
        forwarded = (unit for op in packet if op.form.settings.store for unit in op.read_units - op.old_units)
        self.escapes |= any(_FRAME in changes.get(unit, _ANYTHING).maybe for unit in forwarded)
        return changes

    def _restrict(self, index: int, number: int, items: list[Item], state: dict[Unit, Origin]) -> None:
        promise = f"{index}.{number}{_DEPTH}{self.depths[index]}"
        if index in self.innermost and promise not in self.scopes:
            self.scopes[promise] = self._ops_around(index)

        def renewed(origin: Origin, part: str) -> Origin:
            may, must = (frozenset(each for each in held if each[0] != promise) for held in origin[:2])
            return origin._replace(may=may | {(promise, part)}, must=must | {(promise, part)})

        before = {item: state.get(item.register.units[0], _ANYTHING) for item in items if item.register.units}
        self.pointers[promise], parents = before, self._parents(before)
        for unit, origin in state.items():  # another restricted pointer, unless these were computed from it
            if _pointers(origin.must) and parents.isdisjoint(origin.may) and promise not in dict(_pointers(origin.may)):
                state[unit] = renewed(origin, ELSEWHERE)
        for item, origin in before.items():
            state |= dict.fromkeys(item.register.units, renewed(origin, item.name))

    @staticmethod
    def _parents(pointers: Mapping[Item, Origin]) -> Region:
        return Region().union(*(_pointers(origin.may) for origin in pointers.values()))

    def region(self, op: Op) -> Region:
        origin = self.addresses[op]
        found = {part for ops, region in self.independent if op in ops for part in region}
        for promise, pointers in self.pointers.items():
            parts = {each for each in origin.may if each[0] == promise}
            if promise in self.scopes and op not in self.scopes[promise]:
                continue
            if len(parts) == 1 and parts <= origin.must:
                found |= parts
            elif not parts and origin.roots.isdisjoint({_UNKNOWN}.union(*(was.roots for was in pointers.values()))):
                found.add((promise, ELSEWHERE))
        return frozenset(found)

    def is_observed(self, op: Op) -> bool:
        origin = self.addresses[op]
        if _VOLATILE in origin.maybe:
            return True
        private = _CONSTANT in origin.surely or (_FRAME in origin.surely and not self.escapes)
        return not (private or origin.must or self.loop_of.get(op) in origin.steps or self.symbols.program.ordinary)

    def at_entry(self) -> Iterator[Item]:
        lasting = (pointers for promise, pointers in self.pointers.items() if promise not in self.scopes)
        return (Item(item.name, was.copy_of) for pointers in lasting for item, was in pointers.items() if was.copy_of)

    def _origin(self, node: Expr, state: State) -> Origin:
        if isinstance(node, Read):
            units = node.register.units
            found = reduce(
                Origin.join, [_ANYTHING if node.new else state.get(u, _ANYTHING) for u in units] or [_NUMBER]
            )
            return found if self.routine.volatile.isdisjoint(units) else found._replace(maybe=found.maybe | {_VOLATILE})
        if isinstance(node, Load):
            return _ANYTHING if node.width >= node.address.width else _NUMBER
        if isinstance(node, Symbolic):
            added = {name for name, times in node.value.symbols if times > 0}
            subtracted = {name for name, times in node.value.symbols if times < 0} - {HERE}
            constant = len(added) == 1 and added <= self.symbols.constants and not subtracted
            roots = frozenset(name for name, _ in node.value.symbols)
            return Origin(roots=roots, surely=frozenset({_CONSTANT} if constant else ()))
        if not isinstance(node, Apply) or not node.args:
            return _NUMBER
        return _computed(node.op, node.width == 1, *[self._origin(child, state) for child in node.args])
