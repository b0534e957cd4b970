"""The values that `--set` and a test case give to a run: numbers, buffers, and pointers into buffers."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from isa.diagnostics import Diagnostic, Error

TYPES = {f"{kind}{bits}": np.dtype(f"{kind}{bits // 8}") for bits in (8, 16, 32, 64) for kind in "iu"}
MAX_BUFFER_BYTES = 1 << 28
FORMS = "a value is a number, `i16:1,2,3`, `i16[64]`, `@data.npy` or `other+4`"

NUMBER = r"[-+]?(?:0[xX][0-9a-fA-F]{1,32}|0[bB][01]{1,64}|[0-9]{1,32})"
LISTED = re.compile(r"(\w+):(.*)", re.DOTALL)
ZEROED = re.compile(rf"(\w+)\[\s*({NUMBER})\s*\]")
POINTER = re.compile(rf"([A-Za-z_.$][\w.$]*)\s*(?:([-+])\s*({NUMBER}))?")

Buffer = NDArray[np.integer[Any]]


class Pointer(NamedTuple):
    """Bytes into another setting's buffer, or past a symbol of the program."""

    base: str
    offset: int = 0


Setting = int | Buffer | Pointer


def parse_settings(assignments: Iterable[str]) -> dict[str, Setting]:
    """Read `NAME=VALUE` arguments."""
    settings: dict[str, Setting] = {}
    for assignment in assignments:
        name, equals, value = (part.strip() for part in assignment.partition("="))
        if not (name and equals):
            raise Error(Diagnostic(f"`{assignment}` is not NAME=VALUE", help=FORMS))
        if name in settings:
            raise Error(Diagnostic(f"`{name}` is set twice"))
        settings[name] = parse_value(name, value)
    return settings


def parse_value(name: str, text: str, folder: Path = Path()) -> Setting:
    """A file is looked for in `folder`."""
    if re.fullmatch(NUMBER, text):
        return _number(text)
    if text.startswith("@"):
        return _load(name, folder / text[1:])
    if match := LISTED.fullmatch(text):
        return _listed(name, _type(name, match[1]), match[2].split(",") if match[2].strip() else [])
    if (match := ZEROED.fullmatch(text)) and _number(match[2]) >= 0:
        element, length = _type(name, match[1]), _number(match[2])
        _check_size(name, length * element.itemsize)
        return np.zeros(length, element)
    if match := POINTER.fullmatch(text):
        return Pointer(match[1], _number(match[3] or "0") * (-1 if match[2] == "-" else 1))
    raise Error(Diagnostic(f"cannot read `{text}` as the value of `{name}`", help=FORMS))


def check_buffer(name: str, array: NDArray[Any]) -> None:
    if array.dtype.newbyteorder("=") not in TYPES.values():
        advice = "buffers hold integers of 8, 16, 32 or 64 bits: convert it with `.astype(numpy.int32)`, say"
        raise Error(Diagnostic(f"`{name}` is an array of {array.dtype}", help=advice))
    _check_size(name, array.nbytes)


def _number(text: str) -> int:
    return int(text, 10 if text.lstrip("+-").isdigit() else 0)


def _type(name: str, text: str) -> np.dtype[Any]:
    if text not in TYPES:
        raise Error(Diagnostic(f"`{name}` has the unknown type `{text}`", help=f"the types are {' '.join(TYPES)}"))
    return TYPES[text]


def _check_size(name: str, size: int) -> None:
    if size > MAX_BUFFER_BYTES:
        raise Error(Diagnostic(f"`{name}` has {size:,} bytes, and a buffer is limited to {MAX_BUFFER_BYTES:,}"))


def _listed(name: str, element: np.dtype[Any], texts: Sequence[str]) -> Buffer:
    limits, numbers = np.iinfo(element), []
    for text in map(str.strip, texts):
        if not re.fullmatch(NUMBER, text):
            raise Error(Diagnostic(f"`{text}` in `{name}` is not a number"))
        number = _number(text)
        bit_pattern = text[:2].lower() in ("0x", "0b") and number < 1 << limits.bits
        if not (limits.min <= number <= limits.max or bit_pattern):
            raise Error(Diagnostic(f"`{text}` in `{name}` is outside {limits.min} to {limits.max}"))
        numbers.append(number % (1 << 64))
    return np.array(numbers, np.uint64).astype(element)


def _load(name: str, path: Path) -> Buffer:
    try:
        array = np.lib.format.open_memmap(path, mode="r")  # so that its size is known before it is read
    except OSError as fault:
        raise Error(Diagnostic(f"cannot read `{path}`: {fault.strerror}")) from None
    except (ValueError, EOFError) as fault:
        raise Error(Diagnostic(f"`{path}` is not a NumPy array of numbers: {fault}")) from None
    check_buffer(name, array)
    return np.array(array).ravel()
