import io
import json
import os
import re
import subprocess
import sys

import pytest

from ppca.cli.main import main
from ppca.driver.tables import PASSES, Pass
from tests.support.references import SAMPLES

DOT = str(SAMPLES / "c80/dot.p")
HEAD = "        .linear\n        .reg d a, b\nf:      .entry d1\n"
MANY = [f"v{number}" for number in range(9)]
SHORTAGE = "".join(
    [f"        .reg d {', '.join(MANY)}\n"]
    + [f"        {name} = *a0++\n" for name in MANY]
    + [f"        *a0++ = {name}\n" for name in MANY]
)


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def build(tmp_path, text, *flags):
    (tmp_path / "k.p").write_text(text)
    return main(["k.p", "-o", "k.s", *flags])


@pytest.mark.parametrize(
    ("body", "place", "says"),
    [
        ("        a = d1 + oops\n", "4:18", "undeclared variable `oops`"),
        ("        a = d1 / d1\n", "4:16", "the nearest form is"),
        ("        a = d1 << 40\n", "4:19", "out of range"),
        ("        a = d1 + b\n", "4:18", "`b` is read here, but never written"),
        ("        a = d1 + 1 || b = d1 - 1\n", "4:\\d+", "alu"),
        (SHORTAGE, "13:9", "out of registers"),
    ],
)
def test_a_fault_has_its_place_and_leaves_no_file(tmp_path, capsys, body, place, says):
    assert build(tmp_path, HEAD + body + "        br = iprs\n        .uexit\n") == 1
    errors = capsys.readouterr().err
    assert re.search(rf"^k\.p:{place}: error: ", errors, re.MULTILINE)
    assert says in errors
    assert "^" in errors
    assert list(tmp_path.iterdir()) == [tmp_path / "k.p"]


def test_all_of_a_files_faults_come_in_one_run(tmp_path, capsys):
    body = "        a = d1 + oops\n        a = d1 << 40\n        d2 = b + a\n        frob a\n        br = iprs\n"
    assert build(tmp_path, HEAD + body) == 1
    assert re.findall(r"^k\.p:(\d+):\d+: error", capsys.readouterr().err, re.MULTILINE) == [
        "4",
        "5",
        "6",
        "7",
    ]


def test_an_earlier_output_survives_a_failure(tmp_path):
    (tmp_path / "k.s").write_text("earlier")
    assert build(tmp_path, HEAD + "        nonsense here\n") == 1
    assert (tmp_path / "k.s").read_text() == "earlier"


def test_the_output_may_not_be_the_input(tmp_path):
    (tmp_path / "k.p").write_text(HEAD + "        br = iprs\n")
    assert main(["k.p", "-o", "./k.p"]) == 1
    assert (tmp_path / "k.p").read_text().startswith(HEAD)


def add_pass(monkeypatch, name, function):
    monkeypatch.setattr(f"ppca.passes.{function.__name__}", function, raising=False)
    monkeypatch.setitem(PASSES, name, Pass(name, "", f"passes:{function.__name__}"))


def test_a_wrong_pass_is_caught_with_status_3(tmp_path, monkeypatch, capsys):
    def drop_last(routine, context):
        return routine.with_blocks(b.with_packets(b.packets[:-1]) if b.label == "next" else b for b in routine.blocks)

    add_pass(monkeypatch, "break", drop_last)
    assert main([DOT, "-o", "k.s", "--passes", "allocate,compact,break"]) == 3
    assert "the check rejected" in capsys.readouterr().err
    assert not (tmp_path / "k.s").exists()


@pytest.mark.parametrize("flags", [["-O7"], ["--passes", "colour"], ["--passes", "nothing"], ["a.s", "-o", "b.s"]])
def test_wrong_usage_is_status_2(flags):
    with pytest.raises(SystemExit) as caught:
        main([DOT, *flags])
    assert caught.value.code == 2


def test_the_report_and_the_listing(tmp_path):
    assert main([DOT, "k.s", "-p", "--report", "r.json"]) == 0
    report, listing = json.loads((tmp_path / "r.json").read_text()), (tmp_path / "k.s").read_text()
    (routine,) = report["routines"]
    assert report["checks"] == {"proof": "passed", "simulation": "passed"}
    assert (report["target"], routine["name"]) == ("c80", "dot")
    assert report["text_bytes"] == routine["bytes"] == 8 * routine["packets"]
    assert routine["registers"]["d"] == {"used": 4, "minimum": 4}
    assert re.search(r"^x +\.set a0$", listing, re.MULTILINE)
    assert "4 packets, meets the lower bound of 4" in listing
    assert "The dot product" in listing


def test_comments_survive_their_operations(tmp_path):
    text = HEAD + " a = d1 ; deleted\n ; above\n d5 = a + 1 ; beside\n br = iprs\n; last\n"
    assert build(tmp_path, text) == 0
    assert all(f"; {word}" in (tmp_path / "k.s").read_text() for word in ("deleted", "above", "beside", "last"))


def test_compacting_first_and_allocating_later(tmp_path):
    assert main([DOT, "packed.p", "-p2", "-n"]) == 0
    assert "product" in (tmp_path / "packed.p").read_text()
    assert main(["packed.p", "k.s", "-O0"]) == 0
    assert main(["compare", DOT, "k.s"]) == 0


@pytest.mark.parametrize("sample", ["c80/median3x3.p", "hexagon/biquad.p"])
@pytest.mark.sweep(longest="median")
def test_every_run_gives_the_same_bytes(sample):
    command = [sys.executable, "-m", "ppca", SAMPLES / sample, "--no-check"]
    root = {"PYTHONPATH": str(SAMPLES.parent)}
    runs = (subprocess.check_output(command, env=os.environ | root | {"PYTHONHASHSEED": seed}) for seed in "123")
    assert len(set(runs)) == 1


def test_the_matrix_of_the_first_armor_processor_is_the_papers_table_1(capsys):
    assert main(["targets", "vliw3"]) == 0
    rows = [line.split() for line in capsys.readouterr().out.splitlines()]
    columns = next(row for row in rows if row[:2] == ["add", "sub"])
    table = {row[0]: dict(zip(columns, row[1:], strict=False)) for row in rows if "false" in row}
    listed = ["add", "sub", "move", "load", "store"]
    false = {(a, b) for a in listed for b in listed if table[a][b] == "false"}
    assert false == {("load", "store"), ("store", "load"), ("store", "store")}


def test_standard_input_and_a_depfile(tmp_path, monkeypatch):
    (tmp_path / "my body.inc").write_text("        d5 = d1 + 1\n        br = iprs\n")
    source = HEAD + '        .include "my body.inc"\n'
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(source.encode())))
    assert main(["-", "-o", "k.s", "--depfile", "k.d"]) == 0
    assert "d5 = d1 + 1" in (tmp_path / "k.s").read_text()
    assert (tmp_path / "k.d").read_text() == "k.s: my\\ body.inc\nmy\\ body.inc:\n"
