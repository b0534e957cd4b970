"""Every pass against its cases in `tests/passes/PASS/*.txt`. text_cases.py describes them."""

import pytest

from ppca.driver.tables import PASSES
from tests.passes.text_cases import all_cases, read_case, refresh

CASES = all_cases()
NOTES_ONLY = {"packable"}  # it changes no code, and vectorize/test_packing.py reads its notes


@pytest.mark.parametrize("case", CASES, ids=str)
def test_case(case):
    assert case.actual_text() == case.path.read_text(), "if the change is meant, run `make refresh`"


@pytest.mark.parametrize("outcome", ["output", "unchanged"])
def test_every_pass_has_a_case_where_it_acts_and_one_where_it_must_not(outcome):
    assert {case.subject for case in CASES if case.outcome == outcome} == set(PASSES) - NOTES_ONLY


def written(folder, outcome, source):
    path = folder / "compact" / "case.txt"
    path.parent.mkdir()
    path.write_text(f"A case.\n\n$ ppca --target vliw3 --passes compact\n--- input\n{source}--- {outcome}\nstale\n")
    return path


INDEPENDENT = "f: .entry\n MVC r0,1\n MVC r1,2\n RETURN\n .uexit r0, r1\n"
DEPENDENT = "f: .entry\n MVC r0,1\n ADD r1,r0,r0\n RETURN\n .uexit r0, r1\n"


def test_a_refresh_rewrites_a_stale_output(tmp_path):
    path = written(tmp_path, "output", INDEPENDENT)
    assert refresh([read_case(path)])
    assert "stale" not in path.read_text() and "||" in path.read_text()


@pytest.mark.parametrize(
    ("outcome", "source"), [("output", DEPENDENT), ("unchanged", INDEPENDENT), ("refused", INDEPENDENT)]
)
def test_a_refresh_does_not_accept_another_outcome(tmp_path, outcome, source):
    path = written(tmp_path, outcome, source)
    assert not refresh([read_case(path)])
    assert "stale" in path.read_text()
