import json

import numpy as np
import pytest

from ppca.cli.main import main

SCALE = """\
        .linear
        .reg la from
        .reg ga to
        .reg d n, v, total
scale:  .entry from, to, n
        total = 0
next:   v =h *from++
        total = total + v
        v = v + v
        *to++ =h v
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit total
"""


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "scale.p").write_text(SCALE)


def arguments(*settings, file="scale.p"):
    return ["run", file, *(word for setting in settings for word in ("--set", setting))]


def result(capsys, *args):
    assert main([*args, "--json"]) == 0
    return json.loads(capsys.readouterr().out)


def test_json_has_the_stated_keys(capsys):
    found = result(capsys, *arguments("from=i16:1,-2,0xffff", "to=u16[3]", "n=3"))
    assert (found["cycles"], found["packets"]) == (20, 20)
    assert found["buffers"] == {"from": [1, -2, -1], "to": [2, 65532, 65534]}
    assert found["registers"]["total"] == 2**32 - 2
    assert {"d0", "a12", "sp", "iprs"} <= found["registers"].keys()


def test_an_output_takes_the_names_of_its_source(capsys):
    assert main(["scale.p", "-o", "scale.s", "-O1"]) == 0
    before, after = (
        result(capsys, *arguments("from=i16:1,2", "to=from", "n=2", file=f)) for f in ("scale.p", "scale.s")
    )
    assert after["buffers"] == before["buffers"] == {"from": [2, 4]}
    assert after["registers"]["total"] == 3


def test_buffers_come_from_files_and_pointers_lead_into_them(capsys):
    np.save("x.npy", np.array([[1, 2], [3, 4]], ">i2"))
    found = result(capsys, *arguments("to=data+2", "from=to+4", "data=@x.npy", "n=0x1"))
    assert found["buffers"] == {"data": [1, 8, 3, 4]}


def test_files_are_linked_and_the_entry_is_found(tmp_path, capsys):
    (tmp_path / "a.s").write_text(".globl twice\ntwice: { r0 = add(r0,r0); jumpr r31 }\n")
    (tmp_path / "b.s").write_text(".globl main\nmain: { r0 = add(r0,#1); jump twice }\n")
    command = ["run", "a.s", "b.s", "--target", "hexagon", "--set", "R0=5"]
    assert result(capsys, *command)["registers"]["r0"] == 12
    assert result(capsys, *command, "--entry", "twice")["registers"]["r0"] == 10


def test_trace_and_profile_speak_of_variables_and_lines(capsys):
    assert main([*arguments("from=i16:5,6", "to=i16[2]", "n=2"), "--trace", "--profile"]) == 0
    lines = [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]
    assert any("scale.p:8" in line and "total=11" in line for line in lines)
    assert any("scale.p:10" in line and "]=12" in line for line in lines)
    assert "2 14.3% 0 scale.p:9 v = v + v" in lines
    assert "buffer to = 10,12" in lines


@pytest.mark.parametrize(
    ("extra", "message"),
    [
        (["--set", "n"], "not NAME=VALUE"),
        (["--set", "form=1"], "did you mean `from`?"),
        (["--set", "n=1", "--set", "n=2"], "set twice"),
        (["--set", "n=4294967296"], "does not fit"),
        (["--set", "to=f32:1"], "unknown type"),
        (["--set", "to=i8:200"], "outside -128 to 127"),
        (["--set", "to=i8:1,,2"], "not a number"),
        (["--set", "to=i32[9999999999]"], "limited to"),
        (["--set", "to=@absent.npy"], "cannot read"),
        (["--set", "to=@scale.p"], "not a NumPy array"),
        (["--set", "to=from", "--set", "from=to"], "in terms of itself"),
        (["--set", "to=nothing+1"], "neither a buffer nor a symbol"),
        (["--entry", "scal"], "did you mean `scale`?"),
        (
            ["--set", "from=i16:1", "--set", "to=i16[2]", "--set", "n=2"],
            "scale.p:7:9: error: out-of-bounds load",
        ),
        (["--set", "from=i16[9]", "--set", "to=from", "--set", "n=9", "--max-cycles", "9"], "after 9 cycles"),
    ],
)
def test_a_fault_is_a_message_and_status_1(capsys, extra, message):
    assert main(["run", "scale.p", *extra]) == 1
    assert message in capsys.readouterr().err
