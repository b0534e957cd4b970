"""A packet stands under the `.loc` of one of its operations, and of its call if it has one.

Nothing ties an operation of the output to one of the source. A call is known by its callee. The others
are known only in a routine that has the same operations as before, whatever their order and registers.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import replace
from functools import cache

from isa.assembly.program import Packet, Verbatim
from isa.diagnostics import Diagnostic
from isa.forms import Form, Op
from isa.semantics import Apply, Effect, Load, Operand, Write, rewrite
from isa.values import Immediate
from ppca.check.flow import Flow
from ppca.check.symbols import in_sections

Line = tuple[str, ...]  # the numbers of a file and a line, or none
Likeness = Callable[[Op], Hashable]


def has_lines(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    if any(_lines(source).values()) and not any(_lines(output).values()):
        yield Diagnostic("only the source has `.loc` directives")


def keeps_lines(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    ours, theirs = _lines(source), _lines(output)
    if not (any(ours.values()) and any(theirs.values())):
        return
    known: dict[Hashable, set[Line]] = defaultdict(set)
    for position, line in ours.items():
        for op in source.listing.ops(position):
            for kind in (_by_callee, _by_text, _by_meaning):
                known[kind, kind(op)].add(line)

    def fits(op: Op, line: Line, likeness: Likeness) -> bool:
        lines = known.get((likeness, likeness(op)), {line})
        return line in lines or () in lines

    likenesses = _likenesses(source, output)
    for position, line in theirs.items():
        ops, likeness = output.listing.ops(position), likenesses.get(output.routine_of(position))
        if calls := [op for op in ops if op.form.settings.call]:
            ops, likeness = tuple(calls), _by_callee
        elif not all(map(_is_distinct, ops)):
            continue
        if likeness and not any(fits(op, line, likeness) for op in ops):
            under = f"line {line[1]}" if line else "no line"
            yield Diagnostic(f"this packet stands under {under}, which is not that of `{ops[0]}`", ops[0].at)


def _lines(flow: Flow) -> dict[int, Line]:
    """By packet. Line 0 is no line, and a routine does not inherit the last line of the one before."""
    found, coming = dict[int, Line](), None
    current: dict[tuple[str, str], Line] = {}
    for position, section, statement in in_sections(flow.listing.program):
        if isinstance(statement, Verbatim) and (words := statement.text.split())[:1] == [".loc"]:
            coming = tuple(words[1:3]) if words[2:3] not in ([], ["0"]) else ()
        elif isinstance(statement, Packet) and statement.ops:
            place = section.name, flow.routine_of(position)
            current[place] = found[position] = current.get(place, ()) if coming is None else coming
            coming = None
    return found


def _likenesses(source: Flow, output: Flow) -> Mapping[str, Likeness]:
    """For each routine, the closest way in which its operations are still the same."""
    found: dict[str, Likeness] = {}
    for likeness in (_by_meaning, _by_text):
        ours, theirs = _tally(source, likeness), _tally(output, likeness)
        found |= {routine: likeness for routine in ours if ours[routine] == theirs[routine]}
    return found


def _tally(flow: Flow, likeness: Likeness) -> dict[str, Counter[Hashable]]:
    found: dict[str, Counter[Hashable]] = defaultdict(Counter)
    for position in flow.steps:
        found[flow.routine_of(position)].update(map(likeness, filter(_is_distinct, flow.listing.ops(position))))
    return found


def _is_distinct(op: Op) -> bool:
    """Jumps, copies and constants come and go."""
    values = (effect.value for effect in op.form.effects if isinstance(effect, Write))
    computes = any(isinstance(v, Load) or (isinstance(v, Apply) and len(v.args) > 1) for v in values)
    return not op.form.transfers_control and bool(computes or op.memory)


def _by_callee(op: Op) -> Hashable:
    return op.form.transfers_control and tuple(arg.symbols for arg in op.args if isinstance(arg, Immediate))


def _by_text(op: Op) -> Hashable:
    return op.form, op.args


def _by_meaning(op: Op) -> Hashable:
    """An offset changes when its access passes an increment."""
    return _meaning(op.form), () if op.memory else tuple(arg for arg in op.args if isinstance(arg, Immediate))


@cache
def _meaning(form: Form) -> frozenset[Effect]:
    """Whichever packet its operands are written in. A frozen set hashes its trees only once."""
    return frozenset(
        rewrite(form.effects, lambda leaf: replace(leaf, new=False) if isinstance(leaf, Operand) else leaf)
    )
