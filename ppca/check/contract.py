"""What the passes claim about each entry, for the check to verify. The check trusts none of it."""

from dataclasses import dataclass

from isa.values import Unit


@dataclass(frozen=True)
class Contract:
    """The actual effects of a routine that is called within its file, in physical units.

    Given equal memory and equal `reads`, source and output return with equal memory and equal `results`.
    Neither changes a unit outside `writes`.
    """

    label: str
    reads: frozenset[Unit]
    results: frozenset[Unit]
    writes: frozenset[Unit]
