"""Run the part of an assembler's language that chooses and repeats lines, leaving a flat list of clauses.

Lines come from a stack of frames: the file at the bottom, and above it each include, macro call,
repetition and chosen arm of a conditional. Nothing recurses, and every line is charged to a budget.
What differs between the dialects is in the two subclasses.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from isa.assembly import limits, source
from isa.assembly.clauses import IDENTIFIER, SYMBOL, Clause, Field, Kind, split
from isa.assembly.expressions import Malformed, NoValue
from isa.assembly.faults import Faults
from isa.assembly.source import Line
from isa.assembly.symbols import Outline, Symbols
from isa.diagnostics import Diagnostic, Error, Span
from isa.machine import Machine
from isa.values import Immediate

EQUATES = {"gnu": (".set", ".equ", ".equiv", ".weakref"), "ti": (".set", ".equ", ".equiv")}
_DECLARATIONS = (".global", ".globl", ".def", ".ref", ".extern", ".weak")
_RESERVATIONS = (".bss", ".comm", ".lcomm", ".common", ".lcommon")
_WAY_OUT = re.compile(r"\.(?:break|mexit|exitm)\b", re.I)

FrameKind = Literal["file", "include", "macro", "loop", "arm"]


@dataclass
class Frame:
    kind: FrameKind
    items: Iterator[Line | Clause]
    opener: Clause | None = None
    called_at: Span | None = None
    bindings: dict[str, str] = field(default_factory=dict)  # substitutions that hold inside it


class Expander(ABC):
    conditions: Container[str]  # the directives that open a conditional

    def __init__(self, machine: Machine, include_dirs: Sequence[Path], faults: Faults) -> None:
        self.machine = machine
        self.include_dirs = include_dirs
        self.faults = faults
        self.outline = Outline()
        self.symbols = Symbols(machine.dialect, Outline(), {})
        self.clauses: list[Clause] = []
        self.includes: list[str] = []
        self.frames: list[Frame] = []
        self.seen_code = False
        # The value that a symbol has after some clauses. The reader supplies it, since it takes a build.
        self.measure: Callable[[Sequence[Clause], str], Immediate | None] = lambda clauses, name: None
        self._budget = limits.EXPANDED_LINES
        self.commands: dict[str, Callable[[Clause], None]] = {
            ".include": self._include,
            ".copy": self._include,
            ".end": lambda _: self.frames.clear(),
        } | dict.fromkeys((".else", ".elseif", ".endif", ".endm"), self.stray)

    @abstractmethod
    def substitute(self, line: Line) -> Line:
        """The line with the dialect's substitutions made."""

    @abstractmethod
    def holds(self, condition: Clause) -> bool: ...

    @abstractmethod
    def call_macro(self, clause: Clause) -> bool:
        """Expand the macro that `clause` calls, if it calls one."""

    @abstractmethod
    def normalize(self, clause: Clause) -> Iterable[Clause]:
        """What the builder is to see in place of a clause that is no command: local labels get names."""

    def expand(self, lines: Iterable[Line]) -> None:
        self.frames.append(Frame("file", iter(lines)))
        while self.frames:
            item = self._next()
            if item is None:
                self.frames.pop()
                continue
            called_at = self.frames[-1].called_at
            try:
                self._run(self._split(self.substitute(item)) if isinstance(item, Line) else [item], called_at)
            except Error as error:
                self.faults.add(error, called_at)

    def push(self, kind: FrameKind, items: Iterable[Line | Clause], opener: Clause) -> Frame:
        if len(self.frames) > limits.BLOCK_DEPTH:
            raise limits.Fatal(self._too_deep(opener))
        called_at = self.frames[-1].called_at or (opener.at if kind == "macro" else None)
        self.frames.append(Frame(kind, iter(items), opener, called_at))
        return self.frames[-1]

    def leave(self, kind: FrameKind, clause: Clause) -> None:
        """Abandon the innermost frame of a kind."""
        depths = [depth for depth, frame in enumerate(self.frames) if frame.kind == kind]
        if not depths:
            raise clause.error(f"`{clause.word}` stands outside any {kind}")
        del self.frames[depths[-1] :]

    def body(self, opener: Clause, openers: Container[str], closers: Sequence[str]) -> list[Line]:
        return self.block(opener, openers, closers, ())[0][0]

    def block(
        self, opener: Clause, openers: Container[str], closers: Sequence[str], dividers: Container[str]
    ) -> list[tuple[list[Line], Line]]:
        """Take the lines up to the closer of `opener`, in parts, each with the line that ends it."""
        parts: list[tuple[list[Line], Line]] = []
        lines: list[Line] = []
        depth = 0
        while isinstance(line := self._next(), Line):
            *labels, last = self._split(line)
            if depth or not (last.word in closers or last.word in dividers):
                depth += (last.word in openers) - (last.word in closers)
                lines.append(line)
                continue
            if labels:
                lines.append(Line(line.code[: last.at.column - line.at.column], line.at))
            parts.append((lines, line))
            if last.word in closers:
                return parts
            lines = []
        raise opener.error(f"this `{opener.word}` has no `{closers[0]}`")

    def repeat(self, opener: Clause, body: Sequence[Line], count: int) -> None:
        if count * len(body) > self._budget and not any(_WAY_OUT.search(line.code) for line in body):
            raise _too_long(opener.at)
        self.push("loop", (line for _ in range(count if body else 0) for line in body), opener)

    def stray(self, clause: Clause) -> None:
        raise clause.error(f"this `{clause.word}` belongs to no open block")

    def check_length(self, characters: int, at: Span) -> None:
        if characters > limits.LINE_CHARACTERS:
            message = f"a line grows beyond the limit of {limits.LINE_CHARACTERS:,} characters"
            raise limits.Fatal(Diagnostic(message, Span(at.file, at.line)))

    def charge(self, characters: int, at: Span) -> None:
        self._budget -= 1 + characters // 100
        if self._budget < 0:
            openers = (frame.opener for frame in self.frames if frame.opener and frame.kind != "arm")
            raise _too_long(next((opener.at for opener in openers), at))

    def equate(self, name: str, expression: str) -> None:
        """Note a definition. The builder reports whatever is wrong with it."""
        try:
            value = self.symbols.evaluate(expression)
        except (Malformed, NoValue):
            value = None
        if name in self.outline.equates:
            self.outline.reassigned.add(name)
        self.symbols.values.pop(name, None)
        self.outline.steady.discard(name)
        if value is None or value.symbols:
            self.outline.equates.setdefault(name, expression)
            return
        if not (self.seen_code or name in self.outline.equates or name in self.outline.variables):
            self.outline.steady.add(name)
        self.symbols.values[name] = value
        self.outline.equates.setdefault(name, value.constant)

    def _next(self) -> Line | Clause | None:
        frame = self.frames[-1]
        item = next(frame.items, None)
        if isinstance(item, Line) and frame.kind != "file":
            self.charge(len(item.code), item.at)
        return item

    def _split(self, line: Line) -> list[Clause]:
        return split(line, self.machine.dialect, self.machine.not_labels)

    def _run(self, clauses: list[Clause], called_at: Span | None) -> None:
        for index, clause in enumerate(clauses):
            depth = len(self.frames)
            if clause.word in self.conditions:
                self._choose(clause)
            elif clause.word in self.commands:
                self._keep_comments(clause)
                self.commands[clause.word](clause)
            elif clause.kind in (Kind.OPERATION, Kind.DIRECTIVE) and self.call_macro(clause):
                self._keep_comments(clause)
                if rest := clauses[index + 1 :]:
                    self.frames.insert(depth, Frame("arm", iter(rest), clause, called_at))
                return
            else:
                for plain in self.normalize(clause):
                    self._emit(plain._replace(called_at=called_at) if called_at else plain)

    def _keep_comments(self, clause: Clause) -> None:
        if clause.comments:
            self.clauses.append(Clause(Kind.COMMENT, "", clause.at, comments=clause.comments))

    def _emit(self, clause: Clause) -> None:
        self.clauses.append(clause)
        if clause.kind is Kind.OPERATION:
            self.seen_code = True
        elif clause.kind is Kind.LABEL:
            self.outline.labels.add(clause.text)
            self.outline.placed.add(clause.text)
        elif clause.word in EQUATES[self.machine.dialect] and (parts := equate_parts(clause)):
            self.equate(parts[0].text, parts[1].text)
            if clause.word == ".weakref":
                self.outline.weak.add(parts[0].text)
        elif clause.word in (".reg", ".dummy"):
            names = IDENTIFIER.findall(clause.operands.text)[clause.word == ".reg" :]
            self.outline.variables.update([clause.subject.text] if clause.subject else names)
            self.outline.steady -= self.outline.variables
        elif clause.word in _DECLARATIONS:
            self._declare(clause.word, re.findall(SYMBOL, clause.operands.text))
        elif clause.word in _RESERVATIONS:
            names = IDENTIFIER.findall(clause.operands.text)[:1]
            self.outline.labels.update(names)
            self.outline.placed.update(() if clause.word.startswith(".comm") else names)
        elif clause.subject and clause.word == ".usect":
            self.outline.labels.add(clause.subject.text)

    def _declare(self, word: str, names: Sequence[str]) -> None:
        self.outline.labels.update(names)
        if word == ".weak":
            self.outline.weak.update(names)
        elif word in (".global", ".globl") and self.machine.dialect == "gnu":
            self.outline.interposable.update(names)

    def _choose(self, opener: Clause) -> None:
        self._keep_comments(opener)
        condition = opener
        for lines, divider in self.block(opener, self.conditions, (".endif",), (".else", ".elseif")):
            if condition.word == ".else" or self.holds(condition):
                self.push("arm", lines, opener)
                return
            condition = self._split(self.substitute(divider))[-1]

    def find(self, operand: Field) -> Path:
        """The file that a directive names, which the output then depends on."""
        name = operand.unquoted()
        folders = (Path(operand.at.file).parent, *self.include_dirs, Path())
        try:
            path = next(folder / name for folder in folders if (folder / name).is_file())
        except (StopIteration, OSError):
            raise operand.error(f"cannot find the file `{name}`", "name its folder with `-I`") from None
        self.includes.append(str(path))
        return path

    def _include(self, clause: Clause) -> None:
        path = self.find(clause.operands)
        lines = source.scan(source.load(path, clause.at), str(path), self.machine.dialect)
        self.push("include", lines[:-1] if lines and not lines[-1].at.text else lines, clause)

    def _too_deep(self, opener: Clause) -> Diagnostic:
        message = f"blocks nest deeper than the limit of {limits.BLOCK_DEPTH}"
        for frame in reversed(self.frames):
            if frame.opener and frame.kind in ("macro", "include"):
                again = [f for f in self.frames if f.opener and f.opener.at.line == frame.opener.at.line]
                if len(again) > 2 and frame.kind == "macro":
                    name = frame.opener.text.split()[0]
                    return Diagnostic(f"the macro `{name}` is recursive: {message}", frame.opener.at)
                if len(again) > 2:
                    name = frame.opener.operands.unquoted()
                    return Diagnostic(f"the file `{name}` includes itself: {message}", frame.opener.at)
        return Diagnostic(message, opener.at)


def _too_long(at: Span) -> limits.Fatal:
    message = f"this expands to more than the limit of {limits.EXPANDED_LINES:,} lines"
    return limits.Fatal(Diagnostic(message, at))


def equate_parts(clause: Clause) -> tuple[Field, Field] | None:
    """The name and the expression of `name .set value` or `.set name, value`."""
    if clause.subject:
        return clause.subject, clause.operands
    members = clause.operands.members()
    return (members[0], members[1]) if len(members) == 2 else None
