"""What elected instructions gain over -O2, and how long a sweep of 100 points over 3 kernels takes.

    python -m bench.design [--sweep NAME=VALUES].. [FILE..]

The exit status is 1 if a goal is missed.
"""

import argparse
import json
import subprocess
import sys
import time
from pathlib import Path

SAMPLES = Path(__file__).parents[1] / "samples"
LEAST_SPEED_UP = 1.5
MOST_SECONDS = 120
SWEEPS = ["units=1..5", "count=12,16,20,24,30", "load_latency=1,2", "compute_latency=1,2"]


def ppca(*arguments):
    return json.loads(subprocess.check_output([sys.executable, "-m", "ppca", *map(str, arguments), "--json"]))


def kernels_sped_up(sources):
    count = 0
    for source in sources:
        report = ppca("suggest", source, "--inputs", 4, "--outputs", 2, "--most", 3, "-O2")
        (run,) = report["simulated"]
        cycles = f"{run['cycles_before']} -> {run['cycles_after']} cycles"
        print(f"{source.stem:<8} {len(report['elected'])} elected, {cycles}, {run['speed_up']:.2f} times")
        count += run["speed_up"] >= LEAST_SPEED_UP
    return count


def sweep_seconds(values):
    kernels = [SAMPLES / name for name in ("vliw3/convolution.p", "custom/hash.p", "c80/threshold.p")]
    began = time.perf_counter()
    sweeps = (f"--sweep={each}" for each in values)
    rows = ppca("explore", *kernels, "--target", SAMPLES / "machines/flexible.isa", *sweeps, "-j2")["results"]
    seconds, failed = time.perf_counter() - began, sum("error" in row for row in rows)
    print(f"sweep: {len(rows)} rows, {failed} failed, {seconds:.0f} s on two processes")
    return float("inf") if failed else seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("files", nargs="*", type=Path, default=sorted((SAMPLES / "custom").glob("*.p")))
    parser.add_argument("--sweep", action="append", help="in place of the 100 points")
    args = parser.parse_args()
    met = [kernels_sped_up(args.files) >= 3, sweep_seconds(args.sweep or SWEEPS) <= MOST_SECONDS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
