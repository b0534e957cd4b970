"""The whole output file: each routine with its listing, between the source's own statements."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.assembly.program import (
    Comment,
    Declare,
    Define,
    Hint,
    Label,
    Packet,
    Program,
    Reserve,
    Statement,
    Verbatim,
)
from ppca.driver.listing.blocks import measure_blocks
from ppca.driver.listing.comments import allocation_lines, block_remark, variable_table, without_verdicts
from ppca.driver.listing.loops import inner_loops, loop_lines
from ppca.driver.listing.opcodes import opcode_table
from ppca.ir.context import Context
from ppca.ir.emission import declare_variables, emit_routine
from ppca.ir.routine import Lifted, Routine
from ppca.ir.symbols import Symbols, symbols_of


def write_output(source: Program, lifted: Lifted, routines: Sequence[Routine], context: Context) -> Program:
    symbolic = any(routine.symbolic for routine in routines)
    output = Program(source.machine, tuple(_statements(source, lifted, routines, context)), serial=symbolic)
    return _with_references(source, output) if source.machine.dialect == "ti" else output


def _with_references(source: Program, output: Program) -> Program:
    """A name from another file needs no `.ref` while it is only jumped to, but does once it has become a value."""
    before, after = Symbols(source), Symbols(output)
    declared = {name for s in source.statements if isinstance(s, Declare) for name in s.names}
    names = sorted((before.targeted & after.taken.keys()) - before.taken.keys() - after.defined - declared)
    references = (Declare("external", (name,), f".ref {name}") for name in names)
    return replace(output, statements=(output.statements[0], *references, *output.statements[1:]))


def _statements(source: Program, lifted: Lifted, routines: Sequence[Routine], context: Context) -> Iterator[Statement]:
    machine = context.machine
    taken = set(machine.registers) | set(_names(source))
    yield Hint("target", words=(machine.origin,))
    for index, routine in enumerate(routines):
        if index in lifted.untouched:
            yield from lifted.untouched[index]
            continue
        routine, declarations = declare_variables(routine, machine, taken)
        preamble = [*declarations, *allocation_lines(routine, machine, taken)]
        remarks = []
        if context.options.annotate:
            preamble += variable_table(routine)
            preamble += opcode_table(routine, machine)
            remarks = list(map(block_remark, measure_blocks(routine, context)))
            for loop, description in inner_loops(routine, context):
                remarks[loop.header][:0] = map(Comment, loop_lines(description))
        yield from emit_routine(_introduced(routine, preamble), machine, remarks)
    yield from without_verdicts(lifted.trailer)


def _introduced(routine: Routine, preamble: list[Statement]) -> Routine:
    """Put `preamble` just above the labels and directives that the routine starts with."""
    first, *rest = routine.blocks
    split = len(first.header)
    for index in reversed(range(split)):
        if isinstance(first.header[index], Label | Hint):
            split = index
        elif not isinstance(first.header[index], Comment):
            break
    return routine.with_blocks(
        [replace(first, header=(*first.header[:split], *preamble, *first.header[split:])), *rest]
    )


def _names(source: Program) -> Iterator[str]:
    for statement in source.statements:
        match statement:
            case Label(name) | Define(name) | Reserve(name):
                yield name
            case Declare(_, names):
                yield from names
            case Verbatim(text):
                yield from text.split()[:1]
            case Packet(ops):
                yield from (name for op in ops for name in symbols_of(op))
