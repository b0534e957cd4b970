"""A scheduling question, for a block or for a loop: do these operations fit in so many packets?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa.machine import Timing
from isa.values import Unit
from ppca.schedule.graph import Choice
from ppca.schedule.modulo.lifetimes import Lifetime


class Link(NamedTuple):
    """`target` issues at least `distance` after `source`; or, with a `value`, when their forms allow."""

    source: int
    target: int
    distance: int = 0
    value: Unit | None = None
    iterations: int = 0


class Window(NamedTuple):
    """A flag's value in a block, which no form that spoils the flag may interrupt."""

    flag: Unit
    writer: int | None  # None if the block starts with it
    readers: tuple[int, ...]
    live_out: bool = False
    tolerated: frozenset[int] = frozenset()  # may disturb the flag here, though not write it


class Placed(NamedTuple):
    cycle: int
    choice: Choice


@dataclass(frozen=True)
class Problem:
    choices: Sequence[Sequence[Choice]]  # the forms that each operation may take
    links: Sequence[Link]
    rows: int  # a block's length, or a loop's interval
    stages: int = 0  # the most that a loop may have; 0 for a block
    pinned: Mapping[int, int] = field(default_factory=dict)  # operations whose row is given
    windows: Sequence[Window] = ()
    lifetimes: Sequence[Lifetime] = ()
    registers: Mapping[str, int] = field(default_factory=dict)  # of each class
    spans: Mapping[tuple[int, int], range] = field(default_factory=dict)  # cycles open to an operation's form
    hint: Sequence[int] = ()  # a cycle for each operation, from a schedule that is a little too long

    @property
    def horizon(self) -> int:
        return self.rows * max(1, self.stages)


def delay(timing: Timing, value: Unit, writer: Choice, reader: Choice) -> int:
    """The packets from a write to its read. For 0, the read is of a new value and no other gap will do."""
    if value in reader.new and value not in reader.op.old_units:
        return 0
    write = writer.write_stage.get(value, 0)
    return timing.distance(write, reader.read_stage.get(value, write))
