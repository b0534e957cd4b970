"""Pack a block into the fewest bytes.

Where every packet has one size, that is the shortest schedule. Elsewhere some operations share a word
when they share a packet. Finding them is a matching in the dependence graph: two clusters are contracted,
with all that lies between them, whenever one packet holds them in fewer bytes. The clusters are then
list-scheduled, and joined wherever that is free, to win back cycles.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice, product
from typing import NamedTuple

from isa.forms import Op
from isa.values import Units
from ppca.ir.context import Context
from ppca.ir.routine import Bundle
from ppca.passes.size.sizes import fixups
from ppca.schedule.graph import BlockGraph, Choice
from ppca.schedule.list.restarts import best_schedule
from ppca.schedule.timing import as_written

WINDOW = 20  # how far apart in the block two partners may stand
MOST_PARTS = 4  # clusters that become one at once
MOST_FORMS = 32
SCHEDULING_WORK = 300

Distance = Callable[[str], int]  # from the block to a label
Packets = tuple[Bundle, ...]


class Packed(NamedTuple):
    size: int
    packets: Packets


def members(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1


def pack_tightly(packets: Packets, live_out: Units, distance: Distance, context: Context) -> Packed | None:
    """`packets` are kept unless they are beaten. None if there is no legal schedule. Nops are left out."""
    machine = context.machine
    if machine.packing.fixed_size or machine.flags or any(op.form.settings.delay for p in packets for op in p):
        return _shortest(packets, live_out, context)
    sizes = [_size(packet, distance, context) for packet in packets]
    found = [] if None in sizes else [Packed(sum(filter(None, sizes)), packets)]
    if not found or sum(map(len, packets)) > 1:
        found += _Matcher(BlockGraph(context, packets, live_out), distance, context).packings()
    return min(found, key=lambda packed: (packed.size, len(packed.packets)), default=None)


def _shortest(packets: Packets, live_out: Units, context: Context) -> Packed | None:
    machine = context.machine
    found = best_schedule(BlockGraph(context, packets, live_out), SCHEDULING_WORK, as_written(machine, packets))
    if found is None:
        return None
    size = sum(machine.packing.size(packet or [machine.packing.nop]) for packet in found)
    return Packed(size, tuple(filter(None, found)))


def _size(packet: Sequence[Op], distance: Distance, context: Context) -> int | None:
    packing = context.machine.packing
    if packing.fault(packet):
        return None
    far = frozenset(fixup.op for fixup in fixups(packet, packing) if distance(fixup.label) >= fixup.reach)
    size = packing.size(packet, far)
    return None if 0 < packing.longest < size else size


class _Matcher:
    """A cluster is a mask of the graph's groups."""

    def __init__(self, graph: BlockGraph, distance: Distance, context: Context) -> None:
        self.graph, self.distance, self.context = graph, distance, context
        self.count = len(graph.groups)
        self.later = [1 << group for group in range(self.count)]  # what cannot precede each, itself included
        for group in reversed(range(self.count)):
            for follower in graph.followers[group]:
                self.later[group] |= self.later[follower]
        if graph.terminator is not None:
            last = self.later[graph.terminator]
            self.later = [mask | last for mask in self.later]
        self.packet = cache(self._packet)

    def packings(self) -> Iterator[Packed]:
        start = self._first_clusters()
        if not all(map(self.packet, start)):
            return
        pairs = list(self._partners(start))
        degree = Counter(cluster for pair in pairs for cluster in pair)
        choosy_first = sorted(pairs, key=lambda pair: sorted(map(degree.__getitem__, pair)))
        for order in dict.fromkeys(map(tuple, (choosy_first, pairs, pairs[::-1]))):
            later = start
            for a, b in order:
                later = self._contracted(later, a, b) or later
            yield self._scheduled(later)

    def _first_clusters(self) -> dict[int, int]:
        """Each cluster, with all that cannot precede it. What follows the terminator shares its packet."""
        last = 0 if self.graph.terminator is None else self.later[self.graph.terminator]
        alone = {1 << group: self.later[group] for group in range(self.count) if not last >> group & 1}
        return alone | ({last: last} if last else {})

    def _partners(self, later: dict[int, int]) -> Iterator[tuple[int, int]]:
        """The first clusters are in the graph's order, so all that must lie between two stands between them."""
        clusters = list(later)
        for number, a in enumerate(clusters):
            following: list[int] = []
            for b in clusters[number + 1 : number + WINDOW]:
                if self._saves([a, *(c for c in following if later[c] & b), b]):
                    yield a, b
                following += [b] * bool(later[a] & b)

    def _saves(self, parts: Sequence[int]) -> bool:
        packet = self.packet(sum(parts)) if len(parts) <= MOST_PARTS else None
        return packet is not None and packet.size < sum(map(self._bytes, parts))

    def _contracted(self, later: dict[int, int], a: int, b: int) -> dict[int, int] | None:
        """With the clusters that hold `a` and `b` made one, if that saves bytes."""
        ends = a | b
        following = 0
        for cluster in (a, b) if a in later and b in later else [c for c in later if c & ends]:
            following |= later[cluster]
        parts = [cluster for cluster, mask in later.items() if cluster & following and mask & ends]
        if not self._saves(parts):
            return None
        whole = sum(parts)
        rest = {c: mask | following if mask & whole else mask for c, mask in later.items() if not c & whole}
        return rest | {whole: following}

    def _bytes(self, cluster: int) -> int:
        packet = self.packet(cluster)
        assert packet
        return packet.size

    def _scheduled(self, later: dict[int, int]) -> Packed:
        waiting = sorted(later, key=lambda cluster: (-later[cluster].bit_count(), cluster))
        packets: list[int] = []
        while waiting:
            current, blocked, passed = waiting[0], 0, []
            for cluster in waiting[1:WINDOW]:
                joined = None if cluster & blocked else self.packet(current | cluster)
                if joined and joined.size <= self._bytes(current) + self._bytes(cluster):
                    current |= cluster
                else:
                    blocked |= later[cluster]
                    passed.append(cluster)
            packets.append(current)
            waiting = passed + waiting[WINDOW:]
        chosen = list(filter(None, map(self.packet, packets)))
        return Packed(sum(each.size for each in chosen), tuple(each.packets[0] for each in chosen))

    def _packet(self, cluster: int) -> Packed | None:
        nodes = sorted(index for group in members(cluster) for index in self.graph.groups[group])
        options = [[c.op for c in self.graph.choices[i] if self._suits(i, c, nodes)] for i in nodes]
        combinations = islice(product(*options), MOST_FORMS)
        sized = ((_size(ops, self.distance, self.context), ops) for ops in combinations)
        legal = (Packed(size, (ops,)) for size, ops in sized if size is not None)
        return min(legal, key=lambda packed: packed.size, default=None)

    def _suits(self, index: int, choice: Choice, beside: Sequence[int]) -> bool:
        """Exactly the values that are made in its own packet must be read as new."""
        for source, _, latency, _, _, unit in self.graph.nodes[index].edges:
            if unit in choice.new and unit not in choice.op.old_units:
                if source not in beside:
                    return False
            elif source in beside and (latency or unit):
                return False
        return True
