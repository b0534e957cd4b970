"""Which of a block's accesses share a register, and so the block's dependence graph.

Writes of flags that nobody reads have no edges. They may go anywhere outside a `FlagRange`, which
whoever places them must see to.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from isa.forms import Op
from isa.machine import Machine, units_of
from isa.semantics import TRUE
from isa.values import NOTHING, Unit, Units
from ppca.analysis.dependences import Dependences, Edge, Kind, Use, together
from ppca.analysis.liveness import packet_step
from ppca.ir.graphs import post_order, reachable
from ppca.ir.routine import Bundle

ENTRY = -1  # the writer of the values that a block starts with


@dataclass
class FlagRange:
    """A flag's value, from its write to its last read."""

    flag: Unit
    writer: int
    readers: list[int] = field(default_factory=list)
    live_out: bool = False
    tolerated: set[int] = field(default_factory=set)  # disturb flags, and stand in this range in the source


@dataclass
class Node:
    op: Op
    packet: int  # in the source
    edges: list[Edge] = field(default_factory=list)  # from the operations that it follows
    dead_flags: Units = NOTHING  # it may write these or not, as it likes
    from_entry: set[Unit] = field(default_factory=set)  # it may read these from before the block
    keeps_form: bool = False  # its packet's meaning depends on which unit it runs on


class BlockDependences:
    def __init__(self, machine: Machine, packets: Sequence[Bundle], live_out: Units, serial: bool = False) -> None:
        self.machine, self.live_out = machine, live_out
        self.nodes = [Node(op, number) for number, packet in enumerate(packets) for op in packet]
        self.ranges: list[FlagRange] = []
        self._rules = Dependences(machine, packets, [node.op for node in self.nodes], repeats=False)
        self._packets: list[list[int]] = [[] for _ in packets]
        for index, node in enumerate(self.nodes):
            self._packets[node.packet].append(index)
        if machine.flags:
            self._find_dead_flags(packets)
        self._order_registers()
        self.add(self._rules.memory())
        self.add(self._rules.observed(serial))
        self._order_the_stack()
        self._order_the_rest()

    def add(self, edges: Iterable[Edge]) -> None:
        for edge in edges:
            if edge.source != edge.target:
                self.nodes[edge.target].edges.append(edge)

    def after(self, first: int, second: int, latency: int, kind: Kind = "reuse") -> None:
        self.add([Edge(first, second, latency, 0, kind)])

    def _find_dead_flags(self, packets: Sequence[Bundle]) -> None:
        flags, live = self.machine.flags, self.live_out
        for packet, members in zip(reversed(packets), reversed(self._packets), strict=True):
            for node in (self.nodes[index] for index in members):
                named = (a.register.units for a in node.op.writes if a.operand is not None or len(a.register.units) > 1)
                node.dead_flags = (flags - (live & node.op.written_units)).difference(*named)
            live = packet_step(packet).live_before(live)

    def _order_registers(self) -> None:
        machine = self.machine
        writers: dict[Unit, list[int]] = defaultdict(lambda: [ENTRY])  # whose values may be there
        readers: dict[Unit, list[int]] = defaultdict(list)  # of those values
        open_ranges = {flag: FlagRange(flag, ENTRY) for flag in sorted(machine.flags)}
        self.ranges += open_ranges.values()
        for members in self._packets:
            written: dict[Unit, list[int]] = defaultdict(list)
            for index in members:
                node = self.nodes[index]
                partial_flags = (node.op.written_units - node.op.killed_units - node.dead_flags) & machine.flags
                for unit in sorted(node.op.old_units | partial_flags):
                    self._read(index, unit, writers[unit])
                    readers[unit].append(index)
                    if unit in open_ranges:
                        open_ranges[unit].readers.append(index)
                for unit in machine.flags.intersection(node.op.form.disturbs):
                    open_ranges[unit].tolerated.add(index)
                for unit in sorted(node.op.written_units - node.dead_flags):
                    written[unit].append(index)
            new_readers = [(i, u) for i in members for a in self.nodes[i].op.reads if a.new for u in a.register.units]
            for unit, indices in written.items():
                for index in indices:
                    self._overwrite(index, unit, writers[unit], readers[unit])
                    if unit in open_ranges:
                        open_ranges[unit] = FlagRange(unit, index)
                        self.ranges.append(open_ranges[unit])
                self._write_twice(unit, indices)
                if any(unit in self.nodes[index].op.killed_units and self._is_sure(index, unit) for index in indices):
                    writers[unit], readers[unit] = [], []
                writers[unit] += indices
            for index, unit in new_readers:
                self._read_new(index, unit, written[unit])
                readers[unit].append(index)
        for flag, last in open_ranges.items():
            last.live_out = flag in self.live_out
        self.last_writers = writers

    def _is_sure(self, index: int, unit: Unit) -> bool:
        return any(unit in a.register.units and a.guard == TRUE for a in self.nodes[index].op.writes)

    def _read(self, index: int, unit: Unit, writers: Sequence[int]) -> None:
        self.add(self._rules.flow(Use(writer), Use(index), unit) for writer in writers if writer != ENTRY)
        if ENTRY in writers:
            self.nodes[index].from_entry.add(unit)

    def _read_new(self, index: int, unit: Unit, producers: Sequence[int]) -> None:
        node = self.nodes[index]
        node.keeps_form |= unit in node.op.old_units  # it reads both values, so it stays where it sees both
        if not node.keeps_form:
            self._read(index, unit, producers)
        if node.keeps_form or len(producers) > 1 or not self._is_sure(producers[0], unit):
            self.add(together([index, *producers]))
            node.keeps_form = True
            for producer in (self.nodes[each] for each in producers):
                producer.keeps_form |= producer.op.form.settings.bypass

    def _overwrite(self, index: int, unit: Unit, writers: list[int], readers: list[int]) -> None:
        """Guarded writes only ever set a sticky flag, so they commute."""
        sets_sticky = unit in self.machine.sticky and not self._is_sure(index, unit)
        earlier = (w for w in writers if w != ENTRY and not (sets_sticky and not self._is_sure(w, unit)))
        self.add(self._rules.reuse(Use(index), unit, map(Use, earlier), map(Use, readers)))

    def _write_twice(self, unit: Unit, indices: list[int]) -> None:
        ops = [self.nodes[index].op for index in indices]
        if len(ops) == 2 and self._rules.are_exclusive(*map(Use, indices)):
            first, second = indices[::-1] if ops[1].fresh else indices
            self.after(first, second, 0)
        elif len(ops) > 1 and unit not in self.machine.sticky:
            self.add(together(indices))
            for index in indices:
                self.nodes[index].keeps_form = True

    def _order_the_stack(self) -> None:
        """An interrupt may overwrite what lies below the stack pointer, and any pointer may lead into the frame."""
        stack = units_of([self.machine.convention.stack])
        for mover, moving in enumerate(self.nodes):
            for index, node in enumerate(self.nodes) if stack & moving.op.written_units else ():
                if node.op.memory and not stack & node.op.written_units:
                    later = node.packet > moving.packet or (
                        node.packet == moving.packet and not node.op.form.settings.load
                    )
                    self.after(*((mover, index) if later else (index, mover)), 0, "order")

    def _order_the_rest(self) -> None:
        ending = [index for index, node in enumerate(self.nodes) if node.op.ends_block]
        self.add(together(ending))
        for index, node in enumerate(self.nodes):
            if node.op.form.settings.forwards:
                self.add(together([index, *(i for i in self._packets[node.packet] if self.nodes[i].op.memory)]))
            elif node.op.form.settings.inseparable:
                self.add(together(list(self._packets[node.packet])))
            elif node.op.form.settings.volatile or not node.op.form.effects:
                # Nothing says all that it does, so nothing crosses it.
                for other, each in enumerate(self.nodes):
                    if each.packet != node.packet and not each.op.ends_block:
                        self.after(min(index, other), max(index, other), 1, "order")

    def keep_out_of_ranges(self, spoilers: dict[int, Units]) -> None:
        """Keep a placement in order from getting stuck.

        `spoilers` cannot help writing or disturbing flags. One that a range's reader waits for must come
        before the range opens.
        """
        for span in self.ranges:
            concerned = [i for i, flags in spoilers.items() if span.flag in flags and i not in span.tolerated]
            if span.writer == ENTRY or not concerned or not (span.readers or span.live_out):
                continue
            sources = [[edge.source for edge in node.edges] for node in self.nodes]
            awaited, opening = reachable(sources, span.readers), self.nodes[span.writer].packet
            for index in concerned:
                node = self.nodes[index]
                if node.packet <= opening and (span.live_out or index in awaited):
                    self.after(index, span.writer, int(span.flag in node.op.written_units))
                elif index in awaited:
                    for reader in span.readers:
                        self.after(reader, index, 0)

    def groups(self) -> list[list[int]]:
        """The operations that must share a packet, each group after all that it depends on."""
        return _components([[edge.source for edge in node.edges] for node in self.nodes])


def _components(sources: Sequence[Sequence[int]]) -> list[list[int]]:
    """Strongly connected components (Kosaraju), as near to the source's order as their edges allow."""
    followers: list[list[int]] = [[] for _ in sources]
    for index, each in enumerate(sources):
        for source in each:
            followers[source].append(index)
    finished = list(post_order(sources, range(len(sources))))
    placed: set[int] = set()
    found = []
    for index in reversed(finished):
        if index not in placed:
            found.append(sorted(reachable(followers, [index], fence=placed)))
            placed.update(found[-1])
    return found[::-1]
