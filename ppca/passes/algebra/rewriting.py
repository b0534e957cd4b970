"""The algebra pass. The search proposes programs for each block, and the real passes judge them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from isa.description.rules import WORD
from isa.diagnostics import Error
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import loop_depths
from ppca.ir.context import Context
from ppca.ir.routine import Routine
from ppca.passes.algebra.alleles import Library
from ppca.passes.algebra.balancing import balanced_chromosome
from ppca.passes.algebra.deviation import Guard
from ppca.passes.algebra.fitness import Fitness, Program, express
from ppca.passes.algebra.genetic import Search
from ppca.passes.algebra.regions import Region
from ppca.passes.algebra.rules import standard_rules
from ppca.passes.algebra.synthesis import synthesise
from ppca.regalloc.webs import split_live_ranges

Judge = Callable[[Routine, Context], tuple[float, ...]]  # what a routine costs once the other passes have run
Proposer = Callable[[Region, Context], list[Program]]

WORK_PER_EFFORT = 2_500
LARGEST_ROUTINE = 600  # operations; each candidate is measured by building the whole routine
MOST_BLOCKS = 6
JUDGED_PER_EFFORT = 2  # the routine's operations, times the blocks that are searched
PENALTY = 1_000


def search_programs(region: Region, context: Context) -> list[Program]:
    options, fitness, guard = context.options, Fitness(region), Guard(region)
    rules = [r for r in (*standard_rules(), *options.rules) if not r.inexact or options.tolerance is not None]

    def cost(program: Program) -> float:
        return fitness.cost(program) + PENALTY * (guard.deviation(program) > (options.tolerance or 0))

    balanced = balanced_chromosome(region)
    found = Search(region, rules, cost, seed=0).evolve([{}, balanced], WORK_PER_EFFORT * options.effort)
    return [program for program in (*found[:2], express(region, balanced)) if cost(program) < PENALTY]


def balance_programs(region: Region, context: Context) -> list[Program]:
    return [express(region, balanced_chromosome(region))]


def rewrite_expressions(routine: Routine, context: Context, propose: Proposer, judge: Judge) -> Routine:
    machine = context.machine
    kind = next(iter(machine.kinds(WORD)), None)
    size = sum(1 for _ in routine.ops) + 1
    if kind is None or not routine.symbolic or size > LARGEST_ROUTINE:
        return routine
    most = max(1, min(MOST_BLOCKS, JUDGED_PER_EFFORT * context.options.effort // size))
    best, cost = routine, None
    for done, (index, region) in enumerate(islice(_regions(routine, Library(machine, kind)), most)):
        context.progress(f"Algebra in {routine.name}", done, most)
        base, tried = best, [express(region, {})]
        for program in propose(region, context):
            if program in tried:
                continue
            tried.append(program)
            block = synthesise(region, program, routine.blocks[index])
            trial = base.with_blocks((*base.blocks[:index], block, *base.blocks[index + 1 :]))
            trial = replace(trial, inexact=base.inexact or any(allele.inexact for allele in program.values()))
            cost = cost or judge(routine, context)
            with suppress(Error):  # it no longer fits the registers
                if (found := judge(split_live_ranges(trial, context), context)) < cost:
                    best, cost = trial, found
    return routine if best is routine else split_live_ranges(best, context)


def _regions(routine: Routine, library: Library) -> Iterator[tuple[int, Region]]:
    """The blocks with something to rewrite, those in the deepest loops and then the longest first."""
    liveness, depths = Liveness(routine), loop_depths(routine)
    for index in sorted(range(len(depths)), key=lambda i: (-depths[i], -len(routine.blocks[i].packets))):
        if not (routine.blocks[index].frozen or routine.blocks[index].cold):
            region = Region(library, liveness, index)
            if any(allele.args for allele in express(region, {}).values()):
                yield index, region
