"""Arguments that several commands take."""

import argparse
import os
from collections.abc import Callable
from functools import partial

from isa.diagnostics import Error
from ppca.driver.tables import expand, plan
from ppca.frontend.sources import Reader


def natural(text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def positive(text: str) -> int:
    if not natural(text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive number")
    return int(text)


def pass_list(text: str) -> tuple[str, ...]:
    return _passes(text, expand)


def pass_flow(text: str) -> tuple[str, ...]:
    """Passes to run from the start, so in a sound order."""
    return _passes(text, partial(plan, ""))


def _passes(text: str, vet: Callable[[tuple[str, ...]], object]) -> tuple[str, ...]:
    names = tuple(filter(None, map(str.strip, text.split(","))))
    try:
        vet(names)
    except Error as error:
        fault = error.diagnostics[0]
        raise argparse.ArgumentTypeError("; ".join(filter(None, (fault.message, fault.help)))) from None
    return names


def add_ordinary(parser: argparse.ArgumentParser) -> None:
    promise = "promise that there is no device or atomic access, and that callers rely only on the calling convention"
    parser.add_argument("--ordinary", action="store_true", help=promise)


def add_jobs(parser: argparse.ArgumentParser) -> None:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    parser.add_argument(
        "-j", dest="jobs", type=positive, default=cores, metavar="N", help="processes (default: every core)"
    )


def add_preprocessing(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("-I", dest="include_dirs", action="append", default=[], metavar="DIR", help="look here for includes")
    add("-D", dest="defines", action="append", default=[], metavar="NAME=VALUE", help="define a symbol or a macro")


def reader(args: argparse.Namespace) -> Reader:
    """For a command with `-I` and `-D`."""
    defines = {name: value if equals else "1" for name, equals, value in (d.partition("=") for d in args.defines)}
    return Reader(getattr(args, "target", None), tuple(args.include_dirs), defines, getattr(args, "ordinary", False))
