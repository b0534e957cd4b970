"""Put csmith's random C programs through ppca's default level and -Os, checked, and run them in QEMU.

    python -m bench.csmith --count 300 --jobs 2 --keep failures

A program's seed also deals clang's flags: -O1, -O2 and -Oz in turn, -fPIC for one in four and -g for one in five.
Volatiles are on. A program that does not end within a second as clang compiled it is replaced by the next seed.
So that 300 take about 20 minutes on two cores, `BOUNDS` makes the programs smaller than csmith's defaults, and one
whose length is outside `PACKETS` is replaced too. No kind of construct is switched off, and csmith's functions are
not inlined, or few calls would be left. The checksum is computed in a file of its own, which ppca does not see,
since it would be the same code in every program.

A fault is a wrong result, an exit 3, any other failure of ppca or of the assembler, or a routine that is passed
through. Each is printed as it comes, its input is kept, and the exit status is 1 if there is any.
"""

import argparse
import json
import re
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from itertools import count, islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import toolchain

HEADERS = Path("/usr/include/csmith")
BOUNDS = (
    *("--max-funcs", "5", "--max-block-depth", "3", "--max-block-size", "3", "--max-expr-complexity", "5"),
    *("--max-array-dim", "2", "--max-array-len-per-dim", "5", "--max-struct-fields", "5"),
)
PACKETS = range(50, 500)
LEVELS = {"default": (), "-Os": ("-Os",)}
FAULTS = ("wrong result", "exit 3", "crash", "passed through")
RUN_SECONDS = 1
BUILD_SECONDS = 600

# In the place of csmith.h: its arithmetic, with the checksum left to `CHECKSUM`.
PRELUDE = """
#include <float.h>
#include <limits.h>
#include <stdint.h>
#define STATIC static
#define UNDEFINED(value) (value)
#define LOG_INDEX
#define LOG_EXEC
#define FUNC_NAME(name) (safe_##name)
float fabsf(float), ldexpf(float, int);
double fabs(double), ldexp(double, int);
#include "safe_math.h"
#define printf(...) 0
#define crc32_gentab()
#define platform_main_begin()
#define platform_main_end(...) print_checksum()
#define transparent_crc(value, ...) add_to_checksum(value)
void add_to_checksum(uint64_t), print_checksum(void);
"""
MIXED = "({sum} ^ {sum} >> 29 ^ value) * 0x9e3779b97f4a7c15 + 1"
CHECKSUM = f"""
int write(int, const void *, unsigned);
static unsigned long long sum;
void add_to_checksum(unsigned long long value) {{ sum = {MIXED.format(sum="sum")}; }}
void print_checksum(void) {{ write(1, &sum, sizeof sum); }}
"""


class Program(NamedTuple):
    seed: int
    flags: tuple[str, ...]
    c: str
    assembly: str
    checksum: bytes


class Build(NamedTuple):
    fault: str = ""  # one of `FAULTS`
    detail: str = ""
    verdicts: tuple[tuple[str, str], ...] = ()


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--first-seed", type=int, default=1)
    parser.add_argument("--full-size", action="store_true", help="csmith's own sizes, which take far longer")
    parser.add_argument("-j", "--jobs", type=int, default=2)
    parser.add_argument("--keep", type=Path, default=Path("build/csmith"), metavar="FOLDER", help="for failing inputs")
    parser.add_argument("-v", "--verbose", action="store_true", help="print every build, with its time and verdicts")


def clang_flags(seed: int) -> tuple[str, ...]:
    return (("-O1", "-O2", "-Oz")[seed % 3], *["-fPIC"] * (seed % 4 == 0), *["-g"] * (seed % 5 == 0))


def random_c(seed: int, full_size: bool, *flags: str) -> str:
    with TemporaryDirectory() as folder:  # csmith leaves a file where it runs
        command = ["csmith", "--seed", str(seed), "--volatiles", "--no-argc", *flags, *(() if full_size else BOUNDS)]
        c = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    if seed % 7 < 3:  # the compiler folds most static variables away
        c = re.sub(r"^static ", "", c, flags=re.MULTILINE)
    c = c.replace('#include "csmith.h"', PRELUDE)
    return re.sub(r"^(?=\w.* func_\d+\()", "__attribute__((noinline)) ", c, flags=re.MULTILINE)


def packets_of(assembly: str) -> int:
    return len(re.findall(r"^\s*\{", assembly, re.MULTILINE))


def generate(seed: int, full_size: bool) -> Program | None:
    """None if the program is too short or too long, or does not end quickly and well."""
    c = random_c(seed, full_size)
    assembly = toolchain.compile_c(c, "-w", f"-I{HEADERS}", *clang_flags(seed))
    if not full_size and packets_of(assembly) not in PACKETS:
        return None
    try:
        toolchain.assemble(assembly)
    except toolchain.ToolError:
        print(f"seed {seed} is replaced: llvm-mc refuses clang's own output", flush=True)
        return None
    checksum = checksum_of(assembly, RUN_SECONDS)
    return Program(seed, clang_flags(seed), c, assembly, checksum) if checksum else None


@cache
def _checksum_code() -> str:
    return toolchain.compile_c(CHECKSUM, "-O2")


def checksum_of(assembly: str, seconds: float) -> bytes | None:
    program = toolchain.link([assembly, _checksum_code()])
    try:
        done = toolchain.execute(program, timeout=seconds)
    except subprocess.TimeoutExpired:
        return None
    return None if done.returncode else done.stdout


def build(program: Program, level: str) -> Build:
    with TemporaryDirectory() as folder:
        source, report = Path(folder, f"{program.seed}.s"), Path(folder, "report.json")
        source.write_text(program.assembly)
        command = [sys.executable, "-m", "ppca", source, "--target", "hexagon", "--report", report, *LEVELS[level]]
        try:
            done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=BUILD_SECONDS)
        except subprocess.TimeoutExpired:
            return Build("crash", f"ppca did not end within {BUILD_SECONDS} s")
        if done.returncode:
            return Build("exit 3" if done.returncode == 3 else "crash", done.stderr)
        figures = json.loads(report.read_text())
    verdicts = tuple((check, figures["checks"][check]) for check in ("proof", "simulation"))
    try:
        checksum = checksum_of(done.stdout, 20 * RUN_SECONDS)
    except toolchain.ToolError as error:
        return Build("crash", str(error), verdicts)
    if checksum != program.checksum:
        found = checksum.hex() if checksum else "a crash or an endless run"
        return Build("wrong result", f"expected {program.checksum.hex()}, and got {found}", verdicts)
    if not all(routine["optimized"] for routine in figures["routines"]):
        return Build("passed through", done.stderr, verdicts)
    return Build(verdicts=verdicts)


def trial(program: Program, args: argparse.Namespace) -> Iterator[Build]:
    for level in LEVELS:
        start = time.monotonic()
        built = build(program, level)
        title = f"seed {program.seed} (clang {' '.join(program.flags)}), {level}"
        if built.fault:
            args.keep.mkdir(parents=True, exist_ok=True)
            (args.keep / f"{program.seed}.c").write_text(program.c)
            (args.keep / f"{program.seed}.s").write_text(program.assembly)
            (args.keep / f"{program.seed}.{level.lstrip('-')}.txt").write_text(f"{title}\n{built.detail}\n")
            print(f"{title}: {built.fault}; see {args.keep / str(program.seed)}.*", flush=True)
        elif args.verbose:
            verdicts = "; ".join(f"{check} {verdict}" for check, verdict in built.verdicts)
            print(f"{title}: {time.monotonic() - start:.1f} s; {verdicts}", flush=True)
        yield built


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    add_arguments(parser)
    args = parser.parse_args()
    start = time.monotonic()
    programs = islice(filter(None, (generate(seed, args.full_size) for seed in count(args.first_seed))), args.count)
    with ThreadPoolExecutor(args.jobs) as pool:
        trials = list(pool.map(lambda program: (program.seed, list(trial(program, args))), programs))
    builds = [built for _, each in trials for built in each]
    last = max((seed for seed, _ in trials), default=args.first_seed)
    seconds = time.monotonic() - start
    print(f"{len(trials)} programs from seeds {args.first_seed} to {last}, {len(builds)} builds, {seconds:.0f} s")
    verdicts = [(check, verdict.partition(":")[0]) for built in builds for check, verdict in built.verdicts]
    for check in ("proof", "simulation"):
        counts = Counter(status for name, status in verdicts if name == check)
        print(f"{check}: " + ", ".join(f"{counts[each]} {each}" for each in ("passed", "partial", "not checked")))
    faults = Counter(built.fault for built in builds if built.fault)
    print("; ".join(f"{fault}: {faults[fault]}" for fault in FAULTS))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
