"""The `.cfi_*` directives describe the frame as it now is.

At a call they must be exact. Between calls compilers' own are not, so there they must only mention every
change to the frame. A fault that the source's routine has too is not held against the output.
"""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isa.assembly.program import Packet, Unmodelled, Verbatim
from isa.diagnostics import Diagnostic
from isa.machine import Machine, units_of
from isa.values import Unit
from ppca.check.flow import Flow
from ppca.check.saves import Holdings, Saves, helper_named, saves_of
from ppca.check.symbols import in_sections

FRAME = "the frame"  # as the subject of a fault, beside the units


class Row(NamedTuple):
    """The entry's stack pointer is `base + offset`."""

    base: Unit
    offset: int
    places: Mapping[Unit, Unit | int | None]  # of saved values: a register, an offset from that pointer, or untold


def keeps_unwinding(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    ours, theirs = _Tables(source), _Tables(output)
    for name, start in ours.starts.items():
        if name not in theirs.starts and name in output.listing.labels:
            at = output.listing.packets[output.listing.labels[name]].at
            yield Diagnostic(f"`{name}` has unwinding information only in the source", at)
        elif name in theirs.starts and (faults := dict(theirs.faults(theirs.starts[name], source))):
            for subject in sorted(faults.keys() - dict(ours.faults(start, source))):
                what = subject if subject == FRAME else f"where the caller's `{subject}` is"
                message = f"in `{name}`, the `.cfi` directives do not describe {what}"
                yield Diagnostic(message, output.listing.packets[faults[subject]].at)


class _Tables:
    def __init__(self, flow: Flow) -> None:
        self.flow, convention = flow, flow.machine.convention
        self.kept = sorted(units_of([*convention.saved, convention.link]))
        self.rows: dict[int, Row | None] = {}  # by packet; None after a directive that is not understood
        self.starts: dict[str, int] = {}  # of each stretch from a `.cfi_startproc`, by its label
        stacks: dict[str, list[Row | None]] = {}  # by section: the rows remembered, and the present one
        fresh = False
        for position, section, statement in in_sections(flow.listing.program):
            if isinstance(statement, Packet | Unmodelled) and section.name in stacks:
                self.rows[position] = stacks[section.name][-1]
                if fresh and position in flow.listing.names:
                    self.starts[flow.listing.names[position]] = position
                fresh = False
            elif isinstance(statement, Verbatim) and statement.text.startswith(".cfi_") and convention.stack:
                word, *operands = statement.text.removeprefix(".cfi_").replace(",", " ").split()
                if word == "startproc":
                    stacks[section.name], fresh = [Row(convention.stack.units[0], 0, {})], True
                elif word == "endproc":
                    stacks.pop(section.name, None)
                elif section.name in stacks:
                    _act(stacks[section.name], word, operands, flow.machine)

    def faults(self, start: int, source: Flow) -> Iterator[tuple[str, int]]:
        """What is not described, each with a packet at which that is so."""
        flow, saves = self.flow, saves_of(self.flow)
        states = saves.before(start)
        rows = [row for position in states if (row := self.rows.get(position))]
        mentioned = {unit for row in rows for unit in row.places}
        frames = {row[:2] for row in rows}
        calls = [call for position in states for call in flow.steps[position].calls if call.op.jump]
        new = [call for call in calls if call.target is not None and call.label not in source.listing.labels]
        # A helper may do the saving, out of sight.
        in_sight = not new and not any(helper_named(flow.machine, call.label) for call in calls)
        for position, arriving in sorted(states.items(), reverse=True):
            row, held = self.rows.get(position), saves.issued(position, arriving)
            if any(call.op.jump and not helper_named(flow.machine, call.label) for call in flow.steps[position].calls):
                wrong = self._wrong(row, held, saves, in_sight) if row else [FRAME] * (position not in self.rows)
                yield from ((subject, position) for subject in wrong)
            elif row and flow.steps[position].onward:
                yield from ((u, position) for u in self.kept if u not in mentioned and not saves.is_intact(u, held))
                depth = saves.stack_offset(held.get(row.base, ()))
                if depth and all(base == row.base and offset != -depth for base, offset in frames):
                    yield FRAME, position
        for position in flow.reach(call.target for call in new if call.target is not None):
            if flow.steps[position].calls and position not in self.rows:
                yield FRAME, position

    def _wrong(self, row: Row, held: Holdings, saves: Saves, in_sight: bool) -> Iterator[str]:
        if saves.stack_offset(held.get(row.base, ())) not in (None, -row.offset):
            yield FRAME
        for unit in self.kept:
            place = row.places.get(unit, unit)
            if place is not None and held.get(place) != saves.at_entry[unit] and (in_sight or place == unit):
                yield unit


def _act(rows: list[Row | None], word: str, operands: list[str], machine: Machine) -> None:
    if word == "remember_state":
        rows.append(rows[-1])
    elif word == "restore_state" and len(rows) > 1:
        rows.pop()
    elif rows[-1]:
        try:
            rows[-1] = _changed(rows[-1], word, operands, machine)
        except (ValueError, LookupError):
            rows[-1] = None


def _changed(row: Row, word: str, operands: list[str], machine: Machine) -> Row | None:
    def unit(name: str) -> Unit:
        """Registers are numbered in the order of the description."""
        (only,) = [list(machine.widths)[int(name)]] if name.isdigit() else machine.registers[name.lower()].units
        return only

    def placed(name: str, place: Unit | int | None) -> Row:
        return row._replace(places={**row.places, unit(name): place})

    match word, *operands:
        case "def_cfa", base, offset:
            return Row(unit(base), int(offset, 0), row.places)
        case "def_cfa_register", base:
            return row._replace(base=unit(base))
        case "def_cfa_offset" | "adjust_cfa_offset", offset:
            return row._replace(offset=int(offset, 0) + row.offset * word.startswith("adjust"))
        case "offset" | "rel_offset", name, offset:
            return placed(name, int(offset, 0) - row.offset * word.startswith("rel"))
        case "register", name, other:
            return placed(name, unit(other))
        case "restore" | "same_value", name:
            return placed(name, unit(name))
        case "undefined", name:
            return placed(name, None)
    return row if word in ("personality", "lsda", "sections", "signal_frame") else None
