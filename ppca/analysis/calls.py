"""The actual effects of routines that are called within their file and are not bound by the convention.

Whatever such a callee's callers go on to read is live at its exits, whether it computes the value or only
has to leave it alone. A call reads what is live at the callee's entry. Each fact feeds the
other, so they grow together until nothing changes.

A call that the convention does bind still keeps what the source visibly relies on: a callee in the file gets every
register that it reads, and a register that the caller reads afterwards passes through the call.
"""

from collections.abc import Mapping, Sequence, Set
from dataclasses import replace
from itertools import cycle

from isa.assembly.program import Program
from isa.forms import Op
from isa.machine import Machine, units_of
from isa.values import NOTHING, Units, is_virtual
from ppca.analysis.cache import cached
from ppca.analysis.liveness import Liveness
from ppca.ir.graphs import post_order
from ppca.ir.module import Summary
from ppca.ir.routine import Block, Routine


def physical(units: Units) -> Units:
    return frozenset(unit for unit in units if not is_virtual(unit))


def written_by(routine: Routine) -> Units:
    return NOTHING.union(*(block.written_units for block in routine.blocks))


def written_units(routine: Routine, machine: Machine) -> Units:
    """The registers that running `routine` may change. A tail call may change what any call may."""
    found = written_by(routine)
    for block in routine.blocks:
        found |= block.call.clobbers if block.call else NOTHING
        if block.exit and block.exit.tail:
            found |= machine.caller_saved | units_of(machine.convention.saved)
    return physical(found)


def callees(routine: Routine) -> list[str]:
    called = [block.call.callee for block in routine.blocks if block.call and block.call.callee]
    return called + [callee for block in routine.blocks if block.exit for callee in block.exit.callees]


def with_clobbers(routine: Routine, clobbers: Mapping[str, Units]) -> Routine:
    """Tell a routine's calls what their callees change."""

    def informed(block: Block) -> Block:
        if block.call and block.call.callee and block.call.callee in clobbers:
            return block.with_call(replace(block.call, clobbers=clobbers[block.call.callee]))
        return block

    return routine.with_blocks(map(informed, routine.blocks))


def summarise_callees(
    routines: Sequence[Routine], machine: Machine, private: Set[str] = frozenset()
) -> tuple[list[Routine], dict[str, Summary]]:
    """The summaries are those of the callees that have their actual effects. Only calls enter the `private` blocks."""
    home = {block.label: index for index, routine in enumerate(routines) for block in routine.blocks}
    called_by = [dict.fromkeys(callee for block in routine.blocks for callee in block.callees) for routine in routines]
    called = list(dict.fromkeys(callee for each in called_by for callee in each))
    writes = dict.fromkeys(called, NOTHING)
    while writes != (grown := {c: written_units(with_clobbers(routines[home[c]], writes), machine) for c in called}):
        writes = grown
    summaries = {callee: Summary(home[callee], writes[callee]) for callee in called}
    actual = dict.fromkeys(callee for routine in routines for callee in callees(routine))
    routines = [_without_idle_results(routine, private, writes, machine) for routine in routines]
    finished, stale = (
        list(routines),
        {i for i, r in enumerate(routines) if called_by[i] or any(b.call for b in r.blocks)},
    )
    stale |= {summary.routine for summary in summaries.values()}
    # Reads pass from callee to caller, and wants the other way, so the sweeps go up and down the call graph in turn.
    upwards = list(post_order([[home[callee] for callee in each] for each in called_by], range(len(routines))))
    sweeps = cycle([*upwards, *reversed(upwards)])
    while stale:
        stale.remove(index := next(each for each in sweeps if each in stale))
        informed = _inform(routines[index], index, summaries, machine)
        finished[index] = _keeping_over_calls(informed, machine)
        learnt = _wants(finished[index], index, summaries, machine)
        for label in (label for label, summary in summaries.items() if summary.routine == index):
            learnt[label] = _summarised(informed, label, summaries | learnt, machine, bound=label not in actual)
        for callee, summary in learnt.items():
            if summary.reads != summaries[callee].reads:
                stale |= {caller for caller, each in enumerate(called_by) if callee in each}
            if summary.wanted != summaries[callee].wanted:
                stale.add(summary.routine)
            summaries[callee] = summary
    summaries = {callee: summaries[callee] for callee in actual}
    # Until a callee has been allocated, it may take any register that is free for the taking.
    spare = {c: s.writes | (machine.caller_saved - s.wanted) for c, s in summaries.items()}
    return [with_clobbers(routine, spare) for routine in finished], summaries


def _without_idle_results(
    routine: Routine, private: Set[str], writes: Mapping[str, Units], machine: Machine
) -> Routine:
    """If all its callers are known, a result register that it never writes is kept only where they want it."""
    entries = {block.label for block in routine.blocks if block.entry or block.marked}
    if not entries or not entries <= private:
        return routine
    idle = units_of(machine.convention.results).difference(*(writes[label] for label in entries))
    return _returning_only(routine, frozenset(machine.widths) - idle)


def _wanted_of(index: int, summaries: Mapping[str, Summary]) -> Units:
    return NOTHING.union(*(summary.wanted for summary in summaries.values() if summary.routine == index))


def _inform(routine: Routine, index: int, summaries: Mapping[str, Summary], machine: Machine) -> Routine:
    wanted = _wanted_of(index, summaries)
    # A callee reads these to save them, so they are arguments only if the caller sets them.
    unset = units_of(machine.convention.saved) - written_by(routine)

    def informed(block: Block) -> Block:
        call = block.call
        if call and call.callee:
            call = replace(call, reads=summaries[call.callee].reads, clobbers=summaries[call.callee].writes)
        elif call and call.home:
            call = call.reading(summaries[call.home].reads - unset)
        passed_on = [summaries[callee].reads for callee in block.exit.callees] if block.exit else []
        passed_on += (summaries[home].reads - unset for home in (block.exit.homes if block.exit else ()))
        return block.with_call(call).leaving(wanted.union(*passed_on))

    return routine.with_blocks(map(informed, routine.blocks))


def _keeping_over_calls(routine: Routine, machine: Machine) -> Routine:
    """What the convention lets a call change, and the routine reads afterwards all the same, must reach the call."""
    results = _given_back(machine)

    def is_bound(block: Block) -> bool:
        return bool(block.call and block.call.certain and not block.call.callee)

    if not any(map(is_bound, routine.blocks)):
        return routine
    transparent = (
        b.with_call(replace(b.call, clobbers=b.call.clobbers & results)) if b.call and is_bound(b) else b
        for b in routine.blocks
    )
    liveness = _needs(routine.with_blocks(transparent))
    return routine.with_blocks(
        block.with_call(block.call.reading(_live_after_call(liveness, number) & block.call.clobbers - results))
        if block.call and is_bound(block)
        else block
        for number, block in enumerate(routine.blocks)
    )


def knows_a_callee(routine: Routine, machine: Machine) -> bool:
    """Whether it reads, after a call within its file, what the convention lets that call change."""
    calls = {n: call for n, block in enumerate(routine.blocks) if (call := block.call) and call.home and call.certain}
    if not calls:
        return False
    liveness, results = _needs(routine), _given_back(machine)
    return any(_live_after_call(liveness, number) & call.clobbers - results for number, call in calls.items())


def _given_back(machine: Machine) -> Units:
    return units_of([*machine.convention.results, machine.convention.link])


def _needs(routine: Routine) -> Liveness:
    """Without the reads of zeroing idioms, which would make arguments of scratch registers all up the call graph."""
    return Liveness(routine.with_blocks(b.map_ops(_needing) if _has_idioms(b) else b for b in routine.blocks))


@cached
def _has_idioms(block: Block) -> bool:
    return any(op.ignored_units for op in block.ops)


def _needing(op: Op) -> Op:
    if not (ignored := op.ignored_units):
        return op
    idle = {a.operand: a.register._replace(units=()) for a in op.reads if ignored.issuperset(a.register.units)}
    kept = {access.operand: access.register for access in op.writes}
    return op.with_args((idle | kept).get(index, arg) for index, arg in enumerate(op.args))


def _live_after_call(liveness: Liveness, number: int) -> Units:
    block = liveness.routine.blocks[number]
    return liveness.live_out[number] | block.locked | (block.exit.units if block.exit else NOTHING)


def _wants(routine: Routine, index: int, summaries: Mapping[str, Summary], machine: Machine) -> dict[str, Summary]:
    """The summaries of its callees, with what it wants of them."""
    liveness, learnt = _needs(routine), dict[str, Summary]()
    results, written = units_of(machine.convention.results), written_by(routine)

    def want(callee: str, units: Units) -> None:
        summary = learnt.get(callee, summaries[callee])
        learnt[callee] = replace(summary, wanted=summary.wanted | physical(units))

    for number, block in enumerate(routine.blocks):
        if block.call and block.call.callee:
            want(block.call.callee, _live_after_call(liveness, number))
        elif block.call and block.call.home:
            # A result register that the caller sets, and the callee leaves alone, passes through the call as well.
            passing = written - summaries[block.call.home].writes
            want(block.call.home, _live_after_call(liveness, number) & block.call.clobbers - (results - passing))
        if leaving := block.exit:
            for callee in leaving.callees + leaving.homes:
                want(callee, _wanted_of(index, summaries))
            for callee in leaving.callees:  # it returns in this routine's place, whatever its own directives allow
                want(callee, leaving.implied & (results | units_of(machine.convention.saved)))
    return learnt


def _summarised(
    routine: Routine, label: str, summaries: Mapping[str, Summary], machine: Machine, bound: bool
) -> Summary:
    """If it is `bound` by the convention, it is for each caller to ask that a scratch register pass through."""
    summary, scratch = summaries[label], machine.caller_saved - _given_back(machine) if bound else NOTHING
    narrow = _keeping_over_calls(_returning_only(routine, summary.writes - scratch), machine)
    reads = physical(_needs(narrow).live_in[routine.position[label]])
    exits = [block.exit for block in narrow.blocks if block.exit]
    returns = [physical(each.units) for each in exits if not each.tail]
    made = frozenset.intersection(*returns) if returns else summary.wanted & summary.writes
    onward = (summaries[name] for each in exits for name in each.callees + each.homes)
    results = made.difference(*(each.writes - each.wanted for each in onward))  # or a tail call would spoil them
    return replace(summary, reads=summary.reads | reads, results=results)


def _returning_only(routine: Routine, writes: Units) -> Routine:
    """What merely passes through a routine is no input of it."""
    return routine.with_blocks(
        replace(block, exit=replace(block.exit, implied=block.exit.implied & writes))
        if block.exit and not block.exit.tail
        else block
        for block in routine.blocks
    )


def with_handlers(routines: Sequence[Routine], program: Program) -> list[Routine]:
    """Control may go from any marker to any other, and from a call to a landing pad with the callee-saved registers."""
    machine = program.machine
    marked = [routine for routine in routines if any(block.marked for block in routine.blocks)]
    watched = frozenset(machine.widths)
    if program.serial and marked:  # its variables need the registers that no handler reads
        knowing, _ = summarise_callees(routines, machine)  # or each local call would seem to read every argument
        lives = (zip(routine.blocks, Liveness(routine).live_in, strict=True) for routine in knowing)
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
