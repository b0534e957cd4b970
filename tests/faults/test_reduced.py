"""Faults that generated programs found, each reduced to a few lines. A file's header gives the fault and the level."""

import re
from pathlib import Path

import pytest

import ppca

FILES = sorted((Path(__file__).parent / "reduced").glob("*.p"))


@pytest.mark.parametrize("path", FILES, ids=lambda path: path.stem)
def test_the_program_builds_and_is_proved(path):
    result = ppca.optimize(path, level=re.search(r"ppca -O(\w)", path.read_text())[1])
    assert result.report["checks"]["proof"] == "passed"
