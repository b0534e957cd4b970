"""Hazards and illegal packets are found on every path."""

from dataclasses import replace

import pytest

from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from ppca.check.timing import timing_faults


def faulty_lines(*lines, target="c80"):
    text = "".join(line + "\n" if ":" in line else f"  {line}\n" for line in lines)
    return [fault.at.line for fault in timing_faults(read_text(text, "k.s", target))]


def test_a_dropped_nop_is_a_hazard():
    assert faulty_lines("a0 = d1", "nop", "d2 = *a0") == []
    assert faulty_lines("a0 = d1", "d2 = *a0") == [2]


def test_a_unit_sees_its_own_modification():
    assert faulty_lines("d1 = *a0++", "d2 = *a0++") == []


def test_a_hazard_across_a_taken_branch():
    assert faulty_lines("top: d2 = *a0", "br =[nz] top", "nop", "a0 = d2", "nop") == [1]
    assert faulty_lines("top: nop", "br = top", "nop", "a0 = d2", "d2 = *a0") == []


def test_a_hazard_across_a_return():
    caller = ("call = g", "nop", "nop", "d2 = *a0", "br = iprs", "nop", "nop")
    assert faulty_lines(*caller, "g: br = iprs", "a0 = d1", "nop") == []
    assert faulty_lines(*caller, "g: br = iprs", "nop", "a0 = d1") == [4]


def test_a_hazard_round_a_hardware_loop():
    assert faulty_lines("le0 = last", "lrs0 = 3", "nop", "nop", "d1 = *a0", "last: a0 = d1") == [5]


@pytest.mark.parametrize(("padding", "faults"), [(("nop", "nop"), []), (("nop",), [6])])
def test_a_count_written_too_near_the_end(padding, faults):
    set_up = "ls0 = last", "le0 = last", "lctl = 9", "lr0 = 3"
    assert set(faulty_lines(*set_up, *padding, "last: d1 = d1 + 1")) == set(faults)


def test_an_illegal_packet():
    program = read_text("  d1 = d2 + d3\n  d4 = d5 - d6\n", "k.s", "c80")
    first, second = (statement for statement in program.statements if isinstance(statement, Packet))
    joined = replace(program, statements=(replace(second, ops=first.ops + second.ops),))
    assert [fault.at.line for fault in timing_faults(joined)] == [2]
