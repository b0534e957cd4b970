from pathlib import Path

import numpy as np

from isa.assembly.reader import read_file, read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.tables import level_passes
from ppca.tools.run.running import Program

LUMINANCE = Path(__file__).parents[2] / "samples/c80/luminance.p"
SEARCHING = Options("3", passes=level_passes("2"), check=False)

# The units allow 1 cycle, but then the loaded value and the product are alive at once.
STARVED = """
        .linear
        .reg la x
        .reg d n, a, gain, sum, {others}
f:      .entry x, n, gain, {others}
        le0 = last
        lrs0 = n - 1
        sum = 0
        nop
next:   a =h *x++
        a = a * gain
last:   sum = sum + a
        br = iprs
        .uexit sum, {others}
"""


def loop_of(result):
    return result.report["routines"][0]["loops"][0]


def test_search_beats_the_heuristic_where_registers_are_short():
    source = read_file(LUMINANCE)
    heuristic, searched = build(source, Options(check=False)), build(source, SEARCHING)
    assert loop_of(searched)["cycles_per_iteration"] <= min(4, loop_of(heuristic)["cycles_per_iteration"])
    pixels = np.random.default_rng(0).integers(0, 256, 30, np.uint8)
    for n in range(1, 11):
        outputs = [np.zeros(10, np.uint8) for _ in range(2)]
        for program, to in zip((source, searched.program), outputs, strict=True):
            Program([program]).call("luminance", pixels[: 3 * n].copy(), to, n)
        assert outputs[0].any() and list(outputs[0]) == list(outputs[1])


def test_an_interval_is_refuted_only_if_the_registers_cannot_hold_it():
    starved, roomy = (build(read_text(STARVED.format(others=o)), SEARCHING) for o in ("p, q, r, s, t", "p"))
    assert loop_of(roomy)["cycles_per_iteration"] == 1
    refuted = [each["cycles"] for each in loop_of(starved)["failed"] if "proved" in each["why"]]
    assert refuted == [1]
