"""Find the best way to do several trips of a loop in one pass, with its streams aligned and without."""

from collections import Counter
from collections.abc import Iterator, Mapping
from functools import cache
from math import gcd
from typing import NamedTuple

from isa.machine import Machine
from isa.select.lanes import View, learn
from isa.select.normalising import WIDTHS
from isa.semantics import Read
from isa.values import Register
from ppca.analysis.magnitudes import Known
from ppca.ir.routine import Block
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.covering import Cover, Coverer
from ppca.passes.vectorizing.matching import Matcher
from ppca.passes.vectorizing.packs import Pack, Packs
from ppca.passes.vectorizing.recipes import Alignment, Recipes, Span, natural_alignment
from ppca.passes.vectorizing.reductions import Reductions, over_a_pass
from ppca.passes.vectorizing.trips import Surroundings, Trip, read_trip
from ppca.passes.vectorizing.values import Stream, Value, under

WORTH_PACKING = 0.8  # of the cycles of the next best loop
LARGEST_IMMEDIATE = 127


class Plan(NamedTuple):
    packs: Packs
    matcher: Matcher
    cover: Cover
    kept: Mapping[tuple[Register, int], Pack]  # what each recurrence comes to, by its register and its lane
    alignments: Mapping[Stream, Alignment]  # that it needs, beyond those of the source's own accesses
    mode: int | None
    columns: int = 1  # of a vector, each of which does what the cover says

    @property
    def lanes(self) -> int:
        return self.packs.lanes * self.columns

    @property
    def cycles(self) -> float:
        """For one trip of the source."""
        return max(1 / 2, self.cover.cycles) / self.lanes

    @property
    def invariants(self) -> list[Pack]:
        return [pack for pack, recipe in self.cover.chosen if recipe.kind == "invariant" and not isinstance(pack, Span)]

    @property
    def instructions(self) -> tuple[str, ...]:
        """For the feedback. Accesses are named only where there is nothing else."""
        ops = (recipe.op for recipe in self.cover.recipes.values() if recipe.op and recipe.kind != "halves")
        forms = dict.fromkeys(op.form for op in ops)
        work = [form for form in forms if not (form.settings.load or form.settings.store)]
        return tuple(dict.fromkeys(str(form).strip() for form in work or forms))


class Planner:
    def __init__(self, body: Block, around: Surroundings, machine: Machine, reloads: bool = False) -> None:
        """Raises `Obstacle`."""
        self.machine, self.reloads, self.trip = machine, reloads, read_trip(body, around, machine)
        self.widest = machine.widest_scalar // 8
        self.obstacle = Obstacle(None, "has no packed form")
        self._matcher = cache(self._matcher_for)

    @property
    def full_lanes(self) -> int:
        """Enough for the narrowest stream to fill the widest register."""
        sizes = (abs(stream.stride) & -abs(stream.stride) for stream in self.trip.streams if stream.stride)
        return max(1, self.widest // min(sizes, default=self.widest))

    @property
    def narrow_cycles(self) -> float:
        """That a trip takes at least for its accesses, if none is wider than the source's."""
        accesses = Counter[tuple[str, ...]]()
        for stream in self.trip.streams:
            fresh = len(stream.touched(2) - stream.touched(1))
            accesses[next(iter(stream.accesses)).form.slots] += -(-fresh // natural_alignment(stream).modulus)
        return max((count / max(1, len(slots)) for slots, count in accesses.items()), default=0)

    def wide_invariants(self) -> Iterator[tuple[Register, Known]]:
        """The registers that it computes with and knows no bound on, each with the range of its elements."""
        values = list(under(*self.trip.stored.values(), *self.trip.recurrences.values()))
        width = min((each.width for each in values if each.op == "load"), default=self.machine.word)
        likely = Known(0, 0xFF) if width == WIDTHS[0] else Known.anything(WIDTHS[1])
        for value in values if width < self.machine.word else ():
            is_wide = value.width == self.machine.word and value.range[1] - value.range[0] >> WIDTHS[1]
            if is_wide and isinstance(value.tree, Read) and value.tree.register.kind:
                yield value.tree.register, likely

    def versions(self, lanes: int, serial: float) -> Iterator[Plan]:
        """One for aligned streams, and one for any, of which each must repay its size."""
        aligned = self.plan(lanes, aligned=True)
        if aligned and aligned.cycles > WORTH_PACKING * serial:
            self.obstacle = Obstacle(None, "would be no faster in lanes")
        elif aligned:
            hopeful = aligned.alignments and self.narrow_cycles <= WORTH_PACKING * serial
            other = self.plan(lanes, aligned=False) if hopeful else None
            other = other if other and other.cycles <= WORTH_PACKING * serial else None
            yield from [aligned] * (not other or aligned.cycles <= WORTH_PACKING * other.cycles)
            yield from [other] if other else ()

    def plan(self, lanes: int, aligned: bool) -> Plan | None:
        """Without a plan, `obstacle` says why."""
        plans = []
        for mode in self.machine.modes.settings or (None,):
            try:
                plans.append(self._plan(*self._matcher(View(mode)), lanes, aligned, mode))
            except Obstacle as obstacle:
                self.obstacle = obstacle
        return min(plans, key=lambda plan: plan.cover.cost, default=None)

    def _matcher_for(self, view: View) -> tuple[Matcher, Reductions]:
        trip = self.trip
        constants = (each.constant for each in under(*trip.stored.values(), *trip.recurrences.values()))
        immediates = frozenset(n for n in constants if n is not None and 0 <= n <= LARGEST_IMMEDIATE)
        matcher = Matcher(trip.graph, learn(self.machine, immediates, view), self.machine)
        return matcher, Reductions(matcher)

    def _plan(self, matcher: Matcher, reductions: Reductions, lanes: int, aligned: bool, mode: int | None) -> Plan:
        trip, packs = self.trip, Packs(self.trip, lanes, self.machine, self._is_windowed(reductions, lanes))
        if not trip.is_jammed:
            packs.handed_on = over_a_pass(trip, matcher, lanes)
        alignments = {
            each: self._alignment(each, packs) if aligned else natural_alignment(each) for each in trip.streams
        }
        recipes = Recipes(packs, matcher, reductions, alignments, self.reloads)
        kept = {
            (carried.detail, lane): packs.of(onward, lane)
            for carried, onward in packs.handed_on.items()
            for lane in range(lanes if trip.is_jammed else 1)
            if isinstance(carried.detail, Register)
        }
        coverer = Coverer(recipes, [*recipes.spans(), *kept.values()])
        if not (cover := coverer.cover()):
            raise self._missing(trip, coverer)
        done = {each for recipe in cover.recipes.values() for each in recipe.saturated}
        for value in (each for each in trip.graph.saturations if not all((each, n) in done for n in range(lanes))):
            raise Obstacle(trip.graph.lines[value], "saturates, and no lane would set its sticky bit in every trip")
        check_delays(cover, packs)
        return Plan(packs, matcher, cover, kept, dict(_needed(cover, alignments)), mode)

    def _is_windowed(self, reductions: Reductions, lanes: int) -> bool:
        """Whether trips sum neighbouring elements, as in a filter. Then one window serves two that lie apart."""
        trip = self.trip
        slides = all(s.stride * lanes == self.widest for s in trip.streams if not s.stores)
        matches = (match for value in under(*trip.stored.values()) for match in reductions.of(value))
        sums = slides and any(len(each.instruction.lanes) > 1 and len(each.instruction.signs) > 2 for each in matches)
        of_loads = all(isinstance(cell.source, Stream) for cell in Packs(trip, lanes, self.machine).first_values)
        return sums and of_loads and not trip.recurrences

    def _alignment(self, stream: Stream, packs: Packs) -> Alignment:
        """A buffer is likeliest to start where its pointer points, or for one that is read backwards, to end there."""
        natural, touched = natural_alignment(stream), packs.touched[stream]
        modulus = gcd(self.widest, packs.advance(stream))
        offset = 0 if stream.stride > 0 and 0 in touched and not natural.offset % natural.modulus else min(touched)
        suits = modulus > natural.modulus and (offset - natural.offset) % natural.modulus == 0
        return Alignment(modulus, offset) if suits else natural

    def _missing(self, trip: Trip, coverer: Coverer) -> Obstacle:
        """The first line whose value can be made in no pack."""
        packs = {number: pack for number, pack in enumerate(coverer.nodes) if not isinstance(pack, Span)}
        made = {cell.source for number, pack in packs.items() if number in coverer.choice for cell in pack if cell}
        wanted = {cell.source for pack in packs.values() for cell in pack if cell}
        stuck = [each for each in wanted - made if isinstance(each, Value) and each in trip.graph.lines]
        first = min(stuck, key=lambda value: value.serial, default=None)
        return Obstacle(
            trip.graph.lines[first] if first else None, "has no packed form, on lanes that hold its operands"
        )


def check_delays(cover: Cover, packs: Packs) -> None:
    history = {cell for pack, recipe in cover.recipes.items() if recipe.kind in ("history", "slide") for cell in pack}
    if not history.issuperset(packs.first_values):
        raise Obstacle(None, "delays a value that no trip reads")


def _needed(cover: Cover, alignments: Mapping[Stream, Alignment]) -> Iterator[tuple[Stream, Alignment]]:
    accesses = [recipe.access for recipe in cover.recipes.values() if recipe.access]
    for stream, (_, offset) in alignments.items():
        size = max((each.size for each in accesses if each.stream is stream), default=0)
        if size > natural_alignment(stream).modulus:
            yield stream, Alignment(size, offset)
