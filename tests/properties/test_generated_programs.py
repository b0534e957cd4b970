"""Random programs build at every level, and each output computes what its source does."""

import re
from itertools import count

import pytest

from ppca.driver.options import LEVELS, Options
from tests.support.differential import failure
from tests.support.generators import TARGETS, generate
from tests.support.loops import RandomLoop, built, mismatch

PROGRAMS = 2  # for each target and level; bench/soak.py tries thousands
EFFORT = 2


@pytest.mark.parametrize("number", range(PROGRAMS))
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.sweep(every=PROGRAMS)
def test_output_agrees_with_source(target, level, number):
    generated = generate(target, seed=LEVELS.index(level) * PROGRAMS + number)
    found = failure(generated, Options(level, effort=EFFORT))
    assert found is None, f"{found.kind}\n{generated.text}\n{found.detail}"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.sweep(longest="hexagon")
def test_plain_assembly_keeps_the_registers_that_it_left_alone(target):
    programs = (generate(target, seed) for seed in count())
    generated = next(each for each in programs if not (each.ordinary or re.search(r"\.entry|external|hook", each.text)))
    found = failure(generated, Options("2", effort=EFFORT), builds=2)
    assert found is None, f"{found.kind}\n{generated.text}\n{found.detail}"


@pytest.mark.parametrize("seed", range(PROGRAMS))
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.sweep(every=PROGRAMS)
def test_a_loop_over_a_device_keeps_its_accesses(target, seed):
    loop = RandomLoop(target, seed, volatile=True)
    assert ".volatile" in loop.text
    assert mismatch(loop, built(loop, Options("2"))) is None, loop.text
