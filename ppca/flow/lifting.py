"""From a Program to routines: stretches of blocks that no jump connects, each optimized on its own."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from isa.assembly.program import Data, Hint, Packet, Program, Statement
from isa.diagnostics import Diagnostic, raise_errors
from isa.machine import Machine, units_of
from isa.semantics import TRUE
from isa.values import Unit, is_virtual
from ppca.flow.calls import Summary, physical, summarise_callees, written_by
from ppca.flow.controllers import LoopMarks
from ppca.flow.dataflow import reachable
from ppca.flow.definitions import drop_undefined, mark_fresh_writes, unwritten_reads
from ppca.flow.edges import Departure, Edges
from ppca.flow.fixed import find_obstacles
from ppca.flow.lines import with_lines
from ppca.flow.liveness import NOTHING, Liveness, Units
from ppca.flow.markers import Markers, continuations, pinned_packets, unwound_blocks
from ppca.flow.origins import mark_accesses
from ppca.flow.routine import Block, Call, Port, Routine, Trip
from ppca.flow.sections import is_directive
from ppca.flow.splitting import Draft, Symbols, split_blocks
from ppca.flow.unchanged import keep_unchanged


@dataclass(frozen=True)
class Lifted:
    routines: tuple[Routine, ...]
    untouched: dict[int, tuple[Statement, ...]]  # the source of each routine that ppca cannot model
    trailer: tuple[Statement, ...]
    summaries: dict[str, Summary]  # of the routines that have their actual effects, by their first block
    diagnostics: tuple[Diagnostic, ...]


def lift(program: Program) -> Lifted:
    """Faults in the flow are raised; those in the use of variables are returned, to join the allocator's."""
    program = with_lines(program)
    edges, trailer = _find_edges(program)
    machine, drafts, symbols = program.machine, edges.drafts, edges.symbols
    find_obstacles(edges, trailer)
    raise_errors(edges.faults + [fault for draft in drafts for fault in draft.faults if program.serial])

    _join_subroutines(edges)
    blocks, unwound = _Blocks(edges).build(), unwound_blocks(drafts)
    # Assembled code may have callers that know more of it than the convention says.
    guarded = not (program.serial or program.ordinary)
    routines, untouched, diagnostics = list[Routine](), {}, []
    for first, end in _stretches(edges):
        own = drafts[first:end]
        name = next((label for draft in own for label in draft.labels), blocks[first].label)
        routine = Routine(next((n for n in own[0].labels if n in symbols.functions), name), blocks[first:end])
        if faults := [fault for draft in own for fault in (*draft.faults, *draft.obstacles)]:
            untouched[len(routines)] = _kept([statement for draft in own for statement in draft.source])
            diagnostics.append(_left_alone(routine, faults[0], program))
            routine = _reading_everything(routine, machine)
        else:
            promises = [draft.promises for draft in own]
            diagnostics += unwritten_reads(routine)
            routine = replace(routine, unwound=first in unwound, volatile=_volatile(own, program))
            routine = _without_line_directives(drop_undefined(routine, machine, guarded))
            routine = mark_fresh_writes(mark_accesses(routine, promises, symbols), promises)
        routines.append(routine)
    routines = _with_handlers(routines, program)
    routines, summaries = summarise_callees(keep_unchanged(routines, program) if guarded else routines, machine)
    return Lifted(tuple(routines), untouched, _kept(trailer.header), summaries, tuple(diagnostics))


def _find_edges(program: Program) -> tuple[Edges, Draft]:
    """Only the edges tell a marker from a jump's target, so a file with pinned packets is split again."""
    symbols = Symbols(program)
    loops = LoopMarks(program, symbols.taken, symbols.targeted)

    def connected(pinned: set[int]) -> tuple[Edges, Draft]:
        *drafts, trailer = split_blocks(program, symbols, loops, pinned)
        for draft in drafts:
            draft.faults += (loops.faults[position] for position in draft.positions if position in loops.faults)
            draft.end_labels += (loops.made_labels[p] for p in draft.positions if p in loops.made_labels)
        return Edges(program.machine, drafts, symbols, loops), trailer

    edges, trailer = connected(set())
    return connected(pinned) if (pinned := pinned_packets(edges)) else (edges, trailer)


def _left_alone(routine: Routine, why: Diagnostic, program: Program) -> Diagnostic:
    """A warning, unless the routine is not yet code that the chip could run."""
    packets = (statement for statement in program.statements if isinstance(statement, Packet))
    unpadded = program.machine.timing.exposed or any(op.form["delay"] for packet in packets for op in packet.ops)
    if routine.symbolic or (program.serial and unpadded):
        return replace(why, message=f"`{routine.name}` can be neither built nor left as it is: {why.message}")
    return Diagnostic(f"`{routine.name}` is left as it is: {why.message}", why.at, help=why.help, severity="warning")


def _reading_everything(routine: Routine, machine: Machine) -> Routine:
    """Its edges may be incomplete, so its callees must take it to need every register."""
    return routine.with_blocks(replace(block, locked=frozenset(machine.widths)) for block in routine.blocks)


def _volatile(drafts: Sequence[Draft], program: Program) -> frozenset[Unit]:
    """A variable is volatile in the whole file, and a register in its routine."""

    def named(statements: Iterable[Statement]) -> frozenset[Unit]:
        return units_of(
            [i.register for s in statements if isinstance(s, Hint) and s.kind == "volatile" for i in s.items]
        )

    variables = filter(is_virtual, named(program.statements) if program.serial else ())
    return named(statement for draft in drafts for statement in draft.source).union(variables)


def _without_line_directives(routine: Routine) -> Routine:
    """Operations carry their lines, and may take them above the `.file` that numbers their file."""
    files = tuple(s for block in routine.blocks[1:] for s in block.header if is_directive(s, ".file"))
    first, *rest = routine.blocks
    top = (*(s for s in first.header if not is_directive(s, ".loc")), *files)
    others = (replace(b, header=tuple(s for s in b.header if not is_directive(s, ".loc", ".file"))) for b in rest)
    return routine.with_blocks([replace(first, header=top), *others])


def _with_handlers(routines: Sequence[Routine], program: Program) -> list[Routine]:
    """Control may go from any marker to any other, and from a call to a landing pad with the callee-saved registers."""
    machine = program.machine
    marked = [routine for routine in routines if any(block.marked for block in routine.blocks)]
    watched = frozenset(machine.widths)
    if program.serial:  # its variables need the registers that no handler reads
        lives = (zip(routine.blocks, Liveness(routine).live_in, strict=True) for routine in marked)
        watched = physical(NOTHING.union(*(live for each in lives for block, live in each if block.marked)))

    def informed(routine: Routine) -> Routine:
        written = written_by(routine)
        saved = units_of(machine.convention.saved) & written
        kept = watched & (written | units_of(machine.convention.arguments)) if program.serial else watched
        return routine.with_blocks(
            replace(block, call=block.call and block.call.reading(saved), watched=kept if block.marked else NOTHING)
            for block in routine.blocks
        )

    return [informed(routine) if routine in marked else routine for routine in routines]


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
        if not edges.drafts[index].is_understood:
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
        self.markers = Markers(edges)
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
        resumed = continuations(edges)
        return tuple(
            Block(
                self.labels[index],
                tuple(draft.packets),
                _kept(draft.header),
                tuple(hint for hint in draft.flow if hint.words),
                tuple(dict.fromkeys(self.labels[target] for target in way.targets)),
                way.falls,
                self._call(draft, way),
                self._entry(index) if index in entries else None,
                self._exit(way, index in keeps_saved, resumed.get(index, NOTHING)) if way.leaves else None,
                tuple(draft.end_labels),
                _trip(draft.hint("trip")),
                draft.locked,
                draft.frozen,
                marked=index in self.markers.blocks,
                adjoins=not any(isinstance(s, Data) for s in draft.own_header) and draft.section == draft.opening,
            )
            for index, (draft, way) in enumerate(zip(edges.drafts, edges.departures, strict=True))
        )

    @property
    def _entry_frees_saved(self) -> bool:
        return bool(self.machine.properties.get("entry_frees_saved"))

    def _entries(self, successors: Sequence[Sequence[int]]) -> set[int]:
        edges = self.edges
        called = {way.callee for way in edges.departures} | edges.symbols.functions | edges.symbols.mentioned
        entries = {i for i, draft in enumerate(edges.drafts) if draft.hint("entry") or called & set(draft.labels)}
        entries |= self.markers.entries
        reached = reachable(successors, entries)
        for index in range(len(edges.drafts)):
            if index not in reached:
                entries.add(index)
                reached |= reachable(successors, [index], fence=reached)
        return entries

    def _entry(self, index: int) -> Port:
        draft, marked = self.edges.drafts[index], index in self.markers.blocks
        implied = self.always | self.link | self.saved | draft.locked
        if hint := draft.hint("entry"):
            return Port(hint.items, implied, hint)
        if marked and self.edges.symbols.program.serial:
            return Port((), implied | self.arguments | self.results)
        if marked or self.edges.symbols.exported.isdisjoint(draft.labels):
            return Port((), frozenset(self.machine.widths))  # its callers may pass anything
        return Port((), implied | self.arguments)

    def _exit(self, way: Departure, keeps_saved: bool, resumed: Units) -> Port:
        implied = self.always | resumed | (self.saved if keeps_saved else NOTHING)
        helpers = [self._helper(name) for name in way.tail_callees]
        if way.leaves == "tail":
            implied |= self.link.union(*(helper.reads for helper in helpers if helper))
            if not way.exit_hint and not (helpers and all(helpers)):
                implied |= self.arguments
        items = way.exit_hint.items if way.exit_hint else ()
        callees = tuple(filter(None, (self._actual(name, way) for name in way.tail_callees)))
        homes = tuple(filter(None, (self._home(name, way) for name in way.tail_callees)))
        # A callee that keeps the convention makes its own results. Any other may pass these on.
        replaced = way.hands_over and not (callees or any(helpers))
        implied |= frozenset() if way.exit_hint or replaced else self.results
        return Port(items, implied, way.exit_hint, tail=way.leaves == "tail", callees=callees, homes=homes)

    def _actual(self, name: str | None, way: Departure) -> str | None:
        """The block of a callee that the calling convention does not bind, and that the linker cannot replace."""
        index = self.edges.block_of.get(name or "")
        if index is None or name in way.replaceable:
            return None
        return (
            None
            if name in self.edges.symbols.exported and not self.edges.drafts[index].hint("entry")
            else self.labels[index]
        )

    def _home(self, name: str | None, way: Departure) -> str | None:
        """The block of any other callee in this file."""
        index = self.edges.block_of.get(self.edges.symbols.aliases.get(name or "", name or ""))
        return None if index is None or self._actual(name, way) else self.labels[index]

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
        actual, home = self._actual(way.callee, way), self._home(way.callee, way)
        interposed = bool(home and self._actual(way.callee, Departure()))
        return Call(reads, self.machine.caller_saved, certain, actual, home, interposed)

    def _helper(self, name: str | None) -> Call | None:
        for helper in self.machine.convention.helpers:
            if name and fnmatchcase(name, helper.pattern):
                return Call(units_of(helper.reads) | self.always | self.link, units_of(helper.writes))
        return None


def _kept(statements: Sequence[Statement]) -> tuple[Statement, ...]:
    """Without the directives that say nothing about an output, or that emission writes anew."""
    spent = ("target", "linear", "nodelay", "reg", "dummy", "restrict", "volatile", "live")
    return tuple(s for s in statements if not (isinstance(s, Hint) and s.kind in spent))


def _trip(hint: Hint | None) -> Trip | None:
    return Trip(*hint.numbers) if hint else None
