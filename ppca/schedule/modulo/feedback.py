"""What to tell the programmer of a loop: its bounds, what sets them, and what would lower them."""

from collections.abc import Mapping, Sequence
from fractions import Fraction

from isa.diagnostics import counted
from isa.forms import Op
from isa.semantics import Read, walk
from isa.values import Register
from ppca.analysis.dependences import Edge
from ppca.ir.routine import LoopFacts
from ppca.schedule.modulo.bounds import Recurrence, resource_bound, slowest_recurrence
from ppca.schedule.modulo.graph import LoopGraph

MOST_NAMED = 6


def number(value: Fraction | float) -> float:
    """As a report gives it: whole where it is."""
    return int(value) if value == int(value) else round(float(value), 3)


def facts_of(graph: LoopGraph, label: str, failures: Mapping[Fraction, str] = {}, replicas: int = 1) -> LoopFacts:
    """The bounds hold for these operations, which make `replicas` iterations, under any schedule and allocation."""
    size, load = len(graph.ops), resource_bound(graph)
    resource = Fraction(load.uses, load.capacity)
    edges = essential_edges(graph)
    recurrence = slowest_recurrence(size, edges)
    ops = [graph.ops[edge.source] for edge in recurrence.edges]
    names = [_name(graph, edge) for edge in recurrence.edges]
    return LoopFacts(
        label,
        resource / replicas,
        load.name,
        recurrence.cycles / replicas,
        tuple(dict.fromkeys(names)),
        tuple(sorted({op.at.line for op in ops if op.at})),
        _advice(graph, edges, resource, load.name, recurrence, replicas),
        tuple(sorted(failures.items())),
    )


def essential_edges(graph: LoopGraph) -> list[Edge]:
    """Those that no renaming and no choice of forms removes."""
    return [_at_its_quickest(graph, edge) for edge in graph.lasting_edges if edge.kind != "reuse"]


def _at_its_quickest(graph: LoopGraph, edge: Edge) -> Edge:
    """Another form may read the value sooner than the one that the pipeliner takes."""
    if edge.kind != "value":
        return edge
    producers, consumers = (graph.context.equivalents.of(graph.ops[n], graph.idle_flags) for n in edge[:2])
    names = {unit for unit, value in graph.values.read[edge.target].items() if value.family.unit == edge.unit}
    reads = [access for op in consumers for access in op.reads if names.intersection(access.register.units)]
    writes = [access.stage for op in producers for access in op.writes if edge.unit in access.register.units]
    if any(access.new for access in reads) and edge.source != edge.target:
        return edge._replace(latency=0)
    quickest = (graph.machine.timing.distance(min(writes), access.stage) for access in reads)
    return edge._replace(latency=min(edge.latency, min(quickest, default=edge.latency)))


def _name(graph: LoopGraph, edge: Edge) -> str:
    written = (a.register.name for a in graph.ops[edge.source].writes if edge.unit in a.register.units)
    return next(written, "memory")


def _advice(
    graph: LoopGraph, edges: Sequence[Edge], resource: Fraction, unit: str, recurrence: Recurrence, replicas: int
) -> str:
    if recurrence.cycles <= resource:
        return f"the loop is bound by {unit}: only fewer operations there would make it faster"

    def pointers(edge: Edge) -> list[str]:
        reads = (a for n in edge[:2] for a in graph.ops[n].reads if _addresses(graph.ops[n], a.register))
        return list(dict.fromkeys(access.register.name for access in reads))

    separable = [edge for edge in edges if edge.kind == "memory" and _apart(graph, edge)]
    freed = max(resource, slowest_recurrence(len(graph.ops), [e for e in edges if e not in separable]).cycles)
    if freed < recurrence.cycles:
        names = dict.fromkeys(name for edge in separable for name in pointers(edge))
        allowed, now = counted(number(freed / replicas), "cycle"), number(recurrence.cycles / replicas)
        return f"`.restrict {', '.join(list(names)[:MOST_NAMED])}` would allow {allowed} instead of {now}"
    if ordered := [edge for edge in recurrence.edges if edge.kind == "order"]:
        names = dict.fromkeys(f"`{name}`" for edge in ordered for name in pointers(edge))
        through = f" through {', '.join(list(names)[:MOST_NAMED])}" if names else ""
        remedy = "`.restrict` or --ordinary frees any that is not `.volatile`"
        return f"the accesses{through} keep their order, as a device's must: {remedy}"
    carried = [_name(graph, edge) for edge in recurrence.edges if edge.distance]
    allowed = counted(number(resource / replicas), "cycle")
    if any(edge.kind == "memory" for edge in recurrence.edges):
        return f"pass what one trip stores and a later one loads in a variable: the units allow {allowed}"
    return f"shorten the chain that carries `{carried[0]}` to the next trip: the units allow {allowed}"


def _addresses(op: Op, register: Register) -> bool:
    return any(node == Read(register) for access in op.memory for node in walk(access.address))


def _apart(graph: LoopGraph, edge: Edge) -> bool:
    """Do the two accesses have no register of their addresses in common, and not both a region already?"""
    a, b = (graph.ops[node] for node in edge[:2])
    shared = any(_addresses(a, access.register) and _addresses(b, access.register) for access in a.reads)
    return not shared and not (a.region and b.region)
