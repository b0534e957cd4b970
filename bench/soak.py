"""Build thousands of random programs, and compare each output's runs with its source's.

    python -m bench.soak --count 1000 --keep failures

Failures are counted by kind, and the exit status is 1 if there is any. `--keep` minimises the shortest
program of each kind and writes it to a folder, with what went wrong.
"""

import argparse
import sys
from collections import defaultdict
from itertools import product
from pathlib import Path
from typing import NamedTuple

from ppca.options import LEVELS, Options
from tests.support.differential import failure, minimised
from tests.support.generators import TARGETS, generate


class Case(NamedTuple):
    length: int
    seed: int
    level: str


def soak(targets: list[str], seeds: range, levels: list[str]) -> dict[tuple[str, str], list[Case]]:
    failures = defaultdict(list)
    for seed, target in product(seeds, targets):
        generated = generate(target, seed)
        for level in levels:
            if found := failure(generated, Options(level=level)):
                failures[target, found.kind].append(Case(len(generated.text), seed, level))
    return failures


def keep(target: str, case: Case, folder: Path) -> None:
    generated, found = minimised(target, case.seed, Options(level=case.level))
    path = folder / f"{target}_{case.seed}_O{case.level}.p"
    folder.mkdir(parents=True, exist_ok=True)
    path.write_text(generated.text)
    path.with_suffix(".txt").write_text(found.detail)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="programs for each target")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    args = parser.parse_args()

    failures = soak(args.targets, range(args.first, args.first + args.count), args.levels)
    builds = args.count * len(args.targets) * len(args.levels)
    print(f"{builds} builds, {sum(map(len, failures.values()))} failed")
    for (target, kind), cases in sorted(failures.items()):
        case = min(cases)
        print(f"{len(cases):5}  {target}, as seed {case.seed} at -O{case.level}: {kind}", flush=True)
        if args.keep:
            keep(target, case, args.keep)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
