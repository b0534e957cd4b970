"""Reads of variables that nothing writes."""

import re
from collections.abc import Iterator, Sequence

from isa.assembly.program import Hint, Packet, Statement
from isa.diagnostics import Diagnostic, Span
from isa.values import Register


def unwritten_read(variable: Register, at: Span | None) -> Diagnostic:
    """Points at the last mention of `variable` in the operation at `at`, since destinations come first."""
    if at:
        text = at.text[at.column - 1 :][: max(at.length, len(variable.name))]
        if found := list(re.finditer(rf"(?<![\w$]){re.escape(variable.name)}(?![\w$])", text)):
            at = at.within(found[-1].start(), len(variable.name))
    message = f"`{variable}` is read here, but never written before"
    return Diagnostic(message, at, help="write it first, or list it in `.entry`")


def never_written(statements: Sequence[Statement], faults: Sequence[Diagnostic]) -> Iterator[Diagnostic]:
    """For a file with other faults, whose flow is unknown. A faulty line may write whatever it names."""
    ops = [op for statement in statements if isinstance(statement, Packet) for op in statement.ops]
    written = {unit for op in ops for unit in op.written_units}
    entries = (s for s in statements if isinstance(s, Hint) and s.kind == "entry")
    written.update(unit for entry in entries for item in entry.items for unit in item.register.units)
    doubtful = {word for fault in faults if fault.at for word in re.findall(r"[\w$]+", fault.at.text)}
    for op in ops:
        for variable in (access.register for access in op.reads if access.register.virtual):
            if written.isdisjoint(variable.units) and variable.name.partition(".")[0] not in doubtful:
                yield unwritten_read(variable, op.at)
