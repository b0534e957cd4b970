"""Run one file's cases on its source and on its build at one level, and say what is wrong.

Both must give what a case expects. Beyond that, the build must leave the buffers and the output that the
source leaves, and keep within the case's ceiling and the baseline.
"""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from isa.diagnostics import Diagnostic, Error
from isa.semantics import SCALAR
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.unchecked import check_warnings
from ppca.frontend.sources import Reader
from ppca.tools.run.running import Program, Run
from ppca.tools.run.settings import Pointer
from ppca.tools.test.baseline import Cost, read_baseline, rises
from ppca.tools.test.suite import Case, Suite, read_suite


@dataclass(frozen=True)
class Job:
    path: Path
    level: str
    max_cycles: int  # at which a run is taken to be endless
    against_baseline: bool
    reader: Reader = field(default_factory=Reader)


@dataclass(frozen=True)
class Outcome:
    case: str
    problems: tuple[str, ...]
    cost: Cost | None = None  # of the build
    source_cycles: int = 0
    seconds: float = 0.0
    ran: bool = True  # false if the cases could not be read or built
    warnings: tuple[Diagnostic, ...] = ()  # of the build's check, and of the source's run


def run_job(job: Job) -> list[Outcome]:
    try:
        suite = read_suite(job.path)
        recorded = read_baseline(job.path).get(f"O{job.level}", {}) if job.against_baseline else {}
    except Error as error:
        return [Outcome("reading the cases", _lines(error), ran=False)]
    try:
        pair = _SourceAndBuild(suite, job, recorded)
    except Error as error:
        return [Outcome("building", _lines(error), ran=False)]
    outcomes = []
    for case in suite.cases:
        start = time.perf_counter()
        outcome = pair.run(case)
        outcomes.append(
            replace(outcome, seconds=time.perf_counter() - start, warnings=(*pair.warnings, *outcome.warnings))
        )
    return outcomes


def _lines(error: Error, prefix: str = "") -> tuple[str, ...]:
    return tuple(f"{prefix}{d}" + f" ({d.help})" * bool(d.help) for d in error.diagnostics)


class _SourceAndBuild:
    def __init__(self, suite: Suite, job: Job, recorded: Mapping[str, Cost]) -> None:
        self.job, self.recorded = job, recorded
        reader = replace(job.reader, target=job.reader.target or suite.target)
        source, *others = replace(reader, ordinary=reader.ordinary or suite.ordinary).linked(suite.sources)
        result = build(source, Options(level=job.level))
        self.warnings = tuple(check_warnings(result))
        self.bytes = result.report["text_bytes"] + result.report["data_bytes"]
        self.source, self.built = Program([source, *others]), Program([result.program, *others])

    def run(self, case: Case) -> Outcome:
        before, problems = self._try(self.source, "source", case)
        warnings = tuple(before.warnings) if before else ()
        if before is None or problems:
            return Outcome(case.name, problems, warnings=warnings)
        buffers = {name: buffer.tolist() for name, buffer in before.buffers.items()}
        like_source = replace(case, buffers={**case.buffers, **buffers}, output=before.output.decode(errors="replace"))
        after, problems = self._try(self.built, "build", like_source)
        if after is None or problems:
            return Outcome(case.name, problems, warnings=warnings)
        cost, ceiling = Cost(after.cycles, self.bytes), case.ceilings.get(self.job.level, after.cycles)
        if after.cycles > ceiling:
            problems += (f"the build takes {after.cycles} cycles, and the ceiling is {ceiling}",)
        problems += tuple(rises(self.recorded.get(case.name, cost), cost))
        return Outcome(case.name, problems, cost, before.cycles, warnings=warnings)

    def _try(self, program: Program, which: str, case: Case) -> tuple[Run | None, tuple[str, ...]]:
        try:
            run = program.run(case.entry, case.settings, self.job.max_cycles)
        except Error as error:
            return None, _lines(error, f"{which}: ")
        problems = [*_wrong_results(run, case.results)]
        for name, expected in case.buffers.items():
            if name in run.buffers:
                problems += self._wrong_buffer(program, case, run, name, expected)
            else:
                problems += _wrong_lanes(run, name, case.kinds[name], expected)
        output = run.output.decode(errors="replace")
        if case.output is not None and output != case.output:
            problems.append(f"the output is {output!r}, expected {case.output!r}")
        return run, tuple(f"{which}: {problem}" for problem in problems)

    def _wrong_buffer(
        self, program: Program, case: Case, run: Run, name: str, expected: Sequence[int]
    ) -> Iterator[str]:
        buffer = run.buffers[name]
        if len(buffer) != len(expected):
            yield f"{name} has {len(buffer)} elements, expected {len(expected)}"
            return
        pairs = enumerate(zip(buffer.tolist(), expected, strict=True))
        wrong = [index for index, (found, wanted) in pairs if not _same(found, wanted, 8 * buffer.itemsize)]
        if wrong:
            first = wrong[0]
            byte = Pointer(name, first * buffer.itemsize)
            store = program.last_store(case.entry, case.settings, byte, self.job.max_cycles)
            stored = f"stored at {store.at} by `{store}`" if store else "it was never stored"
            others = f" ({len(wrong)} elements differ)" * (len(wrong) > 1)
            yield f"{name}[{first}] is {buffer[first]}, expected {expected[first]}{others}; {stored}"


def _wrong_lanes(run: Run, name: str, kind: np.dtype[Any], expected: Sequence[int]) -> Iterator[str]:
    """Lanes beyond those that are expected may hold anything."""
    if run.widths.get(name, 0) <= SCALAR:
        yield f"`{name}` is expected to be a buffer, but `set` does not make it one"
    elif len(lanes := run.lanes(name, kind).tolist()) < len(expected):
        yield f"{name} has {len(lanes)} lanes, expected {len(expected)}"
    elif wrong := [index for index, lane in enumerate(expected) if not _same(lanes[index], lane, 8 * kind.itemsize)]:
        others = f" ({len(wrong)} lanes differ)" * (len(wrong) > 1)
        yield f"lane {wrong[0]} of {name} is {lanes[wrong[0]]}, expected {expected[wrong[0]]}{others}"


def _wrong_results(run: Run, expected: Mapping[str, int]) -> Iterator[str]:
    for name, wanted in expected.items():
        key = name if name in run.registers else name.lower()
        width = run.widths.get(key)
        if width is None:
            yield f"`{name}` is neither a register nor an item of the exit"
        elif not _same(found := run.registers[key], wanted, width):
            shown = found - (found >> width - 1 << width) if wanted < 0 else found
            yield f"{name} is {shown}, expected {wanted}"


def _same(found: int, wanted: int, width: int) -> bool:
    """An expected value may be written signed or unsigned."""
    return -(1 << width - 1) <= wanted < 1 << width and (found - wanted) % (1 << width) == 0
