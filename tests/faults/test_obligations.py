"""Damage a right output in each way that the optimizer once did, and see that the check notices.

The right output is that of -O0, which has the source's packets. What shows in a run must be found by the
simulation alone, and the rest by the obligations alone.
"""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path

import pytest

from bench import toolchain
from isa.assembly.reader import read_text
from ppca.check.comparison import compare
from ppca.check.obligations import unmet_obligations
from ppca.check.simulation import simulate_both
from ppca.check.verify import verify
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support.toolchain import require_toolchain

UNSAFE = Path(__file__).parent / "unsafe"
LINUX = "--target=hexagon-unknown-linux-musl"
FLAGS = {
    "comdat.cpp": ("-Os", "-fno-exceptions"),
    "device_order.c": ("-O1",),
    "device_poll.c": ("-Os",),
    "known_clobbers.c": ("-O1", "-mllvm", "-enable-ipra"),
    "landing_pad.cpp": ("-O2", LINUX),
    "line_table.c": ("-O2", "-g"),
    "shared_library.c": ("-O2", "-fPIC"),
    "try_scopes.cpp": ("-O2", LINUX),
    "unwinding.cpp": ("-O2", LINUX),
    "weak_alias.c": ("-O2",),
}


def read(text, name="k.s", target="hexagon"):
    """Lines are separated by ` / `."""
    lines = text.split(" / ")
    return read_text("\n".join(line if re.match(r"[\w.]+:", line) else f"\t{line}" for line in lines), name, target)


@cache
def built(name):
    """The source, and its right output on one line with no comments."""
    if name in FLAGS:
        require_toolchain()
    text = toolchain.compile_c(UNSAFE / name, *FLAGS[name]) if name in FLAGS else (UNSAFE / name).read_text()
    source = read_text(text, "source.s", "hexagon")
    lines = (
        " ".join(line.partition("//")[0].split()) for line in build(source, Options("0", check=False)).text.split("\n")
    )
    return source, " / ".join(filter(None, lines))


def right_and_damaged(name, changes):
    source, right = built(name)
    damaged = right
    for pattern, replacement in changes.items():
        damaged, count = re.subn(pattern, replacement, damaged, count=1)
        assert count, f"{pattern} is not in {right}"
    return source, read(right), read(damaged)


IN_A_RUN = {
    "stores change places": (
        "device_order.c",
        {r"(memw\(r2\+#4\) = r1) / (memw\(r2\+#8\) = #1)": r"\2 / \1"},
        "next observed access is a store of 4 bytes at 0x40000004",
    ),
    "a store is made twice": (
        "device_order.c",
        {r"\{ jumpr r31 / (memw\(r2\+#4\) = r1)": r"{ \1 } / \g<0>"},
        "observed",
    ),
    "a store is made with another value first": (
        "device_order.c",
        {r"memw\(r2\+#0\) = r0.new }": r"memw(r2+#0) = r1 } / { memw(r2+#0) = r0 }"},
        "observed",
    ),
    "two stores are merged": (
        "device_order.c",
        {r"memw\(r2\+#0\) = r0.new }": "nop } / { memd(r2+#0) = r1:0 }", r"memw\(r2\+#4\) = r1": "nop"},
        "store of 8 bytes",
    ),
    "a load is hoisted": (
        "device_poll.c",
        {r"(\.LBB0_2:) / (\{ r1 = memw\(r2\+#0\) })": r"\2 / \1"},
        "only the source makes an observed load",
    ),
    "the data is read before the flag": (
        "device_poll.c",
        {r"(r0 = memw\(r0\+#0\)) / (r1 = memw\(r1\+#0\))": r"\2 } / { \1"},
        "next observed access is a load",
    ),
    "a handler takes a register": (
        "interrupt_handler.s",
        {r"r2 = mpyi\(r2,r2\) } / \{ memw\(r0\+#0\) = r2": "r4 = mpyi(r2,r2) } / { memw(r0+#0) = r4"},
        "`r4`",
    ),
    "a handler does not restore one": ("interrupt_handler.s", {r"r3:2 = memd\(r29\+#0\)": "nop"}, "`r2`"),
    "a helper takes a loop controller": (
        "helper_in_a_loop.s",
        {r"r2 = #8": "loop0(.Ls,#8)", r"\{ p0 = cmp.gt\(r2,#0\) } / \{ if \(p0\) jump\S* .Ls }": "{ nop }:endloop0"},
        "`r0`|not ended",
    ),
    "a callee takes a register that its caller keeps": (
        "known_clobbers.c",
        {r"r1 = memw\(r2\+\+#4\)": r"\g<0> / r8 = #0"},
        "`r8`",
    ),
    "the frame is freed early": (
        "frame_freed_early.s",
        {r"(\{ r0 = memw\(r2\+r1<<#2\) }) / (\{ deallocframe })": r"\2 / \1"},
        "if an interrupt uses the stack",
    ),
    "the cases of a computed jump are packed": (
        "computed_jump.s",
        {r"\{ r0 = #1 } / \{ jumpr r31 } / \{ r0 = #2 } / \{ jumpr r31 }": "{ r0 = #1 / jumpr r31 } / { r0 = #2 }"},
        "`r0`|off the end",
    ),
    "a marked load runs away from its label": (
        "fault_table.s",
        {r"\.Lmay: / (\{ r5 = memw\(r2\+#0\) })": r"\1 / { jump .Lon } / .Lmay: / \1 / .Lon:"},
        "passes at `.Lmay`",
    ),
    "a register that only the pad reads is lost": ("landing_pad.cpp", {"r16 = r0": "nop"}, "`r0`"),
    "calls of two scopes are merged": (
        "try_scopes.cpp",
        {r"(\.Ltmp0:) / \{ call may }": r"\1 / { jump .Ltmp3 }"},
        "`r0` is 222 in the source and 111",
    ),
    "a distance is miscounted": ("label_distance.s", {r"##\(b-a\)": "#16"}, "`r0` is 1 in the source and 16"),
    "a weak alias is resolved": ("weak_alias.c", {"call hook": "call fallback"}, "a call of `hook`"),
}


@pytest.mark.parametrize("case", IN_A_RUN)
def test_the_simulation_alone_finds(case):
    name, changes, message = IN_A_RUN[case]
    source, right, damaged = right_and_damaged(name, changes)
    assert simulate_both(source, right).status == "passed"
    verdict = simulate_both(source, damaged)
    assert verdict.failed
    assert re.search(message, verdict.reason), verdict.reason


IN_THE_TEXT = {
    "a marked load leaves its label": (
        "fault_table.s",
        {r"(\{ r4 = add\(r0,#0\) }) / \.Lmay:": r".Lmay: / \1"},
        "does not have it at `.Lmay`",
    ),
    "code that a label measures is packed": (
        "computed_jump.s",
        {r"\{ r0 = #2 } / \{ jumpr r31 }": "{ r0 = #2 / jumpr r31 }"},
        "arithmetic on a label",
    ),
    "a register that a raw word reads is reused": ("raw_instruction.s", {r"\{ r3 = #100 } / ": ""}, "raw word"),
    "a raw word changes": ("raw_instruction.s", {"0xf302c300": "0xf322c300"}, "raw word"),
    "a distance is folded": ("label_distance.s", {r"##\(?b-a\)?": "#1"}, "only the assembler knows"),
    "a weak alias is resolved": ("weak_alias.c", {"call hook": "call fallback"}, "may replace `hook`"),
    "a weak alias becomes firm": ("weak_alias.c", {r"\.weak hook": ".globl hook"}, "weak in the source"),
    "a routine loses its type": ("weak_alias.c", {r"\.type fallback, ?@function / ": ""}, "a function in `.text`"),
    "code moves to another section": (
        "line_table.c",
        {r"\.globl": r'.section .slow,"ax" / \g<0>'},
        "a function in `.slow` in the output",
    ),
    "a group shares another's code": (
        "comdat.cpp",
        {r"\{ jump _Z3putiiii }": r".Lend: / \g<0>", r"(#2\) / deallocframe } / \{ jump) _Z3putiiii": r"\1 .Lend"},
        "which the linker may drop",
    ),
    "an absolute address in code": (
        "shared_library.c",
        {r"\{ call g": r"{ r7 = ##.Lt } / \g<0>", r"$": " / .section .rodata / .Lt: .word 1"},
        "absolute address",
    ),
    "an absolute address in a table": ("shared_library.c", {r"$": " / .section .rodata / .Lt: .word f"}, "absolute"),
    "calls of two scopes are merged": (
        "try_scopes.cpp",
        {r"(\.Ltmp0:) / \{ call may }": r"\1 / { jump .Ltmp3 }"},
        "lands at `.Ltmp2`",
    ),
    "a call leaves its range": (
        "landing_pad.cpp",
        {r"(\.Ltmp0:) / (\{ call _Z5riskyv })": r"\2 / \1"},
        "lands at `.Ltmp2`",
    ),
    "a register is saved unsaid": (
        "unwinding.cpp",
        {
            r"\{ (call _Z3putii / r0 = #100 / r1 = #1000) / allocframe\(#0\) }": (
                r"{ memd(r29+#-16) = r17:16 / allocframe(#8) } / { \1 / r16 = #0 }"
            )
        },
        "the caller's `r16`",
    ),
    "a register is saved elsewhere": (
        "landing_pad.cpp",
        {r"memd\(r29\+#-16\)": "memd(r29+#-24)"},
        "the caller's `r16`",
    ),
    "the frame moves": (
        "unwinding.cpp",
        {r"\{ call _Z3putii": r"{ r29 = add(r29,#-8) } / \g<0>"},
        "do not describe the frame",
    ),
    "the directives are lost": ("unwinding.cpp", {r"\.cfi_startproc / ": ""}, "only in the source"),
    "every packet has the last line": (
        "line_table.c",
        {r"\.loc 1 4 ": ".loc 1 7 ", r"\.loc 1 5 ": ".loc 1 7 ", r"\.loc 1 6 ": ".loc 1 7 "},
        "stands under line 7",
    ),
    "a packet has its neighbour's line": ("line_table.c", {r"\.loc 1 5 [^/]*/ ": ""}, "stands under line 4"),
}


@pytest.mark.parametrize("case", IN_THE_TEXT)
def test_an_obligation_alone_finds(case):
    name, changes, message = IN_THE_TEXT[case]
    source, right, damaged = right_and_damaged(name, changes)
    assert not unmet_obligations(source, right)
    assert message in str(unmet_obligations(source, damaged))
    checks = verify(source, damaged)
    assert checks.faults
    assert "passed" not in (checks.proof.status, checks.simulation.status)


def test_a_changed_routine_with_landing_pads_is_not_called_proved():
    source, right, changed = right_and_damaged("landing_pad.cpp", {r"\.Ltmp2: / ": r"\g<0>{ nop } / "})
    assert compare(source, right).same
    assert compare(source, changed).same is None
    assert "landing pads" in verify(source, changed).proof.reason


def test_two_routines_that_come_to_share_an_address_are_not_called_the_same():
    body = "{ r0 = add(r0,#1); jumpr r31 }"
    apart, together = read(f".globl f,g / f: {body} / g: {body}"), read(f".globl f,g / f: / g: {body}")
    assert compare(together, together).same
    assert "one address" in compare(apart, together).proof.reason
    assert verify(apart, together).faults


def test_an_entry_whose_work_has_gone_may_share_the_address_of_the_next():
    source = read(".globl f,g / f: nop / g: r0 = add(r0,#1) / jumpr r31")
    assert not unmet_obligations(source, build(source, Options(check=False)).program)


def routine(body):
    return f".globl f / f: {body} / jumpr r31"


LOOP = "loop0(top,r2) / top: r3 = memw({}) / {{ r1 = add(r1,r3) }}:endloop0"
TWICE = "r2 = memw(r0+#0) / r3 = memw(r0+#0) / r0 = add(r2,r3)", "r2 = memw(r0+#0) / r0 = add(r2,r2)"
APART = "r2 = memw(r0+#0) / r1 = memw(r1+#0) / r0 = r2", "{ r0 = memw(r0+#0); r1 = memw(r1+#0) }"
STEPPING = LOOP.format("r0++#4"), LOOP.format("r0++#4").replace("top: ", "top: r3 = memw(r0+#0) / ")
POLLING = LOOP.format("r0+#0"), LOOP.format("r0+#0").replace("top: ", "top: r3 = memw(r0+#0) / ")
ACCESSES = [
    ("k.s", "", TWICE, False),
    ("k.p", "", TWICE, False),
    ("k.s", ".restrict r0", TWICE, True),
    ("k.s", ".restrict r1", TWICE, False),
    ("k.s", ".restrict r0 / .volatile r0", TWICE, False),
    ("k.s", "ordinary", TWICE, True),
    ("k.s", "ordinary / .volatile r0", TWICE, False),
    ("k.s", "", APART, False),
    ("k.p", "", APART, True),
    ("k.s", "", STEPPING, False),
    ("k.p", "", STEPPING, True),
    ("k.p", ".volatile r0", STEPPING, False),
    ("k.p", "", POLLING, False),
]


@pytest.mark.parametrize(("name", "promises", "bodies", "allowed"), ACCESSES)
def test_only_plain_accesses_may_change(name, promises, bodies, allowed):
    source = read(routine(f"{promises.replace('ordinary', '')} / {bodies[0]}"), name)
    verdict = simulate_both(replace(source, ordinary="ordinary" in promises), read(routine(bodies[1])))
    assert verdict.status == "passed" if allowed else "observed" in verdict.reason


def test_two_stores_share_a_packet_only_where_the_machine_orders_them():
    def verdict(target, source, output):
        return simulate_both(read(source, target=target), read(output, target=target))

    stores = routine("memw(r0+#0) = r2 / memw(r1+#0) = r3"), routine("{ memw(r0+#0) = r2; memw(r1+#0) = r3 }")
    assert verdict("hexagon", *stores).status == "passed"
    leave = " / br = iprs / nop / nop"
    assert (
        "share a packet" in verdict("c80", "f: *a0 = d1 / *a8 = d2" + leave, "f: *a0 = d1 || *a8 = d2" + leave).reason
    )


CALLER = "allocframe(#0) / r7 = r0 / call g / r0 = r7 / deallocframe"
REGISTERS = [
    ("k.s", False, "nop", "r7 = #0", False),
    ("k.s", True, "nop", "r7 = #0", True),
    ("k.p", False, "nop", "r7 = #0", True),
    ("k.s", False, ".entry r0 / nop", ".entry r0 / r7 = #0", True),
    ("k.s", False, "r7 = #1", "r7 = #0", True),
    ("k.s", False, "nop", "r1:0 = combine(r1,r0) / r6 = r7 / r7 = #0 / r7 = r6", False),
    ("k.s", False, "nop", "allocframe(#8) / memw(r29+#0) = r7 / r7 = #0 / r7 = memw(r29+#0) / deallocframe", True),
    ("k.s", False, "r6 = p3:0 / p0 = cmp.eq(r0,r1) / p3:0 = r6", "p0 = cmp.eq(r0,r1)", False),
    ("k.p", True, CALLER, CALLER.replace("r7", "r8"), False),
]


@pytest.mark.parametrize(("name", "ordinary", "source", "output", "allowed"), REGISTERS)
def test_scratch_registers_that_others_may_rely_on_stay(name, ordinary, source, output, allowed):
    verdict = simulate_both(replace(read(routine(source), name), ordinary=ordinary), read(routine(output)))
    assert verdict.status == ("passed" if allowed else "failed"), verdict


def test_a_source_that_itself_keeps_data_below_the_stack_pointer_is_still_checked():
    source = routine("memw(r29+#-8) = r0 / r0 = #0 / r1 = memw(r29+#-8)")
    assert simulate_both(read(source), read(source)).status == "passed"
    assert simulate_both(read(source), read(source.replace("= r0", "= r1"))).failed


def test_a_handler_finds_the_registers_that_it_reads():
    def text(before, after):
        body = routine(f"{before} / .Lmay: r0 = memw(r0+#0) / {after} / r0 = add(r0,r2)")
        return read(body + ' / .Lfix: r0 = r2 / jumpr r31 / .section __ex_table,"a" / .word .Lmay, .Lfix')

    source = text("r2 = add(r1,#1)", "nop")
    assert simulate_both(source, build(source, Options()).program).status == "passed"
    assert ("the access at .Lmay", "faults") in simulate_both(source, text("nop", "r2 = add(r1,#1)")).counter_example


def test_running_off_the_end_is_no_return():
    assert "off the end" in simulate_both(read(routine("r0 = #2")), read(".globl f / f: r0 = #2")).reason
