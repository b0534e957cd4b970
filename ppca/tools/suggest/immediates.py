"""Let one instruction serve cuts that differ only in their constants, by making those its immediate operands."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count

from isa.semantics import Apply, Const, Expr, Read, apply, const, signed
from isa.values import Register
from ppca.tools.suggest.candidates import Candidate, Field

WORD = 32
MOST_BITS = 16  # of an instruction's immediates together


def _with_constants(cut: Candidate, change: Callable[[int], Expr]) -> tuple[Expr, ...]:
    """`change` is given the value of each in turn. The position of a field is no constant."""
    done: dict[int, Expr] = {}

    def visit(node: Expr) -> Expr:
        if id(node) not in done and isinstance(node, Apply):
            data = {"slice": 1, "lane": 2}.get(node.op, len(node.args))
            done[id(node)] = Apply(node.op, (*map(visit, node.args[:data]), *node.args[data:]), node.width)
        return (
            change(signed(node.value, WORD))
            if isinstance(node, Const) and node.width == WORD
            else done.get(id(node), node)
        )

    return tuple(map(visit, cut.trees))


def _operand(number: int) -> Read:
    return Read(Register(f"k{number}", WORD, (f"k{number}",)))


def pattern(cut: Candidate) -> tuple[object, ...]:
    """Its shape, whatever its constants are."""
    numbers = count()
    return replace(cut, trees=_with_constants(cut, lambda _: _operand(next(numbers)))).shape


def _constants(cut: Candidate) -> list[int]:
    found: list[int] = []

    def note(value: int) -> Expr:
        found.append(value)
        return const(value, WORD)

    _with_constants(cut, note)
    return found


def with_immediates(cuts: Sequence[Candidate]) -> list[Candidate]:
    """Of cuts with one `pattern`. None if their constants are all alike, or too long."""
    operands: list[tuple[int, ...]] = []  # each with its value in every cut

    def spelled(values: tuple[int, ...]) -> Expr:
        if len(set(values)) == 1:
            return const(values[0], WORD)
        for number, known in enumerate(operands):
            if known == values:
                return _operand(number)
            if len(sums := {a + b for a, b in zip(known, values, strict=True)}) == 1:  # as the two shifts of a rotation
                return apply("sub", (const(sums.pop(), WORD), _operand(number)), WORD)
        operands.append(values)
        return _operand(len(operands) - 1)

    spellings = iter(list(map(spelled, zip(*map(_constants, cuts), strict=True))))
    fields = tuple(map(_field, operands))
    if not 0 < sum(field.bits for field in fields) <= MOST_BITS:
        return []
    trees = _with_constants(cuts[0], lambda _: next(spellings))
    return [
        replace(cut, trees=trees, fields=fields, immediates=tuple(values[number] for values in operands))
        for number, cut in enumerate(cuts)
    ]


def _field(values: Sequence[int]) -> Field:
    is_signed = min(values) < 0
    return Field(max(max(value, ~value).bit_length() for value in values) + is_signed, is_signed)
