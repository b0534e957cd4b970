"""What others rely on that no run shows: the linker, the unwinder, a debugger, a table that names code.

Each obligation is a function of the two programs that yields its breaches. It asks of the output only
what evidently holds of the source.
"""

from collections.abc import Callable, Iterable

from isa.assembly.program import Program
from isa.diagnostics import Diagnostic
from ppca.check.flow import Flow, flow_of
from ppca.check.obligations import linking

Obligation = Callable[[Flow, Flow], Iterable[Diagnostic]]

OBLIGATIONS: tuple[Obligation, ...] = (
    linking.keeps_symbols,
    linking.keeps_weak_references,
    linking.keeps_groups_apart,
    linking.stays_position_independent,
)


def unmet_obligations(
    source: Program, output: Program, obligations: Iterable[Obligation] = OBLIGATIONS
) -> list[Diagnostic]:
    flows = flow_of(source), flow_of(output)
    return list(dict.fromkeys(breach for obligation in obligations for breach in obligation(*flows)))
