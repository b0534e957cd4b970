"""The listing's opcode-usage table: how many of a routine's packets use each class of instruction."""

from collections import Counter
from collections.abc import Iterator

from isa.assembly.program import Comment, Statement
from isa.machine import Machine
from ppca.ir.routine import Routine


def opcode_table(routine: Routine, machine: Machine) -> Iterator[Statement]:
    packets = [
        [
            "nop" if op.form is machine.packing.nop.form else op.form.family
            for op in packet
            if not op.form.settings.closer
        ]
        for block in routine.blocks
        for packet in block.packets
    ]
    operations = Counter(family for packet in packets for family in packet)
    using = Counter(family for packet in packets for family in dict.fromkeys(packet))
    rows = [(family, str(count), f"{using[family]} of {len(packets)}") for family, count in operations.most_common()]
    width = max(len("opcode"), *map(len, operations), 0)
    for family, count, share in [("opcode", "operations", "packets"), *rows] if rows else ():
        yield Comment(f"{family:<{width}}  {count:>10}  {share}")
