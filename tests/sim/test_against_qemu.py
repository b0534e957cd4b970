"""Whole compiled programs print the same, and take as many packets, as in QEMU."""

from pathlib import Path

import pytest

from bench import toolchain
from isa.assembly.reader import read_text
from ppca.tools.run.running import Program
from tests.support.toolchain import require_toolchain

KERNELS = Path(toolchain.__file__).parent / "kernels"


@pytest.mark.parametrize("level", ["-O2", "-Oz"])
def test_kernels_give_qemus_checksums_and_packet_counts(level):
    require_toolchain()
    texts = {path.stem: toolchain.compile_c(path, level) for path in sorted(KERNELS.glob("*.c"))}
    kernels = [name for name in texts if name != "driver"]
    expected = toolchain.run(list(texts.values()), measure=kernels)
    files = {f"{name}.s": text for name, text in texts.items()} | toolchain.runtime()

    run = Program([read_text(text, name, "hexagon") for name, text in files.items()]).run()

    assert (run.output, run.exit_status) == (expected.output, 0)
    assert len(run.output.splitlines()) == len(kernels) == 12
    for name in kernels:
        if "__restore" not in texts[name]:  # the profile puts those packets down to the runtime
            packets = sum(line.packets for line in run.profile if line.file == f"{name}.s")
            assert packets == expected.counts[name].packets, name


@pytest.mark.parametrize(
    "before",
    ["r0 = #1000", "r0 = ##f", "r1 = #999\nsecond: r0 = #1000", "{ r0 = #1000; if (p0) jump aligned }"],
)
@pytest.mark.parametrize("boundary", [16, 64])
def test_alignment_nops_count_as_in_qemu(before, boundary):
    require_toolchain()
    routine = f".globl f\nf: {before}\n.balign {boundary}\naligned: jumpr r31\n"
    caller = ".globl main\nmain: { allocframe(#0); p0 = cmp.gt(r0,r0) }\ncall f\ndealloc_return\n"
    expected = toolchain.run([caller, routine], measure=["f"]).counts["f"].packets
    assert Program([read_text(routine, "f.s", "hexagon")]).run().packets == expected
