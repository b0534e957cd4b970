"""Every sample, as written and as built at each level, computes what its NumPy reference does."""

import numpy as np
import pytest

from isa.assembly.reader import read_file, read_text
from ppca.build import build
from ppca.options import LEVELS, Options
from ppca.running import Program
from tests.support.references import REFERENCES, SAMPLES, Draw

DRAWS = 12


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
def test_output(name, level):
    result = build(read_file(SAMPLES / f"{name}.p"), Options(level=level))
    assert_matches_reference(name, read_text(result.text, "output.s"))


@pytest.mark.parametrize("target", ["c80", "vliw3", "dsp2"])
def test_every_sample_has_a_reference_and_cases(target):
    sources = sorted((SAMPLES / target).glob("*.p"))
    assert sources
    for source in sources:
        assert f"{target}/{source.stem}" in REFERENCES
        assert source.with_suffix(".toml").exists()
