"""TI's substitution symbols, macros, loops, conditions, structures and local labels.

A substitution symbol stands for text. It is replaced wherever it is a whole word outside quotes, and
anywhere at all when written `:name:`. A macro's parameters are such symbols, local to the call.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from isa.assembly.clauses import IDENTIFIER, NAME, Clause, Field, Kind
from isa.assembly.data import INTEGER_SIZES
from isa.assembly.expansion import EQUATES, Expander
from isa.assembly.faults import Faults
from isa.assembly.placement import round_up
from isa.assembly.source import QUOTED, Line
from isa.diagnostics import Diagnostic
from isa.machine import Machine

DEFAULT_PASSES = 1024  # of a `.loop` without a count

_SYMBOL = r"(?:[^\W\d]|\$)[\w$]*+"
_FORCED = re.compile(rf":({_SYMBOL}):")
_WORD = re.compile(rf"{QUOTED}|(?<![\w.$])({_SYMBOL})")
_FUNCTION = re.compile(r"\$(isdefed|isname|iscons|isreg|symlen|symcmp|firstch|lastch)\(([^()]*)\)", re.I)
_TARGET = re.compile(rf"\.(?:asg|eval)\b.*(,\s*{_SYMBOL}\s*)$|(\.(?:var|macro|unasg)\b.*)", re.I)
_UNIQUE = re.compile(rf"{QUOTED}|(?<![\w.$])(?:({_SYMBOL})\?|(\$[0-9])(?![\w.$]))")
_HERE = re.compile(r"(?<![\w.$'])\$(?![\w.$'])")
_INNER_LABEL = re.compile(rf"\(\s*({NAME})\s*:")  # the assembler defines it, from the operation that holds it
_FIRST_WORD = re.compile(rf"({NAME})(?:\s+|$)(?![-+]?=)")
_MEMBER = re.compile(rf"\s*(?:({_SYMBOL}):?)?\s*(\.\w+)\s*(.*?)\s*$")
_MEMBER_SIZES = INTEGER_SIZES | {".float": 4, ".double": 8, ".string": 1, ".space": 1}
_SECTIONS = (".text", ".ptext", ".data", ".sect")


@dataclass(frozen=True)
class _Macro:
    parameters: tuple[str, ...]
    body: Sequence[Line]


@dataclass
class _Structure:
    size: int = 0
    boundary: int = 1
    offsets: dict[str, int] = field(default_factory=dict)


class TiExpander(Expander):
    conditions = (".if",)

    def __init__(self, machine: Machine, include_dirs: Sequence[Path], faults: Faults) -> None:
        super().__init__(machine, include_dirs, faults)
        self._macros: dict[str, _Macro] = {}
        self._structures: dict[str, _Structure] = {}
        self._assigned: dict[str, str] = {}
        self._calls = 0
        self._block_number = 0  # the scope of the labels `$0` to `$9`
        self.commands |= {
            ".macro": self._define,
            ".mexit": lambda clause: self.leave("macro", clause),
            ".var": self._declare_local,
            ".asg": self._assign,
            ".eval": self._assign,
            ".unasg": self._unassign,
            ".loop": self._loop,
            ".break": self._break,
            ".endloop": self.stray,
            ".struct": self._structure,
            ".endstruct": self.stray,
            ".tag": self._tag,
            ".newblock": self._new_block,
            ".emsg": self._complain,
            ".wmsg": self._complain,
            ".mmsg": self._complain,
        }

    def substitute(self, line: Line) -> Line:
        local = self._local()
        code = line.code
        if local or self._assigned or "$" in code:
            bindings = self._assigned | local
            code = self._replace(_FORCED, code, bindings, line)
            target = _TARGET.search(code)
            end = target.start(target.lastindex or 0) if target else len(code)
            head = _FUNCTION.sub(lambda call: str(self._function(call, bindings)), code[:end])
            code = self._replace_words(head, bindings, line) + code[end:]
        if "?" in code or "$" in code:
            scope = local.get("?", f"0{self._block_number}")
            code = _UNIQUE.sub(lambda m: f"{m[1] or m[2]}${scope}" if m.lastindex else m[0], code)
        return line.rewritten(code)

    def holds(self, condition: Clause) -> bool:
        return self.symbols.constant(condition.operands) != 0

    def call_macro(self, clause: Clause) -> bool:
        called = _FIRST_WORD.match(clause.text) if self._macros else None
        macro = self._macros.get(called[1].lower()) if called else None
        if called is None or macro is None:
            return False
        arguments = clause.field.part(called.end()).members()
        values = [argument.unquoted() for argument in arguments]
        if values and not macro.parameters:
            raise arguments[0].error("too many arguments: the macro takes none")
        last = len(macro.parameters) - 1  # takes whatever is left
        values = values[:last] + [""] * (last - len(values)) + [",".join(values[last:])]
        self._calls += 1
        bindings = dict(zip(macro.parameters, values, strict=False)) | {"?": str(self._calls)}
        self.push("macro", macro.body, clause).bindings = bindings
        return True

    def normalize(self, clause: Clause) -> Iterator[Clause]:
        if clause.kind is Kind.OPERATION:
            self.outline.labels.update(_INNER_LABEL.findall(clause.text))
        if clause.word in _SECTIONS:
            self._new_block(clause)
        elif clause.kind is Kind.LABEL and clause.text.lower() in self._macros and clause.lacks_colon:
            raise clause.error(f"in column 1 the macro `{clause.text}` would be a label", "indent it")
        elif (clause.kind is Kind.OPERATION or clause.word in EQUATES) and _HERE.search(clause.text):
            here = f"$here{len(self.clauses)}"  # the operation may move, and the symbol is used elsewhere
            yield Clause(Kind.LABEL, here, clause.at)
            clause = clause._replace(text=_HERE.sub(here, clause.text))
        yield clause

    def _local(self) -> dict[str, str]:
        return next((frame.bindings for frame in reversed(self.frames) if frame.kind == "macro"), {})

    def _replace(self, pattern: re.Pattern[str], code: str, bindings: Mapping[str, str], line: Line) -> str:
        growth = sum(len(bindings.get(name, "")) for name in pattern.findall(code))
        self.check_length(len(code) + growth, line.at)
        return pattern.sub(lambda found: bindings.get(found[1], found[0]), code)

    def _replace_words(self, code: str, bindings: Mapping[str, str], line: Line) -> str:
        """Replace symbols, then the symbols in their values, but none within its own value."""
        pieces, length = [], 0
        pending: list[tuple[str, int, frozenset[str]]] = [(code, 0, frozenset())]
        while pending:
            text, start, active = pending.pop()
            words = _WORD.finditer(text, start)
            word = next((found for found in words if found[1] in bindings and found[1] not in active), None)
            pieces.append(text[start : word.start() if word else None])
            length += len(pieces[-1]) + 100 * bool(active and word)
            self.check_length(length, line.at)
            if word and word[1] in self._local():  # an argument was substituted where it was written
                pending += [(text, word.end(), active), (bindings[word[1]], 0, frozenset(bindings))]
            elif word:
                pending += [(text, word.end(), active), (bindings[word[1]], 0, active | {word[1]})]
        self.charge(length, line.at)
        return "".join(pieces)

    def _function(self, call: re.Match[str], bindings: Mapping[str, str]) -> int:
        written = [argument.strip() for argument in call[2].split(",")]
        first, second, *_ = [bindings.get(text, text.strip("\"'")) for text in [*written, ""]]
        results = {
            "isdefed": self.outline.defines(first) or first in self._assigned,
            "isname": bool(IDENTIFIER.fullmatch(first)),
            "iscons": first[:1].isdigit(),
            "isreg": first.lower() in self.machine.visible or first in self.outline.variables,
            "symlen": len(first),
            "symcmp": (first > second) - (first < second),
            "firstch": first.find(second) + 1,
            "lastch": first.rfind(second) + 1,
        }
        return int(results[call[1].lower()])

    def _define(self, clause: Clause) -> None:
        body = self.body(clause, (".macro",), (".endm",))
        parameters = tuple(parameter.name() for parameter in clause.operands.members())
        self._macros[clause.named().text.lower()] = _Macro(parameters, body)

    def _declare_local(self, clause: Clause) -> None:
        if not self._local():
            raise clause.error("`.var` stands outside any macro")
        self._local().update((name.name(), "") for name in clause.arguments(1))

    def _assign(self, clause: Clause) -> None:
        target = clause.arguments(2)[-1]
        value = clause.operands.part(0, clause.operands.text.rindex(","))
        text = str(self.symbols.constant(value)) if clause.word == ".eval" else value.unquoted()
        (self._local() if target.name() in self._local() else self._assigned)[target.text] = text

    def _unassign(self, clause: Clause) -> None:
        self._assigned.pop(clause.operands.name(), None)

    def _loop(self, clause: Clause) -> None:
        body = self.body(clause, (".loop",), (".endloop",))
        self.repeat(clause, body, self.symbols.constant(clause.operands) if clause.operands.text else DEFAULT_PASSES)

    def _break(self, clause: Clause) -> None:
        if not clause.operands.text or self.holds(clause):
            self.leave("loop", clause)

    def _new_block(self, _: Clause) -> None:
        self._block_number += 1

    def _structure(self, clause: Clause) -> None:
        """Define the offsets of a structure's members. Its lines stay, as the output's data may use them."""
        (members, closer), *_ = self.block(clause, (), (".endstruct",), ())
        structure = _Structure(self.symbols.constant(clause.operands) if clause.operands.text else 0)
        self._retain(clause.printed, clause)
        for line in map(self.substitute, [*members, closer]):
            code = Field(line.code, line.at)
            self.clauses.append(Clause(Kind.RETAINED, " ".join(line.code.split()), line.at, comments=line.comments))
            if member := _MEMBER.match(line.code):
                self._add_member(structure, member[1], code.part(*member.span(2)), code.part(*member.span(3)))
            elif line.code:
                raise code.part(0).error("a structure holds only members, such as `name .word`")
        if clause.subject:
            self._structures[clause.subject.text] = structure
        for name, offset in structure.offsets.items():
            self.equate(f"{clause.subject.text}.{name}" if clause.subject else name, str(offset))

    def _add_member(self, structure: _Structure, name: str | None, kind: Field, operand: Field) -> None:
        word, inner = kind.text.lower(), _Structure()
        if word == ".endstruct":
            if name:
                self.equate(name, str(structure.size))
            return
        if word == ".tag":
            inner = self._known_structure(operand)
        elif word in _MEMBER_SIZES:
            inner.boundary = _MEMBER_SIZES[word]
            inner.size = inner.boundary * (self.symbols.constant(operand) if operand.text else 1)
        else:
            raise kind.error(f"`{kind.text}` cannot be a member of a structure")
        offset = round_up(structure.size, inner.boundary)
        structure.size, structure.boundary = offset + inner.size, max(structure.boundary, inner.boundary)
        if name:
            self.charge(100 * len(inner.offsets), kind.at)
            structure.offsets[name] = offset
            structure.offsets |= {f"{name}.{part}": offset + at for part, at in inner.offsets.items()}

    def _known_structure(self, name: Field) -> _Structure:
        if name.text not in self._structures:
            raise name.error(f"there is no structure `{name.text}`")
        return self._structures[name.text]

    def _tag(self, clause: Clause) -> None:
        name = clause.named().text
        for member, offset in self._known_structure(clause.operands).offsets.items():
            self.charge(0, clause.at)
            self.equate(f"{name}.{member}", f"{name}+{offset}")
        self._retain(clause.printed, clause)

    def _retain(self, text: str, clause: Clause) -> None:
        self.clauses.append(Clause(Kind.RETAINED, text, clause.at))

    def _complain(self, clause: Clause) -> None:
        message = clause.operands.unquoted() or f"`{clause.word}` was reached"
        if clause.word == ".emsg":
            raise clause.error(message)
        self.faults.warnings.append(Diagnostic(message, clause.at, severity="warning"))
