"""Find the cover of one column, and say what its vectors need of the streams."""

from collections.abc import Iterator, Sequence

from isa.select.columns import vector_width
from isa.select.lanes import View
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.covering import Coverer
from ppca.passes.vectorizing.packs import Pack
from ppca.passes.vectorizing.planning import Plan, Planner, check_delays
from ppca.passes.vectorizing.recipes import Alignment, natural_alignment
from ppca.passes.vectorizing.values import Stream
from ppca.passes.widening.accumulators import Accumulator, accumulators, for_saturations
from ppca.passes.widening.recipes import ColumnPacks, ColumnRecipes


class ColumnPlanner(Planner):
    @property
    def vector_lanes(self) -> int:
        """Enough for the narrowest elements to fill a vector."""
        sizes = (len(each) for stream in self.trip.streams for each in stream.accesses.values())
        return vector_width(self.machine) // 8 // min([self.machine.word // 8, *sizes])

    def in_columns(self, thrifty: bool) -> tuple[Plan, Sequence[Accumulator]]:
        """For aligned streams. Raises `Obstacle`."""
        trip, machine = self.trip, self.machine
        if not trip.streams:
            raise Obstacle(None, "neither loads nor stores")
        word, size = machine.word // 8, vector_width(machine) // 8
        lanes = self.vector_lanes * word // size
        packs = ColumnPacks(trip, lanes, machine)
        for stream in trip.streams:
            _check_stream(stream, packs)
        matcher, reductions = self._matcher(View(columns=True))
        gathered = [*for_saturations(trip, matcher), *accumulators(trip, matcher, lanes)]
        packs.handed_on = {each.partial: each.onward for each in gathered}
        packs.in_each_lane = {each.partial for each in gathered if not each.is_sum}
        carried = [pack for each in gathered for pack in packs_of(each, packs)]
        recipes = ColumnRecipes(packs, matcher, reductions, carried, thrifty)
        coverer = Coverer(recipes, [*recipes.spans(), *carried])
        if not (cover := coverer.cover()):
            raise self._missing(trip, coverer)
        check_delays(cover, packs)
        alignments = {each: Alignment(size, min(packs.touched[each])) for each in trip.streams}
        return Plan(packs, matcher, cover, {}, alignments, None, size // word), gathered


def packs_of(accumulator: Accumulator, packs: ColumnPacks) -> Iterator[Pack]:
    size = accumulator.width // 8
    trips = [0] if accumulator.is_sum else packs.order_at(size)
    cells = [cell for trip in trips for cell in packs.of(accumulator.partial, trip, size)]
    for low in range(0, len(cells), packs.word):
        yield tuple(cells[low : low + packs.word])


def _check_stream(stream: Stream, packs: ColumnPacks) -> None:
    """There is no masked load, so a vector may have no byte that the source leaves alone."""
    first, touched, size = next(iter(stream.accesses)), packs.touched[stream], packs.advance(stream)
    if size < packs.word or size.bit_count() != 1 or natural_alignment(stream).modulus > size:
        raise Obstacle(first, "does not step forwards by a power of two")
    if len(touched) <= max(touched) - min(touched) or len(touched) < size:
        raise Obstacle(first, "skips bytes that a vector would touch")
