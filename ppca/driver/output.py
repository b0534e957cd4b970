"""The text of an output: the module, with the listing that explains it."""

from collections.abc import Sequence

from isa.assembly.printer import print_program
from isa.assembly.program import Comment, Statement
from ppca.driver.listing.blocks import measure_blocks
from ppca.driver.listing.comments import allocation_lines, block_remark, variable_table
from ppca.driver.listing.loops import inner_loops, loop_lines
from ppca.driver.listing.opcodes import opcode_table
from ppca.driver.options import Options
from ppca.ir.context import Context
from ppca.ir.emission import Annotation, emit_module
from ppca.ir.module import Module
from ppca.ir.routine import Routine


def output_text(module: Module, context: Context, options: Options) -> str:
    def annotate(routine: Routine, taken: set[str]) -> Annotation:
        preamble = list(allocation_lines(routine, context.machine, taken))
        if not options.annotate:
            return Annotation(preamble)
        preamble += (*variable_table(routine), *opcode_table(routine, context.machine))
        return Annotation(preamble, _remarks(routine, context, module.passes))

    program = emit_module(module, annotate)
    return print_program(program, active_hints=program.serial or options.active_directives)


def _remarks(routine: Routine, context: Context, passes: Sequence[str]) -> list[list[Statement]]:
    remarks = list(map(block_remark, measure_blocks(routine, context)))
    for loop, description in inner_loops(routine, context, passes):
        remarks[loop.header][:0] = map(Comment, loop_lines(description))
    return remarks
