"""Replay a run, to tell from which pointers the address of each access was computed."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from functools import cache
from typing import NamedTuple

from isa.forms import Op
from isa.semantics import TRUE, Expr, Load, Read, Store, Write, children
from isa.values import Unit
from ppca.check.simulation.observing import Observation
from ppca.check.simulation.subject import Subject
from sim.parallel import written

Origins = frozenset[Hashable]
Held = dict[Unit | int, Origins]  # in units, and at addresses
NONE: Origins = frozenset()


class Traced(NamedTuple):
    step: int
    op: Op
    span: range
    stores: bool
    origins: Origins


def traced_accesses(subject: Subject, run: Observation, mark: Callable[[int, Held], None]) -> Iterator[Traced]:
    """Before each step of the path, `mark` may give registers their origins."""
    executable = subject.executable
    accesses = defaultdict(list)
    for step, instance, address in run.accesses.tolist():
        size, stores = int(executable.sizes[instance]), bool(executable.stores[instance])
        accesses[step, executable.operation(instance)].append((range(address, address + size), stores))
    held: Held = defaultdict(frozenset)
    flows = cache(_flow_through)
    for step, number in enumerate(run.path.tolist()):
        mark(step, held)
        changes: Held = {}
        for op in executable.packets[number].ops:
            flow, made = flows(op), accesses.get((step, op), [])
            loaded = NONE.union(*(held[span.start] for span, stores in made if not stores))
            for span, stores in made:
                yield Traced(step, op, span, stores, NONE.union(*(held[u] for u in flow.address)))
                if stores:
                    changes[span.start] = NONE.union(*(held[u] for u in flow.stored))
            for unit, (sources, loads) in flow.writes.items():
                changes[unit] = (loaded if loads else NONE).union(changes.get(unit, NONE), *(held[u] for u in sources))
        held |= changes


class _DataFlow(NamedTuple):
    address: set[Unit]
    stored: set[Unit]
    writes: dict[Unit, tuple[set[Unit], bool]]  # the units that each may come from, and whether from memory


def _flow_through(op: Op) -> _DataFlow:
    flow = _DataFlow({unit for access in op.memory for unit in _sources(access.address)[0]}, set(), {})
    for effect in op.effects:
        if isinstance(effect, Store):
            flow.stored.update(_sources(effect.value)[0])
        elif isinstance(effect, Write):
            sources, loads = _sources(effect.value)
            for unit in written(effect).units:
                flow.writes[unit] = sources if effect.guard == TRUE else sources | {unit}, loads
    return flow


def _sources(node: Expr) -> tuple[set[Unit], bool]:
    """A loaded value does not come from its address."""
    if isinstance(node, Read | Load):
        return (set(node.register.units), False) if isinstance(node, Read) else (set(), True)
    found = [_sources(child) for child in children(node)]
    return {unit for units, _ in found for unit in units}, any(loads for _, loads in found)
