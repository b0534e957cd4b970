"""Say whether two files compute the same, and if not, on which inputs they differ."""

import argparse
import json
from pathlib import Path

from isa.diagnostics import Error
from ppca.check.comparison import Comparison, compare
from ppca.check.proof import DEFAULT_TRIPS
from ppca.cli.arguments import add_ordinary, add_preprocessing, positive, reader
from ppca.cli.terminal import show_compilers_warnings

HEADLINES = {
    True: "{} and {} compute the same",
    None: "no difference was found between {} and {}, but they are not proved to be the same",
    False: "{} (the source) and {} (the output) differ",
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("first", type=Path, metavar="A", help="the reference: its entries are compared, under its promises")
    add("second", type=Path, metavar="B", help="the file that should compute the same")
    add("--target", metavar="T", help="a machine's name, or a description file (default: A's)")
    add(
        "--trips",
        type=positive,
        default=DEFAULT_TRIPS,
        metavar="N",
        help="how far to follow a loop that cannot be proved for every count (default: %(default)s)",
    )
    add_ordinary(parser)
    add("--json", action="store_true", help="print the result as JSON")
    add_preprocessing(parser)


def run(args: argparse.Namespace) -> int:
    first, second = programs = reader(args).files([args.first, args.second])
    show_compilers_warnings(programs)
    result = compare(first, second, args.trips)
    print(json.dumps(_as_json(result)) if args.json else _describe(result, args.first, args.second))
    if result.difference and result.difference.diagnostic:
        raise Error(result.difference.diagnostic)
    return 0


def _as_json(result: Comparison) -> dict[str, object]:
    difference = result.difference
    return {
        "same": result.same,
        "checks": {"proof": str(result.proof), "simulation": str(result.simulation)},
        "difference": difference and difference.reason,
        "counter_example": difference and dict(difference.counter_example),
    }


def _describe(result: Comparison, first: Path, second: Path) -> str:
    lines = [HEADLINES[result.same].format(first, second)]
    if not result.difference:
        lines += [f"  proof: {result.proof}", f"  simulation: {result.simulation}"]
    elif values := result.difference.counter_example:
        lines += ["counter-example:", *(f"  {name} = {value}" for name, value in values)]
    else:
        lines.append("counter-example: any input")
    return "\n".join(lines)
