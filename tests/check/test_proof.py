"""The proof alone, on pairs written by hand and on damaged builds."""

import json
from itertools import islice
from random import Random

import pytest

from isa.assembly.reader import read_file, read_text
from ppca.check.proof import prove
from ppca.check.timing import timing_faults
from ppca.cli.main import main
from tests.support.mutations import changes_results, mutants
from tests.support.references import SAMPLES
from tests.support.samples import built


def routine(body):
    """Statements are parted by `|`."""
    return ".target hexagon\n.text\n.globl f\nf:\n" + body.replace("|", "\n") + "\n"


def verdict(source, output, **options):
    return prove(read_text(routine(source)), read_text(routine(output)), **options)


SUM = """r3 = #0 | loop0(.L,r1) | .L: r2 = memw(r0++#4) | { r3 = add(r3,r2) }:endloop0
    r0 = r3 | jumpr r31 | .uexit r0"""
PIPELINED_SUM = """r3 = #0 | r2 = memw(r0++#4) | p0 = cmp.gtu(r1,#1) | if (!p0) jump .Ldone
    r1 = add(r1,#-1) | loop0(.L,r1) | .L: { r3 = add(r3,r2); r2 = memw(r0++#4) }:endloop0
    .Ldone: r0 = add(r3,r2) | jumpr r31 | .uexit r0"""
UNROLLED_SUM = """r3 = #0 | .L: r2 = memw(r0++#4) | r3 = add(r3,r2) | p0 = cmp.gtu(r1,#1) | if (!p0) jump .Ldone
    r2 = memw(r0++#4) | r3 = add(r3,r2) | p0 = cmp.gtu(r1,#2) | r1 = add(r1,#-2) | if (p0) jump .L
    .Ldone: r0 = r3 | jumpr r31 | .uexit r0"""
STORE_THEN_LOAD = "memw(r0+#0) = r2 | r0 = memw(r1+#0) | jumpr r31"
LOAD_THEN_STORE = "r3 = memw(r1+#0) | memw(r0+#0) = r2 | r0 = r3 | jumpr r31"
SWITCH = """p0 = cmp.gtu(r0,#1) | if (p0) jumpr r31 | r2 = memw(r0<<#2+##.Lcases) | jumpr r2
    .La: r0 = #10 | jumpr r31 | .uexit r0 | .Lb: r0 = #20 | jumpr r31 | .uexit r0
    .section .rodata | .Lcases: .word .La, .Lb"""
LOOK_UP = """p0 = cmp.gtu(r0,#1) | if (p0) jumpr r31 | r0 = memub(r0+##.Lvalues) | jumpr r31 | .uexit r0
    .section .rodata | .Lvalues: .byte 10, 20"""
SAVING = """r29 = add(r29,#-8) | memw(r29+#0) = r16 | r16 = add(r0,#1) | memw(r1+#0) = r16
    r16 = memw(r29+#0) | r29 = add(r29,#8) | jumpr r31"""

TWINS = {
    "reordered and renamed": (
        "r2 = add(r0,#1) | r3 = asl(r1,#2) | r0 = sub(r2,r3) | jumpr r31",
        "r7 = asl(r1,#2) | r6 = add(r0,#1) | { r0 = sub(r6,r7); jumpr r31 }",
    ),
    "if-converted": (
        "p0 = cmp.gt(r0,r1) | if (p0) jump .L | r0 = add(r1,#3) | memw(r2+#0) = r0 | .L: jumpr r31",
        "p1 = cmp.gt(r0,r1) | r3 = add(r1,#3) | r0 = mux(p1,r0,r3) | if (!p1) memw(r2+#0) = r3 | jumpr r31",
    ),
    "distributed": (
        "r2 = add(r2,r3) | r0 = mpyi(r0,r2) | r0 = +mpyi(r0,#5) | jumpr r31",
        "r2 = mpyi(r0,r2) | r2 += mpyi(r3,r0) | r0 = addasl(r2,r2,#2) | jumpr r31",
    ),
    "the same bits by other means": (
        "r0 = xor(r2,r3) | jumpr r31",
        "r4 = or(r2,r3) | r5 = and(r2,r3) | r0 = sub(r4,r5) | jumpr r31",
    ),
    "a store that an earlier branch rules out": (
        "p0 = cmp.eq(r1,#0) | if (p0) memw(r0+#0) = r2 | if (p0) jumpr r31 | .L: r1 = add(r1,#-1) | p0 = cmp.eq(r1,#0)"
        "| if (!p0) jump .L | jumpr r31",
    )
    * 2,
    "restricted pointers": (".restrict r0, r1 | " + STORE_THEN_LOAD, LOAD_THEN_STORE),
    "a pointer that runs ahead": (
        SUM,
        SUM.replace("r2 = memw(r0++#4)", "r0 = add(r0,#4) | r2 = memw(r0+#-4)"),
    ),
    "a hoisted invariant": (
        "loop0(.L,r1) | .L: r4 = mpyi(r2,r3) | { memw(r0++#4) = r4 }:endloop0 | jumpr r31",
        "r5 = mpyi(r2,r3) | loop0(.L,r1) | .L: { memw(r0++#4) = r5 }:endloop0 | jumpr r31",
    ),
    "a pipelined loop": (SUM, PIPELINED_SUM),
    "a pipelined loop with a constant count": (
        "r1 = #20 | " + SUM,
        "r1 = #20 | " + PIPELINED_SUM,
    ),
    "a pipelined loop with a promise": (SUM.replace(".L:", ".L: | .trip 2, 9 |"), PIPELINED_SUM),
    "a saved register": ("r2 = add(r0,#1) | memw(r1+#0) = r2 | jumpr r31", SAVING),
    "a switch made a table": (SWITCH, LOOK_UP),
    "an outlined tail before a helper's return": (
        "allocframe(#0) | call g | r0 = brev(r0) | jump __restore_r16_through_r17_and_deallocframe",
        "allocframe(#0) | call g | call .Lshared | jump __restore_r16_through_r17_and_deallocframe"
        "| .Lshared: r0 = brev(r0) | jumpr r31",
    ),
    "what a call clobbers": (
        "allocframe(#0) | call g | call h | dealloc_return",
        "allocframe(#0) | call g | r4 = #1 | call h | dealloc_return",
    ),
}

IMPOSTORS = {
    "a wrong register": ("r0 = sub(r2,r3) | jumpr r31", "r0 = sub(r2,r4) | jumpr r31"),
    "swapped operations": (
        "r0 = add(r0,#1) | r0 = asl(r0,#1) | jumpr r31",
        "r0 = asl(r0,#1) | r0 = add(r0,#1) | jumpr r31",
    ),
    "one edge value": (
        "r0 = #0 | jumpr r31",
        "r0 = mpyi(r0,##77777) | p0 = cmp.eq(r0,##0x12345679) | r0 = mux(p0,#1,#0) | jumpr r31",
    ),
    "overlapping pointers": (STORE_THEN_LOAD, LOAD_THEN_STORE),
    "a later trip": (
        SUM,
        SUM.replace("r3 = #0", "r3 = #0 | r4 = #0").replace(
            "{", "r4 = add(r4,#1) | p0 = cmp.eq(r4,#9) | if (p0) r2 = #0 | {"
        ),
    ),
    "a pipeline with no guard": (SUM, PIPELINED_SUM.replace("| if (!p0) jump .Ldone", "")),
    "a load that the source skips": (
        "p0 = cmp.eq(r0,#0) | if (!p0) r0 = memw(r0+#0) | jumpr r31",
        "p0 = cmp.eq(r0,#0) | r2 = memw(r0+#0) | if (!p0) r0 = r2 | jumpr r31",
    ),
    "a register not restored": (
        "r2 = add(r0,#1) | memw(r1+#0) = r2 | jumpr r31",
        SAVING.replace("r16 = memw(r29+#0) |", ""),
    ),
    "a wrong table entry": (SWITCH, LOOK_UP.replace("20", "21")),
    "a wrong argument": (
        "allocframe(#0) | r3 = #1 | call g | dealloc_return",
        "allocframe(#0) | r3 = #2 | call g | dealloc_return",
    ),
    "a misaligned load that nothing needs": (
        ".restrict r0 | r2 = memw(r0+#0) | r3 = memw(r0+#4) | r0 = add(r2,r3) | jumpr r31",
        "r4 = add(r0,#1) | r4 = memw(r4+#0) | r2 = memw(r0+#0) | r3 = memw(r0+#4) | r0 = add(r2,r3) | jumpr r31",
    ),
    "a lost sticky bit": ("r2 = add(r0,r1):sat | jumpr r31", "jumpr r31"),
}


@pytest.mark.parametrize("name", TWINS)
def test_twins_are_proved(name):
    assert str(verdict(*TWINS[name])) == "passed"


@pytest.mark.parametrize("name", IMPOSTORS)
def test_impostors_fail(name):
    assert verdict(*IMPOSTORS[name]).failed


def test_the_counter_example_is_the_edge_value():
    values = dict(verdict(*IMPOSTORS["one edge value"]).counter_example)
    assert int(values["r0"], 16) * 77777 % 2**32 == 0x12345679


def test_a_loop_that_no_rule_fits_is_proved_to_the_bound_given():
    assert str(verdict(SUM, UNROLLED_SUM, trips=7)) == "partial: the loop at `.L` is proved for up to 7 trips"


def test_a_fault_beyond_the_bound_is_not_passed():
    assert verdict(*IMPOSTORS["a later trip"], trips=5).status == "partial"


def test_a_false_contract_is_not_trusted():
    source = "allocframe(#0) | r2 = r0 | call g | r0 = r2 | dealloc_return | g: r3 = #1 | jumpr r31"
    output = source.replace("r3 = #1", "r2 = #1")
    claim = "| // ppca: contract g reads=r31 results= writes=r3"
    assert str(verdict(source, source + claim)) == "passed"
    assert "leaves `r2` unchanged" in str(verdict(source, output + claim))
    assert verdict(source, output).failed


def test_a_result_that_a_contract_leaves_out_is_still_compared():
    source = "allocframe(#0) | call g | dealloc_return | g: r0 = #1 | jumpr r31"
    claim = "| // ppca: contract g reads=r31 results={} writes=r0"
    assert str(verdict(source, source + claim.format("r0"))) == "passed"
    assert verdict(source, source.replace("#1", "#2") + claim.format("")).status != "passed"


@pytest.mark.parametrize("name", ["c80/dot", "c80/fir", "c80/threshold", "vliw3/convolution"])
@pytest.mark.sweep(every=3)
def test_damaged_builds_fail(name):
    source, stream = read_file(SAMPLES / f"{name}.p"), mutants(built(name, "1").program, Random(0))
    harmful = (each for each in stream if not timing_faults(each[1]) and changes_results(name, each[1]))
    assert [what for what, mutant in islice(harmful, 5) if not prove(source, mutant).failed] == []


@pytest.mark.parametrize(
    ("pair", "status", "same"),
    [
        (TWINS["if-converted"], 0, True),
        ((SUM, UNROLLED_SUM), 0, None),
        (IMPOSTORS["overlapping pointers"], 1, False),
    ],
)
def test_compare(tmp_path, capsys, pair, status, same):
    paths = [tmp_path / "a.p", tmp_path / "b.p"]
    for path, body in zip(paths, pair, strict=True):
        path.write_text(routine(body))
    assert main(["compare", *map(str, paths), "--json"]) == status
    result = json.loads(capsys.readouterr().out)
    assert result["same"] is same
    assert bool(result["counter_example"]) == bool(status)


def test_a_store_whose_address_is_spelt_otherwise_does_not_spoil_the_proof_of_a_later_loop():
    text = """r29 = add(r29,#-16) | p0 = cmp.gtu(r1,#9) | {} | r4 = and(r4,#7) | r3 = or(r29,r4) | memb(r3+#0) = r1
        .L: memw(r0++#4) = r2 | r2 = add(r2,#-1) | p0 = cmp.eq(r2,#0) | if (!p0) jump .L
        r29 = add(r29,#16) | jumpr r31"""
    source = ".ordinary | " + text.format("r4 = mux(p0,#2,#1) | r4 = add(r4,r1)")
    output = text.format("r5 = add(r1,#2) | r4 = add(r1,#1) | r4 = mux(p0,r5,r4)")
    assert verdict(source, output).status == "passed"
    assert verdict(source, output.replace("add(r1,#2)", "add(r1,#3)")).failed


def test_an_entry_is_found_though_data_of_another_section_stands_before_its_first_packet():
    text = ".data | word: .word 29 | .text | r0 = #{} | jumpr r31 | .globl g | g: jumpr r31"
    assert verdict("nop | " + text.format(1), text.format(1)).status == "passed"
    assert verdict(text.format(1), text.format(2)).failed


def test_a_frame_that_the_source_makes_after_a_branch_is_not_taken_for_the_outputs_own():
    framed = "allocframe(#8) | memw(r29+#0) = r1 | r0 = memub(r29+#3) | dealloc_return | .uexit r0"
    source = f"p0 = cmp.eq(r0,#0) | if (p0) jump .L | r1 = add(r1,#1) | .L: {framed}"
    output = f"p0 = cmp.eq(r0,#0) | if (!p0) r1 = add(r1,#1) | {framed}"
    assert verdict(source, output).status == "passed"
    assert verdict(source, output.replace("#3", "#2")).failed
