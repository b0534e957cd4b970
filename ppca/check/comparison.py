"""Whether two files that nothing else relates compute the same."""

from dataclasses import dataclass, replace

from isa.assembly.program import Program
from isa.assembly.reader import on_one_machine
from isa.diagnostics import raise_errors
from ppca.check.certificates import as_compared
from ppca.check.obligations import DECISIVE, INDICATIVE, unmet_obligations
from ppca.check.proof import DEFAULT_TRIPS, prove
from ppca.check.simulation import THOROUGH, simulate_both
from ppca.check.timing import timing_faults
from ppca.check.unproved import unproved
from ppca.check.verdict import PASSED, Verdict, combine, failed, not_checked, partial


@dataclass(frozen=True)
class Comparison:
    proof: Verdict
    simulation: Verdict

    @property
    def difference(self) -> Verdict | None:
        return next((verdict for verdict in (self.proof, self.simulation) if verdict.failed), None)

    @property
    def same(self) -> bool | None:
        """None if no difference was found, and yet none was ruled out."""
        return False if self.difference else True if self.proof == PASSED else None


def _without_sticky_bits(*programs: Program) -> list[Program]:
    """C says nothing of them."""
    machine = programs[0].machine
    control = tuple(each for each in machine.convention.control if machine.sticky.isdisjoint(each.units))
    lenient = replace(machine, convention=replace(machine.convention, control=control))
    return [replace(program, machine=lenient) for program in programs]


def compare(first: Program, second: Program, trips: int = DEFAULT_TRIPS) -> Comparison:
    """`first` sets the terms: its entries are compared, under its promises."""
    first, second = on_one_machine((first, second))
    if first.compiled or second.compiled:
        first, second = _without_sticky_bits(first, second)
    raise_errors(fault for file in (first, second) if not file.serial for fault in timing_faults(file))
    if breaches := unmet_obligations(first, second, DECISIVE):
        return Comparison(failed(breaches[0]), not_checked("the proof has found a difference"))
    written, (first, second) = (first, second), as_compared(first, second)
    proof = prove(first, second, trips=trips)
    if proof.failed:
        return Comparison(proof, not_checked("the proof has found a difference"))
    if proof.status != "not checked":
        doubts = [breach.message for breach in unmet_obligations(*written, INDICATIVE)]
        doubts += unproved(first, second)
        proof = combine([proof, *map(partial, doubts)])
    return Comparison(proof, simulate_both(first, second, effort=1 if proof == PASSED else THOROUGH))
