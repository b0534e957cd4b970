"""Make up inputs for a routine that has no harness, and learn from each run what suits it.

Nothing says which argument is a pointer or a count. Each is drawn as one of a few kinds, and a kind that
makes the source fault or run on becomes rare for that argument. Runs that reach new code are kept and
varied, and the constants of the code that they reach join the values to try.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum
from random import Random
from typing import NamedTuple

import numpy as np

from isa.machine import Machine
from ppca.check.simulation.addresses import AddressMap
from ppca.check.simulation.observing import Trial, noise
from sim.memory import NO_ROWS
from sim.microcode import Words
from sim.slots import mask

POOL_WORDS = 61
MAX_PATCHES = 48
EARLY = 60  # trials, after which the arguments have been explored and memory matters more
SWEPT = 10
NEARBY = 10  # accesses
COMBINED_CONSTANTS = 12  # among so many, sums and differences are tried too
EDGES = (
    0,
    1,
    -1,
    *(sign * (1 << bit) - less for bit in (31, 15, 7, 16, 8, 5) for sign in (1, -1) for less in (0, 1)),
)


class Kind(Enum):
    """The value is how often it is drawn before anything is known."""

    POINTER = 1.0  # to a buffer of its own
    BESIDE = 1.1  # equal or close to another argument: overlapping buffers, or an end pointer
    TINY = 2.0
    COUNT = 1.5
    ALIGNED = 0.6  # small, yet fit to be a pointer
    SPECIAL = 2.5  # an edge, or near a constant of the program
    RANDOM = 1.2


class Role(NamedTuple):
    """What is known of an argument beforehand."""

    width: int
    read: bool  # by the routine itself, and not only by those that it calls
    resting: bool  # a mode register, which is usually best left at zero


class Access(NamedTuple):
    address: int
    size: int
    stores: bool
    constants: tuple[int, ...] = ()  # of the next few packets, which may compare the value with one


@dataclass
class _Argument:
    role: Role
    specials: deque[int] = field(default_factory=lambda: deque(EDGES))
    tried: dict[Kind, float] = field(default_factory=lambda: dict.fromkeys(Kind, 1.0))
    succeeded: dict[Kind, float] = field(default_factory=lambda: dict.fromkeys(Kind, 1.0))
    dereferenced: bool = False
    swept: int = 0  # the small numbers below this have been tried in turn

    def weight(self, kind: Kind) -> float:
        favour = {Kind.POINTER: 14, Kind.BESIDE: 2}.get(kind, 0.2) if self.dereferenced else 1
        return kind.value * favour * (self.succeeded[kind] / self.tried[kind]) ** 2


class _Kept(NamedTuple):
    trial: Trial
    accesses: Sequence[Access]


class Generator:
    def __init__(self, machine: Machine, roles: Sequence[Role], seed: int) -> None:
        self._machine, self._map = machine, AddressMap(machine.word)
        self._random = Random(seed)
        self._arguments = [_Argument(role) for role in roles]
        self._constants: dict[int, None] = {}
        self._specials = dict.fromkeys(EDGES)
        self._trips: list[int] = []
        self._kept: list[_Kept] = []
        self._planned: deque[tuple[Trial, int | None]] = deque()  # arguments for `_separate`
        self._probed_at = 0  # accesses of the run that was last searched for pointers
        self._drawn: dict[int, Kind] = {}  # for the latest trial, by argument
        self._made = 0

    def next(self) -> Trial:
        self._drawn = {}
        self._made += 1
        if self._planned:
            return self._separate(*self._planned.popleft())
        if not self._kept or self._random.random() < 0.2:
            return self._fresh()
        # The latest were the hardest to reach.
        parent = self._kept[-1 - int(self._random.random() ** 2 * len(self._kept))]
        if self._random.random() < 0.35 and (swept := self._sweep(parent.trial)):
            return swept
        low = (n for n, value in enumerate(parent.trial.arguments) if value < self._map.buffer(0) >> 1)
        if any(map(self.is_pointer, low)) and self._random.random() < 0.7:  # kept before they were known
            return self._redraw(self._separate(parent.trial, None))
        return self._vary(parent)

    def learn(self, trial: Trial, compared: bool, addresses: Words | None) -> None:
        """Take note of the latest trial. `addresses` are those that the source touched, if it ended."""
        for number, kind in self._drawn.items():
            argument = self._arguments[number]
            argument.tried[kind] += 1 if compared else 1 / len(self._drawn)
            argument.succeeded[kind] += compared
        if addresses is None:
            return
        unknown = [n for n, argument in enumerate(self._arguments) if not argument.dereferenced]
        for number in unknown:
            if trial.arguments[number] == self._map.buffer(number):
                distances = np.abs(addresses.astype(np.int64) - trial.arguments[number])
                self._arguments[number].dereferenced = bool((distances < self._map.buffer_reach).any())
        if len(addresses) > 4 * self._probed_at:  # a run that does much more may use other pointers
            self._probed_at = len(addresses)
            self._planned += [(trial, n) for n in unknown if self._arguments[n].role.read] + [(trial, None)]

    def is_pointer(self, number: int) -> bool:
        return self._arguments[number].dereferenced

    def is_modest(self, trial: Trial) -> bool:
        """Whether no argument could be a large count."""
        return all(value < 32 or self.is_pointer(number) for number, value in enumerate(trial.arguments))

    def keep(self, trial: Trial, accesses: Sequence[Access]) -> None:
        self._kept.append(_Kept(trial, accesses))
        self._planned.append((trial, None))

    def add_trips(self, counts: Iterable[int]) -> None:
        self._trips += counts

    def add_constants(self, constants: Iterable[int]) -> None:
        """Each is tried next, and later its neighbours and what it may be the shift or the offset of."""
        for constant in constants:
            if constant in self._constants:
                continue
            others = list(self._constants) if len(self._constants) < COMBINED_CONSTANTS else []
            self._constants[constant] = None
            related = [constant + 1, constant - 1, -constant]
            related += [1 << constant, (1 << constant) - 1] if 0 <= constant < self._machine.word else []
            related += [
                v
                for other in others
                for v in (constant - other, other - constant, constant + other, constant ^ other)
            ]
            related = [value for value in dict.fromkeys(related) if value not in self._specials]
            self._specials |= dict.fromkeys([constant, *related])
            for argument in self._arguments:
                argument.specials.appendleft(constant)
                argument.specials.extend(related)

    def specials(self) -> Words:
        return np.array([value & mask(64) for value in self._specials], np.uint64)

    def _fresh(self) -> Trial:
        """The first trials try every argument as a pointer, and then as a small multiple of eight."""
        values = [0] * len(self._arguments)
        opening = {1: Kind.POINTER, 2: Kind.ALIGNED}.get(self._made)
        for number in range(len(values)):
            values[number] = self._draw_argument(number, values[:number], opening)
        return Trial(
            tuple(values), self._random.getrandbits(30), self._pool(), NO_ROWS, self._random.random() < 0.6
        )

    def _separate(self, trial: Trial, guess: int | None) -> Trial:
        """Give each pointer, and one argument that may be one, its own buffer of random contents.

        Zeros and equal pointers hide faults, so a trial that reaches new code is repeated this way.
        """
        values = [
            self._map.buffer(number) & mask(argument.role.width)
            if argument.dereferenced or number == guess
            else value
            for number, (argument, value) in enumerate(zip(self._arguments, trial.arguments, strict=True))
        ]
        if guess is None:
            trial = replace(
                trial, seed=self._random.getrandbits(30), pool=self._pool(varied=True), keeps_data=False
            )
        return replace(trial, arguments=tuple(values))

    def _sweep(self, trial: Trial) -> Trial | None:
        """Short trips and near indices are too important to leave to chance."""
        plain = [(a.swept, n) for n, a in enumerate(self._arguments) if a.role.read and not a.dereferenced]
        value, number = min(plain, default=(SWEPT, 0))
        if value == SWEPT:
            return None
        self._arguments[number].swept += 1
        values = list(trial.arguments)
        values[number] = value & mask(self._arguments[number].role.width)
        return self._separate(replace(trial, arguments=tuple(values)), None)

    def _vary(self, parent: _Kept) -> Trial:
        random, trial = self._random, parent.trial
        loads = [access for access in parent.accesses if not access.stores]
        choice = random.random()
        if choice < 0.2 and (collided := self._collide(parent)):
            return collided
        if choice < (0.6 if self._made > EARLY else 0.4) and loads:
            return self._patch(trial, loads)
        choice = random.random()
        if choice < 0.35:
            trial = replace(trial, seed=random.getrandbits(30), pool=self._pool(), patches=NO_ROWS)
        return trial if choice < 0.18 else self._redraw(trial)

    def _redraw(self, trial: Trial) -> Trial:
        """Change one or two arguments, or all but the pointers."""
        random, values = self._random, list(trial.arguments)
        numbers = [number for number, argument in enumerate(self._arguments) if not argument.dereferenced]
        if values and (random.random() < 0.7 or not numbers):
            weights = [6 if argument.role.read else 1 for argument in self._arguments]
            numbers = random.choices(range(len(values)), weights, k=random.randint(1, 2))
        for number in dict.fromkeys(numbers):
            values[number] = self._draw_argument(number, values[:number] + values[number + 1 :])
        return replace(trial, arguments=tuple(values))

    def _collide(self, parent: _Kept) -> Trial | None:
        """Move one pointer, so that a store meets an access that the run made through another."""
        random, values = self._random, list(parent.trial.arguments)
        pointers = [number for number in range(len(values)) if self.is_pointer(number)]
        stores = [access for access in parent.accesses if access.stores]
        if len(pointers) < 2 or not stores:
            return None

        def owner(access: Access) -> int:
            return min(pointers, key=lambda number: abs(access.address - values[number]))

        store = stores[int(random.random() ** 2 * len(stores))]
        place = parent.accesses.index(store)
        nearby = parent.accesses[max(0, place - NEARBY) : place + NEARBY]  # the likeliest to be reordered
        others = [access for access in nearby if owner(access) != owner(store)]
        if not others:
            return None
        moved, fixed = sorted((store, random.choice(others)), key=lambda access: access.size)
        number = owner(moved)
        values[number] += fixed.address + random.randrange(0, fixed.size, moved.size) - moved.address
        values[number] &= mask(self._arguments[number].role.width)
        self._drawn[number] = Kind.BESIDE
        return replace(parent.trial, arguments=tuple(values), pool=self._pool(varied=True))

    def _patch(self, trial: Trial, loads: Sequence[Access]) -> Trial:
        """Change one or two of the values that the run loaded. The last ones decided how it ended."""
        random, rows = self._random, trial.patches.tolist()[-MAX_PATCHES:]
        for _ in range(random.randint(1, 2)):
            address, size, _, constants = loads[-1 - int(random.random() ** 2 * len(loads))]
            kind = random.choice([Kind.TINY, Kind.SPECIAL, Kind.SPECIAL, Kind.BESIDE, Kind.POINTER])
            value = (
                random.choice(self._map.heap) if kind == Kind.POINTER else self._draw(kind, trial.arguments)
            )
            if constants and random.random() < 0.5:
                value = random.choice(constants) + random.choice((0, 0, 0, 1, -1))
            low = 8 * (8 - size - address % 8 if self._machine.endian == "big" else address % 8)
            rows.append([address & -8, mask(8 * size) << low, (value & mask(8 * size)) << low])
        return replace(trial, patches=np.array(rows, np.uint64))

    def _draw_argument(self, number: int, others: Sequence[int], kind: Kind | None = None) -> int:
        argument, random = self._arguments[number], self._random
        if argument.role.resting and (kind or random.random() < 0.7):
            return 0
        kind = kind or random.choices(list(Kind), [argument.weight(kind) for kind in Kind])[0]
        self._drawn[number] = kind
        if kind == Kind.POINTER:
            value = self._map.buffer(number)
        elif kind == Kind.SPECIAL:
            value = argument.specials[0]
            argument.specials.rotate(-1)
        else:
            pointers = [other for other in others if argument.dereferenced and other >= self._map.buffer(0)]
            value = self._draw(kind, pointers or others)
        return value & mask(argument.role.width)

    def _draw(self, kind: Kind, others: Sequence[int]) -> int:
        random = self._random
        match kind:
            case Kind.BESIDE if others:
                return random.choice(others) + random.choice((0, 1, 2, 4, 4, 8)) * random.choice(
                    (1, 1, -1, 2, -2, 3, 5)
                )
            case Kind.COUNT | Kind.TINY if self._trips and random.random() < 0.7:
                return random.choice(self._trips) * random.choice((1, 1, 1, 1, 2, 4, 8)) + random.choice(
                    (0, 0, 0, 0, -1, 1)
                )
            case Kind.COUNT:
                return random.randint(4, random.choice((12, 20, 40, 140)))
            case Kind.ALIGNED:
                return 8 * random.randint(1, 3)
            case Kind.SPECIAL:
                return random.choice(
                    list(self._constants or self._specials) if random.random() < 0.5 else list(self._specials)
                )
            case Kind.RANDOM:
                return random.getrandbits(64) >> random.choice((0, 0, 0, 48, 56))
        return random.randint(0, 5)

    def _pool(self, varied: bool = False) -> Words:
        """Words for memory, made of elements of one size that are drawn from a few kinds."""
        random, word_bytes = self._random, self._machine.word // 8
        size = random.choice((1, 2, word_bytes, word_bytes))
        count = POOL_WORDS * 8 // size
        picks = noise(2).take(
            np.arange(count) * random.randrange(1, 1000) + random.randrange(1000), mode="wrap"
        )
        style = random.random()
        if varied or style < 0.4:
            elements = picks
        else:
            kinds = random.choices(
                [Kind.TINY, Kind.SPECIAL, Kind.SPECIAL, Kind.ALIGNED, Kind.RANDOM], k=random.randint(1, 3)
            )
            values = [
                self._draw(random.choice(kinds), ()) & mask(64) for _ in range(random.choice((2, 4, 16)))
            ]
            if size == word_bytes and style > 0.65:  # structures that point to one another
                values += random.choices(self._map.heap, k=len(values))
            elements = np.array(values, np.uint64)[picks % np.uint64(len(values))]
        return elements.astype(f"<u{size}").view("<u8").astype(np.uint64)
