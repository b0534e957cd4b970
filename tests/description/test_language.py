from itertools import combinations_with_replacement

import pytest

import ppca
from isa.description.checks import check_machine
from isa.packets import Demand
from isa.targets import builtin_names, describe, load_machine

TOY = """machine toy
registers r0..r7 lr
variables r = r0..r7
link lr
arguments r0 r1
results r0
operand R = r lr
immediate Small [signed=4]
class alu = left right [latency=1 size=2]
class mul = right [latency=3 size=2]
mode Value "{r:R}" = r | "#{i:Small}" = i
alu "nop"
alu "add {d:R},{a:R},{b:Value}" d = a + b
mul "mul {d:R},{a:R},{b:R}" d = a * b
alu "ret" jump lr
"""
END = TOY.count("\n") + 1
KERNEL = " .reg r a, b\nf: mul a,r0,r0\n add b,r1,#-2\n add r0,a,b\n ret\n"


@pytest.mark.parametrize(("extra", "cycles", "packets"), [("", 4, 2), ("timing exposed\n", 4, 4)])
def test_a_new_machine_gets_an_optimizer_and_a_simulator(tmp_path, extra, cycles, packets):
    (tmp_path / "toy.isa").write_text(TOY + extra)
    run = ppca.load(ppca.optimize(KERNEL, tmp_path / "toy.isa", "1")).call("f", 5, 9)
    assert (run.value, run.cycles, run.packets) == (32, cycles, packets)


@pytest.mark.parametrize(
    ("extra", "says"),
    [
        ("class slow = left [size=2]", "no timing"),
        ('alu "add {d:R},{a:R},{b:R}" d = a - b', "ambiguous"),
        ('alu "low {d:R},{a:R}" d = a[15:0]', "width mismatch"),
        ('alu "neg {d:R},{a:R}" d = 0 - b', "`b` is not an operand"),
        ('alu "set {i:Small}" i = 1', "cannot be written"),
        ('alu "mov {d:R},{a:Reg}" d = a', "no operand kind"),
        ('fpu "fadd"', "no instruction class"),
        ('mode Loop "({m:Loop})" = m', "contains itself"),
        ('def again(x) = again(x)\nalu "spin {d:R}" d = again(d)', "use itself"),
        ('alu "mov {d:R},{a:R}" d = = a', "did not expect `=`"),
        ("regsters q0..q3", "unknown keyword"),
        ("saved r9", "neither a register"),
        ('rule "one": count(fast) <= 1', "`fast` is not"),
        ("encoder os", "no built-in target"),
    ],
)
def test_a_faulty_description_is_refused_at_its_line(extra, says):
    with pytest.raises(ppca.Error) as caught:
        describe(TOY + extra, "toy.isa")
    first = caught.value.diagnostics[0]
    assert (first.at.file, first.at.line) == ("toy.isa", END)
    assert says in first.message


@pytest.mark.parametrize(
    ("model", "legal"),
    [
        ("parallel always", {"alu alu", "alu mul"}),
        ("parallel matrix [width=2]\napart mul = alu", {"alu alu"}),
        ("parallel groups\ngroup alu mul", {"alu mul"}),
        ("resource size [limit=3]", set()),
    ],
)
def test_the_ways_to_limit_a_packet(model, legal):
    packing = describe(TOY + model, "toy.isa").packing
    pairs = combinations_with_replacement(packing.index.items(), 2)
    assert {f"{a} {b}" for (a, row), (b, column) in pairs if packing.matrix[row][column]} == legal


@pytest.mark.parametrize("name", builtin_names())
@pytest.mark.sweep(longest="c80")
def test_a_built_in_machine_passes_the_checks_and_its_matrix_refuses_no_legal_pair(name):
    machine = load_machine(name)
    check_machine(machine)
    packing = machine.packing
    forms = {form.signature: form for form in machine.instructions.covering()}.values()
    for a, b in combinations_with_replacement(forms, 2):
        if not packing.matrix[packing.index[a.family]][packing.index[b.family]]:
            assert packing.refuses([Demand.of(form) for form in (a, b)])


def test_a_variant_extends_its_base_and_takes_parameters(tmp_path):
    (tmp_path / "toy.isa").write_text(TOY)
    variant = 'extends "toy.isa"\nparameter wait = 5\nclass mul = right [latency=wait size=2]\n'
    (tmp_path / "slow.isa").write_text(variant)
    targets = [f"{tmp_path}/slow.isa", f"{tmp_path}/slow.isa:wait=1"]
    outputs = [ppca.optimize(KERNEL, target, "1").text for target in targets]
    assert [ppca.load(text).call("f", 5, 9).cycles for text in outputs] == [6, 2]


def test_a_circle_of_extends_is_refused(tmp_path):
    (tmp_path / "a.isa").write_text('extends "b.isa"\n')
    (tmp_path / "b.isa").write_text('machine b\nextends "a.isa"\n')
    with pytest.raises(ppca.Error, match=r"b\.isa:2:1: error: .*circle"):
        load_machine(str(tmp_path / "a.isa"))
