"""Terms on concrete values: a cheap way to tell two apart, and the judge of every counter-example."""

from collections.abc import Callable, Sequence
from functools import reduce
from hashlib import blake2b
from math import prod

from isa.semantics import OPERATORS
from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import BITWISE
from ppca.check.symbolic.memory import Memory, links, size_of
from ppca.check.symbolic.terms import Term, bottom_up


def scramble(*key: object) -> int:
    return int.from_bytes(blake2b(repr(key).encode(), digest_size=8).digest(), "little")


class Sample:
    """A value for every variable, and for every byte of every memory variable."""

    def __init__(self, memory: Memory, variable: Callable[[Term], int], byte: Callable[[Term, int], int]) -> None:
        self.memory = memory
        self._variable, self._byte = variable, byte
        self.values: dict[Term, int] = {}
        self.bytes_read: dict[tuple[Term, int], int] = {}
        self.meaningful = True  # until it meets an opaque function, or runs off a table

    def __getitem__(self, term: Term) -> int:
        return bottom_up(term, self.values, self._evaluate, self._needs)

    def afresh(self) -> "Sample":
        """The same values, with nothing evaluated yet."""
        return Sample(self.memory, self._variable, self._byte)

    def byte(self, memory: Term, address: int) -> int:
        stores, root = links(memory)
        for link in stores:
            _, at, value, guard = link.args
            index = (address - self[at]) % (1 << at.width)
            if index < size_of(value) and self[guard]:
                return self[value].to_bytes(size_of(value), self.memory.endian)[index]
        return self.bytes_read.setdefault((root, address), self._byte(root, address) & 0xFF)

    def _needs(self, term: Term) -> Sequence[Term]:
        """Only the arm taken is evaluated, so that `values` shows what a result depends on."""
        if term.op != "select":
            return term.args
        condition = self.values.get(term.args[0])
        return term.args[:1] if condition is None else (term.args[2 - condition],)

    def _evaluate(self, term: Term) -> int:
        if not term.width:
            return 0
        return self._compute(term, [self.values[arg] for arg in self._needs(term)]) & ((1 << term.width) - 1)

    def _compute(self, term: Term, values: list[int]) -> int:
        match term.op:
            case "const":
                return int(term.data)
            case "var":
                return self._variable(term)
            case "select":
                return values[0]
            case "sum":
                return int(term.data[0] + sum(map(int.__mul__, values, term.data[1])))
            case "mul":
                return prod(values)
            case "and" | "or" | "xor":
                return reduce(BITWISE[term.op], values)
            case "observed":
                return values[0] ^ values[1]
            case "slice":
                return int(values[0] >> term.data)
            case "in":
                return ranges.contains(term.data, values[0])
            case "cat":
                pieces = zip(reversed(values), reversed(term.args), strict=True)
                return reduce(lambda high, piece: high << piece[1].width | piece[0], pieces, 0)
            case "load":
                size = 1 << term.args[1].width
                content = [self.byte(term.args[0], (values[1] + n) % size) for n in range(size_of(term))]
                return int.from_bytes(content, self.memory.endian)
            case "table" if values[0] + size_of(term) <= len(term.data):
                cells = term.data[values[0] : values[0] + size_of(term)]
                return int.from_bytes([self[cell] for cell in cells], self.memory.endian)
        if term.op in OPERATORS:
            return OPERATORS[term.op](term.args[0].width, *values)
        self.meaningful = False
        return scramble(term.op, values)


def random_sample(memory: Memory, seed: int) -> Sample:
    return Sample(memory, lambda term: scramble(seed, term.serial), lambda root, at: scramble(seed, root.serial, at))


def sparse_sample(memory: Memory, seed: int) -> Sample:
    """Mostly small values. Random words all saturate, and are never equal."""

    def value(*key: object) -> int:
        bits = scramble(seed, *key)
        return bits >> 8 if bits % (2 + seed) == 0 else bits >> 8 & seed % 4

    return Sample(memory, lambda term: value(term.serial), lambda root, at: value(root.serial, at))
