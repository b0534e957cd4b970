"""Evaluate a description's expressions and statements into register-transfer trees.

Modes and definitions are macros: their actions happen where they are used, under the conditions that
hold there. Whatever is constant, settings included, folds away.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from isa.description.functions import (
    FUNCTIONS,
    Term,
    WidthError,
    alike,
    concatenate,
    condition,
    number,
    sized,
    typed,
    width_from,
)
from isa.description.tree import Alternative, Node, fault
from isa.diagnostics import Span
from isa.semantics import (
    FALSE,
    HERE,
    OPAQUE,
    RETURN_ADDRESS,
    SCALAR,
    TRUE,
    Apply,
    Const,
    Effect,
    Expr,
    Jump,
    Load,
    Operand,
    Read,
    Store,
    Trap,
    Write,
    apply,
    both,
    children,
    negate,
)
from isa.values import Register
from isa.vectors import INDEX, vector

DEEPEST_NESTING = 40  # of modes and definitions
DEEPEST_EXPANSION = 100  # of operators, once those and the `let`s are written out
MOST_STEPS = 200_000


@dataclass
class Macro:
    """A definition, or the alternative chosen for a mode together with its own operands."""

    body: Alternative
    names: "Names" = field(default_factory=dict)
    result: Term | None = None  # kept, so that a post-increment happens once however often it is named


Names = dict[str, Term | Macro]


@dataclass(frozen=True)
class Globals:
    """The names that every expression of a description may use."""

    word: int
    registers: Mapping[str, Register]
    definitions: Mapping[str, Alternative]
    settings: frozenset[str]


class Evaluator:
    def __init__(self, known: Globals, settings: Mapping[str, int], writable: frozenset[int] = frozenset()):
        self.known = known
        self.settings = settings
        self.writable = writable  # the operands that are registers
        self.effects: list[Effect] = []
        self.acting = True  # False in a `where`, which only asks for values
        self.guard: Expr = TRUE
        self.depth = self.level = self.steps = 0
        self._heights: dict[int, tuple[Expr, int]] = {}  # by identity, which holding the tree keeps unique

    def value(self, node: Node, names: Names) -> Term:
        result = self.evaluate(node, names)
        if result is None:
            raise fault(node.at, f"`{node.word}` has no value")
        return result

    def evaluate(self, node: Node, names: Names) -> Term | None:
        self.steps += 1
        if self.steps > MOST_STEPS:
            raise fault(node.at, f"this instruction takes more than {MOST_STEPS} steps to expand")
        self.level += 1
        try:
            result = self._dispatch(node, names) if self.level <= DEEPEST_EXPANSION else None
        except WidthError as error:
            raise fault(node.at, str(error)) from None
        if self.level > DEEPEST_EXPANSION or self._height(result) > DEEPEST_EXPANSION:
            raise fault(node.at, f"written out, operators nest deeper than the limit of {DEEPEST_EXPANSION}")
        self.level -= 1
        return result

    def _height(self, term: Term | None) -> int:
        if not isinstance(term, (Apply, Load)):
            return 0
        if id(term) not in self._heights:
            self._heights[id(term)] = term, 1 + max([0, *map(self._height, children(term))])
        return self._heights[id(term)][1]

    def _dispatch(self, node: Node, names: Names) -> Term | None:
        word = str(node.word)
        match node.head, node.parts:
            case "name", _:
                return self._name(word, names, node.at)
            case "number", _:
                return int(node.word)
            case "call", _:
                return self.call(node, names)
            case "?", (test, then, otherwise):
                return self._choose(condition(self.value(test, names)), then, otherwise, names)
            case "load", (address,):
                return Load(self._address(address, names), _memory_width(node))
            case "block", statements:
                inner = dict(names)
                for statement in statements:
                    self.evaluate(statement, inner)
            case "let", (value,):
                names[word] = self.value(value, names)
            case "if", (test, statement):
                self._under(condition(self.value(test, names)), lambda: self.evaluate(statement, names))
            case "assign", (value,):
                target = self._target(word, names, node.at)
                self.effects.append(Write(target, sized(self.value(value, names), target.width), self.guard))
            case "store", (address, value):
                place = self._address(address, names)
                self.effects.append(Store(place, sized(self.value(value, names), _memory_width(node)), self.guard))
            case "jump", (address,):
                self.effects.append(Jump(self._address(address, names), self.guard))
            case "trap", _:
                self.effects.append(Trap(self.guard))
        return None

    def _address(self, node: Node, names: Names) -> Expr:
        return sized(self.value(node, names), self.known.word)

    def _under(self, test: Expr, action: Callable[[], Term | None]) -> Term | None:
        if test == FALSE:
            return None
        outer, self.guard = self.guard, both(self.guard, test)
        result = action()
        self.guard = outer
        return result

    def _choose(self, test: Expr, then: Node, otherwise: Node, names: Names) -> Term:
        if isinstance(test, Const):
            return self.value(then if test.value else otherwise, names)
        a = self._under(test, lambda: self.value(then, names))
        b = self._under(negate(test), lambda: self.value(otherwise, names))
        assert a is not None and b is not None
        arms = alike(a, b)
        return apply("select", (test, *arms), arms[0].width)

    def _name(self, name: str, names: Names, at: Span) -> Term | None:
        if name in names:
            found = names[name]
            return self._expand(name, found, (), at) if isinstance(found, Macro) else found
        if name in self.known.registers:
            return Read(self.known.registers[name])
        if name in self.known.definitions:
            return self._expand(name, Macro(self.known.definitions[name]), (), at)
        if name in (HERE, RETURN_ADDRESS):
            return Apply(name, (), self.known.word)
        if name in self.known.settings:
            return self.settings.get(name, 0)
        raise fault(at, f"`{name}` is not an operand, a register, a definition or a setting")

    def _target(self, name: str, names: Names, at: Span) -> Operand | Read:
        target = self._name(name, names, at)
        if isinstance(target, Read) or (isinstance(target, Operand) and target.index in self.writable):
            return target
        raise fault(at, f"`{name}` is not a register, so it cannot be written")

    def call(self, node: Node, names: Names) -> Term | None:
        name = str(node.word)
        if name in ("lanes", "sum"):
            return self._repeat(node, names)
        if name == "opaque":
            return self._opaque(node, names)
        args = [self.value(part, names) for part in node.parts]
        if isinstance(macro := names.get(name), Macro):
            return self._expand(name, macro, args, node.at)
        if name in self.known.definitions:
            return self._expand(name, Macro(self.known.definitions[name]), args, node.at)
        if name == "new":
            if len(args) != 1 or not isinstance(args[0], Operand | Read):
                raise fault(node.at, "`new` takes one register")
            return replace(args[0], new=True)
        if name not in FUNCTIONS:
            raise fault(node.at, f"there is no function `{name}`")
        if name in ("sext", "zext") and len(args) == 1:
            args.append(self.known.word)
        if FUNCTIONS[name].arity not in (None, len(args)):
            raise fault(node.at, f"`{name}` takes {FUNCTIONS[name].arity} arguments")
        return FUNCTIONS[name].build(*args)

    def _repeat(self, node: Node, names: Names) -> Term:
        if len(node.parts) != 3 or node.parts[0].head != "name":
            raise fault(node.at, f"write `{node.word}(index, count, expression)`")
        index, count, body = node.parts
        size, acted = width_from(self.value(count, names)), len(self.effects)

        def lane(number: Term) -> Term:
            return self.value(body, {**names, str(index.word): number})

        first = lane(0)
        if node.word == "sum":
            return reduce(FUNCTIONS["+"].build, map(lane, range(1, size)), first)
        if not typed(first).width <= SCALAR < size * typed(first).width:
            return concatenate(*reversed([first, *map(lane, range(1, size))]))
        if len(self.effects) > acted or INDEX in names.values():
            raise fault(node.at, "a lane of a vector can have no action, and hold no other vector")
        width_from(size * typed(first).width)
        return vector(typed(lane(INDEX)), size)

    def _opaque(self, node: Node, names: Names) -> Term:
        if len(node.parts) < 3 or node.parts[0].head != "name":
            raise fault(node.at, "write `opaque(name, width, arguments..)`")
        name, width, *parts = node.parts
        terms = [self.value(part, names) for part in parts]
        args = tuple(sized(t, self.known.word) if isinstance(t, int) else typed(t) for t in terms)
        return Apply(f"{OPAQUE}{name.word}", args, width_from(number(self.value(width, names))))

    def _expand(self, name: str, macro: Macro, args: Sequence[Term], at: Span) -> Term | None:
        body = macro.body
        if macro.result is not None:
            return macro.result
        if len(args) != len(body.parameters) and self.acting:
            raise fault(at, f"`{name}` takes {len(body.parameters)} arguments")
        if self.depth == DEEPEST_NESTING:
            raise fault(at, f"`{name}` is nested more than {DEEPEST_NESTING} deep; does it use itself?")
        self.depth += 1
        names = {**macro.names, **dict(zip(body.parameters, args, strict=False))}
        if body.action and self.acting:
            # Its `let`s stay in scope for the value.
            for statement in body.action.parts:
                self.evaluate(statement, names)
        result = self.value(body.value, names) if body.value else None
        self.depth -= 1
        if not body.parameters:
            macro.result = result
        return result


def _memory_width(node: Node) -> int:
    if node.word not in [f"mem{8 << power}" for power in range(11)]:
        raise fault(node.at, f"`{node.word}` is not one of mem8, mem16, mem32 and so on")
    return int(str(node.word).removeprefix("mem"))
