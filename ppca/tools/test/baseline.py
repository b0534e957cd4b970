"""The cycles and bytes recorded beside a file of cases, which a later build may not exceed."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

from isa.diagnostics import Diagnostic, Error


class Cost(NamedTuple):
    cycles: int
    bytes: int  # text and data


Baseline = dict[str, dict[str, Cost]]  # by level, as in "O2", then by case


def baseline_path(suite: Path) -> Path:
    return suite.with_suffix(".baseline.json")


def read_baseline(suite: Path) -> Baseline:
    path = baseline_path(suite)
    if not path.exists():
        return {}
    try:
        return {
            level: {name: Cost(int(cost["cycles"]), int(cost["bytes"])) for name, cost in cases.items()}
            for level, cases in json.loads(path.read_bytes()).items()
        }
    except (ValueError, TypeError, KeyError, AttributeError):
        raise Error(Diagnostic(f"{path} is not a baseline", help="delete it, and use `--update-baseline`")) from None


def updated_baseline(suite: Path, level: str, costs: Mapping[str, Cost]) -> str:
    """The text of the baseline, with what is recorded for one level replaced."""
    baseline = read_baseline(suite) | {f"O{level}": dict(costs)}
    table = {key: {name: cost._asdict() for name, cost in cases.items()} for key, cases in sorted(baseline.items())}
    return json.dumps(table, indent=2) + "\n"


def rises(recorded: Cost, measured: Cost) -> Iterator[str]:
    for what, before, now in zip(Cost._fields, recorded, measured, strict=True):
        if now > before:
            yield f"{what} rose from {before} to {now}; if that is intended, use `--update-baseline`"
