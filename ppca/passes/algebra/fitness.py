"""Estimate what a chromosome costs, from the description and far faster than the real scheduler.

Operations are placed, the longest path first, in the earliest packet that the machine allows them: so one unit,
several, and packets of one kind of operation need no code of their own. In a loop, what counts most is the
interval that its resources and its carried values allow.
"""

from collections import Counter
from collections.abc import Mapping
from typing import NamedTuple

from isa.description.rules import WORD
from isa.forms import Form, Op
from isa.semantics import Operand
from ppca.passes.algebra.alleles import Allele, cycles_of
from ppca.passes.algebra.regions import Region
from ppca.schedule.bounds import busiest_resource

Chromosome = Mapping[int, int]  # the allele of each gene; the first, where none is given
Program = dict[int, Allele]  # the genes that a chromosome uses, each after its arguments


class _Task(NamedTuple):
    op: Op
    cycles: int
    sources: list[int]
    makes_value: bool


def express(region: Region, chromosome: Chromosome) -> Program:
    program: Program = {}
    pending = [(root, False) for root in region.roots][::-1]
    while pending:
        gene, opened = pending.pop()
        if gene not in program and gene not in region.inputs:
            allele = region.alleles[gene][chromosome.get(gene, 0)]
            if opened:
                program[gene] = allele
            else:
                pending += [(gene, True), *((arg, False) for arg in reversed(allele.args))]
    return program


class Fitness:
    def __init__(self, region: Region) -> None:
        self.region, self.packing = region, region.machine.packing
        library = region.library
        self.copy = next((found.op for found in library.instructions(Operand(0, WORD), 1)), self.packing.nop)
        self.registers = len(region.machine.classes[library.kind].registers)
        self._packets: list[tuple[Op, ...]] = [()]
        self._numbers: dict[tuple[str, ...], int] = {(): 0}
        self._joined: dict[tuple[int, Form], int | None] = {}
        self._intervals: dict[frozenset[tuple[Form, int]], float] = {}
        self._fixed = {
            number: [(op, cycles_of(region.machine, op)) for op in place.ops if op.form is not self.packing.nop.form]
            for number, place in enumerate(region.places)
            if place.gene is None
        }

    def cost(self, program: Program) -> float:
        """Lower is better. Fractions break ties towards fewer and earlier operations, which guides the search."""
        tasks, cycles = self._tasks(program)
        issued = self._schedule(tasks)
        length = max(issued, default=0) + 1
        ties = (len(tasks) + sum(issued) / (1 + len(tasks))) / 64
        crowding = max(0, _pressure(tasks) - self.registers)
        if not self.region.loops:
            return length + crowding + ties
        recurrence = max((_longest_path(tasks, first, last) for first, last in cycles), default=0)
        return max(self._interval(tasks), recurrence) + length / 8 + crowding + ties / 2

    def _tasks(self, program: Program) -> tuple[list[_Task], list[tuple[int, int]]]:
        """In an order in which each follows its sources; and the first and last task of each carried value."""
        region, tasks = self.region, list[_Task]()
        uses = Counter(arg for allele in program.values() for arg in allele.args)
        uses.update(region.roots)
        of_gene: dict[int, int] = {}
        of_place: dict[int, int] = {}
        waiting = iter(program.items())

        def task_of(gene: int) -> int:
            if gene not in of_gene:
                source = region.inputs[gene]
                of_gene[gene] = (
                    of_place[source.place] if source.place in of_place else add(self.packing.nop, 0, [], True)
                )
            return of_gene[gene]

        def add(op: Op, cycles: int, sources: list[int], makes_value: bool) -> int:
            tasks.append(_Task(op, cycles, sources, makes_value))
            return len(tasks) - 1

        for number, place in enumerate(region.places):
            for op, cycles in self._fixed.get(number, ()):
                of_place[number] = add(
                    op, cycles, [of_place[p] for p in place.after if p in of_place], bool(op.form.settings.load)
                )
            if place.gene is None or not place.needed:
                continue
            while place.gene not in of_gene and place.gene not in region.inputs:
                gene, (instruction, args, _, _) = next(waiting)
                sources = list(map(task_of, args))
                if instruction.tied is not None and self._outlives(args[instruction.tied], uses):
                    sources[instruction.tied] = add(self.copy, 1, [sources[instruction.tied]], True)
                of_gene[gene] = add(instruction.op, instruction.cycles, sources, True)
            of_place[number] = task_of(place.gene)
        carried = region.carried.items()
        return tasks, [(of_gene[gene], of_place[p]) for gene, p in carried if gene in of_gene and p in of_place]

    def _outlives(self, gene: int, uses: Counter[int]) -> bool:
        source = self.region.inputs.get(gene)
        kept = source and gene not in self.region.carried and not self.region.live_out.isdisjoint(source.register.units)
        return uses[gene] > 1 or bool(kept)

    def _schedule(self, tasks: list[_Task]) -> list[int]:
        heights = [task.cycles for task in tasks]
        for number in reversed(range(len(tasks))):
            for source in tasks[number].sources:
                heights[source] = max(heights[source], heights[number] + tasks[source].cycles)
        issued, packets = [0] * len(tasks), [0] * (sum(task.cycles for task in tasks) + 1)
        for number in sorted(range(len(tasks)), key=lambda number: -heights[number]):
            op, cycles, sources, _ = tasks[number]
            cycle = max([issued[source] + tasks[source].cycles for source in sources], default=0)
            if cycles:
                while (joined := self._join(packets[cycle], op)) is None:
                    cycle += 1
                packets[cycle] = joined
            issued[number] = cycle
        return issued

    def _join(self, packet: int, op: Op) -> int | None:
        """Packets that are alike to the machine have one number."""
        if (packet, op.form) not in self._joined:
            ops = (*self._packets[packet], op)
            key = tuple(sorted(each.form.signature for each in ops))
            if key not in self._numbers and not (packet and self.packing.form_fault(ops)):
                self._numbers[key] = len(self._packets)
                self._packets.append(ops)
            self._joined[packet, op.form] = self._numbers.get(key)
        return self._joined[packet, op.form]

    def _interval(self, tasks: list[_Task]) -> float:
        ops = [task.op for task in tasks if task.cycles]
        key = frozenset(Counter(op.form for op in ops).items())
        if key not in self._intervals:
            load = busiest_resource(self.packing, [[op] for op in ops])
            self._intervals[key] = load.uses / load.capacity
        return self._intervals[key]


def _pressure(tasks: list[_Task]) -> int:
    """In the order of the tasks, which the scheduler can fall back on."""
    last_use = {source: number for number, task in enumerate(tasks) for source in task.sources}
    deaths = Counter(number for source, number in last_use.items() if tasks[source].makes_value)
    live = peak = sum(not task.cycles for task in tasks)
    for number, task in enumerate(tasks):
        live += (task.makes_value and task.cycles > 0) - deaths[number]
        peak = max(peak, live)
    return peak


def _longest_path(tasks: list[_Task], first: int, last: int) -> int:
    reached = {first: 0}
    for number in range(first + 1, last + 1):
        if ways := [reached[source] for source in tasks[number].sources if source in reached]:
            reached[number] = max(ways) + tasks[number].cycles
    return reached.get(last, 0)
