"""The bytes of a routine's code, with the words that its far jumps add.

A label outside the routine counts as distant, so a figure may be too high but is never too low.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

from isa.assembly.placement import LINKER_REACH
from isa.forms import ImmediateOperand, Op
from isa.packets import Packing
from isa.values import Immediate
from ppca.ir.routine import Block, Bundle

DISTANT = LINKER_REACH - 1


class Fixup(NamedTuple):
    """A code label that a packet names, and how far away it may lie."""

    op: Op
    label: str
    reach: int


class Layout(NamedTuple):
    size: int
    offsets: Mapping[str, int]  # of labels


def fixups(packet: Sequence[Op], packing: Packing) -> Iterator[Fixup]:
    for op in packet:
        for kind, arg in zip(op.form.operands, op.args, strict=True):
            if isinstance(kind, ImmediateOperand) and kind.reach and isinstance(arg, Immediate) and arg.symbol:
                yield Fixup(op, arg.symbol, packing.reach(packet, op, kind.reach))


class SizeModel:
    """Remembers each block that it has measured."""

    def __init__(self, packing: Packing) -> None:
        self.packing = packing
        self._measured = cache(self._measure)

    def _measure(self, block: Block) -> tuple[int, list[str], list[tuple[int, Bundle, Fixup]]]:
        starts = [0, *accumulate(map(self.packing.size, block.packets))]
        short = [
            (start, packet, fixup)
            for start, packet in zip(starts, block.packets, strict=False)
            for fixup in fixups(packet, self.packing)
            if fixup.reach <= DISTANT
        ]
        return starts[-1], block.labels, short

    def layout(self, blocks: Sequence[Block]) -> Layout:
        measured = list(map(self._measured, blocks))
        sizes = [size for size, _, _ in measured]
        near = [(index, *each) for index, (_, _, short) in enumerate(measured) for each in short]
        while True:
            starts = [0, *accumulate(sizes)]
            offsets = {name: start for start, each in zip(starts, measured, strict=False) for name in each[1]}
            still_near = []
            for index, within, packet, fixup in near:
                here = starts[index] + within
                if -fixup.reach <= offsets.get(fixup.label, here + DISTANT) - here < fixup.reach:
                    still_near.append((index, within, packet, fixup))
                else:
                    sizes[index] += self.packing.size(packet, frozenset([fixup.op])) - self.packing.size(packet)
            if len(still_near) == len(near):
                return Layout(sum(sizes), offsets)
            near = still_near
