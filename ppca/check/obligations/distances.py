"""A distance between labels is left to the assembler, unless the reader was certain of it."""

from collections import Counter
from collections.abc import Iterator

from isa.assembly.layout import HERE, link
from isa.diagnostics import Diagnostic
from isa.values import Immediate
from ppca.check.flow import Flow
from ppca.check.symbols import references


def keeps_distances(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    """One may vanish with a dead operation, but then no further number of its size appears."""
    kept = {each.value.symbols for each in references(output.listing.program)}
    operands = (each for each in references(source.listing.program) if each.op and each.value.symbols not in kept)
    lost = [each for each in operands if len(each.value.symbols) > 1 and HERE not in dict(each.value.symbols)]
    if not lost:
        return
    addresses, new = link([source.listing.program]).symbols[0], _numbers(output) - _numbers(source)
    for each in lost:
        if (distance := each.value.resolve(addresses)) in new:
            yield Diagnostic(
                f"only the assembler knows `{each.value}`, and the output takes it for {distance}", each.at
            )


def _numbers(flow: Flow) -> Counter[int]:
    operands = (arg for position in flow.steps for op in flow.listing.ops(position) for arg in op.args)
    return Counter(arg.constant for arg in operands if isinstance(arg, Immediate) and not arg.symbols)
