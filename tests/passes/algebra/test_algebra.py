import json
from random import Random

import pytest

import ppca
from isa.assembly.reader import read_file, read_text
from isa.description.rules import WORD
from isa.semantics import Const
from ppca.analysis.liveness import Liveness
from ppca.cli.main import main
from ppca.driver.build import build
from ppca.driver.options import Options
from ppca.driver.tables import level_passes
from ppca.frontend.assembly import lift
from ppca.passes.algebra.alleles import Library
from ppca.passes.algebra.fitness import Fitness, express
from ppca.passes.algebra.genetic import GENERATIONS, Search
from ppca.passes.algebra.proving import prove_rule
from ppca.passes.algebra.regions import Region
from ppca.passes.algebra.rules import standard_rules
from ppca.passes.algebra.terms import filled
from ppca.tools.run.running import Program
from tests.support.expressions import KERNELS, TRIPS, Kernel
from tests.support.references import SAMPLES

EXACT = [rule for rule in standard_rules() if not rule.inexact]
ALGEBRA = ("split", "algebra", "fit", "coalesce", "compact", "colour", "compact")


@pytest.mark.parametrize("rule", EXACT, ids=lambda rule: rule.name)
def test_every_standard_rule_is_proved_and_holds_on_numbers(rule):
    prove_rule(rule)
    random = Random(0)
    for _ in range(50):
        values = [Const(random.choice([random.getrandbits(WORD), random.randrange(64)]), WORD) for _ in rule.variables]
        if filled(rule.where, values).value:
            assert filled(rule.left, values) == filled(rule.right, values)


@pytest.mark.parametrize(
    ("text", "line", "says"),
    [
        ('\nrule "wrong": a - b == b - a', 2, "is false: with a = "),
        ('rule "half": (a + b) >> 1 == (a >> 1) + (b >> 1)', 1, "is false"),
        ('rule "open": a + b ==', 1, "did not expect"),
        ('rule "free": a + a == b', 1, "`b` is not"),
        ('rule "one side": a + a', 1, "equation"),
        pytest.param(f'rule "tall": a{" + 1" * 900} == a', 1, "limit of 64", id="tall"),
        pytest.param(
            f'def f(x) = x{" * x" * 60}\nrule "taller": {"f(" * 30}a{")" * 30} == a', 1, "of 100", id="taller"
        ),
        ("a + b -> b + a", 1, "did not expect"),
    ],
)
def test_a_faulty_rule_is_refused_at_its_line(tmp_path, capsys, text, line, says):
    (tmp_path / "my.rules").write_text(text + "\n")
    assert main([str(SAMPLES / "algebra/chain.p"), "-O3", "--rules", str(tmp_path / "my.rules")]) == 1
    errors = capsys.readouterr().err
    assert f"my.rules:{line}:" in errors
    assert says in errors


def test_a_rule_that_z3_cannot_decide_is_refused(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("ppca.passes.algebra.proving.SOLVER_STEPS", 100_000)
    (tmp_path / "my.rules").write_text('rule "hard": a * b == (a & b) * (a | b) + (a & ~b) * (~a & b)\n')
    assert main([str(SAMPLES / "algebra/chain.p"), "--rules", str(tmp_path / "my.rules")]) == 1
    assert "cannot decide" in capsys.readouterr().err


def test_a_value_that_the_source_recovers_from_its_own_use_makes_no_cycle():
    text = """
        .target hexagon
        .reg r sum, product
        .globl f
f:      sum = r2
        sum += mpyi(r0,r1)
        product = sub(sum,r2)
        r0 = xor(product,sum)
        jumpr r31
"""
    assert ppca.load(ppca.optimize(text, level="3")).call("f", 6, 7, 100).value == 42 ^ 142


def test_a_users_rule_is_applied(tmp_path, capsys):
    (tmp_path / "my.rules").write_text('rule "sum": (a ^ b) + ((a & b) << 1) == a + b\n')
    (tmp_path / "k.p").write_text(Kernel("", "s = (w0 ^ w1) + ((w0 & w1) << 1)", 2, False).source("vliw3"))
    assert main([str(tmp_path / "k.p"), "--target", "vliw3", "-O3", "--rules", str(tmp_path / "my.rules")]) == 0
    assert "now s = w0 + w1" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("name", "machine", "before", "after"),
    [("chain", "mimd", 5, 3), ("figure41", "simd", 4, 3), ("chain", "single", 5, 5)],
)
def test_the_examples_of_the_report(name, machine, before, after):
    source = read_file(SAMPLES / f"algebra/{name}.p", str(SAMPLES / f"machines/{machine}.isa"))
    results = [build(source, Options(level)) for level in "23"]
    assert [result.report["routines"][0]["packets"] - 1 for result in results] == [before, after]
    assert ("; was " in results[1].text) == (after < before)


@pytest.mark.parametrize(
    ("kernel", "target"),
    [(k, k.targets[n % len(k.targets)]) for n, k in enumerate(KERNELS)],
    ids=lambda each: getattr(each, "name", each),
)
@pytest.mark.sweep(every=2)
def test_a_rewritten_kernel_matches_numpy_and_is_no_slower(kernel, target):
    source, words = read_text(kernel.source(target), target=target), kernel.inputs()
    builds = (build(source, Options(passes=passes, effort=5)) for passes in (ALGEBRA[:1] + ALGEBRA[2:], ALGEBRA))
    plain, rewritten = (Program([each.program]).call("f", words.copy(), TRIPS) for each in builds)
    assert plain.value == rewritten.value == kernel.reference(words)
    assert kernel.loops or rewritten.cycles <= plain.cycles


def test_a_rewrite_that_would_pack_worse_is_not_made():
    kernel = next(each for each in KERNELS if each.name == "polynomial hash")
    source, words = read_text(kernel.source("hexagon"), target="hexagon"), kernel.inputs()
    flows = tuple(name for name in level_passes("3") if name != "algebra"), None
    builds = (build(source, Options("3", passes, check=False)) for passes in flows)
    plain, rewritten = (Program([each.program]).call("f", words.copy(), TRIPS) for each in builds)
    assert rewritten.cycles <= plain.cycles


def test_the_search_finds_what_enumerating_the_pool_finds():
    found = 0
    for seed in range(100):
        random = Random(seed)
        steps = (f" {random.choice(['ADD', 'SUB'])} t,t,w{n}\n" for n in range(random.choice([3, 4])))
        source = " .reg r t, w0, w1, w2, w3\n .entry t, w0, w1, w2, w3\n" + "".join(steps) + " .uexit t\n"
        program = read_text(source, target="vliw3")
        (routine,) = lift(program).routines
        region = Region(Library(program.machine, "r"), Liveness(routine), 0)
        fitness = Fitness(region)
        search = Search(region, EXACT, fitness.cost, seed)
        population = [{}]
        for _ in range(2):
            search.expand(population[0])
            population = search.generations(population, GENERATIONS)
        best = population[0]
        found += fitness.cost(express(region, best)) == min(map(fitness.cost, every_program(region)))
    assert found >= 95


def every_program(region, chosen=None):
    chosen = chosen or {}
    program = express(region, chosen)
    gene = next((gene for gene in reversed(program) if gene not in chosen), None)
    if gene is None:
        yield program
    for allele in range(len(region.alleles[gene])) if gene is not None else ():
        yield from every_program(region, chosen | {gene: allele})


MIX = f"""
        .target "{SAMPLES}/machines/single.isa"
        .reg r x, y, a, b, c
mix:    .entry x, y
        {{load}} a,(x)
        {{load}} b,(x+4)
        {{load}} c,(x+8)
        SHRi a,a,2
        SHRi b,b,2
        SHRi c,c,2
        ADD a,a,b
        SUB a,a,c
        STORE (y),a
        RETURN
        .uexit
"""


def built_with_tolerance(tmp_path, load, *flags):
    (tmp_path / "k.p").write_text(MIX.format(load=load))
    arguments = [tmp_path / "k.p", "-O3", "-o", tmp_path / "k.s", "--report", tmp_path / "r.json", *flags]
    assert main(list(map(str, arguments))) == 0
    return json.loads((tmp_path / "r.json").read_text())


def test_inexact_rules_apply_only_within_a_tolerance(tmp_path):
    exact, loose = (built_with_tolerance(tmp_path, "LOADh", *flags) for flags in ([], ["--tolerance", 3]))
    assert loose["routines"][0]["packets"] < exact["routines"][0]["packets"]
    assert (exact["worst_deviation"], exact["checks"]["proof"]) == (0, "passed")
    assert 0 < loose["worst_deviation"] <= 3
    assert loose["checks"]["simulation"] == "passed"


def test_inexact_rules_that_overflow_are_withdrawn(tmp_path, capsys):
    assert built_with_tolerance(tmp_path, "LOAD", "--tolerance", 3)["checks"]["proof"] == "passed"
    assert "exceed the tolerance" in capsys.readouterr().err
