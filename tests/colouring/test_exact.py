import itertools
import random
import subprocess
import sys

import networkx
import pytest

from ppca.colouring import dimacs
from ppca.colouring.bitsets import as_bitset, bitset
from ppca.colouring.cliques import clique_bound
from ppca.colouring.effort import Effort
from ppca.colouring.enumeration import Budget, enumerate_colourings
from ppca.colouring.exact import minimise, solve
from ppca.colouring.partial import start
from tests.colouring.problems import (
    aligned_pair,
    all_colourings,
    is_valid,
    mycielski,
    problem_of,
    queens,
    routine,
    small_problem,
    smallest_last,
)

AMPLE = 10**6


def plain(size, edges):
    return dimacs.as_problem(dimacs.from_edges(size, edges))


def cases(seed, count):
    """Problems, the colours to count, and the fewest of those by brute force (None without a colouring)."""
    rng = random.Random(seed)
    for _ in range(count):
        problem = small_problem(rng, most_vertices=7)
        counted = set(rng.sample(range(6), rng.choice([2, 4, 6, 6])))
        fewest = min((len(counted.intersection(c)) for c in all_colourings(problem)), default=None)
        yield rng, problem, counted, fewest


@pytest.mark.parametrize("seed", range(3))
def test_answers_agree_with_brute_force(seed):
    for rng, problem, counted, fewest in cases(seed, 400):
        size = len(problem.domains)
        preferences = [rng.sample(range(size), rng.randint(0, 1)) for _ in range(size)]
        outcome, solution = solve(problem, AMPLE, preferences), minimise(problem, AMPLE, counted, preferences)
        assert outcome.impossible == solution.impossible == (fewest is None)
        if fewest is not None:
            assert is_valid(problem, outcome.colouring) and is_valid(problem, solution.colouring)
            assert solution.optimal
            assert solution.colours == len(counted.intersection(solution.colouring)) == fewest


@pytest.mark.parametrize("seed", range(3, 6))
def test_enumeration_alone_agrees_with_brute_force(seed):
    """The bounds settle most small problems, and would hide a fault in the search."""
    for _, problem, counted, fewest in cases(seed, 400):
        root, forced = start(problem)
        paid = counted.intersection(forced.values())
        priced = bitset(colour for colour in counted - paid if colour < len(root.open))
        for limit in range(len(counted - paid) + 1):
            result = enumerate_colourings(root, Budget(priced, limit), Effort(AMPLE))
            assert result.impossible == (fewest is None or fewest > len(paid) + limit)
            if not result.impossible:
                colouring = [colour for _, colour in sorted((forced | result.colours).items())]
                assert is_valid(problem, colouring)
                assert len(counted.intersection(colouring)) <= len(paid) + limit


def test_backjumping_misses_no_planted_colouring():
    rng = random.Random(6)
    searched = 0
    for _ in range(150):
        hidden = [vertex % 4 for vertex in range(32)]
        edges = [
            (a, b) for a, b in itertools.combinations(range(32), 2) if hidden[a] != hidden[b] and rng.random() < 0.3
        ]
        relations = [aligned_pair(low, low + 1, 8) for low in rng.sample(range(0, 32, 2), rng.randint(0, 4))]
        domains = [sorted({home, *rng.sample(range(8), rng.choice([5] + [8] * 9))}) for home in hidden]
        problem = problem_of(domains, edges, relations)
        solution = minimise(problem, AMPLE)
        assert is_valid(problem, solution.colouring) and solution.optimal and solution.colours <= 4
        searched += len(set(smallest_last(problem))) > 4
    assert searched > 100


def test_little_effort_never_gives_a_wrong_claim():
    for rng, problem, counted, fewest in cases(7, 400):
        solution = minimise(problem, rng.randint(0, 4), counted)
        if solution.colouring is not None:
            assert is_valid(problem, solution.colouring)
            assert solution.lower_bound <= fewest <= solution.colours
        assert fewest is None or not solution.impossible


def test_cliques_agree_with_networkx():
    for seed in range(60):
        graph = networkx.gnp_random_graph(24, 0.2 + seed / 100, seed)
        rows = [as_bitset(row) for row in dimacs.from_edges(24, graph.edges)]
        assert clique_bound(rows, 2**24 - 1, 25, Effort(AMPLE)) == max(map(len, networkx.find_cliques(graph)))


@pytest.mark.parametrize(("graph", "colours"), [(queens(5), 5), (queens(6), 7), (mycielski(5), 5)])
def test_known_chromatic_numbers(graph, colours):
    problem = plain(*graph)
    solution = minimise(problem, AMPLE)
    assert is_valid(problem, solution.colouring)
    assert (solution.colours, solution.optimal) == (colours, True)


def test_a_hard_graph_is_left_undecided():
    size, edges = mycielski(7)
    solution = minimise(plain(size, edges), 1000)
    assert solution.lower_bound < solution.colours == 7 and not solution.optimal
    outcome = solve(problem_of([range(6)] * size, edges), 1000)
    assert outcome.colouring is None and not outcome.impossible


def test_a_shortage_is_proved_without_search():
    ragged = [[c for c in range(20) if c != vertex] for vertex in range(21)]
    assert solve(problem_of(ragged, itertools.combinations(range(21), 2)), 10).impossible


def test_unused_pairs_are_interchangeable():
    """Twelve pairs and a single overfill 24 registers, which takes 12! steps to see without symmetry."""
    domains = [range(24)] * 25
    relations = [aligned_pair(low, low + 1, 24) for low in range(0, 24, 2)]
    root, _ = start(problem_of(domains, itertools.combinations(range(25), 2), relations))
    assert enumerate_colourings(root, Budget(), Effort(2000)).impossible


def test_early_colours_are_preferred():
    size, edges = queens(5)
    order = (9, 7, 5, 3, 1, 0, 2, 4, 6, 8)
    assert set(minimise(problem_of([order] * size, edges), AMPLE).colouring) == set(order[:5])


def test_classes_are_minimised_together_or_apart():
    size, edges = queens(5)
    both = problem_of([range(8)] * size + [range(8, 16)] * size, edges + [(a + size, b + size) for a, b in edges])
    assert minimise(both, AMPLE).colours == 10
    assert minimise(both, AMPLE, counted=range(8, 16)).colours == 5


def test_copies_survive_the_search():
    size, edges = queens(5)
    problem = problem_of([range(8)] * (2 * size), edges)
    colouring = minimise(problem, AMPLE, preferences=[[]] * size + [[v] for v in range(size)]).colouring
    assert len(set(colouring)) == 5 and colouring[:size] == colouring[size:]


def test_tight_routines_are_nearly_always_settled_within_the_effort_of_a_build():
    problems = [routine(random.Random(seed), 150, registers=8, pressure=8) for seed in range(40)]
    solutions = [minimise(problem, 20_000) for problem in problems]
    assert all(map(is_valid, problems, (solution.colouring for solution in solutions)))
    assert sum(solution.optimal for solution in solutions) >= 38


def test_colouring_does_not_load_numba():
    script = "import sys, ppca.colouring.exact; sys.exit('numba' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0
