"""How build time grows with the size of a loop.

    python -m bench.scaling [OPERATIONS..]

Times are CPU seconds of whole builds, checks included, after a first build has loaded everything. The exit
status is 1 if a goal is missed.
"""

import argparse
import sys
from collections.abc import Sequence
from random import Random
from time import process_time

import ppca
from ppca.driver.build import Result
from tests.support.loop_dialects import DIALECTS
from tests.support.loops import laid_out, loops_of

SIZES = (20, 200, 2000)  # operations
MOST_SECONDS_FOR_200 = 2
MOST_GROWTH = 20  # for ten times the operations


def long_loop(target: str, operations: int) -> str:
    """Chains that each load two words, compute, add to a sum and store."""
    say, dice = DIALECTS[target], Random(operations)
    steps = [each for each in say.operators if "\n" not in each] or say.operators
    body: list[str] = []
    while len(body) < operations:
        body += say.access(False, "a", "x", 4, 0, 4) + say.access(False, "b", "x", 4, 0, 4)
        for _ in range(dice.randint(3, 7)):
            body += dice.choice(steps).format(d="a", a="a", b="b").split("\n")
        body += say.combine("add", "sum", "sum", "a") + say.access(True, "a", "y", 4, 0, 4)
    body = body[:operations]
    if "hardware" in say.closings:
        loop = say.hardware("n", "next", body)
    else:
        loop = ["next:", *body, *say.advance("n", -1), *say.branch("n", "!=", 0, "next")]
    names = {"x": "x", "y": "y", "value": "sum", "temporary": "a, b", "count": "n"}
    lines = [f".target {target}", *(f".reg {say.classes[role]} {each}" for role, each in names.items())]
    return laid_out([*lines, *say.enter(), ".restrict x, y", *say.constant("sum", 0), *loop, *say.leave("sum")])


def timed(source: str) -> tuple[float, Result]:
    start = process_time()
    result = ppca.optimize(source, level="2")
    return process_time() - start, result


def loops_scale(sizes: Sequence[int]) -> bool:
    print(f"{'-O2':<9}{'operations':>10}{'seconds':>9}{'growth':>8}{'cycles':>8}{'bound':>8}")
    met = True
    for target in DIALECTS:
        timed(long_loop(target, SIZES[0] // 2))
        before = None
        for size in sizes:
            seconds, result = timed(long_loop(target, size))
            (loop,) = loops_of(result)
            bound = max(loop["resource_bound"], loop["recurrence_bound"])
            growth = f"{seconds / before:.1f}" if before else ""
            figures = f"{seconds:>9.2f}{growth:>8}{loop['cycles_per_iteration']:>8}{bound:>8}"
            print(f"{target:<9}{size:>10}{figures}", flush=True)
            met &= seconds <= MOST_GROWTH * (before or seconds)
            met &= size != 200 or seconds <= MOST_SECONDS_FOR_200
            before = seconds
    return met


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("sizes", nargs="*", type=int, default=SIZES)
    met = loops_scale(parser.parse_args().sizes)
    print("passed" if met else "a goal was missed")
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
