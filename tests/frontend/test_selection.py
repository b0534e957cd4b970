"""The usual idioms of C get the instructions that a programmer would choose, and constant divisors are exact."""

import numpy as np
import pytest

import ppca
from ppca.driver.output import serial_text
from ppca.frontend.sources import Reader
from tests.support.toolchain import require_toolchain

DIVIDENDS = {  # in C, from the word `a`
    "a": (-(1 << 31), (1 << 31) - 1),
    "(unsigned)a": (0, (1 << 32) - 1),
    "(a & 0x7fffffff)": (0, (1 << 31) - 1),
    "(a & 0x1ffff)": (0, (1 << 17) - 1),
    "(short)a": (-(1 << 15), (1 << 15) - 1),
    "(unsigned short)a": (0, (1 << 16) - 1),
    "(signed char)a": (-128, 127),
    "(unsigned char)a": (0, 255),
}
DIVISORS = (3, 7, 10, 14, 255, 641, 1000, 32767, 86400, 0x7FFFFFFF, -5, -100)


def hardest(least, most, divisor):
    """A reciprocal errs most just beside the multiples that are furthest from zero."""
    multiples = (end // abs(divisor) * abs(divisor) + step * divisor for end in (least, 0, most) for step in (-1, 0, 1))
    return [
        value for each in (least, most, *multiples) for value in range(each - 1, each + 2) if least <= value <= most
    ]


@pytest.mark.parametrize("target", ["hexagon", "c80"])
@pytest.mark.parametrize("dividend", DIVIDENDS)
@pytest.mark.sweep(every=3)
def test_a_quotient_by_a_constant_is_exact(dividend, target, tmp_path):
    require_toolchain()
    divisors = [each for each in DIVISORS if each > 0 or "(unsigned)" not in dividend]
    lines = (f"int by{number}(int a) {{ return {dividend} / {each}; }}" for number, each in enumerate(divisors))
    (tmp_path / "k.c").write_text("\n".join(lines))
    program = ppca.load(tmp_path / "k.c", target)
    for number, divisor in enumerate(divisors):
        values = np.array(hardest(*DIVIDENDS[dividend], divisor))
        expected = (values - np.fmod(values, divisor)) // divisor
        assert [program.call(f"by{number}", int(each) % 2**32).value for each in values] == list(expected % 2**32)


@pytest.mark.parametrize(
    ("expression", "instruction"),
    [
        ("(signed char)(a + b)", "sxtb("),
        ("(short)a * (short)b", ".l,"),
        ("a > 1000 ? 1000 : a", "min("),
        ("__builtin_abs(*(short *)a)", "= memh("),
        ("a / 3", "= mpy("),
        ("__builtin_popcount(a)", "popcount("),
        ("__builtin_ctz(a)", "ct0("),
        ("__builtin_bswap32(a)", "swiz("),
        ("__builtin_elementwise_add_sat(a, b)", ":sat"),
        (
            "({ long long t = (long long)a * b; t > 0x7fffffff ? 0x7fffffff : t < ~0x7fffffff ? ~0x7fffffff : t; })",
            "sat(",
        ),
    ],
)
def test_an_idiom_gets_its_instruction(expression, instruction, tmp_path):
    require_toolchain()
    (tmp_path / "k.c").write_text(f"int f(int a, int b) {{ return {expression}; }}")
    code = (line.partition("//")[0] for line in serial_text(Reader("hexagon").file(tmp_path / "k.c")).splitlines())
    assert instruction in "\n".join(code)


def test_the_code_does_not_depend_on_where_lines_break(tmp_path):
    require_toolchain()

    def cycles(space):
        (tmp_path / "k.c").write_text(f"int f(int a, int b) {{ int sum = a + b;{space}return sum < 0 ? 0 : sum; }}")
        return ppca.load(tmp_path / "k.c", "c80").call("f", 3, 4).cycles

    assert cycles("\n") == cycles(" ")
