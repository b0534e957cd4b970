"""`ppca FILE -o OUT`: the main job."""

import argparse
import json
import sys
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path

from isa.assembly.limits import FILE_BYTES
from isa.assembly.printer import print_program
from isa.assembly.program import Comment, Program, Verbatim
from isa.assembly.source import load
from isa.description.rules import Rule, read_rules
from isa.diagnostics import Diagnostic, Error
from isa.machine import Machine
from isa.targets import split_target
from ppca.cli.arguments import add_jobs, add_ordinary, add_preprocessing, natural, pass_list, positive, reader
from ppca.cli.files import STANDARD_OUTPUT, check_outputs, make_folder, make_rule, write_all
from ppca.cli.terminal import progress_display, show
from ppca.driver.build import Result, build
from ppca.driver.listing.loops import describe_loops, loop_lines
from ppca.driver.listing.registers import dimacs_graphs
from ppca.driver.manager import Rejected
from ppca.driver.options import LEVELS, Options
from ppca.driver.output import serial_text
from ppca.driver.tables import PASSES, SHORTHANDS, expand, level_passes, plan
from ppca.driver.unchecked import check_warnings
from ppca.frontend.assembly import lift
from ppca.frontend.stages import stage_of
from ppca.ir.context import DEFAULT_EFFORT, Context

REJECTED = 3


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "file",
        metavar="FILE",
        help="C (.c), LLVM IR (.ll), serial assembly (.p), or assembly as the chip runs it (.s); - for standard input",
    )
    add("second", metavar="OUT", nargs="?", help="the output, as TI's tool takes it")
    add("-o", dest="output", metavar="OUT", help="the output (default: standard output)")
    add("--target", metavar="NAME|FILE.isa", help="the machine (default: the file's .target)")
    add(
        "-O",
        dest="level",
        choices=LEVELS,
        default="2",
        help="0 allocates; 1 also compacts; 2 (default) also pipelines; 3 also searches; s makes it small",
    )
    add(
        "--passes",
        type=pass_list,
        metavar="A,B,..",
        help="in place of the level's: " + ", ".join([*SHORTHANDS, *PASSES]),
    )
    add(
        "--effort",
        type=positive,
        default=DEFAULT_EFFORT,
        metavar="N",
        help="work for searches (default: %(default)s)",
    )
    add(
        "--print-after",
        action="extend",
        default=[],
        type=pass_list,
        metavar="PASS",
        help="print the program after this pass, on standard error; may be repeated",
    )
    add_jobs(parser)
    add("--time-passes", action="store_true", help="print the time of each pass, on standard error")
    add("--spill", action="store_true", help="use the stack if the registers run out")
    add_ordinary(parser)
    add("--no-check", dest="check", action="store_false", help="do not check the output against the source")
    add(
        "--report",
        dest="reports",
        action="append",
        default=[],
        metavar="R.json|R.html",
        help="write the figures of the build, or a page that shows it; may be repeated",
    )
    add("--serial", action="store_true", help="write the input as a serial .p source for the target, and stop")
    add_preprocessing(parser)
    add("--depfile", metavar="F.d", help="write a Make rule that lists what the output depends on")
    add("--plain-assembly", dest="assembled", action="store_true", help="read standard input as a .s file")
    add("--rules", action="append", default=[], type=Path, metavar="FILE", help="more rules for algebra")
    add("--tolerance", type=natural, metavar="E", help="allow inexact rules, and results that differ by E")
    add("--dump-graphs", type=Path, metavar="DIR", help="write the interference graphs here, as DIMACS files")
    add("-q", dest="quiet", action="store_true", help="print errors only")
    add("-p", dest="level", action="store_const", const="1", help="TI's spelling of -O1")
    add("-p2", dest="passes", action="store_const", const=("compact",), help="compact without allocating")
    add("-n", dest="active", action="store_true", help="leave ppca's directives active in the output")
    add("-n2", dest="annotate", action="store_false", help="leave ppca's comments out of the output")
    parser.set_defaults(refuse=parser.error)


def run(args: argparse.Namespace) -> int:
    if args.output and args.second:
        args.refuse("the output is named twice")
    output = args.output or args.second
    if args.depfile and not output:
        args.refuse("--depfile needs an output file")
    options = Options(args.level, args.passes, args.effort, args.spill, args.check, args.annotate, args.active)
    options = replace(options, rules=_proved_rules(args.rules), tolerance=args.tolerance, jobs=args.jobs)
    text = _text_of(args.file)
    name = args.file if args.file != "-" else "<stdin>.s" if args.assembled else "<stdin>.p"
    source = reader(args).text(text, name)
    options = replace(options, print_after=_watched_passes(args, source))
    output = output or STANDARD_OUTPUT
    read = [*([] if args.file == "-" else [args.file]), *source.includes]
    graphs = _graphs(source, options, args.dump_graphs) if args.dump_graphs else {}
    check_outputs(
        [*read, *args.rules, split_target(source.machine.origin)[0]], [output, *args.reports, args.depfile, *graphs]
    )
    if args.dump_graphs:  # before the build, so that there are graphs of a routine that does not fit
        make_folder(args.dump_graphs)
        write_all(graphs)
    rule = {args.depfile: make_rule(output, read)} if args.depfile else {}
    if args.serial:
        write_all(rule | {output: serial_text(source)})
        show(() if args.quiet else source.warnings)
        return 0
    try:
        with progress_display(quiet=args.quiet or bool(args.print_after)) as progress:
            result = build(source, options, progress, partial(_print_after, source.machine))
    except Rejected as rejection:
        advice = "this is a fault in ppca or in the machine's description; a lower level may avoid it"
        show(
            [
                *rejection.diagnostics,
                Diagnostic("the check rejected the output, so none is written", help=advice),
            ]
        )
        return REJECTED
    files = {report: _report(result, report, text) for report in args.reports}
    write_all(files | rule | {output: result.text})
    if not args.quiet:
        show([*result.diagnostics, *check_warnings(result)])
        if sys.stderr.isatty() and output != STANDARD_OUTPUT:
            sys.stderr.writelines(f"{line}\n" for line in _achievements(result))
    if args.time_passes:
        sys.stderr.writelines(f"{line}\n" for line in _time_table(result.seconds))
    return 0


def _watched_passes(args: argparse.Namespace, source: Program) -> tuple[str, ...]:
    """Which passes may run, and in what order, depends on those that the source has been through."""
    try:
        names = plan(args.level, args.passes, (stage_of(source) or {}).get("after", ()))
    except Error as error:
        args.refuse(error.diagnostics[0].message)
    baselines = (level_passes(PASSES[name].baseline) for name in names if PASSES[name].baseline)
    running = dict.fromkeys([*chain.from_iterable(baselines), *names])
    watched = tuple(expand([name])[-1] for name in args.print_after)
    if idle := [name for name in watched if name not in running]:
        args.refuse(f"the pass `{idle[0]}` does not run in this build, which runs {', '.join(running)}")
    return watched


def _print_after(machine: Machine, name: str, text: str) -> None:
    """`.end` lets standard error be read as a source, whatever follows on it."""
    title, end = (
        Program(machine, (each,), serial=False) for each in (Comment(f"ppca: after {name}"), Verbatim(".end"))
    )
    sys.stderr.write(print_program(title) + text + print_program(end))


def _achievements(result: Result) -> Iterator[str]:
    for routine in result.routines:
        for loop in describe_loops(routine, result.context, result.module.passes):
            yield from loop_lines(loop)
    for change in result.module.changes:
        yield f"{change.routine}: {change.kind}: {change.bytes_saved} bytes saved, {change.cycles_lost} cycles lost"


def _time_table(seconds: Mapping[str, float]) -> Iterator[str]:
    total = sum(seconds.values())
    yield f"{'pass':<12}{'seconds':>9}{'share':>8}"
    for name, taken in (*seconds.items(), ("total", total)):
        yield f"{name:<12}{taken:>9.3f}{taken / total:>8.1%}"


def _text_of(file: str) -> str:
    if file != "-":
        return load(Path(file))
    try:
        return sys.stdin.buffer.read(FILE_BYTES + 1).decode("utf-8", "surrogateescape")
    except OSError as error:
        raise Error(Diagnostic(f"cannot read standard input: {error.strerror}")) from None


def _report(result: Result, name: str, source_text: str) -> str:
    if Path(name).suffix.lower() not in (".html", ".htm"):
        return json.dumps(result.report, indent=2) + "\n"
    from ppca.report.visual import as_page

    return as_page(result, source_text)


def _proved_rules(paths: list[Path]) -> tuple[Rule, ...]:
    rules = tuple(rule for path in paths for rule in read_rules(path))
    if rules:
        from ppca.passes.algebra.proving import prove_rule

        for rule in (rule for rule in rules if not rule.inexact):
            prove_rule(rule)
    return rules


def _graphs(source: Program, options: Options, folder: Path) -> dict[str, str]:
    context = Context(source.machine, options.for_passes)
    graphs = ((r.name, *each) for r in lift(source).routines for each in dimacs_graphs(r, context).items())
    return {str(folder / f"{name}.{kind}.col"): text for name, kind, text in graphs}
