"""Explain why a routine does not fit the registers: where, which values, and what took the others."""

from collections import deque
from collections.abc import Iterator, Sequence

from isa.diagnostics import Diagnostic, Span
from isa.machine import units_of
from isa.values import Unit, Units, is_virtual
from ppca.analysis.liveness import Liveness
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.regalloc.assignment import allocation_graph, steps_for
from ppca.regalloc.interference import unit_classes
from ppca.regalloc.pressure import Point, find_points, of_class, short_classes
from ppca.regalloc.saving import why_no_frame
from ppca.regalloc.ties import constrained_operands, requirement

LINES_AROUND = 6  # of the worst one, in the table of pressure


def explain_shortage(routine: Routine, context: Context) -> list[Diagnostic]:
    """An error for each class that is short."""
    machine = context.machine
    graph, classes = allocation_graph(routine, machine), unit_classes(routine, machine)
    short = short_classes(graph, classes, machine, steps_for(context))
    return [_Shortage(routine, context, kind).explain(proved) for kind, proved in short.items()]


def unit_names(routine: Routine) -> dict[Unit, str]:
    """What the source calls each unit; for half of a pair, the pair."""
    widest_last = sorted(routine.registers, key=lambda register: register.width)
    return {unit: register.name for register in widest_last for unit in register.units if is_virtual(unit)}


class _Shortage:
    def __init__(self, routine: Routine, context: Context, kind: str) -> None:
        self.routine, self.machine, self.kind = routine, context.machine, kind
        self.spilling = context.options.spill
        self.liveness, self.names = Liveness(routine), unit_names(routine)
        classes = unit_classes(routine, self.machine)
        points = (p._replace(present=of_class(p.present, kind, classes)) for p in find_points(self.liveness))
        self.points = [point for point in points if any(map(is_virtual, point.present))]
        self.peak = max(self.points, key=lambda point: len(point.present))
        self.registers = self.machine.classes[kind].registers
        self.reserved = self._reserved(self.peak)
        self.values = self.peak.present - self.reserved
        self.room = len(self.registers) - len(self.reserved)

    def explain(self, proved: bool) -> Diagnostic:
        named = {self.names.get(unit, unit): unit for unit in sorted(self.values)}
        values, are = ("1 value", "is") if len(self.values) == 1 else (f"{len(self.values)} values", "are")
        where = "must outlive this call" if self.peak.clobbered else f"{are} live here"
        message = f"out of registers: class {self.kind} has {self.room} to give, and {values} {where}"
        notes: list[tuple[Span | None, str]] = [(None, cause) for cause in self._causes()]
        if len(self.values) <= self.room:
            notes += self._constraints()
        if not proved:
            notes.append((None, "this is not proved: the search gave up, and a higher `--effort` may succeed"))
        notes += [(None, self._next_use(name, unit)) for name, unit in named.items()]
        notes.append((None, "\n".join(self._pressure())))
        advice = "" if self.spilling else ", or allow the stack with `--spill`"
        advice = f"shorten the life of one of them{advice}"
        return Diagnostic(f"{message}: {', '.join(named)}", self.peak.at, tuple(notes), advice)

    def _reserved(self, point: Point) -> Units:
        """The registers that are taken, though they hold no value of the programmer's."""
        saved = units_of(self.machine.convention.saved) - units_of(self.routine.registers)
        return point.present & (saved | point.clobbered | self.routine.blocks[point.block].locked)

    def _causes(self) -> Iterator[str]:
        locked = self.reserved & self.routine.blocks[self.peak.block].locked
        if locked:
            yield f"`.lock` withholds {self._listed(locked)}"
        if clobbered := (self.reserved & self.peak.clobbered) - locked:
            yield f"the call may change {self._listed(clobbered)}"
        if unset := (self.values & units_of(self.machine.convention.results)) - units_of(self.routine.registers):
            yield f"the calling convention has a result in {self._listed(unset)}; a `.uexit` can list others, or none"
        obstacle = why_no_frame(self.routine, self.machine)
        if kept := self.reserved - self.peak.clobbered - locked:
            yield f"the caller wants {self._listed(kept)} back"
        if obstacle and (kept or self.spilling):
            line = f" (line {obstacle.at.line})" if obstacle.at else ""
            yield f"ppca cannot use the stack of `{self.routine.name}`, as {obstacle.reason}{line}"

    def _listed(self, units: Units) -> str:
        return ", ".join(register.name for register in self.registers if register.units[0] in units)

    def _constraints(self) -> list[tuple[Span | None, str]]:
        """Why values that are few enough do not fit all the same."""
        notes: list[tuple[Span | None, str]] = [
            (None, "that many would fit, if each could have any register for the whole of its life")
        ]
        if pairs := [r.name for r in self.routine.registers if len(self.values.intersection(r.units)) == 2]:
            notes.append((None, f"an aligned pair is needed for {', '.join(dict.fromkeys(pairs))}"))
        for op in self.routine.ops:
            if any(self.values.intersection(r.units) for _, r in constrained_operands(op, self.machine)):
                notes.append((op.at, f"this needs {requirement(op, self.machine)}"))
        return notes

    def _next_use(self, name: str, unit: Unit) -> str:
        pending, seen = deque([(self.peak.block, self.peak.step + 1)]), set[int]()
        while pending:
            index, first = pending.popleft()
            block = self.routine.blocks[index]
            for number, step in enumerate(self.liveness.steps[index][first:], first):
                if unit in step.reads:
                    at = next((op.at for op in step.ops if unit in op.read_units), None)
                    user = "a call" if block.call and number == len(block.packets) else "an exit"
                    return f"`{name}` is next used " + (f"on line {at.line}" if at else f"by {user}")
            onward = [i for i in self.routine.successors[index] if unit in self.liveness.live_in[i]]
            pending += ((following, 0) for following in onward if following not in seen)
            seen.update(onward)
        return f"`{name}` is never used, but needs a register to be written to"

    def _pressure(self) -> Iterator[str]:
        rows: dict[int, tuple[int, int, str]] = {}  # by line: values, room for them, text
        for point in sorted(self.points, key=lambda point: len(point.present)):
            if point.at and self.peak.at and point.at.file == self.peak.at.file:
                taken = len(self._reserved(point))
                rows[point.at.line] = len(point.present) - taken, len(self.registers) - taken, point.at.text
        yield f"values in class {self.kind} after each line, and registers for them:"
        for line in _around(sorted(rows), self.peak.at.line if self.peak.at else 0):
            values, room, text = rows[line]
            yield f"    {line:>5}  {values:>2} of {room:<2} {'!' if values > room else ' '} {text.strip()}"


def _around(lines: Sequence[int], middle: int) -> Sequence[int]:
    position = lines.index(middle) if middle in lines else 0
    return lines[max(0, position - LINES_AROUND) : position + LINES_AROUND + 1]
