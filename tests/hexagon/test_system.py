"""Cache operations, locks, barriers and counters: they run as in QEMU, stay in place, and are checked."""

import re
from dataclasses import replace

import pytest

from bench import toolchain
from isa.assembly.reader import read_text
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support.toolchain import require_toolchain

# Copies r2 lines of 32 bytes, as a library does: it fetches ahead, and claims each line without reading it.
COPY = """
        .globl copy
copy:   r3 = ##0x202001
        l2fetch(r1,r3)
        loop0(1f,r2)
1:      dcfetch(r1+#64)
        dczeroa(r0)
        r5:4 = memd(r1+#0)
        r7:6 = memd(r1+#8)
        r9:8 = memd(r1+#16)
        r1 = add(r1,#32)
        memd(r0+#0) = r5:4
        memd(r0+#8) = r7:6
        memd(r0+#16) = r9:8
        dccleana(r0)
        { r0 = add(r0,#32) }:endloop0
        jumpr r31
"""
COPY_DRIVER = """
_Alignas(32) char from[256], to[256];
void copy(char *, char *, int);
int main(void) {
    for (int i = 0; i < 256; i++) from[i] = i | 1, to[i] = 2;
    copy(to, from, 7);
    for (int i = 0; i < 256; i++) if (to[i] != (i >= 224 ? 2 : i % 32 < 24 ? from[i] : 0)) return 1;
    return 7;
}
"""
# Each locked store leaves a bit in the status: with no lock, with it, after it was used, and with another's.
LOCKS = """
        .globl _start, main
main:
_start: { r1 = ##cells; r2 = ##cells+8 }
        r3 = #16
        memw_locked(r1,p0) = r3
        r4 = memw_locked(r1)
        r4 = add(r4,#32)
        memw_locked(r1,p1) = r4
        memw_locked(r1,p2) = r3
        r5:4 = memd_locked(r2)
        memd_locked(r1,p3) = r5:4
        r0 = memw(r1)
        if (p0) r0 = add(r0,#1)
        if (p1) r0 = add(r0,#2)
        if (p2) r0 = add(r0,#4)
        if (p3) r0 = add(r0,#8)
        r6 = #93
        trap0(#1)
        .data
        .p2align 3
cells:  .word 64, 0, 0, 0
"""
BARRIERS = [
    "barrier", "syncht", "isync", "pause(#3)", "dcinva(r1)", "icinva(r1)", "l2fetch(r1,r1)", "trace(r1)", "brkpt",
    "r5 = upcyclelo", "r5 = memw_locked(r1)", "memw_locked(r1,p1) = r1", "r5 = usr", "framekey = r1", "trap1(r5,#3)",
]  # fmt: skip
# Everything here would be hoisted, merged, removed or made conditional if it were plain arithmetic.
TEMPTING = """
        .globl f
f:      r3 = #0
1:      r4 = memw(r0+#0)
        {0}
        {0}
        r6 = memw(r0+#0)
        r3 += add(r4,r6)
        p0 = cmp.gt(r3,#9)
        if (p0) jump 2f
        {0}
2:      r2 = add(r2,#-1)
        p0 = cmp.gt(r2,#0)
        if (p0) jump 1b
        r0 = r3
        jumpr r31
"""


def output(text, level="2"):
    result = build(replace(read_text(text, "f.s", "hexagon"), ordinary=True), Options(level=level))
    assert [each.message for each in result.diagnostics if "left as it is" in each.message] == []
    return re.sub("//.*", "", result.text)


@pytest.mark.parametrize("level", ["1", "2", "s"])
def test_a_copy_with_cache_operations_is_optimized(level):
    require_toolchain()
    driver = toolchain.compile_c(COPY_DRIVER, "-O1")
    before, after = (toolchain.run([text, driver], ["copy"]) for text in (COPY, output(COPY, level)))
    assert before.status == after.status == 7
    assert after.counts["copy"].packets < before.counts["copy"].packets


def test_locks_are_simulated_as_in_qemu(tmp_path, capsys):
    require_toolchain()
    assert toolchain.execute(toolchain.link([LOCKS])).returncode == 64 + 32 + 2
    (path := tmp_path / "locks.s").write_text(LOCKS)
    main(["run", str(path), "--target", "hexagon"])
    assert "exit status 98" in "".join(capsys.readouterr())


@pytest.mark.parametrize("level", ["2", "s"])
@pytest.mark.parametrize("barrier", BARRIERS)
def test_a_barrier_stays_where_it_is(barrier, level):
    word = re.search(r"(r5 = )?(\w+)", barrier)[2]
    marks = re.findall(rf"\b(?:{word}|memw|jump)\b", output(TEMPTING.format(barrier), level))
    assert marks[:6] == ["memw", word, word, "memw", "jump", word]
    assert marks.count(word) == 3


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("barrier", "nop"),
        ("barrier", "syncht"),
        ("barrier\nbarrier", "barrier"),
        ("dcinva(r0)", "dcinva(r1)"),
        ("dccleana(r0)\nsyncht", "syncht\ndccleana(r0)"),
        ("dcfetch(r0+#8)", "dcfetch(r0+#16)"),
        ("dczeroa(r0)", "nop"),
        ("pause(#1)", "pause(#2)"),
        ("r0 = upcyclelo\nr1 = upcyclelo", "r0 = upcyclelo\nr1 = r0"),
        ("r0 = memw_locked(r1)", "r0 = memw(r1)"),
        (
            "r2 = memw_locked(r1)\nmemw_locked(r1,p0) = r0\nr0 = p0",
            "r2 = memw_locked(r1)\nmemw_locked(r1,p0) = r0\nr0 = #255",
        ),
    ],
)
def test_the_check_sees_a_changed_request(right, wrong, tmp_path, capsys):
    def compare(*bodies):
        paths = [tmp_path / f"{number}.s" for number in range(2)]
        for path, body in zip(paths, bodies, strict=True):
            path.write_text(f".globl f\nf: {body}\njumpr r31\n")
        return main(["compare", *map(str, paths), "--target", "hexagon"])

    assert compare(right, f"nop\n{right}") == 0
    assert compare(right, wrong) == 1
    assert "differ" in "".join(capsys.readouterr())
