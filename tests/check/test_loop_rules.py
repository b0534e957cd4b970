"""The rules that prove loops for every count, on pairs written by hand and on builds with and without faults."""

import json
from dataclasses import replace

import pytest

from isa.assembly.reader import read_file, read_text
from ppca.check.certificates import paces_of
from ppca.check.comparison import compare
from ppca.check.proof import prove
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support import faulty_passes
from tests.support.loops import TARGETS, RandomLoop, laid_out
from tests.support.nests import nest
from tests.support.references import SAMPLES

UNCHECKED = Options(check=False, effort=5)


def program(body):
    """Statements are parted by `|`."""
    head = ".target hexagon | .text | .globl f | .reg r x, y, n, a, e | .reg p t | f: "
    return read_text((head + body).replace("|", "\n") + "\n")


def status(source, output):
    return prove(program(source), program(output)).status


SQUARES = """.restrict r0, r1 | loop0(.L,r2) | .L: r3 = memw(r0++#4) | r3 = mpyi(r3,r3) | { memw(r1++#4) = r3 }:endloop0
    jumpr r31 | .uexit"""
PIPELINED = """p0 = cmp.gtu(r2,#3) | if (!p0) jump .Lrest
    r6 = add(r2,#-2) | r2 = and(r6,#1) | r6 = lsr(r6,#1)
    r3 = memw(r0++#4) | { r4 = mpyi(r3,r3); r3 = memw(r0++#4) } | loop0(.Lkernel,r6)
    .Lkernel: | // ppca: pace lead=2 period=2
    { memw(r1++#4) = r4; r4 = mpyi(r3,r3); r3 = memw(r0++#4) }
    { memw(r1++#4) = r4; r4 = mpyi(r3,r3); r3 = memw(r0++#4) }:endloop0
    { memw(r1++#4) = r4; r4 = mpyi(r3,r3) } | memw(r1++#4) = r4 // drained
    p0 = cmp.eq(r2,#0) | if (p0) jump .Ldone
    .Lrest: loop0(.L,r2) | .L: r3 = memw(r0++#4) | r3 = mpyi(r3,r3) | { memw(r1++#4) = r3 }:endloop0
    .Ldone: jumpr r31 | .uexit"""
UNGUARDED = PIPELINED.replace("if (!p0) jump .Lrest", "nop")
NO_REMAINDER = UNGUARDED.replace("if (p0) jump .Ldone", "jump .Ldone")
TO_THE_END = """r4 = #0 | .L: r3 = memw(r0++#4) | r4 = add(r4,r3) | p0 = cmp.gtu(r1,r0)
    if (p0) jump .L | r0 = r4 | jumpr r31 | .uexit r0"""
COUNTED = """r4 = #0 | p0 = cmp.gtu(r1,r0) | if (!p0) jump .L | r5 = #-4 | p0 = cmp.gtu(r1,r5)
    if (p0) jump .L // wraps
    r2 = sub(r1,r0) | r2 = add(r2,#3) | r2 = lsr(r2,#2) | loop0(.Lcounted,r2)
    .Lcounted: r3 = memw(r0++#4) | { r4 = add(r4,r3) }:endloop0 | jump .Ldone
    .L: r3 = memw(r0++#4) | r4 = add(r4,r3) | p0 = cmp.gtu(r1,r0) | if (p0) jump .L | .Ldone: r0 = r4
    jumpr r31 | .uexit r0"""


def promising(trips):
    return SQUARES.replace(".L:", f".L: | .trip {trips} |")


TESTS_FIRST = """p2 = tstbit(r3,#0) | .L: { p0 = cmp.eq(r5,#0); if (p0.new) jump:t .Lout } | { if (p2) jump .Ldigit }
    { r0 = add(r0,#1); if (cmp.eq(r0.new,#4)) jump:nt .Lcomma } | .Ldigit: r5 = add(r5,#-1) | memb(r2+#0) = #48
    .Lnext: r2 = add(r2,#1) | jump .L | .Lcomma: r4 = memub(r1+#0) | memb(r2+#0) = r4 | r0 = #0 | jump .Lnext
    .Lout: jumpr r31"""

RIGHT = {
    "a first test that shares its packet with another": (TESTS_FIRST, TESTS_FIRST.replace(" } | { if", "; if")),
    "pipelined, unrolled and guarded": (SQUARES, PIPELINED),
    "a least count in place of the guard": (promising("4"), UNGUARDED),
    "a multiple in place of the remainder": (promising("4, 100000, 2"), NO_REMAINDER),
    "a hardware loop beside the plain one": (TO_THE_END, COUNTED),
}
WRONG = {
    "a count cut to 16 bits": (SQUARES, PIPELINED.replace("r6 = lsr(r6,#1)", "r6 = extractu(r6,#16,#1)")),
    "a stage too few": (SQUARES, PIPELINED.replace("memw(r1++#4) = r4 // drained", "r1 = add(r1,#4)")),
    "a guard off by one": (SQUARES, PIPELINED.replace("gtu(r2,#3)", "gtu(r2,#2)")),
    "a remainder that is lost": (SQUARES, PIPELINED.replace("if (p0) jump .Ldone", "jump .Ldone")),
    "a pointer that wraps": (TO_THE_END, COUNTED.replace("if (p0) jump .L // wraps", "nop")),
    "a pointer that wraps for one limit": (TO_THE_END, COUNTED.replace("#-4", "#-3")),
    "a least count that is too low": (promising("3"), UNGUARDED),
    "another multiple": (promising("6, 100000, 3"), NO_REMAINDER),
    "no promise to keep the buffers apart": (SQUARES.replace(".restrict r0, r1", "nop"), PIPELINED),
    "a promise for one trip": (
        SQUARES.replace(".restrict r0, r1", "nop").replace(".L:", ".L: | .restrict r0, r1 |"),
        PIPELINED,
    ),
    "a device that is read early": (SQUARES.replace("loop0(", ".volatile r0, r1 | loop0("), PIPELINED),
    "a load beyond the last": (SQUARES, PIPELINED.replace("// drained", "| r3 = memw(r0+#0)")),
}


@pytest.mark.parametrize("name", RIGHT)
def test_a_right_loop_is_proved_for_every_count(name):
    assert status(*RIGHT[name]) == "passed"


@pytest.mark.parametrize("name", WRONG)
def test_a_late_or_rare_fault_is_not_passed(name):
    assert status(*WRONG[name]) != "passed"


@pytest.mark.parametrize("pace", ["lead=1 period=2", "lead=3 period=2", "lead=2 period=1", "lead=2 period=4", "lead=x"])
def test_a_false_certificate_neither_passes_a_fault_nor_fails_a_right_loop(pace):
    assert status(SQUARES, PIPELINED.replace("lead=2 period=2", pace)) in ("passed", "partial")
    assert status(SQUARES, WRONG["a count cut to 16 bits"][1].replace("lead=2 period=2", pace)) != "passed"


KERNELS = {
    "computed pointers": """x = add(r0,#64) | y = addasl(r0,r1,#2) | .restrict x, y | loop0(.L,r2)
        .L: a = memw(x++#4) | a = mpyi(a,a) | { memw(y++#4) = a }:endloop0""",
    "a step of three": """x = r0 | y = r1 | e = r2 | .restrict x, y | .L: a = memub(x++#3) | a = mpyi(a,a)
        memh(y++#2) = a | t = cmp.gtu(e,x) | if (t) jump .L""",
    "no access": """a = r1 | loop0(.L,r2) | .L: a = mpyi(a,r1) | e = mpyi(a,a) | e = mpyi(e,e)
        { r0 = xor(r0,e) }:endloop0""",
    "a sticky bit": """x = r0 | y = r1 | .restrict x, y | n = ##100001 | .L: a = memh(x++#2) | a = add(a.l,r2.l):sat
        memh(y++#2) = a | n = add(n,#-1) | t = cmp.gt(n,#0) | if (t) jump .L""",
    "floating-point exceptions": """x = r0 | y = r1 | .restrict x, y | e = #0 | loop0(.L,r2) | .L: a = memw(x++#4)
        a = sfmpy(a,a) | a = sfadd(a,r3) | e = sfmax(e,a) | { memw(y++#4) = a }:endloop0 | r0 = e""",
    "a device": """x = r0 | y = r1 | .volatile x | .restrict y | loop0(.L,r2) | .L: a = memw(x+#0)
        a = mpyi(a,a) | { memw(y++#4) = a }:endloop0""",
}


@pytest.mark.parametrize("name", KERNELS)
def test_a_pipelined_build_is_proved(name):
    source = program(KERNELS[name] + "| jumpr r31 | .uexit r0")
    output = build(source, UNCHECKED).program
    assert paces_of(output)
    assert str(prove(source, output)) == "passed"


def test_a_guard_that_joins_two_comparisons_in_a_register_is_understood():
    source = read_text(nest("vliw3", 2, 10))
    built = build(source, UNCHECKED)
    assert " OR " in built.text
    assert prove(source, built.program).status == "passed"


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.sweep(longest="dsp2|vliw3")
def test_generated_loops_are_proved(target):
    sources = [read_text(RandomLoop(target, seed, volatile=seed == 1).text) for seed in range(4)]
    assert {str(prove(source, build(source, UNCHECKED).program)) for source in sources} == {"passed"}


@pytest.mark.parametrize(("target", "depth"), [("hexagon", 5), ("vliw3", 4), ("c80", 3)])
def test_nests_are_proved(target, depth):
    source = read_text(nest(target, depth, seed=5))
    assert str(prove(source, build(source, replace(UNCHECKED, spill=True)).program)) == "passed"


@pytest.mark.parametrize("fault", faulty_passes.FAULTS[:4])
@pytest.mark.parametrize("name", ["hexagon/dot", "custom/hash"])
def test_a_fault_planted_in_a_pass_is_not_passed(name, fault):
    source = read_file(SAMPLES / f"{name}.p")
    with fault():
        output = build(source, UNCHECKED).program
    assert prove(source, output).status != "passed"


def test_a_count_of_a_words_whole_range_is_not_divided():
    """From 0, the source's counter takes 2**32 trips to come to 0 again."""
    source = read_file(SAMPLES / "custom/sad.p")
    output = build(source, UNCHECKED).program
    assert [pace.lead for pace in paces_of(output).values()] == [0]
    assert str(prove(source, output)) == "passed"


@pytest.mark.parametrize("flags", [[], ["-n2"], ["-n"]])
def test_compare_reaches_the_verdict_of_the_build(tmp_path, capsys, flags):
    source, output = str(SAMPLES / "hexagon/fir.p"), str(tmp_path / "fir.s")
    assert main([source, "-o", output, *flags]) == 0
    assert main(["compare", source, output, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["same"] is True


def test_a_second_build_replaces_the_certificates_of_the_first():
    calling = "allocframe(#0) | call g | dealloc_return | g:" + SQUARES
    first = build(program(calling), Options())
    second = build(read_text(first.text, "first.s"), Options())
    assert (
        first.text.count("ppca: pace") == first.text.count("ppca: contract") == second.text.count("ppca: contract") == 1
    )
    assert {str(each.checks.proof) for each in (first, second)} == {"passed"}
    assert compare(first.source, first.program).same


def test_a_promise_for_one_trip_is_not_made_for_the_whole_output():
    source = "x = r0 | y = r1 | {} loop0(.L,r2) | .L: | {} a = memw(x++#4) | {{ memw(y+#0) = a }}:endloop0 | jumpr r31"
    assert "ppca: .restrict" in build(program(source.format(".restrict x, y |", "")), UNCHECKED).text
    assert "ppca: .restrict" not in build(program(source.format("", ".restrict x, y |")), UNCHECKED).text


@pytest.mark.parametrize("label", ["next:", ""])
def test_a_promise_is_for_one_trip_in_a_loop_whose_label_nothing_names(label):
    lines = [".target c80", ".linear", ".reg la x", ".reg ga y", ".reg d n, a", "f: .entry x, y, n", "le2 = last"]
    lines += ["lrs2 = n - 1", "nop", "nop", *label.split(), ".restrict x, y", "a = *x++", "a = a * a", "last: *y++ = a"]
    source = read_text(laid_out([*lines, "br = iprs", ".uexit"]))
    assert prove(source, build(source, UNCHECKED).program).status == "passed"
    with faulty_passes.one_trip_promise_for_all():
        assert prove(source, build(source, UNCHECKED).program).status != "passed"
