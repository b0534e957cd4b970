"""Scalar loops that -O3 runs in vectors, against NumPy, their sources and QEMU."""

from functools import cache

import numpy as np
import pytest

from isa.assembly.printer import print_program
from isa.assembly.reader import read_text
from ppca.check.proof import prove
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.output import waypoint
from ppca.driver.tables import level_passes
from ppca.tools.run.running import Program
from tests.support.loops import built, laid_out
from tests.support.packable_loops import PackableLoop, agrees_in_qemu

TARGET = "hexagon-hvx"
WIDEN = [name for name in level_passes("3")[: level_passes("3").index("widen") + 1] if name != "algebra"]


def source(body, before="", after=".uexit", target=TARGET):
    text = f".globl f; .reg r a, b, c, d, s; f:; .restrict r0, r1; {before}; loop0(next,r2); next:; {body}"
    lines = f"{text}; {{ nop }}:endloop0; r0 = s; jumpr r31; {after}".replace("r0 = s; ", "r0 = s; " * ("r0" in after))
    return read_text(laid_out(line for line in lines.split("; ") if line), "k.p", target)


def widened(program):
    return build(program, Options("3", passes=tuple(WIDEN), check=False))


def vector_loops(result):
    return [block.packing for block in result.routines[0].blocks if block.packing.wide]


@pytest.mark.parametrize("seed", [0, 1, 3, 6])
@pytest.mark.sweep(longest="0|1|3")
def test_generated_loops_are_proved_and_right_at_every_alignment(seed):
    loop = PackableLoop(TARGET, seed)
    result = built(loop, Options("3", effort=1))
    assert vector_loops(result) and result.checks.proof.status == "passed"
    assert loop.mismatch(result) is None, loop.text
    if seed % 3 == 0:
        agrees_in_qemu(loop, result)


SWAP = "a = memh(r0++#2); b = memh(r0++#2); c = sub(a,b); memh(r1++#2) = b; memh(r1++#2) = c"
DIFFERENCE = "a = b; b = memuh(r0++#2); c = sub(b,a); memh(r1++#2) = c", "b = memuh(r0++#2)"
SATURATING = "a = memh(r0++#2); a = add(a,a); a = sath(a); memh(r1++#2) = a"
SUM = "a = memh(r0++#2); s += mpyi(a,a)", "s = #5", ".uexit r0"
LEAST = "a = memh(r0++#2); s = min(s,a)", "s = ##32767", ".uexit r0"


@pytest.mark.parametrize("count", [1, 63, 64, 65, 200])
@pytest.mark.parametrize(
    ("parts", "reference"),
    [
        ((SWAP,), lambda x, n: np.stack([x[1 : 2 * n : 2], x[: 2 * n : 2] - x[1 : 2 * n : 2]], 1).ravel()),
        (DIFFERENCE, lambda x, n: np.diff(x[: n + 1])),
        ((SATURATING,), lambda x, n: np.clip(2 * x[:n].astype(int), -32768, 32767)),
        (SUM, lambda x, n: (5 + x[:n].astype(int) @ x[:n]) % 2**32),
        (LEAST, lambda x, n: int(x[:n].min()) % 2**32),
    ],
)
def test_against_numpy(parts, reference, count):
    x, out = np.random.default_rng(count).integers(-32768, 32768, 400, np.int16), np.zeros(400, np.int16)
    run, expected = in_vectors(*parts).call("f", x, out, count), reference(x, count)
    np.testing.assert_array_equal(out[: expected.size] if np.ndim(expected) else run.value, expected)


@cache
def in_vectors(*parts):
    result = widened(source(*parts))
    assert vector_loops(result)
    return Program([result.program])


@pytest.mark.parametrize("place", [None, 0, 31, 63, 127])
def test_the_sticky_bit_is_set_just_where_some_lane_saturates(place):
    x = np.full(128, 16383, np.int16)
    x[place or 0] += place is not None
    assert in_vectors(SATURATING).call("f", x, x.copy(), 128).registers["usr"] & 1 == (place is not None)


def test_plain_hexagon_never_brings_vectors_in():
    assert not any(op.has_vectors for op in widened(source(SATURATING, target="hexagon")).routines[0].ops)


@pytest.mark.parametrize(
    ("parts", "reason"),
    [
        (("a = memh(r0++#4); memh(r1++#2) = a",), "skips bytes"),
        (("a = memh(r0++#-2); memh(r1++#2) = a",), "does not step forwards"),
        ((f".trip 1, 40; {SATURATING}",), "too few trips"),
        (("s = xor(s,r1)", "s = #5", ".uexit r0"), "neither loads nor stores"),
    ],
)
def test_the_feedback_says_why_a_loop_is_not_in_vectors(parts, reason):
    (loop,) = widened(source(*parts)).report["routines"][0]["loops"]
    assert reason in loop["not_widened"]


def test_promises_leave_only_the_loop_on_vectors():
    copy = source("a = memub(r0++#1); memb(r1++#1) = a", ".aligned 128, r0, r1; r2 = #1024")
    result = build(copy, Options("3", effort=1))
    (loop,) = result.report["routines"][0]["loops"]
    assert loop["lanes"] == 128 and result.report["checks"] == {"proof": "passed", "simulation": "passed"}


@pytest.mark.parametrize(
    ("parts", "right", "wrong"),
    [
        (SUM, "#96", "#64"),
        (SUM, "#63)", "#62)"),
        (SUM, "vmemu(", "vmem("),
        (SUM, "#128)", "#126)"),
        (DIFFERENCE, ",#2)", ",#4)"),
        ((SWAP,), "#-4", "#-8"),
        ((SATURATING,), "vxor(", "vand("),
        ((SATURATING,), "#127)", "#63)"),
    ],
)
@pytest.mark.sweep(every=2, longest="vxor")
def test_the_proof_rejects_wrong_lanes(parts, right, wrong):
    program = source(*parts)
    text = print_program(waypoint(widened(program).module), active_hints=True)
    assert right in text and is_proved(parts, text)
    assert not is_proved(parts, text.replace(right, wrong, 1))


@cache
def is_proved(parts, text):
    return prove(source(*parts), read_text(text, "wide.p", TARGET), trips=2).status == "passed"


def test_a_sum_that_has_its_register_already():
    result = widened(source("a = memub(r1++#1); r0 = add(r0,a)", "r0 = #0", "", TARGET))
    x = np.arange(300).astype(np.uint8)
    assert vector_loops(result) and Program([result.program]).call("f", 0, x, 300).value == x.sum()
