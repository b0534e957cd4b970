"""Prove that an output computes what its source does, entry by entry.

Each entry is tried by ever blunter methods: with joins everywhere, which proves it for all trip counts; with
inner loops followed trip by trip; and with no joins at all. Only the last starts every path at the
entry, so only it may fail an output, and then only with values on which the simulator finds that the two differ.
"""

from collections.abc import Collection, Iterator, Mapping
from copy import copy
from dataclasses import replace
from typing import NamedTuple

from isa.assembly.program import Program
from isa.diagnostics import Diagnostic
from isa.forms import Op
from isa.machine import units_of
from ppca.check.certificates import Pace, contracts_of, paces_of, unrolled_in
from ppca.check.flow import flow_of
from ppca.check.interface import Entry, entries_at, locked, pair_entries
from ppca.check.listing import Listing
from ppca.check.observed import plain_accesses
from ppca.check.proof.addresses import Addresses, common_constants
from ppca.check.proof.boundary import Boundary, Goal, Mismatch
from ppca.check.proof.callees import survey_callees
from ppca.check.proof.calls import Calls
from ppca.check.proof.product import Joining, Product
from ppca.check.proof.routine import Routine
from ppca.check.proof.shapes import paired_shapes
from ppca.check.proof.side import Side
from ppca.check.proof.state import ComputedTarget, StackEscapes, Undecided
from ppca.check.proof.verbatim import compare_layout, compare_unmodelled
from ppca.check.proof.walker import STEPS_PER_PACKET, Budget, Walker
from ppca.check.proof.watch import Watch
from ppca.check.restrictions import Restrictions, restrictions
from ppca.check.saves import saves_of
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.regions import Confused
from ppca.check.verdict import PASSED, Spread, Verdict, combine, failed, not_checked, partial

DEFAULT_TRIPS = 12
FEW_TRIPS = 3  # enough to show most faults, and quick even where loops nest
FILE_BUDGET = 100_000  # for the entries that are not proved
SPARE_PER_PACKET = 60
LEAST_BUDGET = 20_000  # packets run, in one attempt on one entry
BUDGET_PER_PACKET = 250
BUDGET_PER_LANE = 40  # of a vector, for each packet
TRIPS_IN_LEAST_BUDGET = 8
BUDGET_PER_TRIP = 5_000  # beyond those, for a deep pipeline


class _Files(NamedTuple):
    source: Listing
    output: Listing
    plain: frozenset[Op]  # of the source's accesses
    restrictions: Restrictions
    paces: Mapping[int, Pace]  # by position in the output
    unrolled: Collection[int]  # a position in each such loop of the source
    trips: int
    built: bool


def prove(
    source: Program, output: Program, trips: int = DEFAULT_TRIPS, built: bool = False, spread: Spread = map
) -> Verdict:
    """`trips` is how far to follow a loop whose invariant is not found.

    An output that ppca has `built` also fails if it changes code that cannot be followed.
    """
    return combine(verdict for _, verdict in prove_each(source, output, trips, built, spread))


def prove_each(
    first: Program, second: Program, trips: int, built: bool, spread: Spread = map
) -> Iterator[tuple[str, Verdict]]:
    """Each entry and each routine with a contract, by name."""
    source, output = flow_of(first).listing, flow_of(second).listing
    unrolled = [source.labels[name] for name in (unrolled_in(second) - unrolled_in(first)) & source.labels.keys()]
    promises = plain_accesses(source), restrictions(flow_of(first), unrolled)
    files = _Files(source, output, *promises, _paces(source, output), unrolled, trips, built)
    firm = (source.labels.keys() & output.labels.keys()) - source.weak
    by_position = {source.labels[claim.label]: claim for claim in contracts_of(second) if claim.label in firm}
    calls, locks = Calls(source, by_position), locked(source.program)
    goals = []
    for entry, twin in pair_entries(source.program, output.program):
        if twin is None:
            at = source.packets[entry.position].at
            yield entry.name, failed(Diagnostic(f"the output has no entry for `{entry.name}`", at))
        else:
            goals.append(Goal(entry, twin, locks))
    survey_callees(calls, [goal.source for goal in goals])
    called = entries_at(sorted(source.functions | source.called), source.labels)
    aliases = {entry.position: entry.labels for entry in called}
    for position, claim in by_position.items():  # a call by any of its names may rely on the claim
        for twin in entries_at((claim.label, *aliases.get(position, ())), output.labels):
            name = source.names[position] if claim.label in twin.labels else twin.name
            goals.append(Goal(Entry(position, (name,), None), replace(twin, labels=(name,)), locks, claim))
    allowance = FILE_BUDGET + SPARE_PER_PACKET * len(source.packets)
    outcomes = spread(lambda goal: _prove_goal(goal, files, calls), goals)
    for goal in goals:
        if allowance <= 0:
            yield goal.source.name, not_checked("the file has too many paths to follow them all")
            continue
        verdict, work = next(outcomes)
        yield goal.source.name, verdict
        allowance -= work * (verdict != PASSED)


def _prove_goal(goal: Goal, files: _Files, calls: Calls) -> tuple[Verdict, int]:
    """With the work done. Callees whose effects may be why the programs do not match are then followed."""
    work = 0
    while True:
        proof = _Proof(goal, files, calls)
        verdict = proof.verdict()
        work += proof.memory.pool.steps // STEPS_PER_PACKET
        if verdict.status != "not checked" or proof.suspects <= calls.followed or work > FILE_BUDGET:
            return verdict, work
        calls = copy(calls)
        calls.followed |= proof.suspects


def _paces(source: Listing, output: Listing) -> dict[int, Pace]:
    """One that the source has too is from an earlier build, and the loop is as that left it."""
    earlier = {(source.names.get(at), pace) for at, pace in paces_of(source.program).items()}
    return {at: pace for at, pace in paces_of(output.program).items() if (output.names.get(at), pace) not in earlier}


class _Proof:
    def __init__(self, goal: Goal, files: _Files, calls: Calls) -> None:
        self.goal, self.name = goal, f"`{goal.source.name}`" if goal.source.labels else "the entry"
        self.files, machine = files, files.source.machine
        kept, unchanged = goal.kept(machine), units_of(goal.source.unchanged)
        self.source = Routine(files.source, calls, goal.source.position, kept, unchanged)
        self.output = Routine(files.output, calls, goal.output.position, kept, unchanged)
        self.shapes = _, theirs = paired_shapes(self.source, self.output, files.unrolled)
        self.paces = {at: pace for at, pace in files.paces.items() if at in theirs.counted}
        self.memory = memory = Memory(machine)
        memory.constant = common_constants(
            Addresses(files.source, memory, "source"), Addresses(files.output, memory, "output")
        )
        self.oracle, self.watch = Oracle(memory), Watch(self.source, files.plain, files.restrictions, memory)
        self.suspects: set[int] = set()
        self.methods: list[Joining] = ["everywhere"]  # that have not failed yet
        self.methods += ["outside inner loops"] if any(self.source.loops.values()) else []
        self.obstacle = ""  # to the first that did

    def verdict(self) -> Verdict:
        must_stay = self.files.built and not self.files.source.program.serial
        if verdict := compare_unmodelled(self.name, self.source, self.output, must_stay):
            return verdict
        try:
            narrow = (pace for pace in self.paces.values() if not pace.wide)
            trips = max([self.files.trips, *(pace.lead + 2 * pace.period + 1 for pace in narrow)])
            verdict = self._by_any_method(trips)
            holds_if_steady, methods, obstacle = verdict.status in ("passed", "partial"), self.methods, self.obstacle
            while holds_if_steady and self.watch.learn():
                self.methods, self.obstacle = list(methods), obstacle
                verdict = self._by_any_method(trips)
            return verdict
        except ComputedTarget as jump:
            if not jump.in_source:
                return not_checked(f"in the output's {self.name}, {jump}")
            return compare_layout(self.name, self.source, self.output, jump.base, must_stay)

    def _by_any_method(self, trips: int) -> Verdict:
        for joining in list(self.methods):
            try:
                return self._attempt(joining, trips)
            except Undecided as undecided:
                self.obstacle = self.obstacle or str(undecided)
                self.methods.remove(joining)
        best = not_checked(f"in {self.name}, {self.obstacle}")
        for bound in sorted({min(FEW_TRIPS, trips), trips}):
            try:
                best = self._attempt("nowhere", bound)
            except Mismatch as mismatch:
                return mismatch.refutation or not_checked(f"in {self.name}, {mismatch}")
            except Undecided:
                break
            if best == PASSED:
                break
        return best

    def _attempt(self, joining: Joining, trips: int) -> Verdict:
        """Start again whenever something is learnt of pointers that the terms so far did not reflect."""
        provenance = self.memory.provenance
        while True:
            promises = len(provenance.restricted)
            try:
                return self._explore(joining, trips)
            except (StackEscapes, Confused):
                continue
            except RecursionError:
                raise Undecided("an expression is too deep") from None
            except Mismatch:
                if not promises and provenance.restricted:
                    continue
                raise

    def _explore(self, joining: Joining, trips: int) -> Verdict:
        deep = BUDGET_PER_TRIP * max(0, trips - TRIPS_IN_LEAST_BUDGET)
        packets = max(len(self.source.flows), len(self.output.flows))
        lanes = sum(pace.period for pace in self.paces.values() if pace.wide)
        extra = deep + (BUDGET_PER_PACKET + BUDGET_PER_LANE * lanes) * packets * (joining == "everywhere")
        budget = Budget(self.memory.pool, LEAST_BUDGET + extra)
        boundary = self._boundary(budget, joining != "nowhere")
        product = Product(boundary, budget, joining, trips, self.paces)
        try:
            product.explore()
            if product.doubt:
                raise product.doubt
        except Mismatch:
            self.suspects |= boundary.suspects
            raise
        if product.bounded and not product.ends:
            raise Undecided(f"no path ends within {trips} trips")
        bounds = (f"{loop} is proved for up to {bound} trips" for loop, bound in product.bounded.items())
        return partial("; ".join(bounds)) if product.bounded else PASSED

    def _boundary(self, budget: Budget, joined: bool) -> Boundary:
        sides = []
        for shapes, other, name in zip(self.shapes, self.shapes[::-1], ("source", "output"), strict=True):
            listing = shapes.listing
            own_data = listing.jump_tables | listing.data.keys() - other.listing.data.keys()
            addresses = Addresses(listing, self.memory, name)
            sides.append(Side(shapes, addresses, self.watch, self.oracle.choices, name == "source", 0, own_data))
        source, output = sides
        boundary = Boundary(self.goal, source, output, self.oracle, budget, joined)
        ours, theirs = (Walker(s, budget).lowest_stack(start) for s, start in zip(sides, boundary.start(), strict=True))
        if theirs < ours:  # the source may yet make the same frame, after a branch that the output has lost
            starts = (self.files.source, self.goal.source.position), (self.files.output, self.goal.output.position)
            ours, theirs = (saves_of(flow_of(listing.program)).lowest_stack(at) for listing, at in starts)
        source.shift = output.shift = max(ours - theirs, 0)
        return boundary
