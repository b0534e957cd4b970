import json
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from isa.assembly.reader import read_text
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.tools.test import runner

SOURCE = """\
        .target hexagon
        .globl negate
        .reg r v
negate: loop0(next,r1)
next:   v = memh(r0+#0)
        v = sub(#0,v)
        { memh(r0++#2) = v }:endloop0
        r0 = v
        jumpr r31
"""
CASE = """
[[case]]
name = "three <&>"
set = { r0 = "i16:1,2,3", r1 = 3 }
"""


@pytest.fixture
def run_cases(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("negate.p").write_text(SOURCE)
    Path("pyproject.toml").write_text("[project]\n")

    def run(cases, *flags):
        Path("negate.toml").write_text(cases)
        return main(["test", ".", "-j1", *flags]), capsys.readouterr().out

    return run


def test_right_cases_pass_at_each_level_and_in_parallel(run_cases):
    cases = CASE + "expect = { r0 = [-1, -2, -3], R0 = -3 }\nmax_cycles = 12"
    assert run_cases(cases, "-O0", "-O1", "-j2") == (0, "2 passed, 0 failed\n")


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        (
            'expect.r0 = "i16:-1,2,3"',
            "source: r0[1] is -2, expected 2 (2 elements differ); stored at negate.p:7",
        ),
        ("expect.r0 = [1]", "has 3 elements, expected 1"),
        ("expect.r0 = -4", "r0 is -3, expected -4"),
        ("expect.total = 0", "`total` is neither"),
        ("expect.r1 = [3]", "`set` does not make it one"),
        ('output = "hello"', "expected 'hello'"),
        ("max_cycles = { O2 = 5 }", "the ceiling is 5"),
        ("max_cycle = 5", "did you mean `max_cycles`?"),
        ('max_cycles = "5"', "must be an integer or a table"),
        ("expect = [", "negate.toml"),
        ('entry = "other"', "no label `other`"),
    ],
)
def test_a_failure_says_what_is_wrong(run_cases, rest, message):
    status, printed = run_cases(CASE + rest)
    assert status == 1
    assert message in printed


def test_a_build_is_held_to_its_source_where_the_case_expects_nothing(run_cases, monkeypatch):
    def damaged(source, options):
        result = build(source, options)
        return replace(result, program=read_text(result.text.replace("sub(#0", "sub(#1"), "out.s"))

    monkeypatch.setattr(runner, "build", damaged)
    assert "build: r0[0] is 0, expected -1" in run_cases(CASE)[1]


def test_a_baseline_catches_a_rise_until_it_is_refreshed(run_cases):
    assert run_cases(CASE, "--update-baseline")[0] == run_cases(CASE)[0] == 0
    recorded = json.loads(Path("negate.baseline.json").read_text())["O2"]["three <&>"]
    Path("negate.p").write_text(SOURCE.replace("r0 = v", "v = mpyi(v,v)\nr0 = mpyi(v,v)"))
    status, printed = run_cases(CASE)
    assert status == 1
    assert all(f"{what} rose from {recorded[what]}" in printed for what in ("cycles", "bytes"))
    assert run_cases(CASE, "--update-baseline")[0] == run_cases(CASE)[0] == 0


def test_junit_lists_every_case(run_cases):
    run_cases(CASE + CASE.replace("three", "wrong") + "expect.r1 = 0", "--junit", "out.xml")
    root = ElementTree.parse("out.xml").getroot()
    assert (root.get("tests"), root.get("failures")) == ("2", "1")
    assert [(case.get("name"), len(case)) for case in root.iter("testcase")] == [
        ("three <&>", 0),
        ("wrong <&>", 1),
    ]


def test_a_folder_without_cases_is_a_failure(tmp_path):
    assert main(["test", str(tmp_path)]) == 1
