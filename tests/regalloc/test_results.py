"""When a routine may use a result register that its source never writes."""

import pytest

import ppca

# The one accumulator of dsp2 also holds results.
SUBROUTINE = "quarter: SHRi t,y3,2\n MOVE y3,t\n RETURN\n"


def caller(before="", leaving=" .uexit y3\n"):
    return f"main: MOVE ar0,lr\n MVC y3,32\n{before} CALL quarter\n MOVE lr,ar0\n RETURN\n{leaving}"


def built(*parts):
    return ppca.optimize("".join((" .reg a t\n .global main\n", *parts)), "dsp2")


@pytest.mark.parametrize("parts", [(caller(), SUBROUTINE), (SUBROUTINE, caller())])
def test_it_takes_a_result_register_that_no_caller_wants(parts):
    result = built(*parts)
    assert ppca.load(result).call("main").value == 8
    assert result.report["checks"] == {"proof": "passed", "simulation": "passed"}


@pytest.mark.parametrize(
    "parts",
    [
        (caller(" MVC acc,5\n", leaving=""), SUBROUTINE),
        (" .global quarter\n", caller(), SUBROUTINE),
        (caller(), SUBROUTINE, " .data\n .word quarter\n"),
    ],
)
def test_it_keeps_one_that_a_caller_may_want(parts):
    with pytest.raises(ppca.Error, match="out of registers: class a"):
        built(*parts)


def test_the_shortage_says_how_to_free_it():
    with pytest.raises(ppca.Error) as caught:
        built(" .global quarter\n", caller(), SUBROUTINE)
    assert any("a result in acc; a `.uexit`" in note for _, note in caught.value.diagnostics[0].notes)
    assert ppca.load(built(" .global quarter\n", caller(), SUBROUTINE, " .uexit y3\n")).call("main").value == 8


@pytest.mark.parametrize("level", ["0", "2"])
def test_a_global_routine_with_no_exit_list_hands_back_a_result_that_it_never_sets(level):
    names = "abcefgh"
    lines = ["p = d1", *(f"{name} = *p++" for name in names), *(f"*p++ = {name}" for name in names), "br = iprs"]
    head = f" .linear\n .reg d {', '.join(names)}\n .reg la p\n .global copy\ncopy:\n"
    result, words = ppca.optimize(head + "".join(f" {line}\n" for line in lines), level=level), [*range(14)]
    ppca.load(result).call("copy", words)
    assert words == [*range(7)] * 2
    assert result.report["checks"] == {"proof": "passed", "simulation": "passed"}


def test_the_callee_of_a_tail_call_keeps_what_its_caller_owes():
    """On the C80, `.entry` would otherwise give it the callee-saved registers too."""
    names = "abceg"
    lines = ["p = d1", *(f"{name} = *p++" for name in names), *(f"*p++ = {name}" for name in names), "br = iprs"]
    head = (
        f" .linear\n .reg d {', '.join(names)}\n .reg la p\n .global f, copy\nf: d5 = 9\n br = copy\ncopy: .entry d1\n"
    )
    result = ppca.optimize(head + "".join(f" {line}\n" for line in lines) + " .uexit\n")
    assert ppca.load(result).call("f", [*range(10)]).registers["d5"] == 9
    assert result.report["checks"] == {"proof": "passed", "simulation": "passed"}


def test_a_global_callee_keeps_a_result_register_that_its_caller_set():
    """Its `.uexit` would otherwise free the register."""
    lines = ["p = d1", *(f"{name} = *p++" for name in "abcegh"), *(f"*p++ = {name}" for name in "abcegh"), "br = iprs"]
    head = " .linear\n .reg d a, b, c, e, g, h\n .reg la p\n .global f, copy\n"
    calling = "f: *--sp = iprs\n d5 = 9\n call = copy\n d5 = d5 + 1\n iprs = *sp++\n br = iprs\ncopy:\n"
    result = ppca.optimize(head + calling + "".join(f" {line}\n" for line in lines) + " .uexit\n")
    assert ppca.load(result).call("f", [*range(12)]).value == 10
