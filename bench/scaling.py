"""How build time grows with the size of a loop, and how the samples' loops fare at -O3.

    python -m bench.scaling [loops | samples]

Times are CPU seconds of whole builds, checks included, after a first build has loaded everything. The exit
status is 1 if a goal is missed.
"""

import argparse
import sys
from pathlib import Path
from random import Random
from time import process_time

import ppca
from isa.targets import builtin_names
from ppca.build import Result
from tests.support.loop_dialects import DIALECTS
from tests.support.loops import laid_out, loops_of

SAMPLES = Path(__file__).parents[1] / "samples"
SIZES = (20, 200, 2000)  # operations
MOST_SECONDS_FOR_200 = 2
MOST_GROWTH = 20  # for ten times the operations
MOST_SECONDS_AT_O3 = 30
OPTIMAL_SHARE = 0.9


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
        loop = ["next:", *body, *say.advance("n", -1), *say.repeat_while("n", "!=", 0, "next")]
    names = {"x": "x", "y": "y", "value": "sum", "temporary": "a, b", "count": "n"}
    lines = [f".target {target}", *(f".reg {say.classes[role]} {each}" for role, each in names.items())]
    return laid_out([*lines, *say.enter(), ".restrict x, y", *say.constant("sum", 0), *loop, *say.leave("sum")])


def timed(source: str | Path, level: str) -> tuple[float, Result]:
    start = process_time()
    result = ppca.optimize(source, level=level)
    return process_time() - start, result


def loops_scale() -> bool:
    print(f"{'-O2':<9}{'operations':>10}{'seconds':>9}{'growth':>8}{'cycles':>8}{'bound':>8}")
    met = True
    for target in DIALECTS:
        timed(long_loop(target, SIZES[0] // 2), "2")
        before = None
        for size in SIZES:
            seconds, result = timed(long_loop(target, size), "2")
            (loop,) = loops_of(result)
            bound = max(loop["resource_bound"], loop["recurrence_bound"])
            growth = f"{seconds / before:.1f}" if before else ""
            figures = f"{seconds:>9.2f}{growth:>8}{loop['cycles_per_iteration']:>8}{bound:>8}"
            print(f"{target:<9}{size:>10}{figures}", flush=True)
            met &= seconds <= MOST_GROWTH * (before or seconds)
            met &= size != 200 or seconds <= MOST_SECONDS_FOR_200
            before = seconds
    return met


def samples_reach_bounds(target: str) -> bool:
    builds = {path.stem: timed(path, "3") for path in sorted((SAMPLES / target).glob("*.p"))}
    loops = [(name, loop) for name, (_, result) in builds.items() for loop in loops_of(result)]
    above = [(name, loop) for name, loop in loops if not loop["optimal"]]
    seconds, slowest = max((seconds, name) for name, (seconds, _) in builds.items())
    print(f"{target} at -O3: {len(loops) - len(above)} of {len(loops)} inner loops are optimal")
    print(f"  the slowest build is {slowest}, in {seconds:.1f} s")
    for name, loop in above:
        bound = max(loop["resource_bound"], loop["recurrence_bound"])
        print(f"  {name}, {loop['label']}: {loop['cycles_per_iteration']} against {bound}", flush=True)
    return seconds <= MOST_SECONDS_AT_O3 and len(loops) - len(above) >= OPTIMAL_SHARE * len(loops)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", nargs="?", choices=("loops", "samples"))
    part = parser.parse_args().part
    met = [loops_scale()] if part != "samples" else []
    met += [samples_reach_bounds(target) for target in builtin_names() if part != "loops"]
    print("passed" if all(met) else "a goal was missed")
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
