"""Find where a program's hardware loops start and end, from the operations that set them up.

A controller with an `end` register loops at an address that nothing in the body mentions. Here that packet
gains the controller's closer, so that passes see an ordinary jump, and the set-up names a label that
stays on the loop's last packet wherever the code moves.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from isa.assembly.placement import place
from isa.assembly.program import Label, Packet, Program
from isa.diagnostics import Diagnostic, Span
from isa.forms import Op
from isa.machine import Controller, Machine
from isa.semantics import HERE, Apply, Const, Expr, Read, Symbolic, Write
from isa.values import Immediate, Register
from ppca.ir.routine import Bundle


def bounds_loop(op: Op, machine: Machine) -> bool:
    """Does it say where a hardware loop starts or ends?"""
    return any(each.units[0] in op.written_units for c in machine.controllers for each in (c.start, c.end) if each)


class LoopMarks:
    def __init__(self, program: Program, taken: Counter[str], targeted: set[str]) -> None:
        self.program = program
        self.starts: set[int] = set()
        self.pointers: list[tuple[int, int, Span | None]] = []  # each set-up's position, its target's, and its line
        self.ends: dict[int, list[Controller]] = defaultdict(list)
        self.made_labels: dict[int, str] = {}  # for loop ends that have no label to themselves
        self.end_labels: set[str] = set()
        self.faults: dict[int, Diagnostic] = {}
        self._values: dict[tuple[int, Register], list[int | None]] = defaultdict(list)
        self._relabelled: dict[Op, Op] = {}
        end_values = []
        for position, op, controller, register, value in self._set_ups():
            if (target := self._packet_at(position, value)) is None:
                self._unknown(position, op, register, value)
                continue
            self.pointers.append((position, target, op.at))
            self._values[position, register] += [target] if register.units[0] in op.killed_units else [target, None]
            if register == controller.start:
                self.starts.add(target)
                if isinstance(value, Symbolic) and value.value.constant:
                    self._unknown(position, op, register, value)
            else:
                self.ends[target].append(controller)
                if isinstance(value, Symbolic):
                    end_values.append((op, value.value, target))
        self._label_ends(end_values, taken, targeted)

    def _label_ends(self, ends: list[tuple[Op, Immediate, int]], taken: Counter[str], targeted: set[str]) -> None:
        """A label that only ends loops goes with the last packet. Any other gets a twin that does."""
        uses = Counter(value.symbol for _, value, _ in ends if not value.constant)
        for op, value, target in ends:
            if value.symbol and value.symbol not in targeted and uses[value.symbol] == taken[value.symbol]:
                self.end_labels.add(value.symbol)
            else:
                label = Immediate.address_of(self.made_labels.setdefault(target, f"{value.symbol}_ppca_end{target}"))
                self._relabelled[op] = op.with_args(label if arg == value else arg for arg in op.args)

    def values(self, position: int, register: Register) -> list[int | None]:
        """The packets that the one at `position` may point a start or end register at; None if it may leave it."""
        return self._values.get((position, register), [None])

    def complete(self, position: int, packet: Packet) -> Bundle:
        """A packet's operations, with the closers of the loops that end there."""
        ending = self.ends.get(position, ())
        closers = (Op(c.closer.form, (), packet.at) for c in self.program.machine.controllers if c in ending)
        return (*(self._relabelled.get(op, op) for op in packet.ops), *closers)

    def _set_ups(self) -> Iterator[tuple[int, Op, Controller, Register, Expr]]:
        controllers = self.program.machine.controllers
        owner = {register: c for c in controllers for register in (c.start, c.end) if register}
        watched = {unit for register in owner for unit in register.units}
        for position, statement in enumerate(self.program.statements):
            for op in statement.ops if isinstance(statement, Packet) else ():
                for effect in op.effects if not watched.isdisjoint(op.written_units) else ():
                    match effect:
                        case Write(Read(register), value) if register in owner:
                            yield position, op, owner[register], register, value

    def _unknown(self, position: int, op: Op, register: Register, value: Expr) -> None:
        advice = f"write a label of this file straight to `{register}`"
        message = f"ppca cannot tell which packet `{register}` points to"
        self.faults[position] = Diagnostic(message, op.at, help=advice)

    def _packet_at(self, position: int, value: Expr) -> int | None:
        match value:
            case Symbolic(address) if address.symbol in self._labels:
                section, offset, _ = self._places[self._labels[address.symbol]]
                return self._packets.get((section, offset + address.constant))
            case Apply("add", (Apply(op), Const(distance))) if op == HERE:
                section, offset, _ = self._places[position]
                return self._packets.get((section, offset + distance))
        return None

    @cached_property
    def _places(self) -> list[tuple[str, int, int]]:
        return list(place(self.program).places)

    @cached_property
    def _labels(self) -> dict[str, int]:
        return {s.name: position for position, s in enumerate(self.program.statements) if isinstance(s, Label)}

    @cached_property
    def _packets(self) -> dict[tuple[str, int], int]:
        """By section and offset. A label before an alignment still marks the packet after it."""
        found: dict[tuple[str, int], int] = {}
        following: dict[str, int] = {}  # the next packet of each section
        for position, statement in reversed(list(enumerate(self.program.statements))):
            section, offset, _ = self._places[position]
            if isinstance(statement, Packet):
                following[section] = position
            if isinstance(statement, Packet | Label) and section in following:
                found[section, offset] = following[section]
        return found
