"""The bytes of the numbers that are not plain integers."""

import math
import re
import struct
from fractions import Fraction
from typing import Literal

_REAL = re.compile(
    r"([-+]?)\s*(?:(0x[\da-f]*\.?[\da-f]*p[-+]?\d+)|((?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?)|inf(?:inity)?|(nan))",
    re.I | re.A,
)


def ieee(text: str, size: int, endian: Literal["big", "little"]) -> bytes:
    """A real number of 4 or 8 bytes. Raises `ValueError`, or `OverflowError` if it is too large."""
    found = _REAL.fullmatch(text)
    if found is None:
        raise ValueError(text)
    sign, hexadecimal, decimal, nan = found.groups()
    if nan:  # LLVM sets every bit of the payload
        return (((1 << 8 * size) - 1) >> (sign != "-")).to_bytes(size, endian)
    number = float.fromhex(hexadecimal) if hexadecimal else float(decimal or "inf")
    if decimal and math.isinf(number):
        raise OverflowError(text)
    if decimal and number and size == 4:
        number = _rounded_to_odd(Fraction(decimal), number)
    return struct.pack((">" if endian == "big" else "<") + "fd"[size == 8], -number if sign == "-" else number)


def _rounded_to_odd(exact: Fraction, nearest: float) -> float:
    """The double from which a second rounding, to a single, gives what one rounding would."""
    if exact == nearest or struct.pack("<d", nearest)[0] & 1:
        return nearest
    return math.nextafter(nearest, math.inf if exact > nearest else 0)


def leb128(number: int, is_signed: bool, size: int = 1) -> bytes:
    """Seven bits a byte, padded to at least `size` bytes."""
    number = number if is_signed else number % (1 << 64)
    bits = (~number if number < 0 else number).bit_length() + is_signed
    last = max(size - 1, (bits - 1) // 7)
    return bytes(number >> 7 * index & 0x7F | (index < last) << 7 for index in range(last + 1))
