"""`agree` says yes exactly where trying every value does, and is not misled by conditions that differ rarely."""

import subprocess
import sys
from itertools import combinations, pairwise, product
from pathlib import Path
from random import Random

import pytest

from isa.select.bitvectors import proved_equal
from isa.select.conditions import agree, as_tests, evaluate, readings
from isa.select.diagrams import Undecided, same_diagrams
from isa.semantics import FALSE, OPAQUE, Apply, Const, Load, Operand, below, compute, const, equal, negate

NARROW = 3
X, Y = Operand(0, 32), Operand(1, 32)


def word(op, left, right):
    return Apply(op, (left, const(right, 32) if isinstance(right, int) else right), 32)


def tree(random, width, depth):
    def part(width=width):
        return tree(random, width, depth - 1)

    if depth <= 0:
        leaf = Operand(random.randrange(2), NARROW)
        if random.random() < 0.25:
            return const(random.randrange(1 << width), width)
        return Apply("slice", (leaf, const(random.randint(0, NARROW - width), 32)), width) if width < NARROW else leaf
    ops = "add sub mul and or xor not shl lsr asr rotl select clz popcount reverse"
    match op := random.choice((ops + (" eq ult slt" * 5 if width == 1 else " zext sext cat")).split()):
        case "eq" | "ult" | "slt":
            args = part(NARROW), part(NARROW)
        case "shl" | "lsr" | "asr" | "rotl":
            args = part(), random.choice([part(NARROW), const(random.randrange(5), 32)])
        case "not" | "clz" | "popcount" | "reverse":
            args = (part(),)
        case "select":
            args = part(1), part(), part()
        case "zext" | "sext":
            args = (part(width - 1),)
        case "cat":
            args = part(1), part(width - 1)
        case _:
            args = part(), part()
    return Apply(op, args, width)


def table(node):
    def value(node, point):
        if isinstance(node, Apply):
            return compute(node, [value(arg, point) for arg in node.args])
        return node.value if isinstance(node, Const) else point[node.index]

    return [value(node, point) for point in product(range(1 << NARROW), repeat=2)]


@pytest.mark.parametrize("width", [1, NARROW])
def test_each_method_answers_as_brute_force_does(width):
    random = Random(width)
    trees = dict.fromkeys(tree(random, width, random.randint(1, 2)) for _ in range(300))
    tables = sorted(((table(each), each) for each in trees), key=lambda pair: pair[0])
    answers = []
    for (ours, first), (theirs, second) in pairwise(tables):  # neighbours differ least
        assert agree(first, second) == (ours == theirs), (first, second)
        try:
            assert same_diagrams(first, second) == (ours == theirs), (first, second)
            answers.append(ours == theirs)
        except Undecided:
            pass
    assert min(answers.count(True), answers.count(False)) >= 10
    for (ours, first), (theirs, second) in combinations(tables[:5], 2):
        assert proved_equal(first, second, (NARROW, NARROW)) == (ours == theirs)


def test_a_condition_that_holds_for_one_value_is_not_false():
    thrice = equal(word("mul", X, 3), const(33, 32))
    assert not agree(thrice, FALSE)
    assert agree(thrice, equal(X, const(11, 32)))


def test_a_sum_that_is_zero_for_one_more_value_is_no_test_of_its_operand():
    total = word("add", X, word("lsr", X, 1))  # 0 for 0xAAAAAAAB too
    found = list(as_tests(equal(total, const(0, 32)), 32))
    assert equal(total, const(0, 32)) in found
    assert equal(X, const(0, 32)) not in found


def test_loads_and_opaque_functions_may_be_anything():
    for unknown in (lambda at: Load(at, 32), lambda at: Apply(OPAQUE + "f", (at,), 32)):
        assert agree(below(unknown(X), const(5, 32)), negate(below(const(4, 32), unknown(X))))
        assert not agree(equal(unknown(X), const(12345, 32)), FALSE)
        assert not agree(unknown(X), unknown(Y))


def test_what_is_too_hard_to_prove_is_answered_no():
    odd = word("or", X, 1)  # has an inverse, so the two are in truth equal
    assert not agree(equal(word("mul", odd, Y), word("mul", odd, X)), equal(X, Y))


def test_comparing_through_flags_does_not_load_z3(tmp_path):
    script = "import sys; from ppca.cli.main import main; sys.exit(main(sys.argv[1:]) or 'z3' in sys.modules)"
    arguments = ["samples/c80/blend.p", "--no-check", "-o", tmp_path / "out.s"]
    subprocess.run([sys.executable, "-c", script, *arguments], cwd=Path(__file__).parents[2], check=True)


@pytest.mark.parametrize("relation", ["ult", "slt"])
def test_a_comparison_with_a_constant_is_turned_round_wherever_that_keeps_its_meaning(relation):
    x, numbers = Operand(0, NARROW), range(1 << NARROW)
    tests = [Apply(relation, (x, const(n, NARROW))[::order], 1) for n in numbers for order in (1, -1)]
    turned = [(test, other) for test in tests for other in list(readings(test))[1:]]
    assert len(turned) == len(tests) - 2
    assert all(evaluate(test, [n]) == evaluate(other, [n]) for test, other in turned for n in numbers)
