"""Run code once on the way into a routine, and once on every way out.

An entry that the routine also jumps to gets a block in front of it. A lone unconditional return moves down
behind the new code. Any other jump that leaves goes to a block of its own instead, which ends in the return.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from isa.assembly.program import Hint, Label, Statement
from isa.forms import Op
from isa.machine import Machine
from isa.select.matching import plainest, select
from isa.semantics import TRUE, Jump, Read, Symbolic, Write
from isa.values import NOTHING, Units
from ppca.analysis.liveness import Liveness
from ppca.analysis.stack import NoFrame, StackMap
from ppca.ir.builder import address
from ppca.ir.routine import Block, Bundle, Routine

Code = Callable[[Units], Sequence[Bundle]]  # given what is live across it


def leaving_jumps(routine: Routine, block: Block) -> list[Op]:
    inside = {name for target in block.targets for name in _labels(routine.blocks[routine.position[target]])}
    jumps = (op for op in block.terminators if op.jump and not op.form.settings.call and not op.form.settings.closer)
    return [op for op in jumps if _label_of(op) not in inside] if block.exit else []


def separate_entries(routine: Routine, machine: Machine) -> Routine:
    """Afterwards an entry's block runs only when the routine is entered."""
    for label in [block.label for block in routine.blocks if block.entry]:
        if routine.predecessors[routine.position[label]]:
            routine = _separate_entry(routine, routine.position[label], machine)
    return routine


def with_prologue(routine: Routine, machine: Machine, code: Code) -> Routine:
    routine = separate_entries(routine, machine)
    return routine.with_blocks(
        block.with_packets((*code(live), *block.packets)) if block.entry else block
        for block, live in zip(routine.blocks, Liveness(routine).live_in, strict=True)
    )


def _separate_entry(routine: Routine, index: int, machine: Machine) -> Routine:
    entry, blocks = routine.blocks[index], list(routine.blocks)
    inner = routine.fresh_label(entry.label)
    trips = tuple(statement for statement in entry.header if _is_trip(statement))
    blocks[index] = replace(entry, label=inner, header=trips, entry=None, adjoins=True)
    for before in routine.predecessors[index]:
        block = blocks[before]
        jumps = [op for op in block.terminators if _label_of(op) in _labels(entry) and not op.form.settings.call]
        if not jumps or (before == index - 1 and block.falls):
            raise NoFrame("its own code runs into one of its entries", entry.at)
        for op in jumps:
            block = _swapped(block, op, _aimed(op, inner, machine))
        blocks[before] = replace(block, targets=tuple(inner if t == entry.label else t for t in block.targets))
    header = tuple(statement for statement in entry.header if not _is_trip(statement))
    blocks.insert(index, Block(entry.label, (), header, entry=entry.entry, locked=entry.locked, adjoins=entry.adjoins))
    return routine.with_blocks(blocks)


def _is_trip(statement: Statement) -> bool:
    return isinstance(statement, Hint) and statement.kind == "trip"


def with_epilogue(routine: Routine, machine: Machine, code: Code) -> Routine:
    """The code runs with the stack pointer where it was at the entry."""
    exits = _Exits(routine, machine, code)
    blocks: list[Block] = []
    waiting: list[Block] = []  # for a place that nothing falls into
    for index, block in enumerate(routine.blocks):
        in_line, stubs = exits.rewrite(index) if block.exit else ([block], [])
        blocks += in_line
        waiting += stubs
    closed = [index for index, block in enumerate(blocks) if not block.falls and not runs_off(block)]
    if waiting and not closed:
        raise NoFrame("it has a conditional exit, and no return after which its code could go", waiting[0].at)
    end = closed[-1] + 1 if closed else 0
    return routine.with_blocks((*blocks[:end], *waiting, *blocks[end:]))


def runs_off(block: Block) -> bool:
    """Does control leave it by the end of its section?"""
    jumps = (op.jump for op in block.terminators if not op.form.settings.call)
    return not block.falls and not any(jump and jump.guard == TRUE for jump in jumps)


class _Exits:
    def __init__(self, routine: Routine, machine: Machine, code: Code) -> None:
        self.routine, self.machine, self.code = routine, machine, code
        self.stack = StackMap(routine, machine)

    def rewrite(self, index: int) -> tuple[list[Block], list[Block]]:
        """What stands in the block's place, and the blocks that it now jumps to."""
        block = self.routine.blocks[index]
        assert block.exit
        jumps = leaving_jumps(self.routine, block)
        if block.call and not jumps and not block.exit.hint:
            return [block], []  # the call does not return
        if block.targets and len(block.terminators) == len(jumps):
            raise NoFrame("ppca cannot tell whether this jump leaves it", jumps[0].at)
        if block.terminators == jumps and [op.jump.guard for op in jumps if op.jump] in ([], [TRUE]):
            kept = (tuple(op for op in packet if op not in jumps) for packet in block.packets)
            return [block.with_packets((*kept, *self._way_out(index, *jumps)))], []
        rest = replace(block, exit=None, falls=block.falls or runs_off(block))
        stubs = [self._stub(index, str(number), op) for number, op in enumerate(jumps)]
        for op, stub in zip(jumps, stubs, strict=True):
            rest = _swapped(rest, op, _aimed(op, stub.label, self.machine))
            rest = replace(rest, targets=(*rest.targets, stub.label))
        return [rest, self._stub(index, "")] if runs_off(block) else [rest], stubs

    def _stub(self, index: int, suffix: str, jump: Op | None = None) -> Block:
        block = self.routine.blocks[index]
        assert block.exit
        port = replace(block.exit, hint=block.exit.hint and replace(block.exit.hint, kind="uexit"))
        label = self.routine.fresh_label(f"{block.label}_exit{suffix}")
        return Block(label, tuple(self._way_out(index, jump)), falls=False, exit=port, locked=block.locked)

    def _way_out(self, index: int, jump: Op | None = None) -> Iterator[Bundle]:
        block = self.routine.blocks[index]
        assert block.exit
        popping, leaving = _taken_apart(jump, self.machine) if jump else ((), ())
        if jump and _overwritten_after(jump, block) & (popping or leaving)[0].read_units:
            raise NoFrame("it overwrites what its return reads, beside the return", jump.at)
        places = self.stack.through(index)[-1]
        if not (jump and jump.jump and jump.jump.guard == TRUE):
            places = self.stack.after(popping, places)
        if self.stack.depth(places) != 0:
            reason = "ppca cannot show that it leaves the stack pointer as it found it"
            raise NoFrame(reason, jump.at if jump else block.at)
        yield from filter(None, [popping])
        yield from self.code(block.exit.units.union(block.locked, *(op.read_units for op in leaving)))
        yield from filter(None, [leaving])


def _overwritten_after(jump: Op, block: Block) -> Units:
    number = next(number for number, packet in enumerate(block.packets) if jump in packet)
    later = (op for packet in block.packets[number:] for op in packet if op is not jump)
    return NOTHING.union(*(op.written_units for op in later))


def _taken_apart(op: Op, machine: Machine) -> tuple[Bundle, Bundle]:
    """What a leaving jump does when it is taken: all but the jump itself, and then a plain jump."""
    assert op.jump
    link, target = machine.convention.link, op.jump.target
    rest = [replace(effect, guard=TRUE) for effect in op.effects if not isinstance(effect, Jump)]
    if link and (rest or op.memory):
        rest = list(dict.fromkeys([*rest, Write(Read(link), target)]))
        target = Read(link)
    elif op.jump.guard == TRUE and not op.form.settings.fused:
        return (), (op,)
    leaving = plainest(o for o in select(machine, [Jump(target)]) if not o.form.settings.fused)
    popping = plainest(select(machine, rest, machine.flags)) if rest else None
    if leaving is None or (rest and popping is None):
        raise NoFrame(f"the machine cannot do `{op}` in two steps", op.at)
    comments = op.comments if op.jump.guard == TRUE else ()
    first = (replace(popping, at=op.at, line=op.line, region=op.region, observed=op.observed),) if popping else ()
    return first, (replace(leaving, at=op.at, line=op.line, comments=comments),)


def _aimed(op: Op, label: str, machine: Machine) -> Op:
    """A jump to `label` on the same condition."""
    assert op.jump
    wanted = Jump(address(label, machine), op.jump.guard)
    found = next((o for o in select(machine, [wanted]) if o.jump == wanted and not o.form.settings.fused), None)
    if found is None:
        raise NoFrame(f"the machine has no jump on the condition of `{op}`", op.at)
    comments = () if op.jump.guard == TRUE and _label_of(op) is None else op.comments
    return replace(found, at=op.at, line=op.line, comments=comments)


def _swapped(block: Block, old: Op, new: Op) -> Block:
    return block.with_packets(tuple(new if op is old else op for op in packet) for packet in block.packets)


def _label_of(op: Op) -> str | None:
    return op.jump.target.value.symbol if op.jump and isinstance(op.jump.target, Symbolic) else None


def _labels(block: Block) -> set[str]:
    return {block.label, *(statement.name for statement in block.header if isinstance(statement, Label))}
