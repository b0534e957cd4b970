"""Each kind of advice is followed, and the loop gets as fast as it said."""

import re

import pytest

import ppca
from ppca.driver.options import Options
from tests.support.loops import TARGETS, RandomLoop, built, laid_out, loops_of
from tests.support.written_loops import WrittenLoop


def hexagon(*body, before=(), names="a, b, c"):
    head = [".target hexagon", ".globl f", f".reg r x, y, table, sum, {names}", ".reg p test", "f:"]
    head += ["x = r0", "y = r1", "table = r2", "sum = #0", *before, "loop0(next,r3)", "next:"]
    return laid_out([*head, *body, "{ nop }:endloop0", "r0 = sum", "jumpr r31"])


def loop_of(source, **options):
    result = ppca.optimize(source, **options)
    assert result.report["checks"]["proof"] == "passed"
    (loop,) = result.report["routines"][0]["loops"]
    return loop


def promised(loop):
    return float(re.search(r"allow ([\d.]+) cycle", loop["advice"])[1])


LOOK_UP = "a = memub(x++#1)", "b = memub(table+a<<#0)", "memb(y++#1) = b"


def test_restrict():
    loop = loop_of(hexagon(*LOOK_UP))
    directive = re.match(r"`(\.restrict [\w, ]+)`", loop["advice"])[1]
    followed = loop_of(hexagon(*LOOK_UP, before=[directive]))
    assert followed["cycles_per_iteration"] <= promised(loop) < loop["cycles_per_iteration"]
    assert ".restrict" not in followed["advice"]


def test_independent():
    body = "a = memw(x+#0)", "a = mpyi(a,a)", "memw(y+#0) = a", "x = add(x,table)", "y = add(y,r4)"
    before = ["y = add(x,r1)"]
    loop = loop_of(hexagon(*body, before=before))
    assert loop["advice"].startswith("`.independent`")
    followed = loop_of(hexagon(".independent", *body, before=before))
    assert followed["cycles_per_iteration"] <= promised(loop) < loop["cycles_per_iteration"]
    assert ".independent" not in followed["advice"]


def test_no_promise_is_advised_that_would_be_false():
    advice = loop_of(hexagon("a = memw(x+#0)", "a = mpyi(a,a)", "memw(x+#4) = a", "x = add(x,#4)"))["advice"]
    assert ".restrict" not in advice and ".independent" not in advice


def test_a_value_that_goes_through_memory():
    loop = loop_of(hexagon("a = memw(x+#0)", "a = add(a,table)", "memw(x+#4) = a", "x = add(x,#4)"))
    assert loop["advice"].startswith("pass in a variable what line 14 stores and line 12 loads")
    followed = loop_of(hexagon("a = add(a,table)", "memw(x++#4) = a", before=["a = memw(x++#4)"]))
    assert followed["cycles_per_iteration"] <= promised(loop) < loop["cycles_per_iteration"]


def test_a_chain_from_trip_to_trip():
    loop = loop_of(hexagon("a = memw(x++#4)", "sum = add(sum,a)", "sum = add(sum,table)", "sum = add(sum,y)"))
    assert loop["advice"].startswith("shorten the chain that carries `sum`")
    followed = loop_of(hexagon("a = memw(x++#4)", "a = add(a,table)", "a = add(a,y)", "sum = add(sum,a)"))
    assert followed["cycles_per_iteration"] <= promised(loop) < loop["cycles_per_iteration"]


def test_fewer_operations():
    loads = [f"{name} = memw(x++#4)" for name in ("a", "b", "c", "y")]
    loop = loop_of(hexagon(*loads, "sum += add(a,b)", "table ^= xor(c,y)", "r1 = table", before=["r1 = #0"]))
    assert "s0 or s1" in loop["advice"] and "only fewer operations" in loop["advice"]
    assert loop["cycles_per_iteration"] == loop["resource_bound"] == 2
    assert loop_of(hexagon(*loads[:2], "sum += add(a,b)"))["cycles_per_iteration"] == 1


def test_a_device():
    body = "a = memw(x++#4)", "a = mpyi(a,a)", "memw(y++#4) = a"
    loop = loop_of(hexagon(*body, before=[".volatile x, y"]))
    assert re.fullmatch("the accesses at lines 13, 15 .*keep their order.*", loop["advice"])
    assert loop_of(hexagon(*body))["cycles_per_iteration"] == loop["resource_bound"] < loop["cycles_per_iteration"]


@pytest.mark.parametrize(
    ("lines", "says"),
    [
        (["test = cmp.eq(a,#0)", "if (test) jumpr r31"], "line 14 may leave it"),
        (["sp = add(sp,#-8)", "memw(sp+#0) = a", "sp = add(sp,#8)"], "line 13 moves the stack pointer"),
    ],
)
def test_the_line_that_stops_the_pipeliner(lines, says):
    work = "a = mpyi(a,a)", "sum = add(sum,a)"
    loop = loop_of(hexagon("a = memw(x++#4)", *lines, *work))
    assert loop["advice"] == f"not pipelined: {says}"
    assert loop_of(hexagon("a = memw(x++#4)", *work))["cycles_per_iteration"] == 1


def test_a_shortage_names_its_class():
    def source(tests):
        names = [f"t{n}" for n in range(tests)]
        body = ["a = memw(x++#4)", *(f"{name} = cmp.gt(a,#{n})" for n, name in enumerate(names))]
        body += ["b = mpyi(a,a)", "b = mpyi(b,b)", "b = mpyi(b,b)", "b = mpyi(b,b)"]
        body += ["test = cmp.gt(b,a)", *(f"test = and(test,{name})" for name in names), "if (test) sum = add(sum,b)"]
        return hexagon(*body, before=[f".reg p {', '.join(names)}", "test = cmp.eq(x,y)"])

    loop = loop_of(source(3))
    assert {each["why"] for each in loop["failed"]} >= {"the registers of class p run out"}


@pytest.mark.parametrize(
    "loop",
    [
        *(RandomLoop(t, seed) for t in TARGETS for seed in range(900, 904)),
        *(WrittenLoop("hexagon", n) for n in range(4)),
    ],
    ids=lambda loop: loop.target,
)
@pytest.mark.sweep(every=2)
def test_no_bound_is_above_the_result(loop):
    for each in loops_of(built(loop, Options(check=False))):
        assert max(each["resource_bound"], each["recurrence_bound"]) <= each["cycles_per_iteration"]
        assert ("only fewer operations" in each["advice"]) <= (each["cycles_per_iteration"] == each["resource_bound"])
