"""The GNU assembler's macros, repetitions, conditions and numeric labels."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from isa.assembly import source
from isa.assembly.clauses import IDENTIFIER, NAME, Clause, Field, Kind
from isa.assembly.expansion import EQUATES, Expander
from isa.assembly.faults import Faults
from isa.assembly.source import QUOTED, Line
from isa.diagnostics import Diagnostic, Error
from isa.machine import Machine

_SIGN_TESTS = {
    ".if": operator.ne, ".elseif": operator.ne, ".ifne": operator.ne, ".ifeq": operator.eq,
    ".ifgt": operator.gt, ".ifge": operator.ge, ".iflt": operator.lt, ".ifle": operator.le,
}  # fmt: skip
_TEXT_TESTS = (".ifdef", ".ifndef", ".ifnotdef", ".ifb", ".ifnb", ".ifc", ".ifnc", ".ifeqs", ".ifnes")
_REPETITIONS = (".rept", ".rep", ".irp", ".irpc")
_BYTES_A_LINE = 24
_PROBE = ".Lmeasured"
_CHARGE_TO_MEASURE = 100  # characters, for each clause that is read again

_FIRST_WORD = re.compile(rf"({NAME})(?!\s*[-+|&^]?=)")
_DECLARATION = re.compile(r"\s*\.(?:weak|globa?l)\s(.*)", re.I)
_ASSIGNMENT = re.compile(rf"({NAME})\s*=(?!=)([^#]+)")
_PARAMETER = re.compile(r"(\w+)(?::(req|vararg))?(?:\s*=\s*(.*))?")
_KEYWORD = re.compile(r"(\w+)\s*=(?!=)\s*(.*)")
_REFERENCE = re.compile(r"\\(\(\)|@|\+|\w+)")
_GAP = re.compile(rf"{QUOTED}|[()]|(?<![-+*/%<>=&|^~!\s])\s++(?![-+*/%<>=&|^~!])")
_LOCAL = re.compile(rf"{QUOTED}|(?<![\w.$])(?:([0-9]+)([bf])|(\.))(?![\w.$])")


@dataclass(frozen=True)
class _Macro:
    defaults: Mapping[str, str]  # of every parameter, in order
    required: tuple[str, ...]
    variadic: bool
    body: Sequence[Line]


class GnuExpander(Expander):
    conditions = frozenset((*_SIGN_TESTS, *_TEXT_TESTS)) - {".elseif"}

    def __init__(self, machine: Machine, include_dirs: Sequence[Path], faults: Faults) -> None:
        super().__init__(machine, include_dirs, faults)
        self._macros: dict[str, _Macro] = {}
        self._calls: Counter[str] = Counter()
        self._numbered: Counter[str] = Counter()  # how often each numeric label has been defined
        self._awaited: dict[str, Field] = {}
        self._declared: set[str] = set()  # anywhere in the main file
        self.commands |= dict.fromkeys(_REPETITIONS, self._repetition) | {
            ".macro": self._define,
            ".incbin": self._include_bytes,
            ".purgem": self._purge,
            ".exitm": lambda clause: self.leave("macro", clause),
            ".endr": self.stray,
            ".endmacro": self.stray,
            ".err": self._complain,
            ".error": self._complain,
            ".warning": self._complain,
        }

    def expand(self, lines: Iterable[Line]) -> None:
        lines = list(lines)
        declarations = filter(None, (_DECLARATION.match(line.code) for line in lines))
        self._declared = {name for found in declarations for name in IDENTIFIER.findall(found[1])}
        super().expand(lines)
        self.outline.labels.update(self._awaited)  # so that each is reported once
        for reference in self._awaited.values():
            self.faults.add(reference.error(f"no label `{reference.text[:-1]}:` follows"))

    def substitute(self, line: Line) -> Line:
        return line  # arguments were put in when the body was pushed

    def holds(self, condition: Clause) -> bool:
        word, operands = condition.word, condition.operands
        if word in _SIGN_TESTS:
            return bool(_SIGN_TESTS[word](self._constant(condition), 0))
        if word.endswith("def"):
            found = self._is_defined(operands.symbol())
        elif word.endswith("b"):
            found = not operands.text
        else:
            first, _, second = operands.text.partition(",")
            found = first.strip() == second.strip()
        return found != word.startswith(".ifn")

    def _constant(self, clause: Clause) -> int:
        """The operand of a condition or a repetition. A distance in it is measured on what has been read so far."""
        try:
            return self.symbols.constant(clause.operands)
        except Error:
            self.charge(_CHARGE_TO_MEASURE * len(self.clauses), clause.at)
            probe = self.normalize(clause._replace(word=".set", text=f".set {_PROBE}, {clause.operands.text}"))
            value = self.measure([*self.clauses, *probe], _PROBE)
            if value is None or value.symbols:
                raise
            return value.constant

    def _is_defined(self, name: str) -> bool:
        """A declaration defines nothing, nor does an equate until all that it names is defined."""
        waiting, seen = [name], {name}
        while waiting:
            value = self.outline.equates.get(name := waiting.pop())
            if value is None and name not in self.outline.placed:
                return False
            if isinstance(value, str) and name not in self.symbols.values:
                waiting += (fresh := set(IDENTIFIER.findall(value)) - seen)
                seen |= fresh
        return True

    def call_macro(self, clause: Clause) -> bool:
        called = _FIRST_WORD.match(clause.text) if self._macros else None
        macro = self._macros.get(called[1].lower()) if called else None
        if called is None or macro is None:
            return False
        name = called[1].lower()
        bindings = _bind(macro, clause.field.part(called.end())) | {
            "@": str(self._calls.total()),
            "+": str(self._calls[name]),
        }
        self._calls[name] += 1
        self.push("macro", self._instantiate(macro.body, [bindings]), clause)
        return True

    def normalize(self, clause: Clause) -> Iterator[Clause]:
        clause = self._as_equate(clause)
        if clause.kind is Kind.LABEL and clause.text.isdigit():
            self._numbered[clause.text] += 1
            clause = clause._replace(text=self._local_name(clause.text, 0))
            self._awaited.pop(clause.text, None)
        if clause.kind in (Kind.OPERATION, Kind.DIRECTIVE) and _LOCAL.search(clause.text):
            here = self._local_name(f"here{len(self.clauses)}", 0)
            text = _LOCAL.sub(lambda found: self._reference(found, clause, here), clause.text)
            if here in text:
                yield Clause(Kind.LABEL, here, clause.at)
            clause = clause._replace(text=text)
        yield clause

    def _as_equate(self, clause: Clause) -> Clause:
        """`name = value` looks like an operation, and is one unless the name is declared as a symbol."""
        found = _ASSIGNMENT.fullmatch(clause.text) if clause.kind is Kind.OPERATION else None
        if found is None or found[1] not in self._declared or found[1] in self.outline.placed:
            return clause
        names = IDENTIFIER.findall(clause.text)
        if any(name in self.outline.variables or name.lower() in self.machine.registers for name in names):
            return clause
        return clause._replace(kind=Kind.DIRECTIVE, word=".set", text=f".set {found[1]}, {found[2].strip()}")

    def _local_name(self, number: str, ahead: int) -> str:
        return f".Llocal_{number}_{self._numbered[number] + ahead}"

    def _reference(self, found: re.Match[str], clause: Clause, here: str) -> str:
        number, direction, dot = found.groups()
        if dot and (clause.kind is Kind.OPERATION or clause.word in EQUATES["gnu"]):
            return here  # the operation may move, and the symbol is used elsewhere
        if not number or clause.word in (".file", ".section"):
            return found[0]
        name = self._local_name(number, direction == "f")
        if direction == "f":
            self._awaited.setdefault(name, clause.field.part(*found.span()))
        elif not self._numbered[number]:
            raise clause.field.part(*found.span()).error(f"no label `{number}:` comes before")
        return name

    def _define(self, clause: Clause) -> None:
        body = self.body(clause, (".macro",), (".endm", ".endmacro"))
        name, *parameters = _arguments(clause.operands) or [clause.operands]
        if name.name().lower() in self._macros:
            raise name.error(f"the macro `{name.text}` is already defined")
        defaults, qualifiers = {}, {}
        for parameter in parameters:
            found = _PARAMETER.fullmatch(parameter.text)
            if found is None:
                raise parameter.error(f"`{parameter.text}` is not a parameter")
            defaults[found[1]], qualifiers[found[1]] = (found[3] or "").strip('"'), found[2]
        required = tuple(parameter for parameter, qualifier in qualifiers.items() if qualifier == "req")
        self._macros[name.text.lower()] = _Macro(defaults, required, "vararg" in qualifiers.values(), body)

    def _purge(self, clause: Clause) -> None:
        if self._macros.pop(clause.operands.name().lower(), None) is None:
            raise clause.operands.error(f"there is no macro `{clause.operands.text}`")

    def _repetition(self, clause: Clause) -> None:
        body = self.body(clause, _REPETITIONS, (".endr",))
        if clause.word in (".rept", ".rep"):
            self.repeat(clause, body, self._constant(clause))
            return
        symbol, *members = _arguments(clause.operands) or [clause.operands]
        name, values = symbol.name(), [member.unquoted() for member in members]
        rounds = list("".join(values)) if clause.word == ".irpc" else values
        self.push("loop", self._instantiate(body, ({name: value} for value in rounds)), clause)

    def _instantiate(self, body: Sequence[Line], rounds: Iterable[Mapping[str, str]]) -> Iterator[Line]:
        for bindings in rounds:
            for line in body:
                yield line.rewritten(self._with_arguments(line, bindings)) if "\\" in line.code else line

    def _with_arguments(self, line: Line, bindings: Mapping[str, str]) -> str:
        pieces = _REFERENCE.split(line.code)  # text and references by turns
        for index in range(1, len(pieces), 2):
            name = pieces[index]
            pieces[index] = "" if name == "()" else bindings.get(name, f"\\{name}")
        self.check_length(sum(map(len, pieces)), line.at)
        return "".join(pieces)

    def _include_bytes(self, clause: Clause) -> None:
        """As `.byte` lines, since the output stands alone."""
        name, *window = clause.arguments(1, 3)
        content = source.load(self.find(name), clause.at).encode("utf-8", "surrogateescape")
        bounds = [self.symbols.constant(member) if member.text else 0 for member in window]
        if any(bound < 0 for bound in bounds):
            raise clause.operands.error("the skip and the count of `.incbin` cannot be negative")
        content = content[bounds[0] if bounds else 0 :][: bounds[1] if len(bounds) > 1 else None]
        rows = (content[start : start + _BYTES_A_LINE] for start in range(0, len(content), _BYTES_A_LINE))
        self.push("include", (Line(f".byte {','.join(map(str, row))}", clause.at) for row in rows), clause)

    def _complain(self, clause: Clause) -> None:
        message = clause.operands.unquoted() or f"`{clause.word}` was reached"
        if clause.word != ".warning":
            raise clause.error(message)
        self.faults.warnings.append(Diagnostic(message, clause.at, severity="warning"))


def _arguments(operands: Field) -> list[Field]:
    """Commas separate arguments, and so does white space that no operator touches."""
    arguments = []
    for member in operands.members():
        start = depth = 0
        for mark in _GAP.finditer(member.text):
            depth += (mark[0] == "(") - (mark[0] == ")")
            if mark[0].isspace() and depth == 0:
                arguments.append(member.part(start, mark.start()))
                start = mark.end()
        arguments.append(member.part(start))
    return arguments


def _bind(macro: _Macro, operands: Field) -> dict[str, str]:
    bindings, names = dict(macro.defaults), list(macro.defaults)
    for position, argument in enumerate(_arguments(operands)):
        keyword = _KEYWORD.fullmatch(argument.text)
        if keyword and keyword[1] in bindings:
            bindings[keyword[1]] = keyword[2].strip('"')
        elif position >= len(names):
            raise argument.error(f"too many arguments: the macro takes {len(names)}")
        elif macro.variadic and position == len(names) - 1:
            bindings[names[position]] = operands.text[argument.at.column - operands.at.column :]
            break
        elif argument.text:
            bindings[names[position]] = argument.unquoted()
    if missing := [name for name in macro.required if not bindings[name]]:
        raise operands.error(f"the macro needs an argument for `{missing[0]}`")
    return bindings
