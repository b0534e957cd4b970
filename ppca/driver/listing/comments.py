"""The comments with which an output explains itself: the allocation, each block against its bound, the verdicts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from isa.assembly.printer import print_program
from isa.assembly.program import Comment, Program, Statement, Verbatim
from isa.diagnostics import counted
from isa.machine import Machine
from isa.values import Register
from ppca.check.verify import Checks
from ppca.driver.listing.blocks import BlockFigures
from ppca.ir.emission import unused_name
from ppca.ir.routine import Routine

_VERDICT = re.compile(r"\s*((proof|simulation): (passed|partial|not checked)\b|checked: from the serial routine)")


def scope(source: Program) -> str:
    """What the check covers of a compiled source."""
    start = f"the serial routine that ppca made of {Path(source.file).name!r}, which `--serial` writes"
    return f"from {start}, to this output; not the steps before it"


def verdict_lines(checks: Checks, source: Program) -> str:
    """They end the listing, since the check has read the rest by then."""
    lines = [f"checked: {scope(source)}"] * source.compiled + [
        f"proof: {checks.proof}",
        f"simulation: {checks.simulation}",
    ]
    return print_program(Program(source.machine, (Comment(None), *map(Comment, lines)), serial=False))


def without_verdicts(statements: Sequence[Statement]) -> tuple[Statement, ...]:
    """Those of an earlier build say nothing of this one."""
    kept = [s for s in statements if not (isinstance(s, Comment) and _VERDICT.match(s.text or ""))]
    return tuple(kept[:-1] if len(kept) < len(statements) and kept[-1:] == [Comment(None)] else kept)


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


def block_remark(figures: BlockFigures) -> list[Comment]:
    if not figures.packets:
        return []
    stalls = f" and {counted(figures.stalls, 'stall')}" if figures.stalls else ""
    verdict = "meets the" if figures.cycles <= figures.bound else "against a"
    cost = counted(figures.packets, "packet") + stalls
    return [Comment(f"{cost}, {verdict} lower bound of {figures.bound} ({figures.reason})")]
