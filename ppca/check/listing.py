"""A program indexed for checking: its packets in the order they run, its labels, and its data."""

from bisect import bisect_right
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

from isa.assembly.layout import HERE as DOT
from isa.assembly.placement import FIRST_SECTION, Place, place
from isa.assembly.program import (
    Data,
    Declare,
    Define,
    Hint,
    Label,
    Packet,
    Program,
    Section,
    Unmodelled,
    Verbatim,
)
from isa.forms import Op
from isa.machine import Controller, units_of
from isa.semantics import HERE, TRUE, Apply, Const, Expr, Load, Read, Symbolic, Write, walk
from isa.values import Register
from ppca.check.symbols import taken_addresses


class Promise(NamedTuple):
    hint: Hint  # a `.trip`, `.restrict` or `.live`
    labelled: bool  # it stands after a label, so a jump to its packet passes it too


def exits(program: Program) -> dict[int, Hint]:
    """Each `.uexit` and `.cexit`, by the last packet before it: a return, or its last delay slot."""
    found = {}
    last = -1
    for position, statement in enumerate(program.statements):
        if isinstance(statement, Packet | Unmodelled):
            last = position
        elif isinstance(statement, Hint) and statement.kind in ("uexit", "cexit"):
            found[last] = statement
    return found


class Listing:
    """Positions are indices into `Program.statements`."""

    def __init__(self, program: Program) -> None:
        self.program, self.machine = program, program.machine
        self.packets: dict[int, Packet | Unmodelled] = {}
        self.following: dict[int, int] = {}  # absent where a section, or a routine with a `.size`, ends
        self.labels: dict[str, int] = {}  # of code
        self.data: dict[str, list[Data]] = {}  # by label, as far as the next one
        self.constants: set[str] = set()  # the labels of data that cannot be written
        self.aliases: dict[str, str] = {}  # the first of several labels on one datum
        self.promises: dict[int, list[Promise]] = {}  # by the packet that they stand before
        self.jump_hints: dict[int, tuple[str, ...]] = {}
        self.exits = exits(program)
        self.definitions = {s.name: s.value for s in program.statements if isinstance(s, Define)}
        self.exported, self.functions = self._declared("global"), self._declared("function")
        self._index()

    def _declared(self, what: str) -> frozenset[str]:
        declarations = (s for s in self.program.statements if isinstance(s, Declare) and s.what == what)
        return frozenset(name for declaration in declarations for name in declaration.names)

    def _index(self) -> None:
        section = FIRST_SECTION
        last: dict[str, int] = {}  # by section
        waiting: list[str] = []
        datum: list[Data] = []
        promises: list[Promise] = []
        for position, statement in enumerate(self.program.statements):
            match statement:
                case Label():
                    waiting.append(statement.name)
                case Section():
                    section, waiting, datum = statement, [], []
                case Packet() | Unmodelled():
                    self.packets[position] = statement
                    self.labels |= dict.fromkeys(waiting, position)
                    if section.name in last:
                        self.following[last[section.name]] = position
                    if promises:
                        self.promises[position] = promises
                    last[section.name], waiting, datum, promises = position, [], [], []
                case Data():
                    if waiting:
                        datum = self.data[waiting[0]] = []
                        self.aliases |= dict.fromkeys(waiting[1:], waiting[0])
                        self.constants.update(() if section.writable else waiting)
                    datum.append(statement)
                    waiting = []
                    last.pop(section.name, None)
                case Hint(kind="trip" | "restrict" | "live"):
                    promises.append(Promise(statement, bool(waiting)))
                case Hint(kind="ujump" | "cjump") if section.name in last:
                    self.jump_hints[last[section.name]] = statement.words
                case Verbatim() if statement.text.split()[:1] == [".size"]:
                    last.pop(section.name, None)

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

    @cached_property
    def _places(self) -> tuple[Place, ...]:
        return place(self.program).places

    @cached_property
    def _by_place(self) -> dict[tuple[str, int], int]:
        return {self._places[position][:2]: position for position in self.packets}

    @cached_property
    def names(self) -> Mapping[int, str]:
        """A label for each packet that has one: a function's, or else the nearest."""
        ranked = sorted(self.labels, key=lambda name: name in self.functions)
        return {self.labels[name]: name for name in ranked}

    def destination(self, target: Expr, position: int) -> int | None:
        """The packet that an expression names outright, in the packet at `position`."""
        match target:
            case Symbolic(value) if value.symbol in self.labels:
                return self.displaced(self.labels[value.symbol], value.constant)
            case Symbolic(value) if value.symbol == DOT:
                return self.displaced(position, value.constant)
            case Apply("add", (Apply(op), Const(distance))) if op == HERE:
                return self.displaced(position, distance)
        return None

    @cached_property
    def only_called(self) -> frozenset[str]:
        """The labels that some operation calls and none jumps to."""
        called, jumped = set[str | None](), set[str | None]()
        for op in (op for position in self.packets for op in self.ops(position)):
            if op.jump and isinstance(op.jump.target, Symbolic):
                (called if op.form["call"] else jumped).add(op.jump.target.value.symbol)
        return frozenset(filter(None, called - jumped))

    def is_return(self, op: Op) -> bool:
        """Whether its jump goes through the link register, or through an address kept in the frame."""
        convention, nodes = self.machine.convention, list(walk(op.jump.target if op.jump else TRUE))
        reads = units_of([node.register for node in nodes if isinstance(node, Read)])
        loads = any(isinstance(node, Load) for node in nodes)
        allowed = (convention.stack, *convention.saved) if loads else (convention.link,)
        return bool(reads) and reads <= units_of(allowed) and not op.form["call"]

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

    def closers(self, position: int) -> Iterator[tuple[Controller, Op]]:
        """The loops that may end at a packet, in the order that they are tried."""
        for controller in self.machine.controllers:
            if controller.end:
                if position in self._ends[controller.end]:
                    yield controller, controller.closer
            else:
                for op in self.ops(position):
                    if op.form["closer"] and controller.start.units[0] in op.read_units:
                        yield controller, op

    def loop_starts(self, controller: Controller, position: int) -> list[int]:
        """Where a loop that ends at `position` starts. A compiler may lay the start out below the end."""
        routine = bisect_right(self._routine_starts, position)
        settings = self._starts[controller.start]
        own = [each for each in settings if bisect_right(self._routine_starts, each[0]) == routine] or settings
        above = max((start for start, _ in own if start <= position), default=-1)
        between = [start for start, set_up in own if above < set_up < position]
        return between[-1:] or ([above] if above >= 0 else sorted({start for start, _ in own}))

    @cached_property
    def _routine_starts(self) -> list[int]:
        return sorted({self.labels[name] for name in self.functions | self.exported if name in self.labels})

    @cached_property
    def _computed_targets(self) -> dict[int, list[str]]:
        loops = {start for found in self._starts.values() for start, _ in found}.union(*self._ends.values())
        in_data = {name for label in self.jump_tables for name in self._mentions(label)}
        targets: dict[int, list[str]] = {}
        for name in sorted(taken_addresses(self.program) - self.functions - self.exported):
            if name in self.labels and (name in in_data or self.labels[name] not in loops):
                targets.setdefault(bisect_right(self._routine_starts, self.labels[name]), []).append(name)
        return targets

    def computed_targets(self, position: int) -> list[str]:
        """The labels that a computed jump, acting after the packet at `position`, may go to."""
        hinted = [name for name in self.jump_hints.get(position, ()) if name in self.labels]
        return hinted or self._computed_targets.get(bisect_right(self._routine_starts, position), [])

    def _mentions(self, label: str) -> set[str]:
        return {name for data in self.data[label] for value in data.values for name, _ in value.symbols}

    @cached_property
    def jump_tables(self) -> frozenset[str]:
        inner = self.labels.keys() - self.functions - self.exported
        return frozenset(label for label in self.data if inner & self._mentions(label))
