"""What -O1 gains over -O0 on the samples, and how often it matches exhaustive search on small blocks.

    python -m bench.compaction [--blocks N] [--samples PATTERN]

Cycles are simulated on each sample's last regression case. The exit status is 1 if a goal is missed.
"""

import argparse
import sys
import tomllib
from pathlib import Path
from statistics import geometric_mean

import ppca
from ppca.tools.run.settings import parse_settings
from tests.support.exhaustive import OPERATIONS, compacted_cycles, fewest_cycles, random_block, random_loop, shortening

SAMPLES = Path(__file__).parents[1] / "samples"
OPTIMAL_SHARE = 0.95
SHORTENED_SHARE = 0.99


def cycles(source, level):
    cases = tomllib.loads(source.with_suffix(".toml").read_text())
    case = cases["case"][-1]
    settings = parse_settings([f"{name}={value}" for name, value in case["set"].items()])
    program = ppca.load(ppca.optimize(source, level=level))
    return program.run(case.get("entry", cases.get("entry")), settings).cycles


def report_gains(pattern):
    print(f"{'sample':<26}{'-O0':>7}{'-O1':>7}{'gain':>7}")
    for target in OPERATIONS:
        gains = []
        for source in sorted((SAMPLES / target).glob(f"{pattern}.p")):
            before, after = cycles(source, "0"), cycles(source, "1")
            gains.append(before / after)
            print(f"{target + '/' + source.stem:<26}{before:>7}{after:>7}{gains[-1]:>7.2f}")
        if gains:
            print(f"{target + ', geometric mean':<40}{geometric_mean(gains):>7.2f}")


def matches_exhaustive_search(target, count):
    sources = [random_block(target, seed) for seed in range(count)]
    matched = sum(compacted_cycles(source, target) <= fewest_cycles(source, target) for source in sources)
    print(f"{target}: {matched} of {count} blocks are as short as exhaustive search makes them")
    return matched >= OPTIMAL_SHARE * count


def shortens_what_can_be(target, count):
    outcomes = [shortening(random_loop(target, seed), target) for seed in range(count)]
    shortened, possible = outcomes.count(True), count - outcomes.count(None)
    print(f"{target}: {shortened} of the {possible} loops that can be shortened are")
    return shortened >= SHORTENED_SHARE * possible


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--blocks", type=int, default=200, help="for each target")
    parser.add_argument("--samples", default="*", metavar="PATTERN")
    args = parser.parse_args()
    report_gains(args.samples)
    met = [matches_exhaustive_search(target, args.blocks) for target in OPERATIONS]
    met += [shortens_what_can_be(target, args.blocks) for target in OPERATIONS]
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
