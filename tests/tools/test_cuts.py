import itertools
import random

import networkx
import pytest

from ppca.tools.suggest.cuts import Dag, Limits
from ppca.tools.suggest.enumeration import list_cuts
from tests.support.published_cuts import atasu, trouve


def random_dag(rng, size, allowed):
    """Operands may repeat, and nodes may have no operand or no reader."""
    reach = rng.choice([3, size])
    predecessors = [
        tuple(rng.randrange(max(0, node - reach), node) for _ in range(rng.choice([0, 1, 2, 2, 3]) if node else 0))
        for node in range(size)
    ]
    return Dag(tuple(predecessors), frozenset(rng.sample(range(size), size - allowed)))


def brute_force(dag, limits):
    graph = networkx.empty_graph(len(dag.predecessors), networkx.DiGraph)
    graph.add_edges_from((source, node) for node, sources in enumerate(dag.predecessors) for source in sources)
    allowed = [node for node in graph if node not in dag.forbidden]
    below = {node: networkx.descendants(graph, node) for node in allowed}
    above = {node: networkx.ancestors(graph, node) for node in allowed}
    cuts = []
    for size in range(1, len(allowed) + 1):
        for cut in itertools.combinations(allowed, size):
            between = set().union(*map(below.get, cut)) & set().union(*map(above.get, cut))
            inputs = {source for node in cut for source in graph.pred[node]} - set(cut)
            outputs = [node for node in cut if set(graph.succ[node]) - set(cut)]
            if between <= set(cut) and len(inputs) <= limits.inputs and len(outputs) <= limits.outputs:
                cuts.append(cut)
    return sorted(cuts)


def cases(count):
    rng = random.Random(8)
    for _ in range(count):
        size = rng.choice([rng.randint(1, 10)] * 4 + [63, 64, 65, 130])  # the larger ones cross words
        yield (
            random_dag(rng, size, min(size, rng.randint(3, 9))),
            Limits(rng.randint(0, 5), rng.randint(0, 3)),
        )


def test_every_algorithm_agrees_with_brute_force():
    for dag, limits in cases(300):
        expected = brute_force(dag, limits)
        results = [
            algorithm(dag, limits, prune_outputs=prune) for algorithm in (atasu, trouve) for prune in (False, True)
        ]
        for cuts, statistics in [*results, list_cuts(dag, limits)]:
            assert sorted(cuts) == expected
            assert statistics.complete and statistics.cuts == len(expected)
        assert list_cuts(dag, limits, listing=False)[1] == statistics


def test_pruning_loses_nothing_on_larger_graphs():
    rng = random.Random(9)
    for _ in range(10):
        size = 140
        chain = [(), *((node - 1, rng.randrange(max(0, node - 5), node)) for node in range(1, size))]
        dag = Dag(tuple(chain), frozenset(rng.sample(range(size), 20)))
        assert sorted(list_cuts(dag, Limits(4, 2))[0]) == sorted(atasu(dag, Limits(4, 2))[0])


def test_convexity_checks_on_a_chain_beside_a_lone_node():
    """Groups of 1 -> 2 -> 3 and 0. Atasu checks every earlier node of each; Trouvé only 2 for 3, then 1
    twice."""
    dag = Dag(((), (), (1,), (2,)))
    assert atasu(dag, Limits(9, 9))[1].convexity_checks == 10
    assert trouve(dag, Limits(9, 9))[1].convexity_checks == 3
    assert list_cuts(dag, Limits(9, 9), listing=False)[1].convexity_checks == 3


@pytest.mark.parametrize("algorithm", [atasu, trouve, list_cuts])
def test_a_search_cut_short_says_so(algorithm):
    cuts, statistics = algorithm(Dag(((),) * 40), Limits(2, 1), effort=100)
    assert not statistics.complete and 0 < len(set(cuts)) == statistics.cuts <= 100


@pytest.mark.parametrize("algorithm", [atasu, trouve, list_cuts])
def test_an_empty_graph_has_no_cuts(algorithm):
    cuts, statistics = algorithm(Dag(()), Limits(2, 1))
    assert cuts == [] and statistics.complete


def test_nodes_must_be_in_topological_order():
    with pytest.raises(ValueError, match="topological"):
        Dag(((1,), ()))
