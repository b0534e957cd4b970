"""A form is one instruction with every mode chosen; an operation is a form with its operands."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, lru_cache, wraps
from typing import Any, Generic, NamedTuple, TypeVar

from isa.diagnostics import Span
from isa.idioms import units_needed
from isa.records import record
from isa.semantics import (
    FALSE,
    SCALAR,
    TRUE,
    Effect,
    Expr,
    Jump,
    Load,
    Operand,
    Read,
    Store,
    Trap,
    Write,
    bind,
    inputs,
    signed,
    unrounded,
    walk,
)
from isa.values import Immediate, Register, Unit, Value

Known = TypeVar("Known")
_TIGHTER = frozenset("-*&|^~<>\\")  # operators of a syntax, beside which `table+4` needs parentheses

# For each promise that divides memory, the part that an access is in. Accesses in different parts never overlap.
Region = frozenset[tuple[str, str]]


@dataclass(frozen=True)
class RegisterOperand:
    name: str
    registers: frozenset[Register]
    read_stage: int | None = None  # where it differs from the form's
    write_stage: int | None = None
    halves: str = ""  # of pairs: their halves' class

    @cached_property
    def width(self) -> int:
        return next(iter(self.registers)).width

    @cached_property
    def kinds(self) -> frozenset[str]:
        return frozenset(register.kind for register in self.registers)

    @cached_property
    def zero(self) -> Register | None:
        """One that always reads zero."""
        return min((register for register in self.registers if not register.units), default=None)

    def accepts(self, value: Value) -> bool:
        if not isinstance(value, Register):
            return False
        return value in self.registers or (value.kind in self.kinds and value.virtual)


@dataclass(frozen=True)
class ImmediateOperand:
    name: str
    width: int  # in the semantics, whatever the size of its field
    low: int
    high: int
    scale: int = 1
    symbolic: bool = False  # the linker can fill it in
    reach: int = 0  # for a code label: how many bytes away it may lie
    direct: bool = False  # and whether it must be reached without the linker's stub

    def accepts(self, value: Value) -> bool:
        if not isinstance(value, Immediate):
            return False
        if value.symbols:
            return self.symbolic and not (self.direct and value.through_stub)
        number = value.constant
        if self.low < 0 and 0 <= number < 1 << self.width:
            number = signed(number, self.width)
        return self.low <= number <= self.high and number % self.scale == 0


OperandKind = RegisterOperand | ImmediateOperand


@dataclass(frozen=True, eq=False)
class Constraint:
    """A description's `where`: a test on registers' codes and immediates' values."""

    operands: tuple[int, ...]
    holds: Callable[..., bool]  # takes those operands' values, in order
    text: str


class Access(NamedTuple):
    """A register that an operation reads or writes."""

    register: Register
    stage: int
    operand: int | None  # None where the instruction implies it
    new: bool = False  # of a read
    guard: Expr = TRUE  # of a write, in terms of the form's operands


def _stages(accesses: Iterable[Access], pick: Callable[[int, int], int]) -> dict[Unit, int]:
    found: dict[Unit, int] = {}
    for register, stage, *_ in accesses:
        for unit in register.units:
            found[unit] = pick(stage, found.get(unit, stage))
    return found


class MemoryAccess(NamedTuple):
    address: Expr
    size: int
    stores: bool
    rounds: bool = False  # it ignores the low bits of `address`

    @staticmethod
    def of(address: Expr, width: int, stores: bool) -> "MemoryAccess":
        pointer = unrounded(address, width // 8)
        return MemoryAccess(pointer, width // 8, stores, pointer is not address)


@dataclass(frozen=True, slots=True)
class Settings:
    """A form's settings. The fields are those that ppca reads; docs/descriptions.md says what each means."""

    numbers: Mapping[str, int]  # all that are not 0, by name, for the description's rules and resources
    declared: frozenset[str] = field(repr=False)  # the names that the description uses anywhere
    latency: int = 0
    read: int = 0
    size: int = 0
    delay: int = 0
    priority: int = 0
    variant: int = 0
    hint: int = 0
    more_slots: int = 0
    bypass: bool = False
    call: bool = False
    closer: bool = False
    defines: bool = False
    disturbs_flags: bool = False
    forwards: bool = False
    fused: bool = False
    hidden: bool = False
    inseparable: bool = False
    suffix: bool = False
    transient: bool = False
    volatile: bool = False
    written: bool = False
    # These follow from the form's meaning.
    load: bool = False
    store: bool = False
    branch: bool = False
    conditional: bool = False
    new: bool = False

    @staticmethod
    def of(numbers: Mapping[str, int], declared: frozenset[str]) -> "Settings":
        numbers = {name: value for name, value in numbers.items() if value}
        typed = {name: kind(numbers[name]) for name, kind in SETTING_TYPES.items() if name in numbers}
        return Settings(numbers, declared, **typed)

    @property
    def flow(self) -> tuple[int, bool, int]:
        """Equal for jumps that can stand in for each other."""
        return self.delay, self.call, self.hint

    def own(self, name: str) -> int:
        """A setting that only this machine has, for its encoder."""
        if name not in self.declared:
            raise KeyError(f"the description has no setting `{name}`")
        return self.numbers.get(name, 0)


SETTING_TYPES = {name: kind for name, kind in Settings.__annotations__.items() if kind in (int, bool)}


@dataclass(frozen=True, eq=False)
class Form:
    """Forms are made once by their machine, and compare by identity."""

    family: str  # the description's instruction class
    syntax: tuple[str | int, ...]  # literal text, and operands by index
    operands: tuple[OperandKind, ...]
    effects: tuple[Effect, ...]
    slots: tuple[str, ...]  # it takes one of these, if there are any
    settings: Settings
    constraints: tuple[Constraint, ...] = ()
    disturbs: tuple[Unit, ...] = ()  # left alone by the model, though the chip may write them
    rank: tuple[int, ...] = ()  # its place in the description: earlier forms are preferred
    at: Span | None = None
    plain: "Form | None" = None  # of a variant whose reads are bypassed: the form that it was made from
    bypassed: frozenset[tuple[int, int]] = frozenset()  # and which units those are, by operand and position
    derivation: object = None  # how its description gives it

    def __str__(self) -> str:
        return "".join(p if isinstance(p, str) else f"<{self.operands[p].name}>" for p in self.syntax)

    __repr__ = __str__

    @cached_property
    def signature(self) -> str:
        """Equal for forms that pack alike."""
        return f"{self.family} {self.slots} {sorted(self.settings.numbers.items())}"

    @cached_property
    def nodes(self) -> tuple[Expr, ...]:
        return tuple(walk(*(root for effect in self.effects for root in inputs(effect))))

    @cached_property
    def sources(self) -> tuple[Operand | Read, ...]:
        return tuple(dict.fromkeys(node for node in self.nodes if isinstance(node, Operand | Read)))

    @property
    def reach(self) -> int:
        """How many bytes away its label may lie; 0 if it takes none."""
        return max((kind.reach for kind in self.operands if isinstance(kind, ImmediateOperand)), default=0)

    @cached_property
    def transfers_control(self) -> bool:
        return any(isinstance(effect, Jump | Trap) for effect in self.effects)

    def unmet(self, args: tuple[Value, ...]) -> Constraint | None:
        """A constraint that `args` break. Those on variables wait for the allocator."""
        for constraint in self.constraints:
            values = [args[index] for index in constraint.operands]
            if not any(isinstance(v, Register) and v.virtual for v in values) and not constraint.holds(*values):
                return constraint
        return None

    def accepts(self, args: tuple[Value, ...]) -> bool:
        for kind, arg in zip(self.operands, args, strict=True):
            if not kind.accepts(arg):
                return False
        return not self.constraints or self.unmet(args) is None


@lru_cache(maxsize=1 << 16)
def _known_of(form: Form, args: tuple[Value, ...], fresh: bool) -> dict[str, Any]:
    return {}


class _shared(Generic[Known]):
    """A cached property that follows from the form and the operands alone.

    Passes make many copies of an operation. Its fields are slots, so all that read alike can have one `__dict__`.
    """

    def __init__(self, compute: Callable[["Op"], Known]) -> None:
        self.compute, self.name = compute, compute.__name__

    def __get__(self, op: "Op", owner: type) -> Known:
        known: dict[str, Known] = op.__dict__
        # Equal symbols may differ, as by `@PLT`.
        if not (known or [arg for arg in op.args if isinstance(arg, Immediate) and arg.symbols]):
            known = op.__dict__ = _known_of(op.form, op.args, op.fresh)
        if self.name not in known:
            known[self.name] = self.compute(op)
        return known[self.name]


def per_op(compute: Callable[["Op"], Known]) -> Callable[["Op"], Known]:
    """Remember a function of the form and the operands, as a `_shared` property is. Callers share the result."""
    shared = _shared(compute)
    shared.name = f"{compute.__module__}.{compute.__name__}"
    return wraps(compute)(lambda op: shared.__get__(op, Op))


class _Sharing:
    """Gives a class with slots a `__dict__` too."""


@record(eq=False)
class Op(_Sharing):
    """One operation of a program. Two that read alike are still two, so they compare by identity."""

    form: Form
    args: tuple[Value, ...] = ()
    at: Span | None = None
    comments: tuple[str, ...] = field(default=(), repr=False)  # a line each, without the comment sign
    region: Region = frozenset()
    fresh: bool = False  # though its writes are conditional, nothing needs the values that they replace
    far: bool = False  # its label is known to lie beyond its operand's reach
    iteration: int | None = None  # of a pipelined loop, counted from the first that its prologue starts
    observed: bool = False  # a device or another thread may see its access, so its number, width and order stay
    line: str = ""  # the `.loc` directive that it stands under
    rank: int | None = None  # of an access in a loop that is being pipelined: its place among the body's

    def __str__(self) -> str:
        parts = [p if isinstance(p, str) else str(self.args[p]) for p in self.form.syntax]
        for index, part in enumerate(self.form.syntax):
            if isinstance(part, int) and isinstance(arg := self.args[part], Immediate) and arg.is_bare_sum:
                beside = "".join(parts[:index]).rstrip()[-1:] + "".join(parts[index + 1 :]).lstrip()[:1]
                parts[index] = f"({arg})" if set(beside) & _TIGHTER else parts[index]
        return "".join(parts).strip()

    __repr__ = __str__

    def with_args(self, args: Iterable[Value]) -> "Op":
        return self.rewritten(self.form, args)

    def rewritten(self, form: Form, args: Iterable[Value]) -> "Op":
        """Another instruction in this one's place, keeping what is known about it."""
        known = self.region, self.fresh, self.far, self.iteration, self.observed, self.line, self.rank
        return Op(form, tuple(args), self.at, self.comments, *known)

    @_shared
    def effects(self) -> tuple[Effect, ...]:
        return bind(self.form.effects, self.args)

    @_shared
    def reads(self) -> tuple[Access, ...]:
        found = []
        for source in self.form.sources:
            if isinstance(source, Read):
                found.append(Access(source.register, self.form.settings.read, None, source.new))
                continue
            kind, arg = self.form.operands[source.index], source.of(self.args[source.index])
            if isinstance(kind, RegisterOperand) and isinstance(arg, Register):
                stage = self.form.settings.read if kind.read_stage is None else kind.read_stage
                found.append(Access(arg, stage, source.index, source.new))
        return tuple(found)

    @_shared
    def writes(self) -> tuple[Access, ...]:
        found = []
        for effect in self.form.effects:
            if not isinstance(effect, Write):
                continue
            guard = FALSE if self.is_passing(effect) and not self.is_chosen_transient else effect.guard
            if isinstance(effect.target, Read):
                found.append(Access(effect.target.register, self.form.settings.latency, None, guard=guard))
                continue
            kind, arg = self.form.operands[effect.target.index], self.args[effect.target.index]
            assert isinstance(kind, RegisterOperand) and isinstance(arg, Register)
            stage = self.form.settings.latency if kind.write_stage is None else kind.write_stage
            found.append(Access(arg, stage, effect.target.index, guard=guard))
        return tuple(found)

    def is_passing(self, write: Write) -> bool:
        """Whether only its own packet sees the value, and the register keeps the old one."""
        return self.form.settings.transient and write.target.width > SCALAR

    @property
    def is_chosen_transient(self) -> bool:
        """ppca chooses one only where both values are dead after the packet, so it counts as a plain write."""
        return self.form.settings.transient and self.form.settings.hidden

    @_shared
    def read_units(self) -> frozenset[Unit]:
        return frozenset(unit for access in self.reads for unit in access.register.units)

    @_shared
    def written_units(self) -> frozenset[Unit]:
        return frozenset(unit for access in self.writes for unit in access.register.units)

    @_shared
    def read_stages(self) -> Mapping[Unit, int]:
        """The earliest for each unit."""
        return _stages(self.reads, min)

    @_shared
    def write_stages(self) -> Mapping[Unit, int]:
        """The latest for each unit."""
        return _stages(self.writes, max)

    @_shared
    def old_units(self) -> frozenset[Unit]:
        """What it reads from before its packet."""
        if not self.form.settings.new:
            return self.read_units
        return frozenset(unit for access in self.reads if not access.new for unit in access.register.units)

    @_shared
    def ignored_units(self) -> frozenset[Unit]:
        """Of the operands that it reads although any value would do."""
        settings, registers = self.form.settings, {access.register for access in self.reads}
        if len(registers) == len(self.reads) or settings.load or settings.volatile:
            return frozenset()
        implied = (access.register.units for access in self.reads if access.operand is None)
        return self.read_units.difference(units_needed(self.effects), *implied)

    @_shared
    def killed_units(self) -> frozenset[Unit]:
        """What holds nothing of its old value afterwards."""
        sure = (a for a in self.writes if a.guard == TRUE or (self.fresh and a.operand is not None))
        return frozenset(unit for access in sure for unit in access.register.units)

    @property
    def has_vectors(self) -> bool:
        return any(access.register.width > SCALAR for access in self.reads + self.writes)

    @property
    def ends_block(self) -> bool:
        """A jump or a measured loop set-up, which issues exactly `delay` packets before its block's last."""
        return self.form.transfers_control or self.form.settings.delay > 0

    @_shared
    def memory(self) -> tuple[MemoryAccess, ...]:
        if not (self.form.settings.load or self.form.settings.store):
            return ()
        nodes = walk(*(root for effect in self.effects for root in inputs(effect)))
        loads = [MemoryAccess.of(n.address, n.width, False) for n in nodes if isinstance(n, Load)]
        stores = [MemoryAccess.of(e.address, e.value.width, True) for e in self.effects if isinstance(e, Store)]
        return tuple(dict.fromkeys(loads + stores))

    @_shared
    def jump(self) -> Jump | None:
        if not self.form.transfers_control:
            return None
        return next((effect for effect in self.effects if isinstance(effect, Jump)), None)
