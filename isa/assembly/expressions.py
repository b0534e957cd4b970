"""Parse and evaluate the assemblers' expressions.

One ply grammar serves both dialects, which differ in precedence, in the spelling of numbers and in the
value of "true". Its reductions come in postfix order, so an expression is a flat list and needs no
recursion. The parser is built when the first expression that is not a lone number or name needs it.
"""

import operator
import re
from collections.abc import Callable, Iterator, Mapping
from functools import cache, lru_cache
from types import SimpleNamespace
from typing import Any, Literal, NamedTuple

from isa.assembly import limits
from isa.assembly.clauses import SYMBOL, unescape
from isa.semantics import signed
from isa.values import HERE, Immediate, is_formula

BITS = 64


class Malformed(Exception):
    """The text is not an expression."""


class NoValue(Exception):
    """The text is an expression, but has no value."""


class Step(NamedTuple):
    kind: Literal["number", "name", "unary", "binary", "relocate"]
    text: str


Test = Callable[[Immediate], bool]

_TOKEN = re.compile(
    rf"""\s*(?:(?P<NUMBER>[0-9]\w*|'\\?.')|(?P<HALF>(?i:hi|lo)(?=\s*\())|(?P<NAME>{SYMBOL})|@(?P<RELOCATION>\w+)
    |(?P<SHIFT><<|>>)|(?P<EQUAL>==|!=|<>|=)|(?P<ORDER>[<>]=?)|(?P<BOTH>&&)|(?P<EITHER>\|\|)|(?P<SUM>[-+])
    |(?P<PRODUCT>[*/%])|(?P<AND>&)|(?P<XOR>\^)|(?P<OR>\|)|(?P<NOT>[~!])|(?P<OPEN>\()|(?P<CLOSE>\)))""",
    re.X,
)
_LEVELS = {  # loosest first
    "gnu": ("EITHER", "BOTH", "EQUAL ORDER", "SUM", "OR XOR AND", "PRODUCT SHIFT", "NOT", "RELOCATION"),
    "ti": (
        "EITHER",
        "BOTH",
        "OR",
        "XOR",
        "AND",
        "EQUAL",
        "ORDER",
        "SHIFT",
        "SUM",
        "PRODUCT",
        "NOT",
        "RELOCATION",
    ),
}
_NUMBERS = {
    "gnu": ((r"0x([\da-f]+)u?l*", 16), (r"0b([01]+)", 2), (r"(0[0-7]*)u?l*", 8), (r"([1-9]\d*)u?l*", 10)),
    "ti": (
        (r"0x([\da-f]+)|([\da-f]+)h", 16),
        (r"0b([01]+)|([01]+)b", 2),
        (r"([0-7]+)q", 8),
        (r"([1-9]\d*|0*\d)", 10),
    ),
}
_COMPARISONS = {
    "==": operator.eq, "=": operator.eq, "!=": operator.ne, "<>": operator.ne,
    "<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge,
}  # fmt: skip


def _quotient(a: int, b: int) -> int:
    if b == 0:
        raise NoValue("division by zero")
    return abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "*": operator.mul,
    "/": _quotient,
    "%": lambda a, b: a - b * _quotient(a, b),
    "<<": lambda a, b: a << b if 0 <= b < BITS else 0,
    ">>": lambda a, b: a >> (b if 0 <= b < BITS else BITS),
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "&&": lambda a, b: int(bool(a and b)),
    "||": lambda a, b: int(bool(a or b)),
}


class _Grammar:
    """ply takes each rule from its function's docstring. The token stream collects the steps."""

    tokens = tuple(_TOKEN.groupindex)

    def __init__(self, dialect: str) -> None:
        self.precedence = [("left", *level.split()) for level in _LEVELS[dialect]]

    def p_number(self, p: Any) -> None:
        "value : NUMBER"
        p.lexer.steps.append(Step("number", p[1]))

    def p_name(self, p: Any) -> None:
        "value : NAME"
        p.lexer.steps.append(Step("name", p[1]))

    def p_group(self, p: Any) -> None:
        "value : OPEN value CLOSE"

    def p_unary(self, p: Any) -> None:
        """value : NOT value
        | SUM value %prec NOT
        | HALF OPEN value CLOSE"""
        p.lexer.steps.append(Step("unary", p[1].lower()))

    def p_relocate(self, p: Any) -> None:
        "value : value RELOCATION"
        p.lexer.steps.append(Step("relocate", p[2].upper()))

    def p_binary(self, p: Any) -> None:
        """value : value EITHER value
        | value BOTH value
        | value OR value
        | value XOR value
        | value AND value
        | value EQUAL value
        | value ORDER value
        | value SHIFT value
        | value SUM value
        | value PRODUCT value"""
        p.lexer.steps.append(Step("binary", p[2]))

    def p_error(self, token: Any) -> None:
        raise Malformed


@cache
def _parser(dialect: str) -> Any:
    from ply import yacc

    return yacc.yacc(module=_Grammar(dialect), debug=False, write_tables=False, errorlog=yacc.NullLogger())


def _tokens(text: str) -> Iterator[SimpleNamespace]:
    position = depth = 0
    while position < len(text):
        found = _TOKEN.match(text, position)
        if found is None or found.lastgroup is None:
            raise Malformed
        depth += (found.lastgroup == "OPEN") - (found.lastgroup == "CLOSE")
        if depth > limits.EXPRESSION_DEPTH:
            raise NoValue(f"parentheses nest deeper than the limit of {limits.EXPRESSION_DEPTH}")
        yield SimpleNamespace(type=found.lastgroup, value=found[found.lastgroup])
        position = found.end()


@lru_cache(maxsize=1 << 14)
def parse(text: str, dialect: str) -> tuple[Step, ...]:
    """The steps of a stripped expression, in postfix order."""
    match [(token.type, token.value) for token in _tokens(text)]:
        case [("NUMBER", digits)]:
            return (Step("number", digits),)
        case [("SUM", sign), ("NUMBER", digits)]:
            return Step("number", digits), Step("unary", sign)
        case [("NAME", name)]:
            return (Step("name", name),)
    tokens = _tokens(text)
    stream = SimpleNamespace(token=lambda: next(tokens, None), steps=[])
    _parser(dialect).parse(lexer=stream)
    return tuple(stream.steps)


def evaluate(
    steps: tuple[Step, ...],
    dialect: str,
    value_of: Callable[[str], Immediate],
    fold: Callable[[Immediate], Immediate] = lambda value: value,
    is_number: Test = lambda value: False,
) -> Immediate:
    """`value_of` looks a name up; `fold` turns a distance between labels into a number if it can.

    Arithmetic on symbolic values makes a formula, if the assembler will find that each `is_number`.
    """
    stack: list[Immediate] = []
    for kind, text in steps:
        if kind == "number":
            value = Immediate(_number(text, dialect))
        elif kind == "name":
            value = value_of(text)
        elif kind == "unary":
            value = _unary(text, stack.pop(), is_number)
        elif kind == "relocate":
            value = _relocated(text, stack.pop())
        else:
            right = stack.pop()
            value = fold(_binary(text, stack.pop(), right, dialect, is_number))
        stack.append(value)
    return stack[0]


def compute(value: Immediate, addresses: Mapping[str, int], here: int) -> int:
    """The number that `value` stands for in a statement at the address `here`."""
    return value.constant + sum(_address(name, addresses, here) * times for name, times in value.symbols)


def _address(name: str, addresses: Mapping[str, int], here: int) -> int:
    if not is_formula(name):
        return here if name == HERE else addresses[name]
    try:
        return evaluate(parse(name, "gnu"), "gnu", lambda each: Immediate(_address(each, addresses, here))).constant
    except NoValue:  # a division by a distance of zero, which the assembler will refuse
        return 0


def is_distance(value: Immediate) -> bool:
    """Whether `value` stays the same when everything that it names moves together."""
    return sum(times for name, times in value.symbols if not name.startswith("(")) == 0


@lru_cache(maxsize=1 << 12)
def _number(text: str, dialect: str) -> int:
    if text.startswith("'"):
        return unescape(text[1:-1])[0]
    for pattern, base in _NUMBERS[dialect]:
        if found := re.fullmatch(pattern, text, re.I | re.A):
            digits = found[found.lastindex or 0].lstrip("0") or "0"
            if len(digits) > BITS or int(digits, base) >> BITS:
                raise NoValue(f"the number does not fit in {BITS} bits")
            return _wrapped(int(digits, base))
    if dialect == "ti" and text.isdigit():
        raise NoValue(f"`{text}` could be decimal or octal: drop the leading zero, or add `q`")
    raise NoValue(f"`{text}` is not a number")


def _wrapped(number: int) -> int:
    return signed(number % (1 << BITS), BITS)


def add(left: Immediate, right: Immediate, times: int) -> Immediate:
    """`left + times * right`."""
    terms = dict(left.symbols)
    for name, count in right.symbols:
        terms[name] = _wrapped(terms.get(name, 0) + times * count)
    if len(terms) > limits.EXPRESSION_DEPTH:
        raise NoValue(f"the expression adds up more than {limits.EXPRESSION_DEPTH} addresses")
    has_formula = any(count and is_formula(name) for name, count in terms.items())
    symbols = tuple((name, count) for name, count in terms.items() if count or has_formula)
    return Immediate(_wrapped(left.constant + times * right.constant), symbols)


def _constant(value: Immediate, sign: str) -> int:
    if value.symbols:
        raise NoValue(f"`{sign}` needs a constant, and `{value.symbols[0][0]}` is not one")
    return value.constant


def _unary(sign: str, value: Immediate, is_number: Test) -> Immediate:
    if sign in ("+", "-"):
        return add(Immediate(0), value, -1 if sign == "-" else 1)
    if sign in ("hi", "lo") and value.symbols:
        _relocatable(value, sign)
        return _formula(f"{sign}({value})", value)
    if value.symbols and is_number(value):
        return _formula(f"({sign}({value}))", value)
    number = _constant(value, sign)
    return Immediate({"~": ~number, "!": int(not number), "hi": number >> 16 & 0xFFFF, "lo": number & 0xFFFF}[sign])


def _formula(text: str, *operands: Immediate) -> Immediate:
    if text.count("(") > limits.EXPRESSION_DEPTH:
        raise NoValue("the expression has too many operations on distances that only the assembler knows")
    named = {name: 0 for operand in operands for name, _ in operand.symbols if not is_formula(name)}
    return Immediate(0, ((text, 1), *named.items()))


def _binary(sign: str, left: Immediate, right: Immediate, dialect: str, is_number: Test) -> Immediate:
    if sign in ("+", "-"):
        return add(left, right, -1 if sign == "-" else 1)
    if (left.symbols or right.symbols) and is_number(left) and is_number(right):
        return _formula(f"(({left}){sign}({right}))", left, right)
    a, b = _constant(left, sign), _constant(right, sign)
    if sign in _COMPARISONS:
        return Immediate((-1 if dialect == "gnu" else 1) * _COMPARISONS[sign](a, b))
    return Immediate(_wrapped(_ARITHMETIC[sign](a, b)))


def _relocatable(value: Immediate, sign: str) -> None:
    if not re.fullmatch(SYMBOL, value.symbol or ""):
        raise NoValue(f"`{sign}` applies to one symbol plus a constant")


def _relocated(relocation: str, value: Immediate) -> Immediate:
    _relocatable(value, f"@{relocation}")
    if relocation == "PCREL":
        return add(value, Immediate.address_of(HERE), -1)
    if relocation == "PLT":  # a call through the linkage table arrives at the symbol
        return value
    return Immediate(value.constant, ((f"{value.symbol}@{relocation}", 1),))
