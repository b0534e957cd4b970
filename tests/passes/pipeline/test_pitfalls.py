"""Faults that tools like this one have had. Each file's header gives a call and what it must leave."""

import re
from functools import cache
from pathlib import Path

import pytest

import ppca
from bench import toolchain
from ppca.driver.options import LEVELS
from ppca.tools.run.settings import parse_settings
from tests.support.toolchain import require_toolchain

FOLDER = Path(__file__).parent / "pitfalls"
NAMES = sorted(path.stem for path in FOLDER.glob("*.p"))


@cache
def built(name, level):
    return ppca.optimize(FOLDER / f"{name}.p", level=level)


def assert_right(name, program):
    call, right = re.search(r"// Call:(.*)\n// Right: (.*)", (FOLDER / f"{name}.p").read_text()).groups()
    run = program.run(name, parse_settings(re.findall(r"--set (\S+)", call)))
    for place, numbers in (claim.split(" = ") for claim in right.split("; ")):
        buffer = place.startswith("buffer ")
        actual = run.buffers[place.split()[1]].tolist() if buffer else [run.registers[place]]
        assert actual == [int(number) for number in numbers.split(",")], place


@pytest.mark.parametrize("name", NAMES)
def test_source(name):
    assert_right(name, ppca.load(FOLDER / f"{name}.p"))


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.sweep(longest="(zero_count|end_pointer)-3")
def test_output(name, level):
    assert_right(name, ppca.load(built(name, level)))


@pytest.mark.parametrize("level", LEVELS)
def test_labels_and_comments_stay(level):
    text = built("as_typed", level).text
    for typed in ("\nagain_and_again:", "The seed comes first", "only words", "times 3, then times 5"):
        assert typed in text


@pytest.mark.parametrize("name", NAMES)
def test_the_assembler_takes_the_output_and_agrees_on_its_size(name):
    require_toolchain()
    result = built(name, "2")
    assert toolchain.text_bytes(result.text) == result.report["text_bytes"]
