"""Native code and the engine agree on everything that a run shows: results, cycles, stalls, profile and faults."""

import numpy as np
import pytest

import ppca
from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program
from sim import hot
from tests.support.generators import TARGETS, generate


def translated(programs):
    """With all of its code translated beforehand, where a real run waits to see what is hot."""
    program = Program(programs)
    executable = program._executable
    hot.translate_hot_code(executable, np.zeros(len(executable.packets), np.uint64), hot=0)
    assert executable.native_code
    return program


def shown(program, entry, settings, **limit):
    try:
        run = program.run(entry, settings, **limit)
    except ppca.Error as error:
        return error.diagnostics
    buffers = {name: buffer.tobytes() for name, buffer in run.buffers.items()}
    return run.cycles, run.packets, run.contention_stalls, run.registers, buffers, run.profile, run.output


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.sweep(every=5)
def test_generated_programs_run_alike(target, seed):
    generated = generate(target, seed, reliances=False)
    source, library = read_text(generated.text), read_text(generated.library, "library.p")
    for each in (source, build(source, Options("1", spill=True, check=False)).program):
        native, interpreted = translated([each, library]), Program([each, library])
        for settings in generated.inputs:
            assert shown(native, "main", settings) == shown(interpreted, "main", settings)


COPY = """
        .target hexagon
        .globl copy
copy:   loop0(.Lnext,r2)
.Lnext: r3 = memw(r0++#4)
        r3 = mpyi(r3,r3)
        { memw(r1++#4) = r3 }:endloop0
        jumpr r4
"""
WORDS = np.arange(400, dtype=np.int32)
HAZARD = "early: a0 = d1\n  d5 = *a0\n  br = iprs\n  nop\n  nop\n"


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (COPY, {"r0": WORDS, "r1": WORDS[:300].copy(), "r2": 400}, "out-of-bounds"),
        (COPY, {"r0": WORDS, "r1": 0xFFFFFFFC, "r2": 400}, "out-of-bounds"),
        (COPY, {"r0": 0x10002, "r1": WORDS, "r2": 4}, "misaligned"),
        (COPY, {"r0": WORDS, "r1": WORDS.copy(), "r2": 400, "r4": 0x77777770}, "0x77777770"),
        (HAZARD, {"d1": WORDS}, "hazard"),
    ],
)
def test_faults_are_the_same(text, settings, message):
    programs = [read_text(text, "k.s")]
    fault = shown(translated(programs), None, settings)
    assert fault == shown(Program(programs), None, settings)
    assert message in fault[0].message


@pytest.mark.parametrize("limit", [1, 700, 701, 702, 703, 1100])
def test_the_cycle_limit_stops_both_at_one_packet(limit):
    programs, settings = [read_text(COPY, "k.s")], {"r0": WORDS, "r1": WORDS.copy(), "r2": 400}
    fault = shown(translated(programs), None, settings, max_cycles=limit)
    assert fault == shown(Program(programs), None, settings, max_cycles=limit)
    assert "has not ended" in fault[0].message


def test_a_long_run_is_translated_on_its_way():
    text = " .target vliw3\nsum: .entry r1\n MVC r0,0\nnext: ADD r0,r0,r1\n SUB r1,r1,1\n BTRUE r1,next\n RET\n"
    program, count = ppca.load(text), 3_000_000
    run = program.call("sum", count)
    assert (run.value, run.cycles) == (count * (count + 1) // 2 % 2**32, 3 * count + 2)
    assert program._executable.native_code
