"""Follow each section on its own: the assembler joins its pieces, so control runs from one into the next."""

from collections import Counter
from collections.abc import Container, Iterator, Sequence

from isa.assembly.placement import FIRST_SECTION
from isa.assembly.program import Define, Hint, Label, Packet, Section, Statement, Unmodelled, Verbatim
from isa.semantics import TRUE


def with_sections(statements: Sequence[Statement], first: str = FIRST_SECTION.name) -> Iterator[tuple[Statement, str]]:
    """Each statement with the section that it stands in, or enters."""
    section = first
    for statement in statements:
        section = statement.name if isinstance(statement, Section) else section
        yield statement, section


def is_directive(statement: Statement, *words: str) -> bool:
    return isinstance(statement, Verbatim) and statement.text.split(None, 1)[0].lower() in words


def flow_order(statements: Sequence[Statement], routines: Container[str]) -> list[int]:
    """The positions of the statements, with code that another section's code interrupts put together.

    The later piece moves up, as far as the next of the `routines`. Section directives keep their order.
    """
    definitions = Counter(s.name for s in statements if isinstance(s, Define))
    pieces: list[list[int]] = [[]]
    current = pieces[0]
    unfinished: dict[str, list[int]] = {}  # by section, the piece that control may run out of
    latest = ""  # the section of the last code in `pieces`
    finished = 0  # how much of `current` had come when control last stopped
    for position, (statement, section) in enumerate(with_sections(statements)):
        if isinstance(statement, Section):
            pieces.append([position])
            current = unfinished[section] if section in unfinished and section != latest else pieces[-1]
            continue
        if current is not pieces[-1] and section not in unfinished and _opens_routine(statement, routines):
            pieces[-1] += current[finished:]
            del current[finished:]
            current = pieces[-1]
        # Data between the pieces may use the earlier value of a symbol that is set again.
        stays = isinstance(statement, Define) and definitions[statement.name] > 1
        (pieces[-1] if stays else current).append(position)
        if isinstance(statement, Packet | Unmodelled) and current is pieces[-1]:
            latest = section
        if _finishes(statement):
            unfinished.pop(section, None)
            finished = len(current)
        elif isinstance(statement, Packet | Unmodelled) or (isinstance(statement, Label) and section == latest):
            unfinished[section] = current
    return [position for piece in pieces for position in piece]


def _opens_routine(statement: Statement, routines: Container[str]) -> bool:
    if isinstance(statement, Hint):
        return statement.kind == "entry"
    return isinstance(statement, Label) and statement.name in routines


def _finishes(statement: Statement) -> bool:
    """Whether control certainly does not run past it."""
    if isinstance(statement, Packet):
        jumps = (op.jump for op in statement.ops if not op.form.settings.call)
        return not statement.slots and any(jump and jump.guard == TRUE for jump in jumps)
    return is_directive(statement, ".size", ".cfi_endproc") or (
        isinstance(statement, Hint) and statement.kind in ("ujump", "uexit")
    )
