"""Whatever is merged, results stay the same and the size never grows."""

import numpy as np
import pytest

from isa.assembly.layout import link
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.passes.shrink import families

SEEDS = {("hexagon", "cascade"): (0, 2), ("c80", "repeats"): (0, 5)}  # where 0 and 1 give nothing that pays
INTENDED = {
    "switch": "switch cases",
    "cascade": "cascade",
    "tails": "tail merging",
    "repeats": "procedural abstraction",
}


def size(program):
    image = link([program])
    return image.text_bytes + image.data_bytes


def results(program, target):
    dialect, random = families.TARGETS[target], np.random.default_rng(0)
    linked = Program([program, read_text(families.library(target), "library.p")])
    found = []
    for selector in range(-1, families.CASES + 2):
        record = random.integers(0, random.choice([4, 2**32]), 17, np.uint32)
        settings = {dialect.selector: selector, dialect.value: int(record[0]), dialect.record: record}
        run = linked.run("main", settings)
        found.append((run.registers[dialect.result], run.buffers[dialect.record].tolist()))
    return found


def shrunk(target, kind, seed, check=False):
    source = read_text(families.program(target, kind, seed))
    small = build(source, Options("s", check=check))
    assert results(small.program, target) == results(source, target)
    assert size(small.program) <= size(build(source, Options("1", check=False)).program)
    return small


@pytest.mark.parametrize("kind", families.KINDS)
@pytest.mark.parametrize("target", families.TARGETS)
def test_families_keep_their_results_and_do_not_grow(target, kind):
    seeds = SEEDS.get((target, kind), (0, 1))
    kinds = {change.kind for seed in seeds for change in shrunk(target, kind, seed).changes}
    assert INTENDED[kind] in kinds
