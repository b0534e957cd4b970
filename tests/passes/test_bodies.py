"""Conditional operations, hoisting and pointer steps: what changes, and what must not."""

import numpy as np
import pytest

ELSE = {
    "c80": """
        .linear
        .reg d a, b, y
f:      .entry a, b
        a15 = a - b
        br =[hi] above
        y = b - a
        br = done
above:  y = a + 7
        b = b + 1
done:   br = iprs
        .uexit y, b
""",
    "hexagon": """
        .target hexagon
        .reg r a, b, y
        .reg p test
f:      .entry a, b
        test = cmp.gtu(a,b)
        if (test) jump above
        y = sub(b,a)
        jump done
above:  y = add(a,#7)
        b = add(b,#1)
done:   jumpr r31
        .uexit y, b
""",
    "vliw3": """
        .target vliw3
        .reg r a, b, y, test
f:      .entry a, b
        LESSu test,b,a
        BTRUE test,above
        SUB y,b,a
        BRANCH done
above:  ADD y,a,7
        ADD b,b,1
done:   RETURN
        .uexit y, b
""",
}


@pytest.mark.parametrize("target", ELSE)
def test_if_and_else_become_one_block(shaped, target):
    built = shaped(ELSE[target])
    assert len(built.routine.blocks) == 1
    assert built.agrees(a=2, b=9).results == {"y": 7, "b": 9}
    assert built.agrees(a=9, b=2).results == {"y": 16, "b": 3}


def hexagon(body, entry="x, y, n", leaving="sum"):
    return f"""
        .target hexagon
        .reg r x, y, n, a, b, c, sum
        .reg p test
f:      .entry {entry}
        sum = #0
{body}
        jumpr r31
        .uexit {leaving}
"""


def test_a_load_that_the_source_skips_is_not_made(shaped):
    body = "test = cmp.eq(x,#0)\n if (test) jump done\n a = memw(x+#0)\n sum = add(a,#1)\ndone:"
    built = shaped(hexagon(body, "x"))
    assert len(built.routine.blocks) == 1
    assert built.agrees(x=0).results == {"sum": 0}
    assert built.agrees(x=np.int32([4])).results == {"sum": 5}


def test_a_saturation_that_the_source_skips_sets_no_bit(shaped):
    body = "test = cmp.eq(n,#0)\n if (test) jump done\n a = add(x,x):sat\n sum = add(a,#1)\ndone:"
    built = shaped(hexagon(body, "x, n"))
    assert [built.agrees(x=0x7FFFFFFF, n=n).registers["usr"] & 1 for n in (0, 1)] == [0, 1]


STORING = """
        {promise}
        loop0(next,n)
next:   a = memw(x+#0)
        b = mpyi(n,n)
        c = add(a,b)
        sum = add(sum,c)
        {{ memw(y++#4) = sum }}:endloop0
"""


@pytest.mark.parametrize(("promise", "left"), [("", 5), (".restrict x, y", 3)])
def test_a_load_leaves_its_loop_only_if_no_store_can_reach_it(shaped, promise, left):
    built = shaped(hexagon(STORING.format(promise=promise)))
    assert len(built.ops("next")) == left
    built.agrees(x=np.int32([5]), y=np.zeros(3, np.int32), n=3)


def test_a_load_behind_a_branch_stays_there(shaped):
    built = shaped(
        hexagon(
            """
        loop0(next,n)
next:   test = cmp.eq(x,#0)
        if (test) jump skip
        a = memw(x+#0)
        sum = add(sum,a):sat
skip:   { sum = add(sum,#1) }:endloop0""",
            "x, n",
        )
    )
    assert built.agrees(x=0, n=4).results == {"sum": 4}


def test_a_subroutine_that_is_called_twice_is_no_loop_to_hoist_from(shaped):
    body = """
        c = r31
        a = x
        call twice
        call twice
        sum = a
        r31 = c
        jumpr r31
        .uexit sum
twice:  a = add(x,#5)"""
    text = hexagon(body, "x").rpartition(".uexit")[0]
    assert shaped(text).agrees(x=2).results == {"sum": 7}


def test_a_loop_that_polls_keeps_its_load(shaped):
    built = shaped(hexagon("next: a = memw(x+#0)\n test = cmp.eq(a,#0)\n if (test) jump next", "x"))
    assert any(op.memory for op in built.ops("next"))


def test_an_extended_constant_moves_into_a_register(shaped):
    body = "loop0(next,n)\nnext: a = memw(x++#4)\n b = and(a,##0x12345678)\n { sum = add(sum,b) }:endloop0"
    built = shaped(hexagon(body, "x, n"))
    assert not any(op.form.settings.own("extended") for op in built.ops("next"))
    assert built.agrees(x=np.int32([-1, 0xFF]), n=2).results == {"sum": 0x12345678 + 0x78}


def test_an_increment_folds_into_its_access(shaped):
    built = shaped(hexagon("sum = memw(x+#0)\n x = add(x,#4)\n memw(y+#0) = n\n y = add(y,#-4)", leaving="sum, x, y"))
    assert sum(1 for op in built.ops("f") if not op.memory) == 2  # `sum = #0` and the return
    built.agrees(x=np.int32([3]), y=np.int32([0]), n=8)


def test_accesses_cross_increments(shaped):
    loads = "".join(f" LOAD {name},(x)\n ADD x,x,4\n" for name in "abcd")
    built = shaped(f".target vliw3\n .reg r x, a, b, c, d\nf: .entry x\n{loads} RETURN\n .uexit a, b, c, d, x\n")
    run = built.agrees(x=np.int32([1, 2, 3, 4]))
    assert [run.results[name] for name in "abcd"] == [1, 2, 3, 4]
    assert run.cycles == 3
