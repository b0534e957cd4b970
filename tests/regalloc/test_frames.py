import pytest

from isa.diagnostics import Error
from ppca.tools.run.running import Program
from tests.regalloc.programs import built, crowd, crowded, operations, run_both, source

DECLARE, MAKE, USE = crowd("hexagon", 19)
DOUBLED = ".globl doubled\ndoubled:\nr0 = add(r0,r0)\njumpr r31"
LEVELS = pytest.mark.parametrize("level", "01")


def hexagon(*lines):
    return source("hexagon", DECLARE, "f:", *lines)


def stores(result):
    return [access.size for op in operations(result) for access in op.memory if access.stores]


@LEVELS
@pytest.mark.parametrize(("target", "count"), [("hexagon", 24), ("vliw3", 25), ("c80", 7)])
def test_callee_saved_registers_come_back(target, count, level):
    text = crowded(target, count)
    result = built(text, level)
    assert stores(result)
    assert str(result.checks.proof) == "passed"
    run_both(text, result)


@pytest.mark.parametrize(("count", "sizes"), [(15, []), (16, [4]), (17, [8]), (20, [8, 8, 4])])
def test_only_what_is_used_is_saved_and_in_pairs(count, sizes):
    assert stores(built(crowded("hexagon", count), "0")) == sizes


WAYS_OUT = {
    "conditional return": [MAKE, "p0 = cmp.eq(r0,#1)", "if (p0) jumpr r31", USE, "jumpr r31"],
    "new predicate": [MAKE, "{ p0 = cmp.eq(r0,#1); if (p0.new) jumpr:nt r31 }", USE, "jumpr r31"],
    "popping return": ["allocframe(#8)", MAKE, USE, "dealloc_return"],
    "conditional popping return": [
        *("allocframe(#8)", MAKE, "p0 = cmp.eq(r0,#1)", "if (p0) dealloc_return", USE, "dealloc_return")
    ],
    "tail call": [MAKE, USE, "jump doubled", DOUBLED],
    "conditional tail call": [MAKE, "p0 = cmp.eq(r0,#1)", "if (p0) jump doubled", USE, "jumpr r31", DOUBLED],
    "computed tail call": [".reg r to", "to = ##doubled", MAKE, USE, "jumpr to", DOUBLED],
    "loop to the entry": [MAKE, USE, "p0 = cmp.gtu(r0,#9999)", "if (!p0) jump f", "jumpr r31"],
    "work beside the return": [MAKE, USE, "{ r0 = add(r0,v18); jumpr r31 }"],
}


@LEVELS
@pytest.mark.parametrize("way", WAYS_OUT)
def test_every_way_out_restores(way, level):
    text = hexagon(*WAYS_OUT[way])
    result = built(text, level)
    for argument in (1, 2):
        run_both(text, result, r0=argument)


@LEVELS
def test_a_conditional_return_keeps_its_delay_slots(level):
    declare, make, use = crowd("c80", 7)
    early = "a15 = d5 - 1\nbr =[z] iprs\nd5 = d5 + v6\nnop"
    text = source("c80", declare, "f:", make, early, use, "br = iprs\nd5 = d5 + v0\nnop").replace(".linear", "")
    result = built(text, level)
    for argument in (1, 2):
        run_both(text, result, d5=argument)


@LEVELS
@pytest.mark.parametrize(
    ("opening", "load", "closing"),
    [
        ("", "memw(sp+#4)", "jumpr r31"),
        ("allocframe(#16)", "memw(fp+#12)", "dealloc_return"),
        ("sp = add(sp,#-8)", "memw(sp+#12)", "sp = add(sp,#8)\njumpr r31"),
        ("r2 = add(sp,#4)", "memw(r2+#0)", "jumpr r31"),
    ],
)
def test_arguments_on_the_stack_are_still_found(opening, load, closing, level):
    result = built(hexagon(opening, f"r0 = {load}", MAKE, USE, closing), level)
    assert Program([result.program]).call("f", 0, 0, 0, 0, 0, 0, 70, 3).value == 3 * 20 + sum(range(20))


@pytest.mark.parametrize(
    ("opening", "reason"),
    [
        ("r0 = memw(sp+r0<<#2)", "an address that varies"),
        ("sp = add(sp,#-8)", "leaves the stack pointer"),
        ("r1 = add(sp,#4)", "passes on the address"),
    ],
)
def test_a_stack_that_cannot_be_followed_is_an_error(opening, reason):
    with pytest.raises(Error) as caught:
        built(hexagon(opening, MAKE, USE, "jumpr r31"))
    assert any(reason in note for _, note in caught.value.diagnostics[0].notes)


@LEVELS
def test_a_listed_variable_outlives_a_call(level):
    calls = "allocframe(#0)\nr0 = x\ncall doubled\nx = add(x,r0)\ncall doubled\ndealloc_return"
    body = f".entry x\n{calls}\n.uexit x"
    result = built(source("hexagon", ".reg r x", "f:", body, DOUBLED), level)
    assert Program([result.program]).call("f", 5).value == 15


@LEVELS
def test_a_local_callee_that_saves_leaves_its_callers_values(level):
    caller = "allocframe(#0)\nkept = r0\ncall inner\nr0 = add(r0,kept)\ndealloc_return"
    text = hexagon(".reg r kept", caller, "inner:", MAKE, USE, "jumpr r31")
    run_both(text, built(text, level), r0=3)


@LEVELS
def test_the_accumulator_survives_moving_the_stack_pointer(level):
    names = [f"p{n}" for n in range(7)]
    making = [f"MVC {name},{3**n}" for n, name in enumerate(names)]
    using = [f"MOVE x1,{name}\nADD acc,acc,x1" for name in names]
    text = source("dsp2", f".reg ar {', '.join(names)}", "f:", *making, "MVC acc,0", *using, "RET")
    assert run_both(text, built(text, level)).value == sum(3**n for n in range(7))
