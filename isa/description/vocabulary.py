"""Find the derivations that could have a given meaning, without building the others.

Conditions, destinations and addressing modes multiply to far more forms than are worth building. But the
operators and registers that a derivation mentions are the union of those of its parts, and can be read
off the description. A part that mentions something that the meaning does not is dropped with every
derivation that holds it. This only narrows the field: `isa.select.matching` compares the trees.
"""

from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import product

from isa.description.derivation import Derivation, Grammar, ImmediateKind
from isa.description.functions import FUNCTIONS
from isa.description.tree import Alternative, Node
from isa.forms import RegisterOperand
from isa.semantics import (
    HERE,
    RELATIONS,
    RETURN_ADDRESS,
    Apply,
    Const,
    Effect,
    Jump,
    Load,
    Read,
    Store,
    Symbolic,
    Trap,
    Write,
    inputs,
    walk,
)
from isa.values import Register

Words = frozenset[str]

_ALIKE = {"sub": "add", "ult": "slt"}  # the matcher may find one in the other
_OPERATORS = {f.operator: _ALIKE.get(f.operator, f.operator) for f in FUNCTIONS.values() if f.operator}


def register_word(register: Register) -> str:
    if not register.units:
        return "zero"
    return f"class {register.kind}" if register.kind else f"register {register.name}"


class Vocabulary:
    def __init__(self, grammar: Grammar) -> None:
        self.grammar = grammar
        self._own: dict[tuple[Alternative, tuple[bool, ...]], tuple[Words, bool]] = {}
        self._operand_words = {
            name: frozenset(map(register_word, kind.registers))
            for name, kind in grammar.operands.items()
            if isinstance(kind, RegisterOperand)
        }
        self.classes = frozenset(
            register_word(register) for register in grammar.known.registers.values() if register.kind
        )

    def of_effects(self, effects: Iterable[Effect]) -> tuple[Words, Words]:
        """The words that a form with this meaning must have, and those it may. Flags' values are left out."""
        required, optional = set(), set()
        for effect in effects:
            if isinstance(effect, Write) and isinstance(effect.target, Read):
                if effect.target.register.name in self.grammar.flags:
                    continue
                required.add(register_word(effect.target.register))
                if isinstance(effect.value, Const | Symbolic):
                    optional |= {"zero", "add"}  # as an offset from a register that reads zero
            elif isinstance(effect, Store):
                required.add(f"store mem{effect.value.width}")
                optional.add("add")  # an offset of zero
            elif isinstance(effect, Jump | Trap):
                required.add("jump" if isinstance(effect, Jump) else "trap")
            for node in walk(*inputs(effect)):
                if isinstance(node, Read):
                    required.add(register_word(node.register))
                elif isinstance(node, Load):
                    required.add(f"load mem{node.width}")
                    optional.add("add")
                elif isinstance(node, Apply) and node.op in _OPERATORS:
                    required.add(_OPERATORS[node.op])
                    if node.op in RELATIONS and any(isinstance(arg, Const) and not arg.value for arg in node.args):
                        optional.add("zero")
        # A register that reads zero may stand for a constant, or be replaced by one.
        return frozenset(required - {"zero"}), frozenset(optional | (required & {"zero"}))

    def derivations(self, required: Words, optional: Words) -> Iterator[Derivation]:
        """Those that mention all of `required`, and beyond that only what is `optional`."""
        allowed = required | optional
        modes: dict[str, list[tuple[Derivation | None, Words]]] = {}

        def fillings(kind: str) -> list[tuple[Derivation | None, Words]]:
            if kind in self._operand_words:
                return [(None, shared)] if (shared := allowed & self._operand_words[kind]) else []
            if kind in self.grammar.operands:
                return [(None, frozenset())]
            if kind not in modes:
                modes[kind] = [found for each in self.grammar.modes[kind] for found in expand(each)]
            return modes[kind]

        def expand(alternative: Alternative) -> Iterator[tuple[Derivation, Words]]:
            if "written" in alternative.attributes or not (own := self._words(alternative)[0]) <= allowed:
                return
            for parts in product(*(fillings(hole.kind) for hole in alternative.holes)):
                yield Derivation(alternative, tuple(p for p, _ in parts)), own.union(*(w for _, w in parts))

        for rule, own, most in self._rules:
            if own <= allowed and required <= most:
                yield from (derivation for derivation, words in expand(rule) if required <= words)

    @cached_property
    def _rules(self) -> list[tuple[Alternative, Words, Words]]:
        """Each instruction with its own words, and with all that its derivations have between them."""

        @cache
        def of_kind(kind: str) -> Words:
            return self._operand_words.get(kind, Words()).union(*map(most, self.grammar.modes.get(kind, ())))

        def most(alternative: Alternative) -> Words:
            return self._words(alternative)[0].union(*(of_kind(hole.kind) for hole in alternative.holes))

        rules = (rule for rule in self.grammar.instructions if "written" not in rule.attributes)
        return [(rule, self._words(rule)[0], most(rule)) for rule in rules]

    def _words(self, alternative: Alternative, constant: tuple[bool, ...] = ()) -> tuple[Words, bool]:
        """Its own words, and whether its value is a constant. `constant` tells that of its arguments."""
        key = alternative, constant
        if key not in self._own:
            self._own[key] = frozenset(), False  # in case it uses itself
            kinds = self.grammar.operands
            static = {h.name: isinstance(kinds.get(h.kind), ImmediateKind) for h in alternative.holes}
            static |= dict.fromkeys(alternative.parameters, False)
            static |= zip(alternative.parameters, constant, strict=False)
            words: set[str] = set()
            folding = [self._collect(n, static, words) for n in (alternative.action, alternative.value) if n]
            self._own[key] = frozenset(words), all(folding)
        return self._own[key]

    def _collect(self, node: Node, static: dict[str, bool], words: set[str]) -> bool:
        """Add the words of `node`, and say whether it folds to a constant once its immediates are known."""
        name, known = str(node.word), self.grammar.known
        if self._only_sets_flags(node):
            return False
        if name in ("lanes", "sum", "opaque"):
            static[str(node.parts[0].word)] = True
        parts = node.parts[:1] if name == "bits" else node.parts  # a field's ends are constants, however computed
        folding = [self._collect(part, static, words) for part in parts]
        constant = all(folding)
        if node.head == "let":
            static[name] = constant
        elif node.head in ("load", "store", "jump", "trap"):
            words.add(f"{node.head} {name}".strip())
            return False
        elif name in (HERE, RETURN_ADDRESS):
            return False
        elif name in static:
            return static[name]
        elif name in known.registers:
            words.add(register_word(known.registers[name]))
            return False
        elif name in known.definitions:
            inner, constant = self._words(known.definitions[name], tuple(folding))
            words |= inner
        elif name in FUNCTIONS and node.head == "call" and FUNCTIONS[name].operator and not constant:
            words.add(_OPERATORS[FUNCTIONS[name].operator])
        return constant or name == "width"

    def _only_sets_flags(self, node: Node) -> bool:
        definition = self.grammar.known.definitions.get(str(node.word))
        match node.head:
            case "assign":
                return node.word in self.grammar.flags
            case "if":
                return self._only_sets_flags(node.parts[1])
            case "block":
                return all(map(self._only_sets_flags, node.parts))
            case "call" if definition and definition.action and not definition.value:
                return self._only_sets_flags(definition.action)
        return False
