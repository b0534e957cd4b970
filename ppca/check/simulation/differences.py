"""List the ways in which the output's run differs from the source's, each at the output's line."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from isa.diagnostics import Diagnostic, Span
from isa.semantics import signed
from isa.values import Register
from ppca.check.interface import Pair
from ppca.check.simulation.observing import THROW, TRAP, Event, Observation
from ppca.check.simulation.subject import Subject
from sim.memory import Line
from sim.microcode import LINE_BYTES


class Difference(NamedTuple):
    describe: Callable[[], Diagnostic]  # most differences are excused, and finding a line takes time
    values: tuple[int, int] | None = None  # the source's and the output's, if it is one of values
    probe: Callable[[Observation], object] = lambda _: None  # finds that value in another run of the source
    deviation: Callable[[], int | None] = lambda: None  # how far apart the two are, as numbers


@dataclass
class Tolerance:
    """How far results and stored numbers may differ, and the most by which they have."""

    allowed: int = 0
    worst: int = 0

    def is_exceeded(self, difference: Difference) -> bool:
        deviation = difference.deviation() if self.allowed else None
        if deviation is None or deviation > self.allowed:
            return True
        self.worst = max(self.worst, deviation)
        return False


def number(value: int, width: int = 32) -> str:
    if value < 1 << 12:
        return str(value)
    return f"{value:#x}" + (f" ({value - (1 << width)})" if (1 << width) - value <= 1 << 12 else "")


class Comparison(NamedTuple):
    source: Subject
    output: Subject
    ours: Observation
    theirs: Observation

    def differences(self, results: Sequence[Pair]) -> list[Difference]:
        fault = self.theirs.fault
        if fault:
            message = f"only the output faults: {fault.message}"
            return [Difference(lambda: Diagnostic(message, fault.at, fault.notes, fault.help))]
        found = [*self._events()]
        if len(self.ours.events) == len(self.theirs.events) and self.ours.cut == self.theirs.cut:
            found += self._memories()
            found += () if self.ours.cut else self._exit(results)
        return found

    def _events(self) -> Iterator[Difference]:
        ours, theirs = self.ours.events, self.theirs.events
        for index, (mine, other) in enumerate(zip(ours, theirs, strict=False)):
            if (mine.target, mine.trap, mine.values) != (other.target, other.trap, other.values):
                yield from self._event(index, mine, other)
        if len(ours) > len(theirs):
            missing = ours[len(theirs)]
            yield Difference(lambda: Diagnostic(f"only the source makes {self._name(missing)}", missing.at))
        elif len(ours) < len(theirs):
            extra = theirs[len(ours)]
            yield Difference(lambda: Diagnostic(f"only the output makes {self._name(extra)}", extra.at))

    def _event(self, index: int, ours: Event, theirs: Event) -> Iterator[Difference]:
        if (ours.target, ours.trap) != (theirs.target, theirs.trap):
            message = f"the source makes {self._name(ours)} where the output makes {self._name(theirs)}"
            yield Difference(lambda: Diagnostic(message, theirs.at))
            return

        def argument(name: str) -> Difference:
            values = ours.values[name], theirs.values[name]
            return Difference(
                lambda: unequal(f"at {self._name(ours)}, `{name}`", values, theirs.at),
                values,
                lambda run: run.events[index].values.get(name),
            )

        yield from (argument(name) for name in ours.values if ours.values[name] != theirs.values[name])

    def _name(self, event: Event) -> str:
        if event.target == TRAP:
            return f"a system call by `{event.trap}`"
        if event.target == THROW:
            return "a call that has a landing pad"
        names = {address: name for name, address in self.source.image.undefined.items()}
        return f"a call of `{names[event.target]}`" if event.target in names else f"a call of {event.target:#x}"

    def _exit(self, results: Sequence[Pair]) -> Iterator[Difference]:
        source, output, ours, theirs = self
        if ours.destination != theirs.destination:
            yield Difference(lambda: Diagnostic("the two leave for different places", self._last_line()))
        if theirs.off_the_end and not ours.off_the_end:
            yield Difference(lambda: Diagnostic("only the output runs off the end of its code", self._last_line()))

        def result(pair: Pair, values: tuple[int, int]) -> Difference:
            return Difference(
                lambda: unequal(f"`{pair.name}`", values, self._last_write(pair.output)),
                values,
                lambda run: source.processor.read(pair.source, run.registers),
                lambda: distance(*values, pair.source.width),
            )

        _, mine = source.slots(tuple(pair.source for pair in results))
        _, other = output.slots(tuple(pair.output for pair in results))
        if ours.registers[mine].tolist() == theirs.registers[other].tolist():
            return
        read_ours, read_theirs = source.processor.read, output.processor.read
        for pair in results:
            values = read_ours(pair.source, ours.registers), read_theirs(pair.output, theirs.registers)
            if values[0] != values[1]:
                yield result(pair, values)

    def _memories(self) -> Iterator[Difference]:
        for epoch, (ours, theirs) in enumerate(zip(self.ours.memories, self.theirs.memories, strict=True)):
            for address in sorted(ours.keys() | theirs.keys()) if ours != theirs else ():
                original = (ours.get(address) or theirs[address]).original
                untouched = Line(0, original, original)
                yield from self._line(epoch, address, ours.get(address, untouched), theirs.get(address, untouched))

    def _line(self, epoch: int, address: int, ours: Line, theirs: Line) -> Iterator[Difference]:
        size = self.source.machine.word // 8
        for offset in range(0, LINE_BYTES, size) if ours.contents != theirs.contents else ():
            word = slice(offset, offset + size)
            changed = any(line.contents[word] != line.original[word] for line in (ours, theirs))
            if changed and ours.contents[word] != theirs.contents[word]:
                yield self._word(epoch, address, word, ours, theirs)
        extra = theirs.touched & ~ours.touched
        for memory in self.ours.memories if extra else ():
            extra &= ~memory[address].touched if address in memory else extra
        if extra:
            byte = address + (extra & -extra).bit_length() - 1
            message = f"only the output touches the byte at {byte:#x}"
            yield Difference(lambda: Diagnostic(message, _last_access(self.output, self.theirs, byte, False)))

    def _word(self, epoch: int, address: int, word: slice, ours: Line, theirs: Line) -> Difference:
        endian = self.source.machine.endian
        values = int.from_bytes(ours.contents[word], endian), int.from_bytes(theirs.contents[word], endian)

        def describe() -> Diagnostic:
            byte = address + next(n for n in range(word.start, word.stop) if ours.contents[n] != theirs.contents[n])
            at = _last_access(self.output, self.theirs, byte, True) or _last_access(self.source, self.ours, byte, True)
            return unequal(f"the word at {address + word.start:#x}", values, at)

        def probe(run: Observation) -> bytes | None:
            return run.memories[epoch][address].contents[word] if address in run.memories[epoch] else None

        def deviation() -> int:
            """In elements of the size that was stored there."""
            first = next(n for n in range(word.start, word.stop) if ours.contents[n] != theirs.contents[n])
            store = _last_instance(self.source, self.ours, address + first, True)
            stored = size if store is None else int(self.source.executable.sizes[store])
            width = 8 * min(size, stored)
            return max(distance(values[0] >> low, values[1] >> low, width) for low in range(0, 8 * size, width))

        size = word.stop - word.start
        return Difference(describe, values, probe, deviation)

    def _last_line(self) -> Span | None:
        return self.output.executable.packets[self.theirs.path[-1]].at if len(self.theirs.path) else None

    def _last_write(self, register: Register) -> Span | None:
        packets = self.output.executable.packets
        ops = (op for number in self.theirs.path[::-1].tolist() for op in packets[number].ops)
        return next((op.at for op in ops if not op.written_units.isdisjoint(register.units)), self._last_line())


def distance(a: int, b: int, width: int) -> int:
    return abs(signed((a - b) % (1 << width), width))


def unequal(what: str, values: tuple[int, int], at: Span | None) -> Diagnostic:
    return Diagnostic(f"{what} is {number(values[0])} in the source and {number(values[1])} in the output", at)


def _last_access(subject: Subject, run: Observation, byte: int, store: bool) -> Span | None:
    instance = _last_instance(subject, run, byte, store)
    return None if instance is None else subject.executable.operation(instance).at


def _last_instance(subject: Subject, run: Observation, byte: int, store: bool) -> int | None:
    for _, instance, address in run.accesses[::-1].tolist():
        size, stores = int(subject.executable.sizes[instance]), subject.executable.stores[instance]
        if address <= byte < address + size and (stores or not store):
            return int(instance)
    return None
