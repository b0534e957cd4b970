"""Match the text of one operation against a description's templates.

The spellings of the instructions, and of each mode, form a trie of tokens and holes. What a hole matches
at a position is remembered, so a line costs about as much with a thousand instructions as with ten.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from isa.description.derivation import Derivation, Grammar, ImmediateKind
from isa.description.tree import Alternative, Hole
from isa.forms import RegisterOperand
from isa.values import Scope, Value

TOKEN = re.compile(r"[\w$]+|'(?:\\.|[^'\\])'|\S")
_ATOM = re.compile(r"[\w$.@]+|'(?:\\.|[^'\\])'")
_REGISTER = re.compile(r"([\w$]+)(\s*:\s*\w+|\.(?:lo|hi)\b)?", re.IGNORECASE)
_OPERATOR = re.compile(r"\s*(<<|>>|[-+*/%&|^])")
_OPERATOR_BEFORE = re.compile(r"(<<|>>[us]?|\\\\|[-+*&|^])\s*$")
_PREFIX = re.compile(r"[\s~+-]*")
# Assemblers and readers disagree about the bitwise operators, so only arithmetic is trusted to bind tighter.
_BINDING = {"*": 2, "/": 2, "%": 2, "+": 1, "-": 1}
_ANY_REGISTER, _ANY_NUMBER, _ANY_LABEL = "any register", "any number", "any label"  # no hole can have these names


class Argument(NamedTuple):
    value: Value
    start: int  # in the text
    end: int


class Match(NamedTuple):
    end: int  # the next token
    derivation: Derivation | None
    arguments: tuple[Argument, ...]


@dataclass
class Trie:
    literals: dict[str, "Trie"] = field(default_factory=dict)
    holes: dict[str, "Trie"] = field(default_factory=dict)
    # The alternatives spelled out here, each with the holes in the order of this spelling.
    ends: list[tuple[Alternative, tuple[Hole, ...]]] = field(default_factory=list)

    @staticmethod
    def of(alternatives: Sequence[Alternative]) -> "Trie":
        root = Trie()
        for alternative in alternatives:
            for spelling in alternative.spellings:
                node, order = root, []
                for piece in spelling:
                    if isinstance(piece, Hole):
                        order.append(piece)
                        node = node.holes.setdefault(piece.kind, Trie())
                    else:
                        for token in TOKEN.findall(piece.lower()):
                            node = node.literals.setdefault(token, Trie())
                node.ends.append((alternative, tuple(order)))
        return root


class Matcher:
    """The state of matching one text."""

    def __init__(self, grammar: Grammar, mode_trie: Callable[[str], Trie], text: str, scope: Scope) -> None:
        self.grammar, self.mode_trie, self.text, self.scope = grammar, mode_trie, text, scope
        found = list(TOKEN.finditer(text))
        self.tokens = [token.group().lower() for token in found] + [""]
        self.starts = [token.start() for token in found] + [len(text)]
        self.after = {token.end(): index + 1 for index, token in enumerate(found)}
        self.holes: list[dict[str, list[Match]]] = [{} for _ in self.tokens]  # what each matches at each token
        self.furthest = 0  # the token at which the best attempt stopped
        self.lenient = False  # take any register for any other, to explain a failure
        self.operand_named = scope.register

    def whole(self, trie: Trie) -> list[Match]:
        return [match for match in self._follow(trie, 0, (), []) if match.end == len(self.tokens) - 1]

    def _follow(self, node: Trie, position: int, filled: tuple[Match, ...], found: list[Match]) -> list[Match]:
        """Add to `found` every way to go on from `node` to the end of a spelling."""
        if position > self.furthest:
            self.furthest = position
        for alternative, order in node.ends:
            holes = alternative.holes
            if len(holes) == len(order) or _repeats_agree(order, filled):
                parts = filled if holes == order else [filled[order.index(hole)] for hole in holes]
                derivation = Derivation(alternative, tuple([part.derivation for part in parts]))
                found.append(Match(position, derivation, tuple([arg for part in parts for arg in part.arguments])))
        if following := node.literals.get(self.tokens[position]):
            self._follow(following, position + 1, filled, found)
        for name, following in node.holes.items():
            known = self.holes[position]
            for match in known[name] if name in known else self._hole(name, position):
                if following.holes or following.ends or self.tokens[match.end] in following.literals:
                    self._follow(following, match.end, (*filled, match), found)
                elif match.end > self.furthest:
                    self.furthest = match.end
        return found

    def _hole(self, name: str, position: int) -> list[Match]:
        kind, known = self.grammar.operands.get(name), self.holes[position]
        if kind is None:
            known[name] = self._mode(name, position)
        elif isinstance(kind, RegisterOperand):
            if _ANY_REGISTER not in known:
                known[_ANY_REGISTER] = list(self._register(self.starts[position]))
            known[name] = [
                each for each in known[_ANY_REGISTER] if self.lenient or kind.accepts(each.arguments[0].value)
            ]
        else:
            alike = _ANY_LABEL if kind.reach else _ANY_NUMBER
            if alike not in known:
                known[alike] = list(self._immediate(kind, self.starts[position]))
            known[name] = known[alike]
        return known[name]

    def _mode(self, name: str, position: int) -> list[Match]:
        found = self._follow(self.mode_trie(name), position, (), [])
        if not found or self.starts[position] in self.after:
            return found
        return [
            match
            for match in found
            if match.derivation and (match.end == position or "touching" not in match.derivation.alternative.attributes)
        ]

    def _register(self, start: int) -> Iterator[Match]:
        if found := _REGISTER.match(self.text, start):
            for end in dict.fromkeys((found.end(), found.end(1))):
                register = self.operand_named("".join(self.text[start:end].split()))
                if register and end in self.after:
                    yield Match(self.after[end], None, (Argument(register, start, end),))

    def _immediate(self, kind: ImmediateKind, start: int) -> Iterator[Match]:
        """Every expression that starts here, unless the operators around it would tear it apart."""
        before = _OPERATOR_BEFORE.search(self.text, 0, start)
        floor = -1 if before is None else 0 if before[1] == "+" else _BINDING.get(before[1], 0)
        loosest, end = 3, self._term(start, kind)
        while end and loosest > floor:
            following = _OPERATOR.match(self.text, end)
            binding = _BINDING.get(following[1], 0) if following else -1
            if binding <= loosest and (value := self.scope.evaluate(self.text[start:end])) is not None:
                yield Match(self.after[end], None, (Argument(value, start, end),))
            loosest, end = min(loosest, binding), self._term(following.end(), kind) if following else None

    def _term(self, start: int, kind: ImmediateKind) -> int | None:
        """The end of a name, a number or a parenthesis, if it names no register."""
        is_symbol = self.scope.homonyms and (kind.reach or self.text.endswith("#", 0, start))
        prefix = _PREFIX.match(self.text, start)
        assert prefix
        start = prefix.end()
        end = atom.end() if (atom := _ATOM.match(self.text, start)) else self._closing(start)
        for name in () if is_symbol else _ATOM.findall(self.text, start, end or start):
            register = self.scope.register(name) or self.scope.register(name.partition(".")[0] or name)
            if register and not (kind.reach and register.virtual):  # a label may share a variable's name
                return None
        return end

    def _closing(self, start: int) -> int | None:
        depth = 0
        for index in range(start, len(self.text)):
            depth += (self.text[index] == "(") - (self.text[index] == ")")
            if depth <= 0:
                return index + 1 if index > start else None
        return None


def _repeats_agree(order: Sequence[Hole], filled: Sequence[Match]) -> bool:
    values = [[argument.value for argument in match.arguments] for match in filled]
    return all(values[order.index(hole)] == value for hole, value in zip(order, values, strict=True))
