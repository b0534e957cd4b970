"""Inputs that were misread: each is held against llvm-mc, ld.lld or QEMU."""

import re
import subprocess
from pathlib import Path

import pytest

import ppca
from bench import toolchain
from isa.assembly.layout import link
from isa.assembly.printer import print_program
from isa.assembly.program import Section, Unmodelled
from isa.assembly.reader import read_text
from tests.support.assembly import data, of_kind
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


def built(text, tmp_path, level):
    (tmp_path / "k.s").write_text(text)
    return ppca.optimize(tmp_path / "k.s", "hexagon", level)


def exit_status(*sources):
    return toolchain.execute(toolchain.link([*sources, ".globl main\nmain: trap0(#0)"])).returncode


@pytest.mark.parametrize("level", "02s")
def test_a_weak_alias_is_replaced(tmp_path, level):
    library, app = (toolchain.compile_c(FAULTS / "unsafe/weak_alias.c", "-O2", *flags) for flags in ((), ("-DAPP",)))
    assert exit_status(built(library, tmp_path, level).text, app) == exit_status(library, app) == 12


def test_a_raw_word_leaves_its_routine_alone(tmp_path):
    source = (FAULTS / "refused/raw_word.s").read_text()
    result = built(source, tmp_path, 1)
    assert {each["name"]: each["optimized"] for each in result.report["routines"]} == {"f": False, "g": True}
    assert any("f" in warning.message and ".word" in str(warning) for warning in result.diagnostics)
    assert dump(result.text, "-d", "--disassemble-symbols=f") == dump(source, "-d", "--disassemble-symbols=f")


def test_the_distance_over_a_limited_alignment(tmp_path):
    source = (FAULTS / "unsafe/label_distance.s").read_text()
    assert exit_status(built(source, tmp_path, 0).text) == exit_status(source) == 1


DISTANCES = [  # what stands between `a` and `b`, and the operand
    (".byte 1\n.balign 16,0,3", "b-a"),
    (".byte 1\n.balign 4,7,3\n.byte 1\n.p2align 3", "(b-a)/2+1"),
    (".uleb128 .Lfar-.Lnear", "b-a"),
    (".sleb128 .Lnear-.Lfar, 1\n.balign 2", "(b-a)*3"),
    (".word 1\n.weak b", "(b-a)+(b-a)"),
    (".space (.Lfar-.Lnear)>>4", "b-a"),
    (".org 20", "b-a"),
    (".set size, .Lfar-.Lnear\n.uleb128 size", "(b-a)<<1"),
]


@pytest.mark.parametrize(("between", "operand"), DISTANCES)
def test_an_uncertain_distance_is_left_to_the_assembler(tmp_path, between, operand):
    source = f"""
        .section .filler,"ax",@progbits
        .Lnear: .rept 50 ; jumpr r31 ; .endr ; .Lfar:
        .data
        a: {between}
        b: .byte 2
        .text
        .globl main
        main: r1 = ##{operand}
        r0 = add(r1,#1)
        jumpr r31
    """
    result = built(source, tmp_path, 2)
    assert "b-a" in result.text
    assert exit_status(source) == exit_status(result.text) == ppca.load(result).call("main").registers["r0"]


DATA = [
    ".octa 0x112233445566778899aabbccddeeff00, 5, 017",
    ".dc 1 ; .dc.b 1,2 ; .dc.w 3 ; .dc.l 4 ; .dc.a 5 ; .dc.s 1.5 ; .dc.d 2.5 ; .value 6",
    ".irp kind, b, w, l, s, d, x, p ; .ds.\\kind 2 ; .byte 1 ; .endr ; .ds 1",
    ".dcb 2,1 ; .dcb.b 2,3 ; .dcb.w 2,4 ; .dcb.l 2,5 ; .dcb.s 2,1.5 ; .dcb.d 1,0x1p3",
    ".float 0x1.8p1, -0x.8p-2, inf, -infinity, nan, -nan, 1e3, +2.5, .5, -0.0 ; .double 0x1p-1074, nan",
    ".float 1.00000005960464477539062501, 1.000000059604644775390625",
    '.byte ; .ascii ; .ascii "a" "b" ; .base64 "YWJj"',
    ".balign 8,,3 ; .byte 1 ; .balign 4,7,2 ; .p2align 3,-1 ; .half 2 ; .balignw 4,0x1234 ; .p2alignl 4,0x56789a",
    "a: .org 8 ; .byte 1 ; .org a+12, 7 ; .space 20-(.-a), 3",
    "a: .space 200 ; b: .uleb128 c-a, 3 ; .sleb128 a-c ; .balign 4 ; c: .byte c-b",
    ".text ; a: nop ; nop ; b: .data ; .byte (b-a)/4, ~(b-a), 2*(b-a), b-a == 8 ; .fill (b-a)/4, 2, 1",
    ".weak k ; .set k, 3 ; .set j, k*2 ; .space j, 1 ; .byte j, ~k, k<<1",
    ".globl a ; .comm b,4 ; .set c, a ; .lcomm d,4 ; .set e, d ; f:"
    + "".join(f"\n.ifdef {name} ; .byte '{name}' ; .endif" for name in "abcdef"),
    "a: .byte 1,2 ; .set n, .-a ; .if n == 2 ; .byte 7 ; .endif",
    "a: .byte 1,2 ; .rept .-a ; .byte 8 ; .endr ; .ifne .-a-4 ; .err ; .endif",
    ".macro count ; .byte \\+ ; .endm ; count ; count",
    '"a b": .byte 1 ; "é": .byte "é"-"a b" ; .globl "é"',
    f'.incbin "{__file__}", 3, 50',
]


@pytest.mark.parametrize("directives", DATA, ids=range(len(DATA)))
def test_data_has_the_assemblers_bytes(directives):
    text = f".data\n.byte 9\n{directives}\n"
    rows = re.findall(r"^ [\da-f]{4} (.{35})", dump(text, "-s", "--section=.data"), re.MULTILINE)
    assert data(read(text)) == bytes.fromhex("".join(rows))
    assert_printed_alike(text)


def test_a_register_that_the_description_lacks_is_no_variable(tmp_path):
    result = built((FAULTS / "refused/not_a_variable.s").read_text().replace("= pc", "= no_such"), tmp_path, 1)
    with pytest.raises(ppca.Error) as caught:
        read_text("f: d1 = d2 + no_such\n", "k.s", "c80")
    for fault in (*result.diagnostics, *caught.value.diagnostics):
        assert "variable" not in repr((fault.message, fault.notes)) and ".reg" not in fault.help
    assert "no register `no_such`" in str(caught.value)


def test_the_name_before_usect_has_a_colon():
    assert "cell:   .usect" in print_program(read_text('cell .usect ".pbss",4,4\n', "k.s", "c80"))


COMPILED = """
struct Base { virtual int size(); virtual ~Base(); };
struct Box : Base { int side; Box(); int size() override { return side; } };
Box::Box() : side(3) {}
thread_local int own = 4;
extern __thread int shared;
static Box box;
inline int tally(int more) { static int total; return total += more; }
static int optional() __attribute__((weakref("perhaps")));
void risk();
int choose(int which) {
  try { risk(); } catch (int code) { return code + own + shared; }
  switch (which) { case 0: risk(); case 1: return tally(which); case 2: return optional(); case 3: return own; }
  return box.size();
}
"""


@pytest.mark.parametrize(
    "flags",
    [
        "-O2 -g -fPIC -ffunction-sections -fdata-sections",
        "-O1 -gdwarf-4 -ffunction-sections -fno-unique-section-names -fstack-size-section",
    ],
)
def test_compiled_cpp_is_printed_as_it_came(tmp_path, flags):
    (tmp_path / "k.cpp").write_text(COMPILED)
    text = toolchain.compile_c(tmp_path / "k.cpp", "--target=hexagon-unknown-linux-musl", *flags.split())
    assert_printed_alike(text)
    assert not of_kind(read(text), Unmodelled)
