import json
import shutil

import pytest

from ppca.cli.main import main
from tests.support.references import SAMPLES


def suggest(capsys, *arguments):
    assert main(["suggest", *map(str, arguments), "--json"]) == 0
    return json.loads(capsys.readouterr().out)


@pytest.mark.parametrize("name", ["custom/hash", "custom/reverse", "c80/luminance", "hexagon/crc32"])
@pytest.mark.sweep(longest="luminance")
def test_the_emitted_kernel_passes_its_sources_cases_on_the_emitted_machine(tmp_path, capsys, name):
    report = suggest(capsys, SAMPLES / f"{name}.p", "--emit", tmp_path, "-O1")
    (run,) = report["simulated"]
    assert 0 < len(report["elected"]) <= 3
    assert run["cycles_after"] < run["cycles_before"]
    cases = shutil.copy(SAMPLES / f"{name}.toml", tmp_path)
    assert "custom0" in next(tmp_path.glob("*.p")).read_text()
    assert main(["test", cases, "-O1"]) == 0


CHAIN = """
        .target vliw3
        .reg r a, b, c, t
f:      .entry a, b, c
        MOVE t,a
        ADD t,t,b
        XOR t,t,c
        {last}
        RETURN
        .uexit t
"""


@pytest.mark.parametrize(
    ("last", "inputs", "count"),
    [("SHL t,t,3", 3, 6), ("SHL t,t,3", 2, 4), ("LOAD t,(t)", 3, 3)],
)
def test_the_cuts_of_a_chain(tmp_path, capsys, last, inputs, count):
    """Its runs of operations, less those with too many inputs; a copy, a load and an immediate are none."""
    (tmp_path / "k.p").write_text(CHAIN.format(last=last))
    report = suggest(capsys, tmp_path / "k.p", "--inputs", inputs, "--outputs", 1)
    assert report["candidates"] == count
    assert report["simulated"] == []
