"""What -Os saves on generated C switches of like cases, as clang -Oz compiles them.

    python -m bench.switches [--count N] [--first SEED] [--keep FOLDER]

Each switch has 8 to 40 cases that differ in constants, members and callees. They may leave early, make calls and
use their constants afterwards, and end in a tail that all share. A quarter are position-independent.
Every build is checked, and runs in QEMU beside its input. The exit status is 1 if one differs or the goal is missed.
"""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from random import Random
from statistics import median
from typing import NamedTuple

from bench import toolchain
from bench.size import LEAST_TEXT, PROTOCOLS, size_of
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options

LEAST_SHARE = 0.9
SELECTORS = 40  # that the driver tries
HANDLERS = ("on_open", "on_accept", "on_reject", "on_data", "on_ack", "on_close")
# In a case, each of {n}, {big}, {shift}, {bit}, {timer}, {control} and {handler} has a value of its own.
EXITS = (
    "if (value > {big}) return refuse(link, {n});",
    "if (value < {n} || value > {big}) return -{n};",
    "if (!(link->{control} & {bit})) return {n};",
    "if (link->{timer} > {n}) {{ link->errors++; return -1; }}",
)
WORK = (
    "link->{timer} = value + {n};",
    "link->changed |= {bit};",
    "link->{control} = (link->{control} & ~{bit}) | ((value & 1) << {shift});",
    "link->state = {n};",
    "value = (value >> {shift}) + link->{timer};",
    "link->received += value * {big};",
    "if (value > {big}) value = {n};",
)
CALLS = (
    "trace(link, {n}, value);",
    "put(link, {n}, link->{timer}, {shift});",
    "value += {handler}(link, value, {n});",
    "if ({handler}(link, {n}, value) > {big}) link->errors += {n};",
)
ENDS = ("break;", "break;", "return value + {n};", "return {handler}(link, value, {n});")
TAILS = ("return value;", "link->received++; return value;", "trace(link, 99, value); return link->state;")


class Switch(NamedTuple):
    text: str
    flags: tuple[str, ...]


def generate(seed: int) -> Switch:
    random = Random(seed)
    count = random.randint(8, SELECTORS)
    body = random.sample(WORK, random.randint(1, 3))
    for call in random.sample(CALLS, random.choice((0, 1, 1, 2))):
        body.insert(random.randint(0, len(body) - 1), call)
    if random.random() < 0.6:
        body.insert(random.randint(0, 1), random.choice(EXITS))
    body.append(random.choice(ENDS))

    def filled(statement: str) -> str:
        return statement.format(
            n=random.randint(1, 120),
            big=random.randint(130, 900),
            shift=random.randint(1, 12),
            bit=hex(1 << random.randint(0, 15)),
            timer=f"timers[{random.randrange(8)}]",
            control=f"control[{random.randrange(8)}]",
            handler=random.choice(HANDLERS),
        )

    selectors = sorted(random.sample(range(min(SELECTORS, count + count // 4)), count))
    lines = ['#include "protocol.h"', "int handle(struct link *link, unsigned id, int value) {", "    switch (id) {"]
    lines += (f"    case {each}: {' '.join(map(filled, body))}" for each in selectors)
    lines += ["    default: return refuse(link, id);", "    }", f"    {random.choice(TAILS)}", "}", ""]
    return Switch("\n".join(lines), ("-fPIC",) if random.random() < 0.25 else ())


class Outcome(NamedTuple):
    saved: float  # of the text
    saved_in_all: float  # with the tables
    proof: str
    agrees: bool


def shrunk(seed: int, folder: Path | None = None) -> Outcome:
    switch = generate(seed)
    source = toolchain.compile_c(switch.text, "-Oz", f"-I{PROTOCOLS}", *switch.flags)
    built = build(read_text(source, target="hexagon"), Options("s"))
    for suffix, text in (("c", switch.text), ("s", source), ("out.s", built.text)) if folder else ():
        Path(folder or "", f"switch{seed}.{suffix}").write_text(text)
    driver = toolchain.compile_c(PROTOCOLS / "driver.c", "-O2", "-DROUTINE=handle")
    was, now = (toolchain.run([each, driver]) for each in (source, built.text))
    old, new = size_of(source), size_of(built.text)
    agrees = was.status == 0 and was[:2] == now[:2]
    return Outcome(1 - new.text / old.text, 1 - sum(new) / sum(old), built.report["checks"]["proof"], agrees)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--count", type=int, default=100)
    parser.add_argument("--first", type=int, default=0, metavar="SEED")
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the inputs and outputs there")
    args = parser.parse_args()
    seeds, outcomes = range(args.first, args.first + args.count), []
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    with ProcessPoolExecutor() as pool:
        for seed, each in zip(seeds, pool.map(shrunk, seeds, [args.keep] * len(seeds)), strict=True):
            outcomes.append(each)
            verdict = "" if each.agrees else "; THE RESULTS DIFFER"
            print(
                f"{seed:5}: text {-each.saved:+.0%}, with tables {-each.saved_in_all:+.0%}; proof {each.proof}{verdict}"
            )
    reached = sum(each.saved >= LEAST_TEXT for each in outcomes)
    text, in_all = (median(column) for column in list(zip(*outcomes, strict=True))[:2])
    print(
        f"{reached} of {len(seeds)} lose {LEAST_TEXT:.0%} of their text; medians {text:.0%}, {in_all:.0%} with tables"
    )
    return int(reached < LEAST_SHARE * len(seeds) or not all(each.agrees for each in outcomes))


if __name__ == "__main__":
    sys.exit(main())
