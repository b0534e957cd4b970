"""Serial Hexagon kernels, built by ppca, against clang's best code for their C.

    python -m bench.dsp_kernels [--obvious | --streams | --hvx] [--moved | --widened] [--from-c] [-O 3] [KERNEL..]

The twelve of samples/hexagon are written to suit ppca. Those of bench/obvious keep the branches, short nests and
missing promises of their C, and are built at -O2. Those of bench/streams have other shapes for -O3 to pack. Those of
samples/hvx are written in HVX, and their C in its intrinsics; clang's output for that is also rebuilt by ppca. With
--moved every buffer starts one element after an aligned address. With --widened the target is hexagon-hvx, clang may
use HVX too, and the twelve also run on 16 times the elements. With --from-c ppca is given the C too.

Every version runs under one driver in QEMU, which gives its checksums, packets and executed operations,
and in the simulator, which gives its modelled cycles. The best of clang's three settings is chosen for
each kernel and each measure. The exit status is 1 if a result differs or a goal is missed.
"""

import argparse
import sys
import time
from collections import Counter
from functools import cache, lru_cache
from pathlib import Path
from statistics import geometric_mean
from typing import NamedTuple

from bench import toolchain
from isa.assembly import program as assembly
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.frontend.sources import Reader
from ppca.tools.run.running import Program

BENCH = Path(__file__).parent
SETTINGS = ("-O2", "-O3", "-O2 -fno-unroll-loops")


class Suite(NamedTuple):
    c_folder: Path
    sources: Path
    level: str
    moved: bool = False
    flags: tuple[str, ...] = ()
    target: str | None = None
    suffix: str = ".p"

    @property
    def kernels(self) -> tuple[str, ...]:
        return tuple(sorted(path.stem for path in self.c_folder.glob("*.c") if path.stem != "driver"))


SUITED = Suite(BENCH / "kernels", BENCH.parent / "samples" / "hexagon", "3")
OBVIOUS = Suite(BENCH / "obvious", BENCH / "obvious", "2")
STREAMS = Suite(BENCH / "streams", BENCH / "streams", "3")
HVX = Suite(BENCH / "hvx", BENCH.parent / "samples" / "hvx", "2", flags=toolchain.HVX)
FROM_C = SUITED._replace(sources=SUITED.c_folder, suffix=".c")
VECTORIZING = tuple(f"{each} -fvectorize" for each in SETTINGS)
LONG = "-DSIDE=128"  # 16,384 elements
C_FOLDER, KERNELS = SUITED.c_folder, SUITED.kernels
GOALS = {  # by suite and level
    (SUITED, "2"): {"geometric mean": 0.95},
    (SUITED, "3"): {"geometric mean": 0.40, "worst kernel": 1.02, "bytes": 1.25, "seconds": 30},
    (SUITED._replace(moved=True), "3"): {"geometric mean": 0.60},
    (FROM_C, "3"): {"packets": 0.45},
    (STREAMS, "3"): {"geometric mean": 0.45, "seconds": 30},
    (OBVIOUS, "2"): {"geometric mean": 0.85, "worst kernel": 1.15},
    (SUITED._replace(flags=toolchain.HVX, target="hexagon-hvx"), "3"): {"packets": 0.50, "most packets": 1.05},
    (HVX, "2"): {"cycles": 0.85, "seconds": 5, "rebuilt, worst": 1},
}


class Figures(NamedTuple):
    packets: int
    operations: int
    cycles: int
    bytes: int


class Measurement(NamedTuple):
    checksums: bytes
    figures: dict[str, Figures]
    disagreements: list[str]  # of the simulator with QEMU


@cache
def driver(suite: Suite = SUITED) -> str:
    return toolchain.compile_c(suite.c_folder / "driver.c", "-O2", f"-DMOVED={suite.moved:d}", *suite.flags)


@cache
def compile_kernels(setting: str, suite: Suite = SUITED) -> dict[str, str]:
    flags = (*setting.split(), *suite.flags)
    return {name: toolchain.compile_c(suite.c_folder / f"{name}.c", *flags) for name in suite.kernels}


@lru_cache(maxsize=32)
def read(name: str, text: str) -> assembly.Program:
    return read_text(text, name, "hexagon")


def linked(sources: dict[str, str]) -> Program:
    """The sources, by the names of their files without `.s`, and the runtime, ready for the simulator."""
    files = {f"{name}.s": text for name, text in sources.items()} | toolchain.runtime()
    return Program([read(name, text) for name, text in files.items()])


def measure(kernels: dict[str, str], suite: Suite = SUITED) -> Measurement:
    sources = kernels | {"driver": driver(suite)}
    outcome = toolchain.run(list(sources.values()), measure=suite.kernels)
    if outcome.status:
        raise toolchain.ToolError(f"the driver ended with {outcome.status} after {outcome.output!r}")
    # A copy of the save and restore routines in each file charges their packets to that kernel, as QEMU does.
    frames = toolchain.runtime()["frames.s"].replace(".globl", ".local")
    run = linked({name: text + frames * ("__restore" in text) for name, text in sources.items()}).run()
    packets, cycles = Counter[str](), Counter[str]()
    for line in run.profile:
        packets[Path(line.file).stem] += line.packets
        cycles[Path(line.file).stem] += line.cycles
    disagreements = [
        f"{name}: {packets[name]} packets in the simulator, {count.packets} in QEMU"
        for name, count in outcome.counts.items()
        if packets[name] != count.packets
    ]
    if run.output != outcome.output:
        disagreements.append("the simulator's checksums are not QEMU's")
    figures = {
        name: Figures(*count, cycles[name], toolchain.text_bytes(kernels[name]))
        for name, count in outcome.counts.items()
    }
    return Measurement(outcome.output, figures, disagreements)


def build_kernels(names: list[str], suite: Suite, level: str) -> tuple[dict[str, str], dict[str, float]]:
    texts, seconds = {}, {}
    for name in names:
        began = time.process_time()
        source = Reader(suite.target or "hexagon").file(suite.sources / f"{name}{suite.suffix}")
        texts[name] = build(source, Options(level=level)).text
        seconds[name] = time.process_time() - began
    return texts, seconds


def report(ours: Measurement, peers: dict[str, Measurement], seconds: dict[str, float]) -> dict[str, float]:
    """Print the table, and return the figures that have goals."""
    print(f"{'ppca / clang':12}" + "".join(f"{title:>22}" for title in Figures._fields) + "   build")
    ratios = {}
    for name in seconds:
        theirs = [peer.figures[name] for peer in peers.values()]
        best = min(theirs)._replace(cycles=min(figures.cycles for figures in theirs))
        pairs = list(zip(ours.figures[name], best, strict=True))
        ratios[name] = Figures(*(a / b for a, b in pairs))
        cells = "".join(f"{a:9} /{b:6} {a / b:4.2f}" for a, b in pairs)
        print(f"{name:12}{cells} {seconds[name]:5.1f} s")
    packets, cycles = (geometric_mean(getattr(r, what) for r in ratios.values()) for what in ("packets", "cycles"))
    worst = max(max(ratio.packets, ratio.cycles) for ratio in ratios.values())
    size, unrolled = (sum(each.figures[name].bytes for name in seconds) for each in (ours, peers["-O3"]))
    print(f"geometric mean: packets {packets:.3f}, cycles {cycles:.3f}; worst kernel {worst:.3f}")
    print(f"bytes: {size}, which is {size / unrolled:.3f} of clang -O3's {unrolled}")
    return {
        "geometric mean": max(packets, cycles),
        "packets": packets,
        "cycles": cycles,
        "most packets": max(ratio.packets for ratio in ratios.values()),
        "worst kernel": worst,
        "bytes": size / unrolled,
        "seconds": max(seconds.values()),
    }


def rebuilt(kernels: dict[str, str], before: Measurement, names: list[str], suite: Suite) -> float:
    """clang's own output through ppca: the worst ratio of cycles, or infinity if a routine is passed through."""
    results = {name: build(read(f"{name}.s", kernels[name]), Options()) for name in names}
    after = measure(kernels | {name: result.text for name, result in results.items()}, suite)
    ratios = {name: after.figures[name].cycles / before.figures[name].cycles for name in names}
    print("clang's output, rebuilt: " + ", ".join(f"{name} {ratio:.3f}" for name, ratio in ratios.items()))
    sound = all(not each.module.untouched and each.checks.proof.status == "passed" for each in results.values())
    return max(ratios.values()) if sound and after.checksums == before.checksums else float("inf")


def compare(texts: dict[str, str], seconds: dict[str, float], suite: Suite, goals: dict[str, float]) -> list[str]:
    """Print the figures, and return what is wrong."""
    compiled = {setting: compile_kernels(setting, suite) for setting in SETTINGS + VECTORIZING * bool(suite.target)}
    peers = {setting: measure(kernels, suite) for setting, kernels in compiled.items()}
    ours = measure(compiled["-O2"] | texts, suite)
    figures = report(ours, peers, seconds)
    if "rebuilt, worst" in goals:
        figures["rebuilt, worst"] = max(rebuilt(compiled[each], peers[each], list(texts), suite) for each in SETTINGS)
    faults = [f"{what} {figures[what]:.3f} is above {goal}" for what, goal in goals.items() if figures[what] > goal]
    faults += (fault for each in (ours, *peers.values()) for fault in each.disagreements)
    if any(peer.checksums != ours.checksums for peer in peers.values()):
        faults.append("the checksums in QEMU are not clang's")
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    parser.add_argument("--obvious", dest="suite", action="store_const", const=OBVIOUS, default=SUITED)
    parser.add_argument("--streams", dest="suite", action="store_const", const=STREAMS)
    parser.add_argument("--hvx", dest="suite", action="store_const", const=HVX)
    parser.add_argument("--moved", action="store_true")
    parser.add_argument("--widened", action="store_true")
    parser.add_argument("--from-c", action="store_true")
    parser.add_argument("-O", dest="level", choices=[*"0123s"])
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="write ppca's outputs there")
    args = parser.parse_args()
    suite, level = args.suite._replace(moved=args.moved), args.level or args.suite.level
    if unknown := set(args.kernels) - set(suite.kernels):
        parser.error(f"there is no kernel {min(unknown)}")

    if args.from_c:
        suite = suite._replace(sources=suite.c_folder, suffix=".c")
    if args.widened:
        suite = suite._replace(flags=toolchain.HVX, target="hexagon-hvx")
    texts, seconds = build_kernels(args.kernels or list(suite.kernels), suite, level)
    for name, text in texts.items() if args.keep else ():
        args.keep.mkdir(parents=True, exist_ok=True)
        (args.keep / f"{name}.s").write_text(text)
    goals = GOALS.get((suite, level), {})
    faults = compare(texts, seconds, suite, goals)
    if args.widened and args.suite == SUITED:
        faults += compare(texts, seconds, suite._replace(flags=(*suite.flags, LONG)), goals)
    print("\n".join(f"FAILED: {fault}" for fault in faults) or "passed")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
