import csv
import json
import os
from pathlib import Path

import numpy as np
import pytest

from isa.assembly.reader import read_file, read_text
from isa.targets import load_machine
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.explore import executors
from ppca.tools.explore.carrying import carry
from ppca.tools.explore.exploring import Point, measure
from ppca.tools.run.running import Program
from tests.support.references import REFERENCES, SAMPLES, Draw

CONVOLUTION = str(SAMPLES / "vliw3/convolution.p")
RISCS = sorted((Path(__file__).parents[1] / "select/machines").glob("*.isa"))
FLEXIBLE = str(SAMPLES / "machines/flexible.isa")


def explore(capsys, *arguments):
    assert main(["explore", *arguments, "--json"]) == 0
    return json.loads(capsys.readouterr().out)["results"]


@pytest.mark.parametrize(
    ("name", "target"),
    [
        ("vliw3/convolution", "dsp2"),
        ("vliw3/convolution", "hexagon"),
        ("dsp2/convolution", "vliw3"),
        ("c80/dot", "dsp2"),
        ("c80/fir", "hexagon"),
        ("c80/threshold", "vliw3"),
        ("c80/median3x3", "hexagon"),
    ],
)
def test_a_carried_kernel_matches_numpy(name, target):
    result = build(carry(read_file(SAMPLES / f"{name}.p"), load_machine(target)), Options("1"))
    example = REFERENCES[name](Draw(1))
    run = Program([result.program]).call(name.partition("/")[2], *example.arguments)
    assert list(run.results.values()) == [int(value) % 2**32 for value in example.results]
    for position, expected in example.written.items():
        assert np.array_equal(example.arguments[position], expected)


@pytest.mark.parametrize("machine", RISCS, ids=lambda path: path.stem)
@pytest.mark.parametrize("sample", sorted(SAMPLES.glob("hexagon/*.p")), ids=lambda path: path.stem)
@pytest.mark.sweep(every=3)
def test_a_plain_risc_gives_the_results_of_every_hexagon_sample(sample, machine):
    row = measure(Point(str(sample), str(machine), Options("1", spill=True, check=False), {}))
    assert "error" not in row and row["cycles"] > 10


def test_what_cannot_be_carried_is_a_row_that_says_why(capsys):
    rows = explore(capsys, CONVOLUTION, "--target", "vliw3", "--target", "c80", "-O1", "-j1")
    assert rows[0]["cycles"] > 0
    assert (rows[1]["cycles"], rows[1]["bytes"]) == (None, None)
    assert "no instructions for `mul` of 32 bits, which `MULi product,a,b` needs" in rows[1]["error"].replace(
        "MUL ", "MULi "
    )


def test_a_sweep_with_its_front_its_csv_and_its_page(tmp_path, capsys):
    source = tmp_path / "=<b>.p"
    source.write_text((SAMPLES / "vliw3/convolution.p").read_text())
    inputs = ["--set", "x=i32[16]", "--set", "h=i32[16]"]
    files = ["--csv", str(tmp_path / "t.csv"), "--html", str(tmp_path / "t.html")]
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path)
        rows = explore(capsys, source.name, "--target", FLEXIBLE, "--sweep", "units=1..3", "-O1", *inputs, *files)
    cycles = [row["cycles"] for row in rows]
    assert cycles[0] > cycles[1] > cycles[2]
    assert rows[2]["pareto"]
    with (tmp_path / "t.csv").open(newline="") as table:
        assert [(row["file"], int(row["cycles"])) for row in csv.DictReader(table)] == [("'=<b>.p", n) for n in cycles]
    page = (tmp_path / "t.html").read_text()
    assert page.count("<circle") == 3
    assert "<b>" not in page


def test_the_always_valid_model_and_the_order_of_passes(capsys):
    flows = ["--passes", "allocate,compact", "--passes", "split,fit,coalesce,compact,colour"]
    rows = explore(capsys, CONVOLUTION, "--target", FLEXIBLE, "--sweep", "model=matrix,always", *flows)
    allocate_first, compact_first, _, unrestricted = (row["cycles"] for row in rows)
    assert allocate_first >= compact_first > unrestricted


def test_a_flow_in_an_impossible_order_is_refused(capsys):
    with pytest.raises(SystemExit):
        main(["explore", CONVOLUTION, "--target", "vliw3", "--passes", "colour,fit"])
    assert "must come after `fit`" in capsys.readouterr().err


def measure_or_die(point):
    if point.target == "dsp2":
        os._exit(1)
    return point.row(cycles=1)


def test_a_worker_that_dies_loses_only_its_own_point(monkeypatch):
    monkeypatch.setattr(executors, "measure", measure_or_die)
    points = [Point(CONVOLUTION, target, Options(), {}) for target in ("vliw3", "dsp2", "c80", "hexagon")]
    rows = dict(executors.measure_all(points, 2, None))
    assert [rows[index]["cycles"] for index in range(4)] == [1, None, 1, 1]


def test_a_cluster_gives_the_same_rows(capsys):
    from distributed import LocalCluster

    arguments = [CONVOLUTION, "--target", "vliw3", "--target", "dsp2", "-O1"]
    local = explore(capsys, *arguments)
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as cluster:
        assert explore(capsys, *arguments, "--scheduler", cluster.scheduler_address) == local


def test_a_loop_is_pipelined_on_a_machine_without_a_copy():
    body = "lw u,0(x)", "lw v,0(y)", "mul u,u,g", "add v,v,u", "sw v,0(y)", "addi x,x,4", "addi y,y,4", "bne x,end,next"
    lines = ".reg r x, y, end, g, u, v", "f: .entry x, y, end, g", ".restrict x, y", "slli end,end,2", "add end,end,x"
    text = "\n".join([*lines, "next:", *body, "ret", ".uexit"])
    result = build(read_text(text, target=str(RISCS[-1])), Options("2"))
    x, y = np.arange(400, dtype=np.int32), np.ones(400, np.int32)
    assert Program([result.program]).call("f", x, y, 400, 3).cycles < 3.5 * 400
    assert np.array_equal(y, 3 * x + 1)
