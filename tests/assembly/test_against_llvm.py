"""The gnu dialect against llvm-mc: the same data, the same size of code, and the same object once printed."""

import random
import subprocess

import pytest

from isa.assembly.layout import link
from isa.assembly.printer import print_program
from isa.assembly.reader import read_text
from tests.support.assembly import data
from tests.support.toolchain import require_toolchain


@pytest.fixture
def assemble(tmp_path):
    require_toolchain()

    def section(text, name):
        command = ["llvm-mc-22", "-triple=hexagon", "-mcpu=hexagonv67", "-filetype=obj", "-o", tmp_path / "o"]
        subprocess.run(command, input=text, text=True, check=True)
        subprocess.run(["llvm-objcopy-22", f"--dump-section={name}={tmp_path / 'raw'}", tmp_path / "o"], check=True)
        return (tmp_path / "raw").read_bytes()

    return section


DATA = r"""
        .data
        .byte 010, 0b11, 0x1f, 'a', ';', '\n', -1
        .half 1, -2 ; .word 3 ; .quad -4
        .ascii "a;b//c\"\\\101\x41z\0", "/*"
        .string "x", "y"
        .p2align 3
        .space 3, 7
        .balign 4
        .zero 2
        .align 8
        .fill 2, 2, 0x102
        .float 1.5 ; .double -0.25
        .uleb128 0, 300 ; .sleb128 -65, 64, -1
        .pushsection .rodata ; .byte 9 ; .popsection
        .section .other,"aw",@progbits ; .byte 9 ; .previous
first:  .word last - first, (last - first) / 4, AHEAD
last:   .set length, . - first
        .byte length * 2
        .equ AHEAD, 5
        .set count, 0
        .rept 3
        .set count, count + 1
        .rept count ; .byte count ; .endr
        .endr
        .irp value, 1, 2 + 3, (4)
        .byte \value
        .endr
        .irpc digit, 789
        .byte 1\digit
        .endr
        .macro row first, second=20, rest:vararg
        .byte \first, \second\()0
        .ifnb \rest
        .byte \rest
        .endif
        .endm
        row 1
        row 1 2
        row second=3, first=4
        row 1, 2, 3, 4
        .macro down n
        .ifeq \n
        .exitm
        .endif
mark\@: .byte \n
        down (\n-1)
        .endm
        down 3
        .ifdef AHEAD ; .byte 1 ; .else ; .byte 2 ; .endif
        .ifndef first ; .byte 3 ; .elseif 2 > 1 ; .byte 4 ; .endif
        .ifc a,a ; .byte 5 ; .endif
        .ifnc a,a ; .byte 6 ; .endif
        .iflt -1 ; .byte 7 ; .endif
1:      .byte 1f - 1b
1:
"""

CODE = r"""
        .set STEP, 4
        .macro bump register, by=STEP
        \register = add(\register,#\by)
        .endm
        .text
        .globl f
f:      { bump r0; r9 = #STEP*2+1 }    // comment
        { loop0(1f,#3) }
        .p2align 4
1:      { r1 = memw(r0++#STEP)
          r8 = ##0x12345678 }:endloop0
        { p0 = cmp.eq(r1,#0); if (p0.new) jump:nt 2f }
        { if (p1) jump elsewhere }
        { if (p1) jump f }
        { loop1(2f,r2) }
        { r3 = add(pc,##table@PCREL) }
        { call elsewhere@PLT }
        .rept GAP
        { r10 = mpyi(r10,r11) }
        .endr
2:      { memw(r0+#0) = r1; r2 = memw(r3+#0) }:mem_noshuf
        { nop }:endloop01
        jumpr lr
        .section .rodata
table:  .word 1b, 2b
"""


def expression(draw, depth):
    if depth == 0:
        return str(draw.randrange(100))
    left, right = expression(draw, depth - 1), expression(draw, draw.randrange(depth))
    sign = draw.choice(["+", "-", "*", "/", "%", "<<", ">>", "&", "|", "^", "==", "!=", "<", ">=", "&&", "||"])
    right = str(draw.randrange(1, 9)) if sign in ("/", "%", "<<", ">>") else right
    return draw.choice(["{}", "{}", "({})", "-({})", "~({})", "!({})"]).format(f"{left} {sign} {right}")


def test_expressions(assemble):
    draw = random.Random(1)
    text = ".data\n" + "".join(f".quad {expression(draw, 4)}\n" for _ in range(500))
    assert data(read_text(text, "k.s", "hexagon")) == assemble(text, ".data")


def test_data_and_macros(assemble):
    program = read_text(DATA, "k.s", "hexagon")
    assert data(program) == assemble(DATA, ".data") == assemble(print_program(program), ".data")


@pytest.mark.parametrize("gap", [0, 56, 57, 58, 59, 245, 246, 247, 248, 300])
def test_code_at_the_edges_of_reach(assemble, gap):
    text = CODE.replace("GAP", str(gap))
    program, code = read_text(text, "k.s", "hexagon"), assemble(text, ".text")
    assert assemble(print_program(program), ".text") == code
    assert link([program]).text_bytes == len(code)
