"""Arguments that several commands take."""

import argparse
from collections.abc import Callable
from functools import partial

from isa.diagnostics import Error
from ppca.driver.tables import expand, plan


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


def definitions(assignments: list[str]) -> dict[str, str]:
    """Of `-D`."""
    return {name: value or "1" for name, _, value in (each.partition("=") for each in assignments)}
