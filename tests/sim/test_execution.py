"""Packets, control flow, timing and faults, on small programs whose results are worked out by hand."""

from textwrap import dedent

import numpy as np
import pytest

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.tools.run.running import Program


def load(target, text, name="t.s"):
    return Program([read_text(dedent(text).removeprefix("\n"), name, target)])


def hexagon(text, name="t.s", **settings):
    return load("hexagon", text, name).run(None, settings, max_cycles=10_000)


def c80(lines, name="t.s", **settings):
    """Statements are separated by `/`, and the routine's return is added."""
    lines = [*map(str.strip, lines.split("/")), "br = iprs", "nop", "nop"]
    text = "\n".join(line if ":" in line else f"\t{line}" for line in lines)
    return Program([read_text(text, name, "c80")]).run(None, settings, max_cycles=10_000)


def words(*values):
    return np.array(values, np.int32)


def fault(run, *args, **settings):
    with pytest.raises(Error) as caught:
        run(*args, **settings)
    (diagnostic,) = caught.value.diagnostics
    return diagnostic


def test_a_packet_reads_before_it_writes():
    assert hexagon("{ r0 = r1; r1 = r0; jumpr r31 }", r0=1, r1=2).results == {"r0": 2, "r1": 1}


def test_new_reads_see_the_packet_wherever_the_producer_stands():
    text = "{ if (p0.new) r1 = #7; memw(r0+#0) = r2.new; p0 = cmp.eq(r2,#1); r2 = add(r2,#4) }\njumpr r31"
    run = hexagon(text, r0=words(0), r2=1)
    assert (run.registers["r1"], run.buffers["r0"][0]) == (7, 5)


def test_a_load_sees_a_store_of_its_packet_only_when_forwarded():
    for suffix, seen in (("", 3), (":mem_noshuf", 9)):
        text = f"{{ memw(r0+#0) = r2; r1 = memw(r0+#0) }}{suffix}\njumpr r31"
        assert hexagon(text, r0=words(3), r2=9).registers["r1"] == seen


def test_a_false_guard_makes_no_access():
    assert hexagon("{ if (p0) r1 = memw(r0+#0); if (p0) memw(r0+#0) = r1 }\njumpr r31", r1=5).registers["r1"] == 5


def test_the_first_taken_jump_wins():
    text = "{ if (p0) jump a; jump b }\na: { r0 = #1; jumpr r31 }\nb: { r0 = #2; jumpr r31 }"
    assert [hexagon(text, p0=truth).value for truth in (255, 0)] == [1, 2]


def test_one_packet_closes_two_loops_inner_first():
    text = "loop1(outer,#3)\nouter: loop0(inner,#4)\ninner: { r0 = add(r0,#1) }:endloop0:endloop1\njumpr r31"
    run = hexagon(text)
    assert (run.value, run.packets) == (12, 1 + 3 + 12 + 1)


@pytest.mark.parametrize(
    ("text", "stalls"),
    [
        ("r1 = memw(r0+#0)\nr2 = mpyi(r1,r1)", 1),
        ("r1 = memw(r0+#0)\nr2 = add(r1,r1)", 0),
        ("r1 = memw(r0+#0)\nnop\nr2 = mpyi(r1,r1)", 0),
        ("{ r1 = memw(r0+#0); jump far }\nnop\nfar: r2 = mpyi(r1,r1)", 1),
        ("{ jump far }\nr1 = memw(r0+#0)\nfar: r2 = mpyi(r1,r1)", 0),
        ("loop0(top,#5)\ntop: { r1 = mpyi(r1,r1) }:endloop0", 4),
    ],
)
def test_an_interlocked_machine_stalls_even_across_jumps(text, stalls):
    run = hexagon(f"{text}\njumpr r31", r0=words(3))
    assert run.cycles - run.packets == stalls == sum(line.stalls for line in run.profile)
    serial = hexagon(f"{text}\njumpr r31", "t.p", r0=words(3))
    assert (serial.cycles, serial.packets) == (run.cycles, run.packets)


def test_delay_slots_run_and_a_call_returns_after_them():
    run = c80("d7 = iprs / call = f / d1 = d1 + 1 / d1 = d1 + 2 / d5 = d1 / br = d7 / nop / nop / f: d1 = d1 << 4")
    assert (run.value, run.packets) == (48, 12)


def test_a_transfer_beats_the_alu():
    assert c80("d5 = d1 + d2 || d5 =g d3", d1=1, d2=2, d3=9).value == 9


def test_nested_zero_overhead_loops_may_share_their_end():
    run = c80("le1 = last / le2 = last / lrs1 = 2 / nop / nop / lrs2 = 3 / nop / nop / last: d5 = d5 + 1")
    assert run.value == 3 * 4


def test_an_address_hazard_is_a_fault_only_in_a_file_read_as_the_chip_would():
    text = "a0 = d1 / d5 = *a0"
    assert c80(text, "t.p", d1=words(8)).value == c80("a0 = d1 / nop / d5 = *a0", d1=words(8)).value == 8
    diagnostic = fault(c80, text, d1=words(8))
    assert ("hazard" in diagnostic.message, diagnostic.at.line, diagnostic.notes[0][0].line) == (True, 2, 1)


def test_a_hazard_is_found_across_a_branch_only_when_it_is_taken():
    text = "a15 = d2 - 0 / br =[z] far / nop / a0 = d1 / nop / far: d5 = *a0"
    assert c80(text, d1=words(8), d2=1).value == 8
    assert fault(c80, text, d1=words(8), d2=0).at.line == 6


def test_a_loop_register_must_be_written_well_before_the_end_of_the_loop():
    text = "ls0 = last / le0 = last / lctl = 9 / lr0 = 2 / {}last: d5 = d5 + 1"
    assert c80(text.format("nop / nop / ")).value == 3
    assert "hazard" in fault(c80, text.format("nop / ")).message


def test_two_accesses_to_one_ram_are_reported_apart_from_cycles():
    x = words(1, 2)
    together, apart = (c80("d1 = *a0 || d2 = *a8", a0=x, a8=other) for other in (x, x.copy()))
    assert (together.contention_stalls, apart.contention_stalls) == (1, 0)
    assert together.cycles == apart.cycles


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("r1 = memw(r0+#8)", "offset 8 in the buffer `r0`, which has 8 bytes"),
        ("r1 = memb(r0+#-1)", "1 bytes before the buffer `r0`"),
        ("r1 = memw(r0+##2)", "misaligned load of 4 bytes"),
        ("memw(##k) = r1\n.section .rodata\nk: .word 1", "read-only"),
        ("r1 = memw(##elsewhere)", "`elsewhere` is not defined"),
        ("call elsewhere", "`elsewhere`, which is not defined"),
        ("jumpr r1", "jump to 0x0"),
        ("r1 = #1", "fell off the end"),
        ("top: jump top", "not ended after 10,000 cycles"),
        ("r1 = sfadd(r1,r1)", "cannot be simulated"),
        ("r1 = frobnicate(r1)", "cannot read"),
        ("trap0(#1)", "system call 0"),
    ],
)
def test_a_fault_names_its_cause_and_its_line(text, message):
    diagnostic = fault(hexagon, f"nop\n{text}", r0=words(1, 2))
    assert message in diagnostic.message
    assert diagnostic.at.line == 2


def test_control_leaves_where_an_exit_says():
    head = ".reg r v\n.entry v\nv = add(v,#1)\n"
    assert hexagon(head + ".uexit v", "t.p", v=4).results == {"v": 5}
    assert hexagon(head + "jump elsewhere\n.uexit v", "t.p", v=4).results == {"v": 5}
    conditional = head + "if (p0) jump elsewhere\n.cexit v\nr3 = v\n.uexit r3"
    assert [hexagon(conditional, "t.p", v=4, p0=p).results for p in (1, 0)] == [{"v": 5}, {"r3": 5}]


def test_system_calls_write_and_exit():
    run = hexagon(
        """
        { r0 = #1; r1 = ##text; r2 = #3 }
        r6 = #64
        trap0(#1)
        r6 = #93
        trap0(#1)
        .data
        text: .ascii "hi\\n"
        """
    )
    assert (run.output, run.exit_status) == (b"hi\n", 3)


ACCUMULATE = """
f:      loop0(top,r2)
top:    r3 = memw(r0++#4)
        r4 = memw(r1+#0)
        r4 = add(r3,r4)
        { memw(r1++#4) = r4 }:endloop0
        jumpr r31
"""


def test_call_updates_arrays_in_place_and_keeps_views_overlapping():
    program, x, y = load("hexagon", ACCUMULATE), words(1, 2, 3, 4), words(1, 0, 2, 0)
    program.call("f", x, y[::2], 2)
    assert y.tolist() == [2, 0, 4, 0]
    program.call("f", x, x[1:], 3)
    assert x.tolist() == np.cumsum([1, 2, 3, 4]).tolist()


def test_call_passes_further_arguments_on_the_stack():
    assert load("hexagon", "f: { r0 = memw(r29+#4); jumpr r31 }").call("f", *range(7), -1).value == 2**32 - 1


@pytest.mark.parametrize("argument", [1.5, np.zeros(2), 2**32, [2**32], [1.5]])
def test_call_refuses_what_no_register_or_buffer_holds(argument):
    assert "argument 1" in fault(load("hexagon", "f: jumpr r31").call, "f", argument).message
