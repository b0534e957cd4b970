import pytest

from isa.assembly.reader import read_text
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.tools.run.running import Program

SHAPING = ("rotate", "predicate", "invariants", "loops", "constants", "offsets")


class Shaped:
    """A source, and its build with the shaping passes and no pipelining."""

    def __init__(self, text, check=True):
        source = read_text(text)
        passes = ("split", "fit", "coalesce", *SHAPING, "compact", "colour", "compact")
        self.result = build(source, Options(passes=passes, check=check))
        self.source, self.output = Program([source]), Program([self.result.program])
        (self.routine, *_) = self.result.routines

    def block(self, label):
        return next(b for routine in self.result.routines for b in routine.blocks if b.label == label)

    def ops(self, label):
        return [op for op in self.block(label).ops if op.form.effects]

    def closes_in_hardware(self, label):
        blocks = (b for routine in self.result.routines for b in routine.blocks if label in b.targets)
        return any(op.form.settings.closer for block in blocks for op in block.ops)

    def agrees(self, **settings):
        before, after = (program.run(settings=settings) for program in (self.source, self.output))
        assert after.results == before.results
        assert {name: list(data) for name, data in after.buffers.items()} == {
            name: list(data) for name, data in before.buffers.items()
        }
        return after


@pytest.fixture
def shaped():
    return Shaped
