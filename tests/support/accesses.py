"""The accesses that a run makes, in order, as a device or a fault handler would see them."""

from typing import NamedTuple

from isa.semantics import Load, Store, Write, walk
from sim.trace import Tracer


class Access(NamedTuple):
    address: int
    size: int
    stored: int | None  # None for a load


class AccessLog(Tracer):
    """An observer for `Program.run`. `packets` has the address and the accesses of each packet that ran."""

    def __init__(self):
        self.packets = []

    def watch(self, execution):
        super().__init__(execution, print)
        self.buffers, self.image = execution.buffers, execution.processor.executable.image
        return self

    def __call__(self, packet, stalls):
        loads, stores = [], []  # a packet's loads come first
        for op in packet.ops:
            effects = [e for e in op.effects if isinstance(e, Write | Store) and self._value(e.guard, packet)]
            for load in dict.fromkeys(n for effect in effects for n in walk(effect.value) if isinstance(n, Load)):
                loads.append(Access(self._value(load.address, packet), load.width // 8, None))
            for store in (effect for effect in effects if isinstance(effect, Store)):
                address, value = (self._value(node, packet) for node in (store.address, store.value))
                stores.append(Access(address, store.value.width // 8, value))
        self.packets.append((packet.address, loads + stores))
        self._before = self._processor.values.copy()

    def within(self, start, size):
        """The accesses to these bytes, each by its offset."""
        accesses = (access for _, each in self.packets for access in each if 0 <= access.address - start < size)
        return [access._replace(address=access.address - start) for access in accesses]

    def at(self, code_address, base):
        """What each run of one packet accessed, by the offset from `base`."""
        runs = (accesses for address, accesses in self.packets if address == code_address)
        return [[access._replace(address=access.address - base) for access in accesses] for accesses in runs]
