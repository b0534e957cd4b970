"""Where arguments and results go, under a description's calling convention.

Arguments take the registers in order, and then the stack from the stack pointer up. A double word takes two registers,
its low word first; they are a pair where the machine has pairs. An aggregate is copied to the stack. A result that the
result registers cannot hold is stored through a pointer, which is passed first.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from isa.machine import Machine
from isa.values import Register
from ppca.frontend.llvm.syntax import POINTER, WORD, WORD_BYTES, Passing, Type
from ppca.regalloc.frames import aligned

Argument = tuple[Type, Passing]


class Slot(NamedTuple):
    """Some registers, or else bytes of the stack."""

    registers: tuple[Register, ...] = ()
    offset: int = 0
    size: int = 0
    alignment: int = WORD_BYTES

    def spelled(self, machine: Machine) -> str:
        """For `.parameters`: its words, the most significant first."""
        offsets = range(self.offset, self.offset + self.size, WORD_BYTES)
        return ":".join(map(str, self.registers[::-1] or (offsets[::-1] if machine.endian == "little" else offsets)))


class Signature(NamedTuple):
    slots: list[Slot]
    results: tuple[Register, ...]
    indirect: bool  # the first slot is the pointer to the result

    @property
    def stack_bytes(self) -> int:
        return max((slot.offset + slot.size for slot in self.slots), default=0)


def words_of(registers: Sequence[Register]) -> tuple[Register, ...]:
    return tuple(register for register in registers if register.width == WORD)


def signature(machine: Machine, result: Type, arguments: Sequence[Argument]) -> Signature:
    results, needed = words_of(machine.convention.results), _words(result)
    indirect = needed > len(results)
    slots = _slots(machine, [(POINTER, Passing())] * indirect + list(arguments))
    return Signature(list(slots), () if indirect else results[:needed], indirect)


def _words(kind: Type) -> int:
    return aligned(kind.bits, WORD) // WORD


def _slots(machine: Machine, arguments: Sequence[Argument]) -> Iterator[Slot]:
    registers, taken, end = words_of(machine.convention.arguments), 0, 0
    paired = any(each.halves and each.width == 2 * WORD for each in machine.classes.values())
    for kind, passing in arguments:
        count = _words(kind)
        if not passing.copied:
            taken = aligned(taken, count if paired else 1) + count
            if taken <= len(registers):
                yield Slot(registers[taken - count : taken])
                continue
        alignment = min(machine.convention.stack_alignment, WORD_BYTES * (2 if passing.copied else count))
        size, start = aligned((passing.copied or kind).size, max(alignment, WORD_BYTES)), aligned(end, alignment)
        yield Slot((), start, size, alignment)
        end = start + size
