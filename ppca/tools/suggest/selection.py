"""Choose the custom instructions that save the most cycles.

Cuts with the same meaning are grouped, and each is weighted by how often its block runs. The choice is greedy: the
group that saves most, with those of its cuts that overlap none chosen so far; then the next.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from typing import NamedTuple

from isa.assembly.program import Packet, Program, Statement
from isa.diagnostics import raise_errors
from isa.forms import Op
from isa.machine import Machine
from isa.packets import Groups, Matrix
from isa.values import NOTHING
from ppca.analysis.dependences import together
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import weights
from ppca.frontend.assembly import lift
from ppca.ir.context import Context
from ppca.ir.module import Module
from ppca.ir.routine import Block, Bundle, Routine
from ppca.regalloc.coalescing import coalesce_copies
from ppca.regalloc.webs import split_live_ranges
from ppca.schedule.blocks import BlockDependences
from ppca.tools.suggest.candidates import Candidate, DataFlow
from ppca.tools.suggest.cuts import Limits
from ppca.tools.suggest.enumeration import list_cuts
from ppca.tools.suggest.immediates import pattern, with_immediates

Counts = Mapping[tuple[str, int], int]  # how often each line of a file ran
MOST_CUTS = 4000  # cuts of one block; the largest are taken


class Site(NamedTuple):
    block: Block
    cut: Candidate
    weight: int
    width: int  # of the machine's packets

    @property
    def saving(self) -> float:
        return self.weight * (max(self.cut.chain, len(self.cut.ops) / self.width) - self.cut.latency)


@dataclass(frozen=True)
class Instruction:
    name: str
    sites: tuple[Site, ...]

    @property
    def example(self) -> Candidate:
        return self.sites[0].cut

    @property
    def cycles_saved(self) -> int:
        return round(sum(site.saving for site in self.sites))


@dataclass(frozen=True)
class Kernel:
    source: Program
    lifted: Module
    routines: tuple[Routine, ...]  # with live ranges apart and copies gone

    @staticmethod
    def of(source: Program) -> "Kernel":
        raise_errors(lift(source).diagnostics)
        source = replace(source, statements=tuple(map(_on_its_own_line, source.statements, count(1))))
        lifted, context = lift(source), Context(source.machine)
        routines = (coalesce_copies(split_live_ranges(routine, context), context) for routine in lifted.routines)
        return Kernel(source, lifted, tuple(routines))


def _on_its_own_line(statement: Statement, line: int) -> Statement:
    """So that the profile counts it alone: a line of C, or a macro, makes many packets."""
    if not isinstance(statement, Packet):
        return statement
    ops = tuple(replace(op, at=op.at and replace(op.at, line=line)) for op in statement.ops)
    return replace(statement, ops=ops, at=ops[0].at)


@dataclass
class CandidatePool:
    limits: Limits
    effort: int
    candidates: int = 0
    convexity_checks: int = 0
    complete: bool = True
    groups: dict[object, list[Site]] = field(default_factory=lambda: defaultdict(list))

    def add(self, kernel: Kernel, counts: Counts | None) -> None:
        """Without `counts`, blocks are weighed by their depth in loops."""
        machine = kernel.source.machine
        for routine in (r for number, r in enumerate(kernel.routines) if number not in kernel.lifted.untouched):
            liveness = Liveness(routine)
            for index, (block, weight) in enumerate(zip(routine.blocks, weights(routine), strict=True)):
                if counts is not None:
                    lines = ((at.file, at.line) for packet in block.packets if (at := packet[0].at))
                    weight = min((counts.get(line, 0) for line in lines), default=0)
                self._add_block(DataFlow(machine, liveness, index), block, weight)

    def _add_block(self, flow: DataFlow, block: Block, weight: int) -> None:
        cuts, statistics = list_cuts(flow.dag, self.limits, self.effort, listing=weight > 0)
        self.candidates += statistics.cuts
        self.convexity_checks += statistics.convexity_checks
        self.complete &= statistics.complete
        width = _issue_width(flow.machine)
        for cut in map(flow.candidate, sorted(cuts, key=len, reverse=True)[:MOST_CUTS]):
            site = Site(block, cut, weight, width)
            distinct = len({register.units for register in cut.outputs}) == len(cut.outputs) > 0
            if site.saving > 0 and distinct and len(cut.inputs) <= self.limits.inputs:
                self.groups[cut.shape].append(site)

    def _general_groups(self) -> Iterator[list[Site]]:
        """Those that differ only in constants, joined, as far as the immediates stay short."""
        kinds: dict[object, list[list[Site]]] = defaultdict(list)
        for sites in sorted(self.groups.values(), key=_merit, reverse=True):
            kinds[pattern(sites[0].cut)].append(sites)
        for groups in kinds.values():
            joined, general = groups[0], list[Candidate]()
            for sites in groups[1:]:
                if cuts := with_immediates([site.cut for site in joined + sites]):
                    joined, general = joined + sites, cuts
            yield [
                each for site, cut in zip(joined, general, strict=False) if (each := site._replace(cut=cut)).saving > 0
            ]

    def select(self, machine: Machine, most: int) -> list[Instruction]:
        elected: list[Instruction] = []
        groups = [*self.groups.values(), *self._general_groups()]
        while len(elected) < most:
            taken = [site for instruction in elected for site in instruction.sites]
            used = {op for site in taken for op in site.cut.ops}
            ranked = sorted(filter(None, (_disjoint(sites, used) for sites in groups)), key=_merit, reverse=True)
            best: list[Site] = []
            for sites in ranked:
                if _merit(sites) <= _merit(best):
                    break
                best = max(best, _fusible(machine, sites, taken), key=_merit)
            if not best:
                break
            elected.append(Instruction(f"custom{len(elected)}", tuple(best)))
        return elected


def _merit(sites: Sequence[Site]) -> tuple[float, int, int]:
    """Of two that save as much, the one with less hardware."""
    hardware = (len(sites[0].cut.ops), len(sites[0].cut.fields)) if sites else (0, 0)
    return sum(site.saving for site in sites), -hardware[0], -hardware[1]


def _disjoint(sites: Iterable[Site], used: set[Op]) -> list[Site]:
    used, found = set(used), []
    for site in sorted(sites, key=lambda site: -site.saving):
        if used.isdisjoint(site.cut.ops):
            used.update(site.cut.ops)
            found.append(site)
    return found


def _fusible(machine: Machine, sites: Iterable[Site], taken: Sequence[Site]) -> list[Site]:
    found: list[Site] = []
    for site in sites:
        cuts = [other.cut for other in (*taken, *found, site) if other.block is site.block]
        found += [site] if serialise(machine, site.block, cuts) else []
    return found


def serialise(machine: Machine, block: Block, cuts: Sequence[Candidate]) -> list[Bundle] | None:
    """The block in an order in which each cut is one packet; None if reused registers or memory forbid it."""
    # With no flags declared, each write of one keeps its order like any other register's.
    graph = BlockDependences(replace(machine, flags=NOTHING), block.packets, NOTHING)
    position = {node.op: index for index, node in enumerate(graph.nodes)}
    for packet in (packet for packet in block.packets if any(op.form.settings.new for op in packet)):
        graph.add(together([position[op] for op in packet]))
    for cut in cuts:
        graph.add(together([position[op] for op in cut.ops]))
    packets = [tuple(graph.nodes[index].op for index in group) for group in graph.groups()]
    return packets if all(cut.ops in packets for cut in cuts) else None


def _issue_width(machine: Machine) -> int:
    match machine.packing.model:
        case Matrix(_, width):
            return width
        case Groups(groups):
            return max(map(len, groups), default=1)
    return max(1, *(len(demand.slots) for demand in machine.packing.families.values()))
