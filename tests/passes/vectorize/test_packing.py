"""Packed loops against NumPy, their sources and QEMU."""

from functools import cache

import numpy as np
import pytest

import ppca
from isa.assembly.reader import read_text
from ppca.check.proof import prove
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support.loops import built, laid_out, loops_of
from tests.support.packable_loops import SHAPES, PackableLoop, agrees_in_qemu, is_packed

GENERATED = [("hexagon", seed) for seed in range(10, 10 + len(SHAPES))] + [("c80", 0), ("c80", 1)]
QUICK = Options("3", effort=2)


@pytest.mark.parametrize(("target", "seed"), GENERATED)
@pytest.mark.sweep(every=3)
def test_generated_loops_are_proved_and_right_at_every_alignment(target, seed):
    loop = PackableLoop(target, seed)
    result = built(loop, QUICK)
    assert loop.mismatch(result) is None, loop.text
    assert result.checks.proof.status == "passed"
    if target == "hexagon" and seed % 3 == 0:
        agrees_in_qemu(loop, result)


def hexagon(*body, before=()):
    head = [".target hexagon", ".globl f", ".reg r x, y, z, n, a, b", "f:", ".entry x, y, z, n", ".restrict x, y, z"]
    return laid_out([*head, *before, "loop0(next,n)", "next:", *body, "{ nop }:endloop0", "jumpr r31", ".uexit"])


BRIGHTER = "a = memub(x++#1)", "b = memub(y++#1)", "a = max(a,b)", "memb(z++#1) = a"


@cache
def brighter():
    return ppca.optimize(hexagon(*BRIGHTER), level=3)


def test_the_report_says_how_a_loop_is_packed():
    loop = loops_of(brighter())[0]
    assert loop["lanes"] == 8 and "vmaxub" in " ".join(loop["packed_by"]) and loop["cycles_per_iteration"] < 0.3
    assert "8 iterations at once" in brighter().text


@pytest.mark.parametrize(
    ("right", "wrong"), [("vmaxub", "vminub"), ("vmaxub", "vmaxb"), (",#7)", ",#3)"), ("++#8)", "++#16)")]
)
def test_a_fault_in_a_packed_loop_is_not_passed(right, wrong):
    result = brighter()
    assert result.checks.proof.status == "passed" and right in result.text
    assert prove(result.source, read_text(result.text.replace(right, wrong))).status != "passed"


@pytest.mark.parametrize(("work", "packable"), [("a = max(a,b)", True), ("b = mpyi(a,b); a = b", False)])
def test_a_lower_level_says_what_may_be_packed(work, packable):
    source = hexagon("a = memub(x++#1)", *work.split("; "), "memb(z++#1) = a", before=["b = #3"])
    (loop,) = loops_of(ppca.optimize(source))
    assert (loop["packable"], loop["lanes"]) == (packable, 1)


def test_the_line_that_prevents_packing_is_named():
    body = "a = memub(x++#1)", "b = memub(y+a<<#0)", "memb(z++#1) = b"
    (loop,) = loops_of(ppca.optimize(hexagon(*body), level=3))
    assert loop["lanes"] == 1 and "line 10" in loop["not_packed"]


def test_promises_spare_the_tests_and_the_serial_loops():
    result = ppca.optimize(hexagon(".trip 64, 4096, 64", *BRIGHTER, before=[".aligned 8, x, y, z"]), level=3)
    assert is_packed(result) and result.checks.proof.status == "passed"
    assert "memub" not in result.text and "bitsclr" not in result.text


def test_a_broken_promise_of_alignment_stops_a_run():
    source = hexagon(*BRIGHTER, before=["y = add(y,#4)", ".aligned 8, x, y"])
    with pytest.raises(ppca.Error, match="`y` is not a multiple of 8"):
        ppca.load(source).call("f", *np.zeros((3, 16), np.uint8), 4)


@pytest.mark.parametrize(("operands", "message"), [("x, y", "bytes first"), ("6, x", "power of two")])
def test_a_bad_alignment_is_refused(operands, message):
    with pytest.raises(ppca.Error, match=message):
        ppca.optimize(hexagon(*BRIGHTER, before=[f".aligned {operands}"]))


SUMS = """.reg r x, y, z, n, a, b
f:  .entry x, y, z, n
    .restrict x, y, z
next: LOADub a,(x)
    LOADub b,(y)
    ADD a,a,b
    STOREb (z),a
    ADD x,x,1
    ADD y,y,1
    ADD z,z,1
    SUB n,n,1
    BTRUE n,next
    RETURN
    .uexit
"""
PACKED_ADD = """extends vliw3
machine lanes
add "ADD4 {d:R},{a:R},{b:R}" d = lanes(i, 4, a[8 * i + 7 : 8 * i] + b[8 * i + 7 : 8 * i])
"""


def test_a_users_machine_gets_its_packed_add_used(tmp_path):
    (tmp_path / "lanes.isa").write_text(PACKED_ADD)
    result = ppca.optimize(SUMS, target=tmp_path / "lanes.isa", level=3)
    assert "ADD4" in result.text and result.checks.proof.status == "passed"
    for count in (1, 3, 4, 5, 37, 128):
        x, y, z = np.random.default_rng(count).integers(0, 256, (3, count), np.uint8)
        ppca.load(result).call("f", x, y, z, count)
        assert np.array_equal(z, x + y)


def test_a_nest_whose_inner_loop_keeps_its_branch_is_not_jammed():
    text = """ .target hexagon\n .globl f\n .reg r i, j, t, sum\n .reg p q
        f: sum = #0\n i = #4\n .Louter: j = #6\n .Linner: q = cmp.eq(j,r1)\n if (q) jump .Lskip
        t = memh(r0+#0)\n sum = add(sum,t)\n .Lskip: j = add(j,#-1)\n q = cmp.eq(j,#0)\n if (!q) jump .Linner
        i = add(i,#-1)\n q = cmp.eq(i,#0)\n if (!q) jump .Louter\n r0 = sum\n jumpr r31\n"""
    result = build(read_text(text), Options(passes=("split", "fit", "vectorize", "colour")))
    assert Program([result.program]).call("f", np.array([7], np.int16), 3).value == 4 * 5 * 7
