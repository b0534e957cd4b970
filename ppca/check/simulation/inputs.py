"""Make up inputs for a routine that has no harness, and learn from each run what suits it.

Nothing says which argument is a pointer or a count. Each is drawn as one of a few kinds, and a kind that
makes the source fault or run on becomes rare for that argument. Runs that reach new code are kept and
varied, and the constants of the code that they reach join the values to try.
"""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from random import Random
from typing import NamedTuple

import numpy as np

from isa.machine import Machine
from ppca.check.simulation.addresses import AddressMap
from ppca.check.simulation.observing import Trial, World
from ppca.check.simulation.sampling import EDGES, Kind, Sampler
from sim.memory import NO_ROWS, patch
from sim.microcode import Words
from sim.slots import mask

MAX_PATCHES = 256
EARLY = 60  # trials, after which the arguments have been explored and memory matters more
SWEPT = 10  # each plain argument is given every number below this
NEARBY = 10  # accesses
THROWING_CALLS = 24  # in half of the trials, one in four of the first so many throws

# How often each kind is drawn for an argument: until it is known to be a pointer, and afterwards.
WEIGHTS = {
    Kind.POINTER: (1.0, 14.0),
    Kind.BESIDE: (1.1, 2.2),
    Kind.TINY: (2.0, 0.4),
    Kind.COUNT: (1.5, 0.3),
    Kind.ALIGNED: (0.6, 0.1),
    Kind.SPECIAL: (2.5, 0.5),
    Kind.RANDOM: (1.2, 0.2),
}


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
        return WEIGHTS[kind][self.dereferenced] * (self.succeeded[kind] / self.tried[kind]) ** 2


class _Kept(NamedTuple):
    trial: Trial
    accesses: Sequence[Access]


class Generator:
    def __init__(self, machine: Machine, roles: Sequence[Role], seed: int) -> None:
        self._machine, self._map = machine, AddressMap(machine.word)
        self._random, self._chance = Random(seed), Random(seed + 1)
        self._arguments = [_Argument(role) for role in roles]
        self.sampler = Sampler(machine.word, self._random)
        self._kept: list[_Kept] = []
        self._planned: deque[tuple[Trial, int | None]] = deque()  # arguments for `_separate`
        self._probed_at = 0  # accesses of the run that was last searched for pointers
        self._drawn: dict[int, Kind] = {}  # for the latest trial, by argument
        self._made = 0

    def next(self) -> Trial:
        bits = self._chance.getrandbits
        throws = bits(THROWING_CALLS) & bits(THROWING_CALLS) if bits(1) else 0
        return replace(self._inputs(), world=World(bool(bits(1)), bool(bits(1)), throws, bits(16) * bits(1)))

    def _inputs(self) -> Trial:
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

    def add_constants(self, constants: Iterable[int]) -> None:
        """Each is the next special value of every argument, and its relatives come last."""
        for values in map(self.sampler.add_constant, constants):
            for argument in self._arguments:
                argument.specials.extendleft(values[:1])
                argument.specials.extend(values[1:])

    def _fresh(self) -> Trial:
        """The first trials try every argument as a pointer, and then as a small multiple of eight."""
        values = [0] * len(self._arguments)
        opening = {1: Kind.POINTER, 2: Kind.ALIGNED}.get(self._made)
        for number in range(len(values)):
            values[number] = self._draw_argument(number, values[:number], opening)
        seed, keeps_data = self._random.getrandbits(30), self._random.random() < 0.6
        return Trial(tuple(values), seed, self.sampler.pool(), NO_ROWS, keeps_data)

    def _separate(self, trial: Trial, guess: int | None) -> Trial:
        """Give each pointer, and one argument that may be one, its own buffer of random contents.

        Zeros and equal pointers hide faults, so a trial that reaches new code is repeated this way.
        """
        values = list(trial.arguments)
        for number, argument in enumerate(self._arguments):
            if argument.dereferenced or number == guess:
                values[number] = self._map.buffer(number) & mask(argument.role.width)
        if guess is not None:
            return replace(trial, arguments=tuple(values))
        seed, pool = self._random.getrandbits(30), self.sampler.pool(varied=True)
        return Trial(tuple(values), seed, pool, trial.patches, keeps_data=False)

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
            trial = replace(trial, seed=random.getrandbits(30), pool=self.sampler.pool(), patches=NO_ROWS)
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
        # Beside an argument on the stack, a pointer would run into the output's frame.
        accesses = [access for access in parent.accesses if access.address not in range(*self._map.frames)]
        stores = [access for access in accesses if access.stores]
        if len(pointers) < 2 or not stores:
            return None

        def owner(access: Access) -> int:
            return min(pointers, key=lambda number: abs(access.address - values[number]))

        store = stores[int(random.random() ** 2 * len(stores))]
        place = accesses.index(store)
        nearby = accesses[max(0, place - NEARBY) : place + NEARBY]  # the likeliest to be reordered
        others = [access for access in nearby if owner(access) != owner(store)]
        if not others:
            return None
        moved, fixed = sorted((store, random.choice(others)), key=lambda access: access.size)
        number = owner(moved)
        values[number] += fixed.address + random.randrange(0, fixed.size, moved.size) - moved.address
        values[number] &= mask(self._arguments[number].role.width)
        self._drawn[number] = Kind.BESIDE
        return replace(parent.trial, arguments=tuple(values), pool=self.sampler.pool(varied=True))

    def _patch(self, trial: Trial, loads: Sequence[Access]) -> Trial:
        """Change one or two of the values that the run loaded. The last ones decided how it ended."""
        random, rows = self._random, trial.patches.tolist()[-MAX_PATCHES:]
        for _ in range(random.randint(1, 2)):
            address, size, _, constants = loads[-1 - int(random.random() ** 2 * len(loads))]
            kind = random.choice([Kind.TINY, Kind.SPECIAL, Kind.SPECIAL, Kind.BESIDE, Kind.POINTER])
            value = self.sampler.draw(kind, trial.arguments)
            if constants and random.random() < 0.5:
                value = random.choice(constants) + random.choice((0, 0, 0, 1, -1))
            rows.append(patch(self._machine, address, size, value))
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
            value = self.sampler.draw(kind, pointers or others)
        return value & mask(argument.role.width)
