"""Outputs that are streams, that collide, or that cannot be written; and inputs that cannot be read."""

import json
import os
import shlex
import subprocess
import sys
import threading
from pathlib import Path
from xml.etree import ElementTree

import pytest

from ppca.cli.main import main

SOURCE = "        .linear\nf:      .entry d1\n        d5 = d1 + 1\n        br = iprs\n        .uexit d5\n"
CASES = "[[case]]\nset = { d1 = 1 }\nexpect = { d5 = 2 }\n"
LONG = "n" * 300
needs_a_full_disk = pytest.mark.skipif(not Path("/dev/full").exists(), reason="there is no /dev/full")


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.p").write_text(SOURCE)
    Path("k.toml").write_text(CASES)
    Path("g.col").write_text("p edge 2 1\ne 1 2\n")
    for name in ("loop", "loop.isa", "loop.toml", "loop.npy"):
        Path(name).symlink_to(name)


def shell(arguments):
    command = f"{shlex.quote(sys.executable)} -m ppca {arguments}"
    return subprocess.run(["bash", "-c", command], capture_output=True, text=True)


@pytest.mark.parametrize("redirection", ["/dev/stdout >> log", "link 7>> log"])
def test_a_log_is_appended_to(redirection):
    Path("link").symlink_to("/dev/fd/7")
    Path("log").write_text("earlier\n")
    assert shell(f"k.p -O0 --no-check -o {redirection}").returncode == 0
    assert Path("log").read_text().startswith("earlier\n") and "d5 = d1 + 1" in Path("log").read_text()


def test_a_named_pipe_stays_one():
    os.mkfifo("pipe")
    received = []
    reader = threading.Thread(target=lambda: received.append(Path("pipe").read_text()), daemon=True)
    reader.start()
    assert main(["k.p", "-o", "pipe"]) == 0
    reader.join()
    assert Path("pipe").is_fifo() and "d5 = d1 + 1" in received[0]


@pytest.mark.parametrize(
    "arguments",
    [
        "k.p -o out --report out",
        "k.p -o out --depfile sub/../out",
        "k.p -o out --report to_out",
        "k.p -o old --report twin",
        "k.p -o k.s --report out --report here/out",
        "k.p --report /dev/stdout",
        "k.p -o sub/f.d.col --dump-graphs sub",
        "explore k.p --target c80 --csv out --html ./out",
        "test k.toml --update-baseline --junit k.baseline.json",
    ],
)
def test_one_path_for_two_outputs_is_refused(arguments, capsys):
    Path("k.p").write_text(SOURCE.replace("d5", "v").replace("f:", "        .reg d v\nf:"))
    Path("sub").mkdir()
    Path("here").symlink_to(".")
    Path("to_out").symlink_to("out")
    Path("old").write_text("old")
    Path("twin").hardlink_to("old")
    before = set(Path().rglob("*"))
    assert main(arguments.split()) == 1
    assert "two outputs go to" in capsys.readouterr().err
    assert set(Path().rglob("*")) == before and Path("old").read_text() == "old"


@pytest.mark.parametrize("arguments", ["test k.toml --junit k.p", "explore k.p --target c80 --csv k.p"])
def test_no_command_writes_over_its_input(arguments):
    assert main(arguments.split()) == 1
    assert Path("k.p").read_text() == SOURCE


def test_several_reports_and_the_longest_name():
    assert main(["k.p", "-o", "o" * 255, "--report", "r.json", "--report", "r.html"]) == 0
    assert json.loads(Path("r.json").read_text())["target"] == "c80" and "<html" in Path("r.html").read_text()
    assert Path("o" * 255).exists()


PLACES = [
    "{}",
    "k.p -o {}",
    "k.p -o k.s --report {}",
    "k.p -o k.s --depfile {}",
    "k.p --dump-graphs {}",
    "k.p --target {}.isa",
    "k.p --rules {}",
    "run {}",
    "run k.p --set d1=@{}.npy",
    "compare k.p {}",
    "test k.toml --junit {}",
    "explore k.p --target c80 --csv {}",
    "explore k.p --target {}.isa",
    "suggest {}",
    "colour {}",
    "targets {}.isa",
]


@pytest.mark.parametrize("name", ["loop", LONG], ids=["loop", "long"])
@pytest.mark.parametrize("arguments", PLACES)
def test_a_path_that_cannot_be_followed_gives_one_line(arguments, name, capsys):
    assert main(arguments.format(name).split()) == 1
    lines = [line for line in capsys.readouterr().err.splitlines() if not line.startswith("  help:")]
    assert len(lines) == 1 and name in lines[0]
    assert not Path("k.s").exists() and Path("loop").is_symlink()


@needs_a_full_disk
@pytest.mark.parametrize(
    "arguments",
    [
        "k.p -O0 --no-check --report r.json > /dev/full",
        "k.p -O0 --no-check --report r.json -o /dev/full",
        "colour g.col > /dev/full",
        "colour g.col >&-",
        "targets dsp2 > /dev/full",
    ],
)
def test_a_full_disk_gives_one_line(arguments):
    done = shell(arguments)
    assert done.returncode == 1 and len(done.stderr.splitlines()) == 1 and "cannot write" in done.stderr
    assert not Path("r.json").exists()


def test_junit_tells_errors_from_failures():
    Path("wrong.toml").write_text('source = "k.p"\n' + CASES.replace("2", "3"))
    assert main(["test", "k.toml", "wrong.toml", "loop.toml", "-j1", "--junit", "j.xml"]) == 1
    root = ElementTree.parse("j.xml").getroot()
    assert [(each.get("failures"), each.get("errors")) for each in (root, *root)] == [
        *map(tuple, ["11", "00", "10", "01"])
    ]
    assert len(root.findall(".//error")) == len(root.findall(".//failure")) == 1
