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
