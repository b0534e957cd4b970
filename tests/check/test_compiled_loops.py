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


FILTER = (
    "for (int i = 0; i < n; i++) {{ int t = 0; for (int j = 0; j < {}; j++) t += a[i + j] * b[j]; y[i] = t >> 8; }}"
)
BYTES = "const unsigned char *restrict a, const unsigned char *restrict b, unsigned char *restrict y"
KERNELS = {
    "coefficients held in a register": (BYTES, FILTER.format(5)),
    "a byte stored from a copy of its lane": (BYTES, FILTER.format(8)),
    "a store that is skipped with the load that it needs": (
        "const short *restrict a, const unsigned char *restrict b, short *restrict y",
        "for (int i = 0; i < n; i++) if (b[4 * i] >= k) y[i] = (a[4 * i] > 1 ? a[4 * i] : 1) * 19;",
    ),
    "an index that is loaded ahead of a store": (
        "const int *a, const short *b, signed char *y",
        "for (int i = 0; i < (n & ~7); i++) {"
        "s |= (short)k * 256 >= a[i] ? a[i] : (short)k; y[i] = b[a[i] & 63] < k ? b[a[i] & 63] : k; }",
    ),
    "a count in two words": (
        "const int *a, const int *b, short *y",
        "long long c = k; for (int i = 0; i < n; i++) { c += (b[i] < b[i + 1] ? b[i] : b[i + 1]) >> 4 < 2;"
        "y[i] = a[i] >> 4; y[i + 1] = a[i + 1] + 128 + ((short)k ^ b[i]) >> 1; } s = c ^ c >> 32;",
    ),
}


@pytest.mark.parametrize(("parameters", "body"), KERNELS.values(), ids=KERNELS)
@pytest.mark.sweep(longest="coefficients|byte")
def test_every_trip_is_proved_at_the_highest_level_with(parameters, body, tmp_path):
    require_toolchain()
    (tmp_path / "k.c").write_text(f"int f({parameters}, int n, int k) {{ int s = 0; {body} return s; }}")
    assert ppca.optimize(tmp_path / "k.c", "hexagon", "3", effort=1).checks.proof.status == "passed"


@pytest.mark.parametrize(("trips", "early", "proved"), [(90000, 12, True), (90000, -4, False), (2, 8, False)])
def test_a_packed_loop_may_load_early_only_what_the_source_is_sure_to(trips, early, proved):
    def summing(*loop):
        lines = ".ordinary", ".globl f", "f:", ".aligned 8, r1", *loop, "jumpr r31", ".uexit r0\n"
        return read_text("\n".join(lines), "k.p", "hexagon")

    words = f"r4 = ##{trips}", "loop0(.L,r4)", ".L: r2 = memw(r1++#4)", "{ r0 = add(r0,r2) }:endloop0"
    head = f"r2 = memw(r1+#{early})", f"r4 = ##{trips // 2}", "loop0(.L,r4)", ".L:"
    pairs = *head, "// ppca: pace lead=0 period=2 packed", "r3:2 = memd(r1++#8)", "{ r0 += add(r2,r3) }:endloop0"
    assert (prove(summing(*words), summing(*pairs)).status == "passed") == proved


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


@pytest.mark.parametrize(("again", "status"), [("!p1", "passed"), ("p1", "failed")])
def test_the_first_test_of_a_rotated_loop_is_no_shared_tail_of_the_loop_around_it(again, status):
    def nest(closing):
        entry = ".globl f\nf: allocframe(#16)\nr0 = add(r29,#0)\ncall g"
        outer = "outer: r16 = memw(r29+#4)\ninner: p1 = cmp.eq(r17,#0)\nif (p1) jump done"
        inner = "body: r17 = add(r17,#-1)\np0 = cmp.eq(r17,r18)\nif (p0) jump outer\nmemb(r16++#1) = r17"
        return read_text("\n".join((entry, outer, inner, closing, "done: dealloc_return\n.uexit\n")), "k.p", "hexagon")

    assert prove(nest("jump inner"), nest(f"p1 = cmp.eq(r17,#0)\nif ({again}) jump body")).status == status


@pytest.mark.parametrize(("section", "proved"), [(".rodata", True), (".data", False)])
def test_a_load_from_either_of_two_constant_tables_may_pass_an_observed_one(section, proved):
    def digit(loads):
        choice = ".globl f\nf: r2 = memw(r2+#0)\np0 = cmp.eq(r0,#0)\nr0 = ##upper\nif (p0) r0 = ##lower"
        tables = f".section {section}\nupper: .byte 65, 66\nlower: .byte 97, 98\n"
        return read_text("\n".join((choice, *loads, "r0 = add(r0,r1)\njumpr r31", tables)), "k.s", "hexagon")

    loads = "r1 = memw(r1+#0)", "r0 = memub(r0+r2<<#0)"
    assert (prove(digit(loads), digit(loads[::-1])).status == "passed") == proved
