"""Arguments that several commands take."""

import argparse

from isa.diagnostics import Error
from ppca.ir.context import Options


def natural(text: str) -> int:
    if not (text.isascii() and text.isdecimal()):
        raise argparse.ArgumentTypeError(f"`{text}` is not a whole number")
    return int(text)


def positive(text: str) -> int:
    if not natural(text):
        raise argparse.ArgumentTypeError(f"`{text}` is not a positive number")
    return int(text)


def pass_list(text: str) -> tuple[str, ...]:
    from ppca.driver.tables import plan

    names = tuple(filter(None, map(str.strip, text.split(","))))
    try:
        plan(Options(passes=names))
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
