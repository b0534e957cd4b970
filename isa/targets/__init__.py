"""The built-in machines, and the loading of any description."""

from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from isa.description.building import build_machine
from isa.description.checks import check_machine
from isa.description.entries import Entries
from isa.description.grammar import parse
from isa.diagnostics import Diagnostic, Error, Span
from isa.machine import Machine
from isa.packets import Encoder

DEFAULT = "c80"
FOLDER = Path(__file__).parent


def builtin_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.isa"))


def load_machine(name: str) -> Machine:
    """A built-in machine by its name, or the machine of a .isa file."""
    if name.lower() in builtin_names():
        return _builtin(name.lower())
    if not name.endswith(".isa"):
        advice = f"name one of {', '.join(builtin_names())}, or a .isa file"
        raise Error(Diagnostic(f"there is no target `{name}`", help=advice))
    try:
        text = Path(name).read_text("utf-8-sig", "replace")
    except OSError as error:
        raise Error(Diagnostic(f"cannot read `{name}`: {error.strerror}")) from None
    return describe(text, name)


@cache
def describe(text: str, file: str) -> Machine:
    machine = _build(text, file, str(Path(file).absolute()))
    check_machine(machine)
    return machine


@cache
def _builtin(name: str) -> Machine:
    # The tests run the slow checks on these, so that users need not wait for them.
    path = FOLDER / f"{name}.isa"
    return _build(path.read_text("utf-8"), path.name, name)


def _build(text: str, file: str, origin: str) -> Machine:
    return build_machine(
        Entries(parse(text, file), Span(file, 1, 1, text.partition("\n")[0])), origin, _encoder
    )


def _encoder(name: str) -> Encoder | None:
    """Only a built-in target's own module can be named, so a user's description never runs its own code."""
    if name in builtin_names() and (FOLDER / f"{name}.py").exists():
        return cast(Encoder, import_module(f"{__name__}.{name}"))
    return None
