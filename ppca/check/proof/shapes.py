"""The shapes of a routine's loops, by which the proof chooses its rule. Like the flow graph, they only guide it."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property

from ppca.check.proof.calls import Units
from ppca.check.proof.routine import Routine, header_of


def paired_shapes(source: Routine, output: Routine, unrolled: Iterable[int]) -> tuple["Shapes", "Shapes"]:
    """The two come to the heads of their loops together. `unrolled` has a packet of each loop that is gone."""
    ours, theirs = Shapes(source), Shapes(output)
    gone = (loop for at in unrolled for loop in source.loops.get(at, ())[-1:])
    theirs = Shapes(output, ours.rerolled_in(theirs), ours.shared_tails_in(theirs).items())
    return Shapes(source, gone, ours.rotated_in(theirs).items()), theirs


class Shapes:
    def __init__(self, routine: Routine, unrolled: Iterable[int] = (), rotated: Iterable[tuple[int, int]] = ()) -> None:
        self.routine, self.listing, self.flows, self.loops = routine, routine.listing, routine.flows, routine.loops
        self.unrolled = frozenset(unrolled)  # the loops that are straight-line code in the other program
        self.rotated = dict(rotated)  # each loop whose trips start after its header, by where they do

    def _twin(self, loop: int, output: "Shapes") -> int | None:
        return output.listing.labels.get(self.listing.names.get(header_of(loop), ""))

    def shared_tails_in(self, output: "Shapes") -> Mapping[int, int]:
        """The way in and the way back may have come to share their last operations, which then begin the loop."""
        headers = {self._twin(loop, output) for loop in self.bodies}
        twins = {self._twin(loop, output) for loop in self.members}
        grown = (loop for loop in output.bodies if header_of(loop) not in twins)
        return {at: loop for loop in grown for at in output._to_first_fork(loop)[1:] if at in headers}

    def rerolled_in(self, output: "Shapes") -> frozenset[int]:
        """Within a loop that holds none here, a loop of the output stands for straight-line code."""
        holders = set[int]()
        for loop in self.members.keys() - self.routine.outer_loops:
            twin = self._twin(loop, output)
            if twin in output.loops and len(output.loops[twin]) == len(self.loops[loop]):
                holders.add(output.loops[twin][-1])
        return frozenset(loop for loop in output.members if holders.intersection(output.loops[loop][:-1]))

    def rotated_in(self, output: "Shapes") -> Mapping[int, int]:
        """The rule for rotation: where the output no longer tests first, a trip starts after the source's test."""
        tests_first = {*map(header_of, output.bodies), *output.rotated}
        twins = {loop: self._twin(loop, output) for loop in self.bodies}
        kept = {loop for loop, twin in twins.items() if twin in tests_first or (twin is None and tests_first)}
        return {body: loop for loop, (body, *others) in self.bodies.items() if loop not in kept and not others}

    @cached_property
    def members(self) -> Mapping[int, list[int]]:
        """The packets of each loop."""
        found: dict[int, list[int]] = {loop: [] for loop in self.routine.last_rank}
        for position in self.flows:
            for loop in self.loops[position]:
                found[loop].append(position)
        return found

    @cached_property
    def nesting(self) -> frozenset[int]:
        """The loops that hold another, which is not unrolled."""
        inner = (self.loops[loop] for loop in self.members if loop not in self.unrolled)
        return frozenset(loop for around in inner for loop in around[:-1])

    @cached_property
    def merges(self) -> frozenset[int]:
        ways_in = Counter(successor for flow in self.flows.values() for successor in flow.successors)
        return frozenset(position for position, ways in ways_in.items() if ways > 1)

    @cached_property
    def counted(self) -> frozenset[int]:
        """The loops with one way out, which may be a count's."""
        return frozenset(loop for loop, own in self.members.items() if sum(self._exits(at, loop) for at in own) == 1)

    def has_closer(self, loop: int) -> bool:
        return any(map(self.listing.closers, self.members[loop]))

    @cached_property
    def bodies(self) -> Mapping[int, list[int]]:
        """For each loop that starts with a test for its exit, the packets that may come after that test."""
        found = {}
        for loop in self.members:
            position = self._to_first_fork(loop)[-1]
            onward = [at for at in self.flows[position].successors if loop in self.loops[at]]
            if self._exits(position, loop) and not all(self._only_closes(at, loop) for at in onward):
                found[loop] = onward
        return found

    def _to_first_fork(self, loop: int) -> list[int]:
        """The packets from its header on."""
        line = [header_of(loop)]
        while len(onward := self.flows[line[-1]].successors) == 1 and not self._exits(line[-1], loop):
            if onward[0] in line:
                break
            line.append(onward[0])
        return line

    def tests_last(self, loop: int) -> bool:
        onward = (at for each in self.members[loop] if self._exits(each, loop) for at in self.flows[each].successors)
        return all(self._only_closes(at, loop) for at in onward if loop in self.loops[at])

    def _exits(self, position: int, loop: int) -> bool:
        flow = self.flows[position]
        return flow.leaves or any(loop not in self.loops[successor] for successor in flow.successors)

    def _only_closes(self, position: int, loop: int) -> bool:
        """Whether nothing but a jump lies between a packet and the loop's header."""
        while position != header_of(loop):
            flow, ops = self.flows[position], self.listing.ops(position)
            if len(flow.successors) != 1 or any(op.written_units or op.memory for op in ops):
                return False
            position = flow.successors[0]
        return True

    def written_at(self, position: int) -> Units:
        return Units().union(*(op.written_units for op in self.routine.ops(position)))

    def way_out(self, loop: int) -> tuple[int, int]:
        """Of a loop that has one: from which packet, and to which."""
        inside = self.members[loop]
        return next((at, to) for at in inside for to in self.routine.flows[at].successors if to not in inside)

    def written_in(self, loop: int) -> Units:
        return Units().union(*map(self.written_at, self.members[loop]))
