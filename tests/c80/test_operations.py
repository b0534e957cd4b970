"""Each kind of C80 operation, as a user would type it, against its meaning in plain Python."""

from random import Random

import numpy as np
import pytest

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.tools.run.running import Program

WORD = 2**32
EDGES = (0, 1, 31, 32, 0x80, 0xFF00, 0x7FFFFFFF, 0x80000000, 0x80808080, WORD - 1)


def signed(value, bits=32):
    return (value + 2 ** (bits - 1)) % 2**bits - 2 ** (bits - 1)


def rotated(value, amount):
    return value * (WORD + 1) >> 32 - amount % 32


def lanes(value, bits):
    return [value >> low & 2**bits - 1 for low in range(0, 32, bits)]


def packed(values, bits):
    return sum(value % 2**bits << bits * place for place, value in enumerate(values))


def lanewise(function, bits, a, b):
    return [function(x, y) for x, y in zip(lanes(a, bits), lanes(b, bits), strict=True)]


def load(*lines):
    return Program([read_text("\n ".join(["", ".linear", *lines, "br = iprs"]))])


def triples():
    random = Random(0)
    for _ in range(40):
        a, b, c = (random.choice([random.choice(EDGES), random.getrandbits(32)]) for _ in range(3))
        yield a, b, random.choice([b, c, c])


# What d1 holds afterwards, if d1, d2 and d3 held a, b and c. A semicolon stands for a new line.
MEANINGS = {
    "d1 = 5 - d2": lambda a, b, c: 5 - b,
    "d1 = d2 + -1": lambda a, b, c: b - 1,
    "d1 = ~d2 & d3": lambda a, b, c: ~b & c,
    "d1 = ~(d2 | d3)": lambda a, b, c: ~(b | c),
    "a15 = d1 + d2; d1 = d2 + d3 + cin": lambda a, b, c: b + c + (a + b >= WORD),
    "d1 = (d2 << 4)": lambda a, b, c: b << 4,
    "d1 = d2 << d3": lambda a, b, c: b << c % 32,
    "d1 = d2 >> 4": lambda a, b, c: signed(b) >> 4,
    "d1 = d2 >>u -d3": lambda a, b, c: b >> -c % 32,
    r"d1 = d2\\d3": lambda a, b, c: rotated(b, c),
    r"d1 = d2 ^ 1\\d3": lambda a, b, c: b ^ 1 << c % 32,
    r"d1 = d2 & ~(1\\7)": lambda a, b, c: b & ~128,
    "d1 = d2 & %d3": lambda a, b, c: b % 2 ** (c % 32),
    "d1 = d2 & %!d3": lambda a, b, c: b % 2 ** (c % 32 or 32),
    "d1 = d2 | ~%8": lambda a, b, c: b | ~255,
    "d1 = d1 - (d2 << 3)": lambda a, b, c: a - 8 * b,
    "d1 = (d2 >>s 3) + d1": lambda a, b, c: a + signed(b) // 8,
    "x1 = d1 + (d2 << 2); d1 = x1": lambda a, b, c: a + 4 * b,
    "d0 = d1; d1 = d3 + (d2 << d0)": lambda a, b, c: c + (b << a % 32),
    r"d0 = 8; d1 = d1 + (d2\\d0 & d3)": lambda a, b, c: a + (rotated(b, 8) & c),
    "d1 = d1 - (d2 | ~d3)": lambda a, b, c: a - (b | ~c),
    "d1 = d1 & d2 & d3": lambda a, b, c: a & b & c,
    "d1 = d2 ^ ~d1 ^ d3": lambda a, b, c: b ^ ~a ^ c,
    "d1 = d2 | 9 | d1": lambda a, b, c: b | 9 | a,
    "d1 = (d2 & d3) | d1": lambda a, b, c: b & c | a,
    "d1 = (d2 | d1) & ~d3": lambda a, b, c: (b | a) & ~c,
    "d1 = d3 ^ (d1 & d2)": lambda a, b, c: c ^ a & b,
    "d1 = (d1 & 0xFF00) | d2": lambda a, b, c: a & 0xFF00 | b,
    "d1 = (d1 & d3) | (d2 & ~d3)": lambda a, b, c: a & c | b & ~c,
    "d1 = (d2 & d3) | (d1 & ~d3)": lambda a, b, c: b & c | a & ~c,
    "d1 = (d2 & d1) | (d3 & ~d1)": lambda a, b, c: b & a | c & ~a,
    r"d1 = (d1 & ~%8) | (d2\\8 & %8)": lambda a, b, c: a & ~255 | b >> 24,
    "d1 = lmo(d2)": lambda a, b, c: b.bit_length() - 1,
    "d1 = rmo(d2)": lambda a, b, c: f"1{b:032b}"[::-1].index("1"),
    "d1 = lmbc(d2)": lambda a, b, c: max(signed(b), ~signed(b)).bit_length() - 1,
    "d1 = rmbc(d2)": lambda a, b, c: next((n for n in range(32) if b >> n & 1 != b & 1), 32),
    "a15 = d1; d1 = d3[n]d2 + 1": lambda a, b, c: (c if signed(a) < 0 else b) + 1,
    "d1 = d2 * d3": lambda a, b, c: signed(b, 16) * signed(c, 16),
    "d1 =u d2 * d3": lambda a, b, c: b % 65536 * (c % 65536),
    "d1 =sh1 d2": lambda a, b, c: signed(b) >> 16,
    "d1 =ub2 d2": lambda a, b, c: lanes(b, 8)[2],
    "d1 =rb d2": lambda a, b, c: b % 256 * 0x01010101,
    "d1 = d2 + d3 || d1 = d2 * d3": lambda a, b, c: b + c,
    "a15 = d1; d1 = d2 + d3 || d1 =[n]g d2": lambda a, b, c: b if signed(a) < 0 else b + c,
    "d1 = &*(a15 + 1000)": lambda a, b, c: 1000,
    "d1 = &*(pba + 16)": lambda a, b, c: 0x01000010,
    "x8 = d2; d1 =h &*(pba + [x8])": lambda a, b, c: 0x01000000 + 2 * b,
    "sr = 0x24; d1 =m d2 + d3": lambda a, b, c: packed(lanewise(int.__add__, 8, b, c), 8),
    "sr = 0x2D; d1 =m d2 - d3": lambda a, b, c: packed(lanewise(int.__sub__, 16, b, c), 16),
    "sr = 0x24; d4 =mc d2 + d3; d1 = mf":
        lambda a, b, c: packed(lanewise(lambda x, y: x + y > 255, 8, b, c), 1),
    "sr = 0x2D; d4 =mz d2 - d3; d1 = @mf":
        lambda a, b, c: packed(lanewise(lambda x, y: -(x == y), 16, b, c), 16),
    "sr = 0x64; mf = d1; d4 =mc d2 - d3; d1 = mf":
        lambda a, b, c: 16 * a + packed(lanewise(int.__ge__, 8, b, c), 1),
    "sr = 0x24; d1 =mc d2 - d3; d1 = (d2 & @mf) | (d3 & ~@mf)":
        lambda a, b, c: packed(lanewise(max, 8, b, c), 8),
    r"d0 = MIX; d1 = ealu(MIX: d3 + (d2\\8 & %8))": lambda a, b, c: c + (b >> 24),
    "d0 = MIX; d1 =um d2 * d3 || d4 = ealu(MIX: d1)":
        lambda a, b, c: packed(lanewise(int.__mul__, 8, b, c)[:2], 16),
    "d0 = MIX; d1 =u (d2 * d3) << 2 || d4 = ealu(MIX: d1)": lambda a, b, c: 4 * (b % 65536) * (c % 65536),
    "mf = d1; d2 = d2 | 1; d2 = d2 >>u 1; d2 = ~d2; lrse0 = 31; d4 = 0; d5 = 0; "
    "d5 = divi(d2, d4 = d5[n]d4); d1 = mf": lambda a, b, c: a // (b // 2 + 1),
}  # fmt: skip

# Whether each holds after `a15 = b - c`
CONDITIONS = {
    "eq": lambda b, c: b == c,
    "nz": lambda b, c: b != c,
    "lt": lambda b, c: signed(b) < signed(c),
    "le": lambda b, c: signed(b) <= signed(c),
    "gt": lambda b, c: signed(b) > signed(c),
    "ge": lambda b, c: signed(b) >= signed(c),
    "lo": lambda b, c: b < c,
    "ls": lambda b, c: b <= c,
    "hi": lambda b, c: b > c,
    "c": lambda b, c: b >= c,
    "p": lambda b, c: signed(b - c) > 0,
    "n": lambda b, c: signed(b - c) < 0,
    "nn": lambda b, c: signed(b - c) >= 0,
    "v": lambda b, c: signed(b - c) != signed(b) - signed(c),
    "nv": lambda b, c: signed(b - c) == signed(b) - signed(c),
}

# The element that is read, and the one that the base is left at, from element 20 with an index of 4 bytes
ADDRESSES = {
    "*{a}": (20, 20),
    "*{a}++": (20, 21),
    "*{a}--": (20, 19),
    "*++{a}": (21, 21),
    "*--{a}": (19, 19),
    "*({a} + 6)": (23, 20),
    "*({a} + -6)": (17, 20),
    "*({a} - [12])": (8, 20),
    "*({a} + {x})": (22, 20),
    "*({a} - [{x}])": (16, 20),
    "*({a}++={x})": (20, 22),
    "*({a}--=[2])": (20, 18),
    "*({a} += [{x}])": (24, 24),
    "*({a} -= 30)": (5, 5),
}


@pytest.mark.parametrize("text", MEANINGS)
def test_meaning(text):
    program = load(*text.split("; "))
    for a, b, c in triples():
        run = program.run(settings={"d1": a, "d2": b, "d3": c})
        assert run.registers["d1"] == MEANINGS[text](a, b, c) % WORD, (a, b, c)


@pytest.mark.parametrize("name", CONDITIONS)
def test_condition_outlasts_what_leaves_the_flags_alone(name):
    between = ["d4 =g d2", "d4 = d2 * d3", "d4 =[.ncvz] d2 + d3", "d4 =uh1 d2", "lr0 = 0"]
    program = load("d1 = 0", "a15 = d2 - d3", *between, f"d1 = [{name}] 1")
    for _, b, c in triples():
        assert program.run(settings={"d2": b, "d3": c}).registers["d1"] == CONDITIONS[name](b, c)


@pytest.mark.parametrize(("base", "index"), [("a1", "x2"), ("a9", "x8")])
@pytest.mark.parametrize("address", ADDRESSES)
def test_addressing(address, base, index):
    program = load(f"{base} = d2 + 40", f"d1 =h {address.format(a=base, x=index)}", f"d3 = {base} - d2")
    run = program.run(settings={"d2": np.arange(40, dtype=np.int16), index: 4})
    assert (run.registers["d1"], run.registers["d3"] // 2) == ADDRESSES[address]


@pytest.mark.parametrize("modifier", ["=h[lt]", "=[lt]h", "=sh [lt]"])
def test_failed_access_still_modifies_its_base(modifier):
    program = load("a8 = d2", "a15 = d2 - d2", f"d1 {modifier} *a8++", "d3 = a8 - d2")
    run = program.run(settings={"d1": 7, "d2": np.ones(1, np.int16)})
    assert (run.registers["d1"], run.registers["d3"]) == (7, 2)


def test_extended_operation_needs_its_word_in_d0():
    program = load("d0 = OTHER", "d1 = ealu(SUM: d2 + d3)", "d4 = ealu(OTHER: d2 + d3)")
    run = program.run(settings={"d2": 1, "d3": 2})
    assert run.registers["d4"] == 3 != run.registers["d1"]


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("d1 = d2 + (d3 << 1)", "cannot take `d1` and `d2`"),
        ("d1 = d1 | d2 & d3", "cannot take|unknown instruction"),
        ("d1 = (d1 & d3) | (d2 & ~d4)", "unknown instruction"),
        ("d1 = d4[n]d3", "cannot take `d4` and `d3`"),
        ("d1 = d2 >>u d3", "negated amount"),
        ("d1 =[lt] d2 * d3", "cannot be conditional"),
        ("d1 =um d2 * d3", "needs an EALU"),
        ("d1 =[lt] *a0", "`a0`.* cannot stand here"),
    ],
)
def test_refusal(text, complaint):
    with pytest.raises(Error, match=complaint):
        load(text)
