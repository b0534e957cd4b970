"""What to tell the programmer of a loop: its bounds, what sets them, and what would lower them."""

from collections.abc import Iterable, Mapping, Sequence
from fractions import Fraction

from isa.bypassing import loaded_units
from isa.diagnostics import counted
from isa.forms import Op
from ppca.analysis.affine import Trace
from ppca.analysis.dependences import Edge
from ppca.ir.routine import LoopFacts
from ppca.schedule.modulo.bounds import Recurrence, resource_bound, slowest_recurrence
from ppca.schedule.modulo.graph import LoopGraph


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
        _advice(graph, resource / replicas, recurrence) if recurrence.cycles > resource else "",
        failures=tuple(sorted(failures.items())),
    )


def essential_edges(graph: LoopGraph) -> list[Edge]:
    """Those that no renaming and no choice of forms removes."""
    return [_at_its_quickest(graph, edge) for edge in graph.lasting_edges if edge.kind != "reuse"]


def _at_its_quickest(graph: LoopGraph, edge: Edge) -> Edge:
    """Another form may read the value sooner than the one that the pipeliner takes."""
    if edge.kind != "value":
        stores = edge.kind == "memory" and not any(graph.ops[node].form.settings.load for node in edge[:2])
        return edge._replace(latency=0) if stores and graph.machine.properties.get("ordered_stores") else edge
    producers, consumers = (graph.context.equivalents.of(graph.ops[n], graph.idle_flags) for n in edge[:2])
    names = {unit for unit, value in graph.values.read[edge.target].items() if value.family.unit == edge.unit}
    reads = [access for op in consumers for access in op.reads if names.intersection(access.register.units)]
    writes = [access.stage for op in producers for access in op.writes if edge.unit in access.register.units]
    bypassed = edge.unit in loaded_units(producers[0]) and graph.context.equivalents.may_bypass(producers[0])
    if (bypassed or any(access.new for access in reads)) and edge.source != edge.target:
        return edge._replace(latency=0)
    quickest = (graph.machine.timing.distance(min(writes), access.stage) for access in reads)
    return edge._replace(latency=min(edge.latency, min(quickest, default=edge.latency)))


def _name(graph: LoopGraph, edge: Edge) -> str:
    written = (a.register.name for a in graph.ops[edge.source].writes if edge.unit in a.register.units)
    return next(written, "memory")


def _advice(graph: LoopGraph, resource: Fraction, recurrence: Recurrence) -> str:
    allowed = f"the units allow {counted(number(max(resource, Fraction(1))), 'cycle')}"
    if ordered := [graph.ops[node] for edge in recurrence.edges if edge.kind == "order" for node in edge[:2]]:
        return f"the accesses at {lines_of(ordered)} keep their order, as a device's must"
    crossing = [edge for edge in recurrence.edges if edge.kind == "memory" and edge.distance]
    if not (memory := crossing or [edge for edge in recurrence.edges if edge.kind == "memory"]):
        carried = next(_name(graph, edge) for edge in recurrence.edges if edge.distance)
        return f"shorten the chain that carries `{carried}` to the next trip: {allowed}"
    first, second = (graph.ops[node] for node in memory[0][:2])
    trace = Trace(graph.values.packets, graph.separation.related)
    here, there = (trace.extents[op][0].address for op in (first, second))
    stride = trace.stride(here)
    if here.terms == there.terms and stride and not stride.terms and second.form.settings.load:
        return f"pass in a variable what {lines_of([first])} stores and {lines_of([second])} loads: {allowed}"
    return f"the accesses at {lines_of([first, second])} may touch the same bytes, and keep their order"


def lines_of(ops: Iterable[Op]) -> str:
    return spelt_lines(sorted({op.at.line for op in ops if op.at}))


def spelt_lines(lines: Sequence[int]) -> str:
    return f"line{'s' * (len(lines) > 1)} {', '.join(map(str, lines))}"
