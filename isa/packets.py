"""May these operations share a packet, and how large is it?

A packet must pass the machine's parallelism model (Charot and Messé's matrix, list of groups, or
"always"), find a slot for each operation, keep within its resources and rules, and write no register
twice. The first three depend only on the forms and are remembered. `matrix` and `may_hold` are quick
necessary tests; `fault` is the exact one.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import combinations, combinations_with_replacement, islice, product
from math import prod
from typing import NamedTuple, Protocol

from bitarray import bitarray

from isa.bypassing import bypass_fault
from isa.forms import Access, Form, Op
from isa.semantics import FALSE, TRUE, Jump, bind
from isa.values import Unit

MOST_COMBINATIONS, QUICK_COMBINATIONS = 4096, 128
Numbers = Mapping[str, int]  # settings by name


class Demand(NamedTuple):
    """What a packet needs to know of a form, or of a whole class."""

    family: str
    slots: tuple[str, ...]
    settings: Numbers

    @staticmethod
    def of(form: Form) -> "Demand":
        return Demand(form.family, form.slots, form.settings.numbers)


@dataclass(frozen=True)
class Always:
    def refuses(self, families: Sequence[str]) -> str | None:
        return None


@dataclass(frozen=True)
class Matrix:
    apart: frozenset[frozenset[str]]
    width: int

    def refuses(self, families: Sequence[str]) -> str | None:
        for first, second in combinations(families, 2):
            if frozenset((first, second)) in self.apart:
                return f"classes `{first}` and `{second}` never issue together"
        return f"at most {self.width} operations issue together" if len(families) > self.width else None


@dataclass(frozen=True)
class Groups:
    groups: tuple[tuple[str, ...], ...]

    def refuses(self, families: Sequence[str]) -> str | None:
        if len(families) < 2 or any(Counter(families) <= Counter(group) for group in self.groups):
            return None
        return "the only groups that issue together are " + ", ".join(map(" + ".join, self.groups))


class PacketRule(NamedTuple):
    message: str
    holds: Callable[[Sequence[Numbers]], bool]


class Encoder(Protocol):
    """A built-in target's module, for what data says badly. A variable may be in any register."""

    def size(self, ops: Sequence[Op], far: frozenset[Op]) -> int: ...
    def fault(self, ops: Sequence[Op]) -> str | None: ...
    def reach(self, ops: Sequence[Op], op: Op) -> int | None: ...


@dataclass(frozen=True, eq=False)
class Packing:
    families: Mapping[str, Demand]
    model: Always | Matrix | Groups
    resources: Mapping[str, int]  # the most of each setting that a packet can hold
    rules: tuple[PacketRule, ...]
    merged: frozenset[Unit]  # may be written more than once
    fixed_size: int  # of every packet; or 0, if it is the sum of its forms' `size`
    longest: int  # bytes; or 0, if only slots and rules limit a packet
    nop: Op
    encoder: Encoder | None = None
    _verdicts: dict[tuple[str, ...], str | None] = field(default_factory=dict, init=False, repr=False)
    _kinds: dict[frozenset[str], int] = field(default_factory=dict, init=False, repr=False)
    _examples: dict[int, tuple[Op, ...]] = field(default_factory=dict, init=False, repr=False)
    _room: dict[tuple[int, ...], bool] = field(default_factory=dict, init=False, repr=False)

    @cached_property
    def index(self) -> Mapping[str, int]:
        return {name: position for position, name in enumerate(self.families)}

    @cached_property
    def matrix(self) -> tuple[bitarray, ...]:
        """Entry i, j is false when no packet holds an operation of class i and one of class j."""
        demands = list(self.families.values())
        # A rule that a bare class breaks waits for a setting of its forms, and tells nothing here.
        rules = tuple(rule for rule in self.rules if all(rule.holds([each.settings]) for each in demands))
        bare = replace(self, rules=rules)
        rows = tuple(bitarray(len(demands)) for _ in demands)
        for i, j in combinations_with_replacement(range(len(demands)), 2):
            rows[i][j] = rows[j][i] = bare.refuses((demands[i], demands[j])) is None
        return rows

    def refuses(self, demands: Sequence[Demand]) -> str | None:
        issued = [demand.family for demand in demands if not demand.settings.get("suffix")]
        if message := self.model.refuses(issued):
            return message
        wishes = [each.slots for each in demands for _ in range(1 + each.settings.get("more_slots", 0))]
        if crowded := seating(wishes)[1]:
            return f"too many operations need {' or '.join(crowded)}"
        settings = [demand.settings for demand in demands]
        for name, limit in self.resources.items():
            if sum(each.get(name, 0) for each in settings) > limit:
                return f"a packet has only {limit} of the resource `{name}`"
        return next((rule.message for rule in self.rules if not rule.holds(settings)), None)

    def form_fault(self, ops: Sequence[Op]) -> str | None:
        """The part of `fault` that no choice of registers can change."""
        key = tuple(sorted([op.form.signature for op in ops]))
        if key not in self._verdicts:
            self._verdicts[key] = self.refuses([Demand.of(op.form) for op in ops])
        return self._verdicts[key]

    def kind_of(self, candidates: Sequence[Op]) -> int:
        """A number that is equal for operations whose candidate forms pack alike."""
        distinct = {op.form.signature: op for op in candidates}
        number = self._kinds.setdefault(frozenset(distinct), len(self._kinds))
        self._examples.setdefault(number, tuple(distinct.values()))
        return number

    def may_hold(self, kinds: tuple[int, ...]) -> bool:
        """False if no choice of forms gets operations of these kinds into one packet. They are in order."""
        if kinds not in self._room:
            examples = [self._examples[kind] for kind in kinds]
            too_many = prod(map(len, examples)) > QUICK_COMBINATIONS
            self._room[kinds] = too_many or not all(map(self.form_fault, product(*examples)))
        return self._room[kinds]

    def fault(self, ops: Sequence[Op]) -> str | None:
        return (
            self.form_fault(ops)
            or self._written_twice(ops)
            or _missing_producer(ops)
            or (bypass_fault(ops) if any(op.form.settings.bypass or op.form.plain for op in ops) else None)
            or (self.encoder.fault(ops) if self.encoder else None)
            or self._too_long(ops)
        )

    def choose(self, candidates: Sequence[Sequence[Op]]) -> tuple[Op, ...]:
        """Pick a form for each operation of a packet: the first legal combination, if there is one."""
        legal = (ops for ops in islice(product(*candidates), MOST_COMBINATIONS) if not self.fault(ops))
        first = tuple(options[0] for options in candidates)
        return next(legal, first) if any(len(options) > 1 for options in candidates) else first

    @property
    def extends_jumps(self) -> bool:
        """Does the assembler lengthen a jump whose label is out of reach?"""
        return self.encoder is not None

    def size(self, ops: Sequence[Op], far: frozenset[Op] = frozenset()) -> int:
        """Bytes. `far` holds the operations whose label is beyond its operand's reach."""
        if self.encoder:
            return self.encoder.size(ops, far)
        return self.fixed_size or sum(op.form.settings.size for op in ops)

    def reach(self, ops: Sequence[Op], op: Op, stated: int) -> int:
        """How far away the label of `op` may lie, which its packet may make less than is `stated`."""
        return (self.encoder and self.encoder.reach(ops, op)) or stated

    def _too_long(self, ops: Sequence[Op]) -> str | None:
        far = self.longest and frozenset(op for op in ops if op.far)
        return "a far jump leaves no room" if far and self.size(ops, far) > self.longest else None

    def _written_twice(self, ops: Sequence[Op]) -> str | None:
        for (first, ours), (second, theirs) in combinations([(op, op.written_units) for op in ops], 2):
            if ours.isdisjoint(theirs):
                continue
            for a, b in product(first.writes, second.writes):
                shared = set(a.register.units) & set(b.register.units)
                if shared - self.merged and not _settled(first, a, second, b):
                    return f"`{a.register}` is written twice"
        return None


def _settled(first: Op, a: Access, second: Op, b: Access) -> bool:
    """Is it defined which of two writes wins? Different conditions are the programmer's promise."""
    if first.form.settings.priority and second.form.settings.priority:
        return first.form.settings.priority != second.form.settings.priority and a.stage == b.stage
    if FALSE in (a.guard, b.guard):
        return True
    if TRUE in (a.guard, b.guard):
        return False
    return bind([Jump(a.guard)], first.args) != bind([Jump(b.guard)], second.args)


def _missing_producer(ops: Sequence[Op]) -> str | None:
    for op in ops:
        if op.form.settings.new:
            for read in op.reads:
                produced = (other is not op and read.register.units[0] in other.written_units for other in ops)
                if read.new and not any(produced):
                    return f"nothing in this packet produces the new value of `{read.register}`"
    return None


def seating(wishes: Sequence[tuple[str, ...]]) -> tuple[dict[str, int], list[str]]:
    """Match operations to slots: who has each slot, and on failure the slots that too many compete for."""
    holder: dict[str, int] = {}
    for index in range(len(wishes)):
        tried: list[str] = []
        if wishes[index] and not _seat(index, wishes, holder, tried):
            return holder, sorted(tried)
    return holder, []


def _seat(index: int, wishes: Sequence[tuple[str, ...]], holder: dict[str, int], tried: list[str]) -> bool:
    for slot in wishes[index]:
        if slot not in tried:
            tried.append(slot)
            if slot not in holder or _seat(holder[slot], wishes, holder, tried):
                holder[slot] = index
                return True
    return False
