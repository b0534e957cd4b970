"""The normal form, and z3's reading of it, mean what `isa.semantics` says."""

from itertools import product
from random import Random

import pytest
import z3

from isa.semantics import OPERATORS
from isa.targets import load_machine
from ppca.check.symbolic.algebra import as_quotient, as_test, bitwise, equal, extract, invert, operate
from ppca.check.symbolic.facts import Facts
from ppca.check.symbolic.linear import displace
from ppca.check.symbolic.memory import Memory
from ppca.check.symbolic.oracle import Oracle
from ppca.check.symbolic.samples import Sample
from ppca.check.symbolic.solver import Query

WIDTHS = (1, 4, 8)
BINARY = ("add", "sub", "mul", "and", "or", "xor", "shl", "lsr", "asr", "rotl")


def expression(random, pool, values, width, depth):
    """A term, with its value worked out apart from it."""

    def operand(size):
        return expression(random, pool, values, size, depth - random.choice((1, 1, 3)))

    def number(value, size):
        return pool.const(value, size), value % (1 << size)

    if depth <= 0:
        if random.random() < 0.4:
            return number(random.choice((0, 1, -1, 1 << width - 1, random.getrandbits(width))), width)
        variable = pool.named("input", random.choice("xy"), width)
        return variable, values.setdefault(variable, random.choice((0, 1, random.getrandbits(width))))
    other = random.choice(WIDTHS)
    shapes = [
        lambda: (random.choice(BINARY), operand(width), operand(width)),
        lambda: (random.choice(BINARY), operand(width), operand(width)),
        lambda: ("not", operand(width)),
        lambda: ("select", operand(1), operand(width), operand(width)),
    ]
    if width == 1:
        shapes += [lambda: (random.choice(("eq", "ult", "slt")), operand(other), operand(other))] * 3
    if width == 8:
        shapes.append(lambda: ("cat", operand(4), operand(4)))
    if other < width:
        shapes.append(lambda: (random.choice(("zext", "sext")), operand(other)))
    if other > width:
        shapes += [lambda: ("slice", operand(other), number(random.randint(0, other - width), 8))] * 2
    op, *operands = random.choice(shapes)()
    terms, numbers = zip(*operands, strict=True)
    return operate(op, terms, width), OPERATORS[op](terms[0].width, *numbers) % (1 << width)


def test_normal_forms_keep_their_values():
    random, memory = Random(0), Memory(load_machine("c80"))
    for _ in range(4000):
        values = {}
        term, value = expression(random, memory.pool, values, random.choice(WIDTHS), 5)
        assert Sample(memory, values.__getitem__, None)[term] == value, term


@pytest.mark.parametrize("op", ["ult", "slt"])
def test_a_comparison_of_two_offsets_from_one_value_is_a_range_of_it(op):
    memory = Memory(load_machine("c80"))
    x = memory.pool.named("input", "x", 4)
    for a, b in product(range(16), repeat=2):
        term = operate(op, (displace(x, a), displace(x, b)), 1)
        assert term is memory.pool.false if a == b else as_test(term)[0] is x
        for value in range(16):
            assert Sample(memory, {x: value}.get, None)[term] == OPERATORS[op](4, (value + a) % 16, (value + b) % 16)


@pytest.mark.parametrize("op", ["and", "or", "xor"])
def test_logic_on_truths_held_as_words_is_logic_on_the_truths(op):
    memory = Memory(load_machine("vliw3"))
    p, q = (memory.pool.named("input", name, 1) for name in "pq")
    for truths, (high, low) in product(((p, q), (p, invert(q)), (p, invert(p))), ((1, 0), (0, 255), (6, 0))):
        words = [operate("select", (each, *(memory.pool.const(n, 8) for n in (high, low))), 8) for each in truths]
        term = bitwise(op, [*words, memory.pool.const(3, 8)])
        assert term.op in ("select", "const")
        for bits in product((0, 1), repeat=2):
            sample = Sample(memory, dict(zip((p, q), bits, strict=True)).get, None)
            assert sample[term] == OPERATORS[op](8, OPERATORS[op](8, *(sample[word] for word in words)), 3)


def test_z3_agrees():
    random, memory, context = Random(1), Memory(load_machine("c80")), z3.Context()
    pool = memory.pool
    for _ in range(150):
        values = {}
        term, value = expression(random, pool, values, random.choice(WIDTHS), 4)
        given = [equal(variable, pool.const(number, variable.width)) for variable, number in values.items()]
        wrong = invert(equal(term, pool.const(value, term.width)))
        assert Query(memory, context).solve([*given, wrong], 10**6) == "impossible", term


def test_z3_is_given_no_power_that_it_would_write_out_at_length():
    """Thirty squarings would take it gigabytes."""
    memory = Memory(load_machine("c80"))
    pool, query = memory.pool, Query(memory, z3.Context())
    base = power = pool.named("input", "x", 32)
    for _ in range(12):
        power = operate("mul", (power, power), 32)
    truths = [equal(base, pool.const(3, 32)), equal(power, pool.const(pow(3, 1 << 12, 1 << 32), 32))]
    assert query.solve(truths, 10**6) != "impossible"
    assert z3.simplify(query.vectors[power]).num_args() <= 256


def test_a_product_is_taken_for_a_quotient_only_where_it_always_is_one():
    pool, found = Memory(load_machine("c80")).pool, set()
    dividend = pool.named("input", "x", 8)
    for factor, low in product(range(2, 256), range(8, 13)):
        scaled = operate("mul", (operate("zext", (dividend,), 16), pool.const(factor, 16)), 16)
        if division := as_quotient(extract(scaled, low, 16 - low)):
            assert all(x * factor >> low == x // division[1] for x in range(256))
            found.add(division[1])
    assert found >= {3, 5, 6, 12}


def test_a_quotient_is_known_though_its_product_is_opaque():
    memory = Memory(load_machine("c80"))
    pool = memory.pool
    scaled = operate("mul", (operate("zext", (pool.named("input", "x", 8),), 16), pool.const(171, 16)), 16)

    def third_can_be(value):
        truths = [equal(extract(scaled, 9, 7), pool.const(value, 7))]
        return Query(memory, z3.Context(), {scaled}).solve(truths, 10**6) != "impossible"

    assert third_can_be(255 // 3) and not third_can_be(255 // 3 + 1)


@pytest.mark.parametrize("target", ["c80", "hexagon"])
def test_memory_behaves_as_bytes_do(target):
    random, memory = Random(2), Memory(load_machine(target))
    pool = memory.pool
    pointers, flag = [pool.named("input", name, 32) for name in "pq"], pool.named("input", "c", 1)
    for _ in range(300):
        values = {term: random.randrange(4) for term in pointers} | {flag: random.getrandbits(1)}
        sample = Sample(memory, values.__getitem__, lambda _, address: address)
        chain, content = memory.initial, bytearray(range(16))
        for _ in range(8):
            address, size = displace(random.choice(pointers), random.choice((0, 1, 4))), random.choice((1, 4))
            place = slice(sample[address], sample[address] + size)
            assert sample[memory.load(chain, address, 8 * size)] == int.from_bytes(content[place], memory.endian)
            value, guard = random.getrandbits(8 * size), random.choice((pool.true, flag, invert(flag)))
            chain = memory.store(chain, address, pool.const(value, 8 * size), guard)
            if sample[guard]:
                content[place] = value.to_bytes(size, memory.endian)


def test_the_rounds_of_a_cipher_that_rotates_by_one_cost_alike():
    def terms_after(rounds):
        pool = Memory(load_machine("hexagon")).pool
        a, b = (pool.named("input", name, 32) for name in "ab")
        for _ in range(rounds):
            turned = (operate("rotl", (a, pool.const(places, 32)), 32) for places in (1, 13))
            a, b = bitwise("xor", [*turned, b]), bitwise("xor", [a, bitwise("and", [a, b])])
        return len(pool.terms)

    assert terms_after(80) - terms_after(40) <= 40 * 20


def test_z3_is_spared_a_question_with_hundreds_of_products(monkeypatch):
    memory = Memory(load_machine("hexagon"))
    factors = [memory.pool.named("input", f"x{number}", 32) for number in range(32)]
    products = [operate("mul", pair, 32) for pair in product(factors, factors)]
    monkeypatch.setattr(Query, "solve", lambda *_: "impossible")

    def answer(terms):
        return Oracle(memory).example(Facts(memory), [equal(bitwise("or", terms), memory.pool.const(0x12345, 32))])

    assert (answer(products[:8]), answer(products)) == ("impossible", "unknown")
