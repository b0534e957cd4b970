"""One build: lift a program, run the passes on each routine, print the result, read it back and check it."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from isa.assembly.printer import print_program
from isa.assembly.program import Packet, Program
from isa.assembly.reader import read_text
from isa.diagnostics import Diagnostic, Error, raise_errors
from isa.values import Units
from ppca.analysis.calls import callees, with_clobbers, written_units
from ppca.check.contract import Contract
from ppca.check.obligations import unmet_obligations
from ppca.check.simulation import simulate_both
from ppca.check.simulation.differences import Tolerance
from ppca.check.timing import timing_faults
from ppca.check.verdict import not_checked
from ppca.check.verify import Checks, verify
from ppca.driver.collector import rare_collections
from ppca.driver.listing.comments import verdict_lines
from ppca.driver.output import write_output
from ppca.driver.summary import Json, summarise
from ppca.driver.tables import plan, run_passes
from ppca.frontend.assembly import lift
from ppca.ir.context import Context, Options, Progress, no_progress
from ppca.ir.graphs import post_order
from ppca.ir.routine import Lifted, Routine
from ppca.passes.relaxation import make_room
from ppca.regalloc.saving import restored_units

if TYPE_CHECKING:
    from ppca.passes.size.workshop import Change

FEWEST_TRIPS = 8


class Rejected(Error):
    """ppca's own check refused ppca's output: a fault in ppca or in the description, not in the input."""


@dataclass(frozen=True)
class Result:
    """A finished build. `text` is the output, and `report` the JSON of `--report`."""

    text: str
    source: Program = field(repr=False)
    program: Program = field(repr=False)  # the output, read back
    routines: tuple[Routine, ...] = field(repr=False)
    untouched: tuple[bool, ...] = field(repr=False)
    checks: Checks = field(repr=False)
    context: Context = field(repr=False)
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and notes
    changes: "tuple[Change, ...]" = field(default=(), repr=False)  # of -Os
    deviation: int = 0  # the worst that the check saw, under --tolerance

    @cached_property
    def report(self) -> Json:
        changes = [change._asdict() | {"at": change.at and change.at.line} for change in self.changes]
        return summarise(self.program, self.routines, self.untouched, self.checks, self.context) | {
            "changes": changes,
            "worst_deviation": self.deviation,
        }


@rare_collections()
def build(source: Program, options: Options, progress: Progress = no_progress) -> Result:
    context = Context(source.machine, options, progress, source.serial)
    names = plan(options)
    if not source.serial:
        raise_errors(timing_faults(source))
    lifted = lift(source)
    if source.serial and lifted.untouched:
        raise_errors(_hazards_left(source, lifted))
    routines, contracts = _optimize(lifted, names, context)
    changes: tuple[Change, ...] = ()
    if options.level == "s" and options.passes is None:
        from ppca.passes.size.shrinking import shrink

        lifted, routines, changes = shrink(source, lifted, routines, contracts, context)
    while roomier := make_room(routines, output := write_output(source, lifted, routines, context), context):
        routines = roomier
    symbolic = output.serial
    text = print_program(output, active_hints=symbolic or options.active_directives)
    name = f"<output of {Path(source.file).name}>.{'p' if symbolic else 's'}"
    try:
        program = read_text(text, name, source.machine)
    except Error as error:
        raise Rejected(*error.diagnostics) from None
    inexact = any(routine.inexact for routine in routines)
    tolerance = Tolerance(options.tolerance or 0)
    if not options.check:
        checks = Checks(not_checked("--no-check"), not_checked("--no-check"), [])
    elif inexact:
        simulated = simulate_both(source, program, {each.label: each for each in contracts}, tolerance=tolerance)
        checks = Checks(not_checked("inexact rules were applied"), simulated, timing_faults(program))
        if breaches := unmet_obligations(source, program):
            raise Rejected(*breaches)
    else:
        checks = verify(source, program, contracts, _trips_to_prove(routines))
    if checks.faults and inexact:
        exact = build(source, replace(options, tolerance=None), progress)
        message = f"inexact rules are not used, as they exceed the tolerance: {checks.faults[0].message}"
        return replace(exact, diagnostics=(*exact.diagnostics, Diagnostic(message, severity="warning")))
    if checks.faults:
        raise Rejected(*checks.faults)
    text += verdict_lines(checks, source.machine) if options.annotate else ""
    notes = (*source.warnings, *lifted.diagnostics, *(note for routine in routines for note in routine.notes))
    untouched = tuple(index in lifted.untouched for index in range(len(routines)))
    return Result(text, source, program, tuple(routines), untouched, checks, context, notes, changes, tolerance.worst)


def _hazards_left(source: Program, lifted: Lifted) -> list[Diagnostic]:
    """A routine of a serial source that is left as it is gets no nops, so it must need none."""
    packets = (s for statements in lifted.untouched.values() for s in statements if isinstance(s, Packet))
    places = {at for packet in packets for at in (packet.at, *(op.at for op in packet.ops))}
    faults = [fault for fault in timing_faults(replace(source, serial=False)) if fault.at in places]
    return [*lifted.diagnostics, *faults]


def _trips_to_prove(routines: Sequence[Routine]) -> int:
    """Enough to fill every pipeline and run its kernel twice."""
    facts = (block.facts for routine in routines for block in routine.blocks if block.facts)
    return max([FEWEST_TRIPS, *(each.filling + 2 * each.iterations + 1 for each in facts)])


def _optimize(lifted: Lifted, names: Sequence[str], context: Context) -> tuple[list[Routine], list[Contract]]:
    """Callees first, so that their callers know which registers they really change."""
    routines, faults = list(lifted.routines), list(lifted.diagnostics)
    summaries = lifted.summaries
    changes: dict[str, Units] = {}
    calls = [[summaries[callee].routine for callee in callees(routine)] for routine in routines]
    for index in post_order(calls, range(len(routines))):
        routines[index] = with_clobbers(routines[index], changes)
        if index not in lifted.untouched:
            try:
                routines[index] = run_passes(routines[index], names, context)
            except Error as error:
                faults += error.diagnostics
        for label in routines[index].position.keys() & summaries.keys():
            written = written_units(routines[index], context.machine)
            changes[label] = summaries[label].writes | (written - restored_units(routines[index], context.machine))
    raise_errors(faults)
    return routines, [Contract(label, s.reads, s.results, changes[label]) for label, s in summaries.items()]
