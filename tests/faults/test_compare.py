"""`ppca compare` says "same" only of files that it has covered in full, and still says it of right outputs."""

import json
from pathlib import Path

import pytest

from isa.assembly.reader import read_file, read_text
from ppca.check.comparison import compare
from ppca.check.unproved import unproved
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options

PAIRS = Path(__file__).parent / "compare"
SAMPLES = Path(__file__).parents[2] / "samples"
KINDS = sorted(path.name.removesuffix("_a.s") for path in PAIRS.glob("*_a.s"))
UNDECIDABLE = {"word"}  # nothing is known of a raw word, so two of them may do the same


def read(text):
    return read_text(text.replace(" / ", "\n\t"), "k.s", "hexagon")


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("order", ["ab", "ba"])
def test_files_that_differ_are_not_the_same(kind, order, capsys):
    status = main(["compare", "--target", "hexagon", "--json", *(str(PAIRS / f"{kind}_{side}.s") for side in order)])
    assert (status, json.loads(capsys.readouterr().out)["same"]) == ((0, None) if kind in UNDECIDABLE else (1, False))


@pytest.mark.parametrize("kind", sorted(set(KINDS) - UNDECIDABLE))
def test_each_is_the_same_as_its_output(kind):
    source = read_file(PAIRS / f"{kind}_a.s", "hexagon")
    assert compare(source, build(source, Options()).program).same


@pytest.mark.parametrize("sample", ["abstraction", "switch18", "wide_calls"])
def test_private_tables_and_helpers_may_come_and_go(sample):
    source = read_file(SAMPLES / "shrink" / f"{sample}.p", None)
    assert compare(source, build(source, Options(level="s")).program).same


RETURN = ".globl f / f: jumpr r31 / "
SWITCH = "r1 = and(r1,#1) / r2 = memw(r1<<#2+##.Lt) / jumpr r2 / .La: jumpr r31 / .Lb: jump g / "
TABLE = " / .section .rodata / .p2align 2 / .Lt: .word .La, .Lb"
DIFFERENT = {
    "the contents of exported data": (RETURN + ".data / .globl v / v: .word 1", "word 1", "word 2"),
    "a string that is passed on": (
        '.globl f / f: r0 = ##s / jump puts / .section .rodata / s: .asciz "ab"',
        "ab",
        "ac",
    ),
    "the size of data": (RETURN + ".data / .globl v / v: .zero 8", "zero 8", "zero 4"),
    "the size of a common symbol": (RETURN + ".comm v, 8, 4", "v, 8", "v, 4"),
    "the alignment of a common symbol": (RETURN + ".comm v, 8, 8", "8, 8", "8, 4"),
    "the stated size": (RETURN + ".data / .globl v / v: .zero 8 / .size v, 8", "v, 8", "v, 4"),
    "data that becomes writable": (RETURN + ".section .rodata / .globl v / v: .word 1", ".rodata", ".data"),
    "a constructor": (RETURN + '.section .init_array,"aw" / .word f', " / .word f", ""),
    "a binding": (RETURN + ".globl g / g: jumpr r31", ".globl g", ".weak g"),
    "a visibility": (RETURN + ".hidden f", ".hidden f", ""),
    "an exported alias": (RETURN + "h: r0 = #1 / jumpr r31 / .globl g / .set g, h", "#1", "#2"),
    "a routine that only data names": (RETURN + "h: r0 = #1 / jumpr r31 / .data / ops: .word h", "#1", "#2"),
    "a routine that the GOT names": (".globl f / f: r0 = ##h@GOT / jumpr r31 / h: r0 = #1 / jumpr r31", "#1", "#2"),
    "a callback that is also called": (
        ".globl f / f: allocframe(#0) / call h / r0 = ##h / dealloc_return / h: r0 = #1 / jumpr r31",
        "#1",
        "#2",
    ),
}


@pytest.mark.parametrize("case", DIFFERENT)
def test_a_difference_outside_the_entries_is_found(case):
    text, before, after = DIFFERENT[case]
    first, second = read(text), read(text.replace(before, after))
    assert compare(first, read(text)).same
    assert compare(first, second).same is False
    assert compare(second, first).same is False


def test_data_may_be_spelled_in_another_way():
    data = RETURN + ".section .rodata / .globl v / v: "
    assert not compare(read(data + ".word 0x201 / .zero 2"), read(data + ".byte 1, 2, 0, 0 / .half 0")).difference


def test_a_label_that_is_handed_out_from_within_a_routine_leaves_it_undecided():
    text = ".globl f / f: r0 = ##.Lin / r1 = #3 / .Lin: r1 = add(r1,#1) / jumpr r31"
    result = compare(read(text), read(text.replace("r1 = add(r1,#1)", "r1 = #4")))
    assert result.same is None
    assert "`.Lin`" in result.proof.reason


def test_a_callback_is_not_taken_for_a_case_of_the_switch_before_it():
    text = ".globl f / f: r0 = ##h / " + SWITCH + "h: r0 = #7 / jumpr r31" + TABLE
    (doubt,) = unproved(read(text), read(text.replace("#7", "#8")))
    assert "`h`" in doubt
