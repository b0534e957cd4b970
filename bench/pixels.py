"""Serial one-pixel C80 kernels against the same kernels packed by hand, both built at -O3.

    python -m bench.pixels [KERNEL..]

Cycles are the simulator's for one whole call on aligned buffers, and NumPy judges the results of both.
The exit status is 1 if a result is wrong or the goal is missed.
"""

import argparse
import sys
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isa.assembly.reader import read_file
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program

HERE, SAMPLES = Path(__file__).parent / "c80", Path(__file__).parents[1] / "samples" / "c80"
GOAL = 1.25
LEVEL = 100
A, B = np.random.default_rng(0).integers(0, 256, (2, 4096), np.uint8)
DISTANCE = np.abs(A.astype(int) - B)


class Kernel(NamedTuple):
    serial: Path
    packed: Path
    images: int
    expected: Any  # an image or a sum
    pixels: int = len(A)


KERNELS = {
    "brighten": Kernel(HERE / "brighten.p", SAMPLES / "brighten.p", 1, np.minimum(A.astype(int) + LEVEL, 255)),
    "difference": Kernel(HERE / "difference.p", SAMPLES / "difference.p", 2, DISTANCE),
    "maximum": Kernel(HERE / "maximum.p", SAMPLES / "maximum.p", 2, np.maximum(A, B)),
    "threshold": Kernel(SAMPLES / "threshold.p", HERE / "threshold_packed.p", 1, 255 * (A > LEVEL)),
    "sad": Kernel(HERE / "sad.p", HERE / "sad_packed.p", 2, DISTANCE[:512].sum(), 512),  # all that the packed sum holds
}


def cycles(name: str, source: Path, count: int) -> int:
    kernel, result = KERNELS[name], np.zeros_like(A)
    results = [result] * np.ndim(kernel.expected)
    program = Program([build(read_file(source), Options(level="3")).program])
    run = program.call(name, *[A, B][: kernel.images], *results, count, *[LEVEL] * (kernel.images == 1))
    if not np.array_equal(result if results else run.value, kernel.expected):
        sys.exit(f"FAILED: {source} gives a wrong result")
    return run.cycles


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*", metavar="KERNEL")
    names, missed = parser.parse_args().kernels or list(KERNELS), []
    if unknown := set(names) - set(KERNELS):
        parser.error(f"there is no kernel {min(unknown)}")
    for name in names:
        kernel = KERNELS[name]
        ours, theirs = cycles(name, kernel.serial, kernel.pixels), cycles(name, kernel.packed, kernel.pixels // 4)
        print(f"{name:12}{ours:6} /{theirs:6} {ours / theirs:4.2f}")
        missed += [name] * (ours > GOAL * theirs)
    print(f"FAILED: above {GOAL}: {', '.join(missed)}" if missed else "passed")
    return bool(missed)


if __name__ == "__main__":
    sys.exit(main())
