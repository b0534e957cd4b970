"""A file of assembly as a flat list of statements: what is read, simulated, checked and printed.

Macros, repetitions, conditionals and includes are already expanded. The statements that only the
assembler cares about keep their `text`, and are printed from it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from isa.diagnostics import Diagnostic, Span
from isa.forms import Op
from isa.machine import Machine
from isa.records import record
from isa.values import Immediate, Register


@dataclass(frozen=True)
class Label:
    name: str  # unique in its file: a numeric label is given a name
    at: Span | None = None


@record()
class Packet:
    """Operations that issue together, in the order written, and any written loop closers after them."""

    ops: tuple[Op, ...]
    at: Span | None = None
    # How many following packets run before its jump acts: the forms' `delay`, or 0 under `.linear` and
    # `.nodelay`. An operation that only measures from `here`, as a loop set-up may, does not count.
    slots: int = 0


@dataclass(frozen=True)
class Comment:
    """A line that holds no statement. An operation's comments, above it or beside it, are in `Op`."""

    text: str | None  # without the comment sign; None for a blank line


@dataclass(frozen=True)
class Section:
    name: str  # as written, with a suffix if the section has a group or a `unique` id
    executable: bool
    writable: bool
    text: str
    at: Span | None = None
    group: str = ""  # the linker keeps or drops the sections of a group together


@dataclass(frozen=True)
class Data:
    """Bytes of a section: `values` of `size` bytes each, or raw `content`, or `zeros`."""

    text: str
    size: int = 1
    values: tuple[Immediate, ...] = ()
    content: bytes = b""
    zeros: int = 0
    at: Span | None = None
    # Where only the layout knows the length: `values` in LEB128, or `content` repeated `count` times.
    leb128: Literal["signed", "unsigned"] | None = None
    count: Immediate | None = None


@dataclass(frozen=True)
class Align:
    boundary: int
    text: str
    at: Span | None = None
    fill: bytes = b""  # repeated; none for zeros in data and nops in code
    most: int | None = None  # bytes to skip; if more are needed, none is


@dataclass(frozen=True)
class Reserve:
    """Zeroed space for a symbol outside the current section: `.bss`, `.usect`, `.comm`, `.lcomm`."""

    name: str
    size: int
    boundary: int
    exported: bool
    text: str
    at: Span | None = None


@dataclass(frozen=True)
class Define:
    """A symbol with a value. Its uses hold that value, or the name if the linker tells the two apart."""

    name: str
    value: Immediate
    text: str
    at: Span | None = None
    reference: bool = False  # `.weakref`: it means the definition that the linker takes, not this file's


@dataclass(frozen=True)
class Declare:
    """`.globl`, `.ref`, `.type f,@function` and their kin."""

    what: Literal["global", "external", "function"]
    names: tuple[str, ...]
    text: str
    at: Span | None = None
    weak: bool = False  # the linker may take another file's definition instead


@dataclass(frozen=True)
class Verbatim:
    """A directive that changes nothing ppca models, such as `.size` or `.file`."""

    text: str
    at: Span | None = None


@dataclass(frozen=True)
class Unmodelled:
    """A whole packet of a plain assembly file that the description cannot read."""

    text: str
    why: Diagnostic
    size: int  # bytes, estimated
    at: Span | None = None


class Item(NamedTuple):
    """A member of a directive's list. An output binds a name to a register: `.entry from=a0`."""

    name: str
    register: Register
    at: Span | None = None


HintKind = Literal[
    "target", "reg", "dummy", "entry", "uexit", "cexit", "ujump", "cjump", "lock", "free", "live",
    "linear", "nodelay", "pack", "nopack", "restrict", "volatile", "trip", "independent", "aligned",
    "ordinary", "spill", "parameters",
]  # fmt: skip
WHOLE_FILE: tuple[HintKind, ...] = ("ordinary", "spill")  # what the options of those names say


@dataclass(frozen=True)
class Hint:
    """One of ppca's own directives. In an output it is a comment that ppca reads back."""

    kind: HintKind
    items: tuple[Item, ...] = ()
    words: tuple[str, ...] = ()  # the labels of a jump, the name of a target, the class of a `.reg`, parameters
    numbers: tuple[int, ...] = ()  # of `.trip`
    at: Span | None = None


Statement = (
    Label | Packet | Comment | Section | Data | Align | Reserve | Define | Declare | Verbatim | Unmodelled | Hint
)


@dataclass(frozen=True)
class Program:
    machine: Machine
    statements: tuple[Statement, ...]
    serial: bool  # a `.p` file: each packet sees every earlier result, and no packet needs to be legal yet
    file: str = ""
    warnings: tuple[Diagnostic, ...] = ()
    includes: tuple[str, ...] = ()
    ordinary: bool = False  # promised: no device or atomic access, and callers rely only on the calling convention
    plain: frozenset[Op] = frozenset()  # promised by the build that printed it: no device observes their accesses
    compiled: bool = False  # ppca made it from C or LLVM IR

    def __hash__(self) -> int:
        """Quick, since the checks look up what they know of a program over and over."""
        return hash((self.file, len(self.statements)))

    def hints(self, kind: HintKind) -> list[Hint]:
        return [each for each in self.statements if isinstance(each, Hint) and each.kind == kind]

    @cached_property
    def parameters(self) -> Mapping[str, Mapping[str, Sequence[Register | int]]]:
        """By routine and by name: each word's register or offset on the stack, the least significant first."""

        def places(members: Sequence[str]) -> dict[str, list[Register | int]]:
            found: dict[str, list[Register | int]] = {}
            for name, listed in (member.split("=") for member in members):
                while name in found:  # C may call a parameter what the pointer to its result is called
                    name += "_"
                words = listed.split(":")[::-1]
                found[name] = [int(each) if each.isdecimal() else self.machine.visible[each] for each in words]
            return found

        return {hint.words[0]: places(hint.words[1:]) for hint in self.hints("parameters")}

    def arguments_of(self, routine: str | None) -> tuple[Register, ...]:
        """The registers in which a call passes anything."""
        if routine is None or routine not in self.parameters:
            return self.machine.convention.arguments
        return tuple(each for own in self.parameters[routine].values() for each in own if isinstance(each, Register))
