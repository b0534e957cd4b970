"""Every form of a description, and random operations of each."""

from collections.abc import Iterator, Sequence
from itertools import product
from random import Random

from isa.description.derivation import Derivation
from isa.description.tree import Alternative
from isa.forms import Form, ImmediateOperand, Op, OperandKind
from isa.machine import Machine
from isa.values import Immediate, Register, Value

ATTEMPTS = 5000


def all_forms(machine: Machine) -> list[Form]:
    """Each instruction with each combination of its modes' alternatives."""
    grammar = machine.instructions.grammar

    def derivations(alternatives: Sequence[Alternative]) -> Iterator[Derivation]:
        for alternative in alternatives:
            modes = (grammar.modes.get(hole.kind) for hole in alternative.holes)
            for parts in product(*(derivations(mode) if mode else [None] for mode in modes)):
                yield Derivation(alternative, parts)

    return list(map(machine.instructions.form, derivations(grammar.instructions)))


def edge_or_random(random: Random, low: int, high: int) -> int:
    """A number of the range, often at one of its ends or near a power of two."""
    power = random.choice((1, -1)) << random.randrange(max(-low, high).bit_length())
    edges = (low, high, 0, 1, -1, power, power - 1, random.randint(0, 64))
    number = random.choice(edges) if random.random() < 0.7 else random.randint(low, high)
    return min(high, max(low, number))


class Operands:
    """Draws the operands of forms. A subclass narrows the choice."""

    def __init__(self, random: Random, label: str) -> None:
        self.random, self.label = random, Immediate.address_of(label)

    def op(self, form: Form) -> Op:
        for _ in range(ATTEMPTS):
            args = tuple(self.value(form, kind) for kind in form.operands)
            if form.accepts(args):
                return Op(form, args)
        raise AssertionError(f"found no operands for `{form}`")

    def value(self, form: Form, kind: OperandKind) -> Value:
        if isinstance(kind, ImmediateOperand):
            return self.label if kind.reach else self.immediate(form, kind)
        return self.register(sorted(kind.registers))

    def immediate(self, form: Form, kind: ImmediateOperand) -> Immediate:
        if kind.symbolic and not form.settings.own("extended"):
            return Immediate.address_of("datum")  # an offset that only the linker can work out
        return Immediate(kind.scale * edge_or_random(self.random, kind.low // kind.scale, kind.high // kind.scale))

    def register(self, choices: Sequence[Register]) -> Register:
        return self.random.choice(choices)
