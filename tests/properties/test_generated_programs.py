"""Random programs build at every level, and each output computes what its source does."""

import pytest

from ppca.options import LEVELS, Options
from tests.support.differential import failure
from tests.support.generators import TARGETS, generate

PROGRAMS = 2  # for each target and level; bench/soak.py tries thousands
EFFORT = 2


@pytest.mark.parametrize("number", range(PROGRAMS))
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("target", TARGETS)
def test_output_agrees_with_source(target, level, number):
    generated = generate(target, seed=LEVELS.index(level) * PROGRAMS + number)
    found = failure(generated, Options(level, effort=EFFORT))
    assert found is None, f"{found.kind}\n{generated.text}\n{found.detail}"
