"""Find the code that must stay byte for byte as it is: raw words, and what is reached by arithmetic on a label.

A raw word is an instruction of unknown effects. Arithmetic on an address of code counts on the sizes of the packets
after it. Either gives its block an obstacle, as does a loop that is set up across a call, and lifting then leaves the
whole function alone.
"""

from collections.abc import Iterable, Iterator

from isa.assembly.layout import HERE as DOT
from isa.assembly.program import Data, Define, Label, Statement
from isa.diagnostics import Diagnostic, Span
from isa.values import Immediate
from ppca.ir.graphs import reachable, undirected
from ppca.ir.lifting.controllers import bounds_loop
from ppca.ir.lifting.edges import Departure, Edges
from ppca.ir.lifting.pointers import Pointers
from ppca.ir.lifting.splitting import Draft
from ppca.ir.sections import is_directive, with_sections
from ppca.ir.symbols import Symbols


def find_obstacles(edges: Edges, trailer: Draft) -> None:
    for index, draft in enumerate([*edges.drafts, trailer]):
        _raw_words(edges, index, draft)
    for index, at in [*_displacements(edges), *Pointers(edges).arithmetic(), *_unnamed_entries(edges)]:
        message = "an address in it is computed from a label, so its layout matters"
        advice = "jump through a table of labels instead"
        edges.drafts[index].obstacles.append(Diagnostic(message, at, help=advice))
    for index, at in _distant_set_ups(edges):
        message, advice = "a hardware loop is set up across a call", "set it up in the routine that runs it"
        edges.drafts[index].obstacles.append(Diagnostic(message, at, help=advice))


def _distant_set_ups(edges: Edges) -> Iterator[tuple[int, Span | None]]:
    """Both the set-up and the packet that it points to, where no edges join them: the loop's own edge is missing."""
    neighbours = undirected(edges.successors())
    holder = {position: index for index, draft in enumerate(edges.drafts) for position in draft.positions}
    for position, target, at in edges.loops.pointers:
        if {position, target} <= holder.keys() and holder[target] not in reachable(neighbours, [holder[position]]):
            yield from ((holder[position], at), (holder[target], at))


def _raw_words(edges: Edges, index: int, draft: Draft) -> None:
    """Data in the header of `draft` that control can get into, from the block before or by a label."""
    symbols, placed = edges.symbols, list(with_sections(draft.header, draft.opening))
    if not any(isinstance(statement, Data) for statement in draft.header):
        return
    before = edges.drafts[index - 1] if index else None
    following = [statement for statement, section in placed if before and section == before.section]
    if before and (word := _run_into(following, edges.departures[index - 1], symbols)):
        before.obstacles.append(_unknown_word(word.at))
    on_data = {s.name for s, _ in placed if isinstance(s, Label)} & symbols.tables.keys() - symbols.functions
    for jumper, way in zip(edges.drafts, edges.departures, strict=True):
        if not on_data.isdisjoint(way.tail_callees):
            jumper.obstacles.append(_unknown_word(jumper.packets[-1][0].at))
    # Data that is entered, or that code follows with no label between, runs on into the block.
    entered, leading = not draft.labels, None
    for statement in draft.own_header:
        if isinstance(statement, Label):
            entered |= statement.name in symbols.targeted and statement.name not in draft.labels
        elif isinstance(statement, Data) and entered:
            leading = statement
    if leading and symbols.functions.isdisjoint(draft.labels):
        draft.obstacles.append(_unknown_word(leading.at))


def _run_into(following: Iterable[Statement], way: Departure, symbols: Symbols) -> Data | None:
    for statement in following if way.falls or way.runs_off else ():
        if isinstance(statement, Data):
            return statement
        # A last call with a named object after it evidently does not return.
        named = isinstance(statement, Label) and (statement.name in symbols.functions or symbols.program.serial)
        if way.runs_off and (is_directive(statement, ".size") or (way.call and named)):
            break
    return None


def _unknown_word(at: Span | None) -> Diagnostic:
    advice = "write the instruction out, or move the data to a section of its own"
    return Diagnostic("control can reach this data, and ppca cannot tell what it does as code", at, help=advice)


def _displacements(edges: Edges) -> Iterator[tuple[int, Span | None]]:
    """A label of code plus a constant. A loop's set-up is followed to its packet, and may say what it likes."""
    values: list[tuple[Immediate, Span | None]] = []
    for index, draft in enumerate(edges.drafts):
        for op in (op for packet in draft.packets for op in packet if not bounds_loop(op, edges.machine)):
            values += ((arg, op.at) for arg in op.args if isinstance(arg, Immediate) and arg.constant and arg.symbols)
            if any(isinstance(arg, Immediate) and arg.symbol == DOT for arg in op.args):
                yield index, op.at
    for statement, section in with_sections(edges.symbols.program.statements):
        if isinstance(statement, Define):
            values.append((statement.value, statement.at))
        elif isinstance(statement, Data) and not section.startswith(".debug"):
            values += ((value, statement.at) for value in statement.values)
    for value, at in values:
        for name, times in value.symbols if value.constant else ():
            if times > 0 and name in edges.block_of:
                yield edges.block_of[name], at
    for index, draft in enumerate(edges.drafts):
        for statement in draft.own_header:
            if isinstance(statement, Define) and statement.value.symbol == DOT:
                yield index, statement.at


def _unnamed_entries(edges: Edges) -> Iterator[tuple[int, Span | None]]:
    """Code that no label names and nothing falls into, after a label whose address is a value."""
    successors = edges.successors()
    taken = edges.symbols.taken.keys() - edges.symbols.functions - edges.followed
    named = edges.symbols.targeted | edges.symbols.taken.keys()
    starts = [i for i, draft in enumerate(edges.drafts) if draft.hint("entry") or not named.isdisjoint(draft.labels)]
    reached = reachable(successors, starts)
    base = None
    for index, draft in enumerate(edges.drafts):
        if not taken.isdisjoint(draft.labels) and edges.loops.starts.isdisjoint(draft.positions):
            base = index
        elif not named.isdisjoint(draft.labels):
            base = None
        if base is not None and index not in reached and not draft.labels and draft.packets:
            yield base, draft.packets[0][0].at
