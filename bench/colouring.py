"""The exact colourer on public register allocation graphs, against networkx's DSATUR.

    python -m bench.colouring DATA

DATA holds colouring/ (DIMACS files and chromatic.json) and interference/ (*.jsonl.gz). Times are CPU times
and leave out reading. The exit status is 1 if a goal is missed.
"""

import argparse
import gzip
import json
import sys
import time
from pathlib import Path

import networkx

from ppca.cli.colour import DEFAULT_EFFORT
from ppca.colouring import dimacs, exact, smallest_last
from ppca.colouring.bitsets import as_bitset, degeneracy_order
from ppca.colouring.cliques import complement_classes
from ppca.colouring.partial import start


def timed(function, *arguments):
    began = time.process_time()
    return function(*arguments), time.process_time() - began


def minimise(graph):
    return exact.minimise(dimacs.as_problem(graph), DEFAULT_EFFORT)


def edges_of(graph):
    return [(a, b) for a, row in enumerate(graph) for b in row.search(1) if a < b]


def is_proved(graph, solution):
    colouring = solution.colouring
    valid = all(colouring[a] != colouring[b] for a, b in edges_of(graph))
    return valid and solution.optimal and len(set(colouring)) == solution.colours


def complement_bounds(graph):
    """The largest colour class of the complement, coloured by largest-last and by smallest-last."""
    rows, everyone = [as_bitset(row) for row in graph], (1 << len(graph)) - 1
    complement = [everyone ^ row ^ 1 << vertex for vertex, row in enumerate(rows)]
    orders = list(degeneracy_order(rows, everyone)), list(degeneracy_order(complement, everyone))
    return [max(clique.bit_count() for clique in complement_classes(rows, order)) for order in orders]


def register_graphs(folder):
    chromatic = json.loads((folder / "chromatic.json").read_text())
    print(f"{'graph':12} chromatic  ours  DSATUR  largest-last  smallest-last  ours ms  DSATUR ms")
    proved, ours, theirs, bounds = 0, 0, 0, []
    for name, known in chromatic.items():
        graph, _ = dimacs.read_file(folder / f"{name}.col")
        peer = networkx.empty_graph(len(graph))
        peer.add_edges_from(edges_of(graph))
        solution, our_time = timed(minimise, graph)
        dsatur, their_time = timed(networkx.greedy_color, peer, "DSATUR")
        largest, smallest = complement_bounds(graph)
        print(
            f"{name:12} {known:9} {solution.colours:5} {len(set(dsatur.values())):7} {largest:13}"
            f" {smallest:14} {our_time * 1000:8.1f} {their_time * 1000:10.0f}"
        )
        proved += is_proved(graph, solution) and solution.colours == known
        ours, theirs = ours + our_time, theirs + their_time
        bounds.append((largest == known, smallest == known, largest - smallest))
    largest_tight, smallest_tight, margins = zip(*bounds, strict=True)
    figures = sum(largest_tight), sum(smallest_tight), max(margins)
    yield proved == len(chromatic), f"{proved} of {len(chromatic)} chromatic numbers found and proved"
    yield (
        theirs >= 20 * ours,
        f"{ours:.3f} s against DSATUR's {theirs:.1f} s: {theirs / ours:.0f} times faster",
    )
    yield (
        figures == (12, 0, 19),  # the paper's
        "largest-last bound tight on {}, smallest-last on {}, margin up to {}".format(*figures),
    )


def interference_graphs(folder):
    graphs = []
    for path in sorted(folder.glob("*.jsonl.gz")):
        with gzip.open(path, "rt") as lines:
            graphs += [dimacs.from_edges(record["n"], record["edges"]) for record in map(json.loads, lines)]
    solutions, seconds = timed(lambda: [minimise(graph) for graph in graphs])
    proved = sum(map(is_proved, graphs, solutions))
    heuristic = sum(
        len(set(smallest_last.complete(*start(dimacs.as_problem(graph))))) == solution.colours
        for graph, solution in zip(graphs, solutions, strict=True)
    )
    yield (
        proved == len(graphs) > 0,
        f"{proved} of {len(graphs)} LLVM graphs optimal in {seconds:.2f} s (smallest-last: {heuristic})",
    )


def hard_graphs():
    queens = networkx.Graph(
        (a, b)
        for a in range(36)
        for b in range(a)
        if a // 6 == b // 6 or a % 6 == b % 6 or a // 6 - b // 6 == abs(a % 6 - b % 6)
    )
    for name, peer, known in ("6x6 queens", queens, 7), ("Mycielski 47", networkx.mycielski_graph(6), 6):
        graph = dimacs.from_edges(len(peer), peer.edges)
        solution, seconds = timed(minimise, graph)
        met = is_proved(graph, solution) and solution.colours == known and seconds < 60
        yield met, f"{name}: {solution.colours} colours, lower bound {solution.lower_bound}, {seconds:.2f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    goals = [
        *register_graphs(data / "colouring"),
        *interference_graphs(data / "interference"),
        *hard_graphs(),
    ]
    for met, text in goals:
        print(f"{'met' if met else 'MISSED':6} {text}")
    return 0 if all(met for met, _ in goals) else 1


if __name__ == "__main__":
    sys.exit(main())
