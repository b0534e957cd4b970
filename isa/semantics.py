"""Typed register-transfer trees: the one statement of what an instruction does.

Every expression is a bit vector, held as an unsigned number. Arithmetic has at most 64 bits; wider values are
`vectors`. A form's trees mention its operands by index; `bind` puts an operation's registers and immediates in their
place. All the effects of a packet read the state from before it, except through a `new` read.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import NamedTuple
from zlib import crc32

from isa.records import record
from isa.values import Immediate, Register, Unit, Value

SCALAR = 64  # bits; anything wider is a vector


@record()
class Const:
    value: int
    width: int


@record()
class Symbolic:
    """An immediate that only the linker knows."""

    value: Immediate
    width: int


class Half(NamedTuple):
    position: int  # 0 for the low one
    kind: str

    def of(self, pair: Register) -> Register:
        unit = pair.units[self.position]
        name = f"{pair}.{('lo', 'hi')[self.position]}" if pair.virtual else unit
        return Register(name, pair.width // 2, (unit,), pair.kind and self.kind)


@record()
class Operand:
    index: int
    width: int
    new: bool = False
    half: Half | None = None  # where only one half of a pair is new, each is read apart

    def of(self, value: Value) -> Value:
        return self.half.of(value) if self.half and isinstance(value, Register) else value


@record()
class Read:
    register: Register
    new: bool = False  # the value that this same packet writes

    @property
    def width(self) -> int:
        return self.register.width


@record()
class Load:
    address: "Expr"
    width: int


@record()
class Apply:
    """An operator of `OPERATORS`, a code position (`HERE`, `RETURN_ADDRESS`), an opaque function, or `Lanes`."""

    op: str
    args: tuple["Expr", ...]
    width: int


Expr = Const | Symbolic | Operand | Read | Load | Apply


class Lanes(str):
    """The operator that makes a vector by one function of each lane's index. Its text tells it from any other."""

    lane: Expr
    size: int  # how many lanes

    def __new__(cls, name: str, lane: Expr, size: int) -> "Lanes":
        operator = super().__new__(cls, name)
        operator.lane, operator.size = lane, size
        return operator

    def __reduce__(self) -> tuple[object, ...]:
        return Lanes, (str(self), self.lane, self.size)


TRUE = Const(1, 1)
FALSE = Const(0, 1)
HERE = "here"  # the address of the packet
RETURN_ADDRESS = "return_address"  # the address of what follows the packet and its delay slots
OPAQUE = "opaque:"  # prefix of a pure function that the description names and does not define


@record()
class Write:
    target: Operand | Read
    value: Expr
    guard: Expr = TRUE


@record()
class Store:
    address: Expr
    value: Expr
    guard: Expr = TRUE


@record()
class Jump:
    target: Expr
    guard: Expr = TRUE


@record()
class Trap:
    """A request to the operating system, as `Convention.system` describes it."""

    guard: Expr = TRUE


Effect = Write | Store | Jump | Trap
"""An effect whose guard is false does nothing, and makes none of its loads."""


def signed(value: int, width: int) -> int:
    return value - ((value >> (width - 1) & 1) << width)


# Each takes the width of its first argument, then the arguments; `compute` cuts the result to size.
# A shift amount is unsigned and of any width, and shifts everything out when it is too large.
OPERATORS: dict[str, Callable[..., int]] = {
    "add": lambda _, a, b: a + b,
    "sub": lambda _, a, b: a - b,
    "mul": lambda _, a, b: a * b,
    "and": lambda _, a, b: a & b,
    "or": lambda _, a, b: a | b,
    "xor": lambda _, a, b: a ^ b,
    "not": lambda _, a: ~a,
    "shl": lambda w, a, n: a << min(n, w),
    "lsr": lambda w, a, n: a >> min(n, w),
    "asr": lambda w, a, n: signed(a, w) >> min(n, w),
    "rotl": lambda w, a, n: a << n % w | a >> (w - n % w),
    "eq": lambda _, a, b: a == b,
    "ult": lambda _, a, b: a < b,
    "slt": lambda w, a, b: signed(a, w) < signed(b, w),
    "select": lambda _, condition, a, b: a if condition else b,
    "zext": lambda _, a: a,
    "sext": lambda w, a: signed(a, w),
    "slice": lambda _, a, low: a >> low,  # `low` is always a Const
    "lane": lambda w, a, index, size: a >> index % (w // size) * size,  # and so is `size`
    "cat": lambda w, low, high: low | high << w,
    "clz": lambda w, a: w - a.bit_length(),
    "popcount": lambda _, a: a.bit_count(),
    "reverse": lambda w, a: int(f"{a:0{w}b}"[::-1], 2),
}
COMMUTATIVE = frozenset({"add", "mul", "and", "or", "xor", "eq"})
RELATIONS = ("eq", "ult", "slt")


def compute(node: Apply, values: Sequence[int]) -> int:
    """The value of `node` for given values of its arguments. An opaque function, or a vector, is a scramble."""
    if node.op not in OPERATORS:
        result = crc32(repr((node.op, *values)).encode()) * 0x9E3779B97F4A7C15
    else:
        result = OPERATORS[node.op](node.args[0].width, *values)
    return result & ((1 << node.width) - 1)


def const(value: int, width: int) -> Const:
    return Const(value & ((1 << width) - 1), width)


def apply(op: str, args: tuple[Expr, ...], width: int) -> Expr:
    """Build a node, folding constants and the trivial cases of guards and widths."""
    node = Apply(op, args, width)
    values = [arg.value for arg in args if isinstance(arg, Const)]
    if not values and len(args) > 1 and op != "slice":
        return node
    if op in OPERATORS and len(values) == len(args):
        return Const(compute(node, values), width)
    match op, args:
        case "select", (Const(condition), a, b):
            return a if condition else b
        case "and", (Const(truth, 1), other) | (other, Const(truth, 1)):
            return other if truth else FALSE
        case "add" | "sub", (other, Const(0)):
            return other
        case "not", (Apply("not", (inner,)),):
            return inner
        case "slice", (Apply("sext" | "zext", (narrow,)), Const(0)) if narrow.width == width:
            return narrow
        case "zext" | "sext" | "slice", (whole, *_) if whole.width == width:
            return whole
    return node


def negate(condition: Expr) -> Expr:
    return apply("not", (condition,), 1)


def both(a: Expr, b: Expr) -> Expr:
    return apply("and", (a, b), 1)


def children(node: Expr) -> tuple[Expr, ...]:
    if isinstance(node, Apply):
        return node.args
    return (node.address,) if isinstance(node, Load) else ()


def inputs(effect: Effect) -> tuple[Expr, ...]:
    if isinstance(effect, Write):
        return effect.value, effect.guard
    if isinstance(effect, Store):
        return effect.address, effect.value, effect.guard
    return (effect.target, effect.guard) if isinstance(effect, Jump) else (effect.guard,)


def map_inputs(effect: Effect, change: Callable[[Expr], Expr]) -> Effect:
    parts = [change(part) for part in inputs(effect)]
    return Write(effect.target, *parts) if isinstance(effect, Write) else type(effect)(*parts)


def transform(tree: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply `rule` to every node, from the leaves up. Nothing is folded."""
    return _transformed(tree, rule, {})


def _transformed(node: Expr, rule: Callable[[Expr], Expr], done: dict[int, Expr]) -> Expr:
    """Not a closure: one that calls itself is a cycle, which only the garbage collector frees."""
    if (key := id(node)) not in done:
        if isinstance(node, Apply):
            node = Apply(node.op, tuple([_transformed(arg, rule, done) for arg in node.args]), node.width)
        elif isinstance(node, Load):
            node = Load(_transformed(node.address, rule, done), node.width)
        done[key] = rule(node)
    return done[key]


def walk(*roots: Expr) -> Iterator[Expr]:
    """Every node under `roots`. Trees share subtrees, and each is visited once."""
    pending, seen = list(reversed(roots)), set()
    while pending:
        node = pending.pop()
        if id(node) not in seen:
            seen.add(id(node))
            yield node
            if isinstance(node, Apply):
                pending += node.args[::-1]
            elif isinstance(node, Load):
                pending.append(node.address)


def rewrite(effects: Sequence[Effect], leaf: Callable[[Expr], Expr]) -> tuple[Effect, ...]:
    """Replace every leaf of `effects`, written registers included."""
    done: dict[int, Expr] = {}

    def rebuild(effect: Effect) -> Effect:
        parts = [_rewritten(part, leaf, done) for part in inputs(effect)]
        if not isinstance(effect, Write):
            return type(effect)(*parts)
        target = leaf(effect.target)
        assert isinstance(target, Operand | Read)
        return Write(target, *parts)

    return tuple(map(rebuild, effects))


def _rewritten(node: Expr, leaf: Callable[[Expr], Expr], done: dict[int, Expr]) -> Expr:
    if (key := id(node)) not in done:
        if isinstance(node, Apply) and node.args:
            done[key] = apply(node.op, tuple([_rewritten(arg, leaf, done) for arg in node.args]), node.width)
        elif isinstance(node, Load):
            done[key] = Load(_rewritten(node.address, leaf, done), node.width)
        else:
            done[key] = leaf(node)
    return done[key]


def expression(value: Value, width: int, new: bool = False) -> Expr:
    if isinstance(value, Register):
        return Read(value, new)
    return Symbolic(value, width) if value.symbols else const(value.constant, width)


def bind(effects: Sequence[Effect], args: Sequence[Value]) -> tuple[Effect, ...]:
    return rewrite(effects, lambda n: expression(n.of(args[n.index]), n.width, n.new) if isinstance(n, Operand) else n)


def equal(left: Expr, right: Expr) -> Expr:
    return apply("eq", (left, right), 1)


def below(left: Expr, right: Expr) -> Expr:
    return apply("ult", (left, right), 1)


def substitute(tree: Expr, replacements: Mapping[Expr, Expr]) -> Expr:
    if tree in replacements:
        return replacements[tree]
    if isinstance(tree, Load):
        return Load(substitute(tree.address, replacements), tree.width)
    if isinstance(tree, Apply) and tree.args:
        return apply(tree.op, tuple(substitute(arg, replacements) for arg in tree.args), tree.width)
    return tree


def rounded(address: Expr, size: int) -> Expr:
    """Down to a multiple of `size`."""
    return apply("and", (address, const(-size, address.width)), address.width)


def unrounded(address: Expr, size: int) -> Expr:
    """The pointer behind a vector access of `size` bytes that ignores the low bits of its address."""
    match address:
        case Apply("and", (pointer, low_bits)) if 8 * size > SCALAR and low_bits == const(-size, address.width):
            return pointer
    return address


def registers_read(*trees: Expr) -> list[Register]:
    return [node.register for node in walk(*trees) if isinstance(node, Read)]


def units_read(*trees: Expr) -> frozenset[Unit]:
    return frozenset(unit for register in registers_read(*trees) for unit in register.units)


def plus(value: Expr, amount: int) -> Expr:
    """`value + amount`, as one constant where `value` already adds one."""
    match value:
        case Apply("add", (rest, Const(added))):
            return plus(rest, added + amount)
        case Apply("sub", (rest, Const(taken))):
            return plus(rest, amount - taken)
        case Apply("sub", (Const(whole), rest)):
            return apply("sub", (const(whole + amount, value.width), rest), value.width)
    return apply("add", (value, const(amount, value.width)), value.width)
