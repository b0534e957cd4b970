"""Read the directives that the assembler will act on: data, alignment and declarations.

Each keeps its text for the output, and says what it means to the layout. Offsets in data are followed
as they are read, which gives the distances between labels there. A statement whose size ppca might
get wrong ends a fragment, and a distance across it is left to the assembler.
"""

import base64
import re
from collections.abc import Callable
from functools import partial
from typing import Literal

from isa.assembly import limits
from isa.assembly.clauses import Clause, Field
from isa.assembly.encodings import ieee, leb128
from isa.assembly.expressions import add
from isa.assembly.placement import RESERVED_SECTION, size_of
from isa.assembly.program import Align, Data, Declare, Reserve, Statement, Verbatim
from isa.assembly.sections import Sections
from isa.assembly.source import QUOTED
from isa.assembly.symbols import Anchor, Symbols
from isa.diagnostics import Diagnostic
from isa.machine import Machine
from isa.values import HERE, Immediate

INTEGER_SIZES = {
    ".byte": 1, ".ubyte": 1, ".char": 1, ".uchar": 1,
    ".half": 2, ".uhalf": 2, ".hword": 2, ".short": 2, ".ushort": 2, ".2byte": 2,
    ".word": 4, ".uword": 4, ".int": 4, ".uint": 4, ".long": 4, ".ulong": 4, ".4byte": 4,
    ".quad": 8, ".8byte": 8,
}  # fmt: skip
_FLOAT_SIZES = {".float": 4, ".single": 4, ".double": 8}
# The suffixes of `.dc` (constants), `.dcb` (a block of one constant) and `.ds` (space).
_SUFFIXES = {"": 2, ".b": 1, ".w": 2, ".l": 4, ".s": 4, ".d": 8}
_REAL_SUFFIXES = (".s", ".d")
_ALIGNMENTS = {".balign": 1, ".balignw": 2, ".balignl": 4, ".p2align": 1, ".p2alignw": 2, ".p2alignl": 4, ".align32": 4}
_DECLARED: dict[str, Literal["global", "external"]] = {
    ".global": "global", ".globl": "global", ".def": "global", ".weak": "global",
    ".ref": "external", ".extern": "external",
}  # fmt: skip
_INERT = {
    "gnu": ".size .file .ident .attribute .addrsig .addrsig_sym .loc .loc_label .hidden .protected .internal"
    " .falign .symver .cg_profile .print .version .line .lto_discard .no_dead_strip",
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
        self._ends: dict[str, Anchor] = {}  # of each section's data
        self._local: set[str] = set()
        self._bytes = 0
        self.handlers: dict[str, Handler] = {
            **{word: partial(self._integers, size) for word, size in INTEGER_SIZES.items()},
            **{word: partial(self._floats, size) for word, size in _FLOAT_SIZES.items()},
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

    @property
    def here(self) -> Anchor:
        return self._end(self.sections.current.name)

    def advance(self, statement: Statement) -> None:
        if isinstance(statement, Data | Align | Reserve):
            section, fragment, offset = (
                self._end(RESERVED_SECTION.name) if isinstance(statement, Reserve) else self.here
            )
            certain = _has_certain_size(statement, fragment) or self.machine.dialect == "ti"
            size = 0 if isinstance(statement, Reserve) else size_of(statement, offset)
            self._ends[section] = Anchor(section, fragment + (not certain), offset + size)

    def _end(self, section: str) -> Anchor:
        return self._ends.get(section) or Anchor(section, 0, 0)

    def _gnu_handlers(self) -> dict[str, Handler]:
        return {
            **dict.fromkeys((".ascii", ".asciz", ".string"), self._strings),
            **dict.fromkeys((".skip", ".zero"), self._space),
            **dict.fromkeys(_ALIGNMENTS, self._align),
            **{
                f".dc{suffix}": partial(self._floats if suffix in _REAL_SUFFIXES else self._integers, size)
                for suffix, size in (_SUFFIXES | {".a": self.machine.word // 8}).items()
            },
            **{f".dcb{suffix}": partial(self._block, size) for suffix, size in _SUFFIXES.items()},
            **{
                f".ds{suffix}": partial(self._storage, size)
                for suffix, size in (_SUFFIXES | {".x": 12, ".p": 12}).items()
            },
            ".value": partial(self._integers, 2),
            ".octa": self._octas,
            ".base64": self._base64,
            ".org": self._origin,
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

    def _members(self, clause: Clause) -> list[Field]:
        """A macro may leave a list empty, and only TI's assembler minds."""
        return clause.arguments(self.machine.dialect == "ti")

    def _integers(self, size: int, clause: Clause) -> Data:
        values = tuple(self._fitting(member, size) for member in self._members(clause))
        return Data(clause.printed, size, values, at=clause.at)

    def _fitting(self, member: Field, size: int) -> Immediate:
        value = self.symbols.value(member)
        if not value.symbols and not -(1 << 8 * size - 1) <= value.constant < 1 << 8 * size:
            raise member.error(f"{value.constant} does not fit in {8 * size} bits")
        return value

    def _octas(self, clause: Clause) -> Data:
        content = b""
        for member in self._members(clause):
            try:
                number = int(member.text, 8 if re.fullmatch("0[0-7]+", member.text) else 0)
                content += number.to_bytes(16, self.machine.endian)
            except (ValueError, OverflowError):
                raise member.error(f"`{member.text}` is not an unsigned number of 128 bits") from None
        return Data(clause.printed, content=content, at=clause.at)

    def _floats(self, size: int, clause: Clause) -> Data:
        content = b"".join(self._real(member, size, clause) for member in self._members(clause))
        return Data(clause.printed, size, content=content, at=clause.at)

    def _real(self, member: Field, size: int, clause: Clause) -> bytes:
        try:
            return ieee(member.text, size, self.machine.endian)
        except (ValueError, OverflowError):
            raise member.error(f"`{member.text}` is not a number that `{clause.word}` can hold") from None

    def _base64(self, clause: Clause) -> Data:
        try:
            content = b"".join(base64.b64decode(member.string(), validate=True) for member in clause.arguments(1))
        except ValueError:
            raise clause.operands.error("this is not base64") from None
        return Data(clause.printed, content=content, at=clause.at)

    def _strings(self, clause: Clause) -> Data:
        members = self._members(clause)
        if clause.word == ".ascii":
            members = [piece for member in members for piece in _juxtaposed(member)]
        if self.machine.dialect == "gnu":
            end = b"" if clause.word == ".ascii" else b"\0"
            return Data(clause.printed, content=b"".join(m.string() + end for m in members), at=clause.at)
        pieces = (m.string() if m.text.startswith('"') else self._byte(m) for m in members)
        return Data(clause.printed, content=b"".join(pieces) + b"\0" * (clause.word == ".cstring"), at=clause.at)

    def _byte(self, member: Field) -> bytes:
        return bytes([self.symbols.constant(member) & 0xFF])

    def _leb128(self, clause: Clause) -> Data:
        values = tuple(self.symbols.value(member) for member in self._members(clause))
        is_signed = clause.word == ".sleb128"
        if any(value.symbols for value in values):
            return Data(clause.printed, values=values, at=clause.at, leb128="signed" if is_signed else "unsigned")
        return Data(clause.printed, content=b"".join(leb128(v.constant, is_signed) for v in values), at=clause.at)

    def _space(self, clause: Clause) -> Data:
        count, *fill = clause.arguments(1, 2)
        return self._repeated(clause, count, self._byte(fill[0]) if fill else b"\0")

    def _fill(self, clause: Clause) -> Data:
        count, *rest = clause.arguments(1, 3)
        size = min(8, max(0, self.symbols.constant(rest[0]))) if rest else 1
        value = self.symbols.constant(rest[1]) % (1 << 8 * min(size, 4)) if len(rest) > 1 else 0
        return self._repeated(clause, count, value.to_bytes(size, self.machine.endian))

    def _block(self, size: int, clause: Clause) -> Data:
        count, member = clause.arguments(2, 2)
        if clause.word.endswith(_REAL_SUFFIXES):
            return self._repeated(clause, count, self._real(member, size, clause))
        value = self._fitting(member, size)
        return Data(clause.printed, size, (value,) * self._count(count, size), at=clause.at)

    def _storage(self, size: int, clause: Clause) -> Data:
        return self._repeated(clause, clause.arguments(1, 1)[0], bytes(size))

    def _origin(self, clause: Clause) -> Data:
        offset, *fill = clause.arguments(1, 2)
        target = self.symbols.value(offset, exact=True)
        if not self.symbols.is_placed(target):
            raise offset.error("`.org` needs an offset in this section")
        self._spend(max(0, target.constant), offset)
        count = add(target, Immediate.address_of(HERE), -1)
        return Data(clause.printed, content=self._byte(fill[0]) if fill else b"\0", at=clause.at, count=count)

    def _repeated(self, clause: Clause, count: Field, pattern: bytes) -> Data:
        if (distance := self.symbols.count(count)).symbols:
            self._spend(max(0, distance.constant) * len(pattern), count)
            return Data(clause.printed, content=pattern, at=clause.at, count=distance)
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
        members = clause.arguments(int(self.machine.dialect == "gnu"), 3)
        if not members:
            return Align(self.machine.packing.size((self.machine.packing.nop,)), clause.printed, clause.at)
        boundary = self._boundary(members[0], clause.word.startswith(".p2align"))
        fill, most = (self.symbols.constant(m[0]) if m and m[0].text else None for m in (members[1:], members[2:]))
        size = _ALIGNMENTS.get(clause.word, 1)
        pattern = b"" if fill is None else (fill % (1 << 8 * size)).to_bytes(size, self.machine.endian)
        return Align(boundary, clause.printed, clause.at, pattern, most if most and 0 < most < boundary else None)

    def _reserve(self, clause: Clause) -> Reserve:
        first, size, *rest = clause.arguments(2, 4)
        name = (clause.named() if clause.word == ".usect" else first).symbol()
        count = self._count(size)
        natural = min(8, count & -count or 1)
        boundary = self._boundary(rest[0]) if rest and rest[0].text else natural
        exported = clause.word.startswith(".comm") and name not in self._local
        text = f"{name}: .usect {clause.operands.text}" if clause.word == ".usect" else clause.printed
        return Reserve(name, count, boundary, exported, text, clause.at)

    def _declare_local(self, clause: Clause) -> Verbatim:
        self._local.update(member.symbol() for member in clause.arguments(1))
        return _verbatim(clause)


def _verbatim(clause: Clause) -> Verbatim:
    return Verbatim(clause.printed, clause.at)


def _declare(clause: Clause) -> Declare:
    names = tuple(member.symbol() for member in clause.arguments(1))
    return Declare(_DECLARED[clause.word], names, clause.printed, clause.at, weak=clause.word == ".weak")


def _type(clause: Clause) -> Declare | Verbatim:
    found = re.fullmatch(r'("[^"]*"|[^\s,]+)[\s,]+\W?(?:function|STT_FUNC)\W?', clause.operands.text)
    return Declare("function", (found[1],), clause.printed, clause.at) if found else _verbatim(clause)


def _juxtaposed(member: Field) -> list[Field]:
    """The strings of `"a" "b"`."""
    if not re.fullmatch(rf"(?:(?:{QUOTED})\s*)+", member.text):
        return [member]
    return [member.part(*found.span()) for found in re.finditer(QUOTED, member.text)]


def _has_certain_size(statement: Data | Align | Reserve, fragment: int) -> bool:
    match statement:
        case Data():
            return not (statement.leb128 or statement.count)
        case Align():  # it depends on the offset, which only the first fragment knows
            return fragment == 0 and statement.most is None and not statement.fill
    return False
