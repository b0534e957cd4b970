"""Find and read files of cases. A key that is unknown or of the wrong type is an error, never ignored."""

import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np

from isa.diagnostics import Diagnostic, Error
from ppca.driver.options import LEVELS
from ppca.tools.run.settings import Buffer, Pointer, Setting, parse_value

SOURCE_SUFFIXES = (".p", ".c", ".ll", ".s", ".S")  # of namesakes, the first is the source
SUITE_KEYS = {"source": (str, list), "target": (str,), "entry": (str,), "ordinary": (bool,), "case": (list,)}
CASE_KEYS = {
    "name": (str,),
    "entry": (str,),
    "set": (dict,),
    "expect": (dict,),
    "output": (str,),
    "max_cycles": (int, dict),
}
TOML_NAMES = {str: "a string", list: "an array", dict: "a table", int: "an integer", bool: "true or false"}


@dataclass(frozen=True)
class Case:
    name: str
    entry: str | None
    settings: Mapping[str, Setting]
    results: Mapping[str, int]  # expected, as are the next two
    buffers: Mapping[str, list[int]]
    output: str | None
    kinds: Mapping[str, np.dtype[Any]]  # of the elements of `buffers`, which a vector register does not know
    ceilings: Mapping[str, int]  # on the build's cycles, by level


@dataclass(frozen=True)
class Suite:
    path: Path
    sources: tuple[Path, ...]  # the first is built, and the rest are linked with it
    target: str | None
    cases: tuple[Case, ...]
    ordinary: bool = False  # the promise of `--ordinary`, about the first source


def find_suites(paths: Iterable[Path]) -> list[Path]:
    """In a folder, these are the TOML files that have cases or lie beside a source of their name."""
    found: list[Path] = []
    for path in paths:
        if path.is_dir():
            found += [file for file in sorted(path.rglob("*.toml")) if _is_suite(file)]
        else:
            found.append(path.with_suffix(".toml") if path.suffix in SOURCE_SUFFIXES else path)
    return list(dict.fromkeys(found))


def sources_of(path: Path) -> tuple[Path, ...]:
    """None if the file of cases is faulty, which running it reports."""
    try:
        return read_suite(path).sources
    except Error:
        return ()


def _is_suite(path: Path) -> bool:
    return path.is_file() and (_namesake(path).exists() or b"[[case]]" in path.read_bytes())


def _namesake(path: Path) -> Path:
    sources = [path.with_suffix(suffix) for suffix in SOURCE_SUFFIXES]
    return next((source for source in sources if source.exists()), sources[0])


def read_suite(path: Path) -> Suite:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as fault:
        raise _fault(path, fault.strerror or "cannot be read") from None
    except ValueError as fault:
        raise _fault(path, str(fault)) from None
    _check_keys(path, table, SUITE_KEYS)
    if not table.get("case"):
        raise _fault(path, "there is no `[[case]]`")
    cases = [_read_case(path, number, case, table.get("entry")) for number, case in enumerate(table["case"], 1)]
    if len({case.name for case in cases}) < len(cases):
        raise _fault(path, "two cases have the same name")
    names = table.get("source") or _namesake(path).name
    sources = tuple(path.parent / str(name) for name in ([names] if isinstance(names, str) else names))
    target = table.get("target")
    return Suite(
        path,
        sources,
        str(path.parent / target) if target and target.endswith(".isa") else target,
        tuple(cases),
        table.get("ordinary", False),
    )


def _read_case(path: Path, number: int, table: Any, entry: str | None) -> Case:
    where = f"{path}, case {number}"
    _check_keys(where, table, CASE_KEYS)
    try:
        settings = {name: _value(name, value, path.parent) for name, value in table.get("set", {}).items()}
        expected = {name: _expected(name, value, path.parent) for name, value in table.get("expect", {}).items()}
    except Error as error:
        raise _fault(where, error.diagnostics[0].message, error.diagnostics[0].help) from None
    buffers = {name: [*map(int, value)] for name, value in expected.items() if not isinstance(value, int)}
    kinds = {
        name: value.dtype for name, value in [*settings.items(), *expected.items()] if isinstance(value, np.ndarray)
    }
    for name in buffers:
        if name not in kinds:
            raise _fault(where, f"`{name}` is expected to be a buffer, but `set` does not make it one")
    return Case(
        table.get("name", f"case {number}"),
        table.get("entry", entry),
        settings,
        {name: value for name, value in expected.items() if isinstance(value, int)},
        buffers,
        table.get("output"),
        kinds,
        _ceilings(where, table.get("max_cycles", {})),
    )


def _value(name: str, value: object, folder: Path) -> Setting:
    if isinstance(value, str):
        return parse_value(name, value, folder)
    if type(value) is not int:
        raise Error(Diagnostic(f"`{name}` must be an integer or a string", help='write a buffer as "i16:1,2,3"'))
    return value


def _expected(name: str, value: object, folder: Path) -> int | list[int] | Buffer:
    if isinstance(value, list) and all(type(element) is int for element in value):
        return value
    parsed = _value(name, value, folder)
    if isinstance(parsed, Pointer):
        raise Error(Diagnostic(f"`{name}` must be expected to be a number or a buffer"))
    return parsed


def _ceilings(where: str, given: int | dict[str, Any]) -> dict[str, int]:
    if isinstance(given, int):
        return dict.fromkeys(LEVELS, given)
    _check_keys(where, given, {f"O{level}": (int,) for level in LEVELS})
    return {key.removeprefix("O"): ceiling for key, ceiling in given.items()}


def _check_keys(where: object, table: Any, allowed: Mapping[str, tuple[type, ...]]) -> None:
    if not isinstance(table, dict):
        raise _fault(where, "expected a table")
    for key, value in table.items():
        if key not in allowed:
            nearest = get_close_matches(key, allowed, 1)
            advice = f"did you mean `{nearest[0]}`?" if nearest else f"the keys are {', '.join(allowed)}"
            raise _fault(where, f"unknown key `{key}`", advice)
        if type(value) not in allowed[key]:
            raise _fault(where, f"`{key}` must be {' or '.join(TOML_NAMES[kind] for kind in allowed[key])}")


def _fault(where: object, message: str, advice: str = "") -> Error:
    return Error(Diagnostic(f"{where}: {message}", help=advice))
