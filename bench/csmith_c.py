"""Compile csmith's random integer programs with ppca, checked, and hold their checksums against the host's.

    python -m bench.csmith_c --count 300 --jobs 2 --keep failures

The programs are those of bench.csmith, less what is not the same on every machine: unions, which show the byte order,
and the suffix L, which makes a constant wider on the host. One that may point into a packed structure is skipped,
since C leaves a misaligned access undefined. Hexagon's builds run in QEMU, and call a checksum routine that clang
compiled. The others run in the simulator. A fault is a wrong checksum, an exit 3, or any other failure of ppca.
"""

import argparse
import re
import subprocess
import sys
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from functools import cache, partial
from itertools import islice
from multiprocessing import Pool
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from bench import csmith, toolchain
from isa.assembly.program import Program as Assembly
from ppca.driver.build import Result, build
from ppca.driver.manager import Rejected
from ppca.driver.options import Options
from ppca.frontend.sources import Reader
from ppca.tools.run.running import Program

TARGETS = ("hexagon", "c80", "vliw3")
FAULTS = ("wrong result", "exit 3", "crash")
QUIET = '#pragma clang diagnostic ignored "-Weverything"\n'
CHECKSUM = f"""
unsigned sum[2];
void add_to_checksum(unsigned long long value) {{
  unsigned long long old = sum[0] | (unsigned long long)sum[1] << 32, next = {csmith.MIXED.format(sum="old")};
  sum[0] = next, sum[1] = next >> 32;
}}
void print_checksum(void) {{}}
"""


class Case(NamedTuple):
    seed: int
    c: str
    checksum: bytes


class Outcome(NamedTuple):
    fault: str = ""  # one of `FAULTS`
    detail: str = ""
    verdicts: tuple[str, ...] = ()  # of the proof and the simulation


def generate(seed: int, full_size: bool = False) -> Case | None:
    """None if the program is too short, too long or undefined, or does not end quickly on the host."""
    c = QUIET + re.sub(r"\b(0x[0-9A-F]+|\d+)(U?)L\b", r"\1\2", csmith.random_c(seed, full_size, "--no-unions"))
    if "#pragma pack" in c and re.search(r"&\w+(\[\w+\])*\.f\d", c):
        return None
    if not full_size and csmith.packets_of(toolchain.compile_c(c, "-O2", f"-I{csmith.HEADERS}")) not in csmith.PACKETS:
        return None
    try:
        return Case(
            seed, c, toolchain.run_on_host([c, csmith.CHECKSUM], f"-I{csmith.HEADERS}", seconds=csmith.RUN_SECONDS)
        )
    except subprocess.TimeoutExpired:
        return None


def read_c(c: str, target: str) -> Assembly:
    with TemporaryDirectory() as folder:
        (path := Path(folder, "program.c")).write_text(c)
        return Reader(target, [csmith.HEADERS]).file(path)


@cache
def checksum_routines(target: str) -> Assembly:
    return build(read_c(CHECKSUM, target), Options()).program


def checksum_of(result: Result, target: str) -> bytes | None:
    if target == "hexagon":
        return csmith.checksum_of(result.text, 20 * csmith.RUN_SECONDS)
    run = Program([result.program, checksum_routines(target)]).run("main", {"sum": np.zeros(2, np.uint32)}, 1 << 34)
    return run.buffers["sum"].astype("<u4").tobytes()


def trial(case: Case, target: str, options: Options) -> Outcome:
    try:
        result = build(read_c(case.c, target), options)
        found = checksum_of(result, target)
    except Exception as error:
        return Outcome("exit 3" if isinstance(error, Rejected) else "crash", traceback.format_exc())
    verdicts = str(result.checks.proof), str(result.checks.simulation)
    if found != case.checksum:
        return Outcome("wrong result", f"expected {case.checksum.hex()}, and got {found and found.hex()}", verdicts)
    return Outcome(verdicts=verdicts)


def trials(args: argparse.Namespace, seed: int) -> list[Outcome] | None:
    case, outcomes = generate(seed, args.full_size), []
    for target in (args.targets or TARGETS) if case else ():
        start = time.monotonic()
        outcomes.append(outcome := trial(case, target, Options(args.level, check=args.check)))
        if outcome.fault:
            args.keep.mkdir(parents=True, exist_ok=True)
            (args.keep / f"{seed}.c").write_text(case.c)
            (args.keep / f"{seed}.{Path(target).stem}.txt").write_text(outcome.detail)
            print(f"seed {seed} on {target}: {outcome.fault}; see {args.keep / str(seed)}.*", flush=True)
        elif args.verbose:
            print(
                f"seed {seed} on {target}: {time.monotonic() - start:.1f} s; {'; '.join(outcome.verdicts)}", flush=True
            )
    return case and outcomes


def all_trials(args: argparse.Namespace) -> Iterator[list[Outcome]]:
    with Pool(args.jobs, maxtasksperchild=100) as pool:
        yield from islice(
            filter(None, pool.imap(partial(trials, args), range(args.first_seed, args.first_seed + 50 * args.count))),
            args.count,
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    csmith.add_arguments(parser)
    parser.add_argument("--target", dest="targets", action="append", help=f"default: {', '.join(TARGETS)}")
    parser.add_argument("-O", dest="level", choices=[*"0123s"], default="2")
    parser.add_argument("--no-check", dest="check", action="store_false")
    args, start = parser.parse_args(), time.monotonic()
    programs = list(all_trials(args))
    outcomes = [outcome for each in programs for outcome in each]
    print(f"{len(programs)} programs, {len(outcomes)} builds, {time.monotonic() - start:.0f} s")
    for index, check in enumerate(("proof", "simulation")):
        counts = Counter(each.verdicts[index].partition(":")[0] for each in outcomes if each.verdicts)
        print(f"{check}: " + ", ".join(f"{counts[each]} {each}" for each in ("passed", "partial", "not checked")))
    faults = Counter(each.fault for each in outcomes if each.fault)
    print("; ".join(f"{fault}: {faults[fault]}" for fault in FAULTS))
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
