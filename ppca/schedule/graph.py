"""A block's dependences made ready for scheduling: each operation with the forms that it may take."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product

from isa.bypassing import loaded_units
from isa.forms import Op
from isa.values import NOTHING, Unit, Units
from ppca.analysis.dependences import Edge, together
from ppca.ir.context import Context
from ppca.ir.routine import Bundle
from ppca.schedule.blocks import BlockDependences

MOST_FORM_CHOICES = 48


@dataclass(eq=False, slots=True)
class Choice:
    """One form for an operation, with what placing it needs to know."""

    op: Op
    read_stage: Mapping[Unit, int]
    write_stage: Mapping[Unit, int]
    new: Units  # read from its own packet
    spoils: Units  # flags

    @staticmethod
    def of(op: Op, dead_flags: Units) -> "Choice":
        new = frozenset(u for a in op.reads if a.new for u in a.register.units) if op.form.settings.new else NOTHING
        return Choice(op, op.read_stages, op.write_stages, new, (op.written_units & dead_flags).union(op.form.disturbs))


Options = tuple[tuple[Choice, ...], ...]  # for each operation of a packet


class BlockGraph:
    def __init__(self, context: Context, packets: Sequence[Bundle], live_out: Units) -> None:
        self.machine = context.machine
        self.dependences = dependences = BlockDependences(self.machine, packets, live_out, context.serial)
        self.nodes = dependences.nodes
        self.choices = [self._choices(context, index) for index in range(len(self.nodes))]
        spoilers = {}
        for index, choices in enumerate(self.choices):
            for unit in frozenset.intersection(*(choice.new - choice.op.old_units for choice in choices)):
                dependences.add(together([index, *(e.source for e in self.nodes[index].edges if e.unit == unit)]))
            if spoiled := frozenset.intersection(*(choice.spoils for choice in choices)):
                spoilers[index] = spoiled
        dependences.keep_out_of_ranges(spoilers)
        self.flag_ranges = [span for span in dependences.ranges if span.readers or span.live_out]
        self.groups = dependences.groups()
        self.group_of = {index: number for number, group in enumerate(self.groups) for index in group}
        self.terminator = next((self.group_of[i] for i, n in enumerate(self.nodes) if n.op.ends_block), None)
        self.delay = max((node.op.form.settings.delay for node in self.nodes), default=0)
        self._legal: dict[Options, tuple[Choice, ...] | None] = {}

    @cached_property
    def kinds(self) -> list[int]:
        return [self.machine.packing.kind_of([choice.op for choice in choices]) for choices in self.choices]

    def first_legal(self, options: Options) -> tuple[Choice, ...] | None:
        """A form for each operation of a packet. Restarts ask about the same packets over and over."""
        if options not in self._legal:
            fault, every = self.machine.packing.fault, islice(product(*options), MOST_FORM_CHOICES)
            self._legal[options] = next((forms for forms in every if not fault([each.op for each in forms])), None)
        return self._legal[options]

    def _choices(self, context: Context, index: int) -> list[Choice]:
        node = self.nodes[index]
        ops = [node.op] if node.keeps_form else context.equivalents.of(node.op, node.dead_flags)
        if not node.keeps_form:
            ops = [op for op in ops if not op.is_chosen_transient or self._has_one_reader(index)]
            loaded = (e.unit for e in node.edges if e.unit and context.equivalents.may_bypass(self.nodes[e.source].op))
            ops += [seen for unit in dict.fromkeys(loaded) for seen in context.equivalents.bypassing(ops, unit)]
        first, *others = (Choice.of(op, node.dead_flags) for op in ops)
        return [first, *(choice for choice in others if self._may_read_new(index, choice, first))]

    def _has_one_reader(self, index: int) -> bool:
        """Of the vector that it loads. A legal packet then holds every reader of a transient value."""
        dependences, units = self.dependences, loaded_units(self.nodes[index].op)
        leaves = any(index in dependences.last_writers[unit] for unit in units & dependences.live_out)
        return not leaves and sum(any(e.source == index and e.unit in units for e in n.edges) for n in self.nodes) == 1

    def _may_read_new(self, index: int, choice: Choice, original: Choice) -> bool:
        """A new value needs one producer, which surely writes it; and no mixing with the old value."""
        node = self.nodes[index]
        if choice.new & choice.op.old_units:
            return False
        for unit in choice.new - original.new:
            producers = [self.nodes[edge.source].op for edge in node.edges if edge.unit == unit]
            if unit in node.from_entry or len(producers) != 1 or producers[0].form.settings.conditional:
                return False
        return True

    @cached_property
    def followers(self) -> list[list[int]]:
        """For each group, those that wait for it."""
        found: list[dict[int, None]] = [{} for _ in self.groups]
        for index, node in enumerate(self.nodes):
            for edge in node.edges:
                if self.group_of[edge.source] != self.group_of[index]:
                    found[self.group_of[edge.source]][self.group_of[index]] = None
        return [list(each) for each in found]

    def least_distance(self, edge: Edge, index: int) -> int:
        """Along an edge into `index`, with the forms that suit it best."""
        if not edge.unit:
            return edge.latency
        if any(edge.unit in choice.new for choice in self.choices[index]):
            return 0
        write = min(choice.write_stage.get(edge.unit, 0) for choice in self.choices[edge.source])
        read = max(choice.read_stage.get(edge.unit, write) for choice in self.choices[index])
        return self.machine.timing.distance(write, read)

    @cached_property
    def plain_heights(self) -> list[int]:
        return self.heights()

    def heights(self, tails: Sequence[int] = (), essential: bool = False) -> list[int]:
        """For each group, the fewest packets from its own to the block's end."""
        height = [1] * len(self.groups)
        for index, tail in enumerate(tails):
            height[self.group_of[index]] = max(height[self.group_of[index]], tail)
        if self.terminator is not None:
            height[self.terminator] = max(height[self.terminator], 1 + self.delay)
        for number in reversed(range(len(self.groups))):
            for index in self.groups[number]:
                for edge in self.nodes[index].edges:
                    earlier = self.group_of[edge.source]
                    if earlier != number and (edge.essential or not essential):
                        height[earlier] = max(height[earlier], height[number] + self.least_distance(edge, index))
        return height
