"""An operation that a table marks, as a kernel's table of faults does, stays at its label.

That it runs there as often as in the source, and that its handler finds the registers it reads, is for the
simulation to see.
"""

from collections.abc import Iterator
from itertools import pairwise

from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.values import Immediate
from ppca.check.flow import Flow
from ppca.check.interface import callbacks, entries
from ppca.check.symbols import UNWINDER_TABLES, references


def markers(flow: Flow) -> dict[str, int]:
    """The labels within routines that data names, and that no computed jump goes to."""
    listing, program = flow.listing, flow.listing.program
    in_data = (r for r in references(program) if r.op is None and not r.section.name.startswith(UNWINDER_TABLES))
    names = sorted(listing.labels.keys() & {name for reference in in_data for name in reference.names})
    if not names:
        return {}
    starts = {entry.position for entry in (*entries(program), *callbacks(program))}
    running = flow.reach(starts, into_calls=True)
    starts |= {listing.labels[name] for name in listing.functions & listing.labels.keys()}
    starts |= {target for step in flow.steps.values() if step.computed for target in step.onward}
    return {name: listing.labels[name] for name in names if listing.labels[name] in running - starts}


def handlers(flow: Flow) -> dict[str, str]:
    """For a marked access, the code with no other way in that its table names next: where a fault resumes."""
    listing, marked = flow.listing, markers(flow)
    unreached = {label for entry in callbacks(listing.program) for label in entry.labels} if marked else set()
    names = [name for each in references(listing.program) if each.op is None for name in each.names] if marked else []
    pairs = ((label, handler) for label, handler in pairwise(names) if label in marked and handler in unreached)
    return {label: handler for label, handler in pairs if any(op.memory for op in listing.ops(marked[label]))}


def keeps_marked_operations(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    for name, position in markers(source).items():
        there = output.listing.ops(output.listing.labels[name]) if name in output.listing.labels else ()
        for op in source.listing.ops(position):
            if op.effects and (op.memory or not op.jump) and not any(_is_same(op, other) for other in there):
                message = f"a table marks `{op}`, and the output does not have it at `{name}`"
                yield Diagnostic(message, there[0].at if there else op.at, ((op.at, "the source has it here"),))


def _is_same(ours: Op, theirs: Op) -> bool:
    """A result may go to another register, and a variable to any."""
    read = {access.operand for access in ours.reads if not access.register.virtual}
    fixed = [n for n, arg in enumerate(ours.args) if n in read or isinstance(arg, Immediate)]
    return ours.form.effects == theirs.form.effects and all(ours.args[n] == theirs.args[n] for n in fixed)
