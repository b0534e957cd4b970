"""A build on several processes gives what it gives on one."""

import multiprocessing
import os
from dataclasses import replace

import pytest

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from isa.targets import load_machine
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.workers import Workers
from ppca.ir.context import no_progress
from tests.support.generators import TARGETS, generate
from tests.support.samples import SAMPLES


def outcomes(source, options):
    for jobs in (1, 3):
        stages = []
        result = build(source, replace(options, jobs=jobs), show=lambda *stage, stages=stages: stages.append(stage))
        yield result.text, result.report, result.diagnostics, stages


@pytest.mark.parametrize(("target", "level"), [*((target, "2") for target in TARGETS), ("hexagon", "s")])
@pytest.mark.sweep(every=2)
def test_generated_programs_come_out_the_same(target, level, monkeypatch):
    monkeypatch.setattr("ppca.driver.build.FEWEST_TO_LIST_APART", 0)
    generated = next(each for seed in range(50) if "sibling:" in (each := generate(target, seed)).text)
    alone, shared = outcomes(read_text(generated.text), Options(level, spill=True, print_after=("colour",)))
    assert alone == shared
    assert not multiprocessing.active_children()


def test_vector_forms_come_back_from_a_worker():
    text = "".join(
        (SAMPLES / "hvx" / f"{name}.p").read_text().replace(".L", f".L{name}") for name in ("maxpool", "blend")
    )
    alone, shared = outcomes(read_text(text), Options(check=False))
    assert alone == shared
    assert ".tmp" in shared[0] or ".cur" in shared[0]


def test_every_routine_reports_its_faults():
    crowded = "".join(f" {name} = cmp.gt(r0,#1)\n" for name in "abcde") + " a = and(a,and(b,c))\n a = or(a,and(d,e))\n"
    text = "".join(f".reg p a, b, c, d, e\n.globl f{n}\nf{n}:\n{crowded} r0 = a\n jumpr r31\n" for n in range(4))
    with pytest.raises(Error) as raised:
        build(read_text(text, target="hexagon"), Options(jobs=2))
    assert [each.message.startswith("out of registers") for each in raised.value.diagnostics] == [True] * 4


def test_the_longest_chain_starts_first_and_no_task_before_what_it_needs():
    needs, sizes, started, finished = {0: [], 1: [], 2: [], 3: [], 4: [3]}, [2, 5, 3, 1, 9], [], []

    def given(number):
        assert set(needs[number]) <= set(finished)
        started.append(number)
        return -number

    with (workers := Workers(2, load_machine("vliw3"), no_progress)).at_work():
        for number, result in workers.in_order(abs, needs, given, sizes):
            assert result == number
            finished.append(number)
    assert started[:3] == [3, 1, 2]
    assert sorted(finished) == [*needs]


def test_a_worker_that_dies_is_an_error_and_no_hang():
    workers = Workers(2, load_machine("vliw3"), no_progress)
    with pytest.raises(Error, match="killed"), workers.at_work():
        list(workers.map(os._exit, [1, 1]))
