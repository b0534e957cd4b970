"""Write one packed loop, with the code that leads into it and out of it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial, reduce

from isa.machine import Machine
from isa.select.expansions import of
from isa.semantics import Const, Expr, Read, const, equal, negate, plus
from isa.values import NOTHING, Register, Unit
from ppca.analysis.affine import Affine
from ppca.analysis.liveness import Liveness
from ppca.analysis.loops import find_loops
from ppca.analysis.magnitudes import State, known_at, known_of
from ppca.analysis.values import written_in
from ppca.ir.context import Context
from ppca.ir.editing import without
from ppca.ir.routine import Block, Bundle, Packing, Routine
from ppca.passes.dead_code import sweep
from ppca.passes.loops.preheaders import before_loop
from ppca.passes.loops.ways import Way
from ppca.passes.pipelining.obstacles import Obstacle
from ppca.passes.pipelining.rebuilding import Rebuilder
from ppca.passes.vectorizing.assembling import Assembler
from ppca.passes.vectorizing.planning import Plan
from ppca.passes.vectorizing.recipes import natural_alignment
from ppca.passes.vectorizing.trips import Surroundings
from ppca.passes.vectorizing.values import Stream
from ppca.passes.vectorizing.writing import Holder, Writer
from ppca.regalloc.assignment import fitted
from ppca.regalloc.coalescing import coalesce_copies
from ppca.regalloc.webs import split_live_ranges


def misalignments(plan: Plan, loop: Rebuilder, known: State) -> list[Expr]:
    """Where one of these holds, the plan's accesses are not aligned. Those of one size share a test."""
    word, by_size = loop.machine.word, dict[int, list[Expr]]()
    tree = partial(loop.versioning.tree, any_trip=True)  # some may have been peeled
    for stream, (size, offset) in plan.alignments.items():
        for value in map(tree, (stream.base.plus(Affine(constant=offset)), *[stream.step] * bool(stream.step.terms))):
            if not known_of(value, known).is_multiple(size):
                by_size.setdefault(size, []).append(value)
    joined = {size: reduce(lambda a, b: of("or", a, b), dict.fromkeys(each)) for size, each in by_size.items()}
    return [negate(equal(of("and", bits, size - 1), const(0, word))) for size, bits in joined.items()]


def write_loop(
    way: Way,
    assembler: Assembler,
    plan: Plan,
    loop: Rebuilder,
    model: Block,
    passes: Expr,
    holder: Holder = lambda register, _: register,
    writer_for: Callable[[Plan, Assembler, Mapping[Stream, Expr], Holder], Writer] = Writer,
) -> Sequence[Bundle]:
    """`model` has the label and the header. Returns the code that more trips would need, to hand back the delays."""
    builder, trip, modes = way.builder, plan.packs.trip, loop.machine.modes
    tree = partial(loop.versioning.tree, any_trip=True)
    repeats = 1 if trip.is_jammed else plan.lanes
    steps: dict[Register, Affine] = dict(trip.steps)
    pointers: dict[Affine, Expr] = {}
    for stream in trip.streams:
        base, offset = tree(stream.base), plan.alignments.get(stream, natural_alignment(stream)).offset
        if stream.base in pointers:
            continue
        # An index, or an offset that is no multiple of an access, may not suit the wide one.
        if isinstance(base, Read) and not offset % plan.alignments.get(stream, (1,))[0]:
            pointers[stream.base] = base
        else:
            steps[own := builder.hold(plus(base, offset), "pointer")] = stream.step
            pointers[stream.base] = plus(Read(own), -offset)
    strides = {register: tree(Affine().plus(step, repeats)) for register, step in steps.items() if step != Affine()}
    strides = {
        register: each if isinstance(each, Const) else Read(builder.hold(each, "stride"))
        for register, each in strides.items()
    }
    saved = _set_mode(way, plan) if modes.register else {}
    way.add(())
    bases = {stream: pointers[stream.base] for stream in trip.streams}
    writer = writer_for(plan, assembler, bases, holder)
    code = writer.write({holder(*place): pack for place, pack in plan.kept.items()})
    way.add(code.before)
    for register, stride in strides.items():
        builder.assign(register, of("add", Read(register), stride))
    usual = tuple(max(1, each // repeats) for each in loop.usual_trips)
    packing = Packing(
        plan.lanes,
        plan.instructions,
        jammed=trip.is_jammed,
        tested=bool(loop.versioning.guesses),
        wide=plan.columns > 1,
        not_wide=loop.block.packing.not_wide,
    )
    body = replace(model.with_packets((*code.body, *builder.take())), version=True, usual_trips=usual, packing=packing)
    way.loop(body, loop.counted.controller, passes)
    way.add(code.after)
    for register, copy in saved.items():
        builder.assign(register, Read(copy))
    return code.delays


def _set_mode(way: Way, plan: Plan) -> Mapping[Register, Register]:
    """With the variables that keep the control registers meanwhile."""
    builder, modes = way.builder, way.builder.machine.modes
    assert modes.register
    ops = [recipe.op for recipe in plan.cover.recipes.values() if recipe.op]
    used: set[Unit] = {unit for op in ops for unit in op.read_units | op.written_units} - builder.machine.flags
    kind = builder.machine.kinds(modes.register.width)[-1]  # the lanes need the first
    changed = [each for each in (modes.register, *modes.masks) if used.intersection(each.units)]
    saved = {each: builder.variable(each.name, kind) for each in changed}
    for register, copy in saved.items():
        builder.assign(copy, Read(register))
    if modes.register in saved:
        builder.assign(modes.register, const(plan.mode or 0, modes.register.width))
    return saved


def surroundings(loop: Rebuilder) -> Surroundings:
    routine, inner = loop.routine, loop.counted.loop
    entering, always = known_at(routine, inner), known_at(routine, inner, any_trip=True)
    return Surroundings(loop.live_in | loop.live_after, loop.versioning.related, entering, always)


def hoisted(routine: Routine, label: str, packets: Sequence[Bundle], machine: Machine) -> Routine:
    """Move `packets` of the block `label` out of as many loops as leave their operands alone."""
    index, ops = routine.position[label], [op for packet in packets for op in packet]
    read, live_in = NOTHING.union(*(op.read_units for op in ops)), Liveness(routine).live_in
    rest = routine.with_block(index, without(routine.blocks[index], ops))
    for loop in sorted((each for each in find_loops(rest) if index in each.blocks), key=lambda each: -len(each.blocks)):
        changed = any(read & written_in(rest.blocks[each]) or rest.blocks[each].call for each in loop.blocks)
        if (
            ops
            and not (changed or machine.flags & live_in[loop.header])
            and (moved := before_loop(rest, loop, packets))
        ):
            return moved
    return routine


def finished(original: Routine, rebuilt: Routine, context: Context) -> Routine:
    """Without the steps and the copies that have turned out needless."""
    swept = split_live_ranges(sweep(original, rebuilt, context.machine), context)
    if not (fitting := fitted(swept, context.machine)):
        raise Obstacle(None, "would run out of registers in lanes")
    return coalesce_copies(fitting, context)
