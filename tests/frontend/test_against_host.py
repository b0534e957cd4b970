"""C gives on every machine what it gives on this computer. The proof starts after this step, and cannot cover it."""

import subprocess
from functools import cache
from pathlib import Path
from random import Random

import pytest

from bench import toolchain
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.output import serial_text
from ppca.frontend.clang import find_clang
from ppca.frontend.llvm.places import OUR_HEADERS
from ppca.frontend.sources import Reader
from ppca.tools.run.running import Program
from tests.support.toolchain import require_toolchain

PROGRAMS = Path(__file__).parent / "programs"
PLAIN_RISC = str(Path(__file__).parents[1] / "select" / "machines" / "upper20.isa")
EDGES = (0, 1, 0xFFFFFFFF, 0x80000000, 0x7FFFFFFF, 0x8000, 0xFF7F80FF)
random = Random(19)
INPUTS = [(a, b) for a in EDGES for b in EDGES] + [
    (random.getrandbits(32), random.getrandbits(32 - n % 4 * 8)) for n in range(60)
]
LACKING = {  # a call by pointer, any call, or addresses of symbols
    "vliw3": {"pointers_to_functions"},
    PLAIN_RISC: {"pointers_to_functions", "recursion", "globals"},
}
CASES = [
    (path.stem, target)
    for path in sorted(PROGRAMS.glob("*.c"))
    for target in ("hexagon", "c80", "vliw3", PLAIN_RISC)
    if path.stem not in LACKING.get(target, ())
] + [("control", "dsp2"), ("locals", "dsp2")]
ids = [f"{name}-{Path(target).stem}" for name, target in CASES]


@cache
def on_host(name):
    calls = "".join(f'printf("%u ", run({a}u, {b}u));' for a, b in INPUTS)
    main = f"int printf(const char *, ...); unsigned run(unsigned, unsigned); int main(void) {{ {calls} }}"
    return list(map(int, toolchain.run_on_host([PROGRAMS / f"{name}.c", main], "-fwrapv").split()))


def results(source):
    program = Program([source])
    return [program.call("run", a, b).value for a, b in INPUTS]


@pytest.mark.parametrize(("name", "target"), CASES, ids=ids)
@pytest.mark.sweep(every=3)
def test_the_serial_text_and_its_build_give_the_hosts_results(name, target):
    require_toolchain()
    text = serial_text(Reader(target).file(PROGRAMS / f"{name}.c"))
    source = Reader().text(text)
    assert results(source) == on_host(name)
    assert results(build(source, Options(check=False)).program) == on_host(name)


@pytest.mark.parametrize(("triple", "level"), [("riscv32", "-O0"), ("thumbv7m-none-eabi", "-O1"), ("hexagon", "-O0")])
@pytest.mark.parametrize("name", ["control", "locals"])
def test_ir_for_another_processor_gives_the_hosts_results(name, triple, level, tmp_path):
    require_toolchain()
    flags = [f"--target={triple}", level, "-nostdlibinc", f"-I{OUR_HEADERS}", "-fwrapv", "-S", "-emit-llvm"]
    subprocess.run([find_clang(), *flags, PROGRAMS / f"{name}.c", "-o", tmp_path / "k.ll"], check=True)
    assert results(Reader("hexagon").file(tmp_path / "k.ll")) == on_host(name)
