"""Which passes each level runs. A pass takes a routine and returns one that computes the same."""

from collections.abc import Callable, Sequence

from isa.diagnostics import Diagnostic, Error
from ppca.driver.listing.loops import describe_loops
from ppca.ir.context import Context, Options
from ppca.ir.routine import Routine
from ppca.passes.branches import shorten_branches
from ppca.passes.hardware_loops import use_hardware_loops
from ppca.passes.hoisting import hoist_constants, hoist_invariants
from ppca.passes.if_conversion import convert_branches
from ppca.passes.offsets import rewrite_offsets
from ppca.passes.pipelining.pipeliner import pipeline_loops
from ppca.passes.reallocation import reallocate
from ppca.passes.rotation import rotate_loops
from ppca.regalloc.assignment import colour_registers
from ppca.regalloc.coalescing import coalesce_copies
from ppca.regalloc.fitting import fit_registers
from ppca.regalloc.webs import split_live_ranges
from ppca.schedule.exact.blocks import search_blocks
from ppca.schedule.hazards import pad_hazards
from ppca.schedule.list.compaction import compact_blocks
from ppca.schedule.timing import block_cycles

Pass = Callable[[Routine, Context], Routine]


def _algebra(routine: Routine, context: Context) -> Routine:
    from ppca.passes.algebra.rewriting import rewrite_expressions, search_programs

    return rewrite_expressions(routine, context, search_programs, _heuristic_cost)


def _balance(routine: Routine, context: Context) -> Routine:
    from ppca.passes.algebra.rewriting import balance_programs, rewrite_expressions

    return rewrite_expressions(routine, context, balance_programs, _heuristic_cost)


def _heuristic_cost(routine: Routine, context: Context) -> tuple[float, ...]:
    """Cycles after -O2: a trip of each inner loop, then all the code once."""
    context = context.at_level("2")
    finished = run_passes(routine, LEVELS["2"], context)
    trips = sum(loop["cycles_per_iteration"] for loop in describe_loops(finished, context))
    return trips, sum(block_cycles(finished, context.machine))


PASSES: dict[str, Pass] = {
    "split": split_live_ranges,
    "algebra": _algebra,
    "balance": _balance,
    "fit": fit_registers,
    "coalesce": coalesce_copies,
    "rotate": rotate_loops,
    "predicate": convert_branches,
    "loops": use_hardware_loops,
    "invariants": hoist_invariants,
    "constants": hoist_constants,
    "offsets": rewrite_offsets,
    "pipeline": pipeline_loops,
    "compact": compact_blocks,
    "search": search_blocks,
    "colour": colour_registers,
    "reallocate": reallocate,
    "branches": shorten_branches,
}
SHORTHANDS = {"allocate": ("split", "fit", "coalesce", "colour")}

_PREPARE = ("fit", "coalesce")
_SHAPE = ("rotate", "predicate", "invariants", "loops", "constants", "offsets")
_PIPELINE = ("pipeline", "coalesce", "invariants", "constants")  # its copies and its tests of the trip count go again
_REPACK = ("colour", "compact", "reallocate", "branches")
LEVELS: dict[str, tuple[str, ...]] = {
    "0": ("split", *_PREPARE, "colour"),
    "1": ("split", *_PREPARE, "compact", *_REPACK),
    "2": ("split", *_PREPARE, *_SHAPE, *_PIPELINE, "compact", *_REPACK),
    "3": ("split", "algebra", *_PREPARE, *_SHAPE, *_PIPELINE, "compact", "search", *_REPACK, "search"),
    "s": ("split", *_PREPARE, "compact", *_REPACK),
}

# The second needs the first to have run before it.
NEEDS = {
    ("fit", "colour"): "colouring needs a routine that is known to fit the registers",
    **{("fit", name): "it keeps a change only if the routine still fits" for name in ("coalesce", *_SHAPE, "pipeline")},
}


def plan(options: Options) -> tuple[str, ...]:
    if options.passes is None:
        return LEVELS[options.level]
    names = tuple(name for given in options.passes for name in SHORTHANDS.get(given, (given,)))
    if unknown := [name for name in names if name not in PASSES]:
        advice = "the passes are " + ", ".join([*PASSES, *SHORTHANDS])
        raise Error(Diagnostic(f"there is no pass `{unknown[0]}`", help=advice))
    for (first, second), why in NEEDS.items():
        if second in names and first not in names[: names.index(second)]:
            raise Error(Diagnostic(f"the pass `{second}` must come after `{first}`: {why}"))
    return names


def run_passes(routine: Routine, names: Sequence[str], context: Context) -> Routine:
    for name in names:
        routine = PASSES[name](routine, context)
    return pad_hazards(routine, context)
