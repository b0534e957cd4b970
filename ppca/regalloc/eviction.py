"""Rewrite a routine so that some values have a register only around the packets that name them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count

from isa.diagnostics import Span
from isa.forms import Op
from isa.machine import Machine
from isa.values import Register, Unit, Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.stack import StackMap
from ppca.ir.editing import without
from ppca.ir.renaming import rename_op, rename_register
from ppca.ir.routine import Block, Bundle, Routine
from ppca.regalloc.caching import find_stays
from ppca.regalloc.frames import has_one_slot, load_slot, store_slot
from ppca.regalloc.homes import Constant, Home, Slot

BRIEF = "@"  # in the unit of a value that lives only from its fetch to its uses


def stack_depths(routine: Routine, machine: Machine) -> list[list[int | None]]:
    """For each block, before each packet and after the last. None where a slot would be out of reach."""
    if machine.convention.stack is None:
        return [[None] * (len(block.packets) + 1) for block in routine.blocks]
    stack, found = StackMap(routine, machine), []
    for index, block in enumerate(routine.blocks):
        depths = [stack.depth(places) for places in stack.through(index)]
        for number, packet in enumerate(block.packets, 1):
            # A return that pops is split later, and what follows it then comes before the pop.
            if any(op.ends_block and op.written_units.issuperset(stack.pointer.units) for op in packet):
                depths[number:] = [None] * len(depths[number:])
        found.append(depths)
    return found


def evict(routine: Routine, machine: Machine, homes: Mapping[Register, Home], spare: int | None) -> Routine:
    """`homes` is by single unit, and `spare` is for `find_stays`. No jump of the routine may lead to its entry."""
    eviction = _Eviction(routine, machine, homes, spare)
    return routine.with_blocks(eviction.rewrite(index) for index in range(len(routine.blocks)))


class _Eviction:
    def __init__(self, routine: Routine, machine: Machine, homes: Mapping[Register, Home], spare: int | None) -> None:
        self.routine, self.machine = routine, machine
        self.homes = {register.units[0]: home for register, home in homes.items()}
        self.singles = {register.units[0]: register for register in homes}
        self.evicted = frozenset(self.homes)
        self.constants = frozenset(unit for unit, home in self.homes.items() if isinstance(home, Constant))
        self.pairs = [r for r in routine.registers if len(r.units) == 2 and self._is_in_one_slot(r)]
        self.liveness, self.depths = Liveness(routine), stack_depths(routine, machine)
        self.numbers = count()
        stays = find_stays(self.liveness, machine, self.evicted, self.constants, spare)
        self.staying = {(stay.block, stay.stop, stay.unit) for stay in stays}

    def rewrite(self, index: int) -> Block:
        block, depths = self.routine.blocks[index], self.depths[index]
        steps, live_in = self.liveness.forwards(index)[: len(block.packets)], self.liveness.live_in[index]
        leaving = frozenset(u for u in self.evicted if (index, len(steps), u) in self.staying)
        wanted, traffic = self._traffic(index, leaving)
        packets = (
            list(self._moves(False, block.entry.units & wanted, {}, depths[0], live_in, block.at))
            if block.entry
            else []
        )
        definitions, brief = [], dict[Unit, Unit]()
        for number, ((step, after), (fetched, kept)) in enumerate(zip(steps, traffic, strict=True)):
            arriving = (u for u in (step.reads | step.writes) & self.evicted if (index, number, u) not in self.staying)
            brief |= {unit: f"{unit}{BRIEF}{next(self.numbers)}" for unit in sorted(arriving)}
            # What stays until it is handed over takes the name that the exit knows.
            brief |= {unit: unit for unit in leaving if self._stays_to_the_end(index, number, unit)}
            packet = tuple(rename_op(self.machine, op, brief, brief) for op in step.ops)
            definitions += [new for op, new in zip(step.ops, packet, strict=True) if op.written_units & self.constants]
            packets += self._moves(True, fetched, brief, depths[number], step.live_before(after), step.ops[0].at)
            packets.append(packet)
            packets += self._moves(False, kept, brief, depths[number + 1], after, step.ops[0].at)
        if block.exit:
            live = self.liveness.after_packets(index)
            packets += self._moves(True, block.exit.units - leaving, {}, depths[-1], live, block.at)
        return without(block.with_packets(packets), definitions)

    def _stays_to_the_end(self, index: int, number: int, unit: Unit) -> bool:
        later = enumerate(self.liveness.steps[index][number + 1 :], number + 1)
        return all((index, n, unit) in self.staying for n, step in later if unit in step.reads | step.writes)

    def _traffic(self, index: int, leaving: Units) -> tuple[Units, list[tuple[Units, Units]]]:
        """What must be at home when the block starts; and what is fetched before each packet, and put away after."""
        onward = (self.liveness.live_in[each] for each in self.routine.successors[index])
        wanted, found = (self.liveness.after_packets(index) - leaving).union(*onward), []
        steps = self.liveness.forwards(index)[: len(self.routine.blocks[index].packets)]
        for number, (step, after) in reversed(list(enumerate(steps))):
            named = (step.reads | step.writes) & step.live_before(after)
            fetched = frozenset(unit for unit in named if (index, number, unit) not in self.staying)
            found.append((fetched, (step.writes & after & wanted) - self.constants))
            wanted = (wanted - step.writes) | fetched
        return wanted & self.liveness.live_in[index], found[::-1]

    def _moves(
        self,
        fetching: bool,
        units: Units,
        brief: Mapping[Unit, Unit],
        depth: int | None,
        live: Units,
        at: Span | None,
    ) -> Iterator[Bundle]:
        for register, home in self._pieces(units & self.evicted):
            assert depth is not None or not isinstance(home, Slot)
            move = home.fetch if fetching or isinstance(home, Constant) else home.keep
            held = rename_register(self.machine, register, brief)
            op: Op | None = move(self.machine, held, depth or 0, live)
            if op is None and isinstance(home, Slot):  # it is beyond the reach of an offset
                base = self.machine.variable(
                    "slot", self.machine.kinds(self.machine.word)[0], f"slot{BRIEF}{next(self.numbers)}"
                )
                yield (replace(home.locate(self.machine, base, depth or 0, live), at=at),)
                op = (load_slot if fetching else store_slot)(self.machine, held, 0, live, base)
            assert op is not None
            yield (replace(op, at=at),)

    def _pieces(self, units: Units) -> Sequence[tuple[Register, Home]]:
        """Both halves of a pair go in one access."""
        found: list[tuple[Register, Home]] = []
        for pair in self.pairs:
            if units.issuperset(pair.units):
                found.append((pair, Slot(min(self._offsets(pair)))))
                units -= set(pair.units)
        return found + [(self.singles[unit], self.homes[unit]) for unit in sorted(units)]

    def _offsets(self, pair: Register) -> list[int]:
        return [home.offset for unit in pair.units if isinstance(home := self.homes.get(unit), Slot)]

    def _is_in_one_slot(self, pair: Register) -> bool:
        offsets, size = self._offsets(pair), pair.width // 8
        if len(offsets) < 2:
            return False
        first, second = offsets if self.machine.endian == "little" else offsets[::-1]
        return first % size == 0 and second == first + size // 2 and has_one_slot(pair, self.machine)
