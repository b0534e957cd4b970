"""What the user asked of a build."""

from dataclasses import dataclass

from isa.description.rules import Rule
from ppca.ir.context import DEFAULT_EFFORT, PassOptions

LEVELS = ("0", "1", "2", "3", "s")


@dataclass(frozen=True)
class Options:
    level: str = "2"
    passes: tuple[str, ...] | None = None  # in place of the level's
    effort: int = DEFAULT_EFFORT
    spill: bool = False
    check: bool = True
    annotate: bool = True  # the output explains itself in comments
    active_directives: bool = False  # the output is itself a source: ppca's directives are not comments
    rules: tuple[Rule, ...] = ()
    tolerance: int | None = None
    print_after: tuple[str, ...] = ()
    jobs: int = 1  # processes; the output is the same for any number

    @property
    def for_passes(self) -> PassOptions:
        """Apart from its passes, this is all that a level means."""
        return PassOptions(
            self.effort,
            self.spill,
            self.rules,
            self.tolerance,
            fewest_registers=self.level == "0",
            search_loops=self.level == "3",
        )
