"""Every pass, in the order in which the levels run them.

A pass is a function from a routine and a `Context` to a routine that computes the same, or from a whole `Module` to
another. It is imported when it first runs, so a build loads only its own passes.
"""

from collections.abc import Callable, Sequence
from pkgutil import resolve_name
from typing import Any, NamedTuple

from isa.diagnostics import Diagnostic, Error


class Pass(NamedTuple):
    name: str
    levels: str  # that run it at this place
    function: str = ""  # as `module:name` under `ppca`; none where a pass runs again
    needs: str = ""  # a pass that must have run before it
    whole_file: bool = False
    baseline: str = ""  # a level; the pass is also given the file as that level builds it

    def load(self) -> Callable[..., Any]:
        function: Callable[..., Any] = resolve_name(f"ppca.{self.function}")
        return function


# A pass that needs `fit` keeps a change only if the routine still fits the registers, so `colour` cannot fail.
# fmt: off
TABLE = (
    Pass("split",      "0123 ", "regalloc.webs:split_live_ranges"),
    Pass("algebra",    "   3 ", "driver.trials:search_expressions"),
    Pass("balance",    "     ", "driver.trials:balance_expressions"),
    Pass("fit",        "0123 ", "regalloc.fitting:fit_registers"),
    Pass("coalesce",   "0123 ", "regalloc.coalescing:coalesce_copies", needs="fit"),
    Pass("straighten", " 123 ", "passes.straightening:straighten_jumps"),
    Pass("rotate",     "  23 ", "passes.rotation:rotate_loops", needs="fit"),
    Pass("predicate",  "  23 ", "passes.if_conversion.conversion:convert_branches", needs="fit"),
    Pass("unswitch",   "  23 ", "passes.unrolling.unswitching:unswitch_short_counts", needs="fit"),
    Pass("unroll",     "  23 ", "passes.unrolling.unrolling:unroll_loops", needs="fit"),
    Pass("invariants", "  23 ", "passes.hoisting:hoist_invariants", needs="fit"),
    Pass("loops",      "  23 ", "passes.hardware_loops:use_hardware_loops", needs="fit"),
    Pass("widen",      "   3 ", "passes.widening.widener:widen_loops", needs="fit"),
    Pass("vectorize",  "   3 ", "passes.vectorizing.vectorizer:vectorize_loops", needs="fit"),
    Pass("packable",   "  2  ", "passes.vectorizing.vectorizer:note_packable_loops", needs="fit"),
    Pass("constants",  "  23 ", "passes.hoisting:hoist_constants", needs="fit"),
    Pass("offsets",    "  23 ", "passes.offsets:rewrite_offsets", needs="fit"),
    Pass("pipeline",   "  23 ", "passes.pipelining.pipeliner:pipeline_loops", needs="fit"),
    # Pipelining leaves copies and tests of the trip count behind.
    Pass("coalesce",   "  23 "),
    Pass("invariants", "  23 "),
    Pass("constants",  "  23 "),
    Pass("thread",     " 123 ", "passes.straightening:thread_jumps"),
    # Variables are packed first, while no reuse of a register orders them.
    Pass("compact",    " 123 ", "schedule.list.compaction:compact_blocks"),
    Pass("search",     "   3 ", "schedule.exact.blocks:search_blocks"),
    Pass("colour",     "0123 ", "regalloc.assignment:colour_registers", needs="fit"),
    # Colouring drops copies, and adds the saves of callee-saved registers.
    Pass("compact",    " 123 "),
    Pass("reallocate", " 123 ", "passes.reallocation:reallocate"),
    Pass("branches",   " 123 ", "passes.branches:shorten_branches"),
    Pass("search",     "   3 "),
    Pass("pad",        "0123 ", "schedule.hazards:pad_hazards"),
    Pass("shrink",     "    s", "passes.size.shrinking:shrink", whole_file=True, baseline="1"),
    # A jump's reach depends on the final size of everything that it crosses.
    Pass("relax",      "0123s", "passes.relaxation:relax_branches", whole_file=True),
)
# fmt: on
PASSES = {row.name: row for row in TABLE if row.function}
SHORTHANDS = {"allocate": ("split", "fit", "coalesce", "colour")}


def level_passes(level: str) -> tuple[str, ...]:
    return tuple(row.name for row in TABLE if level in row.levels)


def expand(given: Sequence[str]) -> tuple[str, ...]:
    """Spell out the shorthands, and refuse what is no pass."""
    names = tuple(name for each in given for name in SHORTHANDS.get(each, (each,)))
    if unknown := [name for name in names if name not in PASSES]:
        advice = "the passes are " + ", ".join([*PASSES, *SHORTHANDS])
        raise Error(Diagnostic(f"there is no pass `{unknown[0]}`", help=advice))
    return names


def plan(level: str, given: Sequence[str] | None, done: tuple[str, ...] = ()) -> tuple[str, ...]:
    """The passes to run on a file that has been through `done`. A level goes on from where its own were stopped."""
    names = level_passes(level) if given is None else expand(given)
    if given is None and names[: len(done)] == done:
        names = names[len(done) :]
    for index, name in enumerate(names):
        if (needed := PASSES[name].needs) and needed not in (*done, *names[:index]):
            raise Error(Diagnostic(f"the pass `{name}` must come after `{needed}`"))
    return (*opened(names), *closing((*done, *names)))


def stops_short(names: tuple[str, ...]) -> bool:
    """Do these passes begin a level, and complete none?"""
    levels = {opened(level_passes(level)) for row in TABLE for level in row.levels.strip()}
    return bool(names) and names not in levels and any(each[: len(names)] == names for each in levels)


def opened(names: tuple[str, ...]) -> tuple[str, ...]:
    """Without the passes at the end that only make code fit to print."""
    return opened(names[:-1]) if names[-1:] in (("pad",), ("relax",)) else names


def closing(names: tuple[str, ...]) -> tuple[str, ...]:
    """Those passes: code that lacks its nops, or whose jumps fall short, is wrong. `shrink` writes its own nops."""
    return ("relax",) if opened(names)[-1:] == ("shrink",) else ("pad", "relax")
