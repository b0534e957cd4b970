"""Random counted loops give their source's results at every trip count, with shared and separate buffers."""

import struct
from dataclasses import replace
from functools import cache
from itertools import islice

import pytest

from bench import toolchain
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support.loops import TARGETS, RandomLoop, built, cases, is_pipelined, mismatch, outcome
from tests.support.toolchain import require_toolchain

SEEDS = {"hexagon": range(14), "c80": range(12), "vliw3": range(7), "dsp2": range(2)}  # more in bench/soak_loops.py
IN_QEMU = range(7)
DRIVER = """
int read(int, void *, int), write(int, const void *, int), f(char *x, char *y, int n);
static char memory[1 << 16] __attribute__((aligned(8)));
int main(void) {
    struct { int bytes, x, y, n; } call;
    while (read(0, &call, sizeof call) > 0) {
        read(0, memory, call.bytes);
        int result = f(memory + call.x, memory + call.y, call.n);
        write(1, &result, sizeof result);
        write(1, memory, call.bytes);
    }
    return 0;
}
"""


@cache
def build_of(target, seed, level="2"):
    """Unchecked, so that the test does not lean on ppca's own checks."""
    loop = RandomLoop(target, seed)
    return loop, built(loop, Options(level, effort=2, check=False))


@pytest.mark.parametrize(("target", "seed"), [(target, seed) for target in TARGETS for seed in SEEDS[target]])
@pytest.mark.sweep(every=3)
def test_output_agrees_with_source(target, seed):
    loop, result = build_of(target, seed)
    assert mismatch(loop, result) is None, loop.text


@pytest.mark.parametrize("target", ["hexagon", "c80", "vliw3"])
def test_the_first_loops_that_are_pipelined_agree_with_their_source(target):
    """Many loops branch in their bodies or are at their bound already, so a short range may hold none."""
    builds = (build_of(target, seed) for seed in range(50))
    pipelined = list(islice((each for each in builds if is_pipelined(each[1])), 4))
    assert [mismatch(*each) for each in pipelined] == [None] * 4


@pytest.mark.parametrize("target", ["hexagon", "c80", "vliw3"])
@pytest.mark.sweep(longest="c80|vliw3")
def test_a_quarter_of_the_loops_are_pipelined(target):
    assert sum(is_pipelined(build_of(target, seed)[1]) for seed in range(24)) >= 24 // 4


@pytest.mark.parametrize("target", TARGETS)
def test_searched_output_agrees_with_source(target):
    loop, result = build_of(target, 0, "3")
    assert mismatch(loop, result) is None, loop.text


def test_a_build_of_another_loop_is_noticed():
    loop, result = build_of("vliw3", 0)
    changed = RandomLoop("vliw3", 0)
    changed.text = loop.text.replace("RETURN", "ADD v0,v0,1\n    RETURN")
    other = built(changed, Options("2", check=False))
    assert "wrong results" in mismatch(loop, replace(result, program=other.program))


def flattened(buffers):
    """One after the other, each at a multiple of 8."""
    parts = [struct.pack(f"<{len(halves)}H", *halves) for halves in buffers]
    return [part + bytes(-len(part) % 8) for part in parts]


@pytest.mark.parametrize("seed", IN_QEMU)
def test_output_in_qemu_agrees_with_source_in_the_simulator(seed):
    require_toolchain()
    loop, result = build_of("hexagon", seed)
    source, given, expected = Program([result.source]), b"", b""
    for settings in cases(loop, result):
        value, _, buffers, _ = outcome(source, settings)
        before = flattened(settings[name] for name in buffers)
        starts = {"xs": 0, "ys": len(before[0])}
        x, y = (starts[settings[name].base] + settings[name].offset for name in ("r0", "r1"))
        given += struct.pack("<4i", sum(map(len, before)), x, y, settings["r2"]) + b"".join(before)
        expected += struct.pack("<I", value) + b"".join(flattened(buffers.values()))
    ran = toolchain.run([result.text, driver()], given=given)
    assert (ran.status, ran.output) == (0, expected)


@cache
def driver():
    return toolchain.compile_c(DRIVER, "-O1")
