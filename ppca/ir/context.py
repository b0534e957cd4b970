"""What every pass is given beside the code: the machine and its own options. No pass knows the level."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache

from isa.description.rules import Rule
from isa.machine import Machine
from isa.select.matching import Equivalents

DEFAULT_EFFORT = 100
Progress = Callable[[str, int, int], None]  # of a search: its subject, the work done, and the most there is


def no_progress(what: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class PassOptions:
    effort: int = DEFAULT_EFFORT  # of searches: each scales its own count of steps by it
    spill: bool = False
    rules: tuple[Rule, ...] = ()  # for algebra, beside the standard ones
    tolerance: int | None = None  # by how much a result may differ; without it, inexact rules do not apply
    fewest_registers: bool = False  # though each reuse of a register orders two operations
    search_loops: bool = False  # the pipeliner asks the solver for a better schedule, or a proof that there is none


@dataclass(frozen=True)
class Context:
    machine: Machine
    options: PassOptions = field(default_factory=PassOptions)
    progress: Progress = no_progress
    serial: bool = False  # the source is, so its neighbouring loads may share a packet even if they are observed

    @property
    def equivalents(self) -> Equivalents:
        return _equivalents(self.machine)


@lru_cache(maxsize=8)
def _equivalents(machine: Machine) -> Equivalents:
    return Equivalents(machine)
