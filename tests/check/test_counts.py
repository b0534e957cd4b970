"""The integer model of counts, against trying every value of small words."""

from itertools import product
from random import Random

from isa.targets import load_machine
from ppca.check.symbolic.algebra import both, invert, operate, within
from ppca.check.symbolic.counts import Counts
from ppca.check.symbolic.linear import subtract, total
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.ranges import interval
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


def test_facts_exclude_exactly_the_distances_that_no_values_allow():
    random, memory, answers = Random(0), Memory(load_machine("c80")), set()
    x, y, z = variables = [memory.pool.named("input", name, 3) for name in "xyz"]
    every = (dict(zip(variables, each, strict=True)) for each in product(range(8), repeat=3))
    samples, counts = [Sample(memory, values.get, None) for values in every], Counts(memory.pool)
    distances = [subtract(x, y), subtract(z, y), subtract(x, z), total([(x, 2), (y, -1)]), total([(x, 2), (z, 2)]), y]

    def in_a_range():
        return within(random.choice(distances), interval(random.randrange(8), random.randint(1, 6), 3))

    for _ in range(300):
        *facts, condition = (in_a_range() for _ in range(random.randint(1, 4)))
        if allowed := [sample for sample in samples if all(sample[fact] for fact in facts)]:
            answers.add(excluded := counts.excludes(facts, condition))
            assert excluded == (not any(sample[condition] for sample in allowed)), (facts, condition)
    assert answers == {True, False}
