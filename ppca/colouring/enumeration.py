"""Implicit enumeration: colour what is left of a problem within a budget of colours, or show that it cannot be.

Vertices that will find a colour whatever their neighbours take are set aside and coloured last. On the core
that remains, the search takes the vertex with the fewest open colours (Brélaz, 1979), tries one of each set
of interchangeable colours, and at a dead end jumps back to the latest choice that had a part in it (Prosser,
1993).

Live ranges have their hard spots in a few places, and a search that starts elsewhere thrashes. So it first
makes several short runs, each starting where the earlier ones met the most dead ends (Boussemart and others,
2004).
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from ppca.colouring.bitsets import SlicedCounts, degeneracy_order, lowest, members
from ppca.colouring.effort import Effort
from ppca.colouring.partial import PartialColouring
from ppca.colouring.symmetry import Symmetries

_SHORT_RUNS = 12  # each half as long again as the last
_MOST_WEIGHED = 12  # how many of the vertices with the most dead ends each choice considers
_COLOURS_A_STEP = 16  # a choice visits every colour, so with many it counts as several steps
_UNTRIED = -1


@dataclass(frozen=True, slots=True)
class Budget:
    """At most `limit` of the `priced` colours may be used. The others are free."""

    priced: int = 0
    limit: int = 0

    def barred(self, used: int) -> int:
        return self.priced & ~used if (used & self.priced).bit_count() >= self.limit else 0

    def room(self, palette: int) -> int:
        """How many of these colours are sure to be affordable, however the budget is spent."""
        sure = max(0, self.limit - (self.priced & ~palette).bit_count())
        return (palette & ~self.priced).bit_count() + min(sure, (palette & self.priced).bit_count())


@dataclass(frozen=True, slots=True)
class Result:
    colours: dict[int, int] | None  # of the vertices that were left
    impossible: bool = False

    @property
    def decided(self) -> bool:
        return self.impossible or self.colours is not None


@dataclass(slots=True)
class _Choice:
    before: PartialColouring
    used: int  # the colours of the earlier choices
    degrees: SlicedCounts  # among the vertices left after this one
    vertex: int
    untried: list[int]
    colour: int = _UNTRIED
    conflict_set: int = 0  # a bitset of the depths of the earlier choices that made the colours tried fail


def core(root: PartialColouring, budget: Budget) -> tuple[PartialColouring, list[int]]:
    """The hard part of a problem, and the other vertices in an order in which each will find a colour."""
    rows, room = root.constraints.rows, root.by_vertex(budget.room)
    for vertex in root.constraints.links:
        room[vertex] = 0
    hard, easy = root.copy(), []
    for vertex in degeneracy_order(rows, root.uncoloured, room):
        if (rows[vertex] & hard.uncoloured).bit_count() >= room[vertex]:
            break
        hard.uncoloured ^= 1 << vertex
        easy.append(vertex)
    return hard, easy[::-1]


def enumerate_colourings(root: PartialColouring, budget: Budget, effort: Effort) -> Result:
    """The first colouring of the uncoloured vertices of `root`."""
    hard, easy = core(root, budget)
    result = _Search(hard, budget).run(effort)
    if result.colours is None:
        return result
    colours, partial, used = dict(result.colours), root.copy(), 0
    for vertex in [*colours, *easy]:
        if vertex not in colours:
            colours[vertex] = _candidates(partial, vertex, budget, used)[0]
        partial.assign(vertex, colours[vertex])
        used |= 1 << colours[vertex]
    return Result(colours)


def _candidates(partial: PartialColouring, vertex: int, budget: Budget, used: int) -> list[int]:
    """A vertex's affordable colours in the order of its domain, but those that cost nothing more first."""
    barred, unpaid = budget.barred(used), budget.priced & ~used
    affordable = [colour for colour in partial.options(vertex) if not barred >> colour & 1]
    return sorted(affordable, key=lambda colour: unpaid >> colour & 1)


class _Search:
    def __init__(self, root: PartialColouring, budget: Budget) -> None:
        self.root, self.budget, self.rows = root, budget, root.constraints.rows
        self.symmetries = Symmetries(root, budget.priced)
        self.palettes = root.by_vertex(lambda palette: palette)
        self.step = 1 + sum(bool(takers & root.uncoloured) for takers in root.open) // _COLOURS_A_STEP
        self.path: list[_Choice] = []
        self.depths: dict[int, int] = {}
        self.dead_ends: Counter[int] = Counter()

    def run(self, effort: Effort) -> Result:
        steps = self.step * (2 * self.root.uncoloured.bit_count() + 50)
        for _ in range(_SHORT_RUNS):
            by_failures = [vertex for vertex, _ in self.dead_ends.most_common()]
            result = self._run_once(Effort(steps, effort), by_failures)
            if result.decided or effort.exhausted:
                return result
            steps += steps // 2
        # Dead ends are spread over the graph, so weighting vertices by them would only slow each step.
        return self._run_once(effort, ())

    def _run_once(self, effort: Effort, by_failures: Sequence[int]) -> Result:
        self.path.clear()
        partial, used = self.root.copy(), 0
        degrees = SlicedCounts.of([(row & partial.uncoloured).bit_count() for row in self.rows])
        while partial.uncoloured:
            for colour in members(self.budget.barred(used)):
                partial.close(colour, partial.uncoloured)
            self._open_choice(partial, used, degrees, self._next_vertex(partial, degrees, by_failures))
            while not self.path[-1].untried:
                if not self._jump_back():
                    return Result(None, impossible=True)
            if not effort.spend(self.step):
                return Result(None)
            choice = self.path[-1]
            choice.colour = choice.untried.pop(0)
            partial, used, degrees = choice.before.copy(), choice.used | 1 << choice.colour, choice.degrees
            partial.assign(choice.vertex, choice.colour)
        return Result({choice.vertex: choice.colour for choice in self.path})

    def _next_vertex(self, partial: PartialColouring, degrees: SlicedCounts, by_failures: Sequence[int]) -> int:
        tightest = lowest(degrees.greatest(partial.fewest_options()))
        if not by_failures or len(partial.options(tightest)) <= 1:
            return tightest
        contenders = islice((vertex for vertex in by_failures if partial.uncoloured >> vertex & 1), _MOST_WEIGHED)
        return min([*contenders, tightest], key=lambda v: len(partial.options(v)) / (1 + self.dead_ends[v]))

    def _open_choice(self, partial: PartialColouring, used: int, degrees: SlicedCounts, vertex: int) -> None:
        degrees = SlicedCounts(degrees.planes.copy())
        degrees.decrement(self.rows[vertex] & partial.uncoloured)
        self.depths[vertex] = len(self.path)
        self.path.append(_Choice(partial, used, degrees, vertex, _candidates(partial, vertex, self.budget, used)))

    def _jump_back(self) -> bool:
        """Give up the last choice and return to the latest one to blame. False if none is."""
        failed = self.path.pop()
        if failed.colour == _UNTRIED:
            self.dead_ends[failed.vertex] += 1
        conflict_set = failed.conflict_set | self._blame_neighbours(failed) | self._blame_budget(failed)
        if not conflict_set:
            return False
        depth = conflict_set.bit_length() - 1
        del self.path[depth + 1 :]
        choice = self.path[depth]
        choice.conflict_set |= conflict_set ^ 1 << depth
        if not choice.used >> choice.colour & 1:
            choice.untried = [
                colour for colour in choice.untried if not self.symmetries.alike(choice.colour, colour, choice.used)
            ]
        return True

    def _blame_neighbours(self, failed: _Choice) -> int:
        """The depths of the choices that closed colours to the failed vertex."""
        chosen = self.root.uncoloured ^ failed.before.uncoloured
        if failed.vertex in self.root.constraints.links:
            around = 0
            for member in self.root.constraints.group(failed.vertex):
                around |= self.rows[member] | 1 << member
            return sum(1 << self.depths[vertex] for vertex in members(around & chosen))
        conflict_set, unexplained = 0, self.palettes[failed.vertex]
        for depth in sorted(map(self.depths.__getitem__, members(self.rows[failed.vertex] & chosen))):
            if unexplained & (bit := 1 << self.path[depth].colour):
                unexplained ^= bit
                conflict_set |= 1 << depth
        return conflict_set

    def _blame_budget(self, failed: _Choice) -> int:
        """The depths of the choices that spent the budget, if its end may have cost the vertex a colour."""
        barred = self.budget.barred(failed.used)
        if failed.vertex not in self.root.constraints.links:
            barred &= self.palettes[failed.vertex]
        conflict_set, unexplained = 0, failed.used & self.budget.priced if barred else 0
        for depth, choice in enumerate(self.path):
            if not unexplained:
                break
            if unexplained & (bit := 1 << choice.colour):
                unexplained ^= bit
                conflict_set |= 1 << depth
        return conflict_set
