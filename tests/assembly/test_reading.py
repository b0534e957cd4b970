"""What the reader makes of operations, comments and ppca's directives, and what the printer gives back."""

from pathlib import Path

import pytest

from isa.assembly.printer import print_program
from isa.assembly.program import Hint, Label, Packet, Unmodelled
from isa.assembly.reader import read_file, read_text
from isa.targets import FOLDER
from tests.support.assembly import of_kind, packets

SAMPLES = sorted((Path(__file__).parents[2] / "samples").glob("*/*.p"))

TI = """\
* Twice the first element
from    .reg la
        .reg d v
twice:  .entry from
        ; fetch it
        v =uh *from++   ; café
        d5 = v + v || *a8 = v
        d1 = d2 + 1Fh
     || d3 = *a1
        br = iprs
        nop
        nop
        .uexit d5
"""
GNU = """\
        .target hexagon
        .reg r a
        .reg d wide
f:      /* one
           two */
        { a = add(r0,#1); wide.hi = r1 } // café
        {
            r1:0 = wide
            r2 = a
        } : endloop01
1:      jump 1b
"""


def test_ti_joins_on_the_same_or_the_next_line():
    assert [len(packet) for packet in packets(read_text(TI))] == [1, 2, 2, 1, 1, 1]


def test_gnu_packets_span_lines_and_take_suffixes():
    assert packets(read_text(GNU))[:2] == [
        ["a = add(r0,#1)", "wide.hi = r1"],
        ["r1:0 = wide", "r2 = a", ":endloop0", ":endloop1"],
    ]


def test_a_suffix_may_stand_on_the_next_line():
    assert packets(read_text("{ nop }\n  :endloop0", target="hexagon")) == [["nop", ":endloop0"]]


def test_comments_go_with_their_operations():
    assert of_kind(read_text(TI), Packet)[0].ops[0].comments == ("fetch it", "café")
    assert of_kind(read_text(GNU), Packet)[0].ops[1].comments == ("café",)


@pytest.mark.parametrize(
    ("source", "name"), [(TI, "ti.p"), (GNU, "gnu.p"), *((path.read_text(), str(path)) for path in SAMPLES)]
)
def test_a_printed_program_reads_back_the_same(source, name):
    program = read_text(source, name)
    again = read_text(print_program(program), name)
    assert packets(again) == packets(program)
    assert print_program(again) == print_program(program)


@pytest.mark.parametrize("source", [TI, GNU], ids=["ti", "gnu"])
@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "\ufeff" + text,
        lambda text: text.rstrip("\n"),
        lambda text: text.replace("\n        ", "\n\t").replace("\t   two", "           two"),
        lambda text: text.replace(".reg", ".REG").replace(".target", ".TARGET"),
        lambda text: text.replace("d5", "D5").replace("r1", "R1"),
    ],
)
def test_files_as_people_save_them(source, save, tmp_path):
    path = tmp_path / "my kernel.p"
    path.write_bytes(save(source).encode())
    assert print_program(read_file(path)) == print_program(read_text(source))


def test_comments_survive_byte_for_byte(tmp_path):
    path = tmp_path / "k.p"
    path.write_bytes(b";;; \xe9t\xe9\nf: nop ; caf\xc3\xa9 \xff\n")
    printed = print_program(read_file(path)).encode("utf-8", "surrogateescape")
    assert b";;; \xe9t\xe9\n" in printed
    assert b"; caf\xc3\xa9 \xff\n" in printed


@pytest.mark.parametrize(
    ("body", "slots"),
    [
        (" br = f\n nop\n nop", [2, 0, 0]),
        (" .linear\n br = f\n nop\n nop\n .ujump f", [0, 0, 0]),
        (" .nodelay\n br = f\n nop\n nop\n .ujump f", [2, 0, 0]),
        (" .nodelay\n br = f\n .ujump f\n nop\n nop", [0, 0, 0]),
        (" .nodelay\n br =[z] f\n d1 = d2\n br = f", [0, 0, 2]),
        (" lrse0 = 3\n nop", [0, 0]),
    ],
)
def test_delay_slots(body, slots):
    assert [packet.slots for packet in of_kind(read_text("f:\n" + body), Packet)] == slots


def test_an_output_keeps_its_hints_as_comments():
    program = read_text("f:\n .entry from=a0, a8\n nop\n .trip 2, 8, 2\n", "out.s")
    printed = print_program(program)
    assert "; ppca: .entry from=a0, a8" in printed
    entry, trip = of_kind(read_text(printed, "out.s"), Hint)
    assert [(item.name, item.register.name) for item in entry.items] == [("from", "a0"), ("a8", "a8")]
    assert trip.numbers == (2, 8, 2)


def test_a_redeclared_variable_is_another_variable():
    first, second = of_kind(read_text("v .reg d\n v = 1\nv .reg la\n v = 2\n"), Packet)
    assert not {unit for unit in first.ops[0].written_units & second.ops[0].written_units if "v" in unit}


def test_a_variable_may_be_named_like_a_label_or_a_mnemonic():
    jump, copy = of_kind(read_text(" .reg d next\nnext: br = next\n d1 = next\n"), Packet)
    assert not any(read.register.virtual for read in jump.ops[0].reads)
    assert any(read.register.virtual for read in copy.ops[0].reads)
    assert packets(read_text(" .reg r add, jump\n add = add(add,jump)", target="hexagon")) == [["add = add(add,jump)"]]


def test_an_alias_names_a_register():
    assert packets(read_text("sum .set d3\n sum = sum + 1\n")) == [["d3 = d3 + 1"]]


def test_numeric_labels_find_the_nearest_definition():
    program = read_text("1: jump 1f\n1: jump 1b\n jump 1b\n", target="hexagon")
    second = of_kind(program, Label)[1].name
    assert packets(program) == [[f"jump {second}"]] * 3


def test_an_operation_that_names_its_own_address_gets_a_label():
    program = read_text(" nop\n jump .\n", target="hexagon")
    assert program.statements[2].ops[0].args[0].symbol == program.statements[1].name


def test_only_a_plain_file_passes_an_unknown_packet_through():
    program = read_text("{ r0 = #1\n z = vmem(r1+#0) }:endloop0\n", "lib.s", "hexagon")
    (packet,) = of_kind(program, Unmodelled)
    assert (packet.why.at.line, packet.size) == (2, 8)
    assert "z = vmem(r1+#0) }:endloop0" in print_program(program)


def test_the_target_is_the_argument_then_the_file_then_the_default(tmp_path):
    assert read_text(" .target vliw3\n", target="dsp2").machine.name == "dsp2"
    assert read_text("// ppca: .target hexagon\n").machine.name == "hexagon"
    assert read_text("").machine.name == "c80"
    (tmp_path / "mine.isa").write_text((FOLDER / "vliw3.isa").read_text())
    program = read_text(" .target mine.isa\n", str(tmp_path / "k.p"))
    assert read_text(print_program(program)).machine.name == "vliw3"
