"""The values of a file's symbols, at the point that reading has reached.

Expansion keeps one table, for its conditions and counts, and leaves an `Outline` of the whole file.
Building starts another from that outline, and so can look ahead to what is defined further down.

A use of a symbol holds the symbol's value, unless the linker tells the two apart: it may replace a weak
or exported alias, and it leaves an alias on this file's definition when it replaces the weak original.
"""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from isa.assembly import expressions, limits
from isa.assembly.clauses import Field
from isa.assembly.expressions import Malformed, NoValue
from isa.values import HERE, Immediate, is_formula


class Anchor(NamedTuple):
    """Where a label in data lies. Within one fragment of a section, distances are certain."""

    section: str
    fragment: int
    offset: int


Anchors = Mapping[str, Anchor]


@dataclass
class Outline:
    labels: set[str] = field(default_factory=set)  # and symbols that are reserved, or declared as external
    placed: set[str] = field(default_factory=set)  # the labels that the file itself defines
    variables: set[str] = field(default_factory=set)
    equates: dict[str, int | str] = field(default_factory=dict)  # the first value, or its expression
    steady: set[str] = field(default_factory=set)  # constants that are set once, above all code
    reassigned: set[str] = field(default_factory=set)
    weak: set[str] = field(default_factory=set)
    interposable: set[str] = field(default_factory=set)  # global, so that a dynamic linker may take another

    def defines(self, name: str) -> bool:
        return name in self.labels or name in self.equates


class Symbols:
    def __init__(self, dialect: str, outline: Outline, anchors: Anchors) -> None:
        self.dialect = dialect
        self.outline = outline
        self.anchors = anchors
        self.values: dict[str, Immediate] = {}
        self._aliases: dict[str, Immediate] = {}  # the values of the symbols whose uses hold their names
        self.measured: set[str] = set()  # the labels whose distances were asked for
        self._resolving: list[str] = []

    def assign(self, name: str, value: Immediate) -> str:
        """Returns the symbol that later uses mean: `name`, or a new one that this value alone must be given."""
        outline = self.outline
        of_weak = any(symbol in outline.weak or symbol in self._aliases for symbol, _ in value.symbols)
        if name in outline.reassigned:
            alias = self._unused_name() if of_weak else None
        else:
            alias = (
                name if of_weak or name in outline.weak or (value.symbols and name in outline.interposable) else None
            )
        if alias:
            self._aliases.pop(alias, None)
            self._aliases[alias] = self._through_aliases(value)
        self.values[name] = Immediate.address_of(alias) if alias else value
        return alias or name

    def evaluate(self, text: str, exact: bool = False) -> Immediate:
        """`exact` looks through aliases, as the assembler does for a count. Raises `Malformed` or `NoValue`."""
        steps = expressions.parse(text, self.dialect)
        value_of = (lambda name: self._through_aliases(self._value_of(name))) if exact else self._value_of
        return expressions.evaluate(steps, self.dialect, value_of, self._fold, self._is_number)

    def value(self, expression: Field, exact: bool = False) -> Immediate:
        try:
            return self.evaluate(expression.text, exact)
        except Malformed:
            found = f"`{expression.text}` is not an expression" if expression.text else "a value is missing here"
            raise expression.error(found) from None
        except NoValue as fault:
            raise expression.error(str(fault)) from None

    def constant(self, expression: Field) -> int:
        value = self.value(expression, exact=True)
        if names := [name for name, _ in value.symbols if not is_formula(name)]:
            raise expression.error(f"a constant is needed, and `{names[0]}` has no known value here")
        return value.constant

    def count(self, expression: Field) -> Immediate:
        """A constant, or a distance that the layout will know."""
        value = self.value(expression, exact=True)
        if self.dialect == "gnu" and expressions.is_distance(value) and self.is_placed(value):
            return value
        return Immediate(self.constant(expression))

    def is_placed(self, value: Immediate) -> bool:
        return all(name == HERE or is_formula(name) or name in self.outline.placed for name, _ in value.symbols)

    def operand(self, text: str) -> Immediate:
        """An operation's immediate, spelled so that it means the same in any form, anywhere in the file."""
        steps, value = expressions.parse(text, self.dialect), self.evaluate(text)
        names = [step.text for step in steps if step.kind == "name"]
        if self._binds_locally(names, value):
            return replace(value, text=text)
        if relocation := next((step.text for step in steps if step.kind == "relocate"), None):
            return _spelled_with_relocation(value, relocation)
        if self.dialect == "gnu" and len(value.symbols) > 1 and self.outline.reassigned.isdisjoint(names):
            return replace(value, text=text)  # the assembler works out a distance only as it was bracketed
        if value.symbols:
            return value if self.dialect == "gnu" or len(steps) == 1 else replace(value, text=f"({value})")
        if not self.outline.steady.issuperset(names) or "'" in text:
            return value
        if len(steps) == 1 or (len(steps) == 2 and text.startswith("-")) or _is_enclosed(text):
            return replace(value, text=text)
        return replace(value, text=f"({text})") if names else value

    def _unused_name(self) -> str:
        names = (f".Lalias_{number}" for number in itertools.count(len(self._aliases)))
        return next(name for name in names if name not in self._aliases and not self.outline.defines(name))

    def _binds_locally(self, names: Sequence[str], value: Immediate) -> bool:
        """Whether a global is named by a local alias, which a shared library may reach without its tables."""
        outline = self.outline
        aliased = any(name in outline.equates and name not in outline.steady for name in names)
        fixed = outline.reassigned.isdisjoint(names)
        return aliased and fixed and any(name in outline.interposable for name, _ in value.symbols)

    def _value_of(self, name: str) -> Immediate:
        if name in self.values:
            return self.values[name]
        first = self.outline.equates.get(name)
        if first is None:
            return Immediate.address_of(name)
        if name in self._resolving:
            raise NoValue(f"`{name}` is defined in terms of itself")
        if len(self._resolving) >= limits.EXPRESSION_DEPTH:
            raise NoValue(f"definitions refer ahead deeper than the limit of {limits.EXPRESSION_DEPTH}")
        self._resolving.append(name)
        try:
            value = Immediate(first) if isinstance(first, int) else self.evaluate(first)
            if name in self.outline.reassigned:
                self.values[name] = value
            else:
                self.assign(name, value)
        finally:
            self._resolving.pop()
        return self.values[name]

    def _through_aliases(self, value: Immediate) -> Immediate:
        if not any(name in self._aliases for name, _ in value.symbols):
            return value
        total = Immediate(value.constant)
        for name, times in (term for term in value.symbols if term[1]):
            term = Immediate.address_of(name)
            if name in self._aliases:
                term = self._aliases[name]
            elif is_formula(name):
                term = self.evaluate(name, exact=True)
            total = expressions.add(total, term, times)
        return total

    def _is_number(self, value: Immediate) -> bool:
        return self.dialect == "gnu" and expressions.is_distance(self._through_aliases(value))

    def _fold(self, value: Immediate) -> Immediate:
        if not value.symbols or sum(times for _, times in value.symbols) != 0:
            return value
        self.measured.update(name for name, _ in value.symbols)
        anchors = {name: self.anchors[name] for name, _ in value.symbols if name in self.anchors}
        fragments = {(anchor.section, anchor.fragment) for anchor in anchors.values()}
        if len(anchors) < len(value.symbols) or len(fragments) > 1 or not self.outline.weak.isdisjoint(anchors):
            return value
        return Immediate(value.resolve({name: anchor.offset for name, anchor in anchors.items()}))


def _spelled_with_relocation(value: Immediate, relocation: str) -> Immediate:
    if relocation not in ("PCREL", "PLT"):
        return value  # the relocation is part of an opaque symbol's name
    target = Immediate(value.constant, tuple(term for term in value.symbols if term[0] != HERE))
    if target.symbol is None:
        raise NoValue(f"`@{relocation}` applies to one symbol plus a constant")
    return replace(value, text=f"{target.symbol}@{relocation}" + (f"{value.constant:+}" * bool(value.constant)))


def _is_enclosed(text: str) -> bool:
    return text.startswith("(") and text.endswith(")") and text.count("(") == 1
