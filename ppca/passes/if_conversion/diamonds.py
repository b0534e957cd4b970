"""The shapes that if-conversion takes: `if` and `if`/`else`, on one test or on several in turn."""

from dataclasses import replace
from typing import NamedTuple

from isa.machine import Machine
from isa.semantics import Jump, negate
from ppca.analysis.effects import work_of
from ppca.analysis.liveness import Liveness
from ppca.ir.builder import Builder, address
from ppca.ir.editing import appended, has_plain_jump, joined, may_merge, runs_on, without
from ppca.ir.routine import Routine
from ppca.passes.if_conversion.arms import guard_after, predicated

LONGEST_TEST = 6  # operations


class Diamond(NamedTuple):
    """Both successors of `head` lead to `join`. In a triangle, one of them is `join`."""

    head: int
    taken: int
    join: int

    @property
    def arms(self) -> list[int]:
        return [way for way in (self.head + 1, self.taken) if way != self.join]


def find_diamond(routine: Routine, head: int) -> Diamond | None:
    if not _forks(routine, head):
        return None
    ways = routine.successors[head]
    ends = {routine.successors[way][0] if _is_arm(routine, way, head) else way for way in ways}
    return Diamond(head, ways[0], ends.pop()) if len(ends) == 1 else None


def with_tests_joined(routine: Routine, head: int, machine: Machine) -> Routine | None:
    """One branch in place of two in a row that share a way, as those of `and` and `or` do."""
    second = head + 1
    if not (_forks(routine, head) and _forks(routine, second) and may_merge(routine, second, [head])):
        return None
    first, later = routine.blocks[head], routine.blocks[second]
    shared, ways = routine.successors[head][0], routine.successors[second]
    if shared not in ways or min(ways) <= second or len(work_of(later, machine)) > LONGEST_TEST or machine.flags:
        return None
    liveness, builder = Liveness(routine), Builder(routine, machine, machine.flags, later.terminators[0].at)
    passed, taken = negate(guard_after(first)), guard_after(later)
    tests = predicated(
        later, passed, liveness.live_in[shared], liveness.live_out[second], liveness.live_out[head], builder
    )
    apart = builder.conjunction(passed, negate(taken) if ways[0] == shared else taken)
    builder.perform(lambda: [Jump(address(later.targets[0], machine), negate(apart) if ways[0] == shared else apart)])
    both = joined([replace(without(first, first.terminators), targets=()), appended(tests, builder.take())])
    return routine.with_blocks((*routine.blocks[:head], both, *routine.blocks[second + 1 :]))


def _forks(routine: Routine, index: int) -> bool:
    block = routine.blocks[index]
    return len(routine.successors[index]) == 2 and block.falls and has_plain_jump(block)


def _is_arm(routine: Routine, index: int, head: int) -> bool:
    block = routine.blocks[index]
    onward = runs_on(block) if block.falls else has_plain_jump(block)
    return onward and len(routine.successors[index]) == 1 and may_merge(routine, index, [head])
