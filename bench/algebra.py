"""What the algebra pass gains at -O3 on expression-heavy kernels in textbook order, beside greedy rebalancing.

    python -m bench.algebra [--operations N] [KERNEL..]

Each build is simulated against a Python reference, and Hexagon's also run in QEMU. The exit status is 1 if a
goal is missed.
"""

import argparse
import sys
import time
from statistics import geometric_mean

from bench import toolchain
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.tables import level_passes
from ppca.tools.run.running import Program
from tests.support.expressions import KERNELS, TRIPS, long_block

MOST_RATIO = 0.85
MOST_SECONDS = 10
FLOWS = {
    "without": tuple(name for name in level_passes("3") if name != "algebra"),
    "greedy": tuple("balance" if name == "algebra" else name for name in level_passes("3")),
    "genetic": level_passes("3"),
}


def cycles(kernel, target, passes):
    result = build(read_text(kernel.source(target), target=target), Options("3", passes))
    words = kernel.inputs()
    expected = kernel.reference(words)
    run = Program([result.program]).call("f", words.copy(), TRIPS)
    assert run.value == expected
    if target == "hexagon":
        data = ",".join(map(str, words))
        driver = f"unsigned f(), x[] = {{{data}}}; int main(void) {{ return f(x, {TRIPS}) != {expected}u; }}\n"
        assert toolchain.run([toolchain.compile_c(driver, "-O1", "-std=c17", "-w"), result.text]).status == 0
    return run.cycles


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("kernels", nargs="*", default=[kernel.name for kernel in KERNELS])
    parser.add_argument("--operations", type=int, default=100, help="in the block that is timed")
    args = parser.parse_args()
    print(f"{'kernel':<24}" + "".join(f"{name:>9}" for name in FLOWS))
    rows = []
    for kernel in (each for each in KERNELS if each.name in args.kernels):
        for target in kernel.targets:
            rows.append([cycles(kernel, target, passes) for passes in FLOWS.values()])
            print(f"{target + ' ' + kernel.name:<24}" + "".join(f"{each:>9}" for each in rows[-1]), flush=True)
    greedy, genetic = (geometric_mean(row[column] / row[0] for row in rows) for column in (1, 2))
    risen = sum(row[2] > row[0] for row in rows)
    print(f"geometric mean of {len(rows)}: greedy {greedy:.3f}, genetic {genetic:.3f}; {risen} rose")
    began = time.process_time()
    passes = ("split", "algebra", *level_passes("1")[1:])
    build(read_text(long_block(args.operations).source("hexagon"), target="hexagon"), Options(passes=passes))
    seconds = time.process_time() - began
    print(f"a block of {args.operations} operations: {seconds:.1f} s")
    return 0 if genetic <= MOST_RATIO and not risen and seconds <= MOST_SECONDS else 1


if __name__ == "__main__":
    sys.exit(main())
