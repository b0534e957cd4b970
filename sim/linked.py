"""Read a linked image as the processor meets it: runs of packets, and what lies between them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from isa.assembly.layout import Image
from isa.assembly.program import Align, Data, Hint, Label, Packet, Statement, Unmodelled
from isa.diagnostics import Span
from isa.forms import Op
from isa.packets import Packing
from isa.values import Immediate
from sim.microcode import Stop


@dataclass(eq=False)
class LinkedPacket:
    program: int
    position: int  # in that program's statements
    address: int
    size: int
    ops: tuple[Op, ...]
    slots: int
    at: Span | None
    serial: bool
    labelled: bool = False
    padding: bool = False  # nops that the assembler adds for an alignment
    exit: Hint | None = None  # the `.uexit` or `.cexit` that follows it
    promises: tuple[Hint, ...] = ()  # the `.aligned` before it
    parting: tuple[Hint, ...] = ()  # and those between it and a label

    @property
    def end(self) -> int:
        return self.address + self.size


@dataclass(frozen=True)
class Barrier:
    """A place that ends a run which comes to it."""

    address: int
    why: Stop
    statement: Hint | Unmodelled | None = None


def stretches(image: Image) -> Iterator[tuple[list[LinkedPacket], Barrier]]:
    """Each run of packets that fall into one another, with what ends it."""
    for number, placement in enumerate(image.placements):
        sections: dict[str, list[int]] = {}
        for position, place in enumerate(placement.places):
            sections.setdefault(place.section, []).append(position)
        statements = image.programs[number].statements
        for positions in sections.values():
            if any(isinstance(statements[position], Packet | Unmodelled) for position in positions):
                yield from _split(image, number, positions)


def _split(image: Image, number: int, positions: Sequence[int]) -> Iterator[tuple[list[LinkedPacket], Barrier]]:
    program = image.programs[number]
    packets: list[LinkedPacket] = []
    promises: list[Hint] = []
    labelled, address, size = False, 0, 0
    for position in positions:
        statement = program.statements[position]
        address, size = image.addresses[number][position], image.placements[number].places[position].size
        if isinstance(statement, Label):
            labelled = True
            if promises and packets:  # they speak of the way from above, and not of a jump to the label
                packets[-1].parting, promises = (*packets[-1].parting, *promises), []
        elif isinstance(statement, Packet):
            ops, slots, at = statement.ops, statement.slots, statement.at
            packets.append(LinkedPacket(number, position, address, size, ops, slots, at, program.serial, labelled))
            packets[-1].promises, labelled, promises = tuple(promises), False, []
        elif isinstance(statement, Hint) and statement.kind == "aligned":
            promises.append(statement)
        elif isinstance(statement, Align) and packets and not program.serial:
            packets += _padding(image, packets[-1], address, address + size, statement.at)
        elif isinstance(statement, Hint) and statement.kind in ("uexit", "cexit") and packets:
            packets[-1].exit = statement
        if barrier := _barrier(statement, address, size):
            yield packets, barrier
            packets = []
    yield packets, Barrier(address + size, Stop.NO_CODE)


def _barrier(statement: Statement, address: int, size: int) -> Barrier | None:
    if isinstance(statement, Hint) and statement.kind == "uexit":
        return Barrier(address, Stop.EXIT, statement)
    if isinstance(statement, Unmodelled):
        return Barrier(address, Stop.UNMODELLED, statement)
    return Barrier(address, Stop.NO_CODE) if isinstance(statement, Data) and size else None


def _padding(image: Image, last: LinkedPacket, start: int, end: int, at: Span | None) -> Iterator[LinkedPacket]:
    """The assembler fills an alignment with as few packets of nops as it can, and they take their cycles."""
    packing = image.programs[last.program].machine.packing
    if start == last.end and _takes_nops(image, last):
        start = last.address + _filled_size(packing, last.ops, end - last.address)
    nops = (packing.nop,)
    while start + packing.size(nops) <= end:
        size = _filled_size(packing, nops, end - start)
        yield LinkedPacket(last.program, last.position, start, size, nops, 0, at, serial=False, padding=True)
        start += size


def _takes_nops(image: Image, packet: LinkedPacket) -> bool:
    """LLVM first fills the packet before, unless it names a symbol or follows a label past offset 0."""
    placement = image.placements[packet.program]
    end = placement.places[packet.position].offset + packet.size
    symbolic = any(isinstance(arg, Immediate) and arg.symbols for op in packet.ops for arg in op.args)
    return not symbolic and not any(0 < label.offset <= end for label in placement.labels.values())


def _filled_size(packing: Packing, ops: Sequence[Op], room: int) -> int:
    """The size of a packet once it has all the nops that fit."""
    while packing.size(ops) < packing.size(more := [*ops, packing.nop]) <= room and not packing.fault(more):
        ops = more
    return packing.size(ops)
