"""Cut the false lives that a subroutine causes when it is part of its caller's flow.

It seems to return to every call site, so a value that crosses one call seems to cross them all, and to be needed
all the way back from each. A write just before a call that it does not cross ends that, for one operation.
"""

from contextlib import suppress
from dataclasses import replace

from isa.machine import Machine
from isa.select.covering import Inexpressible
from isa.semantics import Symbolic, const
from isa.values import NOTHING, Units
from ppca.analysis.liveness import Liveness, packet_step
from ppca.ir.builder import Builder
from ppca.ir.graphs import reachable
from ppca.ir.routine import Block, Call, Routine


def cut_false_lives(routine: Routine, machine: Machine) -> Routine:
    sites = {index for index, block in enumerate(routine.blocks) if _calls_into_flow(block)}
    reads = {site: found for site in sorted(sites) if (found := _read_by_callee(routine, site, sites)) is not None}
    if len(reads) < 2:
        return routine
    seeming = Liveness(routine)
    real = Liveness(
        routine.with_blocks(
            replace(block, targets=(), falls=True, call=Call(reads[i], NOTHING, certain=False)) if i in reads else block
            for i, block in enumerate(routine.blocks)
        )
    )
    needless: dict[int, Units] = {}
    for site in reads:
        for index in _places_before(routine, site):
            unread = seeming.live_out[site] - real.after_packets(site) - real.after_packets(index)
            needless[index] = needless.get(index, NOTHING) | unread
    return routine.with_blocks(
        _with_writes(seeming, index, needless[index], machine) if index in needless else block
        for index, block in enumerate(routine.blocks)
    )


def _places_before(routine: Routine, site: int) -> list[int]:
    """The site itself, or if nothing may join it, the nearest blocks on the ways to it that can take a write."""
    frozen = [each if routine.blocks[index].frozen else () for index, each in enumerate(routine.predecessors)]
    return [index for index in reachable(frozen, [site]) if not routine.blocks[index].frozen]


def _calls_into_flow(block: Block) -> bool:
    calls = [op.form.settings.call for op in block.terminators]
    return calls == [True] and len(block.targets) == 1 and not (block.call or block.exit)


def _read_by_callee(routine: Routine, site: int, sites: set[int]) -> Units | None:
    """None unless the subroutine calls nothing, and leaves only by returning to a site."""
    resumed = {each + 1 for each in sites}
    body = reachable(routine.successors, [routine.position[routine.blocks[site].targets[0]]], fence=resumed)
    for index in body:
        block = routine.blocks[index]
        computed = all(op.jump and not isinstance(op.jump.target, Symbolic) for op in block.terminators)
        returns = computed and not block.falls
        if block.call or block.exit or index in sites or not (returns or resumed.isdisjoint(routine.successors[index])):
            return None
    if not any(site + 1 in routine.successors[index] for index in body):
        return None
    return NOTHING.union(*(op.read_units for index in body for op in routine.blocks[index].ops))


def _with_writes(liveness: Liveness, index: int, needless: Units, machine: Machine) -> Block:
    """They come last, but before any jump."""
    routine, block = liveness.routine, liveness.routine.blocks[index]
    number, live = block.ending, liveness.after_packets(index)
    for step in map(packet_step, reversed(block.packets[number:])):
        live, needless = step.live_before(live), needless - step.reads
    builder = Builder(routine, machine, live, next((op.at for op in block.terminators), block.at))
    variables = (each for each in routine.registers if each.virtual and needless.issuperset(each.units))
    for variable in variables:
        with suppress(Inexpressible):
            builder.assign(variable, const(0, variable.width))
    return block.with_packets((*block.packets[:number], *builder.take(), *block.packets[number:]))
