"""Build random counted loops, and compare each output with its source at every trip count.

    python -m bench.soak_loops --count 500 --keep failures

`--written` takes loops as people write them: nests, strides, branches, updates in place and no promises.
`--packable` takes loops over narrow elements, at -O3, and runs them on extreme data at every alignment.
The exit status is 1 if any fails. `--keep` writes each failing source to a folder, with what went wrong.
"""

import argparse
import sys
import traceback
from collections import Counter
from pathlib import Path

from isa.diagnostics import Error
from ppca.driver.options import LEVELS, Options
from tests.support import packable_loops, written_loops
from tests.support.loops import TARGETS, RandomLoop, built, is_pipelined, mismatch
from tests.support.packable_loops import PackableLoop, is_packed
from tests.support.written_loops import WrittenLoop


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--targets", nargs="+", choices={*TARGETS, *packable_loops.TARGETS}, default=TARGETS)
    parser.add_argument("--level", choices=LEVELS)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--count", type=int, default=500, help="loops for each target")
    parser.add_argument("--written", action="store_true")
    parser.add_argument("--packable", action="store_true")
    parser.add_argument("--effort", type=int, default=5)
    parser.add_argument("--no-check", action="store_true", help="leave out ppca's own checks")
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    return parser.parse_args()


def trial(loop: RandomLoop | WrittenLoop | PackableLoop, options: Options) -> tuple[str, str]:
    """What became of a loop; and, if that is a failure, the details."""
    try:
        result = built(loop, options)
    except Error as error:
        return "refused", "\n".join(map(str, error.diagnostics))
    except Exception as crash:
        return "crashed", f"{crash!r}\n{traceback.format_exc()}"
    if wrong := mismatch(loop, result) if isinstance(loop, RandomLoop) else loop.mismatch(result):
        return "wrong", f"{wrong}\n{result.text}"
    if options.check and result.checks.proof.status != "passed":
        return "not proved", f"{result.checks.proof}\n"
    if any(block.packing.wide for routine in result.routines for block in routine.blocks):
        return "widened", ""
    return "packed" if is_packed(result) else "pipelined" if is_pipelined(result) else "plain", ""


def main() -> int:
    args = parse_arguments()
    options, failed = Options(args.level or "23"[args.packable], effort=args.effort, check=not args.no_check), False
    known = packable_loops.TARGETS if args.packable else written_loops.TARGETS if args.written else TARGETS
    kind = PackableLoop if args.packable else WrittenLoop if args.written else None
    for target in (each for each in args.targets if each in known):
        fates: Counter[str] = Counter()
        for seed in range(args.first, args.first + args.count):
            loop = kind(target, seed) if kind else RandomLoop(target, seed, volatile=seed % 4 == 0)
            fate, detail = trial(loop, options)
            fates[fate] += 1
            if detail:
                failed = True
                print(f"{target} {seed} {fate}: {detail.splitlines()[0]}", flush=True)
            if detail and args.keep:
                args.keep.mkdir(parents=True, exist_ok=True)
                (args.keep / f"{target}_{seed}.p").write_text(loop.text)
                (args.keep / f"{target}_{seed}.txt").write_text(detail)
        print(f"{target}: " + ", ".join(f"{count} {fate}" for fate, count in sorted(fates.items())), flush=True)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
