"""The simulation check accepts programs that compute the same, and finds those that do not."""

from dataclasses import replace

import pytest

from isa.assembly.layout import link
from isa.assembly.program import Comment
from isa.assembly.reader import read_text
from ppca.check.simulation import THOROUGH, simulate_both


def program(text, name, target):
    """Statements are separated by `/`."""
    lines = (line.strip() for line in text.replace("\n", "/").split("/"))
    return read_text("\n".join(line if ":" in line[:12] else f"\t{line}" for line in lines), name, target)


def check(source, output, target="hexagon", serial=True, **options):
    second = replace(program(output, "b.p", target), serial=serial)
    return simulate_both(program(source, "a.p", target), second, **options)


def routine(body):
    return f".globl f / f: {body} / jumpr r31"


SUM = "r2 = #0 / loop0(top,r1) / top: r3 = memw(r0++#4) / {} / {{ r2 = add(r2,r3) }}:endloop0 / r0 = r2"
IN_TURN = "r2 = memw(r0+#0) / memw(r1+#0) = r2 / r2 = memw(r0+#4) / memw(r1+#4) = r2"
AT_ONCE = "r2 = memw(r0+#0) / r3 = memw(r0+#4) / memw(r1+#0) = r2 / memw(r1+#4) = r3"
CALLER = "allocframe(#0) / {} / deallocframe"

ALIKE = {
    "reordered and renamed": (
        "r2 = add(r0,#1) / r3 = asl(r1,#2) / r0 = xor(r2,r3)",
        "{ r7 = asl(r1,#2); r0 = add(r0,#1) } / r0 = xor(r7,r0)",
    ),
    "if-converted": ("p0 = cmp.gt(r0,r1) / if (p0) jump x / r0 = r1 / x: nop", "r0 = max(r0,r1)"),
    "a loop with another temporary": (SUM.format("nop"), SUM.format("nop").replace("r3", "r9")),
    "accesses that .restrict frees": (f".restrict r0, r1 / {IN_TURN}", AT_ONCE),
    "trips that .trip excludes": (
        "loop0(top,r1) / top: .trip 4, 64, 2 / { r0 = add(r0,#1) }:endloop0",
        "r2 = lsr(r1,#1) / loop0(top,r2) / top: { r0 = add(r0,#2) }:endloop0",
    ),
    "registers that a call clobbers": (
        CALLER.format("call g / call g"),
        CALLER.format("call g / r3 = #5 / call g"),
    ),
    "a value computed from an undefined one": (
        ".entry r0 / p0 = cmp.eq(r4,#0) / r1 = p0",
        ".entry r0 / r1 = #255",
    ),
    "a tail call": (CALLER.format("call g"), "jump g"),
    "a stack slot of the output's own": (
        "r0 = add(r0,r1)",
        "r29 = add(r29,#-8) / memw(r29+#0) = r1 / r2 = memw(r29+#0) / r29 = add(r29,#8) / r0 = add(r0,r2)",
    ),
    "a code pointer": (
        "r1 = ##x / memw(r0+#0) = r1 / x: nop",
        "nop / nop / r1 = ##x / memw(r0+#0) = r1 / x: nop",
    ),
    "a literal pool": (
        'r0 = memw(##k) / jumpr r31 / k: .word 7 / .section .text.b,"ax"',
        'nop / r0 = memw(##k) / jumpr r31 / k: .word 7 / .section .text.b,"ax"',
    ),
    "a table of the output's own": (
        "r0 = #7 / memw(##v) = r0 / .data / v: .word 0 / .text",
        ".section .rodata / t: .word 7 / .text / r0 = memw(##t) / memw(##v) = r0 / .data / v: .word 0 / .text",
    ),
    "an index that runs on into a table of the output's own": (
        "r0 = and(r0,#7) / r0 = memub(r0+##t) / .section .rodata / t: .byte 1, 2 / .text",
        "r0 = and(r0,#7) / r0 = memub(r0+##t) / .section .rodata / t: .byte 1, 2 / u: .byte 3, 4 / .text",
    ),
    "opaque operations": ("r2 = sfadd(r0,r1) / r0 = r2", "r0 = sfadd(r0,r1)"),
}

UNLIKE = {
    "a wrong register": ("r0 = sub(r0,r1)", "r0 = sub(r0,r2)", "`r0` is"),
    "swapped operations": (
        "r0 = add(r0,#1) / r0 = asl(r0,#1)",
        "r0 = asl(r0,#1) / r0 = add(r0,#1)",
        "`r0` is",
    ),
    "a callee-saved register": ("nop", "r16 = #0", "`r16` is"),
    "the sticky bit": ("r0 = #0", "r0 = add(r0,r1):sat / r0 = #0", "`usr"),
    "a load moved over a store": (IN_TURN, AT_ONCE, "next observed access"),
    "a scratch register that is read after a call": (
        CALLER.format("call g / p0 = cmp.eq(r4,#0) / r1 = p0"),
        CALLER.format("call g / r1 = #255"),
        "`r1` is",
    ),
    "two accesses through one restricted pointer": (
        ".restrict r0 / r3 = addasl(r0,r1,#2) / memw(r3+#0) = r1 / r0 = memw(r0+#8)",
        "r3 = addasl(r0,r1,#2) / r0 = memw(r0+#8) / memw(r3+#0) = r1",
        "`r0` is",
    ),
    "a load that the source does not make": ("nop", "r2 = memb(r0+#1)", "only the output touches"),
    "a missing store": ("memb(r0+#3) = r1", "nop", "the word at"),
    "an endless loop": ("nop", "x: jump x", "not ended"),
    "an argument": (
        CALLER.format("r2 = #1 / call g"),
        CALLER.format("r2 = #2 / call g"),
        "a call of `g`, `r2`",
    ),
    "another callee": (CALLER.format("call g"), CALLER.format("call h"), "a call of `h`"),
    "a dropped call": (CALLER.format("call g / call g"), CALLER.format("call g"), "only the source makes"),
    "a store moved over a call": (
        CALLER.format("memw(##v) = r16 / call g"),
        CALLER.format("call g / memw(##v) = r16"),
        "the word at",
    ),
    "a value kept over a call": (
        CALLER.format("call g / r0 = #4"),
        CALLER.format("r7 = #4 / call g / r0 = r7"),
        "`r0` is 4",
    ),
    "a value kept over a call in the file": (
        CALLER.format("call g / r0 = #4") + " / jumpr r31 / .globl g / g: nop",
        CALLER.format("r7 = #4 / call g / r0 = r7") + " / jumpr r31 / .globl g / g: nop",
        "`r0` is 4",
    ),
    "another function pointer": (
        "r0 = ##f / jumpr r31 / .globl g / g: nop",
        "r0 = ##g / jumpr r31 / .globl g / g: nop",
        "`r0` is",
    ),
    "opaque operands": ("r0 = sfsub(r0,r1)", "r0 = sfsub(r1,r0)", "`r0` is"),
}

RARE = {
    "at the least integer": ("r0 = abs(r0)", "r0 = abs(r0):sat / r2 = #0 / usr = r2", ("r0", "0x80000000")),
    "at a constant": ("nop", "p0 = cmp.eq(r0,##74565) / if (p0) r1 = #-1", ("r0", "0x12345")),
    "at an offset constant": (
        "nop",
        "r2 = add(r0,#300) / p0 = cmp.eq(r2,##5000) / if (p0) r1 = #-1",
        ("r0", "0x125c"),
    ),
    "at a value in memory": (SUM.format("nop"), SUM.format("p0 = cmp.eq(r3,##4000) / if (p0) r3 = #0"), None),
    "on a late trip": (
        SUM.format("nop"),
        "r4 = #0 / " + SUM.format("r4 = add(r4,#1) / p0 = cmp.eq(r4,#200) / if (p0) r3 = #0"),
        None,
    ),
}


@pytest.mark.parametrize("case", ALIKE)
def test_twins_agree(case):
    verdict = check(*map(routine, ALIKE[case]), effort=2)
    assert verdict.status == "passed", verdict


@pytest.mark.parametrize("case", UNLIKE)
def test_a_difference_is_found_and_located(case):
    source, output, message = UNLIKE[case]
    verdict = check(routine(source), routine(output))
    assert verdict.failed
    assert message in verdict.reason
    assert verdict.diagnostic.at


@pytest.mark.parametrize("case", RARE)
def test_a_rare_difference_is_found_with_more_effort(case):
    source, output, witness = RARE[case]
    if "usr" in output:
        source += " / r2 = #0 / usr = r2"
    verdict = check(routine(source), routine(output), effort=THOROUGH)
    assert verdict.failed
    assert witness is None or witness in verdict.counter_example


def test_plain_accesses_keep_their_order_where_pointers_may_overlap():
    source, output = (program(routine(body), "a.p", "hexagon") for body in (IN_TURN, AT_ONCE))
    assert "the word at" in simulate_both(replace(source, ordinary=True), output).reason


def test_a_counter_example_gives_the_arguments_and_the_memory_read():
    verdict = check(routine(SUM.format("nop")), routine(SUM.format("r3 = add(r3,#1)")))
    shown = dict(verdict.counter_example)
    assert int(shown.pop("r1")) <= 1
    assert int(shown["r0"], 0) > 1 << 20
    assert list(shown) == ["r0", f"u32[{int(shown['r0'], 0):#x}]"]


C80_SOURCE = ".linear / .reg la x / .reg d v / f: .entry x, v / x = x + 4 / *x = v / br = iprs / .uexit v"
C80_OUTPUT = "f: ; ppca: .entry x=a1, v=d3 / a1 = a1 + 4 / {} / br = iprs / nop / nop / ; ppca: .uexit v=d3"


@pytest.mark.parametrize(
    ("middle", "verdict"),
    [
        ("nop / *a1 = d3", "passed"),
        ("*a1 = d3", "hazard"),
        ("nop / *a1 = d2", "the word at"),
    ],
)
def test_variables_are_matched_with_registers_and_the_output_is_run_as_the_chip_would(middle, verdict):
    assert verdict in str(check(C80_SOURCE, C80_OUTPUT.format(middle), "c80", serial=False))


def test_an_illegal_packet_is_rejected_though_it_computes_the_same():
    source = program(routine("r0 = memw(r2+#0) / r1 = memw(r2+#4) / r3 = memw(r2+#8)"), "a.p", "hexagon")
    *head, a, b, c, leave = (s for s in source.statements if not isinstance(s, Comment))
    output = replace(source, statements=(*head, replace(a, ops=a.ops + b.ops + c.ops), leave))
    assert simulate_both(source, output).status == "passed"
    assert "illegal packet" in simulate_both(source, replace(output, serial=False)).reason


def test_leaving_for_another_address_is_a_difference():
    assert check("f: jumpr r31 / .uexit r0", "f: r2 = #0 / jumpr r2 / .uexit r0").failed


def test_a_block_that_no_run_reaches_makes_the_verdict_partial():
    text = routine("p0 = cmp.gt(r0,r0) / if (!p0) jump x / r0 = #1 / x: nop")
    assert str(check(text, text)) == "partial: no run reached the source's block at line 4"


def test_a_source_that_never_ends_is_not_checked():
    text = routine("x: jump x")
    assert check(text, text).status == "not checked"


def test_a_long_loop_of_fixed_length_is_run_to_its_end():
    source = routine("r2 = ##100000 / loop0(top,r2) / top: { r0 = add(r0,#1) }:endloop0")
    assert check(source, source).status == "passed"
    assert check(source, source.replace("100000", "100001")).failed


def test_a_local_routine_is_entered_by_its_contract():
    source = routine("nop") + " / local: r7 = add(r8,#1) / r9 = #0 / jumpr r31"
    claim = " / # ppca: contract local reads=r8 results=r7 writes=r7,r9"
    assert check(source, source).status == "partial"
    assert check(source, source.replace("r9 = #0", "r9 = #1") + claim).status == "passed"
    assert check(source, source.replace("#1", "#2") + claim).failed


def test_a_run_goes_on_after_a_callee_leaves_through_a_restoring_helper():
    callee = "g: allocframe(#8) / memd(r29+#0) = r17:16 / r16 = #0"
    callee += " / jump __restore_r16_through_r17_and_deallocframe"
    source = routine(CALLER.format("call g / r0 = r16")) + " / " + callee
    assert check(source, source).status == "passed"
    assert check(source, source.replace("r0 = r16", "r0 = #0")).failed


@pytest.mark.parametrize("section", [".data", ".section .rodata"])
def test_a_jump_table_is_constant_and_an_index_past_it_is_discarded(section):
    cases = f"a: r0 = #1 / jumpr r31 / b: r0 = #2 / jumpr r31 / {section} / t: .word a, b"
    source = f".globl f / f: r2 = memw(r0<<#2+##t) / jumpr r2 / {cases}"
    output = f".globl f / f: nop / r0 = memw(r0<<#2+##t) / jumpr r0 / {cases}"
    assert check(source, output).status == "passed"
    assert check(source, output.replace("a, b", "b, a")).failed


def test_a_missing_entry_is_a_failure():
    assert "`g`" in check(routine("nop") + " / .globl g / g: jumpr r31", routine("nop")).reason


def test_an_output_may_call_in_a_loop_where_its_source_does_not():
    start = "allocframe(#0) / call __save_r16_through_r17 / r1 = #900"  # with a helper, every call is counted
    loop = start + " / top: {} / r1 = add(r1,#-1) / p0 = cmp.eq(r1,#0) / if (!p0) jump top"
    source = routine(loop.format("r0 = add(r0,r1)") + " / deallocframe")
    output = routine(loop.format("call shared") + " / deallocframe") + " / shared: r0 = add(r0,r1) / jumpr r31"
    assert check(source, output).status == "passed"


def test_a_made_up_pointer_into_a_table_of_code_labels_raises_no_alarm():
    body = "r2 = ##t / p0 = cmp.eq(r0,r2) / if (!p0) jump x / r2 = memw(r0+#0) / r2 = and(r2,#28)"
    source = routine(body + " / memw(r1+r2<<#0) = r0 / x: r0 = #0") + " / .data / t: .word x"
    address = link([program(source, "a.p", "hexagon")]).symbols[0]["t"]
    source = source.replace("##t", f"##{address}")
    assert not check(source, source.replace("f: ", "f: nop / "), effort=THOROUGH).failed


def test_a_pointer_deep_into_the_stack_does_not_hide_that_a_local_has_moved():
    deep = "r1 = add(r29,##-0x100000) / r1 = memw(r1+#0)"
    local = "r29 = add(r29,#-8) / memw(r0+#0) = r29 / r29 = add(r29,#8)"
    saving = f"r29 = add(r29,#-8) / memw(r29+#0) = r16 / {local} / r16 = memw(r29+#0) / r29 = add(r29,#8)"
    assert not check(*(routine(f"{deep} / {body} / r1 = #0") for body in (local, saving))).failed


def test_an_index_that_leaps_over_a_dropped_jump_table_raises_no_alarm():
    reading = "r2 = and(r1,#7) / r2 = memw(r2<<#2+##t) / p0 = tstbit(r0,#0) / r0 = mux(p0,#1,#0)"
    cases = "a: r0 = r2 / jumpr r31 / b: r0 = memw(##u) / jumpr r31 / .section .rodata / t: .word 5, 6"
    rest = "u: .word 11, 12, 13, 14, 15, 16"
    source = f".globl f / f: {reading} / r3 = memw(r0<<#2+##j) / jumpr r3 / {cases} / j: .word a, b / {rest}"
    output = f".globl f / f: {reading} / if (p0) jump b / {cases} / {rest}"
    assert check(source, output, effort=THOROUGH).status == "passed"
    for right, wrong in ("5, 6", "5, 7"), ("11, 12", "12, 11"):
        assert check(source, output.replace(right, wrong), effort=THOROUGH).failed


def test_an_index_that_meets_the_high_half_of_a_code_label_raises_no_alarm():
    source = ".globl f / f: r0 = and(r0,#3) / r0 = memuh(r0<<#1+##t) / jumpr r31 / {} x: jumpr r31"
    source += " / .section .rodata / t: .half 5, 6 / j: .word x"
    assert check(source.format(".space 0x20000 /"), source.format(""), effort=THOROUGH).status != "failed"


def test_a_signature_in_memory_is_solved_for():
    """No constant of the program is the word that the test asks for, and a callee makes the test."""
    source = """.globl f / f: allocframe(#0) / call g / p0 = cmp.eq(r0,#0) / if (p0) dealloc_return
        r0 = #5 / dealloc_return
        g: r1 = memw(r0+#4) / r1 = mpyi(r1,##77777) / r0 = #0 / p0 = cmp.eq(r1,##0x12345679) / if (!p0) jumpr r31
        r0 = #1 / jumpr r31"""
    assert check(source, source).status == "passed"
    assert check(source, source.replace("#5", "#6")).failed


def test_a_vector_that_reaches_into_the_output_s_own_data_raises_no_alarm():
    source = routine("r2 = ##t+4 / v0 = vmemu(r2+#0) / r1 = #124 / r0 = vextract(v0,r1)")
    source += " / .section .rodata / .p2align 7 / t: .space 128"
    assert not check(source, source + " / u: .byte 1, 2, 3", "hexagon-hvx").failed


def test_no_pointer_is_made_to_run_from_an_argument_on_the_stack_into_the_frame():
    body = "r3 = memw(r0+#0) / memw(r1+#0) = r3 / memw(r1+#4) = r3 / memw(r1+#8) = r2"
    source = routine(f"r2 = memw(r29+#0) / {body}")
    output = routine(f"""r29 = add(r29,#-8) / memd(r29+#0) = r17:16 / r2 = memw(r29+#8) / {body}
        r17:16 = memd(r29+#0) / r29 = add(r29,#8)""")
    assert check(source, output, effort=THOROUGH).status == "passed"


def test_loads_of_constants_may_change_places_though_an_index_is_wild():
    loads = ["r0 = memub(r2+r0<<#0)", "r1 = memub(r2+r1<<#0)"]

    def compiled(first, second, combine="add"):
        body = routine(f"r2 = ##t / {first} / {second} / r0 = {combine}(r0,r1)")
        return program(f"{body} / .section .rodata / t: .byte 3, 5, 7, 11", "k.s", "hexagon")

    assert simulate_both(compiled(*loads), compiled(*reversed(loads))).status == "passed"
    assert simulate_both(compiled(*loads), compiled(*loads, "xor")).failed


def framed(body, saves):
    """With 16 bytes of locals, and perhaps slots of ppca's above them."""
    body = f"r29 = add(r29,#-16) / {body} / r29 = add(r29,#16)"
    saving = f"r29 = add(r29,#-8) / memd(r29+#0) = r17:16 / {body} / r17:16 = memd(r29+#0) / r29 = add(r29,#8)"
    return saving if saves else body


OVERRUNS = {
    "by an index": "r0 = zxth(r0) / r2 = addasl(r29,r0,#2) / memw(r2+#0) += #1",
    "by a small index": "r0 = and(r0,#7) / memw(r29+r0<<#2) = r1",
    "by a pointer that is stepped": "r2 = r29 / r0 = and(r0,#7) / loop0(top,r0) / top: { memw(r2++#4) = r1 }:endloop0",
    "by two pointers in turn": "r2 = r29 / r0 = and(r0,#7) / loop0(top,r0) / top: r3 = add(r2,#4) / memw(r2+#0) = r1"
    " / { r2 = r3 }:endloop0",
    "far below it": "r0 = memub(r29+r0<<#0)",
    "in a callee": "r2 = r29 / r3 = r31 / call fill / r31 = r3",
}
FILL = "fill: r0 = and(r0,#7) / memw(r2+r0<<#2) = r1 / jumpr r31"


@pytest.mark.parametrize("body", OVERRUNS.values(), ids=OVERRUNS)
@pytest.mark.parametrize(
    "shape", [".globl f / f: {}", ".globl f / f: allocframe(#32) / call g / dealloc_return / g: {}"]
)
def test_a_run_that_overruns_a_local_array_raises_no_alarm(body, shape):
    source, output = (shape.format(f"{framed(body, saves)} / jumpr r31 / {FILL}") for saves in (False, True))
    assert not check(source, output).failed
    assert check(source, output.replace("r17:16 = memd(r29+#0)", "r16 = #0")).failed


@pytest.mark.parametrize("load", ["r0 = memw(r29+#{})", "r2 = add(r29,#{}) / r3 = r2 / r0 = memw(r3+#0)"])
def test_an_argument_that_is_sought_where_it_was_before_the_frame_grew_is_found_out(load):
    source = routine(framed(load.format(16), saves=False))
    assert check(source, routine(framed(load.format(24), saves=True))).status == "passed"
    assert check(source, routine(framed(load.format(16), saves=True))).failed


@pytest.mark.parametrize("step", ["memw(r1+#0) += #1", "r2 = memw(r1+#0) / r2 = vavgh(r2,r3):rnd / memw(r1+#0) = r2"])
def test_a_branch_on_the_end_of_a_long_chain_is_no_crash(step):
    body = f"loop0(top,#900) / top: {step} / {{ nop }}:endloop0 / r2 = memw(r1+#0) / r2 = mpyi(r2,r2)"
    source = routine(f"{body} / p0 = cmp.eq(r2,#2) / if (!p0) jump out / r0 = #1 / out: nop")
    assert check(source, source).status == "partial"


def test_a_branch_on_a_long_chain_of_deep_operations_is_no_crash():
    body = " / ".join(["r0 = cmpy(r0,r1):<<1:rnd:sat"] * 100)
    source = routine(f"{body} / r2 = mpyi(r0,r0) / p0 = cmp.eq(r2,#2) / if (!p0) jump out / r0 = #1 / out: nop")
    assert check(source, source).status == "partial"


def test_a_vector_that_is_not_computed_owes_nothing_to_earlier_packets():
    gather = "{ vtmp.w = vgather(r1,m0,v2.w).w; vmem(r0+#0) = vtmp.new }"
    first, second = "v0 = vsplat(r2)", "v1 = vsplat(r3)"
    source = routine(f"{first} / {second} / {gather}")
    assert not check(source, routine(f"{second} / {first} / {gather}"), "hexagon-hvx").failed
    assert check(source, source.replace("r1,m0", "r2,m0"), "hexagon-hvx").failed
