"""The builds of the samples, which several tests look at."""

from functools import cache

from isa.assembly.reader import read_file
from ppca.driver.build import build
from ppca.driver.options import Options
from tests.support.references import SAMPLES

CHECKED_LEVEL = "1"
EFFORT = 2


@cache
def built(name, level):
    return build(read_file(SAMPLES / f"{name}.p"), Options(level, effort=EFFORT, check=level == CHECKED_LEVEL))
