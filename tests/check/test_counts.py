"""The integer model of counts, against trying every value of small words."""

from itertools import product
from random import Random

from isa.targets import load_machine
from ppca.check.symbolic.algebra import both, invert, operate
from ppca.check.symbolic.counts import Counts
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.samples import Sample

WIDTH = 5


def number(random, variables, depth):
    pool = variables[0].pool
    if not depth:
        return random.choice([*variables, pool.const(random.randrange(1 << WIDTH), WIDTH)])
    a, b = (number(random, variables, depth - 1) for _ in range(2))
    match op := random.choice(("add", "sub", "mul", "and", "lsr", "asr", "shl", "select")):
        case "add" | "sub":
            return operate(op, (a, b), WIDTH)
        case "select":
            return operate(op, (comparison(random, variables, depth - 1), a, b), WIDTH)
    return operate(op, (a, pool.const(random.choice((1, 3)), WIDTH)), WIDTH)


def comparison(random, variables, depth):
    test = operate(random.choice(("eq", "ult", "slt")), tuple(number(random, variables, depth) for _ in range(2)), 1)
    return random.choice((test, invert(test)))


def test_it_excludes_exactly_what_no_values_allow():
    random, memory, answers = Random(0), Memory(load_machine("c80")), set()
    variables = [memory.pool.named("input", name, WIDTH) for name in "xy"]
    every = (dict(zip(variables, each, strict=True)) for each in product(range(1 << WIDTH), repeat=2))
    samples, counts = [Sample(memory, values.get, None) for values in every], Counts(memory.pool)
    for _ in range(80):
        condition = both(both(*(comparison(random, variables, 2) for _ in range(2))), comparison(random, variables, 1))
        impossible, excluded = not any(sample[condition] for sample in samples), counts.excludes([], condition)
        assert excluded == impossible or (impossible and not counts.is_exact(condition)), condition.spell(9)
        answers.add(excluded)
    assert answers == {True, False}
