"""Packets are legal, and as large, as llvm-mc finds them, and they run as in QEMU."""

import pytest

from bench import toolchain
from bench.dsp_kernels import linked
from bench.judge_packets import MOST_REFUSED, generate, judge, our_size
from isa.assembly.placement import place
from isa.assembly.reader import read_text
from tests.support.toolchain import require_toolchain


@pytest.mark.parametrize("count", [1000, 5000])
@pytest.mark.sweep(longest="5000")
def test_generated_packets_agree_with_llvm_mc(count):
    require_toolchain()
    verdicts = judge(generate(count, seed=2))
    assert verdicts.wrong == []
    assert min(verdicts.accepted, verdicts.refused) > 0.3 * count
    assert sum(map(len, verdicts.stricter.values())) < MOST_REFUSED * verdicts.accepted


@pytest.mark.parametrize("count", [500, 1500])
@pytest.mark.sweep(longest="1500")
def test_generated_vector_packets_agree_with_llvm_mc(count):
    require_toolchain()
    verdicts = judge(generate(count, seed=2, vectors=True), "hexagon-hvx")
    assert verdicts.wrong == []
    assert min(verdicts.accepted, verdicts.refused) > 0.2 * count
    assert sum(map(len, verdicts.stricter.values())) < MOST_REFUSED * verdicts.accepted


@pytest.mark.parametrize(
    ("packet", "size"),
    [
        ("{ r0 = #1; r1 = r2 }", 4),
        ("{ r0 = #1; r8 = r2 }", 8),
        ("{ r0 = ##70000; r1 = r2; r8 = asl(r8,#1); r9 = asl(r9,#1) }", 16),
        ("{ p0 = cmp.eq(r0,#7); if (p0.new) jump:t here; r8 = r9; r9 = r10; r10 = r8 }", 16),
        ("{ r0 = memw(r9+#2) }", 8),
        ("{ r8 = r9 }:endloop0", 8),
        ("{ r8 = r9 }:endloop01", 12),
    ],
)
def test_sizes(packet, size):
    assert our_size(packet) == size


@pytest.mark.parametrize(
    ("packet", "reason"),
    [
        ("{ r8 = ##70000; r9 = r2; r10 = r2; r11 = r2 }", "four words"),
        ("{ p2 = cmp.eq(r0,#7); if (p2.new) jump:t here; r8 = r9; r9 = r10; r10 = r8 }", "too many"),
        ("{ jump here; if (p0) jump here }", "must be conditional"),
        ("{ r1:0 = r3:2; memw(r4) = r0.new }", "new value of `r0`"),
        ("{ r0 = memw(r1++#4); memw(r4) = r1.new }", "new value of `r1`"),
        ("{ if (p0) r0 = r1; if (p1) memw(r4) = r0.new }", "new value of `r0`"),
        ("{ p0 = r2; if (p0) r0 = r1; if (p0.new) memw(r4) = r0.new }", "new value of `r0`"),
        ("{ p0 = r2; if (p0) r0 = r1; if (p0.new) r0 = r2 }", "written twice"),
        ("{ r0 = memw(r0++#4) }", "written twice"),
        ("{ usr = r0; r1 = sath(r1) }", "the same register"),
        ("{ sa0 = r0 }:endloop0", "loop's registers"),
    ],
)
def test_illegal_packets(packet, reason):
    assert reason in our_size(packet)


@pytest.mark.parametrize(
    "packet",
    [
        "{ p0 = cmp.eq(r0,#1); if (p0.new) jump:t .Lfar }",
        "{ p2 = cmp.eq(r0,#1); if (p2.new) jump:t .Lfar }",
        "{ r0 = #1; jump .Lfar }",
        "{ r0 = #1; jump elsewhere }",
        "{ r0 = r1; if (cmp.eq(r0.new,#1)) jump:t .Lfar }",
        "{ loop0(.Lfar,r0) }:endloop1",
        "{ if (r0!=#0) jump:t elsewhere }",
    ],
)
@pytest.mark.parametrize("gap", [240, 244, 1016, 1020, 1024])
def test_far_branches(packet, gap):
    require_toolchain()
    text = f"{packet}\n.space {gap}\n.Lfar: nop\n"
    assert place(read_text(text, "far.s", "hexagon")).text_bytes == toolchain.text_bytes(text)


@pytest.mark.parametrize(
    ("packets", "result"),
    [
        ("{ memw(sp+#0) = r1; memw(sp+#0) = r2 }\n r0 = memw(sp+#0)", 2),
        ("{ memw(sp+#0) = r2; memb(sp+#0) = r1 }\n r0 = memw(sp+#0)", 1),
        ("memw(sp+#0) = r1\n { memw(sp+#0) = r2; r0 = memw(sp+#0) }", 1),
        ("memw(sp+#0) = r1\n { memw(sp+#0) = r2; r0 = memw(sp+#0) }:mem_noshuf", 2),
        ("{ p0 = cmp.eq(r1,#2); p0 = cmp.eq(r2,#2) }\n r0 = p0", 0),
        ("p0 = cmp.eq(r0,r0)\n { r0 = #1; if (p0) jump 1f; jump 2f }\n 2: r0 = #2\n 1:", 1),
        ("r0 = #0\n loop1(1f,#3)\n 1: loop0(2f,#4)\n 2: { r0 = add(r0,#1) }:endloop01", 12),
        ("r0 = #0\n p3 = sp2loop0(1f,#5)\n 1: { if (p3) r0 = add(r0,#1) }:endloop0", 3),
        ("p3 = sp3loop0(1f,#1)\n 1: { nop }:endloop0\n loop0(2f,#5)\n 2: { nop }:endloop0\n r0 = p3", 0),
        ("r0 = #0\n loop0(1f,r0)\n 1: { r0 = add(r0,#1) }:endloop0", 1),
    ],
)
def test_what_a_packet_does_as_a_whole(packets, result):
    require_toolchain()
    text = f".globl main\nmain: {{ allocframe(#8); r1 = #1; r2 = #2 }}\n{packets}\ndealloc_return\n"
    assert toolchain.run([text]).status == linked({"main": text}).run().exit_status == result
