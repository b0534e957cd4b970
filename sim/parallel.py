"""Lower the effects of one packet, which all read the state from before it, to a sequence.

Loads come first, then stores, then the other values, and last a move for each unit that is written.
Most of those moves then vanish: a value is computed straight into its unit when nothing after it reads
the old one. The jumps are handed back with their conditions and targets in slots that survive the moves.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import combinations
from typing import NamedTuple

from isa.forms import Form
from isa.machine import Machine
from isa.semantics import SCALAR, TRUE, Effect, Expr, Jump, Load, Read, Store, Trap, Write, both, inputs, negate, walk
from isa.values import Register, Unit
from sim.expressions import Emitter, MicroOp, Position, Test
from sim.microcode import LOADS, STORES, Code
from sim.slots import ONE, ZERO, Slots

CONTENTION = "contention"  # the scratch slot that counts those stalls

# The fields of a micro-operation, by index, that name slots which it reads.
READS: dict[int, tuple[int, ...]] = dict.fromkeys(Code, (2, 3, 4, 5, 6)) | {
    Code.FIELD: (2,),
    Code.ROTATE: (2, 3),
    Code.LEADING_ZEROS: (2,),
    Code.COUNT_ONES: (2,),
    Code.REVERSE: (2,),
    Code.LOAD: (2, 3, 6),
    Code.STORE: (1, 2, 3, 6),
    Code.COPY: (2, 6),
    Code.NATIVE: (),
    **dict.fromkeys((Code.LOAD_VECTOR, Code.STORE_VECTOR, Code.UPDATE_VECTOR), (2, 3, 6)),
}


class Action(NamedTuple):
    """An effect, and the operation that has it."""

    effect: Effect
    form: Form
    site: int


class Transfer(NamedTuple):
    action: Action
    test: Test
    target: int  # a slot
    direct: bool = False  # that slot is a constant


class _Writer(NamedTuple):
    action: Action
    value: Expr
    low: int
    width: int


def written(write: Write) -> Register:
    assert isinstance(write.target, Read), "the effect is not bound to its operands"
    return write.target.register


def in_turn(closers: Sequence[Sequence[Action]]) -> Iterator[Action]:
    """The effects of loop closers, guarded so that those after one that jumps do nothing."""
    idle: Expr = TRUE
    for closer in closers:
        for action in closer:
            effect = action.effect
            if idle is not TRUE and isinstance(effect, Write):
                effect = Write(effect.target, effect.value, both(idle, effect.guard))
            yield action._replace(effect=effect)
        for action in closer:
            if isinstance(action.effect, Jump):
                idle = both(idle, negate(action.effect.guard))


class ParallelStep:
    def __init__(self, machine: Machine, slots: Slots, position: Position, actions: Sequence[Action]) -> None:
        self.machine, self.slots, self.actions = machine, slots, actions
        self.emitter = Emitter(machine, slots, position, self._newest)
        self._writers: dict[Unit, list[_Writer]] = {}
        self._results: dict[Unit, int] = {}
        self._vectors: set[Unit] = set()
        for action in sorted(actions, key=lambda action: action.form.settings.priority):
            if isinstance(action.effect, Write):
                for unit, low, width in machine.parts(written(action.effect)):
                    self._writers.setdefault(unit, []).append(_Writer(action, action.effect.value, low, width))
                    self._vectors.update([unit] * (width > SCALAR))

    def lower(self, forwards: bool) -> tuple[list[MicroOp], list[Transfer]]:
        """With `forwards`, an operation's loads see the stores of the operations before it."""
        self._access_memory(forwards)
        transfers = [self._transfer(a) for a in self.actions if isinstance(a.effect, Jump | Trap)]
        moves = {self.slots.unit(unit): self._newest(unit) for unit in self._writers if unit not in self._vectors}
        self._commit_vectors()
        kept = [slot for transfer in transfers for slot in (transfer.test.slot, transfer.target)]
        # What outlives the moves, or feeds one, must not be a unit that an earlier move overwrites.
        saved = {s: self.emitter.compute(Code.MOVE, s) for s in (*kept, *moves.values()) if s in moves}
        renamed = self._commit({unit: saved.get(source, source) for unit, source in moves.items()})

        def final(slot: int) -> int:
            slot = saved.get(slot, slot)
            return renamed.get(slot, slot)

        transfers = [
            Transfer(action, test._replace(slot=final(test.slot)), final(target), direct)
            for action, test, target, direct in transfers
        ]
        del self.emitter.newest  # it leads back here, and a cycle for each packet would keep the collector busy
        return self.emitter.code, transfers

    @contextmanager
    def _within(self, action: Action, guard: int = ONE) -> Iterator[None]:
        """Emit on behalf of `action`, with loads that are made only if the slot `guard` is set."""
        before = self.emitter.site, self.emitter.guard
        self.emitter.site, self.emitter.guard = action.site, guard
        yield
        self.emitter.site, self.emitter.guard = before

    def _access_guard(self, action: Action) -> int:
        if not (action.form.settings.load or isinstance(action.effect, Store)):
            return ONE
        with self._within(action):
            return self.emitter.value(action.effect.guard)

    def _newest(self, unit: Unit) -> int:
        if unit in self._results:
            return self._results[unit]
        if unit in self._vectors:
            return self._newest_vector(unit)
        result = self._results[unit] = self.slots.unit(unit)  # what a circular `new` read gets
        conjoin = False
        for writer in self._writers.get(unit, ()):
            guard = writer.action.effect.guard
            with self._within(writer.action, self._access_guard(writer.action)):
                value = self.emitter.field(writer.value, writer.low, writer.width)
            with self._within(writer.action):
                if conjoin and guard == TRUE:
                    value = self.emitter.compute(Code.AND, result, value)
                result = self.emitter.choose(guard, value, result)
            conjoin = conjoin or (guard == TRUE and unit in self.machine.conjoined)
        self._results[unit] = result
        return result

    def _newest_vector(self, unit: Unit) -> int:
        """What the packet's readers see: a transient value rather than one that is kept."""
        emitter, writers = self.emitter, self._writers[unit]
        result = self._results[unit] = self.slots.unit(unit, writers[0].width)
        for writer in sorted(writers, key=lambda writer: writer.action.form.settings.transient):
            value, guard = self._vector_write(writer)
            if guard != ONE:
                value = emitter.copy(value, writer.width, emitter.copy(result, writer.width), guard)
            result = value
        self._results[unit] = result
        return result

    def _vector_write(self, writer: _Writer) -> tuple[int, int]:
        """The slots of its value and of its guard."""
        with self._within(writer.action):
            guard = self.emitter.value(writer.action.effect.guard)
        with self._within(writer.action, self._access_guard(writer.action)):
            return self.emitter.value(writer.value) + writer.low // SCALAR, guard

    def _commit_vectors(self) -> None:
        """All are computed before any is written. A plain copy still lies in its source, which may be written too."""
        writers = ((unit, writer) for unit, each in self._writers.items() if unit in self._vectors for writer in each)
        writes = [
            (self.slots.unit(unit, writer.width), writer.width, *self._vector_write(writer))
            for unit, writer in writers
            if not writer.action.form.settings.transient
        ]
        targets = {target for target, *_ in writes}
        sources = [self.emitter.copy(value, width) if value in targets else value for _, width, value, _ in writes]
        for (target, width, _, guard), source in zip(writes, sources, strict=True):
            self.emitter.copy(source, width, target, guard)

    def _access_memory(self, forwards: bool) -> None:
        emitter = self.emitter
        waiting: list[MicroOp] = []
        for action in self.actions:
            effect = action.effect
            if not (action.form.settings.load or isinstance(effect, Store)):
                continue
            if forwards and waiting and waiting[-1][-1] != action.site:
                emitter.code += waiting
                waiting = []
            if isinstance(effect, Store):
                waiting.append(self._store(action, effect))
            elif any(isinstance(node, Load) for node in walk(*inputs(effect))):
                self._evaluate(action)
        emitter.code += waiting
        self._count_contention()

    def _store(self, action: Action, store: Store) -> MicroOp:
        guard = self._access_guard(action)
        with self._within(action, guard):
            if store.value.width > SCALAR:
                code = Code.UPDATE_VECTOR if action.form.settings.load else Code.STORE_VECTOR
                return self.emitter.vector_access(
                    code, self.emitter.value(store.value), store.address, store.value.width
                )
            value, (base, offset) = self.emitter.value(store.value), self.emitter.address(store.address)
        return [Code.STORE, value, base, offset, store.value.width // 8, 0, guard, action.site]

    def _evaluate(self, action: Action) -> None:
        """Make the loads of an effect now. Asked again, the emitter remembers their values."""
        if isinstance(action.effect, Write):
            for unit in written(action.effect).units:
                self._newest(unit)
        else:
            self._transfer(action)

    def _count_contention(self) -> None:
        """One stall for each two operations that access the same RAM."""
        ram_bytes = self.machine.properties.get("ram_bytes")
        if not ram_bytes:
            return
        emitter, counter = self.emitter, self.slots.scratch(CONTENTION)
        accesses = {op[7]: op for op in emitter.code if op[0] in (*LOADS, *STORES)}
        ram = self.slots.constant((1 << self.machine.word) - ram_bytes)
        for pair in combinations(accesses.values(), 2):
            first, second = (emitter.compute(Code.ADD, op[2], op[3], e=ram) for op in pair)
            made = emitter.compute(Code.AND, pair[0][6], pair[1][6])
            clash = emitter.compute(Code.EQUAL, first, second, made, ZERO)
            emitter.emit(Code.ADD, counter, counter, clash, e=emitter.mask(64))

    def _transfer(self, action: Action) -> Transfer:
        effect, emitter = action.effect, self.emitter
        with self._within(action):
            if not isinstance(effect, Jump):
                return Transfer(action, Test(emitter.value(effect.guard), ONE, ONE), ZERO)
            test = emitter.test(effect.guard)
        with self._within(action, self._access_guard(action)):
            direct = emitter.position.constant(effect.target) is not None
            return Transfer(action, test, emitter.value(effect.target), direct)

    def _commit(self, moves: dict[int, int]) -> dict[int, int]:
        """Write the units. Returns the temporaries that a unit has replaced."""
        code = self.emitter.code
        last_read = {op[field]: index for index, op in enumerate(code) for field in READS[op[0]]}
        computed = {op[1]: index for index, op in enumerate(code) if op[0] < Code.STORE}
        renamed: dict[int, int] = {}
        for unit, source in moves.items():
            if source in computed and source not in renamed and last_read.get(unit, -1) <= computed[source]:
                renamed[source] = unit
            else:
                self.emitter.emit(Code.MOVE, unit, source)
        for op in code:
            for field in (1, *READS[op[0]]) if renamed else ():
                op[field] = renamed.get(op[field], op[field])
        return renamed
