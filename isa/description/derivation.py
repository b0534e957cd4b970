"""Turn one derivation of a description's grammar, an instruction with its modes chosen, into a Form."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from isa.description.functions import condition
from isa.description.meaning import Evaluator, Globals, Macro, Names
from isa.description.tree import Alternative, Attributes, fault
from isa.diagnostics import Span
from isa.forms import Constraint, Form, ImmediateOperand, OperandKind, RegisterOperand, Settings
from isa.semantics import (
    TRUE,
    Const,
    Effect,
    Expr,
    Jump,
    Load,
    Operand,
    Read,
    Store,
    const,
    inputs,
    rewrite,
    walk,
)
from isa.values import Register, Value

DERIVED_SETTINGS = ("load", "store", "branch", "conditional", "new")


class Derivation(NamedTuple):
    alternative: Alternative
    parts: tuple["Derivation | None", ...] = ()  # for each hole: its mode's derivation, or None for an operand

    def alternatives(self) -> Iterator[Alternative]:
        yield self.alternative
        for part in self.parts:
            if part:
                yield from part.alternatives()


@dataclass(frozen=True)
class ImmediateKind:
    """An immediate whose scale may wait for a setting of the form, such as the size of its access."""

    name: str
    width: int
    low: int
    high: int
    scale: int | str
    symbolic: bool
    reach: int
    direct: bool

    def operand(self, settings: Mapping[str, int]) -> ImmediateOperand:
        scale = self.scale if isinstance(self.scale, int) else settings.get(self.scale) or 1
        low, high = self.low * scale, self.high * scale
        return ImmediateOperand(self.name, self.width, low, high, scale, self.symbolic, self.reach, self.direct)


@dataclass(frozen=True)
class Family:
    """An instruction class: the slots it may take, and the settings its instructions start from."""

    name: str
    slots: tuple[str, ...]
    attributes: Attributes
    at: Span

    @property
    def settings(self) -> dict[str, int]:
        return settings_of(self.attributes)


@dataclass(frozen=True)
class Grammar:
    """A description's instructions and modes, with every name resolved."""

    known: Globals
    codes: Mapping[Register, int]
    flags: tuple[str, ...]
    families: Mapping[str, Family]
    operands: Mapping[str, RegisterOperand | ImmediateKind]
    modes: Mapping[str, tuple[Alternative, ...]]
    instructions: tuple[Alternative, ...]


def settings_of(attributes: Attributes) -> dict[str, int]:
    return {name: int(words[0]) for name, words in attributes.items() if name != "on"}


def build_form(grammar: Grammar, derivation: Derivation) -> Form:
    rule = derivation.alternative
    family = grammar.families[rule.family]
    settings, slots = family.settings, family.slots
    for alternative in derivation.alternatives():
        settings |= settings_of(alternative.attributes)
        if "on" in alternative.attributes:
            slots = tuple(slot for slot in slots if slot in alternative.attributes["on"])
            if not slots:
                raise fault(alternative.at, f"`on` leaves an instruction of class `{family.name}` no slot")

    layout = _Layout(grammar, settings)
    names = layout.add(derivation)
    registers = frozenset(i for i, kind in enumerate(layout.operands) if isinstance(kind, RegisterOperand))
    evaluator = Evaluator(grammar.known, settings, registers)
    if rule.action:
        evaluator.evaluate(rule.action, names)
    effects = tuple(evaluator.effects)
    return Form(
        family.name,
        layout.syntax(),
        tuple(layout.operands),
        effects,
        slots,
        Settings.of(settings | _derived_settings(effects), grammar.known.settings),
        _constraints(grammar, derivation, settings),
        grammar.flags if settings.get("disturbs_flags") else (),
        tuple(alternative.at.line * 1000 + alternative.at.column for alternative in derivation.alternatives()),
        rule.at,
        derivation=derivation,
    )


class _Layout:
    """Numbers a derivation's operands in the order in which they are printed."""

    def __init__(self, grammar: Grammar, settings: Mapping[str, int], codes: bool = False) -> None:
        self.grammar, self.settings, self.codes = grammar, settings, codes
        self.pieces: list[str | int] = [""]
        self.operands: list[OperandKind] = []
        self.scopes: list[tuple[Alternative, Names]] = []

    def add(self, derivation: Derivation) -> Names:
        names: Names = {}
        parts = iter(derivation.parts)
        for piece in derivation.alternative.spellings[0]:
            if isinstance(piece, str):
                self.pieces[-1] = f"{self.pieces[-1]}{piece}"
            elif isinstance(again := names.get(piece.name), Operand):
                self.pieces += [again.index, ""]
            elif part := next(parts):
                names[piece.name] = Macro(part.alternative, self.add(part))
            else:
                names[piece.name] = self._operand(self.grammar.operands[piece.kind])
        self.scopes.append((derivation.alternative, names))
        return names

    def _operand(self, declared: RegisterOperand | ImmediateKind) -> Operand:
        word, index = self.grammar.known.word, len(self.operands)
        kind = declared if isinstance(declared, RegisterOperand) else declared.operand(self.settings)
        self.operands.append(kind)
        self.pieces += [index, ""]
        return Operand(index, word if self.codes and isinstance(kind, RegisterOperand) else kind.width)

    def syntax(self) -> tuple[str | int, ...]:
        pieces = [re.sub(" +", " ", piece) if isinstance(piece, str) else piece for piece in self.pieces]
        pieces[0] = str(pieces[0]).lstrip()
        pieces[-1] = str(pieces[-1]).rstrip()
        return tuple(piece for piece in pieces if piece != "")


def _derived_settings(effects: tuple[Effect, ...]) -> dict[str, int]:
    nodes = list(walk(*(root for effect in effects for root in inputs(effect))))
    found = (
        any(isinstance(node, Load) for node in nodes),
        any(isinstance(effect, Store) for effect in effects),
        any(isinstance(effect, Jump) for effect in effects),
        bool(effects) and all(effect.guard != TRUE for effect in effects),
        any(isinstance(node, Operand | Read) and node.new for node in nodes),
    )
    return {name: 1 for name, holds in zip(DERIVED_SETTINGS, found, strict=True) if holds}


def _constraints(grammar: Grammar, derivation: Derivation, settings: Mapping[str, int]) -> tuple[Constraint, ...]:
    if not any(alternative.where for alternative in derivation.alternatives()):
        return ()
    layout = _Layout(grammar, settings, codes=True)
    layout.add(derivation)
    evaluator = Evaluator(grammar.known, settings)
    evaluator.acting = False
    return tuple(
        _constraint(grammar, condition(evaluator.value(alternative.where, names)), alternative)
        for alternative, names in layout.scopes
        if alternative.where
    )


def _constraint(grammar: Grammar, test: Expr, alternative: Alternative) -> Constraint:
    indices = tuple(sorted({node.index for node in walk(test) if isinstance(node, Operand)}))
    answers: dict[tuple[int, ...], bool] = {}

    def holds(*values: Value) -> bool:
        if any(not isinstance(value, Register) and value.symbols for value in values):
            return False
        numbers = tuple(grammar.codes[v] if isinstance(v, Register) else v.constant for v in values)
        if numbers not in answers:
            (bound,) = rewrite(
                [Jump(test)],
                lambda n: const(numbers[indices.index(n.index)], n.width) if isinstance(n, Operand) else n,
            )
            answers[numbers] = inputs(bound)[0] == Const(1, 1)
        return answers[numbers]

    assert alternative.where
    return Constraint(indices, holds, alternative.where.at.text.rpartition("where")[2].strip())
