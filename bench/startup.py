"""A warm, checked build of a pipelined loop of 50 operations, as a whole process, against `python -c "import numba"`.

    python -m bench.startup [-O LEVEL] [--rounds N] [--targets T..]

The two alternate, and the medians of their wall times are compared. The exit status is 1 if a goal is missed.
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

ROUNDS = 9
MOST_TIMES = 3
MOST_MEGABYTES = 400


def c80_filter():
    """Of ten taps."""
    tap = ["a =h *(window + [{0}])", "b =h *(h + [{0}])", "product = a * b", "sum = sum + product"]
    body = [line.format(number) for number in range(10) for line in tap]
    tail = ["sum = sum >>s 15", "*y++ =h sum", "window = window + 2", "total = total + sum", "n = n - 1"]
    head = [".linear", ".reg la window", ".reg ga h, y", ".reg d n, a, b, product, sum, total"]
    lines = [*head, ".entry window, h, y, n", "total = 0", "next: sum = 0", *body, *tail]
    lines += ["br =[nz] next", "d5 = total", "br = iprs", ".uexit d5"]
    return _text(lines)


def hexagon_filter():
    """Of fourteen taps."""
    tap = ["a = memh(window+#{0})", "b = memh(h+#{0})", "sum += mpyi(a,b)"]
    body = [line.format(2 * number) for number in range(14) for line in tap]
    tail = ["sum = asr(sum,#15)", "memh(y++#2) = sum", "window = add(window,#2)", "total = add(total,sum)"]
    head = [".target hexagon", ".reg r window, h, y, n, a, b, sum, total", ".reg p more", ".globl filter"]
    entry = ["filter: window = r0", "h = r1", "y = r2", "n = r3", "total = #0", "next: sum = #0"]
    closing = ["n = add(n,#-1)", "more = cmp.gt(n,#0)", "if (more) jump next", "r0 = total", "jumpr r31"]
    return _text([*head, *entry, *body, *tail, *closing])


def _text(lines):
    return "".join(("" if ":" in line else "  ") + line + "\n" for line in lines)


KERNELS = {"c80": c80_filter, "hexagon": hexagon_filter}


def measure(*arguments):
    """Seconds and peak megabytes."""
    began = time.perf_counter()
    child = subprocess.Popen([sys.executable, *arguments], env=os.environ | {"PYTHONDONTWRITEBYTECODE": ""})
    _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(arguments)}")
    return time.perf_counter() - began, usage.ru_maxrss / 1024


def meets_goals(target, level, rounds):
    with tempfile.TemporaryDirectory() as folder:
        source, output = Path(folder, "kernel.p"), Path(folder, "kernel.s")
        source.write_text(KERNELS[target]())
        build = ("-m", "ppca", str(source), f"-O{level}", "-q", "-o", str(output))
        measure(*build)
        runs = [(measure("-c", "import numba"), measure(*build)) for _ in range(rounds)]
        loop = re.search(r"loop \w+: (.*?);", output.read_text())
    baseline, ours = (median(run[0] for run in each) for each in zip(*runs, strict=True))
    peak = max(run[1] for _, run in runs)
    times = f"import numba {baseline:.2f} s; build {ours:.2f} s, ratio {ours / baseline:.1f}"
    print(f"{target}: {times}; {peak:.0f} MB; {loop[1] if loop else 'not pipelined'}")
    return ours <= MOST_TIMES * baseline and peak <= MOST_MEGABYTES


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-O", dest="level", default="2")
    parser.add_argument("--rounds", type=int, default=ROUNDS)
    parser.add_argument("--targets", nargs="+", choices=KERNELS, default=KERNELS)
    args = parser.parse_args()
    missed = [target for target in args.targets if not meets_goals(target, args.level, args.rounds)]
    return int(bool(missed))


if __name__ == "__main__":
    sys.exit(main())
