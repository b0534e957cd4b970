"""The solver against trying every cycle and form of every operation."""

import signal
import threading
from itertools import product
from random import Random

import pytest

from isa.assembly.program import Packet
from isa.assembly.reader import read_text
from isa.targets import load_machine
from ppca.ir.context import Context
from ppca.schedule.exact.problem import Lifetime, Link, Problem
from ppca.schedule.exact.solving import Budget, solve
from ppca.schedule.graph import Choice

OPERATIONS = {
    "c80": ["d{} = *a0", "d{} = *a8", "d{} = d7 * d7", "d{} = d7 + d7", "d{} = d7 & 0x12345", "d{} = d7"],
    "hexagon": ["r{} = memw(r9+#0)", "r{} = mpyi(r9,r9)", "r{} = add(r9,##0x123456)", "memw(r9+#0) += r{}"],
    "vliw3": ["LOAD r{},(r9)", "STORE (r9),r{}", "ADD r{},r9,1"],
    "dsp2": ["LD ar{},(fp)", "ST (fp),ar{}", "MOVE ar{},fp"],
}


def choices_of(target, lines):
    program = read_text("".join(f"  {line}\n" for line in lines), target=target)
    machine = program.machine
    ops = (statement.ops[0] for statement in program.statements if isinstance(statement, Packet))
    forms = (Context(machine).equivalents.of(op, machine.flags)[:2] for op in ops)
    return [[Choice.of(op, frozenset()) for op in each] for each in forms]


def random_problem(target, seed):
    dice = Random(f"{target} {seed}")
    size, stages = 4, dice.choice((0, 2))
    choices = choices_of(target, [dice.choice(OPERATIONS[target]).format(n) for n in range(size)])
    links = [Link(*sorted(dice.sample(range(size), 2)), dice.randint(0, 2)) for _ in range(2)]
    if stages:
        links.append(Link(size - 1, dice.randrange(size), dice.randint(1, 2), iterations=1))
    return Problem(choices, links, dice.randint(1, 3), stages)


def is_valid(problem, machine, cycles, options):
    if any(cycles[t] + later * problem.rows - cycles[s] < gap for s, t, gap, _, later in problem.links):
        return False
    rows = ([o for o, c in zip(options, cycles, strict=True) if c % problem.rows == r] for r in range(problem.rows))
    return all(any(not machine.packing.fault([c.op for c in each]) for each in product(*row)) for row in rows if row)


@pytest.mark.parametrize("target", OPERATIONS)
def test_answers_are_those_of_brute_force(target):
    machine, answers = load_machine(target), set()
    for seed in range(25):
        problem = random_problem(target, seed)
        every = product(range(problem.horizon), repeat=len(problem.choices))
        possible = any(is_valid(problem, machine, cycles, problem.choices) for cycles in every)
        placement, impossible = solve(problem, machine, Budget(100))
        assert impossible != possible, seed
        if possible:
            assert is_valid(problem, machine, [p.cycle for p in placement], [[p.choice] for p in placement])
        answers.add(possible)
    assert answers == {True, False}


@pytest.mark.parametrize(("registers", "possible"), [(2, False), (3, True)])
def test_registers_are_counted(registers, possible):
    choices = choices_of("vliw3", [f"ADD r{n},r9,1" for n in range(6)])
    lifetimes = [Lifetime("r", n, ((n + 3, 0),)) for n in range(3)]
    links = [Link(n, n + 3, 1) for n in range(3)]
    problem = Problem(choices, links, 2, lifetimes=lifetimes, registers={"r": registers})
    assert solve(problem, load_machine("vliw3"), Budget(100)).impossible != possible


def test_a_loops_registers_are_counted_row_by_row():
    machine, choices = load_machine("vliw3"), choices_of("vliw3", [f"ADD r{n},r9,1" for n in range(3)])
    for seed in range(20):
        dice = Random(seed)
        links = [Link(0, 1, dice.randint(1, 3)), Link(1, 2, dice.randint(1, 2))]
        lifetimes = [Lifetime("r", 0, ((dice.choice((1, 2)), 0),)), Lifetime("r", 1, ((2, 0),))]
        rows, registers = dice.randint(2, 3), dice.randint(1, 3)
        problem = Problem(choices, links, rows, 3, lifetimes=lifetimes, registers={"r": registers})
        possible = any(
            is_valid(problem, machine, cycles, choices) and pressure(problem, cycles) <= registers
            for cycles in product(range(problem.horizon), repeat=3)
        )
        assert solve(problem, machine, Budget(100)).impossible != possible, seed


def pressure(problem, cycles):
    alive = [cycle for each in problem.lifetimes for cycle in range(cycles[each.writer], cycles[each.readers[0][0]])]
    return max(sum(cycle % problem.rows == row for cycle in alive) for row in range(problem.rows))


def test_running_out_of_effort_or_patience_proves_nothing():
    machine, problem = load_machine("vliw3"), Problem(choices_of("vliw3", ["ADD r1,r9,1"]), [], 1)
    assert solve(problem, machine, Budget(0)) == (None, False)
    assert solve(problem, machine, Budget(100), accepts=lambda _: False) == (None, False)


def test_an_interrupt_ends_the_search(request):
    # A job in the background inherits an ignored SIGINT.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))
    problem = Problem(choices_of("vliw3", [f"ADD r{n},r29,1" for n in range(24)]), [], 8)
    budget = Budget(10**6)
    timer = threading.Timer(0.5, signal.pthread_kill, (threading.main_thread().ident, signal.SIGINT))
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        solve(problem, load_machine("vliw3"), budget, fault=lambda ops: "never" if len(ops) > 2 else None)
    timer.cancel()
