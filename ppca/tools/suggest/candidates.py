"""A block's data-flow graph, and what each of its convex cuts would be as one instruction."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

from isa.description.printing import print_assignments
from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import is_dead
from isa.semantics import OPERATORS, TRUE, Apply, Const, Expr, Read, Symbolic, Write, substitute, walk
from isa.values import Register, Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.tools.suggest.cuts import Cut, Dag

# The hardware delay model, in fractions of a cycle. Shifts by constants, slices and extensions are wires.
DELAYS = {
    "and": 0.05, "or": 0.05, "xor": 0.05, "not": 0.05, "select": 0.1, "eq": 0.15,
    "add": 0.25, "sub": 0.25, "ult": 0.25, "slt": 0.25,
    "shl": 0.3, "lsr": 0.3, "asr": 0.3, "rotl": 0.3, "clz": 0.4, "popcount": 0.4, "mul": 0.75,
}  # fmt: skip
SHIFTS = ("shl", "lsr", "asr", "rotl")


class Field(NamedTuple):
    """Of an immediate operand."""

    bits: int
    is_signed: bool


@dataclass(frozen=True)
class Candidate:
    ops: tuple[Op, ...]
    inputs: tuple[Register, ...]
    outputs: tuple[Register, ...]
    trees: tuple[Expr, ...]  # of its outputs, which read `i0`, `i1` and so on, and the immediates `k0`, `k1`..
    chain: int  # cycles on its longest path, as separate operations
    fields: tuple[Field, ...] = ()
    immediates: tuple[int, ...] = ()

    @cached_property
    def semantics(self) -> str:
        """The same for cuts that one instruction could replace."""
        names: dict[Expr, str] = {node: node.register.name for node in walk(*self.trees) if isinstance(node, Read)}
        return print_assignments({f"o{number}": tree for number, tree in enumerate(self.trees)}, names)

    @cached_property
    def latency(self) -> int:
        return max(1, ceil(round(_delay(self.trees), 6)))

    @property
    def shape(self) -> tuple[object, ...]:
        return self.semantics, tuple(register.kind for register in self.outputs + self.inputs)


class DataFlow:
    """Nodes are the operations in order, the values from before the block, and one for what follows it."""

    def __init__(self, machine: Machine, liveness: Liveness, index: int) -> None:
        self.machine = machine
        self.sources: list[dict[Register, tuple[int, ...]]] = []  # of what each node reads
        self.results: dict[int, tuple[Op, Register, Expr]] = {}  # of the nodes that may be in a cut
        self._writers: dict[Unit, tuple[int, ...]] = {}
        block = liveness.routine.blocks[index]
        for step, live in liveness.forwards(index)[: len(block.packets)]:
            written = [(op, self._add(op, live, block.frozen)) for op in step.ops]
            for op, node in written:
                for unit in op.written_units:
                    self._writers[unit] = (node, *(() if unit in op.killed_units else self._writers.get(unit, ())))
        leaving = (node for unit in liveness.after_packets(index) for node in self._writers.get(unit, ()))
        self.sources.append({Register("", 0, ()): tuple(sorted(leaving))})

    def _add(self, op: Op, live: Units, frozen: bool) -> int:
        sources = {}
        for register in (access.register for access in op.reads if access.register.units):
            if unseen := [unit for unit in register.units if unit not in self._writers]:
                self._writers |= dict.fromkeys(unseen, (len(self.sources),))
                self.sources.append({})
            sources[register] = tuple(sorted({node for unit in register.units for node in self._writers[unit]}))
        self.sources.append(sources)
        result = None if frozen else self._pure_result(op, live)
        if result and all(self._is_whole(register, nodes) for register, nodes in sources.items()):
            self.results[len(self.sources) - 1] = op, *result
        return len(self.sources) - 1

    def _is_whole(self, register: Register, nodes: Sequence[int]) -> bool:
        """Is it one value, rather than part of one or parts of several?"""
        made = [self.results[node][1].units for node in nodes if node in self.results]
        return bool(register.kind) and (not made or (len(nodes) == 1 and made == [register.units]))

    def _pure_result(self, op: Op, live: Units) -> tuple[Register, Expr] | None:
        match [effect for effect in op.effects if not is_dead(effect, self.machine.flags - live)]:
            case [Write(Read(target), Apply() | Const() as value, guard)] if guard == TRUE and target.kind:
                odd = any(
                    isinstance(n, Symbolic) or (isinstance(n, Apply) and n.op not in OPERATORS) for n in walk(value)
                )
                if not (odd or op.memory or op.form.settings.new or op.form.settings.inseparable):
                    return target, value
        return None

    @cached_property
    def dag(self) -> Dag:
        predecessors = (tuple(sorted({n for nodes in each.values() for n in nodes})) for each in self.sources)
        return Dag(tuple(predecessors), frozenset(range(len(self.sources))) - self.results.keys())

    @cached_property
    def _successors(self) -> list[list[int]]:
        return self.dag.successors()

    def candidate(self, cut: Cut) -> Candidate:
        trees: dict[int, Expr] = {}
        chains: dict[int, int] = {}
        inputs: dict[tuple[object, ...], tuple[Read, Register]] = {}
        for node in cut:
            op, _, value = self.results[node]
            replacements: dict[Expr, Expr] = {
                Read(r): Const(0, r.width) for r in op.args if isinstance(r, Register) and not r.units
            }
            for register, nodes in self.sources[node].items():
                if nodes[0] in trees:
                    replacements[Read(register)] = trees[nodes[0]]
                else:
                    stand_in = Read(register._replace(name=f"i{len(inputs)}"))
                    replacements[Read(register)] = inputs.setdefault((nodes, register.units), (stand_in, register))[0]
            trees[node] = substitute(value, replacements)
            cycles = self.machine.timing.distance(op.form.settings.latency, op.form.settings.read)
            chains[node] = cycles + max((chains.get(n, 0) for n in self.dag.predecessors[node]), default=0)
        outputs = [node for node in cut if not set(self._successors[node]) <= set(cut)]
        return Candidate(
            tuple(self.results[node][0] for node in cut),
            tuple(register for _, register in inputs.values()),
            tuple(self.results[node][1] for node in outputs),
            tuple(trees[node] for node in outputs),
            max(chains.values()),
        )


def _delay(roots: Sequence[Expr]) -> float:
    known: dict[int, float] = {}

    def arrival(node: Expr) -> float:
        if isinstance(node, Apply) and id(node) not in known:
            wires = node.op in SHIFTS and isinstance(node.args[1], Const)
            known[id(node)] = max(map(arrival, node.args)) + (0 if wires else DELAYS.get(node.op, 0))
        return known.get(id(node), 0)

    return max(map(arrival, roots), default=0)
