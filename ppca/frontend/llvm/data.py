"""A module's variables, and the declarations of its symbols, as directives of the machine's dialect."""

from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from isa.assembly.program import Align, Data, Declare, Label, Reserve, Section, Statement, Verbatim
from isa.diagnostics import Span
from isa.semantics import signed
from isa.values import Immediate
from ppca.frontend.llvm.symbols import Symbols
from ppca.frontend.llvm.syntax import (
    WORD,
    WORD_BYTES,
    Aggregate,
    Global,
    Instruction,
    Number,
    Type,
    Value,
    Variable,
    is_private,
    is_weak,
    refusal,
)

DIRECTIVES = {1: ".byte", 2: ".half", 4: ".word"}
ITEMS_A_LINE = 12


class Datum(NamedTuple):
    size: int
    value: Immediate | None  # none for zeros


def section(name: str, executable: bool, writable: bool, gnu: bool) -> Section:
    """`name` is the user's, or empty for the usual one."""
    if not name and (executable or writable):
        name = ".text" if executable else ".data"
        return Section(name, executable, writable, name)
    name = name or (".rodata" if gnu else ".const")
    flags = "a" + "x" * executable + "w" * writable
    return Section(name, executable, writable, f'.section "{name}","{flags}"' if gnu else f'.sect "{name}"')


def binding(name: str, linkage: frozenset[str], gnu: bool) -> Iterator[Declare]:
    if not is_private(linkage):
        directive = ".weak" if is_weak(linkage) else ".globl" if gnu else ".global"
        yield Declare("global", (name,), f"{directive} {name}", weak=is_weak(linkage))


def definition(variable: Variable, symbols: Symbols) -> Iterator[Statement]:
    assert variable.initial is not None
    name, size, alignment = symbols[variable.name], variable.initial.type.size, variable.alignment
    gnu, writable = symbols.machine.dialect == "gnu", "global" in variable.linkage
    data = list(_Layout(symbols, variable.at, alignment).data(variable.initial, 0))
    blank = writable and not variable.section and all(datum.value is None for datum in data)
    yield from binding(name, variable.linkage, gnu)
    if blank and not gnu:
        yield Reserve(name, size, alignment, False, f".bss {name}, {size}, {alignment}", variable.at)
        return
    yield Section(".bss", False, True, ".bss") if blank else section(variable.section, False, writable, gnu)
    yield Align(alignment, f"{'.balign' if gnu else '.align'} {alignment}", variable.at)
    yield Label(name, variable.at)
    for (each, zeros), run in groupby(data, lambda datum: (0, True) if datum.value is None else (datum.size, False)):
        own = list(run)
        if zeros:
            yield Data(f".space {(total := sum(datum.size for datum in own))}", zeros=total, at=variable.at)
        for start in range(0, 0 if zeros else len(own), ITEMS_A_LINE):
            values = tuple(filter(None, (datum.value for datum in own[start : start + ITEMS_A_LINE])))
            yield Data(f"{DIRECTIVES[each]} {', '.join(map(str, values))}", each, values, at=variable.at)
    yield from [Verbatim(f".size {name}, {size}")] * gnu


class _Layout(NamedTuple):
    symbols: Symbols
    at: Span | None
    alignment: int

    def data(self, value: Value, offset: int) -> Iterator[Datum]:
        kind = value.type
        if isinstance(value, Aggregate):
            end = 0
            for index, member in enumerate(value.members):
                start = kind.member(index)[0]
                yield from [Datum(start - end, None)] * (start > end)
                yield from self.data(member, offset + start)
                end = start + member.type.size
            yield from [Datum(kind.size - end, None)] * (kind.size > end)
        elif isinstance(value, Number) and not value.value and not (kind.bits and offset):
            yield Datum(kind.size, None)
        elif (number := self.evaluated(value)).symbols:
            if kind.size != WORD_BYTES or (
                self.symbols.machine.dialect == "ti" and (offset | self.alignment) % kind.size
            ):
                raise refusal("an address in data that is not an aligned word", self.at)
            yield Datum(WORD_BYTES, number)
        else:
            yield from self.pieces(number.constant, kind, offset)

    def pieces(self, number: int, kind: Type, offset: int) -> Iterator[Datum]:
        """TI's assembler would align a wider piece."""
        order, stored = self.symbols.machine.endian, (kind.bits + 7) // 8
        content = (number % (1 << kind.bits)).to_bytes(stored, order).ljust(kind.size, b"\0")
        size = min(kind.size, (aligning := offset | self.alignment | WORD_BYTES) & -aligning)
        for start in range(0, kind.size, size):
            yield Datum(size, Immediate(int.from_bytes(content[start : start + size], order, signed=size > 1)))

    def evaluated(self, value: Value) -> Immediate:
        match value:
            case Number(_, number):
                return Immediate(number)
            case Global(_, symbol):
                return self.symbols.address(symbol).value
            case Instruction("ptrtoint" | "inttoptr" | "bitcast", operands=[inner]):
                return self.evaluated(inner)
            case Instruction("add", operands=[inner, Number(_, offset)]):
                base = self.evaluated(inner)
                return Immediate(base.constant + offset, base.symbols)
            case Instruction("getelementptr", operands=[inner, *indices]):
                base, offset, kind = self.evaluated(inner), 0, Type(element=value.pointee)
                for index in indices:
                    further, kind = kind.member(self.evaluated(index).constant)
                    offset += further
                return Immediate(signed((base.constant + offset) % (1 << WORD), WORD), base.symbols)
        raise refusal("this initial value", self.at)
