"""Follow the directives that switch sections.

A switch is printed so that it does not depend on those before it: `.previous` and `.popsection` become
the directive that opened their section. A pass may then add, move or drop one.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from isa.assembly.clauses import Clause, Field
from isa.assembly.placement import FIRST_SECTION
from isa.assembly.program import Section
from isa.diagnostics import Error

_CODE_SECTIONS = (".text", ".ptext", ".init", ".fini")
_CONSTANT_SECTIONS = (".rodata", ".const")
RELOCATED_CONSTANTS = ".data.rel.ro"  # only the loader writes to it


class Sections:
    def __init__(self, dialect: str) -> None:
        self.current = FIRST_SECTION
        self._previous = FIRST_SECTION
        self._pushed: list[tuple[Section, Section]] = []
        self._opened = {FIRST_SECTION.name: FIRST_SECTION}
        self.handlers: dict[str, Callable[[Clause], Section]]
        if dialect == "gnu":
            self.handlers = {
                **dict.fromkeys((".text", ".data", ".bss", ".rodata", ".tdata", ".tbss"), self._standard),
                ".section": self._named,
                ".subsection": self._subsection,
                ".pushsection": self._push,
                ".popsection": self._pop,
                ".previous": lambda clause: self._return_to(self._previous, clause),
            }
        else:
            self.handlers = {**dict.fromkeys((".text", ".data", ".ptext"), self._standard), ".sect": self._named}

    def _standard(self, clause: Clause) -> Section:
        if clause.operands.text not in ("", "0"):
            raise _no_subsections(clause.operands)
        return self._enter(_section(clause.word, "", clause.printed), clause)

    def _subsection(self, clause: Clause) -> Section:
        if clause.operands.text not in ("", "0"):
            raise _no_subsections(clause.operands)
        return self._return_to(self.current, clause)

    def _named(self, clause: Clause) -> Section:
        name, *rest = (member.unquoted() for member in clause.arguments(1))
        if clause.word == ".sect":
            return self._enter(_section(name, "", clause.printed), clause)
        if rest and rest[0].isdigit():
            raise _no_subsections(clause.operands)
        flags, text = rest[0] if rest else "", f".section {clause.operands.text}"
        group, marks = _identity(flags, rest[2:])
        if "?" in flags and self.current.group:
            group, text = self.current.group, self._in_current_group(clause)
        # The assembler keeps sections of one name apart if they differ in any of these.
        if marks := [group, *marks] if group else marks:
            name = f"{name}.[{','.join(marks)}]"
        return self._enter(replace(_section(name, flags, text), group=group), clause)

    def _in_current_group(self, clause: Clause) -> str:
        """The directive with its flag `?`, which means the group of the current section, spelled out."""
        name, flags, *rest = (member.text for member in clause.arguments(2))
        rest = rest or ["@progbits"]
        before = 1 + ("M" in flags) + ("o" in flags)
        rest[before:before] = [self.current.group] + ["comdat"] * ("comdat" in self._opened[self.current.name].text)
        return f".section {','.join((name, flags.replace('?', 'G'), *rest))}"

    def _push(self, clause: Clause) -> Section:
        self._pushed.append((self.current, self._previous))
        return self._named(clause)

    def _pop(self, clause: Clause) -> Section:
        if not self._pushed:
            raise clause.error("`.popsection` has no `.pushsection` before it")
        section, self.current = self._pushed.pop()
        return self._return_to(section, clause)

    def _return_to(self, section: Section, clause: Clause) -> Section:
        return self._enter(self._opened[section.name], clause)

    def _enter(self, section: Section, clause: Clause) -> Section:
        first = self._opened.setdefault(section.name, section)
        self._previous, self.current = self.current, replace(first, text=section.text, at=clause.at)
        return self.current


def _no_subsections(number: Field) -> Error:
    return number.error("subsections are not supported", "use a section with a name of its own")


def _section(name: str, flags: str, text: str) -> Section:
    executable = "x" in flags or any(f"{name}.".startswith(f"{prefix}.") for prefix in _CODE_SECTIONS)
    writable = "w" in flags if flags else not (executable or name.startswith(_CONSTANT_SECTIONS))
    return Section(name, executable, writable and not f"{name}.".startswith(f"{RELOCATED_CONSTANTS}."), text)


def _identity(flags: str, operands: Sequence[str]) -> tuple[str, list[str]]:
    """The group, and the linked symbol and `unique` id, among the operands that follow a section's type."""
    rest = list(operands["M" in flags :])
    linked = [rest.pop(0)] if "o" in flags and rest else []
    group = rest.pop(0) if "G" in flags and rest else ""
    return group, linked + [word for word in rest if word != "comdat"]
