"""Hardware loops: which controller is free, where a loop's set-up is, and how to write a new one.

A set-up may name the loop's start, or stand a fixed distance before it and so end its block. A controller
with an `end` register also needs a label on the body's last packet, unless the body is one packet long and
the machine has a set-up for that.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from isa.description.vocabulary import register_word
from isa.forms import Form, Op
from isa.machine import Controller, Machine, units_of
from isa.select.covering import Inexpressible
from isa.semantics import TRUE, Effect, Expr, Read, Write, const, plus, rewrite
from isa.values import NOTHING, Units
from ppca.analysis.cache import cached
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import Loop
from ppca.analysis.values import written_in
from ppca.ir.builder import Builder, address
from ppca.ir.routine import Block, Routine
from ppca.ir.symbols import symbols_of


def own_units(controller: Controller) -> Units:
    return units_of([controller.start, controller.end, controller.count])


def controller_of(block: Block, machine: Machine) -> Controller | None:
    """The controller whose closer is a block's only way to jump."""
    forms = [op.form for op in block.terminators]
    return next((each for each in machine.controllers if forms == [each.closer.form]), None)


def private_liveness(routine: Routine, controller: Controller) -> Liveness:
    """Liveness without the other controllers' closers, which may seem to read every counter."""

    def seen(block: Block) -> Block:
        if not (others := _closers(block) - {controller.closer.form}):
            return block
        return block.with_packets(tuple(op for op in packet if op.form not in others) for packet in block.packets)

    return Liveness(routine.with_blocks(map(seen, routine.blocks)))


@cached
def _closers(block: Block) -> frozenset[Form]:
    return frozenset(op.form for op in block.ops if op.form.settings.closer)


def free_controllers(routine: Routine, loop: Loop, machine: Machine) -> Iterator[Controller]:
    """Those that `loop` could take, the one for innermost loops first."""
    body = [routine.blocks[index] for index in loop.blocks]
    taken = NOTHING.union(
        *(op.written_units for block in body for op in block.ops if not op.form.settings.closer),
        *(block.call.clobbers for block in body if block.call),
    )
    observed = _observed(routine, machine)
    for controller in machine.controllers:
        own, involved = own_units(controller), controller.closer.read_units
        idle = own.isdisjoint(taken) and (involved - own).isdisjoint(observed)
        changed = own | units_of(controller.cleared)
        if idle and changed.isdisjoint(private_liveness(routine, controller).live_in[loop.header]):
            yield controller


def _observed(routine: Routine, machine: Machine) -> Units:
    """What is used other than by closers and whole set-ups, as a register that enables loops may be."""
    starts = units_of([controller.start for controller in machine.controllers])
    counts = units_of([controller.count for controller in machine.controllers])
    others = (op for op in routine.ops if not op.form.settings.closer)
    loose = [op for op in others if not (op.written_units & starts and op.written_units & counts)]
    ports = (block.exit.units for block in routine.blocks if block.exit)
    calls = (block.call.reads for block in routine.blocks if block.call)
    ends = units_of([controller.end for controller in machine.controllers])
    used = (op.read_units | (op.written_units - ends) for op in loose)
    return NOTHING.union(*used, *ports, *calls, *(block.locked for block in routine.blocks))


def find_set_up(routine: Routine, loop: Loop, controller: Controller) -> list[tuple[int, Op]] | None:
    """The operations that load `controller` for `loop`, with their blocks, last first.

    They stand on the straight way in, except that the end may have been named once and for all.
    """
    own, missing = own_units(controller), set(own_units(controller))
    found: list[tuple[int, Op]] = []
    for index in straight_way(routine, loop):
        block = routine.blocks[index]
        if block.call and own & block.call.clobbers:
            break
        for op in reversed(list(block.ops)):
            if missing and not own.isdisjoint(op.written_units) and not op.form.settings.closer:
                if not _only_sets_up(op, controller, missing) or block.frozen:
                    return None
                found.append((index, op))
                missing -= op.written_units
        if not missing:
            return found
    ends = {label for index in loop.blocks for label in routine.blocks[index].end_labels}
    naming = [
        (index, op)
        for index, block in enumerate(routine.blocks)
        for op in block.ops
        if op.written_units == missing and not ends.isdisjoint(symbols_of(op)) and not block.frozen
    ]
    return found + naming if naming and missing == units_of([controller.end]) else None


def straight_way(routine: Routine, loop: Loop) -> Iterator[int]:
    """The blocks before `loop`, backwards, for as long as there is one way in."""
    index = loop.header
    earlier = [before for before in routine.predecessors[index] if before not in loop.blocks]
    while len(earlier) == 1 and not routine.blocks[index].entry:
        yield (index := earlier[0])
        earlier = list(routine.predecessors[index])


def _only_sets_up(op: Op, controller: Controller, missing: set[str]) -> bool:
    """Whatever else the closer depends on, such as which counter it uses, comes with the count."""
    sure = all(isinstance(effect, Write) and effect.guard == TRUE for effect in op.effects)
    complete = controller.count.units[0] not in op.written_units or (
        controller.start.units[0] in op.written_units or controller.closer.read_units <= own_units(controller)
    )
    return (
        sure
        and complete
        and not (op.memory or op.form.settings.new)
        and all(len(access.register.units) == 1 for access in op.writes)
        and op.written_units <= controller.closer.read_units | units_of(controller.cleared)
        and op.written_units & own_units(controller) <= missing
    )


def disturbs(block: Block, controller: Controller) -> bool:
    """Does anything but a closer touch the controller?"""
    plain = block.with_packets((op,) for op in block.ops if not op.form.settings.closer)
    return not own_units(controller).isdisjoint(written_in(plain).union(*(op.read_units for op in plain.ops)))


def install(builder: Builder, controller: Controller, passes: Expr, body: Sequence[Block]) -> list[Block]:
    """Emit the set-up that runs `body` `passes` times, and return `body` closed by `controller`.

    The set-up must be the last code before `body`, and fall into it. The last block has no jump, or
    this controller's closer already. `passes` is at least 1; zero stands for a word's range only if the
    controller has an extra pass.
    """
    first, last = body[0], _closed(body[-1], controller, body[0].label)
    count = plus(passes, -controller.extra_passes)
    measured = measured_set_ups(builder.machine, controller)
    if len(body) == len(last.packets) == 1 and True in measured:
        builder.perform(partial(_counting, measured[True]), count)
        return [last]
    if controller.end:
        last = replace(last, end_labels=(*last.end_labels, f"{first.label}_ppca_end"))
        builder.assign(controller.end, address(last.end_labels[-1], builder.machine))
    if False in measured:
        builder.perform(partial(_counting, measured[False]), count)
    else:
        _name_start(builder, controller, address(first.label, builder.machine), count)
    return [*body[:-1], last]


def _closed(block: Block, controller: Controller, start: str) -> Block:
    if not any(op.form is controller.closer.form for op in block.ops):
        *earlier, last = block.packets or ((),)
        block = block.with_packets((*earlier, (*last, Op(controller.closer.form, (), block.at))))
    return replace(block, targets=(start,), falls=True)


def _name_start(builder: Builder, controller: Controller, start: Expr, count: Expr) -> None:
    if not controller.closer.read_units <= own_units(controller):
        raise Inexpressible  # something else enables it
    fixed = [Write(Read(controller.start), start), *(Write(Read(r), const(0, r.width)) for r in controller.cleared)]
    try:
        builder.perform(lambda n: [*fixed, Write(Read(controller.count), n)], count)
    except Inexpressible:
        builder.assign(controller.start, start)
        builder.assign(controller.count, count)


def measured_set_ups(machine: Machine, controller: Controller) -> dict[bool, Op]:
    """Set-ups that find the body by its distance, by whether they also end it there. Each reads its count."""
    kind = machine.kinds(machine.word)[0]
    count = machine.variable("count", kind)
    involved = {register_word(machine.by_units[unit,]) for unit in controller.closer.read_units}
    wanted = [Write(Read(register), Read(count)) for register in (controller.count, controller.start)]
    found: dict[bool, Op] = {}
    # The operators are for the distance, and for the fields of a register that enables loops.
    for form in machine.instructions.mentioning(wanted, frozenset({*involved, "add", "and", "or"})):
        if form.settings.delay and len(form.operands) == 1 and form.accepts((count,)):
            op = Op(form, (count,))
            if wanted[0] in op.effects:
                found.setdefault(own_units(controller) <= op.written_units, op)
        if len(found) == 2:
            break
    return found


def _counting(set_up: Op, count: Expr) -> Sequence[Effect]:
    """The effects of such a set-up with another count."""
    return rewrite(set_up.effects, lambda n: count if isinstance(n, Read) and n.register in set_up.args else n)


def count_loaded(set_up: Op, controller: Controller) -> Expr:
    target = Read(controller.count)
    return next(effect.value for effect in set_up.effects if isinstance(effect, Write) and effect.target == target)
