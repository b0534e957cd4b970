"""How many behaviour-changing mutations of the samples' outputs does `ppca compare` reject?

A mutant changes behaviour if it gets one of its sample's NumPy references wrong, faults on it, or does
not end: a judge that shares nothing with the check. Mutants with a hazard or an illegal packet are left
out, as too easy. The goal is 99%; the survivors are listed.

    python -m bench.mutations [--count 1000] [--level 2] [--seed 0] [TARGET/SAMPLE..]
"""

import argparse
from collections import Counter
from itertools import cycle
from random import Random

from isa.assembly.reader import read_file
from ppca.check.comparison import compare
from ppca.check.timing import timing_faults
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support.mutations import JUDGES, changes_results, mutants
from tests.support.references import SAMPLES

GOAL = 0.99


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("samples", nargs="*", default=sorted(JUDGES))
    parser.add_argument("--count", type=int, default=1000)
    parser.add_argument("--level", default="2")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    random, tally = Random(args.seed), Counter[str]()
    subjects = []
    for name in args.samples:
        source = read_file(SAMPLES / f"{name}.p")
        output = build(source, Options(args.level, check=False)).program
        subjects.append((name, source, mutants(output, random)))
    for name, source, stream in cycle(subjects):
        if tally.total() == args.count:
            break
        what, mutant = next(stream)
        if timing_faults(mutant) or not changes_results(name, mutant):
            continue
        result = compare(source, mutant)
        outcome = "proof" if result.proof.failed else "simulation" if result.difference else "survived"
        tally[outcome] += 1
        if tally.total() % 100 == 0:
            print(dict(tally), flush=True)
        if outcome != "proof":
            print(f"{outcome}: {name}, {what}; proof: {result.proof}", flush=True)
    rejected = args.count - tally["survived"]
    print(f"{rejected} of {args.count} rejected ({rejected / args.count:.1%}), {tally['proof']} by the proof")
    return rejected < GOAL * args.count


if __name__ == "__main__":
    raise SystemExit(main())
