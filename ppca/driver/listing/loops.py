"""Each inner loop of a finished routine against its bounds."""

import re
from collections.abc import Container, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from math import ceil
from typing import Any

from isa.diagnostics import counted
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop, find_loops, is_innermost
from ppca.ir.context import Context
from ppca.ir.graphs import post_order
from ppca.ir.routine import LoopFacts, Packing, Routine
from ppca.schedule.modulo.feedback import facts_of, number, spelt_lines
from ppca.schedule.modulo.graph import LoopGraph, Style
from ppca.schedule.timing import block_cycles

Description = dict[str, Any]


def describe_loops(routine: Routine, context: Context, passes: Container[str]) -> list[Description]:
    return [description for _, description in inner_loops(routine, context, passes)]


def inner_loops(routine: Routine, context: Context, passes: Container[str]) -> Iterator[tuple[Loop, Description]]:
    """Of a routine that has been through `passes`. A loop of several blocks is given its longest way round."""
    loops = find_loops(routine)
    inner = [loop for loop in loops if not routine.blocks[loop.header].cold and is_innermost(routine, loop)]
    cycles = block_cycles(routine, context.machine) if inner else []
    liveness = cache(lambda: Liveness(routine))
    for loop in inner:
        facts = routine.blocks[loop.header].facts or _facts(liveness(), loop, context, "pipeline" in passes)
        block = routine.blocks[loop.header]
        per_pass = Fraction(_longest_way(routine, loop, cycles), facts.iterations)
        described = _describe(_with_source_names(facts, routine, loop), per_pass, block.obstacle, block.packing.lanes)
        yield loop, _in_lanes(described, block.packing)


def _in_lanes(loop: Description, packing: Packing) -> Description:
    """Its figures are for one iteration of the source, however many run at once."""

    def each(cycles: float) -> float:
        return number(cycles / packing.lanes)

    return {
        **loop,
        **{key: each(loop[key]) for key in ("cycles_per_iteration", "resource_bound", "recurrence_bound")},
        "failed": [{**attempt, "cycles": each(attempt["cycles"])} for attempt in loop["failed"]],
        "tested": loop["tested"] or packing.tested,
        "lanes": packing.lanes,
        "packed_by": list(packing.instructions),
        "not_packed": packing.obstacle,
        "not_widened": packing.not_wide,
        "packable": packing.possible,
    }


def _with_source_names(facts: LoopFacts, routine: Routine, loop: Loop) -> LoopFacts:
    """A variable that already had its register is found among the names on the loop's lines."""
    places = (op.at for index in loop.blocks for op in routine.blocks[index].ops if op.at)
    words = {word for at in places for word in re.findall(r"[\w$]+", at.text)}
    names = {register.name: name for name, register in reversed(routine.allocation) if name in words}

    def named(registers: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(names.get(each, each) for each in registers))

    promise = facts.promise and facts.promise._replace(pointers=named(facts.promise.pointers))
    advice = re.sub(r"(?<=`)[\w$]+(?=`)", lambda word: names.get(word[0], word[0]), facts.advice)
    return replace(facts, variables=named(facts.variables), promise=promise, advice=advice)


def _longest_way(routine: Routine, loop: Loop, cycles: list[int]) -> int:
    onward = [[s for s in each if s in loop.blocks and s != loop.header] for each in routine.successors]
    longest: dict[int, int] = {}
    for index in post_order(onward, [loop.header]):
        longest[index] = cycles[index] + max((longest.get(s, 0) for s in onward[index]), default=0)
    return longest[loop.header]


def _facts(liveness: Liveness, loop: Loop, context: Context, passed_over: bool) -> LoopFacts:
    """Of a loop of several blocks, only the first surely runs, and what it carries is not known."""
    block, nop = liveness.routine.blocks[loop.header], context.machine.packing.nop.form
    packets = [
        tuple(op for op in packet if op.form is not nop and not op.form.settings.closer) for packet in block.packets
    ]
    facts = facts_of(LoopGraph(context, packets, liveness.live_out[loop.header], Style(keep_copies=True)), block.label)
    if len(loop.blocks) == 1 and not block.call:
        # The pipeliner has left it, and a branch that has to be tested in every trip is not unrolled.
        settled = passed_over and not any(op.form.settings.closer for op in block.ops)
        return replace(facts, shortest_pass=ceil(max(facts.resource, facts.recurrence))) if settled else facts
    return replace(facts, recurrence=Fraction(0), variables=(), lines=(), advice="")


def _describe(facts: LoopFacts, cycles: Fraction, obstacle: str, lanes: int) -> Description:
    unbeaten = cycles <= max(facts.resource, facts.recurrence, facts.proved, Fraction(1))
    only_as_unrolled = not unbeaten and cycles * facts.iterations <= facts.shortest_pass
    return {
        "label": facts.label,
        "cycles_per_iteration": number(cycles),
        "resource_bound": number(facts.resource),
        "recurrence_bound": number(facts.recurrence),
        "optimal": unbeaten or only_as_unrolled,
        "only_at_this_unrolling": only_as_unrolled,
        "busiest": facts.busiest,
        "recurrence": {"variables": list(facts.variables), "lines": list(facts.lines)},
        "stages": facts.stages,
        "unrolling": facts.iterations,
        "failed": [{"cycles": number(each), "why": why} for each, why in facts.failures if each < cycles],
        "tested": facts.tested,
        "advice": _advice(facts, cycles, obstacle, lanes),
    }


def _advice(facts: LoopFacts, cycles: Fraction, obstacle: str, lanes: int) -> str:
    if facts.promise and facts.promise.cycles < cycles:
        directive, pointers, promised = facts.promise
        allowed = f"would allow {counted(number(promised / lanes), 'cycle')} instead of {number(cycles / lanes)}"
        if pointers:
            return f"`{directive} {', '.join(pointers)}` {allowed}"
        return f"`{directive}` {allowed}, if no trip touches what another writes"
    if cycles <= facts.resource:
        return f"the loop is bound by {facts.busiest}: only fewer operations there would make it faster"
    if cycles <= 1:
        return "each pass takes one packet" if lanes > 1 else "each iteration takes one packet"
    if obstacle:
        return f"not pipelined: {obstacle}"
    if facts.advice:
        return facts.advice
    missed = [why for interval, why in facts.failures if interval < cycles]
    if facts.iterations == facts.stages == 1:
        return f"not pipelined: {missed[-1] if missed else 'no overlap would repay its prologue and its size'}"
    excess = f"{counted(number((cycles - facts.resource) / lanes), 'cycle')} above the bound"
    return f"{excess}: {missed[-1] if missed else 'more unrolling would not repay its size'}"


def loop_lines(loop: Description) -> Iterator[str]:
    """The same in words, for the listing and the terminal."""
    verdict = "optimal under the model" if loop["optimal"] else "not proved optimal"
    verdict += " at this unrolling" * loop["only_at_this_unrolling"]
    shape = [counted(loop["cycles_per_iteration"], "cycle") + " per iteration"]
    verdict += " for these packed operations" * (loop["optimal"] and loop["lanes"] > 1)
    shape += [f"{loop['lanes']} iterations at once"] * (loop["lanes"] > 1)
    shape += [f"{loop['stages']} stages"] * (loop["stages"] > 1)
    shape += [f"unrolled {loop['unrolling']} times"] * (loop["unrolling"] > 1)
    yield f"loop {loop['label']}: {', '.join(shape)}; {verdict}"
    yield f"  resource bound {loop['resource_bound']} ({loop['busiest']})"
    if variables := loop["recurrence"]["variables"]:
        place = spelt_lines(loop["recurrence"]["lines"])
        yield f"  recurrence bound {loop['recurrence_bound']} ({', '.join(variables)}; at {place})"
    yield from (f"  not in {counted(each['cycles'], 'cycle')}: {each['why']}" for each in loop["failed"])
    yield from ["  guards send it to the serial loop where its accesses lie too close"] * loop["tested"]
    yield from [f"  packed by {', '.join(loop['packed_by'])}"] * bool(loop["packed_by"])
    yield from [f"  not packed: {loop['not_packed']}"] * bool(loop["not_packed"])
    yield from [f"  not in vectors: {loop['not_widened']}"] * bool(loop["not_widened"])
    yield from ["  -O3 would try to pack it: its elements are narrow, and its trips may run at once"] * loop["packable"]
    yield f"  {loop['advice']}"
