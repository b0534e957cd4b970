"""How much does the proof cover, and what does checking cost beside optimizing?

samples    every sample at -O2, -O3 and -Os; each must pass, in the build and in `compare`
loops      generated loops and nests; 98% must pass
libraries  the routines of stb_sprintf and stb_image, from clang -O2 and -Oz; 98% must pass
depth      the proof of a nest against that of one a level shallower; at most twice as long

python -m bench.proofs [PART..] [--count 1000] [--first 0] [--files FILE..]
"""

import argparse
import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from statistics import geometric_mean
from time import process_time

from bench.post_pass import compile_subject
from isa.assembly.program import Program
from isa.assembly.reader import read_file, read_text
from ppca.check.comparison import compare
from ppca.check.flow import flow_of
from ppca.check.proof import DEFAULT_TRIPS, prove, prove_each
from ppca.check.verdict import PASSED
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support import nests
from tests.support.loops import TARGETS, RandomLoop
from tests.support.references import SAMPLES

LEAST_PROVED = 0.98
MOST_CHECKING, MOST_PROVING, MOST_DEEPER = 1.0, 3.0, 2.0
NESTS = 5  # one generated program in so many is a nest of 2 to 4 levels; a quarter of the rest have 2
DEPTHS = range(1, 7)


def seconds_to_prove(source: Program, output: Program) -> float:
    """The best of three, with nothing cached."""
    times = []
    for _ in range(3):
        flow_of.cache_clear()
        began = process_time()
        prove(source, output)
        times.append(process_time() - began)
    return min(times)


def samples(args: argparse.Namespace) -> Iterator[str]:
    paths = args.files or sorted(SAMPLES.glob("*/*.p"))
    build(read_file(SAMPLES / "hexagon/dot.p"), Options())  # loads the simulator and z3
    for level in args.levels:
        checking, proving, passed = {}, {}, 0
        for path in paths:
            name = f"{path.parent.name}/{path.stem}"
            source = read_file(path, "hexagon" if path.suffix == ".s" else None)
            result = build(source, Options(level, spill=bool(args.files)))
            optimizing = sum(result.seconds.values()) - result.seconds["(check)"]
            checking[name] = result.seconds["(check)"] / optimizing
            proving[name] = seconds_to_prove(source, result.program) / optimizing
            again = compare(source, read_text(result.text, "output.s", source.machine)).proof
            passed += result.checks.proof == again == PASSED
            if not result.checks.proof == again == PASSED:
                yield f"{name} at -O{level}: {result.checks.proof}; compared: {again}"
        mean, dearest = geometric_mean(checking.values()), max(proving, key=proving.__getitem__)
        print(f"-O{level}: {passed} of {len(paths)} passed; checking takes {mean:.2f} of optimizing;", end=" ")
        print(f"the dearest proof {proving[dearest]:.2f} ({dearest})", flush=True)
        if mean > MOST_CHECKING or proving[dearest] > MOST_PROVING:
            yield f"the check is too slow at -O{level}"


def loops(args: argparse.Namespace) -> Iterator[str]:
    passed = 0
    for number in range(args.first, args.first + args.count):
        if number % NESTS:
            name = f"loop {TARGETS[number % len(TARGETS)]} {number}"
            text = RandomLoop(TARGETS[number % len(TARGETS)], number, volatile=number % 3 == 0).text
        else:
            target, depth = nests.TARGETS[number % 3], 2 + number // 3 % 3
            name, text = f"nest {target} {depth} {number}", nests.nest(target, depth, number)
        source = read_text(text)
        verdict = prove(source, build(source, Options(check=False, spill=True)).program)
        passed += verdict == PASSED
        if verdict.failed:
            yield f"{name}: {verdict}"
        elif verdict != PASSED:
            print(f"    {name}: {verdict}", flush=True)
    print(f"{passed} of {args.count} generated loops and nests passed")
    if passed < LEAST_PROVED * args.count:
        yield "too few generated loops are proved"


def libraries(args: argparse.Namespace) -> Iterator[str]:
    for name in args.libraries:
        for setting in args.settings:
            (text,) = compile_subject(name, setting).values()
            source = read_text(text, f"{name}.s", "hexagon")
            result = build(source, Options(args.level, check=False))
            began = process_time()
            verdicts = list(prove_each(source, result.program, DEFAULT_TRIPS, built=True))
            short = {routine: verdict for routine, verdict in verdicts if verdict != PASSED}
            routines = len({routine for routine, _ in verdicts})
            print(f"{name} {setting}: {routines - len(short)} of {routines} routines passed,", end=" ")
            print(f"in {process_time() - began:.0f} s after {sum(result.seconds.values()):.0f} s of optimizing")
            print("".join(f"    {routine}: {verdict}\n" for routine, verdict in short.items()), end="", flush=True)
            if len(short) > (1 - LEAST_PROVED) * routines:
                yield f"too few routines of {name} {setting} are proved"


def depth(_: argparse.Namespace) -> Iterator[str]:
    for target in ("hexagon", "vliw3"):
        times = []
        for levels in DEPTHS:
            sources = [read_text(nests.nest(target, levels, seed)) for seed in range(4)]
            outputs = [build(source, Options(check=False)).program for source in sources]
            if any(prove(*pair) != PASSED for pair in zip(sources, outputs, strict=True)):
                yield f"a nest of {levels} on {target} is not proved"
            times.append(geometric_mean(map(seconds_to_prove, sources, outputs)))
        worst = max(deeper / shallower for shallower, deeper in pairwise(times))
        print(f"{target}: {', '.join(f'{each:.3f}' for each in times)} s by depth; a level costs up to {worst:.2f}")
        if worst > MOST_DEEPER:
            yield f"a deeper nest costs too much on {target}"


PARTS: dict[str, Callable[[argparse.Namespace], Iterator[str]]] = {
    each.__name__: each for each in (samples, loops, libraries, depth)
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"some of {', '.join(PARTS)}")
    parser.add_argument("--levels", nargs="+", default=["2", "3", "s"], help="for the samples")
    parser.add_argument("--files", nargs="+", type=Path, help="in place of the samples; they may spill")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="of generated loops and nests")
    parser.add_argument("--libraries", nargs="+", default=["stb_sprintf", "stb_image"])
    parser.add_argument("-O", dest="level", default="2", help="for the libraries")
    parser.add_argument("--setting", dest="settings", action="append", help="clang's flags, in place of the usual two")
    args = parser.parse_args()
    args.settings = args.settings or ["-O2", "-Oz"]
    if unknown := set(args.parts) - set(PARTS):
        parser.error(f"there is no part {min(unknown)}")
    failed = False
    for part in args.parts or PARTS:
        for shortfall in PARTS[part](args):
            print(f"FAILED: {shortfall}", flush=True)
            failed = True
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
