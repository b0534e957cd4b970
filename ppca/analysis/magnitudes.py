"""What is known of the size of each register's value, and of its low bits, wherever a loop starts.

Ranges come from the operators that made a value, such as a load of a byte. Low bits come from shifts, masks and
`.aligned`. Where ways meet, a range widens to the next whole type, so that a loop soon settles.
"""

from collections.abc import Mapping
from functools import reduce
from math import gcd
from typing import NamedTuple

from isa.select.normalising import WIDTHS
from isa.select.ranges import bounded, signed_range
from isa.semantics import SCALAR, TRUE, Apply, Const, Expr, Read, Write, transform
from isa.values import Unit
from ppca.analysis.loops import Loop
from ppca.ir.graphs import propagate
from ppca.ir.routine import Routine

GREATEST_FACTOR = 1 << 16


class Known(NamedTuple):
    low: int  # as a signed number
    high: int
    modulus: int = 1  # a power of two
    remainder: int = 0

    @staticmethod
    def anything(width: int) -> "Known":
        return Known(-(1 << width - 1), (1 << width - 1) - 1)

    def is_multiple(self, power_of_two: int) -> bool:
        return gcd(self.modulus, self.remainder) >= power_of_two

    def join(self, other: "Known") -> "Known":
        low, high = min(self.low, other.low), max(self.high, other.high)
        types = (ends for w in (*WIDTHS, 64) for ends in ((0, (1 << w) - 1), (-(1 << w - 1), (1 << w - 1) - 1)))
        if (low, high) != self[:2]:
            low, high = next(ends for ends in types if ends[0] <= low and high <= ends[1])
        modulus = gcd(self.modulus, other.modulus, self.remainder - other.remainder)
        return Known(low, high, modulus, self.remainder % modulus)


State = Mapping[Unit, Known]  # a unit that is missing may hold anything


def known_at(routine: Routine, loop: Loop, any_trip: bool = False) -> State:
    """As the loop is entered, or else at the start of any trip."""

    def after(index: int, arriving: State) -> State:
        block, state = routine.blocks[index], dict(arriving)
        for packet in block.packets:
            writes = [e for op in packet for e in op.effects if isinstance(e, Write) and isinstance(e.target, Read)]
            scalars = (e for e in writes if e.target.width <= SCALAR)
            results = [(e.target.register.units, _written(e, state)) for e in scalars if isinstance(e.target, Read)]
            units = [unit for written, _ in results for unit in written]
            state = {unit: known for unit, known in state.items() if unit not in units}
            state |= {each[0]: known for each, known in results if len(each) == 1 and units.count(each[0]) == 1}
        return {unit: known for unit, known in state.items() if not (block.call and unit in block.call.clobbers)}

    seeds: dict[int, State] = {index: {} for index, block in enumerate(routine.blocks) if block.marked}
    for index, block in enumerate(routine.blocks):
        if block.entry:
            promised = zip(block.entry.aligned, block.entry.alignments, strict=True)
            seeds[index] = {
                i.register.units[0]: Known.anything(i.register.width)._replace(modulus=n) for i, n in promised
            }
    states = propagate(routine.successors, seeds, after, _join)
    if any_trip:
        return states.get(loop.header, {})
    outside = [index for index in routine.predecessors[loop.header] if index not in loop.blocks and index in states]
    return reduce(_join, (after(index, states[index]) for index in outside)) if outside else {}


def _join(a: State, b: State) -> State:
    return {unit: a[unit].join(b[unit]) for unit in a.keys() & b.keys()}


def _written(write: Write, state: State) -> Known:
    value = known_of(write.value, state)
    return value if write.guard == TRUE else value.join(known_of(write.target, state))


def known_of(tree: Expr, state: State) -> Known:
    def held(node: Expr) -> Known | None:
        if not isinstance(node, Read) or node.new or len(node.register.units) != 1:
            return None
        known, anything = state.get(node.register.units[0]), Known.anything(node.width)
        return known if not known or known.high <= anything.high else Known(*anything[:2], *known[2:])

    def low_bits(node: Expr) -> tuple[int, int]:
        match node:
            case Const(value):
                return GREATEST_FACTOR, value % GREATEST_FACTOR
            case Apply("add" | "sub" | "mul" | "and" as op, (left, right)):
                (m, a), (n, b) = low_bits(left), low_bits(right)
                if op in ("add", "sub"):
                    return min(m, n), (a + b if op == "add" else a - b) % min(m, n)
                factors = gcd(m, a), gcd(n, b)
                return min(GREATEST_FACTOR, max(factors) if op == "and" else factors[0] * factors[1]), 0
            case Apply("shl", (value, Const(places))):
                return min(GREATEST_FACTOR, gcd(*low_bits(value)) << min(places, node.width)), 0
        return known[2:] if (known := held(node)) else (1, 0)

    ranged = transform(tree, lambda node: bounded(known[:2], node.width) if (known := held(node)) else node)
    return Known(*signed_range(ranged), *low_bits(tree))
