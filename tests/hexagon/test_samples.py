"""The twelve kernels, as written and as built, compute what NumPy does."""

from functools import cache

import numpy as np
import pytest

from bench import toolchain
from bench.dsp_kernels import compile_kernels, driver, measure
from isa.assembly.reader import read_file
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support.hexagon_references import KERNELS
from tests.support.references import SAMPLES, Draw
from tests.support.toolchain import require_toolchain

DRAWS = 16


def source(name):
    return read_file(SAMPLES / "hexagon" / f"{name}.p")


@cache
def built(name):
    return build(source(name), Options(level="2"))


def assert_matches_numpy(name, program):
    runnable = Program([program])
    for seed in range(DRAWS):
        example = KERNELS[name](Draw(seed))
        arguments = [np.copy(value) if np.ndim(value) else value for value in example.arguments]
        run = runnable.call(name, *arguments)
        assert list(run.results.values()) == [int(result) % 2**32 for result in example.results]
        for place, value in enumerate(arguments):
            np.testing.assert_array_equal(value, example.written.get(place, example.arguments[place]))


@pytest.mark.parametrize("name", KERNELS)
def test_source(name):
    assert_matches_numpy(name, source(name))


@pytest.mark.parametrize("name", KERNELS)
def test_output(name):
    assert_matches_numpy(name, built(name).program)


def test_outputs_give_the_checksums_of_the_c_in_qemu():
    require_toolchain()
    ours = measure({name: built(name).text for name in KERNELS})
    assert ours.disagreements == []
    assert ours.checksums == toolchain.run([*compile_kernels("-Oz").values(), driver()]).output
