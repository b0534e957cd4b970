"""What others rely on that no run shows: the linker, the unwinder, a debugger, a table that names code.

Each obligation is a function of the two programs that yields its breaches. It asks of the output only
what evidently holds of the source.
"""

from collections.abc import Callable, Iterable

from isa.assembly.program import Program
from isa.diagnostics import Diagnostic
from ppca.check.flow import Flow, flow_of
from ppca.check.obligations import data, distances, landing, layout, lines, linking, markers, unwinding

Obligation = Callable[[Flow, Flow], Iterable[Diagnostic]]

# Two files that break one of these differ, whoever wrote them.
DECISIVE: tuple[Obligation, ...] = (
    linking.keeps_symbols,
    linking.keeps_weak_references,
    linking.keeps_groups_apart,
    linking.stays_position_independent,
    data.keeps_data,
    distances.keeps_distances,
    markers.keeps_marked_operations,
    unwinding.keeps_unwinding,
    lines.keeps_lines,
)
# A build must meet these too, but two files can break them and still do the same.
INDICATIVE: tuple[Obligation, ...] = (
    linking.keeps_routines_apart,
    landing.keeps_landing_pads,
    layout.keeps_layout,
    data.keeps_data_in_place,
    lines.has_lines,
)
# Nor does a build change what two authors of one routine may well choose differently.
OF_A_BUILD: tuple[Obligation, ...] = (*DECISIVE, *INDICATIVE, linking.keeps_routines_in_their_sections)


def unmet_obligations(
    source: Program, output: Program, obligations: Iterable[Obligation] = OF_A_BUILD
) -> list[Diagnostic]:
    flows = flow_of(source), flow_of(output)
    return list(dict.fromkeys(breach for obligation in obligations for breach in obligation(*flows)))
