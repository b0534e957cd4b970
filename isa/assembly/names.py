"""Turn an operation's text into the operations that it may be, given what names mean at its line."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from isa.assembly.clauses import Field
from isa.assembly.expressions import Malformed, NoValue
from isa.assembly.faults import suggestion
from isa.assembly.symbols import Symbols
from isa.diagnostics import Diagnostic, Error
from isa.forms import Op
from isa.machine import Machine
from isa.values import Immediate, Register, Scope

_UNDECLARED = "undeclared variable"
_NUMBER = re.compile(r"\s*-?(?:[0-9]+|0x[0-9a-f]+)", re.I)
MOST_REMEMBERED = 1 << 16


class Names:
    """The variables and register aliases in force, over the machine's own registers."""

    def __init__(self, machine: Machine, symbols: Symbols, serial: bool) -> None:
        self.machine = machine
        self.symbols = symbols
        self.serial = serial
        self._bound: dict[str, Register] = {}
        self._declarations: Counter[str] = Counter()
        self._dummies: set[Register] = set()
        self._read: dict[str, list[Op]] = {}  # by text, until a name changes its meaning
        self._valueless: NoValue | None = None
        self._names_symbol = False  # the text being matched may do so

    def register(self, name: str) -> Register | None:
        if found := self._bound.get(name) or self.machine.visible.get(name.lower()):
            return found
        stem, _, half = name.rpartition(".")
        pair = self._bound.get(stem)
        if pair and pair.virtual and len(pair.units) == 2 and half.lower() in ("lo", "hi"):
            return self.machine.halves(pair)[half.lower() == "hi"]
        return None

    def declare(self, name: Field, kind: str, dummy: bool = False) -> Register:
        self._declarations[name.name()] += 1
        count = self._declarations[name.text]
        variable = self.machine.variable(name.text, kind, f"{name.text}#{count}" if count > 1 else None)
        self.bind(name, variable)
        if dummy:
            self._dummies.add(variable)
        return variable

    def bind(self, name: Field, register: Register | None) -> None:
        """Give `name` a new meaning: a register, or none because it has become a constant."""
        if register is None:
            self._bound.pop(name.text, None)
        elif name.text.lower() in self.machine.visible:
            raise name.error(f"`{name.text}` is a register, so nothing else can have that name")
        else:
            self._bound[name.text] = register
        self._read.clear()

    def undeclared(self, name: Field) -> Diagnostic:
        advice = suggestion(name.text, [*self._bound, *self.symbols.outline.equates, *self.symbols.outline.labels])
        if name.text in self.symbols.outline.variables:
            advice = "its declaration must come before it is used"
        elif not self.serial:  # the chip may well have a register that its description lacks
            advice = advice or f"if it is another file's, declare it with `.ref {name.text}`" * (
                self.machine.dialect == "ti"
            )
            return Diagnostic(f"the machine's description has no register `{name.text}`", name.at, help=advice)
        elif not advice:
            advice = f"declare it with `.reg CLASS {name.text}`"
            advice += f", or with `.ref {name.text}` if it is another file's symbol" * (self.machine.dialect == "ti")
        return Diagnostic(f"{_UNDECLARED} `{name.text}`", name.at, help=advice)

    def operations(self, text: Field, comments: tuple[str, ...] = ()) -> list[Op]:
        """The candidates for `text`, preferred first."""
        if text.text not in self._read:
            self._read[text.text] = self._recalled(text)
        return [Op(op.form, op.args, text.at, comments) for op in self._read[text.text]]

    def _recalled(self, text: Field) -> list[Op]:
        """Text that names nothing of its file's own is the same in any. Most of an output was read in its source."""
        common = {} if self._bound else _common(self.machine)
        if (ops := common.get(text.text)) is None:
            self._names_symbol = False
            ops = self._match(text)
            if not self._names_symbol and len(common) < MOST_REMEMBERED:
                common[text.text] = ops
        return ops

    def _match(self, text: Field) -> list[Op]:
        self._valueless = None
        try:
            ops = self.machine.instructions.read(text.text, text.at, Scope(self.register, self._evaluate))
        except Error as error:
            if not (ops := self._with_homonyms(text)):
                raise Error(*(self._explained(found, text) for found in error.diagnostics)) from None
        # Where a label and a variable share a name, a jump means the label.
        ops = [op for op in ops if any(map(self._bound.get, _symbols(op)))] or ops
        ops = self._without_unknown_symbols(ops, text)
        for read in ops[0].reads if self._dummies else ():
            if read.register in self._dummies:
                raise _find(read.register.name, text).error(f"`{read.register}` is a dummy, and may not be read")
        return ops

    def _with_homonyms(self, text: Field) -> list[Op]:
        """A compiler may name a variable `fp`, and GNU's assembler takes it. In a serial source it may be a slip."""
        if self.machine.dialect == "gnu":
            with suppress(Error):
                scope = Scope(self.register, partial(self._evaluate, any_name=not self.serial), homonyms=True)
                return self.machine.instructions.read(text.text, text.at, scope)
        return []

    def _evaluate(self, text: str, any_name: bool = False) -> Immediate | None:
        self._names_symbol |= not _NUMBER.fullmatch(text)
        try:
            value = self.symbols.operand(text.strip())
        except Malformed:
            return None
        except NoValue as fault:
            self._valueless = fault
            return None
        names = (name for name, _ in value.symbols if not any_name)
        return None if any(self.register(n) and n not in self.symbols.outline.labels for n in names) else value

    def _explained(self, fault: Diagnostic, text: Field) -> Diagnostic:
        if fault.at and fault.message.startswith(_UNDECLARED):
            start = fault.at.column - text.at.column
            return self.undeclared(text.part(start, start + fault.at.length))
        if self._valueless and fault.message.startswith("unknown instruction"):
            return replace(fault, message=str(self._valueless), help="")
        return fault

    def _without_unknown_symbols(self, ops: list[Op], text: Field) -> list[Op]:
        if known := [op for op in ops if not self._unknown(op)]:
            return known
        names = [_find(name, text) for name in self._unknown(ops[0])]
        if self.machine.dialect == "ti":
            raise Error(*map(self.undeclared, names))
        advice = suggestion(names[0].text, self.symbols.outline.labels)
        raise names[0].error(f"there is no label `{names[0].text}`", advice)

    def _unknown(self, op: Op) -> list[str]:
        """The undefined symbols that cannot be another file's.

        TI's assembler wants those declared, so any but a jump's target is probably a misspelt variable."""
        if self.machine.dialect == "gnu":
            suspects = [name for name in _symbols(op) if name.startswith(".L") and "@" not in name]
        else:
            suspects = [] if op.form.transfers_control and not op.form.settings.load else _symbols(op)
        return [name for name in suspects if not self.symbols.outline.defines(name)]


@lru_cache(maxsize=8)
def _common(machine: Machine) -> dict[str, list[Op]]:
    return {}


def _symbols(op: Op) -> list[str]:
    return [name for arg in op.args if isinstance(arg, Immediate) for name, _ in arg.symbols]


def _find(name: str, text: Field) -> Field:
    """The last mention of a name, which is a source if any is."""
    mentions = list(re.finditer(rf"(?<![\w.$]){re.escape(name)}(?![\w$])", text.text))
    return text.part(*mentions[-1].span()) if mentions else Field(name, text.at)
