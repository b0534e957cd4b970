"""Shorten a loop's slowest recurrence, where an operation on it can read a value in the packet that makes it."""

from ppca.analysis.dependences import Edge
from ppca.schedule.modulo.bounds import resource_bound, slowest_recurrence
from ppca.schedule.modulo.graph import LoopGraph

MOST_ROUNDS = 4  # recurrences that are shortened, one after another


def with_forwarding(graph: LoopGraph) -> LoopGraph | None:
    """None if that gains nothing. It ties two operations to one packet, so it is done only where a recurrence binds."""
    load, size, found = resource_bound(graph), len(graph.ops), None
    slowest = slowest_recurrence(size, graph.lasting_edges)
    before = slowest.cycles
    for _ in range(MOST_ROUNDS):
        edges = [edge for edge in slowest.edges if _can_forward(graph, edge)]
        if not edges or slowest.cycles * load.capacity <= load.uses:
            break
        graph = graph.restyled(graph.style._replace(forwarded=(*graph.style.forwarded, *edges)))
        if any(graph.forms_in_a_row(group) is None for group in set(graph.groups.values())):
            break
        slowest = slowest_recurrence(size, graph.lasting_edges)
        if slowest.cycles < before:
            found, before = graph, slowest.cycles
    return found


def _can_forward(graph: LoopGraph, edge: Edge) -> bool:
    reader = graph.ops[edge.target]
    if edge.kind != "value" or edge.distance or not edge.latency or graph.choices[edge.target].new:
        return False
    value = graph.values.read[edge.target].get(edge.unit)
    directly = value is not None and value == graph.values.written[edge.source].get(edge.unit)
    stays = edge.unit not in reader.written_units and reader not in graph.pointers.bases
    return directly and stays and bool(graph.forms_of(reader, frozenset([edge.unit])))
