"""Bad input gets a diagnostic at the right column, and a limit is named when it is reached."""

import pytest

from isa.assembly import limits
from isa.assembly.reader import read_file
from isa.diagnostics import Error
from tests.support.assembly import faults


@pytest.mark.parametrize(
    ("target", "text", "culprit", "message"),
    [
        ("c80", " .reg d total\n d1 = totl", "totl", "undeclared variable `totl`"),
        ("c80", " .reg d total\n totl = d1", "totl", "undeclared variable `totl`"),
        ("c80", " d1 = d2 + d3 || d4 = *nowhere", "nowhere", "undeclared variable"),
        ("c80", "x: nop\n  x: nop", "x: nop", "duplicate label"),
        ("c80", " .wrod 1", ".wrod", "unknown directive"),
        ("c80", "v .reg q", "q", "unknown class"),
        ("c80", " .reg d v, D1", "D1", "is a register"),
        ("c80", "t .dummy\n d1 = t + d2", "t + d2", "may not be read"),
        ("c80", "  d1 = d2 * d3 || d4 = d5 * d6", "d1", "illegal packet"),
        ("c80", "x:\n || nop", "||", "follows no operation"),
        ("c80", " nop ||", "||", "no operation follows"),
        ("c80", "nop", "nop", "would be a label"),
        ("c80", " .entry a0, who", "who", "undeclared variable"),
        ("c80", " .reg d v\n .lock v", "v", "not a register"),
        ("c80", " .trip 5, 3", "3", "below the minimum"),
        ("c80", " .trip 5, 7, 4", "4", "multiple"),
        ("c80", " .word 010", "010", "decimal or octal"),
        ("c80", " .byte 1, 256", "256", "does not fit"),
        ("c80", " .if later\n .endif\nlater .set 1", "later", "no known value"),
        ("c80", " .loop 2\n nop", ".loop", "has no `.endloop`"),
        ("c80", ' .copy "absent.i"', '"absent', "cannot find"),
        ("c80", " { r0 = #1 }", "{", "no `{ }` packets"),
        ("c80", " .target c80\n .target dsp2", ".target dsp2", "already `c80`"),
        ("c80", " .target c81", "c81", "no target"),
        ("hexagon", " .reg r sum\n /* é */ r0 = add(r1,smu)", "smu", "undeclared variable `smu`"),
        ("hexagon", " .reg r a\n b = a", "b", "undeclared variable `b`"),
        ("hexagon", " nop; { r0 = #1; r0 = #2 }", "{", "illegal packet"),
        ("hexagon", " { nop", "{", "never closed"),
        ("hexagon", " nop }", "}", "closes no packet"),
        ("hexagon", " nop /* and", "/*", "never closed"),
        ("hexagon", ".Lnext: jump .Lnxt", ".Lnxt", "there is no label"),
        ("hexagon", "f:\n :endloop0", ":endloop0", "after a packet"),
        ("hexagon", " . rdd", ". rdd", "unknown directive"),
        ("hexagon", " .word x@GOT@GOT", "x@", "applies to one symbol"),
        ("hexagon", " jump 3f", "3f", "no label `3:` follows"),
        ("hexagon", " jump 3b", "3b", "no label `3:` comes before"),
        ("hexagon", " .word 1/0", "1/0", "division by zero"),
        ("hexagon", " .set a, a+1", "a+1", "in terms of itself"),
        ("hexagon", " .p2align 99", "99", "power of two"),
        ("hexagon", "#define N 4", "#define", "C preprocessor"),
        ("hexagon", " .macro m a:req\n .endm\n m 1, 2", "2", "too many arguments"),
    ],
)
def test_one_fault_at_its_column(target, text, culprit, message):
    (fault,) = faults(text, None if ".target" in text else target)
    assert message in fault.message
    assert fault.at.text[fault.at.column - 1 :].startswith(culprit)


def test_all_faults_come_in_one_run():
    found = faults(" .reg d total\n totl = 1\n frob d1\n .nonsense\nx:\nx:\n .endif\n")
    assert [fault.at.line for fault in found] == [2, 3, 4, 6, 7]
    assert "`total`" in found[0].help


def test_line_markers_are_honoured():
    (fault,) = faults('# 1 "k.S"\n nop\n# 40 "lib.h" 1\n\n .wrong\n', "hexagon", "k.s")
    assert str(fault.at) == "lib.h:41:2"


def test_a_fault_in_a_macro_names_the_call():
    (fault,) = faults("m .macro v\n v = d1\n .endm\n m d2\n m oops\n")
    assert (fault.at.line, fault.notes[0][0].line) == (2, 5)


def test_a_plain_file_cannot_ask_for_serial_branches():
    assert "belongs in a .p file" in faults(" .linear\n", name="k.s")[0].message


@pytest.mark.parametrize(
    ("target", "text", "cause"),
    [
        ("hexagon", ".macro m\n m\n.endm\n m", "the macro `m` is recursive"),
        ("c80", "m .macro\n .if 1\n m\n .endif\n .endm\n m", "the macro `m` is recursive"),
        ("hexagon", ".macro m a\n m \\a\\a\\a\\a\n.endm\n m x", "characters"),
        ("c80", " .asg x, s\n .loop\n .asg :s::s:, s\n .endloop", "limit of"),
        ("hexagon", ".rept 1000\n.rept 1000\n.rept 1000\n nop\n.endr\n.endr\n.endr", "lines"),
        ("c80", " .loop 2000000000\n .break 0\n .endloop", "lines"),
        ("c80", " .loop 2000000000\n nop\n .endloop", "lines"),
        ("hexagon", ".word " + "(" * 5000 + "1" + ")" * 5000, "parentheses"),
        ("hexagon", "".join(f".set s{n}, s{n + 1}\n" for n in range(80)), "refer ahead"),
        ("hexagon", ".space 1 << 40", "MB"),
        ("hexagon", "{" + "nop;" * 100 + "}", "operations"),
        ("c80", " .bad\n" * 600, "stopped after"),
        ("c80", "n\0o\0p\0", "not a text file"),
    ],
    ids=lambda value: value[:20],
)
def test_a_limit_names_its_cause(target, text, cause, monkeypatch):
    monkeypatch.setattr(limits, "EXPANDED_LINES", 30_000)
    assert any(cause in fault.message for fault in faults(text, target))


def test_a_file_that_includes_itself(tmp_path):
    path = tmp_path / "k.p"
    path.write_text(" .include k.p\n")
    with pytest.raises(Error, match="includes itself"):
        read_file(path)


def test_a_file_that_is_too_large_or_absent(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 10)
    with pytest.raises(Error, match="cannot read"):
        read_file(tmp_path / "k.p")
    (tmp_path / "k.p").write_text(" nop\n" * 3)
    with pytest.raises(Error, match="larger than the limit"):
        read_file(tmp_path / "k.p")


@pytest.mark.parametrize("halves", ["a", "a:a", "a:r1", "a:q", "a:b:a"])
def test_a_pair_is_joined_from_two_variables_of_the_right_class(halves):
    (fault,) = faults(f" .reg r a, b\n .reg p q\n .reg d w={halves}\n", "hexagon")
    assert "joined from two variables" in str(fault)
