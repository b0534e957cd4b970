"""Run a counter-example of the proof in the simulator, from the entry to where the two programs should differ.

The sample gives the registers and the bytes that were read, and stands in for each callee that the proof
did not follow. Constant data is as it was assembled, whatever the sample says.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from isa.assembly.layout import Image
from isa.assembly.placement import size_of
from isa.values import Register
from ppca.check.flow import flow_of
from ppca.check.listing import Listing
from ppca.check.proof.obligations import Obligation
from ppca.check.proof.side import Side
from ppca.check.proof.state import EPOCH, Call, Location, State
from ppca.check.saves import saves_of
from ppca.check.simulation.addresses import AddressMap, link_alike
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term
from sim.lowering import INTERCEPTED, Executable, lower
from sim.memory import FlatMemory, Line, SparseMemory, patch
from sim.microcode import LINE_BYTES, Stop
from sim.processor import Processor

LONGEST_RUN = 50_000  # cycles
LINES = 1 << 12
NEAR_STACK = 1 << 12  # the stack takes this fraction of all addresses, on either side of the entry's pointer


@lru_cache(maxsize=1)
def _executables(source: Listing, output: Listing) -> list[Executable]:
    images = link_alike(source.program, output.program)
    return [lower(image, scramble_opaque=True, intercept=lambda op: not op.form.settings.closer) for image in images]


class Replay:
    def __init__(self, sides: tuple[Side, Side]) -> None:
        self.sides = sides
        self.executables = _executables(sides[0].listing, sides[1].listing)
        self.stack = AddressMap(sides[0].machine.word).stack.stop

    def addresses(self) -> Iterator[tuple[Term, int]]:
        """What a sample must give the stack pointer and the symbols, so as to be run."""
        source, output = (executable.image.symbols[0] for executable in self.executables)
        memory = self.sides[0].memory
        yield memory.provenance.stack, self.stack
        for term in [term for term in memory.pool.terms.values() if term.is_variable("symbol")]:
            if (address := source.get(term.data.name, output.get(term.data.name))) is not None:
                yield term, address

    def confirms(
        self, obligation: Obligation, sample: Sample, facts: Facts, starts: Sequence[State], ends: Sequence[State]
    ) -> bool:
        for term in filter(None, (obligation.source, obligation.output, obligation.when, *facts.conditions)):
            sample[term]
        for access in (access for end in ends for access in end.accesses):
            if sample[access.guard]:
                sample[access.address]
        runs = [_Run(*each, sample, self.stack) for each in zip(self.sides, self.executables, strict=True)]
        arrived = [run.follow(start, end) for run, start, end in zip(runs, starts, ends, strict=True)]
        ours, theirs = runs
        if ours.side.shift and ours.overruns_its_frame():
            return False  # what it met there is not what the output has, which keeps slots of its own above the frame
        if not all(arrived):
            return arrived[0] and theirs.faulted
        match obligation.seen:
            case (Register() as own, Register() as twin):
                return ours.processor.read(own) != theirs.processor.read(twin)
            case "memory" if obligation.address:
                span = range(start := sample[obligation.address], start + obligation.output.width // 8)
                return ours.changes(span) != theirs.changes(span)
            case "accesses" if obligation.address:  # the others may differ in any right output
                address = sample[obligation.address]
                return ours.accesses_to(address) != theirs.accesses_to(address)
            case "target":
                return ours.target != theirs.target
        return True


class _Run:
    """One program's part."""

    def __init__(self, side: Side, executable: Executable, sample: Sample, stack: int) -> None:
        self.side, self.executable, self.sample, self.top = side, executable, sample, stack
        reach = max((1 << side.machine.word) // NEAR_STACK, 1 << 9)
        self.stack = range(stack - reach, stack + reach)
        image = executable.image
        self.addresses = {id(packet): address for _, address, _, packet in image.packets()}
        self.constants = list(_constants(side.listing, image))
        self.memory = SparseMemory(FlatMemory(image), side.machine, LINES, 4 * LONGEST_RUN)
        self.processor = Processor(executable, self.memory)
        self.frame: dict[int, int] = {}  # the bytes of the stack, which outlast a call
        self.first = 0  # of the accesses since the last call
        self.target: int | None = None
        self.faulted = False

    def follow(self, start: State, end: State) -> bool:
        """Whether it makes the calls of the path that led to `end`, and stops where that does."""
        self._renew(start.values, start.memory)
        going = self._go_to(start.position)
        for each in end.returns:
            if not (going and self._run_to(each.last, each.call)):
                return False
            self._renew(each.values, each.memory)
            if each.call.effects.kind == "trap":
                self.processor.pass_trap()
            else:
                going = self._go_to(each.onward)
        if not going:  # its last call was a tail call
            self.target = None if end.stop is None or end.stop == "nowhere" else self.sample[end.stop.target]
            return bool(end.returns)
        return self._run_to(end.last, end.stop if isinstance(end.stop, Call) else None) or end.stop is None

    def _go_to(self, position: int | None) -> bool:
        return position is not None and self.processor.go_to(self._address(position))

    def _address(self, position: int) -> int:
        return self.addresses.get(id(self.side.listing.packets[position]), 0)

    def _run_to(self, last: int, call: Call | None) -> bool:
        processor = self.processor
        callee = self.side.addresses.locate(call.target) if call else None
        while (stop := processor.resume(LONGEST_RUN)) != Stop.PAUSED:
            there = processor.packet.address == self._address(last)
            if stop != Stop.LEFT:
                self.faulted = stop in (Stop.MISALIGNED, Stop.OUT_OF_BOUNDS, Stop.UNALIGNED)
                return there and stop in (Stop.TRAP, Stop.EXIT, Stop.NO_CODE)
            self.target = int(processor.status["detail"]) % INTERCEPTED
            if there and call and (callee is None or self.target == self._address(callee)):
                return True
            if not processor.go_to(self.target):
                return there
        return False

    def accesses_to(self, byte: int) -> list[tuple[int, ...]]:
        """Since the last call, if others may see it: each address, size and kind, and what is stored."""
        found: list[tuple[int, ...]] = []
        for _, instance, address, value in self.memory.accesses[
            self.first : self.processor.status["accesses"]
        ].tolist():
            size = int(self.executable.sizes[instance])
            if address <= byte < address + size and address not in self.stack and not self._is_constant(address):
                found.append((address, size, int(self.executable.stores[instance]), value % (1 << 8 * size)))
        return found

    def overruns_its_frame(self) -> bool:
        """Whether an index or a stepped pointer took it into the caller's part of the stack."""
        callers, executable = range(self.top - self.side.shift, self.stack.stop), self.executable
        log = self.memory.accesses[: self.processor.status["accesses"]].tolist()
        above = {executable.operation(instance) for _, instance, address, _ in log if address in callers}
        saves = saves_of(flow_of(self.side.listing.program))
        made = ((packet.position, op) for packet in executable.packets for op in packet.ops if op in above)
        return not all(saves.has_fixed_place(position, op) for position, op in made)

    def _is_constant(self, address: int) -> bool:
        return any(address in span for span in self.constants)

    def _lines(self) -> dict[int, Line]:
        status = self.processor.status
        return self.memory.lines(int(status["lines"]), int(status["seed"]))

    def _own(self, address: int) -> int:
        """Where a byte of the sample lies for this program. The source may start with a lower stack pointer."""
        return address - self.side.shift if self.side.is_source and self.top <= address < self.stack.stop else address

    def _renew(self, values: dict[Location, Term], root: Term) -> None:
        for unit, term in values.items():
            if unit != EPOCH:
                self.processor.write(Register(unit, term.width, (unit,)), self.sample[term])
        for address, line in self._lines().items():
            self.frame |= dict(enumerate(line.contents, address)) if address in self.stack else {}
        read = {self._own(at): byte for (each, at), byte in self.sample.bytes_read.items() if each is root}
        given = self.frame | {at: byte for at, byte in read.items() if not self._is_constant(at)}
        rows = [patch(self.side.machine, address, 1, byte) for address, byte in given.items()]
        self.memory.patches = np.array(rows, np.uint64).reshape(-1, 3)
        self.processor.status["seed"] += 1
        self.first = int(self.processor.status["accesses"])

    def changes(self, span: range) -> dict[int, int]:
        """The bytes that it has changed since the last call."""
        lines, found = self._lines(), {}
        for address in span:
            offset = self._own(address) % LINE_BYTES
            line = lines.get(self._own(address) - offset)
            if line and line.contents[offset] != line.original[offset]:
                found[address] = line.contents[offset]
        return found


def _constants(listing: Listing, image: Image) -> Iterator[range]:
    for label in (listing.constants | listing.jump_tables) & listing.data.keys():
        start = image.symbols[0][label]
        yield range(start, start + sum(size_of(data, 0) for data in listing.data[label]))
