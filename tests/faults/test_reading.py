"""Inputs that were misread: each is held against llvm-mc, ld.lld or QEMU."""

import re
import subprocess
from pathlib import Path

import pytest

from bench import toolchain
from isa.assembly.layout import link
from isa.assembly.printer import print_program
from isa.assembly.program import Section, Unmodelled
from isa.assembly.reader import read_text
from tests.support.assembly import of_kind
from tests.support.toolchain import require_toolchain

FAULTS = Path(__file__).parent


@pytest.fixture(autouse=True)
def tools():
    require_toolchain()


def read(text):
    return read_text(text, "k.s", "hexagon")


def dump(text, *flags):
    """The sections, with their bytes and relocations, as llvm-objdump shows them."""
    command = ["llvm-objdump-22", *(flags or ("-h", "-s", "-r")), "-"]
    return subprocess.run(command, input=toolchain.assemble(text), capture_output=True, check=True).stdout.decode()


def assert_printed_alike(text):
    printed = print_program(read(text))
    assert dump(printed) == dump(text)


SECTIONS = """
        .section .a,"axG",@progbits,one,comdat
s0:     nop
        .section .a,"axG",@progbits,two,comdat
s1:     nop
        .section .b,"a?",@progbits
s2:     .word 1
        .section .a,"ax",@progbits
s3:     nop
        .pushsection .a,"ax",@progbits,unique,3
s4:     nop
        .section .c,"aMG",@progbits,4,"one",comdat
s5:     .word 2
        .previous
s6:     nop
        .popsection
s7:     nop
        .previous
s8:     .word 3
        .section .a,"axG",@progbits,one,comdat
s9:     nop
"""


def test_sections_are_told_apart_as_the_assembler_does():
    listing = subprocess.run(["llvm-readelf-22", "-s", "-"], input=toolchain.assemble(SECTIONS), capture_output=True)
    theirs = {name: index for index, name in re.findall(r"(\d+) (s\d)\n", listing.stdout.decode())}
    program = read(SECTIONS)
    ours = {name: place.section for name, place in link([program]).placements[0].labels.items()}
    assert len({(theirs[name], ours[name]) for name in ours}) == len({*ours.values()}) == len({*theirs.values()}) == 6
    groups = {section.name: section.group for section in of_kind(program, Section)}
    assert [groups[ours[f"s{number}"]] for number in range(6)] == ["one", "two", "two", "", "", "one"]
    assert_printed_alike(SECTIONS)


@pytest.mark.parametrize(
    ("packet", "modelled"),
    [
        ("{ r1 = add(r1,#1)\n .word 0x7800c0a0\n }", False),
        ("{ .word 0x780040a0\n 1: r1 = memw(r0)\n .word 1b, 7\n r2 = #1 }", False),
        ("{ .word 0x780040a0\n }:endloop0", False),
        ('{ r1 = #1\n1: r2 = memw(r0)\n .pushsection .ex,"a"\n .word 1b\n .popsection\n }', True),
        (
            ".cfi_startproc\n{ r1 = #1\n .loc 1 5 1\nx: r29 = add(r29,#-8)\n .cfi_def_cfa_offset 8\n }\n.cfi_endproc",
            True,
        ),
    ],
)
def test_directives_inside_a_packet(packet, modelled):
    text = f'.file 1 "k.c"\nf: nop\n{packet}\njumpr r31\n'
    assert_printed_alike(text)
    assert modelled != bool(of_kind(read(text), Unmodelled))


ALIASES = {
    "weak": ".weak hook\n.set hook, f",
    "exported": ".globl hook\n.set hook, f",
    "of a weak function": ".weak f\n.set hook, f",
    "of a weak alias": ".weak other\n.set other, f\n.set hook, other",
    "of a global": ".globl f\n.set hook, f",
    "reference": ".weakref hook, elsewhere",
}


@pytest.mark.parametrize("kind", ALIASES)
@pytest.mark.parametrize("first", [True, False])
def test_aliases_keep_their_relocations(kind, first):
    uses = "call hook\nr0 = ##hook+4\nr1 = add(pc,##hook@PCREL)\n.data\n.word hook\n.text"
    assert_printed_alike("f: nop\n" + "\n".join((ALIASES[kind], uses)[:: 1 if first else -1]) + "\n")


def test_an_alias_that_is_set_again():
    assert_printed_alike(".weak f, g\nf: nop\ng: nop\n.irp to, f, g\n.set hook, \\to\ncall hook\n.endr\n")


def test_an_alias_may_be_written_as_an_assignment():
    printed = print_program(read("f: call hook\nhook = f\n.weak hook\n"))
    assert dump(printed) == dump("f: call hook\n.set hook, f\n.weak hook\n")


def test_a_weak_number_keeps_its_name_and_still_counts():
    text = ".weak size\n.set size, 6\nr0 = ##size\n.data\n.space size, 1\n.word size, size * 2\n"
    assert_printed_alike(text)
    assert "##size" in print_program(read(text))


def test_the_linker_replaces_a_weak_symbol_and_not_its_alias():
    library = ".weak f, hook\nf: nop\n.set own, f\n.set hook, f\n.weakref late, f\n"
    image = link([read(library), read(".globl f, hook\nf: nop\nhook: nop\n")])
    ours, theirs = image.symbols
    assert (ours["hook"], ours["late"]) == (theirs["hook"], theirs["f"])
    assert ours["own"] == image.addresses[0][1] != theirs["f"]
