"""Generated colouring problems, and a judge and a brute force that share nothing with the colourers."""

import itertools

from bitarray import bitarray

from ppca.colouring.partial import start
from ppca.colouring.problem import Problem, Relation
from ppca.colouring.smallest_last import complete


def problem_of(domains, edges, relations=()):
    rows = [bitarray("0" * len(domains)) for _ in domains]
    for a, b in edges:
        rows[a][b] = rows[b][a] = 1
    return Problem(tuple(map(tuple, domains)), tuple(rows), tuple(relations))


def aligned_pair(low, high, colours):
    return Relation(low, high, frozenset((c, c + 1) for c in range(0, colours - 1, 2)))


def tie(first, second, colours):
    return Relation(first, second, frozenset((c, c) for c in range(colours)))


def is_valid(problem, colouring):
    return (
        all(colour in domain for colour, domain in zip(colouring, problem.domains, strict=True))
        and all(colouring[a] != colouring[b] for a, row in enumerate(problem.conflicts) for b in row.search(1))
        and all((colouring[r.first], colouring[r.second]) in r.allowed for r in problem.relations)
    )


def all_colourings(problem, prefix=()):
    vertex = len(prefix)
    if vertex == len(problem.domains):
        yield prefix
        return
    taken = {prefix[other] for other in range(vertex) if problem.conflicts[vertex][other]}
    due = [r for r in problem.relations if max(r.first, r.second) == vertex]
    for colour in problem.domains[vertex]:
        longer = (*prefix, colour)
        if colour not in taken and all((longer[r.first], longer[r.second]) in r.allowed for r in due):
            yield from all_colourings(problem, longer)


def small_problem(rng, most_vertices=8):
    """Regular domains and relations, which leave symmetries to break, and some that spoil them."""
    size, colours = rng.randint(1, most_vertices), rng.randint(2, 6)
    irregular, density = rng.choice([0, 0.2, 0.7]), rng.uniform(0.2, 0.8)
    every, half = range(colours), colours // 2

    def domain():
        if rng.random() >= irregular:
            return every
        return rng.choice([every[:half], every[half:], [rng.choice(every)], rng.sample(every, rng.randint(2, colours))])

    def relation():
        a, b = rng.sample(range(size), 2) if size > 1 and rng.random() < 0.95 else (0, 0)
        pairs = list(itertools.product(every, every))
        companions = Relation(a, b, frozenset((c, d) for c, d in pairs if c % half == d % half))
        arbitrary = Relation(a, b, frozenset(rng.sample(pairs, len(pairs) // 2)))
        return rng.choice([aligned_pair(a, b, colours)] * 2 + [tie(a, b, colours), companions, arbitrary])

    edges = [edge for edge in itertools.combinations(range(size), 2) if rng.random() < density]
    return problem_of([domain() for _ in range(size)], edges, [relation() for _ in range(rng.randint(0, 3))])


def routine(rng, size, registers, pressure, pairs=0.15, fixed=0.03):
    """Live ranges of straight code, some paired or pre-allocated, laid over a hidden colouring."""
    domains, edges, relations, live = [], [], [], {}
    while len(domains) < size:
        while len(live) > pressure - 2 or (live and rng.random() < 0.3):
            del live[rng.choice(list(live))]
        evens = [r for r in range(0, registers, 2) if r not in live and r + 1 not in live]
        if evens and rng.random() < pairs:
            homes = [low := rng.choice(evens), low + 1]
            relations.append(aligned_pair(len(domains), len(domains) + 1, registers))
        else:
            homes = [rng.choice([r for r in range(registers) if r not in live])]
        for home in homes:
            edges += [(len(domains), other) for other in live.values()]
            live[home] = len(domains)
            domains.append([home] if rng.random() < fixed else range(registers))
    return problem_of(domains, edges, relations)


def queens(side):
    squares = list(itertools.product(range(side), repeat=2))
    return len(squares), [
        (i, j)
        for (i, (a, b)), (j, (c, d)) in itertools.combinations(enumerate(squares), 2)
        if a == c or b == d or abs(a - c) == abs(b - d)
    ]


def mycielski(colours):
    """The triangle-free graph that needs so many colours."""
    size, edges = 2, [(0, 1)]
    for _ in range(colours - 2):
        shadows = [(a, size + b) for edge in edges for a, b in (edge, edge[::-1])]
        edges += shadows + [(size + vertex, 2 * size) for vertex in range(size)]
        size = 2 * size + 1
    return size, edges


def smallest_last(problem, preferences=()):
    """The heuristic alone, without the search that follows it."""
    return complete(*start(problem), preferences)
