import argparse
import json

import pytest

from isa.diagnostics import Error
from ppca.cli import colour
from ppca.colouring import dimacs
from tests.colouring.problems import mycielski, queens


def command(*arguments):
    parser = argparse.ArgumentParser()
    colour.add_arguments(parser)
    return colour.run(parser.parse_args(map(str, arguments)))


def saved(folder, size, edges):
    path = folder / "graph.col"
    path.write_text(f"p edge {size} {len(edges)}\n" + "".join(f"e {a + 1} {b + 1}\n" for a, b in edges))
    return path


def test_a_written_graph_reads_back():
    graph = dimacs.from_edges(*queens(4))
    assert dimacs.read_text(dimacs.write(graph, ["two\nlines"])) == (graph, [])


def test_the_dialects_of_published_files():
    text = "c about\r\n\r\np col 3 4\r\nn 1 5\r\ne 1 2\r\ne 2 1\r\nc\r\n  e\t2 3\r\ne 3 2"
    assert dimacs.read_text(text) == (dimacs.from_edges(3, [(0, 1), (1, 2)]), [])


def test_a_truncated_file_is_warned_of():
    _, [warning] = dimacs.read_text("p edge 3 3\ne 1 2\n", "g.col")
    assert str(warning) == "g.col:1:10: warning: 3 edges are declared, but 1 are listed"


@pytest.mark.parametrize(
    ("text", "place", "words"),
    [
        ("", "1:1", "no `p edge"),
        ("c x\ne 1 2", "2:1", "before anything"),
        ("p cnf 2 1", "1:3", "expected `p edge"),
        ("p edge 2", "1:1", "expected `p edge"),
        ("p edge -2 1", "1:8", "whole number"),
        ("p edge 99999999999 0", "1:8", "at most"),
        ("p edge 2 1\ne 1 3", "2:5", "no vertex 3"),
        ("p edge 2 1\ne 0 1", "2:3", "numbered from 1"),
        ("p edge 2 1\ne 2 2", "2:5", "joined to itself"),
        ("p edge 2 1\ne 1", "2:1", "expected an edge"),
        ("p edge 2 1\np edge 2 1", "2:1", "second"),
    ],
)
def test_a_fault_is_reported_at_its_place(text, place, words):
    with pytest.raises(Error, match=f"^g.col:{place}: error: .*{words}"):
        dimacs.read_text(text, "g.col")


def test_all_faults_come_at_once():
    with pytest.raises(Error) as caught:
        dimacs.read_text("p edge 2 3\ne 1 x\ne 1 2\ne 9 1")
    assert [diagnostic.at.line for diagnostic in caught.value.diagnostics] == [2, 4]


def test_a_missing_file(tmp_path):
    with pytest.raises(Error, match="cannot read"):
        command(tmp_path / "absent.col")


@pytest.mark.parametrize(
    ("graph", "effort", "colours", "optimal"),
    [(queens(6), 10**6, 7, True), (mycielski(7), 50, 7, False), ((3, []), 0, 1, True), ((0, []), 0, 0, True)],
)
def test_the_json_result(tmp_path, capsys, graph, effort, colours, optimal):
    assert command(saved(tmp_path, *graph), "--json", "--effort", effort) == 0
    result, (size, edges) = json.loads(capsys.readouterr().out), graph
    colouring = result["colouring"]
    assert (result["colours"], result["optimal"]) == (colours, optimal)
    assert (result["lower_bound"] == colours) == optimal
    assert len(colouring) == size and set(colouring) == set(range(colours))
    assert all(colouring[a] != colouring[b] for a, b in edges)


def test_the_text_result(tmp_path, capsys):
    command(saved(tmp_path, 3, [(0, 1), (1, 2)]))
    assert capsys.readouterr().out == "2 colours, optimal\n0: 1 3\n1: 2\n"
