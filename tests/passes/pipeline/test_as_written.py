"""Loops with nests, strides, branches and no promises: fast, proved, and right however their buffers lie."""

from pathlib import Path

import numpy as np
import pytest

import ppca
from isa.assembly.reader import read_file, read_text
from isa.diagnostics import Error
from ppca.check.verify import verify
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.passes.pipeline.test_advice import hexagon, loop_of
from tests.support import faulty_passes
from tests.support.loops import built, laid_out, loops_of
from tests.support.written_loops import SHAPES, WrittenLoop

ROOT = Path(__file__).parents[3]
SQUARES = "a = memw(x++#4)", "a = mpyi(a,a)", "memw(y++#4) = a"


@pytest.mark.parametrize(("target", "first"), [("hexagon", 6), ("c80", 6), ("vliw3", 0)])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.sweep(every=4)
def test_a_generated_loop_is_proved_and_runs_as_its_source(target, first, shape):
    loop = WrittenLoop(target, first + SHAPES.index(shape))
    result = built(loop, Options())
    assert result.checks.proof.status == "passed"
    assert loop.mismatch(result) is None


def test_a_conditional_sum_is_proved_where_a_count_of_zero_makes_two_halves_one():
    loop = WrittenLoop("hexagon", 32)
    assert loop.shape == "halves"
    assert built(loop, Options()).checks.proof.status == "passed"


@pytest.mark.parametrize(
    ("before", "body", "tested"),
    [
        ([], SQUARES, True),
        ([".restrict r0", ".restrict x, y"], SQUARES, False),
        ([], (".independent", *SQUARES), False),
        (["y = addasl(x,r3,#2)"], SQUARES, True),
        ([], ("a = memw(x+#0)", "a = mpyi(a,a)", "memw(x+#0) = a", "x = add(x,table)"), True),
    ],
)
def test_a_store_does_not_hold_back_the_next_load(before, body, tested):
    loop = loop_of(hexagon(*body, before=before))
    assert (loop["cycles_per_iteration"], loop["tested"]) == (1, tested)


def test_a_promise_holds_for_a_pointer_that_an_outer_loop_carries():
    lines = [".target hexagon", ".globl f", ".reg r x, y, a", "f:", "loop1(row,r3)", "row:", "x = r0", "y = add(x,r1)"]
    lines += [
        ".restrict x, y",
        "loop0(next,r2)",
        "next:",
        *SQUARES,
        "{ nop }:endloop0",
        "{ r0 = y }:endloop1",
        "jumpr r31",
    ]
    loop = loop_of(laid_out(lines))
    assert (loop["cycles_per_iteration"], loop["tested"]) == (1, False)


def test_independent_stands_in_a_loop():
    with pytest.raises(Error, match="stands in no loop"):
        ppca.optimize(hexagon(*SQUARES, before=[".independent"]))


@pytest.mark.parametrize("gap", ["and(table,#4)", "#4"])
def test_a_run_that_breaks_independent_is_no_counter_example(gap):
    source = hexagon(".independent", *SQUARES, before=[f"table = {gap}", "y = add(x,table)"])
    assert ppca.optimize(source).report["checks"]["proof"] == "passed"


@pytest.mark.parametrize(
    ("fault", "source"),
    [
        (faulty_passes.distance_untested, hexagon(*SQUARES)),
        (faulty_passes.trip_too_few_unrolled, hexagon(*SQUARES).replace("loop0(next,r3)", "loop0(next,#3)")),
    ],
)
def test_the_proof_does_not_pass_a_planted_fault(fault, source):
    program = read_text(source)
    with fault():
        output = build(program, Options(check=False)).program
    assert verify(program, output).proof.status != "passed"


@pytest.mark.parametrize(("name", "most"), [("adpcm", [6.5]), ("ntt", [6, 11, 2.5])])
def test_kernels_with_branches_or_stages(name, most):
    result = build(read_file(ROOT / f"bench/obvious/{name}.p"), Options())
    assert result.checks.proof.status == "passed"
    assert all(loop["cycles_per_iteration"] <= each for loop, each in zip(loops_of(result), most, strict=True))


@pytest.mark.parametrize("name", ["sad", "conv3x3", "median3x3"])
def test_loops_that_are_short_of_flags_come_near_their_bounds(name):
    (loop,) = loops_of(build(read_file(ROOT / f"samples/c80/{name}.p"), Options(check=False)))
    assert loop["resource_bound"] <= loop["cycles_per_iteration"] <= 1.15 * loop["resource_bound"]


def test_a_loop_of_many_pairs_is_pipelined_near_its_bound():
    body = ["A = memd(x++#8)", "B = memd(x++#8)"]
    for row in range(8):
        body += [f"K = memd(table+#{8 * row})", "E = vrmpyh(A,K)", "E += vrmpyh(B,K)", "memh(y++#2) = E.lo.h"]
    loop = loop_of(hexagon(*body, before=[".reg d A, B, K, E", ".restrict x, y, table"]))
    assert loop["cycles_per_iteration"] <= 1.15 * loop["resource_bound"]


RELOADED = """
        .linear
        .reg la x
        .reg ga y
        .reg d  a, b, sum, columns
f:      .entry x, y, columns
        sum = 0
        ls1 = row
        le1 = step
        lr1 = 2
        ls2 = row
        le2 = last
        lr2 = columns - 1
        columns = 0
        lctl = 0xBA0
row:    a = *x++
        b = *y++
        a = a ^ b
last:   sum = sum + a
step:   x = x + 8
        br = iprs
        .uexit sum
"""


@pytest.mark.parametrize("columns", [1, 2, 3, 8, 9])
def test_a_loop_that_is_set_up_with_its_nest_is_pipelined(columns):
    result = ppca.optimize(RELOADED)
    assert result.report["checks"]["proof"] == "passed" and loops_of(result)[0]["cycles_per_iteration"] == 2
    x, y = np.arange(3 * (columns + 2), dtype=np.int32) * 7, np.arange(3 * columns, dtype=np.int32)
    assert ppca.load(result).call("f", x, y, columns).value == (x.reshape(3, -1)[:, :columns].ravel() ^ y).sum()
