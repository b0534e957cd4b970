"""What every command that builds says about its check, and takes as a promise."""

import json
from dataclasses import replace
from pathlib import Path

import pytest

from ppca.check.verdict import PASSED, combine, not_checked
from ppca.cli.main import main
from ppca.driver import build

# Only a plain load may be dropped for being unused.
SOURCE = """
        .target hexagon
        .globl f
f:      r2 = memw(r0+#0)
        r2 = memw(r0+#4)
        r2 = memw(r0+#8)
        r2 = memw(r0+#12)
        r0 = memw(r0+#16)
        r2 = #0
        jumpr r31
"""
CASES = '[[case]]\nname = "last"\nset = { r0 = "i32:1,2,3,4,5" }\n'


@pytest.fixture(autouse=True)
def in_a_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("k.s").write_text(SOURCE)
    Path("k.toml").write_text(CASES)


@pytest.mark.parametrize("command", ["k.s -o out.s", "test k.toml -j1"])
@pytest.mark.parametrize("proof", [not_checked("too hard"), combine([PASSED, not_checked("too hard")])])
def test_a_proof_that_is_not_checked_is_a_warning(proof, command, monkeypatch, capsys):
    verify = build.verify
    unproved = {"proof": proof, "simulation": PASSED}
    assert main(command.split()) == 0 and not capsys.readouterr().err
    monkeypatch.setattr(build, "verify", lambda *arguments, **more: replace(verify(*arguments, **more), **unproved))
    assert main(command.split()) == 0
    assert "warning" in (said := capsys.readouterr().err) and f"proof: {proof}" in said


def cycles_in_test(*flags):
    assert main(["test", "k.toml", "-j1", "--update-baseline", *flags]) == 0
    return json.loads(Path("k.baseline.json").read_text())["O2"]["last"]["cycles"]


def test_cases_may_be_ordinary():
    default, promised = cycles_in_test(), cycles_in_test("--ordinary")
    Path("k.toml").write_text("ordinary = true\n" + CASES)
    assert cycles_in_test() == promised < default


def test_explore_takes_the_promise(capsys):
    def cycles(*flags):
        assert main(["explore", "k.s", "--target", "hexagon", "-j1", "--json", *flags]) == 0
        return json.loads(capsys.readouterr().out)["results"][0]["cycles"]

    assert cycles("--ordinary") < cycles()
