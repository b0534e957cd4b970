"""The code of a library helper, where the description gives it, in place of a call of the helper or a jump to it."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from isa.assembly.program import Packet, Program, Statement
from isa.assembly.reader import read_text
from isa.forms import Op
from isa.machine import Machine
from isa.semantics import TRUE, Jump, Symbolic


def helper_code(op: Op, machine: Machine) -> list[Op]:
    """What runs, one operation after another, if `op` surely goes to such a helper. Otherwise nothing."""
    match op.jump:
        case Jump(Symbolic(target), guard) if guard == TRUE and not (target.constant or op.form.settings.delay):
            plain = op.form.settings.call or not op.writes
            code = _parsed(target.symbol or "", machine) if plain else ()
            if code and bool(op.form.settings.call) != code[-1].ends_block:
                return [replace(each, at=op.at, line=op.line, observed=bool(each.memory)) for each in code]
    return []


def with_helpers_inlined(program: Program) -> Program:
    def inlined(statement: Statement) -> Iterator[Statement]:
        transfers = [op for op in statement.ops if op.ends_block] if isinstance(statement, Packet) else []
        code = helper_code(transfers[0], program.machine) if len(transfers) == 1 else []
        if not (code and isinstance(statement, Packet)):
            yield statement
            return
        if rest := tuple(op for op in statement.ops if not op.ends_block):
            yield replace(statement, ops=rest)
        yield from (Packet((op,), statement.at) for op in code)

    return replace(program, statements=tuple(each for statement in program.statements for each in inlined(statement)))


@cache
def _parsed(name: str, machine: Machine) -> Sequence[Op]:
    """Its last line may go on to another helper."""
    if not (lines := machine.convention.code.get(name)):
        return ()
    program = read_text("".join(f"\t{line}\n" for line in lines), f"<{name}>.s", machine)
    *ops, last = (op for statement in program.statements if isinstance(statement, Packet) for op in statement.ops)
    return *ops, *(helper_code(last, machine) or [last])
