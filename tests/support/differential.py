"""Build a generated program, run source and output side by side, and shrink a program that fails.

Besides results and memory, the runs are compared in the order of their accesses to the device and in what happens at
each marked label. None of this uses ppca's own check.
"""

import re
import traceback
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.driver.build import build
from ppca.driver.manager import Rejected
from ppca.tools.run.running import Program
from tests.support.accesses import AccessLog
from tests.support.generators import generate
from tests.support.routines.reliances import DEVICE_BYTES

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
    for number in range(builds):
        generated = generated._replace(preserved=generated.preserved + _never_written(program, generated))
        expected = runs(program, generated)
        again = "built again, " * number
        try:
            result = build(replace(program, ordinary=generated.ordinary), options)
        except Rejected as error:
            return _refusal(f"{again}rejected", error)
        except Error as error:
            return _refusal(f"{again}not built", error)
        except Exception as crash:
            frame = traceback.extract_tb(crash.__traceback__)[-1]
            return Failure(f"{again}crash in {Path(frame.filename).name}, {frame.name}", traceback.format_exc())
        if result.module.untouched:
            return _refusal(f"{again}left as it is", Error(*result.module.diagnostics))
        program = read_text(result.text, "output.s")
        if found := difference(expected, program, generated):
            return Failure(again + found.kind, f"{found.detail}\n{result.text}")
    return None


def runs(program, generated):
    """What each run leaves, by name."""
    linked = Program([program, read_text(generated.library, "library.p")])
    return [_run(linked, settings, generated) for settings in generated.inputs]


def _run(linked, settings, generated):
    log = AccessLog()
    watched = generated.marks or "device" in generated.text
    run = linked.run("main", settings, MAX_CYCLES, observe=log.watch if watched else None)
    seen = run.results | {name: buffer.tobytes() for name, buffer in run.buffers.items()}
    seen |= {name: run.registers[name] for name in generated.preserved}
    if watched:
        seen["the device's accesses"] = log.within(log.image.exported["device"], DEVICE_BYTES)
        seen |= {mark: log.at(log.image.symbols[0].get(mark), log.buffers[0].address) for mark in generated.marks}
    return seen


def _never_written(program, generated):
    """The registers that a caller of plain assembly may count on, though the convention does not promise them."""
    if program.serial or generated.ordinary or re.search(r"\.entry|external|hook", generated.text):
        return []
    ops = (op for statement in program.statements if isinstance(statement, Packet) for op in statement.ops)
    written = {unit for op in ops for unit in op.written_units}
    registers = (register for kind in program.machine.classes.values() for register in kind.registers)
    return [register.name for register in registers if written.isdisjoint(register.units)]


def difference(expected, program, generated):
    try:
        actual = runs(program, generated)
    except Error as error:
        return _refusal("the output faults", error)
    for run, (before, after) in enumerate(zip(expected, actual, strict=True)):
        if differing := [name for name in before if before[name] != after.get(name)]:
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
