"""Facts as text: `name=value` pairs in Python's notation for literals, with a few of the IR's own types."""

import ast
from collections.abc import Callable, Container, Mapping
from dataclasses import fields, is_dataclass
from fractions import Fraction
from typing import Any

from isa.assembly.program import Hint, Item
from isa.values import Register
from ppca.ir.routine import Bound, Call, LoopFacts, Packing, Port, Promised, Trip

Record = dict[str, Any]
_TYPES: dict[str, Callable[..., object]] = {
    each.__name__: each
    for each in (Bound, Call, Fraction, Hint, Item, LoopFacts, Port, Packing, Promised, Register, Trip, frozenset)
}


def record_of(value: Any, without: Container[str] = ("at",)) -> Record:
    """The fields of a dataclass that differ from their defaults."""
    known = ((each.name, getattr(value, each.name), each.default) for each in fields(value))
    return {name: actual for name, actual, default in known if name not in without and actual != default}


def print_record(record: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={_printed(value)}" for name, value in record.items())


def _printed(value: Any) -> str:
    if is_dataclass(value):
        return f"{type(value).__name__}({print_record(record_of(value))})"
    if isinstance(value, frozenset) and value:
        return "{" + ", ".join(map(_printed, sorted(value))) + "}"
    if isinstance(value, tuple):
        members = ", ".join(map(_printed, value[:2] if isinstance(value, Item) else value))
        return f"({members}{',' * (len(value) == 1)})" if type(value) is tuple else f"{type(value).__name__}({members})"
    return repr(value)


def read_record(text: str) -> Record:
    """Nothing in `text` is run. Raises `ValueError`."""
    try:
        call = ast.parse(f"record({text})", mode="eval").body
        return {str(each.arg): _value(each.value) for each in getattr(call, "keywords", ())}
    except (SyntaxError, TypeError, ArithmeticError) as fault:
        raise ValueError(text) from fault


def _value(node: ast.expr) -> object:
    match node:
        case ast.Call(ast.Name(name), args, keywords) if name in _TYPES:
            return _TYPES[name](*map(_value, args), **{str(each.arg): _value(each.value) for each in keywords})
        case ast.Tuple(members):
            return tuple(map(_value, members))
        case ast.Set(members):
            return frozenset(map(_value, members))
    return ast.literal_eval(node)
