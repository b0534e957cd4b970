"""Instructions that only move bytes: from registers or memory, with zeros or copies of a sign between them."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from isa.forms import Form, ImmediateOperand, Op, RegisterOperand
from isa.machine import Machine
from isa.select.conditions import agree, evaluate
from isa.select.matching import assign
from isa.semantics import SCALAR, Apply, Expr, Load, Operand, Read, apply, const, substitute, walk
from isa.values import Immediate, Register, Value
from isa.vectors import joined


class Byte(NamedTuple):
    register: Register | None  # None for what is loaded
    number: int  # from the least significant
    sign: bool = False  # not the byte, but eight copies of its top bit


class Shuffle(NamedTuple):
    op: Op  # on stand-ins
    result: Register
    value: Expr
    bytes: tuple[Byte | None, ...]  # of the result; None is zero
    load: Load | None = None

    @property
    def pattern(self) -> object:
        """Equal for those that do the same."""
        operands = list(dict.fromkeys(each.register for each in self.bytes if each))
        moves = tuple(each and (operands.index(each.register), *each[1:]) for each in self.bytes)
        return moves, tuple(each.width if each else 0 for each in operands)


def on_stand_ins(machine: Machine, form: Form, immediate: int | None) -> Op | None:
    """With a variable for each register operand, if it only computes and has just that immediate."""
    settings, immediates = form.settings, sum(isinstance(kind, ImmediateOperand) for kind in form.operands)
    unusual = settings.new or settings.volatile or settings.load or settings.store or settings.defines
    if immediates != (immediate is not None) or form.constraints or unusual:
        return None
    args: list[Value] = []
    for number, kind in enumerate(form.operands):
        if isinstance(kind, RegisterOperand):
            kinds = (name for name in machine.classes if name in kind.kinds and machine.kinds(kind.width)[0] == name)
            args += [machine.variable(f"?{number}", name) for name in kinds]
        else:
            args.append(Immediate(immediate or 0))
    op = Op(form, tuple(args))
    usable = len(args) == len(form.operands) and form.accepts(op.args) and not machine.packing.form_fault([op])
    return op if usable else None


def with_registers(op: Op, given: Mapping[Register, Register]) -> Op:
    """A new operation, with these registers for its stand-ins."""
    return Op(op.form, tuple(given.get(arg, arg) if isinstance(arg, Register) else arg for arg in op.args))


def as_shuffle(op: Op, result: Register, value: Expr) -> Shuffle | None:
    """Bytes are told by giving each its own value, and signs by setting one at a time. Then it is proved."""
    leaves = list(dict.fromkeys(node for node in walk(value) if isinstance(node, Read | Load)))
    leaves = [
        each for each in leaves if isinstance(each, Load) or not any(Load(each, w) in leaves for w in (8, 16, 32, 64))
    ]
    places = [(leaf, number) for leaf in leaves for number in range(leaf.width // 8)]
    tree = substitute(value, {leaf: Operand(number, leaf.width) for number, leaf in enumerate(leaves)})

    def outcome(negative: int | None) -> bytes:
        marks = [(leaf, (11 + 5 * n + 0x80 * (n == negative)) << 8 * number) for n, (leaf, number) in enumerate(places)]
        point = [sum(mark for owner, mark in marks if owner == leaf) for leaf in leaves]
        return evaluate(tree, point).to_bytes(value.width // 8, "little")

    if not places or any(leaf.width % 8 for leaf in (value, *leaves)):
        return None
    marked = {11 + 5 * n: place for n, place in enumerate(places)}
    if not any(plain := outcome(None)) or any(byte and byte not in marked for byte in plain):
        return None
    found = [(*marked[byte], False) if byte else None for byte in plain]
    for n, place in enumerate(places) if None in found else ():
        found = [(*place, True) if byte == 0xFF else old for old, byte in zip(found, outcome(n), strict=True)]
    if not agree(value, joined([_byte(*each) if each else const(0, 8) for each in found])):
        return None
    moves = (each and Byte(each[0].register if isinstance(each[0], Read) else None, *each[1:]) for each in found)
    return Shuffle(op, result, value, tuple(moves), next((each for each in leaves if isinstance(each, Load)), None))


def _byte(whole: Expr, number: int, sign: bool = False) -> Expr:
    if sign:
        return Apply("sext", (apply("slice", (whole, const(8 * number + 7, 32)), 1),), 8)
    return apply("slice", (whole, const(8 * number, 32)), 8)


def loads_of(machine: Machine) -> Iterator[Shuffle]:
    """Those that fill a register, extend, extend each byte, or shift into one end of it."""
    for width in dict.fromkeys(each.width for each in machine.classes.values() if machine.word <= each.width <= SCALAR):
        result = machine.variable("?", machine.kinds(width)[0])
        for size in (size for size in (8, 16, 32, 64) if size <= width):
            pointers = (Read(machine.variable("?address", kind)) for kind in machine.kinds(machine.word))
            for ways in zip(*(_loading(Load(each, size), Read(result)) for each in pointers), strict=True):
                found = ((op, value) for value in ways if (op := assign(machine, result, value, machine.flags)))
                if (first := next(found, None)) and (shuffle := as_shuffle(first[0], result, first[1])):
                    yield shuffle


def _loading(load: Load, old: Read) -> Iterator[Expr]:
    rest = old.width - load.width
    if not rest:
        yield load
        return
    for extension in ("zext", "sext"):
        yield Apply(extension, (load,), old.width)
        if rest == load.width > 8:
            yield joined([Apply(extension, (_byte(load, number),), 16) for number in range(load.width // 8)])
    yield joined([apply("slice", (old, const(load.width, 32)), rest), load])
    yield joined([load, apply("slice", (old, const(0, 32)), rest)])
