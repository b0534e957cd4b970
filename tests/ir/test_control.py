"""Delay slots, hardware loops, calls and flow directives: each build is run against a known answer."""

import numpy as np
import pytest

import ppca

LEVELS = ["0", "1", "2"]


def results(source, level, *calls, target=None):
    """The value of each call, which source and build must agree on."""
    built = ppca.optimize(source, target, level)
    before, after = ppca.load(source, target), ppca.load(built)
    values = [after.call("f", *arguments).value for arguments in calls]
    assert values == [before.call("f", *arguments).value for arguments in calls]
    return values


def fault(source):
    with pytest.raises(ppca.Error) as caught:
        ppca.optimize(source, level="1")
    (diagnostic,) = caught.value.diagnostics
    return diagnostic.at.line, diagnostic.message


@pytest.mark.parametrize("level", LEVELS)
def test_a_hazard_in_delay_slots_that_also_set_the_flags(level):
    source = """
f:      .entry d1, a1
        a15 = d1 - 1
        br =[eq] out
        a0 = a1 + 4
        d5 = *a0
        d5 = d5 + 100
out:    br = iprs
        nop
        nop
        .uexit d5
"""
    table = np.array([5, 7], np.int32)
    assert results(source, level, (1, table), (2, table)) == [7, 107]


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("set_up, trips", [("lrse0 = a0", 4), ("lrse2 = a0 - 1", 3), ("lrs1 = a0", 4)])
def test_a_set_up_whose_delay_slots_need_a_nop_and_overwrite_its_count(level, set_up, trips):
    source = f"""
f:      .entry a0, d2, d5
        {"le1 = last" if set_up.startswith("lrs1") else ""}
        {set_up}
        a0 = d2 & 0xfffffffd
        d1 = *(a0 + 4)
last:   d5 = d5 + d1
        br = iprs
        nop
        nop
        .uexit d5
"""
    assert results(source, level, (3, np.array([0, 7], np.int32), 100)) == [100 + 7 * trips]


@pytest.mark.parametrize("level", LEVELS)
def test_delay_slots_that_need_a_nop_and_set_a_live_flag(level):
    source = """
f:      .entry a0, d2
        d2 = d2 - 1
        br =[z] out
        d5 = 100
        nop
        br = out
        a0 = a0 + 4
        d5 = *a0++
        .ujump out
out:    d5 =[nz] d5 + 1
        br = iprs
        nop
        nop
        .uexit d5
"""
    table = np.array([0, 7], np.int32)
    assert results(source, level, (table, 2)) == [8]


@pytest.mark.parametrize("level", LEVELS)
def test_a_one_word_loop_that_needs_a_nop(level):
    source = """
f:      .entry a0, d1
        *a0 = a0
        lrse0 = d1 - 1
        d5 = a0
        nop
        a0 = *a0
        d5 = d5 - a0
        br = iprs
        nop
        nop
        .uexit d5
"""
    assert results(source, level, (np.zeros(1, np.int32), 3)) == [0]


@pytest.mark.parametrize("level", LEVELS)
def test_a_label_that_ends_a_loop_and_is_jumped_to(level):
    source = """
        .linear
f:      .entry d1
        ls0 = top
        le0 = last
        lr0 = 4
        lctl = 9
        d5 = 0
top:    d1 = d1 - 1
        br =[n] last
        d5 = d5 + 10
last:   d5 = d5 + 1
        br = iprs
        .uexit d5
"""
    assert results(source, level, (2,), (0,)) == [25, 5]


@pytest.mark.parametrize("level", LEVELS)
def test_a_subroutine_shares_variables_with_its_caller(level):
    source = """
        .linear
        .reg d v, back, kept
f:      .entry v
        back = iprs
        kept = v + 1
        call = double
        call = double
        d5 = v + kept
        br = back
        .uexit d5
double: v = v + v
        br = iprs
"""
    assert results(source, level, (3,)) == [16]


@pytest.mark.parametrize("level", LEVELS)
def test_a_local_routine_has_its_actual_effects(level):
    source = """
        .globl f
        .reg r a, b, t
f:      allocframe(#0)
        a = add(r0,#1)
        r9 = #5
        r7 = r0
        call triple
        b = add(r8,r9)
        r0 = add(a,b)
        dealloc_return
triple: t = asl(r7,#1)
        r8 = add(t,r7)
        jumpr r31
"""
    assert results(source, level, (2,), target="hexagon") == [14]
    assert "r16" not in ppca.optimize(source, "hexagon", level).text


@pytest.mark.parametrize("level", LEVELS)
def test_a_jump_table(level):
    source = """
        .globl f
        .reg r kept, where
f:      kept = add(r1,#1)
        where = memw(r0<<#2+##.Ltable)
        jumpr where
.Lzero: r0 = add(kept,#10)
        jumpr r31
.Lone:  r0 = asl(kept,#4)
        jumpr r31
        .section .rodata
.Ltable: .word .Lzero, .Lone
"""
    assert results(source, level, (0, 1), (1, 1), target="hexagon") == [12, 32]


@pytest.mark.parametrize("level", LEVELS)
def test_a_locked_register_is_left_alone(level):
    source = " .reg d a\n .lock d1, d2\nf: .entry d3\n a = d3 * d3\n d5 = a + d3\n .uexit d5\n"
    run = ppca.load(ppca.optimize(source, level=level)).run("f", {"d1": 11, "d2": 12, "d3": 3})
    assert [run.registers[name] for name in ("d1", "d2", "d5")] == [11, 12, 12]


@pytest.mark.parametrize(
    ("tail", "line", "says"),
    [
        ("br =[z] f\n nop\n nop\n .ujump f", 5, "the branch is conditional"),
        ("br = f\n nop\n nop\n .ujump g\ng: nop", 5, "goes elsewhere"),
        ("br = f\n nop\n nop\n .uexit", 5, "stays in this file"),
        ("d1 = 1\n .cjump f", 3, "no branch"),
        ("br = iprs\n .uexit\n nop\n nop", 3, "among delay slots"),
        ("br = iprs\n nop", 2, "ends inside delay slots"),
        ("br = f\n br = f\n nop\n nop", 3, "delay slot"),
    ],
)
def test_flow_that_cannot_be(tail, line, says):
    found, message = fault(f"f: d1 = d1 - 1\n {tail}\n")
    assert found == line
    assert says in message


@pytest.mark.parametrize(
    ("above", "inside", "tested"), [(".restrict x, y", "", False), ("", ".restrict x, y", True), ("", "", True)]
)
def test_a_promise_inside_a_loop_speaks_of_one_trip(above, inside, tested):
    source = f"""
        .linear
        .reg la x
        .reg ga y
        .reg d n, v
f:      .entry x, y, n
        {above}
next:   {inside}
        v = *x++
        v = v + 1
        *y++ = v
        n = n - 1
        br =[nz] next
        br = iprs
        .uexit
"""
    (loop,) = ppca.optimize(source).report["routines"][0]["loops"]
    assert (loop["label"], loop["cycles_per_iteration"], loop["tested"]) == ("next", 1, tested)


def test_a_tail_call_keeps_no_register_for_a_result():
    source = """
        .target dsp2
        .reg a t
        .globl f, g
f:      MOVE acc,y0
        ADD t,y1,1
        MOVE y1,t
        BRANCH g
g:      SUB acc,y1,y0
        RETURN
"""
    assert "SUB" in ppca.optimize(source, level="1").text


def test_a_loop_that_writes_one_register_twice_in_a_packet_has_true_bounds():
    source = """
f:      .entry d1, d2, d3, d4
top:    a15 = d2 - 7
        d3 = d1 + d1 || d3 =g[nn] d2
        d3 =[lo] 29 - d3
        d4 = d4 - 1
        br =[gt] top
        nop
        nop
        br = iprs
        nop
        nop
        .uexit d3
"""
    (loop,) = ppca.optimize(source, level="0").report["routines"][0]["loops"]
    assert 1 <= loop["recurrence_bound"] <= loop["cycles_per_iteration"]


@pytest.mark.parametrize("level", LEVELS)
def test_a_loop_that_a_callee_sets_up_is_kept(level):
    source = """
f:      .entry d1
        d4 = iprs
        call = setup
        nop
        nop
        d2 = 0
top:    d2 = d2 + d1
last:   d1 = d1 + 7
        iprs = d4
        d5 = d2
        br = iprs
        nop
        nop
        .uexit d5
setup:  lr0 = 1
        ls0 = top
        le0 = last
        lctl = 0x9
        br = iprs
        nop
        nop
"""
    assert results(source, level, [0], [1]) == [7, 9]
    warnings = [each.message for each in ppca.optimize(source, level=level).diagnostics]
    assert warnings == ["`f` is left as it is: a hardware loop is set up across a call"]
