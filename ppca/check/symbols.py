"""What a file says about its symbols: where each is defined, and what names it."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from isa.assembly.layout import HERE, UNLOADED
from isa.assembly.placement import FIRST_SECTION
from isa.assembly.program import Data, Declare, Define, Label, Packet, Program, Reserve, Section, Statement
from isa.diagnostics import Span
from isa.forms import Op
from isa.values import Immediate, is_formula

CALL_SITE_TABLES = ".gcc_except_table"  # the prefix of their sections
UNWINDER_TABLES = (CALL_SITE_TABLES, ".eh_frame")


class Reference(NamedTuple):
    """An operand or a datum whose value involves symbols."""

    value: Immediate
    section: Section
    position: int
    op: Op | None  # None in data
    at: Span | None

    @property
    def names(self) -> list[str]:
        return names_in(self.value)

    @property
    def is_branch(self) -> bool:
        return self.op is not None and self.op.form.transfers_control


def names_in(value: Immediate) -> list[str]:
    """The reader makes a symbol of `x@GOT`, which names `x`."""
    return [name.partition("@")[0] for name, _ in value.symbols if name != HERE and not is_formula(name)]


def is_loaded(section: Section) -> bool:
    return not section.name.startswith(UNLOADED)


def in_sections(program: Program) -> Iterator[tuple[int, Section, Statement]]:
    section = FIRST_SECTION
    for position, statement in enumerate(program.statements):
        section = statement if isinstance(statement, Section) else section
        yield position, section, statement


@lru_cache(maxsize=4)
def references(program: Program) -> Sequence[Reference]:
    """Those of the sections that are loaded."""
    return tuple(_references(program))


def _references(program: Program) -> Iterator[Reference]:
    for position, section, statement in in_sections(program):
        if isinstance(statement, Packet):
            for op in statement.ops:
                values = (arg for arg in op.args if isinstance(arg, Immediate) and arg.symbols)
                yield from (Reference(value, section, position, op, op.at) for value in values)
        elif isinstance(statement, Data) and is_loaded(section):
            yield from (Reference(v, section, position, None, statement.at) for v in statement.values if v.symbols)


def definitions(program: Program) -> dict[str, int]:
    """The position of the statement that defines each symbol."""
    return {s.name: n for n, s in enumerate(program.statements) if isinstance(s, Label | Reserve | Define)}


def declared(program: Program, what: str) -> set[str]:
    return {name for s in program.statements if isinstance(s, Declare) and s.what == what for name in s.names}


def taken_addresses(program: Program) -> set[str]:
    """The symbols that the program itself can get hold of: in its data, or by an operation other than a jump."""
    taking = (r for r in references(program) if not (r.is_branch or r.section.name.startswith(UNWINDER_TABLES)))
    return {name for reference in taking for name in reference.names}


@lru_cache(maxsize=4)
def public_names(program: Program) -> frozenset[str]:
    """The global labels, and the functions whose addresses are taken."""
    return frozenset(declared(program, "global") | (declared(program, "function") & taken_addresses(program)))
