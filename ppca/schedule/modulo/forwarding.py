"""Let operations read a value in the packet that makes it, where that shortens a recurrence or spares a unit."""

from fractions import Fraction

from ppca.analysis.dependences import Edge
from ppca.schedule.bounds import busiest_resource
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


def sparing_units(graph: LoopGraph) -> LoopGraph | None:
    """A transient load and a store of a new value need less than the plain ones. None if no unit is short."""

    def load(each: LoopGraph) -> Fraction:
        uses, capacity, _ = busiest_resource(each.machine.packing, each.forms)
        return Fraction(uses, capacity)

    bound, found = resource_bound(graph), graph
    for edges in _fusions(graph) if graph.machine.packing.resources else ():
        if load(found) * bound.capacity <= bound.uses:
            break
        if {edge.target for edge in edges}.isdisjoint(edge.target for edge in found.style.forwarded):
            trial = graph.restyled(graph.style._replace(forwarded=(*found.style.forwarded, *edges)))
            legal = all(trial.forms) and all(trial.forms_in_a_row(group) for group in set(trial.groups.values()))
            found = trial if legal and load(trial) < load(found) else found
    return None if found is graph else found


def _fusions(graph: LoopGraph) -> list[list[Edge]]:
    """A store with its producer, and a load with all its readers; the smallest packets first."""
    edges = [edge for edge in dict.fromkeys(graph.lasting_edges) if _can_forward(graph, edge)]
    stores = [[edge] for edge in edges if graph.ops[edge.target].form.settings.store]
    loads = [
        [edge for edge in edges if edge.source == node] for node, op in enumerate(graph.ops) if op.form.settings.load
    ]
    return sorted(filter(None, stores + loads), key=len)


def _can_forward(graph: LoopGraph, edge: Edge) -> bool:
    reader = graph.ops[edge.target]
    if edge.kind != "value" or edge.distance or not edge.latency or graph.choices[edge.target].new:
        return False
    value = graph.values.read[edge.target].get(edge.unit)
    directly = value is not None and value == graph.values.written[edge.source].get(edge.unit)
    stays = edge.unit not in reader.written_units and reader not in graph.pointers.bases
    forms = graph.forms_of(reader, frozenset([edge.unit])) if directly and stays else ()
    return any(not op.form.plain or graph.context.equivalents.may_bypass(graph.ops[edge.source]) for op in forms)
