"""Run one program on one trial's inputs, and record all that the world outside it could see.

A call out of the file is an event: its arguments and the memory are recorded, and it answers with made-up
results, junk in the registers that it may clobber, and new contents for all memory but the stack. A call
of a global routine in the file is run, and clobbers as much when it returns. Neither clobbers a register
that the source goes on to read.
"""

from dataclasses import dataclass, field
from functools import cache
from typing import NamedTuple

import numpy as np

from isa.assembly.program import Hint
from isa.diagnostics import Diagnostic, Span
from isa.forms import Form, Op
from isa.machine import Helper, Machine, units_of
from isa.values import Register, Unit
from ppca.check.simulation.detours import Site
from ppca.check.simulation.subject import Subject
from sim.faults import explain
from sim.lowering import INTERCEPTED
from sim.memory import Line
from sim.microcode import Indices, Stop, Words

MAX_EVENTS = 24  # a run is compared up to here, and cut short
MAX_CALLS = 300
USUAL_FRAMES = 1 << 16  # bytes; an access further down the stack may be by a made-up pointer, and hide the frame's end
TRAP, THROW = -1, -2  # as the targets of events


@cache
def noise(seed: int) -> Words:
    return np.frombuffer(np.random.PCG64(seed).random_raw(1021).tobytes(), np.uint64)


class World(NamedTuple):
    """How all that lies outside the file behaves during one run."""

    interrupts: bool = False  # one comes before every packet, and uses the stack below the stack pointer
    answers_widely: bool = False  # a scratch register that is read after a call is a result, not a value kept
    throws: int = 0  # a bit for each call with a landing pad, in the order that they are made
    faults: int = 0  # unless zero, it picks a marked access that goes to its handler instead


@dataclass(frozen=True)
class Trial:
    """The inputs of one run, apart from what is undefined."""

    arguments: tuple[int, ...]
    seed: int  # of the other registers, and of what is drawn from the pool
    pool: Words  # for memory and the results of calls
    patches: Words  # see `SparseMemory`
    keeps_data: bool  # writable sections begin as they were assembled
    world: World = field(default_factory=World)


class Junk(NamedTuple):
    """What undefined registers and the unwritten stack hold."""

    words: Words
    stack_noise: int = 0
    lower: int = 0  # by so many bytes than usual is the stack pointer


class Start(NamedTuple):
    position: int  # from the end of the statements, which `displace` leaves as they are
    inputs: tuple[Register, ...]  # for `Trial.arguments`
    undefined: frozenset[Unit]
    unchanged: frozenset[Unit] = frozenset()  # scratch registers that are compared at the exit


class Event(NamedTuple):
    target: int
    values: dict[str, int]  # by unit
    at: Span | None
    trap: Form | None = None


@dataclass
class Observation:
    events: list[Event] = field(default_factory=list)
    memories: list[dict[int, Line]] = field(default_factory=list)  # between the calls that renew memory
    renewals: list[int] = field(default_factory=list)  # how many accesses came before each of those calls
    frames: list[int] = field(default_factory=list)  # marks of how much stack was in use
    nesting: dict[int, list[int]] = field(default_factory=dict)  # from a step on, the stack pointer at each open call
    fault: Diagnostic | None = None
    endless: bool = False
    unknown: bool = False  # the fault is that it came to code which is not understood
    cut: bool = False  # at its last event, so there is no exit to compare
    off_the_end: bool = False  # of the code, which is how a fragment with no return leaves
    exit: Hint | None = None
    destination: int | None = None  # of a jump out of the file that is no return
    registers: Words = field(default_factory=lambda: np.zeros(0, np.uint64))
    path: Indices = field(default_factory=lambda: np.zeros(0, np.uint32))
    accesses: Words = field(default_factory=lambda: np.zeros((0, 3), np.uint64))
    stored: Words = field(default_factory=lambda: np.zeros(0, np.uint64))  # by each of `accesses`
    calls: int = 0


class _Frame(NamedTuple):
    return_to: int
    registers: Words
    spared: frozenset[Unit] | None  # by the junk that its return leaves; None if it leaves none


def observe(
    subject: Subject, start: Start, trial: Trial, junk: Junk, max_cycles: int, like: Observation | None = None
) -> Observation:
    """With `like`, the run is cut short only where that one was."""
    return _Observer(subject, start, trial, junk, like).run(max_cycles)


@cache
def _kept_by_callee(machine: Machine) -> frozenset[Unit]:
    return units_of([*machine.convention.saved, machine.convention.stack, machine.convention.link])


class _Observer:
    def __init__(self, subject: Subject, start: Start, trial: Trial, junk: Junk, like: Observation | None) -> None:
        self.subject, self.start, self.trial, self.junk, self.like = subject, start, trial, junk, like
        self.processor, self.machine = subject.processor, subject.machine
        self.convention = subject.machine.convention
        self.seen = Observation()
        self.frames: list[_Frame] = []
        self.seed, self.throws = trial.seed, trial.world.throws

    def run(self, max_cycles: int) -> Observation:
        processor, seen = self.processor, self.seen
        self._enter(self.start)
        with self.subject.faulting(self.trial.world.faults):
            while self._serve(processor.resume(max_cycles)):
                pass
        if not seen.cut and not seen.fault:
            self._record_memory()
        seen.registers = processor.values.copy()
        seen.path = processor.path[: processor.packets].copy()
        log = self.subject.memory.accesses[: processor.status["accesses"]].copy()
        seen.accesses, seen.stored = log[:, :3], log[:, 3]
        return seen

    def _enter(self, start: Start) -> None:
        subject, processor, trial = self.subject, self.processor, self.trial
        memory, status, stack = subject.memory, processor.status, subject.map.stack
        processor.reset()
        memory.clear()
        memory.pool, memory.patches = trial.pool, np.concatenate((trial.patches, subject.table_patches))
        memory.limits = subject.limits_with_data if trial.keeps_data else subject.limits_without_data
        status["seed"], status["stack_noise"] = self.seed, self.junk.stack_noise
        status["stack_start"], status["stack_size"] = stack.start, stack.stop - stack.start
        self._fill(subject.units, noise(0))
        self._fill(start.undefined, self.junk.words)
        processor.values[subject.slots(self.convention.control)[1]] = 0
        if self.convention.stack:
            processor.write(self.convention.stack, stack.stop - self.junk.lower)
            if trial.world.interrupts:
                status["stack_pointer"] = subject.executable.slots.units[self.convention.stack.units[0]]
                status["stack_written"] = stack.stop
        for register, value in zip(start.inputs, trial.arguments, strict=True):
            processor.write(register, value)
        self._push(0, spared=None)
        processor.go_to(subject.image.addresses[0][start.position])

    def _fill(self, units: frozenset[Unit], words: Words) -> None:
        slots, masks = self.subject.cells(units)
        offset = self.trial.seed % len(words) + 67 * len(self.seen.events)
        self.processor.values[slots] = words.take(slots + offset, mode="wrap") & masks

    def _push(self, return_to: int, spared: frozenset[Unit] | None) -> None:
        """The routine is given a return address outside the code, so that its return is noticed."""
        if self.convention.link:
            self.processor.write(self.convention.link, self.subject.map.return_address(len(self.frames)))
        self.frames.append(_Frame(return_to, self.processor.values.copy(), spared))
        self._note_nesting()

    def _note_nesting(self) -> None:
        if self.subject.follow_local_calls:
            self.seen.nesting[self.processor.packets] = [self._stack_pointer(frame.registers) for frame in self.frames]

    def _stack_pointer(self, snapshot: Words | None = None) -> int:
        return self.processor.read(self.convention.stack, snapshot) if self.convention.stack else 0

    def _link(self) -> int:
        return self.processor.read(self.convention.link) if self.convention.link else 0

    # Each of the following returns whether the run goes on.

    def _serve(self, stop: Stop) -> bool:
        processor = self.processor
        if stop == Stop.LEFT:
            self.seen.calls += 1
            # Shrunk code may make nested calls wherever its source has a packet.
            if self.seen.calls > (4 * (MAX_CALLS + len(self.like.path)) if self.like else MAX_CALLS):
                return self._fail(Stop.PAUSED)
            target = int(processor.status["detail"])
            return self._call(target - INTERCEPTED) if target >= INTERCEPTED else self._jump(target)
        if stop == Stop.TRAP:
            return self._trap()
        if stop == Stop.EXIT:
            hint = processor.executable.barriers[int(processor.status["next"])].statement
            self.seen.exit = hint if isinstance(hint, Hint) else None
            return False
        barrier = processor.executable.barriers.get(int(processor.status["next"]))
        if stop == Stop.NO_CODE and barrier and (word := self.subject.raw_words.get(barrier.address)):
            self.seen.fault, self.seen.unknown = Diagnostic("the run reached a raw word", word.at), True
            return False
        self.seen.off_the_end = stop == Stop.NO_CODE and len(self.frames) == 1
        return False if self.seen.off_the_end else self._fail(stop)

    def _fail(self, stop: Stop) -> bool:
        self.seen.endless, self.seen.unknown = stop in (Stop.PAUSED, Stop.EXHAUSTED), stop == Stop.UNMODELLED
        self.seen.fault = explain(self.processor, Stop.PAUSED if self.seen.endless else stop)
        return False

    def _call(self, target: int) -> bool:
        return_to, site = self._link(), self._site()
        if site.pad:
            self.throws, throws = divmod(self.throws, 2)
            if throws:
                return self._throw(site.pad)
        if self.processor.go_to(target):
            if self.convention.link:
                spared = site.kept | (site.unchanged & self.start.unchanged)
                self._push(return_to, spared if target in self.subject.exported_addresses and not site.exact else None)
            return True
        if helper := self.subject.helpers.get(target):
            return self._help(target, helper) and self._return(return_to)
        never_returns = return_to in self.subject.dead_ends
        arguments = self.subject.arguments.get(target, self.convention.arguments)
        return self._call_out(target, arguments, never_returns) and self._return(return_to)

    def _site(self) -> Site:
        return self.subject.detours.sites.get(self.processor.packet.ops, Site())

    def _throw(self, pad: str) -> bool:
        """The unwinder restores the frame and the callee-saved registers, and passes the exception as a result."""
        if not self._record_event(THROW, (), last=False):
            return False
        self._renew_memory()
        self._fill(self.machine.caller_saved, self.junk.words)
        self._answer(self.convention.results)
        return self.processor.go_to(self.subject.symbols[pad]) or self._fail(Stop.LEFT)

    def _jump(self, target: int) -> bool:
        packet, subject = self.processor.packet, self.subject
        if target == subject.map.return_address(len(self.frames) - 1):
            return self._return(target, packet.exit)
        if helper := subject.helpers.get(target):
            return self._help(target, helper) and self._return(self._link(), packet.exit)
        if packet.exit:
            self.seen.exit, self.seen.destination = packet.exit, target
            return False
        through_pointer = subject.may_be_function(target) and self._frame_is_popped()
        if through_pointer or target in subject.image.undefined.values():
            return_to = self._link()
            return self._call_out(target, self.convention.arguments) and self._return(return_to)
        return self._fail(Stop.LEFT)

    def _frame_is_popped(self) -> bool:
        """Whether a jump through a pointer can be a tail call."""
        read, before = self.processor.read, self.frames[-1].registers
        return all(r and read(r) == read(r, before) for r in (self.convention.stack, self.convention.link))

    def _return(self, address: int, exit: Hint | None = None) -> bool:
        while address == self.subject.map.return_address(len(self.frames) - 1):
            if len(self.frames) == 1:
                self.seen.exit = exit
                return False
            frame = self.frames.pop()
            self._note_nesting()
            if frame.spared is not None:
                results = [item.register for item in exit.items] if exit else self.convention.results
                self._fill(self.machine.caller_saved - units_of(results) - frame.spared, self.junk.words)
            address = frame.return_to
        return self.processor.go_to(address) or self._fail(Stop.LEFT)

    def _trap(self) -> bool:
        system = self.convention.system
        exits = system is not None and system.calls.get(self.processor.read(system.number)) == "exit"
        trap = self.processor.executable.operation(int(self.processor.status["next"]))
        if not self._record_event(
            TRAP, (*self.convention.arguments, *([system.number] if system else ())), exits, trap
        ):
            return False
        self._renew_memory()
        self._answer(self.convention.results[:1])
        self.processor.pass_trap()
        return True

    def _call_out(self, target: int, arguments: tuple[Register, ...], never_returns: bool = False) -> bool:
        if not self._record_event(target, (*arguments, *self.convention.control), never_returns):
            return False
        self._renew_memory()
        kept = self._site().kept
        self._fill(self.machine.caller_saved - kept, self.junk.words)
        if kept and self.trial.world.answers_widely:
            self._fill(kept, self.trial.pool)
        self._answer(self.convention.results)
        return True

    def _help(self, target: int, helper: Helper) -> bool:
        """One that writes the stack pointer pops the frame, and restores what it writes of the caller's."""
        kept, written = _kept_by_callee(self.machine), units_of(helper.writes)
        reads = tuple(register for register in helper.reads if kept.isdisjoint(register.units))
        results = tuple(r for r in self.convention.results if written.issuperset(r.units))
        if results and not self._record_event(target, reads, last=False):
            return False
        self._fill(written - kept, self.junk.words)
        self._answer(results)
        if self.convention.stack and written.issuperset(self.convention.stack.units):
            slots, _ = self.subject.cells(written & kept)
            self.processor.values[slots] = self.frames[-1].registers[slots]
        return True

    def _record_event(self, target: int, reads: tuple[Register, ...], last: bool, trap: Op | None = None) -> bool:
        seen, like, processor = self.seen, self.like, self.processor
        units, slots = self.subject.slots(reads)
        values = dict(zip(units, processor.values[slots].tolist(), strict=True))
        for number, arg in enumerate(trap.args if trap else (), 1):
            values[f"operand {number}"] = processor.read(arg) if isinstance(arg, Register) else arg.constant
        seen.events.append(Event(target, values, processor.packet.at, trap.form if trap else None))
        seen.frames.append(self._stack_pointer())
        if like:
            seen.cut = len(seen.events) >= len(like.events) + (not like.cut)
        else:
            seen.cut = last or (len(seen.events) >= MAX_EVENTS and target not in self.subject.helpers)
        if seen.cut:
            self._record_memory()
        return not seen.cut

    def _answer(self, results: tuple[Register, ...]) -> None:
        pool = self.trial.pool
        for number, register in enumerate(results):
            index = self.trial.seed + 7 * len(self.seen.events) + number
            self.processor.write(register, pool.item(index % len(pool)))

    def _renew_memory(self) -> None:
        self._record_memory()
        self.seen.renewals.append(int(self.processor.status["accesses"]))
        self.seed += 1
        self.processor.status["seed"] = self.seed

    def _record_memory(self) -> None:
        subject, stack = self.subject, self.subject.map.stack
        lines = subject.memory.lines(int(self.processor.status["lines"]), self.seed)
        own = [
            address + (line.touched & -line.touched).bit_length() for address, line in lines.items() if address in stack
        ]
        near = [address for address in own if address > stack.stop - USUAL_FRAMES]
        self.seen.frames += (min(own, default=0), min(near, default=0))
        self.seen.memories.append(
            {a: line for a, line in lines.items() if a not in stack and not subject.is_constant(a)}
        )
