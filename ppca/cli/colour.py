"""Colour a DIMACS graph with the fewest colours, and prove that no fewer will do."""

import argparse
import json
from pathlib import Path

from ppca.cli.terminal import show
from ppca.colouring import dimacs, exact

DEFAULT_EFFORT = 1_000_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("graph", type=Path, metavar="GRAPH.col", help="a graph in the DIMACS edge format")
    parser.add_argument(
        "--effort",
        type=_steps,
        default=DEFAULT_EFFORT,
        metavar="N",
        help="search steps before settling for the best colouring so far (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")


def run(args: argparse.Namespace) -> int:
    graph, warnings = dimacs.read_file(args.graph)
    show(warnings)
    solution = exact.minimise(dimacs.as_problem(graph), args.effort)
    assert solution.colouring is not None, "smallest-last was offered all the colours that it could need"
    numbers = {colour: number for number, colour in enumerate(sorted(set(solution.colouring)))}
    colouring = [numbers[colour] for colour in solution.colouring]
    if args.json:
        figures = {
            "colours": solution.colours,
            "lower_bound": solution.lower_bound,
            "optimal": solution.optimal,
        }
        print(json.dumps(figures | {"colouring": colouring}))
    else:
        print(_describe(solution, colouring))
    return 0


def _describe(solution: exact.Solution, colouring: list[int]) -> str:
    count = f"{solution.colours} colour{'' if solution.colours == 1 else 's'}"
    doubt = f"not proved optimal: at least {solution.lower_bound} are needed (a larger --effort searches on)"
    classes = [f"{colour}:" for colour in range(solution.colours)]
    for vertex, colour in enumerate(colouring, 1):
        classes[colour] += f" {vertex}"
    return "\n".join([f"{count}, {'optimal' if solution.optimal else doubt}", *classes])


def _steps(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"expected a number of steps, 0 or more, found {text!r}")
    return int(text)
