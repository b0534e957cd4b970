"""The random programs hold what they are meant to, and comparing their runs can fail."""

import re

import pytest

from isa.assembly.reader import read_text
from tests.support.differential import difference, runs
from tests.support.generators import TARGETS, generate

EVERYWHERE = [
    r"\.restrict",
    r"\.entry",
    r"\.globl main",
    r"\.trip",
    "count1",
    "sibling",
    "external",
    "_local",
]
FEATURES = {
    "c80": [
        r"\|\|",
        r"\.linear",
        r"\.nodelay",
        "lrs1",
        "lrse0",
        "lctl =",
        r"\[n\]v0",
        r"\+ \(.*<<",
        "ealu",
        "d3",
    ],
    "hexagon": [";", r"\.new", r"\.hi", "endloop0:endloop1", ":sat", "jumpr t", r"\br7"],
    "vliw3": [r"\|\|", "JUMP", r"\br7"],
    "dsp2": [r"\|\|", "MULACC", "y3"],
}


@pytest.mark.parametrize("target", TARGETS)
def test_programs_use_every_feature(target):
    text = "".join(generate(target, seed).text for seed in range(50))
    assert [feature for feature in EVERYWHERE + FEATURES[target] if not re.search(feature, text)] == []


@pytest.mark.parametrize("target", TARGETS)
def test_a_program_less_one_part_runs_and_often_differs(target):
    whole = generate(target, seed=2)
    expected = runs(read_text(whole.text), whole)
    smaller = [generate(target, 2, frozenset([part])) for part in whole.parts[-8:]]
    found = [difference(expected, read_text(each.text), whole) for each in smaller]
    assert {failure.kind for failure in found if failure} == {"wrong results"}
    assert difference(expected, read_text(generate(target, 2).text), whole) is None
