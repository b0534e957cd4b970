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
    blocks = list(routine.blocks)
    for site in reads:
        blocks[site] = _with_writes(seeming, site, seeming.live_out[site] - real.after_packets(site), machine)
    return routine.with_blocks(blocks)


def _calls_into_flow(block: Block) -> bool:
    calls = [op.form.settings.call for op in block.terminators]
    return calls == [True] and len(block.targets) == 1 and not (block.call or block.exit or block.frozen)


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


def _with_writes(liveness: Liveness, site: int, needless: Units, machine: Machine) -> Block:
    routine = liveness.routine
    block = routine.blocks[site]
    (call,) = block.terminators
    number = next(number for number, packet in enumerate(block.packets) if call in packet)
    needless = needless.difference(*(packet_step(packet).reads for packet in block.packets[number:]))
    step, live = liveness.forwards(site)[number]
    builder = Builder(routine, machine, step.live_before(live), call.at)
    variables = (each for each in routine.registers if each.virtual and needless.issuperset(each.units))
    for variable in variables:
        with suppress(Inexpressible):
            builder.assign(variable, const(0, variable.width))
    return block.with_packets((*block.packets[:number], *builder.take(), *block.packets[number:]))
