"""Which accesses the proof of one entry takes to be observed, and which loads to give changing values.

Nothing in the output says which of its loads are observed. Where the source has no plain access, they all
are, and where it has nothing else, none is. Between the two, the entry is first proved on memory that
stays as it is. That pairs the loads of the two programs, and the proof is then made again. Changing values may lead to
code that steady ones never reach, so this goes on until no new load is paired.
"""

from collections import defaultdict

from isa.forms import Op
from ppca.check.proof.routine import Routine
from ppca.check.proof.state import Event
from ppca.check.restrictions import Restrictions
from ppca.check.symbolic.integers import Integers
from ppca.check.symbolic.linear import parts
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.origins import Origins
from ppca.check.symbolic.terms import Term


class Watch:
    def __init__(self, source: Routine, plain: frozenset[Op], restrictions: Restrictions, memory: Memory) -> None:
        self.listing, self.plain, self.memory = source.listing, plain, memory
        self.restrictions = restrictions
        ops = [op for position in source.flows for op in source.listing.ops(position)]
        self._has_barriers = any(op.form.settings.volatile for op in ops)
        self._changing: set[Op] | None = None if plain.isdisjoint(ops) else set()  # None for all
        self._partners: dict[Op, set[Op]] = defaultdict(set)  # of the source's observed loads, in the output
        self._unclear: set[Op] = set()
        self._escapes: dict[int, int] = {}  # by routine, the lowest offset in the stack that has got away
        self.lanes: Integers | None = None  # where the output says that it has packed loops
        self._elements: dict[Term | Origins, int] = {}  # the size of the source's plain accesses, by where they lead
        self._indivisible: set[tuple[Term, int]] = set()  # the address and size of its observed ones

    def note_element(self, op: Op, address: Term, size: int) -> None:
        if not self.lanes or self.memory.is_private(address):
            return
        if op in self.plain:
            for key in self._keys(address):
                self._elements[key] = max(size, self._elements.get(key, 0))
        else:
            self._indivisible.add((address, size))

    def element(self, address: Term, size: int) -> int:
        """Into what an access of the output is best taken apart. Any size would give the same values."""
        if not self._elements or (address, size) in self._indivisible:
            return size
        known = (self._elements[key] for key in self._keys(address) if key in self._elements)
        return min(size, next(iter(known), size))

    def _keys(self, address: Term) -> list[Term | Origins]:
        """Its pointer, and then where that leads."""
        pointers: list[Term | Origins] = [atom for atom, times in parts(address)[1] if times == 1]
        return [*pointers[:1], self.memory.provenance.of(address)]

    @property
    def keeps_time(self) -> bool:
        return self._has_barriers or self._changing != set()

    def may_change(self, load: Op) -> bool:
        return self._changing is None or load in self._changing or bool(load.form.settings.volatile)

    def note_escape(self, position: int, offset: int | None) -> None:
        if offset is not None:
            routine = self.listing.routine_of(position)
            self._escapes[routine] = min(offset, self._escapes.get(routine, offset))

    def is_observed(self, event: Event) -> bool:
        """Of an event of the source. An object in the frame is taken to reach up from its address."""
        provenance = self.memory.provenance
        if event.kind == "barrier":
            return True
        if event.op in self.plain:
            return False
        if provenance.stack not in provenance.of(event.address):
            return not (self.memory.is_constant(event.address) or self._is_constant(event))
        lowest, offset = (
            self._escapes.get(self.listing.routine_of(event.position)),
            provenance.stack_offset(event.address),
        )
        return lowest is not None and offset is not None and lowest <= offset < 0

    def _is_constant(self, event: Event) -> bool:
        """By the source alone, as a jump table is."""
        roots = self.memory.provenance.of(event.address)
        names = [root.data.name for root in roots if not isinstance(root, str) and root.is_variable("symbol")]
        fixed = self.listing.constants | self.listing.jump_tables
        return len(names) == len(roots) and fixed.issuperset(names)

    def pair(self, ours: Event, theirs: Event) -> None:
        if ours.kind == "load" and not self.memory.is_private(ours.address):
            self._partners[ours.op].add(theirs.op)

    def doubt(self, load: Op) -> None:
        """A load of the output stands for a plain one somewhere, or one of the source may be mistaken for such."""
        self._unclear.add(load)

    def learn(self) -> bool:
        """After a proof, let the loads that it has paired change. Say whether any are new."""
        if self._changing is None:
            return False
        groups = [{ours, *theirs} for ours, theirs in self._partners.items()]
        while tainted := [group for group in groups if group & self._unclear]:
            self._unclear.update(*tainted)
            groups = [group for group in groups if group not in tainted]
        new = set[Op]().union(*groups) - self._changing
        self._changing |= new
        return bool(new)
