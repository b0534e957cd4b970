"""A subroutine that is allocated with its caller seems to return to every call site."""

import pytest

import ppca

# `count` seems to be live all the way back from `first`, across a call that may change every register of its class.
SOURCE = """\
 .reg y count, total
 .global main, helper
main: MOVE ar6,lr
 MVC total,0
 CALL twice
 CALL helper
 MVC total,1
first: CALL twice
 MVC count,3
again: CALL twice
 SUB acc,count,1
 MOVE count,acc
 BRANCH_NE acc,0,again
 MOVE acc,total
 MOVE lr,ar6
 RETURN
twice: ADD acc,total,total
 MOVE total,acc
 RETURN
helper: RETURN
"""


@pytest.mark.parametrize("table", ["", " .data\n .word first, again\n"])
def test_a_value_that_crosses_one_call_need_not_cross_the_others(table):
    result = ppca.optimize(SOURCE + table, "dsp2")
    assert ppca.load(result).call("main").value == 16


def test_two_hardware_loops_on_one_controller_keep_their_own_starts():
    """If the first loop's end could lead to `inner`, `count` would be a third value across the call of `helper`."""
    source = """
        .reg d x, y, count
        .globl main, helper
main:   *--sp = iprs
        x = d1
        count = d2 - 1
        y = count + 1
        call = helper
        lr0 = 2
        ls0 = first
        le0 = first_end
        lctl = 0x9
first:  a15 = x - 99
        br =[eq] first_end
        call = add
back:   x = x + 1
first_end: x = x + 1
        count = 2
again:  lr0 = 1
        ls0 = inner
        le0 = inner_end
        lctl = 0x9
inner:  y = y + 1
inner_end: y = y + 1
        call = add
resume: count = count - 1
        br =[nz] again
        d5 = x
        iprs = *sp++
        br = iprs
add:    x = x + y
        br = iprs
helper: br = iprs
"""
    lines = []
    for line in source.splitlines():
        lines += [line, " nop", " nop"] if "call =" in line or "br =" in line else [line]
        lines += [" .ujump add"] * line.endswith("= add")
    source = "\n".join(lines).replace("helper: br", " .ujump back, resume\nhelper: br")
    assert ppca.load(ppca.optimize(source, "c80", "0")).call("main", 0, 10).value == 3 * 12 + 14 + 18
