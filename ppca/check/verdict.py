"""What one check established. Its text is the report's entry for that check."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, Protocol, TypeVar

from isa.diagnostics import Diagnostic

Given = TypeVar("Given")
Made = TypeVar("Made")
Status = Literal["passed", "partial", "not checked", "failed"]
REASONS_SHOWN = 3


@dataclass(frozen=True)
class Verdict:
    status: Status
    reason: str = ""
    diagnostic: Diagnostic | None = None  # of a failure
    # Inputs on which the two programs differ, as names and values: ("n", "3"), ("[0x1000]", "0x7f").
    counter_example: tuple[tuple[str, str], ...] = ()
    unchecked: bool = False  # nothing was established of some part, whatever was of the rest

    @property
    def failed(self) -> bool:
        return self.status == "failed"

    def __str__(self) -> str:
        return f"{self.status}: {self.reason}" if self.reason else self.status


PASSED = Verdict("passed")


def partial(why: str) -> Verdict:
    return Verdict("partial", why)


def not_checked(why: str) -> Verdict:
    return Verdict("not checked", why, unchecked=True)


def failed(diagnostic: Diagnostic, counter_example: Iterable[tuple[str, str]] = ()) -> Verdict:
    return Verdict("failed", diagnostic.message, diagnostic, tuple(counter_example))


class Spread(Protocol):
    """Like `map`, but it may work ahead, in other processes."""

    def __call__(self, function: Callable[[Given], Made], items: Sequence[Given], /) -> Iterator[Made]: ...


def combine(verdicts: Iterable[Verdict]) -> Verdict:
    """The verdict on a file, from those on its entries. It stops at the first failure."""
    found = []
    for verdict in verdicts:
        if verdict.failed:
            return verdict
        found.append(verdict)
    if not found:
        return not_checked("there is no entry")
    reasons = list(dict.fromkeys(verdict.reason for verdict in found if verdict.status != "passed"))
    if not reasons:
        return PASSED
    if len(reasons) > REASONS_SHOWN:
        reasons[REASONS_SHOWN:] = [f"and {len(reasons) - REASONS_SHOWN} more"]
    nothing_checked = all(verdict.status == "not checked" for verdict in found)
    unchecked = any(verdict.unchecked for verdict in found)
    return Verdict("not checked" if nothing_checked else "partial", "; ".join(reasons), unchecked=unchecked)
