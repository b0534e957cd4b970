"""`loop0` clears the bits of `usr` that count a pipelined loop's filling."""

from dataclasses import replace
from pathlib import Path

import pytest

from bench import toolchain
from isa.assembly.reader import read_text
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support.toolchain import require_toolchain

FAULT = Path(__file__).parent.parent / "faults" / "unsafe" / "loop_clears_usr.s"
# A short pipelined loop leaves the bits at 2. A loop that may be rebuilt follows, and then they are read.
PROGRAM = """
        .globl main
main:   p3 = sp3loop0(1f,#1)
1:      {{ nop }}:endloop0
        {{ r1 = ##words; r2 = #0; r3 = #40 }}
        {set_up}
2:      r4 = memw(r1++#4)
        r4 = mpyi(r4,r4)
        r2 = add(r2,r4)
        {closing}
        r0 = usr
        r0 = extractu(r0,#2,#8)
        r0 += asl(r2,#2)
        jumpr r31
        .section .rodata
        .p2align 2
words:  .word 3
        .space 160
"""


def test_a_run_ends_as_in_qemu(capsys):
    require_toolchain()
    assert toolchain.execute(toolchain.link([FAULT.read_text(), ".globl main\nmain:"])).returncode == 0
    assert main(["run", str(FAULT), "--target", "hexagon"]) == 0
    assert "exit status 0" in "".join(capsys.readouterr())


@pytest.mark.parametrize(
    ("set_up", "closing", "bits"),
    [
        ("loop0(2f,r3)", "{ nop }:endloop0", 0),
        ("", "r3 = add(r3,#-1)\n p0 = cmp.gt(r3,#0)\n if (p0) jump 2b", 2),
    ],
)
def test_a_rebuilt_loop_leaves_the_bits_as_its_source_does(set_up, closing, bits):
    require_toolchain()
    source = PROGRAM.format(set_up=set_up, closing=closing)
    output = build(replace(read_text(source, "f.s", "hexagon"), ordinary=True), Options()).text
    assert [toolchain.run([text]).status for text in (source, output)] == [36 + bits] * 2
