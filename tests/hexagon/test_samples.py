"""The twelve kernels, as written and as built, compute what NumPy does."""

import numpy as np
import pytest

from isa.assembly.reader import read_file
from ppca.running import Program
from tests.hexagon.references import KERNELS
from tests.support.references import SAMPLES, Draw

DRAWS = 16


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
    assert_matches_numpy(name, read_file(SAMPLES / "hexagon" / f"{name}.p"))
