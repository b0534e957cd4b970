"""Linking several programs."""

import pytest

from isa.assembly.layout import link, resolve
from isa.assembly.reader import read_text
from isa.diagnostics import Error


def linked(*texts):
    return link([read_text(text, f"{number}.s", "hexagon") for number, text in enumerate(texts)])


def test_globals_are_shared_and_locals_are_not():
    image = linked(".globl f\nown: nop\nf: nop", "own: call f\n call g\n call h")
    first, second = image.symbols
    assert first["f"] == second["f"] == image.exported["f"] == first["own"] + 4
    assert first["own"] != second["own"]
    assert list(image.undefined) == ["g", "h"]
    assert len(set(image.undefined.values())) == 2
    assert not any(
        s.address <= at < s.address + len(s.content) for s in image.segments for at in image.undefined.values()
    )


def test_a_global_defined_twice_is_an_error_unless_one_is_weak():
    with pytest.raises(Error, match="defined twice"):
        linked(".globl f\nf: nop", ".globl f\nf: nop")
    image = linked(".weak f\nf: call f", ".globl f\nf: nop")
    assert image.symbols[0]["f"] == image.symbols[1]["f"] == image.addresses[1][1]


def test_common_symbols_merge():
    first, second = linked(".comm shared,8,8\n.lcomm own,4", ".comm shared,8,8\n.local own\n.comm own,4").symbols
    assert first["shared"] == second["shared"]
    assert first["own"] != second["own"]


def test_a_definition_may_use_another_files_symbol():
    image = linked(".globl second\n.set second, table+4", ".data\n.globl table\ntable: .word second, 0")
    (segment,) = image.segments
    assert int.from_bytes(segment.content[:4], "little") == segment.address + 4


def test_definitions_that_need_each_other():
    with pytest.raises(Error, match="in terms of itself"):
        linked(".globl a\n.set a, b", ".globl b\n.set b, a")


def test_a_pc_relative_operand_is_measured_from_its_packet():
    image = linked("nop\nr0 = add(pc,##table@PCREL+4)\n.data\ntable: .word 0, 0")
    *_, (_, address, _, packet) = image.packets()
    assert address + resolve(packet.ops[0].args[-1], image.symbols[0], address) == image.symbols[0]["table"] + 4


def test_data_does_not_move_when_code_grows():
    short, long = (linked(f".rept {count}\nnop\n.endr\n.data\ntable: .word 1\n.lcomm z,64") for count in (1, 2000))
    assert short.symbols[0]["table"] == long.symbols[0]["table"]
    assert (long.text_bytes, long.data_bytes) == (8000, 4)
