"""Learn a machine's packed instructions from its description (after VeGen, Chen et al., ASPLOS 2021).

An instruction is lane-wise if every lane of its result is one function of like lanes of its operands. It is a
reduction if the words of its result add up to the sum of such a function over all lanes. The function is a tree on
`Operand`s, one for each of its inputs, so nothing else need know the instruction.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, reduce
from typing import NamedTuple

from isa.forms import Form, ImmediateOperand, Op, RegisterOperand
from isa.machine import Machine
from isa.select.normalising import WIDTHS, normal
from isa.semantics import (
    FALSE,
    OPERATORS,
    TRUE,
    Apply,
    Const,
    Expr,
    Operand,
    Read,
    Write,
    apply,
    children,
    const,
    substitute,
    walk,
)
from isa.values import Immediate, Register, Value

MOST_VARIANTS = 64  # of one line of the description


class Feed(NamedTuple):
    """An operand that holds some consecutive lanes of one input."""

    operand: int
    input: int
    first: int
    lanes: int


class Packed(NamedTuple):
    op: Op  # on stand-ins
    result: int  # which of its operands
    lanes: int
    pitches: tuple[int, ...]  # the bits of a lane of each input
    feeds: tuple[Feed, ...]
    value: Expr  # of one lane; or, in a reduction, what one lane adds
    sticks: Expr = FALSE  # where one lane sets `sticky`
    sticky: Register | None = None
    words: int = 0  # in a reduction, how many words of its result must be added up


class _Field(NamedTuple):
    operand: int
    low: int
    width: int


def packed_instructions(machine: Machine, immediates: frozenset[int]) -> list[Packed]:
    """Those that have an immediate operand are taken with each of `immediates`."""
    plain = (each for form in _forms(machine) for each in _learnt(machine, form, None))
    given = (each for form in _forms(machine) for n in sorted(immediates) for each in _learnt(machine, form, n))
    return [*plain, *given]


@cache
def _forms(machine: Machine) -> Sequence[Form]:
    def is_packed(form: Form) -> bool:
        return any(_learnt(machine, form, immediate) for immediate in (None, 1))

    return machine.instructions.variants(is_packed, MOST_VARIANTS)


@cache
def _learnt(machine: Machine, form: Form, immediate: int | None) -> Sequence[Packed]:
    if not (op := _on_stand_ins(machine, form, immediate)):
        return ()
    writes = [each for each in op.effects if isinstance(each, Write) and isinstance(each.target, Read)]
    results = [each for each in writes if each.target in _operands(op)]
    others = [each for each in writes if each not in results]
    sticky = {each.target.register for each in others if isinstance(each.target, Read)}
    if len(writes) < len(op.effects) or len(results) != 1 or results[0].guard != TRUE or len(sticky) > 1:
        return ()
    if any(
        each.value != TRUE or not machine.sticky.issuperset(register.units) for each in others for register in sticky
    ):
        return ()
    value, guards = normal(results[0].value), [normal(each.guard) for each in others]
    leaves = (node for node in walk(value, *guards) if not isinstance(node, Const))
    if not all(node in _operands(op) or (isinstance(node, Apply) and node.op in OPERATORS) for node in leaves):
        return ()
    result = _operands(op)[results[0].target]
    found = [_lane_wise(op, result, value, guards, width) for width in WIDTHS if width < value.width]
    found += [] if guards else [_reduction(op, result, value, machine.word)]
    return [each._replace(sticky=next(iter(sticky), None)) for each in found if each]


def _on_stand_ins(machine: Machine, form: Form, immediate: int | None) -> Op | None:
    args: list[Value] = []
    for number, kind in enumerate(form.operands):
        if isinstance(kind, RegisterOperand):
            kinds = [name for name in machine.classes if name in kind.kinds and kind.width >= machine.word]
            args += [machine.variable(f"?{number}", name) for name in kinds[:1]]
        elif immediate is not None:
            args.append(Immediate(immediate))
    settings, immediates = form.settings, sum(isinstance(kind, ImmediateOperand) for kind in form.operands)
    if len(args) < len(form.operands) or immediates != (immediate is not None) or form.constraints or form.disturbs:
        return None
    op = Op(form, tuple(args))
    plain = not (settings.new or settings.volatile or op.memory or machine.packing.form_fault([op]))
    return op if plain and form.accepts(op.args) else None


def _operands(op: Op) -> dict[Expr, int]:
    return {Read(arg): number for number, arg in enumerate(op.args) if isinstance(arg, Register)}


def _bits(tree: Expr, low: int, width: int) -> Expr:
    return normal(apply("slice", (tree, const(low, 32)), width))


def _fields(tree: Expr, operands: dict[Expr, int]) -> dict[Expr, _Field]:
    """The parts of operands that it reads, in the order in which it names them."""
    match tree:
        case Apply("slice", (whole, Const(low)), width) if whole in operands:
            return {tree: _Field(operands[whole], low, width)}
        case Read():
            return {tree: _Field(operands[tree], 0, tree.width)}
    return {node: field for child in children(tree) for node, field in _fields(child, operands).items()}


def _lane_wise(op: Op, result: int, value: Expr, guards: Sequence[Expr], width: int) -> Packed | None:
    lanes = [_bits(value, low, width) for low in range(0, value.width, width)]
    if guards and len(guards) != len(lanes):
        return None
    operands = _operands(op)
    owned = [[g for g in guards if _fields(g, operands).keys() <= _fields(lane, operands).keys()] for lane in lanes]
    if guards and any(len(each) != 1 for each in owned):
        return None
    return _alike(op, result, [(lane, own[0] if own else FALSE) for lane, own in zip(lanes, owned, strict=True)])


def _reduction(op: Op, result: int, value: Expr, word: int) -> Packed | None:
    """A sum that is wider than a word is right in its low word."""
    operands, words = _operands(op), [_bits(value, low, word) for low in range(0, value.width, word)]
    words = words if isinstance(value, Apply) and value.op == "cat" else words[:1]
    lanes: dict[int, list[Expr]] = defaultdict(list)
    for term in (term for each in words for term in _terms(each) if term != const(0, word)):
        places = {field.low // field.width for field in _fields(term, operands).values()}
        if len(places) != 1:
            return None
        lanes[places.pop()].append(term)
    if len(lanes) <= len(words) or sorted(lanes) != list(range(len(lanes))):
        return None
    sums = (reduce(lambda a, b: Apply("add", (a, b), word), lanes[number]) for number in range(len(lanes)))
    found = _alike(op, result, [(each, FALSE) for each in sums])
    return found._replace(words=len(words)) if found and all(feed.operand != result for feed in found.feeds) else None


def _terms(tree: Expr) -> Iterator[Expr]:
    if isinstance(tree, Apply) and tree.op == "add":
        yield from (term for arg in tree.args for term in _terms(arg))
    else:
        yield tree


def _alike(op: Op, result: int, lanes: Sequence[tuple[Expr, Expr]]) -> Packed | None:
    """If each lane's value and sticky condition are the same trees on its own share of the operands."""
    operands = _operands(op)
    read = [_fields(value, operands) for value, _ in lanes]
    users: dict[int, list[int]] = defaultdict(list)
    for lane, fields in enumerate(read):
        for operand in dict.fromkeys(field.operand for field in fields.values()):
            users[operand].append(lane)
    widths = {number: node.width for node, number in operands.items()}
    if users.keys() | {result} != widths.keys() or any(
        each != [*range(each[0], each[-1] + 1)] for each in users.values()
    ):
        return None
    pitch = {operand: widths[operand] // len(each) for operand, each in users.items()}
    feeds, shapes = set(), set()
    for lane, (trees, fields) in enumerate(zip(lanes, read, strict=True)):
        inputs, names = list(dict.fromkeys(field.operand for field in fields.values())), {}
        for node, (operand, low, width) in fields.items():
            within = low - (lane - users[operand][0]) * pitch[operand]
            if pitch[operand] not in WIDTHS or not 0 <= within <= pitch[operand] - width:
                return None
            names[node] = apply("slice", (Operand(inputs.index(operand), pitch[operand]), const(within, 32)), width)
            feeds.add(Feed(operand, inputs.index(operand), users[operand][0], len(users[operand])))
        shapes.add((tuple(pitch[each] for each in inputs), substitute(trees[0], names), substitute(trees[1], names)))
    if len(shapes) != 1 or len(feeds) != len(users) or not feeds:
        return None
    pitches, value, sticks = shapes.pop()
    return Packed(op, result, len(lanes), pitches, tuple(sorted(feeds)), value, sticks)
