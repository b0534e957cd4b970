"""The report as one page: source beside output, each loop as a grid, and the registers' lives."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from isa.assembly.program import Packet
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.packets import seating
from ppca.analysis.liveness import Liveness
from ppca.driver.build import Result
from ppca.driver.listing.loops import inner_loops, loop_lines
from ppca.ir.routine import Bundle, Routine
from ppca.report.pages import render

LONGEST_CHART = 400  # packets


class Line(NamedTuple):
    number: int
    text: str
    link: int | None  # the line of the source that it is, or came from


class Cell(NamedTuple):
    text: str
    iteration: int
    link: int | None


def as_page(result: Result, source_text: str) -> str:
    routines = (r for number, r in enumerate(result.routines) if number not in result.module.untouched)
    links = dict(_origins(result))
    return render(
        "report.html",
        file=result.source.file,
        report=result.report,
        source=[Line(number, text, number) for number, text in enumerate(_lines(source_text), 1)],
        output=[Line(number, text, links.get(number)) for number, text in enumerate(_lines(result.text), 1)],
        routines=[_routine(routine, result) for routine in routines],
    )


def _lines(text: str) -> list[str]:
    """Bytes that were not UTF-8 cannot be on a page that is."""
    return text.encode("utf-8", "replace").decode().replace("\r\n", "\n").removesuffix("\n").split("\n")


def _link(op: Op, result: Result) -> int | None:
    return op.at.line if op.at and op.at.file == result.source.file else None


def _origins(result: Result) -> Iterator[tuple[int, int | None]]:
    """The output was read back, so its operations know their lines; and they come in the routines' order."""
    printed = (
        op for s in result.program.statements if isinstance(s, Packet) for op in s.ops if not op.form.settings.suffix
    )
    made = (op for routine in result.routines for op in routine.ops if not op.form.settings.suffix)
    nop = result.context.machine.packing.nop.form
    pairs = zip(*((op for op in ops if op.form is not nop) for ops in (printed, made)), strict=False)
    return ((op.at.line, _link(origin, result)) for op, origin in pairs if op.at)


def _routine(routine: Routine, result: Result) -> dict[str, Any]:
    loops = []
    for loop, description in inner_loops(routine, result.context, result.module.passes):
        packets = [packet for index in sorted(loop.blocks) for packet in routine.blocks[index].packets]
        rows = [_seated(packet, result) for packet in packets]
        units = sorted({unit for row in rows for unit in row})
        loops.append({"lines": list(loop_lines(description)), "units": units, "rows": rows})
    return {"name": routine.name, "loops": loops, **_lives(routine, result.context.machine)}


def _seated(packet: Bundle, result: Result) -> dict[str, Cell]:
    ops = [op for op in packet if not op.form.settings.suffix]
    slots = {number: slot for slot, number in seating([op.form.slots for op in ops])[0].items()}
    return {
        slots.get(n, f"unit {n + 1}"): Cell(str(op), op.iteration or 0, _link(op, result)) for n, op in enumerate(ops)
    }


def _lives(routine: Routine, machine: Machine) -> dict[str, Any]:
    """For each register that the routine names, the runs of packets after which it is live."""
    liveness, named = Liveness(routine), units_of([r for r in routine.registers if r.kind])
    steps = (pair for index in range(len(routine.blocks)) for pair in liveness.forwards(index))
    live = [after & named for step, after in steps if step.ops][:LONGEST_CHART]
    holders = defaultdict(list)
    for name, register in routine.allocation:
        holders[register.units[0]].append(name)
    return {
        "pressure": list(map(len, live)),
        "lives": [
            {
                "register": unit,
                "variables": ", ".join(dict.fromkeys(holders[unit])),
                "runs": _runs([unit in each for each in live]),
            }
            for unit in machine.widths
            if unit in named
        ],
    }


def _runs(flags: Sequence[bool]) -> list[tuple[int, int]]:
    """Each as its start and its length."""
    groups = (list(group) for held, group in groupby(range(len(flags)), flags.__getitem__) if held)
    return [(group[0], len(group)) for group in groups]
