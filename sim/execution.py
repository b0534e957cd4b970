"""Run a routine to its end on flat memory: set up its stack, serve its system calls, report its faults."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from isa.assembly.program import Hint
from isa.diagnostics import Diagnostic, Error
from sim.faults import explain
from sim.hot import WARMING, translate_hot_code
from sim.linked import LinkedPacket
from sim.lowering import Executable
from sim.memory import FlatMemory, Region
from sim.microcode import Stop
from sim.processor import Processor

MAX_CYCLES = 1_000_000_000
CYCLES_AT_A_TIME = 1 << 23  # Python sees a Ctrl-C only between calls of the engine
STACK_BYTES = 1 << 23
CALLER_FRAME = 256  # bytes of the stack above the entry's stack pointer
RETURN_TO = 0x100  # below the image, so no packet is there

Output = Callable[[int, bytes], object]  # takes a file descriptor, and what was written to it
Observer = Callable[[LinkedPacket, int], object]  # takes a packet that has just run, and its stalls


@dataclass(frozen=True)
class Ending:
    exit: Hint | None = None  # the directive that control left by
    status: int | None = None  # of the system call `exit`


class Execution:
    def __init__(self, executable: Executable, buffers: Iterable[tuple[str, int]]) -> None:
        """`buffers` are names and sizes. Their regions are in `self.buffers`, zeroed."""
        machine = executable.machine
        stack_bytes = min(STACK_BYTES, 1 << machine.word - 3)
        self.memory = FlatMemory(executable.image, [*buffers, ("the stack", stack_bytes)])
        self.buffers: list[Region] = self.memory.added[:-1]
        self.processor = Processor(executable, self.memory)
        self._next_look = WARMING  # for hot code
        self.stack_pointer = self.memory.added[-1].end - CALLER_FRAME
        self.processor.status["stack_start"], self.processor.status["stack_size"] = (
            self.memory.added[-1].address,
            stack_bytes,
        )
        if machine.convention.stack:
            self.processor.write(machine.convention.stack, self.stack_pointer)
        if machine.convention.link:
            self.processor.write(machine.convention.link, RETURN_TO)

    def run(self, address: int, max_cycles: int, output: Output, observer: Observer | None = None) -> Ending:
        processor = self.processor
        link = processor.machine.convention.link
        return_to = processor.read(link) if link else None
        started = processor.go_to(address)
        assert started, "an entry is a packet"
        while True:
            stop = self._advance(max_cycles, observer)
            if stop == Stop.TRAP:
                status = self._serve_trap(output)
                if status is not None:
                    return Ending(status=status)
                processor.pass_trap()
            elif stop == Stop.EXIT:
                hint = processor.executable.barriers[int(processor.status["next"])].statement
                assert isinstance(hint, Hint)
                return Ending(hint)
            elif stop == Stop.LEFT and (processor.status["detail"] == return_to or self._is_declared_exit()):
                return Ending(processor.packet.exit)
            elif stop != Stop.PAUSED:
                raise Error(explain(processor, stop))
            elif processor.cycles >= max_cycles:
                message = f"the run has not ended after {max_cycles:,} cycles"
                advice = "if this is not an endless loop, raise the limit with `--max-cycles`"
                raise Error(Diagnostic(message, processor.packet.at, help=advice))

    def _is_declared_exit(self) -> bool:
        packet = self.processor.packet
        return packet.exit is not None and not any(op.form.settings.call for op in packet.ops)

    def _advance(self, max_cycles: int, observer: Observer | None) -> Stop:
        processor = self.processor
        cycles, packets = processor.cycles, processor.packets
        if not observer:
            if cycles >= self._next_look:
                translate_hot_code(processor.executable, processor.issued)
                self._next_look = cycles + min(cycles, CYCLES_AT_A_TIME)
            return processor.resume_natively(min(self._next_look, max_cycles))
        stop = processor.resume(min(cycles + 1, max_cycles))
        if processor.packets > packets:
            observer(processor.packet, processor.cycles - cycles - 1)
        return stop

    def _serve_trap(self, output: Output) -> int | None:
        """Returns the status if the program exits."""
        processor, convention = self.processor, self.processor.machine.convention
        at = processor.packet.at
        if convention.system is None:
            raise Error(Diagnostic("the description does not say what a trap does", at))
        number = processor.read(convention.system.number)
        arguments = [processor.read(register) for register in convention.arguments]
        call = convention.system.calls.get(number)
        if call == "exit":
            return arguments[0] & 0xFF
        if call != "write":
            known = ", ".join(f"{name} ({n})" for n, name in convention.system.calls.items())
            raise Error(Diagnostic(f"system call {number} is not simulated", at, help=f"there are {known}"))
        descriptor, address, size = arguments[:3]
        if size and not self.memory.holds(address, size):
            raise Error(Diagnostic(f"out-of-bounds `write` of {size} bytes at {address:#x}", at))
        output(descriptor, self.memory.read(address, size))
        processor.write(convention.results[0], size)
        return None
