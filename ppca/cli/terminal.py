"""The one place where diagnostics become text."""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from isa.diagnostics import Diagnostic, Span
from ppca.ir.context import Progress, no_progress

if TYPE_CHECKING:
    import rich.progress

    from isa.assembly.program import Program

STYLES = {"error": "bold red", "warning": "bold yellow", "note": "bold cyan", "help": "bold green"}
WIDEST_EXCERPT = 160
Piece = tuple[str, str]  # text and style


def show(diagnostics: Iterable[Diagnostic]) -> None:
    pieces = [piece for diagnostic in diagnostics for piece in _pieces(diagnostic)]
    if pieces and sys.stderr.isatty():
        from rich.console import Console
        from rich.text import Text

        Console(stderr=True, soft_wrap=True).print(Text.assemble(*pieces), end="")
    else:
        sys.stderr.write("".join(text for text, _ in pieces))


def show_compilers_warnings(programs: Iterable["Program"]) -> None:
    show(warning for program in programs if program.compiled for warning in program.warnings)


@contextmanager
def progress_display(quiet: bool) -> Iterator[Progress]:
    """A bar on the terminal, which appears when a search or a long build first reports and leaves no trace."""
    owner = os.getpid()
    with ExitStack() as stack:

        @cache
        def bar() -> "tuple[rich.progress.Progress, rich.progress.TaskID]":
            import rich.console
            import rich.progress

            columns = rich.progress.TextColumn("{task.description}", markup=False), rich.progress.BarColumn()
            display = rich.progress.Progress(*columns, console=rich.console.Console(stderr=True), transient=True)
            return stack.enter_context(display), display.add_task("")

        def report(what: str, done: int, total: int) -> None:
            if os.getpid() == owner:  # and not one of its workers
                display, task = bar()
                display.update(task, description=what, completed=done, total=total)

        yield no_progress if quiet or not sys.stderr.isatty() else report


def _pieces(diagnostic: Diagnostic) -> Iterator[Piece]:
    if diagnostic.verbatim:
        yield f"{_printable(diagnostic.message)}\n", ""
        return
    yield from _located(diagnostic.at, diagnostic.severity, diagnostic.message)
    for at, note in diagnostic.notes:
        yield from _located(at, "note", note) if at else [("  note: ", STYLES["note"]), (f"{note}\n", "")]
    if diagnostic.help:
        yield from (("  help: ", STYLES["help"]), (f"{diagnostic.help}\n", ""))


def _located(at: Span | None, severity: str, message: str) -> Iterator[Piece]:
    yield from (
        (f"{at or 'ppca'}: ", "bold"),
        (f"{severity}: ", STYLES[severity]),
        (f"{_printable(message)}\n", ""),
    )
    if at and at.text.strip():
        start = max(0, at.column - WIDEST_EXCERPT // 2) if len(at.text) > WIDEST_EXCERPT else 0
        line = _printable(at.text[start : start + WIDEST_EXCERPT].rstrip())
        indent = len(line[: at.column - 1 - start].expandtabs())
        yield f"  {line.expandtabs()}\n", ""
        yield (
            f"  {' ' * indent}^{'~' * (min(at.length, len(line) - at.column + 1 + start) - 1)}\n",
            STYLES[severity],
        )


def _printable(text: str) -> str:
    """A source's control characters must not reach the terminal."""
    return "".join(character if character.isprintable() or character in "\t\n" else "?" for character in text)
