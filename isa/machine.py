"""A machine: everything that the rest of ppca may ask about a target."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, Protocol

from isa.diagnostics import Span
from isa.forms import Form, Op
from isa.packets import Packing
from isa.semantics import SCALAR, Effect, Expr, Read, const, substitute, walk
from isa.values import Register, Scope, Unit, is_virtual


@dataclass(frozen=True)
class RegisterClass:
    """What a variable may be declared as."""

    name: str
    registers: tuple[Register, ...]  # in order of preference
    halves: str = ""  # for pairs: the class of `v.lo` and `v.hi`

    @property
    def width(self) -> int:
        return self.registers[0].width


@dataclass(frozen=True)
class Controller:
    """A zero-overhead loop. Its `closer` is the operation that counts and jumps to `start`.

    With an `end` register the closer is never written: the hardware tries it after every packet, and its
    guard compares that register with the packet's address. In either case the closers of a packet are
    tried in the order of `Machine.controllers`, and once one jumps the rest do nothing.
    """

    start: Register
    end: Register | None
    count: Register
    extra_passes: int  # the body runs `count + extra_passes` times
    closer: Op
    cleared: tuple[Register, ...] = ()  # a set-up that loads both start and count also zeroes these


@dataclass(frozen=True)
class Helper:
    """Library routines that do not follow the calling convention."""

    pattern: str  # of their names, as for `fnmatch`
    reads: tuple[Register, ...]
    writes: tuple[Register, ...]


@dataclass(frozen=True)
class System:
    """How a trap reaches the operating system."""

    number: Register
    calls: Mapping[int, str]  # "write" and "exit"


@dataclass(frozen=True)
class Convention:
    stack: Register | None = None
    link: Register | None = None  # holds the return address
    arguments: tuple[Register, ...] = ()
    results: tuple[Register, ...] = ()
    saved: tuple[Register, ...] = ()  # by the callee
    control: tuple[Register, ...] = ()  # modes and the like: live everywhere, and a callee may change them
    stack_alignment: int = 8
    helpers: tuple[Helper, ...] = ()
    system: System | None = None
    code: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # the lines of assembly of some helpers
    abi: str = ""  # clang's target triple, where C must have that compiler's types and pass structures as it does


@dataclass(frozen=True)
class Modes:
    """The settings of a control register under which some instructions work in lanes."""

    register: Register | None = None
    settings: tuple[int, ...] = ()
    masks: tuple[Register, ...] = ()  # the control registers in which those leave a bit for each lane

    def under(self, setting: int | None, tree: Expr, widths: Mapping[Unit, int]) -> Expr:
        known, low = dict[tuple[Unit, ...], Expr](), 0
        for unit in self.register.units if self.register and setting is not None else ():
            known[unit,] = const((setting or 0) >> low, widths[unit])
            low += widths[unit]
        reads = (node for node in walk(tree) if isinstance(node, Read) and node.register.units in known)
        return substitute(tree, {node: known[node.register.units] for node in reads}) if known else tree


@dataclass(frozen=True)
class Timing:
    exposed: bool = False  # reading too early is a hazard, where an interlocked machine stalls
    stages_per_cycle: int = 1

    def distance(self, write_stage: int, read_stage: int) -> int:
        """How many packets after a write its value can be read."""
        return max(1, -((read_stage - write_stage) // self.stages_per_cycle))


class Instructions(Protocol):
    """The forms of a machine. Its description builds them on first use, since modes multiply to millions."""

    @property
    def operand_registers(self) -> frozenset[Register]: ...
    def stages(self, setting: Literal["read", "latency"]) -> set[int]: ...
    def suffixed_mnemonics(self) -> set[str]: ...
    def earliest_reads(self) -> dict[Unit, int]: ...
    def read(self, text: str, at: Span, scope: Scope) -> list[Op]: ...
    def variants(
        self, wanted: Callable[[Form], bool], most: int, sense: Callable[[Form], object] | None
    ) -> list[Form]: ...
    def mentioning(self, effects: Sequence[Effect], scratch: frozenset[str] = ...) -> Iterator[Form]: ...
    def all_mentioning(self, effects: Sequence[Effect], scratch: frozenset[str]) -> tuple[Form, ...]: ...
    def mentions(self, effects: Sequence[Effect], scratch: frozenset[str]) -> bool: ...
    def number_of(self, form: Form) -> tuple[int, ...]: ...
    def by_number(self, number: tuple[int, ...]) -> Form: ...
    def covering(self) -> list[Form]: ...


@dataclass(frozen=True, eq=False)
class Machine:
    name: str
    origin: str  # what loads it again: its name, or the path of its description
    parameters: Mapping[str, str | int]
    summary: str
    dialect: Literal["ti", "gnu"]
    endian: Literal["little", "big"]
    word: int  # bits in an address and in an immediate
    registers: Mapping[str, Register]  # by lower-case name and alias, the hidden ones included
    widths: Mapping[Unit, int]
    classes: Mapping[str, RegisterClass]
    flags: frozenset[Unit]  # condition flags: dead at exits, and their dead writes are unordered
    sticky: frozenset[Unit]  # guarded writes only ever set them, so those commute
    conjoined: frozenset[Unit]  # several writes in one packet are ANDed
    controllers: tuple[Controller, ...]
    convention: Convention
    timing: Timing
    instructions: Instructions = field(repr=False)
    packing: Packing = field(repr=False)
    properties: Mapping[str, int] = field(default_factory=dict)  # the description's `property` lines
    modes: Modes = Modes()
    # A file that needs the description's `extension` is read for a larger machine, whose `base` is this one.
    extended: "Callable[[], Machine] | None" = field(default=None, repr=False)
    base: "Machine | None" = field(default=None, repr=False)

    @cached_property
    def visible(self) -> Mapping[str, Register]:
        """The registers that assembly can name, and that a variable therefore cannot be called."""
        named = self.instructions.operand_registers
        return {name: register for name, register in self.registers.items() if register in named}

    @cached_property
    def not_labels(self) -> frozenset[str]:
        """What may start an operation although it has a colon: a pair, or a mnemonic with its suffix."""
        return frozenset(self.registers) | self.instructions.suffixed_mnemonics()

    @cached_property
    def by_units(self) -> Mapping[tuple[Unit, ...], Register]:
        return {register.units: register for register in reversed(list(self.registers.values()))}

    @cached_property
    def stack_units(self) -> frozenset[Unit]:
        return units_of([self.convention.stack])

    @cached_property
    def caller_saved(self) -> frozenset[Unit]:
        """What a call under the convention leaves undefined, apart from its results."""
        kept = (*self.convention.saved, *self.convention.control, self.convention.stack)
        return frozenset(self.widths) - units_of(kept)

    @cached_property
    def earliest_read(self) -> int:
        """The earliest stage at which anything is read."""
        return min(self.instructions.stages("read"))

    @cached_property
    def longest_wait(self) -> int:
        return self.timing.distance(max(self.instructions.stages("latency")), self.earliest_read)

    @cached_property
    def widest_scalar(self) -> int:
        return max(each.width for each in self.classes.values() if each.width <= SCALAR)

    @cached_property
    def roomiest_first(self) -> "Machine":
        """For code whose variables have no class yet: wherever several will do, the largest is tried first."""
        ordered = dict(sorted(self.classes.items(), key=lambda each: -len(each[1].registers)))
        sorted_out = replace(self, classes=ordered)
        return self if sorted_out.kinds(self.word) == self.kinds(self.word) else sorted_out

    def kinds(self, width: int) -> list[str]:
        """The classes whose registers are this wide."""
        return [name for name, each in self.classes.items() if each.width == width]

    def variable(self, name: str, kind: str, unique: str | None = None) -> Register:
        """A new variable of class `kind`. Variables with one `name` are told apart by `unique`."""
        declared, unit = self.classes[kind], f"%{unique or name}"
        return Register(name, declared.width, (f"{unit}.lo", f"{unit}.hi") if declared.halves else (unit,), kind)

    def parts(self, register: Register) -> list[tuple[Unit, int, int]]:
        """Each unit of `register`, with its lowest bit and its width."""
        found, low = [], 0
        for unit in register.units:
            width = register.width // len(register.units) if is_virtual(unit) else self.widths[unit]
            found.append((unit, low, width))
            low += width
        return found

    def halves(self, pair: Register) -> tuple[Register, Register]:
        """The low and the high half of a variable of a pair class."""
        kind, (low, high) = self.classes[pair.kind].halves, pair.units
        width = pair.width // 2
        return Register(f"{pair}.lo", width, (low,), kind), Register(f"{pair}.hi", width, (high,), kind)


def units_of(registers: Sequence[Register | None]) -> frozenset[Unit]:
    return frozenset(unit for register in registers if register for unit in register.units)
