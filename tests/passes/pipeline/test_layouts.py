"""A loop is pipelined wherever its test stands, and however its `if`s are nested."""

import numpy as np
import pytest

import ppca
from tests.support.loops import loops_of

ADD = "a = memw(x++#4)\nsum = add(sum,a)"
STEP = "n = add(n,#-1)"
LEAVE = "test = cmp.eq(n,#0)\nif (test) jump done"


def counted(body):
    return f"test = cmp.eq(n,#0)\nif (test) jump done\nloop0(next,n)\nnext: {body}\njoin: {{ nop }}:endloop0"


def skip(test, label="join", sense=""):
    return f"test = cmp.{test}\nif ({sense}test) jump {label}"


# Each with what it makes of the words that it reads.
LOOPS = {
    "test at the top": (f"top: {LEAVE}\n{ADD}\n{STEP}\njump top", sum),
    "test that steps": (f"top: {STEP}\n{skip('gt(n,#-1)', 'done', '!')}\n{ADD}\njump top", sum),
    "new predicate": (f"top: {{ test = cmp.eq(n,#0); if (test.new) jump:nt done }}\n{ADD}\n{STEP}\njump top", sum),
    "return at the top": (
        f"top: r0 = sum\ntest = cmp.eq(n,#0)\nif (test) jumpr r31\n.cexit r0\n{ADD}\n{STEP}\njump top",
        sum,
    ),
    "way out elsewhere": (f"top: {LEAVE}\n{ADD}\n{STEP}\njump top\n.globl g\ng: jumpr r31\n.uexit", sum),
    "entered at its test": (f"jump ask\nnext: {ADD}\n{STEP}\nask: {skip('gt(n,#0)', 'next')}", sum),
    "test that skips a jump": (f"{LEAVE}\nnext: {ADD}\n{STEP}\n{LEAVE}\njump next", sum),
    "continue": (
        f"top: {LEAVE}\n{STEP}\na = memw(x++#4)\n{skip('gt(a,#0)', 'top')}\nsum = add(sum,a)\njump top",
        lambda words: words[words <= 0].sum(),
    ),
    "both of two tests": (
        counted(f"a = memw(x++#4)\n{skip('gt(a,#50)')}\n{skip('gt(a,#-50)', sense='!')}\nsum = add(sum,a)"),
        lambda words: words[(words > -50) & (words <= 50)].sum(),
    ),
    "clamp": (
        counted(
            f"a = memw(x++#4)\n{skip('gt(a,#50)', 'high')}\n{skip('gt(a,#0)', 'kept')}\n"
            "a = #0\njump kept\nhigh: a = #50\nkept: sum = add(sum,a)"
        ),
        lambda words: words.clip(0, 50).sum(),
    ),
}


def hexagon(loop):
    head = ".target hexagon\n.reg r x, n, a, sum\n.reg p test\n.globl f\nf: x = r0\nn = r1\nsum = #0"
    return f"{head}\n{loop}\n" + "done: r0 = sum\njumpr r31\n.uexit r0\n" * (".cexit" not in loop)


@pytest.mark.parametrize("name", LOOPS)
def test_it_is_pipelined_and_right_for_every_count(name):
    loop, reference = LOOPS[name]
    result = ppca.optimize(hexagon(loop))
    (described,) = loops_of(result)
    assert described["stages"] > 1 and described["cycles_per_iteration"] <= 1.5
    assert result.report["checks"]["proof"] == "passed"
    program = ppca.load(result)
    for count in range(20):
        words = np.random.default_rng(count).integers(-99, 99, count, np.int32)
        assert program.call("f", words, count).value % 2**32 == int(reference(words)) % 2**32


@pytest.mark.parametrize("count", [6, 7, 12])
def test_a_promise_may_count_the_bodies_or_the_tests(count):
    result = ppca.optimize(hexagon(f"top: .trip 7\n{LEAVE}\n{ADD}\n{STEP}\njump top"))
    assert ppca.load(result).call("f", np.ones(count, np.int32), count).value == count


def test_a_promise_for_one_trip_does_not_reach_the_next_test():
    """Each trip reads the word that the one before stored."""
    top = f"top: .restrict x, r2\na = memw(x+#0)\n{skip('gt(a,#9)', 'done')}"
    result = ppca.optimize(
        hexagon(f"r2 = add(x,#4)\n{top}\nsum = add(a,#3)\nmemw(r2++#4) = sum\nx = add(x,#4)\njump top")
    )
    assert ppca.load(result).call("f", np.zeros(8, np.int32), 0).value == 12
