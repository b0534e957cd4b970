"""One build: lift a program, run the passes, print the result, read it back and check it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from time import perf_counter

from isa.assembly.program import Packet, Program
from isa.assembly.reader import read_text
from isa.diagnostics import Diagnostic, Error, raise_errors
from ppca.check.certificates import without_certificates
from ppca.check.obligations import unmet_obligations
from ppca.check.timing import timing_faults
from ppca.check.verdict import Verdict, not_checked
from ppca.check.verify import Checks, load_simulator, simulate, verify
from ppca.driver.collector import rare_collections
from ppca.driver.listing.comments import verdict_lines, without_verdicts
from ppca.driver.manager import PassManager, Rejected
from ppca.driver.options import Options
from ppca.driver.output import output_name, output_text, read_back, stage_text, waypoint
from ppca.driver.summary import Json, summarise
from ppca.driver.tables import closing, opened, plan, stops_short
from ppca.driver.workers import Workers
from ppca.frontend.assembly import lift
from ppca.ir.context import Context, Progress, no_progress
from ppca.ir.module import Module
from ppca.ir.routine import Routine

WIDEN = "widen"
MOST_NOTES = 3
FEWEST_TO_SHARE = 30  # packets; for fewer, a process costs more than it saves
FEWEST_TO_LIST_APART = 2000  # the same for the listing, which is quicker to make
Printer = Callable[[str, str], object]  # is given a pass's name, and the text of the program after it
Simulator = Callable[[str, str], Callable[[], Verdict]]  # starts on an output's text and name, and is then waited for


@dataclass(frozen=True)
class Result:
    """A finished build. `text` is the output, and `report` the JSON of `--report`."""

    text: str
    module: Module = field(repr=False)
    program: Program = field(repr=False)  # the output, read back
    checks: Checks = field(repr=False)
    options: Options = field(repr=False)
    context: Context = field(repr=False)
    seconds: Mapping[str, float] = field(repr=False, compare=False)  # of each pass, and of the steps around them
    diagnostics: tuple[Diagnostic, ...] = ()  # warnings and notes
    deviation: int = 0  # the worst that the check saw, under --tolerance

    @property
    def source(self) -> Program:
        return self.module.source

    @property
    def routines(self) -> tuple[Routine, ...]:
        return self.module.routines

    @cached_property
    def report(self) -> Json:
        return summarise(self.module, self.program, self.checks, self.context, self.options.level, self.deviation)


@rare_collections()
def build(source: Program, options: Options, progress: Progress = no_progress, show: Printer | None = None) -> Result:
    """The simulator takes as long to load as a kernel takes to optimize, so a spare process loads it meanwhile."""

    def run(text: str, name: str) -> Verdict:
        return simulate(source, read_text(text, name, source.machine))

    with (workers := Workers(options.jobs, source.machine, progress)).at_work():
        simulator = workers.standby(load_simulator, run) if options.check and workers.jobs > 1 else None
        return _build(source, options, progress, show, simulator)


def _build(
    source: Program, options: Options, progress: Progress, show: Printer | None, simulator: Simulator | None
) -> Result:
    began = perf_counter()
    module, options = _lifted(source), replace(options, spill=options.spill or bool(source.hints("spill")))
    context = Context(source.machine, options.for_passes, progress, module.source.serial)

    widened: list[Module] = []

    def print_stage(stopped: Module) -> None:
        if stopped.passes[-1] == WIDEN and any(b.packing.wide for each in stopped.routines for b in each.blocks):
            widened.append(stopped)
        if show and stopped.passes[-1] in options.print_after:
            padded = PassManager(context).run(stopped, closing(stopped.passes))
            show(stopped.passes[-1], stage_text(padded, stopped, context, options))

    packets = sum(isinstance(statement, Packet) for statement in source.statements)
    jobs = options.jobs if packets >= FEWEST_TO_SHARE else 1
    manager = PassManager(context, {*options.print_after, WIDEN}, print_stage, {"(lift)": perf_counter() - began}, jobs)
    names = plan(options.level, options.passes, module.passes)
    if options.passes is None:
        module = stopped = manager.run(module, names)
    else:  # it may be a stage, which must know its own operations again, so it is closed in this process
        stopped = manager.run(module, opened(names))
        module = replace(manager, jobs=1).run(stopped, closing(stopped.passes))
    with manager.timing("(print)"), (workers := manager.workers).at_work():
        if module.symbolic or stops_short(stopped.passes):
            text = stage_text(module, stopped, context, options)
        else:
            is_long = options.annotate and packets >= FEWEST_TO_LIST_APART
            spread = partial(workers.map, what="Listing") if is_long else map
            text = output_text(module, context, options, spread)
        simulation = simulator(text, output_name(module)) if simulator and not _is_inexact(module) else None
        program = _read_back(text, module)
    with manager.timing("(check)"), (workers := manager.workers).at_work():
        if not options.check:
            checks, deviation = Checks(not_checked("--no-check"), not_checked("--no-check"), []), 0
        elif _is_inexact(module):
            checks, deviation = _check_roughly(source, program, options.tolerance or 0)
        else:
            halfway = waypoint(widened[-1]) if widened else None
            checks, deviation = verify(source, program, halfway, workers.map, simulation), 0
    if checks.faults and _is_inexact(module):
        exact = _build(source, replace(options, tolerance=None), progress, show, simulator)
        message = f"inexact rules are not used, as they exceed the tolerance: {checks.faults[0].message}"
        return replace(exact, diagnostics=(*exact.diagnostics, Diagnostic(message, severity="warning")))
    if checks.faults:
        raise Rejected(*checks.faults)
    text += verdict_lines(checks, source) if options.annotate else ""
    notes = (
        *source.warnings,
        *module.diagnostics,
        *(note for routine in module.routines for note in _notes(routine, source)),
    )
    return Result(text, module, program, checks, options, context, manager.seconds, notes, deviation)


def _notes(routine: Routine, source: Program) -> tuple[Diagnostic, ...]:
    """A programmer of C did not choose the variables, and wants only a sample of what became of them."""
    if not source.compiled or len(routine.notes) <= MOST_NOTES + 1:
        return routine.notes
    rest = f"there are {len(routine.notes) - MOST_NOTES} more such notes on `{routine.name}`"
    return (*routine.notes[:MOST_NOTES], Diagnostic(rest, severity="note"))


def _lifted(source: Program) -> Module:
    if not source.serial:
        raise_errors(timing_faults(source))
    module = replace(lift(without_certificates(source)), source=source)
    if source.serial and module.untouched:
        # A routine that is left as it is gets no nops, so it must need none.
        packets = (s for statements in module.untouched.values() for s in statements if isinstance(s, Packet))
        places = {at for packet in packets for at in (packet.at, *(op.at for op in packet.ops))}
        hazards = (fault for fault in timing_faults(replace(source, serial=False)) if fault.at in places)
        raise_errors([*module.diagnostics, *hazards])
    return replace(module, trailer=without_verdicts(module.trailer))


def _read_back(text: str, module: Module) -> Program:
    try:
        return read_back(text, module)
    except Error as error:
        raise Rejected(*error.diagnostics) from None


def _is_inexact(module: Module) -> bool:
    return any(routine.inexact for routine in module.routines)


def _check_roughly(source: Program, output: Program, allowed: int) -> tuple[Checks, int]:
    """With the worst deviation that it saw."""
    from ppca.check.simulation import simulate_both  # late, so that other builds need not wait for NumPy
    from ppca.check.simulation.differences import Tolerance

    simulated = simulate_both(source, output, tolerance=(tolerance := Tolerance(allowed)))
    if breaches := unmet_obligations(source, output):
        raise Rejected(*breaches)
    return Checks(not_checked("inexact rules were applied"), simulated, timing_faults(output)), tolerance.worst
