"""What the pipeliner makes of a body, and what it then claims. Cycles are counted in the simulator."""

from functools import reduce

import numpy as np
import pytest

from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.tables import level_passes
from ppca.tools.run.running import Program
from tests.support.loops import loops_of
from tests.support.samples import built

PERIOD = 8  # every unrolling divides it
SEARCHING = Options("3", passes=level_passes("2"), effort=20, check=False)
CHAIN = """
        .target vliw3
        .reg r x, n, value, sum
f:      .entry x, n
        MVC sum,0
next:   LOAD value,(x)
        ADD x,x,4
        {work}
        SUB n,n,1
        BTRUE n,next
        RETURN
        .uexit sum
"""


def cycles_per_iteration(result, call):
    program = Program([result.program])
    return (call(program, 9 * PERIOD).cycles - call(program, 8 * PERIOD).cycles) / PERIOD


def summing(program, n):
    return program.call("f", np.arange(n, dtype=np.int32), n)


def test_replicas_step_their_pointer_and_counter_once():
    result = build(read_text(CHAIN.format(work="ADD sum,sum,value")), SEARCHING)
    assert summing(Program([result.program]), 77).value == sum(range(77))
    four_operations_on_three_units = 4 / 3
    assert cycles_per_iteration(result, summing) < four_operations_on_three_units


@pytest.mark.parametrize("links", [2, 18])  # the longer kernel is beyond the solver
def test_a_branch_that_issues_alone_is_optimal_only_at_its_unrolling(links):
    work = "\n        ".join(["XOR sum,sum,value", "SHRu sum,sum,1"] * links)
    result = build(read_text(CHAIN.format(work=work)), SEARCHING)
    (loop,) = loops_of(result)
    assert cycles_per_iteration(result, summing) == loop["cycles_per_iteration"] == 2 * links + 1 / loop["unrolling"]
    assert loop["optimal"] and loop["only_at_this_unrolling"]
    assert "optimal under the model at this unrolling" in result.text


def test_a_multiply_is_pipelined_with_the_operation_that_shares_its_packet():
    def scaling(program, n):
        return program.call("contrast", np.ones(n, np.int16), np.ones(n, np.int16), n, 3)

    assert cycles_per_iteration(built("c80/contrast", "2"), scaling) == 2


@pytest.mark.parametrize("name", ["c80/clamp", "c80/dilate", "c80/halve", "c80/min_max", "c80/median3x3"])
def test_no_loop_beats_its_bounds(name):
    (loop,) = loops_of(built(name, "2"))
    assert max(loop["resource_bound"], loop["recurrence_bound"]) <= loop["cycles_per_iteration"]


TRACKING = """
        .target hexagon
        .globl f
        .reg r x, level, v
        .reg p up
f:      x = r0
        level = #0
        loop0(.Lnext,r1)
.Lnext: v = memw(x++#4)
        {work}
.Lend:  {{ nop }}:endloop0
        r0 = level
        jumpr r31
"""


@pytest.mark.parametrize(
    ("work", "step", "cycles"),
    [
        ("up = cmp.gt(v,level); if (up) level = v", max, 1),
        (
            "level = add(level,v); up = cmp.gt(level,#99); if (up) level = add(level,#-100)",
            lambda a, v: (a + v) % 100,
            2,
        ),
        (
            "up = cmp.gt(v,level); if (up) jump .Lup; level = add(level,#-1); jump .Lend; .Lup: level = add(level,#3)",
            lambda level, v: level + (3 if v > level else -1),
            1,
        ),
    ],
)
def test_a_test_on_a_recurrence_shares_a_packet_with_what_it_guards(work, step, cycles):
    result = build(read_text(TRACKING.format(work=work)), Options("2"))
    program, values = Program([result.program]), np.random.default_rng(0).integers(1, 20, 24, np.int32)
    for n in range(1, len(values)):
        assert program.call("f", values, n).value == reduce(step, values[:n], 0)
    assert cycles_per_iteration(result, summing) == cycles
