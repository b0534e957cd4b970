"""Build thousands of random programs, and compare each output's runs with its source's.

    python -m bench.soak --count 10000 -j 2 --keep failures

A program's number is its seed, and also deals its target and its level. Each failure is printed as it comes, and
the exit status is 1 if there is any. `--keep` minimises it and writes it to a folder, with what went wrong.
Ctrl-C ends the run with a summary of the programs so far.
"""

import argparse
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

from ppca.driver.collector import rare_collections
from ppca.driver.options import LEVELS, Options
from tests.support.differential import failure, minimised, program_for
from tests.support.generators import TARGETS

# Of every 25 programs. A build at -O3 takes ten times as long as one at -O0.
SHARES = {"0": 7, "1": 10, "2": 4, "3": 1, "s": 3}


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS)
    parser.add_argument("--first", type=int, default=0, help="the first program's number")
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("-j", dest="jobs", type=int, default=1, help="processes")
    parser.add_argument("--effort", type=int, default=5)
    parser.add_argument("--builds", type=int, default=1, help="with 2, each output is built in its turn")
    parser.add_argument("--spill", action="store_true", help="write programs that need the stack")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    return parser.parse_args()


def trial(args: argparse.Namespace, seed: int) -> tuple[str, bool]:
    """A program's level, and whether it failed."""
    levels = [level for level in args.levels for _ in range(SHARES[level])]
    turn, place = divmod(seed, len(args.targets))
    target, level = args.targets[place], levels[turn % len(levels)]
    options = Options(level, effort=args.effort, spill=args.spill)
    if found := failure(program_for(target, seed, options), options, args.builds):
        print(f"program {seed}, for {target} at -O{level}: {found.kind}", flush=True)
    if found and args.keep:
        generated, smallest = minimised(target, seed, options, args.builds)
        path = args.keep / f"{target}_{seed}_O{level}.p"
        args.keep.mkdir(parents=True, exist_ok=True)
        path.write_text(generated.text)
        path.with_suffix(".txt").write_text(smallest.detail)
    return level, bool(found)


@rare_collections()
def main() -> int:
    args = parse_arguments()
    fates = []
    with ProcessPoolExecutor(args.jobs) as pool, suppress(KeyboardInterrupt):
        for fate in pool.map(partial(trial, args), range(args.first, args.first + args.count)):
            fates.append(fate)
    levels, failed = Counter(level for level, _ in fates), sum(fails for _, fails in fates)
    print(f"{len(fates)} programs ({', '.join(f'{n} at -O{level}' for level, n in levels.items())}), {failed} failed")
    return int(failed > 0 or len(fates) < args.count)


if __name__ == "__main__":
    sys.exit(main())
