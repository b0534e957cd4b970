"""One of the two programs in a proof: its registers as terms, and its accesses."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from isa.forms import Op
from isa.values import Register, Unit
from ppca.check.proof.addresses import Addresses
from ppca.check.proof.shapes import Shapes
from ppca.check.proof.state import Event, Lap, StackEscapes, State
from ppca.check.proof.watch import Watch
from ppca.check.symbolic.algebra import concat, extract, select
from ppca.check.symbolic.choices import Choices
from ppca.check.symbolic.linear import total
from ppca.check.symbolic.terms import Term


@dataclass
class Side:
    """One of the two programs, for the proof of one entry."""

    shapes: Shapes
    addresses: Addresses
    watch: Watch
    choices: Choices
    is_source: bool
    # The output may lower the stack by `shift` bytes for slots of its own. The source then starts that
    # much lower, so that the frames which both use lie at the same addresses.
    shift: int = 0
    own_data: frozenset[str] = frozenset()  # tables that only this program has
    written: set[Unit] = field(default_factory=set)  # by any packet or call so far
    spreads: bool = False  # its vectors are worked out lane by lane, since the other program has only scalars

    def __post_init__(self) -> None:
        self.routine, self.listing = self.shapes.routine, self.shapes.listing
        self.memory, self.pool = self.addresses.memory, self.addresses.pool
        self.under, self.choose = self.choices.under, self.choices.choose
        self.machine = self.listing.machine
        link = self.machine.convention.link
        self.entry_link = self.pool.named("input", link.units[0] if link else "the return address", self.machine.word)

    def unit(self, state: State, unit: Unit, width: int) -> Term:
        term = state.values.get(unit)
        if term is None:
            term = self.pool.fresh("undefined" if unit[0] == "%" else "lost", unit, width)
        return term

    def read(self, state: State, register: Register) -> Term:
        if len(register.units) == 1:
            return self.unit(state, register.units[0], register.width)
        pieces = [self.unit(state, unit, width) for unit, _, width in self.machine.parts(register)]
        return concat(pieces) if pieces else self.pool.const(0, register.width)

    def write(self, state: State, register: Register, value: Term) -> None:
        state.values |= {unit: extract(value, low, width) for unit, low, width in self.machine.parts(register)}

    def note_region(self, state: State, op: Op, position: int, address: Term) -> None:
        regions, passing, _ = self.watch.restrictions
        if not self.is_source or (name := regions.get(op)) is None:
            return
        loops, note = self.routine.loops, self.memory.provenance.regions.note
        if name not in passing:
            note(address, name, None)
        around, own = loops.get(position, ()), loops.get(passing.get(name, -1), ())
        for promising in {loops[at][-1] for at in passing.values() if loops.get(at)}:
            if promising in around[max(0, len(own) - 1) :]:
                note(address, name, state.lap(promising).trip)

    def laps(self, state: State, position: int) -> dict[int, Lap]:
        return {loop: state.lap(loop) for loop in self.routine.loops.get(position, ())} if self.is_source else {}

    def record(self, state: State, event: Event) -> None:
        plain = event.op in self.watch.plain or state.accesses.get(event.access)
        state.accesses[event.access] = plain or self.memory.is_private(event.address)

    def time_of(self, address: Term, epoch: Term, before: Sequence[Event], guard: Term) -> Term:
        """Both programs give one value to the n-th read of an address since they last met, and to no other."""
        self.pool.steps += len(before) // 4
        # The output may have dropped or merged plain loads, so only those count that the two are known to share.
        reads = (e for e in before if e.address is address and e.kind != "store" and self.watch.may_change(e.op))
        zero = self.pool.const(0, epoch.width)
        return self.under(guard, total([(epoch, 1), *((select(read.guard, epoch, zero), 1) for read in reads)]))

    def note_escape(self, value: Term, position: int | None) -> None:
        """A value is stored or passed on. With `position`, it gets away from the routine that is there."""
        provenance = self.memory.provenance
        if not self.is_source or provenance.stack not in provenance.of(value):
            return
        if position is not None:
            self.watch.note_escape(position, provenance.stack_offset(value))
        if not provenance.stack_escapes:
            provenance.stack_escapes = True
            raise StackEscapes
