"""Run regression cases on their sources and on their builds."""

import argparse
import signal
import sys
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from multiprocessing import Pool
from pathlib import Path

from isa.diagnostics import Diagnostic, Error
from ppca.cli.arguments import add_jobs, add_ordinary, add_preprocessing, reader
from ppca.cli.files import check_outputs, write_all
from ppca.cli.run import cycle_count
from ppca.cli.terminal import show
from ppca.driver.options import LEVELS
from ppca.tools.test.baseline import baseline_path, updated_baseline
from ppca.tools.test.junit import junit_xml
from ppca.tools.test.runner import Job, Outcome, run_job
from ppca.tools.test.suite import find_suites, sources_of
from sim.execution import MAX_CYCLES


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("paths", nargs="+", type=Path, metavar="PATH", help="files of cases, their sources, or folders")
    add("-O", dest="levels", action="append", choices=LEVELS, help="a level; may be repeated (default: 2)")
    add_jobs(parser)
    add("--target", metavar="T", help="a machine's name, or a description file (default: that of the cases)")
    add_ordinary(parser)
    add_preprocessing(parser)
    add("--junit", metavar="F", help="also write the outcomes as JUnit XML")
    add("--update-baseline", action="store_true", help="record cycles and bytes beside the cases")
    add("--max-cycles", type=cycle_count, default=MAX_CYCLES, metavar="N", help="default: %(default)s")
    add("-v", "--verbose", action="store_true", help="list the cases that pass too")


def run(args: argparse.Namespace) -> int:
    paths = find_suites(args.paths)
    if not paths:
        raise Error(Diagnostic("no cases were found", help="put NAME.toml, with a `[[case]]`, beside NAME.p or NAME.c"))
    if args.junit:
        _check_junit(args.junit, paths)
    levels = dict.fromkeys(args.levels or ["2"])
    jobs = [
        Job(path, level, args.max_cycles, not args.update_baseline, reader(args)) for path in paths for level in levels
    ]
    results = list(zip(jobs, _with_progress(_run_jobs(jobs, args.jobs), len(jobs)), strict=True))
    for job, outcomes in results:
        warnings = dict.fromkeys(warning for outcome in outcomes for warning in outcome.warnings)
        show(replace(warning, message=f"{job.path} -O{job.level}: {warning.message}") for warning in warnings)
        for outcome in outcomes:
            _print_outcome(job, outcome, args.verbose)
        costs = {outcome.case: outcome.cost for outcome in outcomes if outcome.cost and not outcome.problems}
        if args.update_baseline and len(costs) == len(outcomes):
            write_all({str(baseline_path(job.path)): updated_baseline(job.path, job.level, costs)})
    if args.junit:
        write_all({args.junit: junit_xml(results)})
    failed = [bool(outcome.problems) for _, outcomes in results for outcome in outcomes]
    print(f"{failed.count(False)} passed, {failed.count(True)} failed")
    return int(any(failed))


def _check_junit(name: str, suites: Sequence[Path]) -> None:
    for suite in suites:
        check_outputs([suite, *sources_of(suite)], [name, str(baseline_path(suite))])


def _run_jobs(jobs: Sequence[Job], processes: int) -> Iterator[list[Outcome]]:
    processes = min(processes, len(jobs))
    if processes == 1:
        yield from map(run_job, jobs)
        return
    # Only this process hears Ctrl-C, and leaving the pool ends the workers.
    with Pool(processes, signal.signal, (signal.SIGINT, signal.SIG_IGN)) as pool:
        yield from pool.imap(run_job, jobs)


def _with_progress(outcomes: Iterable[list[Outcome]], total: int) -> Iterable[list[Outcome]]:
    if not sys.stderr.isatty():
        return outcomes
    from rich.console import Console
    from rich.progress import track

    # Refreshing by itself needs a thread, and a process with threads is not safe to fork.
    return track(outcomes, "Testing", total, auto_refresh=False, console=Console(stderr=True), transient=True)


def _print_outcome(job: Job, outcome: Outcome, verbose: bool) -> None:
    title = f"{job.path} -O{job.level}: {outcome.case}"
    if outcome.problems:
        print(f"FAIL {title}", *outcome.problems, sep="\n    ")
    elif verbose and outcome.cost:
        cycles, size = outcome.cost
        print(f"ok   {title}: {outcome.source_cycles} -> {cycles} cycles, {size} bytes")
