"""Build a generated program, run source and output side by side, and shrink a program that fails."""

import re
import traceback
from pathlib import Path
from typing import NamedTuple

import numpy as np

from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.build import Rejected, build
from ppca.running import Program
from tests.support.generators import generate

MAX_CYCLES = 1_000_000
SURPLUS = 3  # values beyond the registers, where a build may spill


class Failure(NamedTuple):
    kind: str  # the same for failures that are likely to have one cause
    detail: str


def program_for(target, seed, options, omitted=frozenset()):
    return generate(target, seed, omitted, surplus=SURPLUS * options.spill)


def failure(generated, options, builds=1):
    """What is wrong with a generated program's build, or None. A further build takes the last output."""
    program = read_text(generated.text)
    expected = runs(program, generated)
    for number in range(builds):
        again = "built again, " * number
        try:
            text = build(program, options).text
        except Rejected as error:
            return _refusal(f"{again}rejected", error)
        except Error as error:
            return _refusal(f"{again}not built", error)
        except Exception as crash:
            frame = traceback.extract_tb(crash.__traceback__)[-1]
            return Failure(f"{again}crash in {Path(frame.filename).name}, {frame.name}", traceback.format_exc())
        program = read_text(text, "output.s")
        if found := difference(expected, program, generated):
            return Failure(again + found.kind, f"{found.detail}\n{text}")
    return None


def runs(program, generated):
    """What each run leaves, by name."""
    linked = Program([program, read_text(generated.library, "library.p")])
    ended = [linked.run("main", settings, MAX_CYCLES) for settings in generated.inputs]
    return [run.results | run.buffers | {n: run.registers[n] for n in generated.preserved} for run in ended]


def difference(expected, program, generated):
    try:
        actual = runs(program, generated)
    except Error as error:
        return _refusal("the output faults", error)
    for run, (before, after) in enumerate(zip(expected, actual, strict=True)):
        if differing := [name for name in before if not np.array_equal(before[name], after.get(name))]:
            return Failure("wrong results", f"run {run} differs in {', '.join(differing)}")
    return None


def minimised(target, seed, options, builds=1):
    """The program of a failing seed, less every part that it fails without, and its failure."""
    omitted, generated = frozenset(), program_for(target, seed, options)
    found = failure(generated, options, builds)
    for part in generated.parts:
        if part in generated.parts:  # and not inside one that has gone
            smaller = program_for(target, seed, options, omitted | {part})
            if (again := failure(smaller, options, builds)) and again.kind == found.kind:
                omitted, generated, found = omitted | {part}, smaller, again
    return generated, found


def _refusal(what, error):
    gist = re.sub(r"`[^`]*`|\w*\d\w*", "_", error.diagnostics[0].message.partition(": ")[0])
    return Failure(f"{what}: {gist}", "\n".join(map(str, error.diagnostics)))
