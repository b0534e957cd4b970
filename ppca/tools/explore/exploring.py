"""Build and run one kernel at one point of a design space, and compare the points."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from isa.assembly.layout import link
from isa.assembly.program import Program as Assembly
from isa.diagnostics import Diagnostic, Error
from isa.machine import units_of
from isa.targets import load_machine
from ppca.check.interface import entries
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.frontend.sources import Reader, is_compiled
from ppca.tools.explore.carrying import carry, input_name, result_name
from ppca.tools.run.running import Program, Run
from ppca.tools.run.settings import Pointer, Setting
from ppca.tools.test.suite import read_suite

Row = dict[str, Any]
Inputs = Mapping[str, Setting]
FIGURES = ("cycles", "bytes", "registers")


@dataclass(frozen=True)
class Point:
    file: str
    target: str
    options: Options
    settings: Inputs  # if there are none, the inputs of the file's regression cases
    reader: Reader = field(default_factory=Reader)

    def row(self, error: str | None = None, **figures: int) -> Row:
        flow = f"-O{self.options.level}" if self.options.passes is None else ",".join(self.options.passes)
        row = {"file": self.file, "target": self.target, "flow": flow, **dict.fromkeys(FIGURES), **figures}
        return row if error is None else row | {"error": error}


def measure(point: Point) -> Row:
    try:
        return _measure(point)
    except Error as error:
        said = str(error.diagnostics[0]).splitlines()  # clang says more than fits a row
        first = next((line for line in said if "error: " in line), said[0])
        return point.row(first.replace("error: ", "", 1).removeprefix("ppca: "))


def _measure(point: Point) -> Row:
    source, carried = read_kernel(point.file, replace(point.reader, target=point.target))
    native = source is carried
    result = build(carried, point.options)
    before, after = Program([source]), Program([result.program])
    cycles = 0
    for entry, inputs in inputs_of(Path(point.file), point.settings) or [(None, {})]:
        expected = before.run(entry, inputs)
        run = after.run(entry, inputs) if native else after.run(None, renamed_inputs(inputs, result.program))
        if not agree(expected, run, native):
            cause = ", perhaps as the machines order their bytes differently" * (
                source.machine.endian != carried.machine.endian
            )
            raise Error(Diagnostic(f"the build's results differ from the source's{cause}"))
        cycles += run.cycles
    named = units_of([r for routine in result.routines for r in routine.registers if r.kind])
    image = link([result.program])
    return point.row(cycles=cycles, bytes=image.text_bytes + image.data_bytes, registers=len(named))


def read_kernel(file: str, reader: Reader) -> tuple[Assembly, Assembly]:
    """The source, and the same for the reader's target: itself, unless it is in another machine's language."""
    try:
        return (source := reader.file(file)), source
    except Error as as_target:
        if is_compiled(file) or not isinstance(reader.target, str):
            raise
        machine = load_machine(reader.target)
        source = replace(reader, target=None).file(file)
        if source.machine is machine:
            raise as_target from None
    return source, replace(carry(source, machine), ordinary=source.ordinary)


def inputs_of(file: Path, settings: Inputs) -> list[tuple[str | None, Inputs]]:
    """Entries to run, each with its inputs."""
    cases = file.with_suffix(".toml")
    if settings:
        return [(None, settings)]
    return [(case.entry, case.settings) for case in read_suite(cases).cases] if cases.exists() else []


def renamed_inputs(inputs: Inputs, program: Assembly) -> Inputs:
    """Inputs under their carried names. Those that the kernel never reads are left out."""
    renamed = {
        input_name(name): value._replace(base=input_name(value.base)) if isinstance(value, Pointer) else value
        for name, value in inputs.items()
    }
    names = {item.name for entry in entries(program) if entry.hint for item in entry.hint.items}
    bases = {value.base for value in renamed.values() if isinstance(value, Pointer)}
    return {name: value for name, value in renamed.items() if name in names | bases}


def agree(expected: Run, run: Run, native: bool = True) -> bool:
    input_of, result_of = (str, str) if native else (input_name, result_name)
    buffers = all(np.array_equal(run.buffers.get(input_of(n), b), b) for n, b in expected.buffers.items())
    # The convention's further result registers may hold nothing.
    results = list(expected.results.items())[:1]
    return buffers and all(run.results.get(result_of(name), value) == value for name, value in results)


def mark_pareto_front(rows: Sequence[Row]) -> list[Row]:
    """A row is on the front if no other for its file is as good in every figure, and better in one."""

    def beats(a: Row, b: Row) -> bool:
        ours, theirs = [a[name] for name in FIGURES], [b[name] for name in FIGURES]
        return a["file"] == b["file"] and ours != theirs and all(map(int.__le__, ours, theirs))

    measured = [row for row in rows if "error" not in row]
    return [row | {"pareto": "error" not in row and not any(beats(o, row) for o in measured)} for row in rows]
