"""The random programs hold what they are meant to, and comparing their runs can fail."""

import re
from itertools import islice

import pytest

from isa.assembly.reader import read_text
from tests.support.differential import difference, runs
from tests.support.generators import TARGETS, generate

SEEDS = 80
EVERYWHERE = [
    r"\.restrict",
    r"\.entry",
    r"\.globl main",
    r"\.trip",
    "count1",
    "sibling",
    "external",
    "_local",
    r" port_\w+\b.*device",
    r"\.volatile marked_port",
    r"\.data\n.*\n.*\n.*\.word \d+\n",
    "cold",
    r"\.word \w+_mark",
    r"(?i)call.*helper",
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
    "hexagon": [";", r"\.new", r"\.hi", "endloop0:endloop1", ":sat", "jumpr t", r"\br7", r"\.weak tuning", "call hook"],
    "vliw3": [r"\|\|", "JUMP", r"\br7"],
    "dsp2": [r"\|\|", "MULACC", "y3"],
}


@pytest.mark.parametrize("target", TARGETS)
def test_programs_use_every_feature(target):
    text = "".join(generate(target, seed).text for seed in range(SEEDS))
    assert [feature for feature in EVERYWHERE + FEATURES[target] if not re.search(feature, text)] == []


@pytest.mark.parametrize("target", TARGETS)
def test_a_program_less_one_part_runs_and_often_differs(target):
    found = []
    for seed in range(4):
        whole = generate(target, seed, reliances=False)
        expected = runs(read_text(whole.text), whole)
        assert difference(expected, read_text(whole.text), whole) is None
        smaller = (generate(target, seed, frozenset([part]), reliances=False) for part in whole.parts[-3:])
        found += (difference(expected, read_text(each.text), whole) for each in smaller)
    assert {failure.kind for failure in found if failure} == {"wrong results"}


# Each leaves memory and results as a careless optimizer would, and breaks only what others rely on.
DAMAGES = {
    "a load of the device is repeated": (
        r"(?m)^ *(\w+) = memw\(\w*port_r\+#\d+\)\n",
        r"\g<0>\g<0>",
        "the device's accesses",
    ),
    "a marked access leaves its label": (r"(?m)^\w+_mark:\n", r"\g<0>nop\n", "_mark"),
    "a weak alias is resolved": ("call hook", "call helper", ""),
    "a weak constant is taken as it stands": (r"\.weak tuning", "", ""),
    "a callee takes a register that its caller keeps": (r"(?m)^helper:\n", r"\g<0>r3:2 = #0\n", ""),
}


@pytest.mark.parametrize("damage", DAMAGES)
def test_the_runs_show_what_others_rely_on(damage):
    pattern, replacement, named = DAMAGES[damage]
    programs = (generate("hexagon", seed) for seed in range(200))
    for generated in islice((each for each in programs if re.search(pattern, each.text)), 8):
        damaged = read_text(re.sub(pattern, replacement, generated.text))
        if found := difference(runs(read_text(generated.text), generated), damaged, generated):
            assert named in found.detail
            return
    pytest.fail("no run differs")
