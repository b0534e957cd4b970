"""Give C's symbols and variables names that the machine's assembly reads as just that."""

import re
from functools import cache

from isa.diagnostics import Diagnostic, Error, Span
from isa.machine import Machine
from isa.select.matching import assign
from isa.semantics import Read, Symbolic
from isa.values import Immediate, Scope
from ppca.frontend.llvm.syntax import WORD, Module, is_private
from ppca.ir.emission import unused_name


def identifier(name: str) -> str:
    return re.sub(r"\W", "_", name.lstrip("."), flags=re.ASCII).lstrip("0123456789") or "_"


class Symbols:
    def __init__(self, module: Module, machine: Machine) -> None:
        self.machine, self.taken = machine, set[str]()
        self.used: dict[str, None] = {}  # the symbols whose addresses have been asked for, in that order
        self.warnings: list[Diagnostic] = []
        self._names: dict[str, str] = {}
        for each in sorted(module.symbols, key=lambda each: is_private(each.linkage)):
            if (name := self.declare(each.name)) != each.name and not is_private(each.linkage):
                message = f"`{each.name}` cannot be a symbol in {machine.name}'s assembly, where it is called `{name}`"
                self.warnings += [Diagnostic(message, each.at, severity="warning")] * ("." not in each.name)

    def declare(self, name: str) -> str:
        stem = identifier(name)
        self._names[name] = unused_name(f"_{stem}" if stem.lower() in self.machine.registers else stem, self.taken)
        return self._names[name]

    def __getitem__(self, name: str) -> str:
        return self._names.get(name) or self.declare(name)

    def address(self, name: str) -> Symbolic:
        self.used[name] = None
        return Symbolic(Immediate.address_of(self[name]), WORD)

    def label(self, stem: str) -> str:
        return unused_name(f".L{stem}" if self.machine.dialect == "gnu" else stem, self.taken)


@cache
def variable_stem(name: str, machine: Machine) -> str:
    """A name that is a register, or a keyword where a register may stand, gets an underscore."""
    stem = identifier(name)
    variable = machine.variable(stem, machine.kinds(WORD)[0])
    copy = assign(machine, variable, Read(variable), machine.flags)
    try:
        readings = machine.instructions.read(str(copy), Span("", 1), Scope({stem: variable}.get, lambda _: None))
    except Error:  # a machine whose copy needs an immediate is not likely to have such keywords
        readings = []
    plain = copy is None or all(op.args.count(variable) == copy.args.count(variable) for op in readings)
    return stem if plain and stem.lower() not in machine.registers else f"{stem}_"
