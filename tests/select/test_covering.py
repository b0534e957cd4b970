"""The coverer, the normaliser and the ranges, against Python's integers."""

from itertools import count
from pathlib import Path
from random import Random

import pytest

from isa.select.basics import lacking_basics
from isa.select.covering import Coverer
from isa.select.matching import assign
from isa.select.normalising import normal
from isa.select.ranges import possible_ones, signed_range
from isa.semantics import Apply, Jump, Read, Store, Symbolic, Write, const
from isa.targets import load_machine
from isa.values import Immediate
from tests.support.trees import as_signed, draw, evaluate, number

MACHINES = Path(__file__).parent / "machines"
UPPER20, SPARSE = (str(MACHINES / f"{name}.isa") for name in ("upper20", "sparse"))
TREES = 60
JUMP = Jump(Symbolic(Immediate.address_of("label"), 32))


def set_up(target):
    machine, numbers = load_machine(target), count()
    coverer = Coverer(machine, lambda name, kind: machine.variable(f"{name}{next(numbers)}", kind), machine.flags)
    return coverer, [machine.variable(name, machine.kinds(32)[0]) for name in "abc"]


def states(random, registers):
    return ({register: number(random) for register in registers} for _ in range(12))


def run(code, state):
    """The registers afterwards, with what was stored under "stored" and whether a jump was taken under "jumped"."""
    state = dict(state)
    for op in code:
        before = dict(state)
        for effect in (effect for effect in op.effects if evaluate(effect.guard, before)):
            if isinstance(effect, Write):
                state[effect.target.register] = evaluate(effect.value, before)
            elif isinstance(effect, Store):
                state["stored"] = evaluate(effect.address, before), evaluate(effect.value, before), effect.value.width
            else:
                state["jumped"] = True
    return state


@pytest.mark.parametrize("target", [UPPER20, SPARSE], ids=["upper20", "sparse"])
class TestAPlainRisc:
    def test_lacks_no_basics(self, target):
        assert lacking_basics(load_machine(target)) == []

    def test_computes_any_tree(self, target):
        for random in map(Random, range(TREES)):
            coverer, registers = set_up(target)
            tree, value = draw(random, registers, depth=2)
            code = coverer.assign(registers[0], tree)
            assert code, tree
            assert all(run(code, each)[registers[0]] == value(each) for each in states(random, registers)), tree

    def test_branches_on_any_condition(self, target):
        for random in map(Random, range(TREES)):
            coverer, registers = set_up(target)
            tree, value = draw(random, registers, width=1, depth=2)
            code = coverer.when(tree, JUMP)
            assert code, tree
            assert all(("jumped" in run(code, each)) == value(each) for each in states(random, registers)), tree

    def test_stores_any_field(self, target):
        for random in map(Random, range(TREES // 2)):
            coverer, registers = set_up(target)
            address, value = draw(random, registers, depth=1), draw(random, registers, random.choice([8, 16]), 1)
            code = coverer.perform([Store(address.tree, value.tree)])
            for state in states(random, registers):
                assert run(code, state)["stored"] == (address.value(state), value.value(state), value.tree.width)


@pytest.mark.parametrize(("target", "longest"), [(UPPER20, 2), (SPARSE, 3)], ids=["upper20", "sparse"])
def test_a_constant_takes_two_halves(target, longest):
    random = Random(0)
    for value in (number(random) for _ in range(100)):
        coverer, (result, *_) = set_up(target)
        code = coverer.assign(result, const(value, 32))
        assert len(code) <= longest and run(code, {})[result] == value


@pytest.mark.parametrize("meaning", ["i << 12", "cat(i[19:0], zext(0, 12))", "zext(i[19:0]) << 12"])
def test_an_upper_immediate_is_found_however_it_is_spelled(meaning, tmp_path):
    (path := tmp_path / "upper.isa").write_text(Path(UPPER20).read_text().replace("i << 12", meaning))
    coverer, (a, *_) = set_up(str(path))
    assert str(assign(coverer.machine, a, const(0xABCDE000, 32))) == f"lui a,{0xABCDE}"


@pytest.mark.parametrize(("target", "expected"), [(UPPER20, "addi a,b,0"), (SPARSE, "or.k a,b,0")])
def test_a_copy_is_an_operation_with_zero(target, expected):
    coverer, (a, b, _) = set_up(target)
    assert str(assign(coverer.machine, a, Read(b))) == expected


def test_a_part_that_occurs_twice_is_computed_once():
    coverer, (a, b, c) = set_up(UPPER20)
    product = Apply("mul", (Read(b), Read(c)), 32)
    code = coverer.assign(a, Apply("xor", (product, Apply("lsr", (product, const(3, 32)), 32)), 32))
    assert [str(op).split()[0] for op in code] == ["mul", "srli", "xor"]


def test_what_cannot_be_covered_is_named():
    coverer, (a, b, c) = set_up(UPPER20)
    tree = Apply("add", (Read(c), Apply("clz", (Apply("not", (Read(b),), 32),), 32)), 32)
    assert coverer.assign(a, tree) is None and coverer.lacking(tree) == "`clz` of 32 bits"


def test_the_basics_that_a_machine_lacks_are_listed(tmp_path):
    lines = Path(SPARSE).read_text().replace(' | "mul" = a * b', "").splitlines()
    (path := tmp_path / "less.isa").write_text("\n".join(line for line in lines if '"go ' not in line))
    assert lacking_basics(load_machine(str(path))) == ["multiplication", "jump"]


def lanes(width, lane, a, b):
    def field(whole, low):
        return Apply("slice", (Read(whole), const(low, 32)), width)

    parts = [lane(field(a, low), field(b, low)) for low in range(0, a.width, width)]
    while len(parts) > 1:  # in pairs, which is not how the description joins them
        parts = [Apply("cat", tuple(parts[n : n + 2]), 2 * parts[n].width) for n in range(0, len(parts), 2)]
    return parts[0]


def mean(a, b):
    total = Apply("add", tuple(Apply("sext", (each,), 32) for each in (a, b)), 32)
    return Apply("slice", (Apply("asr", (total, const(1, 32)), 32), const(0, 32)), 16)


@pytest.mark.parametrize(
    ("size", "width", "lane", "expected"),
    [
        (32, 16, lambda a, b: Apply("add", (a, b), 16), "vaddh"),
        (64, 16, lambda a, b: Apply("sub", (a, b), 16), "vsubh"),
        (64, 8, lambda a, b: Apply("add", (a, b), 8), "vaddub"),
        (64, 16, lambda a, b: Apply("select", (Apply("slt", (b, a), 1), a, b), 16), "vmaxh"),
        (64, 8, lambda a, b: Apply("select", (Apply("ult", (a, b), 1), a, b), 8), "vminub"),
        (32, 16, mean, "vavgh"),
    ],
)
def test_lanes_are_found_at_their_own_width(size, width, lane, expected):
    machine = load_machine("hexagon")
    d, a, b = (machine.variable(name, machine.kinds(size)[0]) for name in "dab")
    assert str(assign(machine, d, lanes(width, lane, a, b))) == f"d = {expected}(a,b)"


@pytest.mark.parametrize("width", [1, 8, 16, 32, 64])
def test_normal_forms_ranges_and_known_bits_hold(width):
    _, registers = set_up(UPPER20)
    changed = bounded = 0
    for random in map(Random, range(150)):
        tree, value = draw(random, registers, width, depth=2)
        (low, high), ones, narrowed = signed_range(tree), possible_ones(tree), normal(tree)
        changed, bounded = changed + (narrowed != tree), bounded + (high - low < (1 << width) - 1)
        for state in states(random, registers):
            result = value(state)
            assert (
                evaluate(narrowed, state) == result and low <= as_signed(result, width) <= high and not result & ~ones
            )
    assert changed and (bounded or width == 1)
