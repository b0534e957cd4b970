"""The `ppca` command: pick the subcommand, and turn faults into messages and exit statuses."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from isa.diagnostics import Diagnostic, Error
from ppca.cli.terminal import show
from ppca.driver.collector import collect_rarely_until_exit
from ppca.version import VERSION

COMMANDS = {
    "run": "simulate a file, cycle by cycle",
    "compare": "do two files compute the same?",
    "test": "run regression cases on sources and their builds",
    "explore": "compare machines, parameters and flows on the same kernels",
    "suggest": "find the custom instructions that are worth adding",
    "colour": "colour a DIMACS graph exactly",
    "targets": "list the machines, or check one and show its parallelism matrix",
}
ALIASES = {"color": "colour"}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    collect_rarely_until_exit()
    _prepare_streams()
    try:
        try:
            return _run(list(sys.argv[1:] if argv is None else argv))
        finally:
            sys.stdout.flush()
    except KeyboardInterrupt:
        return INTERRUPTED
    except Error as error:
        show(error.diagnostics)
    except OSError as error:
        if not isinstance(error, BrokenPipeError):
            what = "cannot write the output" if error.filename is None else f"cannot use `{error.filename}`"
            show([Diagnostic(f"{what}: {error.strerror or error}")])
        _drop_unwritten()
    return 1


def _prepare_streams() -> None:
    """A stream that was closed becomes one that refuses its use, which is then reported like any other fault."""
    sys.stdin = sys.stdin or os.fdopen(os.open(os.devnull, os.O_WRONLY))
    sys.stdout = sys.stdout or os.fdopen(os.open(os.devnull, os.O_RDONLY), "w")
    sys.stderr = sys.stderr or os.fdopen(os.open(os.devnull, os.O_WRONLY), "w")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # names and source lines need not be in the locale's encoding


def _drop_unwritten() -> None:
    """Python would try again as it exits, and complain."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: list[str]) -> int:
    name = ALIASES.get(arguments[0], arguments[0]) if arguments else ""
    if name in COMMANDS:
        parser = argparse.ArgumentParser(f"ppca {name}", description=COMMANDS[name])
        del arguments[0]
    else:
        name, parser = "optimize", _main_parser()
    command = import_module(f"ppca.cli.{name}")
    command.add_arguments(parser)
    status: int = command.run(parser.parse_intermixed_args(arguments))
    return status


def _main_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "ppca",
        description="Allocate, pack and check a kernel written as serial assembly with named variables.",
        epilog="other commands:\n" + "\n".join(f"  ppca {name:<8}  {does}" for name, does in COMMANDS.items()),
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"ppca {VERSION}")
    return parser
