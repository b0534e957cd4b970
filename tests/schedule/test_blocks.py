from pathlib import Path

import numpy as np
import pytest

from isa.assembly.reader import read_file, read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.schedule.exact.blocks import LARGEST_BLOCK
from ppca.schedule.timing import block_cycles
from ppca.tools.run.running import Program
from tests.support.differential import failure
from tests.support.generators import TARGETS, generate

SAMPLES = Path(__file__).parents[2] / "samples"
HEURISTIC = ("split", "fit", "coalesce", "compact", "colour", "compact")
SEARCHING = ("split", "fit", "coalesce", "compact", "search", "colour", "compact", "search")


def built(name, passes, effort=100):
    result = build(read_file(SAMPLES / name), Options(passes=passes, effort=effort, check=False))
    (routine,) = result.routines
    return result, routine.blocks, block_cycles(routine, result.context.machine)


@pytest.mark.parametrize("name", ["c80/sobel.p", "hexagon/dct8.p", "dsp2/convolution.p"])
def test_search_closes_the_gap_that_the_heuristic_leaves(name):
    _, _, before = built(name, HEURISTIC)
    result, blocks, after = built(name, SEARCHING)
    assert all(map(int.__le__, after, before))
    longest = after.index(max(after))
    assert blocks[longest].bound.packets == after[longest]
    assert built(name, SEARCHING)[0].text == result.text


def test_no_effort_claims_no_proof():
    assert any(block.bound.reason == "exact search" for block in built("dsp2/convolution.p", SEARCHING)[1])
    assert all(block.bound.reason != "exact search" for block in built("dsp2/convolution.p", SEARCHING, 0)[1])


@pytest.mark.parametrize("target", TARGETS)
def test_generated_programs_keep_their_results(target):
    assert failure(generate(target, 0), Options(passes=SEARCHING, effort=10, check=False)) is None


def test_a_block_beyond_the_solver_gets_the_heuristic_schedule():
    terms = [f"v = memw(r0+#{4 * n})\nv = xor(v,r1)\nsum = add(sum,v)\n" for n in range(LARGEST_BLOCK)]
    source = read_text(f".target hexagon\n.reg r v, sum\nf: sum = #0\n{''.join(terms)}r0 = sum\njumpr r31\n")
    words = np.arange(len(terms), dtype=np.int32)
    run = Program([build(source, Options("3", SEARCHING, check=False)).program]).call("f", words, 5)
    assert run.value == (words ^ 5).sum()
    assert run.packets < 2 * len(terms)
