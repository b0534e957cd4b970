"""How many of the samples' inner loops reach their lower bound, or are proved optimal.

    python -m bench.optimality [-O3] [--effort N] [FILE..]

The exit status is 1 unless 90% do on every target, and every sample builds within 30 s of processor time.
"""

import argparse
import sys
import time
from collections import defaultdict
from pathlib import Path

from isa.assembly.reader import read_file
from ppca.driver.build import build
from ppca.driver.options import LEVELS, Options
from ppca.ir.context import DEFAULT_EFFORT

SAMPLES = Path(__file__).parents[1] / "samples"
LEAST_SHARE = 0.9
MOST_SECONDS = 30


def measure(path: Path, options: Options) -> tuple[str, list[bool], float]:
    """Print a sample's loops. Returns its target, which of them are optimal, and the seconds it took."""
    start = time.process_time()
    report = build(read_file(path), options).report
    seconds = time.process_time() - start
    loops = [loop for routine in report["routines"] for loop in routine["loops"]]
    for loop in loops:
        cycles, bound = (
            loop["cycles_per_iteration"],
            max(loop["resource_bound"], loop["recurrence_bound"], 1 / loop["lanes"]),
        )
        verdict = "at its bound" if cycles <= bound else "proved optimal" if loop["optimal"] else "open"
        verdict += " at this unrolling" * loop["only_at_this_unrolling"]
        name = f"{path.parent.name}/{path.stem} {loop['label']}"
        print(f"{name:34}{cycles:7g}{bound:7g}{seconds:8.1f}  {verdict}", flush=True)
    return report["target"], [loop["optimal"] for loop in loops], seconds


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted(SAMPLES.glob("*/*.p")))
    parser.add_argument("-O", dest="level", choices=LEVELS, default="3")
    parser.add_argument("--effort", type=int, default=DEFAULT_EFFORT)
    args = parser.parse_args()

    print(f"{'loop':34}{'cycles':>7}{'bound':>7}{'seconds':>8}")
    verdicts: dict[str, list[bool]] = defaultdict(list)
    slowest = 0.0
    for path in args.files:
        target, optimal, seconds = measure(path, Options(level=args.level, effort=args.effort))
        verdicts[target] += optimal
        slowest = max(slowest, seconds)
    for target, optimal in verdicts.items():
        print(f"{target}: {sum(optimal)} of {len(optimal)} inner loops are optimal under the model")
    print(f"the slowest build, with its checks, took {slowest:.1f} s")
    enough = all(sum(optimal) >= LEAST_SHARE * len(optimal) for optimal in verdicts.values())
    return 0 if enough and slowest <= MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
