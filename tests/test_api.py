"""The keywords of `optimize`, and the kinds of value that `call` takes and gives."""

import numpy as np
import pytest

import ppca
from ppca.tools.run.settings import parse_value

NEGATE = """
        .target hexagon
        .globl negate, total
negate: r2 = memw(r0+#0)
        r2 = neg(r2)
        memw(r0+#0) = r2
        r0 = r2
        jumpr r31
total:  r3:2 = memd(r0+#0)
        r5:4 = memd(r0+#8)
        r1:0 = add(r3:2,r5:4)
        jumpr r31
"""


@pytest.fixture(scope="module")
def program():
    return ppca.load(NEGATE)


def test_lists_and_bytearrays_are_updated_in_place(program):
    words, raw = [5, 6], bytearray([1, 0, 0, 0])
    run = program.call("negate", words)
    assert (words, run.value, run.signed_value) == ([-5, 6], 2**32 - 5, -5)
    program.call("negate", raw)
    assert raw == b"\xff" * 4
    raw += b"\2\0\0\0"
    program.call("negate", memoryview(raw)[4:])
    assert raw == b"\xff" * 4 + b"\xfe\xff\xff\xff"


@pytest.mark.parametrize("fixed", [b"\1\0\0\0", (1, 2)])
def test_what_cannot_change_may_only_be_read(program, fixed):
    assert program.call("negate", fixed[:0] + type(fixed)([0] * 4)).value == 0
    with pytest.raises(ppca.Error, match="read-only"):
        program.call("negate", fixed)


@pytest.mark.parametrize("wrong", [[1.5], [2**32], [-1, 2**31]])
def test_a_list_holds_words(program, wrong):
    with pytest.raises(ppca.Error, match="32-bit integers"):
        program.call("negate", wrong)


def test_double_words(program):
    run = program.call("total", np.array([-(2**40), 7], np.int64))
    assert (run.value, run.value64, run.signed_value64) == (7, 2**64 - 2**40 + 7, 7 - 2**40)
    assert parse_value("x", f"u64:{2**64 - 1},1").tolist() == [2**64 - 1, 1]
    assert parse_value("x", "i64:-2,0xffffffffffffffff").tolist() == [-2, -1]


def test_keywords_are_the_commands_options(tmp_path):
    (tmp_path / "body.inc").write_text(" r0 = add(r0,#STEP)\n")
    source = '.globl f\nf:\n.include "body.inc"\n jumpr r31\n'
    result = ppca.optimize(source, "hexagon", defines={"STEP": 12}, includes=[tmp_path], check=False, effort=5)
    assert ppca.load(result).call("f", 30).value == 42
    assert result.report["checks"]["proof"].startswith("not checked")
    with pytest.raises(ppca.Error, match="effort"):
        ppca.optimize(source, "hexagon", effort=-1)


def test_spilling_is_asked_for():
    source = ".reg p a, b, c, d, e\n.globl f\nf:\n" + "".join(f" {name} = cmp.gt(r0,#1)\n" for name in "abcde")
    source += " a = and(a,and(b,c))\n a = or(a,and(d,e))\n r0 = a\n jumpr r31\n"
    with pytest.raises(ppca.Error, match="out of registers"):
        ppca.optimize(source, "hexagon")
    assert ppca.load(ppca.optimize(source, "hexagon", spill=True)).call("f", 2).value == 0xFF
