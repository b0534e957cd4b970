"""LLVM's Hexagon tools and QEMU, as functions from text to results.

    assembly = compile_c(Path("f.c"), "-O2")
    outcome = run([assembly, driver], measure=["f"])     # .status, .output, .counts["f"].packets

Programs are linked with the runtime in bench/runtime. A tool that fails raises `ToolError`.
"""

import re
import shutil
import struct
import subprocess
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

RUNTIME = Path(__file__).parent / "runtime"
TOOLS = ("clang-22", "llvm-mc-22", "llvm-size-22", "llvm-nm-22", "ld.lld-22", "qemu-hexagon")
PACKAGES = "clang-22 lld-22 llvm-22 qemu-user libstb-dev libnewlib-dev csmith libcsmith-dev"
INSTALL = f"apt-get install --no-install-recommends {PACKAGES}"
ASSEMBLER = ("llvm-mc-22", "-triple=hexagon", "-mcpu=hexagonv67", "-mattr=+hvxv67,+hvx-length128b", "-filetype=obj")
COMPILER = (
    *("clang-22", "--target=hexagon-unknown-elf", "-mv67", "-G0", "-S"),
    *("-ffreestanding", "-fno-pic", "-fno-addrsig", "-fno-short-enums"),
)
HVX = ("-mhvx", "-mhvx-length=128b", "-mllvm", "-hexagon-vector-combine=false")  # which would read past buffers
TIMEOUT = 120


class ToolError(Exception):
    pass


class Count(NamedTuple):
    """What QEMU executed in all the calls of a routine, its callees included."""

    packets: int
    operations: int  # nops aside; a compound is one


class Outcome(NamedTuple):
    status: int  # negative for a signal
    output: bytes
    counts: dict[str, Count]


def missing_tools() -> list[str]:
    return [tool for tool in TOOLS if not shutil.which(tool)]


def compile_c(source: Path | str, *flags: str) -> str:
    """The assembly of a C file, or of C text."""
    if isinstance(source, Path):
        return _tool(*COMPILER, *flags, str(source), "-o", "-").decode(errors="replace")
    return _tool(*COMPILER, *flags, "-x", "c", "-", "-o", "-", given=source.encode()).decode(errors="replace")


def run_on_host(sources: Sequence[Path | str], *flags: str, seconds: float = TIMEOUT) -> bytes:
    """What a program of C files or texts prints on this computer, compiled without optimization."""
    with TemporaryDirectory() as folder:
        paths = [each if isinstance(each, Path) else Path(folder, f"{n}.c") for n, each in enumerate(sources)]
        for path, text in zip(paths, sources, strict=True):
            if isinstance(text, str):
                path.write_text(text)
        _tool(TOOLS[0], "-w", "-fsigned-char", *flags, *map(str, paths), "-o", program := str(Path(folder, "program")))
        return subprocess.run([program], capture_output=True, timeout=seconds, check=True).stdout


@lru_cache(maxsize=64)
def assemble(assembly: str) -> bytes:
    return _tool(*ASSEMBLER, "-o", "-", given=assembly.encode())


def section_sizes(assembly: str) -> dict[str, int]:
    listing = _tool("llvm-size-22", "-A", "-", given=assemble(assembly)).decode()
    return {name: int(size) for name, size in re.findall(r"^(\.\S+) +(\d+)", listing, re.MULTILINE)}


def text_bytes(assembly: str) -> int:
    return sum(size for name, size in section_sizes(assembly).items() if name.startswith(".text"))


def symbols(binary: bytes, *flags: str) -> dict[str, int]:
    """The addresses that an object file or a program defines."""
    listing = _tool("llvm-nm-22", "--defined-only", *flags, "-", given=binary).decode()
    return {name: int(address, 16) for address, _, name in map(str.split, listing.splitlines())}


@cache
def runtime() -> dict[str, str]:
    """The runtime as assembly, by file name. The simulator can run it too."""
    written = {path.name: path.read_text() for path in sorted(RUNTIME.glob("*.s"))}
    return written | {"library.s": compile_c(RUNTIME / "library.c", "-O2", "-fno-unroll-loops")}


def link(sources: Sequence[str], *flags: str) -> bytes:
    """A program of these assembly texts. Their symbols take the place of the runtime's."""
    with TemporaryDirectory() as folder:
        objects = [assemble(text) for text in (*sources, *runtime().values())]
        paths = [Path(folder, f"{number}.o") for number in range(len(objects))]
        for path, content in zip(paths, objects, strict=True):
            path.write_bytes(content)
        return _tool("ld.lld-22", "-static", "--allow-multiple-definition", *flags, *map(str, paths), "-o", "-")


def execute(program: bytes, given: bytes = b"", timeout: float = TIMEOUT) -> subprocess.CompletedProcess[bytes]:
    with TemporaryDirectory() as folder:
        path = Path(folder, "program")
        path.write_bytes(program)
        path.chmod(0o700)
        Path(folder, "input").write_bytes(given)
        # The input is a file, so that no read comes short. QEMU may leave a core file in its folder.
        with Path(folder, "input").open("rb") as source:
            command = ["qemu-hexagon", str(path)]
            return subprocess.run(command, stdin=source, capture_output=True, timeout=timeout, cwd=folder)


def run(sources: Sequence[str], measure: Sequence[str] = ("main",), given: bytes = b"") -> Outcome:
    """Link and run, with `given` as the input. One of the sources defines `main`.

    A measured routine is counted when another file calls it. It takes its arguments in registers, and
    reaches no measured routine. There are no counts if the program crashes.
    """
    wraps = (f"--wrap={name}" for name in measure)
    done = execute(link([*sources, _meters(measure)], "--entry=__measure", *wraps), given)
    ended = done.returncode >= 0 and len(done.stderr) == 8 * len(measure)
    counts = map(Count._make, struct.iter_unpack("<2I", done.stderr)) if ended else ()
    return Outcome(done.returncode, done.stdout, dict(zip(measure, counts, strict=False)))


# QEMU counts packets in control register 20 and operations in 21, for which the assembler has no names.
_READ_COUNTERS = ".word 0x6a14c00e, 0x6a15c00f    // to r14 and r15"
_METER = """
        .globl __wrap_{name}
__wrap_{name}:
        r28 = ##__counts+8*{index}
        memw(##__link) = r31
        {read}
        memw(r28+#0) -= r14
        memw(r28+#4) -= r15
        call __real_{name}
        {read}
        r28 = ##__counts+8*{index}
        r14 = add(r14,#-5)              // the meter's own share
        r15 = add(r15,#-5)
        memw(r28+#0) += r14
        memw(r28+#4) += r15
        r31 = memw(##__link)
        jumpr r31
"""
_START = """
        .comm __counts, {size}+8, 8
        .comm __link, 4, 4
        .globl __measure
__measure:
        call main
        {{ r16 = r0; r0 = #2; r2 = #{size} }}
        {{ r1 = ##__counts; r6 = #64 }}
        trap0(#1)
        {{ r0 = r16; r6 = #93 }}
        trap0(#1)
"""


def _meters(names: Sequence[str]) -> str:
    meters = (_METER.format(name=name, index=index, read=_READ_COUNTERS) for index, name in enumerate(names))
    return _START.format(size=8 * len(names)) + "".join(meters)


def _tool(*command: str, given: bytes = b"") -> bytes:
    done = subprocess.run(command, input=given, capture_output=True, timeout=TIMEOUT, check=False)
    if done.returncode:
        raise ToolError(f"{command[0]} ended with {done.returncode}:\n{done.stderr.decode(errors='replace')}")
    return done.stdout
