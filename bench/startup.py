"""A warm, checked build of a 50-operation kernel, as a whole process, against `python -c "import numba"`.

    python -m bench.startup [-O LEVEL] [--rounds N]

The two alternate, and the medians of their wall times are compared. The exit status is 1 if a goal is missed.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROUNDS = 9
MOST_TIMES = 4
MOST_MEGABYTES = 400


def kernel():
    """A 10-tap filter on the C80, with 50 operations."""
    tap = ["a =h *(window + [{0}])", "b =h *(h + [{0}])", "product = a * b", "sum = sum + product"]
    body = [line.format(number) for number in range(10) for line in tap]
    tail = ["sum = sum >>s 15", "*y++ =h sum", "window = window + 2", "total = total + sum", "n = n - 1"]
    head = [".linear", ".reg la window", ".reg ga h, y", ".reg d n, a, b, product, sum, total"]
    lines = [*head, ".entry window, h, y, n", "total = 0", "next: sum = 0", *body, *tail]
    lines += ["br =[nz] next", "d5 = total", "br = iprs", ".uexit d5"]
    return "".join(("" if ":" in line else "  ") + line + "\n" for line in lines)


def measure(*arguments):
    """Seconds and peak megabytes."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-O", dest="level", default="2")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "kernel.p")
        source.write_text(kernel())
        build = ("-m", "ppca", str(source), f"-O{args.level}", "-q", "-o", str(source.with_suffix(".s")))
        measure(*build)
        rounds = [(measure("-c", "import numba"), measure(*build)) for _ in range(args.rounds)]
    baseline, ours = (median(run[0] for run in runs) for runs in zip(*rounds, strict=True))
    peak = max(run[1] for _, run in rounds)
    print(f"import numba {baseline:.2f} s; build {ours:.2f} s, ratio {ours / baseline:.1f}; {peak:.0f} MB")
    return 0 if ours <= MOST_TIMES * baseline and peak <= MOST_MEGABYTES else 1


if __name__ == "__main__":
    sys.exit(main())
