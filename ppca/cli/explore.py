"""`ppca explore`: the same kernels on several machines, parameter values and flows."""

import argparse
import json
import re
from collections.abc import Iterator
from itertools import product

from isa.targets import load_machine, split_target
from ppca.cli.arguments import add_jobs, add_ordinary, add_preprocessing, pass_flow, positive, reader
from ppca.cli.files import STANDARD_OUTPUT, check_outputs, write_all
from ppca.cli.terminal import progress_display
from ppca.driver.options import LEVELS, Options
from ppca.ir.context import DEFAULT_EFFORT
from ppca.report.tables import as_csv, as_page
from ppca.tools.explore.executors import measure_all
from ppca.tools.explore.exploring import FIGURES, Point, Row, mark_pareto_front
from ppca.tools.run.settings import FORMS, parse_settings

MOST_VALUES = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("files", nargs="+", metavar="FILE")
    add("--target", dest="targets", action="append", required=True, metavar="T", help="once for each machine")
    add(
        "--sweep",
        action="append",
        default=[],
        type=_sweep,
        metavar="NAME=A,B,C..D",
        help="a parameter's values",
    )
    add(
        "-O",
        dest="levels",
        action="append",
        default=[],
        choices=LEVELS,
        help="once for each level (default: 2)",
    )
    add("--passes", action="append", default=[], type=pass_flow, metavar="A,B,..", help="once for each flow")
    add("--effort", type=positive, default=DEFAULT_EFFORT, metavar="N")
    add("--spill", action="store_true", help="use the stack if the registers run out")
    add_ordinary(parser)
    add_preprocessing(parser)
    add(
        "--set",
        action="append",
        default=[],
        metavar="NAME=VALUE",
        help=f"in place of the file's cases; {FORMS}",
    )
    add_jobs(parser)
    add("--scheduler", metavar="ADDRESS", help="use this Dask cluster, whose workers see the same files")
    add("--json", action="store_true", help="print JSON in place of the table")
    add("--csv", metavar="F.csv", help="also write the table here")
    add("--html", metavar="F.html", help="also write a page with plots here")


def _sweep(text: str) -> list[str]:
    name, _, listed = text.partition("=")
    values: list[object] = []
    for value in listed.split(","):
        span = re.fullmatch(r"([0-9]{1,9})\.\.([0-9]{1,9})", value)
        values += range(int(span[1]), int(span[2]) + 1)[: MOST_VALUES + 1] if span else [value]
    settings = [f"{name}={value}" for value in values]
    if not 0 < len(settings) <= MOST_VALUES or not all(re.fullmatch(r"\w+=-?\w+", each) for each in settings):
        raise argparse.ArgumentTypeError(f"write `NAME=1,2,8..16`, with at most {MOST_VALUES} values")
    return settings


def run(args: argparse.Namespace) -> int:
    points = list(_points(args))
    descriptions = (split_target(target)[0] for target in args.targets)
    check_outputs([*args.files, *descriptions], [args.csv, args.html, STANDARD_OUTPUT if args.json else None])
    found: dict[int, Row] = {}
    with progress_display(quiet=False) as progress:
        for index, row in measure_all(points, args.jobs, args.scheduler):
            found[index] = row
            progress("Exploring", len(found), len(points))
    rows = mark_pareto_front([found[index] for index in range(len(points))])
    write_all({name: form(rows) for name, form in ((args.csv, as_csv), (args.html, as_page)) if name})
    print(json.dumps({"results": rows}) if args.json else "\n".join(_table(rows)))
    return 0 if any("error" not in row for row in rows) else 1


def _points(args: argparse.Namespace) -> Iterator[Point]:
    settings = parse_settings(args.set)
    flows = [(level, None) for level in args.levels] + [("2", passes) for passes in args.passes] or [("2", None)]
    targets = []
    for target, values in product(args.targets, product(*args.sweep)):
        separator = "," if split_target(target)[1] else ":"
        targets.append(target + separator + ",".join(values) if values else target)
    for target in args.targets:
        load_machine(target)  # a faulty description is the user's to mend, and no row's
    for file, target, (level, passes) in product(args.files, targets, flows):
        yield Point(
            file, target, Options(level, passes, args.effort, args.spill, annotate=False), settings, reader(args)
        )


def _table(rows: list[Row]) -> Iterator[str]:
    names = ("file", "target", "flow")
    widths = [max(len(name), *(len(row[name]) for row in rows)) for name in names]
    for row in [{name: name for name in (*names, *FIGURES)}, *rows]:
        start = "  ".join(f"{row[name]:<{width}}" for name, width in zip(names, widths, strict=True))
        figures = f"  {row['error']}" if "error" in row else "".join(f"{row[name]:>11}" for name in FIGURES)
        yield start + figures + " *" * bool(row.get("pareto"))
    yield "* on the Pareto front of its file"
