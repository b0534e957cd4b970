"""The values that trials are made of: small numbers, edges, and the neighbours of a program's constants."""

from collections.abc import Iterable, Sequence
from enum import Enum, auto
from random import Random

import numpy as np

from ppca.check.simulation.addresses import AddressMap
from ppca.check.simulation.observing import noise
from sim.microcode import Words
from sim.slots import mask

POOL_WORDS = 61
COMBINED_CONSTANTS = 12  # among so many, sums and differences are tried too
POWERS = [sign << bit for bit in (31, 15, 7, 16, 8, 5) for sign in (1, -1)]
EDGES = (0, 1, -1, *(power - less for power in POWERS for less in (0, 1)))


class Kind(Enum):
    POINTER = auto()  # to a buffer of its own
    BESIDE = auto()  # equal or close to another argument: overlapping buffers, or an end pointer
    TINY = auto()
    COUNT = auto()
    ALIGNED = auto()  # small, yet fit to be a pointer
    SPECIAL = auto()  # an edge, or near a constant of the program
    RANDOM = auto()


class Sampler:
    def __init__(self, word: int, random: Random) -> None:
        self._word, self._random, self._heap = word, random, AddressMap(word).heap
        self._constants: list[int] = []
        self._specials = dict.fromkeys(EDGES)
        self.trips: list[int] = []  # counts that a `.trip` allows

    def add_constant(self, constant: int) -> list[int]:
        """Returns the new values: it, its neighbours, and what it may be the shift or the offset of."""
        if constant in self._constants:
            return []
        related = [constant + 1, constant - 1, -constant]
        if 0 <= constant < self._word:
            related += 1 << constant, mask(constant)
        for other in self._constants if len(self._constants) < COMBINED_CONSTANTS else ():
            related += constant - other, other - constant, constant + other, constant ^ other
        values = [constant, *(value for value in dict.fromkeys(related) if value not in self._specials)]
        self._constants.append(constant)
        self._specials |= dict.fromkeys(values)
        return values

    def specials(self) -> Words:
        return _words(self._specials)

    def draw(self, kind: Kind, others: Sequence[int] = ()) -> int:
        choice, chance = self._random.choice, self._random.random
        match kind:
            case Kind.POINTER:
                return choice(self._heap)
            case Kind.BESIDE if others:
                return choice(others) + choice((0, 1, 2, 4, 4, 8)) * choice((1, 1, -1, 2, -2, 3, 5))
            case Kind.COUNT | Kind.TINY if self.trips and chance() < 0.7:
                # An argument may count bytes, or be one more or less than the trips.
                return choice(self.trips) * choice((1, 1, 1, 1, 2, 4, 8)) + choice((0, 0, 0, 0, -1, 1))
            case Kind.COUNT:
                return self._random.randint(4, choice((12, 20, 40, 140)))
            case Kind.ALIGNED:
                return choice((8, 16, 24))
            case Kind.SPECIAL:
                return choice(self._constants if self._constants and chance() < 0.5 else list(self._specials))
            case Kind.RANDOM:
                return self._random.getrandbits(choice((64, 64, 64, 16, 8)))
        return self._random.randint(0, 5)

    def pool(self, varied: bool = False) -> Words:
        """Words for memory: random bits, or a few values of one size, so that many are equal."""
        random, word_bytes = self._random, self._word // 8
        size, style = random.choice((1, 2, word_bytes, word_bytes)), random.random()
        places = np.arange(POOL_WORDS * 8 // size) * random.randrange(1, 1000) + random.randrange(1000)
        elements = noise(2).take(places, mode="wrap")
        if not varied and style > 0.4:
            usual = [Kind.TINY, Kind.SPECIAL, Kind.SPECIAL, Kind.ALIGNED, Kind.RANDOM]
            kinds = random.choices(usual, k=random.randint(1, 3))
            if size == word_bytes and style > 0.65:  # structures that point to one another
                kinds += [Kind.POINTER] * len(kinds)
            values = _words(map(self.draw, random.choices(kinds, k=random.choice((2, 6, 24)))))
            elements = values[elements % np.uint64(len(values))]
        return elements.astype(f"<u{size}").view("<u8").astype(np.uint64)


def _words(values: Iterable[int]) -> Words:
    return np.array([value & mask(64) for value in values], np.uint64)
