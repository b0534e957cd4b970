"""One of the two programs, linked and lowered, with what a run needs to know about its symbols."""

from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from isa.assembly.layout import Image
from isa.assembly.program import Data, Declare, Hint, Label, Packet
from isa.forms import Op
from isa.machine import Helper
from isa.semantics import SCALAR, Symbolic
from isa.values import Immediate, Register, Unit
from ppca.check.flow import Flow, flow_of
from ppca.check.saves import helper_named
from ppca.check.simulation.addresses import AddressMap
from ppca.check.simulation.detours import Detours
from ppca.check.symbols import in_sections
from sim.lowering import lower
from sim.memory import FlatMemory, Region, SparseMemory, patch
from sim.microcode import Indices, Words
from sim.processor import Processor
from sim.slots import ZERO, mask, slots_for

LONGEST_RUN = 1 << 19  # packets of the source
LINES = 1 << 13  # of memory that the source may touch

Cells = tuple[NDArray[np.intp], Words]  # slots, and their masks


def helpers_of(image: Image) -> dict[int, Helper]:
    """The library routines that `image` uses and the description lists, by address."""
    machine = image.programs[0].machine
    return {address: helper for name, address in image.undefined.items() if (helper := helper_named(machine, name))}


class Subject:
    def __init__(self, image: Image, detours: Detours, follow_local_calls: bool, room: int = 1) -> None:
        """Calls leave the engine, so that their frames can be followed; local ones only if asked."""
        self.image, self.program, self.detours = image, image.programs[0], detours
        self.machine, self.symbols = self.program.machine, image.symbols[0]
        self.map = AddressMap(self.machine.word)
        self.helpers = helpers_of(image)
        self.arguments = {address: self.program.arguments_of(name) for name, address in image.undefined.items()}
        self.follow_local_calls = follow_local_calls
        self.executable = lower(image, scramble_opaque=True, intercept=self._leaves_engine)
        self.flat = flat = FlatMemory(image)
        self.memory = SparseMemory(flat, self.machine, room * LINES, room * 2 * LONGEST_RUN)
        self.processor = Processor(self.executable, self.memory, LONGEST_RUN)
        loaded = self._loaded_regions(flat)
        self.constant_regions = [region for region in loaded if not region.writable]
        self.limits_with_data = flat.limits_of(loaded)
        self.limits_without_data = flat.limits_of(self.constant_regions)
        self.table_patches = self._table_patches(flat)
        self._cells: dict[frozenset[Unit], Cells] = {}
        self._slots: dict[tuple[Register, ...], tuple[list[Unit], NDArray[np.intp]]] = {}

    def _leaves_engine(self, op: Op) -> bool:
        if not op.form.settings.call or op.jump is None:
            return False
        label = op.jump.target.value.symbol if isinstance(op.jump.target, Symbolic) else None
        local = label is not None and label not in self.image.exported and label not in self.image.undefined
        return self.follow_local_calls or not local

    def _loaded_regions(self, flat: FlatMemory) -> list[Region]:
        """Packets have no bytes here, so a section of nothing else is like any other unknown memory."""
        places = zip(self.program.statements, self.image.placements[0].places, strict=True)
        with_data = {place.section for statement, place in places if isinstance(statement, Data)}
        pairs = zip(self.image.segments, flat.regions, strict=True)
        return [region for segment, region in pairs if not segment.executable or segment.name in with_data]

    @cached_property
    def code_pointers(self) -> list[tuple[int, int, str]]:
        """The address and size of each item of data that holds a code label, with that label."""
        found: list[tuple[int, int, str]] = []
        placement = self.image.placements[0]
        code = {name for name, at in placement.labels.items() if placement.extents[at.section].section.executable}
        for statement, address in zip(self.program.statements, self.image.addresses[0], strict=True):
            if isinstance(statement, Data):
                for index, value in enumerate(statement.values):
                    labels = (name for name, _ in value.symbols if name in code)
                    found += ((address + index * statement.size, statement.size, name) for name in labels)
        return found

    def _table_patches(self, flat: FlatMemory) -> Words:
        """A table of code labels keeps its contents even where the writable data around it is made up."""
        rows = [
            patch(self.machine, address, size, int.from_bytes(flat.read(address, size), self.machine.endian))
            for address, size, _ in self.code_pointers
            if address % size == 0 and not self.is_constant(address)
        ]
        return np.array(rows, np.uint64).reshape(-1, 3)

    def may_be_function(self, address: int) -> bool:
        """Whether a jump to no packet may be a tail call, rather than an index that ran past its range."""
        return not (self.jump_tables or self.executable.code_base <= address < self.image.end)

    @cached_property
    def jump_tables(self) -> frozenset[int]:
        """The addresses of their entries, one of which a computed jump may leave in a register."""
        return frozenset(address for address, _, label in self.code_pointers if label not in self.routines)

    def cells(self, units: frozenset[Unit]) -> Cells:
        if units not in self._cells:
            words = [word for unit in sorted(units) for word in self._words(unit, self._widths[unit])]
            self._cells[units] = (
                np.array([slot for _, slot in words], np.intp),
                np.array([mask(min(self._widths[unit], SCALAR)) for unit, _ in words], np.uint64),
            )
        return self._cells[units]

    def faulting(self, choice: int) -> AbstractContextManager[None]:
        """For a while, go to its handler in the place of one marked packet."""
        if not (choice and (handlers := self.detours.handlers)):
            return nullcontext()
        return self.executable.redirecting(*(self.symbols[name] for name in handlers[choice % len(handlers)]))

    def slots(self, registers: tuple[Register, ...]) -> tuple[list[Unit], NDArray[np.intp]]:
        """Their units with the slots of those, so that a run can read them all at once."""
        if registers not in self._slots:
            units = (part for register in registers for part in self.machine.parts(register))
            words = [(n, word) for unit, _, width in units for n, word in enumerate(self._words(unit, width))]
            names = [f"{unit}[{8 * n}..]" if n else unit for n, (unit, _) in words]
            self._slots[registers] = names, np.array([slot for _, (_, slot) in words], np.intp)
        return self._slots[registers]

    def _words(self, unit: Unit, width: int) -> list[tuple[Unit, int]]:
        first = self.executable.slots.units.get(unit)
        return [(unit, ZERO if first is None else first + number) for number in range(slots_for(width))]

    def course(self, path: Indices) -> NDArray[np.intp]:
        """A path without the assembler's padding, which comes and goes as the code moves."""
        statements = self._from_the_end[path]
        return statements.compress(statements != 0)

    @cached_property
    def _from_the_end(self) -> NDArray[np.intp]:
        last = len(self.program.statements)
        return np.array(
            [0 if packet.padding else last - packet.position for packet in self.executable.packets], np.intp
        )

    def reach(self, position: int) -> set[int]:
        """The packets that the one at or after `position` leads to without a call."""
        return self.flow.reach(at for at in [self.flow.next_packet(position - 1)] if at is not None)

    @cached_property
    def flow(self) -> Flow:
        return flow_of(self.program)

    def packet_at(self, label: str) -> int | None:
        packets = enumerate(self.executable.packets)
        return next((n for n, each in packets if each.address >= self.symbols[label] and not each.padding), None)

    def is_constant(self, line: int) -> bool:
        return line < self.image.end and any(r.address <= line < r.end for r in self.constant_regions)

    @cached_property
    def _widths(self) -> dict[Unit, int]:
        variables: set[Register] = set()
        for statement in self.program.statements if len(self.units) > len(self.machine.widths) else ():
            if isinstance(statement, Packet):
                variables.update(arg for op in statement.ops for arg in op.args if isinstance(arg, Register))
            elif isinstance(statement, Hint):
                variables.update(item.register for item in statement.items)
        return {u: width for v in variables for u, _, width in self.machine.parts(v)} | dict(self.machine.widths)

    @cached_property
    def units(self) -> frozenset[Unit]:
        return frozenset(self.executable.slots.units)

    @cached_property
    def has_vectors(self) -> bool:
        return any(op.has_vectors for packet in self.executable.packets for op in packet.ops)

    @cached_property
    def constants(self) -> list[list[int]]:
        """By packet, the numbers that it mentions. The offset of an access says nothing about data."""

        def numbers(op: Op) -> list[int]:
            if op.has_vectors and op.memory:  # counts that fill a pipeline of vectors
                return [op.memory[0].size * eighths // 8 + eighths % 2 for eighths in (13, 16, 29, 32, 45)]
            values = (arg for arg in op.args if isinstance(arg, Immediate) and not arg.symbols)
            return [] if op.form.settings.load or op.form.settings.store else [value.constant for value in values]

        return [[number for op in packet.ops for number in numbers(op)] for packet in self.executable.packets]

    @cached_property
    def label_positions(self) -> dict[str, int]:
        return {s.name: n for n, s in enumerate(self.program.statements) if isinstance(s, Label)}

    @cached_property
    def routines(self) -> dict[str, int]:
        """The addresses of exported and function-typed labels."""
        declared = (s for s in self.program.statements if isinstance(s, Declare) and s.what != "external")
        return {name: self.symbols[name] for s in declared for name in s.names if name in self.label_positions}

    @cached_property
    def raw_words(self) -> dict[int, Data]:
        """The data of sections of code, by address."""
        addresses, statements = self.image.addresses[0], in_sections(self.program)
        return {addresses[n]: s for n, section, s in statements if isinstance(s, Data) and section.executable}

    @cached_property
    def exported_addresses(self) -> frozenset[int]:
        return frozenset(self.image.exported.values())

    @cached_property
    def dead_ends(self) -> frozenset[int]:
        """Return addresses at the very end of a routine: a call there is one that does not come back."""
        packets = [packet for packet in self.executable.packets if not packet.padding]
        starts = set(self.routines.values())
        following = zip(packets, [*packets[1:], None], strict=False)
        return frozenset(p.end for p, after in following if not p.exit and (after is None or after.address in starts))
