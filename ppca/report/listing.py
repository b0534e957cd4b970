"""The comments with which an output explains itself: the allocation, and each block against its bound."""

from collections import defaultdict
from collections.abc import Iterator

from isa.assembly.program import Comment, Statement, Verbatim
from isa.machine import Machine
from isa.values import Register
from ppca.emission import unused_name
from ppca.flow.routine import Routine
from ppca.report.blocks import BlockFigures
from ppca.report.words import counted


def allocation_lines(routine: Routine, machine: Machine, taken: set[str]) -> Iterator[Statement]:
    """A symbol for each live range's register, where the assembler has such symbols."""
    if machine.dialect == "ti":
        for name, register in routine.allocation:
            yield Verbatim(f"{unused_name(name.replace('.', '_'), taken)} .set {register}")


def variable_table(routine: Routine) -> Iterator[Statement]:
    registers: dict[str, list[Register]] = defaultdict(list)
    for name, register in routine.allocation:
        registers[name].append(register)
    if registers:
        rows = [("variable", "class", "registers")]
        rows += [(name, each[0].kind, ", ".join(map(str, each))) for name, each in registers.items()]
        width = max(len(name) for name, _, _ in rows)
        yield from (Comment(f"{name:<{width}}  {kind:<5}  {listed}") for name, kind, listed in rows)


def block_remark(figures: BlockFigures) -> list[Statement]:
    if not figures.packets:
        return []
    stalls = f" and {counted(figures.stalls, 'stall')}" if figures.stalls else ""
    verdict = "meets the" if figures.cycles <= figures.bound else "against a"
    cost = counted(figures.packets, "packet") + stalls
    return [Comment(f"{cost}, {verdict} lower bound of {figures.bound} ({figures.reason})")]
