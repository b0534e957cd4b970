"""Find runs of steps that occur in several places, without comparing places in pairs.

Runs grow backwards from their last step. At each length the occurrences are bucketed by the hash of a step
that could come next, which may be any earlier one that can sink to there. This is done three times: for steps
that are the same, that are the same but for constants, and that only have the same shape.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from heapq import heappop, heappush
from itertools import count

from ppca.passes.size.regions import Region, similar, subclasses
from ppca.passes.size.snapshots import Snapshot
from ppca.passes.size.steps import Line, Step, with_liveness

WINDOW = 6  # steps that a run may skip at once
BRANCHES = (64, 6, 2, 2)  # how many ways a run is grown, by its length; thereafter one
LONGEST = 64
MILESTONES = {*range(1, 9), 16, 32}  # offering a long repeat at every length would take quadratic time

LIKENESSES: tuple[Callable[[Step], Hashable], ...] = (
    lambda step: (step.spelling, step.targets),
    lambda step: (step.shape.key, step.shape.reads, step.shape.writes, step.targets),
    lambda step: (step.shape.key, step.targets),
)


@dataclass(frozen=True)
class Site:
    """Some steps of a line, gathered just before its step `end`."""

    snapshot: Snapshot
    line: Line
    end: int
    members: tuple[int, ...] = ()

    @cached_property
    def region(self) -> Region:
        steps = self.line.steps
        return Region(with_liveness([steps[index] for index in self.members], steps[self.end - 1].live))

    @property
    def start(self) -> int:
        return min(self.members, default=self.end)

    @property
    def passed(self) -> list[Step]:
        """The steps from its start to its end that are not part of it."""
        return [self.line.steps[i] for i in range(self.start, self.end) if i not in self.members]

    def extensions(self) -> Iterator[int]:
        others = (1 << self.end) - 1 - sum(1 << index for index in self.members)
        for index in reversed(range(max(0, self.start - WINDOW), self.end)):
            if others >> index & 1 and not self.line.followers[index] & others:
                yield index

    def with_step(self, index: int) -> "Site":
        return Site(self.snapshot, self.line, self.end, (index, *self.members))


Family = list[Site]
Estimate = Callable[[Sequence[Region]], int]  # of the bytes that sharing saves


def region_of(site: Site) -> Region:
    return site.region


def grow(
    seeds: Sequence[Site], likeness: Callable[[Step], Hashable], allowed: Callable[[Step], bool]
) -> Iterator[Family]:
    """`seeds` are alike. Each run comes at the milestones, and when it is about to lose occurrences."""
    pending, seen = [list(seeds)], set()
    while pending:
        sites = pending.pop()
        if _goes_on(sites, allowed):
            continue
        length = len(sites[0].members)
        buckets: dict[Hashable, Family] = defaultdict(list)
        for site in sites if length < LONGEST else ():
            steps = site.line.steps
            options = {likeness(steps[i]): i for i in reversed(list(site.extensions())) if allowed(steps[i])}
            for key, index in options.items():
                buckets[key].append(site.with_step(index))
        longer = sorted((each for each in buckets.values() if len(each) > 1), key=len, reverse=True)
        keeps_all = longer and len(longer[0]) == len(sites)
        if length in MILESTONES or (length and not keeps_all):
            yield sites
        taken = set[tuple[Line, int]]()
        for rank, each in enumerate(longer):
            places = {(site.line, site.end) for site in each}
            identity = _identity(each)
            wanted = rank < (BRANCHES[length] if length < len(BRANCHES) else 1) or len(places - taken) > 1
            if wanted and identity not in seen:
                seen.add(identity)
                pending.append(each)
            taken |= places


def _goes_on(sites: Family, allowed: Callable[[Step], bool]) -> bool:
    """Does the same step follow at every site? Then this run and all that grow from it are parts of longer ones."""
    following = [site.line.steps[site.end] for site in sites if site.end < len(site.line.steps)]
    alike = len(following) == len(sites) and len({step.spelling for step in following}) == 1
    return alike and all(step.is_plain and allowed(step) for step in following)


def _identity(sites: Family) -> Hashable:
    return frozenset((site.line, site.end, frozenset(site.members)) for site in sites)


def apart(sites: Iterable[Site]) -> Family:
    """Without those that overlap an earlier one."""
    found: Family = []
    for site in sites:
        if not (found and found[-1].line is site.line and site.start < found[-1].end):
            found.append(site)
    return found


def best_first(runs: Iterable[Family], estimate: Estimate, is_current: Callable[[Site], bool]) -> Iterator[Family]:
    """Families that promise to save bytes. Sites that the caller has changed meanwhile are left out."""
    queue: list[tuple[int, int, Family]] = []
    order, seen = count(), set()

    def consider(sites: Family) -> None:
        for family in similar(apart(sites), region_of):
            parts = ((estimate([site.region for site in part]), part) for part in subclasses(family, region_of))
            gain, part = max(parts, key=lambda each: each[0])
            identity = _identity(part)
            if gain > 0 and identity not in seen:
                seen.add(identity)
                heappush(queue, (-gain, next(order), part))

    offered = set()  # each likeness finds the exact repeats again
    for run in runs:
        if (key := tuple((site.line, site.end, site.members) for site in run)) not in offered:
            offered.add(key)
            consider(run)
    while queue:
        family = heappop(queue)[2]
        left = list(filter(is_current, family))
        if len(left) == len(family) and all(family[0].region.stands_for(site.region) for site in family):
            yield family
        elif len(left) < len(family):
            consider(left)
