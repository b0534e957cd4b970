"""Build thousands of random programs, and compare each output's runs with its source's.

    python bench/soak.py --count 1000 --keep failures/

Each kind of failure is shown once, with its program minimised. The exit status is 1 if there is any.
"""

import argparse
import sys
from collections import Counter
from itertools import product
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1]))


from ppca.options import LEVELS, Options
from tests.support.differential import failure, minimised
from tests.support.generators import TARGETS, generate


def show(target, seed, options, folder):
    generated = minimised(target, seed, options)
    found = failure(generated, options)
    print(f"==== {target}, seed {seed}, -O{options.level}: {found.kind}", flush=True)
    if folder is None:
        print(generated.text, found.detail, sep="\n", flush=True)
        return
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"{target}_{seed}_O{options.level}.p").write_text(generated.text)
    (folder / f"{target}_{seed}_O{options.level}.txt").write_text(found.detail)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", nargs="+", choices=TARGETS, default=TARGETS)
    parser.add_argument("--levels", nargs="+", choices=LEVELS, default=LEVELS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=1000, help="programs for each target")
    parser.add_argument("--keep", type=Path, help="write failures to this folder, and not to the terminal")
    args = parser.parse_args()

    failures = Counter()
    for seed, target in product(range(args.first, args.first + args.count), args.targets):
        generated = generate(target, seed)
        for level in args.levels:
            options = Options(level=level)
            if found := failure(generated, options):
                failures[target, found.kind] += 1
                if failures[target, found.kind] == 1:
                    show(target, seed, options, args.keep)
    for (target, kind), count in failures.most_common():
        print(f"{count:6}  {target}: {kind}")
    print(f"{args.count * len(args.targets) * len(args.levels)} builds, {failures.total()} failed")
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
