from random import Random

import pytest

from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from isa.select.matching import Equivalents, assign
from isa.semantics import Apply, Const, Load, Read, Store, Write, compute, inputs
from isa.targets import load_machine
from tests.support.references import SAMPLES


def operations(text, target=None):
    program = read_text(text, target=target)
    return program.machine, [op for s in program.statements if isinstance(s, Packet) for op in s.ops]


@pytest.mark.parametrize(
    ("target", "to", "source", "expected"),
    [
        ("c80", "d1", "d2", "d1 = d2 + 5"),
        ("hexagon", "r1", "r2", "r1 = add(r2,#5)"),
        ("vliw3", "r1", "r2", "ADD r1,r2,5"),
        ("dsp2", "acc", "y0", "ADD acc,y0,5"),
    ],
)
def test_an_instruction_is_found_by_its_meaning(target, to, source, expected):
    machine = load_machine(target)
    value = Apply("add", (Read(machine.registers[source]), Const(5, 32)), 32)
    assert str(assign(machine, machine.registers[to], value, machine.flags)) == expected


def test_live_flags_rule_out_the_forms_that_set_them():
    machine, (move,) = operations(" d1 = d2\n")
    assert "d1 =g d2" in map(str, Equivalents(machine).of(move, machine.flags))
    assert all(op.written_units == move.written_units for op in Equivalents(machine).of(move))


def outcome(op, seed, dead):
    """What `op` does to a state that is random, but the same for one seed."""

    def value(node):
        if isinstance(node, Const):
            return node.value
        if isinstance(node, Apply) and node.args:
            return compute(node, [value(arg) for arg in node.args])
        if isinstance(node, Read) and not node.register.units:
            return 0
        name = value(node.address) if isinstance(node, Load) else getattr(node, "register", node)
        return Random(f"{seed}{name}").getrandbits(node.width)

    done = set()
    for effect in (effect for effect in op.effects if value(effect.guard)):
        if not isinstance(effect, Write):
            done.add((type(effect), isinstance(effect, Store) and effect.value.width, *map(value, inputs(effect))))
        elif not dead.issuperset(effect.target.register.units):
            done.add((effect.target.register, value(effect.value)))
    return done


@pytest.mark.parametrize("target", ["c80", "hexagon", "vliw3", "dsp2"])
def test_equivalent_forms_compute_the_same(target):
    compared = 0
    for path in sorted((SAMPLES / target).glob("*.p"))[:12]:
        machine, ops = operations(path.read_text())
        equivalents = Equivalents(machine)
        for op in ops:
            for other in equivalents.of(op, machine.flags):
                compared += 1
                assert all(outcome(other, seed, machine.flags) == outcome(op, seed, machine.flags) for seed in range(4))
    assert compared > 10
