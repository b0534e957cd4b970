"""Which accesses of a loop may overtake those of earlier trips, and the tests at run time that allow it.

Only a dependence that leads backwards in the body closes a recurrence, and a pipeline has only a few trips in flight.
So a test need not part two buffers. It excludes the few distances between their pointers at which an access would meet
one that it overtakes, and a call that works in place still passes it. Constants and the trip count decide first, then
`.independent`, then a test; what fails the test runs the source's loop.
"""

from collections import defaultdict
from collections.abc import Container, Iterator, Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

from isa.forms import Op
from isa.machine import Machine
from isa.select.expansions import magnitude, of
from isa.semantics import Expr, Read, Symbolic, below, const, negate, plus
from isa.values import Immediate, Unit
from ppca.analysis.affine import FURTHEST_DISTANCE, Affine, Extent, State, Symbol, Trace, affine
from ppca.analysis.dependences import Separation
from ppca.analysis.values import Values
from ppca.ir.routine import Block, Routine, Trip
from ppca.passes.loops.counting import CountedLoop
from ppca.passes.pipelining.planning import Plan

HEADROOM = 8  # bits above a trusted count or stride, so that small multiples of it cannot wrap round
WIDEST_STRIDE = 64  # between two streams whose distance changes from trip to trip


class Stream(NamedTuple):
    """One access through the trips. Its address is that of the first."""

    op: Op
    extent: Extent
    stride: Affine | None


class Hazard(NamedTuple):
    """`later` stands no earlier in the body than `earlier`, and may meet what that does in a following trip."""

    later: Stream
    earlier: Stream

    @property
    def ranks(self) -> tuple[int | None, int | None]:
        return self.later.op.rank, self.earlier.op.rank

    @property
    def distance(self) -> Affine:
        return self.earlier.extent.address.plus(self.later.extent.address, -1)

    @property
    def is_guess(self) -> bool:
        """Or else the two are known to meet, whatever is promised."""
        strides = self.later.stride, self.earlier.stride
        return bool(self.distance.terms) or any(stride is None or stride.terms for stride in strides)

    @property
    def is_testable(self) -> bool:
        first, second = self.later.stride, self.earlier.stride
        if first is None or second is None or not self.later.extent.rounds_like(self.earlier.extent):
            return False
        if not self.distance.terms:
            return bool(first.terms)  # or else it is no guess
        return not (first.terms or second.terms) and abs(first.constant - second.constant) <= WIDEST_STRIDE


class Guards(NamedTuple):
    tests: list[Expr]  # where one holds, the plan is wrong
    bounds_count: bool  # it is also wrong for a count beyond `Versioning.trusted`
    relied_on: bool  # the plan overtakes something on the strength of the tests or of the count


class Versioning:
    def __init__(
        self, routine: Routine, counted: CountedLoop, body: Block, machine: Machine, independent: Container[int | None]
    ) -> None:
        """`counted` is open. The accesses of its `body` have ranks, and `.independent` speaks of some."""
        self.counted, self.word, self.trusted = counted, machine.word, 1 << machine.word - HEADROOM
        self.registers = {each.units[0]: each for each in routine.registers if len(each.units) == 1}
        self.arriving = Values(routine, machine).arriving(counted.loop)
        self.related, self.written = self._related(body), body.written_units
        trace = Trace(body.packets, self.related)
        self.streams = [Stream(op, e, trace.stride(e.address)) for op in body.ops for e in trace.extents.get(op, ())]
        self.hazards = list(self._hazards())
        self.promised = {h.ranks for h in self.hazards if h.is_guess and all(rank in independent for rank in h.ranks)}
        self.hazards = [each for each in self.hazards if each.ranks not in self.promised]

    def separation(self, tested: bool) -> Separation:
        stubborn = {each.ranks for each in self.hazards if not (tested and self._can_test(each))}
        return Separation(self.related, frozenset({each.ranks for each in self.hazards} - stubborn | self.promised))

    def at_entry(self, value: Affine) -> Affine:
        """In terms of the routine's values, in which two pointers into one array have something in common."""
        known = ((self.arriving.get(name) if isinstance(name, str) else None, name, n) for name, n in value.terms)
        parts = ((found or Affine.unknown(name), factor) for found, name, factor in known)
        return reduce(lambda total, part: total.plus(*part), parts, Affine(constant=value.constant)).wrapped(self.word)

    def guards(self, plan: Plan, trip: Trip) -> Guards:
        parted = (each for each in self.hazards if each.ranks in plan.graph.separation.parted)
        return self._guards({each: _overtaken(each, plan) for each in parted}, trip, plan.filling + plan.period)

    @property
    def guesses(self) -> list[Hazard]:
        return [each for each in self.hazards if each.is_guess]

    def stubborn(self) -> Hazard | None:
        """One that keeps trips from running at once, whatever is tested."""

        def is_near(hazard: Hazard) -> bool:
            return (
                hazard.later.extent.first_conflict(hazard.earlier.extent, 1, hazard.later.stride) != FURTHEST_DISTANCE
            )

        return next((h for h in self.hazards if (not self._can_test(h) if h.is_guess else is_near(h))), None)

    def tests_for_lanes(self, lanes: int, trip: Trip) -> list[Expr]:
        """Where none holds, so many trips may make all their loads before their stores."""
        tests, bounds_count, _ = self._guards(dict.fromkeys(self.guesses, lanes - 1), trip, lanes)
        return [*tests, *[negate(below(self.counted.trips(1), const(self.trusted, self.word)))] * bounds_count]

    def _guards(self, overtaken: Mapping[Hazard, int], trip: Trip, fewest: int) -> Guards:
        fewest = max(trip.least, fewest)
        spans: dict[Affine, int] = {}  # by stride
        windows: dict[tuple[Affine, int], list[int]] = defaultdict(list)  # by the distance of the bases, and its drift
        by_count = False
        for hazard, trips in (each for each in overtaken.items() if each[1] > 0):
            (later, earlier), distance = hazard, hazard.distance
            assert later.stride and earlier.stride
            if not distance.terms:
                span = abs(distance.constant) + max(later.extent.size, earlier.extent.size)
                spans[later.stride] = max(span, spans.get(later.stride, 0))
                continue
            gaps = [-distance.constant - ahead * earlier.stride.constant for ahead in (1, trips)]
            low, high = min(gaps) - earlier.extent.size + 1, max(gaps) + later.extent.size - 1
            bases, drift = Affine(distance.terms), earlier.stride.constant - later.stride.constant
            if self._count_keeps_apart(
                bases, drift, low, high, range(fewest, min(trip.most or self.trusted, self.trusted) + 1)
            ):
                by_count = True
            elif min(bases.terms, key=str)[1] < 0:
                windows[Affine().plus(bases, -1), -drift] += -high, -low
            else:
                windows[bases, drift] += low, high
        tests = [self._stride_test(stride, span) for stride, span in spans.items()]
        tests += [self._distance_test(*key, min(ends), max(ends)) for key, ends in windows.items()]
        needs_bound = (by_count or any(drift for _, drift in windows)) and (trip.most or 1 << self.word) > self.trusted
        return Guards(tests, needs_bound, bool(tests) or by_count)

    def _related(self, body: Block) -> State:
        trace, related = Trace(body.packets), dict[Unit, Affine]()
        firsts: dict[object, Unit] = {}
        for unit in sorted(self.registers.keys() & {unit for op in body.ops for unit in op.read_units}):
            value, stride = self.at_entry(Affine.unknown(unit)), trace.stride(Affine.unknown(unit))
            if stride == Affine() and not value.terms:
                related[unit] = value
            elif stride and (first := firsts.setdefault((value.terms, stride), unit)) != unit:
                gap = value.plus(self.at_entry(Affine.unknown(first)), -1).wrapped(self.word)
                related[unit] = Affine.unknown(first).plus(gap)
        return related

    def _hazards(self) -> Iterator[Hazard]:
        for later, earlier in product(self.streams, repeat=2):
            backwards = (later.op.rank or 0) >= (earlier.op.rank or 0)
            if backwards and later.extent.first_conflict(earlier.extent, 1, later.stride) is not None:
                yield Hazard(later, earlier)

    def _can_test(self, hazard: Hazard) -> bool:
        if not hazard.is_testable or (self.counted.count.step and hazard.later.stride != hazard.earlier.stride):
            return False
        assert hazard.later.stride
        names = (name for name, _ in hazard.distance.terms | hazard.later.stride.terms)
        return all(name in self.registers or isinstance(name, Symbol) for name in names)

    def _count_keeps_apart(self, bases: Affine, drift: int, low: int, high: int, counts: range) -> bool:
        """Is the distance a multiple of the count, as between two halves of an array, and never within the window?"""
        distance = self.at_entry(bases)
        trips = None if self.counted.count.step else affine(self.counted.trips(), self.arriving)
        if trips is None or not counts:
            return False
        for factor in range(-WIDEST_STRIDE, WIDEST_STRIDE + 1) if trips.terms else (0,):
            if not (rest := distance.plus(trips, -factor)).terms:
                ends = [
                    rest.constant + factor * n + drift * trip for n in (counts[0], counts[-1]) for trip in (0, n - 1)
                ]
                whole = 1 << self.word
                return high < min(ends) <= max(ends) < whole + low or high - whole < min(ends) <= max(ends) < low
        return False

    def _stride_test(self, stride: Affine, span: int) -> Expr:
        """Each trip is clear of the next, in either direction."""
        return negate(below(plus(magnitude(self.tree(stride)), -span), const(self.trusted, self.word)))

    def _distance_test(self, bases: Affine, drift: int, low: int, high: int) -> Expr:
        """Does the distance lie in the window on some trip?"""
        width: Expr = const(high - low + 1, self.word)
        if drift:
            width = plus(times(self.counted.trips(), abs(drift)), high - low + 1)
        beyond = Affine(constant=high).plus(bases, -1) if drift > 0 else bases.plus(Affine(constant=-low))
        return below(self.tree(beyond), width)

    def tree(self, value: Affine, any_trip: bool = False) -> Expr:
        """For the loop's entry, where an index may be a known constant; or else for the start of any trip."""
        total: Expr = const(0, self.word)
        offset = value.constant
        for name, factor in sorted(value.terms, key=lambda term: (term[1] < 0, str(term[0]))):
            if not (known := self.at_entry(Affine.unknown(name))).terms and not (any_trip and name in self.written):
                offset += factor * known.constant
                continue
            leaf = (
                Symbolic(Immediate.address_of(name.name), self.word)
                if isinstance(name, Symbol)
                else Read(self.registers[str(name)])
            )
            total = of("add" if factor > 0 else "sub", total, times(leaf, abs(factor)))
        return plus(total, offset)


def times(value: Expr, factor: int) -> Expr:
    if factor.bit_count() == 1:
        return of("shl", value, factor.bit_length() - 1)
    return of("mul", value, factor)


def _overtaken(hazard: Hazard, plan: Plan) -> int:
    """The most trips by which the earlier access runs ahead of the later."""
    times, interval = plan.schedule.times, plan.schedule.interval
    later, earlier = ([times[n] for n, op in enumerate(plan.graph.ops) if op.rank == rank] for rank in hazard.ranks)
    return max(
        (waiting - time) // interval * plan.replicas + replica - own
        for (own, waiting), (replica, time) in product(enumerate(later), enumerate(earlier))
    )
