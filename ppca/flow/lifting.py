"""From a Program to routines: stretches of blocks that no jump connects, each optimized on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from isa.assembly.program import Hint, Program, Statement
from isa.diagnostics import Diagnostic, raise_errors
from isa.machine import units_of
from isa.semantics import TRUE
from isa.values import Unit, is_virtual
from ppca.flow.calls import Summary, summarise_callees
from ppca.flow.controllers import LoopMarks
from ppca.flow.dataflow import reachable
from ppca.flow.definitions import drop_undefined, mark_fresh_writes, unwritten_reads
from ppca.flow.edges import Departure, Edges
from ppca.flow.origins import mark_regions
from ppca.flow.routine import Block, Call, Port, Routine, Trip
from ppca.flow.splitting import Draft, Symbols, split_blocks


@dataclass(frozen=True)
class Lifted:
    routines: tuple[Routine, ...]
    untouched: dict[int, tuple[Statement, ...]]  # the source of each routine that ppca cannot model
    trailer: tuple[Statement, ...]
    summaries: dict[str, Summary]  # of the routines that have their actual effects, by their first block
    diagnostics: tuple[Diagnostic, ...]


def lift(program: Program) -> Lifted:
    """Faults in the flow are raised; those in the use of variables are returned, to join the allocator's."""
    machine, symbols = program.machine, Symbols(program)
    loops = LoopMarks(program, symbols.taken, symbols.targeted)
    *drafts, trailer = split_blocks(program, symbols, loops)
    edges = Edges(machine, drafts, symbols, loops)
    for draft in drafts:
        draft.faults += (loops.faults[position] for position in draft.positions if position in loops.faults)
        draft.end_labels += (loops.made_labels[p] for p in draft.positions if p in loops.made_labels)
    raise_errors(edges.faults + [fault for draft in drafts for fault in draft.faults if program.serial])

    _join_subroutines(edges)
    blocks = _Blocks(edges).build()
    routines, untouched, diagnostics = list[Routine](), {}, []
    for first, end in _stretches(edges):
        name = next((label for draft in drafts[first:end] for label in draft.labels), blocks[first].label)
        routine = Routine(next((n for n in drafts[first].labels if n in symbols.functions), name), blocks[first:end])
        if faults := [fault for draft in drafts[first:end] for fault in draft.faults]:
            untouched[len(routines)] = _kept(program.statements[drafts[first].first : [*drafts, trailer][end].first])
            message = f"`{routine.name}` is left as it is: {faults[0].message}"
            diagnostics.append(Diagnostic(message, faults[0].at, help=faults[0].help, severity="warning"))
        else:
            promises = [draft.promises for draft in drafts[first:end]]
            diagnostics += unwritten_reads(routine)
            routine = mark_fresh_writes(mark_regions(drop_undefined(routine, machine), promises), promises)
        routines.append(routine)
    routines, summaries = summarise_callees(routines, machine)
    return Lifted(tuple(routines), untouched, _kept(trailer.header), summaries, tuple(diagnostics))


def _successors(edges: Edges) -> list[list[int]]:
    return [way.successors(index) for index, way in enumerate(edges.departures)]


def _join_subroutines(edges: Edges) -> None:
    """A subroutine that is not global, and shares variables with its caller, is part of the caller's flow."""

    def variables(blocks: set[int]) -> set[Unit]:
        ops = (op for index in blocks for packet in edges.drafts[index].packets for op in packet)
        return {unit for op in ops for unit in op.read_units | op.written_units if is_virtual(unit)}

    if not variables(set(range(len(edges.drafts)))):
        return
    successors = _successors(edges)
    neighbours = [
        [*after, *(i for i, s in enumerate(successors) if index in s)] for index, after in enumerate(successors)
    ]
    calls: dict[int, list[int]] = {}
    for index, way in enumerate(edges.departures):
        if way.call and way.callee in edges.block_of and way.callee not in edges.symbols.exported:
            calls.setdefault(edges.block_of[way.callee], []).append(index)
    for callee, sites in calls.items():
        body = reachable(successors, [callee])
        if variables(body).isdisjoint(variables(reachable(neighbours, sites))):
            continue
        resumed = [site + 1 for site in sites if edges.departures[site].falls]
        for way in (edges.departures[index] for index in body):
            if way.leaves == "return" and not way.exit_hint:
                way.leaves, way.targets = "", way.targets + resumed
        for way in (edges.departures[site] for site in sites):
            assert way.call and way.call.jump
            way.falls &= way.call.jump.guard != TRUE
            way.targets, way.call, way.callee = [*way.targets, callee], None, None


def _stretches(edges: Edges) -> Iterator[tuple[int, int]]:
    """Cut the blocks wherever no edge crosses. What ppca cannot read may jump anywhere in its function."""
    reach = list(range(len(edges.drafts)))
    for index, successors in enumerate(_successors(edges)):
        neighbours = successors + [edges.function_of[index]] * (not edges.drafts[index].labels)
        if edges.drafts[index].faults:
            neighbours += [i for i, function in enumerate(edges.function_of) if function == edges.function_of[index]]
        for other in neighbours:
            reach[min(index, other)] = max(reach[min(index, other)], index, other)
    first = furthest = 0
    for index, last in enumerate(reach):
        furthest = max(furthest, last)
        if index == furthest:
            yield first, index + 1
            first = index + 1


class _Blocks:
    """Gives each draft its entry, call and exit, by the directives and the calling convention."""

    def __init__(self, edges: Edges) -> None:
        self.edges, self.machine = edges, edges.machine
        convention = self.machine.convention
        self.always = units_of([convention.stack, *convention.control])
        self.arguments, self.results = units_of(convention.arguments), units_of(convention.results)
        self.saved, self.link = units_of(convention.saved), units_of([convention.link])
        self.labels = [self._label(index, draft) for index, draft in enumerate(edges.drafts)]

    def _label(self, index: int, draft: Draft) -> str:
        made = f".Lppca{index}" if self.machine.dialect == "gnu" else f"ppca{index}"
        while made in self.edges.symbols.defined:
            made += "_"
        # A label that only ends the function before comes first, and says nothing of this block.
        symbols = self.edges.symbols
        return max(draft.labels, key=lambda name: (name in symbols.functions, name in symbols.targeted), default=made)

    def build(self) -> tuple[Block, ...]:
        edges, successors = self.edges, _successors(self.edges)
        entries = self._entries(successors)
        conventional = [i for i in entries if not (edges.drafts[i].hint("entry") and self._entry_frees_saved)]
        keeps_saved = reachable(successors, conventional)
        return tuple(
            Block(
                self.labels[index],
                tuple(draft.packets),
                _kept(draft.header),
                tuple(hint for hint in draft.flow if hint.words),
                tuple(dict.fromkeys(self.labels[target] for target in way.targets)),
                way.falls,
                self._call(draft, way),
                self._entry(draft) if index in entries else None,
                self._exit(way, index in keeps_saved) if way.leaves else None,
                tuple(draft.end_labels),
                _trip(draft.hint("trip")),
                draft.locked,
                draft.frozen,
            )
            for index, (draft, way) in enumerate(zip(edges.drafts, edges.departures, strict=True))
        )

    @property
    def _entry_frees_saved(self) -> bool:
        return bool(self.machine.properties.get("entry_frees_saved"))

    def _entries(self, successors: Sequence[Sequence[int]]) -> set[int]:
        edges = self.edges
        called = {way.callee for way in edges.departures} | edges.symbols.functions
        entries = {i for i, draft in enumerate(edges.drafts) if draft.hint("entry") or called & set(draft.labels)}
        reached = reachable(successors, entries)
        for index in range(len(edges.drafts)):
            if index not in reached:
                entries.add(index)
                reached |= reachable(successors, [index], fence=reached)
        return entries

    def _entry(self, draft: Draft) -> Port:
        implied = self.always | self.link | self.saved | draft.locked
        if hint := draft.hint("entry"):
            return Port(hint.items, implied, hint)
        if self.edges.symbols.exported.isdisjoint(draft.labels):
            return Port((), frozenset(self.machine.widths))  # its callers may pass anything
        return Port((), implied | self.arguments)

    def _exit(self, way: Departure, keeps_saved: bool) -> Port:
        implied = self.always | self.saved if keeps_saved else self.always
        helpers = [self._helper(name) for name in way.tail_callees]
        if way.leaves == "tail":
            implied |= self.link.union(*(helper.reads for helper in helpers if helper))
            if not way.exit_hint and not (helpers and all(helpers)):
                implied |= self.arguments
        items = way.exit_hint.items if way.exit_hint else ()
        callees = tuple(filter(None, map(self._actual, way.tail_callees)))
        # A callee that keeps the convention makes its own results. Any other may pass these on.
        replaced = way.hands_over and not (callees or any(helpers))
        implied |= frozenset() if way.exit_hint or replaced else self.results
        return Port(items, implied, way.exit_hint, tail=way.leaves == "tail", callees=callees)

    def _actual(self, name: str | None) -> str | None:
        """The block of a callee that the calling convention does not bind."""
        index = self.edges.block_of.get(name or "")
        if index is None or (name in self.edges.symbols.exported and not self.edges.drafts[index].hint("entry")):
            return None
        return self.labels[index]

    def _call(self, draft: Draft, way: Departure) -> Call | None:
        everything = frozenset(self.machine.widths)
        if draft.faults:
            return Call(everything, everything, certain=False)
        if way.call is None:
            return None
        certain = all(effect.guard == TRUE for effect in way.call.effects) and not (way.targets or way.tail_callees)
        if way.call.jump is None:
            system = self.machine.convention.system
            return Call(
                self.arguments | self.always | units_of([system.number] if system else []),
                self.results,
                False,
            )
        if helper := self._helper(way.callee):
            return replace(helper, certain=False)
        reads = self.arguments | self.always | self.link
        return Call(reads, self.machine.caller_saved, certain, self._actual(way.callee))

    def _helper(self, name: str | None) -> Call | None:
        for helper in self.machine.convention.helpers:
            if name and fnmatchcase(name, helper.pattern):
                return Call(units_of(helper.reads) | self.always | self.link, units_of(helper.writes))
        return None


def _kept(statements: Sequence[Statement]) -> tuple[Statement, ...]:
    """Without the directives that say nothing about an output, or that emission writes anew."""
    spent = ("target", "linear", "nodelay", "reg", "dummy", "restrict", "live")
    return tuple(s for s in statements if not (isinstance(s, Hint) and s.kind in spent))


def _trip(hint: Hint | None) -> Trip | None:
    return Trip(*hint.numbers) if hint else None
