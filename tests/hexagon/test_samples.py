"""The twelve kernels and the HVX samples, as written and as built, compute what NumPy does."""

from functools import cache

import numpy as np
import pytest

from bench import toolchain
from bench.dsp_kernels import HVX, SUITED, compile_kernels, driver, measure
from isa.assembly.reader import read_file
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support import hexagon_references, hvx_references
from tests.support.references import SAMPLES, Draw
from tests.support.toolchain import require_toolchain

DRAWS = 16
KERNELS = hexagon_references.KERNELS | hvx_references.KERNELS


def source(name):
    return read_file(SAMPLES / ("hvx" if name in HVX.kernels else "hexagon") / f"{name}.p")


@cache
def built(name, level="2"):
    return build(source(name), Options(level))


def assert_matches_numpy(name, program):
    runnable = Program([program])
    for seed in range(DRAWS):
        example = KERNELS[name](Draw(seed))
        arguments = [np.copy(value) if np.ndim(value) else value for value in example.arguments]
        run = runnable.call(name, *arguments)
        assert list(run.results.values()) == [int(result) % 2**32 for result in example.results]
        for place, value in enumerate(arguments):
            np.testing.assert_array_equal(
                np.ravel(value), np.ravel(example.written.get(place, example.arguments[place]))
            )


@pytest.mark.parametrize("name", KERNELS)
def test_source(name):
    assert_matches_numpy(name, source(name))


@pytest.mark.parametrize("name", KERNELS)
def test_output(name):
    assert_matches_numpy(name, built(name).program)


@pytest.mark.parametrize("level", "013s")
@pytest.mark.parametrize("name", ["binarize", "blur", "gemm", "lookup"])
@pytest.mark.sweep(every=3)
def test_vectors_at_other_levels(name, level):
    assert_matches_numpy(name, built(name, level).program)


@pytest.mark.parametrize("name", HVX.kernels)
def test_vector_loops_are_proved(name):
    assert built(name).report["checks"] == {"proof": "passed", "simulation": "passed"}


@pytest.mark.parametrize("suite", [SUITED, HVX], ids=["scalar", "vector"])
def test_outputs_give_the_checksums_of_the_c_in_qemu(suite):
    require_toolchain()
    ours = measure({name: built(name).text for name in suite.kernels}, suite)
    assert ours.disagreements == []
    assert ours.checksums == toolchain.run([*compile_kernels("-Oz", suite).values(), driver(suite)]).output
