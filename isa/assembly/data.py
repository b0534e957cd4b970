"""Read the directives that the assembler will act on: data, alignment and declarations.

Each keeps its text for the output, and says what it means to the layout. Offsets in data are followed
as they are read, which gives the distances between labels there.
"""

import re
import struct
from collections import Counter
from collections.abc import Callable, Iterable
from typing import Literal

from isa.assembly import limits
from isa.assembly.clauses import Clause, Field
from isa.assembly.placement import size_of
from isa.assembly.program import Align, Data, Declare, Reserve, Statement, Verbatim
from isa.assembly.sections import Sections
from isa.assembly.symbols import Symbols
from isa.diagnostics import Diagnostic
from isa.machine import Machine
from isa.values import Immediate

INTEGER_SIZES = {
    ".byte": 1, ".ubyte": 1, ".char": 1, ".uchar": 1,
    ".half": 2, ".uhalf": 2, ".hword": 2, ".short": 2, ".ushort": 2, ".2byte": 2,
    ".word": 4, ".uword": 4, ".int": 4, ".uint": 4, ".long": 4, ".ulong": 4, ".4byte": 4,
    ".quad": 8, ".8byte": 8,
}  # fmt: skip
_FLOAT_FORMATS = {".float": "f", ".single": "f", ".double": "d"}
_DECLARED: dict[str, Literal["global", "external"]] = {
    ".global": "global", ".globl": "global", ".def": "global", ".weak": "global",
    ".ref": "external", ".extern": "external",
}  # fmt: skip
_INERT = {
    "gnu": ".size .file .ident .attribute .addrsig .addrsig_sym .loc .loc_label .hidden .protected .internal"
    " .falign .symver .cg_profile .print",
    "ti": ".title .list .nolist .mlist .mnolist .page .length .width .tab .option .sslist .ssnolist .fclist"
    " .fcnolist .drlist .drnolist .file .line .sym .func .endfunc .block .endblock .stag .etag .utag .member"
    " .eos .version",
}

Handler = Callable[[Clause], Statement]


class Directives:
    """Reads a file's directives in order."""

    def __init__(self, machine: Machine, symbols: Symbols) -> None:
        self.machine = machine
        self.symbols = symbols
        self.sections = Sections(machine.dialect)
        self.offsets: Counter[str] = Counter()  # of the data alone
        self._local: set[str] = set()
        self._bytes = 0
        self.handlers: dict[str, Handler] = {
            **dict.fromkeys(INTEGER_SIZES, self._integers),
            **dict.fromkeys(_FLOAT_FORMATS, self._floats),
            **dict.fromkeys(_DECLARED, _declare),
            **dict.fromkeys(_INERT[machine.dialect].split(), _verbatim),
            **self.sections.handlers,
            ".align": self._align,
            ".space": self._space,
            **(self._gnu_handlers() if machine.dialect == "gnu" else self._ti_handlers()),
        }

    def read(self, clause: Clause) -> Statement | None:
        """None if the directive is none of these."""
        handler = _verbatim if clause.word.startswith(".cfi_") else self.handlers.get(clause.word)
        return handler(clause) if handler else None

    def advance(self, statement: Statement) -> None:
        if isinstance(statement, Data | Align):
            self.offsets[self.sections.current.name] += size_of(statement, self.offsets[self.sections.current.name])

    def _gnu_handlers(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys((".ascii", ".asciz", ".string"), self._strings),
            **dict.fromkeys((".skip", ".zero"), self._space),
            **dict.fromkeys((".balign", ".p2align"), self._align),
            **dict.fromkeys((".uleb128", ".sleb128"), self._leb128),
            **dict.fromkeys((".comm", ".common", ".lcomm", ".lcommon"), self._reserve),
            ".fill": self._fill,
            ".type": _type,
            ".local": self._declare_local,
        }

    def _ti_handlers(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys((".string", ".cstring"), self._strings),
            **dict.fromkeys((".bss", ".usect"), self._reserve),
        }

    def _integers(self, clause: Clause) -> Data:
        size = INTEGER_SIZES[clause.word]
        values = tuple(self._fitting(member, size) for member in clause.arguments(1))
        return Data(clause.printed, size, values, at=clause.at)

    def _fitting(self, member: Field, size: int) -> Immediate:
        value = self.symbols.value(member)
        if not value.symbols and not -(1 << 8 * size - 1) <= value.constant < 1 << 8 * size:
            raise member.error(f"{value.constant} does not fit in {8 * size} bits")
        return value

    def _floats(self, clause: Clause) -> Data:
        layout = (">" if self.machine.endian == "big" else "<") + _FLOAT_FORMATS[clause.word]
        content = b""
        for member in clause.arguments(1):
            try:
                content += struct.pack(layout, float(member.text))
            except (ValueError, OverflowError):
                raise member.error(f"`{member.text}` is not a number that `{clause.word}` can hold") from None
        return Data(clause.printed, struct.calcsize(layout), content=content, at=clause.at)

    def _strings(self, clause: Clause) -> Data:
        members = clause.arguments(1)
        if self.machine.dialect == "gnu":
            end = b"" if clause.word == ".ascii" else b"\0"
            return Data(clause.printed, content=b"".join(m.string() + end for m in members), at=clause.at)
        pieces = (m.string() if m.text.startswith('"') else self._byte(m) for m in members)
        return Data(clause.printed, content=b"".join(pieces) + b"\0" * (clause.word == ".cstring"), at=clause.at)

    def _byte(self, member: Field) -> bytes:
        return bytes([self.symbols.constant(member) & 0xFF])

    def _leb128(self, clause: Clause) -> Data:
        values = [self.symbols.value(member) for member in clause.arguments(1)]
        # Only debugging sections encode distances in code this way, and they are not loaded.
        groups = (group for v in values for group in _seven_bit_groups(v.constant, clause.word == ".sleb128"))
        symbolic = tuple(value for value in values if value.symbols)
        return Data(clause.printed, values=symbolic, content=bytes(groups), at=clause.at)

    def _space(self, clause: Clause) -> Data:
        count, *fill = clause.arguments(1, 2)
        return self._repeated(clause, count, self._byte(fill[0]) if fill else b"\0")

    def _fill(self, clause: Clause) -> Data:
        count, *rest = clause.arguments(1, 3)
        size = min(8, max(0, self.symbols.constant(rest[0]))) if rest else 1
        value = self.symbols.constant(rest[1]) % (1 << 8 * min(size, 4)) if len(rest) > 1 else 0
        return self._repeated(clause, count, value.to_bytes(size, self.machine.endian))

    def _repeated(self, clause: Clause, count: Field, pattern: bytes) -> Data:
        times = self._count(count, len(pattern))
        if any(pattern):
            return Data(clause.printed, content=pattern * times, at=clause.at)
        return Data(clause.printed, zeros=len(pattern) * times, at=clause.at)

    def _count(self, expression: Field, each: int = 1) -> int:
        count = self.symbols.constant(expression)
        if count < 0:
            raise expression.error(f"a size cannot be negative, and this is {count}")
        self._spend(count * each, expression)
        return count

    def _spend(self, size: int, cause: Field) -> None:
        self._bytes += size
        if self._bytes > limits.DATA_BYTES:
            message = f"the file's data grows beyond the limit of {limits.DATA_BYTES >> 20} MB"
            raise limits.Fatal(Diagnostic(message, cause.at))

    def _boundary(self, expression: Field, exponent: bool = False) -> int:
        number = self.symbols.constant(expression)
        boundary = 1 << number if exponent and 0 <= number < 64 else -1 if exponent else number or 1
        if not (0 < boundary <= limits.ALIGNMENT and boundary.bit_count() == 1):
            raise expression.error(f"an alignment must be a power of two, up to {limits.ALIGNMENT:,} bytes")
        self._spend(boundary, expression)
        return boundary

    def _align(self, clause: Clause) -> Align:
        members = clause.arguments(self.machine.dialect == "gnu", 3)
        if not members:
            return Align(self.machine.packing.size((self.machine.packing.nop,)), clause.printed, clause.at)
        return Align(self._boundary(members[0], clause.word == ".p2align"), clause.printed, clause.at)

    def _reserve(self, clause: Clause) -> Reserve:
        first, size, *rest = clause.arguments(2, 4)
        name = (clause.named() if clause.word == ".usect" else first).name()
        count = self._count(size)
        natural = min(8, count & -count or 1)
        boundary = self._boundary(rest[0]) if rest and rest[0].text else natural
        exported = clause.word.startswith(".comm") and name not in self._local
        return Reserve(name, count, boundary, exported, clause.printed, clause.at)

    def _declare_local(self, clause: Clause) -> Verbatim:
        self._local.update(member.name() for member in clause.arguments(1))
        return _verbatim(clause)


def _verbatim(clause: Clause) -> Verbatim:
    return Verbatim(clause.printed, clause.at)


def _declare(clause: Clause) -> Declare:
    names = tuple(member.name() for member in clause.arguments(1))
    return Declare(_DECLARED[clause.word], names, clause.printed, clause.at, weak=clause.word == ".weak")


def _type(clause: Clause) -> Declare | Verbatim:
    found = re.fullmatch(r"([^\s,]+)[\s,]+\W?(?:function|STT_FUNC)\W?", clause.operands.text)
    return Declare("function", (found[1],), clause.printed, clause.at) if found else _verbatim(clause)


def _seven_bit_groups(number: int, is_signed: bool) -> Iterable[int]:
    number = number if is_signed else number % (1 << 64)
    bits = (~number if number < 0 else number).bit_length() + is_signed
    last = max(0, bits - 1) // 7
    return (number >> 7 * index & 0x7F | (index < last) << 7 for index in range(last + 1))
