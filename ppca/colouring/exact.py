"""Exact colouring: Figure 3 of Kim and Short, extended to domains and relations.

Smallest-last gives an upper bound and a clique a lower one. Only where they differ does implicit enumeration
run, so most problems cost no search at all. `effort` is a number of search steps; when it runs out the answer
says what is still unknown. "Impossible" and "optimal" are proofs.
"""

from collections.abc import Collection
from dataclasses import dataclass
from functools import reduce
from operator import or_

from ppca.colouring import smallest_last
from ppca.colouring.bitsets import bitset, members, merge_overlapping
from ppca.colouring.bounds import colours_needed, has_uncolourable_clique
from ppca.colouring.effort import Effort
from ppca.colouring.enumeration import Budget, Result, core, enumerate_colourings
from ppca.colouring.partial import PartialColouring, start
from ppca.colouring.problem import Problem
from ppca.colouring.sharing import Preferences, share_colours


@dataclass(frozen=True)
class Outcome:
    """A colouring, or the proof that there is none, or neither: undecided."""

    colouring: list[int] | None
    impossible: bool = False


@dataclass(frozen=True)
class Solution:
    colouring: list[int] | None
    colours: int  # the distinct counted colours in the colouring; 0 without one
    lower_bound: int
    impossible: bool = False

    @property
    def optimal(self) -> bool:
        return self.colouring is not None and self.colours == self.lower_bound


def solve(problem: Problem, effort: int, preferences: Preferences = ()) -> Outcome:
    """Is there any colouring?"""
    return _solve(*start(problem), Effort(effort), preferences)


def minimise(
    problem: Problem, effort: int, counted: Collection[int] | None = None, preferences: Preferences = ()
) -> Solution:
    """A colouring with the fewest distinct colours, or the fewest of those `counted`."""
    root, forced = start(problem)
    allowance = Effort(effort)
    first = _solve(root, forced, allowance, preferences)
    if first.colouring is None:
        return Solution(None, 0, 0, first.impossible)
    counts = bitset(range(len(root.open)) if counted is None else counted)
    colouring, paid = first.colouring.copy(), bitset(forced.values()) & counts
    parts = _independent_parts(root)
    lower_bound = paid.bit_count()
    for index, part in enumerate(parts):
        colours = {vertex: colouring[vertex] for vertex in members(part.uncoloured)}
        colours, bound = _minimise_part(part, colours, counts, paid, allowance.share(len(parts) - index))
        lower_bound += bound
        for vertex, colour in colours.items():
            colouring[vertex] = colour
    if colouring != first.colouring:
        colouring = share_colours(root.constraints, colouring, preferences)
    return Solution(colouring, (bitset(colouring) & counts).bit_count(), lower_bound)


def _solve(root: PartialColouring, forced: dict[int, int], effort: Effort, preferences: Preferences) -> Outcome:
    if root.stranded():
        return Outcome(None, impossible=True)
    if (colouring := smallest_last.complete(root, forced, preferences)) is not None:
        return Outcome(colouring)
    if has_uncolourable_clique(core(root, Budget())[0], effort.share(4)):
        return Outcome(None, impossible=True)
    result = enumerate_colourings(root, Budget(), effort)
    if result.colours is None:
        return Outcome(None, result.impossible)
    colouring = [colour for _, colour in sorted((forced | result.colours).items())]
    return Outcome(share_colours(root.constraints, colouring, preferences))


def _minimise_part(
    part: PartialColouring, colours: dict[int, int], counts: int, paid: int, effort: Effort
) -> tuple[dict[int, int], int]:
    """A colouring no worse than `colours`, and a lower bound on the counted colours not yet `paid`."""
    priced = reduce(or_, part.palettes()) & counts & ~paid

    def cost(found: dict[int, int]) -> int:
        return (bitset(found.values()) & priced).bit_count()

    def attempt(limit: int, allowance: Effort) -> Result:
        return enumerate_colourings(part, Budget(priced, limit), allowance)

    lower = colours_needed(part, priced, paid, bitset(colours.values()), effort.share(4))
    # The paper climbs from the lower bound, which is usually the answer. On a hard graph that would
    # end with no better colouring than the first, so most of the effort goes to coming down instead.
    climb = effort.share(4)
    while lower < cost(colours) - 1 and (result := attempt(lower, climb)).decided:
        colours, lower = result.colours or colours, lower + result.impossible
    while lower < cost(colours) and (result := attempt(cost(colours) - 1, effort)).decided:
        colours, lower = (result.colours, lower) if result.colours else (colours, cost(colours))
    return colours, lower


def _independent_parts(root: PartialColouring) -> list[PartialColouring]:
    """The uncoloured vertices, split where neither a colour nor a relation joins them."""
    sets = [takers & root.uncoloured for takers in root.open]
    sets += [bitset(ends) & root.uncoloured for ends in root.constraints.pairs]
    return [PartialColouring(root.constraints, root.open.copy(), part) for part in merge_overlapping(sets)]
