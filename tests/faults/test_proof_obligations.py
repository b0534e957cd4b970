"""The proof alone passes a right output, and rejects it once it is damaged in each way that has gone unseen."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import pytest

from isa.assembly.reader import read_file, read_text
from ppca.check.certificates import Contract
from ppca.check.proof import prove
from ppca.check.symbolic.memory import Memory
from ppca.driver.build import build
from ppca.driver.options import Options

FAULTS = Path(__file__).parent


class Case(NamedTuple):
    """Statements are parted by `|`. The right output is the source after `right`; the wrong one, that after `wrong`."""

    source: str
    wrong: tuple[str, str]
    complaint: str
    right: tuple[str, str] = ("f:", "f: nop |")
    suffix: str = "s"
    ordinary: bool = False
    contracts: tuple[Contract, ...] = ()


def claiming(output, *contracts):
    return replace(output, statements=(*output.statements, *(each.comment for each in contracts)))


def program(text, suffix="s", ordinary=False):
    lines = (".text | .globl f | " + text).replace("|", "\n") + "\n"
    return replace(read_text(lines, f"case.{suffix}", "hexagon"), ordinary=ordinary)


def edited(text, edit):
    assert edit[0] in text
    return text.replace(*edit)


def with_frame(body):
    return f"f: allocframe(#8) | {body} | dealloc_return"


ADDRESS, GO = "memw(r0+#0) = r1", "memw(r0+#4) = r2"
FLAG, DATA = "r2 = memw(r0+#0)", "r3 = memw(r1+#0)"
POLL = "f: r2 = #0 | loop0(.L,r1) | .L: r3 = memw(r0+#0) | { r2 = add(r2,r3) }:endloop0 | r0 = r2 | jumpr r31"
FIFO = """f: loop0(.L,r1) | .L: r3 = memw(r0+#0) | r4 = memw(r0+#0) | r3 = sub(r3,r4)
    { memw(r2++#4) = r3 }:endloop0 | jumpr r31"""
KEEPS_R7 = with_frame("r7 = add(r0,#1) | call g | r0 = add(r0,r7)")
G = "| .globl g | g: r2 = #1 | r0 = r2 | jumpr r31"
LOOP_ROUND_CALL = with_frame("loop0(.L,r0) | .L: call g | { r7 = add(r7,r0) }:endloop0 | r0 = r7")
CONSTANT = "| .section .rodata | .p2align 2 | k: .word 3"
SWITCH = """f: p0 = cmp.gtu(r0,#1) | if (p0) jump .Lother | r2 = memw(r0<<#2+##.Lcases) | jumpr r2
    .La: r0 = #10 | jumpr r31 | .Lb: r0 = #20 | jumpr r31
    .Lother: r0 = #7 | jumpr r1 | .section .rodata | .Lcases: .word .La, .Lb"""

PARTED = "g:", "r0 = #1 | jumpr r31 | g:"
CASES = {
    # ---- Observed accesses
    "stores swapped": Case(
        f"f: {ADDRESS} | {GO} | jumpr r31",
        (f"{ADDRESS}; {GO}", f"{GO}; {ADDRESS}"),
        "out of order",
        (f"{ADDRESS} | {GO}", f"{{ {ADDRESS}; {GO} }}"),
    ),
    "a store that is overwritten dropped": Case(
        f"f: {ADDRESS} | memw(r0+#0) = r2 | jumpr r31", (ADDRESS, "nop"), "value stored"
    ),
    "loads swapped": Case(f"f: {FLAG} | {DATA} | jumpr r31", (f"{FLAG} | {DATA}", f"{DATA} | {FLAG}"), "out of order"),
    "loads put in one packet": Case(
        f"f: {FLAG} | {DATA} | jumpr r31", (f"{FLAG} | {DATA}", f"{{ {FLAG}; {DATA} }}"), "out of order"
    ),
    "a load in the packet of an earlier store": Case(
        f"f: {GO} | {FLAG} | jumpr r31", (f"{GO} | {FLAG}", f"{{ {GO}; {FLAG} }}"), "out of order"
    ),
    "an unused load dropped": Case(f"f: {FLAG} | jumpr r31", (FLAG, "r2 = #0"), "lacks the load"),
    "a load repeated": Case(f"f: {FLAG} | jumpr r31", (FLAG, f"{FLAG} | {FLAG}"), "makes an access"),
    "a load narrowed": Case(f"f: {FLAG} | r0 = zxtb(r2) | jumpr r31", ("memw", "memub"), "lacks the load"),
    "a load hoisted": Case(
        POLL, ("loop0(.L,r1) | .L: r3 = memw(r0+#0)", "r3 = memw(r0+#0) | loop0(.L,r1) | .L: nop"), "lacks the load"
    ),
    "two loads made, and one used twice": Case(FIFO, ("sub(r3,r4)", "sub(r3,r3)"), "if a device"),
    "the first of two loads used, beside one that may have their address": Case(
        f"f: {FLAG} | r4 = memw(r0+#0) | p0 = cmp.eq(r1,#0) | r5 = mux(p0,r1,r0) | r3 = memw(r5+#0) | r0 = r4"
        "| jumpr r31",
        ("r0 = r4", "r0 = r2"),
        "if a device",
    ),
    "a load made on each trip, and the first used": Case(
        POLL.replace("loop0", "r4 = memw(r0+#0) | loop0", 1), ("add(r2,r3)", "add(r2,r4)"), "if a device"
    ),
    "a store forwarded to a load that is still made": Case(
        f"f: {ADDRESS} | {FLAG} | r0 = r2 | jumpr r31", ("r0 = r2", "r0 = r1"), "if a device"
    ),
    "a load that a branch skips made always": Case(
        f"f: {FLAG} | p0 = cmp.eq(r1,#0) | if (p0) jump .L | {FLAG} | .L: r0 = r2 | jumpr r31",
        ("if (!p0) r2", "r2"),
        "makes an access",
        ("if (p0) jump .L | r2", "if (!p0) r2"),
    ),
    "arms made one store": Case(
        f"f: r4 = #0 | p0 = cmp.eq(r3,#0) | if (p0) {ADDRESS} | if (!p0) memw(r0+#0) = r2 | jumpr r31",
        ("mux(p0,r1,r2)", "mux(p0,r2,r1)"),
        "value stored",
        (f"if (p0) {ADDRESS} | if (!p0) memw(r0+#0) = r2", "r4 = mux(p0,r1,r2) | memw(r0+#0) = r4"),
    ),
    "a load through a pointer that stands still, in a serial loop": Case(
        FIFO, ("sub(r3,r4)", "sub(r4,r3)"), "if a device", suffix="p"
    ),
    "a volatile pointer that steps": Case(
        "f: .volatile r0 | loop0(.L,r1) | .L: r3 = memw(r0+#4) | { r2 = memw(r0++#4) }:endloop0 | jumpr r31",
        ("r3 = memw(r0+#4)", "nop"),
        "the address of the next observed load",
        suffix="p",
    ),
    "a volatile pointer in an ordinary file": Case(
        f"f: .volatile r0 | {FLAG} | {DATA} | jumpr r31", (FLAG, "nop"), "lacks the load", (DATA, "nop"), "p", True
    ),
    "a frame that has escaped": Case(
        with_frame("r0 = r29 | call g | r2 = memw(r29+#0)"), ("r2 = memw(r29+#0)", "nop"), "lacks the load"
    ),
    "a plain access that spans two labels": Case(
        "f: memw(##high) = r2 | r1:0 = memd(##low) | jumpr r31 | .data | .p2align 3 | low: .word 0 | high: .word 0",
        ("memw(##high) = r2 | r1:0 = memd(##low)", "r1:0 = memd(##low) | memw(##high) = r2"),
        "`r1` at the exit",
        ordinary=True,
    ),
    # ---- Barriers and traps
    "a store moved over a barrier": Case(
        f"f: {GO} | barrier | jumpr r31", (f"{GO} | barrier", f"barrier | {GO}"), "at `barrier`", ordinary=True
    ),
    "a load moved over a barrier": Case(
        f"f: barrier | {FLAG} | jumpr r31", (f"barrier | {FLAG}", f"{FLAG} | barrier"), "out of order"
    ),
    "a barrier given another address": Case("f: icinva(r2) | jumpr r31", ("r2", "r3"), "an operand of"),
    "a status register read twice, and used once": Case(
        "f: r2 = usr | r3 = usr | r0 = sub(r2,r3) | jumpr r31", ("r2,r3", "r2,r2"), "if a device"
    ),
    "another trap": Case("f: trap0(#1) | jumpr r31", ("#1", "#2"), "an operand of"),
    # ---- Registers
    "a scratch register that the source leaves alone": Case(
        "f: r2 = add(r1,#1) | r0 = r2 | jumpr r31", ("r2", "r4"), "`r4` at the exit"
    ),
    "a scratch register that the source restores": Case(
        "f: r29 = add(r29,#-8) | memw(r29+#0) = r7 | r7 = #1 | r7 = memw(r29+#0) | r29 = add(r29,#8) | jumpr r31",
        ("r7 = memw(r29+#0)", "nop"),
        "`r7` at the exit",
    ),
    "a loop controller": Case("f: jumpr r31", ("nop", "loop0(.L,#1) | .L: { nop }:endloop0"), "at the exit"),
    "a register kept over an external call": Case(KEEPS_R7, ("r7 = add(r0,#1)", "nop"), "`r0` at the exit"),
    "a register kept over a global routine": Case(KEEPS_R7 + G, ("r7 = add(r0,#1)", "nop"), "`r0` at the exit"),
    "an argument kept over a global routine": Case(
        with_frame("r3 = #5 | call g | call h") + G, ("call h", "r3 = #6 | call h"), "`r3` at the call"
    ),
    "a callee that newly changes what is kept, in an ordinary file": Case(
        KEEPS_R7 + G, ("r8", "r7"), "`r0` at the exit", ("r2", "r8"), ordinary=True
    ),
    "a contract that admits to changing what is kept": Case(
        KEEPS_R7 + G.replace("| .globl g", ""),
        ("r8", "r7"),
        "`r0` at the exit",
        ("r2", "r8"),
        ordinary=True,
        contracts=(Contract("g", frozenset({"r31"}), frozenset({"r0"}), frozenset({"r0", "r2", "r7", "r8"})),),
    ),
    "a second global name of the entry": Case(
        ".globl g | f: | g: r0 = #1 | jumpr r31", ("g: r0 = #1", "g: r0 = #2"), "`r0` at the exit", PARTED
    ),
    "a second name of a callback": Case(
        ".globl e | e: r0 = ##h | r1 = ##g | jumpr r31 | f: jumpr r31 | h: | g: r0 = #1 | jumpr r31",
        ("g: r0 = #1", "g: r0 = #2"),
        "`r0` at the exit",
        PARTED,
    ),
    "a second name of a routine with a contract": Case(
        with_frame("call h | call g") + " | h: | g: r0 = #1 | jumpr r31",
        ("g: r0 = #1", "g: r0 = #2"),
        "`r0` at the exit",
        PARTED,
        contracts=(Contract("h", frozenset({"r31"}), frozenset({"r0"}), frozenset({"r0"})),),
    ),
    "a register that a callee reads": Case(
        with_frame("r8 = #5 | call g") + G.replace("#1", "r8"), ("r8 = #5", "r8 = #6"), "`r0` at the exit"
    ),
    "a register that a tail callee's callee reads": Case(
        "f: r8 = #5 | jump h | .globl h | .type h,@function | h: allocframe(#0) | call g | dealloc_return"
        + G.replace("#1", "r8"),
        ("r8 = #5", "r8 = #6"),
        "`r0` at the exit",
    ),
    "a result in a callee-saved register": Case(
        with_frame("r16 = #1 | call g | r0 = r16") + "| .globl g | g: r16 = #2 | jumpr r31",
        ("r0 = r16", "r0 = #1"),
        "`r0` at the exit",
    ),
    "the count of a loop that runs across a call": Case(LOOP_ROUND_CALL, ("(.L,r0)", "(.L,r1)"), "returns"),
    "a callee that takes its caller's loop, in an ordinary file": Case(
        LOOP_ROUND_CALL + G, ("r2 = #1", "loop0(.M,#1) | .M: { r2 = #1 }:endloop0"), "in `f`", ordinary=True
    ),
    # ---- The linker, and addresses of code
    "a weak constant folded": Case("f: r0 = memw(##k) | jumpr r31 | .weak k" + CONSTANT, ("memw(##k)", "#3"), "lacks"),
    "a weak label on constant data folded": Case(
        "f: r0 = memw(##w) | jumpr r31 | .weak w" + CONSTANT.replace("k:", "w: | k:"), ("##w", "##k"), "`f`"
    ),
    "a weak callee followed": Case(
        with_frame("call g") + G.replace(".globl", ".weak"), ("call g", "r0 = #1"), "calls `g`"
    ),
    "a weak alias resolved": Case(
        with_frame("call hook") + G + "| .weak hook | .set hook, g", ("call hook", "call g"), "`hook`"
    ),
    "a stub bypassed": Case(with_frame("call g@PLT") + G, ("@PLT", ""), "g@PLT"),
    "a tail call through a pointer beside a switch": Case(SWITCH, ("#7", "#8"), "`r0` at the call"),
    "code after data of another section": Case(
        "f: jump .L | .L: | .data | k: .word 5 | .size k, 4 | .text | r0 = #1 | jumpr r31", ("#1", "#2"), "`r0`"
    ),
    "a fall into the next function": Case(
        "f: r2 = #1 | .size f, .-f | .globl g | .type g,@function | g: r0 = r2 | jumpr r31", ("#1", "#2"), "`r0`"
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_the_right_output_passes_and_the_damaged_one_fails(name):
    case = CASES[name]
    source, right = program(case.source, case.suffix, case.ordinary), edited(case.source, case.right)
    assert str(prove(source, claiming(program(right, case.suffix), *case.contracts))) == "passed"
    verdict = prove(source, claiming(program(edited(right, case.wrong), case.suffix), *case.contracts))
    assert verdict.failed and case.complaint in verdict.reason, verdict


TOP_TESTED = """f: r2 = #0 | .L: r3 = memw(r0+#0) | r2 = add(r2,r3) | r1 = add(r1,#-1) | p0 = cmp.gt(r1,#0)
    if (p0) jump .L | r0 = r2 | jumpr r31"""
ROTATED = """f: r2 = #0 | r3 = memw(r0+#0) | .L: r2 = add(r2,r3) | r1 = add(r1,#-1) | p0 = cmp.gt(r1,#0)
    { if (p0) r3 = memw(r0+#0); if (p0) jump .L } | r0 = r2 | jumpr r31"""
CHOSEN = (
    with_frame("r16 = r0 | call g | p0 = cmp.eq(r16,#0) | r2 = ##k | if (p0) r2 = add(r2,#1) | r0 = memub(r2+#0)")
    + CONSTANT
)
BRANCHED = (
    with_frame(
        "r16 = r0 | call g | p0 = cmp.eq(r16,#0) | r2 = ##k | r0 = #3 | if (!p0) jump .L | r0 = memub(##k+1) | .L: nop"
    )
    + CONSTANT
)
FREEDOMS = {
    "an ordinary file's accesses move": (
        f"f: {ADDRESS} | {GO} | {DATA} | jumpr r31",
        f"f: {GO} | {ADDRESS} | jumpr r31",
        "s",
        True,
    ),
    "a serial file's loads share a packet": (
        f"f: {FLAG} | {DATA} | r0 = sub(r2,r3) | jumpr r31",
        f"f: {{ {DATA}; {FLAG} }} | r0 = sub(r2,r3) | jumpr r31",
        "p",
        False,
    ),
    "a load that steps is dropped": (
        "f: loop0(.L,r1) | .L: r3 = memw(r0+#4) | { r2 = memw(r0++#4) }:endloop0 | jumpr r31",
        "f: loop0(.L,r1) | .L: { r2 = memw(r0++#4) }:endloop0 | jumpr r31",
        "p",
        False,
    ),
    "the frame is private": (with_frame("memw(r29+#0) = r1 | r0 = memw(r29+#0)"), with_frame("r0 = r1"), "s", False),
    "a constant is folded": (
        "f: r0 = memw(##k) | jumpr r31" + CONSTANT,
        "f: r0 = #3 | jumpr r31" + CONSTANT,
        "s",
        False,
    ),
    "an observed load is made before the branch to it": (TOP_TESTED, ROTATED, "s", False),
    "a constant is read after a call, through a pointer that was chosen": (CHOSEN, BRANCHED, "s", False),
    "a callee only seems to read a register": (
        with_frame("r7 = #1 | call g") + "| .globl g | g: if (p0) r7 = #2 | if (!p0) r7 = #3 | r0 = r7 | jumpr r31",
        with_frame("call g") + "| .globl g | g: if (p0) r7 = #2 | if (!p0) r7 = #3 | r0 = r7 | jumpr r31",
        "s",
        False,
    ),
    "the program counter is read at the same place": (
        "f: r0 = pc | nop | jumpr r31",
        "f: r0 = pc | jumpr r31",
        "s",
        False,
    ),
}


@pytest.mark.parametrize("name", FREEDOMS)
def test_what_is_allowed_passes(name):
    source, output, suffix, ordinary = FREEDOMS[name]
    assert str(prove(program(source, suffix, ordinary), program(output))) == "passed"


def test_a_difference_that_the_simulator_does_not_show_is_not_a_failure(monkeypatch):
    """The proof is made to forget that a table is constant, except where its address is plain to see."""
    monkeypatch.setattr(Memory, "is_constant", lambda memory, address: False)
    verdict = prove(program(CHOSEN, ordinary=True), program(BRANCHED.replace("memub(##k+1)", "#0")))
    assert verdict.status == "not checked" and "the simulator shows no difference" in verdict.reason


def test_a_load_that_one_program_makes_through_a_chosen_pointer_is_no_ground_for_a_failure():
    def routine(rest):
        return program(f"f: {FLAG} | p0 = cmp.eq(r1,#0) | {rest} | r0 = sub(r2,r3) | jumpr r31")

    chosen = routine("if (p0) r0 = add(r0,#8) | r3 = memw(r0+#0) | if (p0) jump .L | call g | .L: nop")
    branched = routine("if (p0) jump .A | r3 = memw(r0+#0) | call g | jump .L | .A: r3 = memw(r0+#8) | .L: nop")
    assert not prove(chosen, branched).failed
    assert not prove(branched, chosen).failed


@pytest.mark.parametrize("name", ["trap", "weak_constant", "callback"])
def test_the_pairs_that_differ_fail(name):
    assert prove(*(read_file(FAULTS / f"compare/{name}_{side}.s", "hexagon") for side in "ab")).failed


@pytest.mark.parametrize(
    ("path", "damage"),
    [
        ("compare/word_a.s", ("0xf302c300", "0xf322c300")),
        ("unsafe/raw_instruction.s", ("r3 = #100", "nop")),
        ("unsafe/computed_jump.s", ("r0 = #1\n\tjumpr r31", "{ r0 = #1; jumpr r31 }")),
        ("refused/table_of_jumps.s", ("jump .Lb", "nop\njump .Lb")),
    ],
)
def test_code_that_cannot_be_followed_must_stay_as_it_is(path, damage):
    text = (FAULTS / path).read_text()
    source, same, damaged = (read_text(each, "a.s", "hexagon") for each in (text, text, edited(text, damage)))
    assert prove(source, same, built=True).reason.endswith("and is unchanged")
    assert prove(source, damaged, built=True).failed
    assert prove(source, damaged).status == "not checked"


@pytest.mark.parametrize(
    ("name", "level"),
    [
        *((name, "1") for name in ("call_of_an_entry.p", "call_through_plt.p")),
        *((f"{name}_section.p", "1") for name in ("first", "label", "cold")),
        ("shared_tail.s", "s"),
    ],
)
def test_what_was_refused_is_proved(name, level):
    source = read_file(FAULTS / "refused" / name, "hexagon" if name.endswith(".s") else None)
    assert str(build(source, Options(level)).checks.proof) == "passed"


@pytest.mark.parametrize(
    "body", ["nop", f"{FLAG} | {GO}", "p0 = cmp.eq(r4,#0) | if (p0) jump .L", "r0 = r16 | call g | r16 = add(r16,#1)"]
)
def test_a_loop_that_never_ends_is_proved(body):
    source = f"f: nop | .L: {body} | jump .L"
    assert str(prove(program(source), program(source.replace("nop", "", 1)))) == "passed"
    assert prove(program(source), program(source.replace("jump", f"{ADDRESS} | jump"))).status != "passed"


def test_the_frame_is_still_known_after_a_callee_that_restores_the_frame_pointer():
    source = with_frame("call g | call h") + "| g: allocframe(#0) | call h | dealloc_return"
    output = source.replace("f:", "f: r29 = add(r29,#-8) | memw(r29+#0) = r18 |").replace(
        "dealloc_return", "deallocframe | r18 = memw(r29+#0) | r29 = add(r29,#8) | jumpr r31", 1
    )
    source, output = program(source), program(output)
    given = frozenset({"r0", "r1", "r2", "r3", "r4", "r5", "r30", "r31"})
    claim = Contract("g", given, frozenset({"r0", "r1", "r30"}), source.machine.caller_saved | {"r30"})
    assert str(prove(source, claiming(output, claim))) == "passed"


def test_a_long_counted_loop_is_proved_once_its_test_is_moved_to_the_bottom():
    body = "r3 = memw(r17+#0) | p1 = cmp.eq(r3,#0) | if (p1) jump .M | call g | .M: r16 = add(r16,#-1)"
    start, test = "r16 = #100 | .L:", "p0 = cmp.gt(r16,#0)"
    source = with_frame(f"{start} {test} | if (!p0) jump .E | {body} | jump .L | .E: nop")
    output = with_frame(f"{start} {body} | {test} | if (p0) jump .L")
    assert str(prove(program(source), program(output))) == "passed"


def test_a_call_by_pointer_of_a_routine_whose_frame_has_grown():
    def file(frame):
        callee = f"g: r29 = add(r29,#-{frame}) | memw(r29+#0) = r31 | call h | r31 = memw(r29+#0)"
        return program(f"{with_frame('r2 = ##g | callr r2')} | .type g,@function | {callee} | {freed(frame)}")

    def freed(frame):
        return f"r29 = add(r29,#{frame}) | jumpr r31"

    assert str(prove(file(8), file(16))) == "passed"


def test_an_address_at_the_end_of_a_long_chain_of_shifts():
    source = "f: " + "r0 = asr(r0,#1) | r0 = add(r0,r2) | " * 400 + "memw(r0+#0) = r1 | r0 = memw(r3+#0) | jumpr r31"
    assert str(prove(program(source), program(edited(source, ("f:", "f: nop |"))))) == "passed"
