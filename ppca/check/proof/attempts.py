"""Prove that an output computes what its source does, entry by entry.

Each entry is tried by ever blunter methods: with joins everywhere, which proves it for all inputs; with
inner loops followed trip by trip; and with no joins at all. Only the last starts every path at the
entry, so only it may fail an output, and then only with values on which the two differ.
"""

from collections.abc import Iterable, Iterator

from isa.assembly.program import Program, Unmodelled
from isa.diagnostics import Diagnostic
from ppca.check.contract import Contract
from ppca.check.interface import Entry, locked, pair_entries
from ppca.check.listing import Listing
from ppca.check.proof.addresses import Addresses
from ppca.check.proof.boundary import Boundary, Goal, Mismatch
from ppca.check.proof.calls import Calls
from ppca.check.proof.issue import Side
from ppca.check.proof.product import Joining, Product
from ppca.check.proof.routine import Routine
from ppca.check.proof.state import StackEscapes, Undecided
from ppca.check.proof.walker import STEPS_PER_PACKET, Budget, Walker
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.oracle import Oracle
from ppca.check.verdict import PASSED, Verdict, combine, failed, not_checked, partial

DEFAULT_TRIPS = 12
FEW_TRIPS = 3  # enough to show most faults, and quick even where loops nest
FILE_BUDGET = 100_000
LEAST_BUDGET = 20_000  # packets run, in one attempt on one entry
BUDGET_PER_PACKET = 60
TRIPS_IN_LEAST_BUDGET = 8
BUDGET_PER_TRIP = 5_000  # beyond those, for a deep pipeline


def prove(source: Program, output: Program, contracts: Iterable[Contract] = (), trips: int = DEFAULT_TRIPS) -> Verdict:
    """`trips` is how far to follow a loop whose invariant is not found."""
    return combine(_verdicts(Listing(source), Listing(output), contracts, trips))


def _verdicts(source: Listing, output: Listing, contracts: Iterable[Contract], trips: int) -> Iterator[Verdict]:
    claims = (claim for claim in contracts if claim.label in source.labels and claim.label in output.labels)
    by_position = {source.labels[claim.label]: claim for claim in claims}
    named = {label: by_position[at] for label, at in source.labels.items() if at in by_position}
    calls, locks = Calls(source, named), locked(source.program)
    goals = []
    for entry, twin in pair_entries(source.program, output.program):
        if twin is None:
            yield failed(Diagnostic(f"the output has no entry for `{entry.name}`", source.packets[entry.position].at))
        else:
            goals.append(Goal(entry, twin, locks))
    for position, claim in by_position.items():
        name = source.names[position]
        ours, theirs = (Entry(listing.labels[claim.label], (name,), None) for listing in (source, output))
        goals.append(Goal(ours, theirs, locks, claim))
    allowance = FILE_BUDGET + BUDGET_PER_PACKET * len(source.packets)
    for goal in goals:
        if allowance <= 0:
            yield not_checked("the file has too many paths to follow them all")
            break
        proof = _Proof(goal, source, output, calls)
        yield proof.verdict(trips)
        allowance -= proof.memory.pool.steps // STEPS_PER_PACKET
    for label in _changed_variables(source, output):
        yield partial(f"the data at `{label}` differs")


def _changed_variables(source: Listing, output: Listing) -> Iterator[str]:
    """The proof starts both programs on one memory, which data that differs would belie."""

    def content(listing: Listing, label: str) -> list[object]:
        return [(data.size, data.values, data.content, data.zeros) for data in listing.data[label]]

    for label in source.data:
        if (
            label in output.data
            and label not in source.jump_tables
            and content(source, label) != content(output, label)
        ):
            yield label


class _Proof:
    def __init__(self, goal: Goal, source: Listing, output: Listing, calls: Calls) -> None:
        self.goal, self.name = goal, f"`{goal.source.name}`" if goal.source.labels else "the entry"
        kept = goal.kept(source.machine)
        self.source = Routine(source, calls, goal.source.position, kept)
        self.output = Routine(output, calls, goal.output.position, kept)
        self.memory = Memory(source.machine)
        self.oracle = Oracle(self.memory)

    def verdict(self, trips: int) -> Verdict:
        if any(isinstance(self.source.listing.packets[position], Unmodelled) for position in self.source.flows):
            if _text(self.source) == _text(self.output):
                return partial(f"{self.name} holds an instruction that is not modelled, and is unchanged")
            return not_checked(f"{self.name} holds an instruction that is not modelled")
        methods: tuple[Joining, ...] = ("everywhere", "outside inner loops")
        obstacle = None
        for joining in methods[: 1 + any(self.source.loops.values())]:
            try:
                return self._attempt(joining, trips)
            except Undecided as undecided:
                obstacle = obstacle or undecided
        best = not_checked(f"in {self.name}, {obstacle}")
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
            except StackEscapes:
                continue
            except RecursionError:
                raise Undecided("an expression is too deep") from None
            except Mismatch:
                if not promises and provenance.restricted:
                    continue
                raise

    def _explore(self, joining: Joining, trips: int) -> Verdict:
        extra = BUDGET_PER_PACKET * len(self.source.flows) if joining == "everywhere" else 0
        extra += BUDGET_PER_TRIP * max(0, trips - TRIPS_IN_LEAST_BUDGET)
        budget = Budget(self.memory.pool, LEAST_BUDGET + extra)
        product = Product(self._boundary(budget), budget, joining, trips)
        product.explore()
        if product.doubt:
            raise product.doubt
        if product.bounded and not product.ends:
            raise Undecided(f"no path ends within {trips} trips")
        bounds = (f"{loop} is proved for up to {bound} trips" for loop, bound in product.bounded.items())
        return partial("; ".join(bounds)) if product.bounded else PASSED

    def _boundary(self, budget: Budget) -> Boundary:
        sides = []
        for routine, other, name in (
            (self.source, self.output, "source"),
            (self.output, self.source, "output"),
        ):
            listing = routine.listing
            own_data = listing.jump_tables | listing.data.keys() - other.listing.data.keys()
            sides.append(Side(routine, Addresses(listing, self.memory, name), routine is self.source, 0, own_data))
        source, output = sides
        boundary = Boundary(self.goal, source, output, self.oracle, budget)
        ours, theirs = (Walker(s, budget).lowest_stack(start) for s, start in zip(sides, boundary.start(), strict=True))
        source.shift = output.shift = max(ours - theirs, 0)
        return boundary


def _text(routine: Routine) -> list[str]:
    packets = (routine.listing.packets[position] for position in sorted(routine.flows))
    return [packet.text.strip() if isinstance(packet, Unmodelled) else str(packet.ops) for packet in packets]
