import random

from tests.colouring.problems import (
    aligned_pair,
    all_colourings,
    is_valid,
    problem_of,
    routine,
    small_problem,
    smallest_last,
    tie,
)


def test_colourings_are_valid_and_seldom_missed():
    rng = random.Random(1)
    possible = found = 0
    for _ in range(1000):
        problem = small_problem(rng)
        size = len(problem.domains)
        colouring = smallest_last(problem, [rng.sample(range(size), rng.randint(0, 1)) for _ in range(size)])
        assert colouring is None or is_valid(problem, colouring)
        assert colouring is not None or smallest_last(problem) is None
        possible += next(all_colourings(problem), None) is not None
        found += colouring is not None
    assert found >= 0.95 * possible > 300


def test_straight_code_needs_only_its_pressure():
    problem = routine(random.Random(2), 500, registers=32, pressure=12, pairs=0, fixed=0)
    earlier_neighbours = max(row[:vertex].count() for vertex, row in enumerate(problem.conflicts))
    assert len(set(smallest_last(problem))) == earlier_neighbours + 1


def test_a_large_routine_with_pairs():
    problem = routine(random.Random(3), 3000, registers=32, pressure=16)
    assert is_valid(problem, smallest_last(problem))


def test_domains_are_taken_best_first():
    assert sorted(smallest_last(problem_of([(5, 2, 9)] * 2, [(0, 1)]))) == [2, 5]


def test_a_pair_steps_round_a_pre_allocated_register():
    problem = problem_of([range(4), range(4), [1]], [(0, 1), (1, 2)], [aligned_pair(0, 1, 4)])
    assert smallest_last(problem) == [2, 3, 1]


def test_ties_that_join_conflicting_vertices_fail():
    assert smallest_last(problem_of([range(3)] * 3, [(0, 2)], [tie(0, 1, 3), tie(1, 2, 3)])) is None


def test_a_chain_of_copies_shares_one_colour():
    problem = problem_of([[3], range(4), range(4)], [])
    assert smallest_last(problem, [[1], [0, 2], [1]]) == [3, 3, 3]


def test_either_half_of_a_pair_may_have_the_preference():
    problem = problem_of([range(6), range(6), [4], [3]], [], [aligned_pair(0, 1, 6)])
    assert smallest_last(problem, [[2], [], [], []])[:2] == [4, 5]
    assert smallest_last(problem, [[], [3], [], []])[:2] == [2, 3]


def test_no_vertices():
    assert smallest_last(problem_of([], [])) == []
