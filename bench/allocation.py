"""Kim and Short's experiment on the C80 image library: how many registers does allocation use?

    python -m bench.allocation [FILE..]

Each routine gives an interference graph for each class of registers. As in the paper, those with fewer
than three variables are left out. Unlike there, the minimum respects companions, pairs and pre-allocated
registers. Against it stand plain smallest-last colouring and the registers in ppca's output at -O0. The
exit status is 1 unless ppca meets a proved minimum on every graph.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from isa.assembly.program import Packet
from isa.assembly.reader import read_file
from isa.machine import units_of
from isa.values import is_virtual
from ppca.colouring import exact
from ppca.colouring.bitsets import as_bitset, degeneracy_order
from ppca.colouring.problem import Problem
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.regalloc.interference import build_graph

LIBRARY = Path(__file__).parents[1] / "samples" / "c80"
BEFORE_COLOURING = ("split", "fit", "coalesce")
FEWEST_VARIABLES = 3
EFFORT = 1_000_000


class Row(NamedTuple):
    routine: str
    kind: str
    variables: int
    relations: int
    plain: int | None  # None where a variable finds no register
    ours: int
    minimum: int | None  # None unless proved


def plain_smallest_last(problem: Problem) -> dict[int, int]:
    """The paper's allocator: each variable in turn, with its companions and partners, takes the first
    registers that pass every test. Where none do it gets no colour, and the paper reports an error."""

    def passes(colours: dict[int, int], vertex: int) -> bool:
        settled = (r for r in problem.relations if r.first in colours and r.second in colours)
        apart = all(colours.get(other) != colours[vertex] for other in problem.conflicts[vertex].search(1))
        return apart and all((colours[r.first], colours[r.second]) in r.allowed for r in settled)

    def extend(colours: dict[int, int], vertex: int) -> dict[int, int] | None:
        for colour in problem.domains[vertex]:
            trial = colours | {vertex: colour}
            ends = ({r.first, r.second} for r in problem.relations)
            waiting = [v for pair in ends if pair & trial.keys() for v in pair - trial.keys()]
            if passes(trial, vertex) and (whole := extend(trial, waiting[0]) if waiting else trial):
                return whole
        return None

    rows = [as_bitset(row) for row in problem.conflicts]
    colours = {vertex: domain[0] for vertex, domain in enumerate(problem.domains) if len(domain) == 1}
    for vertex in reversed(list(degeneracy_order(rows, (1 << len(rows)) - 1))):
        if vertex not in colours:
            colours = extend(colours, vertex) or colours
    return colours


def measure(path: Path) -> Iterator[Row]:
    source = read_file(path)
    (routine,) = build(source, Options(passes=BEFORE_COLOURING, check=False)).routines
    graph = build_graph(routine, source.machine)
    plain = plain_smallest_last(graph.problem)
    output = build(source, Options(level="0")).program
    ops = [op for statement in output.statements if isinstance(statement, Packet) for op in statement.ops]
    named = {unit for op in ops for unit in op.read_units | op.written_units}
    for kind, declared in source.machine.classes.items():
        units = units_of(declared.registers)
        colours = {colour for colour, unit in enumerate(graph.colours) if unit in units}
        vertices = {vertex for vertex, domain in enumerate(graph.problem.domains) if domain[0] in colours}
        variables = sum(is_virtual(graph.units[vertex]) for vertex in vertices)
        if variables >= FEWEST_VARIABLES:
            best = exact.minimise(graph.problem, EFFORT, colours)
            yield Row(
                path.stem,
                kind,
                variables,
                sum(relation.first in vertices for relation in graph.problem.relations),
                len({plain[vertex] for vertex in vertices}) if vertices <= plain.keys() else None,
                len(named & units),
                best.colours if best.optimal else None,
            )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(LIBRARY.glob("*.p")))
    paths = parser.parse_args().files
    rows = [row for path in paths for row in measure(path)]
    for routine, *cells in [Row._fields, *rows]:
        print(f"{routine:12}", *(f"{'-' if cell is None else cell:>9}" for cell in cells))
    proved = [row for row in rows if row.minimum is not None]
    ours, plain = sum(r.ours == r.minimum for r in proved), sum(r.plain == r.minimum for r in proved)
    print(f"\n{len(rows)} graphs from {len(paths)} routines; the minimum is proved for {len(proved)}")
    print(f"plain smallest-last is minimal on {plain}, and fails on {sum(r.plain is None for r in rows)}")
    print(f"ppca is minimal on {ours}")
    return 0 if ours == len(rows) else 1


if __name__ == "__main__":
    sys.exit(main())
