"""clang's output runs in the simulator as in QEMU, and survives being rebuilt."""

import pytest

from bench import post_pass
from bench.dsp_kernels import KERNELS, compile_kernels, measure, read
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support.toolchain import require_toolchain


def rebuilt(files):
    results = {name: build(read(f"{name}.s", text), Options(level="1")) for name, text in files.items()}
    assert not any(result.module.untouched for result in results.values())
    return {name: result.text for name, result in results.items()}


@pytest.mark.parametrize(("setting", "names"), [("-O2", ["conv3x3", "dct8", "fir"]), ("-Oz", KERNELS)])
@pytest.mark.sweep(longest="Oz")
def test_kernels(setting, names):
    require_toolchain()
    sources = compile_kernels(setting)
    outputs = sources | rebuilt({name: sources[name] for name in names})
    before, after = measure(sources), measure(outputs)
    assert before.disagreements == after.disagreements == []
    assert before.checksums == after.checksums
    assert [name for name in sources if after.figures[name].cycles > before.figures[name].cycles] == []
    assert [*post_pass.wrong_sizes(sources), *post_pass.wrong_sizes(outputs)] == []
