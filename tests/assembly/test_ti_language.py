"""TI's assembler language. No such assembler is at hand, so the expected values are worked out here."""

import pytest

from isa.assembly.layout import link
from isa.assembly.printer import print_program
from isa.assembly.program import Label
from isa.assembly.reader import read_file, read_text
from tests.support.assembly import data, of_kind, packets

STRUCTURES = """\
point   .struct
tag     .byte
x       .half
y       .word 2
length  .endstruct
shape   .struct
kind    .byte
corner  .tag point
        .endstruct
        .byte point.x, point.y, length, shape.corner.y"""


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" .byte 1Fh, 101b, 17q, 0x10, 'A', ';', -1", [31, 5, 15, 16, 65, 59, 255]),
        (" .byte 1 + 2 << 2, 6 & 3 + 1, 2 < 3, 1 = 2, -7 / 2, 1 | 2 ^ 3", [12, 4, 1, 0, 253, 1]),
        (" .byte N\nN .set M + 1\nM .equ 2", [3]),
        (' .string "a;b", 10\n .cstring "c"', [97, 59, 98, 10, 99, 0]),
        (" .byte 1\n .half 0x203\n .space 1\n .align 4", [1, 0, 2, 3, 0, 0, 0, 0]),
        (" .byte (last - first) / 2\nfirst: .space 4\nlast:", [2, 0, 0, 0, 0]),
        (" .eval 0, i\n .loop\n .byte i * i\n .eval i + 1, i\n .break i = 4\n .endloop", [0, 1, 4, 9]),
        (' .asg "1, 2", two\n .asg two, more\n .byte more, 3', [1, 2, 3]),
        (" .if 0\n .if 1\n .byte 1\n .endif\n .elseif 1\n .byte 2\n .else\n .byte 3\n .endif", [2]),
        ("m .macro a, b\n .byte b, a\n .endm\n m 1, 2, 3", [2, 3, 1]),
        ("a .set 7\nb .set 8\nm .macro a, b\n .byte a, b\n .endm\n m b, a", [8, 7]),
        ("m .macro n\n .if n = 0\n .mexit\n .endif\n .byte n\n m n-1\n .endm\n m 3", [3, 2, 1]),
        ("m .macro n\n .var t\n .eval n * 2, t\nc:n: .set t\n .endm\n m 4\n .byte c4", [8]),
        (
            'm .macro s, t\n .byte $symlen(s), $symlen(t), $symcmp(s, "abc"), $isreg(s)\n .endm\n m abc',
            [3, 0, 0, 0],
        ),
        (' .byte $isdefed("N")\nN .set 1\n .byte $isdefed("N")\n .end\n .byte 9', [0, 1]),
        (STRUCTURES, [2, 4, 12, 8]),
    ],
)
def test_data_before_and_after_printing(text, expected):
    program = read_text(" .data\n" + text)
    assert list(data(program)) == expected
    assert list(data(read_text(print_program(program), "out.s"))) == expected


def test_a_label_moves_with_the_word_that_is_aligned():
    image = link([read_text(" .data\nfirst: .byte 1\nsecond: .word 2\n")])
    assert image.symbols[0]["second"] - image.symbols[0]["first"] == 4


def test_each_macro_call_has_its_own_labels():
    program = read_text("wait .macro\nagain?: br =[nz] again?\n .endm\n wait\n wait\n$1: br = $1\n .newblock\n$1: nop")
    labels = [label.name for label in of_kind(program, Label)]
    assert len(set(labels)) == 4
    assert [packet[0].split()[-1] for packet in packets(program)[:3]] == labels[:3]


def test_a_macro_may_join_the_packet_before_it():
    assert len(packets(read_text("load .macro v\n || v = *a0\n .endm\n d1 = d2 + d3\n load d4\n"))) == 1


def test_a_constant_is_printed_by_name_only_where_that_holds_everywhere():
    source = "N .set 4\nK .set 1\n d1 = N\n d1 = d2 + N*2\n d1 = K\nK .set 2\n d1 = LATE\nLATE .set 3\n"
    assert packets(read_text(source)) == [["d1 = N"], ["d1 = d2 + (N*2)"], ["d1 = 1"], ["d1 = 3"]]


def test_includes_and_definitions(tmp_path):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib" / "half.i").write_text("HALF .set SIZE / 2\n")
    (tmp_path / "k.p").write_text(" .copy half.i\n .data\n .byte HALF\n")
    program = read_file(tmp_path / "k.p", None, [tmp_path / "lib"], {"SIZE": "12"})
    assert program.includes == (str(tmp_path / "lib" / "half.i"),)
    assert data(program) == data(read_text(print_program(program))) == b"\6"
