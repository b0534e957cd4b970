"""Jumps that lead nowhere new cost nothing, and a jump that cannot reach its label is never written."""

from pathlib import Path

import pytest

import isa.targets
import ppca
from isa.assembly.placement import place
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support.loops import built
from tests.support.written_loops import SHAPES, TARGETS, ScatteredLoop, WrittenLoop


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize("seed", range(len(SHAPES)))
@pytest.mark.sweep(every=5)
def test_a_loop_with_idle_jumps_is_as_fast_as_without(target, seed):
    loops = WrittenLoop(target, seed), ScatteredLoop(target, seed)
    plain, scattered = (built(loop, Options(check=False)) for loop in loops)
    settings = list(loops[0].inputs())[9]
    assert loops[1].text.count("\n") > loops[0].text.count("\n")
    assert loops[1].mismatch(scattered) is None
    assert Program([scattered.program]).run("f", settings).cycles == Program([plain.program]).run("f", settings).cycles


GROWING = """
        .reg r x, n, y, a, k
f:      .entry x, n
        MVC y,1
        BFALSE n,done
        MVC k,12
next:   LOAD a,(x)
        MUL y,y,a
        ADD x,x,4
        SUB k,k,1
        BTRUE k,next
done:   RETURN
        .uexit y
"""
SHORT_BRANCHES = {"{c:R},{l:Label}": "{c:R},{l:Near}"}
LONG_FORM = {'control "JUMP': 'control "LFALSE {c:R},{l:Label}" [size=8] if c == 0 then jump l\ncontrol "JUMP'}


def _built_for(tmp_path, edits, source=GROWING):
    text = Path(isa.targets.__file__).with_name("vliw3.isa").read_text()
    for old, new in {"immediate Label": "immediate Near [reach=64]\nimmediate Label", **edits}.items():
        text = text.replace(old, new)
    (tmp_path / "near.isa").write_text(text)
    (tmp_path / "f.p").write_text(source)
    return ppca.optimize(tmp_path / "f.p", tmp_path / "near.isa")


@pytest.mark.parametrize(("edits", "jump"), [({}, "BRANCH done"), (LONG_FORM, "LFALSE")], ids=["bridged", "lengthened"])
def test_a_branch_over_code_that_has_grown_still_reaches(tmp_path, edits, jump):
    result = _built_for(tmp_path, SHORT_BRANCHES | edits)
    assert jump in result.text
    assert not place(result.program).far
    assert result.checks.proof.status == result.checks.simulation.status == "passed"


def test_a_build_fails_if_no_jump_of_the_machine_reaches(tmp_path):
    with pytest.raises(ppca.Error, match=r"f.p:5:\d+: error: the code has grown, and `BRANCH done` no longer reaches"):
        _built_for(tmp_path, {"{l:Label}": "{l:Near}"})


def test_a_jump_that_bridges_a_distance_stays(tmp_path):
    work = "".join(f"  STORE (r0+{4 * n}),r1\n" for n in range(20))
    source = f"f: .entry r0, r1\n  BTRUE r1,on\n  BRANCH done\non:\n{work}done: RETURN\n  .uexit\n"
    result = _built_for(tmp_path, SHORT_BRANCHES, source)
    assert "BRANCH done" in result.text
    assert not place(result.program).far
