"""As much of an LLVM module as integer C needs: types with their layout, constants, instructions and functions."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from isa.diagnostics import Diagnostic, Error, Span
from ppca.regalloc.frames import aligned

WORD = 32
WORD_BYTES = WORD // 8


def refusal(what: str, at: Span | None) -> Error:
    return Error(Diagnostic(f"ppca does not compile {what}", at))


class Type(NamedTuple):
    size: int = 0  # bytes from one element of an array to the next
    alignment: int = 1
    bits: int = 0  # of an integer or a pointer
    element: "Type | None" = None  # of an array
    fields: tuple[tuple[int, "Type"], ...] = ()  # of a structure, each with its offset
    foreign: str = ""  # what to call it, if ppca can lay it out but not compute with it
    is_pointer: bool = False

    @staticmethod
    def scalar(bits: int, foreign: str = "") -> "Type":
        alignment = min(8, 1 << max(0, (bits - 1).bit_length() - 3))
        return Type(aligned((bits + 7) // 8, alignment), alignment, bits, foreign=foreign)

    @staticmethod
    def structure(members: list["Type"], packed: bool) -> "Type":
        fields, end = [], 0
        for member in members:
            start = end if packed else aligned(end, member.alignment)
            fields.append((start, member))
            end = start + member.size
        alignment = 1 if packed else max((member.alignment for member in members), default=1)
        return Type(aligned(end, alignment), alignment, fields=tuple(fields))

    def member(self, index: int) -> tuple[int, "Type"]:
        """Its offset and its type."""
        return (index * self.element.size, self.element) if self.element else self.fields[index]


VOID = Type()
POINTER = Type.scalar(WORD)._replace(is_pointer=True)


class Local(NamedTuple):
    type: Type
    name: str


class Global(NamedTuple):
    type: Type
    symbol: str


class Number(NamedTuple):
    """Also an aggregate of zeros, and any undefined value."""

    type: Type
    value: int


class Aggregate(NamedTuple):
    type: Type
    members: tuple["Value", ...]


class Passing(NamedTuple):
    """The attributes of a parameter, an argument or a result."""

    extension: str = ""  # `sext` or `zext`, where the caller must fill the word
    copied: Type | None = None  # it is this aggregate that is passed, and not the pointer to it
    restricted: bool = False
    alignment: int = 1


@dataclass(eq=False)
class Instruction:
    """Or a constant expression, which has no name and stands as an operand."""

    opcode: str
    type: Type = VOID
    operands: list["Value"] = field(default_factory=list)  # a call's callee is the last
    name: str = ""
    words: frozenset[str] = frozenset()  # flags, and a comparison's predicate
    labels: list[str] = field(default_factory=list)  # of a branch's targets, or of a phi's predecessors
    pointee: Type = VOID  # what `alloca` makes, or `getelementptr` indexes
    alignment: int = 1  # of an access; or what `llvm.assume` promises of its second operand
    passing: list[Passing] = field(default_factory=list)
    at: Span | None = None

    @property
    def callee(self) -> str:
        return self.operands[-1].symbol if self.opcode == "call" and isinstance(self.operands[-1], Global) else ""


Value = Local | Global | Number | Aggregate | Instruction


def addresses_in(value: Value) -> Iterator[str]:
    """The symbols that it uses as data."""
    if isinstance(value, Global):
        yield value.symbol
    elif isinstance(value, Aggregate | Instruction):
        parts = value.members if isinstance(value, Aggregate) else value.operands[: -1 if value.callee else None]
        yield from (symbol for part in parts for symbol in addresses_in(part))


@dataclass(eq=False)
class Function:
    name: str
    linkage: frozenset[str]
    result: Type
    returning: Passing
    parameters: list[tuple[Local, Passing]]
    section: str
    at: Span | None
    blocks: dict[str, list[Instruction]] = field(default_factory=dict)  # none for a declaration
    names: dict[str, str] = field(default_factory=dict)  # the C variable that each value is one of

    @property
    def instructions(self) -> list[Instruction]:
        return [instruction for block in self.blocks.values() for instruction in block]


class Variable(NamedTuple):
    name: str
    linkage: frozenset[str]  # with `constant` or `global`
    initial: Value | None  # none for another file's
    alignment: int
    section: str
    at: Span | None


class Module(NamedTuple):
    variables: list[Variable]
    functions: dict[str, Function]

    @property
    def symbols(self) -> list[Variable | Function]:
        return [*self.variables, *self.functions.values()]


def is_private(linkage: frozenset[str]) -> bool:
    return not linkage.isdisjoint(("private", "internal"))


def is_weak(linkage: frozenset[str]) -> bool:
    return not linkage.isdisjoint(("weak", "weak_odr", "linkonce", "linkonce_odr", "common", "extern_weak"))
