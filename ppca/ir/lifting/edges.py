"""Infer where control goes from the end of each block, and hold the flow directives against it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from isa.assembly.program import Hint
from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.machine import Controller, Machine
from isa.semantics import TRUE, Jump, Load, Symbolic, registers_read, walk
from isa.values import Immediate, Unit
from ppca.ir.lifting.controllers import LoopMarks
from ppca.ir.lifting.splitting import Draft
from ppca.ir.symbols import Symbols, symbols_of


@dataclass
class Departure:
    """Every way out of one block. Blocks are given by index."""

    targets: list[int] = field(default_factory=list)
    falls: bool = True
    call: Op | None = None
    callee: str | None = None
    tail_callees: list[str] = field(default_factory=list)
    replaceable: set[str] = field(default_factory=set)  # callees for which the linker may put another
    leaves: Literal["", "return", "tail"] = ""
    hands_over: bool = False  # the only way out is a tail call of a named routine
    runs_off: bool = False  # its exit is only the end of the code
    exit_hint: Hint | None = None

    def successors(self, index: int) -> list[int]:
        return self.targets + [index + 1] * self.falls


class Edges:
    def __init__(self, machine: Machine, drafts: Sequence[Draft], symbols: Symbols, loops: LoopMarks) -> None:
        self.machine, self.drafts, self.symbols, self.loops = machine, drafts, symbols, loops
        self.block_of = {label: index for index, draft in enumerate(drafts) for label in draft.labels}
        self.function_of: list[int] = []  # the block of the nearest function label above
        for index, draft in enumerate(drafts):
            opens = not index or self._is_function(index) or draft.section != drafts[index - 1].section
            self.function_of.append(index if opens else self.function_of[-1])
        self.faults: list[Diagnostic] = []
        self.followed: set[str] = set()  # the labels and tables that computed jumps take their targets from
        self._computed: list[tuple[int, Op]] = []
        self.departures = [self._depart(index) for index in range(len(drafts))]
        self._resolve_computed_jumps()
        for index in range(len(drafts)):
            self._check_directives(index)
            self._fall_off(index)

    def successors(self) -> list[list[int]]:
        return [way.successors(index) for index, way in enumerate(self.departures)]

    def _is_function(self, index: int) -> bool:
        return not self.symbols.functions.isdisjoint(self.drafts[index].labels)

    def _depart(self, index: int) -> Departure:
        draft, way = self.drafts[index], Departure()
        told = [word for hint in draft.flow for word in hint.words]
        transfers = [op for packet in draft.packets for op in packet if op.form.transfers_control]
        for op in transfers:
            jump = op.jump
            label = self._label(draft, op, jump) if jump else None
            if label in self.symbols.weak or any(isinstance(arg, Immediate) and arg.through_stub for arg in op.args):
                way.replaceable.update(symbols_of(op))
            if jump is None or (op.form.settings.call and label not in told and (label or not told)):
                way.call, way.callee = op, label
                continue
            way.falls &= jump.guard != TRUE
            if label is None:
                self._computed.append((index, op))
            elif label in self.block_of and (label in told or not self._is_tail_call(index, label, way)):
                way.targets.append(self.block_of[label])
            else:
                way.leaves, way.hands_over = "tail", jump.guard == TRUE and len(transfers) == 1
                way.tail_callees.append(label)
        way.exit_hint = next((hint for hint in draft.flow if hint.kind in ("uexit", "cexit")), None)
        return way

    def _label(self, draft: Draft, op: Op, jump: Jump) -> str | None:
        if not isinstance(jump.target, Symbolic):
            return None
        address = jump.target.value
        if address.symbol is None or address.constant or address.symbol == ".":
            draft.faults.append(Diagnostic(f"ppca cannot follow a jump to `{address}`", op.at, help="use a label"))
        return address.symbol

    def _is_tail_call(self, index: int, label: str, way: Departure) -> bool:
        block = self.block_of[label]
        return label in way.replaceable or (self._is_function(block) and block != self.function_of[index])

    def _resolve_computed_jumps(self) -> None:
        """A computed jump goes where the values that reach it point, and new edges bring it new values."""
        searching = [(index, op) for index, op in self._computed if not self._told_or_returns(index, op)]
        while searching:
            predecessors: list[list[int]] = [[] for _ in range(len(self.drafts) + 1)]
            for index, way in enumerate(self.departures):
                for successor in way.successors(index):
                    predecessors[successor].append(index)
            grown = False
            for index, op in searching:
                known = self.departures[index].targets
                for target in self._pointed_to(index, op, predecessors):
                    grown |= target not in known
                    known += [target] * (target not in known)
            if not grown:
                break
        for index, op in searching:
            if not self.departures[index].targets:
                self._guess(index, op)

    def _told_or_returns(self, index: int, op: Op) -> bool:
        way = self.departures[index]
        told = [word for hint in self.drafts[index].flow for word in hint.words if word in self.block_of]
        if op.form.settings.closer or not (told or way.exit_hint or self._returns(op)):
            return False
        way.targets += (self.block_of[word] for word in told)
        if told:
            self.followed.update(told, (name for name, names in self.symbols.tables.items() if set(told) & set(names)))
        if not told:
            way.leaves = way.leaves or "return"
        return True

    def _returns(self, op: Op) -> bool:
        """A jump to the link register, or to an address that it takes off the stack."""
        assert op.jump
        if any(isinstance(node, Load) for node in walk(op.jump.target)):
            return any(access.register == self.machine.convention.stack for access in op.reads + op.writes)
        return registers_read(op.jump.target) == [self.machine.convention.link]

    @cached_property
    def _first_packets(self) -> dict[int, int]:
        return {draft.positions[0]: index for index, draft in enumerate(self.drafts) if draft.positions}

    def _pointed_to(self, index: int, op: Op, predecessors: list[list[int]]) -> Iterator[int]:
        assert op.jump
        packet = next(number for number, ops in enumerate(self.drafts[index].packets) if op in ops)
        if op.form.settings.closer:
            controller = self._controller(op)
            starts = sorted(self._loop_starts(index, packet, controller, predecessors)) if controller else ()
            yield from (self._first_packets[start] for start in starts if start in self._first_packets)
            return
        units = [unit for register in registers_read(op.jump.target) for unit in register.units]
        sources = self._sources(index, packet, units, predecessors)
        for name in [*symbols_of(op), *(name for source in sources for name in symbols_of(source))]:
            for label in [name] if name in self.block_of else self.symbols.tables.get(name, ()):
                if label in self.block_of and not self._is_function(self.block_of[label]):
                    self.followed.add(name)
                    yield self.block_of[label]

    def _controller(self, closer: Op) -> Controller | None:
        """By the register that it jumps to, since a controller's closer may have variants."""
        assert closer.jump
        registers = registers_read(closer.jump.target)
        return next((each for each in self.machine.controllers if each.start in registers), None)

    def _loop_starts(self, index: int, packet: int, controller: Controller, predecessors: list[list[int]]) -> set[int]:
        """Where the start register can point, unless the end register then points at some other packet."""
        here, found = self.drafts[index].positions[packet], set()
        pending: list[tuple[int, int, int | None, int | None]] = [
            (index, packet, None, None if controller.end else here)
        ]
        seen = set(pending)
        while pending:
            index, packet, start, end = pending.pop()
            entered = not packet and (not predecessors[index] or self._is_function(index))
            if start is not None and (end == here or entered):
                found.add(start)
                continue
            if packet:
                position = self.drafts[index].positions[packet - 1]
                starts = self.loops.values(position, controller.start) if start is None else [start]
                ends = self.loops.values(position, controller.end) if controller.end and end is None else [end]
                earlier = {
                    (index, packet - 1, first, last) for first in starts for last in ends if last in (None, here)
                }
            else:
                earlier = {(before, len(self.drafts[before].packets), start, end) for before in predecessors[index]}
            pending += earlier - seen
            seen |= earlier
        return found

    def _sources(self, index: int, packet: int, units: list[Unit], predecessors: list[list[int]]) -> list[Op]:
        """The operations that `units` are computed from, back to the first that mention a symbol."""
        found: list[Op] = []
        pending = [(index, packet, unit) for unit in units]
        seen = set(pending)
        while pending:
            index, packet, unit = pending.pop()
            draft, earlier = self.drafts[index], []
            for number in reversed(range(packet)):
                writers = [op for op in draft.packets[number] if unit in op.written_units]
                for op in writers:
                    found.append(op)
                    if not self._names_code(op):
                        earlier += [(index, number, read) for read in sorted(op.read_units)]
                if any(unit in op.killed_units for op in writers):
                    break
            else:
                earlier += [(before, len(self.drafts[before].packets), unit) for before in predecessors[index]]
            pending += (place for place in earlier if place not in seen)
            seen.update(earlier)
        return found

    def _names_code(self, op: Op) -> bool:
        labels = (label for name in symbols_of(op) for label in [name, *self.symbols.tables.get(name, ())])
        return any(label in self.block_of for label in labels)

    def _guess(self, index: int, op: Op) -> None:
        """Nothing shows where it goes: out of the routine, or to any label there whose address is taken."""
        if op.form.settings.closer:
            if not ((controller := self._controller(op)) and controller.end):
                self.drafts[index].faults.append(Diagnostic("no set-up of this hardware loop reaches its end", op.at))
            return
        way = self.departures[index]
        way.leaves = "tail"
        for label, block in self.block_of.items():
            inner = self.function_of[block] == self.function_of[index] and not self._is_function(block)
            if inner and label in self.symbols.taken and self.loops.starts.isdisjoint(self.drafts[block].positions):
                way.targets.append(block)

    def _check_directives(self, index: int) -> None:
        draft, way = self.drafts[index], self.departures[index]
        branches = any(op.jump and op is not way.call for packet in draft.packets for op in packet)
        for hint in draft.flow:
            if complaint := self._contradiction(hint, way, branches):
                self.faults.append(Diagnostic(f"`.{hint.kind}` contradicts the code: {complaint}", hint.at))
            elif hint.kind == "uexit":
                way.falls, way.leaves = False, way.leaves or "return"

    def _contradiction(self, hint: Hint, way: Departure, branches: bool) -> str | None:
        if missing := [word for word in hint.words if word not in self.block_of]:
            return f"`{missing[0]}` is not a label of code in this file"
        listed = {self.block_of[word] for word in hint.words}
        if not branches and hint.kind != "uexit":
            return "no branch or hardware loop ends here"
        if branches and way.falls != hint.kind.startswith("c"):
            return "the branch is conditional" if way.falls else "the branch is always taken"
        if hint.words and (way.leaves or not set(way.targets) <= listed):
            return "the branch goes elsewhere"
        if not hint.words and way.targets and not way.leaves:
            return "the branch stays in this file"
        return None

    def _fall_off(self, index: int) -> None:
        """Control that runs off the code leaves it, except after a call that evidently does not return."""
        way, following = self.departures[index], index + 1
        ends = following == len(self.drafts) or self.drafts[following].section != self.drafts[index].section
        last_call = way.call and not ends and self._is_function(following)
        if way.falls and (ends or last_call):
            way.falls, way.runs_off = False, True
            way.leaves = way.leaves or "return"
