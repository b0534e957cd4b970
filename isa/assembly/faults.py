"""Collect the faults of one file, so that a run reports them all."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from difflib import get_close_matches

from isa.assembly import limits
from isa.diagnostics import Diagnostic, Error, Span


@dataclass
class Faults:
    errors: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)
    hasty: bool = False  # the first is fatal

    def add(self, error: Error, called_at: Span | None = None) -> None:
        """Note an error and let reading go on, unless it is fatal or one too many."""
        if isinstance(error, limits.Fatal):
            raise error
        origin = ((called_at, "in the macro that is called here"),) if called_at else ()
        self.errors += (replace(found, notes=found.notes + origin) for found in error.diagnostics)
        if len(self.errors) >= limits.ERRORS or self.hasty:
            raise limits.Fatal(Diagnostic(f"stopped after {limits.ERRORS} errors", self.errors[-1].at))


def suggestion(word: str, known: Iterable[str]) -> str:
    """Advice on a misspelt word, or nothing."""
    spellings = {name.lower(): name for name in sorted(known)}
    near = get_close_matches(word.lower()[:100], spellings, n=1, cutoff=0.65)
    return f"did you mean `{spellings[near[0]]}`?" if near else ""
