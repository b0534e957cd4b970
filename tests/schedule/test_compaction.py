import pytest

import ppca
from isa.assembly.layout import link
from tests.support.exhaustive import OPERATIONS, compacted_cycles, fewest_cycles, random_block, random_loop, shortening
from tests.support.references import SAMPLES

BLOCKS = 40


def block_packets(source, level, label, target=None):
    report = ppca.optimize(source, target, level).report
    return {block["label"]: block["packets"] for block in report["routines"][0]["blocks"]}[label]


def loop_packets(name, level):
    (loop,) = ppca.optimize(SAMPLES / name, level=level).report["routines"][0]["loops"]
    return loop["cycles_per_iteration"]


@pytest.mark.parametrize(
    ("name", "level", "most"),
    [
        ("c80/dot.p", "0", 8),
        ("c80/dot.p", "1", 4),
        ("vliw3/convolution.p", "1", 4),
        ("dsp2/convolution.p", "1", 16),
    ],
)
def test_published_loops(name, level, most):
    assert loop_packets(name, level) <= most


@pytest.mark.parametrize("target", OPERATIONS)
@pytest.mark.sweep(longest="c80")
def test_small_blocks_are_as_short_as_exhaustive_search_makes_them(target):
    sources = [random_block(target, seed) for seed in range(BLOCKS)]
    matched = sum(compacted_cycles(source, target) <= fewest_cycles(source, target) for source in sources)
    assert matched >= 0.95 * BLOCKS


@pytest.mark.parametrize("target", OPERATIONS)
def test_loops_with_flags_and_long_immediates_are_shortened_if_they_can_be(target):
    outcomes = [shortening(random_loop(target, seed), target) for seed in range(20)]
    assert outcomes.count(True) >= 15
    assert outcomes.count(False) <= 1  # the benchmark holds a larger sample to 99%


TWO_COPIES = """
        .reg la x
        .reg ga y
        .reg d a, b
copy:   .entry x, y
        {promise}
        a = *x
        *y = a
        b = *(x + 4)
        *(y + 4) = b
        .uexit
"""


def test_restrict_lets_a_load_pass_a_store():
    assert block_packets(TWO_COPIES.format(promise=""), "1", "copy") == 4
    assert block_packets(TWO_COPIES.format(promise=".restrict x, y"), "1", "copy") == 3


def test_a_move_takes_the_global_unit_when_the_alu_is_busy():
    source = "f: .entry d1, d2\n d3 = d1 & d2\n d4 = d2\n .uexit d2, d3, d4\n"
    assert "d4 =g d2" in ppca.optimize(source, level="1").text
    assert block_packets(source, "1", "f") == 1


def test_a_multiply_stays_out_of_the_range_of_live_flags():
    source = """
f:      .entry d1, d2, a0
        a15 = d1 - d2
        d3 = *a0
        d3 =[lt] d3 + 1000
        d4 = d3 * d2
        d5 = d1 * d2
        d6 = d1 * d1
        .uexit d4, d5, d6
"""
    lines = [line.strip() for line in ppca.optimize(source, level="1").text.splitlines()]
    compare, use = (next(i for i, line in enumerate(lines) if text in line) for text in ("a15 =", "=[lt]"))
    assert not [line for line in lines[compare:use] if " * " in line and not line.startswith("||")]


def test_nopack_keeps_the_order():
    source = "f: .entry d1, a0\n .nopack\n d2 = d1 + 1\n d3 = *a0\n .pack\n .uexit d2, d3\n"
    assert block_packets(source, "1", "f") == 2


HEXAGON = """
        .target hexagon
        .globl f
        .reg r a
        .reg p same
f:      {body}
.Lone:  r0 = #1
        jumpr r31
.Ltwo:  r0 = #2
        jumpr r31
"""


def test_a_comparison_merges_into_its_jump():
    body = "a = memub(r0+#0); same = cmp.eq(a,#3); if (same) jump .Ltwo"
    assert ".new,#3)) jump" in ppca.optimize(HEXAGON.format(body=body), level="1").text


def test_two_jumps_share_a_packet():
    body = "same = cmp.eq(r0,#3); if (same) jump .Lone; jump .Ltwo"
    program = ppca.load(ppca.optimize(HEXAGON.format(body=body), level="1"))
    assert [(run.value, run.packets) for run in (program.call("f", 3), program.call("f", 4))] == [
        (1, 2),
        (2, 2),
    ]


def test_a_far_jump_is_given_a_word_for_its_extender():
    busy = "r2 = asl(r1,#1); r3 = asl(r1,#2); r4 = add(r1,#9); r5 = sub(r1,r0)"
    busy += "; a = memub(r0+#0); same = cmp.eq(a,#3)"
    filler = "\n".join(["memw(r0+#4) += r2; memw(r0+#4) += r3; memw(r0+#4) += r4; memw(r0+#4) += r5"] * 70)
    result = ppca.optimize(HEXAGON.format(body=f"{busy}; if (same) jump .Ltwo\n{filler}"), level="1")
    assert max(size for _, _, size, _ in link([result.program]).packets()) <= 16
