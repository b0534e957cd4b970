"""Affine values and dependences in memory, against the addresses that a loop really touches."""

from itertools import product
from random import Random

import pytest

from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from ppca.analysis.affine import Affine, Trace
from ppca.analysis.dependences import Dependences
from ppca.analysis.pointers import pointer_use
from tests.support.assembly import of_kind

SIZES = {"memb": 1, "memh": 2, "memw": 4}
TRIPS = 40


def body(lines):
    program = read_text("\n".join(lines), target="hexagon")
    return program.machine, [packet.ops for packet in of_kind(program, Packet)]


def random_loop(random):
    """Its lines, and for each access its line, its first address, its size and whether it stores; and the stride."""
    lines, accesses, pointer = [], [], 0
    for line in range(random.randint(3, 7)):
        name, stores = random.choice(list(SIZES)), random.random() < 0.5
        amount, kind = SIZES[name] * random.randint(-4, 4), random.choice(["offset", "offset", "stepping", "step"])
        if kind == "step":
            lines.append(f"r0 = add(r0,#{amount})")
        else:
            access = f"{name}(r0+{'+' * (kind == 'stepping')}#{amount})"
            lines.append(f"{access} = r1" if stores else f"r2 = {access}")
            accesses.append((line, pointer + amount * (kind == "offset"), SIZES[name], stores))
        pointer += amount * (kind != "offset")
    return lines, accesses, pointer


@pytest.mark.parametrize("repeats", [False, True])
def test_each_pair_of_accesses_is_ordered_at_the_first_trip_in_which_they_meet(repeats):
    met = 0
    for random in map(Random, range(150)):
        lines, accesses, stride = random_loop(random)
        expected = {}
        for (a, start, size, stores), (b, other, length, writes) in product(accesses, accesses):
            trips = range(int(a >= b), TRIPS if repeats else 1) if stores or writes else ()
            meetings = [n for n in trips if -length < other + n * stride - start < size]
            expected |= {(a, b): meetings[0]} if meetings and meetings[0] < 32 else {}
        machine, code = body(lines)
        edges = Dependences(machine, code, [op for (op,) in code], repeats).memory()
        assert {edge[:2]: edge.distance for edge in edges if edge.distance < 32} == expected, lines
        met += len(expected)
    assert met > 30


@pytest.mark.parametrize(
    ("lines", "stride"),
    [
        (["r3 = add(r0,#4)", "r0 = r3"], Affine(constant=4)),
        (["r0 = addasl(r0,r4,#2)", "r0 = add(r0,#-8)"], Affine(frozenset({("r4", 4)}), -8)),
        (["r0 = add(r0,r4)", "r4 = add(r4,#1)"], None),
        (["r0 = memw(r0+#0)"], None),
        (["if (p0) r0 = add(r0,#4)"], None),
    ],
)
def test_a_stride_may_be_symbolic_but_must_be_the_same_in_every_trip(lines, stride):
    assert Trace(body(lines)[1]).stride(Affine.unknown("r0")) == stride


@pytest.mark.parametrize(
    ("line", "use"),
    [
        ("r1 = memw(r0+#8)", (8, 0)),
        ("memh(r0++#-2) = r1", (0, -2)),
        ("memw(r0+#0) = r0", None),
        ("r0 = memw(r0+#4)", None),
    ],
)
def test_a_pointer_may_only_be_stepped_and_used_as_a_base(line, use):
    machine, ((op,),) = body([line])
    assert pointer_use(op, machine.registers["r0"]) == use
