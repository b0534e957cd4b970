"""Loops as a compiler leaves them: with constant counts, counters that are data, and arrays in the frame."""

import pytest

import ppca
from isa.assembly.reader import read_text
from ppca.check.proof import prove
from tests.support.toolchain import require_toolchain

LOOPS = {
    "a byte that is cut from a counter": (
        "hexagon",
        "char x[9000], y[9000]; void f(void) { for (int i = 0; i < 9000; i++) { x[i] = i; y[i] = 64 - i; } }",
    ),
    "a distance that falls from a constant": (
        "vliw3",
        "int f(const unsigned short *x) { int s = 0; for (int j = 0; j < 102400; j += 8) s += x[j]; return s; }",
    ),
}


@pytest.mark.parametrize(("target", "text"), LOOPS.values(), ids=LOOPS)
def test_every_trip_is_proved_of(target, text, tmp_path):
    require_toolchain()
    (tmp_path / "k.c").write_text(text)
    assert ppca.optimize(tmp_path / "k.c", target).checks.proof.status == "passed"


@pytest.mark.parametrize(("start", "proved"), [(0, True), (4, False)])
def test_words_of_a_local_array_may_be_stored_in_pairs_where_the_stack_is_aligned(start, proved):
    def filling(loop):
        lines = ".globl f", "f: r29 = add(r29,#-40008)", f"r2 = add(r29,#{start})", *loop, "r0 = memw(r29+r1<<#2)"
        return read_text("\n".join((*lines, "r29 = add(r29,#40008)", "jumpr r31", ".uexit r0\n")), "k.p", "hexagon")

    words = "r3 = #10000", "loop0(.L,r3)", ".L: { memw(r2++#4) = r0 }:endloop0"
    pairs = "r5:4 = combine(r0,r0)", "r3 = #5000", "loop0(.L,r3)", ".L:", "// ppca: pace lead=0 period=2 packed"
    verdict = prove(filling(words), filling((*pairs, "{ memd(r2++#8) = r5:4 }:endloop0")))
    assert (verdict.status == "passed") == proved, verdict
