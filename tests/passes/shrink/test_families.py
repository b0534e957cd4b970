"""Whatever is merged, results stay the same and the size never grows."""

import re

import numpy as np
import pytest

from isa.assembly.layout import link
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from tests.passes.shrink import families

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


def changes_made(target, kind, seed):
    """By a build that keeps the results and is no larger than -O1's."""
    source = read_text(families.program(target, kind, seed))
    small = build(source, Options("s", check=False))
    assert results(small.program, target) == results(source, target)
    assert size(small.program) <= size(build(source, Options("1", check=False)).program)
    return {change.kind for change in small.module.changes}


@pytest.mark.parametrize("kind", families.KINDS)
@pytest.mark.parametrize("target", families.TARGETS)
@pytest.mark.sweep(every=3)
def test_families_keep_their_results_and_do_not_grow(target, kind):
    """Short regions with long constants are cheaper left apart, so programs are drawn until one is merged."""
    merged = [INTENDED[kind] in changes_made(target, kind, seed) for seed in range(2)]
    assert any(merged) or any(INTENDED[kind] in changes_made(target, kind, seed) for seed in range(2, 20))


def test_a_new_label_and_a_live_range_never_share_a_name():
    """The ranges of the variable `next` are numbered, and so is the label of a cascade's loop."""
    lines = [".linear", ".reg d x, next", ".reg ga p", ".entry p, x", *["next = *p++", "x = x ^ next"] * 3]
    for constant in (3, 9, 27, 81, 5, 7, 11, 13, 17, 19, 23, 29):
        lines += [f"x = x + {constant}", "x = x ^ next", "x = x + next", "*p++ = x"]
    source = read_text("".join(f" {line}\n" for line in (*lines, "br = iprs", ".uexit x")), "k.p", "c80")
    text = build(source, Options("s")).text
    defined = re.findall(r"^next\w*", text, re.MULTILINE)
    assert re.search(r"^next_\d+:", text, re.MULTILINE) and len(set(defined)) == len(defined) > 2
