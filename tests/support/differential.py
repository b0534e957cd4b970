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


class Failure(NamedTuple):
    kind: str  # the same for failures that are likely to have one cause
    detail: str


def failure(generated, options):
    """What is wrong with the build of a generated program, or None."""
    source, library = read_text(generated.text), read_text(generated.library, "library.p")
    original = Program([source, library])
    expected = [_observe(original, settings, generated) for settings in generated.inputs]
    try:
        text = build(source, options).text
    except Rejected as error:
        return _refusal("rejected", error)
    except Error as error:
        return _refusal("not built", error)
    except Exception as crash:
        frame = traceback.extract_tb(crash.__traceback__)[-1]
        return Failure(f"crash in {Path(frame.filename).name}, {frame.name}", traceback.format_exc())
    try:
        output = Program([read_text(text, "output.s"), library])
        actual = [_observe(output, settings, generated) for settings in generated.inputs]
    except Error as error:
        return _refusal("the output faults", error, text)
    for run, (before, after) in enumerate(zip(expected, actual, strict=True)):
        if differing := [name for name in before if not np.array_equal(before[name], after.get(name))]:
            return Failure("wrong results", f"run {run} differs in {', '.join(differing)}\n{text}")
    return None


def minimised(target, seed, options):
    """The program of a failing seed, less every part that it fails without, and its failure."""
    omitted, generated = frozenset(), generate(target, seed)
    found = failure(generated, options)
    for part in generated.parts:
        if part in generated.parts:  # and not inside one that has gone
            smaller = generate(target, seed, omitted | {part})
            if (again := failure(smaller, options)) and again.kind == found.kind:
                omitted, generated, found = omitted | {part}, smaller, again
    return generated, found


def _observe(program, settings, generated):
    run = program.run("main", settings, MAX_CYCLES)
    return {**run.results, **run.buffers, **{name: run.registers[name] for name in generated.preserved}}


def _refusal(what, error, text=""):
    gist = re.sub(r"`[^`]*`|\w*\d\w*", "_", error.diagnostics[0].message.partition(": ")[0])
    return Failure(f"{what}: {gist}", "\n".join([*map(str, error.diagnostics), text]))
