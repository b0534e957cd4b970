"""The built-in machines, and the loading of any description.

A target is a built-in machine's name or a .isa file, and may set parameters: `mine.isa:units=2,registers=16`.
"""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import cast

from isa.description.building import build_machine
from isa.description.checks import check_machine
from isa.description.entries import Entries, suggestion
from isa.description.grammar import parse
from isa.description.tree import Declaration, Entry, Word, fault
from isa.description.variants import Parameters, declared_parameters, with_bases, with_values
from isa.diagnostics import Span
from isa.machine import Machine
from isa.packets import Encoder

DEFAULT = "c80"
FOLDER = Path(__file__).parent
_SETTINGS = re.compile(r":(\w+=-?\w+(?:,\w+=-?\w+)*)$")


def builtin_names() -> list[str]:
    return sorted(path.stem for path in FOLDER.glob("*.isa"))


def load_machine(target: str, folder: Path = Path()) -> Machine:
    """A file is looked for in `folder`."""
    name, settings = split_target(target)
    path = _locate(name, folder, None)
    return _load(_read(path, None), path, settings)


def split_target(target: str) -> tuple[str, str]:
    """Its name or file, and its parameters."""
    name, settings, *_ = [*_SETTINGS.split(target), ""]
    return name, settings


def describe(text: str, file: str) -> Machine:
    """The machine of a description that is not on disk."""
    return _load(text, Path(file), "")


def _locate(name: str, folder: Path, at: Span | None) -> Path:
    if name.lower() in builtin_names():
        return FOLDER / f"{name.lower()}.isa"
    if not name.endswith(".isa"):
        raise fault(at, f"there is no target `{name}`", f"name one of {', '.join(builtin_names())}, or a .isa file")
    return folder / name


def _read(path: Path, at: Span | None) -> str:
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise fault(at, f"cannot read `{path}`: {error.strerror}") from None


def _base(line: Declaration) -> tuple[list[Entry], str]:
    path = _locate(str(line.words[0]), Path(line.at.file).parent, line.at)
    return parse(_read(path, line.at), str(path)), str(path.resolve())


@cache
def _load(text: str, path: Path, settings: str) -> Machine:
    entries = with_bases(parse(text, str(path)), str(path.resolve()), _base)
    values = _parameters(declared_parameters(entries), settings)
    built_in = path.parent == FOLDER
    origin = (path.stem if built_in else str(path.resolve())) + (f":{settings}" if settings else "")
    start = Span(str(path), 1, 1, text.partition("\n")[0])
    entries = with_values(entries, values)
    machine = build_machine(Entries(entries, start), origin, values, _encoder)
    if not built_in:  # the tests check those, so that users need not wait
        check_machine(machine)
    if not (line := _extension(entries)):
        return machine

    @cache
    def extended() -> Machine:
        added = (e for e in _base(line)[0] if not (isinstance(e, Declaration) and e.keyword in ("extends", "machine")))
        return build_machine(
            Entries([*entries, *with_values(list(added), values)], start), origin, values, _encoder, machine
        )

    machine = replace(machine, extended=extended)
    return machine


def _extension(entries: Sequence[Entry]) -> Declaration | None:
    """Unless the description is that extension, or extends it."""
    for line in (entry for entry in entries if isinstance(entry, Declaration) and entry.keyword == "extension"):
        if len(line.words) != 1:
            raise fault(line.at, "an extension is a built-in machine's name, or a file in quotes")
        path = _locate(str(line.words[0]), Path(line.at.file).parent, line.at)
        if path.resolve() not in (Path(file).resolve() for file in {entry.at.file for entry in entries}):
            return line
    return None


def _parameters(defaults: Parameters, settings: str) -> Parameters:
    values: dict[str, Word] = dict(defaults)
    for name, _, value in (setting.partition("=") for setting in settings.split(",") if setting):
        if name not in defaults:
            advice = suggestion(name, list(defaults)) or f"it has {', '.join(defaults) or 'none'}"
            raise fault(None, f"the machine has no parameter `{name}`", advice)
        values[name] = int(value) if value.removeprefix("-").isdecimal() else value
    return values


def _encoder(name: str) -> Encoder | None:
    """Only a built-in target's own module can be named, so a user's description never runs its own code."""
    if name in builtin_names() and (FOLDER / f"{name}.py").exists():
        return cast(Encoder, import_module(f"{__name__}.{name}"))
    return None
