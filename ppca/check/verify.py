"""The three checks of a build, run together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from importlib import import_module
from itertools import pairwise

from isa.assembly.program import Program
from isa.assembly.reader import on_one_machine
from isa.diagnostics import Diagnostic
from ppca.check.certificates import as_compared
from ppca.check.obligations import unmet_obligations
from ppca.check.proof import prove
from ppca.check.timing import timing_faults
from ppca.check.unproved import unproved
from ppca.check.verdict import Spread, Verdict, combine, failed, not_checked, partial

VALUES_SHOWN = 16


@dataclass(frozen=True)
class Checks:
    proof: Verdict
    simulation: Verdict
    timing: list[Diagnostic]

    @property
    def faults(self) -> list[Diagnostic]:
        """Every reason to reject the output, each difference with its counter-example."""
        return [*self.timing, *filter(None, map(_with_example, (self.proof, self.simulation)))]


def verify(
    source: Program,
    output: Program,
    waypoint: Program | None = None,
    spread: Spread = map,
    simulation: Callable[[], Verdict] | None = None,
) -> Checks:
    """With a `waypoint`, the proof is in two steps: that it does what the source does, and the output what it does.

    `simulation` waits for the verdict of `simulate`, where another process is at work on that.
    """
    source, output = on_one_machine((source, output))
    timing, (first, last) = timing_faults(output), as_compared(source, output)
    if breaches := unmet_obligations(source, output):
        return Checks(failed(breaches[0]), not_checked("an obligation is broken"), timing)
    steps = pairwise((first, waypoint, last) if waypoint else (first, last))
    proof = combine(prove(*step, built=True, spread=spread) for step in steps)
    if proof.status != "not checked":
        proof = combine([proof, *map(partial, unproved(first, last))])
    return Checks(proof, simulation() if simulation else _simulate(first, last), timing)


def load_simulator() -> None:
    """All that `simulate` would wait for at its first call."""
    import_module("ppca.check.simulation")
    import_module("sim.processor").load_engine()


def simulate(source: Program, output: Program) -> Verdict:
    """The part of `verify` that another process can take."""
    return _simulate(*as_compared(*on_one_machine((source, output))))


def _simulate(source: Program, output: Program) -> Verdict:
    from ppca.check.simulation import simulate_both  # only the process that simulates need wait for NumPy

    return simulate_both(source, output)


def _with_example(verdict: Verdict) -> Diagnostic | None:
    if not (verdict.diagnostic and verdict.counter_example):
        return verdict.diagnostic
    values = [f"{name} = {value}" for name, value in verdict.counter_example]
    if len(values) > VALUES_SHOWN:
        values[VALUES_SHOWN:] = [f"and {len(values) - VALUES_SHOWN} more"]
    return replace(verdict.diagnostic, notes=(*verdict.diagnostic.notes, (None, f"with {', '.join(values)}")))
