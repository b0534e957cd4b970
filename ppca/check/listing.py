"""A program indexed for checking: its packets in the order they run, its labels, and its data."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from isa.assembly.layout import HERE as DOT
from isa.assembly.placement import Place, Placement, place, size_of, weak_names
from isa.assembly.program import (
    Align,
    Data,
    Define,
    Hint,
    Label,
    Packet,
    Program,
    Section,
    Unmodelled,
    Verbatim,
)
from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.machine import Controller, units_of
from isa.semantics import HERE, TRUE, Apply, Const, Expr, Load, Read, Symbolic, Write, walk
from isa.values import Register
from ppca.check.symbols import declared, in_sections, references, taken_addresses

RAW = Diagnostic("data stands where code does")


class Promise(NamedTuple):
    hint: Hint  # a `.trip`, `.restrict`, `.independent` or `.live`
    repeats: bool  # a loop that starts at its packet passes it on every trip, since it is not above the loop's label


def exits(program: Program) -> dict[int, Hint]:
    """Each `.uexit` and `.cexit`, by the last packet before it: a return, or its last delay slot."""
    found = {}
    last: dict[str, int] = {}
    latest = -1
    for position, section, statement in in_sections(program):
        if isinstance(statement, Packet | Unmodelled):
            latest = last[section.name] = position
        elif isinstance(statement, Hint) and statement.kind in ("uexit", "cexit"):
            found[last.get(section.name, latest)] = statement
    return found


@dataclass
class _Tail:
    """The end of one section so far. Other sections may interrupt it anywhere."""

    last: int | None = None  # the packet that falls into the next
    call: int | None = None  # the last packet of the latest call or trap, with its delay slots
    slots: int = -1  # that this call still waits for
    labels: list[str] = field(default_factory=list)
    promises: list[Promise] = field(default_factory=list)
    datum: list[Data] = field(default_factory=list)
    padding: list[int] = field(default_factory=list)  # the alignments since then


class Listing:
    """Positions are indices into `Program.statements`."""

    def __init__(self, program: Program) -> None:
        self.program, self.machine = program, program.machine
        self.packets: dict[int, Packet | Unmodelled] = {}  # data among code is unmodelled too
        self.following: dict[int, int] = {}  # absent where a section ends, or a routine ends in a call
        self.after_calls: set[int] = set()  # the packets that a call or a trap comes back to, if it does
        self.labels: dict[str, int] = {}  # of code
        self.data: dict[str, list[Data]] = {}  # by label, as far as the next one
        self.constants: set[str] = set()  # the labels of data that cannot be written or replaced
        self.aliases: dict[str, str] = {}  # the first of several labels on one datum
        self.weak_aliases: dict[str, str] = {}  # what a weak label names, unless the linker replaces it
        self.promises: dict[int, list[Promise]] = {}  # by the packet that they stand before
        self.jump_hints: dict[int, tuple[str, ...]] = {}
        self.exits = exits(program)
        self.definitions = {s.name: s.value for s in program.statements if isinstance(s, Define)}
        self.exported = frozenset(declared(program, "global"))
        self.functions = frozenset(declared(program, "function") | program.parameters.keys())
        self.weak = frozenset(weak_names(program))
        self._index()

    def _index(self) -> None:
        tails: dict[tuple[str, str], _Tail] = defaultdict(_Tail)
        for position, section, statement in in_sections(self.program):
            tail = tails[section.name, section.group]
            match statement:
                case Label():
                    if tail.promises and self._named_in_code.isdisjoint(tail.labels):
                        tail.promises = [promise._replace(repeats=False) for promise in tail.promises]
                    tail.labels.append(statement.name)
                case Packet() | Unmodelled():
                    self._add_packet(position, statement, tail, tail.labels)
                    tail.labels, tail.datum = [], []
                case Data() if size_of(statement, 0) or not section.executable:
                    self._add_data(position, statement, section, tail)
                case Align():
                    tail.padding.append(position)
                case Hint(kind="trip" | "restrict" | "independent" | "aligned" | "live"):
                    tail.promises.append(Promise(statement, repeats=True))
                case Hint(kind="ujump" | "cjump") if tail.last is not None:
                    self.jump_hints[tail.last] = statement.words
                case Verbatim() if tail.last == tail.call and self._ends_routine(statement):
                    tail.last = None

    def _ends_routine(self, directive: Verbatim) -> bool:
        words = directive.text.replace(",", " ").split()
        return words[:1] == [".size"] and not self.data.keys() & words[1:2]

    def _add_packet(self, position: int, packet: Packet | Unmodelled, tail: _Tail, labels: list[str]) -> None:
        self.packets[position] = packet
        self.labels |= dict.fromkeys(labels, position)
        if tail.last is not None:
            self.following[tail.last] = position
            self.after_calls.update([position] if tail.last == tail.call else [])
        if tail.promises:
            self.promises[position] = tail.promises
        calls = any(op.form.settings.call or (op.form.transfers_control and not op.jump) for op in self.ops(position))
        tail.slots = self.slots(position) if calls else tail.slots - 1
        tail.last, tail.call, tail.promises = position, tail.call if tail.slots else position, []

    def _add_data(self, position: int, data: Data, section: Section, tail: _Tail) -> None:
        if section.executable:
            run = [name for name in tail.labels if name in self._jumped_to]
            self._add_packet(position, Unmodelled(data.text, RAW, size_of(data, 0), data.at), tail, run)
        if tail.labels:
            firm = [name for name in tail.labels if name not in self.weak] or tail.labels[:1]
            tail.datum = self.data[firm[0]] = []
            self.aliases |= dict.fromkeys(firm[1:], firm[0])
            self.weak_aliases |= {name: firm[0] for name in tail.labels if name not in firm}
            self.constants.update(name for name in firm if not (section.writable or name in self.weak))
        elif tail.datum and tail.padding:
            tail.datum.append(Data("", zeros=sum(self._places[at].size for at in tail.padding)))
        tail.datum.append(data)
        tail.labels, tail.padding = [], []

    @cached_property
    def _jumped_to(self) -> frozenset[str]:
        return self.functions.union(*(each.names for each in references(self.program) if each.is_branch))

    @cached_property
    def _named_in_code(self) -> frozenset[str]:
        """Other than by a call, which comes to no loop's label again."""
        naming = (each for each in references(self.program) if not (each.op and each.op.form.settings.call))
        return frozenset(name for each in naming for name in each.names)

    def ops(self, position: int) -> tuple[Op, ...]:
        packet = self.packets[position]
        return packet.ops if isinstance(packet, Packet) else ()

    def slots(self, position: int) -> int:
        packet = self.packets[position]
        return packet.slots if isinstance(packet, Packet) else 0

    def after(self, position: int, count: int) -> int | None:
        """The packet `count` places on."""
        for _ in range(count):
            if position not in self.following:
                return None
            position = self.following[position]
        return position

    def displaced(self, position: int, distance: int) -> int | None:
        """The packet that lies `distance` bytes from another."""
        if not distance:
            return position
        section, offset, _ = self._places[position]
        return self._by_place.get((section, (offset + distance) % (1 << self.machine.word)))

    def offset(self, position: int) -> int:
        """Of a statement within its section."""
        return self._places[position].offset

    @cached_property
    def variables(self) -> Mapping[str, tuple[str, int]]:
        """The section and offset of each label of data that may be written, and that the linker leaves there."""
        names = (self.data.keys() | self.aliases.keys()) - self.constants - self.weak
        return {name: self._placement.labels[name][:2] for name in names}

    @cached_property
    def _placement(self) -> Placement:
        return place(self.program)

    @property
    def _places(self) -> tuple[Place, ...]:
        return self._placement.places

    @cached_property
    def _by_place(self) -> dict[tuple[str, int], int]:
        return {self._places[position][:2]: position for position in self.packets}

    @cached_property
    def names(self) -> Mapping[int, str]:
        """A label for each packet that has one: a function's, or else the nearest."""
        ranked = sorted(self.labels, key=lambda name: name in self.functions)
        return {self.labels[name]: name for name in ranked}

    def resolve(self, name: str) -> str:
        """The symbol that an alias stands for, unless the linker may replace it."""
        value = self.definitions.get(name)
        is_alias = value and value.symbol not in (None, DOT, name) and not value.constant and name not in self.weak
        return self.resolve(value.symbol) if is_alias and value and value.symbol else name

    def destination(self, target: Expr, position: int) -> int | None:
        """The packet that an expression names outright, in the packet at `position`."""
        match target:
            case Symbolic(value) if value.symbol and self.resolve(value.symbol) in self.labels:
                return self.displaced(self.labels[self.resolve(value.symbol)], value.constant)
            case Symbolic(value) if value.symbol == DOT:
                return self.displaced(position, value.constant)
            case Apply("add", (Apply(op), Const(distance))) if op == HERE:
                return self.displaced(position, distance)
        return None

    @cached_property
    def called(self) -> frozenset[str]:
        return self._targets(calls=True)

    @cached_property
    def only_called(self) -> frozenset[str]:
        """The labels that some operation calls and none jumps to."""
        return self.called - self._targets(calls=False)

    def _targets(self, calls: bool) -> frozenset[str]:
        ops = (op for position in self.packets for op in self.ops(position) if bool(op.form.settings.call) == calls)
        named = (op.jump.target.value.symbol for op in ops if op.jump and isinstance(op.jump.target, Symbolic))
        return frozenset(filter(None, named))

    def is_return(self, op: Op) -> bool:
        """Whether its jump goes through the link register, or through an address kept in the frame."""
        convention, nodes = self.machine.convention, list(walk(op.jump.target if op.jump else TRUE))
        reads = units_of([node.register for node in nodes if isinstance(node, Read)])
        loads = any(isinstance(node, Load) for node in nodes)
        allowed = (convention.stack, *convention.saved) if loads else (convention.link,)
        return bool(reads) and reads <= units_of(allowed) and not op.form.settings.call

    # ---- Hardware loops and computed jumps

    def _settings(self, register: Register) -> list[tuple[int, int]]:
        """Each packet whose address is written to a register, with the packet that writes it."""
        found = (
            (self.destination(effect.value, position), position)
            for position, op in self._controller_writes
            for effect in op.effects
            if isinstance(effect, Write) and effect.target == Read(register)
        )
        return [(named, position) for named, position in found if named is not None]

    @cached_property
    def _controller_writes(self) -> list[tuple[int, Op]]:
        units = units_of([r for c in self.machine.controllers for r in (c.start, c.end)])
        return [(at, op) for at in self.packets for op in self.ops(at) if units & op.written_units]

    @cached_property
    def _starts(self) -> dict[Register, list[tuple[int, int]]]:
        return {c.start: self._settings(c.start) for c in self.machine.controllers}

    @cached_property
    def _ends(self) -> dict[Register, set[int]]:
        return {c.end: {end for end, _ in self._settings(c.end)} for c in self.machine.controllers if c.end}

    def closers(self, position: int) -> tuple[tuple[Controller, Op], ...]:
        """The loops that may end at a packet, in the order that they are tried."""
        return self._closers.get(position, ())

    @cached_property
    def _closers(self) -> dict[int, tuple[tuple[Controller, Op], ...]]:
        written = (at for at in self.packets for op in self.ops(at) if op.form.settings.closer)
        return {at: tuple(self._find_closers(at)) for at in set(written).union(*self._ends.values())}

    def _find_closers(self, position: int) -> Iterator[tuple[Controller, Op]]:
        for controller in self.machine.controllers:
            if controller.end:
                if position in self._ends[controller.end]:
                    yield controller, controller.closer
            else:
                for op in self.ops(position):
                    if op.form.settings.closer and controller.start.units[0] in op.read_units:
                        yield controller, op

    def loop_starts(self, controller: Controller, position: int) -> list[int]:
        """Where a loop that ends at `position` starts. A compiler may lay the start out below the end."""
        routine = self.routine_of(position)
        settings = self._starts[controller.start]
        own = [each for each in settings if self.routine_of(each[0]) == routine] or settings
        above = max((start for start, _ in own if start <= position), default=-1)
        between = [start for start, set_up in own if above < set_up < position]
        return between[-1:] or ([above] if above >= 0 else sorted({start for start, _ in own}))

    def routine_of(self, position: int) -> int:
        """A number for the stretch from one function or global label to the next."""
        return bisect_right(self._routine_starts, position)

    def start_of(self, position: int) -> int | None:
        return self._routine_starts[number - 1] if (number := self.routine_of(position)) else None

    @cached_property
    def _routine_starts(self) -> list[int]:
        return sorted({self.labels[name] for name in self.functions | self.exported if name in self.labels})

    @cached_property
    def _computed_targets(self) -> dict[int, list[str]]:
        loops = {start for found in self._starts.values() for start, _ in found}.union(*self._ends.values())
        targets: dict[int, list[str]] = {}
        for name in sorted(taken_addresses(self.program) - self.functions - self.exported):
            if name in self.labels and (name in self.cases or self.labels[name] not in loops):
                targets.setdefault(self.routine_of(self.labels[name]), []).append(name)
        return targets

    def computed_targets(self, position: int) -> list[str]:
        """The labels that a computed jump, acting after the packet at `position`, may go to."""
        hinted = [name for name in self.jump_hints.get(position, ()) if name in self.labels]
        return hinted or self._computed_targets.get(self.routine_of(position), [])

    def mentions(self, label: str) -> set[str]:
        return {name for data in self.data[label] for value in data.values for name, _ in value.symbols}

    @cached_property
    def jump_tables(self) -> frozenset[str]:
        inner = self.labels.keys() - self.functions - self.exported
        return frozenset(label for label in self.data if inner & self.mentions(label))

    @cached_property
    def cases(self) -> frozenset[str]:
        """The labels that jump tables name."""
        return frozenset(name for label in self.jump_tables for name in self.mentions(label))
