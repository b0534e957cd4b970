"""Keep `.loc` true: each operation carries its source line, and a packet is printed under one of its own."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from isa.assembly.program import Packet, Program, Section, Statement, Unmodelled, Verbatim
from isa.forms import Op
from ppca.ir.routine import Routine
from ppca.ir.sections import is_directive, with_sections

_IS_STMT = re.compile(r"\s+is_stmt\s+(\d+)")
_ONE_ROW = re.compile(r"\s+(?:prologue_end|epilogue_begin|basic_block|view\s+\S+)")  # say nothing of later packets


def with_lines(program: Program) -> Program:
    """Give each operation the `.loc` that it stands under. The directives stay, for routines that are left alone."""
    if not any(is_directive(statement, ".loc") for statement in program.statements):
        return program
    statements: list[Statement] = []
    lines: dict[str, str] = {}  # by section
    pending = ""
    for statement, section in with_sections(list(_spelling_out(program.statements))):
        if isinstance(statement, Verbatim) and is_directive(statement, ".loc"):
            pending = statement.text
        elif isinstance(statement, Packet | Unmodelled):
            line = pending or lines.get(section, "")
            lines[section], pending = _ONE_ROW.sub("", line), ""
            if isinstance(statement, Packet):
                statement = replace(statement, ops=tuple(replace(op, line=line) for op in statement.ops))
        statements.append(statement)
    return replace(program, statements=tuple(statements))


def _spelling_out(statements: Sequence[Statement]) -> Iterator[Statement]:
    """`is_stmt` holds until another `.loc` changes it, so each must state it to be free to move."""
    texts = (s.text for s in statements if isinstance(s, Verbatim) and is_directive(s, ".loc"))
    state = "1" if any(map(_IS_STMT.search, texts)) else None
    for statement in statements:
        if state and isinstance(statement, Verbatim) and is_directive(statement, ".loc"):
            if stated := _IS_STMT.search(statement.text):
                state = stated[1]
            else:
                statement = replace(statement, text=f"{statement.text} is_stmt {state}")
        yield statement


def without_line_directives(routine: Routine) -> Routine:
    """Operations carry their lines, and may take them above the `.file` that numbers their file."""
    files = tuple(s for block in routine.blocks[1:] for s in block.header if is_directive(s, ".file"))
    first, *rest = routine.blocks
    top = (*(s for s in first.header if not is_directive(s, ".loc")), *files)
    others = (replace(b, header=tuple(s for s in b.header if not is_directive(s, ".loc", ".file"))) for b in rest)
    return routine.with_blocks([replace(first, header=top), *others])


def with_line_directives(statements: Sequence[Statement]) -> Iterator[Statement]:
    """Write a `.loc` wherever the line changes. A packet of ppca's own making continues the line before."""
    lines = [_line_of(statement.ops) if isinstance(statement, Packet) else "" for statement in statements]
    current, printed = next(filter(None, lines), ""), ""
    for statement, line in zip(statements, lines, strict=True):
        if isinstance(statement, Section):
            printed = ""
        elif isinstance(statement, Packet) and (current := line or _ONE_ROW.sub("", current)):
            if current not in (printed, _ONE_ROW.sub("", printed)):
                yield Verbatim(current)
            printed = current
        yield statement


def _line_of(ops: Sequence[Op]) -> str:
    """A call's, since backtraces show it; then one at which a debugger stops; then the first."""
    lined = (op for op in ops if op.line)
    chosen = max(lined, key=lambda op: (op.form.settings.call, bool(_ONE_ROW.search(op.line))), default=None)
    return chosen.line if chosen else ""
