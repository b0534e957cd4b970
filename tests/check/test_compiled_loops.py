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


@pytest.mark.parametrize(("first", "status"), [(0, "passed"), (1, "failed")])
def test_the_ways_into_and_round_a_loop_may_come_to_share_a_store(first, status):
    def counting(start, again):
        test = "top: r0 = memw(r30+#-4)\np0 = cmp.gt(r0,r16)\nif (p0) jump done"
        step = "call g\nr2 = memw(r30+#-4)\nr2 = add(r2,#1)"
        lines = ".globl f\nf: allocframe(#8)", start, test, step, again, "done: dealloc_return\n.uexit\n"
        return read_text("\n".join(lines), "k.p", "hexagon")

    store = "memw(r30+#-4) = r2"
    source = counting(f"r2 = #0\n{store}", f"{store}\njump top")
    assert prove(source, counting(f"r2 = #{first}\ntail: {store}", "jump tail")).status == status


@pytest.mark.parametrize(("count", "status"), [(3, "passed"), (2, "failed")])
def test_a_loop_may_come_to_hold_a_rerolled_one(count, status):
    def looping(body):
        test = "top: p0 = cmp.gt(r1,#0)\nif (!p0) jump done\nr1 = add(r1,#-1)"
        return read_text(f".globl f\nf:\n{test}\n{body}jump top\ndone: jumpr r31\n.uexit\n", "k.p", "hexagon")

    square = "r3 = memw(r0+#0)\nr3 = mpyi(r3,r3)\nmemw(r0++#4) = r3\n"
    rerolled = f"loop0(next,#{count})\nnext: {square}{{ nop }}:endloop0\n"
    assert prove(looping(3 * square), looping(rerolled)).status == status


def test_an_observed_word_is_not_taken_for_two_elements_of_a_packed_loop():
    loop = "top: r4 = memuh(r1++#2)\nr0 += mpyi(r4,r3)\nr2 = add(r2,#-1)\np0 = cmp.gt(r2,#0)\nif (p0) jump top"
    source = f".globl f\nf: r3 = #32\nr0 = memw(r0+#8)\n{loop}\njumpr r31\n.uexit r0\n"
    result = ppca.optimize(source, "hexagon", "3", effort=1)
    assert " packed" in result.text
    assert result.checks.proof.status == "passed"
