"""From a Program to routines: stretches of blocks that no jump connects, each optimized on its own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.assembly.program import Packet, Program, Statement
from isa.diagnostics import Diagnostic, raise_errors
from isa.machine import Machine
from isa.semantics import TRUE
from isa.values import Unit, is_virtual
from ppca.analysis.aliasing import mark_accesses
from ppca.analysis.calls import summarise_callees, with_handlers
from ppca.analysis.definitions import drop_undefined, mark_fresh_writes, unwritten_reads
from ppca.analysis.observed import volatile_units
from ppca.analysis.unchanged import global_variables, keep_unchanged
from ppca.frontend.stages import restore, stage_of, without_records
from ppca.ir.graphs import reachable, undirected
from ppca.ir.lifting.controllers import LoopMarks
from ppca.ir.lifting.edges import Edges
from ppca.ir.lifting.fixed import find_obstacles
from ppca.ir.lifting.linkage import finish_blocks, printable
from ppca.ir.lifting.markers import pinned_packets, unwound_blocks
from ppca.ir.lifting.splitting import Draft, split_blocks
from ppca.ir.lines import with_lines, without_line_directives
from ppca.ir.module import Module
from ppca.ir.routine import Block, Routine
from ppca.ir.symbols import Symbols


def lift(program: Program) -> Module:
    """Faults in the flow are raised; those in the use of variables are returned, to join the allocator's."""
    if stage := stage_of(program):
        return restore(program, stage)
    if stage is not None:
        message = "this stage has been edited, or is from another version of ppca, so its records are not used"
        module = lift(without_records(program))
        return replace(module, diagnostics=(*module.diagnostics, Diagnostic(message, severity="warning")))
    original, program = program, with_lines(program)
    edges, trailer = _find_edges(program)
    machine, drafts, symbols = program.machine, edges.drafts, edges.symbols
    find_obstacles(edges, trailer)
    raise_errors(edges.faults + [fault for draft in drafts for fault in draft.faults if program.serial])

    _join_subroutines(edges)
    blocks, unwound = finish_blocks(edges), unwound_blocks(drafts)
    # Assembled code may have callers that know more of it than the convention says.
    guarded = not (program.serial or program.ordinary)
    informed = guarded or _has_unconventional_callee(edges, blocks)
    routines, untouched, diagnostics = list[Routine](), {}, []
    for first, end in _stretches(edges):
        own = drafts[first:end]
        source = [statement for draft in own for statement in draft.source]
        name = next((label for draft in own for label in draft.labels), blocks[first].label)
        routine = Routine(next((n for n in own[0].labels if n in symbols.functions), name), blocks[first:end])
        if faults := [fault for draft in own for fault in (*draft.faults, *draft.obstacles)]:
            untouched[len(routines)] = printable(source)
            diagnostics.append(_left_alone(routine, source, faults[0]))
            routine = _reading_everything(routine, machine)
        else:
            promises = [draft.promises for draft in own]
            diagnostics += unwritten_reads(routine)
            routine = replace(routine, unwound=first in unwound, volatile=volatile_units(source, program))
            routine = replace(routine, declared=not program.parameters.keys().isdisjoint(own[0].labels))
            routine = without_line_directives(drop_undefined(routine, machine, informed))
            routine = mark_fresh_writes(mark_accesses(routine, promises, symbols), promises)
        routines.append(routine)
    routines = with_handlers(routines, program)
    routines = keep_unchanged(routines, program) if guarded else routines
    routines, summaries = summarise_callees(routines, machine, _only_called(edges, blocks) if program.serial else set())
    return Module(original, tuple(routines), untouched, printable(trailer.header), summaries, tuple(diagnostics))


def _has_unconventional_callee(edges: Edges, blocks: Sequence[Block]) -> bool:
    """One that changes a callee-saved register. Its callers must know more of it than the convention says."""
    called = {callee for block in blocks for callee in block.callees}
    routines = (Routine("", tuple(blocks[first:end])) for first, end in _stretches(edges))
    return any(global_variables(each, edges.machine) for each in routines if not called.isdisjoint(each.position))


def _only_called(edges: Edges, blocks: Sequence[Block]) -> set[str]:
    """The blocks that calls in this file enter, and nothing else can."""
    symbols, ways = edges.symbols, edges.departures
    known = symbols.exported.union(symbols.taken, symbols.weak, symbols.aliases.values())
    known = known.union(*(way.replaceable.union(way.tail_callees) for way in ways))
    if symbols.exported.isdisjoint(edges.block_of) and not symbols.program.hints("entry"):
        known.update(label for draft in edges.drafts[:1] for label in draft.labels)  # the program starts there
    hidden = (block for block, draft in zip(blocks, edges.drafts, strict=True) if known.isdisjoint(draft.labels))
    called = {block.call.callee for block in blocks if block.call}
    return {block.label for block in hidden if block.label in called and block.entry and not block.entry.hint}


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


def _left_alone(routine: Routine, source: Sequence[Statement], why: Diagnostic) -> Diagnostic:
    """A warning, unless the routine lacks registers or delay slots."""
    jumps = ((op, each) for each in source if isinstance(each, Packet) for op in each.ops if op.form.transfers_control)
    if routine.symbolic or any(op.form.settings.delay > packet.slots for op, packet in jumps):
        return replace(why, message=f"`{routine.name}` can be neither built nor left as it is: {why.message}")
    return Diagnostic(f"`{routine.name}` is left as it is: {why.message}", why.at, help=why.help, severity="warning")


def _reading_everything(routine: Routine, machine: Machine) -> Routine:
    """Its edges may be incomplete, so its callees must take it to need every register."""
    return routine.with_blocks(replace(block, locked=frozenset(machine.widths)) for block in routine.blocks)


def _join_subroutines(edges: Edges) -> None:
    """A subroutine that shares variables with its caller joins its flow, unless it is global or has `.parameters`."""

    def variables(blocks: set[int]) -> set[Unit]:
        ops = (op for index in blocks for packet in edges.drafts[index].packets for op in packet)
        return {unit for op in ops for unit in op.read_units | op.written_units if is_virtual(unit)}

    if not variables(set(range(len(edges.drafts)))):
        return
    successors = edges.successors()
    neighbours = undirected(successors)
    calls: dict[int, list[int]] = {}
    routines = edges.symbols.exported | edges.symbols.program.parameters.keys()
    for index, way in enumerate(edges.departures):
        if way.call and way.callee in edges.block_of and way.callee not in routines:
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
    for index, successors in enumerate(edges.successors()):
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
