"""Find custom instructions for some kernels, and simulate what they gain."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from isa.assembly.program import Program as Assembly
from isa.assembly.reader import read_text
from isa.diagnostics import Diagnostic, Error
from isa.targets import describe
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.frontend.sources import Reader
from ppca.tools.explore.exploring import Inputs, agree, inputs_of, read_kernel, renamed_inputs
from ppca.tools.run.running import Program
from ppca.tools.suggest.cuts import Limits
from ppca.tools.suggest.extending import extended_description, rewritten_kernel
from ppca.tools.suggest.selection import CandidatePool, Counts, Instruction, Kernel

DESCRIPTION = "custom.isa"
STEPS_PER_EFFORT = 20_000  # of the search for cuts, in one block


@dataclass(frozen=True)
class Suggestion:
    report: dict[str, Any]
    files: dict[str, str]  # the extended description and the rewritten kernels, by name
    sources: Sequence[Assembly]


def suggest(
    files: Sequence[str], reader: Reader, settings: Inputs, limits: Limits, most: int, options: Options
) -> Suggestion:
    sources, runs = [], list[Sequence[tuple[str | None, Inputs]]]()
    for file in files:
        written, source = read_kernel(file, reader)
        sources.append(source)
        given = inputs_of(Path(file), settings)
        runs.append(given if written is source else [(None, renamed_inputs(each, source)) for _, each in given])
    machine = sources[0].machine
    if other := next((source for source in sources if source.machine is not machine), None):
        raise Error(Diagnostic(f"`{other.file}` is for another machine", help="name one with `--target`"))
    names = [Path(source.file).with_suffix(".p").name for source in sources]
    if len(set(names)) < len(names):
        raise Error(Diagnostic("two of the files have one name"))
    kernels, pool = list(map(Kernel.of, sources)), CandidatePool(limits, STEPS_PER_EFFORT * options.effort)
    for kernel, inputs in zip(kernels, runs, strict=True):
        pool.add(kernel, _profile(kernel.source, inputs) if inputs else None)
    elected = pool.select(machine, most)

    texts = {DESCRIPTION: extended_description(machine, elected)}
    extended = describe(texts[DESCRIPTION], DESCRIPTION)
    texts |= {n: rewritten_kernel(k, elected, extended, DESCRIPTION) for n, k in zip(names, kernels, strict=True)}
    simulated = [
        _simulate(source, replace(read_text(texts[name], name, extended), ordinary=source.ordinary), inputs, options)
        for source, name, inputs in zip(sources, names, runs, strict=True)
        if inputs and elected
    ]
    report = {
        "candidates": pool.candidates,
        "convexity_checks": pool.convexity_checks,
        "complete": pool.complete,
        "elected": list(map(_describe, elected)),
        "simulated": simulated,
    }
    return Suggestion(report, texts, sources)


def _profile(source: Assembly, inputs: Sequence[tuple[str | None, Inputs]]) -> Counts:
    program, counts = Program([source]), Counter[tuple[str, int]]()
    for entry, settings in inputs:
        counts.update({(line.file, line.line): line.packets for line in program.run(entry, settings).profile})
    return counts


def _simulate(
    source: Assembly, rewritten: Assembly, inputs: Sequence[tuple[str | None, Inputs]], options: Options
) -> dict[str, Any]:
    programs = [Program([build(each, options).program]) for each in (source, rewritten)]
    runs = [[program.run(entry, settings) for program in programs] for entry, settings in inputs]
    assert all(agree(old, new) for old, new in runs), "the rewritten kernel computes something else"
    before, after = (sum(run.cycles for run in column) for column in zip(*runs, strict=True))
    return {"file": source.file, "cycles_before": before, "cycles_after": after, "speed_up": before / after}


def _describe(instruction: Instruction) -> dict[str, Any]:
    return {
        "name": instruction.name,
        "semantics": instruction.example.semantics,
        "cycles_saved": instruction.cycles_saved,
        "latency": instruction.example.latency,
        "operations": len(instruction.example.ops),
        "uses": len(instruction.sites),
    }
