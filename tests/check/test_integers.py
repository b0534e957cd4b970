"""The integer normal form of a value is congruent to it, and lies in the range that is claimed for it."""

from random import Random

from isa.semantics import OPERATORS, signed
from isa.targets import load_machine
from ppca.check.symbolic.algebra import operate
from ppca.check.symbolic.integers import WIDE, Integers
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.samples import Sample

WIDTHS = (8, 16, 32)
EDGES = (0, 1, -1, 127, 128, 255, 256, 32767, -32768, 1 << 31)


def expression(random, pool, values, width, depth):
    """A term of the kind that lanes compute, with its value worked out apart from it."""

    def operand(size=width):
        return expression(random, pool, values, size, depth - random.choice((1, 1, 2)))

    def number(value, size=width):
        return pool.const(value, size), value % (1 << size)

    def applied(op, *operands, size=width):
        terms, numbers = zip(*operands, strict=True)
        return operate(op, terms, size), OPERATORS[op](terms[0].width, *numbers) % (1 << size)

    def choice(a, b):
        test = applied(random.choice(("ult", "slt", "eq")), a, b, size=1)
        return applied("select", test, *random.choice(((a, b), (b, a), (operand(), b))))

    if depth <= 0:
        if random.random() < 0.25:
            return number(random.choice(EDGES))
        variable = pool.named("input", random.choice("xy"), width)
        return variable, values.setdefault(variable, random.choice((*EDGES, random.getrandbits(32))) % (1 << width))
    other = random.choice(WIDTHS)
    shapes = [
        lambda: applied(random.choice(("add", "sub", "mul", "and", "or", "xor")), operand(), operand()),
        lambda: applied(random.choice(("shl", "lsr", "asr")), operand(), number(random.randrange(width))),
        lambda: choice(operand(), operand()),
    ]
    if other < width:
        shapes += [lambda: applied(random.choice(("zext", "sext")), operand(other))] * 4
    if other > width:
        shapes += [lambda: applied("slice", operand(other), number(random.randint(0, other - width), 8))] * 2
    return random.choice(shapes)()


def test_integers_keep_their_values_and_their_ranges():
    random, memory = Random(0), Memory(load_machine("c80"))
    integers = Integers(memory.pool)
    for _ in range(3000):
        values, width = {}, random.choice(WIDTHS)
        term, value = expression(random, memory.pool, values, width, 4)
        sample, residue = Sample(memory, values.__getitem__, None), integers.residue(term)
        low, high = integers.range(residue)
        assert sample[residue] % (1 << width) == value, term
        assert low <= signed(sample[residue], WIDE) <= high or high.bit_length() >= WIDE - 1, term
