"""Hold the description and the output against an encoder that knows only the field layout."""

import re
from itertools import product
from random import Random

import pytest

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.driver.build import build
from ppca.driver.options import LEVELS, Options
from tests.support.c80_words import Misfit, encode, packets
from tests.support.generators import generate
from tests.support.references import REFERENCES
from tests.support.samples import built

# No two write one register, so only the formats can keep them apart.
MULTIPLIES = ["d7 = d1 * d2", "d7 =um d1 * d2"]
ALU = [
    "nop",
    "eint",
    "d1 = d2 + d3",
    "d1 = d2 & d3",
    "d1 = d2 + 31",
    "d1 = d2 + 33",
    "d1 = a1 + d3",
    "x1 = ~d2",
    "d1 = lc0 + 100",
    "d1 =[lt] d2 + d3",
    "d1 =[lt] 1000",
    "d1 =[.ncvz] d2 + d3",
    "d1 = d3[n]d2 + d4",
    "d1 = d1 + (d2 << 3)",
    "d1 = ealu(MIX: d2 + (d3 << 3))",
    "d1 = ealu(MIX: d2 + (d3 & d4))",
    "br =[lt] d2 + d3",
]
LOCAL = ["d4 = *a0++", "d4 =b *(a0 + 15)", "d4 =h *(a0 + 16)", "x0 = *a0", "*(a0 + x2) = d4", "*a0 = iprs"]
GLOBAL = [
    "d5 = *(a8 + 28)",
    "d5 = *(a8 + 32)",
    "x8 = *a8",
    "lr1 = *a8",
    "d5 =[lt] *a8",
    "*a8 = d3[n]d2",
    "d5 =g lc0",
    "d5 =g[lt] d6",
    "d5 =g[ge] d6",
    "x8 =ub2 d6",
    "d5 = *(xba + 8)",
]
# The formats have room for these, but the chip may not do what they say.
DOUBTFUL = r"\* d2 \|\| d1 =\["


def fits(operations):
    try:
        return 0 <= encode(operations) < 2**64
    except Misfit:
        return False


def is_legal(operations):
    try:
        return bool(read_text(f" {' || '.join(operations)}"))
    except Error:
        return False


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", [name for name in REFERENCES if name.startswith("c80/")])
@pytest.mark.sweep(every=3, longest="-3|(dct8|median3x3|ratio)-2")
def test_packets_of_samples_fit(name, level):
    found = packets(built(name, level).text)
    assert found
    assert [packet for packet in found if not fits(packet)] == []


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.sweep(every=2)
def test_packets_of_generated_programs_fit(seed):
    found = packets(build(read_text(generate("c80", seed).text), Options(check=False)).text)
    assert found
    assert [packet for packet in found if not fits(packet)] == []


def test_description_allows_exactly_what_fits():
    choices = product(*([None, *each] for each in (MULTIPLIES, ALU, LOCAL, GLOBAL)))
    words = [list(filter(None, choice)) for choice in choices]
    small, large = [w for w in words if 0 < len(w) <= 2], [w for w in words if len(w) > 2]
    for word in small + Random(0).sample(large, 200):
        assert is_legal(word) == (fits(word) and not re.search(DOUBTFUL, " || ".join(word))), word


@pytest.mark.parametrize(
    "packet",
    [
        "d1 = d2 + (d3 << 4)",
        "d1 = d2 & d3 & d4",
        "d1 = d1 & (d2 >>s 4)",
        "d1 = d1 ^ (d2 >>u -d3)",
        "d1 = d2 | (d3 >>s -d0)",
        "d1 = ealu(MIX: d2 & (d3 >>s 4))",
        "d1 = d2 * d3 || dint",
        "d1 = a0 + a1",
        "d1 = d2[n]d1",
        "d1 = *(a0 + x8)",
        "d1 =h *(a0 + 65536)",
        "d1 = d2 + d3 || d4 = d5 + d6",
        "d1 = *a0 || d2 = *a1",
        "d1 = *a8 || d2 =g d3",
    ],
)
def test_both_refuse(packet):
    assert not fits(packet.split(" || "))
    assert not is_legal(packet.split(" || "))


def test_known_word():
    # class 0, dst d1, src1 d2, src2 d3 | local: post-modify, d4, word, scaled, a1, 1
    data_unit = 0b1_000_0_00000000_001_010_10_0_011
    local = 0b0100_100_0_10_1_001 << 25 | 1
    assert encode(["d1 = d3 + d2", "d4 = *a1++"]) == data_unit << 39 | local
