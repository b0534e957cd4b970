"""A build can stop after any pass, and a later one go on from the text that it printed."""

import re

import pytest

from isa.assembly.reader import read_file, read_text
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.tables import PASSES, level_passes
from ppca.frontend.assembly import lift
from tests.support.references import SAMPLES

DOT = str(SAMPLES / "hexagon/dot.p")
SHARED_HALF = """
        .target hexagon
        .globl f
        .reg d w
f:      w = memd(r0+#0)
        memd(r0+#8) = w
        w.lo = add(r1,#1)
        memd(r0+#16) = w
        jumpr r31
"""


def stages(source, level):
    """The output, and each stage of its build whose code or records differ from those of the one before."""
    printed = []
    options = Options(level, effort=2, check=False, print_after=tuple(PASSES))
    whole = build(source, options, show=lambda name, text: printed.append((name, text)))
    return whole.text, {re.sub("ppca: stage .*", "", text): (name, text) for name, text in printed}.values()


def assert_every_stage_goes_on(source, level):
    expected, printed = stages(source, level)
    assert printed
    for name, text in printed:
        assert build(read_text(text), Options(level, effort=2, check=False)).text == expected, f"after {name}"


@pytest.mark.parametrize("path", sorted(SAMPLES.rglob("*.p")), ids=lambda path: f"{path.parent.name}/{path.stem}")
@pytest.mark.sweep(every=5, longest="dct8|dilate|median|ratio")
def test_every_sample_comes_out_the_same_from_every_stage(path):
    assert_every_stage_goes_on(read_file(path), "2")


@pytest.mark.parametrize("level", "013")
@pytest.mark.parametrize("name", ["hexagon/sad", "c80/dot"])
@pytest.mark.sweep(longest="sad-3")
def test_so_do_the_other_levels(name, level):
    assert_every_stage_goes_on(read_file(SAMPLES / f"{name}.p"), level)


def test_a_shrunk_file_is_only_relaxed():
    printed = []
    options = Options("s", check=False, print_after=("shrink",))
    whole = build(read_file(SAMPLES / "shrink/switch18.p"), options, show=lambda _, text: printed.append(text))
    assert build(read_text(*printed), Options("s", check=False)).text == whole.text


def test_pairs_that_share_a_half_are_printed_as_such():
    assert_every_stage_goes_on(read_text(SHARED_HALF), "2")
    split = build(read_text(SHARED_HALF), Options(passes=("split",)))
    assert split.checks.proof.status == "passed" and len(re.findall(r"\.reg d \w+=w_hi:", split.text)) == 2


@pytest.mark.parametrize("count", [1, 10, 15])
def test_the_command_stops_and_goes_on_with_both_halves_checked(tmp_path, count):
    whole, stage, by_level, by_passes = (str(tmp_path / name) for name in ("whole.s", "stage.p", "a.s", "b.s"))
    first, rest = level_passes("2")[:count], level_passes("2")[count:]
    assert main([DOT, "-o", whole]) == main([DOT, "--passes", ",".join(first), "-o", stage]) == 0
    assert main([stage, "-o", by_level]) == main([stage, "--passes", ",".join(rest), "-o", by_passes]) == 0
    assert len({(tmp_path / name).read_text().partition("// proof")[0] for name in ("whole.s", "a.s", "b.s")}) == 1


def pipelined():
    passes = level_passes("2")
    return build(read_file(DOT), Options(passes=passes[: passes.index("pipeline") + 1], check=False))


def facts(routines):
    return [block.facts for routine in routines for block in routine.blocks if block.facts]


def test_a_loop_keeps_its_facts():
    stage = pipelined()
    assert facts(lift(read_text(stage.text)).routines) == facts(stage.routines) != []


@pytest.mark.parametrize(("old", "new"), [("sum = #0\n", "sum = #1\n"), ("'b", "'a"), ("stages=", "x(")])
def test_an_edited_stage_is_built_from_its_code_alone(old, new):
    text = pipelined().text
    assert old in text
    result = build(read_text(text.replace(old, new)), Options("1"))
    assert "edited" in result.diagnostics[0].message and not facts(result.routines)
    assert "ppca: op" not in result.text and result.checks.proof.status != "not checked"
