"""Find a short schedule for one block: a few priorities, then seeded variations, until the bound is met."""

from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from random import Random

from isa.machine import Machine
from ppca.schedule.blocks import ENTRY
from ppca.schedule.graph import BlockGraph
from ppca.schedule.list.flags import Waits, likely_waits, safe_waits
from ppca.schedule.list.pressure import Pressure
from ppca.schedule.list.scheduler import list_schedule
from ppca.schedule.timing import ISOLATED, Boundary, Schedule, in_order

MOST_TRIES = 24


def best_schedule(
    graph: BlockGraph,
    work: int = 0,
    known: Schedule | None = None,
    bound: int = 0,
    boundary: Boundary = ISOLATED,
    pressure: Callable[[], Pressure | None] = lambda: None,
) -> Schedule | None:
    """`work` limits the operations placed over all tries, of which there is at least one. `known` wins a tie."""
    tails = _tails(graph, boundary)
    heights = graph.heights(tails)
    bound = max(bound, *heights, 0)
    if known is not None and len(known) <= bound:
        return known
    best, limit, ways = known, pressure(), likely_waits(graph)

    def attempt(waits: Waits, priority: Sequence[float]) -> bool:
        nonlocal best
        found = list_schedule(graph, priority, boundary, limit, waits)
        # Timed again as it will be emitted, where an interlocked machine waits only if it must.
        found = found and in_order(graph.machine, _without_stalls(graph.machine, found), boundary)
        if found is not None and (best is None or _cost(graph.machine, found) < _cost(graph.machine, best)):
            best = found
        return found is not None

    def priorities(waits: Waits) -> Iterator[list[float]]:
        return _priorities(graph, _heights_with(graph, tails, waits) if waits else heights)

    tries = min(MOST_TRIES, max(min(2, len(ways)), work // max(1, len(graph.nodes))))
    placed = False
    for waits, variations in islice(cycle([(waits, priorities(waits)) for waits in ways]), tries):
        placed |= attempt(waits, next(variations))
        if best is not None and len(best) <= bound:
            return best
    if not placed and (waits := safe_waits(graph)):
        attempt(waits, next(priorities(waits)))
    return best


def _heights_with(graph: BlockGraph, tails: Sequence[int], waits: Waits) -> list[int]:
    heights, raised = graph.heights(tails), list(tails)
    for writer, spoilers in waits.items():
        for spoiler in spoilers:
            raised[spoiler] = max(raised[spoiler], 1 + heights[graph.group_of[writer]])
    return graph.heights(raised)


def _without_stalls(machine: Machine, schedule: Schedule) -> Schedule:
    return schedule if machine.timing.exposed else [packet for packet in schedule if packet]


def _cost(machine: Machine, schedule: Schedule) -> tuple[int, int]:
    return len(schedule), sum(map(bool, schedule)) if not machine.timing.exposed else 0


def _tails(graph: BlockGraph, boundary: Boundary) -> list[int]:
    """How many packets before the end each operation must issue, so that the next block does not stall."""
    tails = [1] * len(graph.nodes)
    for unit, stage in boundary.expected.items():
        for writer in graph.dependences.last_writers.get(unit, ()):
            if writer != ENTRY:
                soonest = min(choice.write_stage.get(unit, stage) for choice in graph.choices[writer])
                tails[writer] = max(tails[writer], graph.machine.timing.distance(soonest, stage))
    return tails


def _priorities(graph: BlockGraph, heights: Sequence[int]) -> Iterator[list[float]]:
    def scarcity(group: list[int]) -> float:
        slots = {slot for index in group for choice in graph.choices[index] for slot in choice.op.form.slots}
        return 1 / (1 + len(slots))

    scarce = [scarcity(group) for group in graph.groups]
    yield [height + rare for height, rare in zip(heights, scarce, strict=True)]
    yield [-float(position) for position in range(len(heights))]
    yield [
        height + 8 * rare + len(followers) / 2
        for height, rare, followers in zip(heights, scarce, graph.followers, strict=True)
    ]
    random = Random(0)
    while True:
        spread = random.choice((1.5, 3, max(heights)))
        yield [height + spread * random.random() for height in heights]
