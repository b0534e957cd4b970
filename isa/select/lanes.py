"""Learn a machine's packed instructions from its description (after VeGen, Chen et al., ASPLOS 2021).

An instruction is lane-wise if every lane of its result is one function of some fields of its operands. It is a
reduction if every lane adds up several terms, which are one function of fields in turn. It is a shuffle if it only
moves bytes about. The functions are trees on `Operand`s, one for each field, so nothing else need know the instruction.
"""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from itertools import groupby
from typing import NamedTuple

from isa.forms import Form, Op
from isa.machine import Machine
from isa.select.columns import in_column
from isa.select.normalising import WIDTHS, bits_of, normal
from isa.select.ranges import decided
from isa.select.shuffles import Shuffle, as_shuffle, loads_of, on_stand_ins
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
from isa.values import Register

MOST_VARIANTS = 96  # of one line of the description
MASK_WIDTHS = (1, 2, 4)  # of a lane of truth values
BYTE_COUNTS = frozenset({*range(1, 8), *range(8, 64, 8)})  # immediates with which an instruction may be a shuffle


class Field(NamedTuple):
    register: Register
    low: int
    width: int


class Packed(NamedTuple):
    op: Op  # on stand-ins
    result: Register
    width: int  # of one lane of it
    lanes: tuple[tuple[Field, ...], ...]  # what each is made of
    value: Expr  # of one lane; or, in a reduction, of one term
    sticks: Expr = FALSE  # where one lane sets `sticky`
    sticky: Register | None = None
    signs: tuple[int, ...] = ()  # of a reduction's terms. Their fields come in turn, after that of any accumulator

    @property
    def accumulates(self) -> bool:
        return self.lanes[0][0].register == self.result


class Repertoire(NamedTuple):
    lane_wise: Sequence[Packed]
    reductions: Sequence[Packed]
    shuffles: Sequence[Shuffle]  # with the loads


class _Meaning(NamedTuple):
    op: Op
    results: Mapping[Register, Expr]
    guards: Sequence[Expr]  # of its writes to `sticky`
    sticky: Register | None


class View(NamedTuple):
    mode: int | None = None  # one of `machine.modes`
    columns: bool = False  # the vector instructions, each by what it does in one column


def learn(machine: Machine, immediates: frozenset[int], view: View) -> Repertoire:
    """Those that have an immediate operand are taken with each of `immediates`."""
    forms = _forms(machine, view)
    packed = [each for form in forms for n in (None, *sorted(immediates)) for each in _packed(machine, form, n, view)]
    return Repertoire([p for p in packed if not p.signs], [p for p in packed if p.signs], _shuffles(machine, view))


@cache
def _forms(machine: Machine, view: View) -> Sequence[Form]:
    def is_packed(form: Form) -> bool:
        learnt = (_packed(machine, form, n, view) for n in (None, 1))
        return any(learnt) or any(_shuffle(machine, form, n, view) for n in (None, 1, 8))

    def sense(form: Form) -> object:
        meanings = (_meaning(machine, form, n, view) for n in (None, 1))
        return next(((each.op.args, *each.results.items()) for each in meanings if each), None)

    # Where a mode splits the ordinary instructions, the packed ones are among their many forms.
    return machine.instructions.variants(is_packed, MOST_VARIANTS, sense if machine.modes.register else None)


@cache
def _shuffles(machine: Machine, view: View) -> Sequence[Shuffle]:
    """Of those that do the same, the one that most units can."""
    forms = sorted(_forms(machine, view), key=lambda form: -len(form.slots))
    found = (_shuffle(machine, form, n, view) for form in forms for n in (None, *sorted(BYTE_COUNTS)))
    distinct: dict[object, Shuffle] = {}
    for each in (*filter(None, found), *(() if view.columns else loads_of(machine))):
        distinct.setdefault(each.pattern, each)
    return list(distinct.values())


@cache
def _shuffle(machine: Machine, form: Form, immediate: int | None, view: View) -> Shuffle | None:
    meaning = _meaning(machine, form, immediate, view)
    if not meaning or meaning.guards or len(meaning.results) != 1:
        return None
    ((result, value),) = meaning.results.items()
    wide = all(
        each.width >= machine.word and each.virtual for each in (result, *meaning.op.args) if isinstance(each, Register)
    )
    return as_shuffle(meaning.op, result, value) if wide and Read(result) not in walk(value) else None


@cache
def _packed(machine: Machine, form: Form, immediate: int | None, view: View) -> Sequence[Packed]:
    meaning = _meaning(machine, form, immediate, view)
    if not meaning or _shuffle(machine, form, immediate, view):
        return ()
    guards = [guard for guard in (decided(normal(each)) for each in meaning.guards) if guard != FALSE]
    found: list[Packed | None] = []
    for result, tree in meaning.results.items():
        value = normal(decided(tree)) if meaning.guards and not guards else normal(tree)
        if is_mask(result, machine):
            value = _without_zeros(value)
        widths = MASK_WIDTHS if is_mask(result, machine) else WIDTHS
        found += (
            _lane_wise(meaning.op, result, value, guards, width)
            for width in widths
            if width < value.width or (view.columns and width == value.width)
        )
        found += (
            _reduction(meaning.op, result, value, width) for width in WIDTHS[1:] if not guards and width <= value.width
        )
    return [each._replace(sticky=meaning.sticky if guards else None) for each in found if each]


def is_mask(register: Register, machine: Machine) -> bool:
    """Whether it holds a truth value for each byte of a vector, in one bit each."""
    return register.width < machine.word or not register.virtual


def _without_zeros(value: Expr) -> Expr:
    match value:
        case Apply("cat", (low, Const(0))):
            return low
    return value


def _meaning(machine: Machine, form: Form, immediate: int | None, view: View) -> _Meaning | None:
    """Of an instruction that only computes, whatever the flags."""
    if not (op := on_stand_ins(machine, form, immediate)) or op.has_vectors != view.columns:
        return None
    results, guards, sticky = {}, [], None
    for effect in op.effects:
        if not (isinstance(effect, Write) and isinstance(effect.target, Read)):
            return None
        register = effect.target.register
        if machine.sticky.intersection(register.units) and effect.value == TRUE and sticky in (None, register):
            guards.append(effect.guard)
            sticky = register
        elif not machine.flags.issuperset(register.units):
            if effect.guard != TRUE:
                return None
            results[register] = machine.modes.under(view.mode, effect.value, machine.widths)
    if view.columns:
        if guards or not (column := in_column(op, results, machine)):
            return None
        op, results = column
    for node in walk(*results.values(), *guards):
        if isinstance(node, Read):
            if not (node.register.virtual or (node.register in machine.modes.masks and node.register not in results)):
                return None
        elif not isinstance(node, Const) and not (isinstance(node, Apply) and node.op in OPERATORS):
            return None
    own = [register for register in results if register not in machine.modes.masks]
    return _Meaning(op, results, guards, sticky) if len(own) == 1 and own[0].virtual else None


def fields_of(*trees: Expr) -> dict[Expr, Field]:
    """The parts of registers that they read, in the order in which they name them."""
    found: dict[Expr, Field] = {}
    for tree in trees:
        match tree:
            case Apply("slice", (Read(register), Const(low)), width):
                found[tree] = Field(register, low, width)
            case Read(register):
                found[tree] = Field(register, 0, tree.width)
            case _:
                found |= fields_of(*children(tree))
    return found


def abstracted(*trees: Expr) -> tuple[tuple[Field, ...], tuple[Expr, ...]]:
    """One field for each register that the trees read, and the trees on those."""
    read, hulls, names = fields_of(*trees), dict[Register, Field](), dict[Expr, Expr]()
    for register in dict.fromkeys(field.register for field in read.values()):
        own = [field for field in read.values() if field.register == register]
        low, high = min(field.low for field in own), max(field.low + field.width for field in own)
        width = 1 if register.width <= WIDTHS[0] or not register.virtual else WIDTHS[0]
        while low // width != (high - 1) // width:
            width *= 2
        hulls[register] = Field(register, low - low % width, width)
    for node, (register, low, width) in read.items():
        whole = Operand(list(hulls).index(register), hulls[register].width)
        names[node] = apply("slice", (whole, const(low - hulls[register].low, 32)), width)
    return tuple(hulls.values()), tuple(substitute(tree, names) for tree in trees)


def _lane_wise(op: Op, result: Register, value: Expr, guards: Sequence[Expr], width: int) -> Packed | None:
    if guards and len(guards) * width != value.width:
        return None
    lanes, shapes = [], set()
    for low in range(0, value.width, width):
        lane = bits_of(value, low, width)
        own = [guard for guard in guards if _overlaps(guard, lane)]
        fields, shape = abstracted(lane, own[0] if own else FALSE)
        shapes.add(shape)
        lanes.append(fields)
        if len(shapes) > 1 or not fields or len(own) != bool(guards):
            return None
    tree, sticks = shapes.pop()
    moves = all(not isinstance(node, Apply) or node.op == "slice" for node in walk(tree))
    shared = {*lanes[0]} & {*lanes[1]} if len(lanes) > 1 else set()
    return (
        None
        if moves or len(shared) == len(lanes[0]) or any(each.width < WIDTHS[0] for each in shared)
        else Packed(op, result, width, tuple(lanes), tree, sticks)
    )


def _overlaps(guard: Expr, lane: Expr) -> bool:
    ours = fields_of(lane).values()
    return all(
        any(a.register == b.register and a.low < b.low + b.width and b.low < a.low + a.width for b in ours)
        for a in fields_of(guard).values()
    )


def _reduction(op: Op, result: Register, value: Expr, width: int) -> Packed | None:
    """A sum that is wider than its lanes could be is right in the lowest."""
    lanes, shapes = [], set()
    for low in range(0, value.width if isinstance(value, Apply) and value.op == "cat" else width, width):
        own, terms = Field(result, low, width), list(_terms(bits_of(value, low, width), 1))
        carried = [term for term in terms if term[1] > 0 and fields_of(term[0]) == {term[0]: own}]
        found = [(sign, *abstracted(term)) for term, sign in terms if (term, sign) not in carried]
        found.sort(key=lambda each: [(field.register.name, field.low) for field in each[1]])
        lanes.append((*[own] * len(carried), *(field for _, fields, _ in found for field in fields)))
        shapes.add(
            (len(carried), tuple(sign for sign, *_ in found), tuple(k for k, _ in groupby(t for *_, t in found)))
        )
    (carrying, signs, trees), *others = shapes
    if others or len(trees) != 1 or len(signs) < 2 or any(field.register == result for field in lanes[0][carrying:]):
        return None
    narrow = all(field.width < width for field in lanes[0][carrying:])
    whole = len(lanes) > 1 or width == WIDTHS[-1]
    return Packed(op, result, width, tuple(lanes), trees[0][0], signs=signs) if narrow and whole else None


def _terms(tree: Expr, sign: int) -> Iterator[tuple[Expr, int]]:
    if isinstance(tree, Apply) and tree.op in ("add", "sub"):
        yield from _terms(tree.args[0], sign)
        yield from _terms(tree.args[1], sign if tree.op == "add" else -sign)
    elif tree != const(0, tree.width):
        yield tree, sign
