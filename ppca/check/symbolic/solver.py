"""Ask z3 whether conditions can all hold. Importing this module imports z3, so only do it when needed.

A memory variable is an uninterpreted function from addresses to bytes. Effort is counted in z3's own
steps rather than seconds, so that answers are the same on every run.
"""

from collections.abc import Collection, Sequence
from functools import reduce
from operator import add, mul
from typing import Any, Literal

import z3

from ppca.check.symbolic import ranges
from ppca.check.symbolic.algebra import BITWISE, as_quotient
from ppca.check.symbolic.memory import Memory, links, size_of
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.terms import Term, bottom_up

Vector = Any  # z3 has no annotations
STEPS_PER_NODE = 20  # what z3's work counts for in the proof's budget
RESOURCES_PER_STEP = 15
LARGEST_TABLE = 1024  # bytes; a larger one is taken to hold anything
MOST_FACTORS = 256  # z3 writes a power out in full, and its limit on effort does not stop that


class Query:
    """One question. The terms in `opaque` are taken to be any value at all."""

    def __init__(self, memory: Memory, context: Any, opaque: Collection[Term] = ()) -> None:
        self.memory, self.context, self.opaque = memory, context, opaque
        self.vectors: dict[Term, Vector] = {}
        self.stores: dict[Term, list[tuple[Any, Vector, Vector]]] = {}
        self.definitions: list[Any] = []  # of the quotients
        self.degrees: dict[Term, int] = {}  # as polynomials
        self.tables: dict[tuple[Term, ...], int] = {}
        self.address = z3.BitVecSort(memory.provenance.stack.width, context)

    def solve(self, conditions: Sequence[Term], effort: int) -> Sample | Literal["impossible", "unknown"]:
        solver = z3.SolverFor("QF_UFBV", ctx=self.context)
        solver.set("rlimit", effort)
        solver.add([self._vector(condition) == 1 for condition in conditions])
        solver.add(self.definitions)
        before = _resources(solver)
        answer = solver.check()
        self.memory.pool.steps += (_resources(solver) - before) // RESOURCES_PER_STEP
        if answer != z3.sat:
            return "impossible" if answer == z3.unsat else "unknown"
        model = solver.model()

        def value(vector: Vector) -> int:
            return int(model.eval(vector, model_completion=True).as_long())

        return Sample(
            self.memory,
            lambda term: value(self._vector(term)),
            lambda root, at: value(self._vector(root)(z3.BitVecVal(at, self.address))),
        )

    def _vector(self, term: Term) -> Vector:
        return bottom_up(term, self.vectors, self._translate, lambda t: () if t in self.opaque else t.args)

    def _number(self, value: int, width: int) -> Vector:
        self.memory.pool.steps += STEPS_PER_NODE
        return z3.BitVecVal(value, width, self.context)

    def _bit(self, truth: Any) -> Vector:
        return z3.If(truth, self._number(1, 1), self._number(0, 1))

    def _function(self, name: str, args: Sequence[Any], width: int) -> Any:
        return z3.Function(name, *args, z3.BitVecSort(width, self.context))

    def _translate(self, term: Term) -> Vector:
        self.memory.pool.steps += STEPS_PER_NODE
        width, degrees = term.width, [self.degrees.get(arg, 1) for arg in term.args]
        degree = sum(degrees) if term.op == "mul" else max(degrees, default=1)
        self.degrees[term] = degree if degree <= MOST_FACTORS else 1
        if not width:
            return self._function(f"m{term.serial}", [self.address], 8) if term.op == "var" else None
        if term.op == "const":
            return self._number(term.data, width)
        if term.op == "var" or term in self.opaque:
            return z3.BitVec(f"v{term.serial}", width, self.context)
        args = [self.vectors[arg] for arg in term.args]
        a, b = args[0], args[-1]
        match term.op:
            case "sum":
                return reduce(add, map(mul, args, term.data[1])) + term.data[0]
            case "mul" if degree <= MOST_FACTORS:
                return reduce(mul, args)
            case "and" | "or" | "xor":
                return reduce(BITWISE[term.op], args)
            case "observed":
                return a ^ args[1]
            case "not":
                return ~a
            case "select":
                return z3.If(a == 1, args[1], b)
            case "slice" if division := as_quotient(term):
                return z3.Extract(width - 1, 0, self._quotient(self._vector(division[0]), division[1]))
            case "slice":
                return z3.Extract(term.data + width - 1, term.data, a)
            case "cat":
                return z3.Concat(args[::-1])
            case "sext":
                return z3.SignExt(width - a.size(), a)
            case "in":
                spans = ranges.spans(term.data, a.size())
                return self._bit(z3.Or([z3.And(z3.UGE(a, s.start), z3.ULE(a, s.stop - 1)) for s in spans]))
            case "ult" | "slt":
                return self._bit(z3.ULT(a, b) if term.op == "ult" else a < b)
            case "shl" | "lsr" | "asr" | "rotl":
                return _shift(term.op, a, b)
            case "clz" | "popcount" | "reverse":
                return self._count(term.op, [z3.Extract(n, n, a) for n in range(a.size())], width)
            case "load":
                return self._join([self._stored(term.args[0], b + n) for n in range(size_of(term))])
            case "table":
                return self._join([self._entry(term.data, a + n) for n in range(size_of(term))])
        return self._function(term.op, [arg.sort() for arg in args], width)(*args)

    def _quotient(self, dividend: Vector, divisor: int) -> Vector:
        """Pinned down by a small product, which z3 finds far easier than a reciprocal or a division."""
        quotient, spare = z3.FreshConst(dividend.sort()), divisor.bit_length()
        whole, part = z3.ZeroExt(spare, dividend), z3.ZeroExt(spare, quotient) * divisor
        self.definitions += [z3.ULE(part, whole), z3.ULT(whole - part, divisor)]
        return quotient

    def _count(self, op: str, bits: list[Vector], width: int) -> Vector:
        if op == "reverse":
            return reduce(z3.Concat, bits)
        if op == "popcount":
            return reduce(add, (z3.ZeroExt(width - 1, bit) for bit in bits))
        result = self._number(len(bits), width)
        for index, bit in enumerate(bits):
            result = z3.If(bit == 1, self._number(len(bits) - 1 - index, width), result)
        return result

    def _join(self, content: list[Vector]) -> Vector:
        return reduce(z3.Concat, content if self.memory.endian == "big" else content[::-1])

    def _stored(self, memory: Term, address: Vector) -> Vector:
        stores, root = links(memory)
        result = self.vectors[root](address)
        for link in reversed(stores):
            for guard, at, byte in self._bytes(link):
                self.memory.pool.steps += 3 * STEPS_PER_NODE
                result = z3.If(address == at if guard is None else z3.And(guard, address == at), byte, result)
        return result

    def _bytes(self, link: Term) -> list[tuple[Any, Vector, Vector]]:
        """Of a store: the guard, if it has one, the address and the value of each."""
        if link not in self.stores:
            at, value, guard = (self.vectors[arg] for arg in link.args[1:])
            condition = None if link.args[3] is self.memory.pool.true else guard == 1
            lows = range(0, value.size(), 8)[:: 1 if self.memory.endian == "little" else -1]
            self.stores[link] = [(condition, at + n, z3.Extract(low + 7, low, value)) for n, low in enumerate(lows)]
        return self.stores[link]

    def _entry(self, content: tuple[Term, ...], offset: Vector) -> Vector:
        name = f"t{self.tables.setdefault(content, len(self.tables))}"
        result = self._function(name, [self.address], 8)(offset)
        for index, cell in enumerate(content if len(content) <= LARGEST_TABLE else ()):
            result = z3.If(offset == index, self._vector(cell), result)
        return result


def _resources(solver: Any) -> int:
    statistics = solver.statistics()
    return int(statistics.get_key_value("rlimit count")) if "rlimit count" in statistics.keys() else 0  # noqa: SIM118


def _shift(op: str, value: Vector, amount: Vector) -> Vector:
    width = value.size()
    wide = max(width, amount.size(), 8)
    amount = z3.ZeroExt(wide - amount.size(), amount)
    if op == "rotl":
        return z3.RotateLeft(value, z3.Extract(width - 1, 0, z3.URem(amount, width)))
    value = (z3.SignExt if op == "asr" else z3.ZeroExt)(wide - width, value)
    shifted = value << amount if op == "shl" else value >> amount if op == "asr" else z3.LShR(value, amount)
    return z3.Extract(width - 1, 0, shifted)
