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

from ppca.options import LEVELS, Options
from tests.support.differential import failure, minimised, program_for
from tests.support.generators import TARGETS


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="programs for each target")
    parser.add_argument("--effort", type=int, default=5)
    parser.add_argument("--builds", type=int, default=1, help="with 2, each output is built in its turn")
    parser.add_argument("--spill", action="store_true", help="write programs that need the stack")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    return parser.parse_args()


def keep(target: str, seed: int, level: str, args: argparse.Namespace) -> None:
    generated, found = minimised(target, seed, Options(level, effort=args.effort, spill=args.spill), args.builds)
    path = args.keep / f"{target}_{seed}_O{level}.p"
    args.keep.mkdir(parents=True, exist_ok=True)
    path.write_text(generated.text)
    path.with_suffix(".txt").write_text(found.detail)


def main() -> int:
    args = parse_arguments()
    cases = list(product(range(args.first, args.first + args.count), args.targets, args.levels))
    failures = defaultdict(list)
    for seed, target, level in cases:
        options = Options(level, effort=args.effort, spill=args.spill)
        generated = program_for(target, seed, options)
        if found := failure(generated, options, args.builds):
            failures[target, found.kind].append((len(generated.text), seed, level))
    print(f"{len(cases)} cases, {sum(map(len, failures.values()))} failed")
    for (target, kind), failed in sorted(failures.items()):
        _, seed, level = min(failed)
        print(f"{len(failed):5}  {target}, as seed {seed} at -O{level}: {kind}", flush=True)
        if args.keep:
            keep(target, seed, level, args)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
