"""Set aside the differences that are no fault of the output.

A value is undefined if it changes when the source is run again with other junk in its undefined registers
and stack, and it is a matter of layout if it changes when the source's code or frame is moved. If the source's very
path changes, the run shows nothing. These runs are made only once there is a difference to explain.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property

import numpy as np

from isa.assembly.program import Section
from isa.semantics import Symbolic
from ppca.check.simulation.addresses import (
    data_sections,
    displace,
    moved_sections,
    padding,
    relocated,
    widen_lost_tables,
)
from ppca.check.simulation.differences import Difference
from ppca.check.simulation.frames import leaves_a_frame
from ppca.check.simulation.observing import Junk, Observation, noise
from ppca.check.simulation.subject import Subject
from ppca.check.symbols import taken_addresses
from sim.microcode import Words
from sim.slots import mask

USUAL_JUNK = Junk(noise(1))
SMALL_JUNK = 8  # so many further runs have small numbers for junk, and as many the program's constants
FRAME_MOVES = (1, 2, 0x55, 0x1AA)  # in units of the stack's alignment

Rerun = Callable[[Subject, Junk], Observation]


class BenignDifferences:
    def __init__(self, source: Subject, output: Subject) -> None:
        self._source, self._output = source, output
        self._padding = padding(source.image)
        self._junk_words = frozenset((USUAL_JUNK.words & np.uint64(mask(max(32, source.machine.word)))).tolist())

    def remaining(
        self,
        differences: Sequence[Difference],
        ours: Observation,
        theirs: Observation,
        rerun: Rerun,
        specials: Callable[[], Words],
        keeps_promises: Callable[[], bool],
    ) -> list[Difference] | None:
        """The differences that count, or None if the run is to be discarded."""
        same_frames = ours.frames == theirs.frames
        left = [d for d in differences if not (d.values and self._is_harmless(*d.values, same_frames))]
        astray = left and (self._strays(ours) or self._splits_a_label(ours) or self._chances_on_data(ours, rerun))
        if astray or (left and (self._jumps_wild(ours) or not keeps_promises())):
            return None
        for subject, junk in self._variations(specials) if left else ():
            again = rerun(subject, junk)
            moved = subject is not self._source
            same_path = np.array_equal(self._source.course(ours.path), subject.course(again.path))
            if again.fault or not same_path or not _same_steps(ours, again, same_addresses=not moved):
                return None
            left = [d for d in left if d.probe(again) == d.probe(ours) or (moved and self._is_label(d))]
            if not left:
                break
        if left and not any(d.values for d in left) and self._overruns_data(ours, rerun):
            return None
        if same_frames or not left:
            return left
        rest = self._wherever_the_frame_is(left, ours, rerun)
        return None if rest and leaves_a_frame(self._following, rerun(self._following, USUAL_JUNK)) else rest

    def _wherever_the_frame_is(
        self, left: list[Difference], ours: Observation, rerun: Rerun
    ) -> list[Difference] | None:
        """Without those that the address of a local has a part in, as when a made-up pointer reads it as a number."""
        stack, (_, top) = self._source.map.stack, self._source.map.frames
        takes_arguments = any(stack.stop <= address < top for address in ours.accesses[:, 2].tolist())
        if takes_arguments and not any(value in stack for value in ours.stored.tolist()):
            return left  # with the stack pointer, those would move too
        for steps in FRAME_MOVES:
            again = rerun(
                self._source, USUAL_JUNK._replace(lower=steps * self._source.machine.convention.stack_alignment)
            )
            if again.fault or not np.array_equal(ours.path, again.path):
                return None
            left = [d for d in left if d.probe(again) == d.probe(ours) or (d.values and d.values[0] == stack.stop)]
        return left

    def _is_harmless(self, ours: int, theirs: int, same_frames: bool) -> bool:
        stack = self._source.map.stack
        if ours in stack and theirs in stack:
            return not same_frames
        return ours in self._junk_words or ours in self._source.jump_tables or theirs in self._labels.get(ours, ())

    def _is_label(self, difference: Difference) -> bool:
        return difference.values is not None and difference.values[0] in self._labels

    def _strays(self, ours: Observation) -> bool:
        """Whether a made-up pointer or index led the source to where only the output has something."""
        output, addresses = self._output, ours.accesses[:, 2]
        ends = addresses + self._source.executable.sizes[ours.accesses[:, 1]].astype(np.uint64)
        if any(((room.start < ends) & (addresses < room.stop)).any() for room in self._padding):
            return True
        targets = [ours.destination or 0, *(event.target for event in ours.events)]
        lines = (address for memory in ours.memories for address in memory)
        return any(output.executable.landing(t) is not None for t in targets) or any(map(output.is_constant, lines))

    def _jumps_wild(self, ours: Observation) -> bool:
        """Whether a made-up distance sent a computed jump into the midst of another routine."""
        source = self._source
        packets, starts = source.executable.packets, sorted(source.routines.values())
        path = ours.path.tolist()
        for step, packet in enumerate(packets[number] for number in path):
            targets = (op.jump.target for op in packet.ops if op.jump and not op.form.settings.closer)
            if step + packet.slots + 1 < len(path) and not all(isinstance(each, Symbolic) for each in targets):
                number = path[step + packet.slots + 1]
                landing, earlier = packets[number].address, packets[max(0, number - 1 - packet.slots) : number]
                expected = (
                    landing in self._named
                    or landing in starts
                    or any(op.form.settings.call for p in earlier for op in p.ops)
                )
                if not expected and bisect_right(starts, landing) != bisect_right(starts, packet.address):
                    return True
        return False

    def _splits_a_label(self, ours: Observation) -> bool:
        """Whether the source read a piece of a code label. Its high bytes stay as they are when code moves a little."""
        entries = {address + byte: size for address, size, _ in self._source.code_pointers for byte in range(size)}
        sizes = self._source.executable.sizes[ours.accesses[:, 1]]
        pairs = zip(ours.accesses[:, 2].tolist(), sizes.tolist(), strict=True)
        return any(size < entries.get(address, 0) for address, size in pairs)

    def _chances_on_data(self, ours: Observation, rerun: Rerun) -> bool:
        """Whether a made-up pointer or index led the source to code labels, or to data that the output has moved.

        Such an access does not follow its data when they move.
        """
        source, addresses = self._source, ours.accesses[:, 2]
        watched = np.isin(addresses & ~np.uint64(7), [address & ~7 for address, *_ in source.code_pointers])
        moved = {section.name for section in self._moved}
        for segment in (each for each in source.image.segments if each.name in moved):
            watched |= (segment.address <= addresses) & (addresses < segment.address + len(segment.content))
        if not watched.any():
            return False
        again = rerun(self._data_displaced, USUAL_JUNK).accesses[:, 2]
        expected = relocated(addresses[watched], source.image, self._data_displaced.image)
        return len(again) != len(addresses) or not np.array_equal(again[watched], expected)

    def _overruns_data(self, ours: Observation, rerun: Rerun) -> bool:
        """Whether a made-up index took a load of a constant far out of its table, where it seems to be observed.

        Such an access follows the table when that moves.
        """
        if not self._source.constant_regions:
            return False
        image, moved = self._source.image, rerun(self._data_displaced, USUAL_JUNK).accesses[:, 2]
        pairs = zip(ours.accesses[:, 2].tolist(), moved.tolist(), strict=False)
        outside = (pair for pair in pairs if not any(0 <= pair[0] - s.address < len(s.content) for s in image.segments))
        return any(before != after for before, after in outside)

    def _variations(self, specials: Callable[[], Words]) -> Iterator[tuple[Subject, Junk]]:
        source, usual = self._source, USUAL_JUNK.words
        yield source, Junk(~usual, 1)
        yield source, Junk(np.zeros_like(usual), 2)
        yield source, Junk(~np.zeros_like(usual), 3)
        yield self._displaced, USUAL_JUNK
        values = specials()
        for seed in range(4, 4 + SMALL_JUNK):
            yield source, Junk(noise(seed) % np.uint64(2 * seed), seed)
            yield source, Junk(values[noise(seed) % np.uint64(len(values))], seed + SMALL_JUNK)

    @cached_property
    def _named(self) -> set[int]:
        source = self._source
        return {source.symbols[name] for name in taken_addresses(source.program) & source.label_positions.keys()}

    @cached_property
    def _moved(self) -> list[Section]:
        return moved_sections(self._source.image, self._output.image)

    @cached_property
    def _following(self) -> Subject:
        source = self._source
        return source if source.follow_local_calls else Subject(source.image, source.detours, follow_local_calls=True)

    @cached_property
    def _displaced(self) -> Subject:
        source = self._source
        return Subject(displace(source.image, self._moved), source.detours, source.follow_local_calls)

    @cached_property
    def _data_displaced(self) -> Subject:
        image = widen_lost_tables(self._source.image, self._output.image)
        return Subject(displace(image, data_sections(image)), self._source.detours, self._source.follow_local_calls)

    @cached_property
    def _labels(self) -> dict[int, list[int]]:
        """For the address of a routine or of data in the source, where the output has that label."""
        source, theirs = self._source, self._output.symbols
        placement = source.image.placements[0]
        data = (n for n, at in placement.labels.items() if not placement.extents[at.section].section.executable)
        found: dict[int, list[int]] = {}
        for name in (*source.routines, *data):
            if name in theirs:
                found.setdefault(source.symbols[name], []).append(theirs[name])
        return found


def _same_steps(a: Observation, b: Observation, same_addresses: bool) -> bool:
    if same_addresses:
        return np.array_equal(a.accesses, b.accesses) and [e.target for e in a.events] == [e.target for e in b.events]
    return (len(a.events), len(a.memories), len(a.accesses)) == (len(b.events), len(b.memories), len(b.accesses))
