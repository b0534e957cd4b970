"""What the user asked of a build, and what every pass is given."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

from isa.description.rules import Rule
from isa.machine import Machine
from isa.select.matching import Equivalents

LEVELS = ("0", "1", "2", "3", "s")
DEFAULT_EFFORT = 100
Progress = Callable[[str, int, int], None]  # of a search: its subject, the work done, and the most there is


def no_progress(what: str, done: int, total: int) -> None:
    pass


@dataclass(frozen=True)
class Options:
    level: str = "2"
    passes: tuple[str, ...] | None = None  # in place of the level's
    effort: int = DEFAULT_EFFORT  # of searches: each scales its own count of steps by it
    spill: bool = False
    check: bool = True
    annotate: bool = True  # the output explains itself in comments
    active_directives: bool = False  # the output is itself a source: ppca's directives are not comments
    rules: tuple[Rule, ...] = ()  # for algebra, beside the standard ones
    tolerance: int | None = None  # by how much a result may differ; without it, inexact rules do not apply


@dataclass(frozen=True)
class Context:
    machine: Machine
    options: Options = field(default_factory=Options)
    progress: Progress = no_progress
    serial: bool = False  # the source is, so its neighbouring loads may share a packet even if they are observed

    @property
    def equivalents(self) -> Equivalents:
        return _equivalents(self.machine)

    def at_level(self, level: str) -> "Context":
        return replace(self, options=replace(self.options, level=level))


@lru_cache(maxsize=8)
def _equivalents(machine: Machine) -> Equivalents:
    return Equivalents(machine)
