"""The rewrite rules that ppca brings."""

from functools import cache
from pathlib import Path

from isa.description.rules import Rule, read_rules

STANDARD = Path(__file__).with_name("standard.rules")


@cache
def standard_rules() -> tuple[Rule, ...]:
    """The tests prove these."""
    return read_rules(STANDARD)
