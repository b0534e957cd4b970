"""The text of an output: the module, with the listing that explains it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from isa.assembly.printer import print_program
from isa.assembly.program import Comment, Program
from isa.assembly.reader import read_text
from isa.diagnostics import Error
from ppca.check.certificates import IN_STEP, INLINED, Contract, Pace, unrolled_comment
from ppca.check.verdict import Spread
from ppca.driver.listing.blocks import measure_blocks
from ppca.driver.listing.comments import allocation_lines, block_remark, variable_table
from ppca.driver.listing.loops import inner_loops, loop_lines
from ppca.driver.listing.opcodes import opcode_table
from ppca.driver.options import Options
from ppca.driver.tables import opened
from ppca.frontend.stages import OURS, stage_line, with_records
from ppca.ir.context import Context
from ppca.ir.emission import Annotation, emit_module
from ppca.ir.module import Module
from ppca.ir.routine import UNPACKED, Block, LoopFacts, Routine


def output_text(module: Module, context: Context, options: Options, spread: Spread = map) -> str:
    def remarks_on(routine: Routine) -> list[list[Comment]]:
        return _remarks(routine, context, module.passes) if options.annotate else [[] for _ in routine.blocks]

    # Variables get their names only as they are printed.
    final = [each for number, each in enumerate(module.routines) if not (number in module.untouched or each.symbolic)]
    ready = dict(zip(final, spread(remarks_on, final), strict=True))

    def annotate(routine: Routine, taken: set[str]) -> Annotation:
        preamble = list(allocation_lines(routine, context.machine, taken))
        if options.annotate:
            preamble += (*variable_table(routine), *opcode_table(routine, context.machine))
        remarks = ready.get(routine) or remarks_on(routine)
        return Annotation(preamble, [[*own, *_pace(block)] for own, block in zip(remarks, routine.blocks, strict=True)])

    return _printed(emit_module(_with_certificates(module), annotate), options)


def stage_text(module: Module, unpadded: Module, context: Context, options: Options) -> str:
    """For a later build to go on from. A routine that is left as it is has no blocks to record."""
    if module.untouched:
        return output_text(module, context, options)
    built = {op for routine in unpadded.routines for op in routine.ops}
    recorded = [with_records(routine, context.machine, built) for routine in module.routines]
    pending = iter(recorded)

    def annotate(routine: Routine, _: set[str]) -> Annotation:
        own, *marks = next(pending)[1]
        remarks = _remarks(routine, context, module.passes) if options.annotate else [[] for _ in marks]
        ours = [[Comment(f"{OURS}{each.text}") for each in block] for block in remarks]
        return Annotation(
            [own], [[*a, mark, *_pace(b)] for a, mark, b in zip(ours, marks, routine.blocks, strict=True)]
        )

    text = _printed(
        emit_module(_with_certificates(module).with_routines(routine for routine, _ in recorded), annotate), options
    )
    with suppress(Error):  # a faulty stage is still worth seeing
        text += stage_line(read_back(text, module), module, opened(module.passes))
    return text


def serial_text(source: Program) -> str:
    return print_program(source, active_hints=True)


def waypoint(module: Module) -> Program:
    """The module just after its loops were widened, by way of which the check goes from source to output."""

    def annotate(routine: Routine, _: set[str]) -> Annotation:
        return Annotation([], [_pace(block, widened=True) for block in routine.blocks])

    return read_back(print_program(emit_module(_with_certificates(module), annotate), active_hints=True), module)


def read_back(text: str, module: Module) -> Program:
    return read_text(text, output_name(module), module.source.machine)


def output_name(module: Module) -> str:
    return f"<output of {Path(module.source.file).name}>.{'p' if module.symbolic else 's'}"


def _pace(block: Block, widened: bool = False) -> list[Comment]:
    """Unless it has just been `widened`, a loop on vectors is compared with itself as it was then."""
    facts, packing = block.facts or LoopFacts(block.label), block.packing
    if packing.wide and widened:
        return [Pace(0, packing.lanes, packing.tested, packed=True, wide=True).comment]
    packing = UNPACKED if packing.wide else packing
    trips, jam = (1, packing.lanes) if packing.jammed else (packing.lanes, 1)
    pace = Pace(
        facts.filling * trips, facts.iterations * trips, facts.tested or packing.tested, bool(packing.instructions), jam
    )
    return [] if pace == IN_STEP else [pace.comment]


def _with_certificates(module: Module) -> Module:
    claims = (Contract(name, s.reads, s.results, module.clobbers[name]) for name, s in module.summaries.items())
    unrolled = (unrolled_comment(label) for routine in module.routines for label in routine.unrolled)
    inlined = [INLINED] * any(routine.inlines_helpers for routine in module.routines)
    return replace(module, trailer=(*(claim.comment for claim in claims), *unrolled, *inlined, *module.trailer))


def _printed(program: Program, options: Options) -> str:
    return print_program(program, active_hints=program.serial or options.active_directives)


def _remarks(routine: Routine, context: Context, passes: Sequence[str]) -> list[list[Comment]]:
    remarks = list(map(block_remark, measure_blocks(routine, context)))
    for loop, description in inner_loops(routine, context, passes):
        remarks[loop.header][:0] = map(Comment, loop_lines(description))
    return remarks
