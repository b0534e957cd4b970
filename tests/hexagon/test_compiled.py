"""clang's output runs in the simulator as in QEMU, and survives being rebuilt."""

import pytest

from bench import post_pass
from bench.dsp_kernels import compile_kernels, measure
from isa.assembly.reader import read_text
from ppca.build import Options, build
from tests.support.toolchain import require_toolchain


def rebuilt(files):
    results = {
        name: build(read_text(text, f"{name}.s", "hexagon"), Options(level="1"))
        for name, text in files.items()
    }
    assert not any(skipped for result in results.values() for skipped in result.untouched)
    return {name: result.text for name, result in results.items()}


@pytest.mark.parametrize("setting", ["-O2", "-Oz"])
def test_kernels(setting):
    require_toolchain()
    sources = compile_kernels(setting)
    outputs = rebuilt(sources)
    before, after = measure(sources), measure(outputs)
    assert before.disagreements == after.disagreements == []
    assert before.checksums == after.checksums
    assert [name for name in sources if after.figures[name].cycles > before.figures[name].cycles] == []
    assert [*post_pass.wrong_sizes(sources), *post_pass.wrong_sizes(outputs)] == []
