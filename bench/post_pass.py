"""ppca as a post-pass: clang's output for the twelve kernels, stb_image and stb_sprintf, rebuilt and run.

    python -m bench.post_pass [-O 1] [--setting=-Oz].. [--keep FOLDER] [PROGRAM..]

Each file goes through the command, in a process of its own, with every check on. Before and after, the
program runs in QEMU for its results and packets, and in the simulator for its modelled cycles. The exit
status is 1 if a result differs or a goal is missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bench import toolchain
from bench.dsp_kernels import C_FOLDER, KERNELS, linked
from isa.assembly.placement import place
from isa.assembly.reader import read_text

STB = Path(__file__).parent / "stb"
HEADERS = (Path("/usr/include/stb/stb_image.h"), Path("/usr/include/newlib/stdlib.h"))
INCLUDES = ("-DNDEBUG", "-D__IEEE_LITTLE_ENDIAN", f"-I{STB}", *(f"-isystem{path.parent}" for path in HEADERS))
UNPACKED = "-O2 -mllvm -disable-packetizer"
SETTINGS = ("-O2", "-Oz", UNPACKED)
LEAST_OPTIMIZED, MOST_UNPACKED = 0.95, 1.10
MOST_SECONDS, MOST_MEGABYTES = 60, 1024  # for stb_image at -Oz

Files = dict[str, str]  # assembly, by name


class Subject(NamedTuple):
    sources: list[Path]  # what ppca rebuilds
    driver: Callable[[], str]
    float_driver: Callable[[], str] | None = None  # for QEMU alone


class Build(NamedTuple):
    text: str
    routines: int
    untouched: int
    checks: dict[str, str]
    seconds: float
    megabytes: float


class Behaviour(NamedTuple):
    output: bytes
    packets: int
    cycles: int


def compile_c(source: Path | str, setting: str = "-O2") -> str:
    return toolchain.compile_c(source, *INCLUDES, *setting.split())


@cache
def image_driver() -> str:
    pictures = toolchain.run([compile_c(STB / "pictures.c")]).output.decode()
    return compile_c(pictures + (STB / "image_driver.c").read_text())


SUBJECTS = {
    "kernels": Subject(
        [C_FOLDER / f"{name}.c" for name in KERNELS], lambda: compile_c(C_FOLDER / "driver.c")
    ),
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
    outcomes = [toolchain.run([*files.values(), driver()]) for driver in drivers]
    if status := next((outcome.status for outcome in outcomes if outcome.status), None):
        raise toolchain.ToolError(f"a driver of {name} ended with {status} in QEMU")
    return b"".join(outcome.output for outcome in outcomes), outcomes[0].counts["main"].packets


def observe(name: str, files: Files) -> Behaviour:
    """Packets and cycles are those of `files` alone."""
    output, all_packets = run_in_qemu(name, files)
    run = linked(files | {"driver": SUBJECTS[name].driver()}).run()
    # QEMU's counter misses the packets that lead up to a system call.
    counted = sum(line.packets for line in run.profile if line.file != "start.s" or "jumpr" in line.text)
    if not output.startswith(run.output) or counted != all_packets:
        raise toolchain.ToolError(
            f"the simulator and QEMU differ on {name}: {counted} and {all_packets} packets"
        )
    own = [line for line in run.profile if Path(line.file).stem in files]
    return Behaviour(output, sum(line.packets for line in own), sum(line.cycles for line in own))


def rebuild(assembly: str, level: str, source: Path) -> Build:
    source.write_text(assembly)
    output, report = source.with_suffix(".out.s"), source.with_suffix(".json")
    command = [
        sys.executable,
        "-m",
        "ppca",
        source,
        "-o",
        output,
        "--target=hexagon",
        f"-O{level}",
        "--report",
        report,
    ]
    with source.with_suffix(".log").open("w+") as log:
        _, status, usage = os.wait4(subprocess.Popen(command, stderr=log).pid, 0)
        log.seek(0)
        if status:
            raise toolchain.ToolError(f"ppca failed on {source}:\n{log.read(2000)}")
    summary = json.loads(report.read_text())
    routines = summary["routines"]
    untouched = sum(not routine["optimized"] for routine in routines)
    seconds = usage.ru_utime + usage.ru_stime
    return Build(
        output.read_text(), len(routines), untouched, summary["checks"], seconds, usage.ru_maxrss / 1024
    )


def wrong_sizes(files: Files) -> Iterator[str]:
    for name, text in files.items():
        ours, theirs = place(read_text(text, f"{name}.s", "hexagon")).text_bytes, toolchain.text_bytes(text)
        if ours != theirs:
            yield f"{name} has {ours} bytes for us and {theirs} for llvm-size"


def judge(name: str, setting: str, level: str, folder: Path) -> Iterator[str]:
    """Print one row, and yield what is wrong with it."""
    sources = compile_subject(name, setting)
    tag = re.sub(r"\W+", "-", setting)
    builds = {file: rebuild(text, level, folder / f"{file}{tag}.s") for file, text in sources.items()}
    outputs = {file: build.text for file, build in builds.items()}
    before, after = observe(name, sources), observe(name, outputs)
    sizes = [sum(map(toolchain.text_bytes, files.values())) for files in (sources, outputs)]
    routines, untouched, seconds = (
        sum(getattr(b, what) for b in builds.values()) for what in ("routines", "untouched", "seconds")
    )
    megabytes = max(build.megabytes for build in builds.values())
    print(
        f"{name} {setting}: packets {before.packets} -> {after.packets}, cycles {before.cycles} -> {after.cycles}, "
        f"bytes {sizes[0]} -> {sizes[1]}; {routines - untouched} of {routines} routines; {seconds:.1f} s, {megabytes:.0f} MB"
    )
    for check, verdict in sorted({pair for build in builds.values() for pair in build.checks.items()}):
        print(f"    {check}: {verdict}")
    yield from wrong_sizes(sources)
    yield from wrong_sizes(outputs)
    if after.output != before.output:
        yield "the results differ"
    if after.cycles > before.cycles and level != "s":
        yield "it takes more cycles than before"
    if routines - untouched < LEAST_OPTIMIZED * routines:
        yield "too many routines are passed through"
    if (name, setting, level) == ("stb_image", "-Oz", "1") and (
        seconds > MOST_SECONDS or megabytes > MOST_MEGABYTES
    ):
        yield f"the build takes more than {MOST_SECONDS} s or {MOST_MEGABYTES} MB"
    if setting == UNPACKED:
        ratio = after.packets / observe(name, compile_subject(name, "-O2")).packets
        print(f"    {ratio:.3f} of the packets of clang's -O2")
        if ratio > MOST_UNPACKED:
            yield f"it has over {MOST_UNPACKED} of the packets of clang's -O2"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", help=f"some of {', '.join(SUBJECTS)}")
    parser.add_argument("-O", dest="level", default="1", choices=[*"0123s"])
    parser.add_argument("--setting", action="append", help="clang's flags, in place of the usual three")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave inputs, outputs and reports there")
    args = parser.parse_args()
    if unknown := set(args.programs) - set(SUBJECTS):
        parser.error(f"there is no program {min(unknown)}")
    faults = []
    with TemporaryDirectory() as scratch:
        folder = args.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        for name in args.programs or SUBJECTS:
            for setting in args.setting or SETTINGS:
                try:
                    faults += [
                        f"{name} {setting}: {fault}" for fault in judge(name, setting, args.level, folder)
                    ]
                except toolchain.ToolError as error:
                    faults.append(f"{name} {setting}: {error}")
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "passed")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
