"""Lower a linked image to one flat array of micro-operations.

A packet becomes: its issue, waits for late results, its effects, marks for its own late results, its
jumps, and the closers of the loops that may end on it. Whatever cannot run becomes a stop, so a fault is
reported only by a run that reaches it.
"""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, cached_property, reduce
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from isa.assembly.layout import Image, resolve
from isa.assembly.program import Hint
from isa.forms import Form, Op
from isa.machine import Controller, Machine
from isa.semantics import OPAQUE, Apply, Expr, Read, Trap, Write, apply, const, equal, negate, rewrite
from isa.values import Register, Unit
from sim.expressions import Emitter, MicroOp, Position
from sim.interlocks import Interlocks, Stages, is_timed, read_stages
from sim.linked import Barrier, LinkedPacket, stretches
from sim.microcode import FIELDS, MAX_DELAY, MICRO_OP, NOWHERE, STORES, Code, Indices, Records, Stop
from sim.parallel import Action, ParallelStep, Transfer, in_turn, written
from sim.slots import ONE, ZERO, Slots

INTERCEPTED = 1 << 62  # added to the target of an intercepted jump, so that it lands nowhere
STAGE_BIAS = 1 << 16  # a stage may be negative, and a micro-operation's field may not


@dataclass(frozen=True)
class Executable:
    image: Image
    machine: Machine
    program: Records
    slots: Slots
    packets: Sequence[LinkedPacket]
    sites: Sequence[Op]  # by a micro-operation's `site`
    barriers: dict[int, Barrier]  # by the micro-operation that stops there
    code_base: int
    landings: Indices  # by address from `code_base`: the micro-operation to go to
    native_code: list[object] = field(default_factory=list)  # what keeps the translations of its hot code alive

    @cached_property
    def considered(self) -> NDArray[np.bool_]:
        """By packet: whether it has been found hot."""
        return np.zeros(len(self.packets), np.bool_)

    @cached_property
    def longest_delay(self) -> int:
        return max((packet.slots for packet in self.packets), default=0)

    def landing(self, address: int) -> int | None:
        offset = address - self.code_base
        found = int(self.landings[offset]) if 0 <= offset < len(self.landings) else NOWHERE
        return None if found == NOWHERE else found

    # A logged access names its instance: one load or store of one operation. These tell the rest.

    def operation(self, instance: int) -> Op:
        return self.sites[int(self.program[instance]["site"])]

    @cached_property
    def sizes(self) -> Indices:
        return np.array(self.program["c"], np.uint32)

    @cached_property
    def stores(self) -> NDArray[np.bool_]:
        return np.isin(self.program["code"], STORES)

    def instances_of(self, ops: Container[Op]) -> NDArray[np.bool_]:
        return np.take([op in ops for op in self.sites], self.program["site"])

    @contextmanager
    def redirecting(self, address: int, target: int) -> Iterator[None]:
        """For a while, go to `target` in place of the packet at `address`."""
        place = self.landing(address)
        issue = self.program[place].copy()
        self.program[place] = Code.BRANCH, self.landing(target), ZERO, ZERO, ZERO, 0, 0, 0
        try:
            yield
        finally:
            self.program[place] = issue


def lower(image: Image, scramble_opaque: bool = False, intercept: Callable[[Op], bool] = lambda _: False) -> Executable:
    """`intercept` picks the jumps that return to the caller of the engine instead of being made."""
    return _Lowering(image, scramble_opaque, intercept).finish()


def _listed(image: Image) -> list[Register]:
    hints = [s for program in image.programs for s in program.statements if isinstance(s, Hint)]
    return [item.register for hint in hints for item in hint.items]


@cache
def _is_opaque(form: Form) -> bool:
    return any(isinstance(node, Apply) and node.op.startswith(OPAQUE) for node in form.nodes)


class _Lowering:
    def __init__(self, image: Image, scramble_opaque: bool, intercept: Callable[[Op], bool]) -> None:
        self.image, self.scramble_opaque, self.intercept = image, scramble_opaque, intercept
        self.machine = image.programs[0].machine
        self.slots = Slots(self.machine)
        for register in _listed(image):  # a variable may pass from entry to exit with no operation on it
            for unit, _, width in self.machine.parts(register):
                self.slots.unit(unit, width)
        self.stretches = list(stretches(image))
        self.packets = [packet for packets, _ in self.stretches for packet in packets]
        self.positions = [
            self._position(packets, index) for packets, _ in self.stretches for index in range(len(packets))
        ]
        self.loop_ends = self._loop_ends()
        self.interlocks = Interlocks(self.machine, self.packets, [c.closer for c, _ in self.loop_ends])
        self.defers = any(packet.slots for packet in self.packets)
        self.code: list[MicroOp] = []
        self.sites: list[Op] = [self.machine.packing.nop]
        self.direct_jumps: list[MicroOp] = []

    def finish(self) -> Executable:
        landings: dict[int, int] = {}
        barriers = {}
        numbers = iter(range(len(self.packets)))
        for packets, barrier in self.stretches:
            for packet in packets:
                landings[packet.address] = len(self.code)
                self._packet(next(numbers))
            barriers[len(self.code)] = barrier
            if barrier.why == Stop.UNMODELLED or barrier.address not in landings:
                landings[barrier.address] = len(self.code)
            self._emit(Code.STOP, a=barrier.why, g=ONE)
        base, table = self._landing_table(landings)
        for jump in self.direct_jumps:
            offset = self.slots.initial[jump[1]] - base
            if 0 <= offset < len(table) and table[offset] != NOWHERE:
                jump[:2] = Code.BRANCH, int(table[offset])
        flat = np.fromiter(chain.from_iterable(self.code), np.uint32, len(self.code) * len(FIELDS))
        program = flat.view(MICRO_OP)
        return Executable(
            self.image, self.machine, program, self.slots, self.packets, self.sites, barriers, base, table
        )

    def _landing_table(self, landings: dict[int, int]) -> tuple[int, Indices]:
        """A label or a return address that stands before an alignment leads to what follows it."""
        base = min(landings, default=0)
        table = np.full(max(landings, default=0) - base + 1, NOWHERE, np.uint32)
        for packets, barrier in self.stretches:
            starts = [*(packet.address for packet in packets), barrier.address]
            for packet, following in zip(packets, starts[1:], strict=True):
                table[packet.end - base : following - base] = landings[following]
        table[[address - base for address in landings]] = list(landings.values())
        return base, table

    def _position(self, packets: Sequence[LinkedPacket], index: int) -> Position:
        packet = packets[index]
        last = packets[min(index + packet.slots, len(packets) - 1)]
        symbols = self.image.symbols[packet.program]
        return Position(packet.address, last.end, lambda v: resolve(v, symbols, packet.address))

    def _loop_ends(self) -> list[tuple[Controller, set[int] | None]]:
        """The controllers whose `end` the program writes, with the addresses written if those are known."""
        found = []
        for controller in self.machine.controllers:
            if controller.end is None:
                continue
            ends = {
                _linked_value(effect, position) if written(effect) == controller.end else None
                for packet, position in zip(self.packets, self.positions, strict=True)
                for op in packet.ops
                if not op.written_units.isdisjoint(controller.end.units)
                for effect in op.effects
                if isinstance(effect, Write) and set(written(effect).units) & set(controller.end.units)
            }
            if ends:
                found.append((controller, None if None in ends else {end for end in ends if end is not None}))
        return found

    def _emit(
        self,
        code: Code,
        d: int = 0,
        a: int = 0,
        b: int = 0,
        c: int = 0,
        e: int = 0,
        g: int = 0,
        site: int = 0,
    ) -> MicroOp:
        self.code.append([code, d, a, b, c, e, g, site])
        return self.code[-1]

    def _site(self, op: Op) -> int:
        self.sites.append(op)
        return len(self.sites) - 1

    def _packet(self, number: int) -> None:
        packet = self.packets[number]
        sites = {op: self._site(op) for op in packet.ops}
        self._emit(Code.PACKET, a=number)
        self._hold_to(packet.promises, number, 0)
        if not packet.serial and self.machine.packing.fault(packet.ops):
            self._emit(Code.STOP, a=Stop.ILLEGAL, g=ONE)
            return
        for op in packet.ops:
            if not self.scramble_opaque and _is_opaque(op.form):
                self._emit(Code.STOP, a=Stop.OPAQUE, g=ONE, site=sites[op])
        self._wait(self.interlocks.waits(number), sites)
        transfers = self._step(number, sites)
        for unit, stage in self.interlocks.marks(number).items():
            site = next(site for op, site in sites.items() if unit in op.written_units)
            self._emit(
                Code.MARK,
                self._ready(unit),
                b=STAGE_BIAS + stage,
                c=self.machine.timing.stages_per_cycle,
                site=site,
            )
        self._transfer(transfers, packet.slots)
        if self.defers:
            self._emit(Code.ARRIVE)
        self._close_loops(number)
        self._hold_to(packet.parting, number, len(packet.promises))

    def _hold_to(self, promises: Sequence[Hint], number: int, first: int) -> None:
        for which, promise in enumerate(promises, first):
            for member, (_, register, _) in enumerate(promise.items):
                emitter = Emitter(self.machine, self.slots, self.positions[number], self.slots.unit)
                rest = apply("and", (Read(register), const(promise.numbers[0] - 1, register.width)), register.width)
                broken = emitter.value(negate(equal(rest, const(0, register.width))))
                self.code += emitter.code
                self._emit(Code.STOP, a=Stop.UNALIGNED, b=which, c=member, g=broken)

    def _step(self, number: int, sites: dict[Op, int]) -> list[Transfer]:
        def actions(ops: Iterable[Op]) -> list[Action]:
            return [Action(effect, op.form, sites[op]) for op in ops for effect in op.effects]

        closers = sorted((op for op in sites if op.form.settings.closer), key=self._turn)
        everything = actions(op for op in sites if not op.form.settings.closer)
        everything += in_turn([actions([closer]) for closer in closers])
        step = ParallelStep(self.machine, self.slots, self.positions[number], everything)
        code, transfers = step.lower(forwards=any(op.form.settings.forwards for op in sites))
        self.code += code
        return transfers

    def _turn(self, closer: Op) -> int:
        return next(n for n, c in enumerate(self.machine.controllers) if c.start.units[0] in closer.read_units)

    def _close_loops(self, number: int) -> None:
        """These closers see what the packet wrote, and their reads count only where their loop ends."""
        packet = self.packets[number]
        closers = {
            controller.closer: self._site(controller.closer)
            for controller, ends in self.loop_ends
            if ends is None or packet.address in ends
        }
        if not closers:
            return
        for closer, site in closers.items() if is_timed(self.machine, packet) else ():
            acts = reduce(lambda a, b: apply("or", (a, b), 1), [effect.guard for effect in closer.effects])
            emitter = Emitter(self.machine, self.slots, self.positions[number], self.slots.unit)
            guard = emitter.value(acts)
            self.code += emitter.code
            self._wait(self.interlocks.timed_reads(read_stages([closer])), {closer: site}, guard)
        self._transfer(self._step(number, closers), 0)

    def _ready(self, unit: Unit) -> int:
        return self.slots.scratch(("ready", unit), 2)

    def _wait(self, reads: Stages, sites: dict[Op, int], guard: int = ONE) -> None:
        timing = self.machine.timing
        for unit, stage in reads.items():
            site = next(site for op, site in sites.items() if read_stages([op]).get(unit) == stage)
            slots = self.slots.unit(unit, _width_in(sites, unit)), self._ready(unit)
            moment = STAGE_BIAS + stage, timing.stages_per_cycle
            self._emit(Code.WAIT, *slots, *moment, timing.exposed, guard, site)

    def _transfer(self, transfers: Sequence[Transfer], delay: int) -> None:
        assert delay <= MAX_DELAY
        for (effect, form, site), test, target, direct in transfers:
            if isinstance(effect, Trap):
                self._emit(Code.STOP, a=Stop.TRAP, g=test.slot, site=site)
                continue
            if self.intercept(self.sites[site]):
                tagged, tag = self.slots.scratch("intercepted"), self.slots.constant(INTERCEPTED)
                self._emit(Code.OR, tagged, target, tag)
                target, direct = tagged, False
            if delay and not form.settings.closer:
                self._emit(Code.DEFER, target, *test, e=delay, site=site)
                continue
            jump = self._emit(Code.JUMP, target, *test, site=site)
            if direct:
                self.direct_jumps.append(jump)


def _width_in(ops: Iterable[Op], unit: Unit) -> int:
    registers = (access.register for op in ops for access in op.reads)
    return next(each.width // len(each.units) for each in registers if unit in each.units)


def _linked_value(write: Write, position: Position) -> int | None:
    def settle(leaf: Expr) -> Expr:
        value = position.constant(leaf)
        return leaf if value is None else const(value, leaf.width)

    (settled,) = rewrite([write], settle)
    assert isinstance(settled, Write)
    return position.constant(settled.value)
