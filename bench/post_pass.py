"""ppca as a post-pass: clang's output for the twelve kernels, stb_image and stb_sprintf, rebuilt and run.

    python -m bench.post_pass [-O 1] [--setting=-Oz].. [--keep FOLDER] [PROGRAM..]

Each file goes through the command, in a process of its own, with every check on: once by default and once
with --ordinary. Before and after, the program runs in QEMU for its results and packets, and in the simulator for its
modelled cycles. The exit status is 1 if a result differs or a goal is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from typing import NamedTuple

from bench import toolchain
from bench.dsp_kernels import C_FOLDER, KERNELS, driver, linked, read
from isa.assembly.placement import place

STB = Path(__file__).parent / "stb"
HEADERS = (Path("/usr/include/stb/stb_image.h"), Path("/usr/include/newlib/stdlib.h"))
INCLUDES = ("-DNDEBUG", "-D__IEEE_LITTLE_ENDIAN", f"-I{STB}", *(f"-isystem{path.parent}" for path in HEADERS))
UNPACKED = "-O2 -mllvm -disable-packetizer"
SETTINGS = ("-O2", "-Oz", UNPACKED)
MODES = {"default": [], "--ordinary": ["--ordinary"]}
LEAST_OPTIMIZED, MOST_UNPACKED = 0.95, 1.10
MOST_SECONDS, MOST_MEGABYTES = 60, 1024  # for stb_image at -Oz

Files = dict[str, str]  # assembly, by name


class Subject(NamedTuple):
    sources: list[Path]  # what ppca rebuilds
    driver: Callable[[], str]
    float_driver: Callable[[], str] | None = None  # for QEMU alone


class Build(NamedTuple):
    text: str
    optimized: list[bool]  # for each routine
    checks: dict[str, str]
    seconds: float  # of the processors
    megabytes: float
    elapsed: float  # by the clock


class Behaviour(NamedTuple):
    """Packets and cycles are those of the rebuilt files alone."""

    output: bytes
    packets: int
    cycles: int
    simulated: bool  # the simulator printed the same as QEMU, and counted the same packets


def compile_c(source: Path | str, setting: str = "-O2") -> str:
    return toolchain.compile_c(source, *INCLUDES, *setting.split())


@cache
def image_driver_text() -> str:
    return toolchain.run([compile_c(STB / "pictures.c")]).output.decode() + (STB / "image_driver.c").read_text()


@cache
def image_driver() -> str:
    return compile_c(image_driver_text())


SUBJECTS = {
    "kernels": Subject([C_FOLDER / f"{name}.c" for name in KERNELS], driver),
    "stb_sprintf": Subject(
        [STB / "sprintf.c"],
        lambda: compile_c(STB / "sprintf_driver.c"),
        lambda: compile_c(STB / "sprintf_driver.c", "-O2 -DFLOATS"),
    ),
    "stb_image": Subject([STB / "image.c"], image_driver),
}


def compile_subject(name: str, setting: str) -> Files:
    return {source.stem: compile_c(source, setting) for source in SUBJECTS[name].sources}


def run_in_qemu(name: str, files: Files) -> tuple[bytes, int]:
    """What the drivers print, and the packets of the one that the simulator runs too."""
    subject = SUBJECTS[name]
    drivers = filter(None, (subject.driver, subject.float_driver))
    outcomes = [toolchain.run([*files.values(), each()]) for each in drivers]
    if status := next((outcome.status for outcome in outcomes if outcome.status), None):
        raise toolchain.ToolError(f"a driver of {name} ended with {status} in QEMU")
    return b"".join(outcome.output for outcome in outcomes), outcomes[0].counts["main"].packets


def observe(name: str, files: Files) -> Behaviour:
    output, all_packets = run_in_qemu(name, files)
    run = linked(files | {"driver": SUBJECTS[name].driver()}).run()
    # QEMU's counter misses the packets that lead up to a system call.
    counted = sum(line.packets for line in run.profile if line.file != "start.s" or "jumpr" in line.text)
    own = [line for line in run.profile if Path(line.file).stem in files]
    packets, cycles = sum(line.packets for line in own), sum(line.cycles for line in own)
    return Behaviour(output, packets, cycles, output.startswith(run.output) and counted == all_packets)


def rebuild(assembly: str, flags: list[str], source: Path, tree: Path | None = None) -> Build:
    """With the ppca of another `tree`, if one is given."""
    source.write_text(assembly)
    output, report = source.with_suffix(".out.s"), source.with_suffix(".json")
    command = [sys.executable, "-m", "ppca", source, output, "--target=hexagon", "--report", report, *flags]
    with source.with_suffix(".log").open("w+") as log:
        began = perf_counter()
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=log, cwd=tree).pid, 0)
        elapsed = perf_counter() - began
        log.seek(0)
        if status:
            raise toolchain.ToolError(f"ppca failed on {source.name}:\n{log.read(2000)}")
    summary = json.loads(report.read_text())
    optimized = [routine["optimized"] for routine in summary["routines"]]
    seconds, megabytes = usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024
    return Build(output.read_text(), optimized, summary["checks"], seconds, megabytes, elapsed)


def wrong_sizes(files: Files) -> Iterator[str]:
    for name, text in files.items():
        ours, theirs = place(read(f"{name}.s", text)).text_bytes, toolchain.text_bytes(text)
        if ours != theirs:
            yield f"{name} has {ours} bytes for us and {theirs} for llvm-size"


def judge_builds(mode: str, builds: list[Build], is_timed: bool) -> Iterator[str]:
    optimized = [flag for build in builds for flag in build.optimized]
    seconds, megabytes = sum(build.seconds for build in builds), max(build.megabytes for build in builds)
    print(f"    {mode}: {sum(optimized)} of {len(optimized)} routines optimized; {seconds:.1f} s, {megabytes:.0f} MB")
    for check, verdict in sorted({pair for build in builds for pair in build.checks.items()}):
        print(f"        {check}: {verdict}")
    if sum(optimized) < LEAST_OPTIMIZED * len(optimized):
        yield "too many routines are passed through"
    if is_timed and (seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES):
        yield f"the build takes more than {MOST_SECONDS} s or {MOST_MEGABYTES} MB"


def print_row(title: str, cells: Iterable[object]) -> None:
    print(f"    {title:24}" + "".join(f"{cell:>12}" for cell in cells), flush=True)


def judge_outputs(name: str, setting: str, versions: dict[str, Files], for_size: bool) -> Iterator[str]:
    """`versions` are the source's files, and then those of each mode."""
    seen = {version: observe(name, files) for version, files in versions.items()}
    print_row("", versions)
    print_row("packets", (each.packets for each in seen.values()))
    print_row("cycles", (each.cycles for each in seen.values()))
    print_row("bytes", (sum(map(toolchain.text_bytes, files.values())) for files in versions.values()))
    packed = observe(name, compile_subject(name, "-O2")).packets if setting == UNPACKED and not for_size else None
    if packed:
        print_row("packets / clang's -O2", (f"{each.packets / packed:.3f}" for each in seen.values()))
    for version, behaviour in seen.items():
        faults = list(wrong_sizes(versions[version]))
        if behaviour.output != seen["source"].output:
            faults.append("the results differ")
        if not behaviour.simulated:
            faults.append("the simulator differs from QEMU")
        if behaviour.cycles > seen["source"].cycles and not for_size:
            faults.append("it takes more cycles than before")
        # clang knows which accesses are volatile, so only --ordinary has the same freedom.
        if packed and version == "--ordinary" and behaviour.packets > MOST_UNPACKED * packed:
            faults.append(f"it has over {MOST_UNPACKED} of the packets of clang's -O2")
        yield from (f"{version}: {fault}" for fault in faults)


def judge(name: str, setting: str, flags: list[str], folder: Path) -> Iterator[str]:
    """Print the figures of one program at one setting, and yield what is wrong with them."""
    print(name, setting, flush=True)
    versions = {"source": compile_subject(name, setting)}
    is_timed = (name, setting, flags) == ("stb_image", "-Oz", ["-O1"])
    try:
        for mode, promise in MODES.items():
            tag = re.sub(r"\W+", "-", f"{setting} {mode}")
            sources = versions["source"].items()
            builds = {file: rebuild(text, flags + promise, folder / f"{file}{tag}.s") for file, text in sources}
            yield from (f"{mode}: {fault}" for fault in judge_builds(mode, list(builds.values()), is_timed))
            versions[mode] = {file: build.text for file, build in builds.items()}
        yield from judge_outputs(name, setting, versions, for_size="-Os" in flags)
    except toolchain.ToolError as error:
        yield str(error)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"some of {', '.join(SUBJECTS)}")
    parser.add_argument("-O", dest="level", default="1", choices=[*"0123s"])
    parser.add_argument("--setting", action="append", help="clang's flags, in place of the usual three")
    parser.add_argument("--no-check", action="store_true", help="leave out ppca's own checks")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave inputs, outputs and reports there")
    args = parser.parse_args()
    if unknown := set(args.programs) - set(SUBJECTS):
        parser.error(f"there is no program {min(unknown)}")
    flags, failed = [f"-O{args.level}", *["--no-check"] * args.no_check], False
    with TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name, setting in product(args.programs or SUBJECTS, args.setting or SETTINGS):
            for fault in judge(name, setting, flags, folder):
                print(f"    FAILED: {fault}")
                failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
