"""The examples of De, Zhang and Linthicum: the intended change is made, and every case still works."""

from functools import cache
from pathlib import Path

import numpy as np
import pytest

from bench import toolchain
from isa.assembly.reader import read_file, read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.support.toolchain import require_toolchain

SAMPLES = Path(__file__).parents[3] / "samples" / "shrink"
INTENDED = {  # the kind of change, and how many regions it merges
    "switch18": ("switch cases", 18),
    "bit_fields": ("switch cases", 8),
    "wide_calls": ("switch cases", 6),
    "cascade": ("cascade", 7),
    "abstraction": ("procedural abstraction", 4),
    "gains": ("switch cases", 8),
    "endings": ("tail merging", 3),
}
DRIVER = """
long write(int, const void *, unsigned long);
int ROUTINE(int, void *), g_array[10] = {3, 14, 15, 92, 65, 35, 89, 79, 32, 38};
static unsigned record[1024];
#define DEFINE(n) int func##n(int x, int y) { return x * n - y; } \\
    int callee##n(int a, int b, int c, int d, int e, int f) \\
    { return ((a * 3 + b ^ c) * 5 + d) * 7 + e * f + n; }
DEFINE(1) DEFINE(2) DEFINE(3) DEFINE(4) DEFINE(5) DEFINE(6)
int fold(int sum, int x, int y) { return sum * 31 + x * y; }
int main(void) {
    for (int i = 0; i < 1024; i++) record[i] = i * 0x9e3779b9u;
    for (int i = -2; i < 22; i++) { int result = ROUTINE(i, ARGUMENT); write(1, &result, 4); }
    write(1, record, sizeof record);
    return 0;
}
"""


@cache
def built(name, level):
    return build(read_file(SAMPLES / f"{name}.p"), Options(level))


def size(result):
    return result.report["text_bytes"] + result.report["data_bytes"]


@pytest.mark.parametrize("name", INTENDED)
def test_the_intended_change_is_made(name):
    small, fast = built(name, "s"), built(name, "1")
    changes = [change for change in small.report["changes"] if change["kind"] != "packing"]
    assert (changes[0]["kind"], changes[0]["regions"]) == INTENDED[name]
    assert all(change["bytes_saved"] > 0 for change in changes)
    assert size(small) < size(fast)
    assert small.report["checks"]["proof"] == "passed"


def test_seven_differences_take_three_words():
    (change,) = (change for change in built("wide_calls", "s").module.changes if change.kind == "switch cases")
    assert change.differences == 7
    assert built("wide_calls", "s").report["data_bytes"] == 6 * 12


@pytest.mark.parametrize("name", list(INTENDED)[:5])
def test_every_case_gives_the_same_in_qemu(name):
    require_toolchain()
    argument = "(void *)1000" if name == "switch18" else "record"
    driver = toolchain.compile_c(DRIVER, "-O1", "-w", f"-DROUTINE={name}", f"-DARGUMENT={argument}")
    source = (SAMPLES / f"{name}.p").read_text().splitlines()
    plain = "".join(f"{line}\n" for line in source if not line.strip().startswith((".target", ".uexit")))
    before, after = (toolchain.run([text, driver]) for text in (plain, built(name, "s").text))
    assert (before.status, len(before.output)) == (0, 24 * 4 + 4096)
    assert (after.status, after.output) == (0, before.output)
    assert toolchain.text_bytes(built(name, "s").text) == built(name, "s").report["text_bytes"]


@pytest.mark.parametrize(("name", "selector", "result"), [("gains", "mode", "level"), ("endings", "way", "check")])
def test_every_case_gives_the_same_on_the_c80(name, selector, result):
    def outcomes(program):
        for number in range(-2, 11):
            rest = {"sample": 1234} if name == "gains" else {"pixel": 200, "to": np.zeros(2, np.uint32)}
            run = Program([program]).run(name, {selector: number, **rest})
            yield run.results[result], [buffer.tolist() for buffer in run.buffers.values()]

    assert list(outcomes(built(name, "s").program)) == list(outcomes(built(name, "s").source))


@pytest.mark.parametrize("name", ["switch18", "cascade", "abstraction"])
def test_nopack_code_stays_as_written(name):
    text = (SAMPLES / f"{name}.p").read_text().replace(".text\n", ".text\n        .nopack\n")
    small, plain = (build(read_text(text), Options(level, check=False, annotate=False)) for level in "s0")
    assert small.text == plain.text
    assert not small.module.changes


def test_a_leaf_keeps_its_return_address():
    text = (SAMPLES / "abstraction.p").read_text()
    source = read_text(text.replace("allocframe(#0)", "").replace("dealloc_return", "jumpr r31"))
    small = build(source, Options("s"))
    assert "procedural abstraction" in {change.kind for change in small.module.changes}
    runs = [Program([p]).call("abstraction", 5, np.arange(64, dtype=np.uint32)) for p in (source, small.program)]
    assert runs[0].value == runs[1].value


def test_a_cascade_borrows_a_register_to_outlive_its_calls():
    calls = "".join(f"r1 = #{n * n * 37}\nr2 = ##{n * 70001}\ncall fold\n" for n in range(1, 13))
    source = read_text(f".globl f\nf: allocframe(#0)\n{calls}dealloc_return\n.uexit r0\n", target="hexagon")
    fold = read_text(".globl fold\nfold: r0 += mpyi(r1,r2)\nr0 = brev(r0)\njumpr r31\n", "fold.p", "hexagon")
    small = build(source, Options("s"))
    assert "cascade" in {change.kind for change in small.module.changes}
    before, after = (Program([p, fold]).run("f", {"r0": 3, "r16": 77}) for p in (source, small.program))
    assert (after.registers["r0"], after.registers["r16"]) == (before.registers["r0"], 77)
