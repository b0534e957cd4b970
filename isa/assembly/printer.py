"""Print a program as text that both the target's assembler and the reader accept.

Labels stand on lines of their own, and each operation takes a line, with its comments beside it
or above. ppca's directives are active in a serial program and comments in any other.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from isa.assembly.program import Comment, Hint, Item, Label, Packet, Program, Statement, Unmodelled
from isa.forms import Op

HINT_MARK = "ppca:"
# These start the comments that are about the packets below them, and no one operation.
BLOCK_MARK, PACE_MARK = f"{HINT_MARK} block", f"{HINT_MARK} pace"
INDENT = " " * 8
COMMENT_COLUMN = 48
RULE_CHARACTERS = " \t;*/#!-=+~"  # a comment that starts with one touches its sign, as banners do


def print_program(program: Program, active_hints: bool | None = None) -> str:
    return "".join(line + "\n" for lines in print_statements(program, active_hints) for line in lines)


def print_statements(program: Program, active_hints: bool | None = None) -> list[list[str]]:
    """The lines of each statement, for those who need to know where one lands."""
    active = program.serial if active_hints is None else active_hints
    printer = _Printer(program.machine.dialect == "gnu", program.serial, active)
    return [list(printer.lines(statement)) for statement in program.statements]


def hint_text(hint: Hint) -> str:
    members = [*map(str, hint.numbers), *map(_item_text, hint.items)]
    if hint.kind == "reg":
        return f".reg {hint.words[0]} {', '.join(members)}"
    words = [f'"{word}"' if hint.kind == "target" and not word.isidentifier() else word for word in hint.words]
    return f".{hint.kind} {', '.join(members + words)}".rstrip()


def braced(operations: Sequence[str], suffix: str) -> list[str]:
    """The lines of a packet in the gnu dialect."""
    lines = [("  " if number else "{ ") + text for number, text in enumerate(operations)] or ["{"]
    lines[-1] += " }" + suffix
    return lines


def _item_text(item: Item) -> str:
    return item.name if item.name == item.register.name else f"{item.name}={item.register}"


def _goes_beside(remarks: Sequence[str], op: Op) -> bool:
    """The last comment does if it was written there, or if it is short and ends no paragraph."""
    if op.at and remarks[-1] and op.at.text.rstrip().endswith(remarks[-1]):
        return True
    return len(remarks) == 1 and len(remarks[0]) <= COMMENT_COLUMN


@dataclass(frozen=True)
class _Printer:
    gnu: bool
    serial: bool
    active_hints: bool

    def lines(self, statement: Statement) -> Iterator[str]:
        match statement:
            case Label():
                yield f"{statement.name}:"
            case Packet():
                yield from self.packet(statement)
            case Comment():
                yield "" if statement.text is None else self.comment(statement.text)
            case Hint():
                text = hint_text(statement)
                yield INDENT + (text if self.active_hints else self.comment(f"{HINT_MARK} {text}"))
            case Unmodelled():
                yield from (INDENT + line for line in statement.text.split("\n"))
            case _:
                yield self.directive(statement.text)

    def comment(self, text: str) -> str:
        sign = "//" if self.gnu else ";"
        return sign + text if text[:1] in RULE_CHARACTERS else f"{sign} {text}"

    def directive(self, text: str) -> str:
        if self.gnu or text.startswith(".") or " " not in text:
            return INDENT + text
        name, rest = text.split(None, 1)  # the name that a directive defines starts the line
        return f"{name:<{len(INDENT) - 1}} {rest}"

    def packet(self, packet: Packet) -> Iterator[str]:
        ops = [op for op in packet.ops if not op.form.settings.suffix]
        suffixes = [op for op in packet.ops if op.form.settings.suffix]
        texts = [str(op) for op in ops]
        if not self.gnu:
            lines = [(INDENT[:-3] + "|| " if number else INDENT) + text for number, text in enumerate(texts)]
        elif self.serial and len(ops) == 1 and not suffixes:
            lines = [INDENT + texts[0]]
        else:
            lines = [INDENT + line for line in braced(texts, "".join(map(str, suffixes)))]
        comments = [list(op.comments) for op in ops] or [[]]
        comments[-1] += (comment for op in suffixes for comment in op.comments)
        for line, remarks, op in zip(lines, comments, ops or suffixes[:1], strict=True):
            beside = remarks.pop() if remarks and _goes_beside(remarks, op) else None
            yield from (INDENT + self.comment(remark) for remark in remarks)
            yield line if beside is None else f"{line:<{COMMENT_COLUMN - 1}} {self.comment(beside)}"
