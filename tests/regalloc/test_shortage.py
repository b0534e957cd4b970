import pytest

from isa.diagnostics import Error
from tests.regalloc.programs import built, crowd, crowded, source


def shortages(text):
    with pytest.raises(Error) as caught:
        built(text)
    return caught.value.diagnostics


def notes(diagnostic):
    return "\n".join(note for _, note in diagnostic.notes)


def line_of(text, code):
    return text.splitlines().index(f"\t{code}") + 1


def test_the_worst_line_its_values_and_their_next_uses():
    text = crowded("c80", 8)
    (shortage,) = shortages(text)
    assert shortage.at.line == line_of(text, "v7 = d5 + 8")
    assert shortage.message.endswith("9 values are live here: v0, v1, v2, v3, v4, v5, v6, v7, d5")
    assert f"`v3` is next used on line {line_of(text, 'd5 = d5 + v3')}" in notes(shortage)
    assert "9 of 8  ! v7 = d5 + 8" in notes(shortage)
    assert "8 of 8    v6 = d5 + 7" in notes(shortage)
    assert "not proved" not in notes(shortage)


def test_a_call_is_blamed():
    declare, make, use = crowd("hexagon", 13)
    text = source("hexagon", declare, "f:", "allocframe(#0)", make, "call g", use, "dealloc_return")
    (shortage,) = shortages(text)
    assert shortage.at.line == line_of(text, "call g")
    assert "has 12 to give, and 13 values must outlive this call" in shortage.message


def test_a_lock_is_blamed():
    declare, make, use = crowd("c80", 6)
    (shortage,) = shortages(source("c80", declare, ".lock d1, d2", "f:", make, use, "br = iprs"))
    assert "`.lock` withholds d1, d2" in notes(shortage)


def test_alignment_is_blamed():
    body = ".entry r0\nw = combine(r0,r0)\nr0 = add(w.lo,w.hi)\njumpr r31"
    odd = ", ".join(f"r{n}" for n in range(1, 28, 2))
    (shortage,) = shortages(source("hexagon", ".reg d w", f".lock {odd}", "f:", body))
    assert "an aligned pair is needed for w" in notes(shortage)


def test_every_routine_is_reported():
    declare, make, use = crowd("c80", 8)
    routine = [declare, make, use, "br = iprs"]
    assert len(shortages(source("c80", "f:", *routine, ".global g", "g:", *routine))) == 2
