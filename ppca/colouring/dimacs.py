"""Plain graphs in the DIMACS colouring format: `p edge VERTICES EDGES`, then `e A B` lines, from vertex 1."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bitarray import bitarray
from bitarray.util import zeros

from isa.diagnostics import Diagnostic, Error, Span
from ppca.colouring.bitsets import as_bitset, degeneracy_order
from ppca.colouring.problem import Problem

Graph = tuple[bitarray, ...]  # the adjacency matrix

MOST_VERTICES = 30_000  # the matrix and the search's sets grow as the square
_MOST_FAULTS = 20
_HEADER = "`p edge VERTICES EDGES`"


class _Fault(Exception):
    def __init__(self, field: int, message: str) -> None:
        self.field, self.message = field, message


def read_file(path: Path) -> tuple[Graph, list[Diagnostic]]:
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise Error(Diagnostic(f"cannot read {path}: {error.strerror}")) from error
    return read_text(text, str(path))


def read_text(text: str, name: str = "<graph>") -> tuple[Graph, list[Diagnostic]]:
    """The graph, and any warnings. An edge may be listed twice; vertex weights (`n`) are ignored."""
    lines = [
        Span(name, number, text=line)
        for number, line in enumerate(text.split("\n"), 1)
        if line.lstrip()[:1] not in ("", "c")
    ]
    if not lines:
        raise Error(Diagnostic(f"no {_HEADER} line", Span(name, 1)))
    try:
        size, declared = _header(lines[0].text.split())
    except _Fault as fault:
        raise Error(_diagnose(lines[0], fault)) from None
    edges, faults = [], []
    for line in lines[1:]:
        try:
            edges += _edges(line.text.split(), size)
        except _Fault as fault:
            faults.append(_diagnose(line, fault))
            if len(faults) == _MOST_FAULTS:
                break
    if faults:
        raise Error(*faults)
    # Published files count each edge once, twice or as often as it is listed.
    if declared in (len(edges), 2 * len(edges), len({frozenset(edge) for edge in edges})):
        return from_edges(size, edges), []
    message = f"{declared} edges are declared, but {len(edges)} are listed"
    return from_edges(size, edges), [Diagnostic(message, _field(lines[0], 3), severity="warning")]


def write(graph: Sequence[bitarray], comments: Iterable[str] = ()) -> str:
    edges = [f"e {a + 1} {b + 1}" for a, row in enumerate(graph) for b in row.search(bitarray("1")) if a < b]
    remarks = [f"c {line}" for comment in comments for line in comment.splitlines()]
    return "\n".join([*remarks, f"p edge {len(graph)} {len(edges)}", *edges, ""])


def from_edges(size: int, edges: Iterable[tuple[int, int]]) -> Graph:
    graph = tuple(zeros(size) for _ in range(size))
    for a, b in edges:
        graph[a][b] = graph[b][a] = 1
    return graph


def as_problem(graph: Graph) -> Problem:
    """Offer every vertex the same colours, as many as smallest-last could ever need."""
    rows = [as_bitset(row) for row in graph]
    left, widest = (1 << len(rows)) - 1, 0
    for vertex in degeneracy_order(rows, left):
        left ^= 1 << vertex
        widest = max(widest, (rows[vertex] & left).bit_count())
    return Problem((tuple(range(widest + 1)),) * len(rows), graph)


def _header(fields: list[str]) -> tuple[int, int]:
    if fields[0] != "p":
        raise _Fault(0, f"expected {_HEADER} before anything but comments")
    if len(fields) != 4 or fields[1] not in ("edge", "edges", "col"):
        raise _Fault(1 if len(fields) == 4 else 0, f"expected {_HEADER}")
    size = _number(fields, 2)
    if size > MOST_VERTICES:
        raise _Fault(2, f"a graph may have at most {MOST_VERTICES} vertices")
    return size, _number(fields, 3)


def _edges(fields: list[str], size: int) -> list[tuple[int, int]]:
    """The edge that a line states, if it states one."""
    match fields:
        case ["e", _, _]:
            a, b = _vertex(fields, 1, size), _vertex(fields, 2, size)
            if a == b:
                raise _Fault(2, f"vertex {a + 1} is joined to itself, so the graph has no colouring")
            return [(a, b)]
        case ["n", _, _]:
            return []
        case ["p", *_]:
            raise _Fault(0, "a second `p` line")
    raise _Fault(0, "expected an edge, `e VERTEX VERTEX`, or a comment, `c ...`")


def _vertex(fields: list[str], index: int, size: int) -> int:
    number = _number(fields, index)
    if not 1 <= number <= size:
        raise _Fault(index, f"there is no vertex {number}: the graph has {size}, numbered from 1")
    return number - 1


def _number(fields: list[str], index: int) -> int:
    if not re.fullmatch("[0-9]{1,18}", fields[index]):
        raise _Fault(index, f"expected a whole number, found `{fields[index]}`")
    return int(fields[index])


def _diagnose(line: Span, fault: _Fault) -> Diagnostic:
    return Diagnostic(fault.message, _field(line, fault.field))


def _field(line: Span, index: int) -> Span:
    found = list(re.finditer(r"\S+", line.text))[index]
    return line.within(found.start(), len(found[0]))
