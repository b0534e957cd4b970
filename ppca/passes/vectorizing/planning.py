"""Find the best way to do several trips of a loop in one pass, with its streams aligned and without."""

from collections.abc import Iterator, Mapping
from functools import cache
from math import gcd
from typing import NamedTuple

from isa.machine import Machine
from isa.select.lanes import learn
from isa.values import Register
from ppca.ir.routine import Block
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.vectorizing.covering import Cover, Coverer
from ppca.passes.vectorizing.matching import Matcher
from ppca.passes.vectorizing.packs import Pack, Packs
from ppca.passes.vectorizing.recipes import Alignment, Recipes, Span, natural_alignment
from ppca.passes.vectorizing.reductions import Reductions, over_a_pass
from ppca.passes.vectorizing.trips import Surroundings, Trip, read_trip
from ppca.passes.vectorizing.values import Stream, Value, under

LARGEST_IMMEDIATE = 127


class Plan(NamedTuple):
    packs: Packs
    matcher: Matcher
    cover: Cover
    kept: Mapping[tuple[Register, int], Pack]  # what each recurrence comes to, by its register and its lane
    alignments: Mapping[Stream, Alignment]  # that it needs, beyond those of the source's own accesses
    mode: int | None

    @property
    def lanes(self) -> int:
        return self.packs.lanes

    @property
    def cycles(self) -> float:
        """For one trip of the source."""
        return max(1 / 2, self.cover.cycles) / self.lanes

    @property
    def instructions(self) -> tuple[str, ...]:
        ops = (recipe.op for recipe in self.cover.recipes.values() if recipe.op and recipe.kind != "halves")
        return tuple(dict.fromkeys(str(op.form).strip() for op in ops))


class Planner:
    def __init__(self, body: Block, around: Surroundings, machine: Machine, reloads: bool = False) -> None:
        """Raises `Obstacle`."""
        self.machine, self.reloads, self.trip = machine, reloads, read_trip(body, around, machine)
        self.readings = [
            self.trip,
            *([read_trip(body, around, machine, factoring=True)] if self.trip.graph.is_scaled else ()),
        ]
        self.widest = max(each.width for each in machine.classes.values()) // 8
        self.obstacle = Obstacle(None, "has no packed form")
        self._matcher = cache(self._matcher_for)

    @property
    def full_lanes(self) -> int:
        """Enough for the narrowest stream to fill the widest register."""
        sizes = (abs(stream.stride) & -abs(stream.stride) for stream in self.trip.streams if stream.stride)
        return max(1, self.widest // min(sizes, default=self.widest))

    def plan(self, lanes: int, aligned: bool) -> Plan | None:
        """Without a plan, `obstacle` says why."""
        plans = []
        for number in range(len(self.readings)):
            for mode in self.machine.modes.settings or (None,):
                try:
                    plans.append(self._plan(self.readings[number], *self._matcher(number, mode), lanes, aligned, mode))
                except Obstacle as obstacle:
                    self.obstacle = obstacle
        return min(plans, key=lambda plan: plan.cover.cost, default=None)

    def _matcher_for(self, number: int, mode: int | None) -> tuple[Matcher, Reductions]:
        trip = self.readings[number]
        constants = (each.constant for each in under(*trip.stored.values(), *trip.recurrences.values()))
        immediates = frozenset(n for n in constants if n is not None and 0 <= n <= LARGEST_IMMEDIATE)
        matcher = Matcher(trip.graph, learn(self.machine, immediates, mode), self.machine)
        return matcher, Reductions(matcher)

    def _plan(
        self, trip: Trip, matcher: Matcher, reductions: Reductions, lanes: int, aligned: bool, mode: int | None
    ) -> Plan:
        packs = Packs(trip, lanes, self.machine)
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
        history = {cell for pack, recipe in cover.recipes.items() if recipe.kind == "history" for cell in pack}
        if not history.issuperset(packs.first_values):
            raise Obstacle(None, "delays a value that no trip reads")
        return Plan(packs, matcher, cover, kept, dict(_needed(cover, alignments)), mode)

    def _alignment(self, stream: Stream, packs: Packs) -> Alignment:
        """A buffer is likeliest to start where its pointer points, or for one that is read backwards, to end there."""
        natural, touched = natural_alignment(stream), packs.touched[stream]
        modulus = gcd(self.widest, packs.advance(stream))
        offset = 0 if stream.stride > 0 and 0 in touched and not natural.offset % natural.modulus else min(touched)
        suits = modulus > natural.modulus and (offset - natural.offset) % natural.modulus == 0
        return Alignment(modulus, offset) if suits else natural

    def _missing(self, trip: Trip, coverer: Coverer) -> Obstacle:
        """The first line whose value can be made in no pack."""
        made = {cell.source for pack in coverer.flow if not isinstance(pack, Span) for cell in pack if cell}
        wanted = {cell.source for pack in coverer.options if not isinstance(pack, Span) for cell in pack if cell}
        stuck = [each for each in wanted - made if isinstance(each, Value) and each in trip.graph.lines]
        first = min(stuck, key=lambda value: value.serial, default=None)
        return Obstacle(first and trip.graph.lines[first], "has no packed form, on lanes that hold its operands")


def _needed(cover: Cover, alignments: Mapping[Stream, Alignment]) -> Iterator[tuple[Stream, Alignment]]:
    accesses = [recipe.access for recipe in cover.recipes.values() if recipe.access]
    for stream, (_, offset) in alignments.items():
        size = max((each.size for each in accesses if each.stream is stream), default=0)
        if size > natural_alignment(stream).modulus:
            yield stream, Alignment(size, offset)
