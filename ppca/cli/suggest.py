"""`ppca suggest`: the custom instructions that are worth adding."""

import argparse
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from isa.diagnostics import counted
from ppca.cli.arguments import add_ordinary, add_preprocessing, positive, reader
from ppca.cli.files import check_outputs, make_folder, write_all
from ppca.cli.terminal import show_compilers_warnings
from ppca.driver.options import LEVELS, Options
from ppca.ir.context import DEFAULT_EFFORT
from ppca.tools.run.settings import FORMS, parse_settings
from ppca.tools.suggest.cuts import Limits
from ppca.tools.suggest.suggesting import suggest


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE")
    add("--target", metavar="T", help="a machine's name, or a description file")
    add("--inputs", type=positive, default=4, metavar="N", help="registers that one may read (default: 4)")
    add("--outputs", type=positive, default=2, metavar="N", help="and write (default: 2)")
    add("--most", type=positive, default=3, metavar="N", help="instructions to elect (default: 3)")
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"in place of the file's cases; {FORMS}",
    )
    add("-O", dest="level", choices=LEVELS, default="2", help="of the builds that are simulated (default: 2)")
    add("--effort", type=positive, default=DEFAULT_EFFORT, metavar="N")
    add_ordinary(parser)
    add_preprocessing(parser)
    add(
        "--emit",
        type=Path,
        metavar="DIR",
        help="write the extended description and the rewritten kernels here",
    )
    add("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    limits, options = Limits(args.inputs, args.outputs), Options(args.level, effort=args.effort)
    suggestion = suggest(args.files, reader(args), parse_settings(args.set), limits, args.most, options)
    show_compilers_warnings(suggestion.sources)
    if args.emit:
        files = {str(args.emit / name): text for name, text in suggestion.files.items()}
        check_outputs([*args.files, suggestion.sources[0].machine.origin], files)
        make_folder(args.emit)
        write_all(files)
    print(json.dumps(suggestion.report) if args.json else "\n".join(_summary(suggestion.report)))
    return 0


def _summary(report: dict[str, Any]) -> Iterator[str]:
    cut_short = "" if report["complete"] else " before the effort ran out"
    yield f"{counted(report['candidates'], 'candidate')}{cut_short}, {len(report['elected'])} elected"
    for each in report["elected"]:
        work = f"{counted(each['operations'], 'operation')} in {counted(each['latency'], 'cycle')}"
        gain = f"{counted(each['uses'], 'use')}, saves about {counted(each['cycles_saved'], 'cycle')}"
        yield f"{each['name']}: {work}, {gain}"
        yield from (f"    {statement}" for statement in each["semantics"].split("; "))
    for run in report["simulated"]:
        yield "{file}: {cycles_before} cycles become {cycles_after}, {speed_up:.2f} times as fast".format(**run)
