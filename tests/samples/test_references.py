"""Every sample, as written and as built at each level, computes what its NumPy reference does."""

import numpy as np
import pytest

from isa.assembly.reader import read_file
from ppca.driver.options import LEVELS
from ppca.tools.run.running import Program
from tests.support.references import REFERENCES, SAMPLES, Draw
from tests.support.samples import CHECKED_LEVEL, built

DRAWS = 8


def assert_matches_reference(name, program):
    runnable = Program([program])
    for seed in range(DRAWS):
        example = REFERENCES[name](Draw(seed))
        arguments = [np.copy(value) if np.ndim(value) else value for value in example.arguments]
        run = runnable.call(name.partition("/")[2], *arguments)
        assert list(run.results.values()) == [int(result) % 2**32 for result in example.results]
        for place, value in enumerate(arguments):
            expected = example.written.get(place, example.arguments[place])
            np.testing.assert_array_equal(np.ravel(value), np.ravel(expected))


@pytest.mark.parametrize("name", REFERENCES)
def test_source(name):
    assert_matches_reference(name, read_file(SAMPLES / f"{name}.p"))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", REFERENCES)
@pytest.mark.sweep(longest="(dct8|median3x3)-[23]|ratio-3")
def test_output(name, level):
    assert_matches_reference(name, built(name, level).program)


@pytest.mark.parametrize("name", REFERENCES)
def test_proof_and_simulation_pass(name):
    assert built(name, CHECKED_LEVEL).report["checks"] == {"proof": "passed", "simulation": "passed"}


@pytest.mark.parametrize(("level", "most"), [("0", 8), ("1", 4)])
def test_cycles_for_each_element_of_the_dot_product(level, most):
    program, vector = Program([built("c80/dot", level).program]), np.ones(9, np.int16)
    assert program.call("dot", vector, vector, 9).cycles - program.call("dot", vector, vector, 8).cycles <= most


@pytest.mark.parametrize(("target", "most"), [("vliw3", 4), ("dsp2", 16)])
def test_cycles_for_each_term_of_the_convolution(target, most):
    program, vector = Program([built(f"{target}/convolution", "1").program]), np.ones(16, np.int32)
    assert program.call("convolution", vector, vector).cycles // vector.size <= most


@pytest.mark.parametrize("target", ["c80", "vliw3", "dsp2"])
def test_every_sample_has_a_reference_and_cases(target):
    sources = sorted((SAMPLES / target).glob("*.p"))
    assert sources
    for source in sources:
        assert f"{target}/{source.stem}" in REFERENCES
        assert source.with_suffix(".toml").exists()
