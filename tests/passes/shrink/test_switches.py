"""Switches as clang compiles them: early exits, calls, frames that a helper ends, and relative tables."""

import pytest

from bench import switches
from bench.size import LEAST_TEXT
from tests.support.toolchain import require_toolchain


@pytest.mark.parametrize(
    ("seed", "has"),
    [(2, "PIC"), (10, "case"), (14, "return -1"), (19, "PIC"), (22, "on_close(link")],
)
@pytest.mark.sweep(every=3)
def test_like_cases_shrink_and_run_as_before(seed, has):
    require_toolchain()
    assert has in str(switches.generate(seed))
    outcome = switches.shrunk(seed)
    assert outcome.agrees and outcome.proof == "passed"
    assert outcome.saved >= LEAST_TEXT and outcome.saved_in_all > 0
