"""Which passes each level runs. A pass takes a routine and returns one that computes the same."""

from collections.abc import Callable, Sequence

from isa.diagnostics import Diagnostic, Error
from ppca.allocate.coalescing import coalesce_copies
from ppca.allocate.colouring import colour_registers
from ppca.allocate.fitting import fit_registers
from ppca.flow.ranges import split_live_ranges
from ppca.flow.routine import Routine
from ppca.options import Context, Options
from ppca.schedule.branches import shorten_branches
from ppca.schedule.compaction import compact_blocks
from ppca.schedule.padding import pad_hazards
from ppca.schedule.reallocation import reallocate

Pass = Callable[[Routine, Context], Routine]

PASSES: dict[str, Pass] = {
    "split": split_live_ranges,
    "fit": fit_registers,
    "coalesce": coalesce_copies,
    "compact": compact_blocks,
    "colour": colour_registers,
    "reallocate": reallocate,
    "branches": shorten_branches,
}
SHORTHANDS = {"allocate": ("split", "fit", "coalesce", "colour")}

_PREPARE = ("split", "fit", "coalesce")
_COMPACT = ("compact", "colour", "compact", "reallocate", "branches")
LEVELS: dict[str, tuple[str, ...]] = {
    "0": (*_PREPARE, "colour"),
    "1": (*_PREPARE, *_COMPACT),
    "2": (*_PREPARE, *_COMPACT),
    "3": (*_PREPARE, *_COMPACT),
    "s": (*_PREPARE, *_COMPACT),
}

# The second needs the first to have run before it.
NEEDS = {
    ("fit", "colour"): "colouring needs a routine that is known to fit the registers",
    ("fit", "coalesce"): "a copy is removed only if the routine still fits the registers",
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
