"""The pass manager verifies, times and prints."""

from dataclasses import replace

import pytest

from ppca.cli.main import main
from ppca.driver.tables import PASSES, TABLE, Pass, level_passes
from tests.support.references import SAMPLES

DOT = str(SAMPLES / "hexagon/dot.p")


def test_what_is_printed_after_a_pass_is_a_source_that_names_it(tmp_path, capsys):
    assert main([DOT, "--print-after", "pipeline", "--time-passes", "-o", str(tmp_path / "whole.s")]) == 0
    printed = capsys.readouterr().err
    assert printed.startswith("// ppca: after pipeline\n")
    (tmp_path / "stage.p").write_text(printed)
    assert main([str(tmp_path / "stage.p"), "-o", str(tmp_path / "resumed.s")]) == 0
    resumed, whole = ((tmp_path / name).read_text().partition("// proof")[0] for name in ("resumed.s", "whole.s"))
    assert resumed == whole


@pytest.mark.parametrize("level", "012s")
def test_every_pass_of_a_level_is_timed(level, capsys):
    assert main([DOT, f"-O{level}", "--no-check", "--time-passes", "-q"]) == 0
    *rows, total = (line.split() for line in capsys.readouterr().err.splitlines()[1:])
    assert {name for name, _, _ in rows} >= set(level_passes(level))
    assert sum(float(seconds) for _, seconds, _ in rows) == pytest.approx(float(total[1]), abs=0.02)


@pytest.mark.parametrize(("name", "message"), [("pipelin", "no pass `pipelin`"), ("search", "does not run")])
def test_a_pass_that_will_not_run_cannot_be_watched(name, message, capsys):
    try:
        status = main([DOT, "--print-after", name])
    except SystemExit as refusal:
        status = refusal.code
    assert status == 2 and message in capsys.readouterr().err


def blocks_changed(change):
    return lambda routine, context: routine.with_blocks(map(change, routine.blocks))


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (blocks_changed(lambda block: replace(block, targets=("nowhere",))), "jumps to `nowhere`"),
        (blocks_changed(lambda block: replace(block, label="twin", targets=())), "are called `twin`"),
        (blocks_changed(lambda block: replace(block, falls=True)), "runs off the last block"),
        (blocks_changed(lambda block: block.with_packets(block.packets[:1] + block.packets)), "stands in 2 places"),
        (blocks_changed(lambda block: block.with_packets(block.packets[:1])), "has targets, and no jump"),
    ],
)
def test_the_verifier_names_the_pass_that_broke_a_routine(broken, message, monkeypatch, capsys):
    load = Pass.load
    monkeypatch.setattr(Pass, "load", lambda row: broken if row.name == "rotate" else load(row))
    assert main([DOT, "--no-check"]) == 3
    error = capsys.readouterr().err
    assert "the pass `rotate` broke `dot`" in error and message in error


def test_every_level_runs_a_pass_after_the_one_that_it_needs():
    for level in {level for row in TABLE for level in row.levels.strip()}:
        names = level_passes(level)
        assert all(PASSES[name].needs in ("", *names[:index]) for index, name in enumerate(names))
