import random

from ppca.colouring.partial import start
from ppca.colouring.sharing import share_colours
from tests.colouring.problems import aligned_pair, is_valid, problem_of, routine, smallest_last


def shared(problem, colouring, preferences):
    return share_colours(start(problem)[0].constraints, colouring, preferences)


def joined(colouring, preferences):
    return sum(colouring[a] == colouring[b] for a, partners in enumerate(preferences) for b in partners)


def test_a_neighbour_makes_way():
    problem = problem_of([[1], range(2), range(2)], [(1, 2)])
    assert shared(problem, [1, 0, 1], [[], [0], []]) == [1, 1, 0]


def test_a_pair_moves_whole():
    problem = problem_of([[2], *[range(4)] * 3], [(1, 3), (2, 3)], [aligned_pair(1, 2, 4)])
    assert shared(problem, [2, 0, 1, 3], [[], [0], [], []]) == [2, 2, 3, 1]


def test_sharing_keeps_validity_and_colours_and_only_gains():
    rng = random.Random(4)
    gained = 0
    for _ in range(100):
        problem = routine(rng, 40, registers=12, pressure=7)
        size = len(problem.domains)
        preferences = [rng.sample(range(size), rng.randint(0, 2)) for _ in range(size)]
        before = smallest_last(problem)
        after = shared(problem, before, preferences)
        assert is_valid(problem, after) and set(after) <= set(before)
        assert joined(after, preferences) >= joined(before, preferences)
        gained += joined(after, preferences) > joined(before, preferences)
    assert gained > 90
