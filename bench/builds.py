"""Checked builds of clang's -O2 output at the default level, against clang's own time for it.

    python -m bench.builds [-j 2] [--against COMMIT] [--copies 10] [PROGRAM..]

Times are those of a whole process by the clock, and memory is that of the largest process. `--against` also builds
with an earlier commit, and compares the modelled cycles of the two outputs. `--copies` builds the first program so many
times over in one file, and compares processor time. The exit status is 1 if a goal is missed.
"""

import argparse
import subprocess
import sys
import timeit
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from bench import post_pass
from bench.size import repeated

PROGRAMS = ("stb_sprintf", "stb_image")
MOST_TIMES, MOST_MEGABYTES, MOST_CYCLES, MOST_GROWTH = 4, 1024, 1.005, 1.2  # the last is for each copy


def checkout(commit: str, folder: Path) -> Path:
    archive = subprocess.run(["git", "archive", commit], cwd=Path(__file__).parents[1], capture_output=True, check=True)
    subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
    return folder


def judge(name: str, args: argparse.Namespace, folder: Path) -> Iterator[str]:
    clang = median(timeit.repeat(lambda: post_pass.compile_subject(name, "-O2"), number=1, repeat=3))
    sources, flags = post_pass.compile_subject(name, "-O2"), [f"-j{args.jobs}", f"-O{args.level}"]
    builds = {file: post_pass.rebuild(text, flags, folder / f"{file}.s") for file, text in sources.items()}
    elapsed, megabytes = sum(b.elapsed for b in builds.values()), max(b.megabytes for b in builds.values())
    print(f"{name}: clang {clang:.1f} s; ppca {elapsed:.1f} s, ratio {elapsed / clang:.1f}; {megabytes:.0f} MB")
    for check, verdict in sorted({pair for build in builds.values() for pair in build.checks.items()}):
        print(f"    {check}: {verdict}", flush=True)
    if elapsed > MOST_TIMES * clang or megabytes > MOST_MEGABYTES:
        yield f"it takes over {MOST_TIMES} times as long as clang, or over {MOST_MEGABYTES} MB"
    if args.against:
        yield from judge_cycles(name, sources, builds, args, folder)
    if args.copies and name == args.programs[0]:
        once = sum(build.seconds for build in builds.values())
        many = post_pass.rebuild(repeated("".join(sources.values()), args.copies), flags, folder / "copies.s")
        print(f"    {args.copies} copies: {many.seconds / once:.1f} times as long; {many.megabytes:.0f} MB")
        if many.seconds > MOST_GROWTH * args.copies * once or many.megabytes > MOST_MEGABYTES:
            yield "time or memory grows too fast"


def judge_cycles(
    name: str, sources: post_pass.Files, builds: dict[str, post_pass.Build], args: argparse.Namespace, folder: Path
) -> Iterator[str]:
    flags, tree = ["--no-check", f"-O{args.level}"], checkout(args.against, folder)
    earlier = {file: post_pass.rebuild(text, flags, folder / "earlier.s", tree) for file, text in sources.items()}
    before, now = (post_pass.observe(name, {file: b.text for file, b in each.items()}) for each in (earlier, builds))
    print(f"    cycles: {now.cycles:,}, {now.cycles / before.cycles:.4f} of those of {args.against}", flush=True)
    if now.output != before.output or now.cycles > MOST_CYCLES * before.cycles:
        yield "its results differ, or it takes more cycles"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("programs", nargs="*", metavar="PROGRAM", default=PROGRAMS, help="as for bench.post_pass")
    parser.add_argument("-j", dest="jobs", type=int, default=2)
    parser.add_argument("-O", dest="level", default="2", choices=[*"0123s"])
    parser.add_argument("--against", metavar="COMMIT")
    parser.add_argument("--copies", type=int, default=0)
    args = parser.parse_args()
    if unknown := set(args.programs) - set(post_pass.SUBJECTS):
        parser.error(f"there is no program {min(unknown)}")
    failed = False
    with TemporaryDirectory() as folder:
        for name in args.programs:
            for fault in judge(name, args, Path(folder)):
                print(f"    FAILED: {fault}")
                failed = True
    return failed


if __name__ == "__main__":
    sys.exit(main())
