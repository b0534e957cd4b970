"""Does the proof alone ever pass an output that behaves differently?

The subjects are the samples and generated loops of every target. Each mutant has a damaged operation, a false
certificate, both, or comes from a loop pass with a planted fault. One that is passed goes before a judge that shares
nothing with the check: its sample's NumPy references, or runs of source and output at every short count and at
one beyond 16 bits. The goal is that the judge finds no difference.

    python -m bench.soundness [--count 2000] [--seed 0] [--show]
"""

import argparse
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import count, islice
from random import Random
from typing import NamedTuple

from isa.assembly.program import Packet, Program
from isa.assembly.reader import read_file, read_text
from isa.diagnostics import Error
from ppca.check.proof import prove
from ppca.check.timing import timing_faults
from ppca.driver.build import Result, build
from ppca.driver.options import Options
from tests.support.faulty_passes import FAULTS, with_false_certificate
from tests.support.loops import TARGETS, RandomLoop, is_pipelined, mismatch
from tests.support.mutations import JUDGES, changes_results, mutants
from tests.support.references import SAMPLES

OPTIONS = Options("2", effort=5, check=False)
LONG_COUNT = 70_000
DAMAGED, PLANTED = 5, 3  # operations and faults, for each subject


class Subject(NamedTuple):
    name: str
    source: Program
    differs: Callable[[Result, Program], bool]


def subjects(random: Random) -> Iterator[Subject]:
    """Of every five, one is a sample and the others a loop for each target."""
    for seed in count(random.randrange(1 << 20)):
        name = random.choice(sorted(JUDGES))
        yield Subject(
            name, read_file(SAMPLES / f"{name}.p"), lambda _, mutant, name=name: changes_results(name, mutant)
        )
        for target in TARGETS:
            loop = RandomLoop(target, seed, volatile=seed % 4 == 0)
            yield Subject(
                f"{target} {seed}",
                read_text(loop.text),
                lambda result, mutant, loop=loop: bool(mismatch(loop, replace(result, program=mutant), LONG_COUNT)),
            )


def code_of(program: Program) -> list[str]:
    return [str(statement.ops) for statement in program.statements if isinstance(statement, Packet)]


def mutants_of(subject: Subject, right: Result, random: Random) -> Iterator[tuple[str, str, Program]]:
    """Each with its kind and a description."""
    legal = (each for each in islice(mutants(right.program, random), 100) if not timing_faults(each[1]))
    for what, mutant in islice(legal, DAMAGED):
        if random.random() < 0.3 and (both := with_false_certificate(mutant, random)):
            yield "operation and certificate", what, both
        else:
            yield "operation", what, mutant
    if false := with_false_certificate(right.program, random):
        yield "certificate", "", false
    for fault in random.sample(FAULTS, PLANTED) if is_pipelined(right) else ():
        with fault(), suppress(Error):
            faulty = build(subject.source, OPTIONS).program
            if code_of(faulty) != code_of(right.program):
                yield fault.__name__.replace("_", " "), "", faulty


def trials(random: Random) -> Iterator[tuple[Subject, Result, str, str, Program]]:
    for subject in subjects(random):
        right = build(subject.source, OPTIONS)
        yield from ((subject, right, *each) for each in list(mutants_of(subject, right, random)))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--count", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--show", action="store_true", help="list every mutant that is passed")
    args = parser.parse_args()
    tallies: dict[str, Counter[str]] = defaultdict(Counter)
    for subject, right, kind, what, mutant in islice(trials(Random(args.seed)), args.count):
        status = prove(subject.source, mutant).status
        if status == "passed":
            status = "UNSOUND" if subject.differs(right, mutant) else "passed, harmless"
            if args.show or status == "UNSOUND":
                print(f"{status}: {subject.name}, {kind} {what}", flush=True)
        tallies[kind][status] += 1
    for kind, tally in sorted(tallies.items()):
        print(f"{kind:28}{tally.total():5}  " + ", ".join(f"{n} {status}" for status, n in sorted(tally.items())))
    unsound = sum(tally["UNSOUND"] for tally in tallies.values())
    print(f"{unsound} of {args.count} mutants behave differently and are passed")
    return unsound > 0


if __name__ == "__main__":
    raise SystemExit(main())
