"""Loops that become hardware loops run as often as Python says that they should."""

import operator
from itertools import product
from pathlib import Path

import pytest

from isa.diagnostics import Error
from isa.semantics import signed

WORD = 1 << 32
MOST_TRIPS = 40
EDGES = [centre + gap for centre in (0, 1 << 31) for gap in (-9, -4, -1, 0, 1, 8)]
# The test on which the loop goes round, with its spellings on the C80 and on Hexagon.
TESTS = {
    "ne": (operator.ne, False, "nz", "!cmp.eq(i,end)"),
    "lt": (operator.lt, True, "lt", "cmp.gt(end,i)"),
    "le": (operator.le, True, "le", "!cmp.gt(i,end)"),
    "gt": (operator.gt, True, "gt", "cmp.gt(i,end)"),
    "ge": (operator.ge, True, "ge", "!cmp.gt(end,i)"),
    "lo": (operator.lt, False, "lo", "cmp.gtu(end,i)"),
    "hs": (operator.ge, False, "hs", "!cmp.gtu(end,i)"),
}
STEPS = [
    ("ne", 1),
    ("ne", -4),
    ("lt", 1),
    ("lt", 4),
    ("le", 1),
    ("gt", -1),
    ("ge", -2),
    ("lo", 1),
    ("hs", -4),
]

C80 = """
        .linear
        .reg d i, end, trips
f:      .entry i, end
        trips = 0
next:   trips = trips + 1
        i = i {step:+}
        a15 = i - end
        br =[{c80}] next
        br = iprs
        .uexit trips
"""
HEXAGON = """
        .target hexagon
        .reg r i, end, trips
        .reg p more
f:      .entry i, end
        trips = #0
next:   trips = add(trips,#1)
        i = add(i,#{step})
        more = {hexagon}
        if (more) jump next
        jumpr r31
        .uexit trips
"""


def trips(name, step, i, end):
    holds, is_signed, *_ = TESTS[name]
    for count in range(1, MOST_TRIPS):
        i += step
        if not holds(*(signed(x % WORD, 32) if is_signed else x % WORD for x in (i, end))):
            return count
    return None


@pytest.mark.parametrize("template", [C80, HEXAGON], ids=["c80", "hexagon"])
@pytest.mark.parametrize(("name", "step"), STEPS)
def test_counts_are_exact_at_the_edges_of_the_range(shaped, template, name, step):
    assert_exact(shaped, template, name, step)


@pytest.mark.parametrize(("name", "step"), [("ne", 3), ("ne", -6), ("lo", 3), ("le", 5), ("gt", -12)])
def test_a_step_need_not_be_a_power_of_two(shaped, name, step):
    assert_exact(shaped, HEXAGON, name, step)


def assert_exact(shaped, template, name, step):
    built = shaped(template.format(step=step, c80=TESTS[name][2], hexagon=TESTS[name][3]), check=False)
    assert built.closes_in_hardware("next")
    assert len(built.ops("next")) == 2  # the counter and its test have gone
    for i, end in product(EDGES, repeat=2):
        settings = {"i": i % WORD, "end": end % WORD}
        if expected := trips(name, step, i, end):
            assert built.output.run(settings=settings, max_cycles=1000).results == {"trips": expected}
        elif abs(i - end) < WORD // 4:
            with pytest.raises(Error, match="has not ended"):
                built.output.run(settings=settings, max_cycles=MOST_TRIPS // 2)


def test_the_dot_product_keeps_only_its_work(shaped):
    built = shaped((Path(__file__).parents[2] / "samples/c80/dot.p").read_text())
    families = sorted(op.form.family for op in built.ops("next"))
    assert families == ["add", "global", "local", "loop", "multiply"]


def test_a_counter_and_flags_that_are_read_afterwards_stay_right(shaped):
    built = shaped("""
        .linear
        .reg d n, sum, zero
f:      .entry n
        sum = 0
        zero = 0
next:   sum = sum + 3
        n = n - 1
        br =[gt] next
        zero =[z] 1
        br = iprs
        .uexit sum, n, zero
""")
    assert built.closes_in_hardware("next")
    for n in (-2, 0, 1, 5):
        built.agrees(n=n)


def test_a_guard_before_the_loop_saves_the_cold_copy(shaped):
    built = shaped("""
        .target hexagon
        .reg r n, sum
        .reg p test
f:      .entry n
        sum = #0
        test = cmp.gt(n,#0)
        if (!test) jump done
next:   sum = add(sum,#3)
        n = add(n,#-1)
        test = cmp.eq(n,#0)
        if (!test) jump next
done:   jumpr r31
        .uexit sum
""")
    assert built.closes_in_hardware("next")
    assert not any(block.cold for block in built.routine.blocks)
    assert [built.agrees(n=n).results["sum"] for n in (0, 1, 7)] == [0, 3, 21]


def test_the_inner_loop_has_the_first_controller_and_the_outer_the_next(shaped):
    built = shaped("""
        .linear
        .reg d rows, width, n, sum
f:      .entry rows, width
        sum = 0
row:    n = width
next:   sum = sum + 1
        n = n - 1
        br =[nz] next
        sum = sum + 16
        rows = rows - 1
        br =[nz] row
        br = iprs
        .uexit sum
""")
    closers = [op.form for op in built.routine.ops if op.form.settings.closer]
    assert closers == [each.closer.form for each in built.result.context.machine.controllers[:2]]
    assert built.agrees(rows=3, width=5).results == {"sum": 63}


def test_a_callee_leaves_its_callers_controller_alone(shaped):
    built = shaped("""
        .target hexagon
        .globl f
f:      r5 = r31
        r0 = #0
        loop0(again,#3)
again:  call g
        { r0 = add(r0,#100) }:endloop0
        r31 = r5
        jumpr r31
        .uexit r0
g:      r2 = #9
next:   r0 = add(r0,#1)
        r2 = add(r2,#-1)
        p0 = cmp.gt(r2,#0)
        if (p0) jump next
        jumpr r31
""")
    assert built.agrees().results == {"r0": 327}
    assert built.closes_in_hardware("next")


def test_a_loop_with_a_call_keeps_its_branch(shaped):
    built = shaped("""
        .target hexagon
        .globl f
f:      allocframe(#8)
        memw(r29+#0) = r16
        r16 = #5
next:   call elsewhere
        r16 = add(r16,#-1)
        p0 = cmp.gt(r16,#0)
        if (p0) jump next
        r16 = memw(r29+#0)
        dealloc_return
""")
    assert not built.closes_in_hardware("next")


def test_the_cold_copy_does_not_come_between_a_call_and_its_return(shaped):
    built = shaped("""
        .target hexagon
        .reg r n, sum, back
        .reg p test
f:      .entry n
        back = r31
        sum = #0
next:   sum = add(sum,#3)
        n = add(n,#-1)
        test = cmp.eq(n,#0)
        if (!test) jump next
        call double
        r31 = back
        jumpr r31
        .uexit sum
double: sum = add(sum,sum)
        jumpr r31
""")
    assert any(block.cold for block in built.routine.blocks)
    assert built.agrees(n=4).results == {"sum": 24}
