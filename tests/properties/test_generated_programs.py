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


@pytest.mark.parametrize(
    ("seed", "level"),
    [
        pytest.param(1868, "2", id="an operation that defines a symbol becomes useless"),
        pytest.param(2992, "s", id="merged tails jump to another file through a register"),
        pytest.param(6496, "s", id="a shared subroutine ends in a jump to a global label without a type"),
        pytest.param(7072, "2", id="the partner of an inseparable multiply is invariant"),
        pytest.param(2100, "0", id="a value crosses one call of a local subroutine and not the other"),
    ],
)
def test_a_program_that_was_once_refused(seed, level):
    assert failure(generate("c80", seed), Options(level, effort=EFFORT)) is None
