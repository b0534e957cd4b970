"""The state of one simulated processor, and the one place where the engine is called."""

from collections.abc import Callable
from typing import Any

import numpy as np

from isa.forms import Op
from isa.semantics import SCALAR
from isa.values import Register
from sim.hot import overshoot
from sim.linked import LinkedPacket
from sim.lowering import Executable
from sim.memory import FlatMemory, SparseMemory, page_bits
from sim.microcode import MAX_DELAY, STATUS, Stop, Words
from sim.parallel import CONTENTION
from sim.slots import mask, slots_for

UNWATCHED = 1 << 63


def load_engine() -> Callable[..., int]:
    from sim.engine import run  # numba takes longer to import than all the rest

    return run


class Processor:
    def __init__(self, executable: Executable, memory: FlatMemory | SparseMemory, path_length: int = 1) -> None:
        """The last `path_length` packets are kept in `path`; it is a power of two."""
        self._run = load_engine()
        self.executable, self.memory, self.machine = executable, memory, executable.machine
        self._contention = executable.slots.scratch(CONTENTION)
        self._initial: Words = np.array(executable.slots.initial, np.uint64)
        self.values = self._initial.copy()
        self.issued, self.stalls = np.zeros((2, len(executable.packets)), np.uint64)
        self.path = np.zeros(path_length, np.uint32)
        self._due = np.zeros(MAX_DELAY + 1, np.uint64)
        self._statuses = np.zeros(1, STATUS)
        self.status: Any = self._statuses[0]
        self.status["code_base"], self.status["address_mask"] = executable.code_base, mask(self.machine.word)
        self.status["big_endian"], self.status["page_bits"] = (
            self.machine.endian == "big",
            page_bits(self.machine),
        )
        self.status["watched"] = UNWATCHED
        self._initial_statuses = self._statuses.tobytes()
        self._known_places: dict[Register, list[tuple[int, int, int]]] = {}

    def reset(self) -> None:
        """Start afresh, but for memory."""
        self.values[:] = self._initial
        for tally in (self._due, self.issued, self.stalls):
            tally.fill(0)
        self._statuses.data.cast("B")[:] = self._initial_statuses

    def go_to(self, address: int) -> bool:
        landing = self.executable.landing(address)
        if landing is not None:
            self.status["next"] = landing
        return landing is not None

    def pass_trap(self) -> None:
        self.status["next"] += 1

    def resume_natively(self, cycle_limit: int) -> Stop:
        """With such translations as the executable has. They need flat memory, and neither watch it nor keep a path."""
        assert isinstance(self.memory, FlatMemory)
        if self.executable.native_code and self.status["watched"] == UNWATCHED:
            tables = {"limits": self.memory.all_limits, "issued": self.issued, "stalls": self.stalls, "due": self._due}
            for name, table in tables.items():
                self.status[name] = table.ctypes.data
            self.status["native_until"] = max(0, cycle_limit - overshoot(self.executable))
        return self.resume(cycle_limit)

    def resume(self, cycle_limit: int) -> Stop:
        executable = self.executable
        state = self.values, self._statuses, self._due, self.issued, self.stalls, self.path
        return Stop(self._run(executable.program, executable.landings, *state, *self.memory.arrays(), cycle_limit))

    @property
    def cycles(self) -> int:
        return int(self.status["cycles"])

    @property
    def packets(self) -> int:
        return int(self.status["packets"])

    @property
    def contention_stalls(self) -> int:
        return int(self.values[self._contention])

    @property
    def rounded_accesses(self) -> list[Op]:
        """Those that have ignored a low bit of their address, other than in the stack, where that aligns a slot."""
        noted = self.executable.slots.roundings.items()
        return [self.executable.sites[site] for site, slot in noted if self.values[slot]]

    @property
    def packet(self) -> LinkedPacket:
        """The last that issued."""
        return self.executable.packets[int(self.status["packet"])]

    def read(self, register: Register, snapshot: Words | None = None) -> int:
        values, value = self.values if snapshot is None else snapshot, 0
        for slot, low, _ in self._places(register):
            value |= values.item(slot) << low
        return value

    def write(self, register: Register, value: int) -> None:
        for slot, low, bits in self._places(register):
            self.values[slot] = value >> low & bits

    def _places(self, register: Register) -> list[tuple[int, int, int]]:
        """The slot, lowest bit and mask of each unit. A variable that the program lacks has none."""
        if register not in self._known_places:
            units = self.executable.slots.units
            self._known_places[register] = [
                (units[unit] + word, low + SCALAR * word, mask(min(width, SCALAR)))
                for unit, low, width in self.machine.parts(register)
                for word in range(slots_for(width) if unit in units else 0)
            ]
        return self._known_places[register]
