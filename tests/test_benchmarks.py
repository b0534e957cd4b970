"""Each benchmark of the manual still runs, on a small input. Its goals for time are not judged here."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from bench.csmith import HEADERS
from tests.support.toolchain import require_toolchain

ROOT = Path(__file__).parents[1]
RUNS = {  # the arguments, and what must be printed
    "algebra": ("parity --operations 4", r"geometric mean of \d: .* 0 rose"),
    "allocation": ("samples/c80/blend.p", r"(\d) graphs .*ppca is minimal on \1"),
    "builds": ("kernels -O0", r"kernels: clang .* ratio \d.*proof: passed"),
    "cases": ("--count 3", "3 passed, 0 failed"),
    "colouring": ("{data}", "1 of 1 chromatic numbers found and proved.*1 of 1 LLVM graphs optimal"),
    "compaction": ("--blocks 1 --samples dot", "c80/dot .*c80: 1 of 1 blocks"),
    "csmith": (
        "--count 2 --jobs 1 --keep {data}",
        "2 programs.*result: 0; exit 3: 0; crash: 0; passed through: 0",
    ),
    "csmith_c": ("--count 1 --first-seed 9 --jobs 1 --keep {data}", "3 builds.*result: 0; exit 3: 0; crash: 0"),
    "cuts": ("{data}", "1 of 1 counts are exact"),
    "design": ("samples/custom/hash.p --sweep units=2", r"hash +\d elected.*3 rows, 0 failed"),
    "dsp_kernels": ("dot", r"dot +\d+.*geometric mean(?!.*checksums)"),
    "from_c": ("results twins convolution --only dot", r"vliw3: dot \d+.*1 of 1 within.*on dsp2.*passed"),
    "fuzz": ("rules --seconds 1", r"rules: \d+ inputs in 1 s, 0 faults"),
    "hand_written": ("{data}", "1 of 1 routines optimized\npassed"),
    "judge_forms": ("--states 1", "each: 0 disagree"),
    "judge_packets": ("--packets 20", "we are wrong on 0"),
    "judge_vectors": ("--states 1", "each: 0 disagree"),
    "mutations": ("hexagon/dot c80/dot --count 4", "4 of 4 rejected"),
    "optimality": ("samples/c80/dot.p", "c80: 1 of 1 inner loops are optimal"),
    "pixels": ("maximum", r"maximum +\d+ / +\d+ "),
    "post_pass": ("stb_sprintf --setting=-Oz -O0 --no-check", r"(\d+) of \1 routines optimized(?!.*FAILED)"),
    "proofs": ("samples loops --files samples/c80/dot.p --levels 2 --count 2", r"1 of 1 passed.*2 of 2 generated"),
    "scaling": ("12", r"hexagon +12 .*dsp2 +12 "),
    "simulator": ("dot blur --packets 5000000", r"dot +[\d,]+( +[\d.]+){3}\n.*blur +[\d,]+( +[\d.]+){3}\n"),
    "size": ("protocols --routines header", r"text falls by 30% in 1;(?!.*differ)"),
    "soak": ("--count 2", r"2 programs .*, 0 failed"),
    "soak_loops": ("--targets hexagon --count 1", r"hexagon: 1 (pipelined|plain)"),
    "soundness": ("--count 6", "0 of 6 mutants behave differently"),
    "switches": ("--first 2 --count 1", "proof passed.*1 of 1 lose 30%"),
    "startup": ("--rounds 1 --targets hexagon", r"ratio \d"),
}
WITH_QEMU = "algebra", "dsp_kernels", "hand_written", "judge_forms", "judge_packets", "post_pass", "simulator", "size"
WITH_QEMU += ("switches", "judge_vectors", "from_c", "builds")


@pytest.fixture
def data(tmp_path):
    """In the formats of the public sets: a ring of five, a chain of three and a routine."""
    ring = [[n, (n + 1) % 5] for n in range(5)]
    chain = {"graph": "chain.txt", "max_in": 4, "max_out": 2, "cuts": 6, "seconds": 1}
    files = {
        "colouring/chromatic.json": '{"ring": 3}',
        "colouring/ring.col": "p edge 5 5\n" + "".join(f"e {a + 1} {b + 1}\n" for a, b in ring),
        "dataflow/cut_counts.json": json.dumps([chain]),
        "dataflow/chain.txt": "n 0 in 1\nn 1 add 0\nn 2 add 0\nn 3 add 0\ne 0 1\ne 1 2\ne 2 3\n",
        "func_macro.s": ".text\n",
        "mean.s": ".globl mean\nmean: r0 = add(r0,r2)\nr0 = asr(r0,#1)\nr1 = #0\njumpr r31\n.size mean, .-mean\n",
    }
    for folder in ("colouring", "dataflow", "interference"):
        (tmp_path / folder).mkdir()
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    (tmp_path / "interference/ring.jsonl.gz").write_bytes(gzip.compress(json.dumps({"n": 5, "edges": ring}).encode()))
    return tmp_path


@pytest.mark.parametrize("name", RUNS)
@pytest.mark.sweep(
    every=2, longest="algebra|builds|csmith|dsp_kernels|judge_vectors|pixels|post_pass|simulator|soundness|startup"
)
def test_a_benchmark_runs(name, data):
    if name in WITH_QEMU:
        require_toolchain()
    if name.startswith("csmith"):
        require_toolchain(HEADERS)
    if name == "fuzz":
        pytest.importorskip("atheris")
    arguments, expected = RUNS[name]
    assert_prints(expected, name, *(each.format(data=data) for each in arguments.split()))


@pytest.mark.long
@pytest.mark.parametrize(("setting", "level"), [("-O2", "-O2"), ("-Oz", "-O2"), ("-Oz", "-Os")])
def test_every_routine_of_a_real_library_is_proved(setting, level):
    require_toolchain()
    arguments = "libraries", "--libraries", "stb_sprintf", f"--setting={setting}", level
    assert_prints(r" (\d+) of \1 routines passed", "proofs", *arguments)


def assert_prints(expected, name, *arguments):
    command = [sys.executable, "-m", f"bench.{name}", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert "Traceback" not in done.stderr and re.search(expected, done.stdout, re.DOTALL), done.stdout + done.stderr


def test_every_benchmark_is_run_and_is_in_the_manual():
    commands = {path.stem for path in (ROOT / "bench").glob("*.py") if '"__main__"' in path.read_text()}
    assert commands == RUNS.keys()
    assert commands <= set(re.findall(r"`(\w+)", (ROOT / "docs/benchmarks.md").read_text()))
