"""Code whose bytes matter keeps its text and layout.

That is a routine with a raw word or an unknown instruction, and one that is reached by arithmetic on a label.
"""

from collections.abc import Hashable, Iterable, Iterator
from itertools import dropwhile, islice, takewhile
from typing import NamedTuple

from isa.assembly.program import Align, Data, Label, Packet, Statement, Unmodelled
from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.semantics import TRUE, Apply, Symbolic, Write, walk
from isa.values import Unit
from ppca.check.flow import Flow, closure
from ppca.check.observed import computed_from, derived
from ppca.check.symbols import in_sections, names_in, references

Units = frozenset[Unit]


class Sized(NamedTuple):
    """A statement that takes room in the code."""

    position: int
    statement: Packet | Unmodelled | Data | Align


def keeps_layout(source: Flow, output: Flow) -> Iterator[Diagnostic]:
    if source.listing.program.serial:  # it has no layout yet
        return
    for why, positions in (
        ("holds a raw word or an unknown instruction", _not_understood(source)),
        ("is reached by arithmetic on a label", _measured(source)),
    ):
        for changed in islice(rewritten(source, output, positions), 1):
            yield Diagnostic(
                f"`{source.routine_of(changed.position)}` {why}, and its text differs in the output",
                changed.statement.at,
            )


def rewritten(source: Flow, output: Flow, positions: Iterable[int]) -> Iterator[Sized]:
    """The statements, of the routines that hold these packets, that the output does not have in the same place."""
    fixed = _routines_round(source, positions)
    theirs = _stretches(output) if fixed else {}
    for label, ours in _stretches(source).items() if fixed else ():
        kept = list(takewhile(lambda each: each.position in fixed or isinstance(each.statement, Data | Align), ours))
        kept = list(dropwhile(lambda each: isinstance(each.statement, Align), reversed(kept)))[::-1]
        twins = iter(theirs.get(label, ()))
        for each in kept if any(each.position in fixed for each in kept) else ():
            if (twin := next(twins, None)) is None or _text(twin.statement) != _text(each.statement):
                yield each


def _routines_round(flow: Flow, positions: Iterable[int]) -> set[int]:
    starts = flow.routine_starts.keys()

    def neighbours(position: int) -> Iterator[int]:
        yield from (onward for onward in flow.steps[position].onward if onward not in starts)
        yield from () if position in starts else flow.predecessors[position]

    return closure(positions, neighbours)


def _stretches(flow: Flow) -> dict[str, list[Sized]]:
    """What takes room in the code after each label, or the start of each section, up to the next label with any."""
    found: dict[str, list[Sized]] = {}
    current: dict[str, list[Sized]] = {}
    for position, section, statement in in_sections(flow.listing.program):
        if section.executable:
            stretch = current.setdefault(section.name, found.setdefault(section.name, []))
            if isinstance(statement, Label):
                found[statement.name] = current[section.name] = [] if stretch else stretch
            elif isinstance(statement, Packet | Unmodelled | Data | Align):
                stretch.append(Sized(position, statement))
    return found


def _text(statement: Statement) -> Hashable:
    match statement:
        case Packet():
            return frozenset((op.form, op.args) for op in statement.ops), len(statement.ops)
        case Data():
            return statement.size, statement.values, statement.content, statement.zeros, statement.count
        case Unmodelled():
            return "".join(statement.text.split())
    return statement.boundary if isinstance(statement, Align) else None


def _not_understood(flow: Flow) -> Iterator[int]:
    """Unknown instructions, and the packets on either side of data that control falls into."""
    last: dict[str, int] = {}
    in_raw: set[str] = set()
    for position, section, statement in in_sections(flow.listing.program):
        if isinstance(statement, Data):
            before = last.pop(section.name, None)
            if before is not None and flow.steps[before].falls and not flow.steps[before].calls:
                in_raw.add(section.name)
                yield before
        elif isinstance(statement, Packet | Unmodelled):
            if isinstance(statement, Unmodelled) or (section.name in in_raw and position not in flow.routine_starts):
                yield position
            last[section.name] = position
            in_raw.discard(section.name)


def _measured(flow: Flow) -> Iterator[int]:
    """The packets from each label that a jump's target is reckoned from, up to the next label."""
    labels, found = flow.listing.labels, references(flow.listing.program)
    bases = {name for each in found if each.op is None for name, times in each.value.symbols if times < 0}
    names = {name for each in found if each.is_branch and each.value.constant for name in each.names}
    jumping = {flow.routine_of(at) for at, step in flow.steps.items() if step.computed}
    for each in found:
        if each.op and not each.is_branch and flow.routine_of(each.position) in jumping:
            taken = labels.keys() & set(each.names) - bases  # a table of distances says where its jumps go
            names |= taken if taken and _is_moved_and_jumped_to(flow, each.position, each.op) else set()
    stretches = _stretches(flow) if names & labels.keys() else {}
    return (position for name in names for position, _ in stretches.get(name, ()) if position in flow.steps)


def _is_moved_and_jumped_to(flow: Flow, start: int, taking: Op) -> bool:
    """Follow the registers that hold the label which an operation takes, and those with a sum of it."""

    def run(position: int, state: tuple[Units, Units]) -> tuple[Units, Units]:
        ops = flow.listing.ops(position)
        if taking not in ops and not any(state):
            return state
        holding, moved = (derived(ops, units) for units in state)
        moved = moved.union(*(op.written_units for op in ops if _adds_to(op, state[0], op is taking)))
        return holding | taking.written_units if taking in ops else holding, moved

    states = flow.propagate({start: (Units(), Units())}, run, lambda a, b: (a[0] | b[0], a[1] | b[1]))
    jumps = ((flow.steps[position].computed, moved) for position, (_, moved) in states.items())
    return any(op and op.jump and moved & computed_from(op.jump.target) for op, moved in jumps)


def _adds_to(op: Op, holding: Units, takes_label: bool) -> bool:
    values = [e.value for e in op.effects if isinstance(e, Write) and e.guard == TRUE and not op.memory]
    if takes_label and any(isinstance(n, Symbolic) and names_in(n.value) and n.value.constant for n in walk(*values)):
        return True
    sums = (computed_from(value) for value in values if isinstance(value, Apply) and value.op in ("add", "sub"))
    return any(units if takes_label else units & holding for units in sums)
