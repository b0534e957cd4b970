"""A dataclass for what a build makes by the million."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TypeVar, dataclass_transform

Record = TypeVar("Record")


@dataclass_transform(frozen_default=True, field_specifiers=(field,))
def record(eq: bool = True, slots: bool = True) -> Callable[[type[Record]], type[Record]]:
    """It is frozen, but only mypy sees to that. One that Python guards takes three times as long to make."""
    return dataclass(eq=eq, unsafe_hash=eq, slots=slots)
