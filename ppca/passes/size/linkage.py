"""What the linker may do with the file, and so which addresses new code may take and where tables may lie.

Assembly does not say whether it is meant for a shared library. A file counts as position-independent unless
it takes an absolute address and shows no sign of the contrary. New code then finds addresses from its own.
"""

from collections.abc import Container, Iterable
from dataclasses import replace
from functools import cache
from re import fullmatch

from isa.assembly import layout
from isa.assembly.placement import FIRST_SECTION, exported_names, weak_names
from isa.assembly.program import Data, Packet, Program, Section
from isa.assembly.sections import RELOCATED_CONSTANTS
from isa.forms import ImmediateOperand, Op
from isa.machine import Machine
from isa.select.matching import assign
from isa.semantics import HERE, TRUE, Apply, Read, Symbolic, Write
from isa.values import Immediate, Register
from ppca.ir.sections import with_sections
from ppca.ir.symbols import Symbols

READ_ONLY = {
    "gnu": Section(".rodata", False, False, '.section .rodata,"a",@progbits'),
    "ti": Section(".const", False, False, '.sect ".const"'),
}
RELOCATED = Section(RELOCATED_CONSTANTS, False, False, f'.section {RELOCATED_CONSTANTS},"aw",@progbits')


class Linkage:
    def __init__(self, source: Program, subroutines: Container[str]) -> None:
        self.subroutines = subroutines  # the source's own, which have their actual effects
        self.exported = exported_names(source)
        self.weak = weak_names(source)
        symbols = Symbols(source)
        only_called = symbols.targeted - symbols.taken.keys()
        self._preemptible = (only_called - symbols.defined) | (only_called & self.exported)
        self.position_independent = _is_position_independent(source)

    def may_point_to(self, name: str) -> bool:
        """In a shared library, a routine that other files see may be any library's, at no fixed distance."""
        return not (self.position_independent and name in self._preemptible)

    def may_call_through_pointer(self, callee: Immediate) -> bool:
        """A call by way of the linker's stub stays one."""
        return not self.position_independent or not (callee.through_stub or callee.symbol in self.weak)

    def is_relocated(self, values: Iterable[Immediate]) -> bool:
        """Must the loader write to a table of these?"""
        return self.position_independent and any(map(is_absolute, values))


def _is_position_independent(source: Program) -> bool:
    if source.machine.dialect != "gnu":
        return False  # TI's object files make no shared libraries
    absolute = False
    for statement, section in with_sections(source.statements):
        if isinstance(statement, Packet):
            if any(_is_dynamic(arg) for op in statement.ops for arg in op.args if isinstance(arg, Immediate)):
                return True
            absolute = absolute or any(map(takes_absolute_address, statement.ops))
        elif isinstance(statement, Data) and section.startswith((".text", ".rodata")):
            absolute = absolute or any(map(is_absolute, statement.values))
    return not absolute


def _is_dynamic(value: Immediate) -> bool:
    return value.through_stub or "@PCREL" in value.text or any("@GOT" in name for name, _ in value.symbols)


def is_absolute(value: Immediate) -> bool:
    """Does it change with the address at which the file is loaded?"""
    return sum(times for name, times in value.symbols if "@" not in name) != 0


def takes_absolute_address(op: Op) -> bool:
    return any(
        isinstance(kind, ImmediateOperand) and not kind.reach and isinstance(arg, Immediate) and is_absolute(arg)
        for kind, arg in zip(op.form.operands, op.args, strict=True)
    )


@cache
def from_here(target: Register, address: Immediate, machine: Machine) -> Op | None:
    """An operation that sets `target` to `address` by its distance."""
    if address.symbol is None:
        return None
    text = f"{address.symbol}@PCREL" + f"{address.constant:+}" * bool(address.constant)
    distance = Immediate(address.constant, (*address.symbols, (layout.HERE, -1)), text)
    word = machine.word
    return assign(machine, target, Apply("add", (Apply(HERE, (), word), Symbolic(distance, word)), word))


def found_from_here(op: Op) -> tuple[Register, Symbolic] | None:
    """The target and the address of such an operation, which does the same wherever it stands."""
    match op.effects:
        case [Write(Read(target), Apply("add", (Apply(position), Symbolic(value, width))), guard)]:
            address = Immediate(value.constant, tuple(term for term in value.symbols if term != (layout.HERE, -1)))
            if position == HERE and guard == TRUE and address != value and address.symbol:
                return target, Symbolic(address, width)
    return None


def table_section(code: Section, machine: Machine, relocated: bool) -> Section:
    """A table may name its code, so the linker must be able to drop the two together."""
    shared, letters = (RELOCATED, "aw") if relocated else (READ_ONLY[machine.dialect], "a")
    if machine.dialect != "gnu" or code.name == FIRST_SECTION.name:
        return shared
    name = f"{shared.name}.{code.name.removeprefix('.text.').lstrip('.')}".replace(".[", ".").rstrip("]")
    flags = f'"{letters}",@progbits'
    if code.group:
        flags = f'"{letters}G",@progbits,{_quoted(code.group)}' + ",comdat" * ("comdat" in code.text)
    return replace(shared, name=name, text=f".section {_quoted(name)},{flags}", group=code.group)


def _quoted(name: str) -> str:
    return name if fullmatch(r"[\w.$]+", name) else f'"{name}"'
