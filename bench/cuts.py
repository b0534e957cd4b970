"""Convex cuts of public data-flow graphs: counts, time against a C++ enumerator, and convexity checks.

    python -m bench.cuts DATA

DATA holds dataflow/, with the graphs and cut_counts.json. The C++ times are those recorded there, on another
machine; ours are CPU times after a warm-up call. The exit status is 1 if a goal is missed.
"""

import argparse
import json
import sys
import time
from graphlib import TopologicalSorter
from pathlib import Path
from statistics import fmean, geometric_mean

from ppca.tools.suggest.cuts import Dag, Limits
from ppca.tools.suggest.enumeration import list_cuts
from tests.support.published_cuts import atasu, trouve


def read_dag(path):
    """Keeps the file's order if it is topological, since the number of checks depends on the order."""
    sources, forbidden = {}, []
    for fields in map(str.split, path.read_text().splitlines()):
        match fields:
            case ["n", node, _, is_forbidden]:
                sources.setdefault(int(node), [])
                forbidden += [int(node)] * int(is_forbidden)
            case ["e", source, node]:
                sources.setdefault(int(node), []).append(int(source))
    in_order = all(source < node for node in sources for source in sources[node])
    order = sorted(sources) if in_order else list(TopologicalSorter(sources).static_order())
    index = {node: position for position, node in enumerate(order)}
    return Dag(tuple(tuple(map(index.get, sources[node])) for node in order), frozenset(map(index.get, forbidden)))


def counts_and_times(dags, cases):
    list_cuts(Dag(((),)), Limits(1, 1))
    print(f"{'graph':52} in out    cuts expected  ours s   C++ s")
    exact, ours = 0, 0.0
    for case in cases:
        began = time.process_time()
        statistics = list_cuts(dags[case["graph"]], Limits(case["max_in"], case["max_out"]), listing=False)[1]
        seconds = time.process_time() - began
        print(
            f"{Path(case['graph']).stem:52} {case['max_in']:2} {case['max_out']:3}"
            f" {statistics.cuts:7} {case['cuts']:8} {seconds:7.4f} {case['seconds']:7.4f}"
        )
        exact, ours = exact + (statistics.cuts == case["cuts"]), ours + seconds
    theirs = sum(case["seconds"] for case in cases)
    yield exact == len(cases), f"{exact} of {len(cases)} counts are exact"
    yield ours <= 2 * theirs, f"{ours:.2f} s against {theirs:.2f} s in C++: a ratio of {ours / theirs:.2f}"


def convexity_checks(dags, cases, effort, prune_outputs):
    title = "pruned by outputs" if prune_outputs else "unpruned, as in the paper"
    print(f"\nConvexity checks, {title}; 4 inputs, 2 outputs; graphs done within {effort} groups")
    print(f"{'graph':52}     Atasu    Trouvé   ratio")
    checks, agreed = [], True
    for case in (case for case in cases if (case["max_in"], case["max_out"]) == (4, 2)):
        _, new = trouve(dags[case["graph"]], Limits(4, 2), effort, prune_outputs)
        if new.complete:  # both visit the same groups
            _, old = atasu(dags[case["graph"]], Limits(4, 2), effort, prune_outputs)
            agreed &= old.cuts == new.cuts == case["cuts"]
            checks.append((old.convexity_checks, new.convexity_checks))
            before, after = checks[-1]
            print(f"{Path(case['graph']).stem:52} {before:9} {after:9} {before / after:7.2f}")
    if not checks:
        return False, f"{title}: no graph was done within the effort"
    arithmetic, geometric = (
        mean(old for old, _ in checks) / mean(new for _, new in checks) for mean in (fmean, geometric_mean)
    )
    return agreed, (
        f"{title}, {len(checks)} graphs: Atasu makes {arithmetic:.2f} times the checks by arithmetic means"
        f" and {geometric:.2f} by geometric (paper, on MiBench: 50.1 and 2.85)"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--effort", type=int, default=100_000, help="groups that the plain algorithms may visit")
    args = parser.parse_args()
    folder = args.data / "dataflow"
    cases = json.loads((folder / "cut_counts.json").read_text())
    dags = {case["graph"]: read_dag(folder / case["graph"]) for case in cases}
    goals = [*counts_and_times(dags, cases)]
    goals += [convexity_checks(dags, cases, args.effort, prune_outputs) for prune_outputs in (False, True)]
    print()
    for met, text in goals:
        print(f"{'met' if met else 'MISSED':6} {text}")
    return 0 if all(met for met, _ in goals) else 1


if __name__ == "__main__":
    sys.exit(main())
