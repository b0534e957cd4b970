"""Enumerate convex cuts by Trouvé and Murakami's growing algorithm, pruned by inputs and outputs, in numba.

A group grows from its latest node towards earlier ones. That settles whether a node is an output as it joins,
and once the outputs are used up only the group's own inputs (and nodes that nothing reads) can still join. An
input is settled when it is forbidden or the search has passed it by, and a group with too many of those is
dropped. The closure of the group, its ancestors, tells which nodes are parallel to it and makes the convexity
check a look-up.

Sets of nodes are rows of 64-bit words. The search keeps one row of each kind for each size of the group.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import NamedTuple, TypeVar, cast

import numba
import numpy as np
from numba.cpython.unsafe.numbers import leading_zeros
from numpy.typing import NDArray

from ppca.colouring.bitsets import bitset
from ppca.tools.suggest.cuts import UNLIMITED, Cut, Dag, Limits, Statistics

Words = NDArray[np.int64]
_Function = TypeVar("_Function", bound=Callable[..., object])


def _compiled(function: _Function) -> _Function:
    return cast(_Function, numba.njit(cache=True)(function))


class _Graph(NamedTuple):
    sources: Words  # a set for each node, as are the next two
    readers: Words
    ancestors: Words
    allowed: Words  # one set, as is the next
    unread: Words


def list_cuts(dag: Dag, limits: Limits, effort: int = UNLIMITED, listing: bool = True) -> tuple[list[Cut], Statistics]:
    """The cuts within the limits, always in the same order; without `listing` they are only counted.

    `effort` is the most attempts to grow a group by a node.
    """
    size, successors = len(dag.predecessors), dag.successors()
    allowed = bitset(node for node in range(size) if node not in dag.forbidden)
    unread = bitset(node for node in range(size) if not successors[node])
    graph = _Graph(
        _words([bitset(sources) for sources in dag.predecessors], size),
        _words([bitset(readers) for readers in successors], size),
        _words(dag.ancestors(), size),
        _words([allowed], size)[0],
        _words([unread], size)[0],
    )
    most_inputs, most_outputs = min(limits.inputs, size), min(limits.outputs, size)
    cuts, checks, complete, nodes, ends = _search(graph, most_inputs, most_outputs, min(effort, UNLIMITED), listing)
    return [tuple(nodes[begin:end]) for begin, end in pairwise([0, *ends])], Statistics(cuts, checks, complete)


def _words(sets: Sequence[int], size: int) -> Words:
    width = size // 64 + 1
    content = b"".join(items.to_bytes(8 * width, "little") for items in sets)
    return np.frombuffer(content, "<i8").astype(np.int64).reshape(len(sets), width)


@_compiled
def _search(
    graph: _Graph, most_inputs: int, most_outputs: int, effort: int, listing: bool
) -> tuple[int, int, bool, list[int], list[int]]:
    size, width = graph.sources.shape
    group = np.zeros(width, np.int64)
    inputs, ancestors = np.zeros((size + 1, width), np.int64), np.zeros((size + 1, width), np.int64)
    outputs, settled = np.zeros(size + 1, np.int64), np.zeros(size + 1, np.int64)
    path = np.zeros(size + 1, np.int64)
    nodes, ends = [0][:0], [0][:0]  # numba needs to see what an empty list will hold
    cuts = checks = depth = 0
    node = size  # the last one tried; only earlier ones remain
    while depth >= 0:
        spare_output = outputs[depth] < most_outputs
        node = _next_candidate(graph, inputs[depth], ancestors[depth], node, spare_output)
        if node < 0 or settled[depth] > most_inputs:
            depth -= 1
            node = path[depth]
            group[node >> 6] &= ~(1 << (node & 63))
            continue
        if effort <= 0:
            break
        effort -= 1
        is_input = inputs[depth, node >> 6] >> (node & 63) & 1
        is_output, reenters, new_settled = _effects(graph, group, inputs[depth], ancestors[depth], node)
        settled_with_node = settled[depth] + new_settled
        settled[depth] += is_input  # whatever is tried next passes this node by
        if (is_output and not spare_output) or settled_with_node > most_inputs:
            continue
        checks += is_input
        if reenters:
            continue
        path[depth] = node
        group[node >> 6] |= 1 << (node & 63)
        input_count = 0
        for word in range(width):
            inputs[depth + 1, word] = (inputs[depth, word] | graph.sources[node, word]) & ~group[word]
            ancestors[depth + 1, word] = ancestors[depth, word] | graph.ancestors[node, word]
            input_count += _count(inputs[depth + 1, word])
        depth += 1
        outputs[depth], settled[depth] = outputs[depth - 1] + is_output, settled_with_node
        if input_count <= most_inputs:
            cuts += 1
            if listing:
                nodes.extend(path[:depth][::-1])
                ends.append(len(nodes))
    return cuts, checks, depth < 0, nodes, ends


@_compiled
def _next_candidate(graph: _Graph, inputs: Words, ancestors: Words, before: int, spare_output: bool) -> int:
    """The latest allowed node before `before` that is an input of the group or parallel to it, or -1."""
    mask = ~(-1 << (before & 63))
    for word in range(before >> 6, -1, -1):
        parallel = ~ancestors[word] if spare_output else graph.unread[word]
        candidates = (inputs[word] | parallel) & graph.allowed[word] & mask
        if candidates:
            return int(64 * word + 63 - leading_zeros(candidates))
        mask = -1
    return -1


@_compiled
def _effects(graph: _Graph, group: Words, inputs: Words, ancestors: Words, node: int) -> tuple[bool, bool, int]:
    """If the node joins: is it an output, does a path leave it and come back, how many forbidden inputs are
    new?"""
    outside = returning = forbidden = 0
    for word in range(len(group)):
        readers = graph.readers[node, word] & ~group[word]
        outside |= readers
        returning |= readers & ancestors[word]
        forbidden += _count(graph.sources[node, word] & ~graph.allowed[word] & ~inputs[word])
    return outside != 0, returning != 0, forbidden


@_compiled
def _count(word: int) -> int:
    count = 0
    while word:
        word &= word - 1
        count += 1
    return count
